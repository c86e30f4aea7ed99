"""The coefficients of a fitted logistic regression, with cluster-robust standard errors and variance inflation."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wildfire_gis.arrays import Array
from wildfire_gis.models.archive import stored

INTERCEPT = "(intercept)"
CONFIDENCE_LEVEL = 0.95
HIGH_VIF = 10  # the customary limit, at which a standard error is about three times that of an uncorrelated feature
MAX_FINITE_VIF = 1e10  # above it, a feature is a linear combination of the others to within float32 rounding


@stored("coefficient-table")
@dataclass(frozen=True)
class CoefficientTable:
    """One element per coefficient, the intercept first. Each applies to `(transformed feature - mean) / scale`."""

    features: tuple[str, ...] = field(metadata={"key": "features"})
    class_names: tuple[str, ...] = field(metadata={"key": "class_names"})  # "" for a feature that is no class
    coefficients: Array = field(metadata={"key": "coefficients"})
    std_errors: Array = field(metadata={"key": "std_errors"})
    vif: Array = field(metadata={"key": "vif"})
    means: Array = field(metadata={"key": "means"})
    scales: Array = field(metadata={"key": "scales"})
    powers: Array = field(metadata={"key": "powers"})  # the Yeo-Johnson parameter; 1 is the identity
    row_count: int = field(metadata={"key": "rows"})
    cluster_count: int = field(metadata={"key": "clusters"})
    notes: tuple[str, ...] = field(metadata={"key": "notes"})  # the outcome, the sample and the clusters

    def to_frame(self) -> pd.DataFrame:
        """Return the table of coefficients.csv, indexed by feature. The interval is that of the odds ratio."""
        margin = stdtrit(self.cluster_count - 1, (1 + CONFIDENCE_LEVEL) / 2) * self.std_errors
        with np.errstate(over="ignore"):
            columns = {
                "coefficient": self.coefficients,
                "std_error": self.std_errors,
                "odds_ratio": np.exp(self.coefficients),
                "ci_low": np.exp(self.coefficients - margin),
                "ci_high": np.exp(self.coefficients + margin),
                "vif": self.vif,
                "class_name": self.class_names,
                "mean": self.means,
                "scale": self.scales,
                "yeo_johnson_lambda": self.powers,
            }
        frame = pd.DataFrame(columns, pd.Index(self.features, name="feature"))
        frame.attrs = {"rows": self.row_count, "clusters": self.cluster_count, "notes": self.list_notes()}
        return frame

    def list_notes(self) -> list[str]:
        """Return the sentences that the table needs to be read correctly, with any warning about collinearity last."""
        is_collinear = self.vif > HIGH_VIF
        if not is_collinear.any():
            return list(self.notes)
        worst = int(np.nanargmax(self.vif))
        largest = "infinite" if np.isinf(self.vif[worst]) else f"{self.vif[worst]:,.0f}"
        warning = (
            f"Warning: {np.count_nonzero(is_collinear)} of {len(self.features) - 1} features have a variance inflation "
            f"factor (vif) above {HIGH_VIF}; the largest is {largest}, for {self.features[worst]}. Each is nearly a "
            "combination of the others, so do not interpret its size or sign alone. To interpret them, fit fewer "
            "features with model.columns, or fewer rings with features.lag."
        )
        return [*self.notes, warning]

    def describe(self) -> str:
        """Format the table and its notes as text."""
        frame = self.to_frame().drop(columns="mean").rename(columns={"yeo_johnson_lambda": "lambda"})
        class_names = frame.pop("class_name")
        if any(self.class_names):
            frame["class_name"] = class_names
        table = frame.rename_axis(None).to_string(float_format=_format_number, na_rep="")
        heading = "Coefficients in log odds per `scale` of each feature, with 95% intervals of the odds ratio"
        return "\n".join([heading, *(line.rstrip() for line in table.splitlines()), *self.list_notes()])


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"


def compute_clustered_errors(
    design: Array, residuals: Array, curvatures: Array, clusters: Array, penalties: Array
) -> Array:
    """Return the sandwich standard errors of a penalized likelihood, with the CR1 small-sample correction.

    `residuals` and `curvatures` are the first derivative of each row's log likelihood with respect to its margin,
    and the negative of the second. `penalties` is the diagonal of the penalty's Hessian.
    """
    row_count, coefficient_count = design.shape
    scores = design * residuals[:, None]
    # At the optimum the scores sum to the penalty's gradient instead of 0, which is no sampling variation.
    cluster_scores = pd.DataFrame(scores - scores.mean(axis=0)).groupby(clusters).sum().to_numpy()
    cluster_count = len(cluster_scores)
    if cluster_count < 2 or row_count <= coefficient_count:
        return np.full(coefficient_count, np.nan)
    hessian = (design.T * curvatures) @ design + np.diag(penalties)
    influence = cluster_scores @ np.linalg.pinv(hessian, hermitian=True)
    correction = cluster_count / (cluster_count - 1) * (row_count - 1) / (row_count - coefficient_count)
    return np.sqrt(correction * (influence**2).sum(axis=0))


def compute_variance_inflation(values: Array) -> Array:
    """Return 1 / (1 - R²) of the regression of each column of `values` on the others. No column may be constant."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(values, rowvar=False)))
    vif = eigenvectors**2 @ (1 / np.maximum(eigenvalues, 1e-15))
    return np.where(vif > MAX_FINITE_VIF, np.inf, vif)
