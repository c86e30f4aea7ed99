"""Which files a command may replace, and that an output directory holds one run."""

import json
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from synthetic import GRID, generate_temperature, run_cli, run_cli_json, write_layers, write_on_grid, write_project

import wildfire_gis as wg
from wildfire_gis.geotiff import read_metadata

pytestmark = pytest.mark.slow

FAST_MODEL = '[features]\nlag = 0\n[model]\nname = "spatial-logistic"\nhistory = false\n'
FAST_MAPS = "[maps]\nuncertainty = false\napplicability = false\n"
SAVED_STYLE = "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>\n<qgis/>"
ALL_RESULTS = ("maps", "model.zip", "coefficients.csv", "metrics.json", "report.html", "wildfire.qgs")
OTHER_YEARS = ("--set", "fires.years=[2002, 2010]")


def write_fast_project(directory):
    path = write_project(directory)
    path.write_text(path.read_text() + FAST_MODEL + FAST_MAPS)
    gpd.GeoDataFrame(geometry=[shapely.box(*GRID.bounds)], crs=GRID.crs).to_file(directory / "zones.gpkg")
    return path


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def list_results(directory):
    return {path.name for path in directory.glob("[!.]*")}


def assert_refused(directory, message, *arguments):
    before = read_files(directory)
    result = run_cli(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Aligning" not in result.stderr
    assert read_files(directory) == before


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("completed")
    # With this version tag and without its manifest, the output directory is one of release 0.1.0.
    with pytest.MonkeyPatch.context() as monkeypatch:
        for module in ("geotiff", "models.archive", "writers.report"):
            monkeypatch.setattr(f"wildfire_gis.{module}.__version__", "0.1.0")
        run_cli_json("run", write_fast_project(directory))
    return directory


@pytest.fixture
def up_to_date_project(completed_project, tmp_path, monkeypatch):
    """Change to the completed project's directory. In a copy, every stage would run again."""
    monkeypatch.chdir(completed_project)
    shutil.copytree("out", tmp_path / "backup")
    yield completed_project
    shutil.rmtree(completed_project / "out")
    shutil.copytree(tmp_path / "backup", completed_project / "out")


@pytest.fixture
def project_copy(completed_project, tmp_path, monkeypatch):
    """Copy the completed project, and change to the copy's directory."""
    shutil.copytree(completed_project, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "name", ["report.html", "model.zip", "metrics.json", "wildfire.qgs", "maps/classes.tif", "aligned/region.tif"]
)
def test_run_refuses_user_file_before_any_work(tmp_path, name):
    project = write_fast_project(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("user")
    assert_refused(tmp_path, f"{name} exists", "run", project, "--output", tmp_path)


def test_overwrite_replaces_user_file_and_no_other(tmp_path):
    project = write_fast_project(tmp_path)
    (tmp_path / "maps").mkdir()
    for name in ("model.zip", "maps/classes.tif", "maps/change.tif", "report.html"):
        (tmp_path / name).write_text("user")
    run_cli_json("predict", project, "--output", tmp_path, "--overwrite")
    assert read_metadata(tmp_path / "maps/classes.tif").quantity == "classes"
    assert [(tmp_path / name).read_text() for name in ("maps/change.tif", "report.html")] == ["user", "user"]


def test_modified_result_needs_overwrite(project_copy):
    (project_copy / "out/report.html").write_text("annotated")
    assert_refused(project_copy, "report.html has been modified", "run", "project.toml")


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_summarize_never_replaces_fire_file(project_copy, flags):
    assert_refused(project_copy, "is an input", "summarize", "out", "zones.gpkg", "--output", "fires.csv", *flags)


def test_summarize_replaces_only_previous_summary(project_copy):
    arguments = ("summarize", "out", "zones.gpkg", "--output", "totals.csv")
    (project_copy / "totals.csv").write_text("user")
    assert_refused(project_copy, "--overwrite", *arguments)
    run_cli_json(*arguments, "--overwrite")
    total = run_cli_json(*arguments, "--months", "7")["total"]
    assert pd.read_csv("totals.csv").expected_fires.item() == pytest.approx(total)


def test_python_predict_never_replaces_input_layer(project_copy):
    layers = write_layers(project_copy)
    layers["tavg"] = write_on_grid(project_copy / "gis/classes.tif", generate_temperature())
    stack = wg.align(layers, grid=GRID, region="bounds")
    before = read_files(project_copy / "gis")
    for overwrite in (False, True):
        with pytest.raises(wg.InputError, match="is an input"):
            wg.predict("out/model.zip", stack, "gis", overwrite=overwrite)
    assert read_files(project_copy / "gis") == before


def test_python_writers_rerun_but_refuse_user_files(project_copy):
    model = wg.load_model("out/model.zip")
    writers = {
        "model.zip": model.save,
        "metrics.json": wg.evaluate("out", model, designs=["future_years"]).save,
        "table.parquet": lambda path, **options: wg.write_lag_table("out", path, lag=0, **options),
    }
    for name, write in writers.items():
        (project_copy / name).write_text("user")
        with pytest.raises(wg.InputError, match="overwrite=True"):
            write(name)
        write(name, overwrite=True)
        write(name)
    with pytest.raises(wg.InputError, match=r"is a result of .*project\.toml"):
        model.save("out/model.zip")


def test_copied_project_reruns_and_keeps_saved_style_and_qgis_project(project_copy):
    for name in ("maps/probability.qml", "aligned/layers/tavg.qml", "wildfire.qgs"):
        (project_copy / "out" / name).write_text(SAVED_STYLE)
    run_cli_json("predict", "project.toml", *OTHER_YEARS)
    for pattern in ("maps/probability.qml", "aligned/layers/tavg.qml", "wildfire-saved-*-1.qgs"):
        assert [path.read_text() for path in project_copy.glob(f"out/{pattern}")] == [SAVED_STYLE]
    assert list_results(project_copy / "out/outdated") == {"metrics.json", "report.html"}
    (project_copy / "out/maps/probability.qml").unlink()
    run_cli_json("predict", "project.toml", *OTHER_YEARS)
    assert "rasterrenderer" in (project_copy / "out/maps/probability.qml").read_text()


def test_second_project_file_cannot_reuse_output_directory(project_copy):
    shutil.copy("project.toml", "other.toml")
    assert_refused(project_copy, f"is a result of {project_copy / 'project.toml'}", "align", "other.toml")
    run_cli_json("align", "other.toml", "--overwrite")
    assert list_results(project_copy / "out") == {"aligned", "outdated"}
    run_cli_json("fit", "other.toml")


def test_qgis_runs_in_one_directory_have_one_owner(project, tmp_path):
    for name in ("first", "second"):
        directory = tmp_path / "out/from_qgis" / name
        directory.mkdir(parents=True)
        assert not run_cli_json("align", write_project(directory), "--output", tmp_path / "out")["align"]["reused"]


def test_saved_class_style_is_renamed_when_its_labels_would_be_wrong(project_copy):
    (project_copy / "out/maps/classes.qml").write_text(SAVED_STYLE)
    run_cli_json("predict", "project.toml")
    assert (project_copy / "out/maps/classes.qml").read_text() == SAVED_STYLE
    run_cli_json("predict", "project.toml", "--set", "fires.min_size=10 acres")
    assert [path.read_text() for path in project_copy.glob("out/maps/classes-saved-*.qml")] == [SAVED_STYLE]
    label = read_metadata(project_copy / "out/maps/classes.tif").classes[1][0]
    assert label in (project_copy / "out/maps/classes.qml").read_text()


def test_tables_with_similar_names_use_separate_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ("--response", "y", "--model", "tree")
    for year in (2020, 2021):
        values = np.random.default_rng(year).normal(size=(60, 2))
        pd.DataFrame(values, columns=["x", "y"]).to_csv(f"plots.{year}.csv", index=False)
        run_cli_json("fit", f"plots.{year}.csv", *options)
    assert len({path.read_bytes() for path in tmp_path.glob("plots.202?-out/model.zip")}) == 2
    assert_refused(tmp_path, "plots.2020.csv", "fit", "plots.2021.csv", *options, "--output", "plots.2020-out")
    run_cli_json("predict", "plots.2020.csv", "--model", "plots.2020-out/model.zip")
    run_cli_json("fit", "plots.2020.csv", *options)
    assert list_results(tmp_path / "plots.2020-out") == {"model.zip", "outdated"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["align", *OTHER_YEARS], set()),
        (["fit", "--set", "seed=1"], {"model.zip", "coefficients.csv"}),
        (["features", "--set", "features.lag=1"], {"features.parquet"}),
        (["features", "--set", "seed=1"], {"features.parquet", *ALL_RESULTS}),
        (["predict", "--model", "other.zip"], {"maps", "wildfire.qgs", "report.html"}),
        (["predict", "--model", "out/model.zip"], ALL_RESULTS),
    ],
)
def test_partial_rerun_moves_outdated_results_aside(up_to_date_project, arguments, expected):
    output_directory = up_to_date_project / "out"
    shutil.copy(output_directory / "model.zip", "other.zip")
    before = list_results(output_directory)
    run_cli_json(arguments[0], "project.toml", *arguments[1:])
    assert list_results(output_directory) - {"outdated"} == {"aligned", *expected}
    assert list_results(output_directory / "outdated") - {"aligned"} == before - {"aligned", *expected}


def test_second_compare_removes_previous_models(project_copy):
    run_cli_json("compare", "project.toml", "--models", "spatial-logistic", "--folds", "2")
    run_cli_json("compare", "project.toml", "--models", "tree", "--folds", "2")
    assert {path.name for path in project_copy.glob("out/compare/*.zip")} == {"tree.zip"}
    run_cli_json("align", "project.toml", *OTHER_YEARS)
    assert not (project_copy / "out/compare").exists()


def test_summarize_uses_region_of_maps(project_copy):
    region = gpd.GeoDataFrame(geometry=[shapely.box(-119.95, 36.05, -116.05, 38.95)], crs=GRID.crs)
    options = {"layers": write_layers(project_copy), "grid": GRID, "output": "py/aligned"}
    maps = wg.predict("out/model.zip", wg.align(region=region, **options), "py/maps")
    expected_area = region.segmentize(0.01).to_crs("EPSG:6933").area.item() / 1e6
    assert wg.summarize(maps, top=1, stack="py/aligned").attrs["area_km2"] == pytest.approx(expected_area, rel=1e-3)
    wg.align(region=region.clip((-120, 36, -118, 39)), **options)
    assert wg.summarize("py", top=1).attrs["area_km2"] == pytest.approx(expected_area, rel=1e-3)
    with pytest.raises(wg.InputError, match="another region"):
        wg.summarize(maps, top=1, stack="py/aligned")
    (project_copy / "py/maps/region_share.tif").unlink()
    with pytest.raises(wg.InputError, match="no longer beside it"):
        wg.summarize("py", top=1)


def write_vrt(path, source_name):
    transform = ",".join(map(str, GRID.transform.to_gdal()))
    path.write_text(
        f'<VRTDataset rasterXSize="40" rasterYSize="30"><SRS>EPSG:4326</SRS><GeoTransform>{transform}</GeoTransform>'
        f'<VRTRasterBand dataType="Float32" band="1"><SimpleSource><SourceFilename>{source_name}</SourceFilename>'
        "<SourceBand>1</SourceBand></SimpleSource></VRTRasterBand></VRTDataset>"
    )


def write_vrt_of_zip(directory, values):
    with zipfile.ZipFile(directory / "data.zip", "w") as archive:
        archive.write(write_on_grid(directory / "member.tif", values), "inner.tif")
    return f"/vsizip/{directory}/data.zip/inner.tif"


def write_file_with_ampersand(directory, values):
    return str(write_on_grid(directory / "R&D.tif", values)).replace("&", "&amp;")


def write_ermapper(directory, values):
    """Only GDAL knows that the pixels of an .ers header are in the file without the suffix."""
    write_on_grid(directory / "new/pixels.ers", values, driver="ERS")
    if not (directory / "pixels.ers").exists():
        shutil.copy(directory / "new/pixels.ers", directory)
    shutil.copy(directory / "new/pixels", directory)
    return directory / "pixels.ers"


@pytest.mark.parametrize("write_source", [write_vrt_of_zip, write_file_with_ampersand, write_ermapper])
def test_changed_vrt_source_is_realigned(project, tmp_path, write_source):
    write_vrt(tmp_path / "layer.vrt", write_source(tmp_path, generate_temperature()[0]))
    arguments = ("align", project, "--set", "layers.tavg=layer.vrt")
    assert [run_cli_json(*arguments)["align"]["reused"] for _ in range(2)] == [False, True]
    write_source(tmp_path, generate_temperature()[6])
    run_cli_json(*arguments)
    np.testing.assert_allclose(wg.Stack.open(tmp_path / "out").read("tavg")[0], generate_temperature()[6], atol=1e-4)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_changed_world_file_is_realigned(project, tmp_path):
    values = np.tile(np.arange(50, dtype="float32") + 0.5, (30, 1))
    with rasterio.open(tmp_path / "plain.tif", "w", "GTiff", 50, 30, 1, crs="EPSG:4326", dtype="float32") as dataset:
        dataset.write(values, 1)
    for west, expected in ((-119.95, 0.5), (-120.05, 1.5)):
        (tmp_path / "plain.tifw").write_text(f"0.1\n0\n0\n-0.1\n{west}\n38.95\n")
        run_cli_json("align", project, "--set", "layers.tavg=plain.tif")
        assert wg.Stack.open(tmp_path / "out").read("tavg")[0, 0, 0] == pytest.approx(expected, abs=1e-3)


def test_changed_mapinfo_attributes_are_realigned(project, tmp_path):
    points = gpd.points_from_xy(np.linspace(-119, -117, 30), np.linspace(37, 38, 30), crs=GRID.crs)
    for name, year in (("fires", 2005), ("edited", 2006)):
        gpd.GeoDataFrame({"date": [f"{year}-07-02"] * 30}, geometry=points).to_file(tmp_path / f"{name}.tab")
    arguments = ("align", project, "--set", "fires.path=fires.tab", "--set", "fires.years=[2005, 2006]")
    run_cli_json(*arguments, "--set", "fires.coverage=complete")
    shutil.copy(tmp_path / "edited.dat", tmp_path / "fires.dat")
    run_cli_json(*arguments, "--set", "fires.coverage=complete")
    assert set(wg.Stack.open(tmp_path / "out").fires.year) == {2006}


@pytest.mark.parametrize("is_truncated", [False, True])
def test_modified_aligned_layer_is_rebuilt(project, tmp_path, is_truncated):
    run_cli_json("align", project)
    path = tmp_path / "out/aligned/layers/tavg.tif"
    if is_truncated:
        path.write_bytes(path.read_bytes()[:-2000])
    else:
        with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
            dataset.write(np.zeros(GRID.shape, "float32"), 1)
    modified = path.read_bytes()
    run_cli_json("align", project)
    np.testing.assert_allclose(wg.Stack.open(tmp_path / "out").read("tavg"), generate_temperature(), atol=1e-4)
    assert [copy.read_bytes() for copy in tmp_path.glob("out/outdated/**/tavg-saved-*.tif")] == [modified]


def test_output_inside_input_directory_is_refused(project, tmp_path):
    write_on_grid(tmp_path / "climate/tavg.tif", generate_temperature())
    arguments = ("align", project, "--set", "layers.tavg=climate", "--output", tmp_path / "climate/out")
    assert_refused(tmp_path, "would be read", *arguments)


def test_titles_name_fire_file_filters_and_years(project_copy):
    run_cli_json("predict", "project.toml", "--set", "fires.min_size=1 acre", *OTHER_YEARS)
    texts = [(project_copy / "out" / name).read_text() for name in ("maps/probability.qml", "wildfire.qgs")]
    for text in (read_metadata(project_copy / "out/maps/probability.tif").title, *texts):
        assert all(part in text for part in ("fires.csv", "1 acre", "2002 to 2010"))


def test_output_directory_of_release_0_1_0_reruns_without_overwrite(project_copy):
    project = project_copy / "project.toml"
    output_directory = project_copy / "out"
    for name in (".wildfire-outputs.json", "coefficients.csv", "aligned/region_outline.fgb"):  # 0.1.0 wrote none
        (output_directory / name).unlink()
    (output_directory / "report.html").write_text("<footer>Made with wildfire-gis 0.1.0. </footer>")
    state = json.loads((output_directory / ".stages.json").read_text())
    legacy_state = {name: {"stamp": "0.1.0", "files": stage["files"]} for name, stage in state.items()}
    legacy_state["report"]["files"]["report.html"] = [(output_directory / "report.html").stat().st_size]
    (output_directory / ".stages.json").write_text(json.dumps(legacy_state))
    (output_directory / "maps/probability.qml").write_text(SAVED_STYLE)
    shutil.copy(output_directory / "maps/probability.tif", output_directory / "maps/last_year.tif")
    (output_directory / "features.parquet").write_text("user")

    assert_refused(project_copy, "features.parquet exists", "features", project)
    run_cli_json("predict", project, *OTHER_YEARS)
    assert list_results(output_directory / "outdated") == {"metrics.json", "report.html"}
    assert (output_directory / "maps/probability.qml").read_text() == SAVED_STYLE
    assert (output_directory / "maps/last_year.tif").exists()
