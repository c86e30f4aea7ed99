"""A raster whose tiles are computed lazily, and the tiling of a grid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from wildfire_gis.arrays import Array
from wildfire_gis.executor import get_execution
from wildfire_gis.geotiff import RasterMetadata, create_geotiff
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.pyramid import BLOCK_SIZE


@dataclass(frozen=True)
class TiledRaster:
    """A grid, its metadata, and tiles that can be iterated once."""

    grid: Grid
    metadata: RasterMetadata
    tiles: Iterable[tuple[Tile, Array]]  # values are [band, row, col]; cells in no tile are nodata

    def with_metadata(self, **changes: Any) -> Self:
        """Return a copy in which `changes` replace fields of `metadata`."""
        return replace(self, metadata=replace(self.metadata, **changes))

    def with_provenance(self, **entries: Any) -> Self:
        """Return a copy with `entries` added to `metadata.provenance`."""
        return self.with_metadata(provenance={**self.metadata.provenance, **entries})

    def write(self, path: Path, *, compress: str = "deflate") -> None:
        threads = get_execution().threads
        with create_geotiff(path, self.grid, self.metadata, threads=threads, compress=compress) as write_tile:
            for tile, values in self.tiles:
                write_tile(tile, values)


def list_grid_tiles(grid: Grid) -> list[Tile]:
    """Split `grid` into tiles for parallel tasks. A small grid gets smaller tiles, so that every thread has work."""
    tile_size = get_execution().tile or (256 if grid.size > 400_000 else 128)
    # With tile boundaries in the middle of the GeoTIFF blocks, a tile's halo needs no extra block to be decoded.
    offset = BLOCK_SIZE // 2
    tiles = Tile(offset, offset, *grid.shape).split(tile_size, tile_size)
    return [tile._replace(row=tile.row - offset, col=tile.col - offset) for tile in tiles]
