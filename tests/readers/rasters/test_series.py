"""Monthly layers, climate products and mosaics."""

import calendar
import os
from pathlib import Path

import numpy as np
import pytest
from layer_cases import align_source, edit_raster, make_grid, write_bil, write_zip
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file
from synthetic import write_raster

from wildfire_gis import Grid, InputError, execution
from wildfire_gis.time_axis import MONTHS

LOCATION = {"crs": "EPSG:4326", "west": 0, "north": 10}
GRID = make_grid(2, 2, 1, **LOCATION)
MONTH_NUMBERS = list(range(1, 13))


def write_months(directory, pattern, months=MONTH_NUMBERS, dtype="float32", **profile):
    """Write one file per month, filled with the month number."""
    names = [
        pattern.format(m=month, short=calendar.month_abbr[month], full=calendar.month_name[month]) for month in months
    ]
    profile = {**LOCATION, "size": 1, **profile}
    return [
        write_raster(directory / name, np.full((2, 2), month, dtype), **profile)
        for name, month in zip(names, months, strict=True)
    ]


def read_monthly_values(source, **layer_options):
    metadata, values = align_source(source, GRID, **layer_options)
    assert metadata.bands == MONTHS
    return values[:, 0, 0].tolist()


@pytest.mark.parametrize(
    "pattern",
    [
        "tmin{m}.tif",
        "{m:02}.TIF",
        "rain_{short}.tif",
        "Rain {full} 2020.tif",
        "tmax{short}Mean.tif",
        "{m:02}_{short}_v2.tif",
        "{full}/tmax.tif",
        "wc2.1_2.5m_tavg_{m:02}.tif",
        "wc2.1_10m_prec_{m:02}_clip_3.tif",
        "CHELSA_tasmax_{m:02}_1981-2010_V.2.1.tif",
        "CHELSA_temp10_{m}_1979-2013_V1.2_land.tif",
        "prism_ppt_us_25m_2020{m:02}_avg_30y.tif",
        "PRISM_ppt_30yr_normal_4kmM4_{m:02}_bil.tif",
        "ndvi_2020-{m:02}-01.tif",
        "ndvi_2020{m:02}15.tif",
    ],
)
def test_months_are_ordered_by_name(tmp_path, pattern):
    write_months(tmp_path, pattern)
    assert read_monthly_values(tmp_path) == MONTH_NUMBERS


def test_glob_ignores_sidecars_and_annual_file(tmp_path):
    files = write_months(tmp_path, "prism_ppt_us_25m_2020{m:02}_avg_30y.tif")
    write_raster(tmp_path / "prism_ppt_us_25m_2020_avg_30y.tif", np.full((2, 2), 78.0), size=1, **LOCATION)
    Path(f"{files[0]}.aux.xml").write_text("<PAMDataset/>")
    assert read_monthly_values(tmp_path / "prism_*") == MONTH_NUMBERS


def test_directory_of_monthly_zips_is_read(tmp_path):
    for file in write_months(tmp_path, "prism_tmax_us_25m_2020{m:02}_avg_30y.tif"):
        write_zip(tmp_path / "zips" / f"{file.stem}.zip", [file])
    assert read_monthly_values(tmp_path / "zips") == MONTH_NUMBERS


@pytest.mark.parametrize(
    ("patterns", "months", "message"),
    [
        (["t{m}.tif"], [*range(1, 7), *range(8, 13)], "no file for Jul"),
        (["tmin{m}.tif", "tmax{m}.tif"], MONTH_NUMBERS, r"two files for Jan: tmax1\.tif and tmin1\.tif"),
        (["wc2.1_10m_bio_{m}.tif"], MONTH_NUMBERS, "12 files with the same extent"),
        (["nlcd_20{m}.tif"], [1, 2], "2 files with the same extent"),
    ],
)
def test_files_that_are_not_twelve_months_are_rejected(tmp_path, patterns, months, message):
    for pattern in patterns:
        write_months(tmp_path, pattern, months)
    with pytest.raises(InputError, match=message):
        align_source(tmp_path, GRID)


@pytest.mark.parametrize("change", [{"west": 1}, {"west": 0.5}, {"size": 2}, {"crs": "EPSG:4267"}])
def test_misaligned_month_error_names_file(tmp_path, change):
    write_months(tmp_path, "t{m}.tif")
    write_months(tmp_path, "t{m}.tif", [7], **change)
    with pytest.raises(InputError, match=r"t7\.tif is not on the same grid"):
        align_source(tmp_path, GRID)


def test_each_month_keeps_its_type_nodata_and_scale(tmp_path):
    write_months(tmp_path, "t{m}.tif", dtype="uint8", nodata=2)
    edit_raster(
        write_raster(tmp_path / "t2.tif", np.int16([[200, 5]] * 2), nodata=5, size=1, **LOCATION), scales=[0.01]
    )
    values = align_source(tmp_path, GRID)[1]
    assert values[:, 0, 0].tolist() == MONTH_NUMBERS
    assert np.isnan(values[:, 0, 1]).tolist() == [month == 2 for month in MONTH_NUMBERS]


def test_lexically_ordered_bands_are_sorted_by_month(tmp_path):
    stacked = sorted(MONTH_NUMBERS, key=str)
    path = tmp_path / "wc2.1_10m_tmax_MIROC6_ssp245_2041-2060.tif"
    write_raster(path, np.float32(stacked)[:, None, None] * np.ones((2, 2)), size=1, **LOCATION)
    assert (
        read_monthly_values(edit_raster(path, descriptions=[f"wc2.1_10m_tmax_{month}" for month in stacked]))
        == MONTH_NUMBERS
    )
    assert align_source(path, GRID)[0].units == "°C"


def test_worldclim_1_is_in_tenths_for_temperature_only(tmp_path):
    for variable, stored, units in (("tmean", -10, "°C"), ("prec", 1, "mm")):
        for month in MONTH_NUMBERS:
            write_bil(tmp_path / f"{variable}{month}.bil", np.full((2, 2), stored * month))
        archive = write_zip(tmp_path / f"all_{variable}.zip", tmp_path.glob(f"{variable}*"))
        assert read_monthly_values(archive) == pytest.approx(np.sign(stored) * np.array(MONTH_NUMBERS))
        assert align_source(archive, GRID)[0].units == units


@pytest.mark.parametrize("tags", [{}, {"scales": [0.1], "offsets": [-273.15]}])
def test_chelsa_is_in_celsius_with_or_without_its_tags(tmp_path, tags):
    path = tmp_path / "CHELSA_tasmax_07_1981-2010_V.2.1.tif"
    metadata, values = align_source(
        edit_raster(write_raster(path, np.uint16([[2931]]), size=2, **LOCATION), **tags), GRID
    )
    assert metadata.units == "°C"
    assert_allclose(values, 19.95, rtol=1e-6)


def test_value_outside_product_range_is_rejected(tmp_path):
    source = write_raster(tmp_path / "wc2.1_10m_tavg_07.tif", np.float32([[231]]), size=2, **LOCATION)
    with pytest.raises(InputError, match="holds 231, but WorldClim 2 tavg is in °C"):
        align_source(source, GRID)


def write_netcdf(path, times, units, months=MONTH_NUMBERS, variables=("tmax",), **time_tags):
    """Write a packed, south-up file with no CRS. Each step is filled with its month number."""
    with netcdf_file(path, "w") as file:
        axes = {"time": (times, units), "lat": (np.arange(8.5, 70), "degrees_north")}
        for name, (values, unit) in {**axes, "lon": (np.arange(0.5, 60), "degrees_east")}.items():
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", (name,))
            axis[:] = values
            axis.units = unit
        for tag, value in time_tags.items():
            setattr(file.variables["time"], tag, value)
        for name in variables:
            data = file.createVariable(name, "h", ("time", "lat", "lon"))
            data[:] = (np.array(months) * 2 - 20)[:, None, None]
            data.scale_factor = 0.5
            data.add_offset = 10.0
            data.units = "degC"
    return path


@pytest.mark.parametrize(
    ("times", "units", "months", "tags"),
    [
        (MONTH_NUMBERS, "month", MONTH_NUMBERS, {}),
        (np.arange(12), "months since 1961-01-01", MONTH_NUMBERS, {}),
        (np.arange(12) * 30.4 + 15, "days since 2000-10-01", [10, 11, 12, *range(1, 10)], {}),
        (365 * 160 + np.arange(12) * 30.4 + 15, "days since 1850-01-01", MONTH_NUMBERS, {"calendar": "noleap"}),
        (24 * (360 * 99 + np.arange(12) * 30), "hours since 1850-1-1 00:00", MONTH_NUMBERS, {"calendar": "360_day"}),
    ],
)
def test_netcdf_time_axis_gives_months(tmp_path, times, units, months, tags):
    source = write_netcdf(tmp_path / "normals.nc", times, units, months, **tags)
    assert read_monthly_values(source) == MONTH_NUMBERS
    assert align_source(source, GRID)[0].units == "°C"


@pytest.mark.parametrize("times", [np.arange(12) * 365.25, np.arange(1, 13)])
def test_twelve_years_or_days_are_not_twelve_months(tmp_path, times):
    with pytest.raises(InputError, match="12 bands that are not the twelve months"):
        align_source(write_netcdf(tmp_path / "a.nc", times, "days since 2001-01-01"), GRID)


def test_multi_variable_netcdf_requires_layer(tmp_path):
    source = write_netcdf(tmp_path / "a.nc", MONTH_NUMBERS, "month", variables=("tmin", "tmax"))
    with pytest.raises(InputError, match=r"2 layers: tm.., tm..\. Name one"):
        align_source(source, GRID)
    assert read_monthly_values(source, layer="tmax") == read_monthly_values(f"{source}|layername=tmin") == MONTH_NUMBERS


def test_truncated_netcdf_is_rejected(tmp_path):
    source = write_netcdf(tmp_path / "a.nc", MONTH_NUMBERS, "month")
    os.truncate(source, source.stat().st_size * 3 // 4)
    with pytest.raises(InputError, match=r"a\.nc.* truncated"):
        align_source(source, GRID)


@pytest.mark.parametrize("kind", ["classes", "continuous", "terrain"])
def test_mosaic_matches_single_file(tmp_path, kind):
    full_values = np.random.default_rng(0).integers(1, 6, (90, 120), dtype="uint8")
    for number, (row, col) in enumerate(np.ndindex(3, 4), start=1):
        tile_values = full_values[row * 30 : row * 30 + 32, col * 30 : col * 30 + 32]  # they overlap a little
        write_raster(tmp_path / "tiles" / f"tile_{number}.tif", tile_values, west=col * 900, north=-row * 900)
    grid = make_grid(12, 16, 210, west=40, north=-70)
    with execution(tile=50):
        mosaic_values = align_source(tmp_path / "tiles", grid, kind=kind)[1]
    assert_allclose(
        mosaic_values, align_source(write_raster(tmp_path / "whole.tif", full_values), grid, kind=kind)[1], atol=1e-5
    )


def test_mosaic_gaps_are_nodata_and_background_is_overwritten(tmp_path):
    write_raster(tmp_path / "nlcd_a.tif", np.uint8([[41, 41, 0]]))
    write_raster(tmp_path / "nlcd_b.tif", np.uint8([[81, 81]]), west=60, nodata=255)
    write_raster(tmp_path / "nlcd_c.tif", np.uint8([[52]]), west=150)
    assert_array_equal(
        align_source(tmp_path, make_grid(1, 6, 30), kind="majority")[1], [[[41, 41, 81, 81, np.nan, 52]]]
    )


def test_mosaic_supports_monthly_tiles(tmp_path):
    write_months(tmp_path, "tile_1_rain_{m}.tif")
    write_months(tmp_path, "tile_2_rain_{m}.tif", west=2)
    values = align_source(tmp_path, make_grid(1, 2, 2, **LOCATION))[1]
    assert values[:, 0].T.tolist() == [MONTH_NUMBERS, MONTH_NUMBERS]


def test_mosaic_rejects_nearly_identical_extents(tmp_path):
    for year, width in ((2019, 20), (2021, 21)):
        write_raster(tmp_path / f"nlcd_{year}.tif", np.full((20, width), 41, "uint8"))
    with pytest.raises(InputError, match="overlap by 95%"):
        align_source(tmp_path, make_grid(1, 1, 600))


def test_real_worldclim_has_its_seasons_and_units(worldclim):
    kansas = Grid.from_bounds((-99, 38, -98, 39), crs="EPSG:4326", resolution=1)
    for variable, units in {"tavg": "°C", "prec": "mm", "srad": "kJ/m²/day", "vapr": "kPa"}.items():
        metadata, values = align_source(worldclim / variable, kansas)
        assert metadata.units == units
        assert MONTHS[values.argmax()] in {"May", "Jun", "Jul"}
