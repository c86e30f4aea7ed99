import numpy as np
import pytest
import rasterio

from wildfire_gis import Grid, tiff_layout
from wildfire_gis.geotiff import RasterMetadata, create_geotiff, read_grid, write_geotiff

GRID = Grid.from_bounds((0, 0, 1101, 603), crs=5070, resolution=1)


def make_values(dtype, nodata, band_count=2):
    values = np.random.default_rng(0).integers(1, 100, (band_count, *GRID.shape)).astype(dtype)
    values[:, 101:400, 200:701] = nodata
    return values


@pytest.mark.parametrize(
    ("dtype", "nodata", "tile_size", "compress"),
    [
        ("float32", np.nan, 2048, "deflate"),
        ("float64", -9999, 256, "zstd"),
        ("uint8", 255, 37, "deflate"),
        ("int16", 0, 192, "deflate"),
    ],
)
def test_shuffled_tiles_read_back_with_averaged_overviews(tmp_path, dtype, nodata, tile_size, compress):
    values = make_values(dtype, nodata)
    metadata = RasterMetadata(("a", "b"), "continuous", "Values", dtype=dtype, nodata=nodata)
    tiles = GRID.extent.split(tile_size, tile_size)
    with create_geotiff(tmp_path / "a.tif", GRID, metadata, threads=2, compress=compress) as write:
        for index in np.random.default_rng(0).permutation(len(tiles)):
            tile_values = values[:, *tiles[index].slices]
            if (tile_values != nodata).any():
                write(tiles[index], tile_values)
    with rasterio.open(tmp_path / "a.tif") as dataset:
        np.testing.assert_array_equal(dataset.read(), values)
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert dataset.overviews(2) == [2, 4]
        assert (dataset.tags()["minimum"], dataset.tags()["maximum"]) == ("1.0", "99.0")
        expected = dataset.read(masked=True)[:, :602, :1100].reshape(2, 301, 2, 550, 2).mean(axis=(2, 4))
    with rasterio.open(tmp_path / "a.tif", overview_level=0) as overview:
        actual = overview.read(masked=True)[:, :301, :550]
    np.testing.assert_array_equal(actual.mask, expected.mask)
    assert np.abs(actual - expected).max() <= (0.5 if "int" in dtype else 1e-5)
    write_geotiff(tmp_path / "b.tif", GRID, metadata, values)
    assert compress != "deflate" or (tmp_path / "a.tif").read_bytes() == (tmp_path / "b.tif").read_bytes()


def test_large_file_is_bigtiff_with_class_overviews(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_layout, "MAX_CLASSIC_BYTES", 1000)
    values = np.where(make_values("uint8", 0, 1) > 50, 11, 42).astype("uint8")
    classes = {11: ("Water", "#0000ff"), 42: ("Forest", "#00ff00")}
    metadata = RasterMetadata(("Class",), "classes", "Class", dtype="uint8", nodata=0, classes=classes)
    write_geotiff(tmp_path / "a.tif", GRID, metadata, values)
    assert (tmp_path / "a.tif").read_bytes()[:4] == b"II+\0"
    with rasterio.open(tmp_path / "a.tif") as dataset:
        np.testing.assert_array_equal(dataset.read(), values)
        assert dataset.colormap(1)[11] == (0, 0, 255, 255)
    with rasterio.open(tmp_path / "a.tif", overview_level=1) as overview:
        np.testing.assert_array_equal(overview.read(), values[:, ::4, ::4])


@pytest.mark.parametrize("crs", ["ESRI:54009", "EPSG:8857", "+proj=eqearth +lon_0=150", "+proj=igh", "EPSG:2229"])
def test_crs_is_stored(tmp_path, crs):
    grid = Grid.from_bounds((10, 10, 40, 30), crs=crs, resolution=10)
    write_geotiff(tmp_path / "a.tif", grid, RasterMetadata(("a",), "continuous", "a"), np.ones(grid.shape))
    assert read_grid(tmp_path / "a.tif").crs.to_proj4() == grid.crs.to_proj4()
