"""Split the long-run map's value in one cell and period among the model's layers."""

from functools import partial
from typing import NamedTuple

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.builder import FeatureBuilder
from wildfire_gis.features.observations import CellPeriodSamples
from wildfire_gis.features.spec import HISTORY_LAYER
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.attribution import compute_boosted_contributions, estimate_shapley_values
from wildfire_gis.models.boosted import BoostedTrees
from wildfire_gis.models.calibration import compute_log_odds

BACKGROUND_ROWS = 2400
MIN_HECTARES = 1e-12  # keeps the logarithm finite
MIN_CLIPPING = 1e-3  # a smaller remainder is float32 rounding
TREE_METHOD = "TreeSHAP of the trees, plus the terms of the linear base margin"
SAMPLING_METHOD = "sampled Shapley values of the calibrated prediction"


class Contribution(NamedTuple):
    """One additive part of a prediction's log odds, or of the logarithm of an amount."""

    name: str
    group: str  # "layer", "history", "cell", "weather", "recent fires" or "adjustment"
    contribution: float


class Attribution(NamedTuple):
    """A prediction's margin as `base`, the region's mean, plus `contributions`."""

    base: float
    contributions: list[Contribution]
    method: str


def compute_margin(model: MapModel, values: Array) -> Array:
    """Return the log odds of the map's probability for each row of `values`, or the logarithm of its amount."""
    predicted = model.predict(values)
    if model.target.task == "classes":
        return compute_log_odds(predicted)
    return np.log(np.maximum(predicted, MIN_HECTARES, dtype=float))


def attribute_row(model: MapModel, builder: FeatureBuilder, row: Array) -> Attribution:
    """Split the margin of `row`, the features of one cell and period, among the layers."""
    background = _sample_background(model, builder)
    layers, layer_indices = np.unique([builder.specs[name].layer for name in model.model.columns], return_inverse=True)
    predictor = model.model.predictor
    if isinstance(predictor, BoostedTrees) and predictor.forest.cover is not None and not model.model.reduction:
        values = np.bincount(layer_indices, compute_boosted_contributions(predictor, row, background))
        method = TREE_METHOD
    else:
        values = estimate_shapley_values(partial(compute_margin, model), row, background, layer_indices)
        method = SAMPLING_METHOD
    groups = dict.fromkeys(model.config.layers, "layer") | {HISTORY_LAYER: "history"}
    contributions = [
        Contribution(layer, groups.get(layer, "cell"), value)
        for layer, value in zip(layers.tolist(), values.tolist(), strict=True)
    ]
    contributions.sort(key=lambda part: -abs(part.contribution))
    base = float(compute_margin(model, background).mean())
    clipping = float(compute_margin(model, row[None])[0] - base - values.sum())
    if abs(clipping) > MIN_CLIPPING:
        contributions.append(Contribution("clipping of extreme values", "adjustment", clipping))
    return Attribution(base, contributions, method)


def _sample_background(model: MapModel, builder: FeatureBuilder) -> Array:
    """Return the features of a random sample of the modelled cells, each in one period, or all if there are few."""
    cells = np.flatnonzero(builder.stack.region > 0)
    pair_count = len(cells) * len(model.periods)
    pairs = np.sort(np.random.default_rng(0).choice(pair_count, min(pair_count, BACKGROUND_ROWS), replace=False))
    cell_indices, period_indices = np.divmod(pairs, len(model.periods))
    zeros = np.zeros(len(pairs), dtype=int)
    samples = CellPeriodSamples(
        cell=cells[cell_indices],
        year=zeros,
        period=np.array(model.periods)[period_indices],
        fires=zeros,
        hectares=zeros,
        weight=np.ones(len(pairs)),
    )
    return builder.build_matrix(samples, model.model.columns)
