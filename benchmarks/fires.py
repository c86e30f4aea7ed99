"""Reading 2.3 million fires, and counting them by cell and month."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import BenchmarkContext, TableRows, check_agreement, format_comparison, measure_call
from benchmarks.inputs import NATIONAL_BOUNDS, create_fire_database

SHAPE = (153, 351)


def run_wildfire_gis(context: BenchmarkContext, path: Path) -> np.ndarray:
    from wildfire_gis import Grid, execution
    from wildfire_gis.readers.fires.load import load_fires

    grid = Grid.from_bounds(NATIONAL_BOUNDS, crs=4269, resolution="10arcmin")
    with execution(threads=context.threads):
        fires = load_fires(path)
    cells = grid.locate_points(fires.table.x.to_numpy(), fires.table.y.to_numpy(), fires.crs)
    flat_indices = (fires.table.month.to_numpy(int) - 1) * grid.size + cells
    return np.bincount(flat_indices[cells >= 0], minlength=12 * grid.size).reshape(12, *SHAPE)


def run_pandas(path: Path) -> np.ndarray:
    import pandas as pd
    from rasterio import Affine
    from rasterio.features import MergeAlg, rasterize

    columns = ["DISCOVERY_DATE", "FIRE_SIZE", "LATITUDE", "LONGITUDE"]
    if path.suffix == ".csv":
        table = pd.read_csv(path, usecols=columns)
    else:
        with closing(sqlite3.connect(path)) as database:
            table = pd.read_sql(f"SELECT {', '.join(columns)} FROM Fires", database)
    months = pd.to_datetime(table.DISCOVERY_DATE, format="%m/%d/%Y").dt.month
    counts = []
    for _, fires in table.groupby(months):
        # One multipoint is far quicker for rasterize than a geometry per fire.
        points = {"type": "MultiPoint", "coordinates": fires[["LONGITUDE", "LATITUDE"]].to_numpy().tolist()}
        transform = Affine(1 / 6, 0, -125, 0, -1 / 6, 50)
        counts.append(rasterize([points], SHAPE, transform=transform, merge_alg=MergeAlg.add, dtype="int32"))
    return np.stack(counts)


def run_benchmark(context: BenchmarkContext) -> TableRows:
    for path in measure_call(create_fire_database, context, repeats=1).result:
        measurement = measure_call(run_wildfire_gis, context, path)
        peer_measurement = measure_call(run_pandas, path)
        mismatch_fraction = (
            np.abs(measurement.result - peer_measurement.result).sum() / 2 / peer_measurement.result.sum()
        )
        agreement = check_agreement(
            "fraction of fires in a different cell, from rounding on a boundary:", mismatch_fraction, 0.01
        )
        yield format_comparison(
            f"2.3 million fires from {path.suffix[1:]}",
            measurement,
            "pandas and `rasterize`",
            peer_measurement,
            agreement,
        )
