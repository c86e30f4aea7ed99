"""Loading of each publisher's schema in each file format."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from wildfire_gis import read_fires
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires import records
from wildfire_gis.readers.fires.load import describe_fires, load_fires

# Writing the fixtures truncates names and changes types, as it does for users.
pytestmark = pytest.mark.filterwarnings("ignore:(Column names longer|Normalized|Field .* created as)")

DAYS = ["2005-02-02", "2004-05-12", "2004-12-01"]


EDITION_DATES = {
    4: [2453403.5, 2453137.5, 2453340.5],
    5: ["2/2/2005 0:00", "5/12/2004 0:00", "12/1/2004 0:00"],
    6: ["2/2/2005", "5/12/2004", "12/1/2004"],
    7: pd.to_datetime(DAYS, utc=True),
}


def make_fpa_fod(edition):
    causes = {"NWCG_CAUSE_CLASSIFICATION": ["Human", "Natural", "Missing data/not specified/undetermined"]}
    if edition == 4:
        causes = {"STAT_CAUSE_DESCR": ["Arson", "Lightning", "Missing/Undefined"]}
    table = {"FOD_ID": [1, 2, 3], "FPA_ID": ["a", "b", "c"], "DISCOVERY_DATE": EDITION_DATES[edition], **causes}
    positions = {"LONGITUDE": [-121.5, -80.0, 144.75], "LATITUDE": [40.0, 35.0, 13.5], "STATE": ["CA", "nc", "GU"]}
    return pd.DataFrame({**table, **positions, "FIRE_SIZE": [100.0, 0.25, 3.0]})


def add_layer(path, name, frame):
    driver = "OpenFileGDB" if path.suffix == ".gdb" else "GPKG"
    pyogrio.write_dataframe(frame, path, layer=name, driver=driver, append=path.exists())


def write_table(table, path):
    units = pd.DataFrame({"UnitId": ["USCAENF"], "State": ["CA"]})
    points = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.LONGITUDE, table.LATITUDE), crs=4269)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            units.to_sql("NWCG_UnitIDActive_20200123", database, index=False)
            table.assign(Shape=b"\0\1").to_sql("Fires", database, index=False)
    elif path.suffix in {".gpkg", ".gdb"}:
        add_layer(path, "NWCG_UnitIDActive_20200123", units)
        add_layer(path, "Fires", points.astype({"FOD_ID": "int32"}))
    elif path.suffix == ".shp":
        points.to_file(path)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)
    return path


def assert_three_fires(fires):
    assert fires.table.date.tolist() == pd.to_datetime(DAYS).tolist()
    assert fires.table.x.tolist() == [-121.5, -80.0, 144.75]
    assert fires.table.hectares.round(2).tolist() == [40.47, 0.1, 1.21]
    assert fires.table.cause.tolist() == ["human", "natural", "unknown"]
    assert fires.table.state.tolist() == ["CA", "NC", "GU"]
    assert (fires.crs.to_epsg(), fires.span) == (4269, (date(2004, 5, 12), date(2005, 2, 2)))


@pytest.mark.parametrize("edition", EDITION_DATES)
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".sqlite", ".gpkg", ".gdb", ".shp"])
def test_fpa_fod_editions_load_from_every_format(tmp_path, edition, suffix):
    assert_three_fires(load_fires(write_table(make_fpa_fod(edition), tmp_path / f"a #1%{suffix}")))


@pytest.mark.parametrize("suffix", [".csv", ".sqlite", ".gpkg", ".gdb"])
def test_fpa_fod_zip_loads_as_published(tmp_path, suffix):
    write_table(make_fpa_fod(6), tmp_path / "in" / "Data" / f"FPA_FOD_20221014{suffix}")
    (tmp_path / "in" / "Data" / "_variable_descriptions.csv").write_text("Variable,Description\nFOD_ID,An id\n")
    (tmp_path / "in" / "Readme.txt").write_text("")
    archive = shutil.make_archive(tmp_path / "RDS-2013-0009", "zip", tmp_path / "in")
    assert_three_fires(load_fires(archive))
    assert describe_fires(archive)["layout"] == "FPA FOD"


def test_zip_extraction_is_confined_and_size_limited(tmp_path, monkeypatch):
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    with zipfile.ZipFile(tmp_path / "fires.zip", "w") as archive:
        archive.writestr("../../outside.csv", make_fpa_fod(4).to_csv())
    assert_three_fires(load_fires(tmp_path / "fires.zip"))
    assert {path.name for path in tmp_path.rglob("*")} == {"temporary", "fires.zip"}
    monkeypatch.setattr(records, "MAX_UNZIPPED_BYTES", 10)
    with pytest.raises(InputError, match=r"fires\.zip unpacks to .* the limit"):
        load_fires(tmp_path / "fires.zip")


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".sqlite", ".gpkg", ".zip"])
def test_truncated_file_error_names_file(tmp_path, suffix):
    path = write_table(pd.concat([make_fpa_fod(4)] * 300), tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"cut{suffix} cannot be read"):
        load_fires(path)


def test_mtbs_counts_perimeter_once_and_excludes_prescribed_burns(tmp_path):
    ring = shapely.box(-111, 44, -110, 45).difference(shapely.box(-110.9, 44.1, -110.1, 44.9))
    burn = shapely.MultiPolygon([ring, shapely.box(-109, 44, -108.99, 44.01)])
    columns = {"Incid_Type": ["Wildfire", "Prescribed Fire"], "BurnBndAc": 100, "Ig_Date": "1988/08/15"}
    gpd.GeoDataFrame(columns, geometry=[burn, burn], crs=4269).to_file(tmp_path / "mtbs_perims_DD.shp")
    fires = read_fires(tmp_path / "mtbs*")
    assert fires.hectares.round(2).tolist() == [40.47]
    assert burn.contains(fires.geometry[0])
    assert fires.attrs["ledger"]["filtered"] == {"a prescribed burn": 1}
    assert len(read_fires(tmp_path / "mtbs*", where={"incid_type": ["Wildfire", "Prescribed Fire"]})) == 2


def test_cal_fire_selects_wildfire_layer(tmp_path):
    path = tmp_path / "fire23_1.gdb"
    perimeters = [shapely.box(0, 0, 900, 900)] * 3
    alarm_dates = pd.to_datetime(["2020-08-01T07:00Z", "2020-09-01T00:00Z", None])
    wildfires = {"YEAR_": "2020", "ALARM_DATE": alarm_dates, "CAUSE": np.int16([1, 14, 7]), "GIS_ACRES": 200.0}
    add_layer(
        path, "rx", gpd.GeoDataFrame({"START_DATE": alarm_dates, "TREATMENT_ID": 1.0}, geometry=perimeters, crs=3310)
    )
    add_layer(path, "firep23_1", gpd.GeoDataFrame(wildfires, geometry=perimeters, crs=3310))
    fires = read_fires(path)
    assert (fires.month.tolist(), fires.year.tolist()) == ([8, 9, 0], [2020] * 3)
    assert (fires.cause.tolist(), fires.crs.to_epsg()) == (["natural", "unknown", "human"], 3310)
    with pytest.raises(InputError, match="3 filtered out: a prescribed burn"):
        read_fires(path, layer="rx")


@pytest.mark.parametrize("discovery_time", ["2020/08/01 00:00:00+00", 1596240000000, "8/1/2020 12:00:00 AM"])
def test_wfigs_has_local_months(discovery_time):
    columns = {"attr_FireDiscoveryDateTime": discovery_time, "attr_IncidentTypeCategory": ["WF", "RX", "CX"]}
    fires = load_fires(pd.DataFrame({**columns, "attr_IncidentSize": 100, "X": -120.5, "Y": 44.5}))
    assert (fires.table.month.tolist(), fires.table.date.tolist()) == ([7], [pd.Timestamp("2020-07-31")])
    assert (round(fires.table.hectares[0], 2), len(fires.ledger.filtered)) == (40.47, 2)


def test_nfdb_uses_hectares_and_optional_day():
    dates = {"REP_DATE": ["2018/06/03", None, "2018/06/03"], "YEAR": 2018, "MONTH": [6, 7, 6], "DAY": [3, 0, 3]}
    table = pd.DataFrame({**dates, "SIZE_HA": 2.4, "CAUSE": ["L", "H", "H-PB"], "LATITUDE": 51.7, "LONGITUDE": -115.5})
    fires = load_fires(table)
    assert fires.table[["month", "hectares", "cause"]].to_numpy().tolist() == [[6, 2.4, "natural"], [7, 2.4, "human"]]
    assert fires.span == (date(2018, 6, 3), date(2018, 7, 31))


@pytest.mark.parametrize("name", ["custom.parquet", "custom.geojson", "custom.fgb", "custom.csv", "custom.sqlite"])
def test_read_fires_result_round_trips_through_file(tmp_path, name):
    fires = read_fires(make_fpa_fod(5))
    path = tmp_path / name
    {".parquet": fires.to_parquet, ".csv": fires.to_csv}.get(path.suffix, fires.to_file)(path)
    reloaded = read_fires(path).sort_values("hectares", ascending=False, ignore_index=True)
    fires = fires.sort_values("hectares", ascending=False, ignore_index=True)
    pd.testing.assert_frame_equal(*(frame.to_wkt().round({"hectares": 6}).astype(str) for frame in (reloaded, fires)))


def test_files_with_different_schemas_and_crs_are_combined(tmp_path):
    custom = pd.DataFrame({"x": [1441442], "y": [1448430], "date": ["2010-07-01"], "size": [5]})
    custom.to_csv(tmp_path / "b.csv")
    write_table(make_fpa_fod(4), tmp_path / "a.sqlite")
    write_table(make_fpa_fod(6).drop(columns="FOD_ID"), tmp_path / "c.csv")
    fires = load_fires(tmp_path / "*", crs=5070, size_unit="ha")
    assert fires.table.hectares.round(2).tolist() == [40.47, 0.1, 1.21, 5]
    assert fires.table[["x", "y"]].iloc[3].tolist() == pytest.approx([-80, 35], abs=1e-4)
    assert (fires.ledger.read, fires.ledger.kept, fires.span[1]) == (7, 4, date(2010, 7, 1))


def test_describe_fires_infers_formats_from_sample(tmp_path):
    rows = "lon,lat,date,size\n" + "-120.5,38.5,01/02/2005,3\n" * 50_000 + "too,many,cells,to,be,read\n"
    (tmp_path / "custom.csv").write_text(rows)
    metadata = json.loads(json.dumps(describe_fires(tmp_path / "custom.csv")))
    assert (metadata["sampled"], metadata["crs"], metadata["columns"]["x"]) == (5000, "EPSG:4326", "lon")
    assert "fires.date_order" in metadata["problems"][0]
    assert describe_fires(tmp_path / "custom.csv", date_order="day-first")["sample_span"] == ["2005-02-01"] * 2


@pytest.mark.parametrize(
    ("name", "read", "kept"),
    [
        ("fpa_fod_2007.csv", 95_573, 95_573),
        ("fpa_fod_all_year_only.parquet", 1_858_384, 1_858_384),
        ("fpa_fod_california_2011_2015.csv", 31_579, 31_579),
        ("fpa_fod_julian_dates.csv", 5_000, 5_000),
        ("fpa_fod_over_500_acres.csv.gz", 17_396, 17_396),  # one FPA_ID is used for fires of 2009 and 2012
        ("fpa_fod_saved_from_r.csv", 1_116, 1_116),  # its FOD_IDs were rounded to six digits
        ("mtbs_yellowstone.gpkg", 61, 59),
        ("wfigs.csv", 884, 883),  # Cougar Creek, 2015, is there twice
    ],
)
@pytest.mark.slow
def test_real_records_have_expected_counts(real_data, name, read, kept):
    fires = load_fires(real_data / "fires" / name)
    assert (fires.ledger.read, len(fires.table), fires.ledger.invalid) == (read, kept, {})
