"""The stored description of the columns that a model derives from a stack's layers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.features.feature_sets import DEFAULT_FEATURES, SPATIAL_LAG_FEATURES, FeatureSet
from wildfire_gis.features.rings import check_lag
from wildfire_gis.features.spec import REGION_FRACTION, Features
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.readers.rasters.units import Conversion, find_conversion
from wildfire_gis.time_axis import MEAN_MONTH_DAYS


@dataclass(frozen=True)
class FeatureConfig:
    """Everything needed to compute a model's columns again, on its training stack or on another."""

    # The result of `describe_layer` for each training layer, which a substitute layer must match.
    layers: Mapping[str, Mapping[str, Any]] = field(metadata={"key": "layers"})
    periods: int = field(metadata={"key": "periods"})  # per year: 12 or 1
    lag: int = field(metadata={"key": "lag"})
    is_spatial_lag: bool = field(metadata={"key": "published"})  # the stored form of `feature_set`
    history: bool = field(metadata={"key": "history"})

    @classmethod
    def from_stack(cls, stack: Stack, feature_set: FeatureSet, *, lag: int, history: bool) -> Self:
        """Describe the columns that `feature_set` derives from all layers of `stack`."""
        check_lag(lag)
        layers = {name: describe_layer(stack, name) for name in stack.layers}
        return cls(layers, stack.observed.shape[1], lag, feature_set is SPATIAL_LAG_FEATURES, history)

    @property
    def feature_set(self) -> FeatureSet:
        """The feature set that defines the columns."""
        return SPATIAL_LAG_FEATURES if self.is_spatial_lag else DEFAULT_FEATURES

    def compute_features(self, cells: TileCells) -> Features:
        """Compute every feature except those from past fires."""
        features: Features = {}
        for layer in self.layers:
            features |= self._compute_layer_features(cells, layer)
        features[REGION_FRACTION] = cells.stack.region[cells.rows, cells.cols]
        return features | self.feature_set.compute_cell_features(cells, self.periods)

    def _compute_layer_features(self, cells: TileCells, layer: str) -> Features:
        """Compute one layer's features, in the units that the model was fitted to."""
        description = self.layers[layer]
        rings = self.feature_set.select_rings(self.lag, is_monthly=description["monthly"])
        codes = self.feature_set.select_codes(description["codes"])
        conversions = find_layer_conversions(layer, cells.stack.layers[layer], description["units"])
        features: Features = {}
        for variable, means in cells.iter_layer_variables(layer, codes, rings, is_monthly=description["monthly"]):
            if any(conversion != Conversion() for conversion in conversions):
                scale, offset = np.array(conversions).T[:, :, None]
                means = (means * scale + offset).astype(means.dtype)
            features |= self.feature_set.compute_variable_features(layer, variable, means, rings, self.periods)
        return features

    def check_layer_names(self, names: Iterable[str]) -> None:
        """Raise InputError if `names` includes a layer that the model was not fitted with."""
        if unused := [name for name in names if name not in self.layers]:
            raise InputError(
                f"The model does not use the layer {', '.join(map(repr, unused))}, which would have no effect on the "
                f"maps. Its layers are {', '.join(self.layers)}. Give the data one of those names, or remove it."
            )

    def validate_layer_compatibility(self, stack: Stack) -> None:
        """Raise InputError if a layer of `stack` differs in kind, months or legend, or its units do not convert."""
        for name, expected in self.layers.items():
            actual = describe_layer(stack, name)
            for key in ("kind", "monthly", "legend"):
                if actual[key] != expected[key] and "" not in (actual[key], expected[key]):
                    raise InputError(
                        f"The layer {name!r} has {key} = {actual[key]!r}, but the model was fitted with "
                        f"{expected[key]!r}. Use a layer with the model's {key}, or fit the model again."
                    )
            find_layer_conversions(name, stack.layers[name], expected["units"])


def find_layer_conversions(name: str, metadata: RasterMetadata, fitted_units: str) -> list[Conversion]:
    """Return each band's conversion to `fitted_units`, or an empty list if there is nothing to convert.

    Units that one side does not state cannot be converted; prediction checks the range of such a layer.
    """
    if metadata.classes or not (metadata.units and fitted_units) or metadata.units == fitted_units:
        return []
    day_counts = MEAN_MONTH_DAYS if metadata.time_axis.is_climatology else [None]
    conversions = [find_conversion(metadata.units, fitted_units, days=days) for days in day_counts]
    if None in conversions:
        raise InputError(
            f"The layer {name!r} has units = {metadata.units!r}, but the model was fitted with {fitted_units!r}, and "
            f"no conversion between them is known. Use a layer in {fitted_units!r}, or fit the model again."
        )
    return [conversion for conversion in conversions if conversion is not None]


def describe_layer(stack: Stack, name: str) -> dict[str, Any]:
    """Return the properties of a layer that its features depend on. The keys are stored in model.zip."""
    metadata = stack.layers[name]
    return {
        "kind": metadata.provenance["kind"],
        "codes": tuple(metadata.classes),
        "monthly": metadata.time_axis.is_climatology,
        "legend": metadata.provenance.get("legend", ""),
        "units": metadata.units,
    }
