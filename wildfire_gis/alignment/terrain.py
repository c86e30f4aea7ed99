"""Elevation, slope and aspect, computed at the source's resolution and then resampled to the grid."""

import math
import re
from dataclasses import dataclass, fields, replace

import numpy as np
import pyproj

from wildfire_gis.alignment.continuous import resample_raster
from wildfire_gis.alignment.footprints import build_lattice
from wildfire_gis.alignment.pixel_mapping import apply_affine
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import WGS84, transform_points
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster

# Aspect is stored as its cosine and sine, which can be averaged: the arithmetic mean of 359 and 1 degrees is 180.
TERRAIN_BANDS = ("elevation", "slope", "northness", "eastness")
LATTICE_SPACING_KM = 20  # between the points at which a pixel's ground size and bearing are measured
METRES_PER_FOOT = 0.3048


@dataclass(frozen=True)
class TerrainRaster(Raster):
    """An elevation raster whose `read` returns TERRAIN_BANDS."""

    def read(self, tile: Tile) -> Array:
        elevation_raster = replace(self, bands=self.bands[:1])
        padded = tile.add_halo(1)
        window = padded.intersect(self.extent)
        assert window is not None
        elevation = np.full(padded.shape, np.nan, dtype=np.float32)
        elevation[window.get_slices_in(padded)] = Raster.read(elevation_raster, window)[0] * self._get_vertical_scale()
        step = self._compute_lattice_step()
        jacobians = self._compute_jacobians(*build_lattice(tile, step))
        return _compute_terrain_bands(elevation, jacobians, step, tile.row % step, tile.col % step)

    def _get_vertical_scale(self) -> float:
        """Return the metres per unit of elevation."""
        return METRES_PER_FOOT if re.search(r"\b(ft|foot|feet)", self.units, re.I) else 1.0

    def _compute_lattice_step(self) -> int:
        height, width = self.shape
        pixels_per_metre = np.abs(self._compute_jacobians(np.array([[height / 2]]), np.array([[width / 2]]))).max()
        return int(np.clip(np.nan_to_num(pixels_per_metre * LATTICE_SPACING_KM * 1000), 1, 256))

    def _compute_jacobians(self, rows: Array, cols: Array) -> Array:
        """Return the pixels per metre of ground at `rows` and `cols`, as [i, j, east or north, column or row]."""

        def compute_lon_lat(row_offset: float, col_offset: float) -> tuple[Array, Array]:
            x, y = apply_affine(self.transform, cols + 0.5 + col_offset, rows + 0.5 + row_offset)
            lon, lat = transform_points(self.crs, WGS84, x, y)
            return lon, lat.clip(-89.999, 89.999)

        origin = compute_lon_lat(0, 0)
        pixel_sides = []  # the metres east and north of one column, and of one row, by finite differences
        for offsets in ((0, 0.01), (0.01, 0)):
            bearing, _, length = pyproj.Geod(ellps="WGS84").inv(*origin, *compute_lon_lat(*offsets))
            pixel_sides.append(100 * length * np.stack([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]))
        (a, b), (c, d) = pixel_sides
        with np.errstate(divide="ignore", invalid="ignore"):
            inverse = np.array([[d, -b], [-c, a]]) / (a * d - b * c)
        return np.moveaxis(inverse, (0, 1), (2, 3)).copy()


def compute_terrain(raster: Raster, grid: Grid) -> TiledRaster:
    """Return elevation in metres, slope in degrees, and the cosine and sine of aspect, which are 0 on flat ground."""
    if len(raster.bands) != 1:
        raise InputError(f"{raster.label} has {len(raster.bands)} bands, but terrain needs one band of elevation.")
    bands = tuple(replace(raster.bands[0], name=name) for name in TERRAIN_BANDS)
    terrain = TerrainRaster(**{field.name: getattr(raster, field.name) for field in fields(raster)})
    return resample_raster(replace(terrain, bands=bands), grid).with_metadata(title="Terrain", units="")


@compile_kernel
def _compute_horn_gradient(elevation: Array, row: int, col: int, row_step: int, col_step: int) -> float:
    """Return Horn's gradient per pixel in direction (`row_step`, `col_step`), one-sided beside nodata."""
    total = 0.0
    total_weight = 0.0
    for offset in (-1, 0, 1):
        y, x = row + offset * col_step, col + offset * row_step
        before = elevation[y - row_step, x - col_step]
        centre = elevation[y, x]
        after = elevation[y + row_step, x + col_step]
        difference = (after - before) / 2
        if math.isnan(difference):
            difference = centre - before if math.isnan(after) else after - centre
        if not math.isnan(difference):
            weight = 2 - abs(offset)
            total += difference * weight
            total_weight += weight
    return total / total_weight if total_weight else 0.0


@compile_kernel
def _compute_terrain_bands(elevation: Array, jacobians: Array, step: int, row_offset: int, col_offset: int) -> Array:
    """Return TERRAIN_BANDS for `elevation`, which has a halo of one pixel.

    `jacobians` are `step` pixels apart, and start `row_offset` rows and `col_offset` columns before the tile.
    """
    bands = np.full((4, elevation.shape[0] - 2, elevation.shape[1] - 2), np.nan, dtype=np.float32)
    for row in range(bands.shape[1]):
        i = (row_offset + row) // step
        row_fraction = (row_offset + row) % step / step
        row_jacobians = jacobians[i] * (1 - row_fraction) + jacobians[i + 1] * row_fraction
        for col in range(bands.shape[2]):
            if math.isnan(elevation[row + 1, col + 1]):
                continue
            j = (col_offset + col) // step
            right_weight = (col_offset + col) % step / step
            left_weight = 1 - right_weight
            pixel_gradient = (
                _compute_horn_gradient(elevation, row + 1, col + 1, 0, 1),
                _compute_horn_gradient(elevation, row + 1, col + 1, 1, 0),
            )
            east_gradient = 0.0
            north_gradient = 0.0
            for axis in range(2):
                east_scale = row_jacobians[j, 0, axis] * left_weight + row_jacobians[j + 1, 0, axis] * right_weight
                north_scale = row_jacobians[j, 1, axis] * left_weight + row_jacobians[j + 1, 1, axis] * right_weight
                east_gradient += pixel_gradient[axis] * east_scale
                north_gradient += pixel_gradient[axis] * north_scale
            magnitude = math.sqrt(east_gradient * east_gradient + north_gradient * north_gradient)
            bands[0, row, col] = elevation[row + 1, col + 1]
            bands[1, row, col] = math.degrees(math.atan(magnitude))
            bands[2, row, col] = -north_gradient / magnitude if magnitude else 0.0
            bands[3, row, col] = -east_gradient / magnitude if magnitude else 0.0
    return bands
