"""NetCDF files: their variables, opened lazily by xarray."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.readers.discovery import read_signature
from wildfire_gis.readers.rasters.cf import describe_array
from wildfire_gis.readers.rasters.cf_grid import GEOGRAPHIC_NAMES, has_axis_name
from wildfire_gis.readers.rasters.cf_values import NETCDF_LOCK
from wildfire_gis.readers.rasters.pixels import Raster

if TYPE_CHECKING:
    import xarray as xr

CLASSIC_SIGNATURES = {b"CDF\x01", b"CDF\x02", b"CDF\x05"}
HDF5_SIGNATURE = b"\x89HDF"
PLAIN_HDF5_SUFFIXES = {".h5", ".he5", ".hdf5", ".hdf"}  # georeferenced by conventions that GDAL knows
# Values are decoded one window at a time, and times together with their bounds.
OPEN_OPTIONS: dict[str, Any] = {
    "mask_and_scale": False,
    "decode_times": False,
    "decode_timedelta": False,
    "cache": False,
}


def is_netcdf(path: str) -> bool:
    """Return whether the file's first bytes are those of NetCDF, whatever its suffix."""
    signature = read_signature(path)
    is_netcdf4 = signature == HDF5_SIGNATURE and Path(path).suffix.lower() not in PLAIN_HDF5_SUFFIXES
    return is_netcdf4 or signature in CLASSIC_SIGNATURES


def describe_layer_choice(label: str, names: Collection[str]) -> str:
    """Return the error message for a source that has several layers, of which none was selected."""
    return f"{label} holds {len(names)} layers: {', '.join(names)}. Name one with `layer` or --layer."


def list_variables(path: str) -> list[str]:
    """Return the names of the gridded variables in a NetCDF file."""
    with _open_groups(path) as groups:
        return list(_find_variables(groups))


def describe_netcdf(path: str, layer: str | None, crs: Any) -> Raster:
    """Describe the variable `layer`: by default the only one, or the only one that the file is named after."""
    import xarray as xr

    with _open_groups(path) as groups:
        if read_signature(path) in CLASSIC_SIGNATURES:
            _check_classic_size(path, groups["/"])
        variables = _find_variables(groups)
        layer = layer or _select_default_variable(path, variables, groups)
        group, name = lookup_option(f"layer of {path}:", layer, variables)
        # A Dataset closes its file only once; a store closes it again after each read.
        with closing(xr.backends.NetCDF4DataStore.open(path, group=group)) as store:  # type: ignore[no-untyped-call]
            dataset = xr.open_dataset(store, **OPEN_OPTIONS)
            array = dataset[name]
            for parent_path in PurePosixPath(group).parents:
                parent = groups[str(parent_path)]
                inherited = parent.coords.keys() & (set(array.dims) - array.coords.keys())
                array = array.assign_coords({key: parent[key] for key in inherited})
            array = array.assign_coords(_find_unlisted_coordinates(array, dataset))
            return describe_array(array, label=path, crs=crs, dataset=dataset, close=store.close)


def describe_dataset(dataset: xr.Dataset, label: str, layer: str | None, crs: Any, *, default: str = "") -> Raster:
    """Describe the variable `layer` of an open Dataset: by default `default` if it has one, or else the only one."""
    groups = {"/": dataset}
    variables = _find_variables(groups)
    layer = layer or (default if default in variables else _select_default_variable(label, variables, groups))
    _, name = lookup_option(f"layer of {label}:", layer, variables)
    array = dataset[name].assign_coords(_find_unlisted_coordinates(dataset[name], dataset))
    return describe_array(array, label=label, crs=crs, dataset=dataset)


@contextmanager
def _open_groups(path: str) -> Iterator[Mapping[str, xr.Dataset]]:
    import xarray as xr

    with NETCDF_LOCK:
        try:
            groups = xr.open_groups(path, engine="netcdf4", **OPEN_OPTIONS)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{path} cannot be read as NetCDF; it may be corrupt or truncated ({error}).") from error
        try:
            yield groups
        finally:
            for dataset in groups.values():
                dataset.close()


def _is_longitude_or_latitude(name: Any, variable: Any) -> bool:
    return any(has_axis_name(name, variable.attrs, names) for names in GEOGRAPHIC_NAMES.values())


def _find_unlisted_coordinates(array: xr.DataArray, dataset: xr.Dataset) -> dict[Any, Any]:
    """Return the longitudes, latitudes and times of `array` that no `coordinates` attribute lists."""
    return {
        name: candidate.variable
        for name, candidate in dataset.data_vars.items()
        if candidate.dims and set(candidate.dims) <= set(array.dims)
        if _is_longitude_or_latitude(name, candidate) or (name == "time" and candidate.ndim == 1)
    }


def _find_variables(groups: Mapping[str, xr.Dataset]) -> dict[str, tuple[str, str]]:
    """Map each layer name to its group and variable. Coordinates and their bounds are not layers."""
    layers = {}
    for group, dataset in groups.items():
        bounds = {
            variable.attrs.get(key) for variable in dataset.variables.values() for key in ("bounds", "climatology")
        }
        for name, array in dataset.data_vars.items():
            is_bounds = name in bounds or re.search("_bo?u?nds$", str(name))
            is_numeric = array.ndim >= 2 and array.dtype.kind in "biuf"
            if is_numeric and not is_bounds and not _is_longitude_or_latitude(name, array):
                layers[f"{group}/{name}".lstrip("/")] = (group, str(name))
    return layers


def _select_default_variable(
    path: str, variables: Mapping[str, tuple[str, str]], groups: Mapping[str, xr.Dataset]
) -> str:
    if not variables:
        raise InputError(f"{path} holds no variable with two or more dimensions, so it is not a raster.")
    attributes = (groups[group][name].attrs.get("ancillary_variables", "") for group, name in variables.values())
    ancillary = " ".join(map(str, attributes)).split()
    primary = [name for name in variables if name not in ancillary]
    # One letter matches too many file names by coincidence.
    patterns = {name: rf"(?<![a-z\d]){re.escape(name)}(?![a-z\d])" for name in primary if len(name) > 1}
    in_file_name = [name for name, pattern in patterns.items() if re.search(pattern, Path(path).stem, re.I)]
    for candidates in (primary, in_file_name):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(describe_layer_choice(path, variables))


def _check_classic_size(path: str, dataset: xr.Dataset) -> None:
    """Refuse a truncated classic file, past whose end the library reads zeros. The size is a lower bound."""
    min_bytes = 32 + _count_attribute_bytes(dataset.attrs) + sum(8 + len(str(name)) for name in dataset.dims)
    for name, variable in dataset.variables.items():
        min_bytes += 28 + len(str(name)) + 4 * variable.ndim + _count_attribute_bytes(variable.attrs)
        min_bytes += variable.nbytes if variable.dtype.kind in "iuf" else 0
    size = Path(path).stat().st_size
    if size < min_bytes:
        raise InputError(f"{path} is truncated: it has {size:,} of at least {min_bytes:,} bytes. Copy it again.")


def _count_attribute_bytes(attrs: Mapping[str, Any]) -> int:
    sizes = (len(value) if isinstance(value, str) else np.asarray(value).nbytes for value in attrs.values())
    return sum(12 + len(name) + size for name, size in zip(attrs, sizes, strict=True))
