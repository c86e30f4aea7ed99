"""Publishers' own files through `info` and `convert`, against xarray and GDAL."""

from zipfile import ZipFile

import numpy as np
import pytest
import rasterio
import xarray as xr
from layer_cases import read_all_bands
from numpy.testing import assert_allclose
from synthetic import run_cli_json

from wildfire_gis.time_axis import MONTHS

pytestmark = pytest.mark.slow

KELVIN = ("°C", 1, -273.15)
CELSIUS = ("°C", 1, 0)
MILLIMETRES = ("mm", 1, 0)
METRES_PER_DAY = ("mm", None, 0)  # the scale is 1000 x the days of the month


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize(
    ("name", "layer", "conversion"),
    [
        ("publisher_samples/air.mon.ltm.nc", "air", CELSIUS),
        ("publisher_samples/bcsd_obs_1999.nc", "pr", MILLIMETRES),
        ("publisher_samples/bcsd_obs_1999.nc", "tas", CELSIUS),
        ("publisher_samples/daily_maximum_temperature_2010-05-22_2010-05-22.nc", "daily_maximum_temperature", KELVIN),
        ("publisher_samples/data_stream-moda_stepType-avgad.nc", "tp", METRES_PER_DAY),
        ("publisher_samples/data_stream-moda_stepType-avgua.nc", "t2m", KELVIN),
        ("publisher_samples/nclimgrid_tmax.nc", "tmax", CELSIUS),
        ("weather/era5land_halfdeg_1993_2015.nc", "t2m", KELVIN),
        ("weather/era5land_halfdeg_1993_2015.nc", "tp", METRES_PER_DAY),
        ("weather/nclimdiv_pdsi.nc", "pdsi", ("1", 1, 0)),
        ("weather/nclimdiv_prcp.nc", "prcp", MILLIMETRES),
        ("weather/nclimdiv_tmax.nc", "tmax", CELSIUS),
    ],
)
def test_netcdf_matches_xarray(real_data, tmp_path, name, layer, conversion):
    units, scale, offset = conversion
    description = run_cli_json("info", real_data / name, "--layer", layer)
    # The longest series are converted in a window, to keep the test short.
    window = ["--bounds", -110, 36, -106, 40] if "nclimdiv" in name else []
    run_cli_json("convert", real_data / name, tmp_path / "a.tif", "--layer", layer, *window)
    with rasterio.open(tmp_path / "a.tif") as result:
        longitudes = result.transform.c + (np.arange(result.width) + 0.5) * result.transform.a
        latitudes = result.transform.f + (np.arange(result.height) + 0.5) * result.transform.e
        names = result.descriptions
        assert description["units"] == result.units[0] == units
    with xr.open_dataset(real_data / name, decode_times=xr.coders.CFDatetimeCoder(use_cftime=True)) as dataset:
        array = dataset[layer]
        time, y, x = array.dims
        assert window or array.shape[1:] == (len(latitudes), len(longitudes))
        expected = array.sel({y: latitudes, x: longitudes}, method="nearest", tolerance=1e-4).values
        dates = array[time].values
    scales = [scale or 1000 * date.daysinmonth for date in dates]
    assert_allclose(read_all_bands(tmp_path / "a.tif"), expected * np.reshape(scales, (-1, 1, 1)) + offset, atol=1e-3)
    date_format = "%Y-%m-%d" if "daily" in name else "%Y-%m"
    labels = [MONTHS[date.month - 1] if len(dates) == 12 else date.strftime(date_format) for date in dates]
    assert description["bands"] == list(names) == labels
    assert description.get("dates", {}).get("last") == (None if "ltm" in name else dates[-1].strftime(date_format))
    assert ("converted_from" in description) == (conversion in {KELVIN, METRES_PER_DAY})


@pytest.mark.parametrize(
    "name",
    [
        "PRISM_tdmean_stable_4kmM3_200511_bil.zip",
        "prism_tmean_us_25m_202507.zip",
        "lf_fbfm40_220_mt_hood_utm.tif",
        "storm_lake.lcp",
    ],
)
def test_raster_matches_gdal(real_data, tmp_path, name):
    path = real_data / "publisher_samples" / name
    options = ["--source-crs", "EPSG:26912"] if path.suffix == ".lcp" else []
    description = run_cli_json("info", path, *options)
    run_cli_json("convert", path, tmp_path / "a.tif", *options)
    if path.suffix == ".zip":
        with ZipFile(path) as archive:
            member = next(member_name for member_name in archive.namelist() if member_name.endswith((".bil", ".asc")))
        path = f"/vsizip/{path}/{member}"
    with rasterio.open(path) as source, rasterio.open(tmp_path / "a.tif") as result:
        assert_allclose([description["bounds"], result.bounds], [source.bounds] * 2, rtol=0, atol=1e-6)
    expected = read_all_bands(path)
    assert_allclose(read_all_bands(tmp_path / "a.tif"), np.where(expected == -9999, np.nan, expected), atol=1e-4)
