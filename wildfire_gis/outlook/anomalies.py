"""Weather anomalies: departures from the training years' normal, averaged over trailing months."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.grid import Tile
from wildfire_gis.outlook.fields import CumulativeField

# Short windows measure fuel dryness, and long ones the growth of fuel.
ANOMALY_MONTHS = (1, 2, 4, 8, 16, 24)


class MonthlySeries(Protocol):
    """An aligned weather variable, with a value at every node in every month of its span."""

    @property
    def first_month(self) -> int: ...
    @property
    def last_month(self) -> int: ...
    @property
    def factor(self) -> int: ...
    @property
    def extent(self) -> Tile: ...
    @property
    def is_total(self) -> bool: ...
    @property
    def units(self) -> str: ...

    def read_months(self, start: int, stop: int, window: Tile) -> Array:
        """Return the months from `start` up to `stop` in a window of the lattice, as [month, row, col]."""


@dataclass(frozen=True)
class WeatherAnomalies:
    """One weather variable with its normals."""

    series: MonthlySeries
    normals: Array  # [calendar month, row, col]

    @classmethod
    def from_series(cls, series: MonthlySeries, first_month: int, last_month: int) -> Self:
        """Average each calendar month from `first_month` to `last_month`, reading one year at a time."""
        totals = np.zeros((12, *series.extent.shape), dtype=np.float32)
        counts = np.zeros(12, dtype=np.float32)
        for year in range(first_month // 12, last_month // 12 + 1):
            start = max(12 * year, first_month)
            stop = min(12 * year + 12, last_month + 1)
            calendar_months = slice(start - 12 * year, stop - 12 * year)
            totals[calendar_months] += _read_transformed(series, start, stop, series.extent)
            counts[calendar_months] += 1
        return cls(series, totals / counts[:, None, None])

    def read_field(self, first_cutoff: int, last_cutoff: int, rows: Array, cols: Array) -> CumulativeField:
        """Read the anomalies that the cells need for cutoff months in this range. No later month is read."""
        series = self.series
        window = Tile.from_positions(rows // series.factor, cols // series.factor).add_halo(1).intersect(series.extent)
        assert window is not None
        start = max(first_cutoff + 1 - max(ANOMALY_MONTHS), series.first_month)
        values = _read_transformed(series, start, last_cutoff + 1, window)
        for month, month_values in enumerate(values, start):
            month_values -= self.normals[month % 12][window.slices]
        return CumulativeField.from_values(values, start, series.factor, (window.row, window.col))


def compute_mean_anomalies(field: CumulativeField, cutoffs: Array, rows: Array, cols: Array) -> Array:
    """Return the mean anomaly over each of ANOMALY_MONTHS, as [window, cell]. Months before the series are normal."""
    return field.sum_months(cutoffs, ANOMALY_MONTHS, rows, cols) / np.array(ANOMALY_MONTHS, np.float32)[:, None]


def _read_transformed(series: MonthlySeries, start: int, stop: int, window: Tile) -> Array:
    values = series.read_months(start, stop, window).astype(np.float32)
    # The square root keeps one storm from outweighing a dry season.
    return np.sqrt(np.maximum(values, 0)) if series.is_total else values
