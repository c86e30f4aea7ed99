"""Polygon features on the grid: clipped to tiles, and measured by class."""

import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from wildfire_gis.alignment.binning import ChannelSums
from wildfire_gis.alignment.classes import NODATA_CODE, AreaSpool, ClassAreas
from wildfire_gis.alignment.polygons import compute_coverage, convert_to_cell_units
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, lookup_option, suggest_name
from wildfire_gis.executor import run_tasks
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.identify import MAX_CLASSES
from wildfire_gis.readers.rasters.legends import LEGENDS, UNKNOWN_LEGEND
from wildfire_gis.readers.vectors import require_polygons

UNCOVERED_CODE = NODATA_CODE - 1  # the class of the area that no polygon covers
MAX_HASHED_LABELS = UNCOVERED_CODE // 2  # keeps the hash table of codes at most half full
COVERAGE_TOLERANCE = 1e-5  # of a cell; a smaller uncovered area is rounding error between adjacent polygons


@dataclass(frozen=True)
class Zones:
    """The polygons that overlap a grid, in cell units."""

    polygons: Array
    indices: Array  # of each polygon in the array passed to `from_geometries`
    bounds: Array  # [polygon, (min column, min row, max column, max row)]

    @classmethod
    def from_geometries(cls, geometries: Array, crs: pyproj.CRS, grid: Grid) -> Self:
        """Project `geometries`, drop those outside `grid`, and repair invalid ones."""
        if len(geometries):
            geometries = convert_to_cell_units(gpd.GeoDataFrame(geometry=geometries, crs=crs), grid)
        bounds = shapely.bounds(geometries).reshape(-1, 4)
        indices = np.flatnonzero(_mask_overlapping(bounds, grid.extent) & np.isfinite(shapely.area(geometries)))
        polygons = geometries[indices]
        is_invalid = ~shapely.is_valid(polygons)
        polygons[is_invalid] = shapely.make_valid(polygons[is_invalid], method="structure", keep_collapsed=False)
        return cls(polygons, indices, bounds[indices])

    def clip_to_tile(self, tile: Tile) -> tuple[Array, Array]:
        """Return the single-part polygons that overlap `tile`, clipped near its edge, and their `indices`."""
        overlaps_tile = _mask_overlapping(self.bounds, tile)
        polygons = self.polygons[overlaps_tile]
        west, north, east, south = self.bounds[overlaps_tile].T
        (top, bottom), (left, right) = tile.add_halo(1).window
        crosses_edge = (west < left) | (east > right) | (north < top) | (south > bottom)
        polygons[crosses_edge] = shapely.intersection(polygons[crosses_edge], shapely.box(left, top, right, bottom))
        parts, parent_indices = shapely.get_parts(polygons, return_index=True)
        has_area = shapely.area(parts) > 0
        return parts[has_area], self.indices[overlaps_tile][parent_indices[has_area]]


def _mask_overlapping(bounds: Array, tile: Tile) -> Array:
    (top, bottom), (left, right) = tile.window
    return (bounds[:, 0] < right) & (bounds[:, 2] > left) & (bounds[:, 1] < bottom) & (bounds[:, 3] > top)


def compute_union_coverage(polygons: Array, tile: Tile) -> Array:
    """Return the fraction of each cell of `tile` that the union of `polygons` covers."""
    # Merge only polygons whose bounding boxes intersect: a union of a million disjoint buildings is slow.
    query_indices, match_indices = shapely.STRtree(polygons).query(polygons)
    has_neighbour = np.isin(np.arange(len(polygons)), query_indices[query_indices != match_indices])
    merged = shapely.get_parts(shapely.union_all(polygons[has_neighbour]))
    return compute_coverage(shapely.GeometryCollection([*polygons[~has_neighbour], *merged]), tile)


def measure_polygon_classes(
    features: gpd.GeoDataFrame, grid: Grid, label: str, *, column: str, legend: str | None
) -> ClassAreas:
    """Measure the area of each value of `column` in each cell. Uncovered area is the class UNCOVERED_CODE."""
    values = _get_column(features, column, label).astype("string").str.strip()
    has_value = (values.fillna("") != "").to_numpy(bool)
    polygons = require_polygons(features, label).geometry.to_numpy()[has_value]
    zones = Zones.from_geometries(polygons, features.crs, grid)
    if not len(zones.indices):
        raise InputError(f"{label} has no polygon on the grid with a value of {column!r}. Check its extent and CRS.")
    column_label = f"The column {column!r} of {label}"
    codes, class_labels = _encode_classes(values[has_value], column_label)
    class_count = len(set(codes[zones.indices]))
    if class_count >= MAX_CLASSES:
        raise InputError(
            f"{column_label} has {class_count:,} distinct values on the grid, "
            f"and the limit for classes is {MAX_CLASSES}. Choose a column with fewer, or group them first."
        )
    tiles = list_grid_tiles(grid)
    fractions = run_tasks(partial(_compute_tile_fractions, zones, codes), tiles, "Polygons")
    spool = AreaSpool(zip(tiles, fractions, strict=True), label)
    base_legend = lookup_option("legend", legend, LEGENDS) if legend else UNKNOWN_LEGEND
    classes = {code: (class_label, base_legend.get_entry(code)[1]) for code, class_label in class_labels.items()}
    classes |= {**base_legend.classes, UNCOVERED_CODE: ("No polygon", "#e0e0e0")}
    return ClassAreas(grid, replace(base_legend, classes=classes), sorted(spool.codes), spool)


def _get_column(features: gpd.GeoDataFrame, column: str, label: str) -> pd.Series:
    """Return `features[column]`, ignoring case if there is no exact match."""
    if column in features:
        return features[column]
    names = {str(name).lower(): name for name in features.columns if name != "geometry"}
    if column.lower() not in names:
        raise InputError(f"{label} has no column {column!r}. {suggest_name(column, map(str, names.values()))}")
    return features[names[column.lower()]]


def _encode_classes(values: pd.Series[str], column_label: str) -> tuple[Array, dict[int, str]]:
    """Return the class code of each value, and the label of each code that stands for text.

    An integer is its own code. Text is hashed, so that a label has the same code in every file.
    """
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    non_integers = numbers[numbers % 1 > 0]
    if non_integers.size and not np.isnan(numbers).any():
        raise InputError(f"{column_label} holds {non_integers[0]:g}, but classes are text or whole numbers.")
    if ((numbers >= 0) & (numbers < UNCOVERED_CODE)).all():
        return numbers.astype(int), {}
    keys = values.str.normalize("NFKC").str.casefold()
    labels_by_key = values.groupby(keys).first()
    if len(labels_by_key) >= MAX_HASHED_LABELS:
        raise InputError(
            f"{column_label} has {len(labels_by_key):,} distinct values, and the limit is {MAX_CLASSES} classes."
        )
    codes_by_key: dict[str, int] = {}
    labels_by_code: dict[int, str] = {}
    for key, class_label in labels_by_key.items():
        code = zlib.crc32(str(key).encode()) % UNCOVERED_CODE
        while code in labels_by_code:  # linear probing
            code = (code + 1) % UNCOVERED_CODE
        codes_by_key[str(key)] = code
        labels_by_code[code] = class_label
    return keys.map(codes_by_key).to_numpy(int), labels_by_code


def _compute_tile_fractions(zones: Zones, codes: Array, tile: Tile) -> ChannelSums:
    polygons, indices = zones.clip_to_tile(tile)
    tile_codes = codes[indices]
    fractions = {
        int(code): compute_union_coverage(polygons[tile_codes == code], tile) for code in np.unique(tile_codes)
    }
    total = sum(fractions.values(), np.zeros(tile.shape, np.float32))
    # Where classes overlap, scale their fractions to add up to the coverage of their union.
    covered = compute_union_coverage(polygons, tile) if len(fractions) > 1 else total
    scale = np.divide(covered, total, out=np.zeros_like(total), where=total > 0)
    scaled_fractions = {code: fraction * scale for code, fraction in fractions.items()}
    uncovered = np.where(covered < 1 - COVERAGE_TOLERANCE, 1 - covered, 0)
    return {**scaled_fractions, UNCOVERED_CODE: uncovered}
