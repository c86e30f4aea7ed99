import gzip
from zipfile import ZipFile

import numpy as np
import pytest
import rasterio
import xarray as xr
from netcdf_cases import write_series
from weather_cases import build_array, read_monthly_values, read_series, write_bands

from wildfire_gis import Grid, InputError
from wildfire_gis.readers.weather import series as series_module

approx = pytest.approx


def write_zip(path, files):
    with ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.name)
            file.unlink()
    return path


def test_all_formats_give_same_values(tmp_path):
    array = build_array("2011-11", 15)
    array.to_netcdf(tmp_path / "one.nc")
    (tmp_path / "one.nc.gz").write_bytes(gzip.compress((tmp_path / "one.nc").read_bytes()))
    for year, steps in array.groupby("time.year"):
        steps.to_netcdf(tmp_path / f"year_{year}.nc")
    months = array.time.dt.strftime("%Y-%m").values.tolist()
    for value, month in enumerate(months, start=1):
        write_bands(tmp_path / "named" / f"t_{month}.tif", value)
        write_bands(tmp_path / "nested" / month[:4] / f"t{int(month[5:])}.tif", value)
    write_zip(tmp_path / "all.zip", [write_bands(tmp_path / f"t{month}.tif", n) for n, month in enumerate(months, 1)])
    paths = ["one.nc", "one.nc.gz", "year_*.nc", "year_{year}.nc", "named", "nested/{year}/t{month}.tif", "all.zip"]
    for source in [array, array.to_dataset(), *(tmp_path / path for path in paths)]:
        assert read_monthly_values(source) == dict(zip(months, range(1, 16), strict=True)), source


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_store_and_dask_array(tmp_path, zarr_format):
    pytest.importorskip("zarr")
    pytest.importorskip("dask")
    array = build_array("2012-01", 2, values=[280, 290], units="K")
    encoding = {"tmax": {"dtype": "int16", "scale_factor": 0.1, "_FillValue": -1}}
    array.to_zarr(tmp_path / "store", zarr_format=zarr_format, encoding=encoding, consolidated=False)
    for source in (tmp_path / "store", array.chunk(time=1)):
        assert read_monthly_values(source) == approx({"2012-01": 6.85, "2012-02": 16.85}, abs=1e-4)


def test_variable_is_chosen_by_layer_or_series_name(tmp_path):
    path = tmp_path / "era5.nc"
    xr.merge([build_array("2012-01", 2, name="a"), build_array("2012-01", 2, name="b", values=7)]).to_netcdf(path)
    assert read_monthly_values({"path": path, "layer": "b"}, "a")["2012-02"] == 7
    assert read_monthly_values(path, "a")["2012-02"] == 2
    with pytest.raises(InputError, match="holds 2 layers: a, b"):
        read_series(path, "rain")


@pytest.mark.parametrize(
    ("name", "attributes", "expected", "is_total"),
    [
        ("precipitation_amount", {"units": "mm"}, 58, True),
        ("pr", {"units": "kg m-2 s-1"}, 58 * 86400, True),
        ("prcp", {"units": "mm/day"}, 58, True),
        ("precip", {}, 58, True),
        ("precip_anomaly", {"units": "mm"}, 58, False),
        ("tmax_pr", {}, 2, False),
        ("swe", {"units": "kg/m2"}, 2, False),
        ("soil", {"units": "mm"}, 2, False),
        ("kbdi", {"units": "mm"}, 2, False),
        ("vpd", {"units": "hPa"}, 0.2, False),
        ("tmax", {"units": "degC"}, 2, False),
    ],
)
def test_days_are_summed_or_averaged_by_quantity(name, attributes, expected, is_total):
    array = build_array("2012-02", 29, frequency="D", values=2, name=name, **attributes)
    assert read_monthly_values(array) == approx({"2012-02": expected})
    assert read_series(array).is_total == is_total


def test_aggregate_overrides_quantity():
    array = build_array("2012-02", 29, frequency="D", values=2, name="strikes")
    assert read_monthly_values({"path": array, "aggregate": "sum"}) == {"2012-02": 58}


def test_daily_values_do_not_depend_on_batch_size(monkeypatch):
    monkeypatch.setattr(series_module, "MAX_READ_VALUES", 4 * 7)
    assert read_monthly_values(build_array("2011-01", 59, frequency="D")) == {"2011-01": 16, "2011-02": 45.5}


@pytest.mark.parametrize(("calendar", "day_count"), [("standard", 29), ("noleap", 28), ("360_day", 30)])
def test_month_length_follows_calendar(tmp_path, calendar, day_count):
    time_attributes = {"units": "days since 2012-02-01", "calendar": calendar}
    values = np.ones(day_count + 30)
    path = write_series(tmp_path / "a.nc", np.arange(len(values)), time_attributes, values=values, units="mm")
    assert read_monthly_values(path)["2012-02"] == day_count


def test_daily_files_of_one_step(tmp_path):
    array = build_array("2011-02", 28, frequency="D", name="pr", units="mm/day")
    for index in range(28):
        array[index : index + 1].to_netcdf(tmp_path / f"{index}.nc")
        write_bands(tmp_path / f"prism_ppt_us_25m_201102{index + 1:02}.tif", index + 1)
    assert read_monthly_values(tmp_path / "*.nc") == read_monthly_values(tmp_path / "*.tif") == {"2011-02": 406}


def test_monthly_files_dated_by_first_day_are_not_daily(tmp_path):
    for month in (1, 2):
        write_bands(tmp_path / f"rain_2012-0{month}-01.tif", month)
    assert read_monthly_values(tmp_path) == {"2012-01": 1, "2012-02": 2}


def test_incomplete_last_month_is_left_out():
    series = read_series(build_array("2012-01", 40, frequency="D"))
    assert series.months == [12 * 2012]
    assert "ends on 2012-02-09, so 2012-02 is not yet complete" in series.notes[0]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (build_array("2012-01", 5).drop_isel(time=2), 'no data for 2012-03.*`start` to "2012-04"'),
        (build_array("2012-01", 3).isel(time=[0, 1, 1, 2]), "more than one step for 2012-02"),
        (build_array("2012-01", 60, frequency="D").drop_isel(time=9), "2012-01 is incomplete: it lacks 2012-01-10"),
        (build_array("2012-01", 60, frequency="D").drop_isel(time=40), "2012-02 is incomplete: it lacks 2012-02-10"),
        (build_array("2012-01-15", 46, frequency="D"), '2012-01 is incomplete.*`start` to "2012-02"'),
        (build_array("2012-01", 10, frequency="D"), "2012-01 is incomplete"),
        (build_array("2012-01", 124, frequency="6h"), "more than one step for 2012-01-01. Aggregate"),
        (build_array("2012-01", 2, name="wind_from_direction"), "holds directions"),
        (build_array("2012-01", 12).groupby("time.month").mean(), r"no dates.*under \[layers\]"),
    ],
)
def test_invalid_series_is_rejected(array, message):
    with pytest.raises(InputError, match=message):
        read_series(array)


def test_start_skips_earlier_gap():
    array = build_array("2012-01", 5).drop_isel(time=2)
    assert read_monthly_values({"path": array, "start": "2012-04"}) == {"2012-04": 4, "2012-05": 5}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (build_array("2012-02", 2, units="degC"), r"2012-02 twice: in .*a\.nc and in .*b\.nc"),
        (build_array("2012-03", 2, units="mm"), r"b\.nc is in mm, but .*a\.nc is in °C"),
        (build_array("2012-03", 2, units="degC", name="tmin"), "holds 2 layers: tmax, tmin"),
        (
            build_array("2012-03", 2, grid=Grid.from_bounds((11, 40, 13, 42), crs=4326, resolution=1), units="degC"),
            r"b\.nc is not on the same grid",
        ),
    ],
)
def test_inconsistent_files_are_rejected(tmp_path, second, message):
    build_array("2012-01", 2, units="degC").to_netcdf(tmp_path / "a.nc")
    second.to_netcdf(tmp_path / "b.nc")
    with pytest.raises(InputError, match=message):
        read_series(tmp_path)


def test_terraclimate_uses_packing_of_each_file_and_notes_mixed_versions(tmp_path):
    for year, scale, attributes in [(2011, 0.1, {}), (2012, 0.01, {"version": "V1.1"})]:
        dataset = build_array(f"{year}-01", 12, values=25, units="degC").to_dataset().assign_attrs(attributes)
        encoding = {"dtype": "int16", "scale_factor": scale, "add_offset": -99.0, "_FillValue": -32768}
        dataset.to_netcdf(tmp_path / f"TerraClimate_tmax_{year}.nc", encoding={"tmax": encoding})
    assert list(read_monthly_values(tmp_path).values()) == approx([25] * 24)
    assert "mixes TerraClimate versions 1.0 and 1.1" in read_series(tmp_path).notes[0]


def test_gridmet_kelvin_days(tmp_path):
    array = build_array("2012-01", 31, frequency="D", values=300, name="air_temperature", units="K")
    encoding = {"dtype": "uint16", "scale_factor": 0.1, "add_offset": 220.0, "_FillValue": 32767}
    array.rename(time="day").to_netcdf(tmp_path / "tmmx_2012.nc", encoding={"air_temperature": encoding})
    assert read_monthly_values(tmp_path) == approx({"2012-01": 26.85})


def test_era5_land_zip_gives_monthly_totals_and_notes_faulty_months(tmp_path):
    grid = Grid.from_bounds((10, 40, 10.2, 40.2), crs=4326, resolution=0.1)
    member = tmp_path / "data_stream-moda.nc"
    rain = build_array("2024-02", 2, values=0.002, name="tp", grid=grid, units="m")
    xr.merge([rain, build_array("2024-02", 2, values=280, name="t2m", grid=grid, units="K")]).to_netcdf(member)
    path = write_zip(tmp_path / "download.nc", [member])
    assert read_monthly_values(path, "tp") == approx({"2024-02": 58, "2024-03": 62})
    assert "wrong from 2022-09 to 2024-02" in read_series(path, "tp").notes[0]
    assert read_series(path, "t2m").notes == read_series({"path": path, "start": "2024-03"}, "tp").notes == ()


def test_prism_zips_ignore_annual_file_and_normals(tmp_path):
    for value, date in enumerate(["202006", "202007", "2020", "202007_avg_30y"], start=1):
        stem = f"prism_vpdmax_us_25m_{date}"
        write_zip(tmp_path / f"{stem}.zip", [write_bands(tmp_path / f"{stem}.tif", 10 * value)])
    for source in (tmp_path, tmp_path / "prism_vpdmax_us_25m_{year}{month}.zip"):
        assert read_monthly_values(source) == approx({"2020-06": 1, "2020-07": 2})
    with pytest.raises(InputError, match="annual values or normals"):
        read_series(tmp_path / "*30y.zip")


def test_cru_ts_uses_variable_in_file_name(tmp_path):
    path = tmp_path / "cru_ts4.10.1901.2025.pet.dat.nc"
    pet = build_array("1901-01", 2, values=2, name="pet", units="mm/day")
    xr.merge([pet, build_array("1901-01", 2, name="stn")]).sortby("lat").to_netcdf(path)
    assert read_monthly_values(path) == {"1901-01": 62, "1901-02": 56}


def test_worldclim_history_has_units(tmp_path):
    series = read_series(write_bands(tmp_path / "wc2.1_cruts4.09_10m_prec_2010-01.tif", 5))
    assert (series.months, series.units, series.is_total) == ([12 * 2010], "mm", True)


def test_chelsa_kelvin_and_untagged_precipitation(tmp_path):
    path = write_bands(tmp_path / "CHELSA_tas_07_2015_V.2.1.tif", 3000, "uint16")
    assert read_monthly_values(path) == approx({"2015-07": 26.85})
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [0.1]
    assert read_monthly_values(path) == approx({"2015-07": 26.85})
    with pytest.raises(InputError, match="without a scale tag"):
        read_series(write_bands(tmp_path / "CHELSA_pr_07_2015_V.2.1.tif", 3000, "uint16"))


def test_daymet_year_in_name_and_leap_year_without_last_day(tmp_path):
    monthly = write_bands(tmp_path / "daymet_v4_vp_monavg_na_2012.tif", 100 * np.arange(1, 13))
    assert read_monthly_values(monthly)["2012-07"] == approx(0.7)
    build_array("2012-01", 365, frequency="D", values=1, name="prcp", units="mm/day").to_netcdf(tmp_path / "other.nc")
    assert list(read_monthly_values(tmp_path / "other.nc"))[-1] == "2012-11"
    netcdf = (tmp_path / "other.nc").rename(tmp_path / "daymet_v4_daily_na_prcp_2012.nc")
    for path in (netcdf, write_bands(netcdf.with_suffix(".tif"), np.ones(365))):
        values = read_monthly_values(path)
        assert (values["2012-02"], values["2012-12"]) == (29, 30)
