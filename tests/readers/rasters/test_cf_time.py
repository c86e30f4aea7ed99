"""Time coordinates: calendars, bounds, climatologies and dated series."""

import cftime
import numpy as np
import pytest
import rasterio.shutil
from layer_cases import edit_raster
from netcdf_cases import LAT, LON, read_steps, write_series, write_variables
from synthetic import run_cli, run_cli_json, write_raster

from wildfire_gis import InputError, convert
from wildfire_gis.readers.rasters.load import read_raster
from wildfire_gis.time_axis import MONTHS, StepDate, TimeAxis

NUMBERED_MONTHS = dict(zip(MONTHS, range(1, 13), strict=True))
DAYS = "days since 1900-01-01"
CALENDARS = ["standard", "gregorian", "proleptic_gregorian", "julian", "noleap", "365_day", "all_leap", "360_day"]


def encode_month_starts(year, units=DAYS, calendar="standard", *, first=1, count=12):
    indexes = range(first - 1, first - 1 + count)
    dates = [cftime.datetime(year + index // 12, index % 12 + 1, 1, calendar=calendar) for index in indexes]
    return cftime.date2num(dates, units, calendar).astype(float)


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("year", [1, 2100])
def test_month_starts_decode_in_every_calendar(tmp_path, calendar, year):
    attributes = {"units": "days since 1800-01-01", "calendar": calendar}
    path = write_series(tmp_path / "a.nc", encode_month_starts(year, **attributes), attributes)
    assert read_steps(path) == NUMBERED_MONTHS
    assert read_raster(path).bands[6].date == (None if year == 1 else StepDate(year, 7))


@pytest.mark.parametrize(
    ("times", "units"),
    [
        (encode_month_starts(2001) - 0.5, "days since 1900-01-01 12:00:00"),
        (encode_month_starts(2001), "days since 1900-01-01T00:00:00+10:00"),
        (encode_month_starts(2001) - 1e-7, "Days since 1900-1-1"),
        (366 + np.arange(12) * 730.485, "hour since 0000-01-01 00:00:00"),
        (np.arange(12) + 0.5, "months since 1960-01-01"),
        (np.arange(1, 13), "months since 0000-01-01"),
        (np.arange(1, 13), "months since 1999-12-31"),
        (np.arange(12) / 12, "years since 2001-01-01"),
        (20010116.5 + 100 * np.arange(12), "day as %Y%m%d.%f"),
        (20010101 + 100 * np.arange(12), ""),
        (np.arange(12) * 30.4 + 15, "days"),
    ],
)
def test_time_units_give_months(tmp_path, times, units):
    assert read_steps(write_series(tmp_path / "a.nc", times, {"units": units})) == NUMBERED_MONTHS


def test_bounds_override_end_of_month_timestamps(tmp_path):
    starts = encode_month_starts(2001, count=13)
    bounds = np.column_stack([starts[:-1], starts[1:]])
    path = write_series(tmp_path / "a.nc", starts[1:], {"units": DAYS, "bounds": "edges"}, bounds=bounds)
    assert read_steps(path) == NUMBERED_MONTHS
    without_bounds = write_series(tmp_path / "b.nc", starts[1:], {"units": DAYS, "bounds": "edges"})
    with pytest.raises(InputError, match="bounds variable 'edges' is absent"):
        read_raster(without_bounds)
    without_attribute = write_series(tmp_path / "c.nc", starts[1:], {"units": DAYS})
    assert read_steps(without_attribute)["Feb"] == 1


@pytest.mark.parametrize("attribute", ["bounds", "climatology"])
def test_multi_year_bounds_give_climatology(tmp_path, attribute):
    ends = encode_month_starts(2010, first=2)
    bounds = np.column_stack([encode_month_starts(1981), ends])
    path = write_series(tmp_path / "a.nc", ends, {"units": DAYS, attribute: "edges"}, bounds=bounds)
    assert read_steps(path) == NUMBERED_MONTHS
    assert read_raster(path).bands[0].date is None


def test_ambiguous_month_numbers_are_rejected_and_both_fixes_work(tmp_path):
    numbers = np.arange(1, 13)
    with pytest.raises(InputError, match=r"to 'month'.*'months since 1961-02-01'"):
        read_raster(write_series(tmp_path / "a.nc", numbers, {"units": "months since 1961-01-01"}))
    assert read_steps(write_series(tmp_path / "a.nc", numbers, {"units": "month"}))["Jan"] == 1
    assert read_steps(write_series(tmp_path / "a.nc", numbers - 1, {"units": "months since 1961-02-01"}))["Feb"] == 1


@pytest.mark.parametrize("attributes", [{"units": "fortnights since 2001-01-01"}, {"units": DAYS, "calendar": "mars"}])
def test_undecodable_time_is_rejected(tmp_path, attributes):
    with pytest.raises(InputError, match="cannot decode the time coordinate 'time'"):
        read_raster(write_series(tmp_path / "a.nc", [0, 1], attributes))


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 31, 59], ["2001-01", "2001-02", "2001-03"]),
        ([58, 59], ["2001-02-28", "2001-03-01"]),
        ([0, 0.25], ["2001-01-01 00:00", "2001-01-01 06:00"]),
        ([31], ["2001-02"]),
    ],
)
def test_bands_are_named_by_date(tmp_path, times, expected):
    assert list(read_steps(write_series(tmp_path / "a.nc", times, {"units": "days since 2001-01-01"}))) == expected


def test_series_keeps_its_dates_through_info_and_convert(tmp_path):
    path = write_series(tmp_path / "a.nc", encode_month_starts(2001, count=36), {"units": DAYS})
    assert run_cli_json("info", path)["dates"] == {"first": "2001-01", "last": "2003-12", "steps": 36}
    assert "2001-01 to 2003-12, 36 steps" in run_cli("info", path).stdout
    converted = read_raster(convert(path, tmp_path / "b.tif").path)
    dates = tuple(StepDate(year, month) for year in (2001, 2002, 2003) for month in range(1, 13))
    assert converted.time_axis == read_raster(path).time_axis == TimeAxis("dated", dates)


def test_monthly_files_are_ordered_by_their_time_coordinates(tmp_path):
    for number, time in enumerate(encode_month_starts(2000, first=10), start=1):
        write_series(tmp_path / f"part{number}.nc", [time], {"units": DAYS}, values=[(number + 8) % 12 + 1])
    assert read_steps(tmp_path) == NUMBERED_MONTHS


def test_geotiff_translated_from_netcdf_keeps_its_months(tmp_path):
    path = write_series(
        tmp_path / "a.nc", encode_month_starts(2000, first=10), {"units": DAYS}, values=np.roll(range(1, 13), 3)
    )
    rasterio.shutil.copy(path, tmp_path / "a.tif", driver="GTiff")
    assert read_steps(tmp_path / "a.tif") == NUMBERED_MONTHS


@pytest.mark.parametrize("name", ["level", "year", "number"])
def test_twelve_steps_of_another_dimension_are_not_months(tmp_path, name):
    variables = {"lat": LAT, "lon": LON, name: (name, np.arange(1, 13), {})}
    path = write_variables(tmp_path / "a.nc", {**variables, "v": (f"{name} lat lon", np.full((12, 2, 2), 0.5), {})})
    assert not read_raster(path).time_axis.is_climatology
    assert not read_raster(convert(path, tmp_path / "b.tif").path).time_axis.is_climatology


@pytest.mark.parametrize(
    "names",
    [
        [f"2020-07-{day:02}" for day in range(1, 13)],
        [f"{year}-07" for year in range(2001, 2013)],
        ["elevation", "slope", "aspect", "fuel", "cover", "height", "base", "density", "duff", "woody", "x", "y"],
    ],
)
def test_twelve_named_bands_are_not_assumed_to_be_months(tmp_path, names):
    path = edit_raster(write_raster(tmp_path / "a.tif", np.full((12, 2, 2), 0.5)), descriptions=names)
    assert [band.name for band in read_raster(path).bands] == names


def test_twelve_daily_files_are_not_months(tmp_path):
    for day in range(1, 13):
        write_raster(tmp_path / f"tmax_2020-07-{day:02}.tif", np.full((2, 2), 0.5))
    with pytest.raises(InputError, match="12 files"):
        read_raster(tmp_path)
