"""Fire observations on a grid, and their subsets for training and testing."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from wildfire_gis.alignment.exposure import Exposure
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.grid import Grid, Tile

MIN_OBSERVED_FRACTION = 0.5  # of one month or year, over all years; a period with less is not mapped


def is_period_observed(period_bitmask: Array, period: Array | int) -> Array:
    """Return whether the bit of `period` is set in each element of `period_bitmask`."""
    return (period_bitmask >> period) & 1 == 1


@dataclass(frozen=True)
class CellPeriodSamples:
    """Fire outcomes by cell, period and year, sorted by cell."""

    cell: Array  # the flat index in the grid
    period: Array  # the month from 0, or 0 for annual data
    year: Array  # relative to FireObservations.first_year
    fires: Array
    hectares: Array
    weight: Array  # the inverse of the sampling probability

    def __len__(self) -> int:
        return len(self.cell)

    def __getitem__(self, rows: Array | slice) -> CellPeriodSamples:
        return CellPeriodSamples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def merge_samples(self, other: CellPeriodSamples) -> CellPeriodSamples:
        """Concatenate these samples and `other`, sorted by cell."""
        merged = CellPeriodSamples(
            *(np.r_[getattr(self, field.name), getattr(other, field.name)] for field in fields(self))
        )
        return merged[np.argsort(merged.cell, kind="stable")]

    def find_rows_in_tile(self, tile: Tile, grid: Grid) -> Array:
        """Return the indices of the samples inside `tile`."""
        start, stop = np.searchsorted(self.cell, np.multiply(tile.window[0], grid.width))
        cols = self.cell[start:stop] % grid.width
        return start + np.flatnonzero((cols >= tile.col) & (cols < tile.col + tile.width))


@dataclass(frozen=True)
class FireObservations:
    """Fires on a grid, with the cells, periods and years that were observed."""

    grid: Grid
    region_fraction: Array  # of each cell that is in the region
    exposure: Exposure
    period_bitmask: Array  # for each cell, one bit per period: whether it was observed
    fires: CellPeriodSamples  # one per fire

    @classmethod
    def from_stack(cls, stack: Stack) -> Self:
        """Load the observations of all years of `stack`."""
        table = stack.fires
        exposure = stack.exposure
        year_count, period_count = exposure.max_fractions.shape
        cell = table.row.to_numpy(np.int64) * stack.grid.width + table.col.to_numpy(np.int64)
        period = np.maximum(table.month.to_numpy(np.int64) - 1, 0)
        year = table.year.to_numpy(np.int64) - exposure.first_year
        ones = np.ones(len(table))
        fires = CellPeriodSamples(cell, period, year, ones, table.hectares.to_numpy(float), ones)
        period_bitmask = np.where(stack.region > 0, np.uint16(2**period_count - 1), np.uint16(0))
        observations = cls(stack.grid, stack.region, exposure, period_bitmask, fires)
        observations = replace(observations, fires=fires[np.argsort(observations.compute_keys(fires), kind="stable")])
        return observations.select_years(np.arange(year_count))

    @property
    def first_year(self) -> int:
        """The calendar year of year index 0."""
        return self.exposure.first_year

    @property
    def observed(self) -> Array:
        """The observed fraction of each [year, period] in the best-covered cell. Local gaps are in `exposure`."""
        return self.exposure.max_fractions

    @property
    def period_count(self) -> int:
        """The number of periods per year: 12 or 1."""
        return self.observed.shape[1]

    @property
    def years(self) -> Array:
        """The indices of the years that were at least partly observed."""
        return np.flatnonzero(self.observed.any(axis=1))

    @property
    def mean_year_count(self) -> float:
        """The mean number of observed years per observed period."""
        totals = self.observed.sum(axis=0)
        return float(totals.sum() / max(np.count_nonzero(totals), 1))

    def compute_keys(self, outcomes: CellPeriodSamples) -> Array:
        """Return a unique integer key for each outcome, which sorts by cell, period and year."""
        return (outcomes.cell * self.period_count + outcomes.period) * len(self.observed) + outcomes.year

    def select_years(self, years: Array, *, periods: Array | None = None) -> Self:
        """Select `years` and the mask `periods`, which defaults to the periods with MIN_OBSERVED_FRACTION in them."""
        is_selected = np.isin(np.arange(len(self.observed)), years)[:, None]
        is_covered = (self.observed * is_selected).sum(axis=0) >= MIN_OBSERVED_FRACTION if periods is None else periods
        return self.with_fractions(self.exposure.fractions * is_selected * is_covered)

    def with_fractions(self, fractions: Array) -> Self:
        """Replace the observed `fractions`, [zone, year, period], and drop the fires where they are 0."""
        exposure = replace(self.exposure, fractions=fractions)
        period_bitmask = self.period_bitmask
        is_missing = (exposure.year_counts == 0) & exposure.year_counts.any(axis=0)
        if is_missing.any():
            zone_bitmasks = (~is_missing @ (1 << np.arange(fractions.shape[2]))).astype(np.uint16)
            period_bitmask = period_bitmask & zone_bitmasks[exposure.zones]
        observations = replace(self, exposure=exposure, period_bitmask=period_bitmask)
        return replace(observations, fires=self.fires[observations.get_exposure(self.fires) > 0])

    def get_exposure(self, outcomes: CellPeriodSamples) -> Array:
        """Return the observed fraction of each outcome's cell, period and year."""
        return self.exposure.fractions[self.exposure.get_zones(outcomes.cell), outcomes.year, outcomes.period]

    def select_cells(self, mask: Array) -> Self:
        """Select cells by a boolean `mask`, or periods of each cell by an integer `mask` with one bit per period."""
        period_bitmask = np.where(mask, self.period_bitmask, 0) if mask.dtype == bool else self.period_bitmask & mask
        is_selected = is_period_observed(period_bitmask.ravel()[self.fires.cell], self.fires.period)
        return replace(self, period_bitmask=period_bitmask.astype(np.uint16), fires=self.fires[is_selected])

    def pool_years(self) -> Self:
        """Merge all years into one, as the spatial-lag logistic regression requires."""
        year_counts = self.exposure.year_counts[:, None]
        # A zone with gaps had fewer years in which to record a fire, so its absences weigh less.
        exposure = replace(self.exposure, fractions=year_counts / np.maximum(year_counts.max(axis=0), 1e-9))
        return replace(self, exposure=exposure, fires=replace(self.fires, year=np.zeros_like(self.fires.year)))

    def compute_fire_density(self) -> float:
        """Return the mean number of fires per square kilometre and year, over the observed cells."""
        area = self.grid.areas(*np.nonzero(self.period_bitmask)) @ self.region_fraction[self.period_bitmask > 0]
        return float((1 / self.exposure.get_year_counts(self.fires.cell, self.fires.period)).sum() / area)

    def count_annual_burning_cells(self, cells: Array) -> tuple[float, Array]:
        """Return the mean number of cells with a fire in 12 months, and which of `cells` that mean covers.

        Windows of 12 months are counted from the first observed month. A zone uses only its windows without a gap.
        """
        events = self.events
        fractions = self.exposure.fractions.reshape(len(self.exposure.fractions), -1)  # [zone, month]
        months = np.flatnonzero(self.observed)
        window_count = (months[-1] - months[0] + 1) // 12
        windows = fractions[:, months[0] :][:, : 12 * window_count].reshape(len(fractions), window_count, 12)
        window_exposure = windows.mean(axis=2) * windows.all(axis=2)
        event_windows = (events.year * 12 + events.period - months[0]) // 12
        keys = np.unique((events.cell * window_count + event_windows)[event_windows < window_count])
        burning_cells, burning_windows = np.divmod(keys, max(window_count, 1))
        zones = self.exposure.get_zones(burning_cells)
        year_counts = window_exposure.sum(axis=1)
        is_complete = window_exposure[zones, burning_windows] > 0
        count = (1 / year_counts[zones[is_complete]]).sum()
        return float(count), year_counts[self.exposure.get_zones(cells)] > 0

    @cached_property
    def events(self) -> CellPeriodSamples:
        """One row for each cell, period and year that had any fire."""
        starts = np.flatnonzero(np.diff(self.compute_keys(self.fires), prepend=-1))
        if not len(starts):
            return self.fires
        fires = np.add.reduceat(self.fires.fires, starts)
        hectares = np.add.reduceat(np.nan_to_num(self.fires.hectares), starts)
        return replace(self.fires[starts], fires=fires, hectares=hectares)
