from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.cli._workbench import (
    add_fold_options,
    add_job_options,
    build_workbench_result,
    double_above_option,
    model_option,
    open_job,
)
from wildfire_gis.errors import InputError


@build_command
@add_job_options
@model_option
@click.option("--grid", multiple=True, metavar="NAME=A,B", help="A parameter and its values. By default, a small grid.")
@click.option("--trials", type=int, help="Try this many combinations at random, instead of all.")
@click.option("--score", metavar="NAME", help="What to choose by: skill (the default), auc, accuracy, mae and others.")
@add_fold_options
@double_above_option
def tune(
    grid: tuple[str, ...],
    trials: int | None,
    score: str | None,
    folds: int | None,
    design: str | None,
    double_above: float | None,
    overwrite: bool,
    **job_options: Any,
) -> CommandResult:
    """Search a model's parameters, and score the best on held-out data."""
    from wildfire_gis.project.workbench import run_tuning

    job = open_job(**job_options)
    parameter_grid = dict(map(_parse_grid_option, grid))
    result = run_tuning(
        job,
        grid=parameter_grid,
        trials=trials,
        score=score,
        folds=folds,
        design=design,
        double_above=double_above,
        overwrite=overwrite,
    )
    return build_workbench_result(result)


def _parse_grid_option(text: str) -> tuple[str, list[Any]]:
    """Parse one `--grid NAME=A,B` option into the parameter name and its candidate values.

    >>> _parse_grid_option("layers=[10,10],[20]"), _parse_grid_option("max_features=sqrt,0.5")
    (('layers', [[10, 10], [20]]), ('max_features', ['sqrt', 0.5]))
    """
    from wildfire_gis.project.loading import parse_change

    name, _, values = (part.strip() for part in text.partition("="))
    if not (name and values):
        raise InputError(f"--grid {text!r} must have the form NAME=A,B, such as max_depth=2,4.")
    candidates = parse_change(f"{name}=[{values}]")[1]
    if not isinstance(candidates, list):  # not a TOML array, because a value is an unquoted string
        candidates = [parse_change(f"{name}={value}")[1] for value in values.split(",")]
    return name.removeprefix("model.params."), candidates
