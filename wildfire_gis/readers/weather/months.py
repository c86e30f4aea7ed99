"""Grouping of dated steps into months, which must be consecutive and complete."""

import calendar
from collections import defaultdict
from collections.abc import Sequence

from wildfire_gis.errors import InputError
from wildfire_gis.readers.rasters.pixels import Band
from wildfire_gis.readers.weather.products import is_daymet
from wildfire_gis.readers.weather.series import SeriesStep
from wildfire_gis.time_axis import StepDate, format_month

MAX_LISTED_DATES = 6
MIN_DAILY_STEPS_PER_MONTH = 1.5  # fewer distinct dates are months, of which some may be repeated


def get_step_date(step: SeriesStep) -> StepDate:
    assert step.band.date
    return step.band.date


def get_dated_month(step: SeriesStep) -> int:
    date = get_step_date(step)
    return 12 * date.year + date.month - 1


def count_month_days(band: Band) -> int:
    """Return the length of the band's month, in the calendar of its file."""
    assert band.date
    return band.month_days or calendar.monthrange(band.date.year, band.date.month)[1]


def is_daily(steps: Sequence[SeriesStep]) -> bool:
    """Return whether the steps are days. A file with one step does not show its duration, but the series does."""
    if any(step.band.month is None for step in steps):
        return True
    return len(set(map(get_step_date, steps))) > MIN_DAILY_STEPS_PER_MONTH * len(set(map(get_dated_month, steps)))


def group_by_month(
    steps: Sequence[SeriesStep], label: str, *, daily: bool
) -> tuple[dict[int, tuple[SeriesStep, ...]], list[str]]:
    """Return the steps by dated month, in order, and a note if the last month was left out as incomplete."""
    grouped = defaultdict(list)
    for step in sorted(steps, key=lambda step: (get_dated_month(step), _get_day(step))):
        grouped[get_dated_month(step)].append(step)
    for month_steps in grouped.values():
        _check_not_repeated(month_steps, label, daily=daily)
    last_month = max(grouped)
    if missing_months := [month for month in range(min(grouped), last_month) if month not in grouped]:
        raise InputError(
            f"{label} has no data for {_join_dates(list(map(format_month, missing_months)))}, but the months of a "
            f"series must be consecutive. Add the data, or {_suggest_start(missing_months[-1])}."
        )
    notes = []
    if daily and len(grouped) > 1 and _is_in_progress(grouped[last_month]):
        last_date = get_step_date(grouped.pop(last_month)[-1])
        notes.append(
            f"{label} ends on {last_date._replace(day=last_date.day or 1)}, so {format_month(last_month)} is not yet "
            "complete and was left out."
        )
    for month, month_steps in grouped.items():
        if daily and (missing_days := _list_missing_days(month_steps)):
            dates = [f"{format_month(month)}-{day:02}" for day in missing_days]
            alternative = f", or {_suggest_start(month)}" if month < max(grouped) else ""
            raise InputError(
                f"{label} is daily, but {format_month(month)} is incomplete: it lacks {_join_dates(dates)}. "
                f"Add the data{alternative}."
            )
    return {month: tuple(month_steps) for month, month_steps in grouped.items()}, notes


def _get_day(step: SeriesStep) -> int:
    # A file whose only timestamp is the 1st is dated by its month.
    return get_step_date(step).day or 1


def _check_not_repeated(steps: Sequence[SeriesStep], label: str, *, daily: bool) -> None:
    first_steps: dict[StepDate, SeriesStep] = {}
    for step in steps:
        date = get_step_date(step)._replace(day=_get_day(step) if daily else None)
        first = first_steps.setdefault(date, step)
        if first is step:
            continue
        if first.file is not step.file:
            raise InputError(
                f"{label} has {date} twice: in {first.file.label} and in {step.file.label}. "
                "Narrow the path to one variable and one version of it."
            )
        advice = "Remove one" if first.band.name == step.band.name else "Aggregate its steps to days or months first"
        raise InputError(f"{step.file.label} has more than one step for {date}. {advice}.")


def _list_missing_days(steps: Sequence[SeriesStep]) -> list[int]:
    day_count = count_month_days(steps[0].band)
    date = get_step_date(steps[0])
    if date.month == 12 and calendar.isleap(date.year) and is_daymet(steps[0].file):
        day_count = 30  # every Daymet year has 365 days
    return sorted(set(range(1, day_count + 1)) - set(map(_get_day, steps)))


def _is_in_progress(steps: Sequence[SeriesStep]) -> bool:
    """Return whether the month lacks its last day."""
    missing_days = _list_missing_days(steps)
    return bool(missing_days) and missing_days[-1] > _get_day(steps[-1])


def _suggest_start(invalid_month: int) -> str:
    return f'set the series\' `start` to "{format_month(invalid_month + 1)}"'


def _join_dates(dates: Sequence[str]) -> str:
    text = ", ".join(dates[:MAX_LISTED_DATES])
    return f"{text} and {len(dates) - MAX_LISTED_DATES} more" if len(dates) > MAX_LISTED_DATES else text
