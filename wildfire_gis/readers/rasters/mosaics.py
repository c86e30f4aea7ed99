"""Virtual mosaics: tiles on one pixel lattice, joined as one Raster without reading pixels."""

from dataclasses import replace

import numpy as np
from affine import Affine

from wildfire_gis.errors import InputError
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.pixels import Raster

MAX_CORNER_ERROR = 0.02  # of a pixel: rounding in a file's coordinates
MAX_OVERLAP_FRACTION = 0.8  # files that overlap by a larger fraction are different maps of one area, not tiles


def locate_raster(raster: Raster, reference: Raster) -> Tile:
    """Return the extent of `raster` in the pixels of `reference`. Raise InputError if their lattices differ."""
    height, width = raster.shape
    map_corners = [raster.transform @ corner for corner in ((0, 0), (width, 0), (0, height))]
    corners = np.array([~reference.transform @ corner for corner in map_corners])
    col, row = map(int, corners[0].round())
    if not raster.crs.equals(reference.crs, ignore_axis_order=True):
        problem = f"its CRS is {raster.crs.name}, not {reference.crs.name}"
    elif np.abs(corners - [(col, row), (col + width, row), (col, row + height)]).max() > MAX_CORNER_ERROR:
        problem = "its pixels have another size or are shifted"
    else:
        return Tile(row, col, height, width)
    raise InputError(
        f"{raster.label} is not on the same grid as {reference.label}: {problem}. The files of a layer must line up. "
        "Narrow the path, or resample each with the same options: "
        "`wildfire-gis convert FILE OUTPUT --crs CRS --resolution SIZE`."
    )


def join_tiles(tiles: list[Raster]) -> Raster:
    """Return the mosaic of `tiles`. Gaps between them are nodata."""
    reference = tiles[0]
    if len(tiles) == 1:
        return reference
    extents = [locate_raster(tile, reference) for tile in tiles]
    _check_overlaps(tiles, extents)
    _check_same_bands(tiles)
    top = min(extent.row for extent in extents)
    left = min(extent.col for extent in extents)
    extents = [extent._replace(row=extent.row - top, col=extent.col - left) for extent in extents]
    height = max(extent.row + extent.height for extent in extents)
    width = max(extent.col + extent.width for extent in extents)
    bands = []
    for band_index, band in enumerate(reference.bands):
        sources = tuple(
            replace(tile.bands[band_index].sources[0], extent=extent)
            for tile, extent in zip(tiles, extents, strict=True)
        )
        bands.append(replace(band, sources=sources))
    transform = reference.transform @ Affine.translation(left, top)
    return promote_dtype(replace(reference, bands=tuple(bands), transform=transform, shape=(height, width)), tiles)


def _check_same_bands(tiles: list[Raster]) -> None:
    """Raise InputError if `tiles` differ in band count, scale, offset, units or dates."""
    reference = tiles[0]
    for tile in tiles:
        if [(band.scale, band.offset) for band in tile.bands] != [
            (band.scale, band.offset) for band in reference.bands
        ]:
            raise InputError(f"{tile.label} and {reference.label} differ in bands, scale or offset. Tiles must match.")
    for bands in zip(*(tile.bands for tile in tiles), strict=True):
        check_same_units([(tile.label, band.units) for tile, band in zip(tiles, bands, strict=True)])
        dates = {str(band.date) for band in bands if band.date}
        if len(dates) > 1:
            raise InputError(f"The tiles beside {reference.label} differ in date: {sorted(dates)}. Narrow the path.")


def check_same_units(labelled_units: list[tuple[str, str]]) -> None:
    """Refuse files of one layer that state different units. Each item is a file's label and its units."""
    label_by_units = {units: label for label, units in labelled_units if units}
    if len(label_by_units) > 1:
        conflict = ", but ".join(f"{label} is in {units}" for units, label in label_by_units.items())
        raise InputError(f"{conflict}. The files of a layer must hold one quantity. Narrow the path.")


def promote_dtype(joined: Raster, parts: list[Raster]) -> Raster:
    """Return `joined` with a dtype that represents all `parts`, and a nodata value that is valid data in none."""
    dtype = np.result_type(*{part.dtype for part in parts}).name
    has_common_nodata = len({str(part.nodata) for part in parts}) == 1  # as text, so that NaN equals NaN
    return replace(joined, dtype=dtype, nodata=joined.nodata if has_common_nodata else None).with_nodata()


def _check_overlaps(tiles: list[Raster], extents: list[Tile]) -> None:
    windows = np.array([extent.window for extent in extents], dtype=float)
    starts = windows[:, :, 0]
    stops = windows[:, :, 1]
    areas = (stops - starts).prod(axis=1)
    for index in range(len(tiles) - 1):
        later = slice(index + 1, None)
        overlap_shapes = np.minimum(stops[later], stops[index]) - np.maximum(starts[later], starts[index])
        overlap_fractions = overlap_shapes.clip(min=0).prod(axis=1) / np.maximum(areas[later], areas[index])
        if overlap_fractions.max() > MAX_OVERLAP_FRACTION:
            other = tiles[later][overlap_fractions.argmax()]
            raise InputError(
                f"{tiles[index].label} and {other.label} overlap by {overlap_fractions.max():.0%}, so they are not "
                "tiles of one map; nor are they on the same grid, as months must be. Narrow the path."
            )
