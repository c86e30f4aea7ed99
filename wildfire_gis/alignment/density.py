"""The density of points, lines or polygons in each cell."""

import math
from functools import partial

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from wildfire_gis.alignment.segments import LINE, POLYGON, extract_single_parts, split_into_segments
from wildfire_gis.alignment.tiled_raster import TiledRaster, list_grid_tiles
from wildfire_gis.alignment.zones import Zones, compute_union_coverage
from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.geodesy import convert_to_ecef
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile

# Both are indexed by a geometry's dimension.
GEOMETRY_NAMES = ("points", "lines", "polygons")
DENSITY_UNITS = ("per km²", "km per km²", "share of cell")
MAX_SEGMENT_STRETCH = 100  # length on the grid over true length; a longer segment crosses the projection's seam


def compute_density(features: gpd.GeoDataFrame, grid: Grid, label: str) -> TiledRaster:
    """Return the points or kilometres of line per km², or the fraction of each cell that polygons cover."""
    geometries = extract_single_parts(features)
    dimensions = np.unique(shapely.get_dimensions(geometries))
    if len(dimensions) > 1:
        names = " and ".join(GEOMETRY_NAMES[dimension] for dimension in dimensions)
        raise InputError(f"{label} holds {names}, whose densities have different units. Keep one geometry type.")
    dimension = dimensions[0]
    tiles = list_grid_tiles(grid)
    if dimension == POLYGON:
        zones = Zones.from_geometries(geometries, features.crs, grid)
        overlaps_grid = len(zones.indices) > 0
        densities = run_tasks(partial(_compute_polygon_coverage, zones), tiles, "Polygons")
    else:
        compute_totals = _sum_line_lengths if dimension == LINE else _count_points
        totals = compute_totals(geometries, features.crs, grid)
        overlaps_grid = bool(totals.any())
        densities = (totals[tile.slices] / grid.areas(*np.mgrid[tile.slices]) for tile in tiles)
    if not overlaps_grid:
        raise InputError(f"{label} has no {GEOMETRY_NAMES[dimension]} on the grid. Check its extent and its CRS.")
    metadata = RasterMetadata(("Density",), "continuous", "Density", DENSITY_UNITS[dimension])
    return TiledRaster(grid, metadata, zip(tiles, densities, strict=True))


def _compute_polygon_coverage(zones: Zones, tile: Tile) -> Array:
    polygons, _ = zones.clip_to_tile(tile)
    return compute_union_coverage(polygons, tile)


def _count_points(points: Array, crs: pyproj.CRS, grid: Grid) -> Array:
    cells = grid.locate_points(shapely.get_x(points), shapely.get_y(points), crs)
    counts = np.zeros(grid.size, dtype=np.float32)
    np.add.at(counts, cells[cells >= 0], np.float32(1))
    return counts.reshape(grid.shape)


def _sum_line_lengths(lines: Array, crs: pyproj.CRS, grid: Grid) -> Array:
    """Return the kilometres of line in each cell."""
    vertices, start_indices, end_indices = split_into_segments(lines, crs)
    x, y = vertices.T
    ecef_points = convert_to_ecef(x, y, crs)
    lengths_km = np.linalg.norm(ecef_points[end_indices] - ecef_points[start_indices], axis=1)
    positions = np.column_stack(grid.compute_positions(x, y, crs))
    starts, ends = positions[start_indices], positions[end_indices]
    is_valid = np.linalg.norm(ends - starts, axis=1) * grid.cell_km <= MAX_SEGMENT_STRETCH * lengths_km
    totals = np.zeros(grid.shape, dtype=np.float32)
    _distribute_lengths(starts[is_valid], ends[is_valid], lengths_km[is_valid], totals)
    return totals


@compile_kernel
def _distribute_lengths(starts: Array, ends: Array, lengths: Array, totals: Array) -> None:
    """Traverse the cells that each segment crosses, and add the part of its length in each to `totals`."""
    for segment in range(len(lengths)):
        y, x = starts[segment, 0], starts[segment, 1]
        dy, dx = ends[segment, 0] - y, ends[segment, 1] - x
        row, col = math.floor(y), math.floor(x)
        # Positions along the segment are fractions of its length.
        entry_position = 0.0
        while entry_position < 1:
            row_crossing = (row + (dy > 0) - y) / dy if dy else math.inf
            col_crossing = (col + (dx > 0) - x) / dx if dx else math.inf
            exit_position = min(row_crossing, col_crossing, 1.0)
            if 0 <= row < totals.shape[0] and 0 <= col < totals.shape[1]:
                totals[row, col] += (exit_position - entry_position) * lengths[segment]
            if row_crossing < col_crossing:
                row += 1 if dy > 0 else -1
            else:
                col += 1 if dx > 0 else -1
            entry_position = exit_position
