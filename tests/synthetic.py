"""Small made-up inputs for the tests."""

import json

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from click.testing import CliRunner
from scipy.ndimage import gaussian_filter

from wildfire_gis import Grid, align
from wildfire_gis.cli import main

GRID = Grid.from_bounds((-120, 36, -116, 39), crs="EPSG:4326", resolution=0.1)  # 30 x 40


def write_raster(path, values, *, crs="EPSG:5070", west=0.0, north=0.0, size=30.0, transform=None, **profile):
    """Write a plain GeoTIFF, without the package's own writer."""
    values = np.asarray(values)
    values = values[None] if values.ndim == 2 else values
    transform = transform or Affine(size, 0, west, 0, -size, north)
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"driver": "GTiff", "count": count, "height": height, "width": width, **profile}
    with rasterio.open(path, "w", dtype=values.dtype, crs=crs, transform=transform, **profile) as dataset:
        dataset.write(values)
    return path


def write_on_grid(path, values, grid=GRID, **profile):
    return write_raster(path, values, crs=grid.crs.to_wkt(), transform=grid.transform, **profile)


def generate_random_field(shape, seed, smoothness=3):
    surface = gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothness)
    return ((surface - surface.mean()) / surface.std()).astype("float32")


def generate_temperature():
    summer = -np.cos(np.arange(12) * np.pi / 6).astype("float32")
    return 15 + 10 * summer[:, None, None] + 3 * generate_random_field(GRID.shape, seed=1)


def generate_landcover():
    """Return NLCD codes, with four pixels per cell side."""
    return np.array([42, 52, 71], dtype="uint8")[
        np.digitize(generate_random_field((120, 160), seed=2, smoothness=8), [-0.5, 0.5])
    ]


def compute_true_rate():
    """Return the annual fires per month and cell, which rise with shrub cover and temperature."""
    shrub = (generate_landcover() == 52).reshape(30, 4, 40, 4).mean(axis=(1, 3))
    return 0.012 * (0.2 + 2 * shrub) * np.exp(0.12 * (generate_temperature() - 15))


def write_layers(directory):
    codes = write_raster(
        directory / "cover.tif", generate_landcover(), crs="EPSG:4326", west=-120, north=39, size=0.025, nodata=0
    )
    return {
        "cover": {"path": codes, "kind": "classes"},
        "tavg": write_on_grid(directory / "tavg.tif", generate_temperature()),
    }


def draw_fires(rate=None, years=range(2001, 2011), seed=0):
    """Draw an FPA FOD table from a rate that is [month, row, col] or [year, month, row, col]."""
    random = np.random.default_rng(seed)
    counts = random.poisson(compute_true_rate() if rate is None else rate, size=(len(years), 12, *GRID.shape))
    year, month, row, col = (np.repeat(axis, counts[counts > 0]) for axis in np.nonzero(counts))
    x, y = GRID.centres(*(axis + random.uniform(-0.4, 0.4, len(axis)) for axis in (row, col)))
    dates = pd.to_datetime({"year": np.array(years)[year], "month": month + 1, "day": random.integers(1, 29, len(x))})
    acres = random.lognormal(2 - np.cos(month * np.pi / 6), 1.8).round(1) + 0.1
    table = {"DISCOVERY_DATE": dates.dt.strftime("%Y-%m-%d"), "FIRE_SIZE": acres, "LATITUDE": y, "LONGITUDE": x}
    return pd.DataFrame({"FOD_ID": np.arange(len(x)), **table})


def make_stack(directory, fires=None, years=(2001, 2010), **changes):
    fires = draw_fires() if fires is None else fires
    options = {"grid": GRID, "region": "bounds", "fires": fires, "years": years, "output": directory / "aligned"}
    return align(write_layers(directory), **{**options, **changes})


def write_project(directory, fires=None):
    """Write the same landscape as files, with a project file."""
    write_layers(directory)
    (draw_fires() if fires is None else fires).to_csv(directory / "fires.csv", index=False)
    (directory / "project.toml").write_text(
        '[grid]\ncrs = "EPSG:4326"\nbounds = [-120, 36, -116, 39]\nresolution = 0.1\n'
        '[fires]\npath = "fires.csv"\nyears = [2001, 2010]\nregion = "bounds"\n'
        '[layers]\ncover = { path = "cover.tif", kind = "classes" }\ntavg = "tavg.tif"\n'
    )
    return directory / "project.toml"


def run_cli(*arguments):
    """Run the command in this process."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def run_cli_json(*arguments):
    result = run_cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
