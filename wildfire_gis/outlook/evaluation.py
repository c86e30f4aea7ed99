"""Score each lead of the outlook on later years, beside the long-run map. See `validation.outlook_scores`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.dataset import MapFold, build_predictions
from wildfire_gis.mapping.fitting import fit_count_model
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.calibration import compute_log_odds
from wildfire_gis.outlook.anomalies import MonthlySeries
from wildfire_gis.outlook.long_run import LongRunMap
from wildfire_gis.outlook.model import LeadModel
from wildfire_gis.outlook.prediction import Forecast, OutlookPredictor
from wildfire_gis.outlook.training import find_training_months, fit_outlook
from wildfire_gis.progress import log
from wildfire_gis.time_axis import format_month
from wildfire_gis.validation.curves import compute_reliability_curve
from wildfire_gis.validation.metrics import compare_predictions
from wildfire_gis.validation.outlook_scores import INTERVAL_LEVELS, score_intervals
from wildfire_gis.validation.splits import MIN_FIRES

MIN_CLIMATOLOGY_COVERAGE = 0.5  # a training month in which less of the normal was observed is too noisy to rescale


class RegionTotals(NamedTuple):
    """The region's fires in each observed dated month, counted where the record covers it."""

    months: Array
    observed: Array
    normal: Array
    covered_fraction: Array  # of the month's normal fires


def evaluate_outlook(
    fold: MapFold, model: MapModel, weather: Mapping[str, MonthlySeries], max_lead: int
) -> dict[str, Any]:
    """Fit an outlook to the training years of `fold`, to which `model` was fitted, and score it on the test years.

    The test years' fires serve as the feed of recent fires. The rows are those on which `model` itself is scored.
    """
    trainer = fold.train.create_trainer(model.model.settings)
    try:
        find_training_months(trainer.observations, trainer.settings.target, weather)
        fold = _select_months_with_weather(fold, weather)
    except InputError as error:
        return {"skipped": f"Years from {fold.test.first_year + fold.test.years[0]} are held out. {error}"}

    log.info("Scoring the outlook")
    model = replace(model, count_model=fit_count_model(trainer, model, *trainer.sample_training_rows()))
    outlook = fit_outlook(trainer, model, weather, max_lead)
    samples = fold.test_samples
    totals = _compute_region_totals(trainer, model, fold.test)
    forecasts = [Forecast(int(month), lead_model) for lead_model in outlook.leads for month in totals.months]
    long_run = LongRunMap(model, trainer.builder, trainer.observations)
    predictor = OutlookPredictor.from_inputs(outlook, long_run, forecasts, weather, fold.test)
    probability, expected_fires = _predict_samples(predictor, samples)

    predictions = {
        str(index): build_predictions(fold.test, samples, trainer.settings, values, model.threshold)
        for index, values in enumerate(probability)
    }
    scores, losses = compare_predictions(predictions, seed=trainer.settings.seed)
    long_run_scores, *lead_scores = (
        {"skill": scores[name]["skill"], "reliability": compute_reliability_curve(each)}
        for name, each in predictions.items()
    )
    expected_totals = _estimate_totals(totals, _compute_months(fold.test, samples), samples.weight * expected_fires)
    area_km2 = _estimate_region_area(long_run)
    leads = [
        _describe_lead(lead_model, loss) | each | _score_totals(lead_model, expected, totals.observed, area_km2)
        for lead_model, loss, each, expected in zip(
            outlook.leads, losses.values(), lead_scores, expected_totals, strict=True
        )
    ]
    train = trainer.observations
    return {
        "trained_years": (train.first_year + train.years).tolist(),
        "held_out_years": np.unique(totals.months // 12).tolist(),
        "months": [format_month(month) for month in totals.months.tolist()],
        "observed": totals.observed.tolist(),
        "normal": totals.normal.round(3).tolist(),
        "long_run": long_run_scores,
        "climatology": _score_climatology(_compute_region_totals(trainer, model, train), totals),
        "leads": leads,
    }


def _select_months_with_weather(fold: MapFold, weather: Mapping[str, MonthlySeries]) -> MapFold:
    """Drop the test months after the end of any series. Raise InputError if too few fires remain."""
    test = fold.test
    months = 12 * test.first_year + np.arange(test.observed.size).reshape(test.observed.shape)
    name = min(weather, key=lambda name: weather[name].last_month, default=None)
    if name is None:
        return fold
    test = test.with_fractions(test.exposure.fractions * (months <= weather[name].last_month))
    if len(test.events) < MIN_FIRES:
        raise InputError(
            f"weather.{name} ends in {weather[name].last_month // 12}, which leaves fewer than {MIN_FIRES} cells "
            "with fires to score. Give a longer series."
        )
    return replace(fold, test=test)


def _compute_months(observations: FireObservations, samples: CellPeriodSamples) -> Array:
    return 12 * (observations.first_year + samples.year) + samples.period


def _predict_samples(predictor: OutlookPredictor, samples: CellPeriodSamples) -> tuple[Array, Array]:
    """Return the probability and the expected fires as [model, row]: the long-run map, and then each lead."""
    long_run = predictor.long_run
    grid = long_run.observations.grid
    values = long_run.builder.build_matrix(samples, long_run.model.model.columns)
    tasks = [(tile, rows) for tile in list_grid_tiles(grid) if len(rows := samples.find_rows_in_tile(tile, grid))]
    predicted = np.empty((2, 1 + len(predictor.outlook.leads), len(samples)), dtype=np.float32)
    results = run_tasks(partial(_predict_tile, predictor, samples, values), tasks, "Scoring the outlook")
    for (_, rows), result in zip(tasks, results, strict=True):
        predicted[..., rows] = result
    return predicted[0], predicted[1]


def _predict_tile(
    predictor: OutlookPredictor, samples: CellPeriodSamples, values: Array, task: tuple[Tile, Array]
) -> Array:
    tile, rows = task
    samples = samples[rows]
    values = values[rows]
    long_run = predictor.long_run
    outlook = predictor.outlook
    assert long_run.model.count_model is not None
    cells = TileCells(long_run.builder.stack, tile, *np.divmod(samples.cell, long_run.observations.grid.width))
    months = _compute_months(long_run.observations, samples)
    first_cutoff = months.min() - outlook.max_lead
    fields = [each.read_field(first_cutoff, months.max(), cells.rows, cells.cols) for each in predictor.anomalies]
    offset = compute_log_odds(long_run.model.predict(values))
    normal_fires = long_run.model.count_model.predict_expected_fires(values, expit(offset))
    context = outlook.context.build_matrix(values, offset, samples.period)
    predicted = [(expit(offset), normal_fires)]
    for lead_model in outlook.leads:
        prediction = predictor.predict_rows(months, lead_model, cells, fields, offset, normal_fires, context)
        predicted.append((prediction.probability, prediction.expected_fires))
    return np.array(predicted).swapaxes(0, 1)


def _compute_region_totals(trainer: Trainer, model: MapModel, observations: FireObservations) -> RegionTotals:
    assert model.count_model is not None
    samples, rows = trainer.calibration_sample
    normal_fires = samples.weight * model.count_model.predict_expected_fires(rows.values, model.predict(rows.values))
    indices = np.flatnonzero(observations.observed)  # months from the start of the record
    normal = np.empty(observations.observed.shape)
    for year in range(len(normal)):
        exposure = observations.get_exposure(replace(samples, year=np.full(len(samples), year)))
        normal[year] = np.bincount(samples.period, exposure * normal_fires, 12)
    fires = observations.fires
    return RegionTotals(
        months=12 * observations.first_year + indices,
        observed=np.bincount(12 * fires.year + fires.period, minlength=normal.size)[indices],
        normal=normal.ravel()[indices],
        covered_fraction=normal.ravel()[indices] / np.bincount(samples.period, normal_fires, 12)[indices % 12],
    )


def _estimate_totals(totals: RegionTotals, row_months: Array, weighted_fires: Array) -> Array:
    """Return each lead's monthly totals. `weighted_fires` is [model, row], with the long-run map first.

    The rows are a sample, so they give only the ratio to normal, which varies far less than the fires of a cell.
    """
    indices = np.searchsorted(totals.months, row_months)
    normal, *expected = (np.bincount(indices, fires, len(totals.months)) for fires in weighted_fires)
    return totals.normal * np.array(expected) / np.maximum(normal, 1e-12)


def _estimate_region_area(long_run: LongRunMap) -> float:
    observations = long_run.observations
    cells, weights = long_run.cell_sample
    areas = observations.grid.areas(*np.divmod(cells, observations.grid.width))
    return float(weights @ (areas * observations.region_fraction.ravel()[cells]))


def _describe_lead(model: LeadModel, loss: Mapping[str, float | None]) -> dict[str, Any]:
    """Identify `model`, and negate `loss`, the long-run map's skill minus its own."""
    negated = {key: None if value is None else -value for key, value in loss.items()}
    gain = {"value": negated["value"], "low": negated["high"], "high": negated["low"]}
    return {
        "lead": model.lead,
        "uses_recent_fires": model.uses_recent_fires,
        "gain": gain,
        "has_skill": (gain["low"] or 0) > 0,
    }


def _score_totals(model: LeadModel, expected: Array, observed: Array, area_km2: float) -> dict[str, Any]:
    low, high = model.dispersion.compute_quantiles(INTERVAL_LEVELS, expected, np.array(area_km2))
    totals = {"expected": expected.round(3).tolist(), "q05": low.tolist(), "q95": high.tolist()}
    return score_intervals(low, high, observed) | totals


def _score_climatology(train: RegionTotals, test: RegionTotals) -> dict[str, float]:
    """Score the quantiles of each calendar month's totals in the training years, rescaled for gaps in the record."""
    bounds = np.empty((len(test.months), 2))
    for period in np.unique(test.months % 12):
        is_period = train.months % 12 == period
        is_used = is_period & (
            train.covered_fraction >= MIN_CLIMATOLOGY_COVERAGE * train.covered_fraction[is_period].max()
        )
        whole_counts = train.observed[is_used] / train.covered_fraction[is_used]
        bounds[test.months % 12 == period] = np.quantile(whole_counts, INTERVAL_LEVELS)
    low, high = (bounds.T * test.covered_fraction).round(6)
    return score_intervals(low, high, test.observed)
