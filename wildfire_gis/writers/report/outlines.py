"""The outlines of the region and of zones, as SVG path data in cells from the viewport's top left corner."""

from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from wildfire_gis.alignment.polygons import convert_to_cell_units
from wildfire_gis.arrays import Array
from wildfire_gis.output_layout import REGION_FILE
from wildfire_gis.writers.report.map_images import MONTHLY_MAP_SIZE, SINGLE_MAP_SIZE, Viewport
from wildfire_gis.writers.report.zone_ranking import ZoneRanking

MAX_MARKERS = 10


class Marker(NamedTuple):
    """A zone's rank, at fractions of the map's width and height."""

    rank: int
    x: float
    y: float


class ZoneOutlines(NamedTuple):
    path: str
    markers: list[Marker]


def trace_region(viewport: Viewport) -> str:
    """Return the outline of the modelled cells."""
    is_modelled = viewport.read(viewport.stack.directory / REGION_FILE, MONTHLY_MAP_SIZE)[0] > 0
    height, width = is_modelled.shape
    transform = Affine.scale(viewport.window.width / width, viewport.window.height / height)
    components = shapes(is_modelled.view(np.uint8), mask=is_modelled, transform=transform)
    # Holes are omitted: they are mostly single cells without data, whose outlines would hide the map.
    shells = [shapely.Polygon(geometry["coordinates"][0]) for geometry, _ in components]
    return _format_path(np.array(shells), viewport)


def trace_zones(ranking: ZoneRanking, viewport: Viewport) -> ZoneOutlines:
    """Return the outlines of all zones, and a marker in each of the highest-ranked."""
    window = viewport.window
    polygons = convert_to_cell_units(ranking.zones, viewport.stack.grid)
    polygons[~np.isfinite(shapely.area(polygons))] = shapely.Polygon()  # cannot be projected to the grid's CRS
    polygons = shapely.transform(polygons, lambda points: points - (window.col, window.row))
    polygons = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    polygons = shapely.clip_by_rect(polygons, 0, 0, window.width, window.height)
    markers = []
    for row in ranking.rows[:MAX_MARKERS]:
        point = shapely.point_on_surface(polygons[row.zone_index])
        if not point.is_empty:
            markers.append(Marker(row.rank, point.x / window.width, point.y / window.height))
    return ZoneOutlines(_format_path(polygons, viewport), markers)


def _format_path(polygons: Array, viewport: Viewport) -> str:
    """Format the rings of `polygons`, omitting detail smaller than one pixel of the largest map."""
    tolerance = max(viewport.window.shape) / SINGLE_MAP_SIZE
    parts = shapely.get_parts(shapely.simplify(polygons, tolerance, preserve_topology=False))
    rings = ("L".join(f"{x:.5g} {y:.5g}" for x, y in ring.coords[:-1]) for ring in shapely.get_rings(parts))
    return "".join(f"M{ring}Z" for ring in rings if ring)
