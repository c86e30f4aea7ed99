"""The arrays of `to_xarray`, in memory, lazy or chunked, are accepted wherever a raster is."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from synthetic import GRID, generate_temperature

import wildfire_gis as wg
from wildfire_gis import xarray_export

ALBERS_GRID = wg.Grid.from_bounds((-2e6, 1.8e6, -1.96e6, 1.83e6), crs="EPSG:5070", resolution="5km")
MONTHLY_VALUES = np.concatenate([generate_temperature() - 1, generate_temperature() + 1])


@pytest.fixture(params=["in memory", "lazy", "dask"])
def export(request, monkeypatch):
    if request.param != "in memory":
        monkeypatch.setattr(xarray_export, "MAX_EAGER_BYTES", 0)
    return lambda result: result.to_xarray().chunk(y=4) if request.param == "dask" else result.to_xarray()


@pytest.fixture(scope="module")
def series():
    coordinates = {
        "time": pd.date_range("2001-01", periods=24, freq="MS"),
        "lat": 38.95 - 0.1 * np.arange(30),
        "lon": -119.95 + 0.1 * np.arange(40),
    }
    return xr.DataArray(MONTHLY_VALUES, coordinates, attrs={"units": "degC"})


@pytest.fixture(scope="module")
def projected_stack(series):
    return wg.align({"tavg": series}, weather={"tavg": series}, grid=ALBERS_GRID, region="bounds")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_dated_array_as_layer_and_weather(is_chunked, series):
    source = series.chunk(time=5, lat=16) if is_chunked else series
    dataset = wg.align({"tavg": source}, weather={"tavg": source}, grid=GRID, region="bounds").to_xarray()
    np.testing.assert_allclose(dataset.tavg, generate_temperature(), atol=1e-4)
    np.testing.assert_allclose(dataset["weather.tavg"], MONTHLY_VALUES, atol=1e-4)
    np.testing.assert_array_equal(dataset.time, series.time)


def test_exported_arrays_align_to_themselves(export, projected_stack):
    dataset = export(projected_stack)
    layers = {"tavg": dataset.tavg, "july": dataset.tavg.sel(month=7), "warmer": dataset.tavg + 2}
    result = wg.align(layers, weather={"tavg": dataset["weather.tavg"]}, grid=ALBERS_GRID, region="bounds").to_xarray()
    xr.testing.assert_allclose(result[["tavg", "weather.tavg"]], dataset)
    np.testing.assert_allclose(result.july, dataset.tavg[6])
    np.testing.assert_allclose(result.warmer, dataset.tavg + 2)
    assert result.tavg.units == dataset.tavg.units


def test_exported_arrays_convert_like_their_files(export, projected_stack, tmp_path):
    dataset = export(projected_stack)
    from_array = wg.convert(dataset.tavg, tmp_path / "array.tif", like=GRID)
    from_file = wg.convert(projected_stack.get_layer_path("tavg"), tmp_path / "file.tif", like=GRID)
    dated = wg.convert(dataset["weather.tavg"], tmp_path / "dated.tif", like=dataset.tavg)
    with rasterio.open(from_array.path) as actual, rasterio.open(from_file.path) as expected:
        assert actual.descriptions == expected.descriptions
        np.testing.assert_allclose(actual.read(), expected.read(), rtol=1e-6)
    assert (dated.grid, dated.bands[0], dated.bands[-1]) == (ALBERS_GRID, "2001-01", "2002-12")
