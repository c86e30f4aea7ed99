"""Parse the period of a hindcast."""

import re
from collections.abc import Sequence

from wildfire_gis.errors import InputError

MAX_PERIOD_MONTHS = 600

type Period = str | int | Sequence[str | int]


def parse_period(period: Period) -> range:
    """Return the months of a year, a month, or a first and a last of either.

    >>> from wildfire_gis.time_axis import format_month
    >>> [format_month(month) for month in parse_period("2011-12:2012-01")], len(parse_period((2011, 2015)))
    (['2011-12', '2012-01'], 60)
    """
    parts = str(period).split(":") if isinstance(period, str | int) else list(map(str, period))
    matches = [re.fullmatch(r"\s*(\d{4})(?:[-/](0?[1-9]|1[0-2]))?\s*", part) for part in parts]
    if len(matches) not in (1, 2) or not (matches[0] and matches[-1]):
        raise InputError(f"period is {period!r}. Give a month, a year or a range, such as 2012-07 or 2011-01:2015-12.")
    first = 12 * int(matches[0][1]) + int(matches[0][2] or 1) - 1
    last = 12 * int(matches[-1][1]) + int(matches[-1][2] or 12) - 1
    if last < first:
        raise InputError(f"period {period!r} ends before it starts.")
    if last - first >= MAX_PERIOD_MONTHS:
        raise InputError(f"period {period!r} has {last - first + 1} months, and the limit is {MAX_PERIOD_MONTHS}.")
    return range(first, last + 1)
