"""Predict a project's maps with a saved model instead of the one that its `fit` stage would produce."""

from dataclasses import asdict, replace
from pathlib import Path

from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.mapping.loading import load_map_model
from wildfire_gis.project.loading import Project
from wildfire_gis.project.results import StageResult
from wildfire_gis.project.stage_registry import list_outdated_kinds, run_predict_stage, run_report_stage
from wildfire_gis.project.stages import open_runner
from wildfire_gis.scenario import Scenario


def predict_with_model(
    project: Project, model_path: Path, baseline: Path | None, *, extrapolate: bool, overwrite: bool
) -> dict[str, StageResult]:
    """Run `align`, `predict` and `report` with the model at `model_path`, and retire other models' results."""
    # Reject a corrupt model or missing layers before the expensive alignment.
    model = load_map_model(model_path)
    model.config.check_layer_names(project.settings.layers)
    layout = project.layout
    model_path = model_path.resolve()
    is_model_in_output = model_path == layout.model or model_path.parent == layout.root / "compare"
    is_baseline_in_output = baseline is not None and baseline.resolve() in (layout.root, layout.aligned)
    with open_runner(project, overwrite=overwrite, extra_inputs=[model_path]) as runner:
        if (is_model_in_output or is_baseline_in_output) and not runner.is_up_to_date("align"):
            role = "that this model was fitted to" if is_model_in_output else "of the baseline"
            raise InputError(
                f"{project.output} holds the layers {role}, and other layers would "
                "replace them. Write the new maps to another directory with --output."
            )
        runner.check_stage_outputs("predict")
        runner.check_stage_outputs("report")
        results = runner.run_stages("align")
        outdated_stages = ["predict"] if model_path == layout.model else ["fit", "evaluate"]
        with runner.open_scope(list_outdated_kinds(outdated_stages) - {"predict"}):
            result = run_predict_stage(project, model_path=model_path, baseline=baseline, extrapolate=extrapolate)
        runner.record_saved_model()
        results["predict"] = _add_scenario(result)
        with runner.open_scope():
            results["report"] = run_report_stage(project, model=model)
    return results


def _add_scenario(result: StageResult) -> StageResult:
    """Add the totals before and after to the result of the `predict` stage, whose first file is the main map."""
    scenario = Scenario.from_provenance(read_metadata(result.files[0]).provenance)
    if scenario is None:
        return replace(result, facts={**result.facts, "scenario": None})
    text = f"{result.text}\n{scenario.describe()}\n{scenario.note}"
    return replace(result, text=text, facts={**result.facts, "scenario": asdict(scenario)})
