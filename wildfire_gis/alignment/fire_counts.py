"""The method "count" of `convert`: fires or points per cell, in one band or by month or year."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wildfire_gis.alignment.clip import ClipArea
from wildfire_gis.alignment.fires import MAX_YEARS, count_fires
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.grid import Grid
from wildfire_gis.readers.fires.checks import check_axis_order, check_unknown_causes, require_dates
from wildfire_gis.readers.fires.ledger import Fires, Ledger, exceeds_invalid_limit
from wildfire_gis.readers.fires.load import is_dated, load_fires
from wildfire_gis.readers.vectors import describe_vector
from wildfire_gis.time_axis import MONTHS, StepDate


def load_countable_fires(path: Any, options: Mapping[str, Any], label: str, *, is_requested: bool) -> Fires:
    """Read `path` as fires. Unless a count `is_requested`, refuse lines and polygons without dates."""
    if not is_requested and not _can_be_fires(path, options):
        raise InputError(
            f"{label} holds lines or polygons with no dates, so they are not fires. "
            "Give --method distance, density or count, or a --column of classes."
        )
    return load_fires(path, **options)


def _can_be_fires(path: Any, options: Mapping[str, Any]) -> bool:
    """Return whether `path` holds a table, points or dated features, from its header alone."""
    try:
        description = describe_vector(path, layer=options["layer"])
    except InputError:
        return True  # the fire reader can choose among layers, and reports a corrupt file itself
    return not description or "Point" in description["geometry"] or is_dated(path, **options)


def count_fires_on_grid(
    fires: Fires, grid: Grid, *, by: str | None, months: Sequence[int], area: ClipArea | None
) -> tuple[TiledRaster, Ledger]:
    """Count the fires that are in `months` and in `area`, with one band for each period of `by`."""

    def locate_records(records: pd.DataFrame) -> Array:
        return grid.locate_points(records.x.to_numpy(), records.y.to_numpy(), fires.crs)

    def is_on_grid(records: pd.DataFrame) -> Array:
        return locate_records(records) >= 0

    check_axis_order(fires, is_on_grid)
    check_unknown_causes(fires, is_on_grid)
    if by or months:
        require_dates(fires)
    fires = replace(fires, table=fires.table.assign(cell=locate_records(fires.table)))
    fires = fires.drop_records(fires.table.cell < 0, "outside the grid")
    if area:
        positions = grid.compute_positions(fires.table.x.to_numpy(), fires.table.y.to_numpy(), fires.crs)
        fires = fires.drop_records(~area.contains_points(*positions), "outside the clip polygons")
    if months or by in {"month", "year-month"}:
        fires = _select_months(fires, months)
    if fires.table.empty:
        raise InputError(f"{fires.label} has no fires on the grid. Check the bounds.\n{fires.ledger}")
    periods, bands = _assign_periods(fires, by, sorted(months) or range(1, 13))
    cells = fires.table.cell.to_numpy()
    is_observed = np.ones((), bool) if area is None else _mask_counted_cells(area, grid, cells)
    counts = count_fires(grid, cells, periods, bands, np.broadcast_to(is_observed, (len(bands), *grid.shape)))
    counts = counts.with_provenance(source=Path(fires.label).name)
    if fires.filters:
        counts = counts.with_provenance(filters=fires.filters)
    return counts, fires.ledger


def _mask_counted_cells(area: ClipArea, grid: Grid, cells: Array) -> Array:
    is_counted = area.compute_fractions(grid.extent) > 0
    is_counted.flat[cells] = True  # a fire on the boundary may be in a cell that the polygons only touch
    return is_counted


def _select_months(fires: Fires, months: Sequence[int]) -> Fires:
    lacks_month = fires.table.month == 0
    if exceeds_invalid_limit(int(lacks_month.sum()), len(lacks_month)) or (lacks_month.any() and lacks_month.all()):
        raise InputError(
            f"{fires.label} gives no month for {lacks_month.sum():,} of {len(lacks_month):,} fires, so they cannot be "
            "counted by month. Use --by year, without --months."
        )
    fires = fires.drop_records(lacks_month, "no month, in a record that has months", "invalid")
    return fires.drop_records(~fires.table.month.isin(months), "outside the months") if months else fires


def _assign_periods(fires: Fires, by: str | None, months: Sequence[int]) -> tuple[Array, tuple[str, ...]]:
    """Return the band index of each fire, and the band names. Dated bands cover the span of the whole record."""
    fire_years = fires.table.year.to_numpy(np.int64)
    fire_months = fires.table.month.to_numpy(np.int64)
    if by is None:
        return np.zeros_like(fire_years), ("Fires",)
    if by == "month":
        return np.searchsorted(months, fire_months), tuple(MONTHS[month - 1] for month in months)
    first, last = fires.span
    years = range(first.year, last.year + 1)
    if len(years) > MAX_YEARS:
        raise InputError(
            f"{fires.label} runs from {first} to {last}; the limit for --by {by} is {MAX_YEARS} years. Correct the "
            "dates of its first or last records."
        )
    if by == "year":
        return fire_years - first.year, tuple(map(str, years))
    dates = [
        StepDate(year, month)
        for year in years
        for month in months
        if (first.year, first.month) <= (year, month) <= (last.year, last.month)
    ]
    periods = np.searchsorted([12 * date.year + date.month for date in dates], 12 * fire_years + fire_months)
    return periods, tuple(map(str, dates))
