"""Property: info, convert, read_fires and align find the same fires, in every schema and format."""

import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from wildfire_gis import Grid, align, convert, read_fires
from wildfire_gis.api.info import describe_source

pytestmark = pytest.mark.filterwarnings("ignore:(Column names longer|Normalized|Field .* created as|Several features)")

GRID = Grid.from_bounds((-121, 38, -120, 39), crs="EPSG:4326", resolution=0.25)
# The names of x, y, date, size, id and type, and the date format.
SCHEMAS = {
    "generic": ("lon", "lat", "date", "acres", "fire_id", "type", "%d %b %Y"),
    "EFFIS": ("x", "y", "FIREDATE", "AREA_HA", "id", "type", "%Y-%m-%d %H:%M:%S"),
    "MTBS": ("BurnBndLon", "BurnBndLat", "Ig_Date", "BurnBndAc", "Event_ID", "Incid_Type", "%Y/%m/%d"),
    "WFIGS": ("X", "Y", "FireDiscoveryDateTime", "IncidentSize", "IrwinID", "IncidentTypeCategory", "%m/%d/%Y 20:00"),
}
FORMATS = ["csv", "json", "xlsx", "parquet", "sqlite", "zip", "points.gpkg", "perimeters.shp", "perimeters.geojson"]
FIRE_COUNT = 80


def draw_records(rng):
    """Return FIRE_COUNT true fires, and records that add duplicates, prescribed burns and invalid rows to them."""
    cells = rng.integers(0, 4, (2, FIRE_COUNT))
    fires = pd.DataFrame(
        {
            "x": -121 + 0.25 * (cells[0] + 0.5),
            "y": 39 - 0.25 * (cells[1] + 0.5),
            "date": pd.Timestamp("2011-01-01") + pd.to_timedelta(rng.permutation(FIRE_COUNT) * 13, unit="D"),
            "size": rng.uniform(1, 100, FIRE_COUNT).round(1),
            "id": rng.integers(1, 6, FIRE_COUNT),  # reused at the same position in other months
            "type": "WF",
        }
    )
    extra = [
        fires.sample(6, random_state=rng),
        fires.sample(5, random_state=rng).assign(id=99, type="RX"),
        fires.sample(2, random_state=rng).assign(id=98, date=pd.NaT),
    ]
    return fires, pd.concat([fires, *extra]).sample(frac=1, random_state=rng, ignore_index=True)


def write_records(records, schema, path):
    *names, date_format = SCHEMAS[schema]
    table = records.assign(date=records.date.dt.strftime(date_format)).set_axis(names, axis=1)
    points = gpd.points_from_xy(records.x, records.y, crs=4326)
    match path.suffix:
        case ".csv":
            table.to_csv(path, index=False, sep=";", decimal=",")
        case ".json":
            table.to_json(path, orient="records")
        case ".xlsx":
            table.to_excel(path, index=False)
        case ".parquet":
            table.to_parquet(path)
        case ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                table.to_sql("records", database, index=False)
        case ".zip":
            directory = path.with_suffix("")
            directory.mkdir()
            table[:40].to_csv(directory / "a.csv", index=False)
            table[40:].to_csv(directory / "b.csv", index=False)
            shutil.make_archive(directory, "zip", directory)
        case _:
            geometry = points.to_crs(3310).buffer(500) if "perimeters" in path.name else points
            gpd.GeoDataFrame(table.drop(columns=names[:2]), geometry=geometry).to_file(path)


def count_by_cell(x, y):
    return np.histogram2d(-y, x, bins=4, range=[(-39, -38), (-121, -120)])[0]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "file_format"), list(enumerate(FORMATS * 2)))
def test_entry_points_agree(tmp_path, seed, file_format):
    fires, records = draw_records(np.random.default_rng(seed))
    path = tmp_path / f"fires.{file_format}"
    write_records(records, list(SCHEMAS)[seed % len(SCHEMAS)], path)
    expected = count_by_cell(fires.x, fires.y)

    frame = read_fires(path).to_crs(4326)
    np.testing.assert_array_equal(count_by_cell(frame.geometry.x, frame.geometry.y), expected)
    assert sorted(frame.date) == sorted(fires.date)

    metadata = describe_source(path)
    assert (metadata["holds"], metadata["records"], metadata["fires"]) == ("fires", len(records), FIRE_COUNT)

    converted = convert(path, tmp_path / "counts.tif", like=GRID)
    with rasterio.open(converted.path) as dataset:
        np.testing.assert_array_equal(dataset.read(1), expected)

    layer = {"path": converted.path, "kind": "continuous"}
    stack = align({"counts": layer}, grid=GRID, region="bounds", fires=path, output=tmp_path / "aligned")
    with rasterio.open(tmp_path / "aligned" / "fires.tif") as dataset:
        np.testing.assert_array_equal(dataset.read(masked=True).sum(axis=0), expected)
    for ledger in (converted.ledger, stack.ledger):
        assert (ledger.filtered, ledger.invalid) == (metadata["filtered"], metadata["invalid"])
