"""Common silent errors in raster processing, each checked against a known result."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from affine import Affine
from layer_cases import align_source, edit_raster, make_grid, read_all_bands, write_bil
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import Resampling
from synthetic import write_raster

from wildfire_gis import Grid, InputError, convert, execution

NAN = np.nan
LONLAT = {"crs": "EPSG:4326"}


@pytest.fixture
def warp(tmp_path):
    """Write values as a raster, convert it, and return the first band."""

    def convert_values(values, grid, method, *, dtype=None, nodata_out=None, **profile):
        source = write_raster(tmp_path / "source.tif", np.asarray(values, dtype=dtype), **profile)
        conversion = convert(source, tmp_path / "out.tif", like=grid, method=method, nodata=nodata_out, overwrite=True)
        return read_all_bands(conversion.path)[0]

    return convert_values


@pytest.mark.parametrize(("method", "allowed"), [(None, {41}), ("majority", {41}), ("nearest", {41, 81})])
def test_averaged_overviews_are_ignored(tmp_path, method, allowed):
    source = write_raster(tmp_path / "a.tif", np.tile(np.uint8([[41, 41], [41, 81]]), (256, 256)))
    with rasterio.open(source, "r+") as dataset:
        dataset.build_overviews([2, 4], Resampling.average)
    conversion = convert(source, tmp_path / "b.tif", resolution=120, method=method)
    assert set(np.unique(read_all_bands(conversion))) <= allowed


@pytest.mark.parametrize("angle", [15, 45])
def test_mean_of_rotated_raster_uses_covered_pixels(warp, angle):
    cos = np.cos(np.radians(angle))
    sin = np.sin(np.radians(angle))
    transform = Affine(cos, sin, 50 - 100 * (cos + sin), sin, -cos, -50 - 100 * (sin - cos))
    row_offsets, col_offsets = np.mgrid[:200, :200] - 99.5
    inside = (abs(cos * col_offsets + sin * row_offsets) < 50) & (abs(sin * col_offsets - cos * row_offsets) < 50)
    assert warp(inside, make_grid(1, 1, 100), "mean", dtype="uint8", transform=transform) == pytest.approx(1, abs=0.012)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_large_reduction_keeps_values_in_their_column(warp):
    row = np.zeros((1, 10_000))
    row[0, 10:200] = 1
    assert_allclose(warp(row, make_grid(1, 10, 1000), "mean", size=1), [[0.19] + [0] * 9], atol=1e-6)


@pytest.mark.parametrize("method", ["mean", "majority", "bilinear", "nearest", "sum"])
def test_no_data_appears_beyond_edge(warp, method):
    result = warp(np.full((3, 3), 7), make_grid(14, 14, 100), method, dtype="uint8", west=403, north=-403, size=198)
    assert np.isfinite(result).sum() == np.isfinite(result[4:10, 4:10]).sum() == 36


@pytest.mark.parametrize("tile", [None, 37])
def test_nearest_takes_pixel_under_exact_centre(warp, tile):
    numbers = np.arange(360 * 1200, dtype="int32").reshape(360, 1200) + 2**25  # too large for float32
    grid = make_grid(100, 600, 1000, west=-1_000_000, north=2_000_000)
    with execution(tile=tile):
        result = warp(numbers, grid, "nearest", west=-109, north=42, size=1 / 120, **LONLAT)
    lon, lat = pyproj.Transformer.from_crs(5070, 4326, always_xy=True).transform(*grid.centres(*np.mgrid[:100, :600]))
    assert_array_equal(result, numbers[((42 - lat) * 120).astype(int), ((lon + 109) * 120).astype(int)])


@pytest.mark.parametrize("method", ["mean", "majority", "bilinear", "nearest"])
def test_uncovered_cell_is_missing_and_not_zero(warp, method):
    assert_array_equal(warp(np.full((2, 2), 10), make_grid(1, 2, 60), method, dtype="uint8"), [[10, NAN]])


@pytest.mark.parametrize("method", ["mean", "nearest", "majority"])
def test_nodata_is_translated(warp, tmp_path, method):
    warp([[10, 10], [10, -32768]], make_grid(2, 2, 30), method, dtype="int16", nodata=-32768, nodata_out=0)
    with rasterio.open(tmp_path / "out.tif") as dataset:
        assert (dataset.nodata, dataset.read(1).tolist()) == (0, [[10, 10], [10, 0]])


@pytest.mark.parametrize("method", ["mean", "nearest", "bilinear"])
def test_true_zero_stays_valid_beside_missing_cell(warp, method):
    assert_array_equal(warp([[0, 100]], make_grid(1, 3, 30), method, dtype="int16"), [[0, 100, NAN]])


@pytest.mark.parametrize("method", ["mean", "nearest", "majority", "bilinear"])
def test_south_up_file_is_turned_north_up(tmp_path, method):
    source = write_raster(tmp_path / "a.tif", np.uint8([[1, 1], [2, 2]]), transform=Affine(1, 0, 0, 0, 1, 10))
    conversion = convert(source, tmp_path / "b.tif", method=method)
    assert conversion.grid.bounds == (0, 10, 2, 12)
    assert_array_equal(read_all_bands(conversion)[0], [[2, 2], [1, 1]])


def test_area_or_point_tag_does_not_shift_pixels(tmp_path):
    values = np.random.default_rng(0).random((6, 6)).astype("float32")
    source = write_raster(tmp_path / "point.tif", values)
    with rasterio.open(source, "r+") as dataset:
        dataset.update_tags(AREA_OR_POINT="Point")
        dataset.transform = Affine(30, 0, 0, 0, -30, 0)
    assert_allclose(align_source(source, make_grid(6, 6, 30))[1][0], values, atol=1e-6)


@pytest.mark.parametrize("method", ["mean", "nearest", "majority"])
@pytest.mark.parametrize("west", [-180, 0])
def test_resampling_is_continuous_across_antimeridian(warp, method, west):
    longitudes = (west + (np.arange(3600) + 0.5) / 10 + 180) % 360 - 180
    world = np.tile(np.where(longitudes < 0, 1, 2), (100, 1))
    x, y = pyproj.Transformer.from_crs(4326, 3338, always_xy=True).transform(180, 52.5)
    grid = make_grid(1, 2, 20_000, west=x - 20_000, north=y + 10_000, crs="EPSG:3338")
    result = warp(world, grid, method, dtype="uint8", west=west, north=58, size=0.1, **LONLAT)
    # The meridian is rotated by 22 degrees here, so 5% of each cell is on its other side.
    assert_allclose(result, [[1.949, 1.051]] if method == "mean" else [[2, 1]], atol=0.005)


def test_resampling_accepts_longitudes_to_360(warp):
    grid = make_grid(1, 2, 1, west=-120, north=40, **LONLAT)
    for method in ("mean", "nearest", "bilinear"):
        assert_array_equal(warp([[1.5, 2.5]], grid, method, west=240, north=40, size=1, **LONLAT), [[1.5, 2.5]])


def test_antimeridian_source_keeps_regional_bounds(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.full((10, 30), 0.5), crs=3338, west=-1.9e6, north=7e5, size=1e4)
    west, _, east, _ = convert(source, tmp_path / "b.tif", resolution=0.1, **LONLAT).grid.bounds
    assert 175 < west < 180 < east < 185


@pytest.mark.parametrize("background", [0, 127, 250, 255])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_nlcd_background_is_not_cover(tmp_path, background, dtype):
    source = write_raster(tmp_path / "clip.tif", np.array([[background] * 2, [background, 42]], dtype))
    metadata, fractions = align_source(source, make_grid(1, 1, 60))
    assert (metadata.bands, fractions.item()) == (("42 Evergreen Forest",), 1)
    assert align_source(source, make_grid(1, 1, 60), kind="majority")[1].item() == 42


def test_mercator_cell_has_its_ground_area():
    y = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform(0, 45)[1]
    grid = make_grid(1, 1, 1000, north=y + 500, crs="EPSG:3857")
    assert grid.areas(np.array([0]), np.array([0])) == pytest.approx(0.5, rel=0.002)


@pytest.mark.parametrize(
    ("dtype", "sentinel"),
    [
        ("int16", -32768),
        ("int16", -9999),
        ("uint16", 65535),
        ("int32", -(2**31)),
        *(("float32", number) for number in (-9999, -999, -3.4e38, 9.96921e36, 1e20, NAN, np.inf, -np.inf)),
        ("float64", -1.7e308),
        ("float64", -999),
    ],
)
def test_untagged_sentinel_is_not_averaged_in(warp, dtype, sentinel):
    assert warp([[10, 10], [10, sentinel]], make_grid(1, 1, 60), "mean", dtype=dtype).item() == 10


def test_sentinel_is_masked_despite_other_nodata_tag(warp):
    assert warp([[10, NAN], [10, -9999]], make_grid(1, 1, 60), "mean", dtype="float32", nodata=NAN).item() == 10


def test_bil_without_sign_is_read_as_signed(tmp_path):
    grid = make_grid(1, 4, 1, north=10, **LONLAT)
    metadata, values = align_source(write_bil(tmp_path / "tmin1.bil", [[-10, 231, -9999, 5]]), grid)
    assert metadata.units == "°C"
    assert_allclose(values[0], [[-1, 23.1, NAN, 0.5]], rtol=1e-6)

    # Under another name it keeps its sign, but nothing says that it is in tenths.
    other = write_bil(tmp_path / "cold.bil", [[-10, 231, -9999, 5]])
    other.with_suffix(".prj").write_text(pyproj.CRS(4326).to_wkt("WKT1_ESRI"))
    assert_array_equal(align_source(other, grid)[1][0], [[-10, 231, NAN, 5]])


@pytest.mark.parametrize("method", ["mean", "nearest", "bilinear"])
def test_scale_and_offset_are_applied_exactly_once(tmp_path, method):
    source = edit_raster(write_raster(tmp_path / "a.tif", np.uint16([[2931]])), scales=[0.1], offsets=[-273.15])
    twice = convert(convert(source, tmp_path / "b.tif", method=method), tmp_path / "c.tif")
    assert read_all_bands(twice).item() == pytest.approx(19.95)
    with rasterio.open(twice.path) as dataset:
        assert (dataset.scales, dataset.offsets) == ((1,), (0,))


def test_empty_month_error_names_month(tmp_path):
    for month in range(1, 13):
        write_raster(tmp_path / "prec" / f"{month}.tif", np.full((2, 2), -1.0 if month == 7 else 5), nodata=-1)
    with pytest.raises(InputError, match="no data on the grid for Jul"):
        convert(tmp_path / "prec", tmp_path / "out.tif")
    assert not (tmp_path / "out.tif").exists()


def test_mean_of_mask_is_not_rounded(warp):
    assert warp([[0, 0], [0, 1]], make_grid(1, 1, 60), "mean", dtype="uint8").item() == 0.25


def test_bilinear_preserves_nodata_boundary(warp):
    result = warp([[4.0, NAN]], make_grid(1, 20, 3), "bilinear")
    assert_array_equal(result, [[4] * 15 + [NAN] * 5])


@pytest.mark.parametrize("codes", [[[81, 41]], [[41, 81]]])
def test_tie_does_not_depend_on_pixel_order(warp, codes):
    assert warp(codes, make_grid(1, 1, 60), "majority", dtype="uint8").item() == 41


def test_mean_is_independent_of_thread_count(warp):
    values = np.random.default_rng(1).random((300, 300))
    grid = make_grid(40, 40, 210)
    results = []
    for settings in (nullcontext(), execution(threads=4, tile=32)):
        with settings:
            results.append(warp(values, grid, "mean", compress="deflate"))
    assert_allclose(*results, rtol=1e-6)


def test_overwrite_removes_stale_sidecar(warp, tmp_path):
    warp([[1.5]], make_grid(1, 1, 30), "mean")
    (tmp_path / "out.tif.aux.xml").write_text(
        "<PAMDataset><GeoTransform>9,1,0,9,0,-1</GeoTransform>"
        '<PAMRasterBand band="1"><NoDataValue>42</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    assert warp([[42.0]], make_grid(1, 1, 30), "mean").item() == 42
    with rasterio.open(tmp_path / "out.tif") as dataset:
        assert dataset.transform == Affine(30, 0, 0, 0, -30, 0)


def count_points(tmp_path, longitudes, latitudes, grid):
    table = pd.DataFrame({"longitude": longitudes, "latitude": latitudes, "date": "2020-07-01"})
    conversion = convert(table, tmp_path / "counts.tif", like=grid)
    return read_all_bands(conversion)[0], conversion.ledger


def test_point_outside_is_dropped_and_counted(tmp_path):
    counts, ledger = count_points(tmp_path, [-0.5, 0.5, 0.5], [1.5, 2.5, 0.5], make_grid(2, 2, 1, north=2, **LONLAT))
    assert (counts.tolist(), ledger.filtered) == ([[0, 0], [1, 0]], {"outside the grid": 2})


def test_counts_do_not_collapse_or_overflow(tmp_path):
    counts, ledger = count_points(tmp_path, [1.5] * 300, [1.5] * 300, make_grid(2, 2, 1, north=2, **LONLAT))
    assert counts[0, 1] == counts.sum() == ledger.kept == 300


def test_points_on_outer_edges_are_kept(tmp_path):
    counts, _ = count_points(tmp_path, [12, 10, 11], [10, 12, 11], make_grid(2, 2, 1, west=10, north=12, **LONLAT))
    assert counts.tolist() == [[1, 0], [0, 2]]


def test_count_uses_longitude_latitude_axis_order(tmp_path):
    grid = Grid.from_bounds((1_441_000, 1_448_000, 1_442_000, 1_449_000), crs="EPSG:5070", resolution=1000)
    assert count_points(tmp_path, [-80.0], [35.0], grid)[0].item() == 1
