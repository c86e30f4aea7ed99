"""The conversions and stages that have no peer, through the command line, on small and large inputs."""

from pathlib import Path

import numpy as np

from benchmarks.classes import CORNER, SHAPE
from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.inputs import create_land_cover
from benchmarks.projects import write_project

NATIONAL_GRID = "--crs", "EPSG:5070", "--resolution", "2km"


def create_roads(context: BenchmarkContext) -> Path:
    """Write 100,000 random-walk lines of ten segments, over the lower 48 states."""
    import geopandas as gpd
    import shapely

    rng = np.random.default_rng(0)
    path = context.work_directory / "roads.gpkg"
    starts = rng.uniform((-2.3e6, 3e5), (2.2e6, 3.1e6), (100_000, 1, 2))
    lines = shapely.linestrings(starts + rng.normal(0, 800, (100_000, 11, 2)).cumsum(axis=1))
    gpd.GeoDataFrame(geometry=lines, crs=5070).to_file(path)
    return path


def measure_conversions(context: BenchmarkContext) -> TableRows:
    data = context.data_directory
    cover = create_land_cover(context, SHAPE, CORNER)
    lines = measure_call(create_roads, context, repeats=1).result
    zion_grid = "--crs", "EPSG:32612", "--resolution", "100m"
    worldcover = next(data.glob("landcover/ESA*.tif"))
    jobs = {
        "majority, 1 Mpx": (data / "landcover/nlcd2011_zion.tif", "majority", *zion_grid),
        "majority, 604 Mpx": (cover, "majority", *NATIONAL_GRID),
        "fractions, 1,296 Mpx of WorldCover": (worldcover, "fractions", "--crs", "EPSG:32632", "--resolution", "1km"),
        "mean, 12 months to 8 km": (data / "climate/tavg_*.tif", "mean", *NATIONAL_GRID[:3], "8km"),
        "sum, 12 months to 8 km": (data / "climate/prcp_*.tif", "sum", *NATIONAL_GRID[:3], "8km"),
        "bilinear, 12 months to 2 km": (data / "climate/tavg_*.tif", "bilinear", *NATIONAL_GRID),
        "nearest, 604 Mpx": (cover, "nearest", *NATIONAL_GRID),
        "terrain, 0.2 Mpx": (data / "other/srtm_zion.tif", "terrain", *zion_grid),
        "count, 1.9 million fires": (data / "fires/fpa_fod_all_year_only.parquet", "count", *NATIONAL_GRID[:3], "4km"),
        "distance, a million segments to 2 km": (lines, "distance", *NATIONAL_GRID),
        "density, the same": (lines, "density", *NATIONAL_GRID),
    }
    for name, (source, method, *grid) in jobs.items():
        arguments = source, context.work_directory / "converted.tif", "--method", method, *grid, "--overwrite"
        yield format_measurement(
            f"`convert`: {name}", measure_call(context.run_command, "convert", *arguments, repeats=2)
        )


def measure_stages(context: BenchmarkContext, name: str) -> TableRows:
    directory = context.reset_directory("stages")
    project_file = write_project(context, name)
    zones = context.data_directory / "other/lower48_states.gpkg"
    for stage in ("align", "features", "fit", "predict", "evaluate", "report"):
        yield format_measurement(
            f"`{stage}` {name}",
            measure_call(context.run_command, stage, project_file, "--output", directory, repeats=1),
        )
    arguments = directory, zones, "--top", 0.1, "--output", directory / "summary.gpkg"
    yield format_measurement(
        f"`summarize` {name}", measure_call(context.run_command, "summarize", *arguments, repeats=1)
    )


def run_benchmark(context: BenchmarkContext) -> TableRows:
    yield from measure_conversions(context)
    for name in ("conus", "dense"):
        yield from measure_stages(context, name)
