"""Choose and apply the method by which `convert` puts one source on a grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wildfire_gis.alignment.band_math import AGGREGATES, aggregate_bands, convert_units, parse_number
from wildfire_gis.alignment.binning import TileReader
from wildfire_gis.alignment.classes import resample_classes
from wildfire_gis.alignment.layers import KINDS, LayerSource
from wildfire_gis.alignment.resampling import (
    BAND_METHODS,
    CONSERVING_METHODS,
    BandPlan,
    format_methods,
    plan_bands,
    resample_bands,
)
from wildfire_gis.alignment.stacking import UNTITLED, stack_rasters
from wildfire_gis.alignment.target_grid import GridOptions
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import split_layer
from wildfire_gis.grid import Grid
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.quantities import identify_quantities
from wildfire_gis.time_axis import StepDate

if TYPE_CHECKING:
    import geopandas as gpd

    from wildfire_gis.readers.fires.ledger import Ledger

# The methods that apply to a whole source rather than to one band, and the layer kind that implements each.
LAYER_KINDS = {"fractions": "classes", "distance": "distance", "density": "density", "terrain": "terrain"}
METHODS_BY_GDAL_NAME = {"near": "nearest", "average": "mean", "mode": "majority"}
COUNT_PERIODS = ("month", "year", "year-month")
NODATA_KEEPING_METHODS = {"mean", "bilinear", "nearest", "min", "max"}
REQUESTED_REASON = "it was asked for"


@dataclass(frozen=True)
class ConversionOptions:
    """The steps of `convert` that follow the reading of a source."""

    grid: GridOptions
    methods: list[str]  # empty for the default of each band
    fires: Mapping[str, Any]
    by: str | None
    clip: gpd.GeoDataFrame | None
    aggregate: str | None
    scale: float
    offset: float

    def __post_init__(self) -> None:
        if self.by is not None:
            lookup_option("--by", self.by, dict.fromkeys(COUNT_PERIODS))
        if self.aggregate is not None:
            lookup_option("--aggregate", self.aggregate, AGGREGATES)
        for name in ("scale", "offset"):
            object.__setattr__(self, name, parse_number(name, getattr(self, name)))


class ConvertedSource(NamedTuple):
    raster: TiledRaster
    method: str
    reason: str  # completes "The method was chosen because ..."
    ledger: Ledger | None = None
    default_nodata: float | None = None  # the source's nodata value, if the output can keep it
    dates: tuple[StepDate | None, ...] = ()  # of the source's bands, whose names may not state them


def parse_methods(method: str | None) -> list[str]:
    """Split the comma-separated `method` into zero names, one, or one for each band, and validate them."""
    names = [] if method is None else [name.strip() for name in method.split(",")]
    methods = [METHODS_BY_GDAL_NAME.get(name, name) for name in names]
    valid_methods = BAND_METHODS if len(methods) > 1 else (*BAND_METHODS, *LAYER_KINDS, "count")
    for name in methods:
        lookup_option("method", name, dict.fromkeys(valid_methods))
    return methods


def convert_sources(sources: Mapping[str, LayerSource], options: ConversionOptions) -> ConvertedSource:
    """Resample and clip each source, stack them under their names if there are several, aggregate, and rescale."""
    first_source, *other_sources = sources.values()
    converted = _convert_source(first_source, options)
    label = first_source.label
    if other_sources:
        stack_options = replace(options, grid=replace(options.grid, grid=converted.raster.grid))
        parts = [converted, *(_convert_source(source, stack_options) for source in other_sources)]
        converted = _stack_parts(parts, list(sources))
        label = "The stack"
    raster = converted.raster.with_provenance(method=converted.method)
    if options.aggregate:
        raster = aggregate_bands(raster, options.aggregate, label)
        converted = converted._replace(default_nodata=None, dates=())
    if (options.scale, options.offset) != (1, 0):
        raster = convert_units(raster, options.scale, options.offset, label)
        converted = converted._replace(default_nodata=None)
    return converted._replace(raster=raster)


def _stack_parts(parts: Sequence[ConvertedSource], names: Sequence[str]) -> ConvertedSource:
    raster = stack_rasters([part.raster for part in parts], names)
    dates = tuple(date for part in parts for date in part.dates)
    if len({(part.method, part.reason) for part in parts}) == 1:
        return ConvertedSource(raster, parts[0].method, parts[0].reason, dates=dates)
    methods = [part.method for part in parts]
    lines = [f"  {name}: {part.method} ({part.reason})" for name, part in zip(names, parts, strict=True)]
    method = methods[0] if len(set(methods)) == 1 else ",".join(methods)
    return ConvertedSource(raster, method, "\n".join(["it is chosen for each source:", *lines]), dates=dates)


def _convert_source(source: LayerSource, options: ConversionOptions) -> ConvertedSource:
    """Count `source` as fires or resample it, by the requested methods or by the default for its data."""
    methods = options.methods
    if methods == ["count"] or not (methods or source.layer.column or source.is_raster):
        return _count_source(source, options)
    if options.fires or options.by:
        option = "--by" if options.by else f"fires.{next(iter(options.fires))}"
        raise InputError(f"{source.label} is not being counted as fires, so {option} has no use.")
    if not source.is_raster and (source.selection.bands or source.selection.months):
        raise InputError(f"{source.label} holds features, which have no bands. Remove --bands and --months.")
    grid = options.grid.build_for_layer(source)
    if options.clip is None:
        aligned, method, reason = _resample_source(source, grid, methods)
    else:
        aligned, method, reason = _resample_and_clip(source, grid, methods, options.clip)
    can_keep_nodata = method in NODATA_KEEPING_METHODS and math.isnan(aligned.metadata.nodata)
    default_nodata = _get_reusable_nodata(source.raster) if can_keep_nodata else None
    has_source_bands = source.is_raster and method not in LAYER_KINDS
    dates = tuple(band.date for band in source.raster.bands) if has_source_bands else ()
    return ConvertedSource(source.attach_provenance(aligned), method, reason, None, default_nodata, dates)


def _count_source(source: LayerSource, options: ConversionOptions) -> ConvertedSource:
    from wildfire_gis.alignment.clip import ClipArea
    from wildfire_gis.alignment.fire_counts import count_fires_on_grid, load_countable_fires

    if source.is_raster:
        raise InputError(f"{source.label} is a raster, and count is for points. To add pixels up, use sum.")
    if source.selection.bands or source.layer.reclassify:
        raise InputError(f"{source.label} is not a raster, so --bands and --reclassify have no use. Remove them.")
    path, reader_options = get_fire_source(source, options.fires)
    is_requested = bool(options.methods or options.fires or options.by)
    fires = load_countable_fires(path, reader_options, source.label, is_requested=is_requested)
    grid = options.grid.build_for_fires(fires)
    area = None if options.clip is None else ClipArea.from_polygons(options.clip, grid)
    counts, ledger = count_fires_on_grid(fires, grid, by=options.by, months=source.selection.months, area=area)
    reason = REQUESTED_REASON if options.methods else "it holds points or fires"
    return ConvertedSource(counts, "count", reason, ledger)


def describe_default_method(source: LayerSource) -> str | None:
    """Return the method that `convert` would choose for a raster, or None if it would require one."""
    if len(source.raster.bands) > 1:
        kinds: list[str | None] = [quantity.kind for quantity in identify_quantities(source.raster)]
    else:
        kinds = [source.infer_kind()[0]]
    if None in kinds:
        return None
    methods = [CONSERVING_METHODS.get(kind or "", "mean") for kind in kinds]
    description = methods[0] if len(set(methods)) == 1 else ",".join(methods)
    return f"{description}, or bilinear onto smaller cells" if "mean" in methods else description


def _resample_and_clip(
    source: LayerSource, grid: Grid, methods: list[str], polygons: gpd.GeoDataFrame
) -> tuple[TiledRaster, str, str]:
    from wildfire_gis.alignment.clip import ClipArea, build_pixel_weigher, clip_raster

    area = ClipArea.from_polygons(polygons, grid)
    read_weights = build_pixel_weigher(polygons, source.raster, grid) if source.is_raster else None
    aligned, method, reason = _resample_source(source, grid, methods, read_weights)
    return clip_raster(aligned, area, has_weighted_pixels=read_weights is not None), method, reason


def _resample_source(
    source: LayerSource, grid: Grid, methods: list[str], read_weights: TileReader | None = None
) -> tuple[TiledRaster, str, str]:
    """Return the source on the grid, the method, and the reason for that method."""
    if methods and methods[0] in LAYER_KINDS:
        return KINDS[LAYER_KINDS[methods[0]]](source, grid), methods[0], REQUESTED_REASON
    if not source.is_raster and methods in ([], ["majority"]):
        return KINDS["majority"](source, grid), "majority", REQUESTED_REASON if methods else source.infer_kind()[1]
    raster = source.raster
    legend = source.legend
    plans = plan_bands(raster, grid, methods, legend=legend, quantities=source.quantities)
    method = format_methods(plans)
    if len(plans) == 1 and (method == "majority" or (method == "nearest" and plans[0].quantity.kind == "classes")):
        aligned = resample_classes(raster, grid, legend=legend, method=method)
    else:
        aligned = resample_bands(raster, grid, plans, legend=legend, read_weights=read_weights)
        if aligned.metadata.title == UNTITLED:
            aligned = aligned.with_metadata(title=Path(raster.label).stem)
    return aligned, method, _explain_plans(raster, plans, methods)


def _explain_plans(raster: Raster, plans: list[BandPlan], requested_methods: list[str]) -> str:
    reasons = []
    for method, quantity in plans:
        is_forced_majority = len(requested_methods) == 1 and method == "majority" and requested_methods[0] != method
        is_as_requested = requested_methods and not (quantity.angle or is_forced_majority)
        reasons.append(REQUESTED_REASON if is_as_requested else quantity.reason)
    if len(set(reasons)) == 1:
        return reasons[0]
    lines = [
        f"  {band.name}: {plan.method} ({reason})"
        for band, plan, reason in zip(raster.bands, plans, reasons, strict=True)
    ]
    return "\n".join(["it is chosen for each band:", *lines])


def _get_reusable_nodata(raster: Raster) -> float | None:
    """Return the source's nodata value, unless float32 cannot hold it or a resampled value could equal it."""
    nodata = raster.bands[0].sources[0].nodata
    if nodata is None or not 999 <= abs(nodata) < 3.5e38:
        return None
    return None if nodata > 0 and raster.is_packed else nodata


def get_fire_source(source: LayerSource, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the path and the keyword arguments with which the fire readers open `source`."""
    path, layer_name = split_layer(source.layer.path)
    crs_option = {"crs": source.layer.crs} if source.layer.crs else {}
    return path, {"layer": source.layer.layer or layer_name, **crs_option, **options}
