"""Compiled kernels that distribute source pixels among grid cells in proportion to their area of overlap.

A lattice of exactly transformed points gives each pixel's footprint on the grid. A row of pixels is processed as
runs of pixels that lie entirely in one cell, and single pixels that cross a cell boundary. Class codes get integer
weights, so that their sums do not depend on the order of the blocks.

`v` and `u` are the fractional row and column on the grid, in cells.
"""

import math
from typing import NamedTuple

import numpy as np

from wildfire_gis.alignment.pixel_mapping import OVERLAP_TOLERANCE
from wildfire_gis.arrays import Array, compile_kernel

PIXEL_WEIGHT = 1 << 30  # the integer weight of a whole pixel
LANES = 4  # counters per class: adjacent pixels mostly have one class, and a single counter serialises the additions
MIN_FRACTION = 1e-12  # of a pixel; a smaller difference of areas is rounding error


class _AxisProjection(NamedTuple):
    """A row of pixels projected onto one grid axis, in cells. The area profile of each pixel is a trapezoid."""

    start: float  # the position of the row's left edge
    col_step: float  # the displacement from one source column to the next
    row_step: float  # the displacement from one source row to the next
    inverse_col_step: float
    half_width: float  # of the trapezoid's base
    inner_half_width: float  # half_width less the overlap tolerance
    ramp_width: float  # of each sloping side
    inverse_ramp_width: float
    height: float


@compile_kernel
def _project_row(positions: Array, i: int, j: int, row_fraction: float, inverse_step: float) -> _AxisProjection:
    """Project the pixel row at `row_fraction` of the height of lattice square (`i`, `j`) onto one grid axis."""
    left_side = positions[i + 1, j] - positions[i, j]
    right_side = positions[i + 1, j + 1] - positions[i, j + 1]
    start = positions[i, j] + row_fraction * left_side
    col_step = (positions[i, j + 1] + row_fraction * right_side - start) * inverse_step
    row_step = (left_side + right_side) / 2 * inverse_step
    long_side = max(abs(col_step), abs(row_step))
    short_side = min(abs(col_step), abs(row_step))
    half_width = (long_side + short_side) / 2
    return _AxisProjection(
        start=start,
        col_step=col_step,
        row_step=row_step,
        inverse_col_step=1 / col_step if col_step else 1e30,
        half_width=half_width,
        inner_half_width=half_width - OVERLAP_TOLERANCE * min(long_side, 1.0),
        ramp_width=short_side,
        inverse_ramp_width=1 / max(short_side, 1e-30),
        height=1 / long_side,
    )


@compile_kernel
def _compute_fraction_before(axis: _AxisProjection, offset: float) -> float:
    """Return the fraction of a pixel that lies before a grid line at `offset` from its centre."""
    tail_width = max(axis.half_width - abs(offset), 0.0)
    ramp_part = min(tail_width, axis.ramp_width)
    tail_area = (ramp_part * ramp_part * axis.inverse_ramp_width / 2 + tail_width - ramp_part) * axis.height
    return 0.5 + math.copysign(0.5 - tail_area, offset)


@compile_kernel
def _integrate_edge(v0: float, u0: float, v1: float, u1: float) -> float:
    """Return the integral of min(u, 0) dv along the part of an edge where v < 0."""
    if v0 >= 0 and v1 >= 0:
        return 0.0
    if v0 > 0:
        u0 += (u1 - u0) * v0 / (v0 - v1)
    elif v1 > 0:
        u1 += (u0 - u1) * v1 / (v1 - v0)
    low, high = min(u0, u1), max(u0, u1)
    if low >= 0:
        return 0.0
    mean = (low + high) / 2 if high <= 0 else -low * low / (2 * (high - low))
    return mean * (min(v1, 0.0) - min(v0, 0.0))


@compile_kernel
def _compute_corner_fraction(v_axis: _AxisProjection, u_axis: _AxisProjection, v: float, u: float) -> float:
    """Return the fraction of a pixel that lies before two grid lines, at offsets `v` and `u` from its centre."""
    area = abs(v_axis.col_step * u_axis.row_step - v_axis.row_step * u_axis.col_step)
    is_axis_aligned = v_axis.ramp_width + u_axis.ramp_width == 0
    if abs(v) >= v_axis.half_width or abs(u) >= u_axis.half_width or is_axis_aligned or area < 1e-12:
        return _compute_fraction_before(v_axis, v) * _compute_fraction_before(u_axis, u)
    # Apply Green's theorem around the parallelogram.
    v0 = -v - (v_axis.col_step + v_axis.row_step) / 2
    u0 = -u - (u_axis.col_step + u_axis.row_step) / 2
    v1, u1 = v0 + v_axis.col_step, u0 + u_axis.col_step
    v2, u2 = v1 + v_axis.row_step, u1 + u_axis.row_step
    v3, u3 = v0 + v_axis.row_step, u0 + u_axis.row_step
    integral = _integrate_edge(v0, u0, v1, u1) + _integrate_edge(v1, u1, v2, u2)
    integral += _integrate_edge(v2, u2, v3, u3) + _integrate_edge(v3, u3, v0, u0)
    return abs(integral) / area


@compile_kernel
def _compute_strip_fraction(
    v_axis: _AxisProjection, u_axis: _AxisProjection, north: float, south: float, east: float
) -> float:
    """Return the fraction of a pixel between the offsets `north` and `south`, and before the offset `east`."""
    return _compute_corner_fraction(v_axis, u_axis, south, east) - _compute_corner_fraction(v_axis, u_axis, north, east)


@compile_kernel
def _count_pixels_to_boundary(axis: _AxisProjection, centre: float, cell: int) -> float:
    """Return how many pixels after the one at `centre` stay inside `cell` along this axis."""
    last_centre = cell + 1 - axis.inner_half_width if axis.inverse_col_step > 0 else cell + axis.inner_half_width
    return (last_centre - centre) * axis.inverse_col_step


@compile_kernel
def _accumulate_run(
    pixels: Array,
    channels: Array | None,
    pixel_row: int,
    pixel_col: int,
    length: int,
    weight: float,
    cell_sums: Array,
    cell_index: int,
) -> None:
    """Add `length` consecutive pixels of one row, each with `weight`, to `cell_sums[cell_index]`."""
    # With unsigned indices, numba omits its check for negative ones.
    row = np.uint64(pixel_row)
    cell = np.uint64(cell_index)
    start, stop = np.uint64(pixel_col), np.uint64(pixel_col + length)
    if channels is not None:
        integer_weight = int(weight * PIXEL_WEIGHT + 0.5)
        for _ in range(length // LANES):
            for lane in range(LANES):
                cell_sums[cell, channels[pixels[0, row, start + np.uint64(lane)], lane]] += integer_weight
            start += np.uint64(LANES)
        for col in range(start, stop):
            cell_sums[cell, channels[pixels[0, row, col], 0]] += integer_weight
    elif cell_sums.shape[1] == len(pixels):
        for band in range(len(pixels)):
            for col in range(start, stop):
                cell_sums[cell, band] = np.fmax(cell_sums[cell, band], pixels[band, row, col])
    else:
        for band in range(len(pixels)):
            total = 0.0
            valid_count = 0
            for col in range(start, stop):
                value = pixels[band, row, col]
                if not math.isnan(value):
                    total += value
                    valid_count += 1
            cell_sums[cell, 2 * band] += total * weight
            cell_sums[cell, 2 * band + 1] += valid_count * weight


@compile_kernel
def accumulate_pixels(
    pixels: Array,
    channels: Array | None,
    row_weights: Array,
    lattice: Array,
    is_skipped: Array,
    step: int,
    row_offset: int,
    col_offset: int,
    sums: Array,
) -> None:
    """Add `pixels[band, row, col]`, multiplied by `row_weights[row]`, to `sums[row, col, channel]`.

    A class code adds its weight to channel `channels[code, lane]`. If `channels` is None, the pixels are continuous:
    each value that is not NaN is added to channel `2 * band`, and its weight to channel `2 * band + 1`.
    If `sums` has only one channel per band, it keeps the maximum instead.

    `lattice[axis, i, j]` is the grid position of the pixel corner (i * step, j * step). The first pixel is
    `row_offset` rows and `col_offset` columns from the lattice's origin. Squares with `is_skipped[i, j]` are omitted.
    """
    height, width = sums.shape[:2]
    cell_sums = sums.reshape(height * width, -1)
    col_stop = col_offset + pixels.shape[-1]
    inverse_step = 1 / step
    v_lattice, u_lattice = lattice[0], lattice[1]
    for y in range(pixels.shape[-2]):
        i = (row_offset + y) // step
        row_fraction = ((row_offset + y) % step + 0.5) / step
        weight = row_weights[y]
        for j in range(col_offset // step, (col_stop - 1) // step + 1):
            v_axis = _project_row(v_lattice, i, j, row_fraction, inverse_step)
            u_axis = _project_row(u_lattice, i, j, row_fraction, inverse_step)
            if is_skipped[i, j] or not math.isfinite(v_axis.col_step + u_axis.col_step):
                continue
            x = max(0, j * step - col_offset)
            x_stop = min(col_stop, (j + 1) * step) - col_offset
            x_origin = j * step - col_offset - 0.5
            while x < x_stop:
                v = v_axis.start + (x - x_origin) * v_axis.col_step
                u = u_axis.start + (x - x_origin) * u_axis.col_step
                top, bottom = math.floor(v - v_axis.inner_half_width), math.floor(v + v_axis.inner_half_width)
                left, right = math.floor(u - u_axis.inner_half_width), math.floor(u + u_axis.inner_half_width)
                crossing_count = bottom - top + right - left
                is_inside = top >= 0 and left >= 0 and bottom < height and right < width
                length = 1
                if crossing_count == 0:
                    v_limit = _count_pixels_to_boundary(v_axis, v, top)
                    u_limit = _count_pixels_to_boundary(u_axis, u, left)
                    length += int(min(v_limit, u_limit, x_stop - x - 1))
                    if is_inside:
                        _accumulate_run(pixels, channels, y, x, length, weight, cell_sums, top * width + left)
                elif crossing_count == 1 and is_inside:  # a fast path for the most common crossing
                    axis, offset = (v_axis, bottom - v) if bottom > top else (u_axis, right - u)
                    fraction = _compute_fraction_before(axis, offset)
                    first_cell, second_cell = top * width + left, bottom * width + right
                    _accumulate_run(pixels, channels, y, x, 1, weight * fraction, cell_sums, first_cell)
                    _accumulate_run(pixels, channels, y, x, 1, weight * (1 - fraction), cell_sums, second_cell)
                else:
                    first_col = max(left, 0)
                    for row in range(max(top, 0), min(bottom + 1, height)):
                        # The outermost cells extend to infinity, so that the fractions add up to 1.
                        north = row - v if row > top else -math.inf
                        south = row + 1 - v if row < bottom else math.inf
                        west = first_col - u if first_col > left else -math.inf
                        previous = _compute_strip_fraction(v_axis, u_axis, north, south, west)
                        for col in range(first_col, min(right + 1, width)):
                            east = col + 1 - u if col < right else math.inf
                            cumulative = _compute_strip_fraction(v_axis, u_axis, north, south, east)
                            fraction = cumulative - previous
                            if fraction > MIN_FRACTION:
                                cell = row * width + col
                                _accumulate_run(pixels, channels, y, x, 1, weight * fraction, cell_sums, cell)
                            previous = cumulative
                x += length


@compile_kernel
def accumulate_points(pixels: Array, channels: Array | None, indices: Array, weights: Array, sums: Array) -> None:
    """Add single pixels to `sums`, as `accumulate_pixels` does. `indices[point]` is (pixel row, pixel column, cell)."""
    cell_sums = sums.reshape(sums.shape[0] * sums.shape[1], -1)
    for point in range(len(weights)):
        row, col, cell = indices[point, 0], indices[point, 1], indices[point, 2]
        _accumulate_run(pixels, channels, row, col, 1, weights[point], cell_sums, cell)


@compile_kernel
def find_present_codes(codes: Array, code_count: int) -> Array:
    """Return, for each code below `code_count`, whether it occurs in the 2-D array `codes`."""
    is_present = np.zeros(code_count, dtype=np.bool_)
    for row in range(codes.shape[0]):
        for col in range(codes.shape[1]):
            is_present[codes[row, col]] = True
    return is_present
