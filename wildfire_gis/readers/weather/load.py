"""Assembly of one DatedSeries from files, a Zarr store or an xarray object."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import split_layer
from wildfire_gis.readers.discovery import (
    RASTER_SUFFIXES,
    SIDECAR_SUFFIXES,
    ExtractionDirectory,
    find_datasets,
    get_source_label,
    is_data_array,
)
from wildfire_gis.readers.rasters.cf import describe_array
from wildfire_gis.readers.rasters.gdal import describe_gdal_file
from wildfire_gis.readers.rasters.netcdf import (
    describe_dataset,
    describe_layer_choice,
    describe_netcdf,
    is_netcdf,
    list_variables,
)
from wildfire_gis.readers.rasters.pixels import Band, Raster, apply_affine
from wildfire_gis.readers.rasters.standardize import integrate_rate
from wildfire_gis.readers.rasters.zarr import is_zarr, open_zarr
from wildfire_gis.readers.weather.file_dates import TEMPLATE_ADVICE, FileDate, match_template, parse_file_date
from wildfire_gis.readers.weather.months import count_month_days, get_dated_month, group_by_month, is_daily
from wildfire_gis.readers.weather.products import (
    check_not_direction,
    check_packing,
    get_variable_name,
    infer_aggregation,
    list_product_notes,
)
from wildfire_gis.readers.weather.series import DatedSeries, SeriesStep
from wildfire_gis.readers.weather.sources import TEMPLATE_FIELD, WeatherSource, expand_template
from wildfire_gis.time_axis import StepDate, format_month

NORMALS_NAME = re.compile(r"_avg_30y|_30yr_normal")
MAX_LATTICE_ERROR = 0.01  # in pixels, between the corners of two files of one series


def read_dated_series(source: WeatherSource, name: str = "") -> DatedSeries:
    """Describe `source` as consecutive, complete months.

    `name` is the user's name for the series. It selects the variable of that name if `source` has no `layer`.
    """
    label = get_source_label(source.path)
    extraction_directory = ExtractionDirectory()
    steps = list_steps(source, name, extraction_directory)
    last_month = max(map(get_dated_month, steps))
    if last_month < source.first_month:
        raise InputError(f"{label} ends in {format_month(last_month)}, before its `start`, {source.start}. Lower that.")
    steps = [step for step in steps if get_dated_month(step) >= source.first_month]
    series = build_series(steps, label, name)
    if source.aggregate:
        series = replace(series, is_summed=source.aggregate == "sum", is_total=source.aggregate == "sum")
    return replace(series, extraction_directory=extraction_directory)


def build_series(steps: list[SeriesStep], label: str, name: str = "") -> DatedSeries:
    """Validate `steps` as one variable in consecutive, complete months."""
    daily = is_daily(steps)
    steps = [
        step._replace(band=integrate_rate(step.band, 1 if daily else count_month_days(step.band))) for step in steps
    ]
    _check_same_variable(steps, label)
    steps_by_month, notes = group_by_month(steps, label, daily=daily)
    check_not_direction(steps[0].file)
    units = steps[0].band.units
    is_summed, is_total = infer_aggregation(steps[0].file, units, name)
    series = DatedSeries(label, steps_by_month, units, is_summed, is_total)
    return replace(series, notes=(*notes, *list_product_notes(series, daily=daily)))


def list_steps(source: WeatherSource, name: str, extraction_directory: ExtractionDirectory) -> list[SeriesStep]:
    """Return every dated band of `source`. Annual values and normals beside the monthly files are ignored."""
    files = list(_describe_files(source, name, extraction_directory))
    steps = [SeriesStep(file, band) for file, file_date in files for band in _date_bands(file, file_date)]
    if not steps:
        raise InputError(
            f"{get_source_label(source.path)} holds annual values or normals, such as {files[0][0].label}, but a "
            f"series needs dated months or days. {TEMPLATE_ADVICE} Normals belong under [layers]."
        )
    return steps


def _describe_files(
    source: WeatherSource, name: str, extraction_directory: ExtractionDirectory
) -> Iterator[tuple[Raster, FileDate | None]]:
    """Yield each file, with its date by the template if there is one."""
    label = get_source_label(source.path)
    if is_data_array(source.path):
        yield describe_array(source.path, label=label, crs=source.crs), None
        return
    if source.is_in_memory:
        yield describe_dataset(source.path, label, source.variable, source.crs, default=name), None
        return
    dates = _find_files(source, extraction_directory)
    if not dates:
        raise InputError(f"{label} holds no raster, NetCDF file or Zarr store. Check the path.")
    netcdf_paths = list(filter(is_netcdf, dates))
    layer, selected_paths = _select_variable(netcdf_paths, source.variable, name, label)
    for path, file_date in dates.items():
        if is_zarr(path):
            yield describe_dataset(open_zarr(path), path, layer, source.crs, default=name), file_date
        elif path in selected_paths:
            yield describe_netcdf(path, layer, source.crs), file_date
        elif not is_netcdf(path):
            yield describe_gdal_file(path, source.variable, source.crs), file_date


def _find_files(source: WeatherSource, extraction_directory: ExtractionDirectory) -> dict[str, FileDate | None]:
    """Return the paths to open, each with its date by the template if there is one."""

    def list_datasets(paths: list[Path]) -> list[str]:
        stores = [str(path) for path in paths if is_zarr(path)]
        others = [path for path in paths if not is_zarr(path)]
        if not others:
            return stores
        return stores + find_datasets(
            others, RASTER_SUFFIXES, extraction_directory=extraction_directory, extract_large=False
        )

    dates: dict[str, FileDate | None] = {}
    plain_paths = []
    for pattern in (str(split_layer(path)[0]) for path in source.paths):
        if not TEMPLATE_FIELD.search(pattern):
            plain_paths += expand_template(pattern)
            continue
        for path in expand_template(pattern):
            file_date = match_template(pattern, path)
            if file_date and not SIDECAR_SUFFIXES.search(path.name):
                dates |= dict.fromkeys(list_datasets([path]), file_date)
    return dict.fromkeys(list_datasets(plain_paths)) | dates


def _select_variable(paths: list[str], layer: str | None, name: str, label: str) -> tuple[str | None, set[str]]:
    """Return the variable to read, or None for each file's default, and the NetCDF files that hold it."""
    paths_by_variable: dict[str, set[str]] = {}
    for path in paths:
        for variable in list_variables(path):
            paths_by_variable.setdefault(variable, set()).add(path)
    if not layer and name in paths_by_variable:
        layer = name
    if layer and paths:
        return layer, lookup_option(f"layer of {label}:", layer, paths_by_variable)
    return layer, set(paths)


def _date_bands(file: Raster, template_date: FileDate | None) -> list[Band]:
    """Return the bands with their dates, which are those in the file or else those of its name."""
    name = Path(file.label).name.lower()
    band_count = len(file.bands)
    is_dated_by_template = template_date and template_date.month and band_count == 1
    if all(band.date for band in file.bands) and not is_dated_by_template:
        return list(file.bands)
    if NORMALS_NAME.search(name):
        return []
    file_date = template_date or parse_file_date(name)
    if file_date is None:
        advice = "Put normals under [layers]." if file.is_monthly else TEMPLATE_ADVICE
        raise InputError(f"{file.label} has no dates: none in a time coordinate, its band names or its name. {advice}")
    year, month, day = file_date
    if band_count == 1:
        if month is None:
            return []
        # Other producers also date a monthly file by its first day.
        is_day = day is not None and file.product.startswith("PRISM")
        return [replace(file.bands[0], date=StepDate(year, month, day), month=None if is_day else month)]
    if month is None and all(band.month for band in file.bands):
        return [replace(band, date=StepDate(year, band.month or 0)) for band in file.bands]
    if day is None and band_count in (range(28, 32) if month else (365, 366)):
        return _date_daily_bands(file, date(year, month or 1, 1))
    raise InputError(
        f"{file.label} has {band_count} undated bands, which are not the months or days of the date in its name. "
        'Name each band by its date, such as "2012-07".'
    )


def _date_daily_bands(file: Raster, first_day: date) -> list[Band]:
    days = [first_day + timedelta(days=index) for index in range(len(file.bands))]
    return [
        replace(band, date=StepDate(day.year, day.month, day.day), month=None)
        for band, day in zip(file.bands, days, strict=True)
    ]


def _check_same_variable(steps: list[SeriesStep], label: str) -> None:
    """Raise InputError unless all steps have one variable, one unit and one pixel lattice."""
    first = steps[0]
    files = {id(step.file): step.file for step in steps}.values()
    variables = sorted(set(map(get_variable_name, files)) - {""})
    if len(variables) > 1:
        raise InputError(describe_layer_choice(label, variables))
    for file in files:
        check_packing(file)
        if not _has_same_lattice(file, first.file):
            raise InputError(
                f"{file.label} is not on the same grid as {first.file.label}, but all files of a series must cover the "
                "same pixels. Narrow the path to one product, resolution and area."
            )
    if other := next((step for step in steps if step.band.units != first.band.units), None):
        raise InputError(
            f"{other.file.label} is in {other.band.units or 'no stated unit'}, but {first.file.label} is in "
            f"{first.band.units or 'no stated unit'}. Narrow the path to one variable, or correct the units."
        )


def _has_same_lattice(file: Raster, reference: Raster) -> bool:
    if file.shape != reference.shape:
        return False
    # PRISM's formats state one datum under different codes.
    is_same_crs = (file.crs.is_geographic and reference.crs.is_geographic) or file.crs == reference.crs
    corners = np.array([[0, file.shape[1]], [0, file.shape[0]]])
    positions = apply_affine(~reference.transform, *apply_affine(file.transform, *corners))
    return is_same_crs and bool(np.abs(positions - corners).max() < MAX_LATTICE_ERROR)
