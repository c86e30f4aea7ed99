from pathlib import Path

import click

from wildfire_gis.cli._shared import (
    PATH,
    CommandResult,
    add_project_options,
    build_command,
    load_project,
    overwrite_option,
)


@build_command
@click.argument("project", type=PATH)
@click.option("--at", "point", type=float, nargs=2, required=True, metavar="LON LAT", help="A point, in degrees.")
@click.option("--month", help="A calendar month, such as 7, or an outlook's, such as 2012-07. By default, the peak.")
@click.option("--lead", type=int, default=1, show_default=True, help="With a dated month: the outlook's lead.")
@click.option(
    "--plot", type=PATH, metavar="FILE", help="The waterfall plot. By default, explanation.png in the output."
)
@add_project_options
@overwrite_option
def explain(
    project: Path,
    point: tuple[float, float],
    month: str | None,
    lead: int,
    plot: Path | None,
    output: Path | None,
    changes: tuple[str, ...],
    overwrite: bool,
) -> CommandResult:
    """Split one cell's log odds among the layers, history, weather and recent fires."""
    from wildfire_gis.project.explanation import explain_project_cell

    loaded_project = load_project(project, output, changes)
    plot_path = plot or loaded_project.layout.explanation
    explanation = explain_project_cell(loaded_project, point, plot_path, month=month, lead=lead, overwrite=overwrite)
    data = {**explanation.to_json(), "text": str(explanation), "plot": plot_path.absolute()}
    return CommandResult(f"{explanation}\nWaterfall plot: {plot_path}", data)
