"""Spatial lags: the mean of a layer over each diamond-shaped ring around a cell."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.errors import InputError
from wildfire_gis.features import MAX_LAG


def check_lag(lag: int) -> None:
    """Raise InputError unless `lag` is an integer from 0 to MAX_LAG."""
    if not (isinstance(lag, Integral) and 0 <= lag <= MAX_LAG):
        raise InputError(
            f"features.lag is {lag!r}, but it must be a whole number from 0 to {MAX_LAG}. "
            "For a larger neighbourhood, use a coarser grid."
        )


def compute_ring_means(values: Array, valid: Array, rings: Sequence[int], halo: int) -> Array:
    """Average (bands, rows, columns) over the valid cells at each distance |row| + |column|.

    The input has `halo` extra cells on every side. The result is (rings, bands, rows, columns)
    without them, and is NaN where a ring has no valid cell.

    >>> values = np.arange(9, dtype="float32").reshape(1, 3, 3)
    >>> compute_ring_means(values, values[0] != 7, [0, 1], halo=1).ravel()
    array([4., 3.], dtype=float32)
    """
    assert max(rings) <= halo
    means = np.empty((len(rings), len(values), *(side - 2 * halo for side in valid.shape)), dtype=np.float32)
    _write_ring_means(values.astype(np.float32, copy=False), valid, np.array(rings), halo, means)
    return means


@compile_kernel
def _write_ring_means(values: Array, valid: Array, rings: Array, halo: int, means: Array) -> None:
    """Write the result of `compute_ring_means` to `means`."""
    height, width = means.shape[2:]
    masked = valid.astype(np.float32)
    counts = np.empty((len(rings), height, width), dtype=np.float32)
    for index, ring in enumerate(rings):
        for row in range(height):
            _sum_ring(masked, row + halo, halo, ring, counts[index, row])
    for band in range(len(values)):
        for row in range(valid.shape[0]):
            for col in range(valid.shape[1]):
                masked[row, col] = values[band, row, col] if valid[row, col] else np.float32(0)
        for row in range(height):
            for index, ring in enumerate(rings):
                row_values = means[index, band, row]
                row_counts = counts[index, row]
                _sum_ring(masked, row + halo, halo, ring, row_values)
                for col in range(width):
                    row_values[col] /= row_counts[col]


@compile_kernel
def _sum_ring(layer: Array, row: int, halo: int, ring: int, row_values: Array) -> None:
    """Sum a ring for a whole row at once: four shifted rows per pass, one from each side of the diamond."""
    for col in range(len(row_values)):
        row_values[col] = layer[row, halo + col] if ring == 0 else np.float32(0)
    for step in range(ring):
        remaining = ring - step
        north = layer[row - remaining, halo + step :]
        east = layer[row + step, halo + remaining :]
        south = layer[row + remaining, halo - step :]
        west = layer[row - step, halo - remaining :]
        for col in range(len(row_values)):
            row_values[col] += (north[col] + east[col]) + (south[col] + west[col])
