"""The long-run map as the outlook's offset. A training month gets the map whose history omits its year group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.builder import FeatureBuilder, iter_period_matrices
from wildfire_gis.features.history import split_year_groups
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.sampling import sample_calibration_cells
from wildfire_gis.features.tile_cells import Columns, TileCells
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.model import MapModel

OUT_OF_SAMPLE = -1  # the year group of a month that the model was not fitted to
MAX_SAMPLE_CELLS = 100_000


@dataclass(frozen=True)
class LongRunMap:
    """A fitted map model with the observations that it was fitted to."""

    model: MapModel
    builder: FeatureBuilder
    observations: FireObservations

    @cached_property
    def year_groups(self) -> list[Array]:
        return split_year_groups(self.observations)

    @cached_property
    def cell_sample(self) -> tuple[Array, Array]:
        """Cell numbers and weights for summing the map over areas. A small grid is sampled whole."""
        sample = sample_calibration_cells(self.observations, 12 * MAX_SAMPLE_CELLS, self.model.model.settings.seed)
        cells, first_rows = np.unique(sample.cell, return_index=True)
        return cells, sample.weight[first_rows]

    def find_year_groups(self, months: Array) -> Array:
        """Return the index of the year group of each of `months`, or OUT_OF_SAMPLE."""
        observed = self.observations.observed
        groups = np.full(observed.shape, OUT_OF_SAMPLE)
        for group, years in enumerate(self.year_groups):
            groups[years] = np.where(observed[years] > 0, group, OUT_OF_SAMPLE)
        indices = months - 12 * self.observations.first_year
        is_inside = (indices >= 0) & (indices < groups.size)
        return np.where(is_inside, groups.ravel()[indices * is_inside], OUT_OF_SAMPLE)

    def compute_columns(self, cells: TileCells, groups: Sequence[int]) -> list[Columns]:
        """Compute the model's columns for each of `groups`. The columns from layers are shared."""
        excluded_years = [None if group == OUT_OF_SAMPLE else self.year_groups[group] for group in groups]
        return self.builder.compute_column_sets(cells, excluded_years)

    def predict_cell_sample(self, groups: Sequence[int]) -> dict[int, Array]:
        """Predict `cell_sample` for each of `groups`, as [calendar month, cell]."""
        grid = self.observations.grid
        rows, cols = np.divmod(self.cell_sample[0], grid.width)
        selections = {
            tile: indices for tile in list_grid_tiles(grid) if len(indices := find_cells_in(tile, rows, cols))
        }
        tasks = [(tile, rows[indices], cols[indices]) for tile, indices in selections.items()]
        probability = np.zeros((len(groups), 12, len(rows)), dtype=np.float32)
        results = run_tasks(partial(self._predict_tile, groups), tasks, "Long-run map")
        for indices, result in zip(selections.values(), results, strict=True):
            probability[:, :, indices] = result
        return dict(zip(groups, probability, strict=True))

    def _predict_tile(self, groups: Sequence[int], task: tuple[Tile, Array, Array]) -> Array:
        cells = TileCells(self.builder.stack, *task)
        periods = self.model.periods
        probability = np.zeros((len(groups), 12, len(cells.rows)), dtype=np.float32)
        for index, columns in enumerate(self.compute_columns(cells, groups)):
            matrices = iter_period_matrices(columns, self.model.model.columns, periods)
            for period, values in zip(periods, matrices, strict=True):
                probability[index, period] = self.model.predict(values)
        return probability


def find_cells_in(tile: Tile, rows: Array, cols: Array) -> Array:
    """Return the indices of the cells that lie in `tile`. `rows` is sorted."""
    start, stop = np.searchsorted(rows, tile.window[0])
    return start + np.flatnonzero((cols[start:stop] >= tile.col) & (cols[start:stop] < tile.col + tile.width))
