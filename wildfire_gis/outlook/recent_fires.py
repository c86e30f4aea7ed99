"""Recent fire activity: observed over expected cell-months with a fire, smoothed at several bandwidths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.grid import Grid
from wildfire_gis.outlook.fields import CumulativeField
from wildfire_gis.outlook.long_run import LongRunMap

ACTIVITY_MONTHS = (1, 3, 12)
MAX_BANDWIDTH_KM = 330
BANDWIDTH_COUNT = 4
BANDWIDTH_RATIO = 3
MIN_BANDWIDTH_NODES = 0.6
MAX_LATTICE_NODES = 60_000
PRIOR_FIRES = 0.5  # added to both counts, so that a ratio of few fires stays near 1


def list_activity_bandwidths(observations: FireObservations) -> tuple[float, ...]:
    """Return the Gaussian bandwidths in cells, from regional to local."""
    grid = observations.grid
    region_side = math.sqrt(np.count_nonzero(observations.region_fraction))
    smallest = MIN_BANDWIDTH_NODES * _compute_finest_factor(grid)
    widest = max(min(MAX_BANDWIDTH_KM / grid.cell_km, region_side / 2), smallest)
    bandwidths = (widest / BANDWIDTH_RATIO**step for step in range(BANDWIDTH_COUNT))
    return tuple(bandwidth for bandwidth in bandwidths if bandwidth >= smallest)


@dataclass(frozen=True)
class FireActivity:
    """For each bandwidth, the smoothed observed and expected counts."""

    fields: tuple[tuple[CumulativeField, CumulativeField], ...]

    @classmethod
    def from_observations(
        cls,
        long_run: LongRunMap,
        sample_probability: Mapping[int, Array],
        feed: FireObservations | None,
        months: Array,
        bandwidths: tuple[float, ...],
    ) -> Self:
        """Count consecutive `months` from the record where it covers them, and otherwise from `feed`.

        `sample_probability` holds `long_run.predict_cell_sample` for the year groups of `months`.
        A month that neither source covers adds to neither count.
        """
        record = long_run.observations
        grid = record.grid
        factor = _compute_finest_factor(grid)
        shape = (math.ceil(grid.height / factor), math.ceil(grid.width / factor))
        cells, weights = long_run.cell_sample
        sample_nodes = _find_nodes(cells, grid, factor)
        observed = np.zeros((len(months), math.prod(shape)), dtype=np.float32)
        expected = np.zeros_like(observed)
        for index, (month, group) in enumerate(zip(months, long_run.find_year_groups(months), strict=True)):
            year, period = divmod(month, 12)
            source = record if feed is None or group >= 0 else feed
            events = source.events
            event_cells = events.cell[(events.period == period) & (events.year == year - source.first_year)]
            observed[index] = np.bincount(_find_nodes(event_cells, grid, factor), minlength=observed.shape[1])
            exposure = source.exposure.get_fractions(cells, year, period + 1)
            probability = weights * exposure * sample_probability[group][period]
            expected[index] = np.bincount(sample_nodes, probability, observed.shape[1])
        counts = (observed.reshape(-1, *shape), expected.reshape(-1, *shape))
        fields = []
        for bandwidth in bandwidths:
            observed_field, expected_field = (_smooth_counts(part, months[0], factor, bandwidth) for part in counts)
            fields.append((observed_field, expected_field))
        return cls(tuple(fields))

    def compute_log_ratios(self, cutoffs: Array, rows: Array, cols: Array) -> Array:
        """Return log(observed / expected) for each bandwidth and each of ACTIVITY_MONTHS, as [feature, cell]."""
        ratios = []
        for observed_field, expected_field in self.fields:
            observed = observed_field.sum_months(cutoffs, ACTIVITY_MONTHS, rows, cols)
            expected = expected_field.sum_months(cutoffs, ACTIVITY_MONTHS, rows, cols)
            ratios.append(np.log((observed + PRIOR_FIRES) / (expected + PRIOR_FIRES)))
        return np.concatenate(ratios)


def _compute_finest_factor(grid: Grid) -> int:
    return math.ceil(math.sqrt(grid.size / MAX_LATTICE_NODES))


def _find_nodes(cells: Array, grid: Grid, factor: int) -> Array:
    rows, cols = np.divmod(cells, grid.width)
    return rows // factor * math.ceil(grid.width / factor) + cols // factor


def _smooth_counts(counts: Array, first_month: int, factor: int, bandwidth: float) -> CumulativeField:
    """Smooth `counts[month, row, col]` with a kernel that is 1 at its centre. A wide kernel runs on fewer nodes."""
    step = max(1, int(bandwidth / factor / 1.5))
    for axis in (1, 2):
        counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], step), axis=axis)
    sigma = bandwidth / (factor * step)
    smoothed = gaussian_filter(counts, sigma, mode="constant", truncate=3, axes=(1, 2))
    smoothed *= 2 * math.pi * sigma**2
    return CumulativeField.from_values(smoothed, first_month, factor * step)
