"""The source positions of a tile's cells, interpolated in a lattice of exactly transformed points.

The grid is divided into squares of SQUARE_SIZE cells, each with 5 x 5 lattice points and the quartic polynomial through
them. The fourth differences of those points exceed the polynomial's error by orders of magnitude where the mapping is
smooth, and are at least as large as any jump between two points, so they serve as the error bound.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wildfire_gis.alignment.pixel_mapping import OVERLAP_TOLERANCE, PixelMapping
from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.grid import Tile

LATTICE_STEP = 16  # cells between lattice points
DEGREE = 4
SQUARE_SIZE = DEGREE * LATTICE_STEP
EDGE_OFFSET = 1e-7  # in pixels; puts a cell centre on a pixel edge in the later pixel, despite rounding error
ROUNDING_ERROR = 1e-8  # in pixels; the lower limit of the error bound
MAX_SMOOTH_ERROR = 0.25  # in pixels; above it, the lattice does not bound the positions between its points

# A cell's upper-left corner, its centre, or its centre for the purpose of finding the pixel that contains it.
type PositionKind = Literal["corner", "centre", "pixel"]


def _compute_lagrange_weights() -> Array:
    """Return the weight of each of a square's lattice points at each of its cells, as [point, cell]."""
    nodes = range(DEGREE + 1)
    offsets = np.arange(SQUARE_SIZE) / LATTICE_STEP
    return np.array(
        [math.prod((offsets - other) / (node - other) for other in nodes if other != node) for node in nodes]
    )


LAGRANGE_WEIGHTS = _compute_lagrange_weights()


def transform_exactly(mapping: PixelMapping, rows: Array, cols: Array, kind: PositionKind) -> Array:
    """Return the source positions of the cells `rows` and `cols`, stacked on axis 0."""
    if kind == "corner":
        return mapping.to_source(rows, cols)
    centres = mapping.to_source(rows + 0.5, cols + 0.5)
    return centres + EDGE_OFFSET if kind == "pixel" else centres


@dataclass(frozen=True)
class PositionLattice:
    """The lattice that covers a tile. It is anchored at the grid's origin, so no position depends on the tiling."""

    mapping: PixelMapping
    tile: Tile
    kind: PositionKind
    points: Array  # [source axis, i, j]
    errors: Array  # the error bound of each square, in pixels; NaN if a point is off the Earth

    @classmethod
    def build(cls, mapping: PixelMapping, tile: Tile, kind: PositionKind) -> Self:
        axes = [
            np.arange(start // SQUARE_SIZE * DEGREE, math.ceil(stop / SQUARE_SIZE) * DEGREE + 1) * float(LATTICE_STEP)
            for start, stop in tile.window
        ]
        rows, cols = np.meshgrid(*axes, indexing="ij")
        points = transform_exactly(mapping, rows, cols, kind)
        squares = sliding_window_view(points, (DEGREE + 1, DEGREE + 1), axis=(1, 2))[:, ::DEGREE, ::DEGREE]
        differences = [np.abs(np.diff(squares, n=DEGREE, axis=axis)).max(axis=(0, 3, 4)) for axis in (3, 4)]
        return cls(mapping, tile, kind, points, differences[0] + differences[1] + ROUNDING_ERROR)

    def find_bounds(self) -> Tile | None:
        """Return pixels that contain every position of the tile, or None if the lattice cannot bound them."""
        if min(self.tile.shape) < LATTICE_STEP or not self.errors.max() < MAX_SMOOTH_ERROR:
            return None
        curvature = max(np.abs(np.diff(self.points, n=2, axis=axis)).max() for axis in (1, 2))
        row_count, col_count = (
            math.ceil((start % SQUARE_SIZE + stop - start) / LATTICE_STEP) + 1 for start, stop in self.tile.window
        )
        return Tile.from_positions(*self.points[:, :row_count, :col_count]).add_halo(math.ceil(curvature))

    def interpolate(self, cells: Tile) -> Array:
        """Return the positions of `cells`, which are part of the tile, as [source axis, row, col].

        They are accurate to OVERLAP_TOLERANCE or, for the kind "pixel", lie in the same pixels as the exact positions.
        Any position that the error bound cannot guarantee is transformed exactly.
        """
        margins = self.errors if self.kind == "pixel" else np.where(self.errors < OVERLAP_TOLERANCE, -1.0, np.inf)
        first_row = cells.row - self.tile.row // SQUARE_SIZE * SQUARE_SIZE
        first_col = cells.col - self.tile.col // SQUARE_SIZE * SQUARE_SIZE
        positions = np.empty((2, *cells.shape))
        is_uncertain = np.zeros(cells.shape, dtype=bool)
        _interpolate_lattice(self.points, margins, LAGRANGE_WEIGHTS, first_row, first_col, positions, is_uncertain)
        if is_uncertain.any():
            rows, cols = np.divmod(np.flatnonzero(is_uncertain), cells.width)
            exact = transform_exactly(self.mapping, rows + cells.row, cols + cells.col, self.kind)
            positions[:, rows, cols] = exact
        return positions


@compile_kernel
def _interpolate_lattice(
    points: Array, margins: Array, weights: Array, first_row: int, first_col: int, positions: Array, is_uncertain: Array
) -> None:
    """Fill `positions`, and set `is_uncertain` where one is within its square's margin of a pixel edge."""
    height, width = is_uncertain.shape
    column_points = np.empty(points.shape[2])
    for y in range(height):
        i, row_in_square = divmod(first_row + y, SQUARE_SIZE)
        for axis in range(2):
            column_points[:] = 0
            for node in range(DEGREE + 1):
                weight = weights[node, row_in_square]
                for k in range(len(column_points)):
                    column_points[k] += weight * points[axis, DEGREE * i + node, k]
            for j in range(first_col // SQUARE_SIZE, (first_col + width - 1) // SQUARE_SIZE + 1):
                start = max(j * SQUARE_SIZE, first_col)
                count = min((j + 1) * SQUARE_SIZE, first_col + width) - start
                # With unsigned indices, numba omits its check for negative ones, and the loop is vectorised.
                first_x = np.uint64(start - first_col)
                first_weight = np.uint64(start - j * SQUARE_SIZE)
                k = DEGREE * j
                p0, p1, p2 = column_points[k], column_points[k + 1], column_points[k + 2]
                p3, p4 = column_points[k + 3], column_points[k + 4]
                max_offset = 0.5 - margins[i, j]
                for offset in range(np.uint64(count)):
                    w = first_weight + np.uint64(offset)
                    x = first_x + np.uint64(offset)
                    position = p0 * weights[0, w] + p1 * weights[1, w] + p2 * weights[2, w]
                    position += p3 * weights[3, w] + p4 * weights[4, w]
                    positions[axis, y, x] = position
                    is_uncertain[y, x] |= not abs(position - np.floor(position) - 0.5) < max_offset
