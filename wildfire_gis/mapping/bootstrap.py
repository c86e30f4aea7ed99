"""Fit the bootstrap ensemble whose spread is the uncertainty map."""

from dataclasses import replace
from functools import partial

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.rows import Rows
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import MIN_HISTORY_YEARS, Trainer, fit_in_parallel
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.splits import assign_blocks

MEMBER_COUNT = 5


def fit_bootstrap_models(stack: Stack, settings: Settings) -> list[MapModel]:
    """Fit models to resampled years or, if there are few years or they are pooled, to resampled spatial blocks."""
    observations = FireObservations.from_stack(stack)
    trainer = Trainer.from_stack(stack, observations, settings)
    outcomes, rows = trainer.sample_training_rows()
    has_enough_years = len(np.unique(outcomes.year)) >= MIN_HISTORY_YEARS
    groups = outcomes.year if has_enough_years else assign_blocks(observations, outcomes.cell)
    return fit_in_parallel(partial(_fit_member, trainer, rows, groups), range(MEMBER_COUNT), "Resampling")


def _fit_member(trainer: Trainer, rows: Rows, groups: Array, member_index: int) -> MapModel:
    rng = np.random.default_rng([trainer.settings.seed, member_index])
    rows_by_group = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    sample = np.empty(0, dtype=np.intp)
    # If the fires are clustered, a resample can miss nearly all of them, and is drawn again.
    while np.count_nonzero(rows.y[sample]) < np.count_nonzero(rows.y) / 10:
        sampled_groups = rng.integers(len(rows_by_group), size=len(rows_by_group))
        sample = np.concatenate([rows_by_group[group] for group in sampled_groups])
    # The fit is calibrated to the total of all years. Restore the resample's rate, whose variation is uncertainty too.
    rate_ratio = np.average(rows.y[sample], weights=rows.weight[sample]) / np.average(rows.y, weights=rows.weight)
    member = trainer.fit(rows[sample])
    return replace(member, intercept_shift=member.intercept_shift + np.log(rate_ratio))
