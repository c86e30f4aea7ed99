"""The model of a table: its response, the encoding of its columns as features, and the fitted estimator."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.display import render_html
from wildfire_gis.errors import InputError, suggest_name, warn_about_data
from wildfire_gis.features.targets import Task
from wildfire_gis.files import PathLike
from wildfire_gis.models.archive import save_archive, stored
from wildfire_gis.models.model import Model
from wildfire_gis.readers.tables import read_table
from wildfire_gis.tabular.columns import (
    format_truncated_list,
    normalize_levels,
    parse_numeric_column,
    warn_missing_values,
)
from wildfire_gis.tabular.screening import find_summary_rows

MAX_LEVELS = 50  # per text column; a rarer level is encoded as all zeros
MIN_CHECKED_ROWS = 10  # in fewer rows, blank or unseen values can be the majority by chance


def open_frame(data: pd.DataFrame | PathLike) -> tuple[pd.DataFrame, str]:
    """Return the table, and a label for it in messages."""
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise InputError(f"The table is a {type(data).__name__}, but it must be a DataFrame or the path of a file.")
    if not isinstance(data, pd.DataFrame):
        return read_table(data), str(data)
    frame = data.rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The table has two columns named {name!r}. Rename one.")
    return frame, "The table"


def find_data_rows(frame: pd.DataFrame, label: str) -> Array:
    """Return a mask that is false for total and subtotal rows, and warn about those rows."""
    is_data_row = np.ones(len(frame), dtype=bool)
    if summary_rows := find_summary_rows(frame):
        is_data_row[list(summary_rows)] = False
        descriptions = [f"record {position + 1} ({reason})" for position, reason in summary_rows.items()]
        warn_about_data(f"{label} has summary rows, which are left out: {format_truncated_list(descriptions)}.")
    return is_data_row


def blank_summary_rows(frame: pd.DataFrame, is_data_row: Array) -> pd.DataFrame:
    if is_data_row.all():
        return frame
    return frame.reset_index(drop=True)[is_data_row].reindex(range(len(frame)))


@stored("response")
@dataclass(frozen=True)
class Response:
    column: str = field(metadata={"key": "column"})
    task: Task = field(metadata={"key": "task"})
    above: float | None = field(default=None, metadata={"key": "above"})
    # The class whose probability is predicted, if the column holds two.
    positive: str | None = field(default=None, metadata={"key": "positive"})

    def __str__(self) -> str:
        if self.above is not None:
            return f"{self.column} > {self.above:g}"
        return self.column if self.positive is None else f"{self.column} = {self.positive}"


@stored("input")
@dataclass(frozen=True)
class EncodedColumn:
    """One feature: a numeric column, or the indicator of one level of a text column."""

    column: str = field(metadata={"key": "column"})
    level: str | None = field(default=None, metadata={"key": "level"})
    fill: float = field(default=0.0, metadata={"key": "fill"})  # replaces a missing number

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"


@stored("encoding")
@dataclass(frozen=True)
class Encoding:
    inputs: tuple[EncodedColumn, ...] = field(metadata={"key": "inputs"})
    # Each text column's levels in the training rows, including those that are not selected.
    levels: Mapping[str, tuple[str, ...]] = field(metadata={"key": "levels"})

    @classmethod
    def fit(cls, frame: pd.DataFrame, selected: Sequence[str] | None) -> Self:
        """Encode the `selected` columns or features of `frame`; all of them if it is None."""
        inputs = []
        levels = {}
        for name, column in frame.items():
            if column.dtype.kind == "f":
                inputs.append(EncodedColumn(name, fill=float(column.median()) if column.count() else 0.0))
            else:
                counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
                levels[name] = tuple(sorted(counts.index[:MAX_LEVELS]))
                inputs += [EncodedColumn(name, level) for level in levels[name]]
        if selected is not None:
            inputs = [feature for feature in inputs if feature.name in selected or feature.column in selected]
        return cls(
            tuple(inputs), {feature.column: levels[feature.column] for feature in inputs if feature.level is not None}
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.inputs)

    def build_matrix(self, frame: pd.DataFrame, dtype: type = np.float32) -> Array:
        """Return the [row, feature] matrix of a `frame` whose columns are floats or normalized text."""
        values: Array = np.empty((len(frame), len(self.inputs)), dtype=dtype, order="F")
        for index, feature in enumerate(self.inputs):
            column = frame[feature.column]
            values[:, index] = column.fillna(feature.fill) if feature.level is None else column == feature.level
        return values


def _check_levels(name: str, values: Array, levels: Sequence[str], label: str) -> None:
    """Warn of text values that are not in the training `levels`. Raise InputError if most rows have one."""
    unseen = values[~pd.Series(values).isin(levels).to_numpy()]
    if not len(unseen):
        return
    # With MAX_LEVELS levels, the training rows also had values outside `levels`.
    if len(values) >= MIN_CHECKED_ROWS and len(unseen) > len(values) / 2 and len(levels) < MAX_LEVELS:
        raise InputError(
            f"{label}: {name!r} has values that the model does not know in {len(unseen):,} of {len(values):,} rows, "
            f"such as {min(unseen)!r}. Use its values ({', '.join(levels)}), or fit it again without that column."
        )
    warn_about_data(f"{name!r} has values that the model does not know, such as {min(unseen)!r}.")


@stored("table-model")
@dataclass(frozen=True)
class TableModel:
    """The model that `fit` returns for a table.

    Attributes
    ----------
    model : Model
        The fitted estimator, with its `settings` and its feature names in `columns`.
    response : Response
        The predicted column, and whether it is a class or an amount.
    encoding : Encoding
        The conversion of the table's columns to features.
    table_path : Path or None
        The training table's file, if it had one.

    Examples
    --------
    >>> import wildfire_gis as wg
    >>> table = pd.DataFrame({"wind": [1.5, 9.5] * 30, "size": [2.0, 20.0] * 30})
    >>> model = wg.fit(table, "tree", response="size")
    >>> model.predict(table[:2]).round().tolist()
    [2.0, 20.0]
    """

    model: Model = field(metadata={"key": "model"})
    response: Response = field(metadata={"key": "response"})
    encoding: Encoding = field(metadata={"key": "encoding"})
    table_path: Path | None = field(default=None, compare=False)

    @property
    def coefficients(self) -> pd.DataFrame | None:
        """The table of coefficients.csv, for a "spatial-logistic" model. ``attrs["notes"]`` says how to read it."""
        table = self.model.coefficient_table
        return table.to_frame() if table else None

    def predict(self, table: pd.DataFrame | PathLike) -> pd.Series:
        """Predict each row of a table.

        Parameters
        ----------
        table : DataFrame, str or Path
            The rows to predict. Columns are matched by name.

        Returns
        -------
        Series
            The probability of the positive class, or the predicted amount. NaN for summary rows.

        Raises
        ------
        InputError
            If a column that the model needs is missing or unusable.
        """
        return self.predict_frame(*open_frame(table))

    def predict_frame(self, frame: pd.DataFrame, label: str) -> pd.Series:
        prefix = "probability" if self.response.task == "classes" else "predicted"
        is_data_row = find_data_rows(frame, label)
        predicted = np.full(len(frame), np.nan)
        prepared = self.prepare_frame(frame[is_data_row], label)
        predicted[is_data_row] = self.model.predict(self.encoding.build_matrix(prepared))
        return pd.Series(predicted, frame.index, name=f"{prefix}_{self.response.column}")

    def prepare_frame(self, frame: pd.DataFrame, label: str) -> pd.DataFrame:
        """Return the columns that the model needs, as floats or normalized text."""
        columns = {}
        for name in dict.fromkeys(feature.column for feature in self.encoding.inputs):
            if name not in frame:
                raise InputError(f"{label} has no column {name!r}, which the model needs. {suggest_name(name, frame)}")
            if name not in self.encoding.levels:
                columns[name] = parse_numeric_column(frame[name], label)
                if len(frame) >= MIN_CHECKED_ROWS and np.isnan(columns[name]).all():
                    raise InputError(f"{label}: {name!r} is blank in every row, but the model needs it. Fill it in.")
                continue
            columns[name] = normalize_levels(frame[name]).to_numpy(object)
            _check_levels(name, columns[name], self.encoding.levels[name], label)
        prepared = pd.DataFrame(columns)
        warn_missing_values(prepared)
        return prepared

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a zip file, which `load_model` opens.

        Parameters
        ----------
        path : str or Path
            The file to write, such as "model.zip".
        overwrite : bool, default False
            Replace a file that wildfire-gis did not write for this table.

        Raises
        ------
        InputError
            If `path` is the training table, or is such a file and `overwrite` is false.
        """
        save_archive(self, path, inputs=[self.table_path] if self.table_path else [], overwrite=overwrite)

    def __repr__(self) -> str:
        return f"<{self.model.settings.name} model of {self.response}, on {len(self.model.columns)} columns>"

    def _repr_html_(self) -> str:
        fields = {
            "Model": self.model.settings.name,
            "Response": self.response,
            "Columns": format_truncated_list(self.model.columns),
            "Table": self.table_path,
        }
        return render_html("Table model", fields)
