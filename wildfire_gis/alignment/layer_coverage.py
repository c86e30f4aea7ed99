"""The fraction of each cell in which a layer has data, for use as the region."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely

from wildfire_gis.alignment.classes import compute_class_fractions, compute_majority_class
from wildfire_gis.alignment.continuous import resample_raster
from wildfire_gis.alignment.layers import KINDS, Layer, LayerSource, align_layer
from wildfire_gis.alignment.pixel_mapping import OVERLAP_TOLERANCE, PixelMapping
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.weather.climatology import YearRange

CLASS_REDUCERS = {"classes": compute_class_fractions, "majority": compute_majority_class}


def align_layer_with_coverage(
    layer: Layer, grid: Grid, years: YearRange | None = None
) -> tuple[TiledRaster, TiledRaster]:
    """Return the result of `align_layer`, and the fraction of each cell under pixels that have data in every band.

    A class raster is read once for both.
    """
    source = LayerSource(layer, is_predictor=True, years=years)
    metadata = RasterMetadata(("Coverage",), "continuous", "Layer coverage", "share of cell")
    if not source.is_raster:  # distance, density and polygon classes are defined everywhere
        return align_layer(layer, grid), TiledRaster(grid, metadata, [(grid.extent, np.ones(grid.shape, np.float32))])
    raster = source.raster
    kind = source.require_kind()
    if kind in CLASS_REDUCERS:
        class_areas = source.measure_classes(grid)
        aligned = CLASS_REDUCERS[kind](class_areas)
        valid_fractions = class_areas.iter_valid_fractions()
    else:
        aligned = KINDS[kind](source, grid)
        valid_fractions = _iter_valid_fractions(raster, grid)
    # `valid_fractions` are relative to the part of each cell that is inside the raster's extent.
    mapping = PixelMapping(raster, grid)
    tiles = ((tile, valid * _compute_extent_fractions(mapping, tile, valid > 0)) for tile, valid in valid_fractions)
    return source.finish_layer(aligned, kind), TiledRaster(grid, metadata, tiles)


def _iter_valid_fractions(raster: Raster, grid: Grid) -> Iterator[tuple[Tile, Array]]:
    for tile, means in resample_raster(raster, grid, "mean", read=partial(_read_valid_mask, raster)).tiles:
        yield tile, np.nan_to_num(means[0])


def _read_valid_mask(raster: Raster, tile: Tile) -> Array:
    """Return, in every band, 1 where all bands have data and 0 elsewhere."""
    values = raster.read(tile)
    return np.broadcast_to(~np.isnan(values).any(axis=0), values.shape).astype(np.float32)


def _compute_extent_fractions(mapping: PixelMapping, tile: Tile, has_data: Array) -> Array:
    """Return the fraction of each cell that is inside the raster's extent, or 1 where `has_data` is false."""
    height, width = mapping.raster.shape
    if mapping.raster.crs.is_geographic and abs(mapping.raster.transform.a) * width > 359.99:
        # A global raster has no east or west edge, and a cell across its seam is not a simple polygon.
        return np.ones(tile.shape, np.float32)
    (top, bottom), (left, right) = tile.window
    positions = np.moveaxis(mapping.to_source(*np.mgrid[top : bottom + 1, left : right + 1]), 0, -1)
    # [row, col, corner, source row or column]
    corners = np.stack([positions[:-1, :-1], positions[:-1, 1:], positions[1:, 1:], positions[1:, :-1]], axis=2)
    is_outside = (corners < -OVERLAP_TOLERANCE) | (corners > np.array([height, width]) + OVERLAP_TOLERANCE)
    crosses_edge = has_data & is_outside.any(axis=(2, 3)) & np.isfinite(corners).all(axis=(2, 3))
    cells = shapely.convex_hull(shapely.polygons(corners[crosses_edge]))
    fractions = np.ones(tile.shape, np.float32)
    fractions[crosses_edge] = shapely.area(shapely.clip_by_rect(cells, 0, 0, height, width)) / shapely.area(cells)
    return fractions
