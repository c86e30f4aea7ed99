"""Small dated series, and their alignment to a grid with the same 2 x 2 pixels."""

import numpy as np
import pandas as pd
import xarray as xr
from synthetic import write_raster

from wildfire_gis import Grid
from wildfire_gis.readers.weather.load import read_dated_series
from wildfire_gis.readers.weather.sources import WeatherSource
from wildfire_gis.time_axis import format_month

WEATHER_GRID = Grid.from_bounds((10, 40, 12, 42), crs="EPSG:4326", resolution=1)


def build_array(first, count, *, frequency="MS", values=None, name="tmax", grid=WEATHER_GRID, **attributes):
    """Return a DataArray on `grid` whose steps hold `values`, by default 1, 2, 3 and so on."""
    values = np.arange(1.0, count + 1) if values is None else np.asarray(values, float)
    values = values if values.ndim == 3 else np.broadcast_to(values, count)[:, None, None] * np.ones(grid.shape)
    coordinates = {
        "time": pd.date_range(first, periods=count, freq=frequency),
        "lat": grid.north - (np.arange(grid.height) + 0.5) * grid.cell_height,
        "lon": grid.west + (np.arange(grid.width) + 0.5) * grid.cell_width,
    }
    return xr.DataArray(values.astype("float32"), coordinates, name=name, attrs=attributes)


def write_bands(path, values, dtype="float32", **profile):
    """Write a GeoTIFF on WEATHER_GRID with one constant band for each of `values`."""
    bands = (np.ravel(values)[:, None, None] * np.ones((2, 2))).astype(dtype)
    return write_raster(path, bands, crs="EPSG:4326", west=10, north=42, size=1, **profile)


def read_series(source, name=""):
    return read_dated_series(WeatherSource.from_value(source), name)


def read_monthly_values(source, name=""):
    """Return `{"2012-07": value of the first pixel}`."""
    series = read_series(source, name)
    values = series.read(series.first_step.file.extent)[:, 0, 0].tolist()
    return dict(zip(map(format_month, series.months), values, strict=True))
