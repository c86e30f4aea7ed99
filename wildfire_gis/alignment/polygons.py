"""Project polygons onto a grid, and compute the exact fraction of each cell that they cover."""

import math
from functools import partial

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.geodesy import (
    WGS84,
    configure_proj_network,
    get_metres_per_unit,
    parse_crs,
    transform_points,
    unwrap_longitude,
)
from wildfire_gis.grid import Bounds, Grid, Tile

# An edge this short is approximately straight in any CRS.
MAX_EDGE_DEGREES = 0.05
MAX_EDGE_METRES = 5000


def convert_to_cell_units(features: gpd.GeoDataFrame, grid: Grid) -> Array:
    """Return the geometries with x as fractional column and y as fractional row. Distant parts may be clipped."""
    geometries = features.geometry.to_numpy()
    crs = features.crs
    if crs != grid.crs:
        if not crs.is_geographic:
            geometries = _split_at_poles(geometries, crs)
        max_edge = MAX_EDGE_DEGREES if crs.is_geographic else MAX_EDGE_METRES / get_metres_per_unit(crs)
        geometries = shapely.segmentize(geometries, max_edge)
    if crs != grid.crs or crs.is_geographic:
        geographic_crs = grid.crs if grid.crs.is_geographic else parse_crs(grid.crs.geodetic_crs)
        geometries = _convert_to_geographic(geometries, crs, geographic_crs)
        geometries = _clip_to_bounds(geometries, _compute_geographic_bounds(grid, geographic_crs))
        crs = geographic_crs

    def project_points(points: Array) -> Array:
        x, y = transform_points(crs, grid.crs, *points.T)
        return np.column_stack([(x - grid.west) / grid.cell_width, (grid.north - y) / grid.cell_height])

    return shapely.transform(geometries, project_points)


def unite_polygons(features: gpd.GeoDataFrame, grid: Grid) -> shapely.Geometry:
    """Return the valid union of the polygons, in the cell units of `grid`."""
    polygons = convert_to_cell_units(features, grid)
    polygons = polygons[np.isfinite(shapely.area(polygons))]
    is_invalid = ~shapely.is_valid(polygons)
    polygons[is_invalid] = shapely.make_valid(polygons[is_invalid])
    return shapely.union_all(polygons)


def _split_at_poles(geometries: Array, crs: pyproj.CRS) -> Array:
    """Split each geometry that contains a pole into quadrants, whose rings close in longitude and latitude."""
    metre = 1 / get_metres_per_unit(crs)
    geometries = geometries.copy()
    for x, y in zip(*transform_points(WGS84, crs, np.zeros(2), np.array([90, -90])), strict=True):
        if math.isnan(x):
            continue
        contains_pole = shapely.intersects_xy(geometries, x, y)
        if not contains_pole.any():
            continue
        radius = 2 * np.abs(shapely.total_bounds(geometries[contains_pole]) - (x, y, x, y)).max()
        axes = shapely.MultiLineString([[(x - radius, y), (x + radius, y)], [(x, y - radius), (x, y + radius)]])
        # The pole itself has no longitude, so a disc around it is removed too.
        cutout = shapely.union(axes.buffer(metre / 10_000), shapely.Point(x, y).buffer(metre / 10))
        geometries[contains_pole] = shapely.difference(shapely.make_valid(geometries[contains_pole]), cutout)
    return geometries


def _convert_to_geographic(geometries: Array, crs: pyproj.CRS, geographic_crs: pyproj.CRS) -> Array:
    """Transform `geometries`, continuing longitudes beyond ±180 where one crosses the antimeridian."""
    points, geometry_indices = shapely.get_coordinates(geometries, return_index=True)
    lon, lat = transform_points(crs, geographic_crs, *points.T)
    if crs.is_geographic:
        lon = unwrap_longitude(lon, points[:, 0])
    else:
        wrap_counts = np.cumsum(np.nan_to_num(np.round(np.diff(lon, prepend=0) / 360)))
        first_vertices = np.searchsorted(geometry_indices, geometry_indices)
        lon = lon - 360 * (wrap_counts - wrap_counts[first_vertices])
    return shapely.set_coordinates(geometries.copy(), np.column_stack([lon, lat]))


def _compute_geographic_bounds(grid: Grid, geographic_crs: pyproj.CRS) -> Bounds:
    """Return the bounds of `grid` in degrees, with a margin if it is projected."""
    if grid.crs.is_geographic:
        return grid.bounds
    with configure_proj_network():
        transformer = pyproj.Transformer.from_crs(grid.crs, geographic_crs, always_xy=True)
        west, south, east, north = transformer.transform_bounds(*grid.bounds)
    if not math.isfinite(west + east):
        return Bounds(-180, -90, 180, 90)
    if east < west:
        east += 360
    margin = min(1, (360 - east + west) / 2)
    return Bounds(west - margin, south - 1, east + margin, north + 1)


def _clip_to_bounds(geometries: Array, bounds: Bounds) -> Array:
    """Clip geographic `geometries`, and their copies at ±360 degrees, to `bounds`, in place.

    A projection may be invalid far from its grid.
    """
    extents = shapely.bounds(geometries)
    exceeds_bounds = ((extents[:, :2] < bounds[:2]) | (extents[:, 2:] > bounds[2:])).any(axis=1)
    unclipped = shapely.make_valid(geometries[exceeds_bounds])
    copies = [shapely.transform(unclipped, partial(np.add, (offset, 0))) for offset in (-360, 0, 360)]
    clipped = shapely.union_all(shapely.intersection(copies, shapely.box(*bounds)), axis=0)
    geometries[exceeds_bounds] = shapely.segmentize(clipped, MAX_EDGE_DEGREES)
    return geometries


def compute_coverage(polygon: shapely.Geometry, tile: Tile) -> Array:
    """Return the fraction of each cell of `tile` inside `polygon`, which must be valid and in cell units."""
    parts = shapely.get_parts(shapely.get_parts(polygon))
    polygons = parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON]
    rings = shapely.get_rings(shapely.orient_polygons(polygons))
    points, ring_indices = shapely.get_coordinates(rings, return_index=True)
    increments = np.zeros((tile.height, tile.width + 1))
    _accumulate_edges(points - (tile.col, tile.row), ring_indices, increments)
    fractions = np.cumsum(increments, axis=1, out=increments)[:, :-1]
    return np.clip(fractions, 0, 1, out=fractions).round(6).astype(np.float32)


@compile_kernel
def _accumulate_edges(points: Array, ring_indices: Array, increments: Array) -> None:
    """Add to `increments[row, col]` the change of signed area that each edge causes from the previous column."""
    height, width = increments.shape[0], increments.shape[1] - 1
    for edge in range(len(points) - 1):
        x0, y0 = points[edge, 0], points[edge, 1]
        x1, y1 = points[edge + 1, 0], points[edge + 1, 1]
        if ring_indices[edge] != ring_indices[edge + 1] or y0 == y1 or not math.isfinite(x0 + y0 + x1 + y1):
            continue
        slope = (x1 - x0) / (y1 - y0)
        sign = 1.0 if y1 < y0 else -1.0
        min_y = max(min(y0, y1), 0.0)
        max_y = min(max(y0, y1), float(height))
        for row in range(math.floor(min_y), math.ceil(max_y)):
            top, bottom = max(min_y, row), min(max_y, row + 1)
            top_x, bottom_x = x0 + (top - y0) * slope, x0 + (bottom - y0) * slope
            left, right = min(top_x, bottom_x), max(top_x, bottom_x)
            signed_height = sign * (bottom - top)
            first_col = min(max(math.floor(left), 0), width)
            col_stop = min(max(math.floor(right), 0) + 2, width)
            previous_area = 0.0
            for col in range(first_col, col_stop):
                area = signed_height * _compute_width_right_of_edge(left - col, right - col)
                increments[row, col] += area - previous_area
                previous_area = area


@compile_kernel
def _compute_width_right_of_edge(left: float, right: float) -> float:
    """Return the mean width of the interval [0, 1] to the right of an edge whose x runs from `left` to `right`."""
    start = min(max(left, 0.0), 1.0)
    stop = min(max(right, 0.0), 1.0)
    if right - left < 1e-9:
        return 1 - start
    width_before_cell = min(right, 0.0) - min(left, 0.0)
    return (width_before_cell + (stop - start) * (1 - (start + stop) / 2)) / (right - left)
