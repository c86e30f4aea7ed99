"""Measuring how far other layers lie outside a model's training data, before any map is written."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.builder import FeatureBuilder, iter_period_matrices
from wildfire_gis.features.spec import MONTH
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.geodesy import parse_crs, transform_points
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.map_specs import describe_outside_fraction
from wildfire_gis.mapping.model import MapModel

MAX_SAMPLE_CELLS = 5000
MAX_OUTSIDE_FRACTION = 0.5
MIN_REPORTED_FRACTION = 0.1  # a layer is named if more than this fraction of its values is out of range
RANGE_TOLERANCE = 0.05  # as a fraction of the training range
MIN_SEASONAL_LATITUDE = 10  # degrees from the equator, beyond which the hemispheres have opposite seasons


@dataclass(frozen=True)
class _LayerRange:
    layer: str
    outside_fraction: float
    description: str
    is_unverified: bool  # no metadata confirms that the units or class codes match the training layer's


def check_extrapolation(model: MapModel, builder: FeatureBuilder, *, extrapolate: bool) -> float | None:
    """Return the fraction of cell-months outside the area of applicability, or None if the model has no such area.

    Raise InputError if most of the prediction would be extrapolation, unless `extrapolate` is true.
    """
    values, unknown_class_fractions = _sample_cells(model, builder)
    outside_fraction = None
    if model.applicability:
        dissimilarity = model.applicability.compute_dissimilarity(values)
        outside_fraction = float(np.mean(dissimilarity > model.applicability.threshold))
    ranges = _compare_ranges(model, builder, values)
    for layer, fraction in unknown_class_fractions.items():
        description = f"{layer!r} has {fraction:.0%} of its area in classes that the model has not seen"
        ranges.append(_LayerRange(layer, fraction, description, is_unverified=True))
    problems = [
        layer_range.description for layer_range in ranges if layer_range.outside_fraction > MIN_REPORTED_FRACTION
    ]
    is_mostly_outside = outside_fraction is not None and outside_fraction > MAX_OUTSIDE_FRACTION
    if is_mostly_outside and not problems:
        problems = [_describe_largest_difference(model, builder, values)]
    has_reversed_seasons = _has_reversed_seasons(model, builder.stack.grid)
    if has_reversed_seasons:
        problems.append(
            "the model uses the calendar month and was fitted in the other hemisphere, whose seasons are reversed "
            f"(fit it with model.columns = {list(builder.config.layers)} to exclude the month)"
        )
    if not problems:
        return outside_fraction
    message = f"{describe_outside_fraction(outside_fraction)} Out of range: {'; '.join(problems)}.".strip()
    has_suspect_layer = any(
        layer_range.is_unverified and layer_range.outside_fraction > MAX_OUTSIDE_FRACTION for layer_range in ranges
    )
    if (is_mostly_outside or has_suspect_layer or has_reversed_seasons) and not extrapolate:
        raise InputError(
            f"{message} Check the units, scale and class codes of these layers. If they are correct, "
            "accept the extrapolation with --extrapolate (extrapolate=True in Python)."
        )
    warn_about_data(message)
    return outside_fraction


def _sample_cells(model: MapModel, builder: FeatureBuilder) -> tuple[Array, dict[str, float]]:
    """Return the features of randomly sampled cells in every period, and each layer's fraction of unseen classes."""
    stack = builder.stack
    cells = np.flatnonzero(stack.region > 0)
    if len(cells) > MAX_SAMPLE_CELLS:
        cells = np.random.default_rng(0).choice(cells, MAX_SAMPLE_CELLS, replace=False)
    is_sampled = np.zeros(stack.grid.shape, dtype=bool)
    is_sampled.flat[cells] = True
    tasks = [(tile, is_sampled[tile.slices]) for tile in list_grid_tiles(stack.grid) if is_sampled[tile.slices].any()]
    results = run_tasks(partial(_sample_tile, model, builder), tasks, "Checking applicability")
    matrices, tile_totals = zip(*results, strict=True)
    fractions = {layer: sum(totals[layer] for totals in tile_totals) / len(cells) for layer in tile_totals[0]}
    return np.concatenate(matrices), fractions


def _sample_tile(model: MapModel, builder: FeatureBuilder, task: tuple[Tile, Array]) -> tuple[Array, dict[str, float]]:
    tile, is_sampled = task
    rows, cols = np.nonzero(is_sampled)
    cells = TileCells(builder.stack, tile, rows + tile.row, cols + tile.col)
    matrices = iter_period_matrices(builder.compute_columns(cells), model.model.columns, model.periods)
    unknown_class_totals = {}
    for layer in dict.fromkeys(builder.specs[name].layer for name in model.model.columns):
        if layer not in builder.config.layers:
            continue
        fitted_codes = builder.config.layers[layer]["codes"]
        unknown_codes = [code for code in builder.stack.layers[layer].classes if code not in fitted_codes]
        if unknown_codes:
            fractions = [means for _, means in cells.iter_layer_variables(layer, unknown_codes, [0])]
            unknown_class_totals[layer] = float(np.nansum(fractions))
    return np.concatenate([values.copy() for values in matrices]), unknown_class_totals


def _get_training_ranges(model: MapModel) -> dict[int, Array]:
    """Return the training minimum and maximum by column index. Format 1 stored only the applicability's columns."""
    if model.feature_ranges is not None:
        return dict(enumerate(model.feature_ranges.T))
    if model.applicability is None:
        return {}
    reference = model.applicability.reference / model.applicability.scale
    return dict(zip(model.applicability.columns.tolist(), np.c_[reference.min(0), reference.max(0)], strict=True))


def _compare_ranges(model: MapModel, builder: FeatureBuilder, values: Array) -> list[_LayerRange]:
    """For each layer, describe the column that has the most values outside its training range."""
    worst_by_layer: dict[str, _LayerRange] = {}
    for index, (minimum, maximum) in _get_training_ranges(model).items():
        spec = builder.specs[model.model.columns[index]]
        if not spec.is_local_value:
            continue
        column = values[:, index]
        tolerance = RANGE_TOLERANCE * (maximum - minimum) + 1e-4 * max(abs(minimum), abs(maximum))
        fraction = float(np.mean((column < minimum - tolerance) | (column > maximum + tolerance)))
        if spec.layer in worst_by_layer and fraction <= worst_by_layer[spec.layer].outside_fraction:
            continue
        is_unverified = not (builder.config.layers[spec.layer]["units"] and builder.stack.layers[spec.layer].units)
        description = (
            f"{spec.layer!r} ({spec.name} is {column.min():.4g} to {column.max():.4g}, and was {minimum:.4g} to "
            f"{maximum:.4g} in training{'; its units are not stated' if is_unverified else ''})"
        )
        worst_by_layer[spec.layer] = _LayerRange(spec.layer, fraction, description, is_unverified)
    return list(worst_by_layer.values())


def _describe_largest_difference(model: MapModel, builder: FeatureBuilder, values: Array) -> str:
    assert model.applicability is not None
    name = model.model.columns[model.applicability.find_most_dissimilar_column(values)]
    return f"the combination of layers, most of all {builder.specs[name].layer!r} ({name})"


def _has_reversed_seasons(model: MapModel, grid: Grid) -> bool:
    assert model.provenance is not None
    if MONTH.name not in model.model.columns:
        return False
    south, north = sorted(map(_compute_central_latitude, (model.provenance.build_grid(), grid)))
    return south < -MIN_SEASONAL_LATITUDE and north > MIN_SEASONAL_LATITUDE


def _compute_central_latitude(grid: Grid) -> float:
    x, y = grid.centres(np.array([grid.height // 2]), np.array([grid.width // 2]))
    return float(transform_points(grid.crs, parse_crs("EPSG:4326"), x, y)[1][0])
