"""The prediction targets, with the sampling and labelling of their training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.sampling import sample_outcomes, subsample_outcomes

# Binary classification, regression, and regression of non-negative, mostly zero, heavy-tailed outcomes.
type Task = Literal["classes", "amounts", "totals"]
TWEEDIE_POWER = 1.5  # the variance power with which totals are fitted and scored
MIN_UNSIZED_FIRES = 10  # in one year


@dataclass(frozen=True)
class Target:
    """A quantity that a map can predict."""

    task: Task
    map_name: str
    sample: Callable[[FireObservations, int, int], CellPeriodSamples]  # (observations, max_rows, seed)
    label: Callable[[CellPeriodSamples, float], Array]  # (outcomes, minimum hectares of a large fire)


def _require_fire_sizes(observations: FireObservations) -> None:
    """Raise InputError if over half of the fires have no size."""
    has_size = ~np.isnan(observations.fires.hectares)
    if len(has_size) and has_size.mean() < 0.5:
        raise InputError(
            f"This target needs fire sizes, but {1 - has_size.mean():.0%} of the fires have none. "
            "Name the size column in fires.columns, or use model.target = 'occurrence'."
        )


def _sample_sized_fires(observations: FireObservations, max_rows: int, seed: int) -> CellPeriodSamples:
    _require_fire_sizes(observations)
    fires = observations.fires[~np.isnan(observations.fires.hectares)]
    return subsample_outcomes(fires, np.arange(len(fires)), max_rows, seed)


def _sample_burned_areas(observations: FireObservations, max_rows: int, seed: int) -> CellPeriodSamples:
    _require_fire_sizes(observations)
    fire_counts = np.bincount(observations.fires.year)
    unsized_counts = np.bincount(observations.fires.year, np.isnan(observations.fires.hectares))
    # A fire without a size adds 0 hectares, so a year of them would look like a year without burned area.
    is_mostly_unsized = (unsized_counts >= MIN_UNSIZED_FIRES) & (unsized_counts > fire_counts / 2)
    years = observations.first_year + np.flatnonzero(is_mostly_unsized)
    if len(years):
        raise InputError(
            f"Most fires of {', '.join(map(str, years))} have no size, so their burned area is unknown. "
            f"Exclude each such year with fires.unobserved = [{{ years = [{years[0]}, {years[0]}] }}]."
        )
    return sample_outcomes(observations, max_rows, seed)


def _label_occurrence(outcomes: CellPeriodSamples, large_fire_hectares: float) -> Array:
    return (outcomes.fires > 0).astype(float)


def _label_large_fires(outcomes: CellPeriodSamples, large_fire_hectares: float) -> Array:
    # The tolerance lets a fire of exactly 100 acres count after conversion to hectares.
    return (outcomes.hectares >= large_fire_hectares - 1e-6).astype(float)


def _label_burned_area(outcomes: CellPeriodSamples, large_fire_hectares: float) -> Array:
    return outcomes.hectares


TARGETS = {
    "occurrence": Target("classes", "probability", sample_outcomes, _label_occurrence),
    "large-fire": Target("classes", "large_fire", _sample_sized_fires, _label_large_fires),
    "burned-area": Target("totals", "burned_area", _sample_burned_areas, _label_burned_area),
}
