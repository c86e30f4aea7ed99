"""Small NetCDF files, written by netCDF4 with no encoding of values."""

import netCDF4
import numpy as np

from wildfire_gis.readers.rasters.load import read_raster

LAT = ("lat", [41.5, 40.5], {"units": "degrees_north"})
LON = ("lon", [10.5, 11.5], {"units": "degrees_east"})


def write_variables(path, variables, file_format="NETCDF4"):
    """Write `{name: (dimensions, values, attributes)}` without packing or masking."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w", format=file_format) as dataset:
        for name, (dimensions, values, attributes) in variables.items():
            array = np.asarray(values)
            for dimension, size in zip(dimensions.split(), array.shape, strict=True):
                if dimension not in dataset.dimensions:
                    dataset.createDimension(dimension, size)
            variable = dataset.createVariable(
                name, array.dtype, dimensions.split(), fill_value=attributes.get("_FillValue")
            )
            variable.set_auto_maskandscale(False)
            variable.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})
            variable[...] = array
    return path


def write_map(path, values, name="v", **attributes):
    """Write a 2 x 2 variable that covers 10-12 E, 40-42 N."""
    return write_variables(path, {"lat": LAT, "lon": LON, name: ("lat lon", values, attributes)})


def write_series(path, times, time_attributes, *, bounds=None, name="v", values=None, **attributes):
    """Write a variable whose steps hold `values`, by default 1, 2, 3 and so on."""
    values = np.arange(1.0, len(times) + 1) if values is None else np.asarray(values, float)
    variables = {"lat": LAT, "lon": LON, "time": ("time", times, time_attributes)}
    if bounds is not None:
        variables["edges"] = ("time nv", bounds, {})
    return write_variables(
        path, {**variables, name: ("time lat lon", values[:, None, None] * np.ones((2, 2)), attributes)}
    )


def read_values(source, **options):
    raster = read_raster(source, **options)
    return raster.read(raster.extent)


def read_steps(source, **options):
    """Return `{band name: value of its first pixel}`."""
    raster = read_raster(source, **options)
    return dict(zip((band.name for band in raster.bands), raster.read(raster.extent)[:, 0, 0].tolist(), strict=True))
