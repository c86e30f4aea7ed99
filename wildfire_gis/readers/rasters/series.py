"""Parsing of months and dates from the names of files and bands."""

import re
from collections.abc import Sequence

from wildfire_gis.errors import InputError
from wildfire_gis.time_axis import FULL_MONTH_NAMES, MONTHS, StepDate

# Not every prefix, as in `find_month_number`: "decem" or "augus" in a file name is no evidence of a month.
MONTH_BY_TOKEN = {
    token.lower(): month for month, name in enumerate(FULL_MONTH_NAMES, start=1) for token in (name, name[:3], name[:4])
}
ANNUAL_TOKEN = re.compile(r"ann|annual|year|yearly|(19|20)\d\d")
SEPARATED_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.])(0[1-9]|1[0-2])\2([0-3]\d)(?!\d)")
NARROW_PATH_ADVICE = "Narrow the path to one file, to the tiles of one map, or to twelve months numbered 1 to 12."


def _tokenize_name(name: str) -> list[str]:
    """Split `name` into lower-case runs of digits or letters, and at camelCase boundaries."""
    # A date is one token, or the days of 2020-07-01 to 2020-07-12 would be parsed as months.
    name = SEPARATED_DATE.sub(r"\1\3\4", name)
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"\d+|[a-z]+", name.lower())


def _parse_month(token: str) -> int:
    """Return the month number of `token` (7, 07, jul, 202007 or 20200715), or 0 if it has none."""
    if match := re.fullmatch(r"(\d\d?)|(?:19|20)\d\d(\d\d)(?:\d\d)?", token):
        number = int(match[1] or match[2])
        return number if number <= 12 else 0
    return MONTH_BY_TOKEN.get(token, 0)


def _count_distinct_months(tokens: Sequence[str]) -> int:
    return len({_parse_month(token) for token in tokens} - {0})


def _find_month_tokens(names: Sequence[str]) -> list[str]:
    """Return each name's token at the index, from either end, that gives the most distinct months.

    Version and resolution numbers are the same in every name, so they are not selected.
    """
    token_lists = [_tokenize_name(name) for name in names]
    max_length = max(map(len, token_lists))
    columns = [
        [tokens[index] if -len(tokens) <= index < len(tokens) else "" for tokens in token_lists]
        for index in range(-max_length, max_length)
    ]
    # Month names break a tie with numbers, which may be only a file counter.
    return max(columns, key=lambda column: (_count_distinct_months(column), sum(map(str.isalpha, column))))


def parse_month_sequence(names: Sequence[str]) -> list[int] | None:
    """Return the month number of each of `names`, or None unless they are exactly the twelve months."""
    if not any(map(_tokenize_name, names)):
        return None
    months = [_parse_month(token) for token in _find_month_tokens(names)]
    return months if sorted(months) == list(range(1, 13)) else None


def order_months(names: Sequence[str], label: str) -> list[int]:
    """Return the indexes of January to December in the file `names`. An annual file is ignored.

    >>> order_months(sorted(f"v2.1/tmin{month}.tif" for month in range(1, 13)), "tmin")
    [0, 4, 5, 6, 7, 8, 9, 10, 11, 1, 2, 3]
    """
    tokens = _find_month_tokens(names)
    months = [_parse_month(token) for token in tokens]
    is_bioclim = all(re.search(r"bioc?_?\d+[^/]*$", name, re.I) for name in names)
    if _count_distinct_months(tokens) < 2 or is_bioclim:
        raise InputError(
            f"{label} has {len(names)} files with the same extent, such as {names[0]} and {names[1]}. "
            f"{NARROW_PATH_ADVICE}"
        )
    missing_months = [name for month, name in enumerate(MONTHS, start=1) if month not in months]
    if missing_months:
        raise InputError(
            f"{label} has no file for {', '.join(missing_months)}, but a monthly layer needs all twelve. "
            f"{NARROW_PATH_ADVICE}"
        )
    for index, month in enumerate(months):
        first_index = months.index(month)
        if month and index != first_index:
            raise InputError(
                f"{label} has two files for {MONTHS[month - 1]}: {names[first_index]} and {names[index]}. "
                f"{NARROW_PATH_ADVICE}"
            )
    for name, token, month in zip(names, tokens, months, strict=True):
        if not month and not ANNUAL_TOKEN.fullmatch(token):
            raise InputError(f"{label} has twelve months, and also {name}. {NARROW_PATH_ADVICE}")
    return [months.index(month) for month in range(1, 13)]


def parse_step_date(name: str) -> StepDate | None:
    """Return the date that ends a band's name.

    >>> [str(parse_step_date(name)) for name in ("2012-07", "X2012.07.04", "tmax_20120704", "1981-2010")]
    ['2012-07', '2012-07-04', '2012-07-04', 'None']
    """
    match = re.search(r"(?<!\d)((?:1[89]|2[01])\d\d)[-_.]?(0[1-9]|1[0-2])(?:[-_.]?([0-3]\d))?(?:[ T][\d:]+)?$", name)
    if not match:
        return None
    year, month, day = match.groups()
    return StepDate(int(year), int(month), int(day) if day else None)
