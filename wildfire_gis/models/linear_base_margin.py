"""The linear base margin of boosted trees. Trees alone would approximate this smooth trend with noisy steps."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.features.rows import Rows
from wildfire_gis.models.archive import stored

BATCH_SIZE = 2048  # rows that fit in the processor's cache
RIDGE_PENALTY = 300.0
SHRINKAGE = 0.6  # multiplies the coefficients, which leaves part of the signal for the trees to fit nonlinearly
MAX_ITERATIONS = 20


@stored("linear-start")
@dataclass(frozen=True)
class LinearBaseMargin:
    """Log odds that are linear in each column, after clipping it to its training range and reducing its skew."""

    lower_bounds: Array = field(metadata={"key": "low"})
    upper_bounds: Array = field(metadata={"key": "high"})
    sqrt_counts: Array = field(metadata={"key": "roots"})  # the number of square roots applied to each column
    slopes: Array = field(metadata={"key": "slopes"})

    @classmethod
    def fit(cls, rows: Rows, weight: Array) -> Self:
        """Fit a ridge logistic regression to `rows`, with the sample weights `weight`."""
        sample = rows.values[:: max(1, len(rows) // 10_000)]
        lower, median, upper = np.quantile(sample, [0.0005, 0.5, 0.9995], axis=0).astype(np.float32)
        is_skewed = (lower >= 0) & (sample.mean(axis=0) > median + 0.2 * sample.std(axis=0))
        is_fraction = upper <= 1.01
        sqrt_counts = np.where(is_skewed, np.where(is_fraction, 1, 2), 0)
        is_used = (upper > lower) & [spec.statistic != "trend" for spec in rows.features]

        design = np.ones((1 + len(lower), len(rows)), dtype=np.float32)
        design[1:] = rows.values.T
        std = np.ones(len(lower))
        for column, values in enumerate(design[1:]):
            values.clip(lower[column], upper[column], out=values)
            for _ in range(sqrt_counts[column]):
                np.sqrt(values, out=values)
            std[column] = values.std(dtype=float) if is_used[column] else np.inf
            values[:] = (values - values.mean(dtype=float)) / std[column]

        # Constrain history coefficients to be non-negative: collinear bandwidths otherwise take
        # opposite signs and leak the excluded year group.
        min_slopes = np.where([spec.monotonic for spec in rows.features], 0, -np.inf)
        with threadpool_limits(1, user_api="blas"):  # the rounding of threaded sums depends on the thread count
            slopes = _fit_bounded_logistic(design, rows.y, weight, min_slopes)
        return cls(lower, upper, sqrt_counts, (SHRINKAGE * slopes / std).astype(np.float32))

    def __call__(self, by_column: Array) -> Array:
        """Return the margin of each row of `by_column`, shaped [column, row]."""
        arrays = self.lower_bounds, self.upper_bounds, self.sqrt_counts, self.slopes
        if any(len(array) != len(by_column) for array in arrays):
            raise ValueError(f"the linear term's arrays do not match the {len(by_column)} input columns")
        return _sum_linear_terms(by_column, *arrays)

    def compute_terms(self, values: Array) -> Array:
        """Return each column's term of the margin, for `values` shaped [row, column]."""
        clipped = np.clip(values, self.lower_bounds, self.upper_bounds, dtype=float)
        return self.slopes * clipped ** (0.5**self.sqrt_counts)


@compile_kernel
def _sum_linear_terms(values: Array, lower: Array, upper: Array, sqrt_counts: Array, slopes: Array) -> Array:
    totals = np.zeros(values.shape[1], dtype=np.float32)
    for column in range(len(slopes)):
        slope = slopes[column]
        if slope == 0:
            continue
        minimum = lower[column]
        maximum = upper[column]
        sqrt_count = sqrt_counts[column]
        for row in range(len(totals)):
            value = min(max(values[column, row], minimum), maximum)
            value = np.sqrt(value) if sqrt_count > 0 else value
            totals[row] += slope * (np.sqrt(value) if sqrt_count > 1 else value)
    return totals


def _fit_bounded_logistic(design: Array, y: Array, weight: Array, min_slopes: Array) -> Array:
    """Return the slopes of a ridge logistic regression with lower bounds, by Newton's method.

    `design` is [coefficient, row], and its first coefficient is the intercept.
    """
    penalties = np.r_[0, np.full(len(min_slopes), RIDGE_PENALTY * min(1, np.count_nonzero(y) / 3000))]
    bounds = np.r_[-np.inf, min_slopes], np.inf

    def compute_margin_and_loss(coefficients: Array) -> tuple[Array, float]:
        margin = (coefficients.astype(np.float32) @ design).astype(float)
        return margin, weight @ (np.logaddexp(0, margin) - y * margin) + penalties @ coefficients**2 / 2

    coefficients = np.r_[logit(np.average(y, weights=weight)), np.zeros(len(min_slopes))]
    margin, loss = compute_margin_and_loss(coefficients)
    for _ in range(MAX_ITERATIONS):
        probability = expit(margin)
        hessian = _compute_hessian(design, weight * probability * (1 - probability))
        gradient = design @ (weight * (probability - y)).astype(np.float32) + penalties * coefficients
        # With the Hessian's Cholesky factor, the bounded Newton step is a bounded least-squares problem.
        factor = cholesky(hessian + np.diag(penalties + 1e-4 * hessian.diagonal() + 1e-9))
        right_hand_side = factor @ coefficients - solve_triangular(factor, gradient, trans="T")
        step = lsq_linear(factor, right_hand_side, bounds, method="bvls").x - coefficients

        previous_loss = loss
        margin, loss = compute_margin_and_loss(coefficients + step)
        while loss > previous_loss and np.abs(step).max() > 1e-6:
            step /= 2
            margin, loss = compute_margin_and_loss(coefficients + step)
        coefficients = coefficients + step
        if previous_loss - loss < 3e-4 * loss:
            break
    return coefficients[1:]


def _compute_hessian(design: Array, row_weights: Array) -> Array:
    """Return `design @ diag(row_weights) @ design.T`, accumulated in float64 over float32 batches."""
    scale = np.sqrt(row_weights).astype(np.float32)
    hessian = np.zeros((len(design), len(design)))
    for start in range(0, len(scale), BATCH_SIZE):
        scaled = design[:, start : start + BATCH_SIZE] * scale[start : start + BATCH_SIZE]
        hessian += scaled @ scaled.T
    return hessian
