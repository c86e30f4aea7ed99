"""Each test provokes a reader's error, applies the fix that its message gives, and checks the result."""

import re
import shlex
from functools import partial

import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from click.testing import CliRunner
from layer_cases import edit_raster
from netcdf_cases import LAT, LON, read_values, write_variables
from numpy.testing import assert_array_equal
from rasterio.rio.edit_info import edit
from synthetic import run_cli_json, write_raster

from wildfire_gis import InputError, convert
from wildfire_gis.readers.rasters.load import read_raster

VALUES = [[1.5, 2.5], [3.5, 4.5]]


def capture_error(source, pattern):
    with pytest.raises(InputError, match=pattern) as error:
        read_values(source)
    return str(error.value)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_edit_info_advice_georeferences_raster(tmp_path):
    path = write_raster(tmp_path / "a.tif", VALUES, crs=None, transform=Affine.identity())
    command = capture_error(path, "no geotransform").partition("rio edit-info ")[2]
    for placeholder, value in {"SIZE": "1", "WEST": "10", "NORTH": "42", "FILE": shlex.quote(str(path))}.items():
        command = command.replace(placeholder, value)
    assert CliRunner().invoke(edit, shlex.split(command), obj={"env": rasterio.Env()}).exit_code == 0
    raster = read_raster(path)
    assert (raster.transform[:6], raster.crs.to_epsg()) == ((1, 0, 10, 0, -1, 42), 4326)


def test_convert_advice_aligns_shifted_tile(tmp_path):
    write_raster(tmp_path / "tiles" / "a.tif", VALUES)
    shifted = write_raster(tmp_path / "tiles" / "b.tif", np.full((2, 2), 9.5), west=70)
    message = capture_error(tmp_path / "tiles", "not on the same grid")
    options = re.search(r"`wildfire-gis convert FILE OUTPUT (.*?)`", message)[1]
    options = options.replace("CRS", "EPSG:5070").replace("SIZE", "30").split()
    for path in shifted.parent.iterdir():
        run_cli_json("convert", path, tmp_path / "aligned" / path.name, *options)
    values = read_values(tmp_path / "aligned")[0]
    assert_array_equal(values[:, :2], VALUES)
    assert_array_equal(values[:, 2:4], 9.5)


def test_crs_wkt_advice_overrides_invalid_grid_mapping(tmp_path):
    def write_file(**attributes):
        mapping = ("", 0, {"grid_mapping_name": "unknown_projection", **attributes})
        variables = {"x": ("x", [15, 45], {}), "y": ("y", [45, 15], {}), "crs": mapping, "v": ("y x", VALUES, {})}
        return write_variables(tmp_path / "a.nc", variables)

    capture_error(write_file(), "add a `crs_wkt` attribute")
    assert read_raster(write_file(crs_wkt=pyproj.CRS(5070).to_wkt())).crs.to_epsg() == 5070


def test_coordinate_advice_locates_variable(tmp_path):
    variables = {"v": ("row col", VALUES, {})}
    capture_error(write_variables(tmp_path / "a.nc", variables), "named 'lon' and 'lat'")
    variables |= {"lat": ("row", LAT[1], {}), "lon": ("col", LON[1], {})}
    assert read_raster(write_variables(tmp_path / "a.nc", variables)).transform[:6] == (1, 0, 10, 0, -1, 42)


def test_second_pixel_advice_gives_pixel_size(tmp_path):
    variables = {"lat": ("lat", [41.5], {}), "lon": ("lon", [10.5], {}), "v": ("lat lon", [[1.5]], {})}
    capture_error(write_variables(tmp_path / "a.nc", variables), "at least two pixels along 'lon' or 'lat'")
    variables |= {"lon": LON, "v": ("lat lon", [[1.5, 2.5]], {})}
    assert read_raster(write_variables(tmp_path / "a.nc", variables)).transform[:6] == (1, 0, 10, 0, -1, 42)


def test_product_range_advice_works_by_nodata_tag_or_rename(tmp_path):
    write_product = partial(write_raster, tmp_path / "wc2.1_10m_tavg_07.tif", np.float32([[20.5, 231]]))
    capture_error(write_product(), "set the file's nodata tag.*rename it")
    assert_array_equal(read_values(edit_raster(write_product(), nodata=231)), [[[20.5, np.nan]]])
    assert_array_equal(read_values(write_product().rename(tmp_path / "rescaled.tif")), [[[20.5, 231]]])


def test_class_code_advice_names_working_methods(tmp_path):
    source = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 41], [41, 81]]))
    with pytest.raises(InputError, match="cannot be averaged") as error:
        convert(source, tmp_path / "mean.tif", resolution=60, method="mean")
    methods = re.search(r"the method '(\w+)' or '(\w+)'", str(error.value)).groups()
    outputs = [convert(source, tmp_path / f"{method}.tif", resolution=60, method=method) for method in methods]
    assert [read_values(output.path).ravel().tolist() for output in outputs] == [pytest.approx([0.75, 0.25]), [41]]


@pytest.mark.parametrize("dimension", ["lat", "y"])
def test_resampling_advice_evens_coordinate_spacing(tmp_path, monkeypatch, dimension):
    monkeypatch.chdir(tmp_path)
    values = np.repeat([[1.5], [2.5], [3.5]], 2, axis=1)
    variables = {"lat": (dimension, [40.0, 41.0, 44.0], LAT[2]), "lon": LON, "v": (f"{dimension} lon", values, {})}
    message = capture_error(write_variables(tmp_path / "IN.nc", variables), "unevenly spaced")
    namespace = {}
    exec(message.partition("in Python: ")[2], namespace)
    namespace["data"].close()
    assert read_raster("OUT.nc").transform[:6] == (1, 0, 10, 0, -1, 44.5)
    assert read_values("OUT.nc")[0, :, 0].tolist() == [3.5, 3.5, 2.5, 2.5, 1.5]
