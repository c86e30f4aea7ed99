from pathlib import Path, PurePath

import pytest

from wildfire_gis import InputError
from wildfire_gis.readers.weather.file_dates import FileDate, match_template, parse_file_date
from wildfire_gis.readers.weather.sources import WeatherSource, list_weather_patterns


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("prism_ppt_us_25m_202007.tif", (2020, 7)),
        ("prism_ppt_us_30s_20200704.tif", (2020, 7, 4)),
        ("prism_ppt_us_25m_2023.tif", (2023,)),
        ("PRISM_ppt_stable_4kmM3_202007_bil.bil", (2020, 7)),
        ("wc2.1_cruts4.09_2.5m_prec_2010-11.tif", (2010, 11)),
        ("CHELSA_tas_07_2015_V.2.1.tif", (2015, 7)),
        ("CHELSA_pr_04_07_2015_V.2.1.tif", (2015, 7, 4)),
        ("daymet_v4_prcp_monttl_na_2012.tif", (2012,)),
        ("chirps-v2.0.2012.07.tif", (2012, 7)),
        ("tmax_2012_07_10m.tif", (2012, 7)),
        ("tmax_2012_2.5m.tif", (2012,)),
        ("tmax_2012_7.tif", (2012, 7)),
        ("tmax_July_2012.tif", (2012, 7)),
        ("tmax_07-2012.tif", (2012, 7)),
        ("tmax_04-07-2012.tif", (2012,)),
        ("CHELSA_tas_07_1981-2010_V.2.1.tif", None),
        ("tmax_07_1981-2010.tif", None),
        ("tmax_201201_201212.tif", None),
        ("tmax_07.tif", None),
    ],
)
def test_parse_file_date(name, expected):
    assert parse_file_date(name) == (expected and FileDate(*expected))


@pytest.mark.parametrize(
    ("template", "path", "expected"),
    [
        ("t_{year}{month}.tif", "/a/t_201211.tif", (2012, 11)),
        ("t_{year}{month:02d}.tif", "/a/t_201201.tif", (2012, 1)),
        ("t_{day}-{month}-{year}.tif", "/a/t_04-07-2012.tif", (2012, 7, 4)),
        ("{year}/*_{month}_{year}.tif", "/a/2012/t_Sep_2012.tif", (2012, 9)),
        ("{year}/t_{year}.tif", "/a/2012/t_2013.tif", None),
        ("t_{year}{month}.tif", "/a/t_2012.tif", None),
    ],
)
def test_match_template(template, path, expected):
    assert match_template(template, PurePath(path)) == (expected and FileDate(*expected))


def test_patterns_replace_template_fields():
    patterns = list_weather_patterns({"path": ["a/{year}/t{month}{day}.tif", "b.nc|layername=tp"], "crs": 4326})
    assert patterns == [Path("a/[12][0-9][0-9][0-9]/t*.tif"), Path("b.nc")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"path": "a.nc", "layr": "tp"}, "Did you mean 'layer'"),
        ({"layer": "tp"}, "needs a 'path'"),
        ({"path": "a.nc", "start": "July"}, "year or month"),
        ({"path": "a.nc", "aggregate": "max"}, "'sum' or 'mean'"),
        ([], "must be a path"),
        (7, "must be a path"),
    ],
)
def test_source_rejects_invalid_settings(value, message):
    with pytest.raises(InputError, match=message):
        WeatherSource.from_value(value)
