"""The kernel-density baseline ("smoothed_history"): past fires, smoothed in space."""

import numpy as np

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.features.history import list_bandwidths
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.smoothing import Smoother
from wildfire_gis.features.targets import Target
from wildfire_gis.validation.metrics import Predictions, score_predictions
from wildfire_gis.validation.splits import UnsupportedDesignError, split_future_years

WIDE_KERNEL_WEIGHT = 0.1  # of the wide kernel in the annual rate; that kernel also gives the seasonal profile
UNIFORM_WEIGHT = 0.08  # of the regional mean, so that no cell or period has a prediction of 0
SEASON_PRIOR_FIRES = 10  # the weight, in fires, of the regional seasonal profile in each local one
MIN_REGION_FRACTION = 0.05
MAX_PROBABILITY = 0.98
DEFAULT_BANDWIDTH = 2  # cells
BANDWIDTH_SELECTION_ROWS = 40_000


def predict_kernel_density(train: FireObservations, target: Target, sigma: float, samples: CellPeriodSamples) -> Array:
    """Predict each sample as its cell's smoothed annual rate times the local fraction of that rate in its period.

    The rate is of cell-periods with a fire, or of hectares burned. `sigma` is the bandwidth in cells.
    """
    year_counts = train.exposure.year_counts
    # A zone with unobserved years is down-weighted in both kernel sums: events and land area.
    zone_weights = year_counts.max(axis=1) / year_counts.max()
    smoother = Smoother(train, zone_weights)
    event_rates = _compute_event_rates(train, target, zone_weights)
    channels = [(train.events.period, event_rates)]
    period_totals = np.bincount(train.events.period, event_rates, train.period_count)
    regional_season = period_totals / period_totals.sum()
    regional_rate = period_totals.sum() / smoother.total_land_area
    prior_weight = SEASON_PRIOR_FIRES * event_rates.mean()
    wide_sigma = list_bandwidths(train.grid.cell_km)[1]

    predicted = np.empty(len(samples))
    for tile in list_grid_tiles(train.grid):
        indices = samples.find_rows_in_tile(tile, train.grid)
        if not len(indices):
            continue
        cells, cell_index = np.unique(samples.cell[indices], return_inverse=True)
        rows, cols = np.divmod(cells, train.grid.width)
        local_sums, local_area = smoother.compute_kernel_sums(tile, rows, cols, channels, train.period_count, sigma)
        wide_sums, wide_area = smoother.compute_kernel_sums(tile, rows, cols, channels, train.period_count, wide_sigma)
        wide_rate = _divide_by_area(wide_sums, wide_area, default=regional_rate)
        local_rate = _divide_by_area(local_sums, local_area, default=wide_rate)
        annual_rate = (
            (1 - WIDE_KERNEL_WEIGHT - UNIFORM_WEIGHT) * local_rate
            + WIDE_KERNEL_WEIGHT * wide_rate
            + UNIFORM_WEIGHT * regional_rate
        )
        season = (wide_sums + prior_weight * regional_season[:, None]) / (wide_sums.sum(axis=0) + prior_weight)
        season = (1 - UNIFORM_WEIGHT) * season + UNIFORM_WEIGHT / train.period_count
        predicted[indices] = annual_rate[cell_index] * season[samples.period[indices], cell_index]
    predicted *= np.maximum(train.region_fraction.ravel()[samples.cell], MIN_REGION_FRACTION)
    return predicted.clip(max=MAX_PROBABILITY) if target.task == "classes" else predicted


def _compute_event_rates(train: FireObservations, target: Target, zone_weights: Array) -> Array:
    """Return each event's label per observed year."""
    events = train.events
    rates = target.label(events, 0) / train.exposure.get_year_counts(events.cell, events.period)
    rates *= zone_weights[train.exposure.get_zones(events.cell)]
    # Compensate for the periods that the random_rows design holds out.
    mean_period_count = np.bitwise_count(train.period_bitmask[train.period_bitmask > 0]).mean()
    rates *= train.period_count / mean_period_count
    return rates


def _divide_by_area(period_sums: Array, area: Array, *, default: Array | float) -> Array:
    return np.where(area > 0, period_sums.sum(axis=0) / np.maximum(area, 1e-6), default)


def select_bandwidth(train: FireObservations, target: Target, seed: int) -> float:
    """Return the bandwidth, in cells, with the highest skill on the last years of `train`."""
    try:
        [(earlier_years, later_years)] = split_future_years(train)
    except UnsupportedDesignError:
        return DEFAULT_BANDWIDTH
    samples = target.sample(later_years, BANDWIDTH_SELECTION_ROWS, seed)

    def compute_skill(sigma: float) -> float:
        predicted = predict_kernel_density(earlier_years, target, sigma, samples)
        predictions = Predictions.from_arrays(target.label(samples, 0), predicted, samples.weight)
        return score_predictions(predictions, target.task)["skill"]

    return max([0.5, 0.7, 1, 1.4, 2, 3, *list_bandwidths(train.grid.cell_km)[1:-4]], key=compute_skill)
