"""Layer importance and response curves of a map model, measured on test rows."""

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.validation.curves import Curve, compute_response_curve
from wildfire_gis.validation.importance import compute_permutation_importance
from wildfire_gis.validation.metrics import Predictions

MAX_CURVES_PER_LAYER = 3
# The (ring, statistic) of features, from the least to the most local.
_LOCAL_FEATURES = ((1, "value"), (0, "mean"), (0, "value"))


def compute_layer_importance(model: MapModel, rows: Rows, *, seed: int = 0) -> dict[str, float]:
    """Return the permutation importance of each layer, in descending order."""
    layers = [spec.layer for spec in rows.features]
    return compute_permutation_importance(model.predict, rows, layers, model.target.task, seed)


def compute_response_curves(model: MapModel, rows: Rows) -> dict[str, Curve]:
    """Return predicted and observed rates against each layer's value, or against its most frequent classes."""
    predictions = Predictions.from_arrays(rows.y, model.predict(rows.values), rows.weight)
    curves = {}
    for layer in model.config.layers:
        values_by_variable = _get_local_values(rows, layer)
        variables = sorted(values_by_variable, key=lambda name: -rows.weight @ values_by_variable[name])
        for variable in variables[:MAX_CURVES_PER_LAYER]:
            curves[variable] = compute_response_curve(predictions, values_by_variable[variable])
    return curves


def _get_local_values(rows: Rows, layer: str) -> dict[str, Array]:
    """Return the values of the most local feature of each variable of `layer`."""
    values_by_variable = {}
    for ring, statistic in _LOCAL_FEATURES:
        for index, spec in enumerate(rows.features):
            if spec.variable and (spec.layer, spec.ring, spec.statistic) == (layer, ring, statistic):
                values_by_variable[spec.variable] = rows.values[:, index]
    return values_by_variable
