"""The lag table: one row per modelled cell and month, or per cell, year and month, with every layer's rings."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.fire_rings import compute_fire_rings, count_tile_fires
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.rings import check_lag
from wildfire_gis.features.spec import REGION_FRACTION, FeatureSpec, index_by_name
from wildfire_gis.features.tile_cells import Columns, TileCells
from wildfire_gis.grid import Tile

# Marks a column that is derived from the outcome, and so must not be used to predict it.
FROM_OUTCOME = {b"from_outcome": b"true"}
MAX_CHUNK_CELLS = 8192


def iter_lag_table_chunks(stack: Stack, lag: int, *, by_year: bool = False) -> Iterator[pa.Table]:
    """Yield the lag table in chunks of about MAX_CHUNK_CELLS cells or, if `by_year`, cell-years."""
    check_lag(lag)
    chunk_cell_count = MAX_CHUNK_CELLS // len(stack.observed) if by_year else MAX_CHUNK_CELLS
    tiles = [
        strip
        for tile in list_grid_tiles(stack.grid)
        for strip in tile.split(max(chunk_cell_count // tile.width, 1), stack.grid.width)
    ]
    tiles = [tile for tile in tiles if stack.region[tile.slices].any()]
    build_chunk = _build_yearly_chunk if by_year else _build_pooled_chunk
    return run_tasks(partial(build_chunk, stack, FireObservations.from_stack(stack), lag), tiles, "Lag table")


def _build_pooled_chunk(stack: Stack, observations: FireObservations, lag: int, tile: Tile) -> pa.Table:
    cells = TileCells.from_tile(stack, tile)
    period_count = observations.period_count
    fire_rings = index_by_name(compute_fire_rings(observations, cells, lag))
    columns = {
        **_build_position_columns(cells),
        "month": _list_months(period_count)[:, None],
        "fires": cells.gather_values(count_tile_fires(observations, tile)).astype(np.int32),
        **_build_layer_columns(cells, lag, period_count),
        **fire_rings,
        REGION_FRACTION.name: stack.region[cells.rows, cells.cols],
    }
    year_counts = observations.exposure.get_year_counts(_compute_flat_indices(cells), np.arange(period_count)[:, None])
    if stack.gaps:
        columns["years_observed"] = year_counts.astype(np.float32)
    return _build_table(stack, columns, year_counts > 0, from_outcome=fire_rings)


def _build_yearly_chunk(stack: Stack, observations: FireObservations, lag: int, tile: Tile) -> pa.Table:
    """Build the rows of each year. There are no fire rings, because they would contain held-out fires."""
    cells = TileCells.from_tile(stack, tile)
    exposure = observations.exposure
    flat_indices = _compute_flat_indices(cells)
    zones = exposure.get_zones(flat_indices)
    observed_fractions = np.moveaxis(exposure.fractions[zones], 0, -1)  # [year, period, cell]
    events = observations.events[observations.events.find_rows_in_tile(tile, stack.grid)]
    fire_counts = np.zeros(observed_fractions.shape, dtype=np.int32)
    fire_counts[events.year, events.period, np.searchsorted(flat_indices, events.cell)] = events.fires
    years = observations.first_year + np.arange(len(observed_fractions), dtype=np.int16)
    columns = {
        **_build_position_columns(cells),
        "year": years[:, None, None],
        "month": _list_months(observations.period_count)[:, None],
        "fires": fire_counts,
        **_build_layer_columns(cells, lag, observations.period_count),
        REGION_FRACTION.name: stack.region[cells.rows, cells.cols],
        "observed_fraction": observed_fractions.astype(np.float32),
    }
    return _build_table(stack, columns, observed_fractions > 0)


def _compute_flat_indices(cells: TileCells) -> Array:
    return cells.rows.astype(np.int64) * cells.stack.grid.width + cells.cols


def _list_months(period_count: int) -> Array:
    """Return 1 to 12, or just 0 if the fires are dated only by year."""
    return np.arange(1, 13, dtype=np.int8) if period_count > 1 else np.zeros(1, dtype=np.int8)


def _build_position_columns(cells: TileCells) -> Columns:
    x, y = cells.stack.grid.centres(cells.rows, cells.cols)
    return {"row": cells.rows.astype(np.int32), "col": cells.cols.astype(np.int32), "x": x, "y": y}


def _build_layer_columns(cells: TileCells, lag: int, period_count: int) -> Columns:
    columns = {}
    rings = range(lag + 1)
    for layer, metadata in cells.stack.layers.items():
        is_monthly = metadata.time_axis.is_climatology
        for variable, means in cells.iter_layer_variables(layer, tuple(metadata.classes), rings, is_monthly=is_monthly):
            if means.ndim == 3 and period_count == 1:
                means = means.mean(axis=1, dtype=float)
            for ring in rings:
                columns[FeatureSpec.from_layer(layer, variable, ring).name] = means[ring].astype(np.float32, copy=False)
    return columns


def _build_table(stack: Stack, columns: Columns, is_observed: Array, *, from_outcome: Collection[str] = ()) -> pa.Table:
    """Broadcast `columns` to the shape of `is_observed`, and return the rows where it is true."""
    arrays = [pa.array(np.broadcast_to(values, is_observed.shape)[is_observed]) for values in columns.values()]
    fields = [
        pa.field(name, array.type, metadata=FROM_OUTCOME if name in from_outcome else None)
        for name, array in zip(columns, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, {"crs": stack.grid.crs.to_wkt()}))
