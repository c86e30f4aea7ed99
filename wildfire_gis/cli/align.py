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
def align(project: Path, output: Path | None, changes: tuple[str, ...], overwrite: bool) -> CommandResult:
    """Put the fires, the layers and any weather on one grid."""
    return run_stage("weather", project, output, changes, overwrite)
