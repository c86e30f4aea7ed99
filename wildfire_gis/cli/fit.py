from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult, build_command, build_command_result
from wildfire_gis.cli._workbench import add_job_options, model_option, open_job
from wildfire_gis.errors import InputError


@build_command
@add_job_options
@model_option
@click.option("--surface", nargs=2, metavar="X Y", help="Table: plot the predictions over these two columns.")
def fit(surface: tuple[str, str] | None, overwrite: bool, **job_options: Any) -> CommandResult:
    """Fit the model to all of a project's years, or to a table, and write model.zip."""
    from wildfire_gis.project.loading import Project
    from wildfire_gis.project.stages import run_stages

    job = open_job(**job_options)
    if isinstance(job, Project):
        if surface:
            raise InputError("--surface is for tables. Run `features`, and then fit features.parquet with --response.")
        return build_command_result(run_stages(job, "fit", overwrite=overwrite))
    from wildfire_gis.project.workbench import fit_table

    return build_command_result({"fit": fit_table(job, surface, overwrite=overwrite)})
