"""The change in a map's regional total from a baseline to other layers.

This module imports only the standard library, so that any layer can read a scenario from a map's provenance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

LONG_RUN_NOTE = (
    "This compares two long-run averages, as of two climates whose vegetation has had decades to adjust. "
    "It is not a forecast for a dry or hot year, which can have the opposite effect: for that, use `outlook`."
)
_QUANTITY_LABELS = {
    "expected_fires": "Expected fires",
    "burned_area": "Expected area burnt",
    "large_fire": "Chance that a fire grows large",
}


@dataclass(frozen=True)
class Scenario:
    """The regional total of one model under a baseline and under other layers, over the cells that both have.

    Attributes
    ----------
    quantity : {"expected_fires", "burned_area", "large_fire"}
        The map that is summed. "large_fire" is a conditional probability, so it is averaged.
    units : str
        The units of `before` and `after`.
    before, after : float
        The value under the baseline, and under the other layers.
    percent_change : float or None
        The change as a percentage of `before`. None if `before` is 0.
    changed_layers : sequence of str
        The layers whose values differ from the baseline's.
    note : str
        How to interpret the change.
    """

    quantity: str
    units: str
    before: float
    after: float
    percent_change: float | None
    changed_layers: Sequence[str]
    note: str = LONG_RUN_NOTE

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> Self | None:
        """Read the scenario from a map's provenance. Return None if the map has no baseline."""
        return cls(**provenance["scenario"]) if "scenario" in provenance else None

    def describe(self) -> str:
        """Return the totals and the change as one line.

        >>> Scenario("expected_fires", "fires a year", 1200.0, 1380.0, 15.0, ["tmax"]).describe()
        'Expected fires: 1,200 before, 1,380 after (fires a year), a change of +15.0%. Changed layers: tmax.'
        """
        totals = f"{_format_total(self.before)} before, {_format_total(self.after)} after ({self.units})"
        change = "" if self.percent_change is None else f", a change of {self.percent_change:+.1f}%"
        layers = ", ".join(self.changed_layers) or "none"
        return f"{_QUANTITY_LABELS[self.quantity]}: {totals}{change}. Changed layers: {layers}."


def _format_total(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
