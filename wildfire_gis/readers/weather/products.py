"""What a dated variable measures, and the known faults of weather products."""

import re
from pathlib import Path

from wildfire_gis.errors import InputError
from wildfire_gis.readers.rasters.cf import ERA5_ENERGY_ACCUMULATIONS, ERA5_WATER_ACCUMULATIONS
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.standardize import DIFFERENCE_NAME
from wildfire_gis.readers.rasters.units import MILLIMETRES, is_known_unit
from wildfire_gis.readers.weather.series import DatedSeries

FLUX_NAME = re.compile(r"precip|rainfall|snowfall|evapo|runoff|(?<![a-z])(rain|pr|pre|prec|prcp|ppt|pet|aet)(?![a-z])")
# Beside one of these, "pr" is Puerto Rico and "pre" a prefix.
NON_FLUX_NAME = re.compile(r"temperature|(?<![a-z])(tmax|tmin|tavg|tmean|temp|srad|vpd|dayl|ndvi)(?![a-z])")
STORAGE_NAME = re.compile(r"soil|storage|precipitable|snow.?(depth|water|pack)|(?<![a-z])(swe|sd|snd|tcwv)(?![a-z])")
DIRECTION_NAME = re.compile(r"direction|(?<![a-z])(wdir|wind_?dir)(?![a-z])")
INDEX_NAME = re.compile(r"index|standardi[sz]ed|percent|(?<![a-z])(kbdi|spi|spei|eddi|pdsi)(?![a-z])")
BALANCE_NAME = re.compile(r"balance|minus")
ERA5_UPWARD_FLUXES = {"e", "pev", "es"}  # negative, as ERA5 counts fluxes downward
ERA5_LAND_FAULTY_MONTHS = range(12 * 2022 + 8, 12 * 2024 + 2)


def get_variable_name(file: Raster) -> str:
    """Return the name of the NetCDF, Zarr or xarray variable, or "" for any other format."""
    variable = file.bands[0].sources[0].variable
    return variable.name if variable else ""


def _get_attributes(file: Raster) -> dict[str, str]:
    variable = file.bands[0].sources[0].variable
    return dict(variable.tags) if variable else {}


def _describe_origin(file: Raster) -> str:
    attributes = _get_attributes(file)
    texts = (attributes.get(key, "") for key in ("title", "source", "citation"))
    return " ".join([Path(file.label).name, *texts]).lower()


def _describe_quantity(file: Raster) -> str:
    """Return the variable's names or, if it has none of its own, the file's name."""
    name = get_variable_name(file)
    if re.fullmatch(r"(band\d*|data|__xarray\w+)?", name, re.I):
        name = Path(file.label).name
    attributes = _get_attributes(file)
    return " ".join([name, *(attributes.get(key, "") for key in ("standard_name", "long_name"))]).lower()


def is_daymet(file: Raster) -> bool:
    return "daymet" in _describe_origin(file)


def infer_aggregation(file: Raster, units: str, name: str) -> tuple[bool, bool]:
    """Return whether days are summed, and whether the sum is never negative. `name` is the user's for the series."""
    description = f"{_describe_quantity(file)} {name.lower()}"
    if STORAGE_NAME.search(description) or INDEX_NAME.search(description):
        return False, False
    has_sum_method = bool(re.search(r"(time|day): *sum", _get_attributes(file).get("cell_methods", "")))
    has_flux_name = bool(FLUX_NAME.search(description)) and not NON_FLUX_NAME.search(description)
    is_summed = units in {MILLIMETRES, "cm", "in"} or has_sum_method or (has_flux_name and not is_known_unit(units))
    is_signed = DIFFERENCE_NAME.search(description) or BALANCE_NAME.search(description)
    return is_summed, is_summed and not is_signed and get_variable_name(file) not in ERA5_UPWARD_FLUXES


def check_not_direction(file: Raster) -> None:
    """Raise InputError for a direction, such as the wind's: the arithmetic mean of 350° and 10° is not north."""
    if DIRECTION_NAME.search(_describe_quantity(file)):
        raise InputError(
            f"{file.label} holds directions, which have no arithmetic monthly mean or anomaly. "
            "Use the wind speed, or its eastward and northward components."
        )


def check_packing(file: Raster) -> None:
    """Raise InputError for CHELSA precipitation without a scale, which differs between its releases."""
    if file.product == "CHELSA 2" and not file.units:
        raise InputError(
            f"{file.label} is CHELSA precipitation without a scale tag, so its unit is unknown. Download it again from "
            "CHELSA's current host, or set the scale, 0.01 for monthly files: gdal_edit -scale 0.01 FILE"
        )


def list_product_notes(series: DatedSeries, *, daily: bool) -> list[str]:
    """Return a warning for each known fault of the product that affects `series`."""
    notes = []
    files = series.list_files()
    terraclimate_files = [file for file in files if "terraclimate" in _describe_origin(file)]
    versions = {_get_attributes(file).get("version", "1.0").lower().removeprefix("v") for file in terraclimate_files}
    if len(versions) > 1:
        notes.append(
            f"{series.label} mixes TerraClimate versions {' and '.join(sorted(versions))}, whose anomalies come from "
            "different sources. Download the earlier files again."
        )
    faulty_files = series.select_months(ERA5_LAND_FAULTY_MONTHS).list_files()
    if not daily and any(map(_is_era5_land_accumulation, faulty_files)):
        notes.append(
            f"{series.label} holds ERA5-Land monthly means of an accumulated variable, which the publisher reports as "
            "wrong from 2022-09 to 2024-02. For those months, order the monthly means by hour of day, at 00:00."
        )
    return notes


def _is_era5_land_accumulation(file: Raster) -> bool:
    if get_variable_name(file) not in ERA5_WATER_ACCUMULATIONS | ERA5_ENERGY_ACCUMULATIONS:
        return False
    if "mnth" in Path(file.label).name:  # the stream of the means by hour of day
        return False
    return abs(file.transform.a - 0.1) < 1e-3 or bool(re.search(r"era5.?land", _describe_origin(file)))
