import numpy as np
import pandas as pd
import pytest
from weather_cases import WEATHER_GRID, build_array, write_bands

from wildfire_gis import DataWarning, InputError, align
from wildfire_gis.time_axis import MONTHS

SERIES = build_array("2010-01", 36, units="degC")  # holds 1 to 36


def align_means(source, **options):
    stack = align({"t": source}, grid=WEATHER_GRID, region="bounds", **options)
    assert stack.layers["t"].bands == MONTHS
    return stack.read("t")[:, 0, 0].tolist()


def test_dated_layer_is_averaged_over_record_years(tmp_path):
    path = tmp_path / "t.nc"
    SERIES.to_netcdf(path)
    fires = pd.DataFrame({"longitude": 10.5, "latitude": [40.5, 41.5], "date": ["2010-01-04", "2011-12-15"]})
    options = {"output": tmp_path / "aligned", "coverage": "complete"}
    assert align_means(path, **options) == [*range(13, 25)]
    assert align_means(path, fires=fires, **options) == [*range(7, 19)]
    assert align_means(path, fires=fires, years=(2011, 2011), **options) == [*range(13, 25)]


def test_dated_files_and_daily_totals(tmp_path):
    for year in (2010, 2011):
        write_bands(tmp_path / f"t_{year}.tif", np.arange(12) + year + 0.5)
    assert align_means(tmp_path / "t_*.tif") == [*range(2011, 2023)]
    rain = build_array("2011-01", 731, frequency="D", values=1, name="pr", units="mm")
    assert align_means(rain)[:3] == [31, 28.5, 31]


@pytest.mark.parametrize(("years", "first_mean"), [((2012, 2020), 25), ((1990, 1999), 13)])
def test_series_that_does_not_cover_record_warns(years, first_mean):
    with pytest.warns(DataWarning, match="does not cover the record's years"):
        assert align_means(SERIES, years=years)[0] == first_mean


def test_missing_month_is_an_error_only_within_record():
    series = SERIES.drop_isel(time=3)
    assert align_means(series, years=(2011, 2012))[0] == 19
    with pytest.raises(InputError, match="no data for 2010-04"):
        align_means(series, years=(2010, 2012))
