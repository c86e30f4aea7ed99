"""Fit a model to a Stack or a table, and load a saved model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.loading import is_table_model, load_map_model, open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.archive import load_archive
from wildfire_gis.models.settings import UNSET, Settings, SklearnEstimator, Unset, build_settings
from wildfire_gis.outlook.fitting import fit_model_with_outlook
from wildfire_gis.tabular.model import TableModel
from wildfire_gis.tabular.table import Table

type ModelLike = str | SklearnEstimator | Settings | MapModel | TableModel


def fit(
    data: Stack | pd.DataFrame | PathLike,
    model: ModelLike = "boosted",
    *,
    response: str | None = None,
    above: float | None = None,
    group: str | None = None,
    target: str | Unset = UNSET,
    large_fire: str | Unset = UNSET,
    history: bool | Unset | None = UNSET,
    lag: int | Unset = UNSET,
    columns: str | Sequence[str] | Unset | None = UNSET,
    reduce: Mapping[str, object] | Unset | None = UNSET,
    params: Mapping[str, object] | Unset = UNSET,
    seed: int | Unset = UNSET,
    max_lead: int | None = None,
) -> MapModel | TableModel:
    """Fit a model to all years of a Stack, or to one column of a table.

    An omitted setting (`target` to `seed`) takes its value from `model` if that is a Settings object or a fitted
    model, and otherwise has the default stated here.

    Parameters
    ----------
    data : Stack, DataFrame or path
        A Stack or its directory. With `response`, a table or its file.
    model : str, estimator, Settings, MapModel or TableModel, default "boosted"
        A built-in model's name, a scikit-learn estimator, the settings chosen by `tune` or `select`, or a fitted
        model whose settings are reused.
    response : str, optional
        The column to predict. Tables only.
    above : float, optional
        Classify whether a numeric `response` exceeds this threshold. Tables only.
    group : str, optional
        A column whose equal values mark rows that are not independent. Tables only.
    target : {"occurrence", "large-fire", "burned-area"}, default "occurrence"
        The quantity that a model of a Stack predicts.
    large_fire : str, default "100 acres"
        The minimum size of a large fire, with its unit.
    history : bool or None, default None
        Whether past fires are predictors. None uses them if three or more years were observed.
    lag : int, default 5
        The outermost ring of the spatial lags, in cells, from 0 to 30.
    columns : str, sequence of str or None, default None
        The layers or columns to use as predictors. None uses all.
    reduce : mapping or None, default None
        A dimensionality reduction, such as ``{"method": "pca", "components": 5}``.
    params : mapping, default {}
        Hyperparameters that override the model's defaults.
    seed : int, default 0
        The seed of all sampling and fitting.
    max_lead : int, optional
        Also fit an outlook for leads of 0 to this many months, at most 6. A Stack with weather gets one by
        default, with 3. Without weather, the outlook uses recent fires alone.

    Returns
    -------
    MapModel or TableModel
        A MapModel for a Stack, and a TableModel for a table.

    Raises
    ------
    InputError
        If a setting is invalid, or `data` has too few fires or rows to fit the model.

    Examples
    --------
    >>> table = pd.DataFrame({"wind": [2, 30, 5, 40] * 10, "spread": [1.0, 5.0] * 20})
    >>> model = fit(table, "tree", response="spread", params={"max_depth": 1})
    >>> model.predict(pd.DataFrame({"wind": [3, 35]})).tolist()
    [1.0, 5.0]
    """
    settings = resolve_settings(
        model,
        target=target,
        large_fire=large_fire,
        history=history,
        lag=lag,
        columns=columns,
        reduce=reduce,
        params=params,
        seed=seed,
    )
    training_data = open_training_data(data, settings, response=response, above=above, group=group)
    if isinstance(training_data, Table):
        if max_lead is not None:
            raise InputError(f"max_lead={max_lead!r} is for a Stack. A table has no outlook.")
        return training_data.fit(settings)
    return fit_model_with_outlook(training_data, settings, max_lead)


def load_model(path: PathLike, *, trusted: Sequence[str] = ()) -> MapModel | TableModel:
    """Load a model from model.zip. Loading a built-in model runs no code from the file.

    Parameters
    ----------
    path : path
        A file written by a model's `save` method.
    trusted : sequence of str, optional
        The qualified names of the types that a custom scikit-learn estimator may be rebuilt from.

    Returns
    -------
    MapModel or TableModel
        The model that was saved.

    Raises
    ------
    InputError
        If the file is missing, damaged or of a newer format, or needs types that are not in `trusted`.

    Examples
    --------
    >>> table = pd.DataFrame({"wind": [2, 30, 5, 40] * 10, "spread": [1.0, 5.0] * 20})
    >>> fit(table, "tree", response="spread").save("spread.zip")
    >>> load_model("spread.zip").predict(pd.DataFrame({"wind": [35]})).tolist()
    [5.0]
    """
    return load_archive(path, trusted) if is_table_model(path) else load_map_model(path, trusted)


def open_training_data(
    data: Stack | pd.DataFrame | PathLike,
    settings: Settings,
    *,
    response: str | None,
    above: float | None,
    group: str | None,
) -> Stack | Table:
    """Open `data` as a Table if `response` is set, and otherwise as a Stack."""
    if response is None:
        is_table = isinstance(data, pd.DataFrame) or (not isinstance(data, Stack) and Path(data).is_file())
        if is_table or above is not None or group is not None:
            raise InputError("Pass a Stack or its directory, or else a table with `response`, the column to predict.")
        return open_stack(data)
    if isinstance(data, Stack):
        raise InputError(f"`response` is for tables, but response={response!r} was passed with a Stack. Use `target`.")
    return Table.from_data(data, settings, response=response, above=above, group=group)


def resolve_settings(model: ModelLike, **overrides: object) -> Settings:
    """Return the settings of `model`, updated with the `overrides` that are not UNSET."""
    if isinstance(model, MapModel | TableModel):
        return build_settings(model.model.settings, overrides)
    return build_settings(model, overrides)
