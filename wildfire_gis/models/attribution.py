"""Shapley values: additive splits of a prediction among its columns."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.models.boosted import BoostedTrees
from wildfire_gis.models.forest import Forest

MIN_COVER = 1e-12

# For each column that a path splits on: the fraction of the cover that follows the path, and the rows that do.
type PathConditions = Mapping[int, tuple[float, Array]]


def compute_tree_shap(forest: Forest, values: Array) -> Array:
    """Return the path-dependent TreeSHAP values (Lundberg et al. 2020) of `values`, as [row, column].

    They are XGBoost's `pred_contribs` without its last column, the bias. `forest` must have node covers.
    """
    by_column = np.ascontiguousarray(values.T, dtype=np.float32)
    contributions = np.zeros(by_column.shape)
    for leaf_value, conditions in _iter_leaf_paths(forest, by_column):
        if not conditions:
            continue
        cover_fractions = np.array([fraction for fraction, _ in conditions.values()])[:, None]
        differences = np.array([is_followed for _, is_followed in conditions.values()]) - cover_fractions
        # A leaf's Shapley value is the integral of its multilinear extension's gradient along the diagonal.
        # That is a polynomial, so Gauss-Legendre quadrature is exact.
        points, weights = _compute_quadrature((len(conditions) + 1) // 2)
        factors = cover_fractions + points * differences
        integrals = (weights * factors.prod(axis=1, keepdims=True) / factors).sum(axis=0)
        contributions[list(conditions)] += leaf_value * differences * integrals
    return contributions.T


@cache
def _compute_quadrature(point_count: int) -> tuple[Array, Array]:
    """Return the Gauss-Legendre points and weights on [0, 1], each shaped [point, 1, 1]."""
    points, weights = np.polynomial.legendre.leggauss(point_count)
    return (points[:, None, None] + 1) / 2, weights[:, None, None] / 2


def _iter_leaf_paths(forest: Forest, by_column: Array) -> Iterator[tuple[float, PathConditions]]:
    """Yield the value of every leaf, with the conditions on the path from its root."""
    assert forest.cover is not None
    cover = np.maximum(forest.cover, MIN_COVER, dtype=float)
    pending: list[tuple[int, PathConditions]] = [(root, {}) for root in forest.roots]
    while pending:
        node, conditions = pending.pop()
        left, right = forest.children[node]
        if left == node:
            yield float(forest.leaf[node]), conditions
            continue
        column = int(forest.column[node])
        fraction, is_followed = conditions.get(column, (1.0, np.array(True)))
        goes_left = by_column[column] <= forest.threshold[node]
        for child, goes_to_child in ((left, goes_left), (right, ~goes_left)):
            condition = (fraction * cover[child] / cover[node], is_followed & goes_to_child)
            pending.append((child, {**conditions, column: condition}))


def compute_boosted_contributions(model: BoostedTrees, row: Array, background: Array) -> Array:
    """Split the margin of `row`, less the mean margin of the `background` rows, among the columns."""
    values = np.vstack([row, background])
    contributions = compute_tree_shap(model.forest, values)
    if model.linear:
        contributions += model.linear.compute_terms(values)
    return contributions[0] - contributions[1:].mean(axis=0)


def estimate_shapley_values(predict: Callable[[Array], Array], row: Array, background: Array, groups: Array) -> Array:
    """Split `predict(row)`, less the mean prediction of `background`, among groups of columns.

    `groups` holds each column's group index. Each background row is changed to `row` one group at a time, in its
    own random order (Štrumbelj and Kononenko 2014), so the values sum to the difference despite their sampling error.
    """
    group_count = groups.max() + 1
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(group_count), (len(background), 1)), axis=1)
    values = background.copy()
    previous = predict(values)
    totals = np.zeros(group_count)
    for changed_groups in orders.T:
        np.copyto(values, row, where=groups == changed_groups[:, None])
        current = predict(values)
        totals += np.bincount(changed_groups, current - previous, minlength=group_count)
        previous = current
    return totals / len(background)
