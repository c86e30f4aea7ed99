"""Gradient-boosted trees: the default model."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import get_execution
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import TWEEDIE_POWER, Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.calibration import solve_intercept_shift
from wildfire_gis.models.forest import Forest, TreeArrays, build_forest
from wildfire_gis.models.learner import Learner
from wildfire_gis.models.linear_base_margin import LinearBaseMargin

_OBJECTIVES: dict[Task, dict[str, Any]] = {
    "classes": {"objective": "binary:logistic"},
    "amounts": {"objective": "reg:squarederror"},
    "totals": {"objective": "reg:tweedie", "tweedie_variance_power": TWEEDIE_POWER},
}
MAX_CROSS_VALIDATED_ROWS = 50_000  # up to this size, cross-validation chooses the number of trees
FOLD_COUNT = 3
MAX_TREES = 1000
# Chosen by rolling-origin splits within the training years of three different fire datasets.
_LARGE_SAMPLE_PARAMS = {"n_estimators": 130, "min_child_weight": 25.0, "reg_lambda": 200.0, "colsample_bytree": 0.2}


@stored("boosted")
@dataclass(frozen=True)
class BoostedTrees:
    """A fitted model whose margin is the sum of a forest, an intercept and an optional linear term."""

    forest: Forest = field(metadata={"key": "forest"})
    linear: LinearBaseMargin | None = field(metadata={"key": "linear"})
    intercept: float = field(metadata={"key": "start"})
    task: Task = field(metadata={"key": "task"})

    def predict(self, values: Array) -> Array:
        """Return the probability or amount for each row of `values`."""
        by_column = np.ascontiguousarray(values.T, dtype=np.float32)
        margin = self.forest.predict(by_column.T) + np.float32(self.intercept)
        if self.linear:
            margin += self.linear(by_column)
        if self.task == "classes":
            return expit(margin)
        return np.exp(margin) if self.task == "totals" else margin


def fit_boosted(rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> BoostedTrees:
    """Fit gradient-boosted trees with XGBoost, and convert them to a Forest."""
    # OpenMP threads busy-wait by default, which made a fit 50 times as slow on a loaded machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import xgboost

    # With a mean weight of 1 for the positive rows, the regularization does not depend on the sampling rate.
    weight = rows.weight / rows.weight[rows.y != 0].mean()
    linear, intercept, base_margin = _fit_base_margin(rows, weight, task)
    thread_count = get_execution().threads
    booster_params = {
        **_compute_default_params(rows),
        **{name: value for name, value in params.items() if value is not None},
        **_OBJECTIVES[task],
        "seed": seed,
        "nthread": thread_count,
    }
    tree_count = booster_params.pop("n_estimators", None)
    binning = {"max_bin": params["max_bin"], "nthread": thread_count}

    def build_matrix(selection: Array | slice, reference: Any) -> Any:
        metadata = {"label": rows.y[selection], "weight": weight[selection], "base_margin": base_margin[selection]}
        return xgboost.QuantileDMatrix(rows.values[selection], **metadata, ref=reference, **binning)

    def find_best_tree_count(is_test: Array, bins: Any) -> int:
        train = build_matrix(~is_test, bins)
        evals = [(build_matrix(is_test, train), "test")]
        booster = xgboost.train(
            booster_params, train, MAX_TREES, evals=evals, early_stopping_rounds=20, verbose_eval=False
        )
        return booster.best_iteration + 1

    try:
        bins = xgboost.QuantileDMatrix(rows.values[_select_binning_rows(rows.y)], **binning)
        if tree_count is None:
            best_counts = [find_best_tree_count(is_test, bins) for is_test in _list_test_masks(rows.group)]
            tree_count = np.mean(best_counts) if best_counts else _LARGE_SAMPLE_PARAMS["n_estimators"]
        booster = xgboost.train(booster_params, build_matrix(slice(None), bins), max(1, round(tree_count)))
    except xgboost.core.XGBoostError as error:
        raise InputError(f"model.params is invalid for 'boosted': {str(error).splitlines()[0]}") from error
    return BoostedTrees(convert_booster(booster), linear, intercept, task)


def convert_booster(booster: Any) -> Forest:
    """Convert the trees of an xgboost.Booster to a Forest, which predicts its margin without the base margin."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    cover = np.concatenate([tree["sum_hessian"] for tree in trees], dtype=np.float32)
    return replace(build_forest([_convert_tree(tree) for tree in trees]), cover=cover)


def _convert_tree(tree: dict[str, Any]) -> TreeArrays:
    # XGBoost stores leaf values and split thresholds in one array, and goes left strictly below a threshold.
    conditions = np.array(tree["split_conditions"], dtype=np.float32)
    return TreeArrays(
        column=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        leaf=conditions,
    )


def _list_test_masks(groups: Array) -> list[Array]:
    """Assign `groups` to folds, and return the test mask of each fold that has both training and test rows."""
    folds = np.unique(groups, return_inverse=True)[1] % FOLD_COUNT
    masks = [folds == fold for fold in range(FOLD_COUNT)]
    return [mask for mask in masks if mask.any() and not mask.all()]


def _select_binning_rows(y: Array) -> Array:
    """Select up to 5,000 rows each with zero and non-zero `y`, so that bins are cheap and finest among positives."""
    indices_by_class = np.flatnonzero(y == 0), np.flatnonzero(y)
    return np.concatenate([indices[:: 1 + len(indices) // 5000] for indices in indices_by_class])


def _fit_base_margin(rows: Rows, weight: Array, task: Task) -> tuple[LinearBaseMargin | None, float, Array]:
    """Return the linear term, the intercept, and their sum for each row."""
    if task != "classes":
        mean = np.average(rows.y, weights=weight)
        intercept = float(np.log(mean) if task == "totals" else mean)
        return None, intercept, np.full(len(rows), intercept)
    linear = LinearBaseMargin.fit(rows, weight)
    batches = np.array_split(rows.values, 1 + len(rows) // 4096)
    margin = np.concatenate([linear(np.ascontiguousarray(batch.T)) for batch in batches]).astype(float)
    mean_margin = margin.mean()
    intercept = solve_intercept_shift(expit(margin - mean_margin), weight, float(weight @ rows.y)) - mean_margin
    return linear, float(intercept), margin + intercept


def _compute_default_params(rows: Rows) -> dict[str, float]:
    """Return the data-dependent defaults: weaker regularization for few rows, and at least 8 columns per tree."""
    params = dict(_LARGE_SAMPLE_PARAMS)
    params["colsample_bytree"] = min(1, max(params["colsample_bytree"], 8 / rows.values.shape[1]))
    if len(rows) <= MAX_CROSS_VALIDATED_ROWS:
        regularization_scale = min(1, np.count_nonzero(rows.y) / 4000)
        params["min_child_weight"] *= regularization_scale
        params["reg_lambda"] *= regularization_scale
        del params["n_estimators"]
    return params


BOOSTED = Learner(
    fit_boosted,
    defaults={
        **dict.fromkeys(_LARGE_SAMPLE_PARAMS),
        "learning_rate": 0.08,
        "max_depth": 4,
        "subsample": 1.0,
        "max_bin": 64,
    },
    most_rows=200_000,
    calibrated=True,
)
