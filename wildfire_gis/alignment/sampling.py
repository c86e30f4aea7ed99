"""Resampling driven by the grid: each tile of cells reads the window of pixels under it, for all bands at once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from wildfire_gis.alignment.binning import TileReader
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.positions import SQUARE_SIZE, PositionKind, PositionLattice, transform_exactly
from wildfire_gis.alignment.sampling_kernels import gather_nearest
from wildfire_gis.arrays import Array
from wildfire_gis.executor import get_execution, run_tasks
from wildfire_gis.grid import Tile
from wildfire_gis.pyramid import BLOCK_SIZE

MAX_WINDOW_VALUES = 2**25  # pixels times bands in one read, and cells times bands in one tile
MAX_TILE_CELLS = 1024**2
MAX_TILE_PIXELS = 2048**2
MIN_TASK_COUNT = 8
MAX_UNCOMPILED_CELLS = 2**20  # transforming this many centres exactly takes less time than loading numba
WINDOW_HALO = 2  # pixels; the reach of cubic convolution

# Arguments: pixels[band, row, col], their first row and column, positions[axis, row, col], result[band, row, col],
# and the row of `result` at which the positions start. A cell without data is left unchanged.
type SamplingKernel = Callable[[Array, int, int, Array, Array, int], None]


@dataclass(frozen=True)
class Sampler:
    """Computes each cell from the source position of its centre or of its four corners."""

    mapping: PixelMapping
    read: TileReader
    kernel: SamplingKernel
    fill_value: np.generic  # of cells without data; its type is that of the result
    kind: PositionKind

    def sample_grid(self) -> Iterator[tuple[Tile, Array]]:
        return _map_tiles(self.sample_tile, self.mapping)

    def sample_tile(self, tile: Tile) -> Array:
        """Return the values of `tile`, bisecting it until its window fits in MAX_WINDOW_VALUES."""
        raster = self.mapping.raster
        bounds, strips = self._locate_cells(tile)
        window = bounds.add_halo(WINDOW_HALO).intersect(raster.extent) if bounds else None
        if window and math.prod(window.shape) * len(raster.bands) > MAX_WINDOW_VALUES and max(tile.shape) > 1:
            halves = [self.sample_tile(half) for half in _bisect_tile(tile)]
            return np.concatenate(halves, axis=1 if tile.height > tile.width else 2)
        result = np.full((len(raster.bands), *tile.shape), self.fill_value)
        if window:
            pixels = np.ascontiguousarray(self.read(window)).reshape(-1, *window.shape)
            for strip, positions in strips:
                self.kernel(pixels, window.row, window.col, positions, result, strip.row - tile.row)
        return result

    def _locate_cells(self, tile: Tile) -> tuple[Tile | None, Iterator[tuple[Tile, Array]]]:
        """Return the pixels that bound `tile`, and its strips with their positions. A strip fits in the CPU cache."""
        if self.kernel is _gather_with_numpy:
            rows, cols = np.mgrid[tile.slices]
            positions = transform_exactly(self.mapping, rows, cols, self.kind)
        else:
            lattice = PositionLattice.build(self.mapping, self._list_points(tile), self.kind)
            if bounds := lattice.find_bounds():
                strips = tile.split(SQUARE_SIZE // 2, tile.col + tile.width)
                return bounds, ((strip, lattice.interpolate(self._list_points(strip))) for strip in strips)
            positions = lattice.interpolate(lattice.tile)
        finite_positions = positions[:, np.isfinite(positions).all(axis=0)]
        return Tile.from_positions(*finite_positions) if finite_positions.size else None, iter([(tile, positions)])

    def _list_points(self, cells: Tile) -> Tile:
        """Return the indices of the positions that `cells` need: corners have one more row and column."""
        return cells._replace(height=cells.height + 1, width=cells.width + 1) if self.kind == "corner" else cells


def sample_nearest(mapping: PixelMapping, read: TileReader, fill_value: np.generic) -> Iterator[tuple[Tile, Array]]:
    """Yield tiles of the pixel under each cell's exactly transformed centre, or `fill_value` where there is none."""
    if mapping.is_aligned():
        row_offset, col_offset = mapping.to_source(np.zeros(1), np.zeros(1))[:, 0].round().astype(int).tolist()
        return _map_tiles(partial(_copy_tile, mapping, read, fill_value, row_offset, col_offset), mapping)
    is_small = mapping.grid.size * len(mapping.raster.bands) <= MAX_UNCOMPILED_CELLS
    return Sampler(mapping, read, _gather_with_numpy if is_small else gather_nearest, fill_value, "pixel").sample_grid()


def _copy_tile(
    mapping: PixelMapping, read: TileReader, fill_value: np.generic, row_offset: int, col_offset: int, tile: Tile
) -> Array:
    pixels = tile._replace(row=tile.row + row_offset, col=tile.col + col_offset)
    window = pixels.intersect(mapping.raster.extent)
    if window == pixels:
        return read(window).reshape(-1, *tile.shape).astype(fill_value.dtype, copy=False)
    result = np.full((len(mapping.raster.bands), *tile.shape), fill_value)
    if window:
        result[:, *window.get_slices_in(pixels)] = read(window)
    return result


def _gather_with_numpy(pixels: Array, top: int, left: int, positions: Array, result: Array, first_row: int) -> None:
    rows = positions[0] - top
    cols = positions[1] - left
    is_inside = (rows >= 0) & (rows < pixels.shape[1]) & (cols >= 0) & (cols < pixels.shape[2])
    strip = result[:, first_row : first_row + len(rows)]
    strip[:, is_inside] = pixels[:, rows[is_inside].astype(int), cols[is_inside].astype(int)]


def _bisect_tile(tile: Tile) -> tuple[Tile, Tile]:
    """Split `tile` across its longer side."""
    if tile.height > tile.width:
        half = tile.height // 2
        return tile._replace(height=half), tile._replace(row=tile.row + half, height=tile.height - half)
    half = tile.width // 2
    return tile._replace(width=half), tile._replace(col=tile.col + half, width=tile.width - half)


def _map_tiles(compute_tile: Callable[[Tile], Array], mapping: PixelMapping) -> Iterator[tuple[Tile, Array]]:
    tiles = mapping.grid.extent.split(*_choose_tile_shape(mapping))
    return zip(tiles, run_tasks(compute_tile, tiles, "Resampling"), strict=True)


def _choose_tile_shape(mapping: PixelMapping) -> tuple[int, int]:
    """Return a large shape, because each read opens the file and decodes the blocks that the window's edges cross."""
    if tile_size := get_execution().tile:
        return tile_size, tile_size
    raster = mapping.raster
    cells_per_pixel = mapping.compute_cells_per_pixel()
    max_values = MAX_WINDOW_VALUES / len(raster.bands)
    cell_count = min(
        MAX_TILE_CELLS,
        max_values,
        min(MAX_TILE_PIXELS, max_values) * cells_per_pixel,
        max(mapping.grid.size / MIN_TASK_COUNT, (2 * BLOCK_SIZE) ** 2),
    )
    exponent = int(math.log2(max(cell_count, 1)))
    height = 2 ** (exponent // 2)
    # A read of a striped file decodes whole rows, however narrow it is.
    if raster.block_shape[1] >= raster.shape[1] > 2 * height / math.sqrt(max(cells_per_pixel, 1e-12)):
        height = max(height // 4, min(height, BLOCK_SIZE))
    return height, 2**exponent // height
