"""Shapley values, against XGBoost and against exact answers."""

import numpy as np
import pytest
import xgboost
from scipy.special import expit, logit

from wildfire_gis.features.rows import Rows
from wildfire_gis.models.attribution import compute_boosted_contributions, compute_tree_shap, estimate_shapley_values
from wildfire_gis.models.boosted import BOOSTED, convert_booster, fit_boosted


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    values = np.c_[random.normal(size=(1500, 6)), random.exponential(size=1500) ** 2].astype(np.float32)
    margin = values[:, 0] * values[:, 1] + np.sin(3 * values[:, 2]) + np.sqrt(values[:, 6]) - 2
    y = (random.random(1500) < expit(margin)).astype(float)
    return Rows(tuple("abcdefg"), values, y, random.uniform(1, 3, 1500), np.arange(1500))


@pytest.mark.parametrize("objective", ["binary:logistic", "reg:tweedie"])
@pytest.mark.parametrize("params", [{"max_depth": 1}, {"max_depth": 4}, {"max_depth": 9}, {"gamma": 1e9}])
def test_tree_shap_matches_xgboost(rows, objective, params):
    matrix = xgboost.DMatrix(rows.values, rows.y, weight=rows.weight)
    booster = xgboost.train({"objective": objective, "nthread": 1, **params}, matrix, 6)
    expected = booster.predict(xgboost.DMatrix(rows.values[:40]), pred_contribs=True)[:, :-1]
    np.testing.assert_allclose(compute_tree_shap(convert_booster(booster), rows.values[:40]), expected, atol=2e-6)


def test_boosted_contributions_include_linear_base_margin(rows):
    model = fit_boosted(rows, "classes", {**BOOSTED.defaults, "n_estimators": 10}, seed=0)
    assert model.linear.sqrt_counts[6] == 2
    margins = logit(model.predict(rows.values).astype(float))
    row = np.argmax(rows.values[:, 6])  # beyond the linear term's upper bound
    contributions = compute_boosted_contributions(model, rows.values[row], rows.values)
    assert contributions.sum() == pytest.approx(margins[row] - margins.mean(), abs=1e-5)
    assert np.argmax(contributions) == 6


def test_sampled_values_match_exact_shapley_values():
    def predict(values):
        return values[:, 0] * values[:, 1] + 2 * values[:, 2] + values[:, 3]

    row = np.array([2.0, 3, 1, 5, 9])
    values = estimate_shapley_values(predict, row, np.zeros((4000, 5)), groups=np.array([0, 1, 2, 2, 3]))
    assert values[:2] == pytest.approx([3, 3], abs=0.15)  # a product is shared equally
    assert values[2:].tolist() == [7, 0]
    assert values.sum() == pytest.approx(13)
