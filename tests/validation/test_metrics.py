"""Scores against scikit-learn, and the coverage of their intervals."""

import numpy as np
import pytest
from sklearn import metrics

from wildfire_gis.validation.metrics import (
    Predictions,
    compare_predictions,
    find_best_threshold,
    score_predictions,
    score_with_intervals,
)


def make_predictions(seed=0, rows=3000):
    random = np.random.default_rng(seed)
    probability = random.beta(1, 6, rows).round(2).clip(0.01)  # rounding makes ties
    return Predictions.from_arrays(
        1.0 * (random.random(rows) < probability), probability, random.uniform(1, 5, rows), threshold=0.25
    )


def test_classification_scores_match_sklearn():
    predictions = make_predictions()
    y = predictions.y
    predicted = predictions.predicted
    weight_option = {"sample_weight": predictions.weight}
    constant = np.full(len(y), np.average(y, weights=predictions.weight))
    expected = {
        "skill": 1 - metrics.log_loss(y, predicted, **weight_option) / metrics.log_loss(y, constant, **weight_option),
        "brier": metrics.brier_score_loss(y, predicted, **weight_option),
        "auc": metrics.roc_auc_score(y, predicted, **weight_option),
        "average_precision": metrics.average_precision_score(y, predicted, **weight_option),
        "precision": metrics.precision_score(y, predicted >= 0.25, **weight_option),
        "recall": metrics.recall_score(y, predicted >= 0.25, **weight_option),
        "f1": metrics.f1_score(y, predicted >= 0.25, **weight_option),
        "accuracy": metrics.accuracy_score(y, predicted >= 0.25, **weight_option),
        "expected_over_observed": np.average(predicted, weights=predictions.weight) / constant[0],
    }
    assert score_predictions(predictions) == pytest.approx(expected)


def test_regression_scores_match_sklearn():
    random = np.random.default_rng(0)
    mean = random.gamma(2, size=500)
    y = random.poisson(mean) * 1.0
    predictions = Predictions.from_arrays(y, mean, np.ones(500))
    assert score_predictions(predictions, "totals")["skill"] == pytest.approx(
        metrics.d2_tweedie_score(y, mean, power=1.5)
    )
    assert score_predictions(predictions, "amounts")["skill"] == pytest.approx(metrics.r2_score(y, mean))


def test_top_tenth_scores_match_known_fractions():
    predicted = np.arange(20) / 20
    fires = np.r_[1.0, np.zeros(17), 1, 2]
    ones = np.ones(20)
    scores = score_predictions(
        Predictions(1.0 * (fires > 0), predicted, predicted > 2, ones, ones, ones, fires, fires * np.r_[7, ones[1:]])
    )
    assert (scores["fires_in_top_tenth"], scores["burnt_area_in_top_tenth"]) == pytest.approx((0.75, 0.3))


def test_intervals_have_nominal_coverage():
    intervals = [score_with_intervals(make_predictions(seed, 600))["expected_over_observed"] for seed in range(40)]
    assert 34 <= sum(interval["low"] <= 1 <= interval["high"] for interval in intervals) < 40


def test_paired_difference_has_narrower_interval():
    calibrated = make_predictions()
    scores, gains = compare_predictions(
        {
            "calibrated": calibrated,
            "low": Predictions.from_arrays(calibrated.y, calibrated.predicted * 0.95, calibrated.weight),
        }
    )
    skill = scores["calibrated"]["skill"]
    assert gains["low"]["value"] == pytest.approx(skill["value"] - scores["low"]["skill"]["value"])
    assert gains["low"]["high"] - gains["low"]["low"] < (skill["high"] - skill["low"]) / 4


def test_find_best_threshold_maximizes_f1():
    predictions = make_predictions()
    thresholds = np.unique(predictions.predicted)
    f1 = [
        metrics.f1_score(predictions.y, predictions.predicted >= threshold, sample_weight=predictions.weight)
        for threshold in thresholds
    ]
    assert find_best_threshold(predictions.predicted, predictions.y, predictions.weight) == thresholds[np.argmax(f1)]
