"""Permutation importance of groups of features."""

from collections.abc import Callable, Sequence

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.validation.metrics import Predictions, score_predictions

MAX_IMPORTANCE_ROWS = 40_000


def compute_permutation_importance(
    predict: Callable[[Array], Array], rows: Rows, feature_groups: Sequence[str], task: Task, seed: int
) -> dict[str, float]:
    """Return the decrease in skill when a group's features are permuted together, in descending order.

    `feature_groups` names the group of each column of `rows`.
    """

    def compute_skill(values: Array) -> float:
        predictions = Predictions.from_arrays(rows.y, predict(values), rows.weight)
        return float(score_predictions(predictions, task)["skill"])

    # Rows with fires are oversampled, so replacement rows are drawn in proportion to their weight.
    replacement_rows = np.random.default_rng(seed).choice(len(rows), len(rows), p=rows.weight / rows.weight.sum())
    original_skill = compute_skill(rows.values)
    importance = {}
    for group in dict.fromkeys(feature_groups):
        is_in_group = np.array(feature_groups) == group
        permuted = np.array(rows.values, order="F")
        permuted[:, is_in_group] = rows.values[np.ix_(replacement_rows, is_in_group)]
        importance[group] = original_skill - compute_skill(permuted)
    return dict(sorted(importance.items(), key=lambda item: -item[1]))
