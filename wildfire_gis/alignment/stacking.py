"""Join the bands of several rasters on one grid."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile

import numpy as np

from wildfire_gis.alignment.band_math import get_band_kinds, get_units_by_band
from wildfire_gis.alignment.tiled_raster import TiledRaster, list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile

UNTITLED = "Values"
type BandPart = tuple[Sequence[int], Callable[[], TiledRaster]]  # output band indices, and a function that gives them


def merge_bands(parts: Sequence[BandPart], grid: Grid, metadata: RasterMetadata) -> Iterator[tuple[Tile, Array]]:
    """Yield tiles of all bands. The parts finish their tiles in different orders, so they are buffered in a file."""
    band_count = len(metadata.bands)
    with TemporaryFile() as buffer:
        # Written, not sparse: a full disk must raise OSError here, not SIGBUS later.
        for _ in range(band_count * grid.height):
            buffer.write(np.full(grid.width, metadata.nodata, metadata.dtype).tobytes())
        buffer.flush()
        merged = np.memmap(buffer, metadata.dtype, mode="r+", shape=(band_count, *grid.shape))
        for indices, build_part in parts:
            part = build_part()
            for tile, values in part.tiles:
                is_missing = values == part.metadata.nodata
                merged[(list(indices), *tile.slices)] = np.where(is_missing, metadata.nodata, values)
        for tile in list_grid_tiles(grid):
            yield tile, np.array(merged[(slice(None), *tile.slices)])


def get_style_quantity(kinds: Sequence[str | None]) -> str:
    """Return `RasterMetadata.quantity`. Overviews of "angle" and "mixed" rasters are not averaged."""
    if set(kinds) == {"angle"}:
        return "angle"
    return "mixed" if {"angle", "classes"} & set(kinds) else "continuous"


def stack_rasters(rasters: Sequence[TiledRaster], names: Sequence[str]) -> TiledRaster:
    """Return the bands of all `rasters`, in order. `names` identify the rasters in the band names."""
    all_metadata = [raster.metadata for raster in rasters]
    kinds = [kind for metadata in all_metadata for kind in get_band_kinds(metadata)]
    units = [band_units for metadata in all_metadata for band_units in get_units_by_band(metadata)]
    # Nodata is compared as text, so that NaN equals NaN.
    has_one_encoding = len({(metadata.dtype, str(float(metadata.nodata))) for metadata in all_metadata}) == 1
    stacked_metadata = RasterMetadata(
        bands=_name_bands(all_metadata, names),
        quantity=get_style_quantity(kinds),
        title=UNTITLED,
        units=units[0],
        dtype=all_metadata[0].dtype if has_one_encoding else "float32",
        nodata=all_metadata[0].nodata if has_one_encoding else math.nan,
        provenance={"band_kinds": kinds, "source": ", ".join(names)},
        band_units=tuple(units) if len(set(units)) > 1 else (),
    )
    parts: list[BandPart] = []
    start = 0
    for raster in rasters:
        stop = start + len(raster.metadata.bands)
        parts.append((range(start, stop), partial(replace, raster)))
        start = stop
    grid = rasters[0].grid
    return TiledRaster(grid, stacked_metadata, merge_bands(parts, grid, stacked_metadata))


def _name_bands(all_metadata: Sequence[RasterMetadata], names: Sequence[str]) -> tuple[str, ...]:
    """Keep distinct dates. Otherwise name each band after its raster, followed by its own name if there are several."""
    band_counts = Counter(band for metadata in all_metadata for band in metadata.bands)
    if all(metadata.time_axis.is_dated for metadata in all_metadata) and max(band_counts.values()) == 1:
        return tuple(band_counts)
    return tuple(
        name if len(metadata.bands) == 1 else f"{name} {band}"
        for metadata, name in zip(all_metadata, names, strict=True)
        for band in metadata.bands
    )
