import re
from pathlib import Path

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command
from wildfire_gis.project.presets import PRESETS, WORLDCLIM_RESOLUTIONS, write_project


@build_command
@click.argument("path", type=PATH, default="project.toml", metavar="[FILE]")
@click.option("--preset", type=click.Choice(list(PRESETS)), help="A project for the lower 48 states, on public data.")
@click.option(
    "--resolution", type=click.Choice(list(WORLDCLIM_RESOLUTIONS)), help="A preset's cell size. By default, 10arcmin."
)
@click.option("--data", type=PATH, metavar="DIR", help="Where a preset keeps its downloads. Projects can share it.")
def init(path: Path, preset: str | None, resolution: str | None, data: Path | None) -> CommandResult:
    """Write a commented project file. An existing file is never overwritten."""
    project_path = write_project(path, preset=preset, resolution=resolution, data_directory=data)
    argument = project_path.as_posix()
    if re.search(r"[^\w./:-]", argument):
        argument = f'"{argument}"'  # cmd.exe does not accept the single quotes of shlex.quote
    next_step = f"Download its data with `wildfire-gis fetch {argument}`" if preset else "Fill in its paths and grid"
    text = f"Wrote {project_path}. {next_step}, and then use `wildfire-gis run {argument}`."
    return CommandResult(text, {"files": [project_path]})
