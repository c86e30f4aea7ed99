"""The statistical test for gaps in one area's fire counts. docs/methods.md gives the reason for each criterion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from wildfire_gis.arrays import Array

MAX_GAP_RATIO = 0.125  # recorded over expected fires
TYPICAL_GAP_RATIO = 0.03  # the alternative hypothesis of the likelihood ratio
MAX_STEP_RATIO = 0.25  # the rate in a gap's first or last year over the rate in the adjacent years
MAX_ADJACENT_RATIO = 1 / 3  # the same over the nearest year alone
STEP_YEARS = 3  # the number of adjacent years
MAX_INDEPENDENT_YEARS = 4  # wet and dry spells last, so a longer run is no more evidence
MIN_LOG_VARIANCE = 0.3**2  # weather alone moves any real count by 30%
PRIOR_DEGREES_OF_FREEDOM = 2
YEAR_BOUNDARY_PENALTY = 2.0  # in log likelihood; lower than within a year, since most gaps are whole years
MONTH_BOUNDARY_PENALTY = 5.0
MAX_MONTHLY_SCORE = 2.5


class Run(NamedTuple):
    """A slice of a flattened [year, period] table, with its fire counts."""

    start: int
    stop: int
    recorded: float
    expected: float


class Criteria(NamedTuple):
    min_expected: float  # fires in the run
    min_years: float  # duration of the run
    # MAX_GAP_RATIO applies to a year this many standard deviations below the usual one.
    quiet_year_deviations: float = 0
    area_count: float = 1  # number of areas tested, for the Bonferroni correction


def compute_log_likelihood_ratio(recorded: Array, expected: Array) -> Array:
    """Return the Poisson log likelihood of a gap minus that of a complete record."""
    return (1 - TYPICAL_GAP_RATIO) * expected + np.log(TYPICAL_GAP_RATIO) * recorded


def segment_graph(scores: Array, edges: tuple[Array, Array], penalties: Array) -> Array:
    """Return the mask of nodes that maximises their total `scores` minus the `penalties` of the `edges` it cuts.

    >>> segment_graph(np.array([-9, 5, -1, 5, -9, 1]), (np.arange(5), np.arange(1, 6)), np.full(5, 2)).astype(int)
    array([0, 1, 1, 1, 0, 0])
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    nodes = np.arange(len(scores))
    source = len(scores)
    sink = source + 1
    tails = np.r_[np.where(scores > 0, source, nodes), *edges]
    heads = np.r_[np.where(scores > 0, nodes, sink), *edges[::-1]]
    # A score above the penalties of a node's four edges already fixes its label; clipping avoids int32 overflow.
    max_score = 4 * penalties.max(initial=0) + 1
    capacities = np.rint(100 * np.r_[np.abs(scores).clip(max=max_score), penalties, penalties]).astype(np.int32)
    graph = csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    residual = graph - maximum_flow(graph, source, sink).flow
    return np.isin(nodes, breadth_first_order(residual > 0, source, return_predecessors=False))


def find_gap_runs(counts: Array, exposure: Array, criteria: Criteria) -> list[Run]:
    """Return the runs of periods whose `counts` no real quiet spell explains. Both tables are [year, period]."""
    if not counts.any():
        return []
    season = _compute_rates(counts, exposure)
    year_exposure = exposure @ season / season.sum()
    years = np.flatnonzero((year_exposure >= 0.5 * year_exposure.max()) & counts.any(axis=1))
    if not len(years):
        return []
    annual_rates = counts[years].sum(axis=1) / year_exposure[years]
    # The median fire's year is a complete one however long the gaps are, unless one extreme year holds most fires.
    median_fire_level = np.quantile(annual_rates, 0.5, weights=annual_rates, method="inverted_cdf")
    levels = [median_fire_level]
    if np.median(annual_rates) < median_fire_level / 2:
        levels.append(np.median(annual_rates))
    for level in levels:
        is_reference = annual_rates > MAX_STEP_RATIO * level
        rates = _compute_rates(counts[years[is_reference]], exposure[years[is_reference]])
        expected = exposure * rates * np.median(annual_rates[is_reference]) / rates.sum()
        candidates = _find_candidate_runs(counts, expected, exposure, criteria)
        if runs := _select_significant_runs(counts, expected, candidates, criteria):
            return runs
    return []


def _compute_rates(counts: Array, exposure: Array) -> Array:
    """Return the mean count of each fully observed period."""
    return counts.sum(axis=0) / np.maximum(exposure.sum(axis=0), 0.5)


def _find_candidate_runs(counts: Array, expected: Array, exposure: Array, criteria: Criteria) -> list[Run]:
    period_count = counts.shape[1]
    following = np.arange(1, counts.size)
    penalties = np.where(following % period_count == 0, YEAR_BOUNDARY_PENALTY, MONTH_BOUNDARY_PENALTY)
    scores = compute_log_likelihood_ratio(counts, expected).ravel()
    if criteria.min_years:
        # Months are overdispersed, so one busy or quiet month must not decide where a long gap ends.
        max_score = MAX_MONTHLY_SCORE * 12 / period_count
        scores = scores.clip(-max_score, max_score)
    is_low = segment_graph(scores, (following - 1, following), penalties)
    runs = []
    for start, stop in np.flatnonzero(np.diff(is_low, prepend=False, append=False)).reshape(-1, 2):
        observed = start + np.flatnonzero(exposure.ravel()[start:stop])
        recorded, expected_count = counts.ravel()[observed].sum(), expected.ravel()[observed].sum()
        is_long = len(observed) >= criteria.min_years * period_count
        if is_long and expected_count >= criteria.min_expected and recorded <= MAX_GAP_RATIO * expected_count:
            runs.append(Run(int(observed[0]), int(observed[-1]) + 1, float(recorded), float(expected_count)))
    return runs


def _select_significant_runs(counts: Array, expected: Array, runs: Sequence[Run], criteria: Criteria) -> list[Run]:
    """Test each run against the time outside all runs. A rejected run is real variation, so the rest are retested."""
    in_gap = np.zeros(counts.shape, dtype=bool)
    for run in runs:
        in_gap.ravel()[run.start : run.stop] = True
    accepted = [
        run
        for run in runs
        if _is_significant(counts, expected, in_gap, run, criteria) and _has_step(counts, expected, in_gap, run)
    ]
    return accepted if len(accepted) == len(runs) else _select_significant_runs(counts, expected, accepted, criteria)


def _is_significant(counts: Array, expected: Array, in_gap: Array, run: Run, criteria: Criteria) -> bool:
    """Test `run` under a negative binomial fitted to the same calendar months of the other years."""
    period_count = counts.shape[1]
    duration_years = (run.stop - run.start) / period_count
    in_window = np.isin(np.arange(period_count), np.arange(run.start, run.stop) % period_count)
    year_counts, year_expected = ((table * ~in_gap) @ in_window for table in (counts, expected))
    min_expected = 0.5 * (expected @ in_window).max()
    reference_years = np.flatnonzero(year_expected >= min_expected)
    gap_year_count = int(np.count_nonzero((expected * in_gap) @ in_window > min_expected))
    is_seasonal = duration_years < 1
    if not len(reference_years) or (is_seasonal and len(reference_years) < max(2, gap_year_count)):
        return False
    if len(reference_years) < max(2, gap_year_count) and not _is_reporting_period(counts, in_gap, reference_years):
        return False

    year_counts, year_expected = year_counts[reference_years], year_expected[reference_years]
    log_ratios = np.log((year_counts + 0.5) / (year_expected + 0.5))
    excess_variance = max(log_ratios.var() - np.mean(1 / (year_expected + 0.5)), 0)
    quiet_year_ratio = np.exp(-criteria.quiet_year_deviations * np.sqrt(excess_variance))
    if run.recorded > MAX_GAP_RATIO * quiet_year_ratio * run.expected:
        return False
    prior_variance, significance_level = (0.5, 0.001) if is_seasonal else (0.25, 0.01)
    squares = excess_variance * len(log_ratios) + prior_variance * PRIOR_DEGREES_OF_FREEDOM
    variance = max(squares / (len(log_ratios) - 1 + PRIOR_DEGREES_OF_FREEDOM), MIN_LOG_VARIANCE)
    size = np.clip(duration_years, 1, MAX_INDEPENDENT_YEARS) / variance
    mean = run.expected * min(1, np.exp(np.median(log_ratios)))
    p_value = betainc(size, run.recorded + 1, size / (size + mean))
    test_count = criteria.area_count * counts.size / (run.stop - run.start)
    return bool(p_value * test_count < significance_level)


def _is_reporting_period(counts: Array, in_gap: Array, reference_years: Array) -> bool:
    """Return whether a minority of busy years is the time when fires were reported, and not a few extreme years."""
    is_consecutive = not in_gap[reference_years[0] + 1 : reference_years[-1]].all(axis=1).any()
    is_at_end = reference_years[0] == 0 or reference_years[-1] == len(counts) - 1
    if is_consecutive and len(reference_years) >= (2 if is_at_end else 3):
        return True
    return bool(counts[~in_gap].sum() >= 100 and counts[in_gap].sum() <= 0.02 * counts[~in_gap].sum())


def _has_step(counts: Array, expected: Array, in_gap: Array, run: Run) -> bool:
    """Return whether the rate changes abruptly at either end of `run`, which the tail of a trend does not."""
    period_count = counts.shape[1]
    length = STEP_YEARS * period_count
    observed = np.flatnonzero(expected)
    inside = observed[(observed >= run.start) & (observed < run.stop)]
    outside = observed[~in_gap.ravel()[observed]]
    boundaries = [
        (inside[:period_count], outside[outside < run.start][::-1][:length]),
        (inside[-period_count:], outside[outside >= run.stop][:length]),
    ]

    def compute_ratio(indices: Array) -> float:
        return counts.ravel()[indices].sum() / expected.ravel()[indices].sum()

    return any(
        compute_ratio(inner) < MAX_STEP_RATIO * compute_ratio(outer)
        and compute_ratio(inner) < MAX_ADJACENT_RATIO * compute_ratio(outer[:period_count])
        for inner, outer in boundaries
        if len(outer)
    )
