"""Fires on the grid: which were observed, where, and for how long."""

import calendar
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from wildfire_gis.alignment.exposure import (
    Exposure,
    Gap,
    Years,
    compute_observed_fractions,
    compute_time_index,
    parse_span,
)
from wildfire_gis.alignment.gaps import CoverageOptions, FireLocations, GapCollector
from wildfire_gis.alignment.tiled_raster import TiledRaster, list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.fires.checks import check_axis_order, check_unknown_causes
from wildfire_gis.readers.fires.ledger import Fires, exceeds_invalid_limit
from wildfire_gis.time_axis import MONTHS

MAX_YEARS = 300
MIN_EXPECTED_IN_PARTIAL_MONTH = (
    12  # fires; a complete record hardly ever starts or ends with a fire-free period this long
)


class StudyArea(NamedTuple):
    grid: Grid
    region: Array  # the fraction of each cell in the region
    modelled: Array  # the same, with 0 where a layer has no data
    polygons: gpd.GeoDataFrame | None  # of the region, if it was given as polygons


class AlignedFires(NamedTuple):
    fires: Fires  # with the column `cell`; its span runs from the first observed day to the last
    exposure: Exposure
    gaps: list[Gap]
    zone_gaps: list[list[Gap]]
    unknown_cause_fraction: float | None  # in the region, if the fires are filtered by cause


def align_fires(fires: Fires, area: StudyArea, years: Years | None, coverage: CoverageOptions) -> AlignedFires:
    """Keep the fires in modelled cells and observed months, and compute the exposure of every cell."""
    span = parse_span(years) if years else fires.span
    if span[1].year - span[0].year >= MAX_YEARS:
        raise InputError(
            f"The record would run from {span[0]} to {span[1]}; the limit is {MAX_YEARS} years. "
            "Set fires.years to the years that it covers."
        )
    is_in_region = partial(_is_in_region, area, fires)
    check_axis_order(fires, is_in_region)
    file_span = fires.span
    fires = _drop_outside_area(replace(_select_span(fires, span), span=span), area)
    collector = _collect_gaps(fires, area, file_span, coverage)
    table = fires.table
    is_observed = (
        collector.exposure.get_fractions(table.cell.to_numpy(), table.year.to_numpy(), table.month.to_numpy()) > 0
    )
    fires = fires.drop_records(~is_observed, "in a gap of the record")
    if fires.table.empty:
        raise InputError(f"{fires.label} has no fires outside fires.unobserved. Shorten its years.\n{fires.ledger}")

    def is_in_scope(records: pd.DataFrame) -> Array:
        cells = _locate_records(area, fires, records)
        fractions = collector.exposure.get_fractions(cells, records.year.to_numpy(), records.month.to_numpy())
        return (cells >= 0) & (area.modelled.ravel()[cells] > 0) & (fractions > 0)

    span = _trim_span(span, collector.exposure)
    if coverage.detect:
        span = _clip_partial_months(span, file_span, fires.table, collector.exposure)
    exposure = Exposure.from_gaps(span, collector.zone_gaps, collector.zones, monthly=collector.monthly)
    unknown_cause_fraction = check_unknown_causes(fires, is_in_scope)
    return AlignedFires(
        replace(fires, span=span), exposure, collector.gaps, collector.zone_gaps, unknown_cause_fraction
    )


def _locate_records(area: StudyArea, fires: Fires, records: pd.DataFrame) -> Array:
    return area.grid.locate_points(records.x.to_numpy(), records.y.to_numpy(), fires.crs)


def _is_in_region(area: StudyArea, fires: Fires, records: pd.DataFrame) -> Array:
    cells = _locate_records(area, fires, records)
    return (cells >= 0) & (area.region.ravel()[cells] > 0)


def _drop_outside_area(fires: Fires, area: StudyArea) -> Fires:
    cells = _locate_records(area, fires, fires.table)
    fires = replace(fires, table=fires.table.assign(cell=cells)).drop_records(cells < 0, "outside the grid")
    fires = fires.drop_records(area.region.ravel()[fires.table.cell] == 0, "outside the region")
    fires = fires.drop_records(area.modelled.ravel()[fires.table.cell] == 0, "in a cell where a layer has no data")
    if fires.table.empty:
        raise InputError(
            f"{fires.label} has no fires in the region from {fires.span[0]} to {fires.span[1]}. "
            f"Check fires.region, fires.years and the filters.\n{fires.ledger}"
        )
    return fires


def _collect_gaps(
    fires: Fires, area: StudyArea, file_span: tuple[date, date], coverage: CoverageOptions
) -> GapCollector:
    first, last = fires.span
    collector = GapCollector(area.grid, area.modelled, fires.span, monthly=bool(fires.table.month.any()))
    for declared in coverage.declared:
        collector.add_declared_gap(declared)
    if not coverage.detect:
        return collector

    def locate_fires(records: pd.DataFrame) -> FireLocations:
        records = records[records.year.between(first.year, last.year) & ((records.month > 0) | (not collector.monthly))]
        cells = records.cell.to_numpy() if "cell" in records else _locate_records(area, fires, records)
        times = compute_time_index(
            records.year.to_numpy(), records.month.to_numpy(), first.year, collector.period_count
        )
        rows = np.flatnonzero((cells >= 0) & (area.modelled.ravel()[cells] > 0))
        return FireLocations(cells, times).select(rows[np.argsort(cells[rows])])

    unfiltered = locate_fires(fires.unfiltered)
    collector.add_gaps_outside_file(unfiltered, file_span)
    collector.detect_gaps(unfiltered, locate_fires(fires.table), area.polygons)
    return collector


def _trim_span(span: tuple[date, date], exposure: Exposure) -> tuple[date, date]:
    """Remove the months at either end of `span` in which no cell was observed."""
    months_per_period = 12 // exposure.max_fractions.shape[1]
    months = np.flatnonzero(exposure.max_fractions.repeat(months_per_period))[[0, -1]].tolist()
    first, last = (date(exposure.first_year + month // 12, month % 12 + 1, 1) for month in months)
    return max(span[0], first), min(span[1], last.replace(day=calendar.monthrange(last.year, last.month)[1]))


def _clip_partial_months(
    span: tuple[date, date], file_span: tuple[date, date], table: pd.DataFrame, exposure: Exposure
) -> tuple[date, date]:
    """Move each end of `span` to the file's own, where the file starts or stops in the middle of a busy month."""
    if exposure.max_fractions.shape[1] == 1:
        return span

    def clip_end(end: date, file_end: date) -> date:
        if not (span[0] <= file_end <= span[1] and end.replace(day=1) == file_end.replace(day=1)):
            return end
        monthly_rate = (table.month == end.month).sum() / max(exposure.max_fractions[:, end.month - 1].sum(), 1)
        return file_end if monthly_rate * abs((end - file_end).days) / 31 >= MIN_EXPECTED_IN_PARTIAL_MONTH else end

    return clip_end(span[0], file_span[0]), clip_end(span[1], file_span[1])


def _select_span(fires: Fires, span: tuple[date, date]) -> Fires:
    """Drop the fires outside `span`, and check that the rest are dated precisely enough for it."""
    table = fires.table
    first, last = span
    month = table.year.to_numpy(np.int64) * 12 + table.month.to_numpy(np.int64)
    is_outside = (table.year < first.year) | (table.year > last.year)
    is_outside |= (table.month > 0) & ((month < first.year * 12 + first.month) | (month > last.year * 12 + last.month))
    is_outside |= (table.date < pd.Timestamp(first)) | (table.date >= pd.Timestamp(last) + pd.Timedelta(days=1))
    fires = fires.drop_records(is_outside, "outside the years")
    monthly = bool(fires.table.month.any())
    if monthly:
        lacks_month = fires.table.month == 0
        if exceeds_invalid_limit(int(lacks_month.sum()), len(lacks_month)):
            raise InputError(
                f"{fires.label} gives a year but no month for {lacks_month.sum():,} of {len(lacks_month):,} fires, the "
                f"last in {fires.table.year[lacks_month].max()}. Set fires.years to years whose fires have dates."
            )
        fires = fires.drop_records(lacks_month, "no month, in a record that has months", "invalid")
    observed = compute_observed_fractions(span, monthly=monthly)
    undated = fires.table[fires.table.date.isna()]
    if (observed[undated.year - first.year, np.maximum(undated.month - 1, 0)] < 1).any():
        raise InputError(
            f"fires.years runs from {first} to {last}, but {fires.label} is not dated to the day, so the "
            "fires of a part of a month or year cannot be told from the rest. Give whole months or years."
        )
    return fires


def count_fires(grid: Grid, cells: Array, periods: Array, bands: tuple[str, ...], is_observed: Array) -> TiledRaster:
    """Count the fires in each cell and band. Cells where `is_observed[band, row, col]` is false are nodata."""
    order = np.argsort(cells)
    cells, periods = cells[order], periods[order]

    def count_in_tile(tile: Tile) -> Array:
        strip = slice(*np.searchsorted(cells, np.multiply(tile.window[0], grid.width)))
        rows, cols = np.divmod(cells[strip], grid.width)
        is_in_tile = (cols >= tile.col) & (cols < tile.col + tile.width)
        shape = len(bands), *tile.shape
        coordinates = periods[strip][is_in_tile], rows[is_in_tile] - tile.row, cols[is_in_tile] - tile.col
        indices = np.ravel_multi_index(coordinates, shape)
        counts = np.bincount(indices, minlength=int(np.prod(shape))).reshape(shape)
        return np.where(is_observed[(..., *tile.slices)], counts, -1)

    metadata = RasterMetadata(bands, "count", "Fires recorded", "fires", "int32", nodata=-1)
    return TiledRaster(grid, metadata, ((tile, count_in_tile(tile)) for tile in list_grid_tiles(grid)))


def get_period_names(period_count: int) -> tuple[str, ...]:
    return MONTHS if period_count == len(MONTHS) else ("Year",)
