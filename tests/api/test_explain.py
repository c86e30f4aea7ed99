"""The explanation of one cell, against the maps and the true fire rate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from outlook_cases import build_temperature, draw_anomalies, draw_dated_fires
from scipy.special import expit, logit
from synthetic import GRID, generate_landcover, make_stack, run_cli, run_cli_json, write_layers

from wildfire_gis import InputError, align, explain_cell, fit, predict, predict_outlook

ROW = 12
COL = 25
POINT = (-117.45, 37.75)


@pytest.fixture(scope="module")
def model(stack):
    return fit(stack, lag=0, history=False, params={"n_estimators": 20})


@pytest.mark.parametrize(
    ("name", "settings", "method"),
    [
        ("boosted", {"params": {"n_estimators": 5}}, "TreeSHAP"),
        ("boosted", {"params": {"n_estimators": 5}, "target": "burned-area"}, "TreeSHAP"),
        ("boosted", {"params": {"n_estimators": 5}, "reduce": {"method": "pca", "components": 3}}, "sampled"),
        ("spatial-logistic", {}, "sampled"),
        ("tree", {"target": "large-fire"}, "sampled"),
    ],
)
def test_contributions_add_up_to_map_value(stack, name, settings, method):
    model = fit(stack, name, lag=1, **settings)
    expected = predict(model, stack, applicability=False).read()[6, ROW, COL]
    explanation = explain_cell(model, stack, *POINT, month=7)
    invert = np.exp if settings.get("target") == "burned-area" else expit
    assert (explanation.row, explanation.col) == (ROW, COL)
    assert explanation.prediction == pytest.approx(expected, rel=1e-6)
    assert invert(explanation.base + explanation.table["contribution"].sum()) == pytest.approx(expected, rel=1e-5)
    assert "adjustment" not in set(explanation.table["group"])
    assert {"cover", "tavg", "history"} <= set(explanation.table["name"])
    assert explanation.to_json()["method"].startswith(method)


def test_contributions_follow_true_rate(model, stack):
    shrub = (generate_landcover() == 52).reshape(30, 4, 40, 4).mean(axis=(1, 3))
    effects = []
    for index, month in ((shrub.argmax(), "Jan"), (shrub.argmin(), "july")):
        x, y = GRID.centres(*np.divmod(np.array([index]), GRID.width))
        effects.append(explain_cell(model, stack, x[0], y[0], month=month).table.set_index("name")["contribution"])
    assert effects[0]["cover"] > 0.4 > -0.4 > effects[1]["cover"]
    assert effects[1]["tavg"] > 0.3 > -0.3 > effects[0]["tavg"]


def test_default_month_is_peak_and_base_is_regional_mean(model, stack):
    probability = predict(model, stack, applicability=False).read()
    explanation = explain_cell(model, stack, *POINT)
    assert explanation.prediction == pytest.approx(probability[:, ROW, COL].max())
    assert explanation.base == pytest.approx(logit(probability).mean(), abs=0.05)


def test_forest_without_covers_gets_similar_contributions(model, stack):
    predictor = model.model.predictor
    predictor = replace(predictor, forest=replace(predictor.forest, cover=None))
    sampled = explain_cell(replace(model, model=replace(model.model, predictor=predictor)), stack, *POINT)
    exact = explain_cell(model, stack, *POINT)
    assert sampled.to_json()["method"].startswith("sampled")
    expected, actual = (each.table.set_index("name")["contribution"].sort_index() for each in (exact, sampled))
    pd.testing.assert_series_equal(actual, expected, atol=0.1)


@pytest.mark.parametrize(
    ("point", "month", "message"),
    [
        ((37.75, -117.45), None, "Give the longitude first, and then"),
        ((np.nan, 37.75), None, "no position in degrees"),
        ((117.45, 37.75), None, "negative one west of Greenwich"),
        (POINT, 13, "must be one month"),
        (POINT, "Jun-Aug", "must be one month"),
        (POINT, "2005-07", "fitted without an outlook"),
    ],
)
def test_explain_cell_rejects_invalid_request(model, stack, point, month, message):
    with pytest.raises(InputError, match=message):
        explain_cell(model, stack, *point, month=month)


def test_explain_cell_rejects_other_stack(model, tmp_path):
    with pytest.raises(InputError, match="does not hold the layers and fires"):
        explain_cell(model, align(write_layers(tmp_path), grid=GRID, region="bounds"), *POINT)


def test_explain_command_prints_table_and_writes_plot(project):
    arguments = ["explain", project, "--at", *POINT, "--set", "features.lag=0", "--set", "model.params.n_estimators=5"]
    result = run_cli_json(*arguments, "--month", "7")
    total = result["base"] + sum(part["contribution"] for part in result["contributions"])
    assert expit(total) == pytest.approx(result["prediction"], rel=1e-5)
    assert result["text"].startswith("Ignition probability at -117.45, 37.75, July")
    assert (project.parent / "out/explanation.png").read_bytes().startswith(b"\x89PNG")
    user_file = project.parent / "figure.png"
    user_file.write_bytes(b"a user's figure")
    assert run_cli(*arguments, "--plot", user_file).exit_code == 2
    assert user_file.read_bytes() == b"a user's figure"


def test_outlook_terms_add_up_to_forecast(tmp_path):
    anomalies = draw_anomalies()
    fires = draw_dated_fires(anomalies)
    stack = make_stack(tmp_path, fires, weather={"tmax": build_temperature(anomalies)})
    model = fit(stack, lag=0, params={"n_estimators": 5}, max_lead=0)
    for month, feed, is_in_sample in (("2005-07", None, True), ("2012-08", fires, False)):
        options = {"lead": 0, "recent_fires": feed}
        expected = predict_outlook(model, stack, period=month, **options).read("probability")[0, ROW, COL]
        explanation = explain_cell(model, stack, *POINT, month=month, **options)
        assert explanation.prediction == pytest.approx(expected, rel=1e-6)
        assert expit(explanation.total) == pytest.approx(expected, rel=1e-5)
        groups = explanation.table.set_index("name")["group"]
        assert groups["tmax anomaly"] == "weather"
        assert ("recent fires" in groups) == (feed is not None)
        assert "not a forecast" in str(explanation)
        assert ("In-sample" in str(explanation)) == is_in_sample
