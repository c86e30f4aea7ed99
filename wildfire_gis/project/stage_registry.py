"""The stages of a project. To add one, write its `run_*_stage` function and add an entry to `STAGES`.

Each function imports its libraries when it is called, so that an up-to-date project loads no numerical library.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wildfire_gis.map_specs import OUTLOOK_MAP_SPECS, get_map_file, list_target_maps
from wildfire_gis.output_layout import (
    FIRE_TABLE_FILE,
    OUTLOOK_TOTALS_FILE,
    REGION_SHARE_FILE,
    STACK_FILE,
    list_stack_files,
)
from wildfire_gis.ownership import check_output, check_outputs
from wildfire_gis.project.loading import Project
from wildfire_gis.project.outlook_stages import TRAINING_DIGEST_KEY, run_outlook_stage, run_weather_stage
from wildfire_gis.project.results import StageResult, add_style_files

if TYPE_CHECKING:
    from wildfire_gis.mapping.model import MapModel

type StageState = dict[str, dict[str, Any]]  # by stage, the record of its last run


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One step of a project. Its name in `STAGES` is also the ownership kind of the files that it writes.

    Attributes
    ----------
    run
        Writes the stage's outputs.
    check_outputs
        Raises InputError if `run` would replace a protected file. It is called before any stage runs.
    dependencies
        The stages whose outputs this stage reads.
    prerequisites
        Stages that run first, but that affect this one only through `describe_inputs`.
    list_sources
        Returns the project's paths and patterns that this stage reads.
    describe_inputs
        Returns anything else that the outputs depend on.
    is_enabled
        Returns whether the project uses this stage.
    keys
        The top-level keys of the project file that the outputs depend on.
    derived_kinds
        Other kinds of output that become outdated whenever this stage does.
    run_with_optional_outputs
        A variant of `run` that also writes outputs that are expensive to compute, if the stage has any.
    """

    run: Callable[[Project], StageResult]
    check_outputs: Callable[[Project], object]
    dependencies: tuple[str, ...] = ()
    prerequisites: tuple[str, ...] = ()
    list_sources: Callable[[Project], list[Path]] = lambda _: []
    describe_inputs: Callable[[Project, StageState], object] = lambda *_: None
    is_enabled: Callable[[Project], bool] = lambda _: True
    keys: tuple[str, ...] = ()
    derived_kinds: tuple[str, ...] = ()
    run_with_optional_outputs: Callable[[Project], StageResult] | None = None


def run_align_stage(project: Project) -> StageResult:
    import numpy as np

    from wildfire_gis.project.inputs import build_stack

    directory = project.layout.aligned
    stack = build_stack(project, directory)
    grid = stack.grid
    rasters = [directory / name for name in stack.file_fingerprints]
    files = [directory / STACK_FILE, *add_style_files(rasters)]
    cell_count = int(np.count_nonzero(stack.region))
    summary: dict[str, Any] = {"shape": grid.shape, "cells": cell_count, "layers": list(stack.layers)}
    text = f"Aligned {', '.join(stack.layers)} on {grid.height} x {grid.width} cells; {cell_count:,} are modelled"
    if not stack.has_fires:
        return StageResult(files, text, summary)
    summary["fires"] = {**asdict(stack.ledger), "kept": stack.ledger.kept}
    summary["fires"]["gaps"] = [asdict(gap) for gap in stack.gaps]
    return StageResult([*files, directory / FIRE_TABLE_FILE], f"{text}\n{stack.describe_fires()}", summary)


def _check_align_outputs(project: Project) -> None:
    names = list_stack_files(project.settings.layers, has_fires=bool(project.settings.fires.path))
    check_outputs(project.layout.aligned, names, kind="align")


def run_features_stage(project: Project) -> StageResult:
    from wildfire_gis.api.lag_table import write_lag_table

    path = project.layout.features
    row_count, column_count = write_lag_table(project.output, path, lag=project.settings.features.lag)
    text = f"Lag table of {row_count:,} rows and {column_count:,} columns: {path}"
    return StageResult([path], text, {"rows": row_count, "columns": column_count})


def run_fit_stage(project: Project) -> StageResult:
    from wildfire_gis.mapping.loading import open_stack
    from wildfire_gis.mapping.protocol import describe_protocol
    from wildfire_gis.outlook.fitting import fit_model_with_outlook
    from wildfire_gis.project.coefficients import write_coefficients

    path = project.layout.model
    model = fit_model_with_outlook(open_stack(project.output), project.settings.model, project.max_lead)
    model.save(path)
    text = f"Fitted a {repr(model)[1:-1]}: {path}"
    if model.outlook:
        text += f"\nIt has an outlook for leads of 0 to {model.outlook.max_lead} months"
    if model.protocol:
        text += f"\n{describe_protocol(model.protocol)}"
    summary = {"model": model.model.settings.name, "history": model.config.history, "protocol": model.protocol}
    return write_coefficients(model.model, project.layout.coefficients, StageResult([path], text, summary))


def _check_fit_outputs(project: Project) -> None:
    check_output(project.layout.model, kind="fit")
    if project.settings.model.name == "spatial-logistic":
        check_output(project.layout.coefficients, kind="coefficients")


def run_evaluate_stage(project: Project) -> StageResult:
    from wildfire_gis.api.evaluate import evaluate

    path = project.layout.metrics
    evaluation = evaluate(project.output, project.settings.model, max_lead=project.max_lead)
    evaluation.save(path)
    summary = {"designs": evaluation.designs, "skipped": evaluation.skipped, "verdict": str(evaluation.verdict or "")}
    summary["outlook"] = evaluation.outlook
    return StageResult([path], str(evaluation), summary)


def run_predict_stage(
    project: Project,
    *,
    model_path: Path | None = None,
    baseline: Path | None = None,
    extrapolate: bool = False,
    uncertainty_by_default: bool = False,
) -> StageResult:
    """Write the maps and the QGIS project.

    If `maps.uncertainty` is unset, `uncertainty_by_default` enables it unless the grid is large.
    """
    from wildfire_gis.alignment.stack import Stack
    from wildfire_gis.api.predict import LARGE_GRID_CELL_COUNT, predict
    from wildfire_gis.writers.qgis_project import write_qgis_project

    layout = project.layout
    stack = Stack.open(project.output)
    uncertainty = project.settings.maps.uncertainty
    if uncertainty is None:
        uncertainty = uncertainty_by_default and stack.grid.size <= LARGE_GRID_CELL_COUNT
    maps = predict(
        model_path or layout.model,
        stack,
        layout.maps,
        baseline=baseline,
        applicability=project.settings.maps.applicability,
        uncertainty=uncertainty,
        extrapolate=extrapolate,
    )
    rasters = [*maps.paths.values(), *layout.maps.glob(REGION_SHARE_FILE)]
    files = [*add_style_files(rasters), *write_qgis_project(project.output)]
    lines = [
        f"Maps in {layout.maps}: {', '.join(maps.paths)}",
        maps.describe_applicability(),
        f"For QGIS: {layout.qgis_project}",
    ]
    summary = {"maps": list(maps.paths), "outside_applicability": maps.outside_fraction}
    return StageResult(files, "\n".join(filter(None, lines)), summary)


def _check_predict_outputs(project: Project) -> None:
    layout = project.layout
    names = [get_map_file(name) for name in list_target_maps(project.settings.model.target)]
    check_outputs(layout.maps, names, kind="predict")
    check_output(layout.qgis_project, kind="qgis_project")
    check_output(layout.fire_points, kind="fire_points")


def _check_outlook_outputs(project: Project) -> None:
    names = [*map(get_map_file, OUTLOOK_MAP_SPECS), OUTLOOK_TOTALS_FILE]
    check_outputs(project.layout.outlook, names, kind="outlook")
    check_output(project.layout.qgis_project, kind="qgis_project")


def run_report_stage(project: Project, *, model: MapModel | None = None) -> StageResult:
    from wildfire_gis.api.report import write_report

    settings = project.settings.report
    zones = project.resolve_paths(settings.zones) if settings.zones else None
    path = write_report(project.output, model=model, title=settings.title, zones=zones)
    return StageResult([path], f"Report: {path}", {})


def _describe_outlook_inputs(project: Project, state: StageState) -> object:
    """Return what fitting an outlook depends on. Weather after the record is no part of it."""
    if not project.has_outlook:
        return None
    return [project.max_lead, state.get("weather", {}).get("facts", {}).get(TRAINING_DIGEST_KEY, [])]


STAGES = {
    "align": Stage(
        run=run_align_stage,
        check_outputs=_check_align_outputs,
        list_sources=Project.list_stack_sources,
        keys=("grid", "fires", "layers"),
        derived_kinds=("fire_points", "compare", "choice"),
    ),
    "weather": Stage(
        run=run_weather_stage,
        check_outputs=lambda _: None,  # its file names depend on the series' years
        # Not a dependency, which would discard the aligned weather whenever a layer changed.
        prerequisites=("align",),
        list_sources=Project.list_weather_sources,
        describe_inputs=lambda project, state: [list(project.settings.weather), state.get("align")],
        is_enabled=lambda project: bool(project.settings.weather),
        keys=("weather",),
    ),
    "features": Stage(
        run=run_features_stage,
        check_outputs=lambda project: check_output(project.layout.features, kind="features"),
        dependencies=("align",),
        keys=("features",),
    ),
    "fit": Stage(
        run=run_fit_stage,
        check_outputs=_check_fit_outputs,
        derived_kinds=("coefficients", "explanation"),
        dependencies=("align",),
        prerequisites=("weather",),
        describe_inputs=_describe_outlook_inputs,
        keys=("features", "model", "seed"),
    ),
    "evaluate": Stage(
        run=run_evaluate_stage,
        check_outputs=lambda project: check_output(project.layout.metrics, kind="evaluate"),
        dependencies=("align",),
        prerequisites=("weather",),
        describe_inputs=_describe_outlook_inputs,
        keys=("features", "model", "seed"),
    ),
    "predict": Stage(
        run=run_predict_stage,
        run_with_optional_outputs=partial(run_predict_stage, uncertainty_by_default=True),
        check_outputs=_check_predict_outputs,
        dependencies=("fit",),
        keys=("maps",),
        derived_kinds=("qgis_project",),
    ),
    "outlook": Stage(
        run=run_outlook_stage,
        check_outputs=_check_outlook_outputs,
        dependencies=("fit", "weather"),
        list_sources=Project.list_feed_sources,
        describe_inputs=lambda _, state: state.get("evaluate"),  # for the notes on leads without skill
        is_enabled=lambda project: project.has_outlook,
        keys=("outlook",),
        derived_kinds=("report",),
    ),
    "report": Stage(
        run=run_report_stage,
        check_outputs=lambda project: check_output(project.layout.report, kind="report"),
        dependencies=("predict", "evaluate"),
        list_sources=Project.list_report_sources,
        keys=("report",),
    ),
}


def resolve_dependencies(names: Iterable[str], *, with_prerequisites: bool = True) -> list[str]:
    """Return the stages in `names` and their transitive dependencies, in execution order.

    >>> resolve_dependencies(["report"])
    ['align', 'weather', 'fit', 'predict', 'evaluate', 'report']
    """
    ordered_names = []
    for name in names:
        stage = STAGES[name]
        earlier_names = stage.dependencies + stage.prerequisites if with_prerequisites else stage.dependencies
        ordered_names += resolve_dependencies(earlier_names, with_prerequisites=with_prerequisites)
        ordered_names.append(name)
    return list(dict.fromkeys(ordered_names))


def list_outdated_kinds(names: Iterable[str]) -> set[str]:
    """Return the kinds of output written by the stages in `names` and by every stage that depends on them."""
    changed_stages = set(names)
    affected_stages = [
        name for name in STAGES if changed_stages.intersection(resolve_dependencies([name], with_prerequisites=False))
    ]
    return {kind for name in affected_stages for kind in (name, *STAGES[name].derived_kinds)}
