"""The scores of several models on the same test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.display import render_html
from wildfire_gis.errors import InputError
from wildfire_gis.features.targets import Task
from wildfire_gis.validation.cross_validation import Fold
from wildfire_gis.validation.evaluation import format_interval
from wildfire_gis.validation.metrics import Intervals, Predictions, compare_predictions, score_with_intervals
from wildfire_gis.validation.splits import SELECTION_DESIGNS

PRINTED_SCORES = (
    "skill",
    "behind_first",
    "auc",
    "average_precision",
    "accuracy",
    "mae",
    "doubled_mae",
    "rmse",
    "expected_over_observed",
)
SCORES_PRINTED_WITH_BOUNDS = ("skill", "behind_first")


def check_double_above(double_above: float | None, task: Task) -> None:
    if double_above is not None and (task == "classes" or not isinstance(double_above, Real)):
        raise InputError(
            f"double_above is {double_above!r}, but it must be a number, and the target must be an amount."
        )


def double_errors(predictions: Predictions, threshold: float) -> Predictions:
    """Scale `predictions` so that the error is doubled in rows whose observed amount exceeds `threshold`."""
    factor = np.where(predictions.y > threshold, 2, 1)
    return replace(predictions, y=predictions.y * factor, predicted=predictions.predicted * factor)


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """The scores of several models on the same test rows: the `scores` of `compare`, `tune` and `select`.

    Attributes
    ----------
    design : str
        How the test rows were held out: "future_years", "spatial_blocks", "random_rows" or "groups".
    folds : int
        The number of folds.
    scores : dict
        ``scores[model][score]`` has the keys "value", "low" and "high" (a 95% interval).
    confusion : dict of str to ndarray
        Each model's confusion matrix, indexed [observed, predicted] with the negative class first.
        Empty for amounts.
    """

    design: str
    folds: int
    scores: dict[str, Intervals]
    confusion: dict[str, Array]

    @classmethod
    def from_predictions(
        cls,
        predictions_by_model: Mapping[str, Predictions],
        folds: Sequence[Fold],
        *,
        seed: int,
        double_above: float | None = None,
    ) -> Self:
        """Score each model. "behind_first" is the first model's skill minus that model's."""
        task = folds[0].train.task
        scores, skill_differences = compare_predictions(predictions_by_model, task, seed=seed)
        confusion = {}
        for name, predictions in predictions_by_model.items():
            if name in skill_differences:
                scores[name]["behind_first"] = skill_differences[name]
            if double_above is not None:
                doubled = double_errors(predictions, double_above)
                scores[name]["doubled_mae"] = score_with_intervals(doubled, task, seed=seed)["mae"]
            if task == "classes":
                confusion[name] = _compute_confusion_matrix(predictions)
        return cls(folds[0].design, len(folds), scores, confusion)

    @property
    def table(self) -> pd.DataFrame:
        """One row per model. Each score has three columns, such as skill, skill_low and skill_high."""
        rows = {
            model: {
                name if key == "value" else f"{name}_{key}": value
                for name, interval in intervals.items()
                for key, value in interval.items()
            }
            for model, intervals in self.scores.items()
        }
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), dtype=float)

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        confusion = {name: counts.tolist() for name, counts in self.confusion.items()}
        return {"design": self.design, "folds": self.folds, "scores": self.scores, "confusion": confusion}

    def tabulate_scores(self, **extra_columns: Mapping[str, str]) -> pd.DataFrame:
        """Return the main scores as text, and any `extra_columns` (text by model), with one row per model."""
        # A map's threshold maximizes F1, so its accuracy is uninformative.
        omitted_score = "accuracy" if self.design in SELECTION_DESIGNS else "average_precision"
        columns = {name: self._format_column(name) for name in PRINTED_SCORES if name != omitted_score}
        nonempty_columns = {name: column for name, column in {**columns, **extra_columns}.items() if column}
        return pd.DataFrame(nonempty_columns, index=list(self.scores)).fillna("")

    def describe_design(self) -> str:
        fold_count = "1 fold" if self.folds == 1 else f"{self.folds} folds"
        return f"Held out: {self.design}, {fold_count}, with 95% intervals"

    def format_table(self, **extra_columns: Mapping[str, str]) -> str:
        """Format the table of `tabulate_scores`, and the first model's confusion matrix."""
        sections = [f"{self.describe_design()}\n{self.tabulate_scores(**extra_columns).to_string()}"]
        if self.confusion:
            name, counts = next(iter(self.confusion.items()))
            matrix = pd.DataFrame(counts, ["observed no", "observed yes"], ["predicted no", "predicted yes"])
            sections.append(f"Confusion matrix of {name}\n{matrix.to_string()}")
        return "\n\n".join(sections)

    def _format_column(self, score: str) -> dict[str, str]:
        return {
            model: format_interval(intervals[score], with_bounds=score in SCORES_PRINTED_WITH_BOUNDS)
            for model, intervals in self.scores.items()
            if score in intervals
        }

    def __repr__(self) -> str:
        return self.format_table()

    def _repr_html_(self) -> str:
        return render_html(self.describe_design(), tables=[self.tabulate_scores()])


def _compute_confusion_matrix(predictions: Predictions) -> Array:
    flat_index = 2 * (predictions.y > 0) + predictions.predicted_positive
    return np.bincount(flat_index, predictions.weight, 4).reshape(2, 2).round().astype(int)
