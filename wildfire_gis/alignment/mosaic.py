"""Mosaics of parts that differ in CRS or lattice, such as UTM zones, resampled to one lattice as they are read."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from shapely.affinity import affine_transform

from wildfire_gis.alignment.band_math import iter_float_tiles
from wildfire_gis.alignment.computed import build_computed_raster
from wildfire_gis.alignment.continuous import resample_raster
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.resampling import read_rates
from wildfire_gis.alignment.stacking import UNTITLED
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import get_metres_per_unit, transform_points, unwrap_longitude
from wildfire_gis.geotiff import RasterMetadata, parse_classes_tag
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.progress import set_progress_callback
from wildfire_gis.readers.rasters.attributes import read_attributes
from wildfire_gis.readers.rasters.identify import identify_legend
from wildfire_gis.readers.rasters.mosaics import MAX_OVERLAP_FRACTION, check_same_units
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.quantities import get_band_units, identify_quantities, select_bands

type WindowIndex = tuple[slice, slice, slice]

BLOCK_SHAPE = (256, 256)
OUTLINE_STEPS = 32  # points along a side of each file
MAX_AREA_RATIO = 4  # between the nominal and the projected area of a part; beyond it, the common CRS does not suit
# The method that brings parts to the common lattice, by the layer kind or method that follows. Otherwise "nearest".
JOIN_METHODS = {
    **dict.fromkeys(("total", "sum"), "sum"),
    **dict.fromkeys(("continuous", "terrain", "mean", "bilinear", "cubic"), "bilinear"),
    "probability": "probability",
}
CLASS_METHODS = {"classes", "fractions", "majority"}


class MosaicPart(NamedTuple):
    raster: Raster
    extent: Tile  # on the common lattice


def join_parts(parts: Sequence[Raster], methods: Sequence[str], legend: str | None) -> Raster:
    """Return `parts` on the lattice of the one with the smallest pixels. Where they overlap, the first counts.

    `methods` are the layer kinds or methods that will be applied: none for the defaults, one, or one for each band.
    """
    first = parts[0]
    if len(parts) == 1:
        return first
    min_area = min(map(_compute_pixel_area, parts))
    reference = next(part for part in parts if _compute_pixel_area(part) < min_area * 1.01)
    transform = _get_north_up_transform(reference)
    outlines = [_project_outline(part, reference, transform) for part in parts]
    _check_parts(parts, outlines)
    union = _find_extent(shapely.union_all(outlines))
    kinds = [quantity.kind for quantity in identify_quantities(first)]
    if len(methods) not in {1, len(kinds)}:
        methods = [kind or "nearest" for kind in kinds]
    elif set(methods) <= CLASS_METHODS:
        kinds = ["classes"] * len(kinds)
    band_methods = [
        "nearest" if kind in {"classes", "angle"} and method != "sum" else JOIN_METHODS.get(method, "nearest")
        for kind, method in zip(kinds, np.broadcast_to(methods, len(kinds)).tolist(), strict=True)
    ]
    mosaic_parts = []
    for part, outline in zip(parts, outlines, strict=True):
        extent = _find_extent(outline)
        background = identify_legend(part, (), legend).background if set(kinds) == {"classes"} else frozenset()
        extent = extent._replace(row=extent.row - union.row, col=extent.col - union.col)
        mosaic_parts.append(MosaicPart(replace(part, background=background), extent))
    template = replace(
        first,
        crs=reference.crs,
        transform=transform @ Affine.translation(union.col, union.row),
        shape=union.shape,
        block_shape=BLOCK_SHAPE,
    )
    reader = MosaicReader(template, mosaic_parts, band_methods)
    return build_computed_raster(template, reader.read_bands, _build_metadata(parts, kinds, legend))


def _compute_pixel_area(raster: Raster) -> float:
    """Return the nominal area of a pixel in square metres; at the equator, if the CRS is geographic."""
    return float(abs(raster.transform.determinant) * get_metres_per_unit(raster.crs) ** 2)


def _get_north_up_transform(raster: Raster) -> Affine:
    width, height = (math.hypot(*side) for side in raster.transform.column_vectors[:2])
    return Affine(width, 0, raster.transform.c, 0, -height, raster.transform.f)


def _project_outline(part: Raster, reference: Raster, transform: Affine) -> shapely.Geometry:
    """Return the area of the files of `part`, in the columns and rows of `transform` in the CRS of `reference`."""
    extents = {source.extent for source in part.bands[0].sources}
    boxes = [shapely.box(tile.col, tile.row, tile.col + tile.width, tile.row + tile.height) for tile in extents]
    outline = shapely.segmentize(shapely.union_all(boxes), max(max(tile.shape) for tile in extents) / OUTLINE_STEPS)
    outline = affine_transform(outline, part.transform.to_shapely())
    x, y = transform_points(part.crs, reference.crs, *shapely.get_coordinates(outline).T)
    if reference.crs.is_geographic:
        x = unwrap_longitude(x, transform.c + transform.a * reference.shape[1] / 2)
    is_projected = not (part.crs.is_geographic or reference.crs.is_geographic)
    nominal_area = outline.area * get_metres_per_unit(part.crs) ** 2 / get_metres_per_unit(reference.crs) ** 2
    if np.isfinite(x + y).all():
        outline = shapely.set_coordinates(outline, np.column_stack([x, y]))
        if not is_projected or 1 / MAX_AREA_RATIO < outline.area / nominal_area < MAX_AREA_RATIO:
            return shapely.make_valid(affine_transform(outline, (~transform).to_shapely()))
    raise InputError(
        f"{part.bands[0].path} is too far from {reference.bands[0].path} to be joined in {reference.crs.name}. "
        "Bring the files to one grid first: `wildfire-gis convert FILES DIRECTORY --batch --crs CRS --resolution SIZE`."
    )


def _find_extent(outline: shapely.Geometry) -> Tile:
    left, top, right, bottom = np.round(outline.bounds, 6).tolist()
    row = math.floor(top)
    col = math.floor(left)
    return Tile(row, col, math.ceil(bottom) - row, math.ceil(right) - col)


def _check_parts(parts: Sequence[Raster], outlines: Sequence[shapely.Geometry]) -> None:
    """Raise InputError unless `parts` are tiles of one map, with the same bands."""
    paths = [part.bands[0].path for part in parts]
    for first, second in combinations(range(len(parts)), 2):
        overlap = outlines[first].intersection(outlines[second]).area / max(outlines[first].area, outlines[second].area)
        if overlap > MAX_OVERLAP_FRACTION:
            raise InputError(
                f"{paths[second]} is not on the same grid as {paths[first]}, as months must be, and they overlap by "
                f"{overlap:.0%}, so they are not tiles of one map. Narrow the path, or resample each with the same "
                "options: `wildfire-gis convert FILE OUTPUT --crs CRS --resolution SIZE`."
            )
    for path, part in zip(paths, parts, strict=True):
        if [band.date for band in part.bands] != [band.date for band in parts[0].bands]:
            raise InputError(f"{path} and {paths[0]} differ in their bands or dates. Tiles must match.")
    for units in zip(*map(get_band_units, parts), strict=True):
        check_same_units(list(zip(paths, units, strict=True)))


def _build_metadata(parts: Sequence[Raster], kinds: list[str | None], legend_name: str | None) -> RasterMetadata:
    """Describe the mosaic as its first part, with the classes of all."""
    first = parts[0]
    attributes = read_attributes(first)
    metadata = RasterMetadata((), "continuous", UNTITLED, band_units=tuple(get_band_units(first)))
    if attributes.is_own_output:
        tags = attributes.tags
        metadata = replace(
            metadata,
            quantity=tags["quantity"],
            title=tags.get("title", UNTITLED),
            classes=parse_classes_tag(tags),
            provenance=attributes.provenance,
        )
    provenance = {**metadata.provenance, "band_kinds": kinds}
    if set(kinds) != {"classes"}:
        return replace(metadata, provenance=provenance)
    legends = [identify_legend(part, read_attributes(part).labels, legend_name) for part in parts]
    classes = {code: entry for legend in reversed(legends) for code, entry in legend.classes.items()}
    return replace(metadata, quantity="classes", classes=classes, provenance=provenance | {"legend": legends[0].name})


@dataclass(frozen=True)
class MosaicReader:
    """Reads windows of `template` from `parts`, as float32 with NaN for nodata."""

    template: Raster
    parts: Sequence[MosaicPart]
    band_methods: Sequence[str]

    def read_bands(self, indices: Sequence[int], window: Tile) -> Array:
        positions_by_method = defaultdict(list)
        for position, index in enumerate(indices):
            positions_by_method[self.band_methods[index]].append(position)
        values = np.empty((len(indices), *window.shape), np.float32)
        with set_progress_callback(None):
            for method, positions in positions_by_method.items():
                read = self._sum_parts if method in {"sum", "probability"} else self._sample_parts
                values[positions] = read([indices[position] for position in positions], window, method)
        return values

    def _list_overlaps(self, indices: Sequence[int], window: Tile) -> list[tuple[Raster, Grid, WindowIndex]]:
        """Return the bands of each part in `window`, the grid of the overlap, and its index in [band, row, col]."""
        overlaps = []
        for part in self.parts:
            if overlap := part.extent.intersect(window):
                transform = self.template.transform @ Affine.translation(overlap.col, overlap.row)
                grid = Grid.from_transform(transform, overlap.shape, crs=self.template.crs)
                slices = (slice(None), *overlap.get_slices_in(window))
                overlaps.append((select_bands(part.raster, indices), grid, slices))
        return overlaps

    def _sample_parts(self, indices: Sequence[int], window: Tile, method: str) -> Array:
        values = np.full((len(indices), *window.shape), np.nan)
        for raster, grid, slices in self._list_overlaps(indices, window):
            is_missing = np.isnan(values[slices])
            if is_missing.any():
                part_values = _collect_tiles(resample_raster(raster, grid, method))
                is_fillable = is_missing & ~np.isin(part_values, list(raster.background))
                np.copyto(values[slices], part_values, where=is_fillable)
        return values

    def _sum_parts(self, indices: Sequence[int], window: Tile, method: str) -> Array:
        """Add each part's total over the fraction of each pixel that earlier parts leave uncovered."""
        totals = np.zeros((len(indices), *window.shape))
        covered = np.zeros_like(totals)
        for raster, grid, slices in self._list_overlaps(indices, window):
            read = partial(read_rates, raster) if method == "probability" else raster.read
            sums = _collect_tiles(resample_raster(raster, grid, "sum", read=read))
            counts = _collect_tiles(resample_raster(raster, grid, "sum", read=partial(_read_valid_mask, raster)))
            coverage = np.nan_to_num(counts / _compute_pixels_per_cell(raster, grid))
            uncovered = np.maximum(1 - covered[slices], 0)
            is_excess = (covered[slices] > 0) & (coverage > uncovered)
            weights = np.divide(uncovered, coverage, out=np.ones_like(coverage), where=is_excess)
            totals[slices] += np.nan_to_num(sums) * weights
            covered[slices] += coverage
        totals[covered == 0] = np.nan
        return -np.expm1(-totals) if method == "probability" else totals


def _collect_tiles(raster: TiledRaster) -> Array:
    values = np.full((len(raster.metadata.bands), *raster.grid.shape), np.nan)
    for tile, tile_values in iter_float_tiles(raster):
        values[(slice(None), *tile.slices)] = tile_values
    return values


def _read_valid_mask(raster: Raster, tile: Tile) -> Array:
    return np.isfinite(raster.read(tile)).astype(np.float32)


def _compute_pixels_per_cell(raster: Raster, grid: Grid) -> Array:
    """Return the area of each cell of `grid`, in pixels of `raster`."""
    corners = PixelMapping(raster, grid).to_source(*np.mgrid[: grid.height + 1, : grid.width + 1])
    down = corners[:, 1:, :-1] - corners[:, :-1, :-1]
    across = corners[:, :-1, 1:] - corners[:, :-1, :-1]
    return np.asarray(np.abs(down[0] * across[1] - down[1] * across[0]))
