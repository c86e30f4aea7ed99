"""The project file and its stages, through the command line."""

import os
import subprocess
import sys

import numpy as np
import pytest
from synthetic import (
    draw_fires,
    generate_landcover,
    generate_temperature,
    run_cli,
    run_cli_json,
    write_on_grid,
    write_raster,
)

from wildfire_gis import Stack
from wildfire_gis.geotiff import read_tile

FAST_SETTINGS = ("--set", "model.params.n_estimators=5", "--set", "features.lag=0", "--set", "maps.applicability=false")


def get_reuse_flags(*arguments):
    return {stage: result["reused"] for stage, result in run_cli_json(*arguments).items()}


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_demo_refuses_to_replace_user_files(project):
    before = read_files(project.parent)
    assert run_cli("demo", project.parent).exit_code == 2
    assert read_files(project.parent) == before


@pytest.mark.slow
def test_predict_reruns_only_affected_stages(project):
    def run_predict(*changes):
        is_reused = get_reuse_flags("predict", project, *FAST_SETTINGS, *changes)
        return is_reused["align"], is_reused["fit"], is_reused["predict"]

    assert run_predict() == (False, False, False)
    assert not (project.parent / "out" / "metrics.json").exists()
    assert run_predict() == (True, True, True)
    (project.parent / "out" / "maps" / "classes.tif").unlink()
    assert run_predict() == (True, True, False)
    assert run_predict("--set", "seed=1") == (True, False, False)
    assert run_predict("--set", "seed=1", "--set", "fires.years=[2002, 2010]") == (False, False, False)


def test_align_detects_replaced_input_with_same_size_and_mtime(project):
    run_cli_json("align", project)
    path = project.parent / "tavg.tif"
    before = path.stat()
    write_on_grid(path, generate_temperature() + 1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert get_reuse_flags("align", project) == {"align": False}
    np.testing.assert_allclose(Stack.open(project.parent / "out").read("tavg"), generate_temperature() + 1, atol=1e-5)


def test_align_ignores_sidecar_statistics_but_not_nodata(project):
    run_cli_json("align", project)
    band = '<PAMDataset><PAMRasterBand band="1">{}</PAMRasterBand></PAMDataset>'
    sidecar = project.parent / "tavg.tif.aux.xml"
    sidecar.write_text(band.format('<Metadata>\n<MDI key="STATISTICS_MEAN">5</MDI></Metadata>'))
    assert get_reuse_flags("align", project) == {"align": True}
    sidecar.write_text(band.format("<NoDataValue>5</NoDataValue>"))
    assert get_reuse_flags("align", project) == {"align": False}


def test_grid_defaults_to_region_bounds_or_copies_raster(project):
    text = project.read_text().replace('region = "bounds"', 'region = "tavg"')
    project.write_text(text.replace("bounds = [-120, 36, -116, 39]\nresolution = 0.1", "resolution = 0.4"))
    run_cli_json("align", project)
    assert Stack.open(project.parent / "out").grid.bounds == pytest.approx((-120, 36, -116, 39.2))
    project.write_text('[grid]\nlike = "cover.tif"\n' + text[text.index("[fires]") :])
    assert run_cli_json("align", project)["align"]["shape"] == [120, 160]


def write_eleven_months(directory):
    for month in [*range(1, 7), *range(8, 13)]:
        write_on_grid(directory / "prec" / f"prec_{month:02}.tif", generate_temperature()[0])
    return "layers.prec=prec/*.tif"


def write_layer_without_crs(directory):
    return f"layers.tavg={write_raster(directory / 'bare.tif', generate_temperature(), crs=None)}"


def write_layer_outside_region(directory):
    path = write_raster(directory / "far.tif", generate_temperature(), crs="EPSG:4326", north=9, size=0.1)
    return f"layers.tavg={path}"


def write_classes_outside_region(directory):
    path = write_raster(directory / "far.tif", generate_landcover(), crs="EPSG:4326", north=9, size=0.1)
    return f"layers.cover.path={path}"


def write_fires_outside_region(directory):
    fires = draw_fires()
    fires.assign(LONGITUDE=fires.LONGITUDE + 20).to_csv(directory / "far.csv", index=False)
    return "fires.path=far.csv"


@pytest.mark.parametrize(
    ("prepare_change", "message"),
    [
        (lambda _: "layers.tavg=missing.tif", "missing.tif: no such file"),
        (write_layer_without_crs, "bare.tif has no CRS"),
        (write_layer_outside_region, "'tavg' (far.tif) has no data in the region"),
        (write_classes_outside_region, "far.tif has no data"),
        (write_eleven_months, "Jul"),
        (write_fires_outside_region, "has no fires in the region"),
        (lambda _: "grid.resoluton=1", "Did you mean 'resolution'?"),
        (lambda _: "model.name=bosted", "Did you mean 'boosted'?"),
        (lambda _: "model.params.depth=3", "Did you mean 'max_depth'?"),
        (lambda _: "features.lag=10000", "from 0 to 30"),
        (lambda _: "features.lag=near", "features.lag is 'near'"),
        (lambda _: "grid.resolution=0.000003", "the limit is"),
        (lambda _: "fires.years=[2010, 2001]", "runs backward"),
    ],
)
def test_invalid_input_reports_one_error_and_keeps_outputs(project, prepare_change, message):
    run_cli_json("align", project)
    before = read_files(project.parent / "out")
    result = run_cli("predict", project, "--set", prepare_change(project.parent))
    assert result.exit_code == 2
    assert result.stderr.count("Error:") == 1
    assert message in result.stderr
    assert read_files(project.parent / "out") == before


def test_project_requires_region(project):
    project.write_text(project.read_text().replace('region = "bounds"\n', ""))
    assert "no fire means no fire" in run_cli("align", project).stderr


@pytest.mark.slow
def test_predict_with_saved_model_writes_change_map(project, tmp_path):
    run_cli_json(
        "fit",
        project,
        "--set",
        "model.history=false",
        "--set",
        "model.name=spatial-logistic",
        "--set",
        "features.lag=0",
    )
    write_on_grid(tmp_path / "warm.tif", generate_temperature() + 2)
    arguments = "predict", project, "--model", tmp_path / "out" / "model.zip", "--set", "layers.tavg=warm.tif"
    assert "--output" in run_cli(*arguments).stderr
    assert "change" in run_cli_json(*arguments, "--output", tmp_path / "future")["predict"]["maps"]
    assert read_tile(tmp_path / "future" / "maps" / "change.tif").mean() > 0


@pytest.mark.slow
def test_run_adds_optional_maps_and_then_imports_no_numerical_library(project):
    arguments = (str(project), "--set", "model.name=spatial-logistic", "--set", "features.lag=0")
    required_maps = run_cli_json("predict", *arguments)["predict"]["maps"]
    results = run_cli_json("run", *arguments)
    assert (results["fit"]["reused"], results["predict"]["reused"]) == (True, False)
    assert set(results["predict"]["maps"]) > set(required_maps)
    assert get_reuse_flags("predict", *arguments)["predict"]

    code = f"""
import sys
from wildfire_gis.cli import main
for arguments in {[["--help"], ["align", *arguments], ["predict", *arguments], ["run", *arguments]]}:
    main(arguments, standalone_mode=False)
print([name for name in ("numpy", "pandas", "rasterio") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"
