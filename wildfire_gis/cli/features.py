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
from wildfire_gis.errors import InputError


@build_command
@click.argument("project", type=PATH)
@click.option("--points", type=PATH, metavar="FILE", help="Write the table as points in this .gpkg instead.")
@click.option("--month", type=click.IntRange(1, 12), help="With --points: only this month.")
@add_project_options
@overwrite_option
def features(
    project: Path,
    points: Path | None,
    month: int | None,
    output: Path | None,
    changes: tuple[str, ...],
    overwrite: bool,
) -> CommandResult:
    """Write the lag table, features.parquet."""
    if not points:
        if month:
            raise InputError("--month chooses the rows of --points. Add --points FILE.gpkg, or leave --month out.")
        return run_stage("features", project, output, changes, overwrite)
    from wildfire_gis.api.lag_table import check_points_file, write_lag_points
    from wildfire_gis.project.stages import open_runner

    loaded_project = load_project(project, output, changes)
    # Check before the expensive alignment.
    check_points_file(points, loaded_project.list_input_files(), overwrite=overwrite)
    lag = loaded_project.settings.features.lag
    with open_runner(loaded_project, overwrite=overwrite) as runner:
        runner.run_stages("align")
        row_count, column_count = write_lag_points(
            loaded_project.output, points, lag=lag, month=month, overwrite=overwrite
        )
    text = f"Lag table of {row_count:,} points and {column_count:,} columns: {points}"
    return CommandResult(text, {"rows": row_count, "columns": column_count, "files": [points]})
