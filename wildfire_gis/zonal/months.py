"""Parsing and formatting of month selections such as "6-11", "Nov-Mar" and "2012-06:2012-09"."""

import re
from collections.abc import Iterable, Sequence

from wildfire_gis.errors import InputError
from wildfire_gis.time_axis import MONTHS, StepDate, find_month_number

type MonthSelection = str | int | Iterable[str | int]
WHOLE_YEAR = "Whole year"
_DATED_MONTH = re.compile(r"(\d{4})-(0?[1-9]|1[0-2])")


def parse_months(months: MonthSelection) -> tuple[int, ...]:
    """Return the month numbers in `months`, which holds numbers, names and ranges. A range may wrap past December.

    >>> parse_months("Nov-2, july")
    (11, 12, 1, 2, 7)
    """
    text = _join_items(months)
    normalized = re.sub(r"\s*([-\u2013]|\bto\b)\s*", "-", text.lower()).strip(",; ")
    numbers: list[int] = []
    for item in re.split(r"[,;\s]+", normalized):
        start_token, separator, end_token = item.partition("-")
        start = _parse_month(start_token, text)
        end = _parse_month(end_token, text) if separator else start
        month_count = (end - start) % 12 + 1
        numbers += [(start - 1 + offset) % 12 + 1 for offset in range(month_count)]
    return tuple(dict.fromkeys(numbers))


def _parse_month(token: str, text: str) -> int:
    if re.fullmatch(r"0*([1-9]|1[0-2])", token):
        return int(token)
    number = find_month_number(token)
    if number is None:
        raise InputError(f"In months={text!r}, {token!r} is not a month. Use a form such as 6-11, Jun-Nov or 12,1,2.")
    return number


def select_dated_months(months: MonthSelection, available: Sequence[str]) -> list[str]:
    """Return the dated months that `months` names, in order. A calendar month selects every year in `available`.

    The result can hold months that are not in `available`.

    >>> select_dated_months("2012-12:2013-01", []), select_dated_months("Jul", ["2012-06", "2012-07"])
    (['2012-12', '2013-01'], ['2012-07'])
    """
    text = _join_items(months)
    if not re.search(r"\d{4}", text):
        matches = {number: [name for name in available if int(name[5:]) == number] for number in parse_months(text)}
        return sorted(name for number, names in matches.items() for name in names or [MONTHS[number - 1]])
    indices: set[int] = set()
    for item in re.split(r"[,;\s]+", re.sub(r"\s*(:|\bto\b)\s*", ":", text).strip(",; ")):
        start_token, _, end_token = item.partition(":")
        start = _parse_dated_month(start_token, text)
        end = _parse_dated_month(end_token or start_token, text)
        if end < start:
            raise InputError(f"In months={text!r}, {item!r} runs backward. Put the earlier month first.")
        indices.update(range(start, end + 1))
    return [str(StepDate(index // 12, index % 12 + 1)) for index in sorted(indices)]


def format_months(names: Sequence[str]) -> str:
    """Return band names as text, with a range for each run of consecutive months.

    >>> format_months(["Nov", "Dec", "Jan", "Jul"]), format_months(["2012-06", "2012-07"]), format_months(MONTHS)
    ('Nov to Jan, Jul', '2012-06 to 2012-07', 'Whole year')
    """
    if list(names) == ["Year"] or set(names) == set(MONTHS):
        return WHOLE_YEAR
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _get_next_month(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(" to ".join(dict.fromkeys([run[0], run[-1]])) for run in runs)


def describe_period(names: Sequence[str]) -> str:
    """Return band names as the end of a sentence about a total.

    >>> describe_period(["Year"]), describe_period(["Jun", "Jul"])
    ('a year', 'in Jun to Jul')
    """
    text = format_months(names)
    return "a year" if text == WHOLE_YEAR else f"in {text}"


def _get_next_month(name: str) -> str | None:
    if name in MONTHS:
        return MONTHS[(MONTHS.index(name) + 1) % 12]
    if match := _DATED_MONTH.fullmatch(name):
        month = int(match[2])
        return str(StepDate(int(match[1]) + month // 12, month % 12 + 1))
    return None


def _parse_dated_month(token: str, text: str) -> int:
    match = _DATED_MONTH.fullmatch(token)
    if not match:
        raise InputError(f"In months={text!r}, {token!r} is not a dated month. Use 2012-07 or 2012-06:2012-09.")
    return 12 * int(match[1]) + int(match[2]) - 1


def _join_items(months: MonthSelection) -> str:
    return str(months) if isinstance(months, str | int) else ",".join(map(str, months))
