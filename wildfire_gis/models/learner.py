"""The interfaces that a model type implements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task


class Predictor(Protocol):
    """A fitted model, as a `stored` dataclass."""

    def predict(self, values: Array) -> Array:
        """Return an amount, or a score from 0 to 1, for each row of `values`."""


@dataclass(frozen=True)
class Learner:
    """A model type: its fit function, hyperparameters and capabilities.

    A learner that is not `calibrated` only needs to rank rows, and can ignore their weights. It receives totals
    as scores from 0 to 1, and calibration converts its predictions back to amounts.
    """

    fit: Callable[[Rows, Task, Mapping[str, Any], int], Predictor]  # (rows, task, params, seed)
    defaults: Mapping[str, Any]  # every parameter that users may set
    most_rows: int  # the maximum size of a training sample
    tasks: tuple[Task, ...] = ("classes", "amounts", "totals")
    calibrated: bool = False  # whether its scores are already probabilities, given the rows' weights
    unchecked: tuple[str, ...] = ()  # parameters that accept several types, which its library validates
