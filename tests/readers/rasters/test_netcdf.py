"""NetCDF variables: position, packing, validity, archives, and reading from threads and other processes."""

import gzip
import itertools
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from layer_cases import align_source, make_grid, read_all_bands, write_zip
from netcdf_cases import LAT, LON, read_steps, read_values, write_map, write_series, write_variables
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import run_cli, run_cli_json, write_raster

from wildfire_gis import InputError, convert
from wildfire_gis.grid import Tile
from wildfire_gis.readers import discovery
from wildfire_gis.readers.rasters.load import read_raster

NAN = np.nan
VALUES = [[1.5, 2.5], [3.5, 4.5]]
ONE_CELL = make_grid(1, 1, 2, west=10, north=42, crs="EPSG:4326")


@pytest.mark.parametrize("order", list(itertools.permutations(["time", "lat", "lon"])))
@pytest.mark.parametrize(("lat_step", "lon_step"), [(1, 1), (-1, 1), (-1, -1)])
def test_dimension_order_and_direction_do_not_move_pixels(tmp_path, order, lat_step, lon_step):
    expected = np.arange(12.0).reshape(2, 2, 3) + 0.5
    coords = {"time": np.array(["2001-01", "2001-02"], "M8[s]"), "lat": [41.5, 40.5], "lon": [10.5, 11.5, 12.5]}
    array = xr.DataArray(expected, coords, name="v")[:, ::lat_step, ::lon_step].transpose(*order)
    array.to_netcdf(tmp_path / "a.nc")
    for source in (tmp_path / "a.nc", array):
        raster = read_raster(source)
        assert (raster.transform[:6], raster.crs.to_epsg()) == ((1, 0, 10, 0, -1, 42), 4326)
        assert_array_equal(raster.read(raster.extent), expected)
        assert_array_equal(raster.read(Tile(1, 1, 1, 2)), expected[:, 1:, 1:])


def test_lon_lat_variable_is_converted_at_its_position(tmp_path):
    variables = {"lat": LAT, "lon": ("lon", [10.5, 11.5, 12.5], LON[2]), "v": ("lon lat", np.full((3, 2), 0.5), {})}
    assert convert(write_variables(tmp_path / "a.nc", variables), tmp_path / "b.tif").grid.bounds == (10, 40, 13, 42)


@pytest.mark.parametrize("longitudes", [[358.5, 359.5, 0.5], [358.5, 359.5, 360.5], [-1.5, -0.5, 0.5]])
def test_longitudes_may_wrap(tmp_path, longitudes):
    variables = {"lat": LAT, "lon": ("lon", longitudes, LON[2]), "v": ("lat lon", [[1.5, 2.5, 3.5]] * 2, {})}
    grid = make_grid(1, 3, 1, west=-2, north=42, crs="EPSG:4326")
    assert_allclose(align_source(write_variables(tmp_path / "a.nc", variables), grid)[1], [[[1.5, 2.5, 3.5]]])


def test_kilometre_coordinates_scale_false_easting(tmp_path):
    mapping = {key: value for key, value in pyproj.CRS(32611).to_cf().items() if key != "crs_wkt"}
    variables = {
        "x": ("x", [500.5, 501.5], {"units": "km"}),
        "y": ("y", [4001.5, 4000.5], {"units": "km"}),
        "lon": ("y x", [[-117, -116.9], [-117.01, -116.91]], LON[2]),
        "utm": ("", 0, {**mapping, "false_easting": 500.0}),
        "v": ("y x", VALUES, {"grid_mapping": "utm"}),
    }
    grid = make_grid(2, 2, 1000, west=500_000, north=4_002_000, crs="EPSG:32611")
    assert_allclose(align_source(write_variables(tmp_path / "a.nc", variables), grid)[1][0], VALUES, rtol=1e-5)


def test_rotated_pole_is_not_taken_for_longitude_and_latitude(tmp_path):
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    variables = {
        "rlon": ("rlon", [-0.5, 0.5], {"standard_name": "grid_longitude", "units": "degrees"}),
        "rlat": ("rlat", [0.5, -0.5], {"standard_name": "grid_latitude", "units": "degrees"}),
        "pole": ("", 0, {"grid_mapping_name": "rotated_latitude_longitude", **pole}),
        "v": ("rlat rlon", VALUES, {"grid_mapping": "pole"}),
    }
    grid = make_grid(2, 2, 0.5, west=17.5, north=51.25, crs="EPSG:4326")
    conversion = convert(write_variables(tmp_path / "a.nc", variables), tmp_path / "b.tif", like=grid, method="nearest")
    assert_array_equal(read_all_bands(conversion)[0], VALUES)


@pytest.mark.parametrize(
    ("coordinates", "message"),
    [
        ({"lat": ("y", [40, 41, 45], LAT[2]), "lon": ("x", [1, 2, 3], LON[2])}, "unevenly spaced 'y'"),
        ({"lat": ("y x", np.arange(9).reshape(3, 3), LAT[2]), "lon": ("y x", np.eye(3), LON[2])}, "curvilinear"),
        ({}, "no x coordinate"),
    ],
)
def test_irregular_grids_are_rejected(tmp_path, coordinates, message):
    with pytest.raises(InputError, match=message):
        read_raster(write_variables(tmp_path / "a.nc", {**coordinates, "v": ("y x", np.ones((3, 3)), {})}))


def test_two_dimensional_coordinates_of_regular_grid_are_read(tmp_path):
    lon, lat = np.meshgrid(LON[1], LAT[1])
    variables = {"lat": ("j i", lat, LAT[2]), "lon": ("j i", lon, LON[2]), "v": ("j i", VALUES, {})}
    assert read_raster(write_variables(tmp_path / "a.nc", variables)).transform[:6] == (1, 0, 10, 0, -1, 42)


def test_source_crs_applies_to_file_without_crs(tmp_path):
    variables = {"x": ("x", [15, 45], {}), "y": ("y", [-15, -45], {}), "t": ("y x", VALUES, {})}
    netcdf = write_variables(tmp_path / "a.nc", {**variables, "u": variables["t"]})
    geotiff = write_raster(tmp_path / "t.tif", VALUES, crs=None)
    for path in (netcdf, geotiff):
        with pytest.raises(InputError, match=r"has no CRS.*`crs` key.*--source-crs"):
            read_raster(path, layer="t")
        assert "5070" in run_cli_json("info", path, "--layer", "t", "--source-crs", "EPSG:5070")["crs"]
        assert_array_equal(align_source(path, make_grid(2, 2, 30), layer="t", crs="EPSG:5070")[1][0], VALUES)


def test_source_crs_that_contradicts_file_is_rejected(tmp_path):
    for path in (write_map(tmp_path / "a.nc", VALUES), write_raster(tmp_path / "a.tif", VALUES)):
        with pytest.raises(InputError, match="remove the setting"):
            read_raster(path, crs="EPSG:3857")


def test_source_crs_replaces_impossible_crs(tmp_path):
    path = write_raster(tmp_path / "a.tif", VALUES, crs="EPSG:4326", north=2e6)
    with pytest.raises(InputError, match=r"no latitude.*--source-crs"):
        read_raster(path)
    assert read_raster(path, crs="EPSG:5070").crs.to_epsg() == 5070


def test_expver_is_merged_and_single_level_is_dropped(tmp_path):
    values = np.broadcast_to(np.array([[1.5, NAN], [NAN, 2.5]])[:, :, None, None, None], (2, 2, 1, 2, 2))
    variables = {
        "lat": LAT,
        "lon": LON,
        "time": ("time", [0, 31], {"units": "days since 2024-01-01"}),
        "v": ("time expver level lat lon", values, {}),
    }
    assert read_steps(write_variables(tmp_path / "a.nc", variables)) == {"2024-01": 1.5, "2024-02": 2.5}


def test_each_combination_of_time_and_level_is_band(tmp_path):
    variables = {
        "lat": LAT,
        "lon": LON,
        "time": ("time", [0, 31], {"units": "days since 2024-01-01"}),
        "level": ("level", [850, 500], {}),
        "v": ("time level lat lon", np.arange(4.0).reshape(2, 2, 1, 1) * np.ones((2, 2)), {}),
    }
    assert read_steps(write_variables(tmp_path / "a.nc", variables))["2024-02 level=850"] == 2


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.float32([10.5, 10.5, -99, -8888]), {"missing_value": -99.0, "_FillValue": -8888}, 10.5),
        (np.float32([10.5, 10.5, -99.9, -88]), {"missing_value": [-99.9, -88]}, 10.5),
        (np.float32([10.5, 10.5, 10.5, -99]), {"missing_value": "-99"}, 10.5),
        (np.float32([0.1, 0.1, 0.2, -5]), {"valid_min": 0.0, "valid_max": 0.1}, 0.1),
        (np.int16([20, 20, 254, 250]), {"scale_factor": 0.1, "valid_range": np.int16([0, 100])}, 2),
        (np.int16([200, 200, 254, 250]), {"scale_factor": 0.1, "valid_range": np.float32([0, 20])}, 20),
        (np.int16([20, 20, 254, 250]), {"scale_factor": -0.1, "valid_max": np.int16(100)}, -2),
        (np.int8([-56, -56, -1, -2]), {"_Unsigned": "true", "_FillValue": -1, "valid_range": np.int8([0, -6])}, 200),
        (np.int16([-25536] * 3 + [32767]), {"_Unsigned": "true", "_FillValue": 32767, "scale_factor": 0.01}, 400),
        (np.int16([-9999] * 3 + [-32767]), {"scale_factor": 0.001, "add_offset": 20, "_FillValue": -32767}, 10.001),
        (np.int16([5, 5, 5, -32767]), {"scale_factor": 0.5}, 2.5),
        (np.uint8([5, 5, 5, 200]), {"valid_max": np.uint8(100)}, 5),
    ],
)
def test_packing_and_validity_attributes_are_applied(tmp_path, stored, attributes, expected):
    path = write_map(tmp_path / "a.nc", stored.reshape(2, 2), **attributes)
    assert np.nanmean(read_values(path)) == pytest.approx(expected, abs=1e-4)
    assert align_source(path, ONE_CELL, kind="continuous")[1].item() == pytest.approx(expected, abs=1e-4)


def test_decoded_data_array_keeps_its_valid_range(tmp_path):
    attributes = {"scale_factor": 0.1, "valid_range": np.int16([0, 100]), "_FillValue": -1}
    with xr.open_dataarray(write_map(tmp_path / "a.nc", np.int16([[20, 100], [254, -1]]), **attributes)) as array:
        assert_allclose(read_values(array)[0], [[2, 10], [NAN, NAN]])


@pytest.mark.parametrize("band", [0, 1])
@pytest.mark.parametrize(
    "tags", [{"valid_range": "0, 100"}, {"valid_range": "{0,100}"}, {"valid_max": 100}, {"missing_value": "{250,254}"}]
)
def test_geotiff_validity_tags_are_applied(tmp_path, band, tags):
    path = write_raster(tmp_path / "a.tif", np.uint8([[20, 20], [254, 250]]))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [0.1]
        dataset.update_tags(band, **tags)
    assert align_source(path, make_grid(1, 1, 60))[1].item() == pytest.approx(2)


def test_netcdf_written_by_convert_keeps_its_totals(tmp_path):
    counts = write_raster(tmp_path / "a.tif", np.ones((2, 2)))
    with rasterio.open(counts, "r+") as dataset:
        dataset.update_tags(quantity="count", provenance="{}")
    netcdf = convert(counts, tmp_path / "b.nc").path
    assert read_all_bands(convert(netcdf, tmp_path / "c.tif", like=make_grid(1, 1, 60))).item() == pytest.approx(4)


def test_class_codes_stay_integers_with_their_names(tmp_path):
    flags = {"flag_values": np.uint8([1, 2]), "flag_meanings": "open_water dry_grass", "_FillValue": 0}
    metadata, _ = align_source(write_map(tmp_path / "a.nc", np.uint8([[1, 2], [2, 0]]), **flags), ONE_CELL)
    assert metadata.bands == ("1 open water", "2 dry grass")


def test_variable_named_in_file_name_is_default(tmp_path):
    variables = {"lat": LAT, "lon": LON, "stn": ("lat lon", np.ones((2, 2)), {}), "pre": ("lat lon", VALUES, {})}
    assert_array_equal(read_values(write_variables(tmp_path / "cru_ts4.10.pre.dat.nc", variables))[0], VALUES)


def test_variable_in_group_inherits_coordinates(tmp_path):
    path = write_variables(tmp_path / "a.nc", {"lat": LAT, "lon": LON})
    with netCDF4.Dataset(path, "a") as dataset:
        dataset.createGroup("model").createVariable("v", "f4", ("lat", "lon"))[:] = VALUES
    assert_array_equal(read_values(path, layer="model/v")[0], VALUES)


def test_open_rasterio_subdataset_is_decoded_by_cf_rules(tmp_path):
    path = write_map(tmp_path / "a.nc", np.float32([[1, 2], [-99, -8]]), missing_value=-99.0, _FillValue=-8)
    with rasterio.open(f"netcdf:{path}:v") as dataset:
        assert_array_equal(read_values(dataset)[0], [[1, 2], [NAN, NAN]])


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF4"])
def test_truncated_file_is_rejected(tmp_path, file_format):
    variables = {"lat": LAT, "lon": LON, "v": ("band lat lon", np.ones((50, 2, 2)), {"comment": "x" * 900})}
    path = write_variables(tmp_path / "a.nc", variables, file_format)
    assert read_values(path).shape == (50, 2, 2)
    os.truncate(path, path.stat().st_size - 200)
    with pytest.raises(InputError, match=r"a\.nc.*truncated"):
        read_values(path)


def test_raster_is_picklable_thread_safe_and_holds_no_file_open(tmp_path):
    path = write_series(tmp_path / "a.nc", np.arange(40), {"units": "days since 2001-01-01"})
    raster = read_raster(path)
    copies = [raster, pickle.loads(pickle.dumps(raster))] * 20
    with ThreadPoolExecutor(8) as pool:
        for values in pool.map(lambda copy: copy.read(copy.extent), copies):
            assert_array_equal(values[:, 1, 1], np.arange(1, 41))
    netCDF4.Dataset(path, "w").close()  # HDF5 refuses this while the file is open


def test_geotiff_imports_no_netcdf_library_and_adds_no_warning_filter(tmp_path):
    script = (
        "import sys, warnings; from wildfire_gis.readers.rasters.load import read_raster; read_raster(sys.argv[1]);"
        "print({'xarray', 'netCDF4', 'cftime'} & set(sys.modules), 'NotGeoreferenced' in str(warnings.filters))"
    )
    command = [sys.executable, "-c", script, write_raster(tmp_path / "a.tif", VALUES)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set() False\n"


@pytest.mark.parametrize("name", ["a.zip", "download.nc", "a.nc.gz"])
def test_compressed_netcdf_is_read_without_userfaultfd(tmp_path, monkeypatch, name):
    monkeypatch.setenv("CPL_ENABLE_USERFAULTFD", "NO")
    plain = write_map(tmp_path / "plain" / "a.nc", VALUES)
    archive = write_zip(tmp_path / "archive" / name, [plain])
    if name.endswith(".gz"):
        archive.write_bytes(gzip.compress(plain.read_bytes()))
    assert run_cli_json("info", archive)["range_in_sample"] == [1.5, 4.5]
    assert_array_equal(read_all_bands(convert(archive, tmp_path / "b.tif"))[0], VALUES)
    assert_array_equal(read_values([archive, plain])[0], VALUES)


def test_layer_is_chosen_among_members_of_zip(tmp_path):
    members = [write_map(tmp_path / "1.nc", VALUES, "t2m"), write_map(tmp_path / "2.nc", np.ones((2, 2)), "si10")]
    archive = write_zip(tmp_path / "era5.nc", members)
    with pytest.raises(InputError, match=r"2 layers: t2m, si10\. Name one"):
        read_raster(archive)
    assert_array_equal(read_values(archive, layer="t2m")[0], VALUES)


def test_hdf4_is_reported_as_unsupported(tmp_path):
    path = tmp_path / "modis" / "MCD12Q1.hdf"
    path.parent.mkdir()
    path.write_bytes(b"\x0e\x03\x13\x01" + bytes(500))
    for source in (path, path.parent, write_zip(tmp_path / "a.zip", [path])):
        message = " ".join(run_cli("info", source).stderr.split())
        assert ("HDF4" in message, "gdal_translate" in message, "corrupt" in message) == (True, True, False)


def test_deflate64_zip_is_read_unless_extraction_is_needed(tmp_path, monkeypatch):
    archive = tmp_path / "a.zip"
    with ZipFile(archive, "w", 8, compresslevel=0) as file:
        file.write(write_raster(tmp_path / "a.tif", VALUES), "a.tif")
    # Stored blocks are the same in both formats, so only the method in the two headers changes.
    content = bytearray(archive.read_bytes())
    content[8] = content[content.rindex(b"PK\x01\x02") + 10] = discovery.ZIP_DEFLATE64
    archive.write_bytes(content)
    assert_array_equal(read_values(archive)[0], VALUES)
    monkeypatch.setattr(discovery, "MAX_ZIPPED_BYTES", 0)
    with pytest.raises(InputError, match=r"Deflate64, which is not supported.*Unpack it"):
        read_raster(archive)
