"""Detection of schemas, column roles and records that are not wildfires."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from fire_cases import make_table

from wildfire_gis import read_fires
from wildfire_gis.errors import DataWarning, InputError
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.fires.schemas import GENERIC_SCHEMA, assign_roles

# Writing the fixtures truncates names and changes types, as it does for users.
pytestmark = pytest.mark.filterwarnings("ignore:(Column names longer|Normalized|Field .* created as)")


@pytest.mark.parametrize("column", ["type", "Incident Type", "FIRE_TYPE", "attr_IncidentTypeCategory"])
def test_non_wildfire_types_are_excluded_and_counted(column):
    wildfires = ["WF", "Wildfire", None, "Prescribed fire escape", "Vegetation and structure fire"]
    others = ["FA", "False Alarm", "Structure Fire", "Vehicle fire", "Duplicate", "Test/Training", "RX", "Hazmat"]
    table = make_table(13, **{column: wildfires + others})
    assert load_fires(table).ledger.filtered == {
        "a false alarm": 2,
        "an incident that is not a wildfire": 3,
        "marked as a duplicate": 1,
        "a test or training record": 1,
        "a prescribed burn": 1,
    }
    assert len(load_fires(table, where={column: ["WF", "FA"]}).table) == 2


def test_type_column_can_be_named_or_ignored():
    assert len(load_fires(make_table(2, kind=["Wildfire", "FA"]), columns={"type": "kind"}).table) == 1
    assert len(load_fires(make_table(2, type=["Wildfire", "FA"]), columns={"type": ""}).table) == 2


def test_wfigs_shapefile_requires_date_column_and_excludes_prescribed_burns(tmp_path):
    columns = {"poly_DateC": "2024-02-03", "poly_GISAc": 10.0, "attr_Fir_7": "2020-08-05", "attr_Inc_4": ["WF", "RX"]}
    gpd.GeoDataFrame(columns, geometry=[shapely.box(-120, 38, -119, 39)] * 2, crs=4326).to_file(tmp_path / "a.shp")
    with pytest.raises(InputError, match=r'GeoPackage.* fires\.columns = { date = "attr_Fir_7" }'):
        read_fires(tmp_path / "a.shp")
    fires = read_fires(tmp_path / "a.shp", columns={"date": "attr_Fir_7"})
    assert (fires.year.tolist(), fires.hectares.round(2).tolist()) == ([2020], [4.05])


@pytest.mark.parametrize("name", ["date_created", "LastEditDate", "DateCurren", "DATE_MOD", "cont_date", "load_date"])
def test_edit_date_is_not_used_as_ignition_date(name):
    table = make_table().rename(columns={"date": name})
    with pytest.raises(InputError, match=f"no known column of dates.*{name}"):
        read_fires(table)
    assert len(read_fires(table, columns={"date": name})) == 4


def test_cal_fire_incidents_are_read_and_date_column_is_named():
    table = pd.DataFrame(
        {
            "incident_date_last_update": "2022-01-05T10:00:00Z",
            "incident_date_created": ["2018-11-01T06:33:00Z", "2019-07-02T15:00:00Z", "1969-12-31T16:00:00Z"],
            "incident_acres_burned": 100,
            "incident_longitude": -121.4,
            "incident_latitude": 39.8,
            "incident_type": ["Wildfire", "Hazmat", "Wildfire"],
        }
    )
    with pytest.warns(DataWarning, match="'incident_date_created' is used as the ignition date"):
        fires = read_fires(table)
    assert (fires.date.tolist(), fires.hectares.round(2).tolist()) == ([pd.Timestamp("2018-11-01")], [40.47])


@pytest.mark.parametrize("prefix", ["", "incident_", "Fire ", "WILDFIRE.", "event-", "attr_Incident"])
def test_prefix_rule_holds_for_every_role(prefix):
    names = {"x": "lon", "y": "Latitude", "date": "Date Started", "day_of_year": "DOY", "size": "acres_burned"}
    names |= {role: role for role in ("year", "month", "day", "cause", "state", "id", "type")}
    expected = {role: prefix + name for role, name in names.items()}
    assert assign_roles(GENERIC_SCHEMA, list(expected.values()), {}) == expected


def test_unreadable_date_column_can_be_ignored():
    table = make_table(date="last week")
    with pytest.raises(InputError, match=r'columns = { date = "" }'):
        load_fires(table)
    assert len(load_fires(table, columns={"date": ""}).table) == 4


def test_year_column_option_also_coarsens_file_without_that_column():
    tables = [make_table(2, year=2004).drop(columns="date"), make_table(2)]
    with pytest.raises(InputError, match=r"both by year with fires\.columns"):
        read_fires(tables)
    fires = read_fires(tables, columns={"year": "year"})
    assert (fires.year.tolist(), set(fires.month)) == ([2004, 2004, 2005, 2005], {0})
