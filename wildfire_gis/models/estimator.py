"""Adapt a custom scikit-learn estimator to the Learner and Predictor interfaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.learner import Learner


@stored("estimator")
@dataclass(frozen=True)
class Estimator:
    """A wrapped estimator. An unfitted one is the value of `Settings.name`, and a fitted one is a Predictor."""

    estimator: Any = field(metadata={"key": "estimator"})
    # The columns of the DataFrame that it was fitted to. None in a model of format 1, which was fitted to an array.
    columns: tuple[str, ...] | None = field(default=None, metadata={"key": "columns"})

    def __str__(self) -> str:
        steps = getattr(self.estimator, "steps", None)
        return type(steps[-1][1] if steps else self.estimator).__name__

    def __repr__(self) -> str:
        return repr(str(self))

    @property
    def learner(self) -> Learner:
        """The Learner that fits clones of this estimator."""
        defaults = self.estimator.get_params()
        return Learner(self._fit_clone, defaults, most_rows=40_000, unchecked=tuple(defaults))

    def _fit_clone(self, rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Estimator:
        from sklearn.base import clone, is_classifier

        if task != "classes" and is_classifier(self.estimator):
            raise InputError(f"{self} predicts classes, and this target is an amount. Use a regressor.")
        current_params = self.estimator.get_params()
        seeds = {name: seed for name, value in params.items() if name.endswith("random_state") and value is None}
        overrides = {name: value for name, value in params.items() if value is not current_params[name]} | seeds
        frame = pd.DataFrame(rows.values, columns=rows.columns)
        try:
            estimator = clone(clone(self.estimator).set_params(**overrides))
            estimator.fit(frame, rows.y.astype(int) if task == "classes" else rows.y)
        except (ValueError, KeyError, pd.errors.InvalidIndexError) as error:
            raise InputError(
                f"{self} cannot be fitted to these rows: {error}\n"
                f"It receives a DataFrame with the columns {', '.join(rows.columns)}. If it needs an array, use "
                "make_pipeline(FunctionTransformer(np.asarray), estimator)."
            ) from error
        return Estimator(estimator, rows.columns)

    def predict(self, values: Array) -> Array:
        """Return the positive class's score, or the predicted amount, for each row of `values`."""
        features = values if self.columns is None else pd.DataFrame(values, columns=self.columns)
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(features))[:, 1]
        if hasattr(self.estimator, "decision_function"):
            return expit(np.ravel(self.estimator.decision_function(features)))
        return np.ravel(self.estimator.predict(features))
