from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.cli._workbench import (
    add_fold_options,
    add_job_options,
    build_workbench_result,
    double_above_option,
    open_job,
)


@build_command
@add_job_options
@click.option("--models", metavar="NAME,NAME", help="The models to compare. By default, all of them.")
@add_fold_options
@double_above_option
def compare(
    models: str | None,
    folds: int | None,
    design: str | None,
    double_above: float | None,
    overwrite: bool,
    **job_options: Any,
) -> CommandResult:
    """Score several models on the same folds, and save each with its plots."""
    from wildfire_gis.project.workbench import run_comparison

    names = None if models is None else models.replace(",", " ").split()
    job = open_job(**job_options)
    result = run_comparison(
        job, models=names, folds=folds, design=design, double_above=double_above, overwrite=overwrite
    )
    return build_workbench_result(result)
