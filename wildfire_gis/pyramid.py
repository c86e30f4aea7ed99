"""The compressed blocks of a raster and of its overviews, encoded on threads while the tiles are still arriving."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from compression import zstd
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from typing import IO, NamedTuple

import deflate
import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.grid import Tile
from wildfire_gis.tiff_layout import Image

BLOCK_SIZE = 128  # small, so that reading a tile's halo decodes little else
MAX_OVERVIEW_SIZE = 512  # the longer side of the smallest overview
MAX_JOB_VALUES = 2**20
RECOMPRESSION_RATIO = 12


def _compress_deflate(block: Array) -> bytes:
    compressed = deflate.zlib_compress(block, 1)
    # On very repetitive data, the fastest level is far from the best size, and a higher one costs little.
    if len(compressed) * RECOMPRESSION_RATIO < block.nbytes:
        compressed = deflate.zlib_compress(block, 4)
    return bytes(compressed)


COMPRESSORS: dict[str, Callable[[Array], bytes]] = {
    "deflate": _compress_deflate,
    "zstd": partial(zstd.compress, level=1),
}


class _EncodedTile(NamedTuple):
    blocks: list[bytes]  # ordered by band, row and column
    overview: Array | None
    extremes: list[float]


@dataclass(frozen=True)
class BlockEncoder:
    """Compresses tiles of whole blocks, and reduces them for the next overview."""

    dtype: np.dtype
    nodata: float
    is_averaged: bool  # otherwise, an overview takes one of every four cells
    compress: str

    def encode_blank_block(self) -> bytes:
        return COMPRESSORS[self.compress](np.full(BLOCK_SIZE**2, self.nodata, self.dtype))

    def encode_tile(self, values: Array, *, has_overview: bool, find_extremes: bool) -> _EncodedTile:
        padded = self._pad_to_multiple(values, BLOCK_SIZE)
        band_count, height, width = padded.shape
        blocks = padded.reshape(band_count, height // BLOCK_SIZE, BLOCK_SIZE, width // BLOCK_SIZE, BLOCK_SIZE)
        blocks = np.ascontiguousarray(blocks.swapaxes(2, 3)).reshape(-1, BLOCK_SIZE**2)
        # Uniform blocks, such as those outside the data, are common, and equal ones are compressed only once.
        bits = blocks.view(f"u{self.dtype.itemsize}")
        uniform_blocks: dict[int, bytes] = {}
        compressed_blocks = []
        for block, low, high in zip(blocks, bits.min(axis=1).tolist(), bits.max(axis=1).tolist(), strict=True):
            if low == high and low not in uniform_blocks:
                uniform_blocks[low] = COMPRESSORS[self.compress](block)
            compressed_blocks.append(uniform_blocks[low] if low == high else COMPRESSORS[self.compress](block))
        overview = self._reduce_by_two(values) if has_overview else None
        return _EncodedTile(compressed_blocks, overview, self._find_extremes(values) if find_extremes else [])

    def _pad_to_multiple(self, values: Array, size: int) -> Array:
        padding = [(0, 0), *((0, -length % size) for length in values.shape[1:])]
        return np.pad(values, padding, constant_values=self.nodata) if np.any(padding) else values

    def _find_extremes(self, values: Array) -> list[float]:
        extremes = [ufunc.reduce(values, axis=None) for ufunc in (np.fmin, np.fmax)]
        if self.nodata not in extremes:
            return [float(extreme) for extreme in extremes]
        valid_values = values[values != self.nodata]
        return self._find_extremes(valid_values) if valid_values.size else []

    def _reduce_by_two(self, values: Array) -> Array:
        if not self.is_averaged:
            return values[:, ::2, ::2].copy()
        values = self._pad_to_multiple(values, 2)
        is_missing = np.isnan(values) if math.isnan(self.nodata) else values == self.nodata
        numbers = values.astype(np.result_type(self.dtype, np.float32))
        np.copyto(numbers, 0, where=is_missing)
        counts = 4 - _add_quadrants(is_missing.view(np.uint8))
        with np.errstate(invalid="ignore", over="ignore"):
            means = _add_quadrants(numbers) / counts
        np.copyto(means, self.nodata, where=counts == 0)
        return (means if self.dtype.kind == "f" else np.floor(means + 0.5)).astype(self.dtype, copy=False)


def _add_quadrants(values: Array) -> Array:
    row_sums = values[:, ::2] + values[:, 1::2]
    return row_sums[:, :, ::2] + row_sums[:, :, 1::2]


class _Level:
    """One resolution, and the locations of its data in the spool file."""

    def __init__(self, shape: tuple[int, int], band_count: int) -> None:
        self.extent = Tile(0, 0, *shape)
        block_counts = (band_count, *(math.ceil(size / BLOCK_SIZE) for size in shape))
        self.block_offsets = np.full(block_counts, -1)  # -1 if the block was never written
        self.block_sizes = np.zeros(block_counts, dtype=np.int64)
        self.fragments: dict[Tile, list[tuple[Tile, int]]] = defaultdict(list)  # per region: raw tiles and offsets


class Pyramid:
    """Collects tiles in any order and of any shape. Each cell may be written once.

    Whole blocks are compressed at once. Other parts wait uncompressed in `spool` until `finish` is called.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        band_count: int,
        encoder: BlockEncoder,
        spool: IO[bytes],
        pool: Executor,
        threads: int,
    ) -> None:
        self.extremes: list[float] = []  # the least and greatest value of each part
        self._band_count = band_count
        self._encoder = encoder
        self._spool = spool
        self._pool = pool
        self._max_pending = threads + 1
        self._pending: deque[tuple[int, Tile, Future[_EncodedTile]]] = deque()
        self._levels = [_Level(shape, band_count)]
        while max(shape) > MAX_OVERVIEW_SIZE:
            shape = (math.ceil(shape[0] / 2), math.ceil(shape[1] / 2))
            self._levels.append(_Level(shape, band_count))
        self._job_size = BLOCK_SIZE * 2 ** max(0, int(math.log2(math.sqrt(MAX_JOB_VALUES / band_count) / BLOCK_SIZE)))

    def write_tile(self, tile: Tile, values: Array) -> None:
        values = values.reshape(self._band_count, *tile.shape)
        for part in tile.split(self._job_size, self._job_size):
            # A copy, because the caller may reuse `values` before the job has run.
            self._add_tile(0, part, values[:, *part.get_slices_in(tile)].astype(self._encoder.dtype, order="C"))
            self._collect_results(self._max_pending)

    def finish(self) -> list[Image]:
        """Encode the remaining parts, and return the images from full resolution down."""
        for level_index, level in enumerate(self._levels):
            self._collect_results(0)
            for region, fragments in level.fragments.items():
                self._encode_fragments(level_index, region, fragments)
                self._collect_results(self._max_pending)
        self._collect_results(0)
        blank_block = self._encoder.encode_blank_block()
        for level in self._levels:
            is_blank = level.block_offsets < 0
            level.block_offsets[is_blank] = self._append_bytes(blank_block)
            level.block_sizes[is_blank] = len(blank_block)
        return [
            Image(level.extent.shape, level.block_sizes.ravel(), self._read_blocks(level)) for level in self._levels
        ]

    def _add_tile(self, level_index: int, tile: Tile, values: Array) -> None:
        level = self._levels[level_index]
        has_whole_blocks = all(
            start % BLOCK_SIZE == 0 and (stop % BLOCK_SIZE == 0 or stop == size)
            for (start, stop), size in zip(tile.window, level.extent.shape, strict=True)
        )
        if has_whole_blocks:
            self._submit_tile(level_index, tile, values)
            return
        # Halving keeps a tile inside one region, because the job size is the block size times a power of two.
        row, col = (start // self._job_size * self._job_size for start, _ in tile.window)
        region = level.extent.intersect(Tile(row, col, self._job_size, self._job_size))
        assert region is not None
        level.fragments[region].append((tile, self._append_bytes(values.tobytes())))

    def _encode_fragments(self, level_index: int, region: Tile, fragments: list[tuple[Tile, int]]) -> None:
        """Encode the blocks of `region` that `fragments` touch. Its other blocks may have been encoded already."""
        dtype = self._encoder.dtype
        values = np.full((self._band_count, *region.shape), self._encoder.nodata, dtype)
        for tile, offset in fragments:
            data = self._read_bytes(offset, self._band_count * tile.height * tile.width * dtype.itemsize)
            values[:, *tile.get_slices_in(region)] = np.frombuffer(data, dtype).reshape(-1, *tile.shape)
        blocks = region.split(BLOCK_SIZE, BLOCK_SIZE)
        touched_blocks = [block for block in blocks if any(block.intersect(tile) for tile, _ in fragments)]
        for part in [region] if touched_blocks == blocks else touched_blocks:
            self._submit_tile(level_index, part, values[:, *part.get_slices_in(region)])

    def _submit_tile(self, level_index: int, tile: Tile, values: Array) -> None:
        has_overview = level_index + 1 < len(self._levels)
        future = self._pool.submit(
            self._encoder.encode_tile, values, has_overview=has_overview, find_extremes=level_index == 0
        )
        self._pending.append((level_index, tile, future))

    def _collect_results(self, max_pending: int) -> None:
        while len(self._pending) > max_pending:
            level_index, tile, future = self._pending.popleft()
            blocks, overview, extremes = future.result()
            self.extremes += extremes
            level = self._levels[level_index]
            rows, cols = (slice(start // BLOCK_SIZE, math.ceil(stop / BLOCK_SIZE)) for start, stop in tile.window)
            sizes = np.array([len(block) for block in blocks])
            offsets = self._append_bytes(b"".join(blocks)) + np.cumsum(sizes) - sizes
            level.block_sizes[:, rows, cols].flat = sizes
            level.block_offsets[:, rows, cols].flat = offsets
            if overview is not None:
                self._add_tile(level_index + 1, Tile(tile.row // 2, tile.col // 2, *overview.shape[1:]), overview)

    def _append_bytes(self, data: bytes) -> int:
        offset = self._spool.seek(0, os.SEEK_END)
        self._spool.write(data)
        return offset

    def _read_bytes(self, offset: int, size: int) -> bytes:
        self._spool.seek(offset)
        return self._spool.read(size)

    def _read_blocks(self, level: _Level) -> Iterator[bytes]:
        return map(
            self._read_bytes, level.block_offsets.ravel().tolist(), level.block_sizes.ravel().tolist(), strict=True
        )
