from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.cli._workbench import (
    add_fold_options,
    add_job_options,
    build_workbench_result,
    model_option,
    open_job,
)


@build_command
@add_job_options
@model_option
@click.option(
    "--method",
    metavar="NAME",
    help="score (a project's default), backward (a table's), forward, stepwise, best-subset, pca, lda or kernel-pca.",
)
@click.option("--level", type=float, help="The p-value that a column must stay under. By default, 0.15.")
@click.option("--criterion", metavar="NAME", help="For best-subset: aic (the default) or bic.")
@click.option("--components", type=float, help="How many components to keep, or a fraction of the variance.")
@click.option("--gamma", type=float, help="For kernel-pca: how fast similarity falls with distance.")
@add_fold_options
def select(
    method: str | None,
    level: float | None,
    criterion: str | None,
    components: float | None,
    gamma: float | None,
    folds: int | None,
    design: str | None,
    overwrite: bool,
    **job_options: Any,
) -> CommandResult:
    """Select columns or components, and score the selection on held-out data."""
    from wildfire_gis.project.workbench import run_selection

    # An integer is a number of components; any other value is a fraction of the variance.
    if components and components.is_integer():
        components = int(components)
    result = run_selection(
        open_job(**job_options),
        method=method,
        level=level,
        criterion=criterion,
        components=components,
        gamma=gamma,
        folds=folds,
        design=design,
        overwrite=overwrite,
    )
    return build_workbench_result(result)
