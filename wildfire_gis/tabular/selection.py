"""The feature selection methods of `select`, which apply to any ValidationDataset."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.models.registry import resolve_params
from wildfire_gis.models.settings import REDUCTION_METHODS, Settings
from wildfire_gis.tabular.stepwise import ColumnSelection, Regression
from wildfire_gis.validation.cross_validation import Fold, FoldResult, ValidationDataset, cross_validate
from wildfire_gis.validation.selection import Selection, score_selection, select_by_reduction, select_by_score

MAX_REGRESSION_ROWS = 10_000
type ColumnSelector = Callable[[Regression], ColumnSelection]


# Each method's options, with their defaults.
METHOD_DEFAULTS: dict[str, dict[str, Any]] = {
    "score": {},
    **{name: {"level": 0.15} for name in ("backward", "forward", "stepwise")},
    "best-subset": {"criterion": "aic"},
    **REDUCTION_METHODS,
}


def select_features(
    dataset: ValidationDataset, settings: Settings, method: str, overrides: Mapping[str, Any], fold_count: int | None
) -> Selection:
    """Run the selection `method`. Values of `overrides` that are not None replace its default options."""
    resolve_params(settings)  # raises for an invalid parameter, before any fit
    options = dict(lookup_option("method", method, METHOD_DEFAULTS))
    for key, value in overrides.items():
        if value is None:
            continue
        if key not in options:
            raise InputError(f"The method {method!r} takes no {key}. Remove it, or choose another method.")
        options[key] = value
    if method == "score":
        return select_by_score(dataset, settings, fold_count)
    if method in REDUCTION_METHODS:
        return select_by_reduction(dataset, settings, fold_count, {"method": method, **options})
    return _select_by_regression(dataset, settings, fold_count, _build_column_selector(method, options))


def _build_column_selector(method: str, options: Mapping[str, Any]) -> ColumnSelector:
    if method == "best-subset":
        lookup_option("criterion", options["criterion"], dict.fromkeys(("aic", "bic")))
        return partial(Regression.select_best_subset, **options)
    level = options["level"]
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level is {level!r}, but it is a p-value, and must be between 0 and 1.")
    return partial(Regression.select_stepwise, **options, add=method != "backward", drop=method != "forward")


def _select_by_regression(
    dataset: ValidationDataset, settings: Settings, fold_count: int | None, select_columns: ColumnSelector
) -> Selection:
    """Select columns on all the data. To score the procedure, repeat the selection within each fold."""
    folds = dataset.split_folds(fold_count)
    regression = _build_regression(dataset, settings)
    columns, steps = select_columns(regression)
    fold_function = partial(_select_and_predict, select_columns)
    [result] = cross_validate([settings], folds, "Selecting", fold_function=fold_function)
    return Selection(
        replace(settings, columns=columns),
        steps,
        score_selection(result, settings, folds),
        coefficients=regression.build_coefficient_table(columns),
    )


def _build_regression(dataset: ValidationDataset, settings: Settings) -> Regression:
    return Regression(dataset.sample_rows(settings, MAX_REGRESSION_ROWS, drop_reference_levels=True), dataset.task)


def _select_and_predict(select_columns: ColumnSelector, fold: Fold, settings: Settings) -> FoldResult:
    columns, _ = select_columns(_build_regression(fold.train, settings))
    if not columns:
        return FoldResult(fold.predict_baselines(settings)["constant"])
    return fold.fit_predict(replace(settings, columns=columns))
