"""Compiled kernels that compute cells from the pixels around their centres. See `sampling.SamplingKernel`.

Indices are unsigned where speed matters, because numba then omits its check for negative ones.
"""

import math

import numpy as np

from wildfire_gis.alignment.pixel_mapping import OVERLAP_TOLERANCE
from wildfire_gis.alignment.positions import EDGE_OFFSET
from wildfire_gis.arrays import Array, compile_kernel


@compile_kernel
def gather_nearest(pixels: Array, top: int, left: int, positions: Array, result: Array, first_row: int) -> None:
    """Copy the pixel that contains each position."""
    band_count, height, width = pixels.shape
    for band in range(band_count):
        for y in range(positions.shape[1]):
            result_row = np.uint64(first_row + y)
            for x in range(positions.shape[2]):
                row = positions[0, y, x] - top
                col = positions[1, y, x] - left
                if 0 <= row < height and 0 <= col < width:
                    result[band, result_row, x] = pixels[band, np.uint64(int(row)), np.uint64(int(col))]


@compile_kernel
def _split_position(position: float, origin: int) -> tuple[int, float]:
    """Return the index from `origin` of the last pixel centre before `position`, and the fraction beyond that centre.

    A position within OVERLAP_TOLERANCE of a centre is snapped to it.
    """
    index = math.floor(position - 0.5 + OVERLAP_TOLERANCE)
    fraction = position - 0.5 - index
    return index - origin, fraction if fraction > OVERLAP_TOLERANCE else 0.0


@compile_kernel
def _blend_neighbours(values: tuple[float, float, float, float], row_fraction: float, col_fraction: float) -> float:
    """Interpolate between those of 2 x 2 `values` that have data, so that cells beside nodata keep a value."""
    upper = values[0] * (1 - col_fraction) + values[1] * col_fraction
    lower = values[2] * (1 - col_fraction) + values[3] * col_fraction
    blend = upper * (1 - row_fraction) + lower * row_fraction
    if not math.isnan(blend):
        return blend
    total = 0.0
    total_weight = 0.0
    for index in range(4):
        if not math.isnan(values[index]):
            weight = (row_fraction if index // 2 else 1 - row_fraction) * (
                col_fraction if index % 2 else 1 - col_fraction
            )
            total += values[index] * weight
            total_weight += weight
    return total / total_weight


@compile_kernel
def interpolate_bilinear(pixels: Array, top: int, left: int, positions: Array, result: Array, first_row: int) -> None:
    """Interpolate between the 2 x 2 pixels around each position."""
    band_count, height, width = pixels.shape
    for band in range(band_count):
        for y in range(positions.shape[1]):
            result_row = np.uint64(first_row + y)
            for x in range(positions.shape[2]):
                window_row = positions[0, y, x] + EDGE_OFFSET - top
                window_col = positions[1, y, x] + EDGE_OFFSET - left
                if not (0 <= window_row < height and 0 <= window_col < width):
                    continue
                row, row_fraction = _split_position(positions[0, y, x], top)
                col, col_fraction = _split_position(positions[1, y, x], left)
                north, south = np.uint64(max(row, 0)), np.uint64(min(row + 1, height - 1))
                west, east = np.uint64(max(col, 0)), np.uint64(min(col + 1, width - 1))
                values = (
                    pixels[band, north, west],
                    pixels[band, north, east],
                    pixels[band, south, west],
                    pixels[band, south, east],
                )
                result[band, result_row, x] = _blend_neighbours(values, row_fraction, col_fraction)


@compile_kernel
def _compute_cubic_weights(fraction: float) -> tuple[float, float, float, float]:
    """Return the weights of four consecutive pixels in cubic convolution with a = -0.5 (Keys 1981)."""
    rest = 1 - fraction
    return (
        -0.5 * fraction * rest * rest,
        1 + fraction * fraction * (1.5 * fraction - 2.5),
        1 + rest * rest * (1.5 * rest - 2.5),
        -0.5 * rest * fraction * fraction,
    )


@compile_kernel
def _convolve_cubic(pixels: Array, top: int, left: int, positions: Array, result: Array, first_row: int) -> None:
    """Overwrite the cells whose 4 x 4 pixels all have data."""
    band_count, height, width = pixels.shape
    for band in range(band_count):
        for y in range(positions.shape[1]):
            for x in range(positions.shape[2]):
                if math.isnan(result[band, first_row + y, x]):
                    continue
                row, row_fraction = _split_position(positions[0, y, x], top)
                col, col_fraction = _split_position(positions[1, y, x], left)
                if not (1 <= row < height - 2 and 1 <= col < width - 2):
                    continue
                row_weights = _compute_cubic_weights(row_fraction)
                col_weights = _compute_cubic_weights(col_fraction)
                total = 0.0
                for i in range(4):
                    for j in range(4):
                        value = pixels[band, np.uint64(row - 1 + i), np.uint64(col - 1 + j)]
                        total += value * row_weights[i] * col_weights[j]
                if not math.isnan(total):
                    result[band, first_row + y, x] = total


def interpolate_cubic(pixels: Array, top: int, left: int, positions: Array, result: Array, first_row: int) -> None:
    """Apply cubic convolution, or bilinear interpolation within two pixels of nodata or of the raster's edge."""
    interpolate_bilinear(pixels, top, left, positions, result, first_row)
    _convolve_cubic(pixels, top, left, positions, result, first_row)
