"""The stages that align a project's weather and issue its outlook. Each imports its libraries when it is called."""

import json
from pathlib import Path

from wildfire_gis.output_layout import OUTLOOK_TOTALS_FILE, REGION_SHARE_FILE
from wildfire_gis.project.loading import Project
from wildfire_gis.project.results import StageResult, add_style_files

TRAINING_DIGEST_KEY = "training_digest"


def run_weather_stage(project: Project) -> StageResult:
    """Align the weather. Its digest covers only the record's months, so that a later month needs no refit."""
    from wildfire_gis.alignment.stack import Stack
    from wildfire_gis.alignment.weather import align_weather
    from wildfire_gis.time_axis import format_month

    stack = Stack.open(project.output)
    weather = align_weather(project.weather, stack.grid, stack.directory)
    spans = {
        name: [format_month(series.first_month), format_month(series.last_month)] for name, series in weather.items()
    }
    digests = []
    if stack.has_fires:
        last_day = stack.span[1]
        last_month = 12 * last_day.year + last_day.month - 1
        digests = [[name, series.compute_digest(last_month)] for name, series in weather.items()]
    files = [
        project.layout.aligned / path.relative_to(stack.directory)
        for series in weather.values()
        for path in series.files
    ]
    text = "\n".join(f"Weather {name}: {first} to {last}" for name, (first, last) in spans.items())
    return StageResult(files, text, {"series": spans, TRAINING_DIGEST_KEY: digests})


def run_outlook_stage(
    project: Project, *, period: str | None = None, lead: int | None = None, zones: Path | None = None
) -> StageResult:
    """Write the outlook and the QGIS project."""
    from wildfire_gis.api.outlook import predict_outlook
    from wildfire_gis.project.inputs import load_recent_fires
    from wildfire_gis.validation.evaluation import Evaluation
    from wildfire_gis.writers.qgis_project import write_qgis_project

    layout = project.layout
    outlook = predict_outlook(
        layout.model,
        project.output,
        layout.outlook,
        period=period,
        lead=lead,
        recent_fires=load_recent_fires(project),
        zones=zones,
        evaluation=Evaluation.load(layout.metrics) if layout.metrics.exists() else None,
    )
    write_qgis_project(project.output)
    rasters = [*outlook.paths.values(), *layout.outlook.glob(REGION_SHARE_FILE)]
    lines = [
        "Fires in the region, with a 90% interval from q05 to q95",
        outlook.describe_totals(),
        f"Outlook in {layout.outlook}: {', '.join(outlook.paths)}, {OUTLOOK_TOTALS_FILE}",
        f"For QGIS: {layout.qgis_project}",
    ]
    totals = json.loads(outlook.region_totals.reset_index().to_json(orient="records"))
    summary = {"maps": list(outlook.paths), "totals": totals, "notes": outlook.notes}
    return StageResult([*add_style_files(rasters), layout.outlook / OUTLOOK_TOTALS_FILE], "\n".join(lines), summary)
