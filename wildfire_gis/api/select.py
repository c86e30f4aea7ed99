"""select: choose a model's columns or components, and score the selection on held-out data."""

from collections.abc import Mapping, Sequence

from wildfire_gis.api.fit import ModelLike, resolve_settings
from wildfire_gis.api.workbench import Data, SelectionResult, open_dataset
from wildfire_gis.models.settings import UNSET, Unset
from wildfire_gis.tabular.selection import select_features
from wildfire_gis.validation.cross_validation import check_fold_count


def select(
    data: Data,
    model: ModelLike = "boosted",
    *,
    method: str | None = None,
    level: float | None = None,
    criterion: str | None = None,
    components: float | None = None,
    gamma: float | None = None,
    folds: int | None = None,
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
    """Select columns or components, and score `model` with and without the selection on held-out data.

    Parameters
    ----------
    data : Stack, DataFrame, str or Path
        A Stack or its directory, or a table or its file.
    model : str, estimator, Settings or fitted model, default "boosted"
        A built-in model's name, a scikit-learn estimator, or the source of the initial settings.
    method : str, optional
        - "score" (the default for a Stack) repeatedly drops the least important layer or column, and
          keeps the fewest whose skill is within 0.002 of the best.
        - "backward" (the default for a table), "forward" and "stepwise" select by p-value.
        - "best-subset" fits every subset.
        - "pca", "lda" and "kernel-pca" replace the columns with components.
    level : float, default 0.15
        The significance level of "backward", "forward" and "stepwise".
    criterion : {"aic", "bic"}, default "aic"
        The information criterion of "best-subset".
    components : int or float, optional
        A count of components, or a fraction of the variance: 0.95 for "pca" and 10 for "kernel-pca".
    gamma : float, optional
        The kernel coefficient of "kernel-pca"; by default, 1 / the number of columns.
    folds : int, optional
        The number of folds, from 2 to 50.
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
        The selected settings, the steps of the selection, and the held-out scores.

    Raises
    ------
    InputError
        If an argument is invalid or does not apply to `method`, or there are too many columns for it.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["wind", "noise", "size"])
    >>> table["size"] += 5 * table.wind
    >>> select(table, "tree", response="size", level=0.001, folds=2).settings.columns
    ('wind',)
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
    method = method or ("score" if response is None else "backward")
    options = {"level": level, "criterion": criterion, "components": components, "gamma": gamma}
    return SelectionResult(*select_features(dataset, settings, method, options, folds))
