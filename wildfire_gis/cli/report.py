from pathlib import Path

import click

from wildfire_gis.cli._shared import (
    PATH,
    CommandResult,
    add_project_options,
    build_command,
    overwrite_option,
    run_stage,
)


@build_command
@click.argument("project", type=PATH)
@add_project_options
@overwrite_option
def report(project: Path, output: Path | None, changes: tuple[str, ...], overwrite: bool) -> CommandResult:
    """Write report.html: what the maps mean, and how far to trust them."""
    return run_stage("report", project, output, changes, overwrite)
