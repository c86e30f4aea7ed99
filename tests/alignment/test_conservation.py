"""Invariants of resampling across CRS pairs, rotations and ratios of cell size."""

import numpy as np
import pytest
from affine import Affine
from layer_cases import read_all_bands
from numpy.testing import assert_allclose
from synthetic import write_raster

from wildfire_gis import Grid, convert
from wildfire_gis.geodesy import WGS84, parse_crs, transform_points

# A longitude, a latitude, and CRSs that are valid there.
SITES = [
    (-119.0, 37.0, [4326, 5070, 26911, 3310, 3857, 32619]),
    (179.99, 52.0, [4326, 3338, 32601, 3832]),
    (20.0, 68.0, [4326, 3035, 32634, 3413, 3857]),
    (147.0, -36.0, [4326, 3577, 32755, "ESRI:54009"]),
]
CODES = np.uint8([11, 42, 71, 90])


class RandomCase:
    """A source and a grid: the CRSs, the rotation, the row order and the ratio depend on the seed."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        lon, lat, candidates = SITES[seed % len(SITES)]
        self.crs, self.target_crs = (
            parse_crs(candidates[index]) for index in self.rng.integers(len(candidates), size=2)
        )
        ratio = [0.01, 100, 1][seed] if seed < 3 else 10 ** self.rng.uniform(-2, 2)
        pixel_metres = self.rng.choice([30, 250, 1000])
        self.side = int(np.clip(12 * ratio, 2, 150))
        self.resolution = pixel_metres * ratio / (111_000 if self.target_crs.is_geographic else 1)
        pixel = pixel_metres / (111_000 if self.crs.is_geographic else 1)
        x, y = transform_points(WGS84, self.crs, lon, lat)
        angle = np.radians(self.rng.choice([0, self.rng.uniform(0, 360)]))
        cos, sin = pixel * np.cos(angle), pixel * np.sin(angle)
        row_sign = self.rng.choice([-1, -1, 1])
        self.transform = Affine(cos, -row_sign * sin, float(x), sin, row_sign * cos, float(y))

    def convert(self, directory, values, method, **profile):
        source = write_raster(directory / "a.tif", values, crs=self.crs.to_wkt(), transform=self.transform, **profile)
        destination = directory / f"{method}.tif"
        return read_all_bands(
            convert(source, destination, crs=self.target_crs, resolution=self.resolution, method=method)
        )


@pytest.mark.parametrize("seed", range(24))
def test_resampling_invariants(tmp_path, seed):
    case = RandomCase(seed)
    shape = (case.side, case.side)
    is_missing = case.rng.random(shape) < 0.2
    is_missing[0, 0] = False
    totals = np.where(is_missing, np.nan, case.rng.gamma(0.5, size=shape)).astype("float32")
    assert np.nansum(case.convert(tmp_path, totals, "sum")) == pytest.approx(np.nansum(totals), rel=1e-3)

    means = case.convert(tmp_path, np.where(is_missing, np.nan, 7.25).astype("float32"), "mean")
    assert_allclose(means[~np.isnan(means)], 7.25, rtol=1e-6)

    codes = np.where(is_missing, 0, case.rng.choice(CODES, shape)).astype("uint8")
    fraction_sums = case.convert(tmp_path, codes, "fractions", nodata=0).sum(axis=0)
    assert_allclose(fraction_sums[~np.isnan(fraction_sums)], 1, atol=1e-5)
    majority = case.convert(tmp_path, codes, "majority", nodata=0)
    assert set(majority[~np.isnan(majority)]) <= set(codes[~is_missing])


@pytest.mark.parametrize("resolution", ["4km", "1km", "150m"])
def test_sum_spreads_uniform_total_uniformly(tmp_path, resolution):
    source = write_raster(tmp_path / "a.tif", np.ones((10, 10), "float32"), west=-2e6, north=1.9e6, size=4000)
    result = convert(source, tmp_path / "b.tif", crs="EPSG:26911", resolution=resolution, method="sum")
    totals = read_all_bands(result)[0]
    assert np.nansum(totals) == pytest.approx(100, rel=1e-5)
    rows, cols = np.mgrid[tuple(slice(side // 3, 2 * side // 3) for side in totals.shape)]
    assert_allclose(totals[rows, cols], result.grid.areas(rows, cols) / 16, rtol=2e-3)


WORLD = {"crs": "EPSG:4326", "west": -180, "north": 90, "size": 5}
PACIFIC_WORLD = {"crs": "EPSG:4326", "west": -2.5, "north": 90, "size": 5}
CENTRED_ON_POLE = {**PACIFIC_WORLD, "north": 92.5}
ARCTIC = {"crs": "EPSG:3413", "west": -1.81e6, "north": 0.93e6, "size": 50_000}
DATE_LINE = {"crs": "EPSG:3832", "west": 2e6, "north": 5e6, "size": 50_000}
MERCATOR = {"crs": "EPSG:3857", "west": -20037508.34, "north": 10018754.17, "size": 20037508.34 / 36}


@pytest.mark.parametrize(
    ("source", "crs", "resolution"),
    [
        (WORLD, 4326, 7),
        (WORLD, 4326, 4),
        (WORLD, "ESRI:54009", "500km"),
        (WORLD, 6933, "300km"),
        (PACIFIC_WORLD, 4326, 7),
        (PACIFIC_WORLD, 4269, 3),
        (CENTRED_ON_POLE, 4326, 10),
        (CENTRED_ON_POLE, 4326, 2),
        (CENTRED_ON_POLE, 6933, "500km"),
        (PACIFIC_WORLD, "ESRI:54009", "500km"),
        (PACIFIC_WORLD, 8857, "400km"),
        (ARCTIC, 4326, 1),
        (ARCTIC, 6931, "40km"),
        (DATE_LINE, 4326, 1),
        (DATE_LINE, 3857, "100km"),
        (MERCATOR, 4326, 3),
        (MERCATOR, 3832, "700km"),
    ],
)
def test_sum_is_conserved_across_seams_and_poles(tmp_path, source, crs, resolution):
    totals = np.random.default_rng(0).gamma(2, size=(36, 72)).astype("float32")
    path = write_raster(tmp_path / "a.tif", totals, **source)
    result = convert(path, tmp_path / "b.tif", crs=crs, resolution=resolution, method="sum")
    assert np.nansum(read_all_bands(result)) == pytest.approx(totals.sum(), rel=1e-4)


def test_sum_from_elliptical_world_map(tmp_path):
    world = write_raster(tmp_path / "a.tif", np.ones((36, 72), "float32"), **WORLD)
    mollweide = convert(world, tmp_path / "b.tif", crs="ESRI:54009", resolution="500km", method="sum")
    result = convert(mollweide, tmp_path / "c.tif", crs=4326, resolution=5, method="sum")
    assert result.grid.bounds == (-180, -90, 180, 90)
    assert np.nansum(read_all_bands(result)) == pytest.approx(36 * 72, rel=1e-3)


def test_total_at_date_line_stays_there(tmp_path):
    totals = np.zeros((36, 72), "float32")
    totals[17, 36] = 10  # 177.5 E to 177.5 W
    path = write_raster(tmp_path / "a.tif", totals, **PACIFIC_WORLD)
    columns = np.nansum(
        read_all_bands(convert(path, tmp_path / "b.tif", crs=6933, resolution="500km", method="sum"))[0], 0
    )
    assert_allclose([columns[:2].sum(), columns[-2:].sum()], 5, rtol=0.01)


def test_sum_keeps_only_part_inside_bounds(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.float32([[8, np.nan], [4, 2]]), size=100)
    result = convert(path, tmp_path / "b.tif", bounds=(25, -150, 175, 0), resolution=150, method="sum")
    assert read_all_bands(result).item() == pytest.approx(8 * 0.75 + 4 * 0.375 + 2 * 0.375)


def test_pixels_are_weighted_by_ground_area(tmp_path):
    cell = Grid.from_bounds((0, 0, 60, 60), crs=4326, resolution=60)
    south, north = Grid.from_bounds((0, 0, 60, 60), crs=4326, resolution=30).areas(np.array([1, 0]), np.array(0))
    halves = np.repeat([[1], [0]], 30, axis=0).repeat(60, axis=1)
    location = {"crs": "EPSG:4326", "north": 60, "size": 1}
    values = write_raster(tmp_path / "a.tif", halves.astype("float32"), **location)
    codes = write_raster(tmp_path / "b.tif", CODES[halves], **location)
    expected = north / (north + south)
    assert read_all_bands(convert(values, tmp_path / "c.tif", like=cell, method="mean")).item() == pytest.approx(
        expected, 1e-4
    )
    fractions = read_all_bands(convert(codes, tmp_path / "d.tif", like=cell, method="fractions"))
    assert_allclose(fractions.ravel(), [1 - expected, expected], rtol=1e-4)


def test_large_pixel_is_shared_by_ground_area(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.float32([[100]]), crs="EPSG:4326", west=10, north=70, size=10)
    result = convert(path, tmp_path / "b.tif", resolution=2, method="sum")
    areas = result.grid.areas(*np.indices(result.grid.shape))
    assert_allclose(read_all_bands(result)[0], 100 * areas / areas.sum(), rtol=2e-3)


@pytest.mark.parametrize(("crs", "resolution"), [(6931, "150km"), (3413, "400km")])
def test_sum_onto_polar_grid(tmp_path, crs, resolution):
    path = write_raster(tmp_path / "a.tif", np.ones((6, 72), "float32"), **PACIFIC_WORLD)
    result = convert(path, tmp_path / "b.tif", crs=crs, resolution=resolution, method="sum")
    assert np.nansum(read_all_bands(result)) == pytest.approx(6 * 72, rel=1e-4)
