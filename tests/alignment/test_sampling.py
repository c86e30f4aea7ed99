import numpy as np
import pytest
import rasterio
import shapely
from rasterio.warp import Resampling, reproject

from tests.synthetic import generate_random_field, write_raster
from wildfire_gis import Grid, execution
from wildfire_gis.alignment import classes, sampling
from wildfire_gis.alignment.continuous import resample_raster
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.positions import PositionLattice, transform_exactly
from wildfire_gis.readers.rasters.load import read_raster

WEST, NORTH = -2_000_000, 1_800_000


def collect_tiles(tiled):
    metadata = tiled.metadata
    values = np.full((len(metadata.bands), *tiled.grid.shape), metadata.nodata, metadata.dtype)
    for tile, tile_values in tiled.tiles:
        values[:, *tile.slices] = tile_values
    return values


def write_source(tmp_path, values, **profile):
    return read_raster(write_raster(tmp_path / "source.tif", values, west=WEST, north=NORTH, size=100, **profile))


def make_field(size=60):
    values = generate_random_field((size, size), 1).astype("float32")
    values[20:26, 30:41] = np.nan
    return values


def make_grid(raster, resolution, crs=32611):
    """Return a rotated grid that extends beyond `raster`."""
    bounds = rasterio.transform.array_bounds(*raster.shape, raster.transform)
    return Grid.from_bounds(rasterio.warp.transform_bounds(raster.crs, crs, *bounds), crs=crs, resolution=resolution)


@pytest.mark.parametrize(
    ("source_crs", "source_corner", "pixel_size", "crs", "bounds", "resolution"),
    [
        (5070, (WEST, NORTH), 30, 32611, (3e5, 4e6, 3.3e5, 4.03e6), 100),
        (5070, (WEST, NORTH), 30, 4326, (-125, 25, -65, 50), 0.2),
        (5070, (WEST, NORTH), 30, 5070, (WEST, NORTH - 9000, WEST + 9000, NORTH), 60),  # centres on pixel edges
        (4326, (-180, 90), 1, 3413, (-3e6, -3e6, 3e6, 3e6), 20_000),  # a pole and the seam
        (4326, (-180, 90), 1, "ESRI:54009", (-19e6, -1e7, 19e6, 1e7), 100_000),  # the edge of the Earth
    ],
)
def test_interpolated_positions_match_exact_ones(
    tmp_path, source_crs, source_corner, pixel_size, crs, bounds, resolution
):
    west, north = source_corner
    values = np.ones((180, 360), "float32")
    path = write_raster(tmp_path / "a.tif", values, crs=f"EPSG:{source_crs}", west=west, north=north, size=pixel_size)
    grid = Grid.from_bounds(bounds, crs=crs, resolution=resolution)
    mapping = PixelMapping(read_raster(path), grid)
    expected = transform_exactly(mapping, *np.mgrid[grid.extent.slices], "pixel")
    pixels = PositionLattice.build(mapping, grid.extent, "pixel").interpolate(grid.extent)
    centres = PositionLattice.build(mapping, grid.extent, "centre").interpolate(grid.extent)
    np.testing.assert_array_equal(np.floor(pixels), np.floor(expected))
    np.testing.assert_allclose(centres, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("resolution", [25, 100, 700])
def test_compiled_nearest_equals_exact_nearest(tmp_path, monkeypatch, resolution):
    raster = write_source(tmp_path, make_field())
    grid = make_grid(raster, resolution)
    expected = collect_tiles(resample_raster(raster, grid, "nearest"))
    monkeypatch.setattr(sampling, "MAX_UNCOMPILED_CELLS", 0)
    monkeypatch.setattr(sampling, "MAX_WINDOW_VALUES", 900)
    np.testing.assert_array_equal(collect_tiles(resample_raster(raster, grid, "nearest")), expected)


@pytest.mark.parametrize("method", ["bilinear", "cubic"])
def test_interpolation_agrees_with_gdal(tmp_path, method):
    values = make_field()
    raster = write_source(tmp_path, values)
    grid = make_grid(raster, 30)
    expected = np.full(grid.shape, np.nan, "float32")
    source = {"src_transform": raster.transform, "src_crs": raster.crs, "src_nodata": np.nan}
    target = {"dst_transform": grid.transform, "dst_crs": grid.crs, "dst_nodata": np.nan}
    reproject(values, expected, **source, **target, resampling=Resampling[method], tolerance=0)
    actual = collect_tiles(resample_raster(raster, grid, method))[0]
    has_data = ~np.isnan(expected)
    assert np.quantile(np.abs(actual - expected)[has_data], 0.99) < 2e-3
    assert np.isnan(actual[~has_data]).mean() > 0.9


@pytest.mark.parametrize("resolution", [40, 100, 260, 900])
def test_mean_min_and_max_agree_with_polygon_intersections(tmp_path, resolution):
    values = make_field(45)
    raster = write_source(tmp_path, np.stack([values, -2 * values]))
    grid = make_grid(raster, resolution)
    rows, cols = np.random.default_rng(0).integers(grid.shape, size=(40, 2)).T
    corners = PixelMapping(raster, grid).to_source(rows[:, None] + [0, 0, 1, 1], cols[:, None] + [0, 1, 1, 0])
    pixel_rows, pixel_cols = np.nonzero(~np.isnan(values))
    pixels = shapely.box(pixel_rows, pixel_cols, pixel_rows + 1, pixel_cols + 1)
    cells = shapely.polygons(np.moveaxis(corners, 0, 2))
    areas = shapely.area(shapely.intersection(cells[:, None], pixels))
    valid_values = values[pixel_rows, pixel_cols]
    mean, minimum, maximum = (
        collect_tiles(resample_raster(raster, grid, method))[:, rows, cols] for method in ("mean", "min", "max")
    )
    assert np.isnan([mean, minimum, maximum])[..., ~areas.any(axis=1)].all()
    is_covered = areas.sum(axis=1) > 0.1
    expected = areas[is_covered] @ valid_values / areas[is_covered].sum(axis=1)
    np.testing.assert_allclose(mean[:, is_covered], [expected, -2 * expected], atol=5e-3)
    # A pixel whose overlap is thinner than the tolerance may or may not count.
    lower, upper = (np.where(areas > limit, valid_values, -np.inf).max(axis=1) for limit in (2e-3, 0))
    assert ((lower <= maximum[0]) & (maximum[0] <= upper))[is_covered].all()
    np.testing.assert_array_equal(minimum[1], -2 * maximum[0])


@pytest.mark.parametrize("method", ["mean", "sum", "max", "bilinear", "cubic", "nearest"])
@pytest.mark.parametrize("resolution", [45, 800])
def test_bands_and_tiles_do_not_affect_each_other(tmp_path, method, resolution):
    values = make_field()
    raster = write_source(tmp_path, values)
    grid = make_grid(raster, resolution)
    expected = collect_tiles(resample_raster(raster, grid, method))[0]
    series = write_source(tmp_path, np.stack([np.roll(values, step, axis=0) for step in range(-2, 3)]))
    with execution(threads=3, tile=37):
        actual = collect_tiles(resample_raster(series, grid, method))
    np.testing.assert_array_equal(actual[2], expected)


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 0), ("uint8", None), ("int16", -9999)])
@pytest.mark.parametrize(("crs", "resolution"), [(32611, 30), (32611, 100), (32611, 350), (5070, 200), (5070, 100)])
def test_majority_is_class_of_largest_fraction(tmp_path, crs, resolution, dtype, nodata):
    codes = np.random.default_rng(0).choice([11, 41, 42, 52], (20, 60)).repeat(3, axis=0).astype(dtype)
    codes[:9, :25] = nodata or 0
    raster = write_source(tmp_path, codes, nodata=nodata)
    grid = make_grid(raster, resolution, crs)
    expected = classes.compute_majority_class(classes.measure_raster_classes(raster, grid, legend="nlcd"))
    actual = classes.resample_classes(raster, grid, legend="nlcd")
    assert actual.metadata == expected.metadata
    is_different = collect_tiles(actual) != collect_tiles(expected)
    # On a rotated grid, the two methods round near ties and slivers differently.
    assert is_different.mean() <= (0 if crs == 5070 else 0.002)
