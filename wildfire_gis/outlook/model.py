"""The fitted outlook: one regression for each lead, with and without recent fires."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.models.archive import stored
from wildfire_gis.models.linear import Linear
from wildfire_gis.outlook.context import Context
from wildfire_gis.outlook.totals import Dispersion

FIRE_CONTEXT_SIZE = 2  # the effect of recent fires depends on the first two context variables: 1 and the offset


@stored("outlook-lead")
@dataclass(frozen=True)
class LeadModel:
    """The regression for one lead. Each feature's slope is linear in the context."""

    lead: int = field(metadata={"key": "lead"})
    uses_recent_fires: bool = field(metadata={"key": "uses_recent_fires"})
    intercept: float = field(metadata={"key": "intercept"})
    weather_slopes: Array = field(metadata={"key": "weather_slopes"})  # [anomaly, context variable]
    fire_slopes: Array = field(metadata={"key": "fire_slopes"})  # [activity ratio, context variable]
    # Expected fires are the normal times `count_scale * rate_ratio ** count_exponent`.
    count_scale: float = field(metadata={"key": "count_scale"})
    count_exponent: float = field(metadata={"key": "count_exponent"})
    dispersion: Dispersion = field(metadata={"key": "dispersion"})
    # The cross-validated gain in log-loss skill over the long-run map, and its one-sided 95% lower bound.
    skill_gain: float = field(metadata={"key": "skill_gain"})
    skill_gain_low: float = field(metadata={"key": "skill_gain_low"})

    @property
    def has_skill(self) -> bool:
        return self.skill_gain_low > 0

    def compute_weather_terms(self, anomalies: Array, context: Array) -> Array:
        """Return each anomaly's contribution to the log odds, as [anomaly, cell]."""
        return _compute_terms(anomalies, context, self.weather_slopes)

    def compute_fire_terms(self, log_ratios: Array, context: Array) -> Array:
        """Return each activity ratio's contribution to the log odds, as [ratio, cell]."""
        return _compute_terms(log_ratios, context[:FIRE_CONTEXT_SIZE], self.fire_slopes)


@stored("outlook")
@dataclass(frozen=True)
class OutlookModel:
    """What an outlook needs beside the long-run model."""

    weather_units: Mapping[str, str] = field(metadata={"key": "weather_units"})  # by series name, in feature order
    normal_months: tuple[int, int] = field(metadata={"key": "normal_months"})  # the first and last of the normals
    bandwidths: tuple[float, ...] = field(metadata={"key": "bandwidths"})  # of recent fires, in cells
    # Added to each year group's log odds, so that its map has the long-run map's total.
    group_shifts: Array = field(metadata={"key": "group_shifts"})
    context: Context = field(metadata={"key": "context"})
    leads: tuple[LeadModel, ...] = field(metadata={"key": "leads"})

    @property
    def max_lead(self) -> int:
        return max(model.lead for model in self.leads)

    def find_lead(self, lead: int, *, uses_recent_fires: bool) -> LeadModel | None:
        """Return the regression for `lead`, or None if it was not fitted."""
        matches = (model for model in self.leads if (model.lead, model.uses_recent_fires) == (lead, uses_recent_fires))
        return next(matches, None)


def get_fire_cutoff[T: (int, Array)](months: T, lead: int) -> T:
    """Return the last month whose fires are known. A month's own fires are the outcome, even at lead 0."""
    return months - max(lead, 1)


def compute_rate_ratio(log_odds: Array, offset: Array) -> Array:
    """Return the ratio of the Poisson rates that give these two log odds of at least one fire."""
    return np.logaddexp(0, log_odds) / np.logaddexp(0, offset)


def _compute_terms(features: Array, context: Array, slopes: Array) -> Array:
    # Linear, unlike BLAS, gives a cell the same result in any tile.
    return features * Linear(slopes.T, np.zeros(len(slopes)))(context.T).T
