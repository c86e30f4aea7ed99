"""Recognition of placeholder dates."""

from datetime import date

import pandas as pd
import pytest
from fire_cases import make_table

from wildfire_gis.errors import DataWarning
from wildfire_gis.readers.fires.load import load_fires


@pytest.mark.parametrize("day", ["01-01", "12-31", "07-01"])
def test_one_placeholder_day_is_read_as_years(day):
    with pytest.warns(DataWarning, match="read as years"):
        fires = load_fires(make_table(30, date=[f"{year}-{day}T00:00:00Z" for year in range(2011, 2021)] * 3))
    assert (set(fires.table.month), fires.table.date.count()) == ({0}, 0)
    assert fires.span == (date(2011, 1, 1), date(2020, 12, 31))


def test_placeholder_day_in_date_parts_is_read_as_years():
    table = make_table(year=[2001, 2002, 2003, 2004], month=1, day=1).drop(columns="date")
    with pytest.warns(DataWarning, match="the dates are 1 January"):
        assert load_fires(table).table.month.tolist() == [0] * 4


def test_first_of_every_month_is_read_as_months():
    with pytest.warns(DataWarning, match="read as months"):
        fires = load_fires(make_table(24, date=pd.date_range("2011-01-01", periods=24, freq="MS")))
    assert (fires.table.month.tolist(), fires.span[1]) == ([*range(1, 13)] * 2, date(2012, 12, 31))


def test_spike_on_1_january_is_read_as_years_but_ordinary_count_is_not():
    days = list(pd.date_range("2011-01-01", periods=730))
    assert load_fires(make_table(730, date=days)).table.date.count() == 730
    with pytest.warns(DataWarning, match="102 dates are 1 January"):
        spiked = load_fires(make_table(830, date=days + [pd.Timestamp("2010-01-01")] * 100))
    assert (spiked.table.month == 0).sum() == 102


def test_epoch_is_no_date_unless_record_covers_it():
    assert load_fires(make_table(3, date=["1970-01-01", "2005-02-02", "2005-03-04"])).ledger.invalid == {
        "no valid date": 1
    }
    assert load_fires(make_table(3, date=["1970-01-01", "1970-02-02", "1971-03-04"])).ledger.invalid == {}
