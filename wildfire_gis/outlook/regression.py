"""Ridge logistic regression with an offset, whose penalty is chosen by leaving out one group of rows at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from wildfire_gis.arrays import Array

# In units of positive rows. The largest switches the columns off, for predictors that carry no signal.
PENALTIES = (30, 100, 300, 1000, 3000, 10_000, 30_000, 1e9)
INITIAL_PENALTY = 1000
MAX_ITERATIONS = 12
LOSS_TOLERANCE = 1e-4  # relative


class RidgeFit(NamedTuple):
    coefficients: Array
    penalties: Array  # one for each column
    held_out_log_odds: Array  # of each row, from the fit without its group


class Derivatives(NamedTuple):
    gradients: Array  # [group, column]
    hessians: Array  # [group, column, column]


@dataclass(frozen=True)
class GroupedRegression:
    """Weighted rows, sorted so that each of `groups` is a slice."""

    design: Array  # [column, row], float32
    offset: Array
    y: Array
    weight: Array
    groups: list[slice]

    def fit(self, fixed_penalties: Array, initial_coefficients: Array) -> RidgeFit:
        """Fit with `fixed_penalties` on the first columns, and one cross-validated penalty on the others."""
        free_count = len(self.design) - len(fixed_penalties)
        candidates = {penalty: np.r_[fixed_penalties, np.full(free_count, penalty)] for penalty in PENALTIES}
        coefficients = np.r_[initial_coefficients, np.zeros(free_count)]
        coefficients, derivatives = self._minimize_loss(coefficients, candidates[INITIAL_PENALTY])
        held_out = {
            penalty: self._predict_held_out(coefficients, derivatives, penalties)
            for penalty, penalties in candidates.items()
        }
        best = min(held_out, key=lambda penalty: self.weight @ compute_log_loss(held_out[penalty], self.y))
        if best != INITIAL_PENALTY:
            coefficients, _ = self._minimize_loss(coefficients, candidates[best], derivatives)
        return RidgeFit(coefficients, candidates[best], held_out[best])

    def _minimize_loss(
        self, coefficients: Array, penalties: Array, derivatives: Derivatives | None = None
    ) -> tuple[Array, Derivatives]:
        """Run Newton's method, halving any step that raises the loss. Return the optimum and its derivatives."""
        loss = self._compute_loss(coefficients, penalties)
        derivatives = derivatives or self._compute_derivatives(coefficients)
        for _ in range(MAX_ITERATIONS):
            step = _solve_step(
                derivatives.gradients.sum(axis=0), derivatives.hessians.sum(axis=0), coefficients, penalties
            )
            while (new_loss := self._compute_loss(coefficients + step, penalties)) > loss and np.abs(step).max() > 1e-6:
                step /= 2
            coefficients = coefficients + step
            derivatives = self._compute_derivatives(coefficients)
            if loss - new_loss < LOSS_TOLERANCE * loss:
                break
            loss = new_loss
        return coefficients, derivatives

    def _predict_held_out(self, coefficients: Array, derivatives: Derivatives, penalties: Array) -> Array:
        """Approximate each group's held-out fit by one Newton step from `coefficients`, which needs no refit."""
        gradient = derivatives.gradients.sum(axis=0)
        hessian = derivatives.hessians.sum(axis=0)
        log_odds = np.empty(len(self.y))
        for rows, group_gradient, group_hessian in zip(self.groups, *derivatives, strict=True):
            step = _solve_step(gradient - group_gradient, hessian - group_hessian, coefficients, penalties)
            log_odds[rows] = self._compute_log_odds(coefficients + step, rows)
        return log_odds

    def _compute_log_odds(self, coefficients: Array, rows: slice) -> Array:
        return self.offset[rows] + coefficients.astype(np.float32) @ self.design[:, rows]

    def _compute_loss(self, coefficients: Array, penalties: Array) -> float:
        log_odds = self._compute_log_odds(coefficients, slice(None))
        return float(self.weight @ compute_log_loss(log_odds, self.y) + penalties @ coefficients**2 / 2)

    def _compute_derivatives(self, coefficients: Array) -> Derivatives:
        gradients = []
        hessians = []
        for rows in self.groups:
            probability = expit(self._compute_log_odds(coefficients, rows))
            residuals = self.weight[rows] * (probability - self.y[rows])
            gradients.append(self.design[:, rows] @ residuals.astype(np.float32))
            scaled = self.design[:, rows] * np.sqrt(
                self.weight[rows] * probability * (1 - probability), dtype=np.float32
            )
            hessians.append(scaled @ scaled.T)
        return Derivatives(np.array(gradients, dtype=float), np.array(hessians, dtype=float))


def compute_log_loss(log_odds: Array, y: Array) -> Array:
    return np.logaddexp(0, log_odds) - y * log_odds


def _solve_step(gradient: Array, hessian: Array, coefficients: Array, penalties: Array) -> Array:
    return -solve(hessian + np.diag(penalties + 1e-3), gradient + penalties * coefficients, assume_a="sym")
