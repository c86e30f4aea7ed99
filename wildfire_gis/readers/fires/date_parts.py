"""Conversions between dates and their year, month and day, in which 0 means unknown and -1 means unparseable."""

from datetime import date

import numpy as np
import pandas as pd

from wildfire_gis.readers.values import normalize_text
from wildfire_gis.time_axis import MONTHS

MIN_YEAR = 1800
MAX_EPOCH_DAYS = 90_000  # larger offsets from 1970 overflow a timestamp in nanoseconds
SECONDS_PER_DAY = 86_400
_MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(MONTHS, start=1)}


def build_dates(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.DataFrame:
    """Return the columns year, month and date (NaT if month or day is 0). An impossible date gets the year 0."""
    is_in_range = year.between(MIN_YEAR, date.today().year + 1) & month.between(0, 12) & day.between(0, 31)
    parts = pd.DataFrame({"year": year, "month": month, "day": day}).where(is_in_range, 0, axis=0).astype(np.int32)
    is_complete = (parts.month > 0) & (parts.day > 0)
    dates = pd.to_datetime(parts[is_complete], errors="coerce").dt.as_unit("ms").reindex(parts.index)
    is_impossible = is_complete & dates.isna()
    return parts[["year", "month"]].mask(is_impossible, 0, axis=0).assign(date=dates)


def split_timestamps(timestamps: pd.Series) -> pd.DataFrame:
    """Return the columns year (-1 for NaT), month, day and fractional hour."""
    fields = timestamps.dt
    parts = {"year": fields.year, "month": fields.month, "day": fields.day, "hour": fields.hour + fields.minute / 60}
    return pd.DataFrame(parts).astype(float).fillna({"year": -1})


def split_epoch_days(days: pd.Series) -> pd.DataFrame:
    """Split fractional days since 1970-01-01 as `split_timestamps` does."""
    seconds = (days.where(days.abs() < MAX_EPOCH_DAYS) * SECONDS_PER_DAY).round()
    return split_timestamps(pd.to_datetime(seconds, unit="s"))


def split_day_of_year(year: pd.Series, day_of_year: pd.Series) -> pd.DataFrame:
    """Split ordinal dates as `split_timestamps` does."""
    year_start = (year.to_numpy(int) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
    return split_epoch_days(year_start + day_of_year - 1)


def parse_date_part(values: pd.Series) -> pd.Series:
    """Parse numbers or month names. Return 0 for an empty cell, and -1 for any other text."""
    text = normalize_text(values).str.lower()
    text = text.str.replace(r"^(\d{1,2})[,. ](\d{3})$|[.,]0+$", r"\1\2", regex=True)  # "2,005" and "2005,00"
    month_numbers = text.str[:3].map(_MONTH_NUMBERS).astype(float)
    return parse_floats(text.mask(text == "", "0")).fillna(month_numbers).fillna(-1)


def parse_floats(text: pd.Series) -> pd.Series:
    """Parse numbers with a decimal point or comma. Return NaN for any other text."""
    text = text.astype("string").str.replace(",", ".")
    return text.where(text.str.fullmatch(r"-?\d+(\.\d+)?(e\+?\d+)?", na=False)).astype("Float64").astype(float)
