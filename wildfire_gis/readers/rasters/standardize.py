"""Bands in the standard unit of their quantity, and in calendar order if they are the twelve months."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from wildfire_gis.readers.rasters.cf_time import Step
from wildfire_gis.readers.rasters.pixels import Band, Raster
from wildfire_gis.readers.rasters.units import (
    CELSIUS,
    CELSIUS_DIFFERENCE,
    MILLIMETRES,
    MILLIMETRES_PER_DAY,
    SECONDS_PER_DAY,
    UNITS,
    Conversion,
    find_conversion,
    normalize_units,
)
from wildfire_gis.time_axis import MEAN_MONTH_DAYS, MONTHS

MIN_ABSOLUTE_KELVIN = 100  # no temperature on Earth is lower, and no difference is higher
DIFFERENCE_NAME = re.compile(
    r"anomal|differen|delta|deviation|depression|amplitude|(?<![a-z])(anom|diff|range|dtr|std|bias|trend)(?![a-z])"
)
WATER_NAME = re.compile(r"precip|rainfall|snowfall|snowmelt|evapo|runoff|water.equivalent")
WATER_ABBREVIATION = re.compile(r"(?<![a-z])(rain|pr|pre|prec|prcp|prate|ppt|tp|pet|pev|aet|swe)(?![a-z])")
NON_WATER_NAME = re.compile(r"elevation|altitude|height|distance|wind|fuel|biomass|carbon")


def standardize_units(raster: Raster, description: str) -> Raster:
    """Fold the conversion to °C, mm, mm/day, m/s or kPa into each band's scale and offset.

    `description` names the quantity, to distinguish rain in metres from elevation and a temperature from a difference.
    """

    @cache
    def is_absolute_kelvin(index: int) -> bool:
        band = raster.bands[index]
        distinct_values = replace(raster, bands=(band,)).sample[0]
        if not len(distinct_values):
            return not DIFFERENCE_NAME.search(description.lower())
        median = float(distinct_values[len(distinct_values) // 2]) * band.scale + band.offset
        return median > MIN_ABSOLUTE_KELVIN

    bands = []
    for index, band in enumerate(raster.bands):
        units = normalize_units(band.units)
        # The steps of one variable are one quantity; the bands of a GeoTIFF may not be.
        if units == "K" and not is_absolute_kelvin(0 if band.sources[0].variable else index):
            bands.append(_convert_band(band, CELSIUS if raster.product else CELSIUS_DIFFERENCE, Conversion()))
        else:
            bands.append(_standardize_band(band, f"{description} {band.name}".lower()))
    return _replace_bands(raster, bands)


def _is_water(band: Band, description: str) -> bool:
    """Return whether the band is rain or another depth of water."""
    variable = band.sources[0].variable
    name = variable.name.lower() if variable else ""
    if WATER_ABBREVIATION.fullmatch(name):
        return True
    if NON_WATER_NAME.search(description):
        return False
    # In dem_pr.tif or canopy_pre.tif, in metres, the abbreviation does not indicate water.
    is_ambiguous = normalize_units(band.units) in {"m", "km", "ft", "m/s"}
    return bool(WATER_NAME.search(description) or (WATER_ABBREVIATION.search(description) and not is_ambiguous))


def _standardize_band(band: Band, description: str) -> Band:
    units = normalize_units(band.units)
    is_water = _is_water(band, description)
    if is_water and units == "mm/m":  # millimetres a month
        return replace(band, units=MILLIMETRES)
    if is_water and units == "m/s":
        return _convert_band(band, MILLIMETRES_PER_DAY, Conversion(1000.0 * SECONDS_PER_DAY))
    # A mass per area is a depth only if it is water: fuel loads and carbon fluxes have the same units.
    if units not in UNITS or ("kg" in band.units.lower() and not is_water):
        return band
    target = UNITS[units].base
    if units == "°F" and DIFFERENCE_NAME.search(description):
        target = CELSIUS_DIFFERENCE
    elif target == "m":
        target = MILLIMETRES if is_water else units
    elif target == "W/m²":
        target = units
    return _convert_band(band, target, find_conversion(units, target) or Conversion())


def _convert_band(band: Band, units: str, conversion: Conversion) -> Band:
    if conversion == Conversion():
        return replace(band, units=units)
    return replace(
        band,
        scale=band.scale * conversion.scale,
        offset=band.offset * conversion.scale + conversion.offset,
        units=units,
        source_units=band.source_units or band.units,
    )


def _replace_bands(raster: Raster, bands: Sequence[Band]) -> Raster:
    return replace(raster, bands=tuple(bands), units=bands[0].units)


def apply_steps(raster: Raster, steps: Sequence[Step]) -> Raster:
    """Give each band the name and date of its step. Rates of rain become totals, if every duration is known."""
    has_durations = all(step.days for step in steps)
    bands = []
    for band, step in zip(raster.bands, steps, strict=True):
        dated_band = replace(band, name=step.name, date=step.date, month=step.month, month_days=step.month_days)
        bands.append(integrate_rate(dated_band, step.days or 0) if has_durations else dated_band)
    return order_by_month(_replace_bands(raster, bands))


def order_by_month(raster: Raster) -> Raster:
    """Name the bands Jan to Dec, in that order, if there is one for each month. They keep their dates."""
    by_month = {band.month: band for band in raster.bands if band.month}
    if not len(raster.bands) == len(by_month) == 12:
        return raster
    bands = []
    for month, name in enumerate(MONTHS, start=1):
        band = by_month[month]
        days = calendar.monthrange(band.date.year, month)[1] if band.date else MEAN_MONTH_DAYS[month - 1]
        bands.append(integrate_rate(replace(band, name=name), days))
    return _replace_bands(raster, bands)


def integrate_rate(band: Band, days: float) -> Band:
    """Convert a band in mm/day to its total over `days`. Any other band is returned as it is."""
    return _convert_band(band, MILLIMETRES, Conversion(days)) if band.units == MILLIMETRES_PER_DAY else band
