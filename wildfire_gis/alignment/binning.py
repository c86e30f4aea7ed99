"""Sum a source raster into grid cells by area, reading each block once and in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wildfire_gis.alignment.footprints import FootprintMapper, Footprints
from wildfire_gis.alignment.kernels import accumulate_pixels, accumulate_points
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.arrays import Array
from wildfire_gis.executor import get_execution, run_tasks
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster

# Limits on the side of a chunk, the unit of source pixels that is accumulated in one kernel call.
MAX_CHUNK_PIXELS = 2048
MAX_CHUNK_CELLS = 384
OUTPUT_TILE_SIZE = 256
MAX_TILE_VALUES = 2**22  # cells times bands in a chunk or an output tile
MAX_READ_VALUES = 2**23  # pixels or cells, times bands, in one read of subdivided pixels
type ChannelSums = dict[int, Array]  # channel: its sums in the cells of a tile, as [row, col, ...]


@dataclass(frozen=True)
class PixelBlock:
    """Source pixels, and their footprints on a tile of the grid."""

    pixels: Array  # [band, row, col], or [row, col] of class codes
    row_weights: Array
    footprints: Footprints
    cells: Tile

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    def accumulate(self, channels: Array | None, sums: Array) -> None:
        """Add the pixels to `sums[row, col, channel]`. See `kernels.accumulate_pixels` for `channels`."""
        pixels = self.pixels.reshape(-1, *self.pixels.shape[-2:])
        footprints = self.footprints
        step = footprints.step
        origin = np.array([self.cells.row, self.cells.col])[:, None, None]
        # Rounding makes the subtraction exact, so that the result does not depend on the tiling.
        lattice = np.round(footprints.lattice * 2**24) / 2**24 - origin
        row_offset, col_offset = footprints.pixels.row % step, footprints.pixels.col % step
        accumulate_pixels(
            pixels, channels, self.row_weights, lattice, footprints.is_discontinuous, step, row_offset, col_offset, sums
        )
        if footprints.is_discontinuous.any():
            indices, fractions = footprints.locate_samples(self.cells)
            accumulate_points(pixels, channels, indices, fractions * self.row_weights[indices[:, 0]], sums)


@dataclass(frozen=True)
class BinningTask:
    mapper: FootprintMapper
    row_weights: Array  # for the rows of `window`
    window: Tile  # the pixels of one read
    chunks: list[tuple[Tile, Tile]]  # the parts of `window`, each with the cells that it overlaps


type TileReader = Callable[[Tile], Array]
type BlockAccumulator = Callable[[PixelBlock], ChannelSums]


def bin_raster(
    raster: Raster,
    grid: Grid,
    read: TileReader,
    accumulate: BlockAccumulator,
    label: str,
    *,
    totals: bool = False,
    combine: np.ufunc = np.add,
) -> Iterator[tuple[Tile, ChannelSums]]:
    """Yield each tile of `grid` that `raster` overlaps, as soon as its sums are complete.

    A pixel's weight is proportional to its ground area or, with `totals`, is 1. `label` names the progress bar.
    `combine` merges the results of two blocks in one cell: `np.add`, or `np.fmax` for maxima.
    """
    tile_size = _round_to_power_of_two(min(OUTPUT_TILE_SIZE, math.sqrt(MAX_TILE_VALUES / len(raster.bands))))
    tasks = _plan_tasks(raster, grid, totals=totals)
    last_task_indices = {
        tile: task_index
        for task_index, task in enumerate(tasks)
        for _, cells in task.chunks
        for tile in _list_output_tiles(cells, grid, tile_size)
    }
    pending_tiles: dict[Tile, ChannelSums] = {}
    for task_index, results in enumerate(run_tasks(partial(_run_task, read, accumulate), tasks, label)):
        for cells, sums in results:
            for tile in _list_output_tiles(cells, grid, tile_size):
                _add_sums(pending_tiles.setdefault(tile, {}), tile, sums, cells, combine)
        completed_tiles = [tile for tile in pending_tiles if last_task_indices[tile] == task_index]
        for tile in completed_tiles:
            if tile_sums := pending_tiles.pop(tile):
                yield tile, tile_sums


def _round_to_power_of_two(size: float) -> int:
    return 2 ** max(0, round(math.log2(size)))


def _list_output_tiles(cells: Tile, grid: Grid, size: int) -> list[Tile]:
    corners = [(part.row // size * size, part.col // size * size) for part in cells.split(size, size)]
    return [Tile(row, col, min(size, grid.height - row), min(size, grid.width - col)) for row, col in corners]


def _add_sums(tile_sums: ChannelSums, tile: Tile, chunk_sums: ChannelSums, cells: Tile, combine: np.ufunc) -> None:
    """Add `chunk_sums`, which cover `cells`, to `tile_sums`, which cover `tile`."""
    overlap = tile.intersect(cells)
    assert overlap is not None
    initial_value = np.nan if combine.identity is None else combine.identity
    for channel, values in chunk_sums.items():
        if channel not in tile_sums:
            tile_sums[channel] = np.full(tile.shape + values.shape[2:], initial_value, dtype=values.dtype)
        target = tile_sums[channel][overlap.get_slices_in(tile)]
        combine(target, values[overlap.get_slices_in(cells)], out=target)


def _plan_tasks(raster: Raster, grid: Grid, *, totals: bool) -> list[BinningTask]:
    mapping = PixelMapping(raster, grid).subdivide_pixels(totals=totals)
    step = mapping.compute_lattice_step()
    max_edge = mapping.compute_max_edge(step)
    pixel_side_cells = np.abs(mapping.footprint).max()
    sample_count = int(np.clip(math.ceil(8 * pixel_side_cells), 2, 512))
    row_weights = _compute_row_weights(mapping, totals=totals)
    max_chunk_cells = min(MAX_CHUNK_CELLS, math.sqrt(MAX_TILE_VALUES / len(raster.bands)))
    max_chunk_size = min(MAX_CHUNK_PIXELS / math.sqrt(len(raster.bands)), max_chunk_cells / pixel_side_cells)
    chunk_size = get_execution().tile or _round_to_power_of_two(max_chunk_size)
    window_height, window_width = _choose_window_shape(mapping, chunk_size)
    chunk_height = window_height if window_height <= 2 * chunk_size else chunk_size
    tasks = []
    for overlap_mapping, overlap in mapping.overlaps:
        mapper = FootprintMapper(overlap_mapping, step, max_edge, sample_count)
        for window in overlap.split(window_height, window_width):
            chunks = [(chunk, mapper.find_cells(chunk)) for chunk in window.split(chunk_height, chunk_size)]
            chunks_on_grid = [(chunk, cells) for chunk, cells in chunks if cells]
            if chunks_on_grid:
                tasks.append(BinningTask(mapper, row_weights[window.slices[0]], window, chunks_on_grid))
    return tasks


def _choose_window_shape(mapping: PixelMapping, chunk_size: int) -> tuple[int, int]:
    """Return the shape of one read, in whole file blocks so that none is decoded twice.

    The blocks of a striped file span its full width.
    """
    band_count = len(mapping.raster.bands)
    values_per_pixel = band_count * max(mapping.compute_cells_per_pixel(), 1 / mapping.subdivisions**2)
    block_height, block_width = mapping.raster.block_shape
    if mapping.subdivisions == 1:
        width = math.ceil(chunk_size / block_width) * block_width
        height = max(1, min(chunk_size, 4 * chunk_size * chunk_size // width))
        if block_height <= MAX_CHUNK_PIXELS:
            height = math.ceil(height / block_height) * block_height
        if band_count == 1 or height * width * values_per_pixel <= 2 * MAX_READ_VALUES:
            return height, width
    if band_count == 1:
        return chunk_size, chunk_size
    # A read of a series may decode every step in full, so it covers as many chunks as the memory limit allows.
    size = chunk_size * max(1, round(math.sqrt(MAX_READ_VALUES / values_per_pixel) / chunk_size))
    return size, size


def _compute_row_weights(mapping: PixelMapping, *, totals: bool) -> Array:
    """Return a weight for each row of subdivided pixels. With `totals`, the subdivisions of a pixel add up to 1."""
    row_count = mapping.extent.height
    subdivisions = mapping.subdivisions
    if not replace(mapping, subdivisions=1).has_unequal_rows():
        return np.broadcast_to(1 / subdivisions**2 if totals else 1.0, row_count)
    areas = np.maximum(np.nan_to_num(mapping.compute_row_areas(np.arange(row_count))), 1e-30)
    if not totals:
        return areas / areas.max()
    areas = areas.reshape(-1, subdivisions)
    return (areas / areas.sum(axis=1, keepdims=True) / subdivisions).ravel()


def _run_task(read: TileReader, accumulate: BlockAccumulator, task: BinningTask) -> list[tuple[Tile, ChannelSums]]:
    subdivisions = task.mapper.mapping.subdivisions
    rows, cols = (np.arange(start, stop) // subdivisions for start, stop in task.window.window)
    source_window = Tile.from_positions(rows, cols)
    pixels = read(source_window)
    results = []
    for chunk, cells in task.chunks:
        row_slice, col_slice = chunk.get_slices_in(task.window)
        if subdivisions > 1:
            chunk_rows = pixels.take(rows[row_slice] - source_window.row, axis=-2)
            chunk_pixels = chunk_rows.take(cols[col_slice] - source_window.col, axis=-1)
        else:
            chunk_pixels = np.ascontiguousarray(pixels[..., row_slice, col_slice])
        block = PixelBlock(chunk_pixels, task.row_weights[row_slice].copy(), task.mapper.map_pixels(chunk), cells)
        results.append((cells, accumulate(block)))
    return results
