"""Exposure: the observed fraction of each cell and dated month, and the gaps that reduce it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError

type Years = Sequence[int | str | date]
type GapReason = Literal["declared", "detected", "outside the file's dates"]


def parse_span(years: Years, key: str = "fires.years") -> tuple[date, date]:
    """Return the first and last day of `[first, last]`, each a year, a month or a date. Errors name `key`.

    >>> parse_span([2001, "2003-06"])
    (datetime.date(2001, 1, 1), datetime.date(2003, 6, 30))
    """
    hint = "Give the first and the last, like [1992, 2015] or [2010-06-01, 2020-05-31]."
    try:
        first, last = (pd.Period(str(end)) for end in years)
        span = first.start_time.date(), last.end_time.date()
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{key} is {years!r}, which is not two years or dates. {hint}") from error
    if span[0] > span[1]:
        raise InputError(f"{key} runs backward, from {span[0]} to {span[1]}. {hint}")
    return span


def compute_observed_fractions(span: tuple[date, date], *, monthly: bool) -> Array:
    """Return the fraction of each month (or year) that lies within `span`, as [year, period]."""
    first, last = np.datetime64(span[0]), np.datetime64(span[1]) + np.timedelta64(1, "D")
    step = np.timedelta64(1, "M") if monthly else np.timedelta64(1, "Y")
    edges = np.arange(np.datetime64(f"{span[0].year}"), np.datetime64(f"{span[1].year + 1}"), step)
    starts, ends = edges.astype("datetime64[D]"), (edges + step).astype("datetime64[D]")
    days = (np.minimum(ends, last) - np.maximum(starts, first)).astype(float).clip(min=0)
    return (days / (ends - starts).astype(float)).reshape(-1, 12 if monthly else 1)


def compute_time_index(years: Array | int, months: Array | int, first_year: int, period_count: int) -> Array:
    """Return flat indices into a [year, period] table.

    `months` start at 1, and are ignored if `period_count` is 1.
    """
    periods = np.clip(np.asarray(months, dtype=np.int64) - 1, 0, period_count - 1)
    return (np.asarray(years, dtype=np.int64) - first_year) * period_count + periods


@dataclass(frozen=True)
class Gap:
    """A run of months that the fire record does not cover, in the whole region or in a part of it.

    Attributes
    ----------
    first, last : str
        The first and the last month of the gap, such as ``"1994-01"``.
    reason : {"declared", "detected", "outside the file's dates"}
        How the gap was identified.
    name : str or None
        The name of the polygon or file that locates the gap.
    bounds : tuple of float or None
        West, south, east and north in degrees; None for the whole region.
    recorded_fires, expected_fires : int or None
        The numbers of fires in the gap, before the size and cause filters; None for a declared gap.

    Examples
    --------
    >>> print(Gap("1994-01", "1994-12", "declared"))
    1994, whole region: listed in fires.unobserved
    """

    first: str
    last: str
    reason: GapReason
    name: str | None = None
    bounds: tuple[float, ...] | None = None
    recorded_fires: int | None = None
    expected_fires: int | None = None

    def get_time_slice(self, first_year: int, period_count: int) -> slice:
        """Return the gap's slice of a flattened [year, period] table that starts in `first_year`."""
        start, end = (
            int(compute_time_index(int(month[:4]), int(month[5:]), first_year, period_count))
            for month in (self.first, self.last)
        )
        return slice(max(start, 0), max(end + 1, 0))

    @property
    def period_label(self) -> str:
        """The years or months of the gap, as text.

        >>> Gap("1994-01", "1994-12", "declared").period_label, Gap("2013-07", "2014-12", "declared").period_label
        ('1994', '2013-07 to 2014-12')
        """
        is_whole_years = self.first.endswith("-01") and self.last.endswith("-12")
        ends = [self.first[:4], self.last[:4]] if is_whole_years else [self.first, self.last]
        return " to ".join(dict.fromkeys(ends))

    @property
    def location_label(self) -> str:
        """The name and bounds of the gap, as text.

        >>> Gap("2003-01", "2004-12", "declared", "North", (-90.3, 35, -81.6, 36.7)).location_label
        'North (90.3°W to 81.6°W, 35°N to 36.7°N)'
        """
        if self.bounds is None:
            return "whole region"
        west, south, east, north = (
            f"{abs(degrees):g}°{hemispheres[degrees >= 0]}"
            for degrees, hemispheres in zip(self.bounds, ("WE", "SN", "WE", "SN"), strict=True)
        )
        extent = f"{west} to {east}, {south} to {north}"
        return f"{self.name} ({extent})" if self.name else extent

    @property
    def reason_label(self) -> str:
        if self.reason == "declared":
            return "listed in fires.unobserved"
        counts = f"{self.recorded_fires:,} recorded where about {self.expected_fires:,} fires were expected"
        return counts if self.reason == "detected" else f"{self.reason}, {counts}"

    def __str__(self) -> str:
        return f"{self.period_label}, {self.location_label}: {self.reason_label}"


@dataclass(frozen=True, eq=False)
class Exposure:
    """The observed fraction of every cell and dated month. Cells that have the same gaps share a zone."""

    first_year: int
    fractions: Array  # [zone, year, period]; a period is a month, or the year if the fires have no months
    zones: Array | None = None  # [row, column], unsigned integers; None if there is one zone

    @classmethod
    def from_gaps(
        cls, span: tuple[date, date], zone_gaps: Sequence[Sequence[Gap]], zones: Array | None, *, monthly: bool
    ) -> Self:
        """Subtract the gaps of each zone, `zone_gaps[zone]`, from `span`."""
        fractions = np.tile(compute_observed_fractions(span, monthly=monthly), (len(zone_gaps), 1, 1))
        for zone_fractions, gaps in zip(fractions, zone_gaps, strict=True):
            for gap in gaps:
                zone_fractions.ravel()[gap.get_time_slice(span[0].year, fractions.shape[2])] = 0
        return cls(span[0].year, fractions, zones)

    @cached_property
    def max_fractions(self) -> Array:
        """The largest observed fraction of any cell, as [year, period]."""
        return self.fractions.max(axis=0)

    @cached_property
    def year_counts(self) -> Array:
        """The number of years observed, as [zone, period]."""
        return self.fractions.sum(axis=1)

    def get_zones(self, cells: Array) -> Array:
        """Return the zone of each cell number (row * width + column)."""
        return np.zeros(np.shape(cells), dtype=np.uint8) if self.zones is None else self.zones.ravel()[cells]

    def get_fractions(self, cells: Array, years: Array | int, months: Array | int) -> Array:
        """Return the observed fraction of `cells` in calendar `years` and `months` (1 to 12). The arguments broadcast.

        It is 0 outside the record's span. The value for a cell that is not modelled has no meaning.
        """
        zone_count, year_count, period_count = self.fractions.shape
        index = compute_time_index(years, months, self.first_year, period_count)
        clipped = index.clip(0, year_count * period_count - 1)
        return np.where(index == clipped, self.fractions.reshape(zone_count, -1)[self.get_zones(cells), clipped], 0)

    def get_year_counts(self, cells: Array, periods: Array) -> Array:
        """Return the number of years in which `cells` were observed in `periods` (from 0). The arguments broadcast."""
        return self.year_counts[self.get_zones(cells), periods]
