"""Predicting with a saved model on other layers."""

import calendar
import gc
import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from synthetic import (
    GRID,
    draw_fires,
    generate_landcover,
    generate_temperature,
    make_stack,
    run_cli,
    write_layers,
    write_on_grid,
    write_raster,
)

from wildfire_gis import Grid, InputError, align, fit, load_model, predict
from wildfire_gis.errors import DataWarning
from wildfire_gis.features.builder import iter_period_matrices
from wildfire_gis.features.config import find_layer_conversions
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.geotiff import RasterMetadata, read_metadata
from wildfire_gis.mapping.transfer import CellPredictor
from wildfire_gis.readers.fires.load import load_fires


@pytest.fixture(scope="module")
def model(stack):
    return fit(stack, history=False)


def align_warmer_climate(directory, degrees, grid=GRID):
    layers = write_layers(directory)
    return align(
        {"tavg": write_on_grid(directory / "warm.tif", generate_temperature() + degrees), "cover": layers["cover"]},
        grid=grid,
        region="bounds",
    )


def test_predict_matches_layers_by_name(model, stack, tmp_path):
    np.testing.assert_array_equal(
        predict(model, align_warmer_climate(tmp_path, 0)).read(), predict(model, stack).read()
    )


def test_predict_maps_change_on_same_grid(model, stack, tmp_path):
    maps = predict(model, align_warmer_climate(tmp_path, 2))
    baseline = predict(model, stack).read()
    np.testing.assert_allclose(maps.read("change"), maps.read() - baseline, atol=1e-6)
    assert 1.08 < maps.read().sum() / baseline.sum() < 1.3


def test_matches_stack_detects_change_in_one_cell(stack, tmp_path):
    climate = generate_temperature()
    climate[6, 17, 23] += 0.5
    layers = {**write_layers(tmp_path), "tavg": write_on_grid(tmp_path / "warm.tif", climate)}
    changed = align(layers, grid=GRID, region="bounds", fires=draw_fires(), years=(2001, 2010))
    provenance = fit(stack, lag=0, params={"n_estimators": 1}).provenance
    assert provenance.matches_stack(make_stack(tmp_path / "again"))
    assert not provenance.matches_stack(changed)


def test_applicability_flags_unseen_climate(model, tmp_path):
    same = predict(model, align_warmer_climate(tmp_path, 0)).read("applicability")[6]
    with pytest.warns(DataWarning, match="outside the model's area of applicability"):
        hot = predict(model, align_warmer_climate(tmp_path, 25), extrapolate=True).read("applicability")[6]
    assert (same > model.applicability.threshold).mean() < 0.1
    assert (hot > model.applicability.threshold).mean() > 0.9


def test_predict_rejects_missing_layer(model, tmp_path):
    with pytest.raises(InputError, match="needs a layer named 'cover'"):
        predict(model, align({"tavg": write_layers(tmp_path)["tavg"]}, grid=GRID, region="bounds"))


def test_predict_rejects_other_cell_size(model, tmp_path):
    with pytest.raises(InputError, match=r"grid\.resolution"):
        predict(model, align_warmer_climate(tmp_path, 0, Grid.from_bounds(GRID.bounds, crs=4326, resolution=0.2)))


def test_predict_rejects_transfer_of_history_model(stack, tmp_path):
    fit(stack, lag=1, params={"n_estimators": 5}).save(tmp_path / "model.zip")
    layers = {**write_layers(tmp_path), "tavg": write_on_grid(tmp_path / "warm.tif", generate_temperature() + 1)}
    scenario = align(layers, grid=GRID, region="bounds", fires=draw_fires(), years=(2001, 2010))
    with pytest.raises(InputError, match=r"model\.history = false"):
        predict(load_model(tmp_path / "model.zip"), scenario)


def align_landscape(directory, grid, *, climate=None, units="", **extra_layers):
    """Put the synthetic landscape's values, cell for cell, on `grid`."""
    climate_path = write_on_grid(directory / "tavg.tif", generate_temperature() if climate is None else climate, grid)
    if units:
        with rasterio.open(climate_path, "r+") as dataset:
            dataset.units = [units] * 12
    cover_path = write_raster(
        directory / "cover.tif",
        generate_landcover(),
        crs=grid.crs.to_wkt(),
        transform=grid.transform @ Affine.scale(0.25),
        nodata=0,
    )
    layers = {"cover": {"path": cover_path, "kind": "classes"}, "tavg": climate_path, **extra_layers}
    return align(layers, grid=grid, region="bounds")


def make_grid(crs, west, south, resolution):
    bounds = (west, south, west + 40 * resolution, south + 30 * resolution)
    return Grid.from_bounds(bounds, crs=crs, resolution=resolution)


def compute_density(maps, name):
    return maps.read(name).sum() / maps.grid.areas(*np.indices(maps.grid.shape)).sum()


def replace_units(model, units):
    layers = {**model.config.layers, "tavg": {**model.config.layers["tavg"], "units": units}}
    return replace(model, config=replace(model.config, layers=layers))


NORTHERN_GRID = make_grid(4326, 10, 60, 0.1)


@pytest.mark.parametrize(
    "grid",
    [NORTHERN_GRID, make_grid(4326, 10, 4, 0.1), make_grid(3857, 0, 8.4e6, 11_000), make_grid(5070, 0, 2e6, 10_000)],
    ids=["60N", "5N", "mercator", "albers"],
)
def test_fire_density_is_independent_of_latitude_and_crs(model, stack, grid, tmp_path):
    expected = predict(model, stack, applicability=False)
    maps = predict(model, align_landscape(tmp_path, grid), applicability=False)
    assert compute_density(maps, "expected_fires") == pytest.approx(
        compute_density(expected, "expected_fires"), rel=0.02
    )
    assert (maps.read("classes") == expected.read("classes")).mean() > 0.9
    assert (maps.read() <= maps.read("expected_fires")).all()
    assert maps.read().sum() == pytest.approx(maps.read("expected_fires").sum(), rel=0.08)


@pytest.mark.parametrize(
    ("settings", "name"),
    [({"target": "burned-area"}, "burned_area"), ({"model": "spatial-logistic", "lag": 1}, "expected_fires")],
)
def test_other_models_scale_with_cell_area(stack, settings, name, tmp_path):
    model = fit(stack, history=False, **settings)
    maps = predict(model, align_landscape(tmp_path, NORTHERN_GRID), applicability=False)
    expected = compute_density(predict(model, stack, applicability=False), name)
    assert compute_density(maps, name) == pytest.approx(expected, rel=0.05)


def test_probability_is_scaled_through_rate(model, stack):
    columns = model.create_feature_builder(stack).compute_columns(TileCells.from_tile(stack, GRID.extent))
    values = next(iter_period_matrices(columns, model.model.columns, [6]))
    predictor = CellPredictor(model, (100.0,))
    single, double = (predictor.predict(values, np.full(len(values), area))[0] for area in (100, 200))
    np.testing.assert_allclose(double, 1 - (1 - single) ** 2, rtol=1e-5)


def test_change_on_other_grid_is_difference_of_scaled_maps(model, tmp_path):
    baseline = align_landscape(tmp_path / "baseline", NORTHERN_GRID)
    scenario = align_landscape(tmp_path / "scenario", NORTHERN_GRID, climate=generate_temperature() + 1)
    maps = predict(model, scenario, baseline=baseline, applicability=False)
    expected = maps.read() - predict(model, baseline, applicability=False).read()
    np.testing.assert_allclose(maps.read("change"), expected, atol=1e-7)


def test_format_1_model_scales_with_cell_area_and_names_layers(model, stack, tmp_path):
    provenance = replace(model.provenance, cell_areas=None, fire_source=None)
    model = replace(model, provenance=provenance, feature_ranges=None)
    maps = predict(model, align_landscape(tmp_path, NORTHERN_GRID), applicability=False)
    expected = compute_density(predict(model, stack, applicability=False), "expected_fires")
    assert compute_density(maps, "expected_fires") == pytest.approx(expected, rel=0.02)
    with pytest.raises(InputError, match="Out of range: 'tavg'"):
        predict(model, align_landscape(tmp_path / "hot", GRID, climate=generate_temperature() + 50))


def test_cell_size_error_suggests_working_resolution(model, tmp_path):
    with pytest.raises(InputError, match=r"grid\.resolution") as error:
        predict(model, align_landscape(tmp_path, make_grid(5070, 0, 2e6, 4000)))
    resolution = float(re.search(r"resolution = ([\d.]+)", str(error.value))[1])
    assert predict(model, align_landscape(tmp_path, make_grid(5070, 0, 2e6, resolution))).outside_fraction < 0.1


@pytest.mark.parametrize(("units", "scale", "offset"), [("K", 1, 273.15), ("degF", 1.8, 32)])
def test_known_units_are_converted_to_training_units(model, stack, units, scale, offset, tmp_path):
    expected = predict(model, stack, applicability=False).read("expected_fires").sum()
    scenario = align_landscape(tmp_path, GRID, climate=generate_temperature() * scale + offset, units=units)
    model = replace_units(model, "degrees C")
    columns = model.create_feature_builder(scenario).compute_columns(TileCells.from_tile(scenario, GRID.extent))
    np.testing.assert_allclose(columns["tavg_L0"], generate_temperature().reshape(12, -1), atol=1e-4)
    # The synthetic anomalies are equal in every cell, so float32 rounding moves some across tree thresholds.
    maps = predict(model, scenario, applicability=False)
    assert maps.read("expected_fires").sum() == pytest.approx(expected, rel=0.02)


def test_model_fitted_in_kelvin_receives_kelvin(model, tmp_path):
    scenario = align_landscape(tmp_path, GRID, units="degC")
    columns = (
        replace_units(model, "K")
        .create_feature_builder(scenario)
        .compute_columns(TileCells.from_tile(scenario, GRID.extent))
    )
    np.testing.assert_allclose(columns["tavg_L0"], generate_temperature().reshape(12, -1) + 273.15, atol=1e-3)
    np.testing.assert_allclose(columns["tavg_L0_range"], 20, atol=1e-3)


def test_monthly_total_is_converted_to_daily_rate():
    metadata = RasterMetadata(tuple(calendar.month_abbr[1:]), "continuous", "Precipitation", "mm")
    conversions = find_layer_conversions("prec", metadata, "mm/day")
    assert [conversions[0].scale, conversions[3].scale] == pytest.approx([1 / 31, 1 / 30])


@pytest.mark.parametrize("units", ["furlongs", "mm"])
def test_unknown_or_incompatible_units_are_refused(model, units, tmp_path):
    with pytest.raises(InputError, match=f"'tavg' has units = '{units}'.*no conversion"):
        predict(replace_units(model, "°C"), align_landscape(tmp_path, GRID, units=units))


def test_untagged_fahrenheit_requires_extrapolate(model, tmp_path):
    scenario = align_landscape(tmp_path, GRID, climate=generate_temperature() * 1.8 + 32)
    with pytest.raises(InputError, match=r"100% of cells are outside.*Out of range: 'tavg' [^']*--extrapolate"):
        predict(model, scenario, tmp_path / "maps")
    assert not (tmp_path / "maps").exists()
    with pytest.warns(DataWarning, match="Out of range: 'tavg'"):
        maps = predict(model, scenario, tmp_path / "maps", extrapolate=True)
    outside = maps.read("applicability") > model.applicability.threshold
    assert maps.outside_fraction == pytest.approx(outside.mean(), abs=1e-3)


def test_unseen_class_codes_are_refused(model, tmp_path):
    layers = write_layers(tmp_path)
    write_raster(layers["cover"]["path"], generate_landcover() + 100, crs="EPSG:4326", west=-120, north=39, size=0.025)
    with pytest.raises(InputError, match="'cover'"):
        predict(model, align(layers, grid=GRID, region="bounds"))


def test_calendar_month_is_refused_in_other_hemisphere(model, stack, tmp_path):
    southern = align_landscape(
        tmp_path, make_grid(4326, 140, -39, 0.1), climate=np.roll(generate_temperature(), 6, axis=0)
    )
    with pytest.raises(InputError, match=re.escape("model.columns = ['cover', 'tavg']")):
        predict(model, southern)
    maps = predict(fit(stack, history=False, columns=["cover", "tavg"]), southern, applicability=False)
    assert maps.read().sum(axis=(1, 2)).argmax() in (0, 1, 11)


def test_layer_unknown_to_model_is_refused(model, tmp_path):
    warm_path = write_on_grid(tmp_path / "warm.tif", generate_temperature() + 2)
    layers = {**write_layers(tmp_path), "tmean": warm_path}
    scenario = align(layers, grid=GRID, region="bounds", fires=draw_fires(), years=(2001, 2010))
    with pytest.raises(InputError, match=r"does not use the layer 'tmean'.*cover, tavg"):
        predict(model, scenario)


def test_change_to_excluded_layer_is_refused_until_removed(stack, tmp_path):
    model = fit(stack, columns=["cover"], params={"n_estimators": 5})
    with pytest.raises(InputError, match="'tavg' has changed, but the model does not use it"):
        predict(model, align_warmer_climate(tmp_path, 2))
    cover_only = align({"cover": write_layers(tmp_path)["cover"]}, grid=GRID, region="bounds")
    np.testing.assert_array_equal(predict(model, cover_only).read(), predict(model, stack).read())


def test_map_file_outlives_result(model, stack):
    path = predict(model, stack, applicability=False).paths["probability"]
    gc.collect()
    assert path.exists()


def test_map_model_refuses_data_frame(model):
    with pytest.raises(InputError, match=r"DataFrame.*predict\(model, stack\)"):
        model.predict(draw_fires())


def test_provenance_names_fires_after_transfer(tmp_path):
    draw_fires().to_csv(tmp_path / "fires.csv", index=False)
    stack = make_stack(tmp_path, load_fires(tmp_path / "fires.csv", min_size="1 acre"))
    fit(stack, history=False, params={"n_estimators": 5}).save(tmp_path / "model.zip")
    maps = predict(tmp_path / "model.zip", align_warmer_climate(tmp_path / "scenario", 1), applicability=False)
    provenance = read_metadata(maps.paths["probability"]).provenance
    assert re.fullmatch(r"fires\.csv; .*1 acre.*", provenance["fires_description"])
    assert (provenance["first"], provenance["last"]) == ("2001-01-01", "2010-12-31")


def test_command_reports_applicability_and_accepts_extrapolate(model, project):
    directory = project.parent
    model.save(directory / "saved" / "model.zip")
    path = write_on_grid(directory / "fahrenheit.tif", generate_temperature() * 1.8 + 32)
    command = ("predict", project, "--model", directory / "saved" / "model.zip", "--output", directory / "scenario")
    unused = run_cli(*command, "--set", f"layers.tmean={path}")
    assert unused.exit_code == 2
    assert "'tmean'" in unused.stderr
    refused = run_cli(*command, "--set", f"layers.tavg={path}")
    assert refused.exit_code == 2
    assert "--extrapolate" in refused.stderr
    accepted = run_cli(*command, "--set", f"layers.tavg={path}", "--extrapolate")
    assert accepted.exit_code == 0
    assert "100% of cells are outside" in accepted.stdout
