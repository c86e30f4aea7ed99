"""The same job as `wildfire-gis predict`, written directly with rasterio, SciPy and scikit-learn.

It has the same rows, similar columns and the same tree count, uses every thread, and predicts a month at a time.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize
from rasterio.warp import Resampling, reproject
from scipy.ndimage import convolve, gaussian_filter
from sklearn.ensemble import HistGradientBoostingClassifier

SHAPE = (612, 1404)
TRANSFORM = rasterio.Affine(1 / 24, 0, -125, 0, -1 / 24, 50)
YEARS = np.arange(1992, 2011)
ROW_COUNT = 200_000
SIGMAS = (0, 0.5, 1, 2, 4, 8, 16, 32, 64)
type Columns = list[np.ndarray]  # each is [cell] or [month, cell]


def warp_to_grid(
    values: np.ndarray, file: rasterio.DatasetReader, transform: rasterio.Affine, resampling: Resampling
) -> np.ndarray:
    warped = np.full(SHAPE, np.nan, dtype="float32")
    source = {"src_transform": transform, "src_crs": file.crs, "src_nodata": np.nan}
    return reproject(values, warped, **source, dst_transform=TRANSFORM, dst_crs="EPSG:4326", resampling=resampling)[0]


def read_continuous_layer(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return warp_to_grid(file.read(1, masked=True).filled(np.nan), file, file.transform, Resampling.bilinear)


def compute_class_fractions(path: Path, pool: ThreadPoolExecutor) -> list[np.ndarray]:
    with rasterio.open(path) as file:
        window = file.window(-126, 24, -66, 51).round_offsets().round_lengths()
        codes = file.read(1, window=window)
        transform = file.window_transform(window)
        masks = [(codes == code).astype("float32") for code in np.unique(codes)]
        return list(pool.map(lambda mask: warp_to_grid(mask, file, transform, Resampling.average), masks))


def compute_layer_columns(
    static: Columns, monthly: list[np.ndarray], land_mask: np.ndarray, pool: ThreadPoolExecutor
) -> Columns:
    kernels = {ring: 1.0 * (np.add.outer(*[np.abs(np.arange(-ring, ring + 1))] * 2) == ring) for ring in (2, 5)}
    counts = {
        ring: convolve(land_mask.astype("float32"), kernel, mode="constant")[land_mask]
        for ring, kernel in kernels.items()
    }

    def compute_ring_mean(layer: np.ndarray, distance: int) -> np.ndarray:
        sums = convolve(np.where(land_mask, layer, 0), kernels[distance], mode="constant")
        return sums[land_mask] / np.maximum(counts[distance], 1)

    def compute_static_columns(layer: np.ndarray) -> Columns:
        return [layer[land_mask], compute_ring_mean(layer, 2), compute_ring_mean(layer, 5)]

    columns = [column for group in pool.map(compute_static_columns, static) for column in group]
    for layer in monthly:
        values = layer[:, land_mask]
        mean = layer.mean(axis=0)
        previous_mean = sum(np.roll(values, months, axis=0) for months in (1, 2, 3)) / 3
        columns += [
            values,
            values - mean[land_mask],
            previous_mean,
            mean[land_mask],
            np.ptp(values, axis=0),
            mean[land_mask] - compute_ring_mean(mean, 5),
        ]
    return [*columns, np.broadcast_to(np.arange(12, dtype="float32")[:, None], (12, land_mask.sum()))]


def compute_history_columns(
    fires: pd.DataFrame, years: np.ndarray, land_mask: np.ndarray, cells: np.ndarray, pool: ThreadPoolExecutor
) -> Columns:
    fires = fires[fires.year.isin(years)]
    rows, cols = np.divmod(np.flatnonzero(land_mask)[cells], SHAPE[1])
    columns = []
    for sigma in SIGMAS:
        # A wide Gaussian kernel is much faster on a coarser grid.
        factor = max(1, int(sigma) // 2)
        coarse = np.zeros((13, SHAPE[0] // factor + 1, SHAPE[1] // factor + 1), dtype="float32")
        np.add.at(coarse, (fires.month, fires.row // factor, fires.col // factor), 1 / len(years))
        np.add.at(coarse[12], (fires.row // factor, fires.col // factor), np.exp((fires.year - years.max()) / 2.5))
        blurred = pool.map(partial(gaussian_filter, sigma=sigma / factor, truncate=3), coarse)
        flat_indices = rows // factor * coarse.shape[2] + cols // factor
        densities = np.stack([layer.ravel()[flat_indices] for layer in blurred])
        annual = densities[:12].sum(axis=0)
        columns += [annual, densities[12], densities[12] / (annual + 1e-9)]
        if sigma >= 1:
            season = densities[:12] / (annual + 1e-9)
            columns += [season, season + (np.roll(season, 1, axis=0) + np.roll(season, -1, axis=0)) / 2]
    return columns


def build_matrix(columns: Columns, months: np.ndarray | int, cells: np.ndarray | slice) -> np.ndarray:
    return np.stack([column[cells] if column.ndim == 1 else column[months, cells] for column in columns]).T


def main(data: Path, output: Path, pool: ThreadPoolExecutor) -> None:
    monthly = [
        np.stack(list(pool.map(read_continuous_layer, sorted(data.glob(f"climate/{name}_*.tif")))))
        for name in ("tavg", "tmin", "tmax", "prcp")
    ]
    static = compute_class_fractions(data / "landcover/modis_igbp_2019.tif", pool)
    static += [
        read_continuous_layer(data / "other" / name) for name in ("elevation_4km.tif", "population_density_2020.tif")
    ]
    states = gpd.read_file(data / "other/lower48_states.gpkg").to_crs(4326)
    land_mask = rasterize(states.geometry, SHAPE, transform=TRANSFORM, all_touched=True) > 0
    land_mask &= np.isfinite(sum(static) + sum(layer.sum(axis=0) for layer in monthly))
    cell_indices = np.where(land_mask, np.cumsum(land_mask).reshape(SHAPE) - 1, -1)

    raw = pd.read_csv(data / "fires/fpa_fod_over_500_acres.csv.gz", usecols=["DISCOVERY_DATE", "LATITUDE", "LONGITUDE"])
    dates = pd.to_datetime(raw.DISCOVERY_DATE)
    col, row = np.floor(~TRANSFORM * (raw.LONGITUDE, raw.LATITUDE)).astype(int)
    fires = pd.DataFrame({"year": dates.dt.year, "month": dates.dt.month - 1, "row": row, "col": col}).drop_duplicates()
    fires = fires[fires.year.isin(YEARS) & fires.row.between(0, SHAPE[0] - 1) & fires.col.between(0, SHAPE[1] - 1)]
    fires = fires.assign(cell=cell_indices[fires.row, fires.col], y=1, weight=1.0).query("cell >= 0")

    rng = np.random.default_rng(0)
    negative_count = ROW_COUNT - len(fires)
    negatives = {
        "year": rng.choice(YEARS, negative_count),
        "month": rng.integers(12, size=negative_count),
        "cell": rng.integers(land_mask.sum(), size=negative_count),
    }
    rows = pd.concat(
        [fires, pd.DataFrame(negatives).assign(y=0, weight=land_mask.sum() * 12 * len(YEARS) / negative_count)]
    )
    rows = rows.drop_duplicates(["year", "month", "cell"]).sort_values("year")
    layers = compute_layer_columns(static, monthly, land_mask, pool)
    parts = []
    for years in np.array_split(YEARS, 6):
        month, cell = rows[rows.year.isin(years)][["month", "cell"]].to_numpy().T
        history_columns = compute_history_columns(fires, np.setdiff1d(YEARS, years), land_mask, cell, pool)
        parts.append(
            np.hstack([build_matrix(layers, month, cell), build_matrix(history_columns, month, np.arange(len(cell)))])
        )
    settings = {"max_iter": 130, "max_depth": 4, "max_bins": 64, "max_features": 0.2, "l2_regularization": 200}
    model = HistGradientBoostingClassifier(**settings, early_stopping=False).fit(np.vstack(parts), rows.y, rows.weight)

    columns = layers + compute_history_columns(fires, YEARS, land_mask, np.arange(land_mask.sum()), pool)
    profile = {"dtype": "float32", "nodata": np.nan, "crs": "EPSG:4326", "transform": TRANSFORM, "compress": "deflate"}
    with rasterio.open(output, "w", "GTiff", *SHAPE[::-1], 12, tiled=True, interleave="band", **profile) as file:
        for month in range(12):
            band = np.full(SHAPE, np.nan, dtype="float32")
            band[land_mask] = model.predict_proba(np.ascontiguousarray(build_matrix(columns, month, slice(None))))[:, 1]
            file.write(band, month + 1)


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[3])) as threads:
        main(Path(sys.argv[1]), Path(sys.argv[2]), threads)
