import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from layer_cases import edit_raster, make_grid, read_all_bands
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import Resampling
from rasterio.features import geometry_mask
from rasterio.warp import reproject
from synthetic import GRID, draw_fires, run_cli, run_cli_json, write_raster

from wildfire_gis import InputError, convert
from wildfire_gis.geotiff import RasterMetadata, read_metadata, write_geotiff
from wildfire_gis.time_axis import MONTHS

VALUES = np.random.default_rng(0).uniform(0.01, 0.3, (24, 6, 8)).astype(np.float32)
DATES = [f"{year}-{month:02}" for year in (2011, 2012) for month in range(1, 13)]
SOURCE_GRID = make_grid(6, 8, 30)
TRIANGLE = shapely.Polygon([(40, -35), (200, -50), (100, -140)])


def write_series(path, units="mm", names=DATES):
    values = VALUES[: len(names)]
    return edit_raster(write_raster(path, values), descriptions=names, units=[units] * len(names))


def write_map(path, quantity, units, **metadata):
    write_geotiff(path, SOURCE_GRID, RasterMetadata(MONTHS, quantity, "Map", units, **metadata), VALUES[:12])
    return path


def build_polygons(geometry=TRIANGLE):
    return gpd.GeoDataFrame(geometry=[geometry], crs=5070)


def compute_block_means(values):
    return values.reshape(-1, 3, 2, 4, 2).mean(axis=(2, 4))


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "rain.tif")


@pytest.mark.parametrize(
    ("options", "indices"),
    [
        ({"bands": 3}, [2]),
        ({"bands": "5, 1-2"}, [4, 0, 1]),
        ({"bands": ["2012-01", 2]}, [12, 1]),
        ({"bands": "2011-12:2012-02"}, [11, 12, 13]),
        ({"months": "Dec-Jan"}, [0, 11, 12, 23]),
        ({"bands": "13-24", "months": [7]}, [18]),
    ],
)
def test_bands_and_months_select_bands(series, tmp_path, options, indices):
    result = convert(series, tmp_path / "a.tif", **options)
    assert result.bands == tuple(DATES[index] for index in indices)
    assert_array_equal(read_all_bands(result), VALUES[indices])


def test_month_of_integer_climatology_is_averaged(tmp_path):
    source = write_raster(tmp_path / "a.tif", (VALUES[:12] * 20).astype(np.int16))
    assert convert(source, tmp_path / "b.tif", months="Jul", resolution=60).method == "mean"


def test_selected_bands_keep_their_classes_and_outlook_notes(tmp_path):
    cover = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 52], [81, 81]]))
    fractions = convert(cover, tmp_path / "a.tif", method="fractions", resolution=60)
    assert list(read_metadata(convert(fractions, tmp_path / "b.tif", bands=[3, 1]).path).classes) == [81, 41]
    outlook = {"leads": list(range(12)), "notes": list(MONTHS)}
    source = write_map(tmp_path / "c.tif", "expected", "fires", provenance={"outlook": outlook})
    selected = read_metadata(convert(source, tmp_path / "d.tif", months="6-7").path)
    assert selected.provenance["outlook"] == {"leads": [5, 6], "notes": ["Jun", "Jul"]}
    summed = read_metadata(convert(source, tmp_path / "e.tif", months="6-7", aggregate="sum").path)
    assert summed.provenance["outlook"] == {"leads": [6], "notes": ["Jun Jul"]}


@pytest.mark.parametrize("statistic", ["sum", "mean", "min", "max"])
def test_steps_run_in_documented_order(series, tmp_path, statistic):
    build_polygons().to_file(polygons := tmp_path / "clip.gpkg")
    grid = make_grid(3, 4, 60)
    options = ["--months", "Jun-Sep", "--aggregate", statistic, "--scale", -2, "--offset", 1, "--clip", polygons]
    run_cli_json("convert", series, tmp_path / "a.tif", "--resolution", 60, "--bounds", *grid.bounds, *options)
    expected = getattr(np, statistic)(compute_block_means(VALUES[[5, 6, 7, 8, 17, 18, 19, 20]]), axis=0) * -2 + 1
    expected[geometry_mask([TRIANGLE], grid.shape, grid.transform)] = np.nan
    assert_allclose(read_all_bands(tmp_path / "a.tif")[0], expected, rtol=1e-5)


def test_aggregate_is_nodata_where_any_band_is(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.float32([[[0.5, 1.5]], [[np.nan, 2.5]]]))
    assert_array_equal(read_all_bands(convert(source, tmp_path / "b.tif", aggregate="sum")), [[[np.nan, 4]]])


@pytest.mark.parametrize(
    ("quantity", "units", "options", "expected_units", "next_method"),
    [
        ("probability", "probability", {"months": 7}, "probability", "probability"),
        ("probability", "probability", {"aggregate": "sum"}, "", "mean"),
        ("probability", "probability", {"aggregate": "max"}, "", "mean"),
        ("probability", "probability", {"scale": 100}, "", "mean"),
        ("expected", "fires", {"aggregate": "sum"}, "fires", "sum"),
        ("expected", "fires", {"aggregate": "mean"}, "fires", "sum"),
        ("expected", "fires", {"aggregate": "max"}, "", "mean"),
        ("expected", "fires per month", {"aggregate": "sum"}, "", "sum"),
        ("expected", "fires", {"scale": 10}, "", "sum"),
        ("expected", "fires", {"offset": 1}, "", "mean"),
        ("continuous", "mm", {"aggregate": "sum"}, "mm", "mean"),
        ("continuous", "°C", {"aggregate": "sum"}, "", "mean"),
        ("continuous", "°C", {"aggregate": "max"}, "°C", "mean"),
        ("continuous", "°C", {"scale": 1.8, "offset": 32}, "", "mean"),
    ],
)
def test_result_keeps_only_units_that_hold(tmp_path, quantity, units, options, expected_units, next_method):
    result = convert(write_map(tmp_path / "a.tif", quantity, units), tmp_path / "b.tif", **options)
    assert read_metadata(result.path).units == expected_units
    assert convert(result, tmp_path / "c.tif", resolution=60).method == next_method


@pytest.mark.parametrize("crs", [5070, 4326])
def test_clip_crops_to_polygons_and_matches_gdal(tmp_path, crs):
    codes = np.random.default_rng(1).choice(np.uint8([41, 52, 81]), (6, 8))
    source = write_raster(tmp_path / "nlcd.tif", codes)
    result = convert(source, tmp_path / "a.tif", clip=build_polygons().to_crs(crs))
    assert result.grid == make_grid(4, 6, 30, west=30, north=-30)
    expected = np.where(geometry_mask([TRIANGLE], (6, 8), SOURCE_GRID.transform), np.nan, codes)
    assert_array_equal(read_all_bands(result)[0], expected[1:5, 1:7])
    assert read_metadata(result.path).dtype == "uint8"


@pytest.mark.parametrize("resolution", [None, 10, 60, 240])
@pytest.mark.parametrize("quantity", ["expected", "probability"])
def test_clip_conserves_total_inside_polygons(tmp_path, quantity, resolution):
    source = write_map(tmp_path / "a.tif", quantity, "")
    result = convert(source, tmp_path / "b.tif", months=1, clip=build_polygons(), resolution=resolution)
    rows, cols = np.mgrid[:6, :8] * 30
    fractions = shapely.area(shapely.intersection(shapely.box(cols, -rows - 30, cols + 30, -rows), TRIANGLE)) / 900
    to_rate = (lambda values: -np.log1p(-values)) if quantity == "probability" else np.asarray
    assert np.nansum(to_rate(read_all_bands(result))) == pytest.approx((to_rate(VALUES[0]) * fractions).sum(), rel=1e-4)


def test_reclassify_precedes_majority(tmp_path):
    source = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 42, 43], [41, 42, 81], [81, 81, 81]]))
    (table := tmp_path / "groups.csv").write_text("from,to,label\n41,1,Forest\n42,1,\n43,1,\n*,2,Other\n")
    run_cli_json("convert", source, tmp_path / "a.tif", "--reclassify", table, "--resolution", 90)
    assert read_all_bands(tmp_path / "a.tif").item() == 1
    assert read_metadata(tmp_path / "a.tif").classes[1][0] == "Forest"


@pytest.mark.parametrize("by", ["month", "year", "year-month"])
def test_count_by_period_matches_pandas(tmp_path, by):
    rng = np.random.default_rng(2)
    dates = pd.Series(pd.Timestamp("2011-03-01") + pd.to_timedelta(rng.integers(0, 700, 200), "D"))
    dates[:2] = pd.to_datetime(["2011-03-01", "2013-01-31"])
    points = gpd.points_from_xy(rng.uniform(0, 480, 200), rng.uniform(-180, 0, 200))
    fires = gpd.GeoDataFrame({"date": dates}, geometry=points, crs=5070)
    result = convert(fires, tmp_path / "a.tif", like=SOURCE_GRID, by=by, months="Nov-Jun", clip=build_polygons())
    kept = dates[fires.within(TRIANGLE) & ~dates.dt.month.between(7, 10)]
    expected = kept.dt.strftime({"month": "%b", "year": "%Y", "year-month": "%Y-%m"}[by]).value_counts()
    counts = dict(zip(result.bands, np.nansum(read_all_bands(result), axis=(1, 2)), strict=True))
    assert {name: count for name, count in counts.items() if count} == expected.to_dict()
    assert (result.ledger.kept, len(counts)) == (len(kept), {"month": 8, "year": 3, "year-month": 15}[by])


def test_stack_resamples_each_source_by_its_own_method(series, tmp_path):
    cover = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 81], [52, 81]]), size=120)
    summary = run_cli_json("convert", series, cover, tmp_path / "a.tif", "--stack", "--resolution", 60, "--bands", 1)
    assert (summary["bands"], summary["method"]) == (["rain", "nlcd"], "mean,majority")
    rain, codes = read_all_bands(tmp_path / "a.tif")
    assert_allclose(rain, compute_block_means(VALUES[0])[0], rtol=1e-6)
    assert_array_equal(codes, [[41, 41, 81, 81], [41, 41, 81, 81], [52, 52, 81, 81]])
    assert read_metadata(tmp_path / "a.tif").band_units[0] == "mm"
    assert convert(tmp_path / "a.tif", tmp_path / "b.tif", resolution=120).method == "mean,majority"


def test_batch_names_failure_and_keeps_other_files(tmp_path):
    (sources := tmp_path / "sources").mkdir()
    for name in ("a", "c"):
        write_series(sources / f"{name}.tif")
    (sources / "b.tif").write_text("not a raster")
    (sources / "a.qml").write_text("a sidecar")
    result = run_cli("convert", sources / "*", tmp_path / "out", "--batch", "--resolution", 60)
    assert (result.exit_code, "1 of 3 files failed" in result.stderr, "b.tif" in result.stderr) == (2, True, True)
    assert sorted(path.name for path in (tmp_path / "out").glob("*.tif")) == ["a.tif", "c.tif"]
    assert_allclose(read_all_bands(tmp_path / "out/c.tif"), compute_block_means(VALUES), rtol=1e-6)
    (sources / "b.tif").unlink()
    assert len(run_cli_json("convert", sources, tmp_path / "out", "--batch", "--overwrite")["results"]) == 2
    with pytest.raises(InputError, match="is an input"):
        convert(sources, sources, batch=True, overwrite=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": 0}, "from 1 to 24"),
        ({"bands": "3-1"}, "runs backwards"),
        ({"bands": []}, "bands is empty"),
        ({"bands": "1-3", "months": "Jul"}, "no selected band in Jul"),
        ({"aggregate": "median"}, "Unknown --aggregate"),
        ({"by": "year"}, "--by has no use"),
        ({"stack": True, "batch": True}, "Choose one"),
        ({"batch": True}, "writes to a directory"),
        ({"scale": np.inf}, "finite number"),
        ({"clip": build_polygons(shapely.box(900, 900, 999, 999))}, "do not overlap"),
        ({"clip": build_polygons(shapely.box(900, 900, 999, 999)), "like": SOURCE_GRID}, "do not overlap"),
        ({"method": "majority", "bands": 1}, "class codes are whole numbers"),
    ],
)
def test_invalid_options_write_nothing(series, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        convert(series, tmp_path / "a.tif", **options)
    assert list(tmp_path.iterdir()) == [series]


@pytest.mark.parametrize("options", [{"scale": 2}, {"aggregate": "max"}])
def test_arithmetic_on_classes_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="holds class codes"):
        convert(write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 52]])), tmp_path / "a.tif", **options)


@pytest.mark.parametrize(("method", "resolution"), [("cubic", 10), ("min", 60), ("max", 60)])
def test_cubic_min_and_max_match_gdal(series, tmp_path, method, resolution):
    result = convert(series, tmp_path / "a.tif", bands=1, method=method, resolution=resolution)
    expected = np.zeros(result.grid.shape, np.float32)
    transforms = {"src_transform": SOURCE_GRID.transform, "dst_transform": result.grid.transform}
    reproject(VALUES[0], expected, src_crs=5070, dst_crs=5070, resampling=Resampling[method], **transforms)
    interior = np.s_[6:-6, 6:-6] if method == "cubic" else np.s_[:]
    assert_allclose(read_all_bands(result)[0][interior], expected[interior], atol=1e-6)
    assert read_metadata(result.path).units == "mm"


@pytest.mark.parametrize(("gdal_name", "method"), [("near", "nearest"), ("average", "mean"), ("mode", "majority")])
def test_gdal_method_names_are_accepted(tmp_path, gdal_name, method):
    source = write_raster(tmp_path / "a.tif", np.uint8([[1, 2], [2, 2]]))
    assert convert(source, tmp_path / "b.tif", method=gdal_name).method == method


@pytest.mark.parametrize(
    "names",
    [DATES, DATES[:12], ["2012-02-28", "2012-02-29"], ["2012-07"], ["2011", "2012"]],
    ids=["months", "one year", "days", "one month", "years"],
)
def test_netcdf_has_time_axis_and_crs(tmp_path, names):
    result = convert(write_series(tmp_path / "rain.tif", names=names), tmp_path / "a.nc")
    with xr.open_dataset(result.path) as dataset:
        assert_array_equal(dataset.time, np.array(names, "datetime64[ns]"))
        assert_array_equal(dataset.rain.transpose("time", "y", "x"), VALUES[: len(names)])
        assert pyproj.CRS.from_cf(dataset[dataset.rain.grid_mapping].attrs).to_epsg() == 5070
        assert (dataset.rain.units, dataset.x[0], dataset.y[0]) == ("mm", 15, -15)
    again = convert(result, tmp_path / "b.tif")
    assert again.grid == SOURCE_GRID
    assert_array_equal(read_all_bands(again), VALUES[: len(names)])


def test_netcdf_keeps_calendar_months_and_quantity(tmp_path):
    result = convert(write_map(tmp_path / "a.tif", "probability", "probability"), tmp_path / "b.nc")
    with xr.open_dataset(result.path) as dataset:
        assert dataset.month.values.tolist() == list(range(1, 13))
    again = convert(result, tmp_path / "c.tif", resolution=60)
    assert (again.method, again.bands) == ("probability", MONTHS)


def test_netcdf_keeps_360_day_calendar(tmp_path):
    result = convert(write_series(tmp_path / "rain.tif", names=["2011-02-29", "2011-02-30"]), tmp_path / "a.nc")
    with xr.open_dataset(result.path) as dataset:
        assert dataset.time.dt.strftime("%F").values.tolist() == ["2011-02-29", "2011-02-30"]


def test_netcdf_has_one_variable_for_each_unrelated_band(series, tmp_path):
    cover = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 81], [52, 81]]), size=120)
    result = convert([series, cover], tmp_path / "a.nc", stack=True, bands=1)
    with xr.open_dataset(result.path) as dataset:
        assert_array_equal(dataset.rain, VALUES[0])
        assert dataset.nlcd[0, -1] == 81
    assert convert(result, tmp_path / "b.tif", layer="nlcd", resolution=60).method == "majority"


def test_yearly_counts_in_netcdf_add_up(tmp_path):
    fires = draw_fires(years=[2001, 2002])
    with xr.open_dataset(convert(fires, tmp_path / "a.nc", like=GRID, by="year").path) as dataset:
        assert dataset.time.dt.year.values.tolist() == [2001, 2002]
        assert dataset.fires_recorded.sum() == len(fires)
