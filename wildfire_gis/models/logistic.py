"""Logistic regression on balanced, standardized rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import boxcox1p, expit
from threadpoolctl import threadpool_limits

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.coefficients import (
    INTERCEPT,
    CoefficientTable,
    compute_clustered_errors,
    compute_variance_inflation,
)
from wildfire_gis.models.learner import Learner

MIN_SKEWNESS = 0.5  # of a column that gets a Yeo-Johnson transform


@stored("logistic")
@dataclass(frozen=True)
class Logistic:
    """A fitted logistic regression, with a Yeo-Johnson transform of its skewed columns."""

    skewed_columns: Array = field(metadata={"key": "skewed"})
    powers: Array = field(metadata={"key": "powers"})  # the Yeo-Johnson parameter of each skewed column
    coefficients: Array = field(metadata={"key": "coefficients"})  # of the transformed, unstandardized columns
    intercept: float = field(metadata={"key": "intercept"})
    converged: bool = field(metadata={"key": "converged"})

    def predict(self, values: Array) -> Array:
        """Return the positive class's score for each row of `values`."""
        untransformed_coefficients = self.coefficients.copy()
        untransformed_coefficients[self.skewed_columns] = 0
        transformed = _apply_yeo_johnson(values[:, self.skewed_columns], self.powers)
        # Unlike BLAS, einsum sums each row separately, so a result does not depend on the batch.
        untransformed_margin = np.einsum("ij,j->i", values, untransformed_coefficients)
        transformed_margin = np.einsum("ij,j->i", transformed, self.coefficients[self.skewed_columns])
        return expit(untransformed_margin + transformed_margin + self.intercept)

    def transform(self, values: Array) -> Array:
        """Return `values` as float64, with the skewed columns transformed."""
        transformed = values.astype(float)
        transformed[:, self.skewed_columns] = _apply_yeo_johnson(values[:, self.skewed_columns], self.powers)
        return transformed


def _apply_yeo_johnson(values: Array, powers: Array) -> Array:
    return np.sign(values) * boxcox1p(np.abs(values, dtype=float), np.where(values < 0, 2 - powers, powers))


def _fit_yeo_johnson(values: Array) -> tuple[Array, Array]:
    """Return the indices of the right-skewed columns of `values`, and their Yeo-Johnson parameters."""
    from scipy.stats import yeojohnson_normmax

    sample = values[:: max(1, len(values) // 3000)]
    third_moment = ((sample - sample.mean(axis=0)) ** 3).mean(axis=0)
    is_skewed = third_moment > MIN_SKEWNESS * sample.std(axis=0) ** 3 + 1e-9
    # Fractions have a point mass at 0, which no power transform removes. It suits amounts such as precipitation.
    columns = np.flatnonzero(is_skewed & (sample.max(axis=0) > 1))
    return columns, np.clip([yeojohnson_normmax(sample[:, column]) for column in columns], -2, 2)


def fit_logistic(rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Logistic:
    """Fit an L2-penalized logistic regression, by default to balanced and standardized rows."""
    from sklearn.linear_model import LogisticRegression

    if params["C"] == 0:
        raise InputError("model.params.C is 0, but it must be above 0. Larger values penalise the coefficients less.")
    if params["balance"]:
        rows = _balance_classes(rows, seed)
    values = rows.values.astype(float)
    if params["scale"]:
        skewed_columns, powers = _fit_yeo_johnson(values)
        values[:, skewed_columns] = _apply_yeo_johnson(values[:, skewed_columns], powers)
    else:
        skewed_columns = np.empty(0, dtype=np.int64)
        powers = np.empty(0)
    mean, std = _compute_standardization(values, params)
    # Newton's method converges on nearly collinear spatial lags, where first-order solvers stall.
    regression = LogisticRegression(alpha=1 / params["C"], solver="newton-cholesky", max_iter=params["max_iter"])
    with warnings.catch_warnings(action="ignore"):
        regression.fit((values - mean) / std, rows.y, None if params["balance"] else rows.weight)
    converged = bool(regression.n_iter_[0] < params["max_iter"])
    if not converged:
        warn_about_data(
            f"The logistic fit did not converge with model.params.max_iter = {params['max_iter']}. Raise it."
        )
    coefficients = regression.coef_[0] / std
    intercept = float(regression.intercept_[0] - coefficients @ mean)
    return Logistic(skewed_columns, powers, coefficients, intercept, converged)


def _compute_standardization(values: Array, params: Mapping[str, Any]) -> tuple[Array, Array]:
    """Return the mean to subtract from each column of `values`, and the standard deviation to divide it by."""
    if not params["scale"]:
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    return values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)


def build_coefficient_table(logistic: Logistic, rows: Rows, params: Mapping[str, Any], seed: int) -> CoefficientTable:
    """Describe `logistic`, the result of `fit_logistic` for these arguments. Errors are clustered by `rows.group`."""
    if params["balance"]:
        rows = _balance_classes(rows, seed)
    weight = 1 if params["balance"] else rows.weight
    values = logistic.transform(rows.values)
    mean, std = _compute_standardization(values, params)
    is_varying = np.ptp(values, axis=0) > 0
    design = np.c_[np.ones(len(rows)), ((values - mean) / std)[:, is_varying]]
    probability = logistic.predict(rows.values)
    std_errors = np.full(1 + len(mean), np.nan)
    vif = np.full(len(mean), np.nan)
    with threadpool_limits(1, user_api="blas"):  # the rounding of threaded sums depends on the thread count
        std_errors[np.r_[True, is_varying]] = compute_clustered_errors(
            design,
            residuals=weight * (rows.y - probability),
            curvatures=weight * probability * (1 - probability),
            clusters=rows.group,
            penalties=np.r_[0, np.full(design.shape[1] - 1, 1 / params["C"])],
        )
        if is_varying.any():
            vif[is_varying] = compute_variance_inflation(design[:, 1:])
    powers = np.ones(len(mean))
    powers[logistic.skewed_columns] = logistic.powers
    sample = "with equal numbers of each outcome, which shifts the intercept" if params["balance"] else "unbalanced"
    return CoefficientTable(
        features=(INTERCEPT, *rows.columns),
        class_names=("",) * len(std_errors),
        coefficients=np.r_[logistic.intercept + logistic.coefficients @ mean, logistic.coefficients * std],
        std_errors=std_errors,
        vif=np.r_[np.nan, vif],
        means=np.r_[np.nan, mean],
        scales=np.r_[np.nan, std],
        powers=np.r_[np.nan, powers],
        row_count=len(rows),
        cluster_count=len(np.unique(rows.group)),
        notes=(
            f"n = {len(rows):,} rows, {sample}. The L2 penalty (C = {params['C']:g}) shrinks coefficients towards 0.",
            "A feature whose lambda is not 1 has that Yeo-Johnson transform, and `scale` is in transformed units.",
        ),
    )


def _balance_classes(rows: Rows, seed: int) -> Rows:
    """Undersample the larger class to the size of the smaller."""
    rng = np.random.default_rng(seed)
    indices_by_class = np.flatnonzero(rows.y == 0), np.flatnonzero(rows.y > 0)
    class_size = min(map(len, indices_by_class))
    samples = [rng.choice(indices, class_size, replace=False) for indices in indices_by_class]
    return rows[np.sort(np.concatenate(samples))]


LOGISTIC = Learner(
    fit_logistic,
    defaults={"balance": True, "scale": True, "C": 1.0, "max_iter": 100},
    most_rows=80_000,
    tasks=("classes",),
)
