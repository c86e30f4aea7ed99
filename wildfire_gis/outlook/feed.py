"""A feed of recent fires, checked against the record. A feed that lacks fires would read as a quiet season."""

import calendar
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np

from wildfire_gis.alignment.exposure import Exposure, compute_observed_fractions
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.outlook.recent_fires import ACTIVITY_MONTHS
from wildfire_gis.readers.fires.checks import require_dates
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.time_axis import format_month

MAX_MISSING_FIRES = 8  # expected after a file's last record; with more, the file ends early
MAX_SILENT_MONTHS = 12
MIN_COMPARED_FIRES = 50
SIZE_TOLERANCE = 1e-4  # relative, for the conversion between units
MAX_UNDERSIZED_FRACTION = 0.3  # of the record's fires that are smaller than nearly all of the feed's
MAX_OVERLAP_RATIO = 2  # between the feed and the record in the same months
MAX_NORMAL_RATIO = 5  # between the feed and the record's average, which real years also depart from


@dataclass(frozen=True)
class FireFeed:
    """The fires of a feed that the record would also have kept."""

    source: Fires
    record: FireObservations
    cells: Array
    months: Array
    hectares: Array

    @classmethod
    def from_fires(cls, fires: Fires, stack: Stack, record: FireObservations) -> Self:
        """Keep the fires in modelled cells that have the record's minimum size and causes."""
        require_dates(fires)
        table = fires.table
        if not table.month.any():
            raise InputError(f"recent_fires needs fires that are dated to the month, and {fires.label} has only years.")
        cells = stack.grid.locate_points(table.x.to_numpy(), table.y.to_numpy(), fires.crs)
        hectares = table.hectares.to_numpy(float)
        is_kept = (cells >= 0) & (stack.region.ravel()[cells] > 0) & (table.month.to_numpy() > 0)
        if not np.isnan(record.fires.hectares).any() and not np.isnan(hectares).all():
            is_kept &= hectares >= record.fires.hectares.min() * (1 - SIZE_TOLERANCE)
        if stack.unknown_cause_fraction is not None:  # the record was filtered by cause
            is_kept &= table.cause.isin(stack.fires.cause.unique()).to_numpy()
        months = 12 * table.year.to_numpy(np.int64) + table.month.to_numpy(np.int64) - 1
        return cls(fires, record, cells[is_kept], months[is_kept], hectares[is_kept])

    @property
    def first_month(self) -> int:
        return 12 * self.source.span[0].year + self.source.span[0].month - 1

    @cached_property
    def last_month(self) -> int:
        """The month of the last record if the rest of it may be free of fires, or else the month before."""
        last_day = self.source.span[1]
        month = 12 * last_day.year + last_day.month - 1
        has_month_ended = last_day < date.today().replace(day=1)
        return month if has_month_ended and self._estimate_missing_fires(month) < MAX_MISSING_FIRES / 2 else month - 1

    def build_observations(self, cutoffs: Array) -> FireObservations:
        """Return the feed through the last of `cutoffs`. Raise InputError if it cannot stand in for the record."""
        needed_months = np.unique(cutoffs[:, None] - np.arange(max(ACTIVITY_MONTHS)))
        needed_months = needed_months[self._get_record_exposure(needed_months) == 0]
        self._check_span(np.intersect1d(cutoffs, needed_months))
        self._check_continuity(needed_months[needed_months >= self.first_month])
        last_cutoff = int(cutoffs.max())
        if len(needed_months):
            self._check_sizes(last_cutoff)
            self._check_level(last_cutoff)

        first_day = self.source.span[0]
        last_year, last_period = divmod(max(last_cutoff, self.first_month), 12)
        last_day = first_day.replace(last_year, last_period + 1, calendar.monthrange(last_year, last_period + 1)[1])
        exposure = Exposure(first_day.year, compute_observed_fractions((first_day, last_day), monthly=True)[None])
        rows = np.lexsort((self.months // 12, self.months % 12, self.cells))
        rows = rows[self.months[rows] <= last_cutoff]
        years, periods = np.divmod(self.months[rows], 12)
        ones = np.ones(len(rows))
        fires = CellPeriodSamples(self.cells[rows], periods, years - first_day.year, ones, self.hectares[rows], ones)
        record = self.record
        return FireObservations(record.grid, record.region_fraction, exposure, record.period_bitmask, fires)

    @cached_property
    def _normal_counts(self) -> Array:
        """The record's mean number of fires in each calendar month."""
        fires = self.record.fires
        return np.bincount(fires.period, 1 / self.record.exposure.get_year_counts(fires.cell, fires.period), 12)

    @cached_property
    def _records_per_fire(self) -> float:
        """The number of records in the file for each fire that is kept."""
        return max(1, len(self.source.unfiltered) / max(len(self.cells), 1))

    def _get_record_exposure(self, months: Array) -> Array:
        observed = self.record.observed.ravel()
        indices = months - 12 * self.record.first_year
        is_inside = (indices >= 0) & (indices < len(observed))
        return observed[indices * is_inside] * is_inside

    def _estimate_missing_fires(self, last_month: int) -> float:
        """Estimate the number of records from the file's last one to the end of `last_month`."""
        last_day = self.source.span[1]
        months = np.arange(12 * last_day.year + last_day.month - 1, last_month + 1)
        fractions = np.ones(len(months))
        fractions[:1] = 1 - last_day.day / calendar.monthrange(last_day.year, last_day.month)[1]
        return float(self._records_per_fire * fractions @ self._normal_counts[months % 12])

    def _check_span(self, cutoffs: Array) -> None:
        if not len(cutoffs):
            return
        first_day, last_day = self.source.span
        is_silence_long = cutoffs[-1] - self.last_month > MAX_SILENT_MONTHS
        if is_silence_long or self._estimate_missing_fires(cutoffs[-1]) >= MAX_MISSING_FIRES:
            missing_month = cutoffs[-1]
        elif cutoffs[0] < self.first_month:
            missing_month = cutoffs[0]
        else:
            return
        raise InputError(
            f"The outlook needs the fires of {format_month(missing_month)}, but recent_fires ({self.source.label}) "
            f"runs from {first_day} to {last_day}. Update the feed, choose a period that it covers, or leave it out."
        )

    def _check_continuity(self, months: Array) -> None:
        records = self.source.unfiltered
        is_empty = ~np.isin(months, 12 * records.year.to_numpy(np.int64) + records.month.to_numpy(np.int64) - 1)
        expected_counts = self._records_per_fire * self._normal_counts[months % 12]
        for run in np.split(np.arange(len(months)), np.flatnonzero(np.diff(is_empty)) + 1):
            # A whole month without fires is more plausible than a file that stops, so the limit is higher.
            if len(run) and is_empty[run[0]] and expected_counts[run].sum() >= 3 * MAX_MISSING_FIRES:
                raise InputError(
                    f"recent_fires ({self.source.label}) has no record from {format_month(months[run[0]])} through "
                    f"{format_month(months[run[-1]])}, where about {expected_counts[run].sum():,.0f} are usual. "
                    "Add those months, or leave the feed out."
                )

    def _check_sizes(self, last_cutoff: int) -> None:
        sizes = self.hectares[(self.months <= last_cutoff) & ~np.isnan(self.hectares)]
        if len(sizes) < MIN_COMPARED_FIRES:
            return
        min_size = np.quantile(sizes, 0.02)
        undersized_fraction = np.mean(self.record.fires.hectares < min_size * (1 - SIZE_TOLERANCE))
        if undersized_fraction > MAX_UNDERSIZED_FRACTION:
            raise InputError(
                f"recent_fires ({self.source.label}) has almost no fire under {min_size:,.3g} ha, but "
                f"{undersized_fraction:.0%} of the record's fires are that small. "
                f'Set fires.min_size = "{min_size:.3g} ha", or give a feed with the smaller fires.'
            )

    def _check_level(self, last_cutoff: int) -> None:
        """Compare the feed with the record in their last 12 common months, or else with the record's average."""
        months = np.arange(self.first_month, last_cutoff + 1)
        common_months = months[self._get_record_exposure(months) == 1][-12:]
        fires = self.record.fires
        reference_count = np.isin(12 * (self.record.first_year + fires.year) + fires.period, common_months).sum()
        if reference_count >= MIN_COMPARED_FIRES:
            months = common_months
            max_ratio = MAX_OVERLAP_RATIO
        else:
            reference_count = self._normal_counts[months % 12].sum()
            max_ratio = MAX_NORMAL_RATIO
        count = np.isin(self.months, months).sum()
        is_comparable = reference_count >= MIN_COMPARED_FIRES and len(months) >= 6
        if is_comparable and not 1 / max_ratio <= count / reference_count <= max_ratio:
            raise InputError(
                f"recent_fires ({self.source.label}) has {count:,} fires in the region from {format_month(months[0])} "
                f"to {format_month(months[-1])}, where the record gives {reference_count:,.0f}. "
                "Give a feed with the record's area, sizes and causes, or leave it out."
            )
