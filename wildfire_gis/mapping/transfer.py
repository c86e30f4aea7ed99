"""Applying a map model to layers other than those it was fitted to: compatibility checks and cell-area scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.builder import FeatureBuilder, iter_period_matrices
from wildfire_gis.features.spec import CELL_AREA
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.mapping.model import MapModel, TrainingProvenance
from wildfire_gis.models.calibration import PROBABILITY_EPSILON

MAX_CELL_SIZE_RATIO = 1.25  # rings are measured in cells, so the model's spatial scale depends on the cell size
AREA_TOLERANCE = 0.01


def create_transfer_builder(model: MapModel, stack: Stack) -> FeatureBuilder:
    """Return a feature builder for another stack, or raise InputError if the model does not apply to it."""
    assert model.provenance is not None
    if model.config.history:
        raise InputError(
            "This model uses past fires as predictors, so it holds only for the layers and fires that it was "
            "fitted to: history would hide the effect of any change. Fit it to the unchanged layers with "
            "model.history = false (history=False in Python), and predict with that model:\n"
            "  wildfire-gis fit PROJECT --set model.history=false --output today\n"
            "  wildfire-gis predict PROJECT --model today/model.zip --set layers.NAME.offset=2 --output scenario"
        )
    _validate_cell_size(model.provenance, stack)
    # A layer that model.columns excluded may be absent.
    available_layers = {name: layer for name, layer in model.config.layers.items() if name in stack.layers}
    config = replace(model.config, layers=available_layers)
    config.validate_layer_compatibility(stack)
    builder = FeatureBuilder(stack, config, None)
    if not set(model.model.columns) <= builder.specs.keys():
        missing_layers = [name for name in model.config.layers if name not in available_layers]
        raise InputError(
            f"The model needs a layer named {' and '.join(map(repr, missing_layers))}, and these layers are "
            f"{', '.join(stack.layers)}. Add it under that name, or fit the model without it."
        )
    return builder


def reject_changed_unused_layers(model: MapModel, builder: FeatureBuilder) -> None:
    """Raise InputError if a scenario on the training grid changes a layer that model.columns excluded."""
    assert model.provenance is not None
    if builder.stack.grid != model.provenance.build_grid():
        return
    used_layers = {builder.specs[name].layer for name in model.model.columns}
    for name, digest in builder.stack.layer_digests.items():
        if name not in used_layers and digest != model.provenance.layers.get(name):
            raise InputError(
                f"The layer {name!r} has changed, but the model does not use it (model.columns excluded it), so the "
                "change would have no effect on the maps. Remove the layer, or fit the model again with it."
            )


def _validate_cell_size(provenance: TrainingProvenance, stack: Stack) -> None:
    """Accept a cell size that is close to the model's, either nominally or on the ground."""
    training_grid = provenance.build_grid()
    nominal_ratio = stack.grid.cell_km / training_grid.cell_km
    ground_ratio = np.sqrt(np.median(_compute_modelled_areas(stack)) / np.median(provenance.get_cell_areas()))
    if min(abs(np.log([nominal_ratio, ground_ratio]))) > np.log(MAX_CELL_SIZE_RATIO):
        raise InputError(
            f"The model was fitted on {training_grid!r}, but these layers are on {stack.grid!r}. Its rings are "
            f"measured in cells, so set grid.resolution = {stack.grid.cell_height / nominal_ratio:.6g}, "
            "or fit the model on this cell size."
        )


def _compute_modelled_areas(stack: Stack) -> Array:
    return stack.grid.areas(*np.nonzero(stack.region))


@dataclass(frozen=True)
class CellPredictor:
    """Predicts a model's main map and expected fires for cells of any true area.

    With `reference_areas`, the model is evaluated as if each cell had each of those training areas.
    The mean rate per km² is then multiplied by the cell's true area.
    """

    model: MapModel
    reference_areas: tuple[float, ...] = ()

    @classmethod
    def from_stack(cls, model: MapModel, stack: Stack) -> Self:
        """Scale by area, unless the cells of `stack` are within the training grid and range of areas."""
        assert model.provenance is not None
        training_grid = model.provenance.build_grid()
        min_area, *quantiles, max_area = model.provenance.get_cell_areas()
        areas = _compute_modelled_areas(stack)
        # Positive where the stack's west, south, east or north edge is inside the training grid.
        margins = np.subtract(stack.grid.bounds, training_grid.bounds) * (1, 1, -1, -1)
        if (
            stack.grid.crs.equals(training_grid.crs, ignore_axis_order=True)
            and margins.min() > -training_grid.cell_width / 1000
            and areas.min() >= min_area * (1 - AREA_TOLERANCE)
            and areas.max() <= max_area * (1 + AREA_TOLERANCE)
        ):
            return cls(model)
        if CELL_AREA.name not in model.model.columns:
            return cls(model, (float(np.mean(quantiles)),))
        return cls(model, tuple(quantiles))

    def predict(self, values: Array, areas: Array) -> tuple[Array, Array | None]:
        """Return the main map's values, and the expected fires if the model has them. `areas` is in km²."""
        if not self.reference_areas:
            return self._predict_unscaled(values)
        results = [self._predict_unscaled(self._replace_area(values, area)) for area in self.reference_areas]
        predicted = np.array([main_values for main_values, _ in results], dtype=float)
        if self.model.model.settings.target == "large-fire":  # conditional on a fire, so independent of area
            return self._compute_mean(predicted), None
        area_ratios = areas / np.array(self.reference_areas)[:, None]
        if self.model.count_model is None:
            return self._compute_mean(predicted * area_ratios), None
        expected_fires = self._compute_mean(np.array([fire_counts for _, fire_counts in results]) * area_ratios)
        # Scale the Poisson rate, -log(1 - p), because a probability is not proportional to area.
        rate = self._compute_mean(-np.log1p(-np.minimum(predicted, 1 - PROBABILITY_EPSILON)) * area_ratios)
        return np.minimum(-np.expm1(-rate), expected_fires), expected_fires

    def predict_periods(self, builder: FeatureBuilder, cells: TileCells) -> tuple[Array, Array | None]:
        """Return the results of `predict` as [observed period, cell], with NaN outside the region of `builder`."""
        stack = builder.stack
        columns = builder.compute_columns(replace(cells, stack=stack))
        areas = stack.grid.areas(cells.rows, cells.cols)
        matrices = iter_period_matrices(columns, self.model.model.columns, self.model.periods)
        main_values, expected_fires = zip(*(self.predict(values, areas) for values in matrices), strict=True)
        is_inside = stack.region[cells.rows, cells.cols] > 0

        def mask_values(values: Sequence[Array]) -> Array:
            return np.where(is_inside, np.array(values, dtype=np.float32), np.nan)

        return mask_values(main_values), mask_values(expected_fires) if self.model.count_model else None

    def _predict_unscaled(self, values: Array) -> tuple[Array, Array | None]:
        predicted = self.model.predict(values).astype(np.float32)
        if self.model.count_model is None:
            return predicted, None
        return predicted, self.model.count_model.predict_expected_fires(values, predicted)

    def _replace_area(self, values: Array, area: float) -> Array:
        columns = self.model.model.columns
        if CELL_AREA.name not in columns:
            return values
        values = values.copy(order="K")
        values[:, columns.index(CELL_AREA.name)] = area
        return values

    @staticmethod
    def _compute_mean(estimates: Array) -> Array:
        # Summed in order, because NumPy's own order depends on the array's shape, and so on the tiling.
        return sum(estimates[1:], estimates[0]) / len(estimates)
