"""The area of applicability (Meyer and Pebesma 2021): the distance from a row to the nearest training row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from wildfire_gis.arrays import Array
from wildfire_gis.models.archive import stored
from wildfire_gis.models.model import Model

REFERENCE_ROWS = 3000
MAX_PREDICTORS = 12
IMPORTANCE_ROWS = 500


@stored("applicability")
@dataclass(frozen=True)
class Applicability:
    """A dissimilarity index in importance-weighted feature space, and its threshold."""

    columns: Array = field(metadata={"key": "columns"})  # indices into the model's columns
    # Importance divided by the standard deviation, and by the mean distance between training rows.
    scale: Array = field(metadata={"key": "scale"})
    reference: Array = field(metadata={"key": "reference"})  # training rows, scaled
    threshold: float = field(metadata={"key": "threshold"})

    @classmethod
    def fit(cls, model: Model, values: Array, folds: Array, candidates: Sequence[int]) -> Self | None:
        """Fit to `values`, a representative sample of training rows, on the most important `candidates` columns.

        `folds` labels the rows that are held out together. Return None if there is one fold or no column matters.
        """
        sample = values[:: max(1, len(values) // IMPORTANCE_ROWS)]
        importance = _compute_permutation_sensitivity(model, sample, candidates)
        columns = np.argsort(-importance, kind="stable")[: min(MAX_PREDICTORS, np.count_nonzero(importance))]
        if not len(columns) or np.ptp(folds) == 0:
            return None
        scale = importance[columns] / values.std(axis=0, dtype=float)[columns]
        scale /= pdist(sample[:, columns] * scale).mean()
        reference = values[:, columns] * scale
        distances = np.concatenate(
            [KDTree(reference[folds != fold]).query(reference[folds == fold])[0] for fold in np.unique(folds)]
        )
        lower_quartile, upper_quartile = np.quantile(distances, [0.25, 0.75])
        outlier_limit = upper_quartile + 1.5 * (upper_quartile - lower_quartile)
        return cls(columns, scale, reference, float(distances[distances <= outlier_limit].max()))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.reference)

    def compute_dissimilarity(self, values: Array) -> Array:
        """Return the scaled distance from each row of `values` to the nearest reference row."""
        return self._tree.query(values[:, self.columns] * self.scale)[0]

    def find_most_dissimilar_column(self, values: Array) -> int:
        """Return the index of the model column that adds most to the dissimilarity of `values`."""
        scaled = values[:, self.columns] * self.scale
        nearest = self.reference[self._tree.query(scaled)[1]]
        return int(self.columns[np.argmax(((scaled - nearest) ** 2).sum(axis=0))])


def _compute_permutation_sensitivity(model: Model, values: Array, columns: Sequence[int]) -> Array:
    """Return the mean absolute change in prediction when each of `columns` is permuted. Other columns get 0."""
    sensitivity = np.zeros(values.shape[1])
    baseline = model.predict(values)
    for column in columns:
        shuffled = values.copy()
        shuffled[:, column] = np.random.default_rng(0).permutation(values[:, column])
        sensitivity[column] = np.abs(model.predict(shuffled) - baseline).mean()
    return sensitivity
