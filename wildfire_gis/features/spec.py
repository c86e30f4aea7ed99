"""FeatureSpec: the source and role of a model column, so that no code parses them from its name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features import MAX_LAG

HISTORY_LAYER = "history"  # the reserved layer name of all features derived from past fires

type Features = dict[FeatureSpec, Array]  # each array is [cell] or [period, cell]


@dataclass(frozen=True)
class FeatureSpec:
    """Description of one model column."""

    name: str
    layer: str  # the stack layer, HISTORY_LAYER, or `name` for a column without a layer
    ring: int | None = None
    statistic: str = "value"
    monotonic: bool = False  # whether a linear term in this feature must have a non-negative coefficient
    variable: str | None = None  # the layer's class or band, such as "landcover_52"
    bandwidth: float | None = None  # the sigma of a history kernel, in cells

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Describe a column that has no layer, such as the month or a table's column."""
        return cls(name, name)

    @classmethod
    def from_layer(cls, layer: str, variable: str, ring: int, statistic: str = "value") -> Self:
        """Describe a ring mean of one variable of a layer, or a seasonal statistic of it.

        >>> FeatureSpec.from_layer("tavg", "tavg", 0, "range").name
        'tavg_L0_range'
        """
        suffix = "" if statistic == "value" else f"_{statistic}"
        return cls(f"{variable}_L{ring}{suffix}", layer, ring, statistic, variable=variable)

    @classmethod
    def from_history(cls, statistic: str, bandwidth: float) -> Self:
        """Describe a kernel estimate from past fires."""
        name = f"history_{statistic}_{bandwidth:g}"
        return cls(name, HISTORY_LAYER, statistic=statistic, monotonic=True, bandwidth=bandwidth)

    @classmethod
    def from_fire_ring(cls, ring: int) -> Self:
        """Describe the fraction of a ring's cells that had a fire."""
        return cls(f"fires_L{ring}", HISTORY_LAYER, ring)

    @property
    def is_history(self) -> bool:
        return self.layer == HISTORY_LAYER

    @property
    def is_local_value(self) -> bool:
        """Whether this is a layer's value in or next to the cell, in the layer's units."""
        return self.variable is not None and self.ring in (0, 1) and self.statistic in ("value", "mean")

    def is_selected(self, selection: Iterable[str] | None) -> bool:
        """Return whether `selection` (model.columns) names this feature or its layer. None selects all."""
        return selection is None or self.name in selection or self.layer in selection


CELL_AREA = FeatureSpec.from_name("cell_area")
MONTH = FeatureSpec.from_name("month")
REGION_FRACTION = FeatureSpec.from_name("region_share")

# Every name that a history feature can have, on any grid and with any model.
HISTORY_NAMES = frozenset(
    [FeatureSpec.from_fire_ring(ring).name for ring in range(1, MAX_LAG + 1)]
    + [
        FeatureSpec.from_history(statistic, bandwidth).name
        for statistic in ("rate", "trend", "lately", "repeat", "season", "around")
        for bandwidth in (0, *(2.0**power for power in range(-1, 13)))
    ]
)


def index_by_name(features: Mapping[FeatureSpec, Array]) -> dict[str, Array]:
    """Key `features` by column name. Raise InputError if two layers produce the same name."""
    layers: dict[str, str] = {}
    for spec in features:
        other = layers.setdefault(spec.name, spec.layer)
        if other != spec.layer:
            raise InputError(
                f"The layers {other!r} and {spec.layer!r} both produce the column {spec.name!r}. Rename one of them."
            )
    return {spec.name: values for spec, values in features.items()}
