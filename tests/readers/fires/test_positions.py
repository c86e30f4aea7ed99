"""Coordinates, geometries and their CRS."""

import struct

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from fire_cases import make_colocated_table, make_points, make_table

from wildfire_gis import read_fires
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.vectors import read_polygons, read_vector


@pytest.mark.parametrize(
    ("longitude", "latitude"),
    [
        ("7°45'00\"W", "40°30'00\"N"),
        ("W 7° 45.0'", "N 40° 30.0'"),
        ("-7 45 00", "40 30 00"),
        ("-7:45:00", "40:30:00,0"),
        ("7º45\u203200\u2033 w", "40º30\u201900\u201d n"),
        ("7.75°W", "40.5 N"),
        ("7d45'W", "40d30'N"),
    ],
)
def test_sexagesimal_coordinates_are_parsed(tmp_path, longitude, latitude):
    make_table(2, lon=[longitude, "-0°30'"], lat=[latitude, "1.5"]).to_csv(tmp_path / "a.csv", index=False)
    assert load_fires(tmp_path / "a.csv").table[["x", "y"]].to_numpy().tolist() == [[-7.75, 40.5], [-0.5, 1.5]]


def test_hemisphere_letters_reveal_swapped_columns():
    table = make_table(1, lon="40°30'N", lat="7°45'W")
    with pytest.raises(InputError, match=r"swapped.*fires\.columns"):
        load_fires(table)
    assert load_fires(table, columns={"x": "lat", "y": "lon"}).table.x.tolist() == [-7.75]


def test_each_point_of_multi_point_counts_and_multi_polygon_counts_once():
    points = shapely.points(np.linspace(-120, -119.9995, 5), 38)
    squares = [shapely.box(-119, 38, -118.9, 38.1), shapely.box(-118, 38, -117.9, 38.1)]
    geometries = [shapely.MultiPoint(points[:2]), shapely.MultiPoint(points[2:]), shapely.MultiPolygon(squares)]
    geometries += [shapely.GeometryCollection(list(points[:2])), shapely.GeometryCollection([points[0], *squares])]
    features = gpd.GeoDataFrame({"fire_id": list("abcde"), "date": "2005-02-02"}, geometry=geometries, crs=4326)
    assert [len(read_fires(features[index : index + 1])) for index in range(5)] == [2, 3, 1, 2, 1]
    assert len(read_fires(pd.concat([features, features]))) == 9
    assert read_vector(features[3:]).geom_type.tolist() == ["MultiPoint", "MultiPoint", "MultiPolygon"]
    collection = gpd.GeoSeries([shapely.GeometryCollection(squares)], crs=4326)
    assert read_polygons(collection).geometry[0].area == pytest.approx(0.02)


def test_curved_perimeter_is_one_fire(tmp_path):
    circular_string = struct.pack("<BII6d", 1, 8, 3, -120, 38, -119.9, 38, -120, 38)
    curve_polygon = struct.pack("<BII", 1, 10, 1) + circular_string
    table = pa.table({"date": ["2005-02-02"], "geom": [curve_polygon]})
    pyogrio.write_arrow(table, tmp_path / "a.gpkg", geometry_name="geom", geometry_type="Unknown", crs="EPSG:4326")
    assert read_fires(tmp_path / "a.gpkg").geometry.x.tolist() == pytest.approx([-119.95], abs=0.01)


@pytest.mark.parametrize(("true_crs", "stated_crs"), [(5070, 4326), (4326, 5070)])
def test_crs_option_corrects_only_implausible_stated_crs(true_crs, stated_crs):
    points = make_points(3).to_crs(true_crs)
    mislabeled = points.set_crs(stated_crs, allow_override=True)
    with pytest.raises(InputError, match=r"fires\.crs"):
        read_fires(mislabeled)
    assert read_fires(mislabeled, crs=true_crs).crs.to_epsg() == true_crs
    assert read_fires(points, crs=stated_crs).crs.to_epsg() == true_crs


def test_invalid_positions_are_counted():
    fires = load_fires(make_colocated_table(8, lon=[0, -999, "?", *[239.5] * 5], lat=[0, *[38.5] * 7]))
    assert (fires.ledger.invalid, set(fires.table.x)) == ({"no valid position": 3}, {-120.5})


@pytest.mark.parametrize(("longitude", "latitude"), [(-120.5, 38.5), (-80, 35), (147.5, -36.5)])
def test_swapped_coordinates_error_names_option(longitude, latitude):
    swapped = make_colocated_table(lon=latitude, lat=longitude)
    with pytest.raises(InputError, match=r'swapped.* fires\.columns = { x = "lat", y = "lon" }'):
        load_fires(swapped)
    assert load_fires(swapped, columns={"x": "lat", "y": "lon"}).table.x[0] == longitude


def test_longitude_is_first_in_every_crs():
    point = read_fires(make_colocated_table(lon=-80, lat=35), crs="EPSG:4269").to_crs(5070).geometry[0]
    assert (point.x, point.y) == pytest.approx((1441442, 1448430), abs=2)


def test_crs_must_match_coordinate_range():
    projected = make_colocated_table(lon=1441442, lat=1448430)
    points = gpd.GeoDataFrame(projected[["date"]], geometry=gpd.points_from_xy(projected.lon, projected.lat))
    for source in (projected, points):
        with pytest.raises(InputError, match=r"not degrees, and it states no CRS\. Set fires\.crs"):
            load_fires(source)
        assert load_fires(source, crs=5070).crs.to_epsg() == 5070
    with pytest.raises(InputError, match="all whole numbers"):
        load_fires(pd.DataFrame({"X": range(1, 30), "Y": 5, "year": 2005}))
    with pytest.raises(InputError, match="look like degrees"):
        load_fires(make_colocated_table(), crs=5070)
