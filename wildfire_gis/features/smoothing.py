"""Gaussian smoothing of sparse points, at a cost that is nearly independent of the bandwidth.

A wide kernel runs on a coarser lattice and is interpolated back. The lattice is anchored to the
grid, so a cell gets the same value from any tile.
"""

import math
from collections.abc import Sequence

import numpy as np

from wildfire_gis.alignment.stack import extract_tile
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.grid import Tile

TRUNCATION_SIGMAS = 3  # standard deviations
MAX_BANDWIDTH = 1024  # cells
MIN_STORED_FACTOR = 8
# A coastal cell with almost no land still receives the fires that are recorded just offshore.
MIN_LAND_FRACTION = np.float32(0.05)
type EventChannels = Sequence[tuple[Array, Array]]  # for each event, a channel and an amount to add to it


class LandPyramid:
    """The observed land area, in cells, summed over lattices of 1, 2, 4, ... cells."""

    def __init__(self, observations: FireObservations, zone_weights: Array | None = None) -> None:
        """`zone_weights` scales the area of each exposure zone by its relative number of observed years."""
        self.observations = observations
        self.zone_weights = zone_weights
        # The finest levels are computed per tile, since history needs a dozen pyramids of a grid with local gaps.
        rows, cols = (math.ceil(side / MIN_STORED_FACTOR) for side in observations.grid.shape)
        strips = [self._compute_level(MIN_STORED_FACTOR, strip) for strip in Tile(0, 0, rows, cols).split(64, cols)]
        self._levels = {MIN_STORED_FACTOR: np.concatenate(strips)}
        factor = MIN_STORED_FACTOR
        while factor < MAX_BANDWIDTH:
            self._levels[2 * factor] = _halve_lattice(self._levels[factor])
            factor *= 2
        tiles = list_grid_tiles(observations.grid)
        self.total = float(sum(self._compute_level(1, tile).sum(dtype=float) for tile in tiles))

    def read_level(self, factor: int, window: Tile) -> Array:
        """Return `window` of the lattice whose nodes are `factor` cells wide."""
        if factor in self._levels:
            return extract_tile(self._levels[factor], window, 0)
        return self._compute_level(factor, window)

    def _compute_level(self, factor: int, window: Tile) -> Array:
        observations = self.observations
        tile = Tile(*(factor * value for value in window))
        is_observed = extract_tile(observations.period_bitmask, tile, 0) > 0
        land = np.maximum(extract_tile(observations.region_fraction, tile, 0), MIN_LAND_FRACTION) * is_observed
        if self.zone_weights is not None and observations.exposure.zones is not None:
            land *= self.zone_weights[extract_tile(observations.exposure.zones, tile, 0)]
        while land.shape != window.shape:
            land = _halve_lattice(land)
        return land


def _halve_lattice(values: Array) -> Array:
    rows = np.add.reduceat(values, np.arange(0, values.shape[0], 2), axis=0)
    return np.add.reduceat(rows, np.arange(0, values.shape[1], 2), axis=1)


class Smoother:
    """Gaussian kernel sums of fire events, and of the observed land area."""

    def __init__(self, observations: FireObservations, zone_weights: Array | None = None) -> None:
        self._event_cells = observations.events.cell
        self._grid_width = observations.grid.width
        self._pyramid = LandPyramid(observations, zone_weights)
        self.total_land_area = self._pyramid.total  # the whole observed area, in cells

    def compute_kernel_sums(
        self, tile: Tile, rows: Array, cols: Array, channels: EventChannels, channel_count: int, sigma: float
    ) -> tuple[Array, Array]:
        """Return the kernel sums at (`rows`, `cols`) in `tile`: of `channels` as [channel, cell], and of land area."""
        factor = 2 ** max(0, int(math.log2(max(sigma, 1))) - 1)
        weights = _compute_gaussian_weights(sigma / factor)
        radius = len(weights) // 2
        interpolation_margin = 1 if factor > 1 else 0
        node_ranges = (np.array([start, stop - 1]) // factor for start, stop in tile.window)
        window = Tile.from_positions(*node_ranges).add_halo(radius + interpolation_margin)

        lattice = np.zeros((*window.shape, channel_count + 1), dtype=np.float32)
        lattice[..., -1] = self._pyramid.read_level(factor, window)
        # Events are sorted by cell, so those in the window's rows are contiguous.
        cell_range = np.multiply(window.window[0], factor * self._grid_width)
        events = slice(*np.searchsorted(self._event_cells, cell_range))
        cells = self._event_cells[events]
        for channel, amounts in channels:
            _scatter_events(
                cells, channel[events], amounts[events], self._grid_width, factor, window.row, window.col, lattice
            )

        lattice_rows = (rows + 0.5) / factor - 0.5 - window.row - radius
        lattice_cols = (cols + 0.5) / factor - 0.5 - window.col - radius
        sums = np.empty((channel_count + 1, len(rows)), dtype=np.float32)
        _interpolate_bilinear(_convolve_lattice(lattice, weights), lattice_rows, lattice_cols, sums)
        return sums[:-1], sums[-1]


def _compute_gaussian_weights(sigma: float) -> Array:
    """Return a Gaussian kernel with a peak of 1, so that a kernel sum is an effective count."""
    radius = math.ceil(TRUNCATION_SIGMAS * sigma)
    offsets = np.arange(-radius, radius + 1)
    return np.exp(-0.5 * (offsets / max(sigma, 1e-9)) ** 2).astype(np.float32)


@compile_kernel
def _scatter_events(
    cells: Array, channels: Array, amounts: Array, width: int, factor: int, row: int, col: int, lattice: Array
) -> None:
    """Add `amounts` to `lattice`, a window of the coarse lattice that starts at (`row`, `col`)."""
    for event in range(len(cells)):
        cell_row = cells[event] // width
        y = cell_row // factor - row
        x = (cells[event] - cell_row * width) // factor - col
        if 0 <= y < lattice.shape[0] and 0 <= x < lattice.shape[1]:
            lattice[y, x, channels[event]] += amounts[event]


@compile_kernel
def _convolve_lattice(lattice: Array, weights: Array) -> Array:
    """Convolve along both axes, keeping only the positions that the whole kernel covers."""
    channel_count = lattice.shape[2]
    height = lattice.shape[0] - len(weights) + 1
    width = lattice.shape[1] - len(weights) + 1
    flat_rows = lattice.reshape(lattice.shape[0], -1)
    blurred = np.zeros((height, width * channel_count), dtype=np.float32)
    column_sums = np.empty(flat_rows.shape[1], dtype=np.float32)
    for row in range(height):
        column_sums[:] = 0
        for tap in range(len(weights)):
            _add_scaled_values(column_sums, flat_rows[row + tap], weights[tap])
        for tap in range(len(weights)):
            _add_scaled_values(blurred[row], column_sums[tap * channel_count :], weights[tap])
    return blurred.reshape(height, width, channel_count)


@compile_kernel
def _add_scaled_values(total: Array, values: Array, weight: float) -> None:
    for index in range(len(total)):
        total[index] += weight * values[index]


@compile_kernel
def _interpolate_bilinear(lattice: Array, rows: Array, cols: Array, out: Array) -> None:
    """Write the values of `lattice` at the fractional positions (`rows`, `cols`) to `out`, as [channel, cell]."""
    for cell in range(len(rows)):
        top = int(rows[cell])
        left = int(cols[cell])
        row_fraction = np.float32(rows[cell] - top)
        col_fraction = np.float32(cols[cell] - left)
        bottom = top + (row_fraction > 0)
        right = left + (col_fraction > 0)
        for channel in range(lattice.shape[2]):
            upper = lattice[top, left, channel]
            upper += col_fraction * (lattice[top, right, channel] - upper)
            lower = lattice[bottom, left, channel]
            lower += col_fraction * (lattice[bottom, right, channel] - lower)
            out[channel, cell] = upper + row_fraction * (lower - upper)
