"""Stepwise and best-subset selection of columns, on regressions fitted by statsmodels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wildfire_gis.errors import InputError
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.coefficients import INTERCEPT
from wildfire_gis.models.linear import Scaling

MAX_SUBSET_COLUMNS = 12  # 4,096 fits
MAX_COLUMNS = 300
type ColumnSelection = tuple[tuple[str, ...], pd.DataFrame]  # the selected columns, and a table of the steps


@dataclass(frozen=True)
class Regression:
    """A regression with an intercept: logistic for classes, least squares for amounts, and of log(1 + y) for totals."""

    rows: Rows
    task: Task

    @cached_property
    def candidates(self) -> list[str]:
        """The columns that are linearly independent of earlier ones. The others would have no p-value."""
        count = len(self.rows.columns)
        if count > min(MAX_COLUMNS, len(self.rows) - 2):
            raise InputError(
                f"Selection by regression takes up to {MAX_COLUMNS} columns, and two more rows than columns, "
                f"but there are {count:,} columns and {len(self.rows):,} rows. "
                "Name fewer in model.columns, or select by score."
            )
        scaled = Scaling.fit(self.rows.values)(self.rows.values).astype(float) / np.sqrt(len(self.rows))
        basis = np.empty((len(self.rows), 0))
        independent: list[str] = []
        for name, column in zip(self.rows.columns, (scaled - scaled.mean(axis=0)).T, strict=True):
            residual = column - basis @ (column @ basis)
            norm = np.linalg.norm(residual)
            if norm > 1e-4:
                basis = np.c_[basis, residual / norm]
                independent.append(name)
        return independent

    def fit(self, columns: Sequence[str]) -> Any:
        from statsmodels.genmod.families import Binomial
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS

        values = np.c_[np.ones(len(self.rows)), self.rows.select_columns(columns).values]
        if self.task != "classes":
            return OLS(np.log1p(self.rows.y) if self.task == "totals" else self.rows.y, values).fit()
        # A column that separates the classes gets a p-value near 1, where Logit's solver would stop.
        with warnings.catch_warnings(action="ignore"):
            return GLM(self.rows.y, values, family=Binomial()).fit()

    def compute_p_values(self, columns: Sequence[str]) -> dict[str, float]:
        return dict(zip(columns, np.nan_to_num(self.fit(columns).pvalues[1:], nan=1).tolist(), strict=True))

    def build_coefficient_table(self, columns: Sequence[str]) -> pd.DataFrame:
        fitted = self.fit(columns)
        table = {"coefficient": fitted.params, "standard_error": fitted.bse, "p_value": fitted.pvalues}
        frame = pd.DataFrame(table, pd.Index([INTERCEPT, *columns], name="column"))
        family = "logistic" if self.task == "classes" else "least-squares"
        frame.attrs["rows"] = len(self.rows)
        frame.attrs["note"] = (
            f"A separate {family} regression (n = {len(self.rows):,} rows) that guides the selection. "
            "These are not the fitted model's coefficients.\n"
            "Its p-values take the rows as independent and ignore the selection, so they are too small."
        )
        return frame

    def select_stepwise(self, level: float, *, add: bool, drop: bool) -> ColumnSelection:
        """Drop the least significant column while its p-value exceeds `level`; otherwise add the most significant."""
        selected = [] if add else list(self.candidates)
        steps = []
        visited: set[frozenset[str]] = set()
        # Stop when a step changes nothing, or when adding and dropping enter a cycle.
        while frozenset(selected) not in visited:
            visited.add(frozenset(selected))
            if drop and (removal := self._find_column_to_drop(selected, level)):
                selected.remove(removal[0])
                steps.append(("drop", *removal))
            elif add and (addition := self._find_column_to_add(selected, level)):
                selected.append(addition[0])
                steps.append(("add", *addition))
        columns = tuple(name for name in self.candidates if name in selected)
        return columns, pd.DataFrame(steps, columns=["step", "column", "p_value"])

    def _find_column_to_drop(self, selected: Sequence[str], level: float) -> tuple[str, float] | None:
        """Return the name and p-value of the least significant column, if that p-value exceeds `level`."""
        if not selected:
            return None
        name, p_value = max(self.compute_p_values(selected).items(), key=lambda item: item[1])
        return (name, p_value) if p_value > level else None

    def _find_column_to_add(self, selected: Sequence[str], level: float) -> tuple[str, float] | None:
        """Return the name and p-value of the most significant unselected column, if that is below `level`."""
        significant = []
        for name in self.candidates:
            if name in selected:
                continue
            fitted = self.fit([*selected, name])
            if fitted.pvalues[-1] < level:
                # The test statistic still ranks columns whose p-values underflow to 0.
                significant.append((-abs(fitted.tvalues[-1]), fitted.pvalues[-1], name))
        if not significant:
            return None
        _, p_value, name = min(significant)
        return name, p_value

    def select_best_subset(self, criterion: str) -> ColumnSelection:
        """Fit every subset, and select the one with the lowest `criterion`. The steps list the best of each size."""
        count = len(self.candidates)
        if count > MAX_SUBSET_COLUMNS:
            raise InputError(
                f"Best-subset selection fits every subset, so it takes up to {MAX_SUBSET_COLUMNS} columns, and there "
                f"are {count} (each value of a text column is one). Name fewer in model.columns, or use 'stepwise'."
            )
        penalty = 2 if criterion == "aic" else np.log(len(self.rows))
        best_by_size = [
            min(
                (penalty * (size + 1) - 2 * self.fit(subset).llf, subset)
                for subset in combinations(self.candidates, size)
            )
            for size in range(count + 1)
        ]
        steps = [(len(subset), value, ", ".join(subset)) for value, subset in best_by_size]
        return min(best_by_size)[1], pd.DataFrame(steps, columns=["size", criterion, "columns"])
