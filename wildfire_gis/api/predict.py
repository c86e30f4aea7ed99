"""`predict`: apply a fitted model to a stack or to a table."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wildfire_gis.alignment.fires import get_period_names
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api.fit import load_model
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.map_specs import get_map_file
from wildfire_gis.mapping.loading import open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.prediction import PredictionPlan, predict_tiles
from wildfire_gis.output_layout import MAPS_DIRECTORY
from wildfire_gis.ownership import check_output, stage_output
from wildfire_gis.tabular.model import TableModel, open_frame
from wildfire_gis.temporary import create_process_directory
from wildfire_gis.writers.maps import Maps, build_map_metadata, check_map_files, write_maps
from wildfire_gis.writers.tables import write_table

# Above this cell count, the applicability and uncertainty maps are made only on request.
LARGE_GRID_CELL_COUNT = 1_000_000


def predict(
    model: MapModel | TableModel | PathLike,
    data: Stack | pd.DataFrame | PathLike,
    output: PathLike | None = None,
    *,
    baseline: Stack | PathLike | None = None,
    applicability: bool | None = None,
    uncertainty: bool = False,
    extrapolate: bool = False,
    overwrite: bool = False,
) -> Maps | pd.DataFrame:
    """Write the maps of a fitted model, or predict the rows of a table.

    Parameters
    ----------
    model : MapModel, TableModel or path-like
        The result of `fit`, or the path of a saved model.
    data : Stack, DataFrame or path-like
        For a map model, a stack or its directory. It may hold other layers than the model was fitted to, which
        are matched by name. For a table model, a table or its file.
    output : path-like, optional
        The directory for the maps, or a CSV or Parquet file for a table. By default, maps are written to a
        temporary directory that is removed when the process exits.
    baseline : Stack or path-like, optional
        The stack that the ``change`` map is relative to, on the same grid as `data`. If `data` holds other layers
        on the training grid, the default is the training stack.
    applicability : bool, optional
        Whether to write the ``applicability`` map. By default, it is written for grids of up to a million cells.
    uncertainty : bool, default False
        Whether to write the ``uncertainty`` map, which fits five more models.
    extrapolate : bool, default False
        Whether to accept layers that are mostly outside the model's area of applicability.
    overwrite : bool, default False
        Whether to replace files that are not earlier, unmodified results of `predict`.

    Returns
    -------
    Maps or DataFrame
        The maps or, for a table model, `data` with a column of predictions. With a baseline, the maps' `scenario`
        holds the regional totals before and after.

    Raises
    ------
    InputError
        If the model does not apply to `data` or `baseline`, or `output` must not be replaced.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.05)
    >>> road = gpd.GeoDataFrame(geometry=[shapely.LineString([(10, 40), (10, 41)])], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**3, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"road": {"path": road, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> maps = wg.predict(wg.fit(stack, "spatial-logistic", lag=1), stack)
    >>> probability = maps.read("probability")
    >>> probability.shape, bool(probability[0, :, 0].mean() > 1.5 * probability[0, :, -1].mean())
    ((1, 20, 20), True)
    """
    fitted_model = model if isinstance(model, MapModel | TableModel) else load_model(model)
    inputs = [path for path in (model, data) if isinstance(path, str | os.PathLike) and Path(path).is_file()]
    if isinstance(fitted_model, TableModel):
        if isinstance(data, Stack) or baseline or applicability or uncertainty:
            raise InputError("This model was fitted to a table, so it predicts a table's rows and makes no maps.")
        return _predict_table(fitted_model, data, output, inputs, overwrite=overwrite)
    if isinstance(data, pd.DataFrame) or (not isinstance(data, Stack) and Path(data).is_file()):
        raise InputError(
            "This model was fitted to a map, so it needs a project or aligned layers, and not a file's rows."
        )

    stack = open_stack(data)
    plan = PredictionPlan.from_stack(fitted_model, stack, baseline, uncertainty=uncertainty, extrapolate=extrapolate)
    if applicability is None:
        applicability = stack.grid.size <= LARGE_GRID_CELL_COUNT
    map_names = plan.list_map_names(applicability=applicability, uncertainty=uncertainty)
    period_names = get_period_names(fitted_model.config.periods)
    inputs += plan.list_input_files()
    directory = Path(output) if output else create_process_directory() / MAPS_DIRECTORY
    check_map_files(directory, map_names, inputs=inputs, overwrite=overwrite)
    provenance = plan.build_provenance()
    map_metadata = {name: build_map_metadata(name, period_names, provenance) for name in map_names}
    tiles = predict_tiles(plan, map_metadata)
    write_maps(directory, stack.grid, map_metadata, tiles, region=stack.region, inputs=inputs, overwrite=overwrite)
    paths = {name: directory.absolute() / get_map_file(name) for name in map_names}
    return Maps(stack.grid, paths, plan.outside_fraction)


def _predict_table(
    model: TableModel,
    table: pd.DataFrame | PathLike,
    output: PathLike | None,
    inputs: Sequence[PathLike],
    *,
    overwrite: bool,
) -> pd.DataFrame:
    if output:
        check_output(output, kind="predict_table", inputs=inputs, overwrite=overwrite)
    frame, label = open_frame(table)
    predictions = model.predict_frame(frame, label)
    if predictions.name in frame:
        raise InputError(f"{label} already has a column {predictions.name!r}, which would be replaced. Rename it.")
    frame = frame.assign(**{predictions.name: predictions.to_numpy()})
    if output:
        with stage_output(output, kind="predict_table", inputs=inputs, overwrite=overwrite) as temporary_path:
            write_table(frame, temporary_path)
    return frame
