"""The values of a map at listed cells."""

from functools import partial
from typing import NamedTuple

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.executor import run_tasks
from wildfire_gis.geotiff import read_tile
from wildfire_gis.grid import Tile
from wildfire_gis.zonal.seasonal_map import SeasonalMap
from wildfire_gis.zonal.statistics import classify_cells, list_map_tiles


class CellValues(NamedTuple):
    """The values of cells in the selected months. They are NaN for a cell that is not mapped."""

    amount: Array
    reference: Array
    cell_area: Array
    class_code: Array
    probability: Array  # also NaN if no map holds it for these months


def sample_cells(seasonal_map: SeasonalMap, cells: Array) -> CellValues:
    """Read the cells with the flat indices `cells`, in which -1 is outside the grid."""
    distinct_cells, inverse = np.unique(cells, return_inverse=True)
    rows, cols = np.divmod(distinct_cells, seasonal_map.grid.width)
    tasks = []
    task_indices = []
    for tile in list_map_tiles(seasonal_map.grid):
        start, stop = np.searchsorted(rows, tile.window[0])
        indices = start + np.flatnonzero((cols[start:stop] >= tile.col) & (cols[start:stop] < tile.col + tile.width))
        if indices.size:
            tasks.append((tile, rows[indices] - tile.row, cols[indices] - tile.col))
            task_indices.append(indices)
    values = np.full((len(CellValues._fields), len(distinct_cells)), np.nan)
    results = run_tasks(partial(_sample_tile, seasonal_map), tasks, "Sampling")
    for indices, tile_values in zip(task_indices, results, strict=True):
        values[:, indices] = tile_values
    return CellValues(*values[:, inverse])


def _sample_tile(seasonal_map: SeasonalMap, task: tuple[Tile, Array, Array]) -> Array:
    tile, rows, cols = task
    cells = seasonal_map.read(tile)
    if cells is None:
        return np.full((len(CellValues._fields), len(rows)), np.nan)
    probability = np.full(tile.shape, np.nan)
    if source := seasonal_map.find_probability_band(seasonal_map.select_bands(cells.band_has_data)):
        path, band = source
        probability = read_tile(path, tile)[band]
    layers = CellValues(
        cells.amount, cells.reference, cells.cell_area, classify_cells(seasonal_map, cells), probability
    )
    return np.where(cells.mapped_area[rows, cols] > 0, [layer[rows, cols] for layer in layers], np.nan)
