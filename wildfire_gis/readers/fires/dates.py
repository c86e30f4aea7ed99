"""Local ignition dates, from a date column or from columns of its parts. Each distinct value is parsed once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.readers.fires.date_formats import NO_ZONE, OTHER_ZONE, UTC_ZONE, DateOrder, parse_date_column
from wildfire_gis.readers.fires.date_parts import build_dates, parse_date_part, parse_floats, split_day_of_year
from wildfire_gis.readers.fires.placeholders import clear_placeholders
from wildfire_gis.readers.fires.schemas import FireSchema
from wildfire_gis.readers.values import map_distinct_values, normalize_text

DEGREES_PER_HOUR = 15


@dataclass(frozen=True)
class ParsedDates:
    """The dates of one file, and how they were interpreted."""

    table: pd.DataFrame  # year (0 if there is no date), month (0 if unknown), date (NaT if unknown) and hour
    date_format: str
    is_utc: bool  # the timestamps were converted from UTC to local solar time
    placeholders: str | None = None  # describes the placeholder dates that were cleared


def read_dates(
    columns: Mapping[str, pd.Series],
    get_longitude: Callable[[], Array],
    *,
    schema: FireSchema,
    order: str | None,
    label: str,
) -> ParsedDates:
    """Parse the date column in `columns`, which is keyed by role, and fill its gaps from the columns of date parts.

    UTC timestamps are converted to local solar time. `get_longitude` is called only if there are any.
    """
    if "date" in columns:
        table, date_format = _read_date_column(columns["date"], schema, order, label)
        if "year" in columns and (table.year == 0).any():
            from_parts = _combine_part_columns({role: column[table.year == 0] for role, column in columns.items()})
            # An unparseable date is replaced only by a complete date, so that it is not silently reduced to a year.
            from_parts = from_parts[table.is_empty[from_parts.index] | from_parts.date.notna()]
            table.loc[from_parts.index, ["year", "month", "date"]] = from_parts
    else:
        date_format = " and ".join(role.replace("_", " ") for role in columns)
        table = _combine_part_columns(columns).assign(hour=np.nan, is_utc=False)
    placeholders = None if schema.detections else clear_placeholders(table)
    if "time" in columns:
        table["hour"] = map_distinct_values(columns["time"], _parse_hours).fillna(table.hour)
    is_utc = table.is_utc & table.hour.notna() & table.date.notna()
    if is_utc.any():
        _shift_to_solar_time(table, is_utc, get_longitude())
    return ParsedDates(table[["year", "month", "date", "hour"]], date_format, bool(is_utc.any()), placeholders)


def compute_span(table: pd.DataFrame) -> tuple[date, date]:
    """Return the first and last day of the records. A record without a day covers its whole month or year."""
    bounds = [day.date() for day in (table.date.min(), table.date.max()) if not pd.isna(day)]
    has_no_day = table.date.isna().to_numpy() & (table.year.to_numpy() > 0)
    year_months = table.year.to_numpy(int)[has_no_day] * 100 + table.month.to_numpy()[has_no_day]
    for year_month in pd.unique(year_months).tolist():
        year, month = divmod(year_month, 100)
        period = pd.Period(year=year, month=month or 1, freq="M" if month else "Y")
        bounds += [period.start_time.date(), period.end_time.date()]
    return min(bounds, default=date.min), max(bounds, default=date.max)


def _read_date_column(column: pd.Series, schema: FireSchema, order: str | None, label: str) -> tuple[pd.DataFrame, str]:
    """Return the columns year, month, date, hour, is_utc and is_empty, and the name of the date format."""
    codes, values = pd.factorize(column)
    parts, date_format = parse_date_column(
        pd.Series(values, name=column.name), DateOrder(order, schema.date_order), label
    )
    # The added last row is for missing values, whose code is -1.
    parts = parts.reindex(range(len(values) + 1)).fillna({"year": 0, "month": 0, "day": 0, "zone": NO_ZONE})
    if schema.time_reference == "stated":
        # A column that is midnight UTC throughout contains calendar days, which must not be shifted.
        has_times = (parts.hour.fillna(0) != 0).any()
        is_utc = (parts.zone == UTC_ZONE) & has_times
    else:
        is_utc = (parts.zone != OTHER_ZONE) & (schema.time_reference == "utc")
    distinct = build_dates(parts.year, parts.month, parts.day)
    distinct = distinct.assign(hour=parts.hour, is_utc=is_utc, is_empty=parts.year == 0)
    return distinct.take(codes).set_axis(column.index), date_format


def _combine_part_columns(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Build dates from the year with the month and day, or else with the day of the year."""
    year, month, day, day_of_year = (
        map_distinct_values(columns[role], parse_date_part) if role in columns else pd.Series(0, columns["year"].index)
        for role in ("year", "month", "day", "day_of_year")
    )
    table = build_dates(year, month, day)
    is_ordinal = table.date.isna() & (table.year > 0) & day_of_year.between(1, 366)
    if is_ordinal.any():
        parts = split_day_of_year(year[is_ordinal], day_of_year[is_ordinal])
        valid_year = parts.year.where(parts.year == year[is_ordinal], 0)  # day 366 exists only in a leap year
        table.loc[is_ordinal] = build_dates(valid_year, parts.month, parts.day)
    return table


def _shift_to_solar_time(table: pd.DataFrame, is_utc: pd.Series, longitude: Array) -> None:
    """Convert the rows in the mask `is_utc` to mean solar time, in place."""
    hour_offsets = np.where(is_utc, np.nan_to_num(longitude) / DEGREES_PER_HOUR, 0)
    day_offsets, table["hour"] = np.divmod(table.hour + hour_offsets, 24)
    local = table.date[is_utc] + pd.to_timedelta(day_offsets[is_utc], unit="D")
    table.loc[is_utc, ["year", "month", "date"]] = build_dates(local.dt.year, local.dt.month, local.dt.day)


def _parse_hours(values: pd.Series) -> pd.Series:
    """Convert times such as 648, "0648" or "06:48" to fractional hours."""
    hhmm = parse_floats(normalize_text(values).str.replace(r"^'|:(\d\d)(:\d\d)?$", r"\1", regex=True))
    return (hhmm // 100 + hhmm % 100 / 60).where(hhmm.between(0, 2400))
