"""Selection of tables in files, directories and zips, and refusal of truncated files."""

import json
import shutil
import zipfile

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from fire_cases import make_points, make_table

from wildfire_gis import read_fires
from wildfire_gis.errors import DataWarning, InputError
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.vectors import read_vector

# Writing the fixtures truncates names and changes types, as it does for users.
pytestmark = pytest.mark.filterwarnings("ignore:(Column names longer|Normalized|Field .* created as)")

RECORDS = [
    {"lon": -120.5, "lat": 38.5, "date": "2005-02-02", "tags": ["a"]},
    {"lon": -121, "lat": 38, "date": "2005-02-03"},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"count": 2, "results": [{"attributes": record} for record in RECORDS]})),
        ("a.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_json_records_are_read(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8-sig")
    assert read_fires(tmp_path / name).geometry.x.tolist() == [-120.5, -121]


@pytest.mark.parametrize(
    "text", ["lon,lat,date\n-120.5,38.5,2005-01-01", "name;lon;lat;date\nOak;-120,5;38,5;1 Jan 2005\n"]
)
def test_file_with_one_record_is_read(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    fires = read_fires(tmp_path / "a.csv")
    assert (fires.geometry.x.tolist(), fires.date.tolist()) == ([-120.5], [pd.Timestamp("2005-01-01")])


@pytest.mark.parametrize("workbook_name", ["NFDB_point_stats.xlsx", "totals.xlsx"])
def test_zip_skips_ancillary_files(tmp_path, workbook_name):
    directory = tmp_path / "download"
    directory.mkdir()
    make_table().to_csv(directory / "points.txt", index=False)
    (directory / "_variable_descriptions.csv").write_bytes(b"Variable,Description\nlon,\x81 east, or west\n")
    (directory / "package.json").write_text('{"title": "Fires"}')
    gpd.GeoDataFrame(geometry=[shapely.box(-122, 38, -119, 39)], crs=4326).to_file(directory / "outline.shp")
    with pd.ExcelWriter(directory / workbook_name) as workbook:
        for name in ("by year", "by cause"):
            pd.DataFrame({"year": [2005], "fires": [4]}).to_excel(workbook, sheet_name=name, index=False)
    with pytest.warns(DataWarning, match="is left out: it has no (dates|positions)"):
        assert load_fires(shutil.make_archive(tmp_path / "a", "zip", directory)).ledger.read == 4


def test_directory_does_not_lose_zipped_or_renamed_files(tmp_path):
    make_table().to_csv(tmp_path / "2005.csv", index=False)
    with zipfile.ZipFile(tmp_path / "2006.zip", "w") as archive:
        archive.writestr("2006.csv", make_table(date="2006-05-05").to_csv(index=False))
    assert len(read_fires(tmp_path)) == 8
    make_table().rename(columns={"lon": "east"}).to_csv(tmp_path / "2007.csv", index=False)
    with pytest.raises(InputError, match=r"2007\.csv has no known column of longitude"):
        read_fires(tmp_path)


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("suffix", [".shp", ".shx", ".dbf"])
def test_truncated_shapefile_is_refused(tmp_path, suffix, is_zipped):
    directory = tmp_path / "points"
    directory.mkdir()
    make_points(300).to_file(directory / "a.shp")
    component = directory / f"a{suffix}"
    component.write_bytes(component.read_bytes()[: int(0.6 * component.stat().st_size)])
    source = shutil.make_archive(tmp_path / "a", "zip", directory) if is_zipped else directory / "a.shp"
    for read in (read_fires, read_vector):
        with pytest.raises(InputError, match=r"a\.shp.* (corrupt|truncated)"):
            read(source)


@pytest.mark.parametrize("suffix", [".fgb", ".geojson", ".gml"])
def test_truncated_vector_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    make_points(300).to_file(path)
    path.write_bytes(path.read_bytes()[: int(0.8 * path.stat().st_size)])
    for read in (read_fires, read_vector):
        with pytest.raises(InputError, match=r"corrupt|truncated"):
            read(path)
