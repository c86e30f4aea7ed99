"""The report's summary of the fire record."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from wildfire_gis.alignment.exposure import Gap, compute_observed_fractions
from wildfire_gis.alignment.fires import get_period_names
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.readers.fires.ledger import Ledger
from wildfire_gis.writers.report.charts import BLUE, FULL_WIDTH, GREY, RED, format_ticks, render_chart
from wildfire_gis.writers.report.count_anomalies import CountAnomaly, find_count_anomalies

BAR_WIDTH = 0.75  # years


class FireSummary(NamedTuple):
    ledger: Ledger
    mean_counts: dict[str, float]  # fires in an average year, by name of observed period
    min_hectares: float  # NaN if the fires have no sizes
    cause: str | None  # set if all fires of known cause have the same one
    partial_years: list[int]
    anomalies: list[CountAnomaly]
    chart: str  # a data URI
    gaps: tuple[Gap, ...]
    unknown_cause_fraction: float | None
    includes_unknown_causes: bool


def summarize_fires(stack: Stack) -> FireSummary:
    fires = stack.fires
    observed = stack.observed  # [year, period]
    period_count = observed.shape[1]
    start, end = stack.span
    annual_counts = fires.year.value_counts().reindex(range(start.year, end.year + 1), fill_value=0)
    is_complete_year = observed.min(axis=1) == 1
    rates = _compute_zone_rates(stack)
    gap_fractions = compute_observed_fractions(stack.span, monthly=period_count > 1) - stack.exposure.fractions
    expected_in_gaps = np.einsum("zyp,zp->y", gap_fractions, rates)
    imputed_counts = annual_counts + expected_in_gaps.round().astype(int)
    anomalies = find_count_anomalies(imputed_counts[is_complete_year])
    periods = zip(get_period_names(period_count), rates.sum(axis=0), observed.any(axis=0), strict=True)
    causes = set(fires.cause.unique())
    draw_chart = partial(_draw_annual_counts, annual_counts, expected_in_gaps, is_complete_year, anomalies)
    return FireSummary(
        ledger=stack.ledger,
        mean_counts={name: rate for name, rate, is_observed in periods if is_observed},
        min_hectares=fires.hectares.min(),
        cause=" or ".join(sorted(causes)) if len(causes - {"unknown"}) == 1 else None,
        partial_years=annual_counts.index[~is_complete_year & observed.any(axis=1)].tolist(),
        anomalies=anomalies,
        chart=render_chart(draw_chart, FULL_WIDTH),
        gaps=stack.gaps,
        unknown_cause_fraction=stack.unknown_cause_fraction,
        includes_unknown_causes="unknown" in causes,
    )


def _compute_zone_rates(stack: Stack) -> Array:
    """Return the fires per observed year, indexed [exposure zone, period]."""
    fires = stack.fires
    exposure = stack.exposure
    zones = exposure.get_zones(fires.row.to_numpy(np.int64) * stack.grid.width + fires.col.to_numpy())
    periods = np.maximum(fires.month.to_numpy() - 1, 0)
    counts = np.zeros(exposure.year_counts.shape)
    np.add.at(counts, (zones, periods), 1)
    return counts / np.maximum(exposure.year_counts, 1e-9)


def _draw_annual_counts(
    annual_counts: pd.Series,
    expected_in_gaps: Array,
    is_complete_year: Array,
    anomalies: list[CountAnomaly],
    axes: Axes,
) -> None:
    years = annual_counts.index
    is_outlier = years.isin([anomaly.year for anomaly in anomalies if not anomaly.is_level_shift])
    colours = np.where(is_outlier, RED, np.where(is_complete_year, BLUE, GREY))
    axes.bar(years, annual_counts, BAR_WIDTH, color=colours.tolist())
    if expected_in_gaps.any():
        has_gap = expected_in_gaps > 0
        style: dict[str, Any] = {"fill": False, "hatch": "////", "edgecolor": GREY, "linewidth": 0.6}
        axes.bar(years[has_gap], expected_in_gaps[has_gap], BAR_WIDTH, bottom=annual_counts[has_gap], **style)
        axes.set_ylim(0, 1.05 * (annual_counts + expected_in_gaps).max())
    for anomaly in anomalies:
        if anomaly.is_level_shift:
            axes.axvline(anomaly.year - 0.5, color=RED, linestyle="--", linewidth=1.2)
    axes.set_xticks(years[:: 1 + len(years) // 20])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    margin = max(0.6, (8 - len(years)) / 2)
    axes.set(xlim=(years[0] - margin, years[-1] + margin), ylabel="Fires")
    axes.ticklabel_format(axis="x", useOffset=False)
    format_ticks(axes, "y")
