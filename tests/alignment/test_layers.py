"""Distance, density, terrain and classes from polygons, against answers found another way."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from layer_cases import align_source, edit_raster, make_grid
from numpy.testing import assert_allclose
from scipy.ndimage import sobel
from shapely import LineString, Point, box
from synthetic import generate_random_field, write_raster

from wildfire_gis import InputError, execution

GEOD = pyproj.Geod(ellps="WGS84")
LONLAT = "EPSG:4326"
UTM = {"crs": "EPSG:32611", "west": 500_000, "north": 4_000_000}  # on its meridian, where a metre is 0.9996 units
KM = make_grid(2, 3, 1000)


def make_features(*shapes, crs="EPSG:5070", **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def compute_centres(grid, crs=LONLAT):
    points = grid.centres(*np.mgrid[grid.extent.slices])
    return pyproj.Transformer.from_crs(grid.crs, crs, always_xy=True).transform(*points)


@pytest.mark.parametrize(
    "grid",
    [
        make_grid(5, 7, 0.5, west=-152, north=66, crs=LONLAT),
        make_grid(5, 7, 90_000, west=-16.9e6, north=9.8e6, crs="EPSG:3857"),
        make_grid(3, 8, 1, west=176, north=54, crs=LONLAT),
    ],
)
def test_distance_is_geodesic_and_sees_towns_off_grid(grid):
    towns = [(-147.7, 64.8), (-156.8, 71.3), (-151.2, 65.1), (-176.6, 51.9), (173.2, 52.8)]
    metadata, values = align_source(make_features(*map(Point, towns), crs=LONLAT), grid, kind="distance")
    lon, lat = compute_centres(grid)
    metres = [GEOD.inv(lon, lat, np.full_like(lon, x), np.full_like(lat, y))[2] for x, y in towns]
    assert metadata.units == "km"
    assert_allclose(values[0], np.min(metres, axis=0) / 1000, rtol=1e-5)


def test_distance_to_many_roads_agrees_with_shapely():
    random = np.random.default_rng(0)
    starts = random.uniform((495_000, 3_975_000), (525_000, 4_005_000), (700, 1, 2))
    roads = shapely.linestrings(starts + random.normal(0, 150, (700, 4, 2)).cumsum(axis=1))
    roads = [*roads, LineString([(400_000, 3_990_000), (600_000, 3_991_000)])]
    grid = make_grid(40, 40, 500, **UTM)
    with execution(tile=16):
        values = align_source(make_features(*roads, crs=grid.crs), grid, kind="distance")[1][0]
    expected = shapely.distance(shapely.points(*compute_centres(grid, grid.crs)), shapely.MultiLineString(roads))
    assert_allclose(values, expected / 0.9996 / 1000, atol=1e-4)


def test_distance_is_zero_inside_polygon_but_not_in_its_hole():
    town = box(500_000, 3_995_000, 505_000, 4_000_000) - box(502_000, 3_997_000, 503_000, 3_998_000)
    shapes = make_features(shapely.GeometryCollection([town, Point(507_500, 3_997_500)]), crs=UTM["crs"])
    values = align_source(shapes, make_grid(5, 8, 1000, **UTM), kind="distance")[1][0]
    assert_allclose(values[2], [0, 0, 0.5, 0, 0, 0.5, 1, 0], atol=1e-3)


def test_points_per_square_kilometre_of_ground_in_mercator():
    grid = make_grid(1, 2, 1000, north=5_622_021, crs="EPSG:3857")  # at 45 degrees north, half a square kilometre
    points = make_features(shapely.MultiPoint([(500, 5_621_500)] * 300), Point(-1, 5_621_500), crs=grid.crs)
    assert_allclose(align_source(points, grid, kind="density")[1][0], [[600, 0]], rtol=0.002)


def test_line_density_agrees_with_clipping():
    random = np.random.default_rng(1)
    roads = shapely.linestrings(random.uniform((497_000, 3_992_000), (508_000, 4_003_000), (30, 3, 2)))
    grid = make_grid(5, 5, 1000, **UTM)
    metadata, values = align_source(make_features(*roads, crs=grid.crs).to_crs(3310), grid, kind="density")
    x, y = compute_centres(grid, grid.crs)
    squares = box(x - 500, y - 500, x + 500, y + 500)
    assert metadata.units == "km per km²"
    assert_allclose(values[0], measure_clipped_lengths(squares, roads), atol=0.01)


def measure_clipped_lengths(squares, roads):
    return shapely.length(shapely.intersection(squares[..., None], roads)).sum(axis=-1) / 1000 * 0.9996


def test_overlapping_polygons_cover_ground_once():
    shapes = make_features(box(0, -1000, 500, 0), box(250, -1000, 750, 0), box(2000, -1100, 2100, -1000))
    assert_allclose(align_source(shapes, KM, kind="density")[1][0], [[0.75, 0, 0], [0, 0, 0.01]], atol=1e-6)


OWNERS = make_features(
    box(-9000, -1000, 1250, 0),
    box(1250, -1000, 2000, 0),
    box(0, -2000, 400, -1000),
    box(2000, -2000, 3000, -1000),
    Owner=["Federal", "Private", " federal ", None],
)


def group_by_label(metadata, values):
    return {label: band.tolist() for (label, _), band in zip(metadata.classes.values(), values.round(5), strict=True)}


def test_polygon_classes_are_exact_fractions():
    with execution(tile=2):
        metadata, values = align_source(OWNERS, KM, column="owner")
    assert group_by_label(metadata, values) == {
        "Federal": [[1, 0.25, 0], [0.4, 0, 0]],
        "Private": [[0, 0.75, 0], [0, 0, 0]],
        "No polygon": [[0, 0, 1], [0.6, 1, 1]],
    }
    metadata, largest = align_source(OWNERS, KM, column="Owner", kind="majority")
    assert [metadata.classes[code][0] for code in largest[0, 0]] == ["Federal", "Private", "No polygon"]


def test_label_has_one_code_in_every_region():
    first_classes = align_source(OWNERS, KM, column="Owner")[0].classes
    second_classes = align_source(
        make_features(box(0, -5, 5, 0), box(9, -5, 20, 0), Owner=["Army", "PRIVATE"]), KM, column="Owner"
    )[0].classes
    assert {first_classes[code][0] for code in first_classes.keys() & second_classes.keys()} == {
        "Private",
        "No polygon",
    }


def test_numbered_classes_keep_their_numbers_and_share_overlap():
    shapes = make_features(box(0, -1000, 500, 0), box(0, -1000, 500, 0), Code_18=["311", "312"])
    metadata, values = align_source(shapes, make_grid(1, 1, 1000), column="Code_18", legend="corine")
    assert metadata.bands[:2] == ("311 Broad-leaved forest", "312 Coniferous forest")
    assert values.ravel().tolist() == [0.25, 0.25, 0.5]


@pytest.mark.parametrize(
    ("shapes", "keys", "message"),
    [
        (OWNERS, {}, "needs a `kind`.*'distance' or 'density'"),
        (OWNERS, {"kind": "classes"}, "needs a `column`.*It has: Owner"),
        (OWNERS, {"column": "ownr"}, "Did you mean 'Owner'"),
        (OWNERS, {"kind": "terrain"}, "holds features, not a raster"),
        (OWNERS, {"kind": "distance", "column": "Owner"}, "take no `column`"),
        (OWNERS, {"kind": "distanse"}, "Did you mean 'distance'"),
        (OWNERS.assign(area=[0.5, 1, 2, 3]), {"column": "area"}, "holds 0.5"),
        (make_features(*[box(0, -9, 9, 0)] * 201, id=range(201)), {"column": "id"}, "201 distinct values"),
        (make_features(Point(1, -1), a=["x"]), {"column": "a"}, "polygons are needed"),
        (make_features(Point(1, -1), box(0, -9, 9, 0)), {"kind": "density"}, "points and polygons"),
        (make_features(Point(-1, -1)), {"kind": "density"}, "no points on the grid"),
        (make_features(Point(1, 1), crs=None), {"kind": "distance"}, "has no CRS"),
        (make_features(Point(5e5, 4e6), crs=LONLAT), {"kind": "distance"}, "no latitude"),
        (make_features(LineString([(0, 0), (1e15, 0)])), {"kind": "distance"}, "km long in all"),
    ],
)
def test_request_that_makes_no_sense_is_rejected(shapes, keys, message):
    with pytest.raises(InputError, match=message):
        align_source(shapes, KM, **keys)


@pytest.mark.parametrize(
    ("crs", "size"), [(LONLAT, 1 / 3600), ("EPSG:5070", 30), ("EPSG:3857", 30), ("EPSG:2227", 100)]
)
def test_plane_has_its_true_slope_and_aspect_in_any_projection(tmp_path, crs, size):
    west, north = pyproj.Transformer.from_crs(LONLAT, crs, always_xy=True).transform(-122, 38)
    location = {"crs": crs, "west": west, "north": north}
    east_m, north_m = compute_centres(
        make_grid(40, 40, size, **location), "+proj=aeqd +lon_0=-122 +lat_0=38 +datum=WGS84"
    )
    heights = 1000 + 0.3 * east_m + 0.4 * north_m
    heights[17, 12] = np.nan
    source = write_raster(tmp_path / "dem.tif", heights, size=size, **location)
    metadata, values = align_source(source, make_grid(2, 2, 20 * size, **location), kind="terrain")
    assert (metadata.bands, metadata.classes) == (("elevation", "slope", "northness", "eastness"), {})
    assert_allclose(values[0], np.nanmean(heights.reshape(2, 20, 2, 20), axis=(1, 3)), rtol=1e-5)
    assert_allclose(values[1:].T, np.broadcast_to([np.degrees(np.arctan(0.5)), -0.8, -0.6], (2, 2, 3)), rtol=1e-3)


@pytest.mark.parametrize(("units", "metres"), [("m", 1), ("ft", 0.3048)])
def test_ridges_are_steep_although_their_cells_are_level(tmp_path, units, metres):
    ridges = np.tile(30 * abs(np.arange(200) % 100 - 49.5), (100, 1)) / metres
    source = edit_raster(write_raster(tmp_path / "dem.tif", ridges, **UTM), units=[units])
    _, slope, northness, eastness = align_source(source, make_grid(1, 2, 3000, **UTM), kind="terrain")[1]
    assert_allclose(slope, 44.4, atol=0.1)  # 45 degrees, but for the crests
    assert_allclose([northness, eastness], 0, atol=1e-3)


def test_slope_is_horns(tmp_path):
    heights = 50 * generate_random_field((30, 30), seed=0)
    with execution(tile=8):
        slope = align_source(
            write_raster(tmp_path / "dem.tif", heights, **UTM), make_grid(30, 30, 30, **UTM), kind="terrain"
        )[1][1]
    rises = np.hypot(sobel(heights, 0), sobel(heights, 1)) / (8 * 30 / 0.9996)
    assert_allclose(slope[1:-1, 1:-1], np.degrees(np.arctan(rises))[1:-1, 1:-1], atol=1e-3)
