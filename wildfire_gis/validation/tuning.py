"""Grid search and random search over a model's parameters."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.features.targets import Task
from wildfire_gis.models.registry import resolve_params
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.cross_validation import ValidationDataset, cross_validate
from wildfire_gis.validation.leaderboard import check_double_above, double_errors
from wildfire_gis.validation.metrics import Predictions, Scores, score_predictions
from wildfire_gis.validation.selection import Selection, score_on_outer_fold

MAX_CANDIDATES = 1000
_FOREST_GRID = {"min_samples_leaf": [3, 10, 30], "max_features": [0.15, 0.5]}
DEFAULT_GRIDS: dict[str, dict[str, Any]] = {
    "boosted": {"max_depth": [2, 3, 4], "n_estimators": [50, 200, 400]},
    "spatial-logistic": {"C": [0.001, 0.01, 0.1, 1.0]},
    "extra-trees": _FOREST_GRID,
    "random-forest": _FOREST_GRID,
    "network": {"layers": [[16], [64, 32], [75, 50, 25]], "dropout": [0.1, 0.3]},
    "knn": {"n_neighbors": [10, 40, 100], "predictors": [3, 5, 8]},
    "tree": {"max_depth": [2, 4, 8], "min_samples_leaf": [0.003, 0.01, 0.05]},
}
# 1 if a higher score is better, and -1 if a lower one is.
_CLASSIFICATION_SIGNS = {"skill": 1, "auc": 1, "average_precision": 1, "f1": 1, "accuracy": 1, "brier": -1}
_REGRESSION_SIGNS = {"skill": 1, "mae": -1, "rmse": -1, "doubled_mae": -1}


def search_parameters(
    dataset: ValidationDataset,
    settings: Settings,
    grid: Mapping[str, object] | None,
    *,
    trials: int | None,
    score: str | None,
    fold_count: int | None,
    double_above: float | None,
) -> Selection:
    """Select parameters on inner folds, and score the selection on an outer fold."""
    check_double_above(double_above, dataset.task)
    score = score or ("skill" if double_above is None else "doubled_mae")
    sign = lookup_option("score", score, _CLASSIFICATION_SIGNS if dataset.task == "classes" else _REGRESSION_SIGNS)
    if score == "doubled_mae" and double_above is None:
        raise InputError("The score doubled_mae needs double_above: the amount above which errors count twice.")
    combinations = _list_combinations(grid or DEFAULT_GRIDS.get(str(settings.name), {}), trials, settings.seed)
    candidates = [replace(settings, params={**settings.params, **params}) for params in combinations]
    for candidate in candidates:
        resolve_params(candidate)  # raises for an invalid parameter, before any fit

    outer_fold = dataset.split_folds()[0]
    inner_folds = outer_fold.train.split_folds(fold_count, for_selection=True)
    results = cross_validate(candidates, inner_folds, "Tuning")
    scores = pd.DataFrame([_score_candidate(result.predictions, dataset.task, double_above) for result in results])
    # Skill breaks ties, which are frequent in a score such as accuracy.
    order = np.lexsort((-scores["skill"], -sign * scores[score].round(12)))
    score_columns = list(dict.fromkeys([score, "skill"]))
    steps = pd.DataFrame(combinations).join(scores[score_columns]).iloc[order]
    selected = candidates[order[0]]
    return Selection(selected, steps, score_on_outer_fold(selected, settings, outer_fold, double_above=double_above))


def _score_candidate(predictions: Predictions, task: Task, double_above: float | None) -> Scores:
    scores = score_predictions(predictions, task)
    if double_above is not None:
        scores["doubled_mae"] = score_predictions(double_errors(predictions, double_above), task)["mae"]
    return scores


def _list_combinations(grid: Mapping[str, object], trials: int | None, seed: int) -> list[dict[str, Any]]:
    """Return every combination of the values in `grid`, or a random sample of `trials` of them."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    if not (grid and isinstance(grid, Mapping)):
        raise InputError("tune needs a grid of parameters and values to try, such as {'max_depth': [2, 4]}.")
    if trials is not None and not (isinstance(trials, Integral) and trials >= 1):
        raise InputError(f"trials is {trials!r}, but it must be a whole number of 1 or more.")
    space = {name: _validate_grid_values(name, values, trials) for name, values in grid.items()}
    space_size = math.prod(len(values) if isinstance(values, list) else math.inf for values in space.values())
    count = min(space_size, trials or space_size)
    if count > MAX_CANDIDATES:
        raise InputError(
            f"This search has {count:,} combinations, and the limit is {MAX_CANDIDATES:,}. "
            "Set trials to how many to draw at random."
        )
    combinations = ParameterGrid(space) if count == space_size else ParameterSampler(space, count, random_state=seed)
    return [
        {name: params[name].item() if isinstance(params[name], np.generic) else params[name] for name in space}
        for params in combinations
    ]


def _validate_grid_values(name: str, values: object, trials: int | None) -> object:
    """Return `values` as a nonempty list, or unchanged if it is a distribution and `trials` is set."""
    if isinstance(values, Iterable) and not isinstance(values, str | Mapping):
        if value_list := list(values):
            return value_list
    elif trials and hasattr(values, "rvs"):
        return values
    raise InputError(f"The grid has {name} = {values!r}. Give a list of values, or a distribution and trials.")
