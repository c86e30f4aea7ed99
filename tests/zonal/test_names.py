import geopandas as gpd
import pytest

from wildfire_gis.zonal.names import get_zone_names


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"GEOID": ["06029", "06031"], "county": ["Kern", "Kings"]}, ["Kern", "Kings"]),
        ({"state": ["CA", "CA"], "unit_id": [7, 9], "population": [5, 6]}, ["7", "9"]),
        ({"area": [1.5, 2.5]}, ["1", "2"]),
        ({"name": ["all", None, " North\nFork "]}, ["all (1)", "2", "North Fork"]),
        ({"name": ["A", "A", "A (1)"]}, ["A (1) (1)", "A (2)", "A (1) (3)"]),
    ],
)
def test_get_zone_names_returns_unique_readable_names(columns, expected):
    assert get_zone_names(gpd.GeoDataFrame(columns)) == expected
