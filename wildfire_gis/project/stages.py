"""Run the stages of a project that are out of date. Checking them loads no numerical library."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wildfire_gis.dataset_files import list_dataset_files
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.files import (
    PathLike,
    check_inputs_preserved,
    compute_fingerprint,
    list_source_files,
    lock_directory,
    write_json,
)
from wildfire_gis.output_layout import WORKBENCH_KINDS
from wildfire_gis.ownership import open_project_scope
from wildfire_gis.progress import log
from wildfire_gis.project.loading import Project
from wildfire_gis.project.results import StageResult
from wildfire_gis.project.stage_registry import STAGES, StageState, list_outdated_kinds, resolve_dependencies
from wildfire_gis.temporary import remove_abandoned_directories

# QGIS saves the user's edits to these files, so modifying one does not make a stage out of date.
EDITABLE_SUFFIXES = {".qml", ".qgs", ".gpkg"}
# Keys of a stage's entry in the state file.
FINGERPRINT_KEY = "stamp"
OPTIONAL_OUTPUTS_KEY = "thorough"


def run(
    project: PathLike,
    *,
    output: PathLike | None = None,
    changes: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> dict[str, StageResult]:
    """Write the maps, scores and report of a project file, skipping stages that are up to date.

    Parameters
    ----------
    project : path
        The project file.
    output : path, optional
        The output directory. By default, the project file's ``output``.
    changes : mapping, optional
        Values that override the project file, by dotted key, such as ``{"model.name": "spatial-logistic"}``.
    overwrite : bool, default False
        Also replace files that this project did not write, or that were modified since. Inputs are never replaced.

    Returns
    -------
    dict of str to StageResult
        The results of ``align``, ``fit``, ``predict``, ``evaluate`` and ``report``, and of ``weather`` and
        ``outlook`` if the project has their inputs.

    Raises
    ------
    InputError
        If the project file or an input is invalid, or if an output would replace a protected file.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rasterio
    >>> import wildfire_gis as wg
    >>> random = np.random.default_rng(0)
    >>> grid = wg.Grid.from_bounds((-120, 36, -119, 37), crs="EPSG:4326", resolution=0.1)
    >>> with rasterio.open("fuel.tif", "w", "GTiff", 10, 10, 1, "EPSG:4326", grid.transform, "float32") as raster:
    ...     raster.write(random.random((1, 10, 10)))
    >>> pd.DataFrame({
    ...     "longitude": random.uniform(-120, -119, 300),
    ...     "latitude": random.uniform(36, 37, 300),
    ...     "date": pd.date_range("2001-01-01", "2005-12-31", periods=300).date,
    ... }).to_csv("fires.csv", index=False)
    >>> _ = Path("project.toml").write_text('''
    ... grid = { like = "fuel.tif" }
    ... fires = { path = "fires.csv", region = "bounds" }
    ... layers = { fuel = "fuel.tif" }
    ... model = { name = "spatial-logistic", history = false }
    ... ''')
    >>> results = wg.run("project.toml", changes={"features.lag": 0, "maps.uncertainty": False})
    >>> results["align"].facts["cells"], results["report"].files[0].name
    (100, 'report.html')
    """
    return run_all_stages(Project.load(project, output=output, changes=changes), overwrite=overwrite)


def run_all_stages(project: Project, *, overwrite: bool = False) -> dict[str, StageResult]:
    """Run the report stage and its dependencies, with their optional outputs, and issue any outlook."""
    with open_runner(project, overwrite=overwrite) as runner:
        runner.check_stages(resolve_dependencies(["report", "outlook"]), optional_outputs=True)
        results = runner.run_stages("predict", "evaluate", optional_outputs=True)
        if project.has_outlook:
            try:
                results |= runner.run_stages("outlook", skip=results)
            except InputError as error:  # such as a feed that lags the weather; the long-run results still hold
                warn_about_data(f"No outlook was issued. {error}")
        return results | runner.run_stages("report", optional_outputs=True, skip=results)


def run_stages(project: Project, *names: str, overwrite: bool = False) -> dict[str, StageResult]:
    """Run the stages in `names` and their dependencies, without their optional outputs."""
    with open_runner(project, overwrite=overwrite) as runner:
        return runner.run_stages(*names)


@contextmanager
def open_runner(project: Project, *, overwrite: bool, extra_inputs: Iterable[Path] = ()) -> Iterator[StageRunner]:
    """Lock the project's output directory against concurrent runs, and yield a runner for it."""
    layout = project.layout
    inputs = project.list_input_files()
    outputs = [
        layout.aligned,
        layout.maps,
        layout.outlook,
        layout.features,
        layout.model,
        layout.metrics,
        layout.report,
    ]
    check_inputs_preserved(inputs, outputs)
    with lock_directory(project.output):
        workbench_directories = [layout.root / name for name in WORKBENCH_KINDS]
        for directory in (layout.aligned, layout.maps, layout.outlook, *workbench_directories):
            remove_abandoned_directories(directory)
        yield StageRunner(project, inputs, tuple(extra_inputs), overwrite, _read_state(layout.stage_state))


@dataclass(frozen=True)
class StageRunner:
    """Runs the out-of-date stages of a project whose output directory is locked."""

    project: Project
    inputs: list[Path]
    extra_inputs: tuple[Path, ...]  # protected like `inputs`, but no stage depends on them
    overwrite: bool
    state: StageState

    def run_stages(
        self, *names: str, optional_outputs: bool = False, skip: Iterable[str] = ()
    ) -> dict[str, StageResult]:
        """Run the stages in `names` and their dependencies, after checking that all of them may write."""
        ordered_names = [name for name in resolve_dependencies(names) if name not in skip and self._is_used(name)]
        self.check_stages(ordered_names, optional_outputs=optional_outputs)
        results = {}
        for name in ordered_names:
            is_reused = self.is_up_to_date(name, optional_outputs=optional_outputs)
            if is_reused:
                log.info("%s is up to date", name)
            else:
                stage = STAGES[name]
                run_stage = (optional_outputs and stage.run_with_optional_outputs) or stage.run
                self._run_stage(name, run_stage, optional_outputs=optional_outputs)
            results[name] = self._get_result(name, is_reused=is_reused)
        return results

    def run_custom_stage(self, name: str, run_stage: Callable[[Project], StageResult]) -> dict[str, StageResult]:
        """Run `run_stage` in place of the stage `name`. Its outputs never pass for the stage's own."""
        self.check_stage_outputs(name)
        results = self.run_stages(*STAGES[name].dependencies)
        self._run_stage(name, run_stage, is_reusable=False)
        return results | {name: self._get_result(name, is_reused=False)}

    def check_stages(self, names: Iterable[str], *, optional_outputs: bool = False) -> None:
        """Raise InputError if any of the stages that will run would replace a protected file."""
        for name in filter(self._is_used, names):
            if not self.is_up_to_date(name, optional_outputs=optional_outputs):
                self.check_stage_outputs(name)

    def _is_used(self, name: str) -> bool:
        """Return whether the project uses the stage, or did so and has its files to remove."""
        return STAGES[name].is_enabled(self.project) or bool(self.state.get(name, {}).get("files"))

    def _get_result(self, name: str, *, is_reused: bool) -> StageResult:
        last_run = self.state[name]
        files = [self.project.output / path for path in last_run["files"]]
        return StageResult(files, last_run["text"], last_run["facts"], is_reused)

    def is_up_to_date(self, name: str, *, optional_outputs: bool = False) -> bool:
        """Return whether the stage's inputs, settings and output files are unchanged since its last run."""
        stage = STAGES[name]
        last_run = self.state.get(name)
        if not last_run:
            return False
        dependencies = filter(self._is_used, stage.dependencies)
        if not all(self.is_up_to_date(other, optional_outputs=optional_outputs) for other in dependencies):
            return False
        if optional_outputs and stage.run_with_optional_outputs and not last_run.get(OPTIONAL_OUTPUTS_KEY):
            return False
        for relative_path, signature in last_run["files"].items():
            path = self.project.output / relative_path
            if not path.exists() or _read_file_signature(path) != signature:
                return False
        return last_run[FINGERPRINT_KEY] == self._compute_fingerprint(name, last_run.get("input_files", []))

    def open_scope(self, outdated_kinds: Iterable[str] = ()) -> AbstractContextManager[None]:
        """Open a scope in which the project owns the files written. Its first commit moves `outdated_kinds` aside."""
        owner_path = self.project.path
        # The QGIS tool writes a new project file for each run into the same output directory.
        if owner_path.resolve().is_relative_to(self.project.layout.qgis_runs):
            owner_path = self.project.layout.qgis_runs
        return open_project_scope(
            self.project.output,
            source=owner_path,
            inputs=[self.project.path, *self.inputs, *self.extra_inputs],
            overwrite=self.overwrite,
            outdated_kinds=outdated_kinds,
        )

    def check_stage_outputs(self, name: str) -> None:
        """Raise InputError if the stage would replace a protected file, without running it or its dependencies."""
        with self.open_scope():
            STAGES[name].check_outputs(self.project)

    def record_saved_model(self) -> None:
        """Record that the maps come from a saved model, so that they conflict with any later `model` setting."""
        self.state["predict"] = {FINGERPRINT_KEY: None, "files": {}, "keys": {"model": None}}
        write_json(self.project.layout.stage_state, self.state)

    def _run_stage(
        self,
        name: str,
        run_stage: Callable[[Project], StageResult],
        *,
        optional_outputs: bool = False,
        is_reusable: bool = True,
    ) -> None:
        # The list is stored, so that the next run can check the fingerprint without loading GDAL.
        datasets = list_source_files(STAGES[name].list_sources(self.project))
        input_files = [str(path) for dataset in datasets for path in list_dataset_files(dataset, ask_gdal=True)]
        fingerprint = self._compute_fingerprint(name, input_files) if is_reusable else None
        outdated_kinds = list_outdated_kinds([name, *self._find_conflicting_stages(name)]) - {name}
        with self.open_scope(outdated_kinds):
            result = run_stage(self.project)
        signatures = {
            path.relative_to(self.project.output).as_posix(): _read_file_signature(path) for path in result.files
        }
        self.state[name] = {
            FINGERPRINT_KEY: fingerprint,
            "keys": self._compute_key_digests(name),
            "input_files": input_files,
            "files": signatures,
            "text": result.text,
            "facts": result.facts,
            OPTIONAL_OUTPUTS_KEY: optional_outputs,
        }
        write_json(self.project.layout.stage_state, self.state)

    def _compute_key_digests(self, name: str) -> dict[str, str]:
        return {key: compute_fingerprint(self.project.settings.model_dump(include={key})) for key in STAGES[name].keys}

    def _find_conflicting_stages(self, name: str) -> list[str]:
        """Return the stages that last ran with a different value of a key that stage `name` also depends on."""
        digests = self._compute_key_digests(name)
        return [
            other_name
            for other_name, last_run in self.state.items()
            if any(key in digests and digests[key] != digest for key, digest in last_run.get("keys", {}).items())
        ]

    def _compute_fingerprint(self, name: str, input_files: Iterable[str]) -> str:
        project = self.project
        stage = STAGES[name]
        dependency_runs = [self.state.get(dependency) for dependency in stage.dependencies]
        # Digests ignore the order of JSON objects, but the order of the layers determines the order of the columns.
        layer_order = list(project.settings.layers)
        settings = [self._compute_key_digests(name), layer_order, project.path.resolve(), project.output]
        paths = {*list_source_files(stage.list_sources(project)), *map(Path, input_files)}
        return compute_fingerprint(
            [settings, dependency_runs, stage.describe_inputs(project, self.state)], paths, ask_gdal=False
        )


def _read_state(path: Path) -> StageState:
    """Return each stage's last run. If the file is missing or corrupt, every stage runs again."""
    try:
        state = json.loads(path.read_text(encoding="utf-8"))
        return {
            name: last_run
            for name, last_run in state.items()
            if name in STAGES and {FINGERPRINT_KEY, "files"} <= last_run.keys()
        }
    except OSError, ValueError, AttributeError:
        return {}


def _read_file_signature(path: Path) -> list[int]:
    """Return the size and modification time of `path`, or an empty list if users may edit it."""
    if path.suffix in EDITABLE_SUFFIXES:
        return []
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
