import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from wildfire_gis import Grid, InputError, grid_around
from wildfire_gis.alignment.region import compute_region_fractions
from wildfire_gis.geodesy import WGS84, parse_crs, transform_points
from wildfire_gis.grid import Tile

sizes = st.integers(1, 40)


@pytest.mark.parametrize(
    ("crs", "resolution", "cell"),
    [(4326, "10arcmin", 1 / 6), (4326, "30 arcsec", 1 / 120), (5070, "2km", 2000), (2229, "250m", 820.2083)],
)
def test_from_bounds_converts_resolution_to_crs_units(crs, resolution, cell):
    assert Grid.from_bounds((0, 0, 10, 10), crs=crs, resolution=resolution).cell_width == pytest.approx(cell)


@pytest.mark.parametrize(
    ("bounds", "crs", "resolution", "message"),
    [
        ((0, 0, 1, 1), 4326, "10m", "10arcmin"),
        ((0, 0, 1, 1), 4326, 1000, "in degrees"),
        ((0, 0, 9, 9), 5070, "30arcsec", "is projected"),
        ((0, 0, 9, 9), 5070, -1, "positive number"),
        ((0, 9, 9, 0), 5070, 1, "west, south, east, north"),
        ((24, -125, 50, -66), 4326, 1, "not degrees"),
        ((0, 0, 1e6, 1e6), 5070, 1, "limit is 250,000,000"),
        ((0, 0, 1, 1), "EPSG:99999", 1, "is not a CRS"),
    ],
)
def test_from_bounds_rejects_invalid_arguments(bounds, crs, resolution, message):
    with pytest.raises(InputError, match=message):
        Grid.from_bounds(bounds, crs=crs, resolution=resolution)


def test_from_bounds_snaps_outward():
    grid = Grid.from_bounds((-1500, 10, 2001, 2000), crs=5070, resolution="1km", snap=True)
    assert grid.bounds == (-2000, 0, 3000, 2000)


def test_grid_equality_ignores_rounding():
    exact = Grid.from_bounds((-125, 24, -66, 50), crs=4326, resolution="2.5arcmin")
    assert {exact} == {Grid.from_bounds((-125, 24, -66, 50), crs="OGC:CRS84", resolution=0.04166667)}
    assert exact != Grid.from_bounds((-124.99, 24, -65.99, 50), crs=4326, resolution="2.5arcmin")


def test_areas_sum_to_earth_area():
    grid = Grid.from_bounds((-180, -90, 180, 90), crs=4326, resolution=2)
    assert grid.areas(*np.indices(grid.shape)).sum() == pytest.approx(510_065_622, rel=1e-6)


@pytest.mark.parametrize("crs", [3857, 5070, 32611])
def test_areas_match_geodesic_areas(crs):
    x, y = transform_points(WGS84, parse_crs(crs), np.array([-115.0]), np.array([45.0]))
    grid = Grid.from_bounds((x[0], y[0], x[0] + 90_000, y[0] + 50_000), crs=crs, resolution="1km")
    west, south, east, north = grid.crop(Tile(20, 41, 1, 1)).bounds
    corners = transform_points(grid.crs, WGS84, [west, east, east, west], [south, south, north, north])
    expected = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*corners)[0] / 1e6
    assert grid.areas(np.array(20), np.array(41)) == pytest.approx(expected, rel=1e-4)


def test_locate_points_handles_boundaries_and_outside_points():
    grid = Grid.from_bounds((0, 0, 2, 2), crs=4326, resolution=1)
    x, y = np.array([[1, 1], [2, 0], [0, 2], [-0.5, 1.5], [1, np.nan]]).T
    assert grid.locate_points(x, y, WGS84).tolist() == [3, 3, 0, -1, -1]


def test_locate_points_crosses_antimeridian():
    grid = Grid.from_bounds((178, 50, -178, 51), crs=4326, resolution=1)
    assert grid.locate_points(np.array([179.5, -179.5]), np.array([50.5, 50.5]), WGS84).tolist() == [1, 2]


@given(st.integers(-50, 50), st.integers(-50, 50), sizes, sizes, sizes, sizes)
def test_tile_split_covers_each_cell_once(row, col, height, width, subtile_height, subtile_width):
    tile = Tile(row, col, height, width)
    cover_counts = np.zeros((height, width))
    for subtile in tile.split(subtile_height, subtile_width):
        cover_counts[subtile.get_slices_in(tile)] += 1
    assert (cover_counts == 1).all()


@given(sizes, sizes, st.floats(0.5, 5000))
def test_locate_points_inverts_centres(height, width, cell):
    grid = Grid(parse_crs(5070), -1234.5, 987.6, cell, cell, height, width)
    cells = np.arange(grid.size)
    assert (grid.locate_points(*grid.centres(*np.divmod(cells, width)), grid.crs) == cells).all()


@pytest.mark.parametrize(
    ("bounds", "crs", "resolution", "snap", "tolerance"),
    [
        ((-180, -90, 180, 90), 4326, 4, True, 1e-6),
        ((-180, -90, 180, 90), 4326, 7, True, 1e-6),
        ((-180, -90, 180, 90), 4326, 7, False, 1e-6),
        ((-18.1e6, -9.1e6, 18.1e6, 9.1e6), "ESRI:54009", "500km", True, 1e-3),
        ((-20.1e6, -10.1e6, 20.1e6, 10.1e6), "ESRI:54008", "1000km", True, 3e-3),
    ],
)
def test_areas_exclude_parts_off_earth(bounds, crs, resolution, snap, tolerance):
    grid = Grid.from_bounds(bounds, crs=crs, resolution=resolution, snap=snap)
    areas = grid.areas(*np.indices(grid.shape))
    assert (areas > 0).all()
    assert areas.sum() == pytest.approx(510_065_622, rel=tolerance)


def test_areas_are_constant_in_polar_equal_area_crs():
    grid = Grid.from_bounds((-250e3, -250e3, 250e3, 250e3), crs=6931, resolution="100km")
    np.testing.assert_allclose(grid.areas(*np.indices(grid.shape)), 10_000, rtol=1e-4)


@pytest.mark.parametrize(("crs", "resolution"), [(3413, "100km"), (6931, "100km"), (4326, 1)])
def test_grid_around_conserves_polar_region_area(crs, resolution):
    ring = shapely.box(-9e5, -8e5, 7e5, 1e6).difference(shapely.box(2e5, 2e5, 4e5, 4e5))
    region = gpd.GeoDataFrame(geometry=[ring], crs=6931)
    grid = grid_around(region, crs=crs, resolution=resolution)
    area = (compute_region_fractions(region, grid) * grid.areas(*np.indices(grid.shape))).sum()
    assert area == pytest.approx(ring.area / 1e6, rel=3e-3)


def test_grid_around_point_has_one_cell():
    assert grid_around(gpd.GeoSeries([shapely.Point(150, 250)], crs=5070), crs=5070, resolution=100).shape == (1, 1)
