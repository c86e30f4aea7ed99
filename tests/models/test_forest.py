"""Stored forests against the libraries that fitted them."""

import numpy as np
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor
from synthetic_tables import make_rows

from wildfire_gis.models.boosted import convert_booster
from wildfire_gis.models.forest import TreeArrays, build_forest


def build_threshold_rows(forest, values):
    """Return rows with a value at, just below and just above each split threshold."""
    splits = np.flatnonzero(forest.children[:, 0] != np.arange(len(forest.leaf)))
    thresholds = forest.threshold[splits]
    blocks = []
    for boundary in (np.nextafter(thresholds, -np.inf), thresholds, np.nextafter(thresholds, np.inf)):
        block = np.resize(values, (len(splits), values.shape[1]))
        block[np.arange(len(splits)), forest.column[splits]] = boundary
        blocks.append(block)
    return np.vstack([values, *blocks])


@pytest.mark.parametrize("max_depth", [1, 4, 7])
def test_forest_matches_xgboost_margin(max_depth):
    rows = make_rows("amounts")
    params = {"max_depth": max_depth, "base_score": 0, "nthread": 1}
    booster = xgboost.train(params, xgboost.DMatrix(rows.values, rows.y, nthread=1), 10)
    forest = convert_booster(booster)
    values = build_threshold_rows(forest, rows.values)
    expected = booster.predict(xgboost.DMatrix(values, nthread=1), output_margin=True)
    np.testing.assert_allclose(forest.predict(values), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("max_depth", [3, 9])
def test_forest_matches_sklearn_at_thresholds(max_depth):
    rows = make_rows("amounts")
    estimator = DecisionTreeRegressor(max_depth=max_depth, random_state=0).fit(rows.values, rows.y)
    tree = estimator.tree_
    arrays = TreeArrays(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value.ravel())
    forest = build_forest([arrays])
    values = build_threshold_rows(forest, rows.values)
    np.testing.assert_allclose(forest.predict(values), estimator.predict(values), rtol=1e-6)
