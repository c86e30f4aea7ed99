"""Each band is resampled by what it means, and keeps its unit only while that holds."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from layer_cases import align_source, edit_raster, make_grid, read_all_bands
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import run_cli, write_raster

from wildfire_gis import InputError, align, convert
from wildfire_gis.geotiff import RasterMetadata, read_metadata, write_geotiff

COARSE = make_grid(2, 2, 900)
ASPECT = np.float32([[359.5, 0.5], [358.5, 1.5]])
FUELS = [[102, 102], [102, 183]]


def write_map(path, quantity, units, value, **provenance):
    header = RasterMetadata(("Year",), quantity, "Map", units, provenance=provenance)
    write_geotiff(path, COARSE, header, np.full(COARSE.shape, value))
    return path


@pytest.mark.parametrize(("resolution", "cell_count"), [(90, 0.01), (900, 1), (1800, 4)])
def test_probability_is_converted_through_rate(tmp_path, resolution, cell_count):
    source = write_map(tmp_path / "a.tif", "probability", "probability", 0.96)
    result = convert(source, tmp_path / "b.tif", resolution=resolution)
    assert_allclose(read_all_bands(result), 1 - 0.04**cell_count, rtol=1e-5)
    header = read_metadata(result.path)
    assert (result.method, header.quantity, header.units) == ("probability", "probability", "probability")


def test_probability_follows_true_cell_area(tmp_path):
    source = write_map(tmp_path / "a.tif", "probability", "probability", 0.5)
    result = convert(source, tmp_path / "b.tif", crs=4326, resolution="10arcsec")
    row, col = np.array(result.grid.shape) // 2
    assert read_all_bands(result)[0, row, col] == pytest.approx(
        1 - 0.5 ** (result.grid.areas(row, col) / 0.81), rel=1e-3
    )


def test_conditional_probability_does_not_depend_on_cell_size(tmp_path):
    source = write_map(tmp_path / "a.tif", "probability", "probability", 0.2, target="large-fire")
    result = convert(source, tmp_path / "b.tif", resolution=90)
    assert_allclose(read_all_bands(result), 0.2, rtol=1e-6)
    assert read_metadata(result.path).units == "probability"


@pytest.mark.parametrize("method", ["bilinear", "nearest", "mean"])
@pytest.mark.parametrize(
    ("quantity", "units"), [("expected", "fires"), ("probability", "probability"), ("change", "difference")]
)
def test_per_cell_values_lose_their_label_on_other_cells(tmp_path, quantity, units, method):
    source = write_map(tmp_path / "a.tif", quantity, units, 0.5)
    result = convert(source, tmp_path / "b.tif", resolution=300, method=method)
    header = read_metadata(result.path)
    assert (header.quantity, header.units) == ("continuous", "")
    assert convert(result, tmp_path / "c.tif", resolution=900).method == "mean"
    assert read_metadata(convert(source, tmp_path / "d.tif", method=method).path).units == units


@pytest.mark.parametrize(
    ("name", "units", "expected", "expected_units"),
    [
        ("a.tif", "fires", 2, "fires"),
        ("a.tif", "fires per year", 2, "fires per year"),
        ("burned.tif", "ha", 2, "ha"),
        ("a.tif", "persons per pixel", 2, "persons per pixel"),
        ("fire_counts.tif", "", 2, ""),
        ("mean_fire_size.tif", "ha", 0.5, "ha"),
        ("a.tif", "fires/km2", 0.5, "fires/km2"),
        ("ignition_probability.tif", "probability", 0.9375, "probability"),
        ("burn_probability.tif", "probability", 0.5, "probability"),
        ("a.tif", "probability", 0.5, ""),
    ],
)
def test_names_and_units_select_method(tmp_path, name, units, expected, expected_units):
    source = edit_raster(write_raster(tmp_path / name, np.full((2, 2), 0.5, "float32")), units=[units])
    result = convert(source, tmp_path / "result.tif", resolution=60)
    assert (read_all_bands(result).item(), read_metadata(result.path).units) == (expected, expected_units)
    header, values = align_source(source, result.grid)
    assert (values.item(), header.units) == (pytest.approx(expected), expected_units)


@pytest.mark.parametrize("method", [None, "mean", "bilinear"])
def test_aspect_has_circular_mean(tmp_path, method):
    source = edit_raster(write_raster(tmp_path / "a.tif", ASPECT), descriptions=["Aspect"])
    assert read_all_bands(convert(source, tmp_path / "b.tif", resolution=60, method=method)).item() == 0


@pytest.mark.parametrize(
    ("name", "values", "keys", "expected"),
    [
        ("aspect.tif", ASPECT, {}, 0),
        ("aspect.tif", ASPECT, {"kind": "continuous"}, 0),
        ("a.tif", ASPECT, {"kind": "angle"}, 0),
        ("LC20_Asp_220.tif", np.int16([[-1, -1], [170, 190]]), {}, 180),
        ("LC20_Asp_220.tif", np.int16([[-1, -1, 90], [-1, -1, 90]]), {}, -1),
        ("wind_direction.tif", np.float32([[-170, 170], [-160, -160]]), {}, -170),
        ("aspect_cos.tif", np.float32([[-1, -0.5], [1, 1]]), {}, 0.125),
    ],
)
def test_direction_layers(tmp_path, name, values, keys, expected):
    source = write_raster(tmp_path / name, values)
    assert align_source(source, make_grid(1, 1, 60), **keys)[1].item() == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("method", "expected"), [(None, 102), ("mean", 102), ("bilinear", 102), ("mean,nearest,mean", 183)]
)
def test_method_is_chosen_for_each_band(tmp_path, method, expected):
    source = write_raster(tmp_path / "fuel_model_stack.tif", np.int16([[[10, 20], [30, 40]], FUELS, [[350, 10]] * 2]))
    edit_raster(source, descriptions=["Elevation", "Fuel models", "Aspect"], units=["m", "", "degrees"])
    result = convert(source, tmp_path / "b.tif", resolution=60, method=method)
    assert read_all_bands(result).ravel().tolist() == [25, expected, 0]
    assert read_metadata(result.path).band_units == ("m", "", "degrees")
    assert convert(result, tmp_path / "c.tif", resolution=120).method == "mean,majority,mean"


def test_real_landscape_file(real_data, tmp_path):
    source = real_data / "publisher_samples" / "storm_lake.lcp"
    with rasterio.open(source) as dataset:
        west, north = dataset.bounds.left, dataset.bounds.top
        grid = make_grid(10, 14, 300, west=west, north=north, crs=26912)
        blocks = dataset.read()[:, 50:60, 70:80].reshape(8, -1)
    values = read_all_bands(convert(source, tmp_path / "a.tif", like=grid, source_crs=26912))[:, 5, 7]
    expected = blocks.mean(axis=1)
    expected[2] = np.degrees(np.angle(np.exp(1j * np.radians(blocks[2])).sum())) % 360
    expected[3] = np.bincount(blocks[3]).argmax()
    assert_allclose(values, expected, rtol=1e-4)


@pytest.mark.parametrize("product", ["SlpD", "SlpP", "CC", "CBD", "CBH", "CH", "Elev", "F40", "EVC", "Dist"])
@pytest.mark.parametrize("pattern", ["LC20_{}_220.tif", "LF2022_{}_CONUS.tif"])
def test_landfire_names(tmp_path, pattern, product):
    source = write_raster(tmp_path / pattern.format(product), np.tile(np.int16([11, 21, 42]), (3, 1)))
    expected = "classes" if product in {"F40", "EVC", "Dist"} else "continuous"
    assert align_source(source, make_grid(1, 1, 90))[0].provenance["kind"] == expected


@pytest.mark.parametrize(
    ("name", "values", "options", "message", "advice", "expected"),
    [
        ("fbfm40.tif", [FUELS], ["--method", "mean"], "cannot be averaged", ["--method", "majority"], [102]),
        ("fbfm40.tif", [FUELS], ["--method", "mean"], "'none'", ["--method", "mean", "--legend", "none"], [122.25]),
        ("a.tif", [FUELS], [], "sum for counts", ["--method", "sum"], [489]),
        ("a.tif", [FUELS, FUELS], [], "separated by commas", ["--method", "mean,majority"], [122.25, 102]),
        ("a.tif", [FUELS], ["--method", "mean,sum"], "Give one method", ["--method", "mean"], [122.25]),
        ("a.tif", [FUELS], ["--method", "probability"], "--method mean", ["--method", "mean"], [122.25]),
        ("aspect.tif", [FUELS], ["--method", "sum"], "mean or nearest", ["--method", "nearest"], [183]),
    ],
)
def test_advice_in_errors_works(tmp_path, name, values, options, message, advice, expected):
    command = ["convert", write_raster(tmp_path / name, np.int16(values)), tmp_path / "b.tif", "--resolution", 60]
    refused = run_cli(*command, *options)
    assert refused.exit_code == 2
    assert message in " ".join(refused.stderr.split())
    assert run_cli(*command, *advice).exit_code == 0
    assert read_all_bands(tmp_path / "b.tif").ravel().tolist() == expected


@pytest.mark.parametrize("kind", ["density", "distance"])
@pytest.mark.parametrize(
    ("parts", "combine"),
    [
        (shapely.points([(100, -100), (200, -300), (1000, -1000)]), shapely.multipoints),
        (shapely.linestrings([[(0, -50), (1200, -50)], [(50, -999), (50, -1700)]]), shapely.multilinestrings),
        (shapely.box([0, 1000], [-500, -1700], [500, 1500], [0, -1000]), shapely.multipolygons),
    ],
)
def test_multipart_features_equal_their_parts(parts, combine, kind):
    expected = align_source(gpd.GeoDataFrame(geometry=parts, crs=5070), COARSE, kind=kind)[1]
    for whole in (combine(parts), shapely.GeometryCollection([combine(parts[:-1]), parts[-1]])):
        assert_array_equal(align_source(gpd.GeoDataFrame(geometry=[whole], crs=5070), COARSE, kind=kind)[1], expected)


def test_source_crs_places_raster_and_features_that_state_none(tmp_path):
    raster = write_raster(tmp_path / "a.tif", np.float32([[1.5, 2.5]]), crs=None, west=60)
    assert run_cli("convert", raster, tmp_path / "b.tif").exit_code == 2
    assert run_cli("convert", raster, tmp_path / "b.tif", "--source-crs", "EPSG:5070").exit_code == 0
    assert align_source(raster, make_grid(1, 1, 60, west=60), crs=5070)[1].item() == 2
    points = gpd.GeoDataFrame(geometry=[shapely.Point(450, -450)])
    assert align_source(points, COARSE, kind="distance", crs="EPSG:5070")[1][0, 0, 0] == pytest.approx(0, abs=1e-6)
    assert read_all_bands(convert(points, tmp_path / "c.tif", like=COARSE, source_crs=5070)).ravel().tolist() == [
        1,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("layer", [("dem.tif", "terrain"), ("dem.tif", {"kind": "terrain"}), (np.ones((2, 2)), 5070)])
def test_layer_given_as_tuple_of_settings_is_rejected(layer):
    with pytest.raises(InputError, match="as a mapping"):
        align({"dem": layer}, grid=COARSE, region="bounds")


def test_terrain_band_may_not_share_column_with_layer(tmp_path):
    path = write_raster(tmp_path / "dem.tif", np.float32([[1.5, 2], [3, 4]]), size=900)
    terrain = {"path": path, "kind": "terrain"}
    with pytest.raises(InputError, match="Rename one"):
        align({"dem": terrain, "dem_slope": path}, grid=COARSE, region="bounds")
    assert list(align({"dem": terrain, "slope": path}, grid=COARSE, region="bounds").layers) == ["dem", "slope"]


def test_each_point_of_multipoint_is_counted(tmp_path):
    points = shapely.points([(100 * step, -100) for step in range(1, 6)])
    features = gpd.GeoDataFrame(geometry=[shapely.multipoints(points[:2]), shapely.multipoints(points[2:])], crs=5070)
    assert read_all_bands(convert(features, tmp_path / "a.tif", like=COARSE, method="count")).sum() == 5


@pytest.mark.parametrize(("cell_methods", "expected"), [("time: sum", 1), ("area: sum", 4)])
def test_dated_series_keeps_every_step(tmp_path, cell_methods, expected):
    steps = np.arange(14) + 0.5
    coordinates = {
        "time": pd.date_range("2011-11-01", periods=len(steps), freq="MS"),
        "lat": ("lat", [0.5, -0.5], {"units": "degrees_north"}),
        "lon": ("lon", [10.5, 11.5], {"units": "degrees_east"}),
    }
    values = (tuple(coordinates), steps[:, None, None] * np.ones((2, 2)), {"cell_methods": cell_methods})
    xr.Dataset({"value": values}, coordinates).to_netcdf(tmp_path / "a.nc")
    result = convert(tmp_path / "a.nc", tmp_path / "b.tif", resolution=2, bounds=(10, -1, 12, 1))
    assert (result.bands[0], result.bands[-1]) == ("2011-11", "2012-12")
    assert_allclose(read_all_bands(result).ravel(), expected * steps, rtol=1e-6)


def test_like_reads_netcdf_variable_as_source_is_read(tmp_path):
    coordinates = {
        "lon": ("lon", [10.5, 11.5, 12.5], {"units": "degrees_east"}),
        "lat": ("lat", [40.5, 41.5], {"units": "degrees_north"}),
    }
    values = (("lon", "lat"), np.ones((3, 2)))
    xr.Dataset({"first": values, "second": values}, coordinates).to_netcdf(like := tmp_path / "like.nc")
    source = write_raster(tmp_path / "a.tif", np.float32([[1.5]]), crs="EPSG:4326", west=10, north=45, size=5)
    with pytest.raises(InputError, match="layername=NAME"):
        convert(source, tmp_path / "b.tif", like=like)
    assert convert(source, tmp_path / "b.tif", like=f"{like}|layername=first").grid.bounds == (10, 40, 13, 42)
