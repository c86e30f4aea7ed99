"""Incremental alignment of dated weather, to one GeoTIFF for each series and year."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wildfire_gis.alignment.weather_coverage import NearestFiller, check_coverage
from wildfire_gis.alignment.weather_series import (
    DIGEST_LENGTH,
    WEATHER_DIRECTORY,
    WEATHER_FILE,
    SeriesRecord,
    WeatherManifest,
    WeatherSeries,
    YearRecord,
    coarsen_grid,
    get_year_file,
    open_weather,
)
from wildfire_gis.alignment.weather_years import SeriesResampler, choose_factor
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.files import PathLike, compute_fingerprint, lock_directory, write_json
from wildfire_gis.geotiff import RasterMetadata, create_geotiff, read_grid, read_tile
from wildfire_gis.grid import Grid
from wildfire_gis.output_layout import REGION_FILE
from wildfire_gis.ownership import OutputTransaction, stage_outputs
from wildfire_gis.ownership.manifest import Manifest
from wildfire_gis.progress import log
from wildfire_gis.readers.discovery import get_source_label
from wildfire_gis.readers.weather.load import read_dated_series
from wildfire_gis.readers.weather.series import DatedSeries
from wildfire_gis.readers.weather.sources import WeatherSource
from wildfire_gis.time_axis import format_month

MIN_TOTAL = -1.0  # packing and regridding leave totals slightly below 0


def parse_weather(weather: Mapping[str, Any]) -> dict[str, WeatherSource]:
    """Validate the names and settings of the series. No file is read."""
    if not isinstance(weather, Mapping):
        raise InputError(f"weather is {weather!r:.80}, but it must map names to sources, as in {{'rain': 'pr.nc'}}.")
    lowercase_names = [str(name).lower() for name in weather]
    for name in weather:
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d]\w{0,63}", name)):
            raise InputError(f"The weather name {name!r} must be letters, digits and _, starting with a letter.")
        if lowercase_names.count(name.lower()) > 1:
            raise InputError(f"The weather name {name!r} differs from another only in case. Choose another name.")
    return {name: WeatherSource.from_value(value) for name, value in weather.items()}


def align_weather(
    weather: Mapping[str, Any], grid: Grid, aligned_directory: PathLike, *, overwrite: bool = False
) -> dict[str, WeatherSeries]:
    """Align each series into the `weather` subdirectory of `aligned_directory`, and remove those not named.

    Only the years whose source values have changed are written. If `aligned_directory` has the region of a stack on
    `grid`, each series must cover it.
    """
    sources = parse_weather(weather)
    aligned_directory = Path(aligned_directory).absolute()
    directory = aligned_directory / WEATHER_DIRECTORY
    if not sources and not (directory / WEATHER_FILE).exists():
        return {}
    inputs = [file for source in sources.values() for file in source.list_files()]
    region_path = aligned_directory / REGION_FILE
    has_region = region_path.exists() and read_grid(region_path) == grid
    region = np.nan_to_num(read_tile(region_path)[0]) if has_region else None
    with (
        lock_directory(directory),
        stage_outputs(directory, [WEATHER_FILE], kind="weather", inputs=inputs, overwrite=overwrite) as outputs,
    ):
        earlier_series = {}
        with suppress(InputError):  # a damaged manifest is written again
            earlier_series = open_weather(aligned_directory, grid)
        records = {}
        for name, source in sources.items():
            earlier = earlier_series[name].record if name in earlier_series else None
            record = SeriesWriter(name, source, grid, outputs, earlier).write_series()
            for note in record.notes:
                warn_about_data(note)
            if region is not None:
                series = WeatherSeries(directory / name, coarsen_grid(grid, record.factor), record)
                check_coverage(series, region, get_source_label(source.path))
            records[name] = record
        if records:
            manifest = WeatherManifest.from_records(grid, records)
            write_json(outputs.staging_directory / WEATHER_FILE, manifest.model_dump(mode="json"))
    return open_weather(aligned_directory, grid)


@dataclass(frozen=True)
class SeriesWriter:
    """Stages the years of one series in the transaction `outputs`, and reuses those of `earlier` that still hold."""

    name: str
    source: WeatherSource
    grid: Grid
    outputs: OutputTransaction
    earlier: SeriesRecord | None

    def write_series(self) -> SeriesRecord:
        fingerprint = self._compute_fingerprint(self.source.list_files())
        earlier = self.earlier
        if earlier and fingerprint and earlier.fingerprint == fingerprint and self._intact_years == earlier.years:
            self.outputs.reused |= {self._get_path(year) for year in earlier.years}
            return earlier
        log.info("Aligning %s", self.name)
        series = read_dated_series(self.source, self.name)
        factor = choose_factor(series.first_step.file, self.grid)
        resampler = SeriesResampler(series, coarsen_grid(self.grid, factor))
        series = _drop_empty_months(series, resampler.find_last_month())
        is_compatible = earlier and (earlier.factor, earlier.units) == (factor, series.units)
        reusable = self._intact_years if is_compatible else {}
        filler = NearestFiller(resampler.lattice)
        years = {}
        for year in range(series.months[0] // 12, series.months[-1] // 12 + 1):
            months = series.select_months(range(12 * year, 12 * year + 12))
            years[year] = self._write_year(months, resampler, filler, reusable.get(year))
        return SeriesRecord(
            fingerprint=fingerprint,
            factor=factor,
            units=series.units,
            is_total=series.is_total,
            notes=series.notes,
            years=years,
        )

    @cached_property
    def _intact_years(self) -> dict[int, YearRecord]:
        """The earlier years whose files are as they were written."""
        manifest = Manifest.find(self.outputs.directory)
        years = self.earlier.years if self.earlier else {}
        return {year: record for year, record in years.items() if manifest.is_unmodified(self._get_path(year))}

    def _get_path(self, year: int) -> Path:
        return self.outputs.directory / self.name / get_year_file(year)

    def _compute_fingerprint(self, files: list[Path], *details: object) -> str | None:
        """Hash the settings, the state of `files` and `details`. An in-memory source has no fingerprint."""
        if self.source.is_in_memory:
            return None
        settings = {**vars(self.source), "path": list(map(str, self.source.paths))}
        has_vrt = any(file.suffix.lower() == ".vrt" for file in files)
        return compute_fingerprint([settings, *details], files, ask_gdal=has_vrt)

    def _write_year(
        self, months: DatedSeries, resampler: SeriesResampler, filler: NearestFiller, earlier: YearRecord | None
    ) -> YearRecord:
        year = months.months[0] // 12
        files = months.list_files()
        file_fingerprint = self._compute_fingerprint([_locate_file(file.label) for file in files], months.months)
        if earlier and file_fingerprint and earlier.file_fingerprint == file_fingerprint:
            self.outputs.reused.add(self._get_path(year))
            return earlier
        source_year = resampler.load_year(months)
        # A digest of a large source costs a second read, which pays only if other years share the file.
        is_shared = any(band.date and band.date.year != year for file in files for band in file.bands)
        needs_digest = resampler.fits_in_memory or is_shared
        source_digest = resampler.compute_source_digest(source_year) if needs_digest else None
        if earlier and source_digest and earlier.source_digest == source_digest:
            self.outputs.reused.add(self._get_path(year))
            return earlier.model_copy(update={"file_fingerprint": file_fingerprint})

        values = resampler.resample_year(source_year)
        month_digests = {}
        first_months_by_mask: dict[str, int] = {}
        for month, month_values in zip(months.months, values, strict=True):
            _check_month(month_values, month, months)
            first_months_by_mask.setdefault(filler.fill_month(month_values), month)
            month_digests[month] = hashlib.sha256(month_values.data).hexdigest()[:DIGEST_LENGTH]
        self._write_file(values, months, resampler)
        return YearRecord(
            file_fingerprint=file_fingerprint,
            source_digest=source_digest,
            month_digests=month_digests,
            uncovered_masks={month: mask for mask, month in first_months_by_mask.items()},
        )

    def _write_file(self, values: Array, months: DatedSeries, resampler: SeriesResampler) -> None:
        bands = tuple(map(format_month, months.months))
        provenance = {"source": Path(months.label).name, "method": resampler.method}
        metadata = RasterMetadata(bands, "continuous", self.name, months.units, provenance=provenance)
        path = self.outputs.staging_directory / self.name / get_year_file(months.months[0] // 12)
        with create_geotiff(path, resampler.lattice, metadata, compress="zstd") as write_tile:
            write_tile(resampler.lattice.extent, values)


def _locate_file(gdal_path: str) -> Path:
    """Return the local file or directory behind `gdal_path`, which may name a member of a zip."""
    path = Path(gdal_path.removeprefix("/vsizip/"))
    return next(candidate for candidate in (path, *path.parents) if candidate.exists())


def _drop_empty_months(series: DatedSeries, last_month: int) -> DatedSeries:
    if last_month == series.months[-1]:
        return series
    note = f"{series.label} has no complete values after {format_month(last_month)}, so later months were left out."
    return replace(series.select_months(range(series.months[0], last_month + 1)), notes=(*series.notes, note))


def _check_month(values: Array, month: int, series: DatedSeries) -> None:
    minimum = np.fmin.reduce(values, axis=None)
    if np.isnan(minimum):
        step = "a day of " if len(series.steps_by_month[month]) > 1 else ""
        raise InputError(
            f"{series.label} has only nodata on the grid in {step}{format_month(month)}. "
            f'Add the data, or set the series\' `start` to "{format_month(month + 1)}".'
        )
    if series.is_total and minimum < MIN_TOTAL:
        raise InputError(
            f"{series.label} has {minimum:g} in {format_month(month)}, but it is read as an amount that cannot be "
            "negative, such as precipitation. If that value is nodata, set the file's nodata tag. If the variable is "
            'signed, set the series\' `aggregate` to "mean".'
        )
