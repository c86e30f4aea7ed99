"""A synthetic landscape in the real formats, whose true ignition probability is known."""

import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import netCDF4
import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter, map_coordinates, zoom

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.files import commit_files, create_staging_directory
from wildfire_gis.geodesy import parse_crs, transform_points
from wildfire_gis.geotiff import RasterMetadata, read_tile, write_geotiff
from wildfire_gis.grid import Grid
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.readers.rasters.legends import NLCD
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.outlook_scores import find_lead_scores
from wildfire_gis.writers.styles import write_style

NOTICE = "All of the demo's data is synthetic. It shows how the tool works, and says nothing about any real place."
BOUNDS = (-1_920_000, 1_800_000, -1_857_000, 1_854_000)
YEARS = range(2009, 2021)
CELL_PIXELS = 60
WEATHER_MONTHS = pd.period_range("2007-01", "2021-06", freq="M")
# The known effect: the log of the fire rate falls by DROUGHT_EFFECT for each standard deviation of the precipitation
# anomaly summed over the DROUGHT_MONTHS before.
DROUGHT_EFFECT = 0.5
DROUGHT_MONTHS = 4
TRUE_RATIOS_FILE = "truth_ratios.csv"
PROJECT_TOML = f"""\
# {NOTICE}

[grid]
crs = "EPSG:5070"
bounds = {list(BOUNDS)}
resolution = "{30 * CELL_PIXELS}m"

[fires]
path = "data/fires.sqlite"
years = [{YEARS[0]}, {YEARS[-1]}]
region = "data/districts.gpkg"

[layers]
landcover = {{ path = "data/landcover.tif", kind = "classes" }}
tavg = "data/tavg"
prec = "data/prec"

[weather]
rain = "data/rain.nc"

[report]
zones = "data/districts.gpkg"

[maps]
uncertainty = false  # it fits five more models, so the demo leaves it out
"""
COVER_GRID = Grid.from_bounds(BOUNDS, crs="EPSG:5070", resolution=30)
GRID = Grid.from_bounds(BOUNDS, crs="EPSG:5070", resolution=30 * CELL_PIXELS)
WEATHER_GRID = Grid.from_bounds(BOUNDS, crs="EPSG:5070", resolution="9km")
NAD83 = parse_crs("EPSG:4269")


def write_demo(directory: Path, *, seed: int = 0, overwrite: bool = False) -> Path:
    """Write the landscape, its true values and a project file, and return that file's path."""
    project_file = directory / "project.toml"
    if project_file.is_file() and NOTICE.encode() in project_file.read_bytes():
        return project_file
    names = ("project.toml", "truth.tif", "truth.qml", TRUE_RATIOS_FILE, "out")
    if not overwrite and (any((directory / name).exists() for name in names) or _has_files(directory / "data")):
        raise InputError(
            f"{directory} holds files that the demo would replace. Name an empty directory, or add --overwrite."
        )
    rng = np.random.default_rng(seed)
    elevation, urbanization, cover_noise = (_generate_surface(rng, sigma) for sigma in (9, 3, 1.5))
    with create_staging_directory(directory) as staging_directory:
        cover = _write_cover(staging_directory / "data" / "landcover.tif", elevation, urbanization, cover_noise)
        _write_climate(staging_directory / "data", elevation)
        _write_districts(staging_directory / "data" / "districts.gpkg")
        anomalies = _generate_rain_anomalies(rng)
        _write_weather(staging_directory / "data" / "rain.nc", elevation, anomalies)
        rate = _compute_fire_rate(cover, elevation) * _compute_drought_factor(anomalies)
        _write_true_ratios(staging_directory / TRUE_RATIOS_FILE, rate)
        _write_fires(staging_directory / "data" / "fires.sqlite", rate, rng)
        metadata = RasterMetadata(MONTHS, "probability", "True ignition probability (synthetic)", "probability")
        write_geotiff(staging_directory / "truth.tif", GRID, metadata, -np.expm1(-rate).mean(axis=0))
        write_style(staging_directory / "truth.tif")
        commit_files(staging_directory, directory)
        # Committed last, because its presence marks the demo as complete.
        (staging_directory / project_file.name).write_text(PROJECT_TOML, encoding="utf-8")
        commit_files(staging_directory, directory)
    return project_file


def compare_with_truth(directory: Path) -> dict[str, float]:
    """Return the correlation of the demo's map with the true probability, and the ratio of their totals."""
    mapped = read_tile(OutputLayout(directory / "out").get_map_path("probability"))
    truth = read_tile(directory / "truth.tif")
    is_mapped = ~np.isnan(mapped)
    mapped = mapped[is_mapped]
    truth = truth[is_mapped]
    return {
        "correlation": float(np.corrcoef(mapped, truth)[0, 1]),
        "total": float(mapped.sum() / truth.sum()),
    }


def compare_outlook_with_truth(directory: Path) -> dict[str, float] | None:
    """Compare the lead-1 hindcast of the held-out years with the known effect of weather on the region's total.

    Return the correlation and the regression slope of its log ratio to normal on the true one, or None for a demo
    without weather.
    """
    scores = Evaluation.load(OutputLayout(directory / "out").metrics).outlook
    lead_scores = find_lead_scores(scores, 1, uses_recent_fires=False)
    if lead_scores is None or not (directory / TRUE_RATIOS_FILE).exists():
        return None
    true_ratios = pd.read_csv(directory / TRUE_RATIOS_FILE, index_col="month").ratio_to_normal
    truth = np.log(true_ratios[scores["months"]].to_numpy())
    predicted = np.log(np.divide(lead_scores["expected"], scores["normal"]))
    return {
        "correlation": float(np.corrcoef(predicted, truth)[0, 1]),
        "slope": float(np.polyfit(truth, predicted, 1)[0]),
    }


def _has_files(directory: Path) -> bool:
    return directory.exists() and any(directory.iterdir())


def _generate_surface(rng: np.random.Generator, sigma: float) -> Array:
    """Generate a smooth random surface with a mean of 0 and a standard deviation of 1."""
    surface = gaussian_filter(rng.normal(size=(96, 120)), sigma)
    return (surface - surface.mean()) / surface.std()


def _sample_surface(surface: Array, rows: Array, cols: Array, grid: Grid) -> Array:
    """Interpolate `surface` at fractional positions on a grid that covers the landscape."""
    coordinates = [rows / grid.height * surface.shape[0] - 0.5, cols / grid.width * surface.shape[1] - 0.5]
    return map_coordinates(surface, coordinates, order=1, mode="nearest")


def _write_cover(path: Path, elevation: Array, urbanization: Array, cover_noise: Array) -> Array:
    rows, cols = np.mgrid[: COVER_GRID.height : 3, : COVER_GRID.width : 3] + 1.5
    elevation, urbanization, cover_noise = (
        _sample_surface(surface, rows, cols, COVER_GRID) for surface in (elevation, urbanization, cover_noise)
    )
    # By rising elevation: water, crops, grass, shrub, forest and barren land. Code 22 is developed land.
    zone_indices = np.digitize(elevation + 0.45 * cover_noise, [-2, -1.2, -0.4, 0.6, 2])
    vegetation_codes = np.array([11, 82, 71, 52, 42, 31])[zone_indices]
    coarse_codes = np.where(urbanization + 0.3 * cover_noise > 1.6, 22, vegetation_codes).astype(np.uint8)
    codes = coarse_codes.repeat(3, axis=0).repeat(3, axis=1)
    metadata = RasterMetadata(("Land cover",), "classes", "Synthetic land cover", "", "uint8", 0, NLCD.classes)
    write_geotiff(path, COVER_GRID, metadata, codes)
    return codes


def _compute_climate(elevation: Array) -> dict[str, Array]:
    seasonal_cycle = -np.cos((np.arange(12) - 0.3) * np.pi / 6)[:, None, None]
    return {
        "tavg": 14 + 10 * seasonal_cycle - 3 * elevation,
        "prec": (45 - 35 * seasonal_cycle) * np.exp(0.3 * elevation),
    }


def _write_climate(directory: Path, elevation: Array) -> None:
    """Write the climate in WorldClim's format: geographic coordinates, and one file per month."""
    x, y = transform_points(GRID.crs, NAD83, np.repeat(BOUNDS[::2], 2), np.tile(BOUNDS[1::2], 2))
    grid = Grid.from_bounds((x.min(), y.min(), x.max(), y.max()), crs="EPSG:4326", resolution="30arcsec", snap=True)
    x, y = grid.centres(*np.indices(grid.shape))
    rows, cols = GRID.compute_positions(x, y, grid.crs)
    for name, months in _compute_climate(_sample_surface(elevation, rows, cols, GRID)).items():
        dtype, nodata = ("int16", -32768) if name == "prec" else ("float32", -3.4e38)
        for month, values in enumerate(months, start=1):
            metadata = RasterMetadata((name,), "continuous", f"Synthetic {name}", "", dtype, nodata)
            write_geotiff(directory / name / f"synthetic_30s_{name}_{month:02}.tif", grid, metadata, values)


def _generate_rain_anomalies(rng: np.random.Generator) -> Array:
    """Generate standardized anomalies as [month, row, col], with half of their variance common to the region."""
    regional = rng.normal(size=(len(WEATHER_MONTHS), 1, 1))
    regional[-DROUGHT_MONTHS:] = -1  # a dry spring after the record's end, so that the forecast is above normal
    local = gaussian_filter(rng.normal(size=(len(WEATHER_MONTHS), *WEATHER_GRID.shape)), 2, axes=(1, 2))
    return (regional + local / local.std()) / np.sqrt(2)


def _write_weather(path: Path, elevation: Array, anomalies: Array) -> None:
    """Write monthly precipitation as CF NetCDF."""
    rows, cols = np.indices(WEATHER_GRID.shape)
    normals = _compute_climate(_sample_surface(elevation, rows + 0.5, cols + 0.5, WEATHER_GRID))["prec"]
    x, y = WEATHER_GRID.centres(rows, cols)
    dates = WEATHER_MONTHS.to_timestamp()
    coordinates = {
        "time": ((dates - dates[0]).days, {"standard_name": "time", "units": f"days since {dates[0]:%Y-%m-%d}"}),
        "y": (y[:, 0], {"standard_name": "projection_y_coordinate", "units": "m"}),
        "x": (x[0], {"standard_name": "projection_x_coordinate", "units": "m"}),
    }
    with netCDF4.Dataset(path, "w") as dataset:
        for name, (values, attributes) in coordinates.items():
            dataset.createDimension(name, len(values))
            coordinate = dataset.createVariable(name, "f8", (name,))
            coordinate.setncatts(attributes)
            coordinate[:] = np.asarray(values)
        dataset.createVariable("crs", "i4").setncatts(WEATHER_GRID.crs.to_cf())
        variable = dataset.createVariable("precipitation", "f4", tuple(coordinates))
        variable.setncatts({"long_name": "Synthetic precipitation", "units": "mm", "grid_mapping": "crs"})
        # The anomaly is added to the square root, so that it is smaller in the dry season.
        variable[:] = np.maximum(np.sqrt(normals[WEATHER_MONTHS.month - 1]) + anomalies, 0) ** 2


def _compute_drought_factor(anomalies: Array) -> Array:
    """Return the factor on the fire rate as [year, month, row, col]. Its mean over YEARS is 1."""
    indices = np.flatnonzero(WEATHER_MONTHS.year.isin(YEARS))
    wetness = sum(anomalies[indices - lag] for lag in range(1, DROUGHT_MONTHS + 1)) / np.sqrt(DROUGHT_MONTHS)
    cells_per_node = GRID.width // WEATHER_GRID.width
    wetness = zoom(wetness, (1, cells_per_node, cells_per_node), order=1, mode="nearest", grid_mode=True)
    factor = np.exp(-DROUGHT_EFFECT * wetness).reshape(len(YEARS), 12, *GRID.shape)
    return factor / factor.mean(axis=0)


def _write_true_ratios(path: Path, rate: Array) -> None:
    totals = rate.sum(axis=(2, 3))
    months = WEATHER_MONTHS[WEATHER_MONTHS.year.isin(YEARS)]
    ratios = pd.DataFrame({"month": months, "ratio_to_normal": (totals / totals.mean(axis=0)).ravel().round(4)})
    ratios.to_csv(path, index=False)


def _write_districts(path: Path) -> None:
    west, south, east, north = BOUNDS
    x = (west + east) / 2
    y = (south + north) / 2
    boxes = shapely.box([west, x, west, x], [y, y, south, south], [x, east, x, east], [north, north, y, y])
    names = ["North-west", "North-east", "South-west", "South-east"]
    gpd.GeoDataFrame({"name": names}, geometry=boxes, crs=GRID.crs).to_file(path)


def _compute_fire_rate(cover: Array, elevation: Array) -> Array:
    """Return the expected fires per month and cell: higher in shrub and grass, near towns, and when hot and dry."""
    cells = cover.reshape(GRID.height, CELL_PIXELS, GRID.width, CELL_PIXELS)
    shrub, grass, forest, town = ((cells == code).mean(axis=(1, 3)) for code in (52, 71, 42, 22))
    rows, cols = np.indices(GRID.shape) + 0.5
    climate = _compute_climate(_sample_surface(elevation, rows, cols, GRID))
    weather = np.exp(0.09 * (climate["tavg"] - 14) - 0.015 * (climate["prec"] - 45))
    return 0.007 * (0.05 + shrub + 0.6 * grass + 0.3 * forest + town) * (1 + 8 * gaussian_filter(town, 1)) * weather


def _write_fires(path: Path, rate: Array, rng: np.random.Generator) -> None:
    """Draw fires from `rate[year, month, row, col]`. Write FPA FOD's table Fires, with month-first dates and acres."""
    counts = rng.poisson(rate)
    year, month, row, col = (np.repeat(axis, counts[counts > 0]) for axis in np.nonzero(counts))
    x, y = GRID.centres(*(axis + rng.uniform(-0.49, 0.49, len(axis)) for axis in (row, col)))
    longitude, latitude = transform_points(GRID.crs, NAD83, x, y)
    dates = pd.to_datetime({"year": year + YEARS[0], "month": month + 1, "day": rng.integers(1, 29, len(year))})
    fires = {
        "FOD_ID": np.arange(len(year)) + 1,
        "FIRE_NAME": "SYNTHETIC",
        "FIRE_YEAR": dates.dt.year,
        "DISCOVERY_DATE": dates.dt.strftime("%m/%d/%Y"),
        "DISCOVERY_DOY": dates.dt.day_of_year,
        "NWCG_CAUSE_CLASSIFICATION": rng.choice(["Human", "Natural"], len(year), p=[0.8, 0.2]),
        "FIRE_SIZE": rng.lognormal(1 - 1.2 * np.cos((month - 0.3) * np.pi / 6), 2).round(1) + 0.1,
        "LATITUDE": latitude,
        "LONGITUDE": longitude,
    }
    with closing(sqlite3.connect(path)) as database:
        pd.DataFrame(fires).to_sql("Fires", database, index=False)
