"""Dimensionality reduction: PCA, LDA or kernel PCA of the standardized columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.linear import Linear, Scaling
from wildfire_gis.models.settings import REDUCTION_METHODS

MAX_LANDMARKS = 600  # rows that kernel PCA is fitted to; every prediction measures its distance to each


@stored("reduction")
@dataclass(frozen=True)
class Reduction:
    """A fitted projection of columns onto components."""

    scaling: Scaling = field(metadata={"key": "scaling"})
    projection: Linear = field(metadata={"key": "projection"})
    # Each possible component's fraction of the variance, largest first.
    explained: Array = field(metadata={"key": "explained"})
    # Maps a row and its squared norm to -gamma times its squared distance from each landmark.
    kernel: Linear | None = field(default=None, metadata={"key": "kernel"})

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the components."""
        return tuple(f"component_{number + 1}" for number in range(len(self.projection.offset)))

    def __call__(self, values: Array) -> Array:
        """Return the components of each row of `values`."""
        values = self.scaling(values)
        return self.projection(_compute_rbf_kernel(self.kernel, values) if self.kernel else values)


def _compute_rbf_kernel(kernel: Linear, values: Array) -> Array:
    squared_norms = Linear(np.ones((values.shape[1], 1)), np.zeros(1))(values**2)
    return np.exp(kernel(np.hstack([values, squared_norms])))


def fit_reduction(reduce: Mapping[str, Any], rows: Rows, task: Task, seed: int) -> Reduction:
    """Fit the dimensionality reduction that `reduce`, the value of model.reduce, describes."""
    from sklearn.decomposition import PCA, KernelPCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    options = {**REDUCTION_METHODS[reduce["method"]], **reduce}
    scaling = Scaling.fit(rows.values)
    values = scaling(rows.values).astype(float)
    kernel = None
    if options["method"] == "lda":
        if task != "classes":
            raise InputError("LDA separates classes, and this target is an amount. Use 'pca' or 'kernel-pca'.")
        axes = LinearDiscriminantAnalysis().fit(values, rows.y).scalings_
        variances = np.ones(axes.shape[1])
    elif options["method"] == "pca":
        pca = PCA(svd_solver="covariance_eigh").fit(values)
        axes = pca.components_.T
        variances = pca.explained_variance_
    else:
        landmarks = values[np.sort(np.random.default_rng(seed).permutation(len(values))[:MAX_LANDMARKS])]
        gamma = options["gamma"] or 1 / values.shape[1]
        kernel = Linear(
            matrix=gamma * np.vstack([2 * landmarks.T, -np.ones(len(landmarks))]),
            offset=-gamma * (landmarks**2).sum(axis=1),
        )
        pca = KernelPCA(kernel="rbf", gamma=gamma, eigen_solver="dense").fit(landmarks)
        variances = pca.eigenvalues_
        axes = pca.eigenvectors_ / np.sqrt(variances)
        # Centring the axes once is equivalent to centring every row's kernel values at prediction.
        axes = axes - axes.mean(axis=0)
        values = _compute_rbf_kernel(kernel, landmarks)
    if not variances.sum() > 0:
        raise InputError(f"{options['method']!r} finds no component in these columns. Remove model.reduce.")
    explained = variances / variances.sum()
    component_count = options.get("components", 1)
    if component_count < 1:  # a fraction of the variance
        component_count = np.searchsorted(explained.cumsum(), component_count) + 1
    axes = axes[:, :component_count]
    return Reduction(scaling, Linear(axes, -values.mean(axis=0) @ axes), explained, kernel)
