"""The month, date and duration of each step of a CF time coordinate. cftime does the calendar arithmetic."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.readers.rasters.series import parse_month_sequence
from wildfire_gis.time_axis import MEAN_MONTH_DAYS, MONTHS, StepDate

DAY = timedelta(days=1)
MIN_MONTH_DAYS = 27
MAX_MONTH_DAYS = 32
ROUNDING_ERROR = timedelta(milliseconds=90)  # of a timestamp stored as a fraction of a day
CALENDAR_ALIASES = {"360": "360_day", "365": "noleap", "no_leap": "noleap", "366": "all_leap", "": "standard"}
# The UTC offset is not captured: midnight on the 1st in local time must stay in its month.
TIME_UNITS = re.compile(
    r"\s*(?P<interval>\w+) +since +(?P<year>\d+)(?:-(?P<month>\d+)(?:-(?P<day>\d+))?)?"
    r"(?:[ t_]+(?P<hour>\d+)(?::(?P<minute>\d+)(?::(?P<second>\d+))?)?)?"
)
NON_MONTH_DIMENSION = re.compile(
    r"lev|depth|height|layer|soil|member|^number$|realiz|ensemble|model|class|pft|lead|step|year|day|hour"
)


class Step(NamedTuple):
    """One position on a non-spatial dimension."""

    name: str
    month: int | None = None  # set if the step may be one calendar month
    date: StepDate | None = None  # None in a climatology
    days: float | None = None  # the duration, if known
    month_days: int | None = None  # the length of the month of `date`, in the coordinate's calendar


class Coordinate(NamedTuple):
    """A one-dimensional coordinate variable. `values` are numbers, text, or decoded datetimes."""

    name: str
    values: Array
    attrs: Mapping[str, Any]
    bounds: Coordinate | None = None  # with values of shape (steps, 2)

    @property
    def units(self) -> str:
        return str(self.attrs.get("units", "")).lower()

    @property
    def is_temporal(self) -> bool:
        """Whether the values are datetimes, or numbers that encode them."""
        if self.values.dtype.kind in "MO":
            return self.values.dtype.kind == "M" or hasattr(self.values.flat[0], "timetuple")
        return self.values.dtype.kind in "iuf" and (" since " in self.units or _has_date_integers(self))


def decode_steps(coordinate: Coordinate, label: str) -> list[Step]:
    """Return a step for each value of `coordinate`. `label` names the source in errors."""
    if months := _find_month_numbers(coordinate, label):
        return [_build_climatology_step(month) for month in months]
    if not coordinate.is_temporal:
        return [Step(f"{coordinate.name}={value}") for value in coordinate.values]
    try:
        times = _decode_times(coordinate)
        bounds = _decode_bounds(coordinate)
    except (ValueError, OverflowError, TypeError) as error:
        raise InputError(
            f"{label}: cannot decode the time coordinate {coordinate.name!r} with units {coordinate.units!r} and "
            f"calendar {coordinate.attrs.get('calendar', 'standard')!r} ({error}). Correct its values or attributes."
        ) from error
    if months := _find_climatology_months(bounds):
        return [_build_climatology_step(month) for month in months]
    if bounds and "climatology" not in coordinate.attrs:
        steps = [_build_bounded_step(start, end) for start, end in bounds]
    else:
        _check_missing_bounds(coordinate, times, label)
        steps = _build_timestamp_steps(times, coordinate.name)
    # Long-term means are dated to the year 0 or 1.
    if "climatology" in coordinate.attrs or max(time.year for time in times) <= 1:
        return [_build_climatology_step(step.month) if step.month else step._replace(date=None) for step in steps]
    return steps


def _build_climatology_step(month: int) -> Step:
    return Step(MONTHS[month - 1], month, days=MEAN_MONTH_DAYS[month - 1])


def _has_date_integers(coordinate: Coordinate) -> bool:
    """Return whether the values are written as YYYYMMDD or YYYYMM, as by CDO and in some ERA5 downloads."""
    pattern = r"(1[89]|2[0-3])\d\d(0[1-9]|1[0-2])([0-3]\d)?(\.\d*)?"
    is_named = "%y%m" in coordinate.units or re.search("date|time|month", coordinate.name.lower())
    return bool(is_named) and all(re.fullmatch(pattern, str(value)) for value in coordinate.values.ravel().tolist())


def _find_month_numbers(coordinate: Coordinate, label: str) -> list[int] | None:
    """Return the month of each step, if the coordinate numbers or names months instead of dating them."""
    name = coordinate.name.lower()
    values = coordinate.values.tolist()
    calendar_months = list(range(1, 13))
    if coordinate.values.dtype.kind not in "iuf":
        if coordinate.is_temporal or NON_MONTH_DIMENSION.search(name):
            return None
        return parse_month_sequence([str(value) for value in values])
    if reference := TIME_UNITS.match(coordinate.units):
        from_january = reference["interval"].startswith("month") and int(reference["month"] or 1) == 1
        if not from_january or values != calendar_months or coordinate.bounds:
            return None
        if int(reference["year"]) <= 1 or "climatology" in coordinate.attrs:
            return calendar_months
        raise InputError(
            f"{label}: {coordinate.name!r} is 1 to 12 in {coordinate.units!r}. By the CF conventions it starts in "
            f"February, but such files often mean January. If 1 is January, set the units of {coordinate.name!r} to "
            f"'month'. If it is February, subtract 1 and set them to 'months since {reference['year']}-02-01'."
        )
    if NON_MONTH_DIMENSION.search(name) or "positive" in coordinate.attrs:
        return None
    return _find_undated_months(values, name, coordinate.units)


def _find_undated_months(values: list[float], name: str, units: str) -> list[int] | None:
    if units.startswith("day"):
        gaps = np.diff(values)
        is_day_of_year = len(values) == 12 and values[0] <= 31 and ((gaps >= 28) & (gaps <= 31)).all()
        return list(range(1, 13)) if is_day_of_year else None
    if re.match("hour|year", units):
        return None
    numbers = np.floor(values).astype(int).tolist()
    if sorted(numbers) == list(range(12)):
        return [number + 1 for number in numbers]
    is_month_axis = len(numbers) == 12 or name in {"month", "months"}
    return numbers if is_month_axis and len(set(numbers) & set(range(1, 13))) == len(numbers) else None


def _decode_times(coordinate: Coordinate) -> list[Any]:
    """Return the flattened values as cftime datetimes."""
    import cftime

    values = coordinate.values.ravel()
    if values.dtype.kind == "O":
        calendar = getattr(values[0], "calendar", "proleptic_gregorian")
        return [
            cftime.datetime(time.year, time.month, time.day, time.hour, time.minute, calendar=calendar)
            for time in values
        ]
    if values.dtype.kind == "M":
        seconds = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        attrs = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
        return _decode_times(Coordinate(coordinate.name, seconds, attrs))
    if not np.isfinite(values).all():
        raise ValueError("a value is missing")
    calendar = str(coordinate.attrs.get("calendar", "")).lower().strip()
    calendar = CALENDAR_ALIASES.get(calendar, calendar)
    if " since " not in coordinate.units:
        digits = [f"{int(value)}01" for value in values]
        return [cftime.datetime(int(text[:4]), int(text[4:6]), int(text[6:8]), calendar=calendar) for text in digits]
    reference = TIME_UNITS.match(coordinate.units)
    if not reference:
        raise ValueError("the reference date is not YYYY-MM-DD")
    origin = "{year}-{month}-{day}".format(**reference.groupdict("1"))
    months_per_interval = {"month": 1, "year": 12}.get(reference["interval"].removesuffix("s"))
    if months_per_interval:
        # Only the 360-day calendar has months of one length, so they are counted in it.
        units = "months since {year}-{month}-1".format(**reference.groupdict("1"))
        month_starts = cftime.num2date(np.floor(values * months_per_interval + 1e-3), units, "360_day")
        return [cftime.datetime(time.year, time.month, 1, calendar="proleptic_gregorian") for time in month_starts]
    if int(reference["year"]) == 0 and calendar in {"standard", "gregorian"}:
        calendar = "proleptic_gregorian"  # the standard calendar has no year 0
    time_of_day = "{hour}:{minute}:{second}".format(**reference.groupdict("0"))
    times = cftime.num2date(values, f"{reference['interval']} since {origin} {time_of_day}", calendar)
    return [time + ROUNDING_ERROR for time in times]


def _decode_bounds(coordinate: Coordinate) -> list[tuple[Any, Any]]:
    """Return each step's start and end, or [] if there are no bounds or they are empty or unwritten."""
    bounds = coordinate.bounds
    if bounds is None or bounds.values.shape != (len(coordinate.values), 2):
        return []
    if bounds.values.dtype.kind in "iuf" and not (np.abs(bounds.values) < 1e19).all():
        return []
    if (bounds.values[:, 0] == bounds.values[:, 1]).all():
        return []
    attrs = {**coordinate.attrs, **bounds.attrs} if " since " in bounds.units else coordinate.attrs
    times = _decode_times(Coordinate(bounds.name, np.sort(bounds.values, axis=1), attrs))
    return list(zip(times[::2], times[1::2], strict=True))


def _find_climatology_months(bounds: Sequence[tuple[Any, Any]]) -> list[int] | None:
    """Return the months if each step runs from a month of one year to the same month of a later year."""
    months = []
    for start, end in bounds:
        first = start + 5 * DAY
        last = end - 5 * DAY
        if first.month != last.month or first.year >= last.year:
            return None
        months.append(first.month)
    return months if len(set(months)) == len(months) else None


def _build_bounded_step(start: Any, end: Any) -> Step:
    days = (end - start) / DAY
    middle = start + (end - start) / 2
    if days > MAX_MONTH_DAYS:
        return Step(f"{start.strftime('%Y-%m-%d')} to {(end - DAY / 2).strftime('%Y-%m-%d')}")
    if days >= MIN_MONTH_DAYS - 1:
        return _build_month_step(middle, middle.daysinmonth)
    # The daily bounds that CDO writes run from the first timestamp to the last, such as 00:00 to 18:00.
    return _build_day_step(middle, 1 if 0.5 < days <= 1 else None, include_time=days <= 0.5)


def _build_timestamp_steps(times: Sequence[Any], name: str) -> list[Step]:
    """Return the steps of timestamps without bounds. Their spacing gives their duration."""
    if len(times) == 1:
        time = times[0]
        if time.day == 1 and name != "day":
            return [_build_month_step(time, None)]
        return [_build_day_step(time, None)._replace(month=None if name == "day" else time.month)]
    min_spacing_days = min((later - earlier) / DAY for earlier, later in pairwise(sorted(times)))
    if min_spacing_days >= MIN_MONTH_DAYS:
        return [
            _build_month_step(time, time.daysinmonth if min_spacing_days <= MAX_MONTH_DAYS else None) for time in times
        ]
    return [
        _build_day_step(time, 1 if round(min_spacing_days, 1) == 1 else None, include_time=0 < min_spacing_days < 0.9)
        for time in times
    ]


def _build_month_step(time: Any, days: float | None) -> Step:
    date = StepDate(time.year, time.month)
    return Step(str(date), time.month, date, days, time.daysinmonth)


def _build_day_step(time: Any, days: float | None, *, include_time: bool = False) -> Step:
    date = StepDate(time.year, time.month, time.day)
    name = f"{date} {time.hour:02}:{time.minute:02}" if include_time else str(date)
    return Step(name, None, date, days, time.daysinmonth)


def _check_missing_bounds(coordinate: Coordinate, times: Sequence[Any], label: str) -> None:
    """Reject whole years with timestamps from 1 February to 1 January whose bounds variable is missing."""
    if coordinate.bounds or "bounds" not in coordinate.attrs or len(times) % 12:
        return
    if (times[0].month, times[-1].month) == (2, 1) and all((time.day, time.hour) == (1, 0) for time in times):
        raise InputError(
            f"{label}: {coordinate.name!r} runs from 1 February to 1 January, and its bounds variable "
            f"{coordinate.attrs['bounds']!r} is absent, so each timestamp may mark the end of its month. Save the file "
            "with that variable. If the timestamps start their months, delete the `bounds` attribute."
        )
