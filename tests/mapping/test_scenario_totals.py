"""The totals of a scenario, against the maps that they summarize."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from synthetic import GRID, run_cli, run_cli_json, write_layers

from wildfire_gis import align, execution, fit, predict
from wildfire_gis.geotiff import read_metadata, read_tile

FAST_SETTINGS = {"history": False, "lag": 0, "params": {"n_estimators": 5}}


def align_scenario(directory, region="bounds"):
    layers = write_layers(directory)
    return align({**layers, "tavg": {"path": layers["tavg"], "offset": 1}}, grid=GRID, region=region)


@pytest.mark.parametrize(
    ("target", "name", "summarize"),
    [
        ("occurrence", "expected_fires", np.sum),
        ("burned-area", "burned_area", np.sum),
        ("large-fire", "large_fire", np.mean),
    ],
)
def test_scenario_totals_match_maps(stack, tmp_path, target, name, summarize):
    model = fit(stack, target=target, **FAST_SETTINGS)
    baseline = predict(model, stack, applicability=False)
    maps = predict(model, align_scenario(tmp_path), applicability=False)
    before = summarize(baseline.read(name), dtype=float)
    after = summarize(maps.read(name), dtype=float)
    scenario = maps.scenario
    assert (scenario.quantity, scenario.changed_layers) == (name, ["tavg"])
    assert (scenario.before, scenario.after) == pytest.approx((before, after))
    assert scenario.percent_change == pytest.approx(100 * (after - before) / before)
    assert baseline.scenario is None
    assert ("expected_fires_change" in maps.paths) == (target == "occurrence")


def test_scenario_compares_shared_cells_for_any_tiling(stack, tmp_path):
    model = fit(stack, **FAST_SETTINGS)
    region = gpd.GeoDataFrame(geometry=[shapely.box(-120, 36, -118, 39)], crs=GRID.crs)
    western_half = align(write_layers(tmp_path), grid=GRID, region=region)
    warm = align_scenario(tmp_path)
    maps = predict(model, warm, baseline=western_half, applicability=False)
    change = maps.read("expected_fires_change")
    assert np.isnan(change[:, :, 20:]).all()
    assert maps.scenario.after == pytest.approx(maps.read("expected_fires")[:, :, :20].sum(dtype=float))
    assert maps.scenario.after - maps.scenario.before == pytest.approx(change[:, :, :20].sum(dtype=float))
    with execution(tile=16):
        assert predict(model, warm, baseline=western_half, applicability=False).scenario == maps.scenario


def test_predict_command_reports_scenario(project, tmp_path):
    settings = ["--set", "features.lag=0", "--set", "model.params.n_estimators=5"]
    run_cli_json("fit", project, *settings, "--set", "model.history=false", "--output", tmp_path / "today")
    output = tmp_path / "warm"
    arguments = ["predict", project, "--model", tmp_path / "today/model.zip", "--output", output]
    arguments += ["--set", "layers.tavg.offset=2"]
    summary = run_cli_json(*arguments)["predict"]
    assert summary["scenario"]["percent_change"] > 5  # the true rate rises by 27%
    assert summary["scenario"]["after"] == pytest.approx(read_tile(output / "maps/expected_fires.tif").sum(dtype=float))
    provenance = read_metadata(output / "maps/probability.tif").provenance
    assert provenance["scenario"] == summary["scenario"]
    assert provenance["outside_fraction"] == summary["outside_applicability"]
    assert (output / "report.html").is_file()
    printed = run_cli(*arguments).stdout
    assert f"a change of {summary['scenario']['percent_change']:+.1f}%" in printed
    assert "outside the model's area of applicability" in printed
    assert "use `outlook`" in printed
