"""Units: their spellings, and their conversion when a raster is read."""

import itertools

import numpy as np
import pytest
import rasterio
from layer_cases import edit_raster
from netcdf_cases import read_steps, read_values, write_map, write_series
from synthetic import run_cli_json, write_raster

from wildfire_gis import InputError
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.readers.rasters.load import read_raster
from wildfire_gis.readers.rasters.units import UNITS, find_conversion, normalize_units

MONTHLY = {"units": "days since 2004-01-01"}


def test_conversions_invert_each_other():
    for source, target in itertools.permutations(UNITS, 2):
        assert normalize_units(source) == source
        if forward := find_conversion(source, target, days=30):
            backward = find_conversion(target, source, days=30)
            assert (7 * forward.scale + forward.offset) * backward.scale + backward.offset == pytest.approx(7)


@pytest.mark.parametrize(("source", "target"), [("", "°C"), ("furlongs", "m"), ("K", "mm"), ("mm/day", "mm")])
def test_unknown_or_incompatible_units_do_not_convert(source, target):
    assert find_conversion(source, target) is None


@pytest.mark.parametrize(
    ("name", "units", "value", "expected_units", "expected"),
    [
        ("tas", "K", 293.15, "°C", 20),
        ("tmax", "degF", 68, "°C", 20),
        ("dtr", "K", 12, "Δ°C", 12),
        ("tmax_anomaly", "degF", 9, "Δ°C", 5),
        ("pre", "mm/month", 80, "mm", 80),
        ("pr", "mm/m", 80, "mm", 80),
        ("pr", "kg m-2 month-1", 80, "mm", 80),
        ("precip", "inches", 2, "mm", 50.8),
        ("pr", "kg m-2 s-1", 1e-5, "mm/day", 0.864),
        ("fuel_load", "kg m-2", 2, "kg m-2", 2),
        ("elevation", "metres", 900, "m", 900),
        ("dem_pr", "m", 900, "m", 900),
        ("fuel_pre", "kg/m2", 2, "kg/m2", 2),
        ("precipitation", "m", 0.08, "mm", 80),
        ("wind", "m s-1", 4, "m/s", 4),
        ("wind", "km/h", 36, "m/s", 10),
        ("vap", "hPa", 12, "kPa", 1.2),
        ("vp", "Pa", 1200, "kPa", 1.2),
        ("index", "furlongs", 3, "furlongs", 3),
    ],
)
def test_known_units_are_converted_in_netcdf_and_geotiff(tmp_path, name, units, value, expected_units, expected):
    values = np.full((2, 2), value, float)
    geotiff = edit_raster(write_raster(tmp_path / f"{name}.tif", values), units=[units])
    for path in (write_map(tmp_path / "a.nc", values, name, units=units), geotiff):
        assert read_raster(path).units == expected_units
        assert read_values(path)[0, 0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "attributes", "value", "expected"),
    [
        ("tp", {"units": "m"}, 0.002, [62, 58]),
        ("tp", {"units": "m day-1"}, 0.002, [62, 58]),
        ("tp", {"units": "m", "GRIB_stepType": "accum"}, 0.06, [60, 60]),
        ("pet", {"units": "mm/day"}, 2, [62, 58]),
        ("pr", {"units": "kg m-2 s-1"}, 2 / 86400, [62, 58]),
    ],
)
def test_monthly_rates_become_totals(tmp_path, name, attributes, value, expected):
    path = write_series(tmp_path / "a.nc", [0, 31], MONTHLY, name=name, values=[value] * 2, **attributes)
    assert list(read_steps(path).values()) == pytest.approx(expected)
    description = run_cli_json("info", path)
    assert (description["units"], "converted_from" in description) == ("mm", True)


@pytest.mark.parametrize("name", ["CHELSA_tas_07_1981-2010_V.2.1.tif", "CHELSA_tas_07_2015_V.2.1.tif"])
@pytest.mark.parametrize(("stored", "scale"), [(np.uint16(2931), 0.1), (np.float32(293.1), 1), (np.float32(19.95), 1)])
def test_chelsa_kelvin_is_read_as_celsius(tmp_path, name, stored, scale):
    path = edit_raster(write_raster(tmp_path / name, [[stored]]), scales=[scale], offsets=[0])
    assert read_raster(path).units == "°C"
    assert read_values(path).item() == pytest.approx(19.95, abs=1e-4)


def test_bands_keep_their_units(tmp_path):
    path = edit_raster(write_raster(tmp_path / "a.tif", np.float32([[[300]], [[9]], [[5]]])), units=["K", "K", "hPa"])
    assert [band.units for band in read_raster(path).bands] == ["°C", "Δ°C", "kPa"]
    assert read_metadata(path).band_units == ("K", "K", "hPa")


def test_months_in_different_quantities_are_rejected(tmp_path):
    for month in range(1, 13):
        edit_raster(write_raster(tmp_path / f"{month}.tif", [[0.5]]), units=["mm" if month == 7 else "degC"])
    with pytest.raises(InputError, match=r"7\.tif is in mm"):
        read_raster(tmp_path)


@pytest.mark.parametrize("text", ["made by hand", "[1, 2]", '{"1": 5, "x": ["a", "b"]}'])
def test_foreign_provenance_and_classes_tags_are_ignored(tmp_path, text):
    path = write_raster(tmp_path / "a.tif", [[0.5]])
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(quantity="classes", provenance=text, classes=text)
    assert read_metadata(path).classes == {}
    assert run_cli_json("info", path)["holds"] == "a raster"
