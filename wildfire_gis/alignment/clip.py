"""Clip to polygons: by the centres of cells or, for totals and probabilities, by exact area."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine

from wildfire_gis.alignment.band_math import get_band_kinds, iter_float_tiles
from wildfire_gis.alignment.binning import TileReader
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.polygons import compute_coverage, unite_polygons
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster

ADDITIVE_KINDS = {"total", "probability"}


@dataclass(frozen=True)
class ClipArea:
    """The union of polygons, with x as the fractional column of a grid and y as its fractional row."""

    geometry: shapely.Geometry

    @classmethod
    def from_polygons(cls, polygons: gpd.GeoDataFrame, grid: Grid) -> Self:
        geometry = unite_polygons(polygons, grid)
        if not shapely.intersection(geometry, shapely.box(0, 0, grid.width, grid.height)).area:
            raise InputError("The polygons of --clip do not overlap the grid. Check their CRS, and the bounds.")
        shapely.prepare(geometry)
        return cls(geometry)

    def contains_points(self, rows: Array, cols: Array) -> Array:
        return np.asarray(shapely.intersects_xy(self.geometry, cols, rows))

    def compute_fractions(self, tile: Tile) -> Array:
        """Return the fraction of each cell of `tile` that is inside."""
        return compute_coverage(self.geometry, tile)


def build_pixel_weigher(polygons: gpd.GeoDataFrame, raster: Raster, grid: Grid) -> TileReader | None:
    """Return a reader of the fraction of each pixel inside `polygons`, if pixels are smaller than the cells."""
    transform = raster.transform
    is_north_up = not (transform.b or transform.d) and transform.a > 0 > transform.e
    if is_north_up and PixelMapping(raster, grid).compute_cells_per_pixel() < 1:
        return partial(_compute_pixel_fractions, polygons, raster)
    return None


def _compute_pixel_fractions(polygons: gpd.GeoDataFrame, raster: Raster, window: Tile) -> Array:
    transform = raster.transform @ Affine.translation(window.col, window.row)
    grid = Grid.from_transform(transform, window.shape, crs=raster.crs)
    return compute_coverage(unite_polygons(polygons, grid), grid.extent)


def clip_raster(raster: TiledRaster, area: ClipArea, *, has_weighted_pixels: bool) -> TiledRaster:
    """Keep the cells whose centre is in `area`, and the part of each total or probability that is in it.

    With `has_weighted_pixels`, totals and probabilities were clipped before resampling, and are left as they are.
    """
    kinds = get_band_kinds(raster.metadata)
    if ADDITIVE_KINDS.isdisjoint(kinds):
        return replace(raster, tiles=_mask_tiles(raster, area))
    tiles = _weight_tiles(raster, area, kinds, has_weighted_pixels=has_weighted_pixels)
    return TiledRaster(raster.grid, replace(raster.metadata, dtype="float32", nodata=math.nan), tiles)


def _mask_centres(area: ClipArea, tile: Tile, fractions: Array) -> Array:
    """Return a mask of the cells whose centre is in `area`. Only cells on its boundary need a point test."""
    is_inside = fractions == 1
    rows, cols = np.nonzero((fractions > 0) & ~is_inside)
    is_inside[rows, cols] = area.contains_points(tile.row + rows + 0.5, tile.col + cols + 0.5)
    return np.asarray(is_inside)


def _mask_tiles(raster: TiledRaster, area: ClipArea) -> Iterator[tuple[Tile, Array]]:
    metadata = raster.metadata
    for tile, values in raster.tiles:
        is_inside = _mask_centres(area, tile, area.compute_fractions(tile))
        yield tile, np.where(is_inside, values, np.array(metadata.nodata, metadata.dtype))


def _weight_tiles(
    raster: TiledRaster, area: ClipArea, kinds: list[str | None], *, has_weighted_pixels: bool
) -> Iterator[tuple[Tile, Array]]:
    for tile, values in iter_float_tiles(raster):
        fractions = area.compute_fractions(tile)
        is_inside = _mask_centres(area, tile, fractions)
        for band, kind in zip(values, kinds, strict=True):
            if kind not in ADDITIVE_KINDS:
                band[~is_inside] = np.nan
            elif not has_weighted_pixels:
                band[:] = band * fractions if kind == "total" else 1 - (1 - band) ** fractions
                band[fractions == 0] = np.nan
        yield tile, values.astype(np.float32)
