"""The region fractions of a stack whose region is one of its layers."""

import numpy as np
import pytest
from layer_cases import make_grid
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import write_raster

from wildfire_gis import Grid, align
from wildfire_gis.readers.rasters.pixels import Raster

# On 2 x 3 cells of 60 m. The last row and column of cells extend beyond these 30 m pixels.
CODES = np.uint8([[41, 42, 41, 0, 41], [41, 41, 0, 0, 41], [0, 0, 42, 0, 42]])
GRID = make_grid(2, 3, 60)
EXPECTED = [[1, 0.25, 0.5], [0, 0.25, 0.25]]


@pytest.mark.parametrize("nodata", [0, None])  # untagged, 0 is the background of the legend
@pytest.mark.parametrize("kind", ["classes", "majority"])
def test_class_layer_region_has_covered_fractions(tmp_path, kind, nodata):
    layers = {"cover": {"path": write_raster(tmp_path / "a.tif", CODES, nodata=nodata), "kind": kind, "legend": "nlcd"}}
    stack = align(layers, grid=GRID, region="cover")
    assert_allclose(stack.region, EXPECTED, atol=1e-6)
    assert stack.read("cover").shape[0] == (2 if kind == "classes" else 1)


@pytest.mark.parametrize("kind", ["continuous", "terrain"])
def test_continuous_layer_region_has_covered_fractions(tmp_path, kind):
    path = write_raster(tmp_path / "a.tif", np.where(CODES, CODES + 0.5, np.nan).astype("float32"))
    stack = align({"height": {"path": path, "kind": kind}}, grid=GRID, region="height")
    assert_allclose(stack.region, EXPECTED, atol=1e-6)


def test_reprojected_region_has_area_of_valid_pixels(tmp_path):
    codes = np.full((40, 40), 41, np.uint8)
    codes[:10, :25] = 0
    path = write_raster(tmp_path / "a.tif", codes, west=0, north=1_500_000, size=1000, nodata=0)
    grid = Grid.from_bounds((-96.5, 35.5, -95, 37), crs=4326, resolution=0.1)
    stack = align({"cover": {"path": path, "kind": "classes"}}, grid=grid, region="cover")
    assert (stack.region * grid.areas(*np.indices(grid.shape))).sum() == pytest.approx(1350, rel=1e-3)
    assert stack.region.max() == 1


def test_region_layer_is_read_once_and_then_reused(tmp_path, monkeypatch):
    layers = {"cover": {"path": write_raster(tmp_path / "a.tif", CODES, nodata=0), "kind": "classes"}}
    reads = []
    read_stored = Raster.read_stored

    def record_read(raster, tile):
        reads.append(tile)
        return read_stored(raster, tile)

    monkeypatch.setattr(Raster, "read_stored", record_read)
    align(layers, grid=GRID, region="bounds", output=tmp_path / "out")
    single_pass_count = len(reads)
    first = align(layers, grid=GRID, region="cover", output=tmp_path / "out").region
    second = align(layers, grid=GRID, region="cover", output=tmp_path / "out").region
    assert len(reads) == 2 * single_pass_count > 0
    assert_allclose(first, EXPECTED, atol=1e-6)
    assert_array_equal(first, second)
