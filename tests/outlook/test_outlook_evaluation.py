import html
import json
import re
from copy import deepcopy

import numpy as np
import pytest
from outlook_cases import build_temperature, draw_anomalies, draw_dated_fires
from sklearn.metrics import log_loss
from synthetic import GRID, make_stack

from wildfire_gis import InputError, evaluate, fit, predict, predict_outlook
from wildfire_gis.api.report import write_report
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.outlook_scores import find_lead_scores

ANOMALIES = draw_anomalies()
SETTINGS = {"model": "tree", "lag": 0, "history": False, "max_lead": 1}


def make_weather_stack(directory, years, anomalies=ANOMALIES):
    return make_stack(directory, draw_dated_fires(ANOMALIES), years, weather={"tmax": build_temperature(anomalies)})


@pytest.fixture(scope="module")
def whole_stack(tmp_path_factory):
    return make_weather_stack(tmp_path_factory.mktemp("whole"), (2001, 2013))


@pytest.fixture(scope="module")
def evaluation(whole_stack):
    return evaluate(whole_stack, designs=["future_years"], **SETTINGS)


@pytest.fixture(scope="module")
def earlier_results(tmp_path_factory):
    """Return a stack without the held-out fires, its maps and its hindcast of those years."""
    stack = make_weather_stack(tmp_path_factory.mktemp("earlier"), (2001, 2010))
    model = fit(stack, **SETTINGS)
    outlook = predict_outlook(model, stack, period="2011-01:2013-12", lead=1)
    return stack, predict(model, stack, applicability=False), outlook


def test_scores_match_hindcast_of_model_without_held_out_fires(whole_stack, evaluation, earlier_results):
    *_, outlook = earlier_results
    fires = whole_stack.fires.query("year >= 2011")
    counts = np.zeros((36, *GRID.shape))
    np.add.at(counts, (12 * (fires.year.astype(int) - 2011) + fires.month - 1, fires.row, fires.col), 1)
    y = counts.ravel() > 0
    skill = 1 - log_loss(y, outlook.read("probability").ravel()) / log_loss(y, np.full(len(y), y.mean()))
    totals = outlook.region_totals
    observed = counts.sum(axis=(1, 2))
    scores = find_lead_scores(evaluation.outlook, 1, uses_recent_fires=False)

    assert evaluation.outlook["months"] == totals.index.tolist()
    assert evaluation.outlook["observed"] == observed.tolist()
    assert scores["skill"]["value"] == pytest.approx(skill, abs=0.001)
    np.testing.assert_allclose(scores["expected"], totals.expected_fires, rtol=0.02)
    np.testing.assert_allclose(scores["q95"], totals.q95.astype(float), rtol=0.03, atol=1)
    assert scores["coverage"] == np.mean((scores["q05"] <= observed) & (observed <= scores["q95"]))


def test_climatology_is_quantiles_of_training_years(whole_stack, evaluation):
    fires = whole_stack.fires
    counts = fires.groupby(["year", "month"]).size().unstack(fill_value=0)
    low, high = np.quantile(counts.loc[:2010], [0.05, 0.95], axis=0)
    observed = counts.loc[2011:].to_numpy()
    penalty = 20 * ((low - observed).clip(min=0) + (observed - high).clip(min=0))
    expected = {"coverage": (penalty == 0).mean(), "interval_score": (high - low + penalty).mean()}
    assert evaluation.outlook["climatology"] == pytest.approx(expected)


def test_gain_is_over_long_run_map_of_same_design(evaluation):
    long_run_skill = evaluation.designs["future_years"]["model"]["skill"]["value"]
    assert evaluation.outlook["long_run"]["skill"]["value"] == pytest.approx(long_run_skill, abs=1e-5)
    assert len(evaluation.outlook["leads"]) == 4
    for scores in evaluation.outlook["leads"]:
        assert scores["gain"]["value"] == pytest.approx(scores["skill"]["value"] - long_run_skill, abs=1e-5)
        assert scores["gain"]["low"] < scores["gain"]["value"] < scores["gain"]["high"]
    assert find_lead_scores(evaluation.outlook, 0, uses_recent_fires=False)["has_skill"]
    assert re.search("lead 0, weather only .* not a forecast", str(evaluation))


def test_unrelated_weather_has_no_skill_and_is_scored_until_it_ends(tmp_path):
    stack = make_weather_stack(tmp_path, (2001, 2013), draw_anomalies(seed=1)[:-6])
    evaluation = evaluate(stack, designs=["future_years"], **SETTINGS | {"max_lead": 0})
    assert evaluation.outlook["months"][-1] == "2013-06"
    assert re.search("lead 0, weather only .* no skill over the long-run map", str(evaluation))


def test_outlook_is_skipped_with_too_few_years(tmp_path):
    evaluation = evaluate(make_stack(tmp_path, years=(2001, 2005)), designs=["future_years"], **SETTINGS)
    assert "Years from 2005 are held out. The outlook needs 5 years" in str(evaluation)
    assert "future_years" in evaluation.designs


def test_metrics_file_loads_with_and_without_outlook(evaluation, tmp_path):
    evaluation.save(tmp_path / "metrics.json")
    assert Evaluation.load(tmp_path / "metrics.json").outlook == evaluation.outlook
    content = evaluation.to_json()
    del content["outlook"]
    (tmp_path / "old.json").write_text(json.dumps(content))
    assert Evaluation.load(tmp_path / "old.json").outlook == {}


def test_report_shows_outlook_and_marks_lead_without_skill(evaluation, earlier_results, tmp_path):
    stack, maps, outlook = earlier_results
    evaluation = deepcopy(evaluation)
    find_lead_scores(evaluation.outlook, 1, uses_recent_fires=False)["has_skill"] = False
    path = write_report(stack, maps, tmp_path / "report.html", evaluation=evaluation, outlook=outlook)
    page = html.unescape(path.read_text(encoding="utf-8"))
    assert re.findall(r'alt="Map: ratio to normal, (.*?)"', page) == [f"2013-{month:02}" for month in range(1, 13)]
    assert page.count('<small class="caveat">Lead 1 had no skill over the long-run map') == 12
    assert "Lead 1, weather only (no skill over the long-run map), against what happened" in page
    assert "<td>{0.q05} to {0.q95}</td>".format(outlook.region_totals.astype(object).iloc[-1]) in page
    with pytest.raises(InputError, match="Pass it as outlook="):
        write_report(stack, outlook, tmp_path / "report.html")
