"""Calibrate a model's scores to observed probabilities or totals."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from wildfire_gis.arrays import Array
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored

PROBABILITY_EPSILON = 1e-7  # no probability comes closer than this to 0 or 1
POSITIVES_PER_SEGMENT = 150
MAX_SEGMENTS = 6
# The positive minimum preserves the model's ranking where the held-out rows show no relationship.
SLOPE_BOUNDS = (0.01, 20)


def compute_log_odds(probability: Array) -> Array:
    """Return the finite logit of `probability`, after clipping by PROBABILITY_EPSILON."""
    return logit(np.clip(probability, PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON, dtype=float))


def solve_intercept_shift(probability: Array, weight: Array, total: float) -> float:
    """Find the shift in log odds at which the weighted probabilities sum to `total`."""
    log_odds = compute_log_odds(probability)
    return float(brentq(lambda shift: weight @ expit(log_odds + shift) - total, -40, 40, xtol=1e-6))


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """An increasing, piecewise-linear map from a score's log odds to calibrated log odds, or to the log of a total."""

    knots: Array = field(metadata={"key": "knots"})
    heights: Array = field(metadata={"key": "heights"})
    task: Task = field(default="classes", metadata={"key": "task"})

    @classmethod
    def fit(cls, scores: Array, y: Array, weight: Array, task: Task = "classes") -> Self:
        """Fit the curve to the `scores` and outcomes `y` of rows that the model was not trained on."""
        is_classification = task == "classes"
        log_odds = compute_log_odds(scores)
        positive_count = np.count_nonzero(y)
        knots = _choose_knots(scores, log_odds, y)
        ramps = np.clip(log_odds[:, None], knots[:-1], knots[1:])
        ramp_means = np.average(ramps, axis=0, weights=weight * ((y > 0) + 1e-9))
        basis = np.c_[np.ones(len(y)), ramps - ramp_means]
        mean_outcome = np.average(y, weights=weight)
        # Normalize so that a positive row has a weight of about 1 / positive_count in either loss.
        weight = weight / max(weight @ (y if is_classification else np.sqrt(y)), 1e-300)
        compute_loss = _compute_log_loss if is_classification else _compute_tweedie_loss

        def compute_objective(coefficients: Array) -> tuple[float, Array]:
            losses, gradients = compute_loss(basis @ coefficients, y)
            # A standard normal prior on the slopes prevents a steep curve from few positive rows.
            prior_gradient = np.r_[0, coefficients[1:]] / max(positive_count, 1)
            return weight @ losses + prior_gradient @ coefficients / 2, (weight * gradients) @ basis + prior_gradient

        initial_intercept = compute_log_odds(np.array(mean_outcome)) if is_classification else np.log(mean_outcome)
        initial = np.r_[initial_intercept, np.zeros(len(knots) - 1)]
        bounds = [(None, None)] + [SLOPE_BOUNDS] * (len(knots) - 1)
        coefficients = minimize(compute_objective, initial, jac=True, method="L-BFGS-B", bounds=bounds).x
        knot_ramps = np.clip(knots[:, None], knots[:-1], knots[1:])
        return cls(knots, coefficients[0] + (knot_ramps - ramp_means) @ coefficients[1:], task)

    def __call__(self, scores: Array) -> Array:
        """Return the calibrated probability or total for each of `scores`."""
        margin = np.interp(compute_log_odds(scores), self.knots, self.heights)
        return expit(margin) if self.task == "classes" else np.exp(margin)


def _choose_knots(scores: Array, log_odds: Array, y: Array) -> Array:
    """Return knots that span `log_odds`, with equal numbers of positive rows between them."""
    segment_count = int(np.clip(np.count_nonzero(y) // POSITIVES_PER_SEGMENT, 1, MAX_SEGMENTS))
    # Trees and nearest neighbours give scores of exactly 0 or 1, which are no more certain than adjacent scores.
    interior = log_odds[(scores > PROBABILITY_EPSILON) & (scores < 1 - PROBABILITY_EPSILON)]
    limits = (interior.min() - 1, interior.max() + 1) if len(interior) else (-3, 3)
    quantiles = np.quantile(log_odds[y > 0], np.arange(1, segment_count) / segment_count)
    return np.unique(np.r_[limits, quantiles.clip(*limits)])


def _compute_log_loss(margin: Array, y: Array) -> tuple[Array, Array]:
    """Return each row's log loss, and its derivative with respect to `margin`."""
    return np.logaddexp(0, margin) - y * margin, expit(margin) - y


def _compute_tweedie_loss(margin: Array, y: Array) -> tuple[Array, Array]:
    """Return each row's Tweedie loss at power 1.5, and its derivative with respect to `margin`."""
    sqrt_mean = np.exp(margin / 2)
    return 2 * (sqrt_mean + y / sqrt_mean), sqrt_mean - y / sqrt_mean
