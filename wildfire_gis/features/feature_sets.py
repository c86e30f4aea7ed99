"""The two feature sets: the default one, and that of the spatial-lag logistic regression.

Their column names and values are part of the model.zip format, because a stored model is applied to them again.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.fire_rings import FireRingFeatures
from wildfire_gis.features.history import HistoryFeatures
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.spec import CELL_AREA, MONTH, Features, FeatureSpec
from wildfire_gis.features.targets import TARGETS
from wildfire_gis.features.tile_cells import TileCells


class HistoryProvider(Protocol):
    """A source of features derived from past fires."""

    def compute_features(self, cells: TileCells, *, excluded_years: Array | None = None) -> Features:
        """Compute the features of `cells` from the fires of all years except `excluded_years`."""

    def split_training_rows(
        self, samples: CellPeriodSamples, *, two_sided: bool
    ) -> Iterator[tuple[Array, Array | None]]:
        """Yield sets of indices into `samples`, each with the years that its history must exclude."""


class FeatureSet(Protocol):
    """The columns that a model receives, and the observations that label its training rows."""

    targets: tuple[str, ...]  # the supported values of model.target
    pools_years: bool  # whether a training label is "any fire in any year" instead of one year's outcome
    history_needs_other_years: bool  # whether a row's history comes from other years, instead of other cells

    def select_rings(self, lag: int, *, is_monthly: bool) -> Sequence[int]:
        """Return the rings over which a layer is averaged, in ascending order from 0."""

    def select_codes(self, codes: Sequence[int]) -> Sequence[int]:
        """Return the class codes that become variables."""

    def compute_variable_features(
        self, layer: str, variable: str, means: Array, rings: Sequence[int], period_count: int
    ) -> Features:
        """Derive features from one variable's ring `means`, shaped [ring, cell] or [ring, month, cell]."""

    def compute_cell_features(self, cells: TileCells, period_count: int) -> Features:
        """Compute the features that depend on neither a layer nor fires."""

    def create_history(self, observations: FireObservations, lag: int) -> HistoryProvider:
        """Create the source of the features derived from past fires."""


class DefaultFeatureSet(FeatureSet):
    """Up to three rings per layer, seasonal statistics, and kernel estimates of fire history."""

    targets = tuple(TARGETS)
    pools_years = False
    history_needs_other_years = True

    def select_rings(self, lag: int, *, is_monthly: bool) -> Sequence[int]:
        return sorted({0, lag} if is_monthly else {0, lag // 2, lag})

    def select_codes(self, codes: Sequence[int]) -> Sequence[int]:
        return codes

    def compute_variable_features(
        self, layer: str, variable: str, means: Array, rings: Sequence[int], period_count: int
    ) -> Features:
        means = _fill_empty_rings(means)
        if means.ndim == 2:
            specs = [FeatureSpec.from_layer(layer, variable, ring) for ring in rings]
            return dict(zip(specs, means, strict=True))
        statistics = _compute_seasonal_statistics(means[0], means[-1], period_count)
        return {FeatureSpec.from_layer(layer, variable, 0, name): values for name, values in statistics.items()}

    def compute_cell_features(self, cells: TileCells, period_count: int) -> Features:
        features = {CELL_AREA: cells.stack.grid.areas(cells.rows, cells.cols)}
        if period_count > 1:
            features[MONTH] = np.broadcast_to(np.arange(1.0, 13)[:, None], (12, len(cells.rows)))
        return features

    def create_history(self, observations: FireObservations, lag: int) -> HistoryProvider:
        return HistoryFeatures(observations)


class SpatialLagFeatureSet(FeatureSet):
    """Rings 1 to `lag` of each layer and of fire occurrence, with all years pooled."""

    targets = ("occurrence",)
    pools_years = True
    history_needs_other_years = False

    def select_rings(self, lag: int, *, is_monthly: bool) -> Sequence[int]:
        return range(lag + 1)

    def select_codes(self, codes: Sequence[int]) -> Sequence[int]:
        # Class fractions sum to 1, so the first class is the omitted reference level.
        return codes[1:] or codes

    def compute_variable_features(
        self, layer: str, variable: str, means: Array, rings: Sequence[int], period_count: int
    ) -> Features:
        if means.ndim == 3 and period_count == 1:
            means = _compute_annual_mean(means.swapaxes(0, 1))
        means = _fill_empty_rings(means)
        output_rings = rings[1:] or rings  # ring 0 is a feature only if lag is 0
        return {FeatureSpec.from_layer(layer, variable, ring): means[ring] for ring in output_rings}

    def compute_cell_features(self, cells: TileCells, period_count: int) -> Features:
        return {}

    def create_history(self, observations: FireObservations, lag: int) -> HistoryProvider:
        return FireRingFeatures(observations, lag)


DEFAULT_FEATURES = DefaultFeatureSet()
SPATIAL_LAG_FEATURES = SpatialLagFeatureSet()


def _compute_seasonal_statistics(monthly: Array, outer_ring: Array, period_count: int) -> dict[str, Array]:
    """Summarize a monthly layer. `monthly` and `outer_ring`, the outermost ring's mean, are [month, cell]."""
    mean = _compute_annual_mean(monthly)
    statistics = {"mean": mean, "range": np.ptp(monthly, axis=0), "contrast": mean - _compute_annual_mean(outer_ring)}
    if period_count == 1:
        return statistics | {"min": monthly.min(axis=0), "max": monthly.max(axis=0)}
    previous_quarter = (np.roll(monthly, 1, axis=0) + np.roll(monthly, 2, axis=0) + np.roll(monthly, 3, axis=0)) / 3
    return statistics | {"value": monthly, "anomaly": monthly - mean, "before": previous_quarter}


def _compute_annual_mean(monthly: Array) -> Array:
    # Sum sequentially: NumPy's summation order depends on the array's shape, and so on the tiling.
    return sum(monthly[1:], monthly[0]) / 12


def _fill_empty_rings(means: Array) -> Array:
    """Replace the mean of a ring without valid cells, as around an island, by the centre cell's value."""
    return np.where(np.isnan(means), means[:1], means)
