"""`convert` and `info` as whole processes beside GDAL's programs, over methods, ratios, data types and band counts.

GDAL's programs are taken from the directory WILDFIRE_GIS_GDAL_BIN, or else from PATH. Each command runs once.
`python -m benchmarks.convert --size 11000` runs the sweep on larger inputs.
"""

import argparse
import compileall
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import rasterio
from affine import Affine
from rasterio.warp import transform_bounds

from benchmarks.harness import HEADINGS, BenchmarkContext, Measurement, TableRows, check_agreement, format_comparison
from benchmarks.inputs import create_land_cover

DEFAULT_SIZE = 6144  # pixels along a side of the sources
CORNER = (-1_900_015, 1_900_025)  # in EPSG:5070, which is turned by about 13 degrees from TARGET_CRS there
TARGET_CRS = "EPSG:26911"
PIXEL_METRES = 30
RATIOS = (1 / 8, 1, 3, 10, 100)  # cell size over pixel size
GDAL_METHODS = {"nearest": "near", "majority": "mode", "bilinear": "bilinear", "mean": "average"}
BAND_COUNTS = (12, 552)
SHARE_CELL_PIXELS = 200
HILL_PIXELS = 450  # per radian; much wider than any cell, because GDAL's bilinear smooths when it coarsens
# By default GDAL approximates positions to 1/8 pixel, and averages over a cell's bounding box.
MAX_CLASS_DIFFERENCE = 0.15
MAX_VALUE_DIFFERENCE = 0.05


def measure_process(command: list[str]) -> Measurement:
    """Run `command`, and return its duration, peak memory and standard output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed:\n{output}")
    return Measurement(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def find_gdal_program(name: str) -> str:
    program = shutil.which(name, path=os.environ.get("WILDFIRE_GIS_GDAL_BIN"))
    if program is None:
        raise RuntimeError(f"{name} was not found. Set WILDFIRE_GIS_GDAL_BIN to the directory of GDAL 3.13's programs.")
    return program


def create_surface(context: BenchmarkContext, size: int, dtype: str, band_count: int = 1) -> Path:
    """Write smooth hills with a little noise and a corner of nodata."""
    path = context.work_directory / f"elevation_{size}_{dtype}_{band_count}.tif"
    if path.exists():
        return path
    rng = np.random.default_rng(0)
    phases = np.arange(size, dtype="float32") / HILL_PIXELS
    profile = {"crs": "EPSG:5070", "nodata": -9999, "tiled": True, "compress": "deflate", "zlevel": 1}
    profile |= {"interleave": "band", "num_threads": context.threads, "dtype": dtype, "count": band_count}
    transform = Affine(PIXEL_METRES, 0, CORNER[0], 0, -PIXEL_METRES, CORNER[1])
    with rasterio.open(path.with_suffix(".part"), "w", "GTiff", size, size, transform=transform, **profile) as file:
        for band in range(1, band_count + 1):
            values = 1500 + 900 * np.outer(np.sin(phases + band), np.cos(phases))
            values += 8 * rng.random((size, size), dtype="float32")
            values[: size // 8, : size // 4] = -9999
            file.write(values.astype(dtype), band)
    return path.with_suffix(".part").rename(path)


def compute_target_bounds(source: Path, ratio: float) -> list[float]:
    """Return whole cells around `source` or, when refining, around as much of it as keeps the cell count the same."""
    with rasterio.open(source) as file:
        west, south, east, north = transform_bounds(file.crs, TARGET_CRS, *file.bounds)
    centre = np.tile([(west + east) / 2, (south + north) / 2], 2)
    bounds = centre + (np.array([west, south, east, north]) - centre) * min(ratio, 1)
    return (np.round(bounds / (PIXEL_METRES * ratio)) * PIXEL_METRES * ratio).tolist()


def compare_rasters(path: Path, peer_path: Path, *, tolerance: float | None = None) -> str:
    """Check that two rasters agree on every third row and column of the last band, and describe their sizes."""
    with rasterio.open(path) as file, rasterio.open(peer_path) as peer_file:
        if (file.count, file.shape) != (peer_file.count, peer_file.shape):
            raise AssertionError(f"{path} and {peer_path} differ in shape")
        values, expected = (dataset.read(file.count, masked=True)[::3, ::3] for dataset in (file, peer_file))
    has_data, peer_has_data = ~np.ma.getmaskarray(values), ~np.ma.getmaskarray(expected)
    # The programs treat cells on the edge of the data differently, and their share grows as the grid shrinks.
    check_agreement("cells with data in only one:", np.mean(has_data != peer_has_data), 0.01 + 2 / len(values))
    values, expected = (array.data[has_data & peer_has_data].astype(float) for array in (values, expected))
    if "nlcd" in path.name:
        label, difference, default_tolerance = "cells that differ:", np.mean(values != expected), MAX_CLASS_DIFFERENCE
    else:
        difference = np.abs(values - expected).mean() / expected.std()
        label, default_tolerance = "mean difference in standard deviations:", MAX_VALUE_DIFFERENCE
    agreement = check_agreement(label, difference, default_tolerance if tolerance is None else tolerance)
    return f"file size ratio {path.stat().st_size / peer_path.stat().st_size:.2f}; {agreement}"


@dataclass(frozen=True)
class Sweep:
    """The comparisons. Commands start from `launcher`, because a child's peak memory includes that of its parent."""

    context: BenchmarkContext
    launcher: Executor

    def run_process(self, *command: object) -> Measurement:
        return self.launcher.submit(measure_process, [str(argument) for argument in command]).result()

    def run_convert(self, source: Path, *options: object) -> tuple[Measurement, Path]:
        output_directory = self.context.reset_directory("convert")
        output_directory.mkdir()
        path = output_directory / source.name
        command = [sys.executable, "-m", "wildfire_gis", "convert", source, path, "--threads", self.context.threads]
        return self.run_process(*command, *options), path

    def list_cog_options(self) -> list[str]:
        threads = f"NUM_THREADS={self.context.threads}"
        return ["-q", "-of", "COG", "-co", "COMPRESS=DEFLATE", "-co", threads, "--config", f"GDAL_{threads}"]

    def compare_warp(self, source: Path, method: str, ratio: float) -> list[str]:
        bounds = compute_target_bounds(source, ratio)
        resolution = PIXEL_METRES * ratio
        grid_options = ["--crs", TARGET_CRS, "--resolution", resolution, "--bounds", *bounds]
        measurement, path = self.run_convert(source, *grid_options, "--method", method)
        peer_path = path.with_name("peer.tif")
        peer_options = ["-multi", "-wo", f"NUM_THREADS={self.context.threads}", "-wm", 512, *self.list_cog_options()]
        peer_options += ["-t_srs", TARGET_CRS, "-tr", resolution, resolution, "-te", *bounds]
        peer_options += ["-r", GDAL_METHODS[method]]
        if method in {"mean", "bilinear"}:
            peer_options += ["-ot", "Float32"]  # as convert writes; GDAL would round to the source's type
        peer_measurement = self.run_process(find_gdal_program("gdalwarp"), *peer_options, source, peer_path)
        task = f"`{method}`, {describe_source(source)}, cells of {ratio:g} pixels"
        peer_name = f"`gdalwarp -r {GDAL_METHODS[method]}`"
        return format_comparison(task, measurement, peer_name, peer_measurement, compare_rasters(path, peer_path))

    def compare_format_change(self, source: Path) -> list[str]:
        measurement, path = self.run_convert(source)
        peer_path = path.with_name("peer.tif")
        peer_options = [
            *self.list_cog_options(),
            "-co",
            f"RESAMPLING={'NEAREST' if 'nlcd' in path.name else 'AVERAGE'}",
        ]
        peer_measurement = self.run_process(find_gdal_program("gdal_translate"), *peer_options, source, peer_path)
        notes = compare_rasters(path, peer_path, tolerance=0)
        task = f"Format change, {describe_source(source)}"
        return format_comparison(task, measurement, "`gdal_translate`", peer_measurement, notes)

    def compare_class_shares(self, source: Path) -> list[str]:
        import geopandas as gpd
        import shapely

        bounds = compute_target_bounds(source, SHARE_CELL_PIXELS)
        cell = PIXEL_METRES * SHARE_CELL_PIXELS
        grid_options = ["--crs", TARGET_CRS, "--resolution", cell, "--bounds", *bounds]
        measurement, path = self.run_convert(source, *grid_options, "--method", "fractions")
        with rasterio.open(path) as file:
            codes = [int(name.split()[0]) for name in file.descriptions]
            shares = file.read().reshape(file.count, -1)
            rows, cols = np.indices(file.shape).reshape(2, -1)
        x, y = bounds[0] + cols * cell, bounds[3] - rows * cell
        zones_path, peer_path = path.with_name("cells.gpkg"), path.with_name("peer.geojson")
        gpd.GeoSeries(shapely.box(x, y - cell, x + cell, y), crs=TARGET_CRS).to_crs(5070).to_file(zones_path)
        peer_options = ["-q", "--zones", zones_path, "--pixels", "fractional", "--stat", "unique", "--stat", "frac"]
        peer_options += ["--config", f"GDAL_NUM_THREADS={self.context.threads}", source, peer_path]
        peer_measurement = self.run_process(find_gdal_program("gdal"), "raster", "zonal-stats", *peer_options)
        expected = np.full(shares.shape, np.nan)
        for index, feature in enumerate(json.loads(peer_path.read_text())["features"]):
            if present_codes := feature["properties"].get("unique"):
                cell_shares = dict(zip(present_codes, feature["properties"]["frac"], strict=True))
                expected[:, index] = [cell_shares.get(code, 0) for code in codes]
        difference = np.nanquantile(np.abs(shares - expected), 0.99)
        notes = check_agreement("99th percentile of differences:", difference, 0.002)
        task = f"Class shares, {describe_source(source)}"
        return format_comparison(task, measurement, "`gdal raster zonal-stats`", peer_measurement, notes)

    def compare_small_file(self, source: Path) -> TableRows:
        rio = Path(sys.executable).with_name("rio")
        bounds = compute_target_bounds(source, 3)
        grid_options = ["--crs", TARGET_CRS, "--resolution", 3 * PIXEL_METRES, "--bounds", *bounds]
        measurement, path = self.run_convert(source, *grid_options, "--method", "mean")
        peer_path = path.with_name("peer.tif")
        peer_options = ["--dst-crs", TARGET_CRS, "--res", 3 * PIXEL_METRES, "--bounds", *bounds]
        peer_options += ["--resampling", "average", "--threads", self.context.threads, "--co", "compress=deflate"]
        peer_measurement = self.run_process(rio, "warp", source, peer_path, *peer_options)
        notes = compare_rasters(path, peer_path)
        yield format_comparison(
            f"`mean`, {describe_source(source)}", measurement, "`rio warp`", peer_measurement, notes
        )

        measurement = self.run_process(sys.executable, "-m", "wildfire_gis", "info", source, "--json")
        peer_measurement = self.run_process(rio, "info", source)
        difference = np.subtract(*(json.loads(each.result)["bounds"] for each in (measurement, peer_measurement)))
        notes = check_agreement("difference of bounds:", np.abs(difference).max(), 1e-6)
        yield format_comparison("`info`", measurement, "`rio info`", peer_measurement, notes)


def describe_source(source: Path) -> str:
    with rasterio.open(source) as file:
        bands = f"{file.count} bands of " if file.count > 1 else ""
        return f"{bands}{file.height * file.width / 1e6:.2g} Mpx {file.dtypes[0]}"


def compile_kernels(context: BenchmarkContext) -> None:
    """Fill the bytecode cache and numba's disk cache, so that no measurement includes compilation."""
    import wildfire_gis

    compileall.compile_dir(Path(wildfire_gis.__file__).parent, quiet=1)
    land_cover = create_land_cover(context, (1100, 1100), CORNER)
    surface = create_surface(context, 1100, "float32")
    jobs = [(land_cover, "nearest", 1), (land_cover, "majority", 3), (land_cover, "majority", 10)]
    jobs += [(surface, "nearest", 1), (create_surface(context, 1100, "int16"), "nearest", 1)]
    jobs += [(surface, "bilinear", 3), (surface, "mean", 3), (surface, "mean", 10)]
    for source, method, ratio in jobs:
        path = context.work_directory / "warm_up.tif"
        wildfire_gis.convert(
            source, path, crs=TARGET_CRS, resolution=PIXEL_METRES * ratio, method=method, overwrite=True
        )


def run_benchmark(context: BenchmarkContext, size: int = DEFAULT_SIZE) -> TableRows:
    compile_kernels(context)
    land_cover = create_land_cover(context, (size, size), CORNER)
    surfaces = {dtype: create_surface(context, size * 2 // 3, dtype) for dtype in ("float32", "int16")}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as launcher:
        sweep = Sweep(context, launcher)
        for method in GDAL_METHODS:
            source = land_cover if method in {"nearest", "majority"} else surfaces["float32"]
            for ratio in RATIOS:
                yield sweep.compare_warp(source, method, ratio)
        yield sweep.compare_warp(surfaces["float32"], "nearest", 1)
        yield sweep.compare_warp(surfaces["int16"], "nearest", 1)
        yield sweep.compare_warp(surfaces["int16"], "mean", 3)
        for band_count in BAND_COUNTS:
            series = create_surface(context, max(32, int(size * 2 / 3 / band_count**0.5)), "float32", band_count)
            yield sweep.compare_warp(series, "mean", 1)
            yield sweep.compare_warp(series, "mean", 2)
        yield sweep.compare_format_change(land_cover)
        yield sweep.compare_format_change(surfaces["float32"])
        yield sweep.compare_class_shares(create_land_cover(context, (2 * size, 2 * size), CORNER))
        yield from sweep.compare_small_file(create_surface(context, 460, "float32"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.convert", description=__doc__)
    parser.add_argument("--size", type=int, default=DEFAULT_SIZE, help="pixels along a side of the sources")
    parser.add_argument("--data", type=Path, default=os.environ.get("WILDFIRE_GIS_DATA"), help="the real data")
    parser.add_argument("--work-directory", type=Path, default=Path(gettempdir(), "wildfire-gis-benchmarks"))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if not options.data:
        parser.error("name the directory of real data with --data or WILDFIRE_GIS_DATA")
    options.work_directory.mkdir(parents=True, exist_ok=True)
    context = BenchmarkContext(options.data.resolve(), options.work_directory.resolve(), options.threads)
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for row in run_benchmark(context, options.size):
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
