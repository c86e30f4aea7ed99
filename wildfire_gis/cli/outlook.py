from functools import partial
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
@click.option("--period", metavar="FIRST:LAST", help="A hindcast of these months, such as 2011-01:2015-12.")
@click.option(
    "--lead", type=int, help="Months from the last weather used to the month predicted. Hindcasts default to 1."
)
@click.option("--zones", type=PATH, metavar="FILE", help="Also give the totals of each of these polygons.")
@add_project_options
@overwrite_option
def outlook(
    project: Path,
    period: str | None,
    lead: int | None,
    zones: Path | None,
    output: Path | None,
    changes: tuple[str, ...],
    overwrite: bool,
) -> CommandResult:
    """Predict the coming months, or past ones, from weather and recent fires."""
    from wildfire_gis.errors import InputError
    from wildfire_gis.files import list_source_files
    from wildfire_gis.outlook.months import parse_period
    from wildfire_gis.project.outlook_stages import run_outlook_stage
    from wildfire_gis.project.stages import open_runner

    loaded_project = load_project(project, output, changes)
    if not loaded_project.has_outlook:
        raise InputError(f"{project} has neither a [weather] table nor outlook.recent_fires. An outlook needs one.")
    if period is not None:
        parse_period(period)  # before the slow stages
    with open_runner(loaded_project, overwrite=overwrite, extra_inputs=list_source_files(zones)) as runner:
        if period is None and lead is None and zones is None:
            results = runner.run_stages("outlook")
        else:
            results = runner.run_custom_stage(
                "outlook", partial(run_outlook_stage, period=period, lead=lead, zones=zones)
            )
    command_result = build_command_result(results)
    new_results = [result for name, result in results.items() if name == "outlook" or not result.reused]
    return command_result._replace(text="\n\n".join(result.text for result in new_results if result.text))
