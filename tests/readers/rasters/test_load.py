"""Layers from directories, zips, open datasets and GeoPackages, and damaged files."""

import gc
import os
import shutil
import tempfile
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from layer_cases import align_source, make_grid, write_zip
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from shapely import Point, box
from synthetic import write_raster

from wildfire_gis import InputError, align
from wildfire_gis.errors import DataWarning
from wildfire_gis.readers import discovery
from wildfire_gis.readers.vectors import read_polygons, read_vector

CELL = make_grid(1, 1, 60)
CODES = np.uint8([[41, 41], [81, 0]])
NOISE = np.random.default_rng(0).random((200, 200), dtype="float32")
SQUARES = gpd.GeoDataFrame({"name": ["a", "b"]}, geometry=[box(0, -60, 60, 0), box(90, -60, 99, 0)], crs=5070)


def read_class_fractions(source):
    return align_source(source, CELL)[1].ravel()


@pytest.fixture
def temporary_directory(tmp_path, monkeypatch):
    """Force extraction of every zip, and return the temporary directory that it goes to."""
    directory = tmp_path / "deep" / "temporary"
    directory.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    monkeypatch.setattr(discovery, "MAX_ZIPPED_BYTES", 0)
    return directory


@pytest.fixture
def legacy_nlcd(tmp_path):
    write_raster(tmp_path / "loose" / "nlcd_2019.img", CODES, driver="HFA", use_spill="yes")
    assert (tmp_path / "loose" / "nlcd_2019.ige").exists()
    archive = write_zip(tmp_path / "down loads" / "nlcd é.zip", (tmp_path / "loose").iterdir(), "nlcd/")
    with ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/nlcd/._nlcd_2019.img", "not a raster")
        file.writestr("legend.csv", "code,name")
    return archive


def test_zipped_img_is_read_from_zip_or_directory(legacy_nlcd):
    for source in (legacy_nlcd, legacy_nlcd.parent):
        assert_allclose(read_class_fractions(source), [2 / 3, 1 / 3])
    shutil.unpack_archive(legacy_nlcd, legacy_nlcd.parent)
    assert_allclose(read_class_fractions(legacy_nlcd.parent), [2 / 3, 1 / 3])


def test_large_zip_extraction_is_confined_and_removed(legacy_nlcd, temporary_directory, tmp_path):
    with ZipFile(legacy_nlcd, "a") as file:
        file.writestr("../../../../escaped.txt", "x")
        file.writestr(f"{tmp_path}/escaped.txt", "x")
    assert_allclose(read_class_fractions(legacy_nlcd), [2 / 3, 1 / 3])
    gc.collect()
    assert not [*tmp_path.rglob("escaped.txt"), *temporary_directory.iterdir()]


def test_zip_too_large_for_disk_is_rejected(legacy_nlcd, temporary_directory, monkeypatch):
    usage = shutil.disk_usage(temporary_directory)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"\.zip unpacks to"):
        read_class_fractions(legacy_nlcd)


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {}),
        ("a.tif", {"compress": "deflate", "tiled": True}),
        ("a.img", {"driver": "HFA"}),
        ("a.bil", {"driver": "EHdr"}),
        ("a.dat", {"driver": "ENVI"}),
        ("a.asc", {"driver": "AAIGrid"}),
    ],
)
@pytest.mark.parametrize("kept_fraction", [0, 0.6])
def test_truncated_raster_error_names_file(tmp_path, name, profile, kept_fraction):
    source = write_raster(tmp_path / name, NOISE, **profile)
    os.truncate(source, int(source.stat().st_size * kept_fraction))
    with pytest.raises(InputError, match=rf"{name}.*truncated"):
        align_source(source, make_grid(1, 1, 6000))


def test_damaged_tile_or_zip_error_names_file(tmp_path):
    tiles = [write_raster(tmp_path / "tiles" / f"{west}.tif", NOISE, west=west) for west in (0, 6000)]
    archive = write_zip(tmp_path / "tiles.zip", tiles)
    for damaged, source in ((tiles[1], tiles[1].parent), (archive, archive)):
        os.truncate(damaged, 90_000)
        with pytest.raises(InputError, match=rf"{damaged.name} cannot be read"):
            align_source(source, make_grid(1, 2, 6000))


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson", "a.fgb"])
def test_truncated_vector_error_names_file(tmp_path, name):
    gpd.GeoSeries([Point(x, x).buffer(9) for x in range(200)], crs=5070).to_file(tmp_path / name)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size * 3 // 4)
    with pytest.raises(InputError, match=rf"{name}.*(corrupt|truncated)"):
        align_source(tmp_path / name, CELL, kind="distance")


@pytest.mark.parametrize(
    ("profile", "message"),
    [({"crs": None}, "has no CRS"), ({"crs": "EPSG:4326", "north": 4e6}, "no latitude")],
)
def test_raster_without_valid_crs_is_rejected(tmp_path, profile, message):
    with pytest.raises(InputError, match=message):
        align_source(write_raster(tmp_path / "a.tif", NOISE, **profile), CELL)


@pytest.mark.parametrize(("name", "driver"), [("a.txt", "AAIGrid"), ("a.gpkg", "GPKG")])
def test_raster_with_table_suffix_is_read(tmp_path, name, driver):
    assert align_source(write_raster(tmp_path / name, np.float32([[1.5, 2.5]]), driver=driver), CELL)[1].item() == 2


def test_empty_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="holds no raster"):
        align_source(tmp_path, CELL)


@pytest.mark.parametrize("kind", ["continuous", "majority"])
def test_mask_and_alpha_bands_hide_pixels(tmp_path, kind):
    values = np.uint8([[255, 3], [3, 3]])
    visible = np.uint8([[255, 0], [0, 0]])
    masked = write_raster(tmp_path / "masked.tif", values)
    with rasterio.open(masked, "r+") as dataset:
        dataset.write_mask(visible)
    alpha = write_raster(tmp_path / "alpha.tif", [values, visible])
    with rasterio.open(alpha, "r+") as dataset:
        dataset.colorinterp = [ColorInterp.gray, ColorInterp.alpha]
    assert align_source(masked, CELL, kind=kind)[1].item() == align_source(alpha, CELL, kind=kind)[1].item() == 255


def test_rasterio_datasets_are_read_while_open(tmp_path):
    profile = {"driver": "GTiff", "height": 2, "width": 2, "count": 1, "dtype": "uint8", "crs": "EPSG:5070"}
    with MemoryFile() as memory, memory.open(transform=Affine.scale(30, -30), **profile) as unsaved:
        unsaved.write(CODES, 1)
        assert_allclose(read_class_fractions(unsaved), [2 / 3, 1 / 3])
    with rasterio.open(write_raster(tmp_path / "a.tif", CODES)) as dataset:
        assert_allclose(read_class_fractions(dataset), [2 / 3, 1 / 3])
        with WarpedVRT(dataset, transform=dataset.transform, height=1, width=2) as top_row:
            assert_array_equal(read_class_fractions(top_row), [1])
    with pytest.raises(InputError, match="is closed"):
        read_class_fractions(dataset)


def test_multi_layer_geopackage_requires_layer(tmp_path):
    path = tmp_path / "admin.gpkg"
    SQUARES[:1].to_file(path, layer="near")
    SQUARES[1:].to_file(path, layer="far")
    with pytest.raises(InputError, match="2 layers: near, far"):
        read_vector(path)
    with pytest.raises(InputError, match="Did you mean 'near'"):
        read_vector(path, layer="naer")
    assert read_polygons(f"{path}|layername=far").name.tolist() == read_vector(path, layer="far").name.tolist() == ["b"]

    layers = {"far": {"path": path, "layer": "far", "kind": "distance"}}
    stack = align(layers, grid=CELL, region=f"{path}|layername=near")
    assert (stack.region.item(), stack.read("far").item()) == pytest.approx((1, 0.06), rel=0.03)


def test_features_without_geometry_are_counted_or_rejected():
    with pytest.warns(DataWarning, match="for 1 of its features"):
        assert len(read_vector(gpd.GeoSeries([Point(0, 0), Point(1, 1), None], crs=5070))) == 2
    with pytest.raises(InputError, match="for 2 of its 3 features"):
        read_vector(gpd.GeoSeries([Point(0, 0), None, Point()], crs=5070))


def test_read_vector_accepts_zip_directory_glob_and_geoparquet(tmp_path):
    directory = tmp_path / "loose"
    directory.mkdir()
    SQUARES.to_file(directory / "roads.shp")
    SQUARES.to_parquet(tmp_path / "roads.parquet")
    archive = write_zip(tmp_path / "roads.zip", directory.iterdir(), "nested/")
    for source in (archive, directory, directory / "roads.*", tmp_path / "roads.parquet"):
        assert read_vector(source).name.tolist() == ["a", "b"]
    SQUARES[1:].to_file(directory / "rivers.shp")
    with pytest.raises(InputError, match=r"several vector files: rivers\.shp, roads\.shp"):
        read_vector(directory)
    assert (len(read_vector(directory, layer="rivers")), len(read_vector(directory / "*.shp"))) == (1, 3)
