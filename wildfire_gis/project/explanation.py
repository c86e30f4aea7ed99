"""Explain one cell with a project's own model."""

from pathlib import Path

from wildfire_gis.api.explain import explain_cell, is_dated_month
from wildfire_gis.project.inputs import load_recent_fires
from wildfire_gis.project.loading import Project
from wildfire_gis.project.stages import open_runner
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.explanation import Explanation, check_plot_suffix


def explain_project_cell(
    project: Project, point: tuple[float, float], plot_path: Path, *, month: str | None, lead: int, overwrite: bool
) -> Explanation:
    """Fit the model if it is out of date, explain the cell at `point`, and write the waterfall to `plot_path`."""
    check_plot_suffix(plot_path)
    layout = project.layout
    with open_runner(project, overwrite=overwrite) as runner:
        runner.run_stages("fit")
        is_outlook = is_dated_month(month)
        explanation = explain_cell(
            layout.model,
            project.output,
            *point,
            month=month,
            lead=lead,
            recent_fires=load_recent_fires(project) if is_outlook else None,
            evaluation=Evaluation.load(layout.metrics) if is_outlook and layout.metrics.exists() else None,
        )
        with runner.open_scope():
            explanation.save_plot(plot_path, overwrite=overwrite)
    return explanation
