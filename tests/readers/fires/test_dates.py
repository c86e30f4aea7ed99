"""Parsing of dates in every supported format."""

from datetime import date, datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wildfire_gis import read_fires
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.checks import require_dates
from wildfire_gis.readers.fires.load import load_fires


def load_columns(columns, **options):
    return load_fires(pd.DataFrame({"lon": -120.5, "lat": 38.5, **columns}), **options)


def parse_days(values, **options):
    return load_columns({"date": values}, **options).table.date.dt.strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(
    "value",
    [
        *(2453403.5, "2453403,5", "2,453,403.5", 38385, 20050202, 2005033, 200502021830, 1107302400, 1107302400000),
        *("2/2/2005 0:00", "02.02.2005", "2/2/05", "2005/02/02", " 2005-2-2 ", "'2005-02-02", "2/2/2005 11:30:00 PM"),
        *("2005-02-02T00:00:00Z", "2005-02-02T23:30:00.000-08:00", "2005-02-03T02:00Z", "2005-02-02 23:00 PST"),
        *("2 Feb 2005", "02-FEB-05", "February 2, 2005", "Wednesday, February 2nd, 2005", "2. Feb. 2005"),
        *(date(2005, 2, 2), datetime(2005, 2, 2, 1), pd.Timestamp("2005-02-02", tz="UTC")),
        *(pd.Timestamp("2005-02-03T02:00Z"), pd.Timestamp("2005-02-02T01:00", tz="America/New_York")),
    ],
    ids=str,
)
def test_date_formats_give_same_day(value):
    assert parse_days([value]) == ["2005-02-02"]


@pytest.mark.parametrize("parts", [{"doy": [33]}, {"month": ["Feb"], "day": [2]}, {"date": [None], "doy": [33.0]}])
def test_date_parts_give_same_day(parts):
    assert load_columns({"year": 2005, **parts}).table.date.tolist() == [pd.Timestamp("2005-02-02")]


def test_fpa_fod_defaults_to_month_first():
    assert load_columns({"FOD_ID": 1, "DISCOVERY_DATE": ["5/12/2004 0:00"]}).table.date.dt.day_of_year.tolist() == [133]
    assert load_columns({"FOD_ID": [1, 2], "DISCOVERY_DATE": ["5/12/2004", "25/12/2004"]}).table.month.tolist() == [
        12,
        12,
    ]


@settings(max_examples=15)
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2024, 12, 31)), max_size=20),
    st.sampled_from(["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%Y%m%d", "%d %b %Y", "%Y-%m-%d %H:%M:%S"]),
)
def test_dates_round_trip(dates, date_format):
    dates = [*dates, date(1999, 12, 31)]
    assert parse_days([day.strftime(date_format) for day in dates]) == [day.isoformat() for day in dates]


def test_ambiguous_date_order_is_refused():
    ambiguous = ["01/02/2005", "03/04/2005"]
    with pytest.raises(InputError, match=r"'01/02/2005' in column 'date' can be read .* fires\.date_order"):
        parse_days(ambiguous)
    assert parse_days(ambiguous, date_order="day-first") == ["2005-02-01", "2005-04-03"]
    assert parse_days(ambiguous, date_order="month-first") == ["2005-01-02", "2005-03-04"]
    with pytest.raises(InputError, match="mixes"):
        parse_days([*ambiguous, "13/01/2005", "01/13/2005"])
    with pytest.raises(InputError, match="year-first"):
        parse_days(["15-04-25", "14-06-13"])


@pytest.mark.parametrize("value", ["02-2004", "2004-02", "Feb 2004", 200402])
def test_month_only_date_spans_month(value):
    fires = load_columns({"date": [value]})
    assert (fires.table.year[0], fires.table.month[0], fires.table.date.isna()[0]) == (2004, 2, True)
    assert fires.span == (date(2004, 2, 1), date(2004, 2, 29))


@pytest.mark.parametrize("column", ["year", "date"])
def test_year_only_date_spans_year(column):
    fires = load_columns({column: [2003, 2005]})
    assert (fires.table.month.tolist(), fires.span) == ([0, 0], (date(2003, 1, 1), date(2005, 12, 31)))


@pytest.mark.parametrize(
    "invalid_value", ["2005-02-30", "soon", None, "2205-01-01", "1899-12-30", "9999", "-9999", "Mar-07", 1e30]
)
def test_invalid_date_is_counted_and_excluded_from_span(invalid_value):
    fires = load_columns({"date": ["2005-02-02", "2005-02-03", invalid_value]})
    assert (fires.ledger.invalid, fires.span) == ({"no valid date": 1}, (date(2005, 2, 2), date(2005, 2, 3)))


def test_unparseable_dates_are_not_reduced_to_years():
    with pytest.raises(InputError, match=r"20 have no valid date.*date = 'week 5'"):
        load_columns({"date": ["week 5"] * 20, "year": 2005})


def test_yearly_and_monthly_files_are_refused_together():
    tables = [
        pd.DataFrame({"lon": [-120.5], "lat": 38.5, "year": 2004, **extra_columns})
        for extra_columns in ({}, {"month": 3})
    ]
    with pytest.raises(InputError, match="gives only years"):
        read_fires(tables)
    assert load_fires(tables, columns={"year": "year"}).table.month.tolist() == [0, 0]


def test_undated_file_loads_but_fails_date_requirement():
    fires = load_columns({"name": ["a", "b"]})
    assert fires.table.year.tolist() == [0, 0]
    with pytest.raises(InputError, match=r"no known column of dates or years\. Set fires\.columns"):
        require_dates(fires)
