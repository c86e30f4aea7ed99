"""The national outlook from raw files: a hindcast, a reissue after a new month of weather, and a fine grid."""

import xarray as xr

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.projects import write_project

WEATHER_FILES = {"precipitation": "nclimdiv_prcp.nc", "temperature": "nclimdiv_tmax.nc"}


def _write_weather(context: BenchmarkContext, *, dropped_month_count: int) -> list[str]:
    """Copy the weather without its last months to the work directory, and return the options that name the copies."""
    options = []
    for name, file in WEATHER_FILES.items():
        path = context.work_directory / file
        with xr.open_dataset(context.data_directory / "weather" / file, decode_cf=False) as dataset:
            dataset.isel(time=slice(dataset.sizes["time"] - dropped_month_count)).to_netcdf(path)
        options += ["--set", f"weather.{name}={path}"]
    return options


def run_benchmark(context: BenchmarkContext) -> TableRows:
    project = write_project(context), *_write_weather(context, dropped_month_count=1)
    arguments = "outlook", *project, "--output", context.reset_directory("outlook")
    measurement = measure_call(context.run_command, *arguments, "--period", "2011-01:2015-12", repeats=1)
    yield format_measurement("`outlook` conus, a 60-month hindcast from the raw files", measurement)

    context.run_command(*arguments)
    _write_weather(context, dropped_month_count=0)
    measurement = measure_call(context.run_command, *arguments, repeats=1)
    yield format_measurement("`outlook` conus again, after a new month of weather", measurement)

    arguments = "outlook", *project, "--output", context.reset_directory("outlook")
    measurement = measure_call(context.run_command, *arguments, "--set", "grid.resolution=30arcsec", repeats=1)
    yield format_measurement("`outlook` conus at 30arcsec, three months from the raw files", measurement)
