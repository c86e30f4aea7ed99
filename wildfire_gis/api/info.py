"""Description of an input file and of how it would be read, from its metadata and a sample of its values."""

import math
from collections.abc import Mapping
from typing import Any

import pyproj

from wildfire_gis.alignment.conversion import describe_default_method, get_fire_source
from wildfire_gis.alignment.layers import Layer, LayerSource
from wildfire_gis.errors import InputError
from wildfire_gis.readers.rasters.identify import identify_legend, sample_class_codes
from wildfire_gis.readers.rasters.pixels import Raster


def describe_source(
    source: Any,
    *,
    legend: str | None = None,
    layer: str | None = None,
    crs: str | None = None,
    fires: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Describe a raster, a fire record or a vector file.

    Parameters
    ----------
    source
        A path, glob, directory or zip, or a dataset in memory.
    legend
        The name of the legend of a class raster. By default it is inferred.
    layer
        The layer or NetCDF variable, if `source` has several.
    crs
        The CRS of a source that states none.
    fires
        Options of the project file's `[fires]` table. If any is set, a table or vector file is read as fires.

    Returns
    -------
    dict
        The JSON object that `wildfire-gis info --json` prints. Its "holds" is "a raster", "fires" or "features".

    Raises
    ------
    InputError
        If `source` cannot be read.
    """
    layer_source = LayerSource(Layer(source, legend=legend, layer=layer, crs=crs), unpack=False)
    description = (
        _describe_raster(layer_source)
        if layer_source.is_raster
        else _describe_table_or_vector(layer_source, fires or {})
    )
    return {"file": layer_source.label, **description}


def _describe_raster(source: LayerSource) -> dict[str, Any]:
    raster = source.raster
    kind, reason = source.infer_kind()
    first_band = raster.bands[0]
    nodata = first_band.sources[0].nodata
    description = {
        "holds": "a raster",
        "files": len({band_source.path for band in raster.bands for band_source in band.sources}),
        "rows": raster.shape[0],
        "columns": raster.shape[1],
        **_describe_bands(raster),
        "crs": _format_crs(raster.crs),
        "pixel": [math.hypot(*side) for side in raster.transform.column_vectors[:2]],
        "pixel_unit": raster.crs.axis_info[0].unit_name,
        "bounds": list(source.build_raster_outline().bounds),
        "type": raster.dtype,
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "product": raster.product,
        "units": raster.units,
        **_describe_packing(raster),
        "kind": kind or "unknown",
        "because": reason,
        "method": describe_default_method(source),
    }
    if raster.time_axis.is_climatology and first_band.path != raster.bands[1].path:
        description["months"] = {band.name: band.path for band in raster.bands}
    if kind == "classes":
        description |= _describe_classes(raster, source.layer.legend)
    else:
        description |= _describe_value_range(raster)
    return description


def _describe_classes(raster: Raster, legend_name: str | None) -> dict[str, Any]:
    legend = identify_legend(raster, (), legend_name)
    labels = {code: legend.get_entry(code)[0] for code in sample_class_codes(raster) if code not in legend.background}
    return {"legend": legend.name, "background": sorted(legend.background), "classes_in_sample": labels}


def _describe_value_range(raster: Raster) -> dict[str, Any]:
    """Return the range of the first band's sampled physical values, to six significant digits."""
    distinct_values, _ = raster.sample
    if not len(distinct_values):
        return {}
    band = raster.bands[0]
    limits = [float(stored) * band.scale + band.offset for stored in distinct_values[[0, -1]]]
    return {"range_in_sample": [float(f"{limit:.6g}") for limit in limits]}


def _describe_bands(raster: Raster) -> dict[str, Any]:
    """Return the band names, the span of their dates, and the variable's name if it is NetCDF."""
    description: dict[str, Any] = {"bands": [band.name for band in raster.bands]}
    if variable := raster.bands[0].sources[0].variable:
        description["layer"] = variable.name
    dates = sorted((band.date for band in raster.bands if band.date), key=str)
    if dates:
        description["dates"] = {"first": str(dates[0]), "last": str(dates[-1]), "steps": len(dates)}
    return description


def _describe_packing(raster: Raster) -> dict[str, Any]:
    """Return the first band's map from stored numbers to physical values, and the units that it converts from."""
    first_band = raster.bands[0]
    variable = first_band.sources[0].variable
    packing = variable.encoding.packing if variable else {}
    description: dict[str, Any] = {}
    band_units = {band.name: band.units for band in raster.bands}
    if len(set(band_units.values())) > 1:
        description["band_units"] = band_units
    if first_band.source_units:
        description["converted_from"] = first_band.source_units
    if raster.is_packed:
        description["scale"] = float(packing.get("scale_factor", 1)) * first_band.scale
        description["offset"] = float(packing.get("add_offset", 0)) * first_band.scale + first_band.offset
    return description


def _format_crs(crs: pyproj.CRS) -> str:
    code = crs.to_authority(min_confidence=90)
    return f"{crs.name} ({':'.join(code)})" if code else crs.name


def _describe_table_or_vector(source: LayerSource, fire_options: Mapping[str, Any]) -> dict[str, Any]:
    """Describe `source` as fires if `fire_options` are set, it has dates or it is a plain table; else as features."""
    from wildfire_gis.readers.fires.load import describe_fires, is_dated
    from wildfire_gis.readers.vectors import describe_vector

    path, read_options = get_fire_source(source, fire_options)
    try:
        if fire_options or is_dated(path, **read_options) or not describe_vector(path, layer=read_options["layer"]):
            return {"holds": "fires", **describe_fires(path, **read_options), "method": "count"}
    except InputError:
        if fire_options or not describe_vector(path, layer=read_options["layer"]):
            raise
    vector = describe_vector(path, layer=read_options["layer"]) or {}
    kinds = ["distance", "density"]
    if "Polygon" in vector["geometry"]:
        kinds += ["classes", "majority"]
    return {"holds": "features", **vector, "kinds": kinds}
