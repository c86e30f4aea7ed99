import pickle

import numpy as np
import pytest
import rasterio
from weather_cases import WEATHER_GRID, build_array, write_bands

from wildfire_gis import DataWarning, Grid, InputError, align
from wildfire_gis.alignment import weather_years
from wildfire_gis.alignment.weather import align_weather
from wildfire_gis.grid import Tile

JANUARY_2010 = 12 * 2010
STRIP_GRID = Grid.from_bounds((10, 40, 50, 42), crs="EPSG:4326", resolution=1)


def align_series(source, directory, grid=WEATHER_GRID):
    return align_weather({"w": source}, grid, directory)["w"]


def read_all_months(series):
    return series.read_months(series.first_month, series.last_month + 1)


@pytest.fixture
def resampled_years(monkeypatch):
    """Collect the year of each call to `resample_year`."""
    years = []
    resample_year = weather_years.SeriesResampler.resample_year

    def record_year(resampler, year):
        years.append(year.series.months[0] // 12)
        return resample_year(resampler, year)

    monkeypatch.setattr(weather_years.SeriesResampler, "resample_year", record_year)
    return years


def test_series_is_stored_as_one_geotiff_per_year(tmp_path):
    series = pickle.loads(pickle.dumps(align_series(build_array("2010-11", 15, units="mm"), tmp_path)))
    assert (series.first_month, series.last_month) == (JANUARY_2010 + 10, JANUARY_2010 + 24)
    assert (series.factor, series.extent, series.units, series.is_total) == (1, Tile(0, 0, 2, 2), "mm", True)
    assert series.files == [tmp_path / f"weather/w/{year}.tif" for year in (2010, 2011, 2012)]
    assert series.read_months(JANUARY_2010 + 11, JANUARY_2010 + 25, Tile(1, 1, 1, 1)).ravel().tolist() == [
        *range(2, 16)
    ]
    with rasterio.open(series.files[0]) as dataset:
        assert (dataset.descriptions, dataset.transform) == (("2010-11", "2010-12"), WEATHER_GRID.transform)
    with pytest.raises(InputError, match="runs from 2010-11 to 2012-01"):
        series.read_months(JANUARY_2010, JANUARY_2010 + 12)


@pytest.mark.parametrize(
    ("resolution", "max_nodes", "factor", "shape"),
    [(2, 100, 1, (1, 1)), (0.75, 100, 1, (3, 3)), (0.25, 100, 4, (2, 2)), (0.3, 100, 3, (3, 3)), (1, 3, 2, (1, 1))],
)
def test_factor_follows_source_pixel_size_and_node_limit(tmp_path, monkeypatch, resolution, max_nodes, factor, shape):
    monkeypatch.setattr(weather_years, "MAX_NODES", max_nodes)
    grid = Grid.from_bounds((10, 40, 12, 42), crs=4326, resolution=resolution)
    series = align_series(build_array("2010-01", 1, values=5), tmp_path, grid)
    assert (series.factor, series.extent.shape) == (factor, shape)
    np.testing.assert_allclose(read_all_months(series), 5)


@pytest.mark.parametrize("max_loaded_pixels", [2**21, 2])
def test_replaced_file_realigns_only_changed_years(tmp_path, monkeypatch, resampled_years, max_loaded_pixels):
    monkeypatch.setattr(weather_years, "MAX_LOADED_PIXELS", max_loaded_pixels)
    path = tmp_path / "source.nc"
    array = build_array("2010-01", 27)
    array[:26].to_netcdf(path)
    digest = align_series(path, tmp_path).compute_digest(JANUARY_2010 + 25)
    align_series(path, tmp_path)
    assert resampled_years == [2010, 2011, 2012]

    array.to_netcdf(path)
    series = align_series(path, tmp_path)
    assert resampled_years[3:] == [2012]
    assert series.compute_digest(JANUARY_2010 + 25) == digest != series.compute_digest(JANUARY_2010 + 26)

    first_year_digest = series.compute_digest(JANUARY_2010 + 12)
    array[13, 1, 1] = 99
    array.to_netcdf(path)
    series = align_series(path, tmp_path)
    assert resampled_years[4:] == [2011]
    assert series.compute_digest(JANUARY_2010 + 25) != digest
    assert series.compute_digest(JANUARY_2010 + 12) == first_year_digest
    np.testing.assert_array_equal(read_all_months(series), array)


def test_new_file_reads_only_its_year(tmp_path, monkeypatch, resampled_years):
    monkeypatch.setattr(weather_years, "MAX_LOADED_PIXELS", 2)  # no source digest is computed
    for month in ("2010-12", "2011-01"):
        write_bands(tmp_path / f"t_{month}.tif", 1)
    align_series(tmp_path / "t_*.tif", tmp_path)
    write_bands(tmp_path / "t_2011-02.tif", 2)
    assert read_all_months(align_series(tmp_path / "t_*.tif", tmp_path))[:, 0, 0].tolist() == [1, 1, 2]
    assert resampled_years == [2010, 2011, 2011]


def test_deleted_year_and_damaged_manifest_are_rebuilt(tmp_path, resampled_years):
    build_array("2010-12", 2).to_netcdf(tmp_path / "source.nc")
    align_series(tmp_path / "source.nc", tmp_path).files[0].unlink()
    align_series(tmp_path / "source.nc", tmp_path)
    assert resampled_years == [2010, 2011, 2010]
    (tmp_path / "weather/weather.json").write_text("{")
    assert read_all_months(align_series(tmp_path / "source.nc", tmp_path))[:, 0, 0].tolist() == [1, 2]


def test_unnamed_series_and_years_are_removed(tmp_path):
    array = build_array("2010-12", 2)
    align_weather({"a": array, "b": array}, WEATHER_GRID, tmp_path)
    align_weather({"a": array[1:]}, WEATHER_GRID, tmp_path)
    assert list(tmp_path.rglob("*.tif")) == [tmp_path / "weather/a/2011.tif"]
    assert align_weather({}, WEATHER_GRID, tmp_path) == {}
    assert not list(tmp_path.rglob("*.tif"))


def test_failure_keeps_earlier_series(tmp_path):
    series = align_series(build_array("2010-12", 2), tmp_path)
    with pytest.raises(InputError, match="only nodata on the grid in 2011-01"):
        align_series(build_array("2010-12", 3, values=[7, np.nan, 9]), tmp_path)
    assert read_all_months(series)[:, 0, 0].tolist() == [1, 2]


def test_empty_last_months_are_left_out(tmp_path):
    with pytest.warns(DataWarning, match="no complete values after 2010-12"):
        series = align_series(build_array("2010-12", 3, values=[7, np.nan, np.nan]), tmp_path)
    assert series.last_month == JANUARY_2010 + 11


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (build_array("2010-01", 2, values=[1, -99], name="prcp", units="mm"), "has -99 in 2010-02"),
        (build_array("2010-01", 2).assign_coords(lon=[60.5, 61.5]), "no data on the grid"),
    ],
)
def test_invalid_values_are_rejected(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        align_series(array, tmp_path)


def test_each_month_is_filled_from_its_own_nearest_values(tmp_path):
    array = build_array("2010-01", 2, values=np.broadcast_to(np.arange(40), (2, 2, 40)), grid=STRIP_GRID)
    array[0, :, :2] = np.nan
    array[1, :, 38:] = np.nan
    values = read_all_months(align_series(array, tmp_path, STRIP_GRID))
    assert values[:, 0].tolist() == [[2, 2, *range(2, 40)], [*range(38), 37, 37]]


def test_source_from_0_to_360_degrees_covers_prime_meridian(tmp_path):
    world = Grid.from_bounds((0, -90, 360, 90), crs=4326, resolution=10)
    array = build_array("2010-01", 1, values=np.broadcast_to(np.arange(36), (1, 18, 36)), grid=world)
    series = align_series(array, tmp_path, Grid.from_bounds((-20, 0, 20, 10), crs=4326, resolution=10))
    assert read_all_months(series).ravel().tolist() == [34, 35, 0, 1]


def align_strip(tmp_path, missing_count, region="bounds"):
    array = build_array("2010-01", 3, grid=STRIP_GRID)
    array[1, :, :missing_count] = np.nan
    return align({"a": array[0]}, grid=STRIP_GRID, region=region, weather={"w": array}, output=tmp_path)


def test_region_beyond_fill_distance_is_reported(tmp_path):
    align_strip(tmp_path, 2)
    with pytest.warns(DataWarning, match=r"within 22\d km of 2.5% of the region in 2010-02"):
        align_strip(tmp_path, 3)
    with pytest.raises(InputError, match=r"20.0% of the region in 2010-02; the limit is 5%"):
        align_strip(tmp_path, 10)


def test_realigning_layers_keeps_weather_unless_grid_changes(tmp_path):
    layers = {"a": write_bands(tmp_path / "a.tif", 0.5)}
    options = {"region": "bounds", "output": tmp_path / "aligned"}
    stack = align(layers, grid=WEATHER_GRID, weather={"w": build_array("2010-01", 2)}, **options)
    modified_time = stack.weather["w"].files[0].stat().st_mtime
    stack = align({"b": layers["a"]}, grid=WEATHER_GRID, **options)
    assert stack.weather["w"].files[0].stat().st_mtime == modified_time
    assert align(layers, grid=WEATHER_GRID.crop(Tile(0, 0, 1, 2)), **options).weather == {}


@pytest.mark.parametrize("names", [["../w"], ["rain", "Rain"]])
def test_invalid_series_name_is_rejected(tmp_path, names):
    with pytest.raises(InputError, match="The weather name"):
        align_weather(dict.fromkeys(names, "a.nc"), WEATHER_GRID, tmp_path)


@pytest.mark.parametrize("resolution", [0.7, 1.6])
def test_resampled_month_does_not_depend_on_later_months(tmp_path, resolution):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(5, *STRIP_GRID.shape))
    values[generator.random(values.shape) < 0.3] = np.nan
    array = build_array("2010-01", 5, values=values, grid=STRIP_GRID)
    grid = Grid.from_bounds(STRIP_GRID.bounds, crs=4326, resolution=resolution)
    digest = align_series(array[:2], tmp_path, grid).compute_digest(JANUARY_2010 + 1)
    series = align_series(array, tmp_path, grid)
    assert series.compute_digest(JANUARY_2010 + 1) == digest
    assert np.isfinite(read_all_months(series)).all()
