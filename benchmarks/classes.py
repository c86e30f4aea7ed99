"""The fraction of every class of 30 m land cover in each cell."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from benchmarks.harness import BenchmarkContext, TableRows, check_agreement, format_comparison, measure_call
from benchmarks.inputs import create_land_cover

SHAPE = (24_576, 24_576)
CORNER = (-1_500_015, 2_300_025)
BOUNDS = (-113.5, 35 + 2 / 3, -104.5, 43)  # a little more than the raster covers
CELL_DEGREES = {"10arcmin": 1 / 6, "30arcsec": 1 / 120}


def run_wildfire_gis(context: BenchmarkContext, source: Path, resolution: str) -> Path:
    from wildfire_gis import Grid, convert, execution

    with execution(threads=context.threads):
        grid = Grid.from_bounds(BOUNDS, crs=4326, resolution=resolution)
        convert(source, context.work_directory / "fractions.tif", like=grid, method="fractions", overwrite=True)
    return context.work_directory / "fractions.tif"


def run_gdalwarp(context: BenchmarkContext, source: Path, resolution: str) -> Path:
    command = [
        "gdalwarp",
        "-q",
        "-overwrite",
        "-r",
        "mode",
        "-multi",
        "-wo",
        f"NUM_THREADS={context.threads}",
        "-wm",
        "512",
    ]
    command += [
        "-ovr",
        "NONE",
        "-t_srs",
        "EPSG:4326",
        "-te",
        *map(str, BOUNDS),
        "-tr",
        *[str(CELL_DEGREES[resolution])] * 2,
    ]
    subprocess.run([*command, source, context.work_directory / "mode.tif"], check=True)
    return context.work_directory / "mode.tif"


def run_rasterio_warp(context: BenchmarkContext, source: Path, resolution: str) -> None:
    """Run the same warp in the GDAL that rasterio ships, which is often newer than the system's."""
    from rasterio.warp import Resampling, reproject

    cell = CELL_DEGREES[resolution]
    west, south, east, north = BOUNDS
    mode = np.zeros((round((north - south) / cell), round((east - west) / cell)), dtype="uint8")
    destination = {"dst_transform": rasterio.Affine(cell, 0, west, 0, -cell, north), "dst_crs": "EPSG:4326"}
    with rasterio.open(source, num_threads=context.threads) as file:
        options = {"resampling": Resampling.mode, "num_threads": context.threads, "warp_mem_limit": 512}
        reproject(rasterio.band(file, 1), mode, **destination, **options)


def decode_raster(context: BenchmarkContext, source: Path) -> None:
    def read_block_row(row: int) -> None:
        with rasterio.open(source) as file:
            for col in range(0, SHAPE[1], 2048):
                file.read(1, window=((row, row + 512), (col, col + 2048)))

    with rasterio.Env(GDAL_CACHEMAX=2**26), ThreadPoolExecutor(context.threads) as pool:
        list(pool.map(read_block_row, range(0, SHAPE[0], 512)))


def _extract_fractions(source: Path, cells: Any) -> list[dict[int, float]]:
    from exactextract import exact_extract

    with rasterio.open(source) as file:
        statistics = exact_extract(file, cells, ["unique", "frac"], output="pandas")
    return [
        dict(zip(codes, fractions, strict=True))
        for codes, fractions in zip(statistics.unique, statistics.frac, strict=True)
    ]


def run_exactextract(context: BenchmarkContext, source: Path) -> list[dict[int, float]]:
    """Run exactextract in one process per thread, because it is single-threaded."""
    import geopandas as gpd
    import shapely

    cell = CELL_DEGREES["10arcmin"]
    west, south, east, north = BOUNDS
    x, y = np.meshgrid(np.arange(west, east - cell / 2, cell), np.arange(north, south + cell / 2, -cell))
    boxes = shapely.segmentize(shapely.box(x, y - cell, x + cell, y).ravel(), cell / 4)
    cells = gpd.GeoDataFrame(geometry=boxes, crs=4326).to_crs(5070)
    tasks = [(source, cells.iloc[rows]) for rows in np.array_split(np.arange(len(cells)), 4 * context.threads)]
    with get_context("fork").Pool(context.threads) as pool:
        return [cell for part in pool.starmap(_extract_fractions, tasks, chunksize=1) for cell in part]


def _read_fractions(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with rasterio.open(path) as file:
        return np.array([int(name.split()[0]) for name in file.descriptions]), file.read().reshape(file.count, -1)


def run_benchmark(context: BenchmarkContext) -> TableRows:
    source = create_land_cover(context, SHAPE, CORNER)
    for resolution in CELL_DEGREES:
        task = f"Class fractions of 604 Mpx to {resolution}"
        measurement = measure_call(run_wildfire_gis, context, source, resolution)
        codes, fractions = _read_fractions(measurement.result)

        peer_measurement = measure_call(run_gdalwarp, context, source, resolution)
        with rasterio.open(peer_measurement.result) as file:
            mode = file.read(1).ravel()
        is_comparable = (mode > 0) & ~np.isnan(fractions[0])
        majority = codes[fractions.argmax(axis=0)]
        agreement = check_agreement(
            "fraction of cells with a different majority:", np.mean(majority[is_comparable] != mode[is_comparable]), 0.1
        )
        yield format_comparison(task, measurement, "`gdalwarp -r mode -multi`", peer_measurement, agreement)

        peer_measurement = measure_call(run_rasterio_warp, context, source, resolution)
        yield format_comparison(
            task, measurement, f"the same in rasterio's GDAL {rasterio.__gdal_version__}", peer_measurement
        )

        if resolution == "10arcmin":
            peer_measurement = measure_call(run_exactextract, context, source, repeats=1)
            expected = np.array(
                [[cell.get(code, 0) if cell else np.nan for cell in peer_measurement.result] for code in codes]
            )
            # A quantile, because a cell that the raster barely touches has too few pixels to compare.
            agreement = check_agreement(
                "99th percentile of differences:", np.nanquantile(np.abs(fractions - expected), 0.99), 0.002
            )
            yield format_comparison(task, measurement, "exactextract", peer_measurement, agreement)
            yield format_comparison(
                task, measurement, "only decoding the file", measure_call(decode_raster, context, source)
            )
