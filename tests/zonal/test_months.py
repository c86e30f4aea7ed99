"""Parsing of month selections."""

import pytest

from wildfire_gis import InputError
from wildfire_gis.zonal.months import parse_months


@pytest.mark.parametrize(
    ("months", "numbers"),
    [
        ("6-8", (6, 7, 8)),
        ("Nov-Feb", (11, 12, 1, 2)),
        ("JUNE to july, 07; Sept", (6, 7, 9)),
        ("12 \u2013 1", (12, 1)),
        (range(3, 5), (3, 4)),
        (7, (7,)),
    ],
)
def test_parse_months_accepts_numbers_names_and_ranges(months, numbers):
    assert parse_months(months) == numbers


@pytest.mark.parametrize("months", ["13", "0", "ju", "6-", "", "1-2-3", "summer"])
def test_parse_months_rejects_invalid_text(months):
    with pytest.raises(InputError, match="is not a month"):
        parse_months(months)
