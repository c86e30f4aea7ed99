"""The report's summary of an issued outlook."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from wildfire_gis.display import summarize_notes
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.validation.outlook_scores import OutlookScores, find_lead_scores
from wildfire_gis.writers.outlook import Outlook
from wildfire_gis.writers.report.map_images import GraduatedMap, Viewport, render_graduated_map
from wildfire_gis.writers.report.outlook_charts import render_fan_chart

MAX_MAPPED_MONTHS = 12


class OutlookSummary(NamedTuple):
    months: list[str]
    mapped_months: list[dict[Hashable, Any]]  # the region's totals for the last months
    ratio_map: GraduatedMap
    fan_chart: str  # a data URI
    notes: list[str]
    feed_name: str | None


def summarize_outlook(outlook: Outlook, viewport: Viewport, scores: OutlookScores) -> OutlookSummary:
    """Render `outlook`. `scores` adds a note to each lead that had no skill on later years."""
    path = outlook.paths["ratio_to_normal"]
    feed_name = read_metadata(path).provenance["outlook"]["recent_fires"]
    totals = outlook.region_totals.reset_index()
    months = totals.month.tolist()
    totals["note"] = [
        _add_skill_note(outlook.notes[month], lead, scores, uses_recent_fires=feed_name is not None)
        for month, lead in zip(months, totals.lead, strict=True)
    ]
    return OutlookSummary(
        months=months,
        mapped_months=totals.tail(MAX_MAPPED_MONTHS).to_dict("records"),
        ratio_map=render_graduated_map(path, viewport, months[-MAX_MAPPED_MONTHS:]),
        fan_chart=render_fan_chart(totals),
        notes=summarize_notes(months, totals.note),
        feed_name=feed_name,
    )


def _add_skill_note(note: str, lead: int, scores: OutlookScores, *, uses_recent_fires: bool) -> str:
    lead_scores = find_lead_scores(scores, lead, uses_recent_fires=uses_recent_fires)
    if lead_scores is None or lead_scores["has_skill"] or "no skill" in note.lower():
        return note
    return f"{note} Lead {lead} had no skill over the long-run map on later years.".strip()
