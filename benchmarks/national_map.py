"""The national map from raw files, at finer and finer cells."""

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.projects import write_project

CELL_COUNTS = {"5arcmin": 306 * 702, "2.5arcmin": 612 * 1404, "30arcsec": 3060 * 7020}


def run_benchmark(context: BenchmarkContext) -> TableRows:
    for resolution, cell_count in CELL_COUNTS.items():
        arguments = (
            write_project(context),
            "--output",
            context.reset_directory("national"),
            "--set",
            f"grid.resolution={resolution}",
        )
        measurement = measure_call(context.run_command, "predict", *arguments, repeats=1)
        notes = f"{1e6 * measurement.seconds / cell_count:.0f} s per million cells"
        yield format_measurement(f"`predict` conus at {resolution}", measurement, notes)
