"""Fit a complete MapModel: the estimator, the count model and the area of applicability."""

from dataclasses import replace

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.rows import Rows
from wildfire_gis.mapping.applicability import REFERENCE_ROWS, Applicability
from wildfire_gis.mapping.coefficients import add_map_coefficients
from wildfire_gis.mapping.counts import CountModel, fit_excess_model, fit_overlap
from wildfire_gis.mapping.model import MapModel, TrainingProvenance
from wildfire_gis.mapping.protocol import run_random_split_protocol
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.settings import Settings
from wildfire_gis.progress import log
from wildfire_gis.validation.splits import assign_blocks

APPLICABILITY_FOLDS = 4


def fit_map_model(stack: Stack, settings: Settings) -> MapModel:
    """Fit a model to all years of `stack`, with every component that prediction needs."""
    return fit_complete_model(Trainer.from_stack(stack, FireObservations.from_stack(stack), settings))


def fit_complete_model(trainer: Trainer) -> MapModel:
    """Fit every component of a model to `trainer.observations`. The provenance describes the whole stack."""
    settings = trainer.settings
    stack = trainer.builder.stack
    log.info("Fitting %s", settings.name)
    outcomes, rows = trainer.sample_training_rows()
    model = trainer.fit(rows)
    return replace(
        model,
        model=add_map_coefficients(trainer, model.model, outcomes, rows),
        provenance=TrainingProvenance.from_stack(stack),
        count_model=fit_count_model(trainer, model, outcomes, rows) if settings.target == "occurrence" else None,
        applicability=_fit_applicability(trainer, model, outcomes, rows),
        protocol=run_random_split_protocol(trainer) if trainer.pools_years else None,
        feature_ranges=np.array([rows.values.min(axis=0), rows.values.max(axis=0)]),
        stack_directory=stack.directory,
    )


def fit_count_model(trainer: Trainer, model: MapModel, outcomes: CellPeriodSamples, rows: Rows) -> CountModel:
    """Fit the expected counts and the annual probability, and scale both to the observed totals."""
    observations = trainer.observations
    if trainer.pools_years:  # counts are per year, so the pooled training rows cannot be reused
        outcomes = trainer.sample_outcomes(observations, len(rows))
        rows = trainer.build_rows(outcomes)
    has_fire = outcomes.fires > 0
    positives = rows[has_fire]
    columns, excess_model = fit_excess_model(
        positives, outcomes.fires[has_fire], model.predict(positives.values), trainer.settings.seed
    )
    unscaled = CountModel(columns, excess_model, scale=1, overlap=None, density=observations.compute_fire_density())

    samples, calibration_rows = trainer.calibration_sample
    probability = model.predict(calibration_rows.values)
    event_count = calibration_rows.weight @ probability
    fire_count = calibration_rows.weight @ unscaled.predict_expected_fires(calibration_rows.values, probability)
    observed_excess = (len(observations.fires) / len(observations.events) - 1) * event_count
    scale = observed_excess / (fire_count - event_count)

    has_all_periods = len(model.periods) == observations.period_count
    overlap = _fit_monthly_overlap(observations, samples, probability) if has_all_periods else None
    return replace(unscaled, scale=float(scale), overlap=overlap)


def _fit_monthly_overlap(observations: FireObservations, samples: CellPeriodSamples, probability: Array) -> float:
    """Fit the overlap on the cells with 12 consecutive observed months. Without any, assume independent months.

    `samples` has one row for every period of each sampled cell.
    """
    period_count = observations.period_count
    if period_count == 1:
        return 1.0
    cell_samples = samples[::period_count]
    burning_cell_count, has_complete_year = observations.count_annual_burning_cells(cell_samples.cell)
    if not has_complete_year.any():
        return 1.0
    monthly = probability.reshape(-1, period_count).T
    return fit_overlap(monthly, cell_samples.weight * has_complete_year, burning_cell_count)


def _fit_applicability(
    trainer: Trainer, model: MapModel, outcomes: CellPeriodSamples, rows: Rows
) -> Applicability | None:
    rng = np.random.default_rng(trainer.settings.seed)
    # The smallest of these keys are a sample without replacement, in proportion to weight.
    sample = np.argsort(rng.exponential(size=len(rows)) / rows.weight)[:REFERENCE_ROWS]
    blocks = assign_blocks(trainer.observations, outcomes.cell[sample])
    folds = np.unique(blocks, return_inverse=True)[1] % APPLICABILITY_FOLDS
    layer_columns = [index for index, spec in enumerate(rows.features) if spec.layer in model.config.layers]
    return Applicability.fit(model.model, rows.values[sample], folds, layer_columns)
