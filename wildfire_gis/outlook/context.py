"""The properties of a cell and month that the effect of weather may depend on, such as land cover and climate."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.config import FeatureConfig
from wildfire_gis.features.rows import Rows
from wildfire_gis.models.archive import stored

MAX_CLASS_COLUMNS = 6
MAX_CLIMATE_COLUMNS = 6
MAX_CORRELATION = 0.9  # with a column that is already selected
MAX_Z_SCORE = 3
# Relative to the main effects, so the ridge penalty on an interaction is 25 times as strong.
INTERACTION_SCALE = 0.2


@stored("outlook-context")
@dataclass(frozen=True)
class Context:
    """Builds rows of 1, the offset, the season and selected columns of the map model, standardized."""

    columns: Array = field(metadata={"key": "columns"})  # indices among the map model's columns
    is_skewed: Array = field(metadata={"key": "is_skewed"})  # these get a square root
    centre: Array = field(metadata={"key": "centre"})
    scale: Array = field(metadata={"key": "scale"})

    @classmethod
    def fit(cls, rows: Rows, config: FeatureConfig, offset: Array, calendar_months: Array, weight: Array) -> Self:
        """Select and standardize columns. `weight` is each row's expected number of fires."""
        columns = _select_columns(rows, config, weight)
        values = rows.values[:, columns]
        is_skewed = (
            (values.min(axis=0) >= 0) & (values.mean(axis=0) > np.median(values, axis=0)) & (values.max(axis=0) > 1)
        )
        unscaled = _stack_variables(values, is_skewed, offset, calendar_months)
        centre = np.average(unscaled, axis=1, weights=weight)
        spread = np.sqrt(np.average((unscaled - centre[:, None]) ** 2, axis=1, weights=weight))
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
        return cls(columns, is_skewed, centre.astype(np.float32), scale.astype(np.float32))

    def build_matrix(self, values: Array, offset: Array, calendar_months: Array) -> Array:
        """Return [variable, row] from the map model's `values[row, column]`. Variable 0 is 1, and 1 is the offset."""
        unscaled = _stack_variables(values[:, self.columns], self.is_skewed, offset, calendar_months)
        z_scores = ((unscaled - self.centre[:, None]) * self.scale[:, None]).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return np.vstack([np.ones(len(offset)), INTERACTION_SCALE * z_scores], dtype=np.float32)


def _stack_variables(values: Array, is_skewed: Array, offset: Array, calendar_months: Array) -> Array:
    transformed = np.where(is_skewed, np.sqrt(np.abs(values)), values)
    angle = calendar_months * np.pi / 6
    return np.vstack([offset, np.sin(angle), np.cos(angle), transformed.T], dtype=np.float32)


def _select_columns(rows: Rows, config: FeatureConfig, weight: Array) -> Array:
    """Return the classes where most fires are, and the monthly layers' values and annual means."""
    # The innermost ring of each variable and statistic.
    local_columns: dict[tuple[str | None, str], int] = {}
    for index, spec in enumerate(rows.features):
        if spec.is_local_value and np.ptp(rows.values[:, index]) > 0:
            local_columns.setdefault((spec.variable, spec.statistic), index)
    layers = {index: config.layers[rows.features[index].layer] for index in local_columns.values()}
    class_columns = [index for index, layer in layers.items() if layer["codes"]]
    class_columns.sort(key=lambda index: -weight @ rows.values[:, index])
    climate_columns: list[int] = []
    sample = rows.values[:: 1 + len(rows) // 10_000]
    for index in (index for index, layer in layers.items() if layer["monthly"]):
        correlations = np.atleast_2d(np.corrcoef(sample[:, [index, *climate_columns]].T))[0, 1:]
        if not (np.abs(correlations) > MAX_CORRELATION).any():
            climate_columns.append(index)
    return np.array(class_columns[:MAX_CLASS_COLUMNS] + climate_columns[:MAX_CLIMATE_COLUMNS], dtype=np.int64)
