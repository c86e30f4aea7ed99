"""The report's charts of an outlook's totals and scores."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wildfire_gis.validation.outlook_scores import LeadScores, OutlookScores
from wildfire_gis.writers.fan_chart import draw_fan_chart
from wildfire_gis.writers.report.charts import BLACK, FULL_WIDTH, HALF_WIDTH, RED, format_ticks, render_chart
from wildfire_gis.writers.report.evaluation_charts import draw_reliability_diagram
from wildfire_gis.writers.report.labels import TARGETS


class OutlookScoreCharts(NamedTuple):
    """Data URIs, and the scores of the lead that `hindcast` and `reliability` show."""

    lead_scores: LeadScores
    skill_by_lead: str
    reliability: str
    hindcast: str


def render_outlook_score_charts(scores: OutlookScores) -> OutlookScoreCharts | None:
    """Render the charts of `Evaluation.outlook`, if it has scores."""
    if "leads" not in scores:
        return None
    # The smallest nonzero lead, without recent fires if possible. Selecting by score would bias the skill upward.
    lead_scores = min(scores["leads"], key=lambda each: (each["lead"] == 0, each["lead"], each["uses_recent_fires"]))
    curves = {"outlook": lead_scores["reliability"], "long_run": scores["long_run"]["reliability"]}
    totals = pd.DataFrame(
        {
            "month": scores["months"],
            "expected_fires": lead_scores["expected"],
            "q05": lead_scores["q05"],
            "q95": lead_scores["q95"],
            "normal_fires": scores["normal"],
            "observed_fires": scores["observed"],
        }
    )
    return OutlookScoreCharts(
        lead_scores=lead_scores,
        skill_by_lead=render_chart(partial(_draw_skill_by_lead, scores["leads"]), HALF_WIDTH),
        reliability=render_chart(partial(draw_reliability_diagram, curves, TARGETS["occurrence"]), HALF_WIDTH),
        hindcast=render_fan_chart(totals),
    )


def render_fan_chart(totals: pd.DataFrame) -> str:
    """Return a data URI of a fan chart of one zone's `totals`, with `observed_fires` if that column exists."""
    return render_chart(partial(_draw_totals, totals), FULL_WIDTH)


def _draw_totals(totals: pd.DataFrame, axes: Axes) -> None:
    draw_fan_chart(axes, totals)
    if "observed_fires" in totals:
        months = pd.PeriodIndex(totals.month, freq="M").asi8
        axes.plot(months - months[0], totals.observed_fires, "o", color=BLACK, markersize=3, label="Observed", zorder=4)
        axes.set_ylim(top=1.25 * axes.dataLim.y1)
        axes.legend(loc="upper left", ncols=4)
    format_ticks(axes, "y")


def _draw_skill_by_lead(leads: Sequence[LeadScores], axes: Axes) -> None:
    axes.axhline(0, color=BLACK, linewidth=0.8, linestyle=":")
    variants = ((False, "Weather only", RED, -0.08), (True, "With recent fires", BLACK, 0.08))
    for uses_recent_fires, label, colour, offset in variants:
        selected = [each for each in leads if each["uses_recent_fires"] == uses_recent_fires]
        if not selected:
            continue
        x = np.array([each["lead"] for each in selected]) + offset
        value, low, high = (
            np.array([each["gain"][key] for each in selected], float) for key in ("value", "low", "high")
        )
        axes.vlines(x, low, high, color=colour, linewidth=1.2)
        axes.plot(x, value, "o", color=colour, markersize=6, label=label)
        has_no_skill = np.array([not each["has_skill"] for each in selected])
        axes.plot(x[has_no_skill], value[has_no_skill], "o", color="white", markersize=3.5)
    max_lead = max(each["lead"] for each in leads)
    axes.set_xticks(range(max_lead + 1), ["0 (no forecast)", *map(str, range(1, max_lead + 1))])
    axes.margins(y=0.25)
    axes.set(xlim=(-0.6, max_lead + 0.5), xlabel="Lead, in months", ylabel="Gain in skill")
    format_ticks(axes, "y")
    axes.legend(loc="upper right", ncols=2, borderaxespad=0, handletextpad=0.1, columnspacing=0.8)
