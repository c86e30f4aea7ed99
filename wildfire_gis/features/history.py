"""History features: kernel estimates of the rate, seasonality and recent trend of past fires."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.smoothing import MAX_BANDWIDTH, EventChannels, Smoother
from wildfire_gis.features.spec import Features, FeatureSpec
from wildfire_gis.features.tile_cells import TileCells

MAX_BANDWIDTH_KM = 200
MAX_YEAR_GROUPS = 6
# Pseudo-counts that shrink an estimate toward the estimate at the next larger bandwidth.
PRIOR_FIRES = 2.0
PRIOR_SEASON_FIRES = 12.0
RECENCY_DECAY_YEARS = 2.5  # the e-folding time of a year's weight in the recent fires


def split_year_groups(observations: FireObservations) -> list[Array]:
    """Split the years into consecutive groups. A training row's history excludes the group of its year."""
    return np.array_split(observations.years, min(MAX_YEAR_GROUPS, len(observations.years)))


def list_bandwidths(cell_km: float) -> list[float]:
    """List the kernel bandwidths in cells, in descending order. The last, 0, selects only the cell itself."""
    max_exponent = int(np.clip(math.ceil(math.log2(MAX_BANDWIDTH_KM / cell_km)), 3, math.log2(MAX_BANDWIDTH)))
    return [2.0**exponent for exponent in range(max_exponent, -1, -1)] + [0.5, 0.0]


@dataclass(frozen=True)
class _WeightedEvents:
    """Fire events, weighted for one selection of years."""

    channels: EventChannels  # one channel of fires per period, then recent fires, then events
    period_totals: Array
    year_count: float
    recent_year_count: float
    smoother: Smoother  # its land area is weighted by the observed years
    recent_smoother: Smoother  # its land area is weighted by the observed recent years


class HistoryFeatures:
    """Multi-scale kernel estimates from the fires in `observations`."""

    def __init__(self, observations: FireObservations) -> None:
        self.observations = observations
        self.smoother = Smoother(observations)
        self._events_by_excluded_years: dict[tuple[int, ...], _WeightedEvents] = {}

    def split_training_rows(self, samples: CellPeriodSamples, *, two_sided: bool) -> Iterator[tuple[Array, Array]]:
        """Yield sets of row indices, each with the years that its history must exclude.

        Every row excludes its own year group. Unless `two_sided`, half of the rows also exclude all earlier or all
        later years, whichever are fewer. Two-sided history has lower variance, but only one-sided history matches
        prediction, where recent years are more predictive after a shift in fire rates or reporting.
        """
        observed_years = self.observations.years
        is_alternate = (samples.cell + samples.period) % 2 == 1
        for year_group in split_year_groups(self.observations):
            in_group = np.isin(samples.year, year_group)
            later_years = observed_years[observed_years >= year_group[0]]
            earlier_years = observed_years[observed_years <= year_group[-1]]
            one_sided_exclusion = later_years if len(later_years) <= len(earlier_years) else earlier_years
            parts = [(in_group, year_group)]
            if not two_sided and len(one_sided_exclusion) > len(year_group):
                parts = [(in_group & ~is_alternate, year_group), (in_group & is_alternate, one_sided_exclusion)]
            yield from ((np.flatnonzero(is_selected), years) for is_selected, years in parts if is_selected.any())

    def compute_features(self, cells: TileCells, *, excluded_years: Array | None = None) -> Features:
        """Compute the estimates at every bandwidth, from all years except `excluded_years`.

        Each estimate is shrunk toward the one at the next larger bandwidth, more strongly where there are few fires.
        """
        weighted = self._get_weighted_events(() if excluded_years is None else tuple(excluded_years))
        period_count = self.observations.period_count
        bandwidths = list_bandwidths(self.observations.grid.cell_km)
        # The priors of the largest bandwidth are the means over the whole region.
        rate: Array = np.array(weighted.period_totals.sum() / weighted.smoother.total_land_area, dtype=np.float32)
        season: Array = (weighted.period_totals / weighted.period_totals.sum()).astype(np.float32)[:, None]
        trend = np.ones_like(rate)
        features: Features = {}
        for bandwidth in bandwidths:
            sums, land_area, recent_land_area = _compute_neighbourhood_sums(weighted, cells, bandwidth)
            period_fires = sums[:period_count]
            recent_fires, event_count = sums[period_count:]
            fires = sum(period_fires)
            rate = (fires + PRIOR_FIRES) / (land_area + PRIOR_FIRES / rate)
            expected_recent_fires = rate * recent_land_area * weighted.recent_year_count
            trend = (recent_fires + PRIOR_FIRES) / (expected_recent_fires + PRIOR_FIRES / trend)

            # The keys are stored in models. "lately" is the recent rate, "repeat" the fires per event, and "around"
            # the seasonal fraction smoothed over adjacent months.
            estimates = {}
            # Omit the largest bandwidth: it mostly reveals which years a training row's history excludes.
            if bandwidth < bandwidths[0]:
                estimates["rate"] = rate / weighted.year_count
                estimates["trend"] = (recent_fires + PRIOR_FIRES) / (expected_recent_fires + PRIOR_FIRES)
                estimates["lately"] = rate / weighted.year_count * trend
            if bandwidth <= 1:
                estimates["repeat"] = (fires + 1) / (event_count + 1)
            if period_count > 1 and bandwidth >= 1:
                season = (period_fires + PRIOR_SEASON_FIRES * season) / (fires + PRIOR_SEASON_FIRES)
                estimates["season"] = season
                estimates["around"] = season + (np.roll(season, 1, axis=0) + np.roll(season, -1, axis=0)) / 2
            for statistic, values in estimates.items():
                features[FeatureSpec.from_history(statistic, bandwidth)] = np.log(values)
        return features

    def _get_weighted_events(self, excluded_years: tuple[int, ...]) -> _WeightedEvents:
        if excluded_years not in self._events_by_excluded_years:
            self._events_by_excluded_years[excluded_years] = self._weight_events(excluded_years)
        return self._events_by_excluded_years[excluded_years]

    def _compute_recency_weights(self, excluded_years: tuple[int, ...]) -> Array:
        """Return each year's weight, which decays with distance from `excluded_years` or from the last year.

        The weights are one-sided, as in a forecast. They cover the side that has more observed years.
        """
        observed_years = self.observations.years
        first_excluded = excluded_years[0] if excluded_years else observed_years[-1] + 1
        last_excluded = excluded_years[-1] if excluded_years else observed_years[-1]
        uses_earlier_years = (observed_years < first_excluded).sum() >= (observed_years > last_excluded).sum()
        years = np.arange(len(self.observations.observed))
        distance = first_excluded - 1 - years if uses_earlier_years else years - last_excluded - 1
        return np.where(distance >= 0, np.exp(-np.abs(distance) / RECENCY_DECAY_YEARS), 0)

    def _weight_events(self, excluded_years: tuple[int, ...]) -> _WeightedEvents:
        events = self.observations.events
        exposure = self.observations.exposure
        period_count = self.observations.period_count
        is_included = ~np.isin(np.arange(len(self.observations.observed)), excluded_years)
        recency = self._compute_recency_weights(excluded_years)

        year_counts = is_included @ exposure.fractions  # [zone, period]
        period_weights = year_counts.max(axis=1, keepdims=True) / np.maximum(year_counts, 0.5)
        event_weights = is_included[events.year] * period_weights[exposure.get_zones(events.cell), events.period]
        # Repeated fires in one cell and period carry less information than the first, so they count logarithmically.
        fires = event_weights * (1 + np.log(events.fires))
        recent_fires = fires * recency[events.year]
        recent_channel = np.full(len(events), period_count)
        event_channel = recent_channel + 1
        period_totals = np.bincount(events.period, fires, period_count) + 0.5

        smoother = self._create_smoother(year_counts.max(axis=1))
        recent_exposure = ((recency * is_included) @ exposure.fractions * period_weights).sum(axis=1)
        recent_smoother = self._create_smoother(recent_exposure)
        recent_year_count = (
            recent_fires.sum() / period_totals.sum() * (smoother.total_land_area / recent_smoother.total_land_area)
        )
        return _WeightedEvents(
            channels=[(events.period, fires), (recent_channel, recent_fires), (event_channel, event_weights)],
            period_totals=period_totals,
            year_count=float(year_counts.max()),
            recent_year_count=float(recent_year_count),
            smoother=smoother,
            recent_smoother=recent_smoother,
        )

    def _create_smoother(self, zone_exposure: Array) -> Smoother:
        """Return a smoother with land area weighted by `zone_exposure`, so that a gap does not count as zero fires."""
        if len(zone_exposure) == 1:
            return self.smoother
        zone_exposure = np.maximum(zone_exposure, 1e-6)
        return Smoother(self.observations, zone_exposure / zone_exposure.max())


def _compute_neighbourhood_sums(
    weighted: _WeightedEvents, cells: TileCells, bandwidth: float
) -> tuple[Array, Array, Array]:
    """Return the kernel sums of the event channels, of the land area, and of the land area in recent years."""
    channel_count = len(weighted.period_totals) + 2
    location = cells.tile, cells.rows, cells.cols
    sums, land_area = weighted.smoother.compute_kernel_sums(*location, weighted.channels, channel_count, bandwidth)
    if weighted.recent_smoother is weighted.smoother:
        return sums, land_area, land_area
    _, recent_land_area = weighted.recent_smoother.compute_kernel_sums(*location, (), 0, bandwidth)
    return sums, land_area, recent_land_area
