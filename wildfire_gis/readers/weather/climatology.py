"""A dated series as a layer: the mean of each calendar month over the years of the fire record."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.grid import Tile
from wildfire_gis.readers.discovery import ExtractionDirectory, get_source_label
from wildfire_gis.readers.rasters.cf_values import ValueEncoding
from wildfire_gis.readers.rasters.load import read_raster_parts
from wildfire_gis.readers.rasters.pixels import Band, BandSource, Raster
from wildfire_gis.readers.rasters.validity import UNBOUNDED
from wildfire_gis.readers.weather.load import build_series, list_steps
from wildfire_gis.readers.weather.months import get_dated_month
from wildfire_gis.readers.weather.products import get_variable_name
from wildfire_gis.readers.weather.series import DatedSeries, SeriesStep
from wildfire_gis.readers.weather.sources import WeatherSource
from wildfire_gis.time_axis import MONTHS, format_month

type YearRange = tuple[int, int]  # the first and the last year


@dataclass(frozen=True, eq=False)
class MonthlyMeans:
    """Computes the twelve bands of a climatology on each read. A pixel's mean skips the years that it lacks."""

    series: DatedSeries
    record_years: YearRange | None
    name: str
    tags: Mapping[str, str]

    @property
    def encoding(self) -> ValueEncoding:
        return ValueEncoding({}, np.empty(0), UNBOUNDED, is_packed=False, dtype="float32")

    def read(self, indexes: Sequence[int], window: Tile, dtype: str, nodata: float | None) -> Array:
        calendar_months, band_order = np.unique(np.subtract(indexes, 1), return_inverse=True)
        totals = np.zeros((len(calendar_months), *window.shape))
        counts = np.zeros(totals.shape, np.int16)
        for year in sorted({month // 12 for month in self.series.months}):
            selection = self.series.select_months((12 * year + calendar_months).tolist())
            for month, values in zip(selection.months, selection.read(window), strict=True):
                index = np.searchsorted(calendar_months, month % 12)
                totals[index] += np.nan_to_num(values)
                counts[index] += ~np.isnan(values)
        means = np.divide(totals, counts, out=np.full_like(totals, nodata), where=counts > 0)
        return means[band_order].astype(dtype)


def read_layer_parts(
    source: Any, *, layer: str | None = None, crs: Any = None, unpack: bool = True, years: YearRange | None = None
) -> list[Raster]:
    """Do as `read_raster_parts` does, but return a dated series as its climatology over `years`, by default all."""
    try:
        parts = read_raster_parts(source, layer=layer, crs=crs, unpack=unpack)
    except InputError:
        # The files of a series are neither the tiles nor the twelve months of one raster.
        if climatology := _read_climatology(source, layer, crs, years):
            return [climatology]
        raise
    if parts[0].time_axis.is_dated and len(parts[0].bands) > len(MONTHS):
        steps = [SeriesStep(part, band) for part in parts for band in part.bands]
        if _has_every_month(steps):
            return [_build_climatology(steps, parts[0].label, years, parts[0].extraction_directory)]
    return parts


def describe_climatology(raster: Raster) -> dict[str, Any]:
    """Return the provenance of a climatology from `read_layer_parts`, and {} for any other raster."""
    means = raster.bands[0].sources[0].variable
    if not isinstance(means, MonthlyMeans):
        return {}
    months = means.series.months
    return {"record_years": means.record_years, "averaged_months": [format_month(months[0]), format_month(months[-1])]}


def _read_climatology(source: Any, layer: str | None, crs: Any, years: YearRange | None) -> Raster | None:
    """Return None unless `source` has dated steps in every calendar month."""
    extraction_directory = ExtractionDirectory()
    try:
        steps = list_steps(WeatherSource(source, layer, crs), "", extraction_directory)
    except InputError:
        return None
    if not _has_every_month(steps):
        return None
    return _build_climatology(steps, get_source_label(source), years, extraction_directory)


def _has_every_month(steps: Sequence[SeriesStep]) -> bool:
    return len({get_dated_month(step) % 12 for step in steps}) == len(MONTHS)


def _build_climatology(
    steps: list[SeriesStep], label: str, years: YearRange | None, extraction_directory: ExtractionDirectory | None
) -> Raster:
    if years:
        record_steps = [step for step in steps if years[0] <= get_dated_month(step) // 12 <= years[1]]
        steps = record_steps if _has_every_month(record_steps) else steps
    series = build_series(steps, label)
    months = series.months
    if len(months) < len(MONTHS):
        raise InputError(f"{label} has {len(months)} complete months, but a monthly layer needs all twelve. Add data.")
    for note in series.notes:
        warn_about_data(note)
    if years and (months[0], months[-1]) != (12 * years[0], 12 * years[1] + 11):
        warn_about_data(
            f"{label} does not cover the record's years, {years[0]} to {years[1]}, so its monthly means are those of "
            f"{format_month(months[0])} to {format_month(months[-1])}."
        )
    file, band = series.first_step
    variable = band.sources[0].variable
    tags = {key: variable.tags[key] for key in ("standard_name", "long_name") if variable and key in variable.tags}
    means = MonthlyMeans(series, years, get_variable_name(file), tags)
    bands = tuple(
        Band(name, (BandSource(label, month, file.extent, math.nan, variable=means),), units=series.units, month=month)
        for month, name in enumerate(MONTHS, start=1)
    )
    return replace(
        file,
        label=label,
        bands=bands,
        dtype="float32",
        nodata=math.nan,
        units=series.units,
        extraction_directory=extraction_directory,
    )
