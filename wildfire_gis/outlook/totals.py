"""The distribution of a zone's monthly fire count. Cells share their weather, so it is far wider than Poisson."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaln

from wildfire_gis.arrays import Array
from wildfire_gis.models.archive import stored

MIN_MEAN = 1e-6
LOG_PARAMETER_BOUNDS = (math.log(1e-4), math.log(100))


class BlockCounts(NamedTuple):
    """Held-out forecasts and observed counts for the training months, in blocks of one size."""

    area_km2: float
    expected: Array
    observed: Array


@stored("outlook-dispersion")
@dataclass(frozen=True)
class Dispersion:
    """A negative binomial with variance `mean * (1 + linear + quadratic * mean)`, by the area of the zone."""

    areas_km2: Array = field(metadata={"key": "areas_km2"})  # ascending
    linear: Array = field(metadata={"key": "linear"})  # from fires that start together
    quadratic: Array = field(metadata={"key": "quadratic"})  # from the error in the zone's rate

    @classmethod
    def fit(cls, levels: Sequence[BlockCounts]) -> Self:
        """Fit both terms by maximum likelihood at each block size."""
        ordered = sorted(levels, key=lambda level: level.area_km2)
        linear, quadratic = np.array([_fit_parameters(level) for level in ordered]).T
        return cls(np.array([level.area_km2 for level in ordered]), linear, quadratic)

    def compute_quantiles(self, levels: Sequence[float], mean: Array, area_km2: Array) -> Array:
        """Return the quantiles of the count, as [level, ...]. `mean` and `area_km2` broadcast."""
        from scipy.stats import nbinom

        size, success_probability = self._get_parameters(mean, area_km2)
        return np.array([nbinom.ppf(level, size, success_probability) for level in levels])

    def compute_exceedance(self, threshold: Array, mean: Array, area_km2: Array) -> Array:
        """Return the probability that the count is above `threshold`."""
        size, success_probability = self._get_parameters(mean, area_km2)
        return 1 - betainc(size, np.floor(threshold) + 1, success_probability)

    def _get_parameters(self, mean: Array, area_km2: Array) -> tuple[Array, Array]:
        log_area = np.log(np.maximum(area_km2, 1e-9))
        linear = np.interp(log_area, np.log(self.areas_km2), self.linear)
        quadratic = np.interp(log_area, np.log(self.areas_km2), self.quadratic)
        return _convert_parameters(mean, linear, quadratic)


def _convert_parameters(mean: Array, linear: Array, quadratic: Array) -> tuple[Array, Array]:
    """Return SciPy's `n` and `p`."""
    mean = np.maximum(mean, MIN_MEAN)
    excess = linear + quadratic * mean
    return mean / excess, 1 / (1 + excess)


def _fit_parameters(counts: BlockCounts) -> Array:
    def compute_loss(log_parameters: Array) -> float:
        size, success_probability = _convert_parameters(counts.expected, *np.exp(log_parameters))
        log_likelihood = (
            size * np.log(success_probability)
            + counts.observed * np.log1p(-success_probability)
            - betaln(size, counts.observed + 1)
            - np.log(size + counts.observed)
        )
        return float(-log_likelihood.mean())

    return np.exp(minimize(compute_loss, np.log([0.3, 0.3]), method="L-BFGS-B", bounds=[LOG_PARAMETER_BOUNDS] * 2).x)
