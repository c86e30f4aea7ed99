import gc
import pickle

import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401  (registers the `rio` accessor)
import xarray as xr
from synthetic import GRID, write_layers

import wildfire_gis as wg
from wildfire_gis import xarray_export
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.xarray_export import open_dataset

VALUES = np.random.default_rng(0).random((12, *GRID.shape), dtype=np.float32)


@pytest.fixture
def lazy_loading(monkeypatch):
    monkeypatch.setattr(xarray_export, "MAX_EAGER_BYTES", 0)


def write_bands(path, bands, values=VALUES, grid=GRID, **options):
    metadata = RasterMetadata(tuple(bands), "continuous", "Title", "mm", **options)
    write_geotiff(path, grid, metadata, values[: len(bands), : grid.height, : grid.width])
    return [path]


@pytest.mark.parametrize(
    "grid",
    [
        GRID,
        wg.Grid.from_bounds((-2e6, 1e6, -1.997e6, 1.001e6), crs="EPSG:5070", resolution=1000),
        wg.Grid.from_bounds((4e6, 3e6, 4.001e6, 3.003e6), crs="EPSG:3035", resolution=1000),
        wg.Grid.from_bounds((179, 50, -179, 51), crs="EPSG:4326", resolution="10arcmin"),
        wg.Grid.from_bounds((0, 0, 900, 600), crs="+proj=laea +lat_0=40 +lon_0=20 +ellps=GRS80", resolution=30),
    ],
    ids=["degrees", "one row", "one column, northing first", "antimeridian", "no EPSG code"],
)
@pytest.mark.parametrize("bands", [["Year"], MONTHS, ["2012-07", "2012-08"], ["slope", "height"]], ids=lambda x: x[0])
def test_rioxarray_writes_the_same_grid_and_values(grid, bands, tmp_path):
    paths = write_bands(tmp_path / "ours.tif", bands, np.where(VALUES < 0.2, np.nan, VALUES), grid)
    open_dataset(grid, {"rain": paths}).rain.rio.to_raster(tmp_path / "theirs.tif")
    with rasterio.open(tmp_path / "ours.tif") as ours, rasterio.open(tmp_path / "theirs.tif") as theirs:
        assert theirs.crs == ours.crs
        assert theirs.transform.almost_equals(ours.transform, 1e-9)
        np.testing.assert_array_equal(theirs.read(), ours.read(), strict=True)


@pytest.mark.usefixtures("lazy_loading")
@pytest.mark.parametrize(
    "key",
    [(6,), (-1, 3, 4), (slice(1, 9, 3), slice(None, None, -2), slice(5, 30, 7)), ([7, 2], 0, [9, 1, 9]), (0, slice(0))],
)
def test_lazy_indexing_matches_an_array(key, tmp_path):
    dataset = open_dataset(GRID, {"rain": write_bands(tmp_path / "rain.tif", MONTHS)})
    np.testing.assert_array_equal(dataset.rain[key], xr.DataArray(VALUES)[key])


@pytest.mark.usefixtures("lazy_loading")
def test_only_the_selected_window_is_read(tmp_path, monkeypatch):
    reads = []
    read = xarray_export.RasterFile.read
    monkeypatch.setattr(xarray_export.RasterFile, "read", lambda self, *key: reads.append(key) or read(self, *key))
    dataset = open_dataset(GRID, {"rain": write_bands(tmp_path / "rain.tif", MONTHS)})
    assert "month: 12" in repr(dataset)
    assert dataset.rain.sel(month=7).sel(x=-119.75, y=38.85, method="nearest").item() == VALUES[6, 1, 2]
    assert reads == [([7], range(1, 2), range(2, 3))]


@pytest.mark.usefixtures("lazy_loading")
def test_lazy_dataset_can_be_modified_pickled_and_chunked(tmp_path):
    dataset = open_dataset(GRID, {"rain": write_bands(tmp_path / "rain.tif", MONTHS)})
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset)).chunk(y=7, month=5).rain, VALUES)
    dataset.rain[0, 0, 0] = -1
    assert dataset.rain.min() == -1


def test_dated_series_share_the_union_of_their_months(tmp_path):
    rain = write_bands(tmp_path / "2011.tif", ["2011-12"]) + write_bands(tmp_path / "2012.tif", ["2012-01"], VALUES[5:])
    dataset = open_dataset(GRID, {"rain": rain, "snow": write_bands(tmp_path / "snow.tif", ["2012-01", "2012-02"])})
    assert dataset.time.dt.strftime("%Y-%m-%d").values.tolist() == ["2011-12-01", "2012-01-01", "2012-02-01"]
    np.testing.assert_array_equal(dataset.rain[:, 0, 0], [VALUES[0, 0, 0], VALUES[5, 0, 0], np.nan])
    np.testing.assert_array_equal(dataset.snow[:, 0, 0], [np.nan, VALUES[0, 0, 0], VALUES[1, 0, 0]])


def test_replaced_file_is_an_error_if_lazy_and_harmless_if_loaded(tmp_path, monkeypatch):
    paths = {"rain": write_bands(tmp_path / "rain.tif", MONTHS)}
    loaded = open_dataset(GRID, paths)
    monkeypatch.setattr(xarray_export, "MAX_EAGER_BYTES", 0)
    lazy = open_dataset(GRID, paths)
    write_bands(tmp_path / "rain.tif", MONTHS, 1 - VALUES)
    np.testing.assert_array_equal(loaded.rain, VALUES)
    with pytest.raises(wg.InputError, match=r"rain\.tif was replaced"):
        lazy.load()


def test_layer_named_like_a_coordinate_is_refused(tmp_path):
    with pytest.raises(wg.InputError, match="'time' has the name of a coordinate"):
        open_dataset(GRID, {"time": write_bands(tmp_path / "time.tif", ["2012-01"])})


def test_stack_has_labelled_layers_that_survive_netcdf(stack, tmp_path):
    stack.to_xarray().to_netcdf(tmp_path / "stack.nc")
    with xr.open_dataset(tmp_path / "stack.nc", decode_coords="all") as dataset:
        assert dataset.rio.crs.to_epsg() == 4326
        assert dataset.cover.units == stack.layers["cover"].units
        assert dataset.cover_class.values.tolist() == [42, 52, 71]
        np.testing.assert_array_equal(dataset.cover.sel(cover_class=52), stack.read("cover")[1])
        np.testing.assert_array_equal(dataset.tavg.sel(month=7), stack.read("tavg")[6])


@pytest.mark.usefixtures("lazy_loading")
def test_lazy_dataset_keeps_a_temporary_stack(stack, tmp_path):
    dataset = wg.align(write_layers(tmp_path), grid=GRID, region="bounds").to_xarray().copy(deep=True)
    gc.collect()
    np.testing.assert_array_equal(dataset.tavg, stack.read("tavg"))
