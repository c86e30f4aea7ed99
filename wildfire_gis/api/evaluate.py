"""evaluate: cross-validate a map model and its baselines."""

import os
from collections.abc import Mapping, Sequence
from functools import partial

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api.fit import ModelLike, resolve_settings
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.evaluation import evaluate_designs
from wildfire_gis.mapping.loading import load_map_model, open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.settings import UNSET, Unset
from wildfire_gis.outlook import DEFAULT_MAX_LEAD, validate_max_lead
from wildfire_gis.outlook.evaluation import evaluate_outlook
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.splits import DESIGNS


def evaluate(
    stack: Stack | PathLike,
    model: ModelLike | PathLike = "boosted",
    *,
    designs: Sequence[str] = DESIGNS,
    max_lead: int | None = None,
    target: str | Unset = UNSET,
    large_fire: str | Unset = UNSET,
    history: bool | Unset | None = UNSET,
    lag: int | Unset = UNSET,
    columns: str | Sequence[str] | Unset | None = UNSET,
    reduce: Mapping[str, object] | Unset | None = UNSET,
    params: Mapping[str, object] | Unset = UNSET,
    seed: int | Unset = UNSET,
) -> Evaluation:
    """Refit a model under each validation design, and score it and its baselines on the held-out fires.

    Parameters
    ----------
    stack : Stack, str or Path
        A Stack with fires, or its directory.
    model : str, estimator, Settings, fitted model or Path, default "boosted"
        A built-in model's name or a scikit-learn estimator. Of a fitted model, or the path of a
        model.zip, only the settings and `max_lead` are used.
    designs : sequence of {"future_years", "spatial_blocks", "random_rows"}
        The designs to run; by default, all. The first also gives the curves and the importance.
    max_lead : int, optional
        Score the outlook at leads 0 to `max_lead` on the design "future_years", with and without recent fires.
        By default, the outlook is scored if `model` has one or the stack has weather.
    target, large_fire, history, lag, columns, reduce, params, seed : optional
        Model settings, as for `fit`. An omitted one keeps its value in `model`, or its default.

    Returns
    -------
    Evaluation
        The scores. A design that the record cannot support is listed in `skipped`, with the reason.

    Raises
    ------
    InputError
        If a design is unknown, a setting is invalid, or the stack has too few fires for a model.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((-120, 36, -119, 37), crs="EPSG:4326", resolution=0.1)
    >>> random = np.random.default_rng(0)
    >>> fires = pd.DataFrame({"longitude": random.uniform(-120, -119.5, 400), "latitude": random.uniform(36, 37, 400)})
    >>> fires["date"] = random.choice(pd.date_range("2001-01-01", "2004-12-31"), 400)
    >>> import rasterio
    >>> profile = {"width": 10, "height": 10, "count": 1, "dtype": "float32", "crs": grid.crs}
    >>> with rasterio.open("dryness.tif", "w", transform=grid.transform, **profile) as raster:
    ...     raster.write(np.tile(np.linspace(9.5, 0.5, 10, dtype="float32"), (10, 1)), 1)
    >>> stack = wg.align({"dryness": "dryness.tif"}, grid=grid, region="bounds", fires=fires, output="aligned")
    >>> evaluation = evaluate(stack, "tree", designs=["future_years"], lag=0)
    >>> list(evaluation.designs["future_years"])
    ['model', 'constant', 'smoothed_history', 'spatial-logistic']
    """
    stack = open_stack(stack)
    if isinstance(model, os.PathLike) or (isinstance(model, str) and (model.endswith(".zip") or os.sep in model)):
        model = load_map_model(model)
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
    if max_lead is not None:
        max_lead = validate_max_lead(max_lead)
    elif isinstance(model, MapModel) and model.outlook:
        max_lead = model.outlook.max_lead
    elif stack.weather:
        max_lead = DEFAULT_MAX_LEAD
    score_outlook = None if max_lead is None else partial(evaluate_outlook, weather=stack.weather, max_lead=max_lead)
    return evaluate_designs(stack, settings, designs, score_outlook)
