"""Rings 1 to 5 of 88 layers on the national grid of 2.5 arc-minutes, with a coast and holes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

from benchmarks.harness import BenchmarkContext, TableRows, check_agreement, format_comparison, measure_call

SHAPE = (612, 1404)
LAYER_COUNT = 88
RINGS = range(1, 6)
COMPARED_WINDOW = np.s_[..., 300:310, 20:250]  # the rest is discarded, as in streamed use


@cache
def generate_layers() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    valid = rng.random(SHAPE) > 0.05
    valid[:, :100] = False
    return rng.random((LAYER_COUNT, *SHAPE), dtype=np.float32), valid


def run_wildfire_gis(context: BenchmarkContext) -> np.ndarray:
    from wildfire_gis.alignment.stack import extract_tile
    from wildfire_gis.executor import execution, run_tasks
    from wildfire_gis.features.rings import compute_ring_means
    from wildfire_gis.grid import Tile

    values, valid = generate_layers()

    def compute_task(task: tuple[Tile, int]) -> np.ndarray:
        tile, first_layer = task
        tile = tile.add_halo(5)
        means = compute_ring_means(
            extract_tile(values[first_layer : first_layer + 11], tile, 0), extract_tile(valid, tile, False), RINGS, 5
        )
        return means[..., 44:54, 20:250].copy()

    tasks = [
        (tile, first_layer) for tile in Tile(0, 0, *SHAPE).split(256, 256) for first_layer in range(0, LAYER_COUNT, 11)
    ]
    with execution(threads=context.threads):
        results = list(run_tasks(compute_task, tasks, "Rings"))
    return np.hstack([means for (tile, _), means in zip(tasks, results, strict=True) if tile[:2] == (256, 0)])


def _compute_by_convolution(
    context: BenchmarkContext, convolve: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    values, valid = generate_layers()
    kernels = [1.0 * (np.add.outer(*[np.abs(np.arange(-ring, ring + 1))] * 2) == ring) for ring in RINGS]
    counts = [convolve(valid.astype("float32"), kernel) for kernel in kernels]

    def compute_layer_rings(layer: np.ndarray) -> list[np.ndarray]:
        layer = layer * valid
        with np.errstate(invalid="ignore"):
            return [
                (convolve(layer, kernel) / count)[COMPARED_WINDOW].copy()
                for kernel, count in zip(kernels, counts, strict=True)
            ]

    with ThreadPoolExecutor(context.threads) as pool:
        return np.stack(list(pool.map(compute_layer_rings, values)), axis=1)


def run_scipy(context: BenchmarkContext) -> np.ndarray:
    from scipy.ndimage import convolve

    return _compute_by_convolution(context, partial(convolve, mode="constant"))


def run_xarray_spatial(context: BenchmarkContext) -> np.ndarray:
    from xrspatial.convolution import convolve_2d

    return _compute_by_convolution(context, convolve_2d)


def run_benchmark(context: BenchmarkContext) -> TableRows:
    measurement = measure_call(run_wildfire_gis, context)
    for name, peer in (("`scipy.ndimage.convolve`", run_scipy), ("xarray-spatial", run_xarray_spatial)):
        peer_measurement = measure_call(peer, context)
        agreement = check_agreement(
            "largest difference", np.nanmax(np.abs(measurement.result - peer_measurement.result)), 1e-5
        )
        yield format_comparison(
            "Rings 1-5 of 88 layers of 859,000 cells", measurement, name, peer_measurement, agreement
        )
