import re
import shlex
from pathlib import Path

import pytest
from synthetic import run_cli, run_cli_json, write_project

from wildfire_gis.project.inputs import build_grid
from wildfire_gis.project.loading import Project
from wildfire_gis.project.presets import PRESETS
from wildfire_gis.readers.publishers import find_remote_file

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "data"


@pytest.fixture(autouse=True)
def change_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init_project(*arguments):
    return Project.load(run_cli_json("init", *arguments)["files"][0])


def test_blank_template_commented_keys_are_valid():
    path = init_project().path
    path.write_text(re.sub(r"^# (\w+ = )", r"\1", path.read_text(), flags=re.MULTILINE))
    settings = Project.load(path).settings
    assert (settings.model.history, settings.fires.min_size, len(settings.layers)) == (False, "10 acres", 5)


def test_blank_template_aligns_after_paths_are_set(tmp_path):
    (tmp_path / "data").mkdir()
    write_project(tmp_path / "data")
    path = init_project().path
    text = path.read_text().replace('prec = "data/prec_*.tif"', "").replace("data/region.gpkg", "tavg")
    path.write_text(text.replace("landcover.tif", "cover.tif").replace("tavg_*", "tavg").replace('"2km"', '"20km"'))
    assert run_cli_json("align", path)["align"]["layers"] == ["landcover", "tavg"]


@pytest.mark.parametrize("preset", PRESETS)
def test_example_files_equal_presets(preset):
    assert init_project("--preset", preset).path.read_text() == (EXAMPLES_DIRECTORY / f"{preset}.toml").read_text()


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("resolution", "size", "shape"),
    [
        ("10arcmin", "10m", (153, 351)),
        ("5arcmin", "5m", (306, 702)),
        ("2.5arcmin", "2.5m", (612, 1404)),
        ("30arcsec", "30s", (3060, 7020)),
    ],
)
def test_preset_files_have_urls_and_match_grid_resolution(preset, resolution, size, shape):
    project = init_project("--preset", preset, "--resolution", resolution)
    names = [Path(project.settings.fires.path).name, *(layer["path"].name for layer in project.layers.values())]
    assert build_grid(project).shape == shape
    assert all(map(find_remote_file, names))
    assert f"wc2.1_{size}_prec.zip" in names


def test_data_directory_accepts_special_characters(tmp_path):
    directory_name = "d\u00e9p\u00f4t $size 'a' #1"
    project = init_project("elsewhere", "--preset", "conus", "--data", directory_name)
    assert project.path == tmp_path / "elsewhere/project.toml"
    assert project.layers["tavg"]["path"] == tmp_path / directory_name / "wc2.1_10m_tavg.zip"


@pytest.mark.parametrize("arguments", [[], ["."], ["project.toml", "--preset", "conus"]])
def test_init_refuses_to_overwrite(arguments):
    Path("project.toml").write_text("user content")
    result = run_cli("init", *arguments)
    assert (result.exit_code, Path("project.toml").read_text()) == (2, "user content")
    assert "already exists" in result.stderr
    assert init_project("other.toml").path.name == "other.toml"


def test_resolution_requires_preset():
    assert "Add --preset conus" in run_cli("init", "--resolution", "5arcmin").stderr
    assert not Path("project.toml").exists()
    assert init_project("--resolution", "5arcmin", "--preset", "conus").settings.grid.resolution == "5arcmin"


@pytest.mark.parametrize(("preset", "expected_year"), [("conus", 2015), ("future", 2015), ("published", 2010)])
def test_preset_landcover_is_current_and_precedes_held_out_years(preset, expected_year):
    project = init_project("--preset", preset)
    first_year, last_year = project.settings.fires.years
    held_out_count = round((last_year - first_year + 1) / 5)
    assert project.layers["landcover"]["path"].name == f"Annual_NLCD_LndCov_{expected_year}_CU_C1V2.zip"
    assert expected_year <= last_year - held_out_count


@pytest.mark.parametrize("path", ["project.toml", "my projects/o'brien.toml"])
def test_init_prints_commands_with_project_argument(path):
    commands = re.findall("`(.+?)`", run_cli("init", path, "--preset", "conus").stdout)
    assert list(map(shlex.split, commands)) == [["wildfire-gis", "fetch", path], ["wildfire-gis", "run", path]]
