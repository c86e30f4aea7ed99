"""Run the workbench commands on a project or a table, and write their results to its output directory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from wildfire_gis.api.compare import Comparison, compare
from wildfire_gis.api.fit import load_model
from wildfire_gis.api.predict import predict
from wildfire_gis.api.select import select
from wildfire_gis.api.tune import tune
from wildfire_gis.api.workbench import SelectionResult
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.models.registry import LEARNERS
from wildfire_gis.models.settings import Settings
from wildfire_gis.output_layout import CHOICE_FILE, CHOICE_RESULT_FILES, LEADERBOARD_FILE, WORKBENCH_KINDS, OutputLayout
from wildfire_gis.ownership import check_output, check_outputs, open_project_scope, stage_output, stage_outputs
from wildfire_gis.project.choices import write_choice
from wildfire_gis.project.coefficients import write_coefficients
from wildfire_gis.project.loading import Project
from wildfire_gis.project.results import StageResult
from wildfire_gis.project.stages import open_runner
from wildfire_gis.readers.tables import PARQUET_SUFFIXES
from wildfire_gis.tabular.model import TableModel
from wildfire_gis.tabular.table import Table
from wildfire_gis.writers.surface import plot_decision_surface

COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zip"}
_SELECTION_FILES = (CHOICE_FILE, *CHOICE_RESULT_FILES[:2])  # the files that every tune or select writes
# The `--set` keys that apply to a table, and the Settings field of each.
_TABLE_KEYS = {f"model.{name}": name for name in ("name", "params", "columns", "reduce")} | {"seed": "seed"}


@dataclass(frozen=True)
class TableJob:
    """A table and its model settings, for the commands that accept a table instead of a project."""

    path: Path
    output: Path
    settings: Settings
    outcome: Mapping[str, Any]  # response, above and group

    @classmethod
    def from_arguments(
        cls, path: Path, output: Path | None, changes: Sequence[tuple[str, Any]], **outcome: Any
    ) -> TableJob:
        fields: dict[str, Any] = {}
        for key, value in changes:
            section, _, entry_name = key.rpartition(".")
            is_nested_key = section in ("model.params", "model.reduce")
            if is_nested_key and isinstance(fields.get(_TABLE_KEYS[section], {}), dict):
                fields.setdefault(_TABLE_KEYS[section], {})[entry_name] = value
            else:
                fields[lookup_option("key for a table:", key, _TABLE_KEYS)] = value
        return cls(path, output or _get_default_output(path), Settings(**fields), outcome)

    @property
    def layout(self) -> OutputLayout:
        return OutputLayout(self.output)

    def open_scope(
        self, *, overwrite: bool, outdated_kinds: Iterable[str] = (), extra_inputs: Iterable[Path] = ()
    ) -> AbstractContextManager[None]:
        """Open a scope in which the table owns the files written. Its first commit moves `outdated_kinds` aside."""
        return open_project_scope(
            self.output,
            source=self.path,
            inputs=[self.path, *extra_inputs],
            overwrite=overwrite,
            outdated_kinds=outdated_kinds,
            is_table=True,
        )


def _get_default_output(table: Path) -> Path:
    """Return the default output directory of a table.

    >>> str(_get_default_output(Path("data/plots.2020.csv.gz")))
    'plots.2020-out'
    """
    name = table.stem if table.suffix.lower() in COMPRESSION_SUFFIXES else table.name
    return Path(f"{Path(name).stem}-out")


def run_comparison(job: Project | TableJob, *, overwrite: bool, **options: Any) -> StageResult:
    """Call `compare` with `options`, and write the leaderboard and the models."""
    file_names = [LEADERBOARD_FILE, *(f"{name}.zip" for name in options.get("models") or LEARNERS)]
    return _run_job(job, partial(compare, **options), "compare", file_names, overwrite=overwrite)


def run_tuning(job: Project | TableJob, *, overwrite: bool, **options: Any) -> StageResult:
    """Call `tune` with `options`, and write choice.toml and its scores."""
    return _run_job(job, partial(tune, **options), "tune", _SELECTION_FILES, overwrite=overwrite)


def run_selection(job: Project | TableJob, *, overwrite: bool, **options: Any) -> StageResult:
    """Call `select` with `options`, and write choice.toml and its scores."""
    return _run_job(job, partial(select, **options), "select", _SELECTION_FILES, overwrite=overwrite)


def _run_job(
    job: Project | TableJob,
    compute_result: Callable[..., Comparison | SelectionResult],
    directory_name: str,
    file_names: Sequence[str],
    *,
    overwrite: bool,
) -> StageResult:
    """Check that `file_names` may be written, call `compute_result` on the job's data, and save the result."""
    directory = job.output / directory_name
    kind = WORKBENCH_KINDS[directory_name]
    if isinstance(job, TableJob):
        with job.open_scope(overwrite=overwrite):
            check_outputs(directory, file_names, kind=kind)
            return _save_result(compute_result(job.path, model=job.settings, **job.outcome), directory)
    with open_runner(job, overwrite=overwrite) as runner, runner.open_scope():
        check_outputs(directory, file_names, kind=kind)
        runner.run_stages("align")
        return _save_result(compute_result(job.output, model=job.settings.model), directory)


def _save_result(result: Comparison | SelectionResult, directory: Path) -> StageResult:
    if isinstance(result, Comparison):
        files = result.save(directory)
        return StageResult(files, f"{result}\n\nTables, models and plots: {directory}", result.to_json())
    with stage_outputs(directory, [CHOICE_FILE], kind="choice") as outputs:
        write_choice(outputs.staging_directory / CHOICE_FILE, result.changes)
        staged_paths = result.write_files(outputs.staging_directory)
    files = [directory / CHOICE_FILE, *(directory / path.name for path in staged_paths)]
    note = f"Tables and plots: {directory}\nTo use this, add: --choice {directory / CHOICE_FILE}"
    return StageResult(files, f"{result}\n\n{note}", result.to_json())


def fit_table(job: TableJob, surface: Sequence[str] | None = None, *, overwrite: bool = False) -> StageResult:
    """Fit and save a model of the table. `surface` names two columns to plot its predictions over."""
    layout = job.layout
    files = [layout.model, layout.surface] if surface else [layout.model]
    with job.open_scope(overwrite=overwrite, outdated_kinds=["surface", "coefficients", "predict_table"]):
        check_output(layout.model, kind="fit")
        if job.settings.name == "spatial-logistic":
            check_output(layout.coefficients, kind="coefficients")
        table = Table.from_data(job.path, job.settings, **job.outcome)
        with stage_output(layout.surface, kind="surface") if surface else nullcontext() as plot_path:
            model = table.fit(job.settings)
            if surface and plot_path:
                plot_decision_surface(model, table, surface, plot_path)
            model.save(layout.model)
        text = f"Fitted a {repr(model)[1:-1]} and {len(table):,} rows: {', '.join(map(str, files))}"
        summary = {"model": job.settings.name, "response": str(model.response), "columns": model.model.columns}
        result = StageResult(files, text, {**summary, "rows": len(table)})
        return write_coefficients(model.model, layout.coefficients, result)


def predict_table(job: TableJob, path: Path, *, overwrite: bool = False) -> StageResult:
    """Write the table again, with a saved model's predictions as its last column."""
    model = load_model(path)
    if not isinstance(model, TableModel):
        raise InputError(f"{path} was fitted to a map, so it needs a project file, and {job.path} is not one.")
    output = job.layout.get_predictions_path(".parquet" if job.path.suffix.lower() in PARQUET_SUFFIXES else ".csv")
    outdated_kinds = [] if path.resolve() == job.layout.model.resolve() else ["fit", "surface", "coefficients"]
    with job.open_scope(overwrite=overwrite, outdated_kinds=outdated_kinds, extra_inputs=[path]):
        frame: Any = predict(model, job.path, output)
    text = f"Predicted {model.response} for {len(frame):,} rows, in the column {frame.columns[-1]}: {output}"
    return StageResult([output], text, {"rows": len(frame), "column": frame.columns[-1]})
