"""Feature selection by score or by dimensionality reduction, and the scoring of any selected settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.models.reduction import fit_reduction
from wildfire_gis.models.registry import get_learner
from wildfire_gis.models.settings import Settings
from wildfire_gis.progress import track_progress
from wildfire_gis.validation.cross_validation import (
    Fold,
    FoldResult,
    ValidationDataset,
    cross_validate,
    fit_predict_with_importance,
    predict_baselines,
    run_serially,
)
from wildfire_gis.validation.leaderboard import Leaderboard
from wildfire_gis.validation.metrics import score_predictions

SKILL_TOLERANCE = 0.002  # the decrease in skill that is accepted in return for fewer layers


class Selection(NamedTuple):
    """The fields of the public SelectionResult, which adds the methods that write files."""

    settings: Settings
    steps: pd.DataFrame
    scores: Leaderboard
    coefficients: pd.DataFrame | None = None
    explained: Array | None = None


def score_selection(
    result: FoldResult, initial: Settings, folds: Sequence[Fold], *, double_above: float | None = None
) -> Leaderboard:
    """Score the selected model's `result` on `folds`, with the `initial` settings and the baselines."""
    [initial_result] = cross_validate([initial], folds, "Scoring")
    predictions_by_model = {
        "chosen": result.predictions,
        "before": initial_result.predictions,
        **predict_baselines(folds, initial),
    }
    return Leaderboard.from_predictions(predictions_by_model, folds, seed=initial.seed, double_above=double_above)


def score_on_outer_fold(
    selected: Settings, initial: Settings, outer_fold: Fold, *, double_above: float | None = None
) -> Leaderboard:
    """Score settings that were selected on the training set of `outer_fold`."""
    [result] = cross_validate([selected], [outer_fold], "Scoring", runner=run_serially)
    return score_selection(result, initial, [outer_fold], double_above=double_above)


def select_by_score(dataset: ValidationDataset, settings: Settings, fold_count: int | None) -> Selection:
    """Eliminate the least important layer repeatedly. Keep the fewest within SKILL_TOLERANCE of the best skill."""
    outer_fold = dataset.split_folds()[0]
    inner_folds = outer_fold.train.split_folds(fold_count, for_selection=True)
    features_by_layer = dataset.group_features(settings)
    dropped_layer = ""
    candidates = []
    step_rows = []
    for _ in track_progress(range(len(features_by_layer)), "Selecting", len(features_by_layer)):
        candidate = replace(settings, columns=_list_columns(features_by_layer, settings.columns))
        [result] = cross_validate([candidate], inner_folds, "Folds", fold_function=fit_predict_with_importance)
        candidates.append(candidate)
        skill = score_predictions(result.predictions, dataset.task)["skill"]
        step_rows.append((dropped_layer, len(features_by_layer), skill))
        # History has no importance in folds that cannot test it, and is then never dropped.
        if len(result.importance) < 2:
            break
        dropped_layer = list(result.importance)[-1]
        del features_by_layer[dropped_layer]
    steps = pd.DataFrame(step_rows, columns=["dropped", "left", "skill"])
    skills = steps.skill.fillna(0)
    selected = candidates[np.flatnonzero(skills >= skills.max() - SKILL_TOLERANCE)[-1]]
    return Selection(selected, steps, score_on_outer_fold(selected, settings, outer_fold))


def _list_columns(features_by_layer: Mapping[str, list[str]], requested: Sequence[str] | None) -> tuple[str, ...]:
    """Return a value for `Settings.columns`: layer names, or feature names where `requested` has part of a layer."""
    columns = []
    for layer, features in features_by_layer.items():
        columns += [layer] if not requested or layer in requested else features
    return tuple(columns)


def select_by_reduction(
    dataset: ValidationDataset, settings: Settings, fold_count: int | None, reduction_options: Mapping[str, Any]
) -> Selection:
    """Replace the features with components. The reduction is refitted within each fold."""
    selected = replace(settings, reduce={key: value for key, value in reduction_options.items() if value is not None})
    rows = dataset.sample_rows(settings, get_learner(settings).most_rows, drop_reference_levels=False)
    reduction = fit_reduction(selected.reduce or {}, rows, dataset.task, settings.seed)
    folds = dataset.split_folds(fold_count)
    variance = reduction.explained[: len(reduction.columns)]
    steps = pd.DataFrame(
        {"component": np.arange(len(variance)) + 1, "variance": variance, "cumulative": variance.cumsum()}
    )
    [result] = cross_validate([selected], folds, "Folds")
    return Selection(selected, steps, score_selection(result, settings, folds), explained=reduction.explained)
