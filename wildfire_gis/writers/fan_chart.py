"""The fan chart of an outlook's totals."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wildfire_gis.writers.palettes import BLUES, FIRE

MAX_TICKS = 6
MAX_MARKERS = 24


def draw_fan_chart(axes: Axes, totals: pd.DataFrame) -> None:
    """Draw the expected and normal fires by month, with the 90% interval. `totals` holds the rows of one zone."""
    months = pd.PeriodIndex(totals.month, freq="M")
    # A month without a row becomes NaN, which interrupts the lines.
    all_months = pd.period_range(months.min(), months.max())
    totals = (
        totals[["expected_fires", "normal_fires", "q05", "q95"]].astype(float).set_index(months).reindex(all_months)
    )
    positions = np.arange(len(totals))
    marker = "o" if len(totals) <= MAX_MARKERS else ""
    axes.plot(positions, totals.expected_fires, marker=marker, color=FIRE[5], label="Expected", zorder=3)
    axes.plot(positions, totals.normal_fires, marker=marker, markersize=3, ls="--", color=BLUES[3], label="Normal")
    # Each month's interval has the month's width, so that it is visible for a single month too.
    edges = np.arange(len(totals) + 1) - 0.5
    axes.stairs(totals.q95, edges, baseline=totals.q05, fill=True, color=FIRE[2], alpha=0.5, label="90% interval")
    step = math.ceil(len(totals) / MAX_TICKS)
    axes.set_xticks(positions[::step], all_months.astype(str)[::step])
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.25 * max(1, totals.max(axis=None))))
    axes.set_ylabel("Fires")
    axes.legend(loc="upper left", ncols=3, frameon=False)
