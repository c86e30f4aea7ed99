"""Extra trees, the random forest and the single tree: fitted by scikit-learn, and stored as a Forest."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.executor import get_execution
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.forest import Forest, TreeArrays, build_forest
from wildfire_gis.models.learner import Learner

MAX_WEIGHT = 10  # the weight of the largest amount or error, where the smallest has 1


def _fit_regressor(estimator: Any, rows: Rows, weight: Array | None = None) -> Any:
    # On labels of 0 and 1 a regressor makes the splits of a Gini classifier, so one serves every task.
    try:
        return estimator.fit(rows.values, rows.y, sample_weight=weight)
    except ValueError as error:
        raise InputError(f"model.params is invalid for {type(estimator).__name__}: {error}") from error


def _convert_estimators(estimators: list[Any]) -> Forest:
    """Convert fitted scikit-learn trees to a Forest that predicts their mean."""
    trees = []
    for estimator in estimators:
        tree = estimator.tree_
        leaf = tree.value.ravel() / len(estimators)
        trees.append(TreeArrays(tree.feature, tree.threshold, tree.children_left, tree.children_right, leaf))
    return build_forest(trees)


def _scale_to_weights(values: Array) -> Array:
    return np.interp(values, [values.min(), values.max()], [1, MAX_WEIGHT])


def _compute_error_weights(forest: Any, rows: Rows) -> Array:
    """Weight `rows` by their out-of-bag errors, because fully grown trees have no training error."""
    from sklearn.base import clone

    with warnings.catch_warnings(action="ignore"):  # with few trees, some rows are in every bootstrap sample
        pilot = _fit_regressor(clone(forest).set_params(bootstrap=True, oob_score=True), rows)
    return _scale_to_weights(np.abs(rows.y - pilot.oob_prediction_))


_WEIGHTINGS: dict[str, Callable[[Any, Rows], Array | None]] = {
    "none": lambda *_: None,
    "size": lambda _, rows: _scale_to_weights(rows.y),
    "errors": _compute_error_weights,
}


def _fit_forest(class_name: str, rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Forest:
    from sklearn import ensemble

    options = dict(params)
    if options["min_samples_leaf"] is None:
        options["min_samples_leaf"] = max(3, len(rows) // 2000)
    compute_weights = lookup_option("model.params.weighting", options.pop("weighting"), _WEIGHTINGS)
    if task == "classes" and params["weighting"] != "none":
        raise InputError("model.params.weighting is for amounts, and this target is a class. Remove it.")
    forest = getattr(ensemble, class_name)(**options, random_state=seed, n_jobs=get_execution().threads)
    return _convert_estimators(_fit_regressor(forest, rows, compute_weights(forest, rows)).estimators_)


def _fit_tree(rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Forest:
    from sklearn.tree import DecisionTreeRegressor

    return _convert_estimators([_fit_regressor(DecisionTreeRegressor(**params, random_state=seed), rows)])


def _create_forest_learner(class_name: str, max_features: float | str) -> Learner:
    limits = {"max_depth": None, "min_samples_leaf": None, "max_features": max_features}
    defaults = {"n_estimators": 100, **limits, "weighting": "none"}
    return Learner(partial(_fit_forest, class_name), defaults, most_rows=40_000, unchecked=tuple(limits))


EXTRA_TREES = _create_forest_learner("ExtraTreesRegressor", max_features=0.5)
RANDOM_FOREST = _create_forest_learner("RandomForestRegressor", max_features="sqrt")
_TREE_DEFAULTS = {"max_depth": 8, "min_samples_leaf": 0.01}
TREE = Learner(_fit_tree, _TREE_DEFAULTS, most_rows=80_000, unchecked=tuple(_TREE_DEFAULTS))
