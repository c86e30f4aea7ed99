"""Detection of level shifts and outliers in annual fire counts, which suggest a change in reporting."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array

# Weather alone can double a year's fires, so only a larger ratio makes a single year an outlier.
MIN_OUTLIER_RATIO = 4
MIN_SHIFT_RATIO = 1.5
MIN_SHIFT_T_STATISTIC = 3.5
MIN_SEGMENT_YEARS = 3
MIN_ANNUAL_FIRES = 20  # with fewer, sampling noise dominates


class CountAnomaly(NamedTuple):
    """A year whose count is far from the median or, if `is_level_shift`, the first year at a new level."""

    year: int
    reference_count: float  # the median of the outlier's segment, or of the years before the shift
    fire_count: float  # the outlier's count, or the median from the shift onwards
    is_level_shift: bool


def find_count_anomalies(annual_counts: pd.Series) -> list[CountAnomaly]:
    """Return the most significant level shift, if any, and the outliers within the segment on each side of it."""
    if len(annual_counts) < MIN_SEGMENT_YEARS or annual_counts.mean() < MIN_ANNUAL_FIRES:
        return []
    shift_index = _find_shift_index(annual_counts)
    if shift_index is None:
        return _find_outliers(annual_counts)
    before = annual_counts.iloc[:shift_index]
    after = annual_counts.iloc[shift_index:]
    shift = CountAnomaly(after.index[0], before.median(), after.median(), is_level_shift=True)
    return [shift, *_find_outliers(before), *_find_outliers(after)]


def _find_shift_index(annual_counts: pd.Series) -> int | None:
    log_counts = np.log1p(annual_counts.to_numpy())
    candidates = range(MIN_SEGMENT_YEARS, len(log_counts) - MIN_SEGMENT_YEARS + 1)
    t_statistics = {index: _compute_t_statistic(log_counts[:index], log_counts[index:]) for index in candidates}
    if not t_statistics:
        return None
    index = max(t_statistics, key=t_statistics.__getitem__)
    low, high = sorted([annual_counts.iloc[:index].median(), annual_counts.iloc[index:].median()])
    is_significant = t_statistics[index] >= MIN_SHIFT_T_STATISTIC and high >= MIN_SHIFT_RATIO * low
    return index if is_significant else None


def _find_outliers(segment: pd.Series) -> list[CountAnomaly]:
    median = segment.median()
    low = np.minimum(segment, median)
    high = np.maximum(segment, median)
    outliers = segment[(high >= MIN_OUTLIER_RATIO * low) & (high >= MIN_ANNUAL_FIRES)]
    return [CountAnomaly(year, median, count, is_level_shift=False) for year, count in outliers.items()]


def _compute_t_statistic(before: Array, after: Array) -> float:
    """Return the absolute two-sample t statistic, with pooled variance."""
    pooled_variance = (len(before) * before.var() + len(after) * after.var()) / (len(before) + len(after) - 2)
    standard_error = np.sqrt(pooled_variance * (1 / len(before) + 1 / len(after)) + 1e-12)
    return abs(after.mean() - before.mean()) / standard_error
