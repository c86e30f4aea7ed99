"""tune: search a model's parameters, and score the selection on held-out data."""

from collections.abc import Mapping, Sequence

from wildfire_gis.api.fit import ModelLike, resolve_settings
from wildfire_gis.api.workbench import Data, SelectionResult, open_dataset
from wildfire_gis.models.settings import UNSET, Unset
from wildfire_gis.validation.cross_validation import check_fold_count
from wildfire_gis.validation.tuning import search_parameters


def tune(
    data: Data,
    model: ModelLike = "boosted",
    grid: Mapping[str, object] | None = None,
    *,
    trials: int | None = None,
    score: str | None = None,
    folds: int | None = None,
    double_above: float | None = None,
    design: str | None = None,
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
) -> SelectionResult:
    """Select a model's parameters by grid search or random search.

    The last years of a Stack, or a fifth of a table, are held out first. The search is cross-validated
    on the rest, and the held-out part scores its result.

    Parameters
    ----------
    data : Stack, DataFrame, str or Path
        A Stack or its directory, or a table or its file.
    model : str, estimator, Settings or fitted model, default "boosted"
        A built-in model's name, a scikit-learn estimator, or the source of the initial settings.
    grid : mapping, optional
        Lists of values by parameter name or, with `trials`, SciPy distributions. Each built-in model
        has a small default.
    trials : int, optional
        The number of combinations to draw at random. By default, all are tried.
    score : str, optional
        For classes, "skill", "auc", "average_precision", "f1", "accuracy" or "brier". For amounts, "skill",
        "mae", "rmse" or "doubled_mae". The default is "doubled_mae" with `double_above`, and else "skill".
    folds : int, optional
        The number of folds of the search, from 2 to 50.
    double_above : float, optional
        Add the score "doubled_mae", in which errors are doubled where the observed amount exceeds this.
    design : {"future_years", "spatial_blocks"}, optional
        For a Stack, how fires are held out. By default, the first that the record supports.
    response : str, optional
        For a table, the column to predict.
    above : float, optional
        For a table, predict whether `response` exceeds this value.
    group : str, optional
        For a table, a column whose equal values mark rows that are held out together.
    target, large_fire, history, lag, columns, reduce, params, seed : optional
        Model settings, as for `fit`. An omitted one keeps its value in `model`, or its default.

    Returns
    -------
    SelectionResult
        The selected settings, every combination's score, and the held-out scores.

    Raises
    ------
    InputError
        If an argument is invalid, or the search has more than 1,000 combinations.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["wind", "noise", "size"])
    >>> table["size"] += 5 * table.wind
    >>> tune(table, "tree", {"max_depth": [1, 4]}, response="size", folds=2).settings.params
    {'max_depth': 4}
    """
    check_fold_count(folds)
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
    dataset = open_dataset(data, settings, design=design, response=response, above=above, group=group)
    selection = search_parameters(
        dataset, settings, grid, trials=trials, score=score, fold_count=folds, double_above=double_above
    )
    return SelectionResult(*selection)
