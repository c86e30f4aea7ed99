from pathlib import Path
from typing import Any

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command, build_command_result
from wildfire_gis.cli._workbench import add_job_options, open_job
from wildfire_gis.errors import InputError


@build_command
@add_job_options
@click.option("--model", type=PATH, metavar="FILE", help="Use this model.zip on the project's layers, or the table.")
@click.option("--baseline", type=PATH, metavar="DIR", help="With --model: map the change from this aligned directory.")
@click.option(
    "--extrapolate", is_flag=True, help="With --model: write the maps even if most cells are unlike the training data."
)
def predict(
    model: Path | None, baseline: Path | None, extrapolate: bool, overwrite: bool, **job_options: Any
) -> CommandResult:
    """Write a project's maps or a table's predictions, from a model fitted to it or from a saved one."""
    from wildfire_gis.project.loading import Project
    from wildfire_gis.project.stages import run_stages

    job = open_job(**job_options, needs_response=not model)
    if baseline and not (model and isinstance(job, Project)):
        raise InputError("--baseline maps a change under a saved model, so it needs a project and --model.")
    if isinstance(job, Project):
        if not model:
            return build_command_result(run_stages(job, "predict", overwrite=overwrite))
        from wildfire_gis.project.saved_model import predict_with_model

        return build_command_result(
            predict_with_model(job, model, baseline, extrapolate=extrapolate, overwrite=overwrite)
        )
    from wildfire_gis.project.workbench import fit_table, predict_table

    results = {}
    if not model:
        results["fit"] = fit_table(job, overwrite=overwrite)
        model = job.layout.model
    results["predict"] = predict_table(job, model, overwrite=overwrite)
    return build_command_result(results)
