"""report.html: a self-contained page that explains the maps and their validation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from wildfire_gis import __version__
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.map_specs import list_target_maps
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.outlook_scores import describe_lead, describe_lead_limits
from wildfire_gis.writers.outlook import Outlook
from wildfire_gis.writers.report import labels
from wildfire_gis.writers.report.evaluation_charts import (
    build_importance_bars,
    render_evaluation_charts,
    render_response_charts,
)
from wildfire_gis.writers.report.fire_summary import summarize_fires
from wildfire_gis.writers.report.formatting import TEMPLATE_FILTERS
from wildfire_gis.writers.report.layer_summary import describe_weather, summarize_layers
from wildfire_gis.writers.report.map_images import Viewport, render_change_map, render_class_map, render_graduated_map
from wildfire_gis.writers.report.outlines import trace_region, trace_zones
from wildfire_gis.writers.report.outlook_charts import render_outlook_score_charts
from wildfire_gis.writers.report.outlook_summary import summarize_outlook
from wildfire_gis.writers.report.versions import list_library_versions
from wildfire_gis.writers.report.zone_ranking import ZoneRanking

CHANGE_MAP_NAMES = ("expected_fires_change", "change")  # in order of preference


@dataclass(frozen=True)
class ReportContent:
    """The results that one report describes."""

    stack: Stack
    map_paths: Mapping[str, Path]  # by name; includes the main map of the model's target
    evaluation: Evaluation = field(default_factory=lambda: Evaluation({}))
    outlook: Outlook | None = None
    protocol: Mapping[str, Any] | None = None  # the random-split scores of a spatial-lag logistic regression
    title: str | None = None
    zone_ranking: ZoneRanking | None = None


def render_report(content: ReportContent) -> str:
    """Return the HTML of the report."""
    stack = content.stack
    map_paths = content.map_paths
    evaluation = content.evaluation
    map_metadata = {name: read_metadata(path) for name, path in map_paths.items()}
    provenance = next(iter(map_metadata.values())).provenance
    target = labels.TARGETS[provenance["target"]]
    viewport = Viewport.from_stack(stack)
    change_path = next((map_paths[name] for name in CHANGE_MAP_NAMES if name in map_paths), None)
    return _load_template().render(
        version=__version__,
        library_versions=list_library_versions(provenance["model"]),
        labels=labels,
        title=content.title or target.title,
        provenance=provenance,
        target=target,
        stack=stack,
        grid=stack.grid,
        viewport=viewport,
        region_outline=trace_region(viewport),
        zone_ranking=content.zone_ranking,
        zone_outlines=trace_zones(content.zone_ranking, viewport) if content.zone_ranking else None,
        map_metadata=map_metadata,
        main_map=render_graduated_map(map_paths[list_target_maps(provenance["target"])[0]], viewport),
        class_map=render_class_map(map_paths["classes"], viewport) if "classes" in map_paths else None,
        change_map=render_change_map(change_path, viewport) if change_path else None,
        evaluation=evaluation,
        evaluation_summary=evaluation.verdict,
        charts=render_evaluation_charts(evaluation.details, target),
        importance_bars=build_importance_bars(evaluation.details),
        response_charts=render_response_charts(evaluation.details, stack.layers, target),
        outlook=summarize_outlook(content.outlook, viewport, evaluation.outlook) if content.outlook else None,
        outlook_charts=render_outlook_score_charts(evaluation.outlook),
        protocol=content.protocol,
        layers=summarize_layers(stack, viewport),
        weather_descriptions=describe_weather(stack),
        fire_summary=summarize_fires(stack) if stack.has_fires else None,
    )


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= TEMPLATE_FILTERS
    environment.filters |= {"describe_lead": describe_lead, "describe_lead_limits": describe_lead_limits}
    return environment.get_template("report.html")
