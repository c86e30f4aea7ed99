"""Dates in the names of files, by a template or by the common conventions."""

import re
from pathlib import PurePath
from typing import NamedTuple

from wildfire_gis.errors import InputError
from wildfire_gis.readers.rasters.series import MONTH_BY_TOKEN
from wildfire_gis.readers.weather.sources import TEMPLATE_FIELD

TEMPLATE_ADVICE = 'Write the path as a template that locates the date, such as "tmax_{year}{month}.tif".'
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_MONTH = r"(?P<month>0[1-9]|1[0-2])"
_DAY = r"(?P<day>0[1-9]|[12]\d|3[01])"
_MONTH_NAME = "|".join(sorted(MONTH_BY_TOKEN, key=len, reverse=True))
_END = r"(?![\da-z])"  # "10m" is a resolution, not a month or a day
# The first pattern that matches applies.
NAME_PATTERNS = (
    rf"^chelsa_[a-z]+_(?:{_DAY}_)?{_MONTH}_{_YEAR}_v",
    rf"(?<!\d){_YEAR}(?P<separator>[-_.]?){_MONTH}(?P=separator){_DAY}{_END}",
    rf"(?<!\d){_YEAR}[-_.m]?{_MONTH}{_END}",
    rf"(?<!\d){_YEAR}[-_. ]?(?P<month>{_MONTH_NAME})(?![a-z])",
    rf"(?<![a-z])(?P<month>{_MONTH_NAME})[-_. ]?{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-_](?P<month>[1-9]){_END}(?!\.\d)",
    rf"(?<![\d.])(?<!\d[-_]){_MONTH}[-_]{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}(?!\d)",
)
YEAR_RANGE = re.compile(r"(?<!\d)(1[89]|2[01])\d\d[-_.](1[89]|2[01])\d\d(?!\d)")  # as in the names of normals
FIELD_PATTERNS = {"year": r"\d{4}", "month": rf"0[1-9]|1[0-2]|[1-9]|{_MONTH_NAME}", "day": r"[0-2]\d|3[01]|[1-9]"}
WILDCARD_PATTERNS = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}


class FileDate(NamedTuple):
    """The year, month or day that a file's name states."""

    year: int
    month: int | None = None
    day: int | None = None


def parse_file_date(name: str) -> FileDate | None:
    """Return the date in the file name `name`, or None unless it has exactly one.

    >>> parse_file_date("wc2.1_cruts4.09_10m_tmax_2010-01.tif"), parse_file_date("cru_ts4.10.1901.2025.pre.nc")
    (FileDate(year=2010, month=1, day=None), None)
    """
    if YEAR_RANGE.search(name):
        return None
    for pattern in NAME_PATTERNS:
        if dates := {_build_date(match) for match in re.finditer(pattern, name.lower())}:
            return dates.pop() if len(dates) == 1 else None
    return None


def match_template(template: str, path: PurePath) -> FileDate | None:
    """Return the date of `path` by `template`, or None if it does not match.

    >>> match_template("data/{year}/tmax_{month}.tif", PurePath("/data/2012/tmax_7.tif"))
    FileDate(year=2012, month=7, day=None)
    """
    match = re.search(_translate_template(template), path.as_posix(), re.I)
    return _build_date(match) if match else None


def _translate_template(template: str) -> str:
    """Return a regular expression for the components of `template` from the first that has a field."""
    parts = PurePath(template).parts
    first_index = next(index for index, part in enumerate(parts) if TEMPLATE_FIELD.search(part))
    names: set[str] = set()
    pattern = ""
    for token in re.findall(r"\{[^{}]*\}|\[[^]]+\]|\*\*/|.", "/".join(parts[first_index:])):
        if field := TEMPLATE_FIELD.fullmatch(token):
            name = field[1]
            pattern += f"(?P={name})" if name in names else f"(?P<{name}>{FIELD_PATTERNS[name]})"
            names.add(name)
        elif token.startswith("[") and len(token) > 1:
            pattern += "[^/]"  # the glob has already applied the character class
        else:
            pattern += WILDCARD_PATTERNS.get(token, re.escape(token))
    if "year" not in names or ("day" in names and "month" not in names):
        missing_field = "month" if "year" in names else "year"
        raise InputError(f"The template {template} has no {{{missing_field}}}, so it does not date its files. Add it.")
    return f"(?:^|/){pattern}$"


def _build_date(match: re.Match[str]) -> FileDate:
    groups = match.groupdict()
    month = groups.get("month")
    day = groups.get("day")
    month_number = (MONTH_BY_TOKEN.get(month.lower()) or int(month)) if month else None
    return FileDate(int(groups["year"]), month_number, int(day) if day else None)
