"""Filling of the nodes that a weather series lacks, and the check that it covers the region."""

import base64
import zlib
from dataclasses import dataclass, field

import numpy as np

from wildfire_gis.alignment.weather_series import WeatherSeries
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.grid import Grid
from wildfire_gis.time_axis import format_month

# A node is covered if it is within the larger of these distances of one with data.
FILL_DISTANCE_KM = 25
FILL_DISTANCE_NODES = 2
MAX_UNCOVERED_FRACTION = 0.05  # of the region
MIN_REPORTED_FRACTION = 0.005


def compute_fill_distance_km(lattice: Grid) -> float:
    return max(FILL_DISTANCE_KM, FILL_DISTANCE_NODES * lattice.cell_km)


@dataclass
class NearestFiller:
    """Fills months from their own nearest nodes. The search is repeated only when the missing nodes change."""

    lattice: Grid
    _is_missing: Array | None = None
    _target_indices: Array = field(init=False)
    _source_indices: Array = field(init=False)
    _uncovered_mask: str = field(init=False)

    def fill_month(self, values: Array) -> str:
        """Replace each NaN in `values[row, col]`, and return the encoded mask of the nodes that are not covered."""
        is_missing = np.isnan(values)
        if self._is_missing is None or not np.array_equal(is_missing, self._is_missing):
            self._find_nearest(is_missing)
        values.put(self._target_indices, values.take(self._source_indices))
        return self._uncovered_mask

    def _find_nearest(self, is_missing: Array) -> None:
        from scipy.ndimage import distance_transform_edt

        distances, nearest = distance_transform_edt(is_missing, return_indices=True)
        self._is_missing = is_missing
        self._target_indices = np.flatnonzero(is_missing)
        self._source_indices = np.ravel_multi_index(tuple(nearest), is_missing.shape)[is_missing]
        is_uncovered = distances * self.lattice.cell_km > compute_fill_distance_km(self.lattice)
        self._uncovered_mask = base64.b64encode(zlib.compress(np.packbits(is_uncovered).tobytes())).decode()


def check_coverage(series: WeatherSeries, region: Array, label: str) -> None:
    """Raise InputError if, in any month, much of `region` is far from the data; warn if a little is.

    `region` is the fraction of each cell of the grid that is modelled.
    """
    weights = region
    for axis in (0, 1):
        weights = np.add.reduceat(weights, np.arange(0, region.shape[axis], series.factor), axis)
    first_months: dict[str, int] = {}
    for year in series.record.years.values():
        for month, mask in year.uncovered_masks.items():
            first_months.setdefault(mask, month)
    fractions = {
        month: weights.ravel()[_decode_mask(mask, weights.size)].sum() / weights.sum()
        for mask, month in first_months.items()
    }
    month = max(fractions, key=fractions.__getitem__)
    problem = (
        f"{label} has no data within {compute_fill_distance_km(series.lattice):.0f} km of {fractions[month]:.1%} of "
        f"the region{f' in {format_month(month)}' if len(fractions) > 1 else ''}"
    )
    if fractions[month] > MAX_UNCOVERED_FRACTION:
        raise InputError(
            f"{problem}; the limit is {MAX_UNCOVERED_FRACTION:.0%}. Use a series that covers the region, or a smaller "
            "region."
        )
    if fractions[month] >= MIN_REPORTED_FRACTION:
        warn_about_data(f"{problem}. Those cells take the nearest values.")


def _decode_mask(mask: str, size: int) -> Array:
    packed = np.frombuffer(zlib.decompress(base64.b64decode(mask)), np.uint8)
    return np.unpackbits(packed, count=size).astype(bool)
