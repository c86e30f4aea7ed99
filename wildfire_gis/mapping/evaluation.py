"""Evaluation of a map model and its baselines under several validation designs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.mapping.dataset import MapDataset, MapFold
from wildfire_gis.mapping.importance import compute_layer_importance, compute_response_curves
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import fit_in_parallel
from wildfire_gis.models.settings import Settings
from wildfire_gis.progress import log
from wildfire_gis.validation.cross_validation import Experiment, Fold, FoldResult, run_experiments
from wildfire_gis.validation.curves import compute_group_means, compute_ranking_curve, compute_reliability_curve
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.metrics import Predictions, compare_predictions
from wildfire_gis.validation.splits import DESIGNS, UnsupportedDesignError

type OutlookScorer = Callable[[MapFold, MapModel], dict[str, Any]]


def evaluate_designs(
    stack: Stack, settings: Settings, designs: Sequence[str], score_outlook: OutlookScorer | None = None
) -> Evaluation:
    """Cross-validate `settings` under each of `designs`. The first that can be run also gives the details.

    `score_outlook` receives the fold of "future_years" and the model that was fitted to it.
    """
    dataset = MapDataset.from_stack(stack, settings)
    evaluation = Evaluation({})
    folds_by_design = {}
    for design in dict.fromkeys(designs):
        lookup_option("design", design, dict.fromkeys(DESIGNS))
        try:
            folds_by_design[design] = dataset.split_by_design(design)
        except UnsupportedDesignError as error:
            evaluation.skipped[design] = str(error)

    log.info("Scoring on fires that the model has not seen")
    experiments = [Experiment(settings, folds) for folds in folds_by_design.values()]
    results = run_experiments(experiments, "Scoring", fold_function=_fit_predict_with_baselines, runner=fit_in_parallel)
    for (design, folds), result in zip(folds_by_design.items(), results, strict=True):
        if isinstance(result, InputError):
            evaluation.skipped[design] = str(result)
            continue
        predictions_by_model = {"model": result.predictions, **result.baselines}
        scores, gains = compare_predictions(predictions_by_model, dataset.task, seed=settings.seed)
        if not evaluation.designs:
            evaluation.details.update(
                design=design,
                target=settings.target,
                gain=gains,
                **_explain_fold(folds[0], cast(MapModel, result.model)),
                **_compute_curves(predictions_by_model, folds),
            )
        evaluation.designs[design] = scores
        if score_outlook and design == "future_years":
            evaluation.outlook.update(score_outlook(folds[0], cast(MapModel, result.model)))
    if score_outlook and not evaluation.outlook:
        evaluation.outlook["skipped"] = evaluation.skipped.get("future_years", 'It needs the design "future_years".')
    return evaluation


def _fit_predict_with_baselines(fold: Fold, settings: Settings) -> FoldResult:
    map_fold = cast(MapFold, fold)
    result = map_fold.fit_predict(settings, keep_model=True)
    baselines = fold.predict_baselines(settings)
    if settings.target == "occurrence" and settings.name != "spatial-logistic":
        logistic = Settings("spatial-logistic", history=map_fold.has_history, lag=settings.lag, seed=settings.seed)
        with suppress(InputError):  # too few fires to calibrate it
            baselines["spatial-logistic"] = fold.fit_predict(logistic).predictions
    return replace(result, baselines=baselines)


def _explain_fold(fold: MapFold, model: MapModel) -> dict[str, Any]:
    """Return the years of `fold`, and the importance and response curves of the `model` that was fitted to it."""
    settings = model.model.settings
    train = fold.train.observations
    rows = fold.build_importance_rows(fold.train.create_trainer(settings))
    return {
        "trained_years": (train.first_year + train.years).tolist(),
        "held_out_years": (fold.test.first_year + fold.test.years).tolist(),
        "importance": compute_layer_importance(model, rows, seed=settings.seed) if np.ptp(rows.y) else {},
        "responses": compute_response_curves(model, rows),
    }


def _compute_curves(predictions_by_model: dict[str, Predictions], folds: Sequence[MapFold]) -> dict[str, Any]:
    model_predictions = predictions_by_model["model"]
    plotted = {name: predictions for name, predictions in predictions_by_model.items() if name != "constant"}
    months = np.concatenate([fold.test_samples.period + 1 for fold in folds])
    years = model_predictions.year + folds[0].test.first_year
    return {
        "reliability": {name: compute_reliability_curve(predictions) for name, predictions in plotted.items()},
        "ranking": {name: compute_ranking_curve(predictions) for name, predictions in plotted.items()},
        "by_month": compute_group_means(model_predictions, months, months),
        "by_year": compute_group_means(model_predictions, years, years),
    }
