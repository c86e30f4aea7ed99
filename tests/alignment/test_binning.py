"""Sharing pixels and polygons among cells by area, against exactextract and shapely."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from synthetic import generate_random_field, write_raster

from wildfire_gis import Grid, align, execution
from wildfire_gis.alignment.polygons import compute_coverage
from wildfire_gis.geodesy import parse_crs, transform_points
from wildfire_gis.grid import Tile

WEST, NORTH = -2_100_000, 2_000_000


def write_land_cover(path, size=600, **profile):
    codes = np.array([41, 42, 52, 81], dtype="uint8")[
        np.digitize(generate_random_field((size, size), 0, 2), [-0.7, 0, 0.7])
    ]
    codes[:40, :90] = 0
    return write_raster(path, codes, west=WEST, north=NORTH, nodata=0, **profile)


def make_central_grid(path, crs, resolution, cells):
    """Return a square of cells in the middle of a raster."""
    with rasterio.open(path) as source:
        x, y = transform_points(
            parse_crs(source.crs), parse_crs(crs), *source.xy(source.height // 2, source.width // 2)
        )
    cell = Grid.from_bounds((0, 0, 1, 1), crs=crs, resolution=resolution).cell_width
    half_width = cell * cells / 2
    return Grid.from_bounds(
        (x - half_width, y - half_width, x + half_width, y + half_width), crs=crs, resolution=resolution
    )


def compute_fractions(path, grid):
    stack = align({"cover": {"path": path, "kind": "classes"}}, grid=grid, region="bounds")
    return dict(zip(stack.layers["cover"].classes, stack.read("cover").reshape(-1, grid.size), strict=True))


def compute_max_error(path, grid):
    exact_extract = pytest.importorskip("exactextract").exact_extract
    boxes = [shapely.box(*grid.crop(tile).bounds) for tile in grid.extent.split(1, 1)]
    cells = gpd.GeoDataFrame(geometry=shapely.segmentize(boxes, grid.cell_width / 8), crs=grid.crs)
    actual = compute_fractions(path, grid)
    with rasterio.open(path) as source:
        exact = exact_extract(source, cells.to_crs(source.crs), ["unique", "frac"], output="pandas")
    expected = [dict(zip(codes, parts, strict=True)) for codes, parts in zip(exact.unique, exact.frac, strict=True)]
    assert set(actual) == set().union(*expected)
    return max(np.abs(np.nan_to_num(actual[code]) - [cell.get(code, 0) for cell in expected]).max() for code in actual)


@pytest.mark.parametrize(
    ("crs", "resolution", "cells", "tolerance"),
    [
        (4326, "2arcmin", 3, 0.002),
        (3310, "3km", 4, 0.002),
        (5070, "3070m", 4, 0.0001),
        (3310, "90m", 20, 0.02),
        (4326, "4arcsec", 20, 0.02),
        (32619, "100m", 20, 0.02),  # turned by about 45 degrees
        (3310, "20m", 20, 0.05),
    ],
)
def test_class_fractions_agree_with_exactextract(tmp_path, crs, resolution, cells, tolerance):
    path = write_land_cover(tmp_path / "cover.tif")
    assert compute_max_error(path, make_central_grid(path, crs, resolution, cells)) < tolerance


@pytest.mark.parametrize(
    ("name", "crs", "resolution", "cells", "tolerance"),
    [
        ("nlcd2011_100m_socal_nevada.tif", 4326, "10arcmin", 8, 0.002),
        ("nlcd2011_100m_socal_nevada.tif", 3310, "300m", 30, 0.02),
        ("nlcd_2021_land_cover_l48_20230630.tif", 3310, "3km", 4, 0.002),
        ("nlcd2011_zion.tif", 4326, "4arcsec", 30, 0.02),
    ],
)
def test_real_nlcd_fractions_agree_with_exactextract(real_data, name, crs, resolution, cells, tolerance):
    path = real_data / "landcover" / name
    assert compute_max_error(path, make_central_grid(path, crs, resolution, cells)) < tolerance


@pytest.mark.parametrize("metres", [1, 7, 29, 30, 31, 45, 200])
@pytest.mark.parametrize("crs", [5070, 3310])
def test_no_ratio_leaves_holes_or_invents_class(tmp_path, crs, metres):
    path = write_land_cover(tmp_path / "cover.tif")
    fractions = compute_fractions(path, make_central_grid(path, crs, metres, 30))
    assert set(fractions) <= {41, 42, 52, 81}
    np.testing.assert_allclose(sum(fractions.values()), 1, atol=1e-6)


@pytest.mark.parametrize("profile", [{}, {"tiled": True, "blockxsize": 64, "blockysize": 64}])
@pytest.mark.parametrize("resolution", ["30arcsec", "2arcsec"])
def test_no_layer_depends_on_tiles_or_threads(tmp_path, profile, resolution):
    cover = write_land_cover(tmp_path / "cover.tif", **profile)
    height = write_raster(
        tmp_path / "height.tif", generate_random_field((90, 90), 1), west=WEST, north=NORTH, size=200, **profile
    )
    layers = {"cover": {"path": cover, "kind": "classes"}, "height": height}
    results = []
    for options in ({"threads": 1}, {"threads": 3, "tile": 37}):
        with execution(**options):
            stack = align(layers, grid=make_central_grid(cover, 4326, resolution, 40), region="bounds")
        results.append(np.concatenate([stack.read(name) for name in layers]))
    assert not np.isnan(results[0]).all()
    np.testing.assert_array_equal(*results)


def test_source_on_grids_lattice_comes_through_unchanged(tmp_path):
    values = generate_random_field((48, 72), 3)
    values[10:20, 30:33] = np.nan
    # The cell size is rounded, as it is in real files.
    path = write_raster(tmp_path / "tavg.tif", values, crs="EPSG:4326", west=-120, north=40, size=0.04166667)
    grid = Grid.from_bounds((-119, 38, -117, 40), crs=4326, resolution="2.5arcmin")
    np.testing.assert_array_equal(align({"tavg": path}, grid=grid, region="bounds").read("tavg")[0], values[:, 24:])


@given(st.lists(st.tuples(st.floats(-3, 12), st.floats(-3, 9)), min_size=3, max_size=9))
def test_polygon_coverage_equals_shapelys_intersection(points):
    polygon = shapely.make_valid(shapely.Polygon(np.round(points, 3)), method="structure", keep_collapsed=False)
    polygon = polygon.difference(shapely.Point(4, 3).buffer(1.3))
    rows, cols = np.mgrid[1:7, 2:10]
    expected = shapely.area(shapely.intersection(shapely.box(cols, rows, cols + 1, rows + 1), polygon))
    np.testing.assert_allclose(compute_coverage(polygon, Tile(1, 2, 6, 8)), expected, atol=1e-5)
