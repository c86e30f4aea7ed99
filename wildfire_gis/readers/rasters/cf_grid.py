"""The spatial dimensions, affine transform and CRS of a CF variable."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyproj
from affine import Affine

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.readers.rasters.georeference import resolve_crs
from wildfire_gis.readers.rasters.units import find_conversion

if TYPE_CHECKING:
    import xarray as xr

MAX_SPACING_ERROR = 0.1  # in pixels: admits rounded coordinates and Gaussian latitudes
CRS_ATTRIBUTES = ("crs_wkt", "spatial_ref", "esri_pe_string", "crs", "proj4", "proj4_params", "proj4text", "epsg_code")
WARP_ADVICE = (
    "Warp it with a GDAL that has the netCDF driver, such as the one in QGIS: "
    "gdalwarp -geoloc -t_srs EPSG:4326 -ot Float32 -dstnodata nan NETCDF:FILE.nc:VARIABLE OUT.tif"
)
POINTS_ADVICE = "Interpolate the points to a raster first, for example with gdal_grid."
GEOGRAPHIC_NAMES = {
    "x": {"longitude", "lon", "long", "degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee"},
    "y": {"latitude", "lat", "degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen"},
}
PROJECTED_NAMES = {
    "x": {"x", "projection_x_coordinate", "grid_longitude", "rlon", "easting", "geox"},
    "y": {"y", "projection_y_coordinate", "grid_latitude", "rlat", "northing", "geoy"},
}


class SpatialAxis(NamedTuple):
    """The pixel centres along x or y."""

    name: str  # of the coordinate variable
    dimension: str
    centres: Array
    attrs: Mapping[str, Any]
    is_geographic: bool


class SpatialLayout(NamedTuple):
    """A north-up lattice, and how the variable's dimensions map onto it."""

    dimensions: tuple[str, str]  # y, x
    is_reversed: tuple[bool, bool]  # whether y is stored south to north, and x east to west
    shape: tuple[int, int]
    transform: Affine
    crs: pyproj.CRS


def decode_layout(array: xr.DataArray, variables: Mapping[Any, Any], crs: Any, label: str) -> SpatialLayout:
    """Return the lattice of `array`. `variables` holds its grid mapping and bounds; `crs` is the user's."""
    mapping = _find_grid_mapping(array, variables)
    x = _find_axis(array, "x", mapping, label)
    y = _find_axis(array, "y", mapping, label)
    if x.dimension == y.dimension:
        raise InputError(f"{label} holds points along {x.dimension!r}, not a grid. {POINTS_ADVICE}")
    to_metres = find_conversion(str(x.attrs.get("units", "")), "m")
    file_crs = _parse_grid_mapping(mapping, to_metres.scale if to_metres else 1, label)
    in_degrees = x.is_geographic and y.is_geographic and not to_metres and bool(np.abs(y.centres).max() <= 90.01)
    if in_degrees and len(x.centres) > 2:
        x = x._replace(centres=np.unwrap(x.centres, period=360))
    if in_degrees and file_crs and not file_crs.is_geographic:
        file_crs = None  # a projected grid mapping is left over from before the data were regridded
    resolved_crs = resolve_crs(file_crs, crs, label, in_degrees=in_degrees)
    scale = 1.0
    if to_metres and resolved_crs.is_projected:
        scale = to_metres.scale / resolved_crs.axis_info[0].unit_conversion_factor
    width, height = _measure_pixel_size(x, y, mapping, variables, label)
    west = float(x.centres.min()) - width / 2
    north = float(y.centres.max()) + height / 2
    return SpatialLayout(
        dimensions=(y.dimension, x.dimension),
        is_reversed=(bool(y.centres[0] < y.centres[-1]), bool(x.centres[0] > x.centres[-1])),
        shape=(len(y.centres), len(x.centres)),
        transform=Affine(width * scale, 0, west * scale, 0, -height * scale, north * scale),
        crs=resolved_crs,
    )


def has_axis_name(name: Any, attrs: Mapping[str, Any], names: set[str]) -> bool:
    """Return whether a variable's name, or an attribute that identifies an axis, is in `names`."""
    identifiers = (attrs.get(key, "") for key in ("standard_name", "units", "axis", "_CoordinateAxisType"))
    return any(str(identifier).lower() in names for identifier in (name, *identifiers))


def _find_grid_mapping(array: xr.DataArray, variables: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the attributes of the grid mapping variable, or else any CRS attribute of `array` itself."""
    reference = str(array.attrs.get("grid_mapping", array.encoding.get("grid_mapping", "")))
    for name in (reference.partition(":")[0].strip(), "crs", "spatial_ref"):
        if name in variables and {"grid_mapping_name", *CRS_ATTRIBUTES} & variables[name].attrs.keys():
            return dict(variables[name].attrs)
    return {key: array.attrs[key] for key in CRS_ATTRIBUTES if key in array.attrs}


def _parse_grid_mapping(mapping: dict[str, Any], metres_per_unit: float, label: str) -> pyproj.CRS | None:
    for key in CRS_ATTRIBUTES:
        if key in mapping:
            with suppress(InputError):
                return parse_crs(str(mapping[key]))
    name = mapping.get("grid_mapping_name")
    # An ellipsoid alone states no datum.
    if not name or (name == "latitude_longitude" and not mapping.get("longitude_of_prime_meridian")):
        return None
    parameters = {key: value for key, value in mapping.items() if key not in CRS_ATTRIBUTES}
    # CF gives the false origin in the coordinates' units; pyproj takes metres.
    parameters |= {key: mapping[key] * metres_per_unit for key in ("false_easting", "false_northing") if key in mapping}
    try:
        return pyproj.CRS.from_cf(parameters)
    except (pyproj.exceptions.CRSError, KeyError, ValueError) as error:
        raise InputError(
            f"{label} has an invalid grid mapping {name!r} ({error}). Correct it, or add a `crs_wkt` attribute to it."
        ) from error


def _find_axis(array: xr.DataArray, axis: str, mapping: Mapping[str, Any], label: str) -> SpatialAxis:
    """Return the coordinate along `axis`, "x" or "y", whatever the order of the dimensions."""
    import xarray as xr

    candidates = []
    is_curvilinear = False
    for name, coordinate in array.coords.items():
        is_geographic = has_axis_name(name, coordinate.attrs, GEOGRAPHIC_NAMES[axis])
        is_projected = has_axis_name(name, coordinate.attrs, PROJECTED_NAMES[axis])
        if not (is_geographic or is_projected) or coordinate.dtype.kind not in "iuf":
            continue
        # Files repeat the range of their coordinates as valid_min and valid_max, rounded; it is not applied.
        variable = xr.conventions.decode_cf_variable(name, coordinate.variable, decode_times=False)
        if variable.ndim == 2:
            variable = _drop_constant_dimension(variable)
        is_curvilinear |= variable.ndim == 2
        if variable.ndim == 1:
            is_rotated = name in {"rlon", "rlat"} or str(variable.attrs.get("standard_name")).startswith("grid_")
            # The shortest decimal form of a float32 recovers the intended coordinate.
            centres = variable.values.astype(str).astype(float)
            dimension = str(variable.dims[0])
            is_geographic = is_geographic and not is_rotated
            candidates.append(SpatialAxis(str(name), dimension, centres, variable.attrs, is_geographic))
    # Without a grid mapping, x and y beside two-dimensional longitudes are often only indexes.
    has_length_units = any(find_conversion(str(candidate.attrs.get("units", "")), "m") for candidate in candidates)
    if is_curvilinear and not (candidates and (mapping or has_length_units)):
        raise InputError(
            f"{label} is on a curvilinear grid: it has two-dimensional longitudes and latitudes, and no projected x "
            f"and y coordinates with a grid mapping. {WARP_ADVICE}"
        )
    if not candidates:
        raise InputError(
            f"{label} has no {axis} coordinate among its dimensions {array.dims}, so it has no position. Add "
            "coordinate variables named 'lon' and 'lat', or 'x' and 'y'."
        )
    prefers_degrees = mapping.get("grid_mapping_name", "latitude_longitude") == "latitude_longitude"
    return max(candidates, key=lambda candidate: candidate.is_geographic == prefers_degrees)


def _drop_constant_dimension(variable: xr.Variable[Any, Any]) -> xr.Variable[Any, Any]:
    """Return a two-dimensional coordinate as one-dimensional, if it varies along one dimension only."""
    for dimension in variable.dims:
        first = variable.isel({dimension: 0})
        # The last row is compared first, so that a large curvilinear coordinate is not loaded.
        if np.array_equal(first, variable.isel({dimension: -1})) and bool((variable == first).all()):
            return first
    return variable


def _measure_pixel_size(
    x: SpatialAxis, y: SpatialAxis, mapping: Mapping[str, Any], variables: Mapping[Any, Any], label: str
) -> tuple[float, float]:
    """Return the pixel width and height. An axis of one pixel uses GDAL's GeoTransform, or else the other axis."""
    width = _measure_spacing(x, variables, label)
    height = _measure_spacing(y, variables, label)
    geotransform = str(mapping.get("GeoTransform", "")).split()
    if len(geotransform) == 6:
        width = width or abs(float(geotransform[1]))
        height = height or abs(float(geotransform[5]))
    if not (width or height):
        raise InputError(
            f"{label} has one pixel and no coordinate bounds, so its pixel size is unknown. "
            f"Export at least two pixels along {x.dimension!r} or {y.dimension!r}."
        )
    return width or height, height or width


def _measure_spacing(axis: SpatialAxis, variables: Mapping[Any, Any], label: str) -> float:
    """Return the pixel size along `axis`, or 0 if it has one pixel and no bounds."""
    centres = axis.centres
    if len(centres) < 2:
        bounds = variables.get(axis.attrs.get("bounds"))
        return 0.0 if bounds is None else float(np.ptp(bounds.values))
    spacing = abs(centres[-1] - centres[0]) / (len(centres) - 1)
    error = np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))).max()
    if not error < MAX_SPACING_ERROR * spacing:
        gaps = np.diff(centres)
        raise InputError(
            f"{label} has unevenly spaced {axis.dimension!r} coordinates, with steps from {gaps.min():g} to "
            f"{gaps.max():g}. Resample it in Python: {_format_resampling_code(axis)}"
        )
    return float(f"{spacing:.13g}")


def _format_resampling_code(axis: SpatialAxis) -> str:
    """Return Python code that evens the spacing of `axis`. Nearest-neighbour sampling is also valid for class codes."""
    coordinate = f"data[{axis.name!r}]"
    statements = ["import numpy, xarray", "data = xarray.open_dataset('IN.nc', decode_times=False)"]
    if axis.name != axis.dimension:
        statements.append(f"data = data.swap_dims({{{axis.dimension!r}: {axis.name!r}}})")
    statements += [
        f"even = numpy.linspace({coordinate}.values[0], {coordinate}.values[-1], {2 * len(axis.centres) - 1})",
        f"data.sel({{{axis.name!r}: even}}, method='nearest').assign_coords({{{axis.name!r}: ({axis.name!r}, even, "
        f"{coordinate}.attrs)}}).to_netcdf('OUT.nc')",
    ]
    return "; ".join(statements)
