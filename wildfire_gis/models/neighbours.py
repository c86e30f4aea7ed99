"""Nearest neighbours: predict the mean outcome of the closest training rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.learner import Learner
from wildfire_gis.models.linear import Scaling


@stored("neighbours")
@dataclass(frozen=True)
class Neighbours:
    """A fitted k-nearest-neighbours model."""

    columns: Array = field(metadata={"key": "columns"})  # indices into the model's columns
    scaling: Scaling = field(metadata={"key": "scaling"})
    reference: Array = field(metadata={"key": "reference"})  # training rows, scaled
    y: Array = field(metadata={"key": "y"})
    neighbour_count: int = field(metadata={"key": "count"})

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.reference, leafsize=32)

    def predict(self, values: Array) -> Array:
        """Return the mean outcome of each row's nearest training rows."""
        nearest = self._tree.query(self.scaling(values[:, self.columns]), self.neighbour_count)[1]
        return self.y[nearest.reshape(len(values), self.neighbour_count)].mean(axis=1)


def fit_neighbours(rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Neighbours:
    """Store the standardized training rows, in the `params["predictors"]` most informative columns."""
    columns = _select_informative_columns(rows, params["predictors"])
    # The search breaks ties by index, and the rows may be sorted by their outcome.
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    values = rows.values[:, columns]
    scaling = Scaling.fit(values)
    return Neighbours(columns, scaling, scaling(values), rows.y, min(params["n_neighbors"], len(rows)))


def _select_informative_columns(rows: Rows, max_columns: int) -> Array:
    """Select up to `max_columns` columns by orthogonal matching pursuit.

    In many dimensions all rows are nearly equidistant, so distances are measured in a few.
    """
    from sklearn.linear_model import orthogonal_mp

    if len(rows.columns) <= max_columns:
        return np.arange(len(rows.columns))
    values = Scaling.fit(rows.values)(rows.values) / np.sqrt(len(rows))
    with warnings.catch_warnings(action="ignore"):  # it stops early if the other columns add nothing
        slopes = orthogonal_mp(values, (rows.y - rows.y.mean()) / rows.y.std(), n_nonzero_coefs=max_columns)
    return np.flatnonzero(slopes) if slopes.any() else np.arange(max_columns)


KNN = Learner(fit_neighbours, defaults={"n_neighbors": 40, "predictors": 5}, most_rows=12_000)
