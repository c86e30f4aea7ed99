"""Cross-validation of several models on the same folds."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wildfire_gis.errors import InputError
from wildfire_gis.models.registry import LEARNERS, resolve_params
from wildfire_gis.models.settings import Settings
from wildfire_gis.progress import log, track_progress
from wildfire_gis.validation.cross_validation import (
    Fold,
    FoldResult,
    cross_validate,
    fit_predict_with_importance,
    predict_baselines,
    run_serially,
)
from wildfire_gis.validation.leaderboard import Leaderboard
from wildfire_gis.validation.metrics import score_predictions

BASELINE_NAMES = ("constant", "smoothed_history")


@dataclass(frozen=True)
class CandidateResult[M]:
    cross_validation: FoldResult
    model: M  # fitted to all the data
    seconds: float


def build_file_stem(label: str) -> str:
    """Return a model's `label` as a file name without a suffix."""
    return re.sub(r"[^\w-]+", "_", label)


def build_candidates(models: Any, shared: Settings) -> dict[str, Settings]:
    """Return Settings by label. `models` is one model, an iterable of models, or a mapping of labels to models."""
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    labelled_models = models.items() if isinstance(models, Mapping) else [(None, model) for model in models]
    candidates: dict[str, Settings] = {}
    used_stems = set(BASELINE_NAMES)
    for label, model in labelled_models:
        if isinstance(model, Settings):
            settings = replace(model, target=shared.target, large_fire=shared.large_fire)
        else:
            settings = replace(shared, name=model, params=shared.params if model == shared.name else {})
        resolve_params(settings)  # raises for an invalid parameter, before any fit
        name = str(settings.name if label is None else label)
        stem = build_file_stem(name).casefold()
        if stem in used_stems:
            raise InputError(f"Two models would be called {name!r}. In Python, pass a mapping of labels to models.")
        used_stems.add(stem)
        candidates[name] = settings
    if not candidates:
        raise InputError(f"There is no model to compare. Choose from: {', '.join(LEARNERS)}.")
    return candidates


def run_candidates[M](
    candidates: Mapping[str, Settings], folds: Sequence[Fold], fit_model: Callable[[Settings], M], *, skip_errors: bool
) -> tuple[dict[str, CandidateResult[M]], dict[str, str]]:
    """Cross-validate each candidate and refit it with `fit_model`. Also return the error of each one skipped."""
    results = {}
    skipped = {}
    # One fit at a time, so that memory does not grow with the core count and the timings are independent.
    for name, settings in track_progress(candidates.items(), "Comparing", len(candidates)):
        log.info("Scoring %s", name)
        start_time = time.perf_counter()
        try:
            [result] = cross_validate(
                [settings], folds, name, fold_function=fit_predict_with_importance, runner=run_serially
            )
            model = fit_model(settings)
        except InputError as error:
            if not skip_errors:
                raise
            skipped[name] = str(error)
        else:
            results[name] = CandidateResult(result, model, time.perf_counter() - start_time)
    if not results:
        raise InputError(next(iter(skipped.values())))
    return results, skipped


def rank_candidates[M](
    results: Mapping[str, CandidateResult[M]], folds: Sequence[Fold], shared: Settings, double_above: float | None
) -> Leaderboard:
    """Score the candidates and the baselines, in descending order of skill."""
    predictions_by_model = {name: result.cross_validation.predictions for name, result in results.items()}
    predictions_by_model |= predict_baselines(folds, shared)
    task = folds[0].train.task
    ranked = sorted(predictions_by_model.items(), key=lambda item: -score_predictions(item[1], task)["skill"])
    return Leaderboard.from_predictions(dict(ranked), folds, seed=shared.seed, double_above=double_above)
