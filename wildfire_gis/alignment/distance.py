"""The ground distance from each cell's centre to the nearest feature, which may lie outside the grid."""

import math
from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from rasterio.features import rasterize
from scipy.spatial import cKDTree

from wildfire_gis.alignment.segments import POLYGON, extract_single_parts, split_into_segments
from wildfire_gis.alignment.tiled_raster import TiledRaster, list_grid_tiles
from wildfire_gis.alignment.zones import Zones
from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.geodesy import MEAN_RADIUS_KM, convert_to_ecef
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile

MAX_LEAF_SEGMENTS = 8
MAX_TREE_DEPTH = 128


class SegmentTree(NamedTuple):
    """A bounding-volume hierarchy. Node n has children 2n and 2n + 1; the second half of the nodes are leaves."""

    segments: Array  # [segment, start or end, axis], in Earth-centred coordinates
    boxes: Array  # [node, min or max, axis]
    leaf_offsets: Array  # the index of each leaf's first segment, followed by the number of segments


def compute_distance(features: gpd.GeoDataFrame, grid: Grid, label: str) -> TiledRaster:
    """Return the kilometres to the nearest point, line or polygon, which is 0 inside a polygon."""
    geometries = extract_single_parts(features)
    vertices, start_indices, end_indices = split_into_segments(geometries, features.crs)
    points = convert_to_ecef(vertices[:, 0], vertices[:, 1], features.crs)
    segments = np.stack([points[start_indices], points[end_indices]], axis=1)
    segments = segments[np.isfinite(segments).all(axis=(1, 2))]
    if not len(segments):
        raise InputError(f"{label} has no feature that lies on the Earth. Check that its CRS is {features.crs.name}.")
    zones = Zones.from_geometries(geometries[shapely.get_dimensions(geometries) == POLYGON], features.crs, grid)
    tiles = list_grid_tiles(grid)
    distances = run_tasks(partial(_compute_tile_distances, _build_tree(segments), zones, grid), tiles, "Distances")
    metadata = RasterMetadata(("Distance",), "continuous", "Distance", "km")
    return TiledRaster(grid, metadata, zip(tiles, distances, strict=True))


def _build_tree(segments: Array) -> SegmentTree:
    # A k-d tree splits at medians, so recursive bisection of its order gives spatially compact groups.
    segments = segments[cKDTree(segments.mean(axis=1), leafsize=MAX_LEAF_SEGMENTS // 2).indices]
    leaf_offsets = np.array([0, len(segments)])
    while np.diff(leaf_offsets).max() > MAX_LEAF_SEGMENTS:
        midpoints = (leaf_offsets[:-1] + leaf_offsets[1:]) // 2
        leaf_offsets = np.sort(np.concatenate([leaf_offsets, midpoints]))
    leaf_count = len(leaf_offsets) - 1
    boxes = np.empty((2 * leaf_count, 2, 3))
    for corner, ufunc in enumerate((np.minimum, np.maximum)):
        boxes[leaf_count:, corner] = ufunc.reduceat(ufunc(segments[:, 0], segments[:, 1]), leaf_offsets[:-1])
        # Fill the levels from the leaves' parents up to the root.
        for level_start in leaf_count >> np.arange(1, leaf_count.bit_length()):
            children = boxes[2 * level_start : 4 * level_start, corner].reshape(-1, 2, 3)
            boxes[level_start : 2 * level_start, corner] = ufunc.reduce(children, axis=1)
    return SegmentTree(segments, boxes, leaf_offsets)


def _compute_tile_distances(tree: SegmentTree, zones: Zones, grid: Grid, tile: Tile) -> Array:
    rows, cols = np.mgrid[tile.slices]
    centres = convert_to_ecef(*grid.centres(rows.ravel(), cols.ravel()), grid.crs)
    chords = _find_nearest_distances(centres, *tree).reshape(tile.shape)
    distances = 2 * MEAN_RADIUS_KM * np.arcsin(np.minimum(chords / (2 * MEAN_RADIUS_KM), 1))
    polygons, _ = zones.clip_to_tile(tile)
    if len(polygons):
        polygon_mask = rasterize(polygons, tile.shape, transform=(1, 0, tile.col, 0, 1, tile.row), dtype="uint8")
        distances[polygon_mask > 0] = 0
    return distances.astype(np.float32)


@compile_kernel
def _measure_to_segment(x: float, y: float, z: float, segments: Array, index: int) -> float:
    """Return the squared distance from (`x`, `y`, `z`) to `segments[index]`."""
    x, y, z = x - segments[index, 0, 0], y - segments[index, 0, 1], z - segments[index, 0, 2]
    dx = segments[index, 1, 0] - segments[index, 0, 0]
    dy = segments[index, 1, 1] - segments[index, 0, 1]
    dz = segments[index, 1, 2] - segments[index, 0, 2]
    projection = (x * dx + y * dy + z * dz) / (dx * dx + dy * dy + dz * dz + 1e-30)
    fraction = min(max(projection, 0.0), 1.0)
    return (x - fraction * dx) ** 2 + (y - fraction * dy) ** 2 + (z - fraction * dz) ** 2


@compile_kernel
def _measure_to_box(x: float, y: float, z: float, boxes: Array, node: int) -> float:
    """Return the squared distance from (`x`, `y`, `z`) to `boxes[node]`."""
    dx = max(boxes[node, 0, 0] - x, x - boxes[node, 1, 0], 0.0)
    dy = max(boxes[node, 0, 1] - y, y - boxes[node, 1, 1], 0.0)
    dz = max(boxes[node, 0, 2] - z, z - boxes[node, 1, 2], 0.0)
    return dx * dx + dy * dy + dz * dz


@compile_kernel
def _find_nearest_distances(points: Array, segments: Array, boxes: Array, leaf_offsets: Array) -> Array:
    """Return the Euclidean distance from each point to its nearest segment, by a depth-first search of the tree."""
    distances = np.full(len(points), np.nan)
    first_leaf = len(leaf_offsets) - 1
    pending_nodes = np.empty(MAX_TREE_DEPTH, dtype=np.int64)
    nearest_segment = 0
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        if math.isnan(x + y + z):
            continue
        # The previous point is adjacent, so its nearest segment gives a bound that prunes most of the tree.
        min_squared = _measure_to_segment(x, y, z, segments, nearest_segment)
        pending_nodes[0] = 1
        pending_count = 1
        while pending_count:
            pending_count -= 1
            node = pending_nodes[pending_count]
            while node < first_leaf:
                left_squared = _measure_to_box(x, y, z, boxes, 2 * node)
                right_squared = _measure_to_box(x, y, z, boxes, 2 * node + 1)
                if min(left_squared, right_squared) >= min_squared:
                    break
                node = 2 * node + (right_squared < left_squared)  # the nearer child
                if max(left_squared, right_squared) < min_squared:
                    pending_nodes[pending_count] = node ^ 1  # its sibling
                    pending_count += 1
            if node < first_leaf:  # the subtree was pruned
                continue
            for segment in range(leaf_offsets[node - first_leaf], leaf_offsets[node - first_leaf + 1]):
                squared = _measure_to_segment(x, y, z, segments, segment)
                if squared < min_squared:
                    min_squared = squared
                    nearest_segment = segment
        distances[point] = math.sqrt(min_squared)
    return distances
