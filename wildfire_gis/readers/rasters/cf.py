"""An xarray DataArray that follows the CF conventions, as a Raster. It may be lazy, and from any backend."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wildfire_gis.errors import InputError
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.cf_grid import decode_layout
from wildfire_gis.readers.rasters.cf_time import Coordinate, Step, decode_steps
from wildfire_gis.readers.rasters.cf_values import VERSION_DIMENSION, CFVariable, ValueEncoding
from wildfire_gis.readers.rasters.pixels import Band, BandSource, Raster
from wildfire_gis.readers.rasters.products import identify_product
from wildfire_gis.readers.rasters.standardize import apply_steps, standardize_units
from wildfire_gis.readers.rasters.units import normalize_units

if TYPE_CHECKING:
    import xarray as xr

ERA5_WATER_ACCUMULATIONS = {"tp", "cp", "lsp", "sf", "e", "pev", "es", "ro", "sro", "ssro", "smlt"}
ERA5_ENERGY_ACCUMULATIONS = {"ssrd", "ssr", "strd", "str", "tisr", "fdir", "slhf", "sshf"}


def describe_array(
    array: xr.DataArray,
    *,
    label: str,
    crs: Any = None,
    dataset: xr.Dataset | None = None,
    close: Callable[[], None] | None = None,
) -> Raster:
    """Describe `array` as a north-up raster with one band per step, in standard units.

    `array` may be decoded by xarray or not. `dataset` supplies the bounds and grid mapping variables, which a
    DataArray cannot always carry. `crs` is the CRS if none is stated. `close` is called after each read.
    """
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"{label} has {array.size} values of type {array.dtype}, but a layer needs real numbers.")
    variables = {**(dataset.variables if dataset is not None else {}), **array.coords.variables}
    layout = decode_layout(array, variables, crs, label)
    non_spatial_dimensions = [str(name) for name in array.dims if name not in {*layout.dimensions, VERSION_DIMENSION}]
    array = array.squeeze([name for name in non_spatial_dimensions if array.sizes[name] == 1])
    band_dimensions = tuple(name for name in non_spatial_dimensions if name in array.dims)
    steps = _list_steps(array, band_dimensions, variables, label)
    encoding = ValueEncoding.from_array(array)
    tags = _collect_tags(array, dataset)
    name = str(array.name or "")
    variable = CFVariable(label, name, array.variable, layout, band_dimensions, encoding, tags, close)
    product_metadata = identify_product(label, "float32" if encoding.is_packed else encoding.dtype, (1, 0))
    if array.attrs.get("units") or product_metadata.packing != (1, 0):
        # The variable's attributes take precedence over what its file name implies.
        product_metadata = replace(product_metadata, product="", units="", plausible_range=None)
    units = product_metadata.units or _find_units(array, steps, label)
    extent = Tile(0, 0, *layout.shape)
    bands = tuple(
        Band(step.name, (BandSource(label, index, extent, encoding.nodata, variable=variable),), units=units)
        for index, step in enumerate(steps, start=1)
    )
    chunks = array.encoding.get("preferred_chunks", {})
    y, x = layout.dimensions
    is_float = np.dtype(encoding.dtype).kind == "f"
    raster = Raster(
        label=label,
        bands=bands,
        crs=layout.crs,
        transform=layout.transform,
        shape=layout.shape,
        block_shape=(chunks.get(y, 1), chunks.get(x, layout.shape[1])),
        dtype=encoding.dtype,
        nodata=None if is_float else encoding.nodata,
        product=product_metadata.product,
        plausible_range=product_metadata.plausible_range,
    )
    if is_float or np.isfinite(encoding.valid_range).any():
        raster = raster.with_nodata()
    description_keys = ("standard_name", "long_name", "units_metadata", "cell_methods")
    description = " ".join([name, *(tags.get(key, "") for key in description_keys)])
    if re.fullmatch(r"(band\d*|data|layer|variable|__xarray\w+)?", name.lower()):
        description += f" {Path(label).name}"
    return apply_steps(standardize_units(raster, description), steps)


def _collect_tags(array: xr.DataArray, dataset: xr.Dataset | None) -> dict[str, str]:
    """Return the global and variable attributes as text. GDAL prefixes the tags that it copies from a GeoTIFF."""
    attrs = {**(dataset.attrs if dataset is not None else {}), **array.attrs}
    return {str(key).removeprefix("GDAL_"): " ".join(map(str, np.ravel(value))) for key, value in attrs.items()}


def _list_steps(
    array: xr.DataArray, dimensions: tuple[str, ...], variables: Mapping[Any, Any], label: str
) -> list[Step]:
    """Return one step per band. With several `dimensions`, each combination is an undated step."""
    if not dimensions:
        coordinate = _find_coordinate(array, (), variables)
        return decode_steps(coordinate, label) if coordinate else [Step("Band 1")]
    steps = []
    for dimension in dimensions:
        index_coordinate = Coordinate(dimension, np.arange(1, array.sizes[dimension] + 1), {})
        steps.append(decode_steps(_find_coordinate(array, (dimension,), variables) or index_coordinate, label))
    if len(steps) == 1:
        return steps[0]
    return [Step(" ".join(step.name for step in combination)) for combination in itertools.product(*steps)]


def _find_coordinate(
    array: xr.DataArray, dimensions: tuple[str, ...], variables: Mapping[Any, Any]
) -> Coordinate | None:
    """Return the time coordinate along `dimensions`, or else the dimension's own coordinate."""
    names = [str(name) for name, coordinate in array.coords.items() if coordinate.dims == dimensions]
    coordinates = [_load_coordinate(name, array[name].variable, variables) for name in names]
    dated = [coordinate for coordinate in coordinates if coordinate.is_temporal]
    if dated:
        # A forecast also has the time at which it was issued.
        return max(dated, key=lambda time: (time.attrs.get("standard_name") == "time", time.name in dimensions))
    return next((coordinate for coordinate in coordinates if coordinate.name in (dimensions or ("month",))), None)


def _load_coordinate(name: str, variable: xr.Variable[Any, Any], variables: Mapping[Any, Any]) -> Coordinate:
    attrs = {**variable.encoding, **variable.attrs}
    bounds = None
    for key in (attrs.get("climatology"), attrs.get("bounds"), f"{name}_bnds", f"{name}_bounds"):
        if key in variables and variables[key].size == 2 * variable.size:
            pairs = variables[key].transpose(*variable.dims, ..., missing_dims="ignore")
            bounds = Coordinate(str(key), _load_values(pairs).reshape(-1, 2), pairs.attrs)
            break
    return Coordinate(name, _load_values(variable).ravel(), attrs, bounds)


def _load_values(variable: xr.Variable[Any, Any]) -> Any:
    import xarray as xr

    return xr.conventions.decode_cf_variable("", variable, decode_times=False, decode_timedelta=False).values


def _find_units(array: xr.DataArray, steps: list[Step], label: str) -> str:
    """Return the units attribute, corrected for ERA5's monthly means, whose accumulations are per day."""
    units = str(array.attrs.get("units", array.attrs.get("unit", "")))
    name = str(array.name)
    is_monthly = all(step.month and not (step.date and step.date.day) for step in steps)
    step_type = str(array.attrs.get("GRIB_stepType", ""))
    is_mean = step_type.startswith("avg") or "moda" in Path(label).name
    is_total = step_type == "accum" or "sum" in str(array.attrs.get("cell_methods", ""))
    if name in ERA5_WATER_ACCUMULATIONS and normalize_units(units) == "m":
        return "m/day" if is_mean or (is_monthly and not is_total) else units
    if name in ERA5_ENERGY_ACCUMULATIONS and units == "J m**-2" and (is_mean or (is_monthly and not is_total)):
        return "J/m²/day"
    return units
