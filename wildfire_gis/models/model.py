"""The pipeline shared by all model types: preprocessing, fitting, calibration and prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.calibration import Calibration
from wildfire_gis.models.coefficients import CoefficientTable
from wildfire_gis.models.learner import Predictor
from wildfire_gis.models.logistic import Logistic, build_coefficient_table
from wildfire_gis.models.reduction import Reduction, fit_reduction
from wildfire_gis.models.registry import get_learner, resolve_params
from wildfire_gis.models.settings import Settings

BATCH_SIZE = 16_384  # rows predicted at once, which bounds the memory of any model
CONSTANT_TOLERANCE = 1e-5  # relative; about 100 float32 rounding steps

stored("settings")(Settings)


@stored("model")
@dataclass(frozen=True)
class Model:
    """A fitted predictor, with its optional dimensionality reduction and calibration."""

    settings: Settings = field(metadata={"key": "settings"})
    task: Task = field(metadata={"key": "task"})
    columns: tuple[str, ...] = field(metadata={"key": "columns"})
    predictor: Predictor = field(metadata={"key": "predictor"})
    reduction: Reduction | None = field(default=None, metadata={"key": "reduction"})
    calibration: Calibration | None = field(default=None, metadata={"key": "calibration"})
    # Only for a logistic regression. None in a model of format 1.
    coefficient_table: CoefficientTable | None = field(default=None, metadata={"key": "coefficient_table"})

    def predict(self, values: Array) -> Array:
        """Return the probability or amount for each row of `values`, whose columns are `self.columns`."""
        scores = self.predict_uncalibrated(values)
        return self.calibration(scores) if self.calibration else scores

    def predict_uncalibrated(self, values: Array) -> Array:
        """Return the predictions before calibration."""
        batches = (values[start : start + BATCH_SIZE] for start in range(0, len(values), BATCH_SIZE))
        scores = [self.predictor.predict(self.reduction(batch) if self.reduction else batch) for batch in batches]
        return np.concatenate(scores) if scores else np.empty(0)


def train_model(settings: Settings, rows: Rows, task: Task) -> Model:
    """Fit a model to rows. Scores that are not yet probabilities or totals are calibrated on held-out groups."""
    model = train_uncalibrated(settings, rows, task)
    if task == "amounts" or get_learner(settings).calibrated:
        return model
    is_test = _select_calibration_rows(rows, settings.seed)
    fold_model = train_uncalibrated(settings, rows[~is_test], task)
    return replace(model, calibration=fit_calibration(rows[is_test], fold_model))


def train_uncalibrated(settings: Settings, rows: Rows, task: Task) -> Model:
    """Fit a model to `rows` without calibrating its scores."""
    learner = get_learner(settings)
    params = resolve_params(settings)
    if task not in learner.tasks:
        raise InputError(f"The model {settings.name!r} predicts classes, not amounts. Choose another model.")
    if not len(rows) or np.ptp(rows.y) == 0:
        raise InputError(
            f"All {len(rows):,} training rows have the same outcome, so there is nothing to learn. "
            "Check the target, and the threshold that defines its classes."
        )
    rows = _flatten_constant_columns(rows)
    transformed = rows
    reduction = None
    if task == "totals" and not learner.calibrated:
        # Squared errors of heavy-tailed totals would be dominated by the few largest.
        log_totals = np.log1p(rows.y / np.median(rows.y[rows.y > 0]))
        transformed = replace(transformed, y=log_totals / log_totals.max())
    if settings.reduce:
        reduction = fit_reduction(settings.reduce, rows, task, settings.seed)
        transformed = replace(transformed, columns=reduction.columns, values=reduction(rows.values))
    return Model(settings, task, rows.columns, learner.fit(transformed, task, params, settings.seed), reduction)


def add_coefficient_table(
    model: Model, rows: Rows, *, cluster_name: str, class_names: Mapping[str, str], notes: Sequence[str]
) -> Model:
    """Return `model` with its coefficient table, if it is a logistic regression.

    `rows` are its training rows, and `cluster_name` describes their groups, by which the errors are clustered.
    """
    if not isinstance(model.predictor, Logistic):
        return model
    rows = _flatten_constant_columns(rows)
    if model.reduction:
        rows = replace(rows, columns=model.reduction.columns, values=model.reduction(rows.values))
    table = build_coefficient_table(model.predictor, rows, resolve_params(model.settings), model.settings.seed)
    method = f"Standard errors are cluster-robust (sandwich), over {table.cluster_count:,} {cluster_name}."
    table = replace(
        table,
        class_names=tuple(class_names.get(name, "") for name in table.features),
        notes=(*notes, *table.notes, method),
    )
    return replace(model, coefficient_table=table)


def _flatten_constant_columns(rows: Rows) -> Rows:
    """Make exactly constant each column that varies only by rounding error.

    Standardization would amplify that error, and the resulting coefficient would exhaust float32 precision.
    """
    minimum = rows.values.min(axis=0)
    spread = rows.values.max(axis=0) - minimum
    is_rounding_error = (spread > 0) & (spread <= CONSTANT_TOLERANCE * np.abs(minimum))
    if not is_rounding_error.any():
        return rows
    return replace(rows, values=np.where(is_rounding_error, minimum, rows.values))


def fit_calibration(test_rows: Rows, model: Model) -> Calibration:
    """Fit a calibration curve to the scores of `model` on `test_rows`, which it was not trained on."""
    return Calibration.fit(model.predict_uncalibrated(test_rows.values), test_rows.y, test_rows.weight, model.task)


def _select_calibration_rows(rows: Rows, seed: int) -> Array:
    """Return a mask of the rows in every third group, with groups ordered by their number of positive rows."""
    _, group = np.unique(rows.group, return_inverse=True)
    positive_counts = np.bincount(group, rows.y > 0)
    order = np.lexsort((np.random.default_rng(seed).random(len(positive_counts)), -positive_counts))
    is_test = np.isin(group, order[1::3])
    if not all(len(y) and np.ptp(y) for y in (rows.y[is_test], rows.y[~is_test])):
        raise InputError(
            f"Cannot calibrate this model: {np.count_nonzero(rows.y):,} of {len(rows):,} rows are positive, "
            "which leaves too few rows of one outcome in the calibration split. Use model='boosted'."
        )
    return is_test
