"""Placeholder dates: values that stand for a whole year or month, or for no date."""

import pandas as pd

EPOCHS = pd.to_datetime(["1901-01-01", "1904-01-01", "1969-12-31", "1970-01-01"])  # a stored 0, shown as a date
FIRST_OF_JANUARY = 101  # as MMDD
# The days that stand for a whole year, as MMDD, each with the minimum record count that rules out coincidence.
YEAR_PLACEHOLDERS = {FIRST_OF_JANUARY: 5, 1231: 5, 630: 20, 701: 20}
MIN_RECORDS = 20
MIN_MONTHS = 6
MIN_SPIKE_RATIO = 10  # of the records on 1 January to those on the next most frequent day of the year


def clear_placeholders(table: pd.DataFrame) -> str | None:
    """Clear the placeholder parts of `year`, `month` and `date` in place, and return a description or None."""
    counts = table.date.value_counts()
    dates = pd.DatetimeIndex(counts.index)
    is_epoch = dates.isin(EPOCHS)
    epochs = [day for day in dates[is_epoch] if not (abs(dates.year[~is_epoch] - day.year) <= 1).any()]
    if epochs and not is_epoch.all():
        _clear_parts(table, table.date.isin(epochs), "year", "month")
        counts = counts.drop(epochs)
        dates = pd.DatetimeIndex(counts.index)
    if counts.empty:
        return None

    month_days = dates.month * 100 + dates.day
    by_day = counts.groupby(month_days).sum().sort_values(ascending=False)
    mode = by_day.index[0]
    day_name = f"{mode % 100} {dates[month_days == mode][0].month_name()}"
    if mode in YEAR_PLACEHOLDERS and by_day.iloc[0] >= 0.95 * by_day.sum():
        is_repeated = (month_days == mode).sum() > 1
        has_enough = by_day.iloc[0] >= YEAR_PLACEHOLDERS[mode]
        if (is_repeated and has_enough) or (mode == FIRST_OF_JANUARY and (is_repeated or has_enough)):
            _clear_parts(table, table.date.notna(), "month")
            return f"the dates are {day_name}, so they are read as years"
    if mode == FIRST_OF_JANUARY and by_day.iloc[0] >= max(MIN_RECORDS, MIN_SPIKE_RATIO * by_day.iloc[1:2].sum()):
        _clear_parts(table, table.date.isin(dates[month_days == mode]), "month")
        return f"{by_day.iloc[0]:,} dates are {day_name}, far more than any other day, so those are read as years"
    is_monthly = (dates.day == 1).all() or (dates.day == 15).all() or dates.is_month_end.all()
    if is_monthly and len(dates) >= MIN_MONTHS and counts.sum() >= MIN_RECORDS:
        _clear_parts(table, table.date.notna())
        return "every date is the same day of its month, so they are read as months"
    return None


def _clear_parts(table: pd.DataFrame, rows: pd.Series, *parts: str) -> None:
    table.loc[rows, "date"] = pd.NaT
    for part in parts:
        table.loc[rows, part] = 0
