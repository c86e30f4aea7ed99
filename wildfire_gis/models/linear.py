"""Standardization and affine maps that can be stored as arrays."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.models.archive import stored


@stored("scaling")
@dataclass(frozen=True)
class Scaling:
    """Standardizes each column. A column that was constant in training always becomes 0."""

    centre: Array = field(metadata={"key": "centre"})
    factor: Array = field(metadata={"key": "factor"})

    @classmethod
    def fit(cls, values: Array) -> Self:
        """Compute the mean and inverse standard deviation of each column of `values`."""
        std = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, dtype=float), np.inf)
        return cls(values.mean(axis=0, dtype=float).astype(np.float32), (1 / std).astype(np.float32))

    def __call__(self, values: Array) -> Array:
        """Return `values` standardized, as float32."""
        return (values.astype(np.float32, copy=False) - self.centre) * self.factor


@stored("linear")
@dataclass(frozen=True)
class Linear:
    """An affine map. It avoids BLAS, whose rounding of one row depends on the other rows in the batch."""

    matrix: Array = field(metadata={"key": "matrix"})
    offset: Array = field(metadata={"key": "offset"})

    def __call__(self, values: Array) -> Array:
        """Return `values @ matrix + offset`, as float32."""
        # The compiled loop does not check its indices.
        if (values.shape[1], *self.offset.shape) != self.matrix.shape:
            raise ValueError(f"matrix has shape {self.matrix.shape}, but values has {values.shape[1]} columns")
        return _apply_affine_map(
            *(np.array(array, np.float32, order="C") for array in (values, self.matrix, self.offset))
        )


@compile_kernel
def _apply_affine_map(values: Array, matrix: Array, offset: Array) -> Array:
    result = np.empty((len(values), len(offset)), dtype=np.float32)
    for row in range(len(values)):
        sums = result[row]
        sums[:] = offset
        for inner in range(len(matrix)):
            value = values[row, inner]
            weights = matrix[inner]
            for column in range(len(sums)):
                sums[column] += value * weights[column]
    return result
