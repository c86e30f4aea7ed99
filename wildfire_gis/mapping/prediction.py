"""Tile-by-tile prediction of a model's maps on a stack."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.builder import FeatureBuilder, iter_period_matrices
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.bootstrap import fit_bootstrap_models
from wildfire_gis.mapping.counts import compute_annual_probability
from wildfire_gis.mapping.density_classes import classify_density, compute_class_breaks
from wildfire_gis.mapping.extrapolation import check_extrapolation
from wildfire_gis.mapping.loading import open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.scenario_totals import compute_scenario
from wildfire_gis.mapping.transfer import CellPredictor, create_transfer_builder, reject_changed_unused_layers
from wildfire_gis.output_layout import REGION_FILE, STACK_FILE


@dataclass(frozen=True)
class PredictionPlan:
    """A model, and the validated feature builders that its maps are computed from."""

    predictor: CellPredictor
    builder: FeatureBuilder
    baseline_builder: FeatureBuilder | None  # for the "change" map
    outside_fraction: float | None  # of cell-months outside the area of applicability; None on the training stack

    @classmethod
    def from_stack(
        cls, model: MapModel, stack: Stack, baseline: Stack | PathLike | None, *, uncertainty: bool, extrapolate: bool
    ) -> Self:
        """Plan the prediction, or raise InputError if `model` does not apply to `stack` or to `baseline`."""
        assert model.provenance is not None
        model.config.check_layer_names(stack.layers)
        if model.provenance.matches_stack(stack):
            baseline_builder = _create_baseline_builder(model, stack, baseline, extrapolate) if baseline else None
            return cls(CellPredictor(model), model.create_feature_builder(stack), baseline_builder, None)
        builder = create_transfer_builder(model, stack)
        reject_changed_unused_layers(model, builder)
        if uncertainty:
            raise InputError(
                "The uncertainty map refits the model, so it needs the layers and fires that the model was fitted to. "
                "Set maps.uncertainty = false (uncertainty=False in Python)."
            )
        outside_fraction = check_extrapolation(model, builder, extrapolate=extrapolate)
        if baseline:
            baseline_builder = _create_baseline_builder(model, stack, baseline, extrapolate)
        else:
            baseline_builder = _create_default_baseline_builder(model, stack)
        return cls(CellPredictor.from_stack(model, stack), builder, baseline_builder, outside_fraction)

    def list_map_names(self, *, applicability: bool, uncertainty: bool) -> list[str]:
        """Return the names of the maps to predict, main map first."""
        model = self.predictor.model
        covers_whole_year = model.count_model is not None and model.count_model.overlap is not None
        is_enabled = {
            model.target.map_name: True,
            "annual_probability": covers_whole_year,
            "expected_fires": model.count_model is not None,
            "classes": covers_whole_year,
            "uncertainty": uncertainty,
            "applicability": applicability and model.applicability is not None,
            "change": self.baseline_builder is not None,
            "expected_fires_change": self.baseline_builder is not None and model.count_model is not None,
        }
        return [name for name in is_enabled if is_enabled[name]]

    def build_provenance(self) -> dict[str, Any]:
        """Return the description of the model and, on other layers, of their difference from the baseline."""
        provenance = build_map_provenance(self.predictor.model)
        if self.outside_fraction is not None:
            provenance["outside_fraction"] = self.outside_fraction
        if self.baseline_builder and (
            scenario := compute_scenario(self.predictor, self.baseline_builder, self.builder)
        ):
            provenance["scenario"] = asdict(scenario)
        return provenance

    def list_input_files(self) -> list[Path]:
        """Return the aligned files that the maps must not replace."""
        stack = self.builder.stack
        paths = [stack.directory / STACK_FILE, stack.directory / REGION_FILE, *map(stack.get_layer_path, stack.layers)]
        if self.baseline_builder:
            paths.append(self.baseline_builder.stack.directory / STACK_FILE)
        return paths


def build_map_provenance(model: MapModel) -> dict[str, Any]:
    """Return the description of `model` that is stored in the tags of each map."""
    assert model.provenance is not None
    settings = model.model.settings
    provenance: dict[str, Any] = {
        "model": str(settings.name),
        "target": settings.target,
        "history": model.config.history,
        "first": model.provenance.first,
        "last": model.provenance.last,
        "fires": model.provenance.fires,
    }
    if fires_description := model.provenance.describe_fires():
        provenance["fires_description"] = fires_description
    if model.provenance.fire_source:
        provenance["fire_filters"] = model.provenance.fire_source.get("filters", "")
    provenance["layers"] = list(model.config.layers)
    provenance["seed"] = settings.seed
    if settings.target == "large-fire":
        provenance["large_fire_hectares"] = settings.large_fire
    if model.count_model:
        provenance["class_breaks"] = compute_class_breaks(model.count_model.density)
    if model.applicability:
        provenance["applicability_threshold"] = model.applicability.threshold
    return provenance


def predict_tiles(
    plan: PredictionPlan, map_metadata: Mapping[str, RasterMetadata]
) -> Iterator[tuple[Tile, dict[str, Array]]]:
    """Predict the maps named in `map_metadata`, for each tile that intersects the region."""
    stack = plan.builder.stack
    bootstrap_models: Sequence[MapModel] = []
    if "uncertainty" in map_metadata:
        bootstrap_models = fit_bootstrap_models(stack, plan.predictor.model.model.settings)
    tiles = [tile for tile in list_grid_tiles(stack.grid) if stack.region[tile.slices].any()]
    results = run_tasks(partial(_predict_tile, plan, bootstrap_models, map_metadata), tiles, "Predicting")
    return zip(tiles, results, strict=True)


def _predict_tile(
    plan: PredictionPlan, bootstrap_models: Sequence[MapModel], map_metadata: Mapping[str, RasterMetadata], tile: Tile
) -> dict[str, Array]:
    model = plan.predictor.model
    cells = TileCells.from_tile(plan.builder.stack, tile)
    periods = list(model.periods)
    cell_areas = plan.builder.stack.grid.areas(cells.rows, cells.cols)
    maps = {
        name: np.full((len(metadata.bands), len(cells.rows)), np.nan, np.float32)
        for name, metadata in map_metadata.items()
    }
    main_map = maps[model.target.map_name]
    matrices = iter_period_matrices(plan.builder.compute_columns(cells), model.model.columns, periods)
    for period, features in zip(periods, matrices, strict=True):
        main_map[period], expected_fires = plan.predictor.predict(features, cell_areas)
        if expected_fires is not None:
            maps["expected_fires"][period] = expected_fires
        if model.applicability and "applicability" in maps:
            maps["applicability"][period] = model.applicability.compute_dissimilarity(features)
        if bootstrap_models:
            bootstrap_predictions = [member.predict(features) for member in bootstrap_models]
            maps["uncertainty"][period] = np.std(bootstrap_predictions, axis=0, ddof=1)
    if plan.baseline_builder:
        baseline_main, baseline_fires = plan.predictor.predict_periods(plan.baseline_builder, cells)
        maps["change"][periods] = main_map[periods] - baseline_main
        if baseline_fires is not None:
            maps["expected_fires_change"][periods] = maps["expected_fires"][periods] - baseline_fires
    if model.count_model and model.count_model.overlap is not None:
        annual_fires = np.asarray(sum(maps["expected_fires"][periods]))
        breaks = compute_class_breaks(model.count_model.density)
        maps["classes"][0] = classify_density(annual_fires, cell_areas, breaks)
        maps["annual_probability"][0] = compute_annual_probability(main_map, model.count_model.overlap)
    return {name: cells.scatter_values(values, map_metadata[name].nodata) for name, values in maps.items()}


def _create_baseline_builder(
    model: MapModel, stack: Stack, baseline: Stack | PathLike, extrapolate: bool
) -> FeatureBuilder:
    assert model.provenance is not None
    baseline_stack = open_stack(baseline)
    if baseline_stack.grid != stack.grid:
        raise InputError(f"The baseline is on {baseline_stack.grid!r}, but the change map needs it on {stack.grid!r}.")
    if model.provenance.matches_stack(baseline_stack):
        return model.create_feature_builder(baseline_stack)
    try:
        builder = create_transfer_builder(model, baseline_stack)
        check_extrapolation(model, builder, extrapolate=extrapolate)
    except InputError as error:
        raise InputError(f"Baseline {baseline_stack.directory}: {error}") from error
    return builder


def _create_default_baseline_builder(model: MapModel, stack: Stack) -> FeatureBuilder | None:
    """Return a builder for the training stack, or None if it is missing or on another grid than `stack`."""
    assert model.provenance is not None
    if stack.grid != model.provenance.build_grid():
        return None
    if model.stack_directory:
        with suppress(InputError):
            training_stack = Stack.open(model.stack_directory)
            if model.provenance.matches_stack(training_stack):
                return model.create_feature_builder(training_stack)
    warn_about_data(
        "The change is not mapped, because the aligned directory that the model was fitted to is not beside it. "
        "Pass that directory as --baseline (baseline= in Python)."
    )
    return None
