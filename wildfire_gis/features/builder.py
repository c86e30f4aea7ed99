"""Build feature columns and matrices from a stack and its fire observations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.config import FeatureConfig
from wildfire_gis.features.feature_sets import HistoryProvider
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.spec import Features, FeatureSpec, index_by_name
from wildfire_gis.features.tile_cells import Columns, TileCells
from wildfire_gis.grid import Tile


@dataclass(frozen=True)
class FeatureBuilder:
    """The single source of feature values, for training, validation and prediction."""

    stack: Stack
    config: FeatureConfig
    observations: FireObservations | None  # the source of history features, if `config.history` is set

    @cached_property
    def _history(self) -> HistoryProvider | None:
        if not self.config.history or self.observations is None:
            return None
        return self.config.feature_set.create_history(self.observations, self.config.lag)

    @cached_property
    def specs(self) -> dict[str, FeatureSpec]:
        """The FeatureSpec of every column, by name, in column order."""
        row, col = divmod(int(np.argmax(self.stack.region > 0)), self.stack.grid.width)
        first_cell = TileCells.from_tile(self.stack, Tile(row, col, 1, 1))
        return {spec.name: spec for spec in self._compute_features(first_cell)}

    def compute_columns(self, cells: TileCells) -> Columns:
        """Compute every column for `cells`, with history from all years, as prediction needs."""
        return index_by_name(self._compute_features(cells))

    def compute_column_sets(self, cells: TileCells, excluded_years: Sequence[Array | None]) -> list[Columns]:
        """Compute every column once for each entry of `excluded_years`, which its history omits. None omits no year.

        The sets share the arrays of the layer columns.
        """
        features = self.config.compute_features(cells)
        if self._history is None:
            return [index_by_name(features) for _ in excluded_years]
        histories = (self._history.compute_features(cells, excluded_years=years) for years in excluded_years)
        return [index_by_name(features | history) for history in histories]

    def build_matrix(
        self, outcomes: CellPeriodSamples, names: Sequence[str], *, training: bool = False, two_sided: bool = False
    ) -> Array:
        """Return the columns `names` for `outcomes`, as [row, column].

        With `training`, each row's history excludes the fires that its label comes from. With `two_sided`, it
        includes all other years for every row.
        """
        grid = self.stack.grid
        rows_by_tile = {tile: outcomes.find_rows_in_tile(tile, grid) for tile in list_grid_tiles(grid)}
        rows_by_tile = {tile: rows for tile, rows in rows_by_tile.items() if len(rows)}
        tasks = [(tile, outcomes[rows]) for tile, rows in rows_by_tile.items()]
        values = np.empty((len(outcomes), len(names)), dtype=np.float32)
        results = run_tasks(partial(self._build_tile_matrix, names, training, two_sided), tasks, "Building rows")
        for result, rows in zip(results, rows_by_tile.values(), strict=True):
            values[rows] = result.T
        return values

    def _compute_features(self, cells: TileCells) -> Features:
        features = self.config.compute_features(cells)
        if self._history is not None:
            features |= self._history.compute_features(cells)
        return features

    def _build_tile_matrix(
        self, names: Sequence[str], training: bool, two_sided: bool, task: tuple[Tile, CellPeriodSamples]
    ) -> Array:
        """Return the features of one tile's outcomes, as [column, row]."""
        tile, outcomes = task
        values = np.empty((len(names), len(outcomes)), dtype=np.float32)

        def find_unique_cells(rows: Array | slice) -> tuple[TileCells, Array]:
            unique_cells, cell_indices = np.unique(outcomes.cell[rows], return_inverse=True)
            return TileCells(self.stack, tile, *np.divmod(unique_cells, self.stack.grid.width)), cell_indices

        def copy_features(features: Features, rows: Array | slice, cell_indices: Array) -> None:
            columns = index_by_name(features)
            for index, name in enumerate(names):
                if name not in columns:
                    continue
                column = columns[name]
                is_static = column.ndim == 1
                values[index, rows] = column[cell_indices] if is_static else column[outcomes.period[rows], cell_indices]

        all_rows = slice(None)
        cells, cell_indices = find_unique_cells(all_rows)
        if not training or self._history is None:
            copy_features(self._compute_features(cells), all_rows, cell_indices)
            return values
        copy_features(self.config.compute_features(cells), all_rows, cell_indices)
        for rows, excluded_years in self._history.split_training_rows(outcomes, two_sided=two_sided):
            cells, cell_indices = find_unique_cells(rows)
            copy_features(self._history.compute_features(cells, excluded_years=excluded_years), rows, cell_indices)
        return values


def iter_period_matrices(columns: Columns, names: Sequence[str], periods: Sequence[int]) -> Iterator[Array]:
    """Yield the [cell, column] matrix of each period. The buffer is reused, so consume each before the next."""
    values = np.empty((len(names), columns[names[0]].shape[-1]), dtype=np.float32)
    periodic_columns = {}
    for index, name in enumerate(names):
        if columns[name].ndim == 1:
            values[index] = columns[name]
        else:
            periodic_columns[index] = columns[name]
    for period in periods:
        for index, column in periodic_columns.items():
            values[index] = column[period]
        yield values.T
