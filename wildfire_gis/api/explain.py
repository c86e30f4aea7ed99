"""`explain_cell`: split one cell's prediction among its predictors."""

import re
from functools import partial

import numpy as np
import pandas as pd

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.builder import FeatureBuilder, iter_period_matrices
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.files import PathLike
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.explanation import attribute_row
from wildfire_gis.mapping.loading import load_map_model, open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.outlook.explanation import attribute_forecast
from wildfire_gis.outlook.planning import create_predictor, describe_forecasts
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.tabular.model import TableModel
from wildfire_gis.time_axis import FULL_MONTH_NAMES, find_month_number, format_month
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.explanation import Explanation


def explain_cell(
    model: MapModel | PathLike,
    stack: Stack | PathLike,
    longitude: float,
    latitude: float,
    *,
    month: int | str | None = None,
    lead: int = 1,
    recent_fires: PathLike | pd.DataFrame | Fires | None = None,
    evaluation: Evaluation | None = None,
) -> Explanation:
    """Split one cell's log odds among the layers, history, weather and recent fires.

    Parameters
    ----------
    model : MapModel or path-like
        The result of `fit` for a Stack, or the path of a saved model.
    stack : Stack or path-like
        The stack that `model` was fitted to, or its directory.
    longitude, latitude : float
        A point in the cell, in degrees (WGS 84).
    month : int or str, optional
        A calendar month of the long-run map, such as 7 or "Jul", or a dated month of the outlook, such as
        "2012-07". By default, the calendar month with the cell's highest prediction.
    lead : int, default 1
        For a dated month, the number of months between the last known weather and `month`.
    recent_fires : Fires, DataFrame or path-like, optional
        For a dated month, the fire feed, as for `predict_outlook`.
    evaluation : Evaluation, optional
        For a dated month, the model's scores on later years. A lead without skill in them is noted as such.

    Returns
    -------
    Explanation
        The region's mean and each predictor's contribution, which add up to the prediction.

    Raises
    ------
    InputError
        If the point is outside the region, the model has no such month, or it was fitted to another stack.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.05)
    >>> road = gpd.GeoDataFrame(geometry=[shapely.LineString([(10, 40), (10, 41)])], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**3, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"road": {"path": road, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> model = wg.fit(stack, "spatial-logistic", lag=0, history=False)
    >>> explanation = wg.explain_cell(model, stack, 10.02, 40.5)
    >>> explanation.table.query("contribution > 0.3")["name"].tolist()
    ['road']
    """
    if isinstance(model, TableModel):
        raise InputError("This model was fitted to a table, so it has no cells to explain. Pass the model of a Stack.")
    model = model if isinstance(model, MapModel) else load_map_model(model)
    stack = open_stack(stack)
    if model.provenance is None or not model.provenance.matches_stack(stack):
        raise InputError(
            f"{stack.directory} does not hold the layers and fires that the model was fitted to, which an "
            "explanation needs. Pass the training stack, or fit the model again."
        )
    cell = _locate_cell(stack, longitude, latitude)
    create_explanation = partial(
        Explanation,
        longitude=float(longitude),
        latitude=float(latitude),
        row=cell.tile.row,
        col=cell.tile.col,
        map_name=model.target.map_name,
    )
    if is_dated_month(month):
        feed = recent_fires if recent_fires is None or isinstance(recent_fires, Fires) else load_fires(recent_fires)
        predictor = create_predictor(model, stack, period=str(month), lead=lead, recent_fires=feed)
        if len(predictor.forecasts) > 1:
            raise InputError(f"month={month!r} covers {len(predictor.forecasts)} months. Give one, such as 2012-07.")
        attribution, prediction = attribute_forecast(predictor, cell)
        return create_explanation(
            period=format_month(predictor.forecasts[0].month),
            lead=int(lead),
            prediction=prediction,
            attribution=attribution,
            notes=tuple(filter(None, describe_forecasts(predictor, evaluation))),
        )
    periods = model.periods if month is None else (_parse_period(model, month),)
    builder = model.create_feature_builder(stack)
    values = _build_period_rows(model, builder, cell, periods)
    predictions = model.predict(values)
    peak = int(np.argmax(predictions))
    return create_explanation(
        period=FULL_MONTH_NAMES[periods[peak]] if model.config.periods > 1 else "Year",
        lead=None,
        prediction=float(predictions[peak]),
        attribution=attribute_row(model, builder, values[peak]),
    )


def is_dated_month(month: int | str | None) -> bool:
    """Return whether `month` names a year, as "2012-07" does."""
    return re.search(r"\d{4}", str(month)) is not None


def _locate_cell(stack: Stack, longitude: float, latitude: float) -> TileCells:
    point = f"longitude={longitude:.7g}, latitude={latitude:.7g}"
    if not (abs(longitude) <= 360 and abs(latitude) <= 90):
        raise InputError(f"{point} is no position in degrees. Give the longitude first, and then the latitude.")
    [index] = stack.grid.locate_points(
        np.array([longitude], float), np.array([latitude], float), parse_crs("EPSG:4326")
    )
    if index < 0:
        raise InputError(
            f"{point} is outside {stack.grid!r}. Give the longitude first, and a negative one west of Greenwich."
        )
    row, col = divmod(int(index), stack.grid.width)
    if stack.region[row, col] == 0:
        raise InputError(
            f"{point} is in a cell outside the modelled region. Choose a cell that has a value on the map."
        )
    return TileCells.from_tile(stack, Tile(row, col, 1, 1))


def _parse_period(model: MapModel, month: int | str) -> int:
    """Return the index of a calendar month that `model` predicts."""
    if model.config.periods == 1:
        raise InputError(f"month is {month!r}, but the model's fires are dated only by year. Omit the month.")
    text = str(month).strip()
    number = int(text) if text.isdecimal() else find_month_number(text)
    if number is None or not 1 <= number <= 12:
        raise InputError(f"month is {month!r}, but it must be one month, such as 7, Jul or 2012-07.")
    if number - 1 not in model.periods:
        raise InputError(f"The fire record never covers {FULL_MONTH_NAMES[number - 1]}. Choose another month.")
    return number - 1


def _build_period_rows(model: MapModel, builder: FeatureBuilder, cell: TileCells, periods: tuple[int, ...]) -> Array:
    matrices = iter_period_matrices(builder.compute_columns(cell), model.model.columns, periods)
    return np.concatenate([values.copy() for values in matrices])
