"""Scores of predictions against outcomes, with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.targets import Task

BOOTSTRAP_REPLICATES = 200
MAX_BOOTSTRAP_ROWS = 15_000  # per class; subsampling to this size barely widens an interval
UNBOUNDED_SCORES = {"skill", "expected_over_observed", "mae", "rmse"}  # the others are in [0, 1]
type Scores = dict[str, float]
type Interval = dict[str, float | None]  # with the keys "value", "low" and "high"
type Intervals = dict[str, Interval]


@dataclass(frozen=True)
class Predictions:
    """Predictions for test rows, with the observed outcomes."""

    y: Array
    predicted: Array
    predicted_positive: Array  # whether the prediction reached a threshold chosen on training rows
    weight: Array
    block: Array  # the bootstrap resamples whole blocks and whole years
    year: Array
    fires: Array  # all zero where not applicable, as for a table
    hectares: Array

    def __getitem__(self, rows: Array) -> Predictions:
        return Predictions(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def from_arrays(cls, y: Array, predicted: Array, weight: Array, *, threshold: float = 0.5) -> Predictions:
        """Build predictions for rows without a location or a time. Each row is a bootstrap block."""
        zeros = np.zeros(len(y))
        return cls(y, predicted, predicted >= threshold, weight, np.arange(len(y)), zeros, zeros, zeros)

    @classmethod
    def concatenate(cls, parts: Sequence[Predictions]) -> Predictions:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class RankedPredictions:
    """Predictions sorted once in descending order, so that they can be scored under many weightings."""

    def __init__(self, predictions: Predictions) -> None:
        self.rows = predictions[np.argsort(-predictions.predicted, kind="stable")]
        self.predicted = self.rows.predicted.astype(float)
        self.tie_starts = np.flatnonzero(np.diff(self.predicted, prepend=np.inf))  # of each run of equal values
        clipped = self.predicted.clip(1e-7, 1 - 1e-7)
        self.log_loss = -np.where(self.rows.y > 0, np.log(clipped), np.log1p(-clipped))

    def compute_cumulative_sums(self, values: Array) -> Array:
        """Return the cumulative sum of `values` at each distinct prediction."""
        return np.cumsum(np.add.reduceat(values, self.tie_starts))

    def compute_scores(self, task: Task, weight: Array) -> Scores:
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = weight / weight.sum()
            cumulative_weight = self.compute_cumulative_sums(weight)
            if task == "classes":
                scores = self._score_classification(weight, cumulative_weight)
            else:
                scores = self._score_regression(weight, task)
            scores["expected_over_observed"] = weight @ self.predicted / (weight @ self.rows.y)
            for name, amount in (("fires", self.rows.fires), ("burnt_area", self.rows.hectares)):
                if amount.any():
                    cumulative_amount = np.r_[0, self.compute_cumulative_sums(weight * amount)]
                    top_tenth_amount = np.interp(0.1, np.r_[0, cumulative_weight], cumulative_amount)
                    scores[f"{name}_in_top_tenth"] = top_tenth_amount / cumulative_amount[-1]
        return scores

    def _score_classification(self, weight: Array, cumulative_weight: Array) -> Scores:
        y = self.rows.y
        predicted_positive = self.rows.predicted_positive
        cumulative_positives = self.compute_cumulative_sums(weight * y)
        base_rate = cumulative_positives[-1]
        # The weight of each class at each distinct prediction.
        positives = np.diff(cumulative_positives, prepend=0)
        negatives = np.diff(cumulative_weight - cumulative_positives, prepend=0)
        true_positives = (weight * y) @ predicted_positive
        constant_log_likelihood = base_rate * np.log(base_rate) + (1 - base_rate) * np.log1p(-base_rate)
        return {
            "skill": 1 + weight @ self.log_loss / constant_log_likelihood,
            "brier": weight @ (self.predicted - y) ** 2,
            "auc": negatives @ (cumulative_positives - positives / 2) / (base_rate * (1 - base_rate)),
            "average_precision": positives @ (cumulative_positives / np.maximum(cumulative_weight, 1e-300)) / base_rate,
            "precision": true_positives / (weight @ predicted_positive),
            "recall": true_positives / base_rate,
            "f1": 2 * true_positives / (weight @ predicted_positive + base_rate),
            "accuracy": weight @ (predicted_positive == (y > 0)),
        }

    def _score_regression(self, weight: Array, task: Task) -> Scores:
        y = self.rows.y
        compute_loss = _compute_tweedie_deviance if task == "totals" else _compute_squared_error
        return {
            "skill": 1 - weight @ compute_loss(y, self.predicted) / (weight @ compute_loss(y, weight @ y)),
            "mae": weight @ np.abs(y - self.predicted),
            "rmse": np.sqrt(weight @ _compute_squared_error(y, self.predicted)),
        }


def _compute_squared_error(y: Array, predicted: Array) -> Array:
    return (y - predicted) ** 2


def _compute_tweedie_deviance(y: Array, predicted: Array) -> Array:
    """Return the unit deviance at power 1.5 (targets.TWEEDIE_POWER), where it has this closed form."""
    root = np.sqrt(np.maximum(predicted, 1e-9))
    return 4 * (np.sqrt(y) - root) ** 2 / root


def score_predictions(predictions: Predictions, task: Task = "classes") -> Scores:
    """Return every score. Skill is 1 - loss / (the loss of predicting the test rows' mean)."""
    ranked = RankedPredictions(predictions)
    return ranked.compute_scores(task, ranked.rows.weight)


def score_with_intervals(predictions: Predictions, task: Task = "classes", *, seed: int = 0) -> Intervals:
    """Return every score with a 95% interval, from a bootstrap over blocks and years."""
    intervals, _ = compare_predictions({"model": predictions}, task, seed=seed)
    return intervals["model"]


def compare_predictions(
    predictions_by_model: Mapping[str, Predictions], task: Task = "classes", *, seed: int = 0
) -> tuple[dict[str, Intervals], Intervals]:
    """Return each model's scores on the same rows, and the first model's skill minus that of each other model.

    The bootstrap is paired, so the interval of a difference is much narrower than that of either score.
    """
    scores = {}
    deviations = {}
    intervals = {}
    for model, predictions in predictions_by_model.items():
        scores[model] = score_predictions(predictions, task)
        deviations[model] = _compute_bootstrap_deviations(predictions, task, seed)
        intervals[model] = {
            name: _build_interval(
                value, deviations[model].get(name, np.empty(0)), is_fraction=name not in UNBOUNDED_SCORES
            )
            for name, value in scores[model].items()
        }
    first, *others = predictions_by_model
    skill_differences = {
        model: _build_interval(
            scores[first]["skill"] - scores[model]["skill"], deviations[first]["skill"] - deviations[model]["skill"]
        )
        for model in others
    }
    return intervals, skill_differences


def _compute_bootstrap_deviations(predictions: Predictions, task: Task, seed: int) -> dict[str, Array]:
    """Return, for each score, its value in each bootstrap replicate minus its point estimate."""
    random = np.random.default_rng(seed)
    class_index = (predictions.y > 0).astype(int)
    inclusion_probability = np.minimum(1, MAX_BOOTSTRAP_ROWS / np.bincount(class_index)[class_index])
    is_included = random.random(len(inclusion_probability)) < inclusion_probability
    ranked = RankedPredictions(replace(predictions, weight=predictions.weight / inclusion_probability)[is_included])
    groupings = [np.unique(ids, return_inverse=True)[1] for ids in (ranked.rows.block, ranked.rows.year)]

    def score_replicate() -> Scores:
        weight = ranked.rows.weight.copy()
        for group_index in groupings:
            group_count = group_index.max() + 1
            draw_counts = np.bincount(random.integers(group_count, size=group_count), minlength=group_count)
            weight *= draw_counts[group_index]
        return ranked.compute_scores(task, weight)

    replicates = [score_replicate() for _ in range(BOOTSTRAP_REPLICATES)]
    with np.errstate(invalid="ignore"):
        estimates = ranked.compute_scores(task, ranked.rows.weight)
        return {name: np.array([scores[name] for scores in replicates]) - value for name, value in estimates.items()}


def _build_interval(value: float, deviations: Array, *, is_fraction: bool = False) -> Interval:
    deviations = deviations[np.isfinite(deviations)]
    bounds = value + np.quantile(deviations, [0.025, 0.975]) if len(deviations) else np.full(2, np.nan)
    if is_fraction:
        bounds = bounds.clip(0, 1)
    interval = {"value": value, "low": np.minimum(bounds[0], value), "high": np.maximum(bounds[1], value)}
    return {key: float(number) if np.isfinite(number) else None for key, number in interval.items()}


def find_best_threshold(predicted: Array, y: Array, weight: Array) -> float:
    """Return the threshold for which `predicted >= threshold` has the highest F1. `y` may be fractional."""
    negated_thresholds, threshold_index = np.unique(-predicted, return_inverse=True)
    true_positives = np.bincount(threshold_index, weight * y.clip(0, 1)).cumsum()
    predicted_positives = np.bincount(threshold_index, weight).cumsum()
    half_f1 = true_positives / (predicted_positives + true_positives[-1])
    return float(-negated_thresholds[np.argmax(half_f1)])
