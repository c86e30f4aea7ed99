import shutil

import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401  (registers the `rio` accessor)
from synthetic import write_raster

import wildfire_gis as wg
from wildfire_gis.api.open_maps import open_maps


@pytest.fixture(scope="module")
def maps(stack, tmp_path_factory):
    return wg.predict(wg.fit(stack, "tree", history=False, lag=0), stack, tmp_path_factory.mktemp("out") / "maps")


@pytest.mark.parametrize("name", [".", "maps"])
def test_open_maps_matches_predict(name, maps, monkeypatch):
    monkeypatch.chdir(maps.paths["probability"].parents[1])
    reopened = open_maps(name)
    assert (reopened.grid, reopened.paths, reopened.outside_fraction) == (maps.grid, maps.paths, None)


def test_main_map_of_another_target_is_first(stack, tmp_path):
    model = wg.fit(stack, "tree", target="large-fire", large_fire="10 acres", history=False, lag=0)
    wg.predict(model, stack, tmp_path, applicability=True)
    write_raster(tmp_path / "probability.tif", np.ones((2, 2), "float32"))
    assert list(open_maps(tmp_path).paths) == ["large_fire", "applicability"]


def test_directory_without_one_set_of_maps_is_refused(maps, tmp_path):
    for path, message in [
        (tmp_path, "holds no maps"),
        (tmp_path / "x", "not exist"),
        (maps.paths["classes"], "a file"),
    ]:
        with pytest.raises(wg.InputError, match=message):
            open_maps(path)
    for name in ("probability", "classes"):
        shutil.copy(maps.paths[name], tmp_path)
    with rasterio.open(tmp_path / "classes.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
        dataset.crs = "EPSG:5070"
    with pytest.raises(wg.InputError, match=r"classes\.tif is not on the grid"):
        open_maps(tmp_path)


def test_rioxarray_rewrites_every_map_unchanged(maps, tmp_path):
    dataset = maps.to_xarray()
    assert dataset.probability.dims == ("month", "y", "x")
    assert dataset.expected_fires.units == "fires"
    for name, path in maps.paths.items():
        dataset[name].rio.to_raster(tmp_path / path.name)
        with rasterio.open(path) as ours, rasterio.open(tmp_path / path.name) as theirs:
            assert theirs.crs == ours.crs
            assert theirs.transform.almost_equals(ours.transform, 1e-9)
            np.testing.assert_equal(theirs.nodata, ours.nodata)
            np.testing.assert_array_equal(theirs.read(), ours.read(), strict=True)
