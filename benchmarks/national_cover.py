"""Land cover of NLCD's full size, 16.8 billion pixels, to the national grid."""

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.inputs import NATIONAL_BOUNDS, NLCD_CORNER, NLCD_SHAPE, create_land_cover


def run_benchmark(context: BenchmarkContext) -> TableRows:
    for tiled, resolution in ((True, "10arcmin"), (False, "10arcmin"), (True, "30arcsec"), (False, "30arcsec")):
        source = create_land_cover(context, NLCD_SHAPE, NLCD_CORNER, tiled=tiled)
        grid = "--crs", "EPSG:4326", "--resolution", resolution, "--bounds", *NATIONAL_BOUNDS
        measurement = measure_call(
            context.run_command,
            "convert",
            source,
            context.work_directory / "cover.tif",
            *grid,
            "--overwrite",
            repeats=1,
        )
        yield format_measurement(f"Full-size NLCD, {'tiled' if tiled else 'striped'}, to {resolution}", measurement)
