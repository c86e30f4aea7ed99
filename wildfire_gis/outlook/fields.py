"""Monthly values on a lattice that is coarser than the grid, summed over trailing months at any cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wildfire_gis.arrays import Array, compile_kernel


@dataclass(frozen=True)
class CumulativeField:
    """Running sums over months. Each lattice node is a square of `factor` by `factor` cells of the grid."""

    sums: Array  # [month + 1, row, col], starting from 0
    first_month: int
    factor: int
    origin: tuple[int, int] = (0, 0)  # the lattice row and column of sums[:, 0, 0]

    @classmethod
    def from_values(cls, values: Array, first_month: int, factor: int, origin: tuple[int, int] = (0, 0)) -> Self:
        """Accumulate `values[month, row, col]`."""
        sums = np.zeros((len(values) + 1, *values.shape[1:]), dtype=np.float32)
        np.cumsum(values, axis=0, out=sums[1:])
        return cls(sums, first_month, factor, origin)

    def sum_months(self, last_months: Array, lengths: tuple[int, ...], rows: Array, cols: Array) -> Array:
        """Return the sum over each of `lengths` months up to `last_months` at the cells, as [length, cell].

        Values are interpolated bilinearly between nodes. Months outside the field add 0.

        >>> field = CumulativeField.from_values(np.arange(1.0, 5).reshape(4, 1, 1), first_month=100, factor=1)
        >>> field.sum_months(np.array([102]), (1, 2, 12), np.array([0]), np.array([0])).ravel().tolist()
        [3.0, 5.0, 6.0]
        """
        node_rows = (rows + 0.5) / self.factor - 0.5 - self.origin[0]
        node_cols = (cols + 0.5) / self.factor - 0.5 - self.origin[1]
        stops = last_months.astype(np.int64) + 1 - self.first_month
        return _interpolate_sums(self.sums, stops, np.array(lengths), node_rows, node_cols)


@compile_kernel
def _interpolate_sums(sums: Array, stops: Array, lengths: Array, rows: Array, cols: Array) -> Array:
    result = np.zeros((len(lengths), len(stops)), dtype=np.float32)
    last_index = len(sums) - 1
    for cell in range(len(stops)):
        row = min(max(rows[cell], 0.0), sums.shape[1] - 1.0)
        col = min(max(cols[cell], 0.0), sums.shape[2] - 1.0)
        stop = min(max(stops[cell], 0), last_index)
        for node_row in range(int(row), int(np.ceil(row)) + 1):
            for node_col in range(int(col), int(np.ceil(col)) + 1):
                weight = np.float32((1 - abs(node_row - row)) * (1 - abs(node_col - col)))
                total = sums[stop, node_row, node_col]
                for index in range(len(lengths)):
                    start = min(max(stops[cell] - lengths[index], 0), last_index)
                    result[index, cell] += weight * (total - sums[start, node_row, node_col])
    return result
