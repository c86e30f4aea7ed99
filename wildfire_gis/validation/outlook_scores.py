"""The scores of an outlook on later years: the value of `Evaluation.outlook`, and its description in words.

The value is empty if no outlook was evaluated, and ``{"skipped": reason}`` if none could be. Otherwise it has:

- `trained_years` and `held_out_years`;
- `months`, with the region's `observed` and `normal` fires in each;
- `long_run`: the `skill` and `reliability` of the long-run map;
- `climatology`: the `coverage` and `interval_score` of the training years' quantiles of each calendar month;
- `leads`: for each `lead` and value of `uses_recent_fires`, the same four scores, the paired `gain` in skill over the
  long-run map, `has_skill`, and the monthly totals `expected`, `q05` and `q95`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array

type OutlookScores = Mapping[str, Any]
type LeadScores = Mapping[str, Any]

INTERVAL_LEVELS = (0.05, 0.95)


def score_intervals(low: Array, high: Array, observed: Array) -> dict[str, float]:
    """Return the coverage and the mean interval score (Gneiting and Raftery 2007) of central 90% intervals.

    >>> score_intervals(np.array([0, 0]), np.array([10, 10]), np.array([10, 11]))
    {'coverage': 0.5, 'interval_score': 20.0}
    """
    distance_outside = np.maximum(low - observed, 0) + np.maximum(observed - high, 0)
    return {
        "coverage": float(np.mean(distance_outside == 0)),
        "interval_score": float(np.mean(high - low + distance_outside / INTERVAL_LEVELS[0])),
    }


def find_lead_scores(scores: OutlookScores, lead: int, *, uses_recent_fires: bool) -> LeadScores | None:
    """Return the scores of one lead, or None if it was not evaluated."""
    key = (lead, uses_recent_fires)
    return next((each for each in scores.get("leads", ()) if (each["lead"], each["uses_recent_fires"]) == key), None)


def describe_lead(scores: LeadScores) -> str:
    """Name a lead and its inputs.

    >>> describe_lead({"lead": 1, "uses_recent_fires": True})
    'lead 1, with recent fires'
    """
    inputs = "with recent fires" if scores["uses_recent_fires"] else "weather only"
    return f"lead {scores['lead']}, {inputs}"


def describe_lead_limits(scores: LeadScores) -> str:
    """Return the caveats that must be shown with a lead's scores, or an empty string."""
    notes = []
    if scores["lead"] == 0:
        notes.append("not a forecast")
    if not scores["has_skill"]:
        notes.append("no skill over the long-run map")
    return "; ".join(notes)
