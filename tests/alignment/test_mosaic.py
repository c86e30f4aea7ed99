import numpy as np
import pyproj
import pytest
import shapely
from layer_cases import align_source, edit_raster, read_all_bands
from numpy.testing import assert_allclose
from synthetic import write_raster

from wildfire_gis import Grid, InputError, convert, execution

SIZE = 1000
SHAPE = (30, 40)
# Two tiles that overlap across 120 degrees west, the boundary of UTM zones 10 and 11.
CORNERS = {32610: (735_000, 4_230_000), 32611: (228_000, 4_228_000)}
INNER_GRID = Grid.from_bounds((-120.2, 37.98, -119.8, 38.1), crs=4326, resolution=0.04)


def compute_lon_lat(crs):
    west, north = CORNERS[crs]
    rows, cols = np.mgrid[: SHAPE[0], : SHAPE[1]] + 0.5
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(west + cols * SIZE, north - rows * SIZE)


def write_zones(directory, compute_values, name="tile"):
    return [
        write_raster(
            directory / f"{name}_{crs}.tif", compute_values(crs), crs=f"EPSG:{crs}", west=x, north=y, size=SIZE
        )
        for crs, (x, y) in CORNERS.items()
    ]


def test_measurements_join_across_utm_zones(tmp_path):
    paths = write_zones(tmp_path, lambda crs: np.float32(100 * (np.add(*compute_lon_lat(crs)) + 83)))
    lon, lat = INNER_GRID.centres(*np.mgrid[: INNER_GRID.height, : INNER_GRID.width])
    values = align_source(paths, INNER_GRID)[1]
    assert_allclose(values[0], 100 * (lon + lat + 83), atol=0.1)  # a tenth of the change across one pixel
    with execution(tile=16):
        assert_allclose(align_source(paths, INNER_GRID)[1], values, rtol=1e-6)


@pytest.mark.parametrize(("units", "method"), [("people", None), ("", "sum")])
def test_totals_count_overlap_once(tmp_path, units, method):
    densities = {32610: 1.5, 32611: 3.5}
    paths = write_zones(tmp_path, lambda crs: np.full(SHAPE, densities[crs], np.float32))
    for path in paths:
        edit_raster(path, units=[units])
    first, second = (shapely.box(x, y - SHAPE[0] * SIZE, x + SHAPE[1] * SIZE, y) for x, y in CORNERS.values())
    to_second = pyproj.Transformer.from_crs(32610, 32611, always_xy=True).transform
    first_in_second = shapely.transform(first.segmentize(SIZE), to_second, interleaved=False)
    assert second.intersection(first_in_second).area > second.area / 4
    expected = (1.5 * first.area + 3.5 * second.difference(first_in_second).area) / SIZE**2
    result = convert(paths, tmp_path / "a.tif", crs=5070, resolution="7km", method=method)
    assert np.nansum(read_all_bands(result)) == pytest.approx(expected, rel=1e-3)


def test_totals_of_abutting_shifted_tiles_are_conserved(tmp_path):
    values = np.random.default_rng(0).uniform(0, 9, (3, 5, 5)).astype(np.float32)
    layouts = [(0, 0, 20), (100, 7, 30), (250, -11, 50)]
    paths = [
        write_raster(tmp_path / f"tile_{west}.tif", tile, west=west, north=north, size=size)
        for tile, (west, north, size) in zip(values, layouts, strict=True)
    ]
    result = convert(paths, tmp_path / "a.tif", method="sum")
    assert (result.grid.cell_width, np.nansum(read_all_bands(result))) == (20, pytest.approx(values.sum(), rel=1e-5))


def test_classes_keep_legend_and_background_is_filled(tmp_path):
    def build_codes(crs):
        lon, _ = compute_lon_lat(crs)
        return np.uint8(np.where(lon < -120, 41, 0) if crs == 32610 else np.full(SHAPE, 81))

    metadata, fractions = align_source(write_zones(tmp_path, build_codes, "nlcd"), INNER_GRID)
    assert metadata.bands == ("41 Deciduous Forest", "81 Pasture/Hay")
    assert (fractions[0, :, :4] == 1).all()
    assert (fractions[1, :, 6:] == 1).all()


def test_tiles_with_different_units_are_refused(tmp_path):
    paths = write_zones(tmp_path, lambda _: np.full(SHAPE, 0.5, np.float32))
    for path, units in zip(paths, ("°C", "kPa"), strict=True):
        edit_raster(path, units=[units])
    with pytest.raises(InputError, match="must hold one quantity"):
        align_source(paths, INNER_GRID)


def test_tiles_of_distant_zones_are_refused(tmp_path):
    paths = [
        write_raster(tmp_path / f"{crs}.tif", np.float32([[0.5]]), crs=f"EPSG:{crs}", west=5e5, north=1e5)
        for crs in (32610, 32623)
    ]
    with pytest.raises(InputError, match="too far"):
        convert(paths, tmp_path / "a.tif")
