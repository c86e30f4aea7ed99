from pathlib import Path

import click

from wildfire_gis.cli._shared import (
    PATH,
    CommandResult,
    add_project_options,
    build_command,
    build_command_result,
    load_project,
    overwrite_option,
)


@build_command
@click.argument("project", type=PATH)
@add_project_options
@overwrite_option
def run(project: Path, output: Path | None, changes: tuple[str, ...], overwrite: bool) -> CommandResult:
    """Make everything: maps, scores and report."""
    from wildfire_gis.project.stages import run_all_stages

    return build_command_result(run_all_stages(load_project(project, output, changes), overwrite=overwrite))
