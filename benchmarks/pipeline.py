"""Raw files to a national probability map of 2.5 arc-minutes."""

import subprocess
import sys

import numpy as np
import rasterio

from benchmarks.harness import BenchmarkContext, TableRows, check_agreement, format_comparison, measure_call
from benchmarks.projects import write_project


def run_wildfire_gis(context: BenchmarkContext) -> None:
    overrides = "--set", "grid.resolution=2.5arcmin", "--set", "maps.applicability=false"
    context.run_command("predict", write_project(context), "--output", context.reset_directory("pipeline"), *overrides)


def run_plain_script(context: BenchmarkContext) -> None:
    arguments = context.data_directory, context.work_directory / "script.tif", str(context.threads)
    subprocess.run([sys.executable, "-W", "ignore", "-m", "benchmarks.plain_script", *arguments], check=True)


def run_benchmark(context: BenchmarkContext) -> TableRows:
    measurement = measure_call(run_wildfire_gis, context, repeats=2)
    peer_measurement = measure_call(run_plain_script, context, repeats=1)
    with (
        rasterio.open(context.work_directory / "pipeline/maps/probability.tif") as product_map,
        rasterio.open(context.work_directory / "script.tif") as peer_map,
    ):
        maps = np.log([product_map.read().ravel(), peer_map.read().ravel()])
    agreement = check_agreement(
        "1 - correlation of logs:", 1 - np.corrcoef(maps[:, np.isfinite(maps).all(axis=0)])[0, 1], 0.2
    )
    agreement += f"; memory ratio {measurement.megabytes / peer_measurement.megabytes:.2f}"
    yield format_comparison(
        "Raw files to map, 2.5 arc-minutes, start-up included",
        measurement,
        "a plain script",
        peer_measurement,
        agreement,
    )
