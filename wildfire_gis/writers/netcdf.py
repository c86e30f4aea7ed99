"""Copy a GeoTIFF of this package to CF NetCDF, one block at a time."""

import errno
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import batched
from pathlib import Path
from typing import Any

import cftime
import netCDF4
import numpy as np
import xarray as xr

from wildfire_gis import __version__
from wildfire_gis.alignment.band_math import get_band_kinds, get_units_by_band
from wildfire_gis.geotiff import RasterMetadata, open_raster, read_grid, read_metadata
from wildfire_gis.readers.rasters.cf_values import NETCDF_LOCK
from wildfire_gis.time_axis import MONTHS, StepDate
from wildfire_gis.xarray_export import GRID_MAPPING, Coordinates, build_attributes, build_spatial_coordinates

CHUNK_SIZE = 256
MAX_BANDS_PER_READ = 128
TIME_UNITS = "days since 1970-01-01"
CF_UNITS = {"°C": "degC"}
ISO_DAY = r"(\d{4})-(\d\d)-(\d\d)"


def write_netcdf(geotiff_path: Path, path: Path, dates: Sequence[StepDate | None]) -> None:
    """Write dated bands as one variable on `time`, calendar months as one on `month`, and others as one each."""
    metadata = read_metadata(geotiff_path)
    grid = read_grid(geotiff_path)
    band_coordinates = _build_band_coordinates(metadata, dates)
    band_dimensions = tuple(band_coordinates)[:1]
    parts = [metadata] if band_dimensions else [_select_band(metadata, index) for index in range(len(metadata.bands))]
    skeleton = xr.Dataset(build_spatial_coordinates(grid) | band_coordinates, attrs=_build_file_attributes(metadata))
    chunk_shape = (*(1 for _ in band_dimensions), min(CHUNK_SIZE, grid.height), min(CHUNK_SIZE, grid.width))
    try:
        with NETCDF_LOCK, open_raster(geotiff_path) as source:
            skeleton.to_netcdf(path, engine="netcdf4")
            with netCDF4.Dataset(path, "a") as dataset:
                variables = [_create_variable(dataset, part, band_dimensions, chunk_shape) for part in parts]
                for tile in grid.extent.split(CHUNK_SIZE, CHUNK_SIZE):
                    for indexes in batched(source.indexes, MAX_BANDS_PER_READ, strict=False):
                        block = source.read(indexes, window=tile.window)
                        _write_block(variables, indexes, tile.slices, block)
    except RuntimeError as error:
        raise OSError(errno.EIO, f"Writing failed; the disk may be full ({error})", path.name) from error


def _write_block(variables: Sequence[Any], indexes: Sequence[int], slices: tuple[slice, slice], block: Any) -> None:
    if variables[0].ndim == 3:
        variables[0][(slice(indexes[0] - 1, indexes[-1]), *slices)] = block
        return
    for index, values in zip(indexes, block, strict=True):
        variables[index - 1][slices] = values


def _select_band(metadata: RasterMetadata, index: int) -> RasterMetadata:
    """Return the metadata of one band, titled by its name."""
    if len(metadata.bands) == 1:
        return metadata
    classes = dict([list(metadata.classes.items())[index]]) if metadata.quantity == "share" else metadata.classes
    return replace(
        metadata,
        bands=(metadata.bands[index],),
        title=metadata.bands[index],
        units=get_units_by_band(metadata)[index],
        band_units=(),
        classes=classes,
        provenance={**metadata.provenance, "band_kinds": [get_band_kinds(metadata)[index]]},
    )


def _build_file_attributes(metadata: RasterMetadata) -> dict[str, str]:
    """Return the global attributes. The prefix is the one under which GDAL stores a GeoTIFF's tags."""
    return {
        "Conventions": "CF-1.9",
        "source": f"wildfire-gis {__version__}",
        "GDAL_title": metadata.title,
        "GDAL_quantity": metadata.quantity,
        "GDAL_provenance": json.dumps(metadata.provenance),
        "GDAL_classes": json.dumps(metadata.classes),
    }


def _create_variable(
    dataset: Any, metadata: RasterMetadata, band_dimensions: tuple[str, ...], chunk_shape: tuple[int, ...]
) -> Any:
    variable = dataset.createVariable(
        _choose_variable_name(metadata.title, dataset.variables),
        metadata.dtype,
        (*band_dimensions, "y", "x"),
        compression="zlib",
        complevel=1,
        chunksizes=chunk_shape,
        fill_value=np.array(metadata.nodata, metadata.dtype),
        chunk_cache=8 * CHUNK_SIZE**2,  # each chunk is written once, and whole
    )
    attributes = build_attributes(replace(metadata, units=CF_UNITS.get(metadata.units, metadata.units)))
    if "flag_values" in attributes:
        attributes["flag_values"] = np.array(attributes["flag_values"], metadata.dtype)
    attributes |= {"grid_mapping": GRID_MAPPING, "coordinates": GRID_MAPPING}
    attributes["provenance"] = json.dumps(metadata.provenance)
    if metadata.classes:
        attributes["classes"] = json.dumps(metadata.classes)
    variable.setncatts(attributes)
    return variable


def _choose_variable_name(title: str, existing_names: Any) -> str:
    """Return a new name of letters, digits and underscores that starts with a letter, as CF requires.

    >>> _choose_variable_name("41 Deciduous Forest", []), _choose_variable_name("X", ["x"])
    ('band_41_deciduous_forest', 'x_2')
    """
    stem = "_".join(re.findall(r"[a-z\d]+", title.lower(), re.ASCII))[:200]
    stem = stem if stem[:1].isalpha() else f"band_{stem}".rstrip("_")
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(existing_names) + 2))
    return next(name for name in candidates if name not in existing_names)


def _build_band_coordinates(metadata: RasterMetadata, dates: Sequence[StepDate | None]) -> Coordinates:
    """Return the coordinates of the band axis, starting with its dimension, or none if the bands are no series."""
    names = metadata.bands
    if metadata.band_units or len(set(names)) < len(names):
        return {}
    known_dates = [date for date in dates if date]
    if len(known_dates) != len(names):
        known_dates = list(metadata.time_axis.dates)
    if known_dates:
        return _build_time_coordinate(known_dates, names)
    if set(names) <= set(MONTHS):
        numbers = np.array([MONTHS.index(name) + 1 for name in names], np.int32)
        return {"month": xr.Variable("month", numbers, {"long_name": "Month of an average year"})}
    spans = [span for span in map(_parse_span, names) if span]
    if len(spans) < len(names):
        return {}
    calendar = _choose_calendar([date for span in spans for date in span])
    bounds = np.array([_convert_to_days(span, calendar) for span in spans]) + np.array([0, 1])
    time = _build_time_variable(bounds[:, 0], calendar)
    time.attrs["bounds"] = "time_bounds"
    return {"time": time, "time_bounds": xr.Variable(("time", "bounds"), bounds, encoding={"_FillValue": None})}


def _parse_span(name: str) -> tuple[StepDate, StepDate] | None:
    """Return the first and last day of a band named "2012" or "2012-06-01 to 2012-08-31"."""
    if re.fullmatch(r"[12]\d{3}", name):
        return StepDate(int(name), 1, 1), StepDate(int(name), 12, 31)
    if match := re.fullmatch(f"{ISO_DAY} to {ISO_DAY}", name):
        numbers = list(map(int, match.groups()))
        return StepDate(*numbers[:3]), StepDate(*numbers[3:])
    return None


def _build_time_coordinate(dates: Sequence[StepDate], names: Sequence[str]) -> Coordinates:
    """Return the start of each step. A step shorter than a day has its time in its name."""
    calendar = _choose_calendar(dates)
    days = _convert_to_days(dates, calendar)
    for index, name in enumerate(names):
        if match := re.search(r"[ T](\d\d):(\d\d)", name):
            days[index] += timedelta(hours=int(match[1]), minutes=int(match[2])) / timedelta(days=1)
    return {"time": _build_time_variable(days, calendar)} if len(set(days)) == len(days) else {}


def _choose_calendar(dates: Sequence[StepDate]) -> str:
    """Return the first calendar that has all `dates`. Some climate models have a 29 or 30 February every year."""
    for calendar in ("proleptic_gregorian", "all_leap"):
        try:
            _convert_to_days(dates, calendar)
        except ValueError:
            continue
        return calendar
    return "360_day"


def _convert_to_days(dates: Sequence[StepDate], calendar: str) -> list[float]:
    times = [cftime.datetime(date.year, date.month, date.day or 1, calendar=calendar) for date in dates]
    return [float(day) for day in cftime.date2num(times, TIME_UNITS, calendar)]


def _build_time_variable(days: Any, calendar: str) -> xr.Variable[Any, Any]:
    attributes = {"standard_name": "time", "axis": "T", "units": TIME_UNITS, "calendar": calendar}
    return xr.Variable("time", days, attributes, {"_FillValue": None})
