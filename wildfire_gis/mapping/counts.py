"""Derive expected fire counts and annual probabilities from monthly occurrence probabilities."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.spec import FeatureSpec
from wildfire_gis.models.archive import stored
from wildfire_gis.models.boosted import BOOSTED, BoostedTrees, fit_boosted
from wildfire_gis.models.calibration import PROBABILITY_EPSILON

MIN_MULTIPLE_FIRE_ROWS = 30  # with fewer, the excess is a constant
MAX_OVERLAP = 2.0
_EXCESS_MODEL_PARAMS = {**BOOSTED.defaults, "n_estimators": 30, "learning_rate": 0.25, "colsample_bytree": 1.0}


@stored("totals")
@dataclass(frozen=True)
class CountModel:
    """Converts the probability of at least one fire to an expected number of fires."""

    columns: Array = field(metadata={"key": "columns"})  # indices of the model's columns that measure clustering
    # Predicts the number of fires after the first, conditional on at least one.
    excess_model: BoostedTrees | None = field(metadata={"key": "further"})
    scale: float = field(metadata={"key": "scale"})  # multiplies the excess, to match the observed total
    # The weight of the other months' hazards relative to the largest one; 1 if months are independent.
    overlap: float | None = field(metadata={"key": "overlap"})
    density: float = field(metadata={"key": "density"})  # the region's fires per square kilometre and year

    def predict_expected_fires(self, values: Array, probability: Array) -> Array:
        """Return the expected number of fires for feature rows `values` and their occurrence `probability`."""
        if self.excess_model is None:
            return probability * (1 + self.scale)
        excess = self.excess_model.predict(_build_excess_features(values, self.columns, probability))
        return probability * (1 + self.scale * excess)


def _build_excess_features(values: Array, columns: Array, probability: Array) -> Array:
    return np.vstack([probability, values.T[columns]], dtype=np.float32).T


def _is_clustering_feature(spec: FeatureSpec) -> bool:
    is_within_cell = spec.bandwidth is not None and spec.bandwidth < 1
    return spec.statistic == "repeat" or (is_within_cell and spec.statistic in ("rate", "trend"))


def fit_excess_model(rows: Rows, fires: Array, probability: Array, seed: int) -> tuple[Array, BoostedTrees | None]:
    """Fit the number of fires after the first to `rows` with a fire. Return the columns used and the model."""
    columns = np.flatnonzero([_is_clustering_feature(spec) for spec in rows.features])
    if np.count_nonzero(fires > 1) < MIN_MULTIPLE_FIRE_ROWS:
        return columns, None
    values = _build_excess_features(rows.values, columns, probability)
    excess_rows = Rows((), values, fires - 1, rows.weight, rows.group)
    return columns, fit_boosted(excess_rows, "totals", _EXCESS_MODEL_PARAMS, seed)


def compute_annual_probability(monthly: Array, overlap: float) -> Array:
    """Combine `monthly` probabilities, [month, cell], into an annual one between their maximum and their sum."""
    hazards = -np.log1p(-np.minimum(monthly, 1 - PROBABILITY_EPSILON, dtype=float))
    max_hazard = hazards.max(axis=0)
    annual = -np.expm1(-max_hazard - overlap * (sum(hazards[1:], hazards[0]) - max_hazard))
    return np.minimum(annual, sum(monthly[1:], monthly[0]))


def fit_overlap(monthly: Array, weight: Array, burning_cell_count: float) -> float:
    """Find the overlap at which the annual probabilities sum to the mean annual number of cells with a fire."""

    def compute_residual(overlap: float) -> float:
        return weight @ compute_annual_probability(monthly, overlap) - burning_cell_count

    if compute_residual(0) >= 0:
        return 0.0
    if compute_residual(MAX_OVERLAP) <= 0:
        return MAX_OVERLAP
    return float(brentq(compute_residual, 0, MAX_OVERLAP, xtol=1e-5))
