import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from layer_cases import edit_raster, make_grid, read_all_bands
from numpy.testing import assert_allclose, assert_array_equal
from shapely import LineString, Point, box
from synthetic import GRID, draw_fires, run_cli, run_cli_json, write_raster

from wildfire_gis import Grid, InputError, convert
from wildfire_gis.geotiff import RasterMetadata, read_metadata, write_geotiff

CODES = np.uint8([[41, 41, 81, 0], [41, 52, 0, 0]])
RAIN = np.int16([[1, 2, -32768, -32768], [3, 6, -32768, -32768]])


@pytest.fixture
def cover(tmp_path):
    return write_raster(tmp_path / "cover.tif", CODES, nodata=0)


@pytest.fixture
def rain(tmp_path):
    return edit_raster(write_raster(tmp_path / "rain.tif", RAIN, nodata=-32768), descriptions=["July"], units=["mm"])


def test_command_names_method_that_it_chose(cover, rain, tmp_path):
    result = run_cli("convert", cover, tmp_path / "a.tif", "--resolution", "60m")
    assert "Method: majority, because it has the codes of nlcd" in result.stdout
    assert_array_equal(read_all_bands(tmp_path / "a.tif"), [[[41, 81]]])
    assert "Deciduous Forest" in (tmp_path / "a.qml").read_text()
    assert run_cli_json("convert", rain, tmp_path / "b.tif", "--like", tmp_path / "a.tif")["method"] == "mean"
    assert run_cli_json("convert", rain, tmp_path / "c.tif", "--resolution", 10)["method"] == "bilinear"


@pytest.mark.parametrize(("method", "value"), [("mean", 3), ("sum", 12), ("bilinear", 3), ("nearest", 6)])
def test_measurements_keep_their_name_and_units(rain, tmp_path, method, value):
    result = convert(rain, tmp_path / "a.tif", resolution=60, method=method)
    metadata = read_metadata(result.path)
    assert_array_equal(read_all_bands(result), [[[value, np.nan]]])
    assert (metadata.bands, metadata.units) == (("July",), "" if method == "sum" else "mm")
    assert metadata.dtype == ("int16" if method == "nearest" else "float32")
    assert np.isnan(metadata.nodata) if method == "sum" else metadata.nodata == -32768


def test_mean_of_zero_is_not_lost_to_nodata_of_zero(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.float32([[-1.5, 1.5]]), nodata=0)
    assert read_all_bands(convert(source, tmp_path / "b.tif", resolution=60)).item() == 0


@pytest.mark.parametrize("method", ["majority", "nearest"])
def test_classes_keep_their_type_nodata_and_colours(tmp_path, method):
    source = write_raster(tmp_path / "a.tif", np.uint16([[300, 300, 9, 7]]), nodata=9)
    with rasterio.open(source, "r+") as dataset:
        dataset.write_colormap(1, {300: (1, 2, 3, 255), 7: (200, 100, 0, 255)})
    with rasterio.open(convert(source, tmp_path / "b.tif", method=method).path) as result:
        assert (result.dtypes, result.nodata, result.read(1).tolist()) == (("uint16",), 9, [[300, 300, 9, 7]])
        assert [result.colormap(1)[code] for code in (300, 7)] == [(1, 2, 3, 255), (200, 100, 0, 255)]


def test_fractions_can_be_converted_again(cover, tmp_path):
    fractions = convert(cover, tmp_path / "a.tif", resolution=60, method="fractions")
    assert_array_equal(read_all_bands(fractions)[:, 0].T, [[0.75, 0.25, 0], [0, 0, 1]])
    again = read_metadata(convert(fractions, tmp_path / "b.tif", resolution=120).path)
    assert (again.bands, again.quantity, list(again.classes)) == (fractions.bands, "share", [41, 52, 81])


@pytest.mark.parametrize("suffix", [".asc", ".bil", ".img", ".nc", ".TIF"])
def test_other_formats_hold_same_map(tmp_path, suffix):
    values = np.float32([[1e-7, np.nan, 3], [1234.5678, 0, -2]])
    source = write_raster(tmp_path / "source.tif", values, west=900, north=600)
    with rasterio.open(convert(source, tmp_path / f"out{suffix}").path) as result:
        assert (result.crs.to_epsg(), tuple(result.bounds)) == (5070, (900, 540, 990, 600))
        assert suffix == ".TIF" or result.nodata == -9999
    assert_allclose(read_all_bands(tmp_path / f"out{suffix}")[0], values, rtol=1e-7)
    assert (tmp_path / "out.qml").exists()


def test_ascii_grid_of_classes_is_whole_numbers(cover, tmp_path):
    convert(cover, tmp_path / "fuel.asc", nodata=-9999)
    assert (tmp_path / "fuel.asc").read_text().split()[-10:-4] == ["NODATA_value", "-9999", "41", "41", "81", "-9999"]


def test_without_bounds_grid_covers_source(rain, tmp_path):
    assert convert(rain, tmp_path / "a.tif").grid == make_grid(2, 4, 30)
    assert convert(rain, tmp_path / "b.tif", bounds=(0, -30, 60, 0)).grid == make_grid(1, 2, 30)
    moved = convert(rain, tmp_path / "c.tif", crs="EPSG:32614", method="sum")
    assert moved.grid.cell_width == pytest.approx(30, rel=0.01)
    assert np.nansum(read_all_bands(moved)) == pytest.approx(12, rel=1e-3)


def test_nothing_is_replaced_without_overwrite(cover, rain, tmp_path):
    out = convert(cover, tmp_path / "out.tif").path
    before = out.read_bytes()
    refused = run_cli("convert", rain, out)
    assert (refused.exit_code, "--overwrite" in refused.stderr, out.read_bytes()) == (2, True, before)
    assert run_cli("convert", rain, out, "--overwrite", "--bounds", 900, 900, 990, 990).exit_code == 2
    assert out.read_bytes() == before
    assert run_cli_json("convert", rain, out, "--overwrite")["bands"] == list(read_metadata(out).bands) == ["July"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["cover.tif", "out.qml", "out.tif", "rain.tif"]


def test_no_input_or_part_of_one_is_ever_replaced(cover, rain, tmp_path):
    bil = convert(rain, tmp_path / "grid.bil").path
    (tmp_path / "cover.qml").write_text("the user's own")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for source, destination, like in ((cover, cover, None), (cover, rain, rain), (tmp_path / "r*.tif", rain, None)):
        with pytest.raises(InputError, match="is an input"):
            convert(source, destination, like=like, overwrite=True)
    with pytest.raises(InputError, match=r"grid\.prj is an input"):
        convert(bil, tmp_path / "grid.asc", crs="EPSG:4326", overwrite=True)
    convert(cover, tmp_path / "cover.asc", overwrite=True)
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.png", [], "ends in one of .tif"),
        ("a.asc", ["--method", "fractions"], "can hold one band"),
        ("a.tif", ["--method", "median"], "Unknown method 'median'"),
        ("a.tif", ["--method", "mean"], "cannot be averaged"),
        ("a.tif", ["--method", "count"], "use sum"),
        ("a.tif", ["--method", "distance"], "need points, lines or polygons"),
        ("a.tif", ["--nodata", 41], "cannot be its nodata"),
        ("a.tif", ["--resolution", 0.0001], "the limit is 250,000,000"),
        ("a.tif", ["--crs", "EPSG:4326", "--resolution", "10m"], "10arcmin"),
        ("a.tif", ["--like", "cover.tif", "--crs", "EPSG:4326"], "cannot go with"),
        ("a.tif", ["--bounds", 900, 900, 990, 990], "no data on the grid"),
        ("a.tif", ["--legend", "nlc"], "Did you mean 'nlcd'"),
        ("a.tif", ["--set", "fires.cause=human"], "has no use"),
        ("a.tif", ["--set", "grid.crs=5070"], "not a key of fires"),
    ],
)
def test_error_gets_one_message_and_writes_nothing(cover, tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    result = run_cli("convert", cover, name, *options, "--json")
    assert result.exit_code == 2
    assert message in str(json.loads(result.stderr.splitlines()[-1]))
    assert list(tmp_path.iterdir()) == [cover]


def test_fires_are_counted_and_filtered(tmp_path):
    fires = draw_fires(years=[2001])
    fires.to_csv(source := tmp_path / "fires.csv", index=False)
    grid = ["--crs", "EPSG:4326", "--resolution", 0.1, "--bounds", *GRID.bounds]
    summary = run_cli_json("convert", source, tmp_path / "a.tif", *grid, "--set", "fires.min_size=10 acres")
    large = fires[fires.FIRE_SIZE >= 10]
    expected = np.histogram2d(large.LATITUDE, large.LONGITUDE, GRID.shape, [(36, 39), (-120, -116)])[0][::-1]
    assert (summary["method"], summary["ledger"]["kept"]) == ("count", len(large))
    assert_array_equal(read_all_bands(tmp_path / "a.tif")[0], expected)
    assert read_all_bands(convert(source, tmp_path / "b.tif", crs="EPSG:3310", resolution="9km")).sum() == len(fires)
    with pytest.raises(InputError, match="Give --resolution"):
        convert(source, tmp_path / "c.tif")


def test_counts_add_up_and_mean_of_probabilities_is_not_called_probability(tmp_path):
    fires = draw_fires(years=[2001])
    coarser = convert(convert(fires, tmp_path / "a.tif", like=GRID), tmp_path / "b.tif", resolution=1)
    assert (coarser.method, read_all_bands(coarser).sum()) == ("sum", len(fires))

    write_geotiff(
        probabilities := tmp_path / "c.tif",
        GRID,
        RasterMetadata(("Year",), "probability", "Chance"),
        np.full(GRID.shape, 0.1),
    )
    assert read_metadata(convert(probabilities, tmp_path / "d.tif").path).quantity == "probability"
    assert (
        read_metadata(convert(probabilities, tmp_path / "e.tif", resolution=1, method="mean").path).quantity
        == "continuous"
    )


def test_features_that_are_not_fires_need_method(tmp_path):
    grid = make_grid(1, 2, 1000)
    gpd.GeoSeries([LineString([(0, -500), (1500, -500)])], crs=5070).to_file(roads := tmp_path / "roads.gpkg")
    with pytest.raises(InputError, match="not fires"):
        convert(roads, tmp_path / "a.tif", like=grid)
    assert_allclose(
        read_all_bands(convert(roads, tmp_path / "a.tif", like=grid, method="density")), [[[1, 0.5]]], rtol=0.02
    )

    towns = gpd.GeoDataFrame(geometry=[Point(1500, -500)], crs=5070)
    assert_array_equal(read_all_bands(convert(towns, tmp_path / "b.tif", like=grid)), [[[0, 1]]])
    zones = gpd.GeoDataFrame({"zone": [4, 9]}, geometry=[box(0, -999, 900, 0), box(900, -999, 2000, 0)], crs=5070)
    assert_array_equal(read_all_bands(convert(zones, tmp_path / "c.tif", resolution=1000, column="zone")), [[[4, 9]]])


@pytest.mark.parametrize(
    ("name", "legend"),
    [
        ("Annual_NLCD_LndCov_2021_CU_C1V0.tif", "nlcd"),
        ("nlcd_2021_land_cover_l48_20230630.tif", "nlcd"),
        ("nlcd2011_zion.tif", "nlcd"),
        ("nlcd2011_100m_socal_nevada.tif", "nlcd"),
        ("modis_igbp_2019.tif", "igbp"),
        ("ESA_WorldCover_10m_2021_v200_N00E006_Map.tif", "worldcover"),
        ("clc2018_v2020_20u1.tif", "corine-index"),
    ],
)
def test_real_land_cover_has_majority_that_counting_gives(real_data, tmp_path, name, legend):
    with rasterio.open(real_data / "landcover" / name) as dataset:
        row, col = (33_000, 7_000) if legend == "worldcover" else (dataset.height // 4, dataset.width // 2)
        blocks = np.nan_to_num(dataset.read(1, window=((row, row + 200), (col, col + 200)))).astype(int)
        step, crs = dataset.transform, dataset.crs
    transform = Affine(step.a * 20, 0, step.c + col * step.a, 0, step.e * 20, step.f + row * step.e)
    result = convert(dataset.name, tmp_path / "a.tif", like=Grid.from_transform(transform, (10, 10), crs=crs))
    expected = [np.bincount(block).argmax() for block in blocks.reshape(10, 20, 10, 20).swapaxes(1, 2).reshape(100, -1)]
    assert (result.method, read_metadata(result.path).provenance["legend"]) == ("majority", legend)
    assert read_all_bands(result).ravel().tolist() == expected


@pytest.mark.slow
def test_every_real_record_of_fires_is_counted(real_data, tmp_path):
    for source in sorted((real_data / "fires").iterdir()):
        assert run_cli_json("info", source)["holds"] == "fires"
        result = convert(source, tmp_path / f"{source.name}.tif", crs="EPSG:4326", resolution=1)
        assert read_all_bands(result).sum() == result.ledger.kept > 0
        assert "outside the grid" not in result.ledger.filtered
