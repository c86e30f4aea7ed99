"""The argument handling that compare, tune and select share, and the result of tune and select."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api.fit import open_training_data
from wildfire_gis.arrays import Array
from wildfire_gis.display import render_html
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.dataset import MapDataset
from wildfire_gis.models.settings import Settings
from wildfire_gis.output_layout import CHOICE_RESULT_FILES
from wildfire_gis.ownership import stage_outputs
from wildfire_gis.tabular.dataset import TableDataset
from wildfire_gis.tabular.table import Table
from wildfire_gis.validation.leaderboard import Leaderboard
from wildfire_gis.validation.splits import SELECTION_DESIGNS
from wildfire_gis.writers.tables import write_table
from wildfire_gis.writers.workbench_plots import plot_confusion, plot_variance

MAX_PRINTED_STEPS = 30


type Data = Stack | pd.DataFrame | PathLike


def open_dataset(
    data: Data,
    settings: Settings,
    *,
    design: str | None = None,
    response: str | None = None,
    above: float | None = None,
    group: str | None = None,
) -> MapDataset | TableDataset:
    """Open `data` for cross-validation. `design` applies to a Stack; `response`, `above` and `group` to a table."""
    training_data = open_training_data(data, settings, response=response, above=above, group=group)
    if isinstance(training_data, Table):
        if design:
            raise InputError(
                f"design={design!r} is for maps. To hold a table's related rows out together, give a group column."
            )
        return TableDataset(training_data, settings.seed, np.arange(len(training_data)))
    if design:
        lookup_option("design", design, dict.fromkeys(SELECTION_DESIGNS))
    return MapDataset.from_stack(training_data, settings, design)


@dataclass(frozen=True, repr=False)
class SelectionResult:
    """The result of `tune` or `select`. Pass its `settings` to `fit`, or its `changes` to `run`.

    Attributes
    ----------
    settings : Settings
        The selected settings.
    steps : DataFrame
        The candidates or steps that were tried. Their scores drove the selection, so they are optimistic.
    scores : Leaderboard
        The selected settings ("chosen"), the initial ones ("before") and the baselines, on data that
        the selection did not use.
    coefficients : DataFrame or None
        For selection by regression, the coefficients, standard errors and p-values of that separate regression,
        not of the model. ``attrs["rows"]`` is its sample size.
    explained : ndarray or None
        For a reduction, each component's fraction of the variance.
    """

    settings: Settings
    steps: pd.DataFrame
    scores: Leaderboard
    coefficients: pd.DataFrame | None = None
    explained: Array | None = None

    @property
    def changes(self) -> dict[str, Any]:
        """The selected settings, as keys of the project file."""
        settings = self.settings
        keys = {
            "name": settings.name,
            "params": settings.params,
            "columns": settings.columns,
            "reduce": settings.reduce,
        }
        return {f"model.{key}": value for key, value in keys.items() if value is not None}

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write the tables and the plots.

        Parameters
        ----------
        folder : str or Path
            The output directory. The files of an earlier result in it are replaced.
        overwrite : bool, default False
            Also replace files that wildfire-gis did not write.

        Returns
        -------
        list of Path
            The files written.
        """
        with stage_outputs(folder, CHOICE_RESULT_FILES[:2], kind="choice", overwrite=overwrite) as outputs:
            paths = self.write_files(outputs.staging_directory)
        return [Path(folder) / path.name for path in paths]

    def write_files(self, staging_directory: Path) -> list[Path]:
        """Write the tables and the plots to an empty `staging_directory`, and return their paths."""
        paths = [staging_directory / name for name in CHOICE_RESULT_FILES]
        steps_path, scores_path, coefficients_path, confusion_path, variance_path = paths
        write_table(self.steps, steps_path)
        write_table(self.scores.table.reset_index(), scores_path)
        if self.coefficients is not None:
            labels = {"n": self.coefficients.attrs["rows"], "source": "separate regression, not the fitted model"}
            write_table(self.coefficients.reset_index().assign(**labels), coefficients_path)
        if self.scores.confusion:
            plot_confusion(self.scores.confusion["chosen"], confusion_path, title=str(self.settings.name))
        if self.explained is not None:
            plot_variance(self.explained, variance_path, kept=len(self.steps))
        return [path for path in paths if path.exists()]

    def to_json(self) -> dict[str, Any]:
        """Return the selected settings, the steps and the scores as JSON values."""
        coefficients = None if self.coefficients is None else _convert_to_records(self.coefficients.reset_index())
        tables = {"steps": _convert_to_records(self.steps), "coefficients": coefficients}
        regression = None if self.coefficients is None else self.coefficients.attrs
        return {"choice": self.changes, **tables, "regression": regression, **self.scores.to_json()}

    def __repr__(self) -> str:
        format_float = "{:.4g}".format
        sections = []
        if len(self.steps):
            sections.append(self.steps.to_string(index=False, float_format=format_float, max_rows=MAX_PRINTED_STEPS))
        if self.coefficients is not None:
            table = self.coefficients.rename_axis(None).to_string(float_format=format_float)
            sections.append(f"{self.coefficients.attrs['note']}\n{table}")
        lines = [f"  {key} = {value!r}" for key, value in self.changes.items() if value != {}]
        if self.settings.columns == ():
            lines = ["  No column passes, so this method finds nothing better than a constant."]
        return "\n\n".join([*sections, "\n".join(["Chosen", *lines]), str(self.scores)])

    def _repr_html_(self) -> str:
        tables = [self.steps, self.coefficients, self.scores.tabulate_scores()]
        notes = [self.scores.describe_design()]
        if self.coefficients is not None:
            notes.insert(0, self.coefficients.attrs["note"])
        filled_tables = [table for table in tables if table is not None and len(table)]
        return render_html("Selection", self.changes, tables=filled_tables, notes=notes)


def _convert_to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(frame.to_json(orient="records", double_precision=15, default_handler=str))
