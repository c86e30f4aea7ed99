"""Sample rows by a hash of their keys, so that a sample does not depend on the tiling."""

from dataclasses import replace

import numpy as np

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations


@compile_kernel
def _hash_key(key: int, seed: int) -> float:
    """Map `key` and `seed` to a uniform number in [0, 1) with the SplitMix64 finalizer."""
    bits = (np.uint64(key) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed) * np.uint64(2**32 + 15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@compile_kernel
def hash_to_uniform(keys: Array, seed: int) -> Array:
    """Map each of the integer `keys` to a uniform number in [0, 1)."""
    values = np.empty(len(keys))
    for index in range(len(keys)):
        values[index] = _hash_key(keys[index], seed)
    return values


@compile_kernel
def _sample_years(
    cells: Array, period_bitmask: Array, period_count: int, year_count: int, probability: float, seed: int, out: Array
) -> int:
    """Draw a systematic sample of years per cell and period, which has less variance than independent draws.

    Write rows of (cell, period, year index) to `out` while they fit, and return the size of the whole sample.
    """
    count = 0
    for cell in cells:
        for period in range(period_count):
            if period_bitmask[cell] >> period & 1:
                position = _hash_key(cell * period_count + period, seed)
                while position < probability * year_count:
                    if count < len(out):
                        out[count, 0] = cell
                        out[count, 1] = period
                        out[count, 2] = int(position / probability)
                    count += 1
                    position += 1
    return count


def subsample_outcomes(outcomes: CellPeriodSamples, keys: Array, max_rows: int, seed: int) -> CellPeriodSamples:
    """Draw a Bernoulli sample of `outcomes` with expected size `max_rows`.

    Weights are divided by the inclusion probability.
    """
    probability = min(1.0, max_rows / max(len(outcomes), 1))
    sample = outcomes[hash_to_uniform(keys, seed + 1) < probability]
    return replace(sample, weight=sample.weight / probability)


def sample_outcomes(observations: FireObservations, max_rows: int, seed: int) -> CellPeriodSamples:
    """Draw a weighted sample of about `max_rows` cell-period-years, of which at most about half have a fire."""
    event_keys = observations.compute_keys(observations.events)
    positives = subsample_outcomes(observations.events, event_keys, max_rows // 2, seed)
    return positives.merge_samples(_sample_negatives(observations, event_keys, max_rows - len(positives), seed))


def _sample_negatives(observations: FireObservations, event_keys: Array, max_rows: int, seed: int) -> CellPeriodSamples:
    """Draw a weighted sample of about `max_rows` observed cell-period-years without fire."""
    cells = np.flatnonzero(observations.period_bitmask)
    years = observations.years
    observed_periods = np.uint16(observations.observed.any(axis=0) @ (1 << np.arange(observations.period_count)))
    period_bitmask = observations.period_bitmask.ravel() & observed_periods
    negative_count = int(np.bitwise_count(period_bitmask).sum(dtype=np.int64)) * len(years) - len(event_keys)
    probability = min(1.0, max_rows / max(negative_count, 1))

    # The first pass only counts the rows, and the second writes them.
    arguments = cells, period_bitmask, observations.period_count, len(years), probability, seed
    row_count = _sample_years(*arguments, np.empty((0, 3), dtype=np.int64))
    indices = np.empty((row_count, 3), dtype=np.int64)
    _sample_years(*arguments, indices)
    candidates = CellPeriodSamples(
        cell=indices[:, 0],
        period=indices[:, 1],
        year=years[np.minimum(indices[:, 2], len(years) - 1)],
        fires=np.zeros(row_count),
        hectares=np.zeros(row_count),
        weight=np.ones(row_count),
    )
    # A partly observed period without fire is weighted by its observed fraction.
    candidates = replace(candidates, weight=observations.get_exposure(candidates) / probability)
    keys = observations.compute_keys(candidates)
    padded_event_keys = np.r_[event_keys, np.iinfo(np.int64).max]  # keeps every search result in bounds
    has_fire = padded_event_keys[np.searchsorted(padded_event_keys, keys)] == keys
    return candidates[(candidates.weight > 0) & ~has_fire]


def sample_calibration_cells(observations: FireObservations, max_rows: int, seed: int) -> CellPeriodSamples:
    """Draw a weighted sample of cells, with one row per observed period, to estimate a map's total.

    Cells with many fires are oversampled, since they contain most of the total. Years, fires and hectares are all 0.
    """
    cells = np.flatnonzero(observations.period_bitmask)
    periods = np.flatnonzero(observations.observed.any(axis=0))
    event_counts = np.bincount(np.searchsorted(cells, observations.events.cell), minlength=len(cells))
    mixture = 0.7 / len(cells) + 0.3 * event_counts / event_counts.sum()
    probability = np.minimum(1, max_rows / len(periods) * mixture)
    # Systematic sampling along the cell index spreads the sample over the whole map.
    cumulative = np.cumsum(np.r_[hash_to_uniform(cells[:1], seed), probability])
    is_sampled = np.diff(np.floor(cumulative)) > 0
    cell = np.repeat(cells[is_sampled], len(periods))
    weight = np.repeat(1 / probability[is_sampled], len(periods))
    zeros = np.zeros(len(cell), dtype=np.int64)
    return CellPeriodSamples(cell, np.resize(periods, len(cell)), zeros, zeros, zeros, weight)
