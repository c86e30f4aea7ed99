from pathlib import Path

import click

from wildfire_gis.cli._shared import (
    PATH,
    CommandResult,
    add_project_options,
    build_command,
    load_project,
    overwrite_option,
    run_stage,
)


@build_command
@click.argument("project", type=PATH)
@click.option("--map", "map_path", type=PATH, metavar="FILE", help="Score this map on the project's fires instead.")
@add_project_options
@overwrite_option
def evaluate(
    project: Path, map_path: Path | None, output: Path | None, changes: tuple[str, ...], overwrite: bool
) -> CommandResult:
    """Score the model on held-out fires, and write metrics.json."""
    if not map_path:
        return run_stage("evaluate", project, output, changes, overwrite)
    from wildfire_gis.api.evaluate_map import evaluate_map
    from wildfire_gis.project.inputs import build_stack

    loaded_project = load_project(project, output, changes)
    # The years to score usually differ from the project's, so the stack is temporary and no output is written.
    stack = build_stack(loaded_project)
    evaluation = evaluate_map(stack, map_path, seed=loaded_project.settings.seed)
    return CommandResult(str(evaluation), evaluation.to_json())
