"""Whole commands, from the start of the process."""

import os
import subprocess
import sys

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.projects import write_project


def show_help() -> None:
    subprocess.run([sys.executable, "-m", "wildfire_gis", "--help"], check=True, capture_output=True)


def run_uncached(context: BenchmarkContext, command: str) -> None:
    context.run_command(command, write_project(context), "--output", context.reset_directory("conus"))


def run_demo(context: BenchmarkContext, use_compiled_kernels: bool) -> None:
    if not use_compiled_kernels:
        os.environ["NUMBA_CACHE_DIR"] = str(context.reset_directory("compiled"))
    context.run_command("demo", context.reset_directory("demo"))


def run_benchmark(context: BenchmarkContext) -> TableRows:
    yield format_measurement("`--help`", measure_call(show_help))
    yield format_measurement("`demo`, with an empty numba cache", measure_call(run_demo, context, False, repeats=1))
    yield format_measurement("`demo`", measure_call(run_demo, context, True, repeats=2))
    yield format_measurement(
        "`predict` conus, empty output directory", measure_call(run_uncached, context, "predict", repeats=2)
    )
    yield format_measurement(
        "`run` conus, empty output directory", measure_call(run_uncached, context, "run", repeats=1)
    )
    cached_run = measure_call(
        context.run_command, "run", write_project(context), "--output", context.work_directory / "conus"
    )
    yield format_measurement("`run` with nothing changed", cached_run)
