"""The spatial-logistic model and its random-split report."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PowerTransformer, StandardScaler
from synthetic import compute_true_rate

from wildfire_gis import Grid, align, fit, predict
from wildfire_gis.features.rows import Rows
from wildfire_gis.models.logistic import LOGISTIC, fit_logistic


def test_logistic_matches_sklearn_pipeline():
    random = np.random.default_rng(0)
    values = np.c_[random.lognormal(3, 1, 2000), random.normal(10, 5, 2000)].astype("float32")
    y = np.zeros(2000)
    y[np.argsort(values[:, 1] - 4 * np.log(values[:, 0]) + random.normal(0, 5, 2000))[1000:]] = 1
    fitted = fit_logistic(Rows(("prec", "tavg"), values, y, np.ones(2000), y), "classes", LOGISTIC.defaults, 0)
    prepared = np.c_[PowerTransformer().fit_transform(values[:, :1]), StandardScaler().fit_transform(values[:, 1:])]
    expected = LogisticRegression(tol=1e-8).fit(prepared, y).predict_proba(prepared)[:, 1]
    np.testing.assert_allclose(fitted.predict(values), expected, atol=1e-3)


def test_spatial_logistic_map_is_calibrated_to_single_years(stack):
    model = fit(stack, "spatial-logistic")
    mapped, truth = predict(model, stack).read(), -np.expm1(-compute_true_rate())
    assert not any(name.endswith("_L0") for name in model.model.columns)
    for mask in (truth < np.median(truth), truth > np.quantile(truth, 0.9)):
        assert mapped[mask].mean() == pytest.approx(truth[mask].mean(), rel=0.2)


def run_2007_protocol(real_data, climate):
    grid = Grid.from_bounds((-125, 24.5, -66.5, 50), crs=4326, resolution="10arcmin")
    layers = {"landcover": {"path": real_data / "landcover" / "modis_igbp_2019.tif", "kind": "classes"}, **climate}
    region, fires = real_data / "other" / "lower48_states.gpkg", real_data / "fires" / "fpa_fod_2007.csv"
    return fit(align(layers, grid=grid, region=region, fires=fires, years=(2007, 2007)), "spatial-logistic").protocol


def check_protocol(protocol):
    with_fires, without_fires = protocol["all_columns"], protocol["without_fire_columns"]
    assert with_fires["converged"]
    assert with_fires["fire"]["f1"] == pytest.approx(0.55, abs=0.03)
    assert without_fires["fire"]["f1"] < with_fires["fire"]["f1"] - 0.05
    assert with_fires["accuracy"] < protocol["accuracy_of_always_no"]


def test_protocol_scores_on_real_fires(real_data):
    check_protocol(
        run_2007_protocol(real_data, {name: real_data / "climate" / f"{name}_*.tif" for name in ("tavg", "prcp")})
    )


def test_protocol_scores_on_real_worldclim(real_data, worldclim):
    check_protocol(
        run_2007_protocol(real_data, {name: worldclim / name for name in ("tavg", "prec", "srad", "wind", "vapr")})
    )
