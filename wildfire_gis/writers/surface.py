"""The decision surface: the predictions of a table model over two of its columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wildfire_gis.errors import InputError, suggest_name
from wildfire_gis.files import PathLike
from wildfire_gis.tabular.model import TableModel
from wildfire_gis.tabular.table import Table
from wildfire_gis.writers.workbench_plots import plot_surface

POINTS_PER_AXIS = 120


def plot_decision_surface(model: TableModel, table: Table, columns: Sequence[str], path: PathLike) -> None:
    """Plot the predictions over two `columns`, with every other column fixed at its median or mode."""
    _validate_columns(model, columns)
    frame = table.frame
    coordinates = {name: np.linspace(frame[name].min(), frame[name].max(), POINTS_PER_AXIS) for name in columns}
    fixed_values = {
        name: column.median() if column.dtype.kind == "f" else column.mode().iloc[0] for name, column in frame.items()
    }
    meshes = np.meshgrid(*coordinates.values())
    varied_values = {name: mesh.ravel() for name, mesh in zip(columns, meshes, strict=True)}
    matrix = model.encoding.build_matrix(pd.DataFrame(fixed_values | varied_values))
    predictions = model.model.predict(matrix).reshape(POINTS_PER_AXIS, POINTS_PER_AXIS)
    plot_surface(
        coordinates,
        predictions,
        np.c_[frame[list(columns)], table.y],
        path,
        title=f"{model.model.settings.name}: {model.response}",
        is_classifier=model.response.task == "classes",
    )


def _validate_columns(model: TableModel, columns: Sequence[str]) -> None:
    if len(columns) != 2 or columns[0] == columns[1]:
        raise InputError(f"A surface needs two different columns, but got {list(columns)}.")
    numeric_columns = [encoded.column for encoded in model.encoding.inputs if encoded.level is None]
    for name in columns:
        if name not in numeric_columns:
            raise InputError(
                f"A surface needs the model's numeric columns, and {name!r} is not one. "
                f"{suggest_name(name, numeric_columns)}"
            )
