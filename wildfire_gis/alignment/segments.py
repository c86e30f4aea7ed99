"""Split geometries into short straight segments, whose true lengths can be measured in Earth-centred coordinates."""

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import get_metres_per_unit

POINT, LINE, POLYGON = range(3)  # the values of shapely.get_dimensions
MAX_SEGMENT_METRES = 2000  # a chord this long is within 8 cm of the ellipsoid
MAX_SEGMENTS = 200_000_000


def extract_single_parts(features: gpd.GeoDataFrame) -> Array:
    """Return the non-empty points, lines and polygons of `features`, with every collection flattened."""
    geometries = features.geometry.to_numpy()
    while (is_collection := shapely.get_type_id(geometries) > shapely.GeometryType.POLYGON).any():
        geometries = np.concatenate([geometries[~is_collection], shapely.get_parts(geometries[is_collection])])
    return geometries[~shapely.is_empty(geometries)]


def split_into_segments(geometries: Array, crs: pyproj.CRS) -> tuple[Array, Array, Array]:
    """Return the vertices of single-part `geometries`, and the indices of each segment's start and end.

    A point becomes a segment of length zero.
    """
    dimensions = shapely.get_dimensions(geometries)
    lines = np.concatenate([geometries[dimensions == LINE], shapely.get_rings(geometries[dimensions == POLYGON])])
    max_length = MAX_SEGMENT_METRES / get_metres_per_unit(crs)
    lengths = shapely.length(lines)
    if not lengths.sum() / max_length < MAX_SEGMENTS:  # also rejects NaN
        raise InputError(
            f"The features are over {MAX_SEGMENTS * MAX_SEGMENT_METRES // 1000:,} km long in all, which is the limit. "
            f"Check their coordinates, and that their CRS is {crs.name}."
        )
    is_long = lengths > max_length
    lines[is_long] = shapely.segmentize(lines[is_long], max_length)
    line_vertices, line_indices = shapely.get_coordinates(lines, return_index=True)
    line_starts = np.flatnonzero(line_indices[:-1] == line_indices[1:])
    points = shapely.get_coordinates(geometries[dimensions == POINT])
    point_indices = len(line_vertices) + np.arange(len(points))
    start_indices = np.concatenate([line_starts, point_indices])
    end_indices = np.concatenate([line_starts + 1, point_indices])
    return np.concatenate([line_vertices, points]), start_indices, end_indices
