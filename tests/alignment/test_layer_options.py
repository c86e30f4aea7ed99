import numpy as np
import pytest
import xarray as xr
from layer_cases import align_source, edit_raster, make_grid, read_all_bands
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import write_raster

from wildfire_gis import InputError, align, convert
from wildfire_gis.geotiff import read_metadata

GRID = make_grid(1, 2, 60)
KELVINS = np.float32([[290, 292, 300, np.nan], [294, 296, 302, 304]])


@pytest.fixture
def temperature(tmp_path):
    return edit_raster(write_raster(tmp_path / "tmax.tif", KELVINS), units=["K"])


def test_scale_and_offset_apply_in_standard_units(temperature):
    metadata, values = align_source(temperature, GRID, scale=2, offset=1)
    assert metadata.units == "°C"
    assert_allclose(values, [[[2 * 19.85 + 1, 2 * 28.85 + 1]]], rtol=1e-6)


@pytest.mark.parametrize("region", ["bounds", "tmax"])
def test_changed_offset_realigns_layer(temperature, tmp_path, region):
    for offset in (0, 2):
        align({"tmax": {"path": temperature, "offset": offset}}, grid=GRID, region=region, output=tmp_path / "out")
        assert_allclose(read_all_bands(next((tmp_path / "out").rglob("tmax.tif")))[0, 0, 0], 19.85 + offset, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "classes", "offset": 1}, "one measured quantity"),
        ({"kind": "majority", "scale": 2}, "one measured quantity"),
        ({"kind": "terrain", "scale": 2}, "one measured quantity"),
        ({"kind": "angle", "offset": 2}, "holds directions"),
        ({"offset": "2"}, "finite number"),
        ({"scale": np.nan}, "finite number"),
        ({"reclassify": 3}, "path of a table"),
    ],
)
def test_invalid_layer_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        align_source(write_raster(tmp_path / "a.tif", np.uint8([[1, 2], [2, 2]])), GRID, **options)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_data_array_is_source_of_layer_and_of_convert(tmp_path, is_chunked):
    coordinates = {"y": [-15, -45], "x": [15, 45, 75, 105]}
    array = xr.DataArray(KELVINS, coordinates, name="tmax", attrs={"units": "K"})
    if is_chunked:
        pytest.importorskip("dask.array")
        array = array.chunk(1)
    stack = align({"tmax": {"path": array, "crs": 5070}}, grid=GRID, region="bounds")
    assert stack.layers["tmax"].units == "°C"
    series = array.expand_dims(time=np.array(["2012-06", "2012-07"], "datetime64[ns]"))
    result = convert(series, tmp_path / "a.tif", like=GRID, source_crs=5070)
    assert result.bands == ("2012-06", "2012-07")
    assert_allclose(read_all_bands(result), [[[19.85, 28.85]]] * 2, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "float32"])
def test_reclassify_groups_codes_before_class_limit(tmp_path, dtype):
    codes = 7000 + np.arange(400).reshape(20, 20)
    codes[0, 0] = 9
    source = write_raster(tmp_path / "evt.tif", codes.astype(dtype), nodata=9)
    rows = [f"{code},{code % 3},Group {code % 3}" for code in range(7000, 7400)]
    (table := tmp_path / "groups.csv").write_text("\n".join(["from,to,label", *rows]))
    metadata, values = align_source(source, make_grid(1, 1, 600), reclassify=table)
    assert metadata.bands == ("0 Group 0", "1 Group 1", "2 Group 2")
    assert_allclose(values.ravel(), np.bincount(codes.ravel()[1:] % 3) / 399, rtol=1e-6)


def test_changed_table_realigns_layer(tmp_path):
    table = tmp_path / "groups.csv"
    layers = {"cover": {"path": write_raster(tmp_path / "a.tif", np.uint8([[1, 2, 2, 2]] * 2)), "reclassify": table}}
    for label in ("Grass", "Shrubs"):
        table.write_text(f"from,to,label\n*,5,{label}\n")
        align(layers, grid=GRID, region="bounds", output=tmp_path / "out")
        assert read_metadata(next((tmp_path / "out").rglob("cover.tif"))).bands == (f"5 {label}",)


def test_reclassify_to_measurements_and_nodata(tmp_path):
    source = write_raster(tmp_path / "nlcd.tif", np.uint8([[41, 52, 0, 11], [41, 41, 0, 11]]))
    (table := tmp_path / "loads.csv").write_text("From;To\n41;2,5\n11;NoData\n*;0,5\n")
    assert_array_equal(align_source(source, GRID, reclassify=table)[1], [[[2, np.nan]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to\n1,1\n", "holds 2, for which .* has no row"),
        ("1,1\n2,1\n", "needs `from` and `to`"),
        ("from,to\n1,1\n1,2\n", "maps 1 to both 1 and 2"),
        ("from,to\n1,Forest\n", "goes in `label`"),
        ("from,to\n1,1\n2,\n", "maps 2 to ''"),
        ("from,to\n1-2,1\n", "each row needs one number"),
        ("from,to,label\n1,1,Oak\n2,1,Pine\n", "both 'Oak' and 'Pine'"),
        ("from,to\n7.027,1\n*,2\n", "thousands separator"),
        ("from,to\n*,nodata\n", "maps no value"),
    ],
)
def test_invalid_reclassification_table_is_refused(tmp_path, text, message):
    (table := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        align_source(write_raster(tmp_path / "a.tif", np.uint8([[1, 2], [2, 2]])), GRID, reclassify=table)
