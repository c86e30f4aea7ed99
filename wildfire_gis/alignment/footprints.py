"""The footprints of a tile of source pixels on the grid.

Footprints are interpolated in a lattice of exactly transformed points. A lattice square is discontinuous if it crosses
the grid's seam, contains a pole or extends off the Earth: its pixels are located by sample points instead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.arrays import Array
from wildfire_gis.grid import Tile

PROBE_INTERVALS = 8  # along each side of a tile


def build_lattice(pixels: Tile, step: int) -> tuple[Array, Array]:
    """Return the source rows and columns of the points, `step` pixels apart, that enclose `pixels`.

    The lattice is anchored at the source's origin, so that interpolated values do not depend on the tiling.
    """
    axes = [np.arange(start // step, (stop - 1) // step + 2) * float(step) for start, stop in pixels.window]
    rows, cols = np.meshgrid(*axes, indexing="ij")
    return rows, cols


@dataclass(frozen=True)
class FootprintMapper:
    mapping: PixelMapping
    step: int  # pixels between lattice points
    max_edge: float  # cells between lattice points, above which a square is discontinuous
    sample_count: int  # along each side of a pixel in a discontinuous square

    def map_pixels(self, pixels: Tile) -> Footprints:
        """Transform the lattice that covers `pixels`."""
        lattice = self.mapping.to_grid(*build_lattice(pixels, self.step))
        return Footprints(self, pixels, lattice, _find_discontinuous_squares(lattice, self.max_edge))

    def find_cells(self, pixels: Tile) -> Tile | None:
        """Return the cells that `pixels` can touch, or None if there are none."""
        axes = [np.linspace(start, stop, PROBE_INTERVALS + 1) for start, stop in pixels.window]
        positions = self.mapping.to_grid(*np.meshgrid(*axes, indexing="ij"))
        if _is_nearly_affine(positions):
            box = Tile.from_positions(*positions)
            return box.add_halo(1 + max(box.shape) // 64).intersect(self.mapping.grid.extent)
        footprints = self.map_pixels(pixels)
        continuous_corners = _get_corners(footprints.lattice)[..., ~footprints.is_discontinuous]
        positions = np.concatenate([*continuous_corners, footprints.samples[1]], axis=1)
        positions = positions[:, np.isfinite(positions).all(axis=0)]
        if not positions.size:
            return None
        return Tile.from_positions(*positions).add_halo(1).intersect(self.mapping.grid.extent)


@dataclass(frozen=True)
class Footprints:
    mapper: FootprintMapper
    pixels: Tile
    lattice: Array  # [grid axis, i, j]
    is_discontinuous: Array  # [i, j]

    @property
    def step(self) -> int:
        return self.mapper.step

    @cached_property
    def samples(self) -> tuple[Array, Array, Array]:
        """The pixel, the grid position and the pixel fraction of each sample point in the discontinuous squares."""
        count = self.mapper.sample_count
        square_rows, square_cols = (np.arange(*ends) // self.step - ends[0] // self.step for ends in self.pixels.window)
        rows, cols = np.nonzero(self.is_discontinuous[square_rows[:, None], square_cols])
        offsets = (np.arange(count) + 0.5) / count
        positions = self.mapper.mapping.to_grid(
            self.pixels.row + rows[:, None] + np.concatenate([offsets.repeat(count), [0, 0, 1, 1]]),
            self.pixels.col + cols[:, None] + np.concatenate([np.tile(offsets, count), [0, 1, 0, 1]]),
        )
        # A pixel that is partly off the Earth gives all of its total to the part that is on it.
        is_used = np.isfinite(positions).all(axis=0)
        # Its four corners count only if no interior point is on the Earth.
        is_used[is_used[:, :-4].any(axis=1), -4:] = False
        pixel_index = np.nonzero(is_used)[0]
        fractions = 1 / is_used.sum(axis=1)[pixel_index]
        return np.stack([rows, cols])[:, pixel_index], positions[:, is_used], fractions

    def locate_samples(self, cells: Tile) -> tuple[Array, Array]:
        """Return `[pixel row, pixel column, cell number]` and the fraction of each sample point in `cells`."""
        pixels, positions, fractions = self.samples
        rows, cols = np.floor(positions) - np.array([[cells.row], [cells.col]])
        is_inside = (rows >= 0) & (rows < cells.height) & (cols >= 0) & (cols < cells.width)
        indices = np.column_stack([*pixels, rows * cells.width + cols])
        return indices[is_inside].astype(np.int64), fractions[is_inside]


def _get_corners(lattice: Array) -> Array:
    """Return the positions of each square's corners, as [corner, grid axis, i, j]."""
    return np.stack([lattice[:, :-1, :-1], lattice[:, :-1, 1:], lattice[:, 1:, :-1], lattice[:, 1:, 1:]])


def _find_discontinuous_squares(lattice: Array, max_edge: float) -> Array:
    corners = _get_corners(lattice)
    # A NaN corner fails the comparison. A square with four of them is off the Earth, and has nothing to sample.
    is_continuous = np.ptp(corners, axis=0).max(axis=0) <= max_edge
    return ~is_continuous & np.isfinite(corners[:, 0]).any(axis=0)


def _is_nearly_affine(positions: Array) -> bool:
    """Return whether the probe points, padded by 1/64 of their extent, bound everything between them."""
    curvature = np.max([np.abs(np.diff(positions, n=2, axis=axis)).max() for axis in (1, 2)])
    return bool(curvature <= np.ptp(positions, axis=(1, 2)).max() / 32)
