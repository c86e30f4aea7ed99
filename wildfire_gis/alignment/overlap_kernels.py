"""Compiled kernels that compute cells from their exact overlaps with the pixels. See `sampling.SamplingKernel`.

A cell is the quadrilateral of its corners' source positions. Its overlaps are found by accumulating the signed area
that each edge adds to each pixel, so the cost grows with the cell's perimeter.
"""

import math
from typing import NamedTuple

import numpy as np

from wildfire_gis.alignment.pixel_mapping import MAX_QUADRILATERAL_PIXELS, OVERLAP_TOLERANCE
from wildfire_gis.arrays import Array, compile_kernel

MAX_EXTENT = 3 * MAX_QUADRILATERAL_PIXELS  # of a cell along a source axis: two sides and a margin
MAX_BOX_VALUES = (MAX_EXTENT + 4) ** 2
MIN_OVERLAP = 1e-9  # of a cell's bounding box; a smaller area is rounding error
TIE_TOLERANCE = 1e-6  # relative; classes whose areas differ by less are tied
type Corners = tuple[float, float, float, float]  # one coordinate of a cell's corners, in order around it


class _Span(NamedTuple):
    """The pixels that a cell overlaps along one source axis."""

    start: int
    length: int
    extent: float  # of the cell, in pixels


@compile_kernel
def _get_corners(corners: Array, axis: int, y: int, x: int) -> Corners:
    row, col = np.uint64(y), np.uint64(x)
    next_row, next_col = np.uint64(y + 1), np.uint64(x + 1)
    return (
        corners[axis, row, col],
        corners[axis, row, next_col],
        corners[axis, next_row, next_col],
        corners[axis, next_row, col],
    )


@compile_kernel
def _find_span(corners: Corners) -> _Span:
    low = min(min(corners[0], corners[1]), min(corners[2], corners[3]))
    high = max(max(corners[0], corners[1]), max(corners[2], corners[3]))
    if high - low > MAX_EXTENT or math.isnan(corners[0] + corners[1] + corners[2] + corners[3]):
        raise ValueError("A cell is not a small quadrilateral in the source, although has_quadrilateral_cells is true.")
    tolerance = OVERLAP_TOLERANCE * min(high - low, 1.0)
    start = math.floor(low + tolerance)
    return _Span(start, math.floor(high - tolerance) + 1 - start, high - low)


@compile_kernel
def _clamp_position(position: float, span: _Span) -> float:
    """Return `position` from the start of `span`, without any sliver outside it."""
    return min(max(position - span.start, 0.0), float(span.length))


@compile_kernel
def _accumulate_segment(x0: float, x1: float, height: float, increments: Array, row_start: int) -> None:
    """Add the change of area from column to column that a segment within one row causes. `height` is signed."""
    low, high = min(x0, x1), max(x0, x1)
    col = int(low)
    height_per_col = height / (high - low) if high > col + 1 else 0.0
    while high > col + 1:
        part = (col + 1 - low) * height_per_col
        area = part * (col + 1 - low) / 2
        increments[np.uint64(row_start + col)] += area
        increments[np.uint64(row_start + col + 1)] += part - area
        height -= part
        col += 1
        low = float(col)
    area = height * (col + 1 - (low + high) / 2)
    increments[np.uint64(row_start + col)] += area
    increments[np.uint64(row_start + col + 1)] += height - area


@compile_kernel
def _measure_overlaps(ys: Corners, xs: Corners, rows: _Span, cols: _Span, areas: Array) -> None:
    """Set `areas[row * (cols.length + 2) + col]` to the cell's overlap with each pixel, or 0 if it is negligible."""
    stride = cols.length + 2
    for box_index in range(rows.length * stride):
        areas[box_index] = 0.0
    previous_y = _clamp_position(ys[3], rows)
    previous_x = _clamp_position(xs[3], cols)
    for corner in range(4):
        corner_y = _clamp_position(ys[corner], rows)
        corner_x = _clamp_position(xs[corner], cols)
        is_downward = corner_y > previous_y
        y, end_y = (previous_y, corner_y) if is_downward else (corner_y, previous_y)
        x, end_x = (previous_x, corner_x) if is_downward else (corner_x, previous_x)
        sign = 1.0 if is_downward else -1.0
        slope = (end_x - x) / (end_y - y)
        row = int(y)
        while y < end_y:
            next_y = min(row + 1.0, end_y)
            next_x = min(max(x + (next_y - y) * slope, 0.0), float(cols.length))
            _accumulate_segment(x, next_x, sign * (next_y - y), areas, row * stride)
            y, x = next_y, next_x
            row += 1
        previous_y, previous_x = corner_y, corner_x
    min_area = MIN_OVERLAP * rows.extent * cols.extent
    for row in range(rows.length):
        area = 0.0
        for col in range(cols.length):
            index = np.uint64(row * stride + col)
            area += areas[index]
            areas[index] = abs(area) if abs(area) > min_area else 0.0


@compile_kernel
def average_overlaps(pixels: Array, top: int, left: int, corners: Array, result: Array, first_row: int) -> None:
    """Compute the area-weighted mean of the pixels that have data. One row's weights are applied to every band."""
    band_count, height, width = pixels.shape
    cell_count = corners.shape[2] - 1
    values = pixels.reshape(band_count, height * width)
    areas = np.empty(MAX_BOX_VALUES)
    # The weights of one row of cells, as a compressed sparse row matrix.
    starts = np.zeros(cell_count + 1, dtype=np.uint64)
    indices = np.empty(cell_count * len(areas), dtype=np.uint64)
    weights = np.empty(len(indices))
    for y in range(corners.shape[1] - 1):
        count = 0
        for x in range(cell_count):
            ys, xs = _get_corners(corners, 0, y, x), _get_corners(corners, 1, y, x)
            rows, cols = _find_span(ys), _find_span(xs)
            row_offset, col_offset = rows.start - top, cols.start - left
            if rows.length * cols.length == 1:
                areas[0] = 1.0
            elif -rows.length < row_offset < height and -cols.length < col_offset < width:
                _measure_overlaps(ys, xs, rows, cols, areas)
            for row in range(max(0, -row_offset), min(rows.length, height - row_offset)):
                for col in range(max(0, -col_offset), min(cols.length, width - col_offset)):
                    area = areas[np.uint64(row * (cols.length + 2) + col)]
                    indices[np.uint64(count)] = (row_offset + row) * width + col_offset + col
                    weights[np.uint64(count)] = area
                    count += area > 0
            starts[x + 1] = count
        _apply_weights(values, starts, indices, weights, result, first_row + y)


@compile_kernel
def _apply_weights(values: Array, starts: Array, indices: Array, weights: Array, result: Array, row: int) -> None:
    for band in range(len(values)):
        for x in range(len(starts) - 1):
            total = 0.0
            total_weight = 0.0
            for entry in range(starts[x], starts[x + 1]):
                value = values[band, indices[entry]]
                if not math.isnan(value):
                    total += value * weights[entry]
                    total_weight += weights[entry]
            result[band, np.uint64(row), x] = total / total_weight


@compile_kernel
def _is_uniform(codes: Array, first_row: int, row_stop: int, first_col: int, col_stop: int) -> bool:
    first_code = codes[0, np.uint64(first_row), np.uint64(first_col)]
    differences = 0
    for row in range(first_row, row_stop):
        for col in range(first_col, col_stop):
            differences |= codes[0, np.uint64(row), np.uint64(col)] ^ first_code
        if differences:
            break
    return differences == 0


@compile_kernel
def select_majority(
    is_ignored: Array, codes: Array, top: int, left: int, corners: Array, result: Array, first_row: int
) -> None:
    """Select the code of largest area, other than those with `is_ignored[code]`. A tie goes to the lowest code."""
    _, height, width = codes.shape
    areas = np.empty(MAX_BOX_VALUES)
    class_areas = np.zeros(len(is_ignored))
    for y in range(corners.shape[1] - 1):
        for x in range(corners.shape[2] - 1):
            ys, xs = _get_corners(corners, 0, y, x), _get_corners(corners, 1, y, x)
            rows, cols = _find_span(ys), _find_span(xs)
            row_offset, col_offset = rows.start - top, cols.start - left
            row_start, row_stop = max(row_offset, 0), min(row_offset + rows.length, height)
            col_start, col_stop = max(col_offset, 0), min(col_offset + cols.length, width)
            if row_start >= row_stop or col_start >= col_stop:
                continue
            best_code = codes[0, np.uint64(row_start), np.uint64(col_start)]
            is_inside = row_stop - row_start == rows.length and col_stop - col_start == cols.length
            if is_inside and _is_uniform(codes, row_start, row_stop, col_start, col_stop):
                if not is_ignored[best_code]:
                    result[0, np.uint64(first_row + y), x] = best_code
                continue
            _measure_overlaps(ys, xs, rows, cols, areas)
            for row in range(row_start, row_stop):
                for col in range(col_start, col_stop):
                    area = areas[np.uint64((row - row_offset) * (cols.length + 2) + col - col_offset)]
                    class_areas[codes[0, np.uint64(row), np.uint64(col)]] += area
            best_area = 0.0
            for row in range(row_start, row_stop):
                for col in range(col_start, col_stop):
                    code = codes[0, np.uint64(row), np.uint64(col)]
                    area = class_areas[code]
                    class_areas[code] = 0.0
                    factor = 1 - TIE_TOLERANCE if code < best_code else 1 + TIE_TOLERANCE
                    if area > best_area * factor and not is_ignored[code]:
                        best_code, best_area = code, area
            if best_area > 0:
                result[0, np.uint64(first_row + y), x] = best_code
