"""The points of ranking curves, reliability diagrams and response curves."""

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.validation.metrics import Predictions, RankedPredictions

type Curve = dict[str, list[float]]
RANKING_STEPS = 60
RELIABILITY_QUANTILES = [0.02, 0.05, *np.arange(1, 10) / 10]


def compute_ranking_curve(predictions: Predictions) -> Curve:
    """Return the fraction of rows flagged, the recall and the precision at decreasing thresholds."""
    ranked = RankedPredictions(predictions)
    flagged = ranked.compute_cumulative_sums(ranked.rows.weight)
    true_positives = ranked.compute_cumulative_sums(ranked.rows.weight * ranked.rows.y)
    steps = np.linspace(0, 1, RANKING_STEPS + 1)[1:] * (1 - 1e-9)
    recall_indices = np.searchsorted(true_positives, steps * true_positives[-1])
    flagged_indices = np.searchsorted(flagged, steps * flagged[-1])
    indices = np.union1d(recall_indices, flagged_indices)
    return _build_curve(
        flagged=flagged[indices] / flagged[-1],
        recall=true_positives[indices] / true_positives[-1],
        precision=true_positives[indices] / flagged[indices],
    )


def compute_reliability_curve(predictions: Predictions) -> Curve:
    """Return the mean prediction and outcome by bin of the prediction. The low bins have the fewest expected fires."""
    predicted = predictions.predicted
    edges = _compute_bin_edges(predicted, predictions.weight * predicted, RELIABILITY_QUANTILES)
    return compute_group_means(predictions, np.digitize(predicted, edges), predicted)


def compute_response_curve(predictions: Predictions, values: Array) -> Curve:
    """Return the mean prediction and outcome by decile of one feature's `values`."""
    # Most class fractions are 0, which would otherwise be the edge of every bin.
    is_above_minimum = values != values.min()
    edges = np.zeros(1)
    if is_above_minimum.any():
        edges = _compute_bin_edges(values[is_above_minimum], predictions.weight[is_above_minimum], np.arange(10) / 10)
    return compute_group_means(predictions, np.digitize(values, edges), values)


def compute_group_means(predictions: Predictions, groups: Array, values: Array) -> Curve:
    """Return each group's total weight, and its weighted means of `values`, the prediction and the outcome."""
    group_index = np.unique(groups, return_inverse=True)[1]
    group_weight = np.bincount(group_index, predictions.weight)

    def compute_means(column: Array) -> Array:
        return np.bincount(group_index, predictions.weight * column) / group_weight

    return _build_curve(
        at=compute_means(values),
        expected=compute_means(predictions.predicted),
        observed=compute_means(predictions.y),
        weight=group_weight,
    )


def _compute_bin_edges(values: Array, weight: Array, quantiles: Array | list[float]) -> Array:
    return np.unique(np.quantile(values, quantiles, weights=weight + 1e-300, method="inverted_cdf"))


def _build_curve(**series: Array) -> Curve:
    """Convert arrays to lists with 6 significant digits, for JSON."""
    return {name: [float(f"{value:.6g}") for value in values] for name, values in series.items()}
