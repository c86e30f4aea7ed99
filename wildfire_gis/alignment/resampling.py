"""Resampling that conserves what each band means: a total, a probability, a class, a direction or a mean."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wildfire_gis.alignment.binning import TileReader
from wildfire_gis.alignment.classes import resample_classes
from wildfire_gis.alignment.continuous import choose_continuous_method, resample_raster
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.stacking import UNTITLED, get_style_quantity, merge_bands
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata, parse_classes_tag
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.attributes import read_attributes
from wildfire_gis.readers.rasters.identify import check_averageable
from wildfire_gis.readers.rasters.legends import UNKNOWN_LEGEND
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.quantities import (
    FLAT_ASPECT,
    TOTAL_UNITS,
    AngleConvention,
    Quantity,
    get_band_units,
    identify_angles,
    identify_quantities,
    select_bands,
)
from wildfire_gis.readers.rasters.units import is_known_unit

BAND_METHODS = ("majority", "mean", "sum", "probability", "circular", "bilinear", "cubic", "nearest", "min", "max")
CONSERVING_METHODS = {"classes": "majority", "total": "sum", "probability": "probability"}
MAX_PROBABILITY = 1 - 2**-24  # the largest float32 below 1, whose rate is finite
MIN_RESULTANT = 1e-6  # a shorter mean of unit vectors has no direction
INTENSIVE_UNITS = re.compile(r"/|\bper\b|-\d|deg|°|probab|share|fraction|index|deviation|difference", re.I)


class BandPlan(NamedTuple):
    """How one band is resampled."""

    method: str  # one of BAND_METHODS, except "circular": that is "mean" or "bilinear" of a quantity with an angle
    quantity: Quantity


def plan_bands(
    raster: Raster,
    grid: Grid,
    methods: Sequence[str] = (),
    *,
    legend: str | None = None,
    quantities: list[Quantity] | None = None,
) -> list[BandPlan]:
    """Choose a method for each band. `methods` is empty for the defaults, or has one for all bands, or one for each."""
    quantities = quantities or identify_quantities(raster)
    if legend not in (None, UNKNOWN_LEGEND.name):
        quantities = [Quantity("classes", "it was given a legend")] * len(quantities)
    if not methods:
        _check_identified(raster, quantities)
        smooth_method = choose_continuous_method(raster, grid)
        methods = [CONSERVING_METHODS.get(quantity.kind or "", smooth_method) for quantity in quantities]
    elif len(methods) == 1:
        # Among other bands, class codes are never averaged.
        is_mixed = (
            legend != UNKNOWN_LEGEND.name
            and methods[0] != "nearest"
            and {quantity.kind for quantity in quantities} != {"classes"}
        )
        methods = ["majority" if is_mixed and quantity.kind == "classes" else methods[0] for quantity in quantities]
    if len(methods) != len(quantities):
        raise InputError(
            f"--method names {len(methods)} methods, but {raster.label} has {len(quantities)} band(s). "
            "Give one method, or one for each band."
        )
    plans: list[BandPlan] = []
    for index, (method, quantity) in enumerate(zip(methods, quantities, strict=True)):
        # The steps of a series share one Quantity, and one check.
        if index and method == methods[index - 1] and quantity is quantities[index - 1]:
            plans.append(plans[-1])
        else:
            plans.append(_plan_band(select_bands(raster, [index]), grid, method, quantity, legend))
    return plans


def _check_identified(raster: Raster, quantities: list[Quantity]) -> None:
    for band, quantity in zip(raster.bands, quantities, strict=True):
        if quantity.kind is None:
            is_stack = len(raster.bands) > 1
            subject = f"The band {band.name!r} of {raster.label}" if is_stack else raster.label
            raise InputError(
                f"{subject} needs a --method, because {quantity.reason}. "
                "Choose majority for classes, mean or bilinear for measurements, and sum for counts"
                + (", or one method for each band, separated by commas." if is_stack else ".")
            )


def _plan_band(band: Raster, grid: Grid, method: str, quantity: Quantity, legend: str | None) -> BandPlan:
    if method not in {"majority", "nearest"}:
        check_not_classes(band, legend)
    if method == "circular":
        return BandPlan(
            choose_continuous_method(band, grid), Quantity("angle", quantity.reason, angle=identify_angles(band))
        )
    if quantity.angle and method in {"sum", "probability", "min", "max"}:
        raise InputError(f"{band.label} holds directions, which have no {method}. Use --method mean or nearest.")
    return BandPlan(method, quantity)


def check_not_classes(raster: Raster, legend: str | None) -> None:
    """Raise InputError if `raster` holds class codes, unless `legend` is "none"."""
    if legend is None:
        check_averageable(raster)
    elif legend != UNKNOWN_LEGEND.name:
        raise InputError(
            f"{raster.label} has the legend {legend!r}, so its codes cannot be averaged. "
            "Ask for the share of each class or for the majority."
        )


def resample_bands(
    raster: Raster,
    grid: Grid,
    plans: Sequence[BandPlan],
    *,
    legend: str | None = None,
    read_weights: TileReader | None = None,
) -> TiledRaster:
    """Resample each band by its plan, and label the result with only those units that still hold.

    `read_weights` gives the fraction of each pixel's total, or rate, that counts. A pixel with 0 is nodata.
    """
    groups: dict[tuple[str, AngleConvention | None, int], list[int]] = defaultdict(list)
    for index, (method, quantity) in enumerate(plans):
        angle = quantity.angle if method in {"mean", "bilinear", "cubic"} else None
        groups[method, angle, index if method == "majority" else 0].append(index)
    parts = [
        (indices, partial(_resample_group, select_bands(raster, indices), grid, method, angle, legend, read_weights))
        for (method, angle, _), indices in groups.items()
    ]
    metadata = _build_metadata(raster, grid, plans)
    if len(parts) > 1:
        return TiledRaster(grid, metadata, merge_bands(parts, grid, metadata))
    aligned = parts[0][1]()
    return replace(aligned, metadata=replace(metadata, dtype=aligned.metadata.dtype, nodata=aligned.metadata.nodata))


def _resample_group(
    raster: Raster,
    grid: Grid,
    method: str,
    angle: AngleConvention | None,
    legend: str | None,
    read_weights: TileReader | None,
) -> TiledRaster:
    if method == "majority":
        return resample_classes(raster, grid, legend=legend)
    if method == "probability":
        read = partial(_read_weighted, partial(read_rates, raster), read_weights)
        rates = resample_raster(raster, grid, "sum", read=read)
        return replace(rates, tiles=((tile, -np.expm1(-values.astype(float))) for tile, values in rates.tiles))
    if method == "sum" and read_weights:
        return resample_raster(raster, grid, "sum", read=partial(_read_weighted, raster.read, read_weights))
    if angle and not PixelMapping(raster, grid).is_aligned():
        components = replace(raster, bands=raster.bands * 2)
        vectors = resample_raster(components, grid, method, read=partial(_read_unit_vectors, raster, angle))
        return replace(vectors, tiles=((tile, _convert_to_angles(values, angle)) for tile, values in vectors.tiles))
    return resample_raster(raster, grid, method)


def _read_weighted(read: TileReader, read_weights: TileReader | None, tile: Tile) -> Array:
    if read_weights is None:
        return read(tile)
    weights = read_weights(tile)
    return np.where(weights > 0, read(tile) * weights, np.float32(np.nan))


def read_rates(raster: Raster, tile: Tile) -> Array:
    """Return -log(1 - p), which adds up over independent pixels."""
    probabilities = raster.read(tile).astype(float)
    if (is_invalid := (probabilities < 0) | (probabilities > 1)).any():
        raise InputError(
            f"{raster.label} holds {probabilities[is_invalid][0]:g}, but a probability is from 0 to 1. "
            "Use --method mean, or kind 'continuous', for other values."
        )
    return -np.log1p(-np.minimum(probabilities, MAX_PROBABILITY)).astype(np.float32)


def _read_unit_vectors(raster: Raster, convention: AngleConvention, tile: Tile) -> Array:
    """Return the sine of every band, and then the cosine of every band. Flat ground is a zero vector."""
    angles = raster.read(tile)
    radians = angles.astype(float) * (2 * math.pi / convention.period)
    vectors = np.stack([np.sin(radians), np.cos(radians)]).astype(np.float32)
    if convention.has_flat_code:
        vectors[:, angles == FLAT_ASPECT] = 0
    return vectors.reshape(-1, *tile.shape)


def _convert_to_angles(vectors: Array, convention: AngleConvention) -> Array:
    sines, cosines = np.split(vectors.astype(float), 2)
    # Rounding keeps a direction just short of north from becoming a whole turn in float32.
    turns = np.round(np.arctan2(sines, cosines) / (2 * math.pi), 7)
    angles = convention.period * (turns if convention.is_signed else turns % 1)
    no_direction = FLAT_ASPECT if convention.has_flat_code else np.nan
    return np.where(np.hypot(sines, cosines) < MIN_RESULTANT, no_direction, angles)


def _build_metadata(raster: Raster, grid: Grid, plans: Sequence[BandPlan]) -> RasterMetadata:
    is_aligned = PixelMapping(raster, grid).is_aligned()
    kinds = [_get_result_kind(plan, is_aligned=is_aligned) for plan in plans]
    is_preserved = [is_aligned or _preserves_meaning(plan) for plan in plans]
    units = [
        _get_result_units(plan, source_units, is_preserved=preserved)
        for plan, source_units, preserved in zip(plans, get_band_units(raster), is_preserved, strict=True)
    ]
    provenance = {"method": format_methods(plans), "band_kinds": kinds}
    metadata = RasterMetadata(
        bands=tuple(band.name for band in raster.bands),
        quantity=get_style_quantity(kinds),
        title=UNTITLED,
        units=units[0],
        provenance=provenance,
        band_units=tuple(units) if len(set(units)) > 1 else (),
    )
    attributes = read_attributes(raster)
    if not attributes.is_own_output:
        return metadata
    # Keep the model's training years, so that a converted map is not scored on them unnoticed.
    inherited = {key: value for key, value in attributes.provenance.items() if key != "fingerprint"}
    if outlook := inherited.get("outlook"):
        inherited["outlook"] = {key: _select_band_entries(entries, raster) for key, entries in outlook.items()}
    metadata = replace(metadata, provenance=inherited | provenance)
    tags = attributes.tags
    if all(is_preserved) and tags["quantity"] not in {"classes", "continuous", "mixed"}:
        title = tags.get("title", UNTITLED)
        classes = parse_classes_tag(tags)
        if tags["quantity"] == "share":
            classes = dict(_select_band_entries(list(classes.items()), raster))
        return replace(metadata, quantity=tags["quantity"], title=title, classes=classes)
    return metadata


def _select_band_entries(entries: list[Any], raster: Raster) -> list[Any]:
    """Return the entries of the bands of `raster`, from a list with one for each band of its file."""
    indexes = [band.sources[0].index for band in raster.bands]
    return [entries[index - 1] for index in indexes] if max(indexes) <= len(entries) else entries


def format_methods(plans: Sequence[BandPlan]) -> str:
    """Return the one method of all bands, or the method of each, as `--method` takes them."""
    methods = [plan.method for plan in plans]
    return methods[0] if len(set(methods)) == 1 else ",".join(methods)


def _preserves_meaning(plan: BandPlan) -> bool:
    method, quantity = plan
    if quantity.depends_on_cell_size or method in {"sum", "probability"}:
        return method == CONSERVING_METHODS.get(quantity.kind or "")
    return True


def _get_result_kind(plan: BandPlan, *, is_aligned: bool) -> str | None:
    method, quantity = plan
    for kind, conserving_method in CONSERVING_METHODS.items():
        if method == conserving_method:
            return kind
    if quantity.kind in ("classes", None):
        return quantity.kind if method == "nearest" else "continuous"
    return quantity.kind if is_aligned or _preserves_meaning(plan) else "continuous"


def _get_result_units(plan: BandPlan, units: str, *, is_preserved: bool) -> str:
    if is_preserved:
        return units
    if plan.method == "probability":
        return "probability"
    is_additive = TOTAL_UNITS.fullmatch(units.lower()) or not (is_known_unit(units) or INTENSIVE_UNITS.search(units))
    return units if plan.method == "sum" and is_additive else ""
