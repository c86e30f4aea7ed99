"""A fitted model to a 12-band GeoTIFF. wildfire-gis computes its features; elapid reads precomputed ones."""

import pickle
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.harness import BenchmarkContext, TableRows, check_agreement, format_comparison, measure_call
from benchmarks.projects import write_project

MONTH_INDICES = range(12)


def prepare_inputs(context: BenchmarkContext, directory: Path) -> None:
    """Fit scikit-learn's boosting with the same rows, tree count and depth, and write its features as rasters."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    from wildfire_gis import Stack, load_model
    from wildfire_gis.features.observations import FireObservations
    from wildfire_gis.features.tile_cells import TileCells
    from wildfire_gis.mapping.training import Trainer

    context.run_command("fit", write_project(context), "--output", directory, "--set", "grid.resolution=5arcmin")
    stack = Stack.open(directory)
    model = load_model(directory / "model.zip")
    trainer = Trainer.from_stack(stack, FireObservations.from_stack(stack), model.model.settings)
    _, rows = trainer.sample_training_rows()
    tree_count = len(model.model.predictor.forest.roots)
    peer = HistGradientBoostingClassifier(max_iter=tree_count, max_depth=4, l2_regularization=200, early_stopping=False)
    (directory / "peer.pickle").write_bytes(pickle.dumps(peer.fit(rows.values, rows.y, rows.weight)))

    cells = TileCells.from_tile(stack, stack.grid.extent)
    columns = trainer.builder.compute_columns(cells)
    grid = stack.grid
    profile = {"dtype": "float32", "nodata": -9999, "crs": grid.crs, "transform": grid.transform, "tiled": True}
    for month in MONTH_INDICES:
        features = [columns[name] for name in rows.columns]
        values = np.stack([column if column.ndim == 1 else column[month] for column in features])
        with rasterio.open(
            directory / f"{month}.tif", "w", "GTiff", grid.width, grid.height, len(values), interleave="band", **profile
        ) as file:
            file.write(cells.scatter_values(values.astype("float32"), -9999))


def run_wildfire_gis(context: BenchmarkContext, directory: Path) -> Path:
    from wildfire_gis import execution, predict

    with execution(threads=context.threads):
        return predict(directory / "model.zip", directory, directory / "maps", applicability=False).paths["probability"]


def run_elapid(directory: Path) -> None:
    from elapid import apply_model_to_rasters

    model = pickle.loads((directory / "peer.pickle").read_bytes())
    for month in MONTH_INDICES:
        paths = [str(directory / f"{month}.tif")], str(directory / f"map{month}.tif")
        apply_model_to_rasters(model, *paths, count=2, predict_proba=True, quiet=True)


def run_benchmark(context: BenchmarkContext) -> TableRows:
    directory = context.reset_directory("mapping")
    measure_call(prepare_inputs, context, directory, repeats=1)
    measurement = measure_call(run_wildfire_gis, context, directory)
    peer_measurement = measure_call(run_elapid, directory)
    with rasterio.open(measurement.result) as product_map, rasterio.open(directory / "map6.tif") as peer_map:
        july = np.ma.log(np.ma.stack([product_map.read(7, masked=True), peer_map.read(2, masked=True)]).reshape(2, -1))
    agreement = check_agreement("1 - correlation of July's log probabilities:", 1 - np.ma.corrcoef(july)[0, 1], 0.15)
    yield format_comparison(
        "Fitted model to GeoTIFF, 1.4 million cell-months",
        measurement,
        "elapid with scikit-learn",
        peer_measurement,
        agreement,
    )
