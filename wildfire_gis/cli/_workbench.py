"""Options and helpers for the commands that accept a project or a table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wildfire_gis.cli._shared import PATH, CommandResult, add_project_options, load_project, overwrite_option
from wildfire_gis.errors import InputError

if TYPE_CHECKING:
    from wildfire_gis.project.loading import Project
    from wildfire_gis.project.results import StageResult
    from wildfire_gis.project.workbench import TableJob

type Command = Callable[..., CommandResult]
model_option = click.option("--model", metavar="NAME", help="The model, as with --set model.name=NAME.")
double_above_option = click.option(
    "--double-above", type=float, metavar="VALUE", help="Also score amounts with errors doubled above this."
)


def add_job_options(function: Command) -> Command:
    """Add the project or table and its options, which `open_job` takes, and `--overwrite`."""
    for option in (
        overwrite_option,
        add_project_options,
        click.option("--group", metavar="COLUMN", help="Table: hold out together the rows that share this."),
        click.option("--above", type=float, metavar="VALUE", help="Table: predict whether the response exceeds this."),
        click.option("--response", metavar="COLUMN", help="Table: the column to predict."),
        click.argument("source", type=PATH, metavar="PROJECT|TABLE"),
    ):
        function = option(function)
    return function


def add_fold_options(function: Command) -> Command:
    design = click.option("--design", metavar="NAME", help="Project: future_years (the default) or spatial_blocks.")
    return design(click.option("--folds", type=int, help="How many folds.")(function))


def open_job(
    source: Path,
    output: Path | None,
    changes: tuple[str, ...],
    *,
    model: str | None = None,
    needs_response: bool = True,
    **outcome: Any,
) -> Project | TableJob:
    """Load `source` as a project if it is a .toml file, and otherwise as a table with the `outcome` options."""
    if model:
        changes = (*changes, f"model.name={model}")
    if source.suffix.lower() == ".toml":
        table_options = [name for name, value in outcome.items() if value is not None]
        if table_options:
            raise InputError(
                f"--{table_options[0]} is for tables, and {source} is a project. Its model predicts model.target."
            )
        return load_project(source, output, changes)
    if needs_response and outcome["response"] is None:
        raise InputError(f"{source} is not a project file (.toml). If it is a table, add --response COLUMN.")
    from wildfire_gis.project.loading import parse_change
    from wildfire_gis.project.workbench import TableJob

    return TableJob.from_arguments(source, output, list(map(parse_change, changes)), **outcome)


def build_workbench_result(result: StageResult) -> CommandResult:
    return CommandResult(result.text, {**result.facts, "files": result.files})
