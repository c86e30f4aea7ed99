"""`lag_table`: the spatial-lag predictors of a stack, with one row per cell and month."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wildfire_gis.alignment.fires import get_period_names
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.features.lag_table import iter_lag_table_chunks
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.loading import open_stack
from wildfire_gis.output_layout import list_stack_files
from wildfire_gis.ownership import check_output, stage_output
from wildfire_gis.time_axis import TimeAxis
from wildfire_gis.writers.geopackage import check_geopackage_layers
from wildfire_gis.writers.points import POINT_LAYER, write_points

MAX_IN_MEMORY_BYTES = 8 * 2**30
MAX_POINT_COLUMNS = 1998  # SQLite's limit of 2,000, minus the id and geometry columns
POINT_LAYER_METADATA = {"content": "wildfire-gis lag table"}


def lag_table(stack: Stack | PathLike, *, lag: int = 5, by_year: bool = False, geometry: bool = False) -> pd.DataFrame:
    """Build the spatial-lag table of a stack in memory.

    Parameters
    ----------
    stack : Stack or path-like
        The result of `align`, or its directory.
    lag : int, default 5
        The number of rings of neighbouring cells to average each layer over.
    by_year : bool, default False
        Whether to give each year its own rows, with the columns ``year`` and ``observed_fraction``. Only ``fires``
        is then derived from the fires.
    geometry : bool, default False
        Whether to return a GeoDataFrame of cell centres.

    Returns
    -------
    DataFrame or GeoDataFrame
        One row per observed cell and month, sorted by ``row``, ``col``, any ``year`` and ``month``.
        ``attrs["from_outcome"]`` lists the predictors that are derived from the fires.

    Raises
    ------
    InputError
        If the table would exceed 8 GB. `write_lag_table` has no such limit.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> forest = gpd.GeoDataFrame(geometry=[shapely.box(10, 40, 10.45, 41)], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"forest": {"path": forest, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> table = wg.lag_table(stack, lag=1)
    >>> len(table), "forest_L1" in table
    (100, True)
    """
    stack = open_stack(stack)
    chunks = iter_lag_table_chunks(stack, lag, by_year=by_year)
    first_chunk = next(chunks)
    bytes_per_row = sum(field.type.byte_width for field in first_chunk.schema)
    rows_per_cell = np.count_nonzero(stack.observed) if by_year else stack.observed.shape[1]
    estimated_bytes = bytes_per_row * np.count_nonzero(stack.region) * rows_per_cell
    if estimated_bytes > MAX_IN_MEMORY_BYTES:
        raise InputError(
            f"This lag table would take {estimated_bytes / 2**30:.0f} GB of memory, and the limit is "
            f"{MAX_IN_MEMORY_BYTES // 2**30} GB. Use write_lag_table, which streams it to Parquet."
        )
    sort_keys = [
        (column, "ascending") for column in ("row", "col", "year", "month") if column in first_chunk.column_names
    ]
    table = pa.concat_tables([first_chunk, *chunks]).sort_by(sort_keys).to_pandas()
    if geometry:
        table = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.x, table.y, crs=stack.grid.crs))
    table.attrs["from_outcome"] = [field.name for field in first_chunk.schema if field.metadata]
    return table


def write_lag_table(
    stack: Stack | PathLike, path: PathLike, *, lag: int = 5, by_year: bool = False, overwrite: bool = False
) -> tuple[int, int]:
    """Stream the spatial-lag table of a stack to a Parquet file.

    Parameters
    ----------
    stack : Stack or path-like
        The result of `align`, or its directory.
    path : path-like
        The Parquet file to write.
    lag : int, default 5
        The number of rings of neighbouring cells to average each layer over.
    by_year : bool, default False
        Whether to give each year its own rows, as in `lag_table`.
    overwrite : bool, default False
        Whether to replace a file that is not an earlier, unmodified lag table.

    Returns
    -------
    tuple of int
        The row count and the column count.

    Raises
    ------
    InputError
        If `path` must not be replaced.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> forest = gpd.GeoDataFrame(geometry=[shapely.box(10, 40, 10.45, 41)], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"forest": {"path": forest, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> row_count, column_count = wg.write_lag_table(stack, "features.parquet", lag=1)
    >>> row_count
    100
    """
    stack = open_stack(stack)
    inputs = _list_stack_paths(stack)
    check_output(path, kind="features", inputs=inputs, overwrite=overwrite)
    chunks = iter_lag_table_chunks(stack, lag, by_year=by_year)
    first_chunk = next(chunks)
    row_count = 0
    with (
        stage_output(path, kind="features", inputs=inputs, overwrite=overwrite) as temporary_path,
        pq.ParquetWriter(temporary_path, first_chunk.schema, compression="zstd", use_dictionary=False) as writer,
    ):
        for chunk in chain([first_chunk], chunks):
            writer.write_table(chunk)
            row_count += len(chunk)
    return row_count, first_chunk.num_columns


def write_lag_points(
    stack: Stack | PathLike, path: PathLike, *, lag: int = 5, month: int | None = None, overwrite: bool = False
) -> tuple[int, int]:
    """Stream the lag table, or one `month` of it, to a GeoPackage of cell centres. Return the table's shape."""
    stack = open_stack(stack)
    inputs = _list_stack_paths(stack)
    check_points_file(Path(path), inputs, overwrite=overwrite)
    if month is not None:
        _check_month_observed(stack, month)
    chunks = iter_lag_table_chunks(stack, lag)
    if month is not None:
        chunks = (chunk.filter(pc.field("month") == month) for chunk in chunks)
    first_chunk = next(chunks)
    if first_chunk.num_columns > MAX_POINT_COLUMNS:
        raise InputError(
            f"This lag table has {first_chunk.num_columns:,} columns, and a GeoPackage holds {MAX_POINT_COLUMNS:,}. "
            "Lower features.lag, or use features.parquet."
        )
    with stage_output(path, kind="lag_points", inputs=inputs, overwrite=overwrite) as temporary_path:
        row_count = write_points(
            temporary_path, chain([first_chunk], chunks), crs=stack.grid.crs, metadata=POINT_LAYER_METADATA
        )
    return row_count, first_chunk.num_columns


def check_points_file(path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raise InputError if lag points cannot or must not be written to `path`."""
    if path.suffix.lower() != ".gpkg":
        raise InputError(f"Cannot write points to {path}. Use a file name that ends in .gpkg.")
    check_geopackage_layers(path, [POINT_LAYER])
    check_output(path, kind="lag_points", inputs=inputs, overwrite=overwrite)


def _check_month_observed(stack: Stack, month: int) -> None:
    is_observed = stack.observed.any(axis=0)
    if not TimeAxis.from_band_names(get_period_names(len(is_observed))).is_climatology:
        reason = "the fires are dated only by year"
    elif not (1 <= month <= 12 and is_observed[month - 1]):
        reason = "the fire record does not cover it"
    else:
        return
    raise InputError(f"The lag table has no month {month}, because {reason}. Omit the month.")


def _list_stack_paths(stack: Stack) -> list[Path]:
    return [stack.directory / name for name in list_stack_files(stack.layers, has_fires=stack.has_fires)]
