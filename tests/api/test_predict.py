"""The values of predicted maps, for each kind of fire record."""

import numpy as np
import pytest
import rasterio
from rio_cogeo import cog_validate
from scipy.stats import norm
from synthetic import GRID, compute_true_rate, draw_fires, generate_temperature, make_stack, write_layers, write_on_grid

from wildfire_gis import InputError, align, execution, fit, predict
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.time_axis import MONTHS


@pytest.fixture(scope="module")
def maps(stack):
    return predict(fit(stack), stack, uncertainty=True)


def test_predict_recovers_true_probability(maps):
    predicted = maps.read("probability")
    expected = -np.expm1(-compute_true_rate())
    assert np.corrcoef(predicted.ravel(), expected.ravel())[0, 1] > 0.96  # seeds give 0.965 to 0.972
    assert predicted.sum() == pytest.approx(expected.sum(), rel=0.05)


def test_predict_writes_described_cloud_optimised_geotiffs(maps):
    assert set(maps.paths) == {
        "probability",
        "annual_probability",
        "expected_fires",
        "classes",
        "uncertainty",
        "applicability",
    }
    for name, path in maps.paths.items():
        assert cog_validate(path, strict=True, quiet=True)[0]
        assert path.with_suffix(".qml").exists()
        with rasterio.open(path) as dataset:
            assert (dataset.crs.to_epsg(), dataset.transform) == (4326, GRID.transform)
            assert dataset.descriptions == (("Year",) if name in {"annual_probability", "classes"} else MONTHS)
            assert dataset.nodata is not None
            assert all(dataset.units)
        assert read_metadata(path).provenance["first"] == "2001-01-01"


def test_classes_follow_stored_breaks(maps):
    breaks = read_metadata(maps.paths["classes"]).provenance["class_breaks"]
    density = 1000 * maps.read("expected_fires").sum(axis=0) / GRID.areas(*np.indices(GRID.shape))
    np.testing.assert_array_equal(maps.read("classes")[0], 1 + np.digitize(density, breaks))
    assert len(np.unique(maps.read("classes"))) >= 3


def test_uncertainty_matches_magnitude_of_error(maps):
    error = np.abs(maps.read("probability") + np.expm1(-compute_true_rate())).mean()
    assert 0.3 < maps.read("uncertainty").mean() / error < 3


@pytest.mark.slow
def test_predict_conserves_totals_of_clustered_fires(tmp_path):
    # A random rate multiplier per cell and year correlates fires within a month and between months.
    rate_multipliers = np.random.default_rng(0).gamma(0.3, 15, size=(10, 1, *GRID.shape))
    stack = make_stack(tmp_path, draw_fires(compute_true_rate() * rate_multipliers))
    maps = predict(fit(stack), stack)
    fires = stack.fires
    mean_cells_with_fire = len(fires.groupby(["year", "row", "col"])) / 10
    assert maps.read("expected_fires").sum() == pytest.approx(len(fires) / 10, rel=0.03)
    assert maps.read("annual_probability").sum() == pytest.approx(mean_cells_with_fire, rel=0.03)
    assert maps.read().sum() < 0.75 * len(fires) / 10
    assert (1 - np.prod(1 - maps.read(), axis=0)).sum() > 1.2 * mean_cells_with_fire
    assert (maps.read("annual_probability")[0] >= maps.read().max(axis=0) - 1e-6).all()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["boosted", "spatial-logistic"])
def test_predict_is_independent_of_tiles_and_threads(stack, model):
    results = []
    for options in ({"threads": 1}, {"threads": 3, "tile": 17}):
        with execution(**options):
            maps = predict(fit(stack, model), stack)
        results.append(np.concatenate([maps.read(name) for name in maps.paths]))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("model", ["boosted", "spatial-logistic"])
def test_predict_writes_one_band_for_annual_fires(tmp_path, model):
    fires = draw_fires()
    fires = fires.assign(FIRE_YEAR=fires.DISCOVERY_DATE.str[:4].astype(int)).drop(columns="DISCOVERY_DATE")
    stack = make_stack(tmp_path, fires)
    [predicted] = predict(fit(stack, model), stack).read()
    expected = -np.expm1(-compute_true_rate().sum(axis=0))
    assert np.corrcoef(predicted.ravel(), expected.ravel())[0, 1] > 0.85
    assert predicted.sum() == pytest.approx(expected.sum(), rel=0.05)


def test_predict_maps_only_observed_months_of_short_record(tmp_path):
    stack = make_stack(tmp_path, draw_fires(4 * compute_true_rate()), years=("2001-05-01", "2001-08-16"))
    model = fit(stack)
    maps = predict(model, stack)
    assert not model.config.history
    assert "annual_probability" not in maps.paths
    assert np.isnan(maps.read()).all(axis=(1, 2)).tolist() == [month not in {5, 6, 7, 8} for month in range(1, 13)]
    # August is half observed, and its expected fires must not be halved.
    assert maps.read("expected_fires")[7].sum() == pytest.approx(4 * compute_true_rate()[7].sum(), rel=0.2)


def test_fit_rejects_one_week_record(tmp_path):
    with pytest.raises(InputError, match="under half of any month"):
        fit(make_stack(tmp_path, years=("2001-07-01", "2001-07-07")))


def test_predict_writes_nodata_for_missing_predictor(tmp_path):
    climate = generate_temperature()
    climate[3, 5, 5] = np.nan
    layers = {**write_layers(tmp_path), "tavg": write_on_grid(tmp_path / "tavg.tif", climate)}
    stack = align(layers, grid=GRID, region="bounds", fires=draw_fires())
    model = fit(stack, lag=1, params={"n_estimators": 5})
    assert np.argwhere(np.isnan(predict(model, stack).read()).any(axis=0)).tolist() == [[5, 5]]


def test_large_fire_map_is_conditional_on_ignition(tmp_path):
    # The true ratio of July to January is 8.2. With the default fire count, regularization shrinks it to about 2.5.
    stack = make_stack(tmp_path, draw_fires(8 * compute_true_rate()))
    predicted = predict(fit(stack, target="large-fire"), stack, applicability=False).read("large_fire")
    assert predicted[6].mean() == pytest.approx(norm.sf(np.log(100), 3, 1.8), abs=0.03)
    assert predicted[0].mean() < predicted[6].mean() / 2.5


def test_burned_area_map_sums_to_observed_area(stack):
    predicted = predict(fit(stack, target="burned-area"), stack).read("burned_area")
    assert predicted.sum() == pytest.approx(stack.fires.hectares.sum() / 10, rel=0.03)
    expected = compute_true_rate() * np.exp(-np.cos(np.arange(12) * np.pi / 6))[:, None, None]
    assert np.corrcoef(predicted.ravel(), expected.ravel())[0, 1] > 0.8
