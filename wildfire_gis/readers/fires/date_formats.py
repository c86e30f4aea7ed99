"""Inference of the format of a date column: its field order, or the unit and epoch of its numbers.

`pandas.to_datetime` would guess an ambiguous field order, and fill in a missing month or day with 1.
"""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.date_parts import (
    SECONDS_PER_DAY,
    build_dates,
    parse_date_part,
    parse_floats,
    split_day_of_year,
    split_epoch_days,
    split_timestamps,
)
from wildfire_gis.readers.values import normalize_text


class DateOrder(NamedTuple):
    """The field order of dates such as 01/02/2005."""

    requested: str | None  # fires.date_order
    default: str | None  # the order of the schema, which applies unless the dates contradict it


class EpochFormat(NamedTuple):
    """A count of time units since an epoch, identified by the range of its median."""

    min_median: float
    max_median: float
    value_in_1970: float
    units_per_day: int


# The indices of the year, the month and the day among three fields.
FIELD_INDICES = {"month-first": (2, 0, 1), "day-first": (2, 1, 0), "year-first": (0, 1, 2)}
EPOCH_FORMATS = {
    "Excel day numbers": EpochFormat(25_569, 80_000, 25_569, 1),
    "Julian days": EpochFormat(2_378_000, 2_490_000, 2_440_587.5, 1),
    "seconds since 1970": EpochFormat(3e8, 5e9, 0, SECONDS_PER_DAY),
    "milliseconds since 1970": EpochFormat(1e10, 6e12, 0, 1000 * SECONDS_PER_DAY),
}
PACKED_FORMATS = ("YYYYMM", "YYYYDDD", "YYYYMMDD", "YYYYMMDDhhmm", "YYYYMMDDhhmmss")
NULL_DATES = (18991230, 18991231, 19000101)  # how spreadsheets and databases export an empty cell
# The values of the column `zone`.
NO_ZONE = 0.0
UTC_ZONE = 1.0
OTHER_ZONE = -1.0
_TIMESTAMP_PATTERN = (
    r"^(?P<day>.*?)(?:(?:t|,? |, ?| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)? ?(?P<meridiem>[ap]m)?"
    r" ?(?P<zone>z|[a-z]{3,4})?(?P<offset> ?[-+]\d\d?:?\d{0,2})?)?$"
)
_FIELDS_PATTERN = r"^(\d+|[a-z]{3,})(?:[-/., ]+(\d+|[a-z]{3,}))?(?:[-/., ]+(\d+))?\.?$"
# A leading apostrophe, a weekday, or an ordinal suffix.
_IGNORED_PATTERN = re.compile(r"^'|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(?:st|nd|rd|th)\b")


def parse_date_column(values: pd.Series, order: DateOrder, label: str) -> tuple[pd.DataFrame, str]:
    """Return the columns year (0 if empty, -1 if unparseable), month, day, hour and zone, and the format's name."""
    if pd.api.types.is_datetime64_any_dtype(values):
        zone = NO_ZONE
        if values.dt.tz is not None:
            zone = UTC_ZONE if str(values.dt.tz).upper() in {"UTC", "ETC/UTC", "+00:00"} else OTHER_ZONE
        parts = split_timestamps(values).assign(zone=zone)
        date_format = "dates"
    else:
        text = normalize_text(values).str.lower().str.replace(_IGNORED_PATTERN, "", regex=True)
        has_thousands = text.str.fullmatch(r"\d{1,3}([,. ']\d{3}){2,}([.,]\d+)?")
        numbers = parse_floats(text.mask(has_thousands, text.str.replace(r"[,. '](\d{3})", r"\1", regex=True)))
        is_numeric = numbers.abs() > 9_999  # a smaller number is a year
        parts, date_format = _parse_timestamp_text(text.mask(is_numeric, ""), order, label)
        if is_numeric.any():
            numeric_parts, numeric_format = _parse_numeric_dates(numbers[is_numeric])
            parts.loc[is_numeric, numeric_parts.columns] = numeric_parts
            if is_numeric.mean() > 0.5:
                date_format = numeric_format
    is_null = (parts.year * 10_000 + parts.month * 100 + parts.day).isin(NULL_DATES)
    return parts.assign(year=parts.year.mask(is_null, 0)), date_format


def _parse_numeric_dates(numbers: pd.Series) -> tuple[pd.DataFrame, str]:
    """Parse dates that are one number. The magnitude of the median identifies the format."""
    median = numbers.abs().median()
    for name in PACKED_FORMATS:
        year_divisor = 10 ** (len(name) - 4)
        if 1900 <= median // year_divisor <= 2100:
            year, remainder = np.divmod(numbers, year_divisor)
            if name == "YYYYDDD":
                return split_day_of_year(year.clip(0, 3000), remainder), name
            month, day = np.divmod(remainder * 10_000 // year_divisor, 100)
            return pd.DataFrame({"year": year, "month": month, "day": day}), name
    for name, epoch in EPOCH_FORMATS.items():
        if epoch.min_median <= median <= epoch.max_median:
            parts = split_epoch_days((numbers - epoch.value_in_1970) / epoch.units_per_day)
            return parts.assign(zone=UTC_ZONE if epoch.units_per_day > 1 else NO_ZONE), name
    return pd.DataFrame({"year": -1.0}, numbers.index), "numbers"


def _parse_timestamp_text(text: pd.Series, order: DateOrder, label: str) -> tuple[pd.DataFrame, str]:
    """Parse dates with an optional time and time zone."""
    fields = text.str.extract(_TIMESTAMP_PATTERN).fillna("")
    hour = parse_floats(fields.hour)
    hour = hour.mask(fields.meridiem == "am", hour % 12).mask(fields.meridiem == "pm", hour % 12 + 12)
    hour = hour + parse_floats(fields.minute) / 60
    is_utc = fields.offset.str.fullmatch(r" ?([-+][0:]+)?") & fields.zone.isin(["", "z", "utc", "gmt"])
    zone = np.where(fields.zone + fields.offset == "", NO_ZONE, np.where(is_utc, UTC_ZONE, OTHER_ZONE))
    codes, days = pd.factorize(fields.day)
    parts, date_format = _parse_date_text(pd.Series(days, dtype="string", name=text.name), order, label)
    return parts.take(codes).set_axis(text.index).assign(hour=hour, zone=zone), date_format


def _parse_date_text(text: pd.Series, order: DateOrder, label: str) -> tuple[pd.DataFrame, str]:
    """Parse dates of one to three fields. An absent field is 0, for unknown."""
    fields = text.str.extract(_FIELDS_PATTERN).fillna("")
    numbers = np.column_stack([parse_date_part(fields[column]) for column in fields])
    lengths = np.column_stack([fields[column].str.len().to_numpy(int) for column in fields])
    is_month_name = np.column_stack([fields[column].str.isalpha().to_numpy(bool) for column in fields])
    field_count = (lengths > 0).sum(axis=1)
    starts_with_year = (lengths[:, 0] == 4) & ~is_month_name[:, 0]
    rules = [
        (starts_with_year | (field_count < 2), FIELD_INDICES["year-first"]),
        (field_count == 2, (1, 0, 2)),  # month and year
        (is_month_name[:, 0], FIELD_INDICES["month-first"]),
        (is_month_name[:, 1], FIELD_INDICES["day-first"]),
    ]
    indices = np.select([condition[:, None] for condition, _ in rules], [choice for _, choice in rules], -1)
    date_format = {3: "year, month and day", 2: "year and month"}.get(int(field_count.max(initial=0)), "year")
    is_ambiguous = indices[:, 0] < 0
    if is_ambiguous.any():
        date_format = order.requested or _infer_order(numbers[is_ambiguous], text[is_ambiguous], order.default, label)
        indices[is_ambiguous] = FIELD_INDICES[date_format]
    parts = _select_fields(numbers, indices)
    # "Mar-07" may be a month of 2007 or a day of March, so a two-digit year requires all three fields.
    has_year = (field_count == 3) | (np.take_along_axis(lengths, indices, axis=1)[:, 0] == 4)
    parts["year"] = np.where(text.isin(["", "0", "0000-00-00"]), 0, np.where(has_year, parts.year, -1))
    return parts, date_format


def _select_fields(numbers: Array, indices: Array) -> pd.DataFrame:
    """Take year, month and day from `numbers`. A two-digit year is the latest one that is not in the future."""
    year, month, day = np.take_along_axis(numbers, indices, axis=1).T
    current_year = date.today().year
    year = np.where((year >= 0) & (year < 100), current_year - (current_year - year) % 100, year)
    return pd.DataFrame({"year": year, "month": month, "day": day})


def _infer_order(numbers: Array, text: pd.Series, default_order: str | None, label: str) -> str:
    """Return the field order that gives the most valid dates. Raise InputError if it is mixed or ambiguous."""
    orders = ["month-first", "day-first"]
    if text.str.fullmatch(r"\d\d-\d\d-\d\d").all():
        orders.append("year-first")
    dates = {order: build_dates(**_select_fields(numbers, np.array([FIELD_INDICES[order]]))).date for order in orders}
    is_valid = {order: dates[order].notna().to_numpy() for order in orders}
    best, *others = sorted(orders, key=lambda order: (-is_valid[order].sum(), order != default_order))
    for other in others:
        only_best = text[is_valid[best] & ~is_valid[other]]
        only_other = text[is_valid[other] & ~is_valid[best]]
        if len(only_other) > len(only_best) / 20:
            raise InputError(
                f"{label}: column {text.name!r} mixes {best} dates such as {only_best.iloc[0]!r} with {other} dates "
                f"such as {only_other.iloc[0]!r}. Use one order or, if one is a typing error, set fires.date_order."
            )
        differing = text[(dates[best] != dates[other]).to_numpy() & is_valid[best]]
        if only_best.empty and len(differing) and best != default_order:
            raise InputError(
                f"{label}: {differing.iloc[0]!r} in column {text.name!r} can be read {best} or {other}, and no other "
                f'date resolves the ambiguity. Set fires.date_order to "{best}" or "{other}".'
            )
    return best
