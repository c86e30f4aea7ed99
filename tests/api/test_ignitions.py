import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import synthetic
from affine import Affine
from synthetic import run_cli, write_raster

from wildfire_gis import DataWarning, Grid, InputError, execution, export_ignitions
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.writers.maps import build_map_metadata
from wildfire_gis.zonal import fuel_grid

GRID = Grid.from_bounds((0, 2_000_000, 10_000, 2_008_000), crs="EPSG:5070", resolution="1km")  # 8 x 10 cells
PROVENANCE = {"model": "boosted", "region_digest": None}


def write_map(directory, fires, grid=GRID, name="expected_fires"):
    write_geotiff(directory / f"maps/{name}.tif", grid, build_map_metadata(name, MONTHS, PROVENANCE), fires)
    return directory


def write_fuel(path, codes, west=GRID.west, north=GRID.north, size=100, **profile):
    return write_raster(path, np.asarray(codes, "int16"), west=west, north=north, size=size, nodata=-9999, **profile)


def read_band(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1).astype(float)


def sum_by_cell(values):
    return values.reshape(8, 10, 10, 10).sum(axis=(1, 3))


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(fuel_grid, "TILE_SHAPE", (48, 75))


@pytest.fixture
def fires(tmp_path):
    values = np.random.default_rng(0).gamma(0.5, 0.1, (12, *GRID.shape)).astype("float32")
    write_map(tmp_path, values)
    return values


@pytest.fixture
def codes():
    values = np.random.default_rng(1).choice([91, 98, 102, 165], (80, 100))
    values[:10, :10] = 98  # a cell without burnable fuel
    return values


@pytest.mark.parametrize("suffix", [".tif", ".asc"])
def test_each_cell_total_is_shared_among_its_burnable_pixels(tmp_path, fires, codes, suffix):
    codes[10:15, :10] = -9999  # half of a cell
    fuel = write_fuel(tmp_path / "fuel.tif", codes)
    for _ in range(2):  # an earlier result is replaced
        result = export_ignitions(tmp_path, tmp_path / f"ignitions{suffix}", like=fuel, months="Jun-Nov")
    values = read_band(result.path)
    season = fires[5:11].sum(axis=0)
    assert (result.fires_without_fuel, result.fires_on_nodata) == pytest.approx((season[0, 0], season[1, 0] / 2))
    season[:2, 0] *= [0, 0.5]
    np.testing.assert_allclose(sum_by_cell(values), season, rtol=1e-5)
    np.testing.assert_array_equal(values > 0, codes > 100)
    assert values.min() == 0
    with rasterio.open(result.path) as dataset, rasterio.open(fuel) as expected:
        assert (dataset.transform, dataset.shape, dataset.count) == (expected.transform, expected.shape, 1)
        assert pyproj.CRS(dataset.crs).equals(expected.crs)


@pytest.mark.filterwarnings("ignore:.*outside the map")
@pytest.mark.parametrize("seed", range(8))
def test_allocation_conserves_total(tmp_path, fires, seed):
    random = np.random.default_rng(seed)
    crs, metres_per_unit = [(5070, 1), (26914, 1), (4326, 1e5), (2276, 0.3048)][seed % 4]
    centre = pyproj.Transformer.from_crs(5070, crs, always_xy=True).transform(5000, 2_004_000)
    size = random.uniform(150, 400) / metres_per_unit
    rotation = Affine.rotation(random.choice([0, 20]))
    transform = Affine.translation(*centre) @ rotation @ Affine.scale(size, random.choice([-1, 1]) * size)
    codes = random.choice([98, 102, -9999], (130, 140), p=[0.75, 0.15, 0.1])
    fuel = write_fuel(
        tmp_path / "fuel.tif", codes, crs=f"EPSG:{crs}", transform=transform @ Affine.translation(-70, -65)
    )
    result = export_ignitions(tmp_path, tmp_path / "ignitions.tif", like=fuel)
    values = read_band(result.path)
    assert values.sum() == pytest.approx(result.placed_fires, rel=1e-6)
    assert result.placed_fires + result.unplaced_fires == pytest.approx(fires.sum(), rel=1e-5)
    assert not values[codes != 102].any()
    with rasterio.open(fuel) as expected, rasterio.open(result.path) as dataset:
        assert dataset.transform == expected.transform


@pytest.mark.parametrize("size", [30, 900])
def test_pixel_positions_match_exact_transformation(tmp_path, size):
    path = write_fuel(tmp_path / "fuel.tif", np.ones((70, 90)), 7e5, 4.5e6, size, crs="EPSG:26914")
    fuel = fuel_grid.FuelGrid.open(path, "none")
    grid = Grid.from_bounds((-100, 38, -94, 42), crs=4326, resolution=0.01)
    rows, cols = np.indices((70, 90)) + 0.5
    lon, lat = pyproj.Transformer.from_crs(26914, 4326, always_xy=True).transform(
        7e5 + cols * size, 4.5e6 - rows * size
    )
    expected = [(42 - lat) * 100, (lon + 100) * 100]
    np.testing.assert_allclose(fuel.compute_positions(fuel.raster.extent, grid), expected, atol=0.01 * size / 1100)


def test_partly_covered_cell_is_not_concentrated(tmp_path):
    write_map(tmp_path, np.ones((12, *GRID.shape)))
    fuel = write_fuel(tmp_path / "fbfm40.tif", np.full((23, 31), 102), west=900, north=GRID.north - 800)
    result = export_ignitions(tmp_path, tmp_path / "ignitions.tif", like=fuel, months=7)
    np.testing.assert_allclose(read_band(result.path), 0.01, rtol=1e-5)


def test_fuel_outside_map_is_zero_and_reported(tmp_path, fires):
    fuel = write_fuel(tmp_path / "fbfm40.tif", np.full((10, 40), 102), west=-1000)
    with pytest.warns(DataWarning, match="25% of the burnable pixels"):
        result = export_ignitions(tmp_path, tmp_path / "ignitions.tif", like=fuel, normalize=True)
    values = read_band(result.path)
    assert (values[:, :10].max(), values.max()) == (0, 1)
    assert result.placed_fires == pytest.approx(fires[:, 0, :3].sum())


def test_simulation_distribution_and_seed(tmp_path, fires, codes):
    fuel = write_fuel(tmp_path / "fuel.tif", codes)
    options = {"like": fuel, "months": "Dec-Jan", "years": 20_000}
    for name, threads, seed in [("a.csv", 2, 0), ("b.csv", 1, 0), ("c.csv", 2, 1)]:
        with execution(threads=threads), pytest.warns(DataWarning, match="Poisson"):
            export_ignitions(tmp_path, tmp_path / name, **options, seed=seed)
    text = (tmp_path / "a.csv").read_text()
    assert text.startswith("year,month,x,y,row,col\n")
    assert text == (tmp_path / "b.csv").read_text() != (tmp_path / "c.csv").read_text()
    table = pd.read_csv(tmp_path / "a.csv")
    assert (codes[table.row, table.col] > 100).all()
    assert (table.x == table.col * 100 + 50).all()
    assert (table.y == GRID.north - table.row * 100 - 50).all()
    assert (table.year * 12 + table.month % 12).is_monotonic_increasing
    counts = np.zeros((12, *codes.shape))
    np.add.at(counts, (table.month - 1, table.row, table.col), 1)
    fires[:, 0, 0] = 0
    for band in (11, 0):
        expected = 20_000 * fires[band]
        assert (np.abs(sum_by_cell(counts[band]) - expected) <= 4.5 * np.sqrt(expected) + 1).all()
    assert (counts.sum(axis=0)[codes > 100] > 0).mean() > 0.95


def test_yearly_variance_matches_record(tmp_path):
    multipliers = np.array([0.5, 1.5, 1, 0.6, 1.4, 0.7, 1.8, 0.5, 1, 1])
    grid = synthetic.GRID
    record = synthetic.draw_fires(multipliers[:, None, None, None] * np.full((12, *grid.shape), 0.02))
    stack = synthetic.make_stack(tmp_path, record, unobserved=[{"years": [2003, 2003]}])
    write_map(tmp_path, np.full((12, *grid.shape), 0.02), grid)
    fuel = synthetic.write_on_grid(tmp_path / "fbfm13.tif", np.ones(grid.shape, "uint8"))
    result = export_ignitions(tmp_path, tmp_path / "a.csv", like=fuel, months="6-9", years=3000, stack=stack)
    totals = pd.read_csv(result.path).groupby("year").size()
    observed = stack.fires.query("6 <= month <= 9").groupby("year").size()
    assert len(observed) == 9
    assert totals.mean() == pytest.approx(96, rel=0.03)
    assert totals.std() / totals.mean() == pytest.approx(observed.std() / observed.mean(), rel=0.05)


@pytest.mark.filterwarnings("ignore:.*Poisson")
@pytest.mark.parametrize("rate", [1e-9, 0.1])
def test_command_simulates_outlook_months_with_their_notes(tmp_path, codes, rate):
    months = tuple(str(month) for month in pd.period_range("2012-01", "2013-01", freq="M"))
    provenance = {**PROVENANCE, "outlook": {"notes": [""] * 12 + ["No skill."]}}
    metadata = RasterMetadata(months, "expected", "Outlook", "fires", provenance=provenance)
    write_geotiff(tmp_path / "outlook/expected_fires.tif", GRID, metadata, np.full((13, *GRID.shape), rate))
    fuel = write_fuel(tmp_path / "fuel.tif", codes)
    arguments = ["ignitions", tmp_path / "outlook", tmp_path / "a.gpkg", "--like", fuel, "--years", 5]
    assert "more than one season" in run_cli(*arguments).stderr
    result = run_cli(*arguments, "--months", "2012-12:2013-01")
    assert "2013-01: No skill." in result.stdout
    points = gpd.read_file(tmp_path / "a.gpkg")
    assert set(points.month) == ({12, 1} if rate == 0.1 else set())
    assert points.crs == GRID.crs


@pytest.mark.parametrize(
    ("destination", "options", "message"),
    [
        ("a.csv", {}, "with --years"),
        ("a.tif", {"years": 5}, "with --years"),
        ("a.csv", {"years": 0}, "from 1 to"),
        ("a.csv", {"years": 5, "seed": -1}, "seed is -1"),
        ("a.csv", {"years": 5, "normalize": True}, "Omit one"),
        ("a.csv", {"years": 9_000_000}, "the limit is"),
        ("a.tif", {"non_burnable": "water"}, "whole numbers"),
        ("a.tif", {"non_burnable": [91, 98, 102, 165]}, "no burnable pixel"),
        ("fuel.tif", {"overwrite": True}, "is an input"),
    ],
)
def test_invalid_arguments_are_rejected(tmp_path, fires, codes, destination, options, message):
    fuel = write_fuel(tmp_path / "fuel.tif", codes)
    with pytest.raises(InputError, match=message):
        export_ignitions(tmp_path, tmp_path / destination, like=fuel, **options)
    np.testing.assert_array_equal(read_band(fuel), codes)
    assert not list(tmp_path.glob("a.*"))


@pytest.mark.parametrize(
    ("values", "profile", "message"),
    [
        ([[2, 101], [102, 31]], {}, "non-burnable codes are unknown"),  # Canadian fuel types
        ([[98, 102]], {"size": 2000}, "larger than the map's cells"),
        ([[98, 102]], {"west": 1e6}, "touches no mapped cell"),
        ([[98, 102]], {"transform": Affine(30, 0, 0, 0, -20, GRID.north)}, "square, north-up"),
        ([[[98]], [[102]]], {}, "2 bands"),
    ],
)
def test_unsuitable_fuel_grid_is_rejected(tmp_path, fires, values, profile, message):
    with pytest.raises(InputError, match=message):
        export_ignitions(tmp_path, tmp_path / "a.asc", like=write_fuel(tmp_path / "fuel.tif", values, **profile))


def test_burned_area_map_is_rejected(tmp_path, codes):
    write_map(tmp_path, np.ones((12, *GRID.shape)), name="burned_area")
    with pytest.raises(InputError, match="hectares, not ignitions"):
        export_ignitions(tmp_path, tmp_path / "a.tif", like=write_fuel(tmp_path / "fuel.tif", codes))


def test_fuel_band_of_landscape_without_crs_is_read(tmp_path, fires, codes):
    path = write_fuel(tmp_path / "landscape.tif", [np.full_like(codes, 1500), codes], crs=None)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ["Elevation", "Fuel models"]
    result = export_ignitions(tmp_path, tmp_path / "a.tif", like=path, source_crs="EPSG:5070")
    np.testing.assert_array_equal(read_band(result.path) > 0, codes > 100)
