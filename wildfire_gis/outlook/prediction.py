"""Predict an outlook's maps, tile by tile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from wildfire_gis.arrays import Array
from wildfire_gis.features.builder import iter_period_matrices
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.models.calibration import compute_log_odds
from wildfire_gis.outlook.anomalies import MonthlySeries, WeatherAnomalies, compute_mean_anomalies
from wildfire_gis.outlook.fields import CumulativeField
from wildfire_gis.outlook.long_run import LongRunMap
from wildfire_gis.outlook.model import LeadModel, OutlookModel, compute_rate_ratio, get_fire_cutoff
from wildfire_gis.outlook.recent_fires import ACTIVITY_MONTHS, FireActivity
from wildfire_gis.outlook.training import shift_probabilities


class Forecast(NamedTuple):
    """One dated month at one lead."""

    month: int
    model: LeadModel


class MonthPrediction(NamedTuple):
    """One forecast for some cells. The log odds are `offset + intercept + weather_terms + fire_terms`."""

    offset: Array  # the long-run log odds
    weather_terms: Array  # [series and window, cell]
    fire_terms: Array  # [bandwidth and window, cell]
    probability: Array
    expected_fires: Array
    normal_fires: Array


@dataclass(frozen=True)
class OutlookPredictor:
    """Predicts `forecasts` for any cells. The caller checks that weather and fires reach each cutoff."""

    outlook: OutlookModel
    long_run: LongRunMap
    forecasts: tuple[Forecast, ...]
    anomalies: tuple[WeatherAnomalies, ...]
    activity: FireActivity | None

    @classmethod
    def from_inputs(
        cls,
        outlook: OutlookModel,
        long_run: LongRunMap,
        forecasts: Sequence[Forecast],
        weather: Mapping[str, MonthlySeries],
        feed: FireObservations | None,
    ) -> Self:
        """Compute the weather normals and, if any forecast uses them, the recent fires."""
        anomalies = [
            WeatherAnomalies.from_series(weather[name], *outlook.normal_months) for name in outlook.weather_units
        ]
        cutoffs = [get_fire_cutoff(month, model.lead) for month, model in forecasts if model.uses_recent_fires]
        activity = None
        if cutoffs:
            months = np.arange(min(cutoffs) + 1 - max(ACTIVITY_MONTHS), max(cutoffs) + 1)
            probability = long_run.predict_cell_sample(np.unique(long_run.find_year_groups(months)).tolist())
            probability = shift_probabilities(probability, outlook.group_shifts)
            activity = FireActivity.from_observations(long_run, probability, feed, months, outlook.bandwidths)
        return cls(outlook, long_run, tuple(forecasts), tuple(anomalies), activity)

    def iter_predictions(self, cells: TileCells) -> Iterator[tuple[int, MonthPrediction]]:
        """Yield the index of each forecast with its prediction. Each long-run month is computed once."""
        map_model = self.long_run.model
        assert map_model.count_model is not None
        months = np.array([forecast.month for forecast in self.forecasts])
        cutoffs = months - [forecast.model.lead for forecast in self.forecasts]
        fields = [each.read_field(cutoffs.min(), cutoffs.max(), cells.rows, cells.cols) for each in self.anomalies]
        month_groups = self.long_run.find_year_groups(months)
        groups = np.unique(month_groups).tolist()
        for group, columns in zip(groups, self.long_run.compute_columns(cells, groups), strict=True):
            periods = np.unique(months[month_groups == group] % 12).tolist()
            for period, values in zip(
                periods, iter_period_matrices(columns, map_model.model.columns, periods), strict=True
            ):
                offset = compute_log_odds(map_model.predict(values)) + self.outlook.group_shifts[group]
                normal_fires = map_model.count_model.predict_expected_fires(values, expit(offset))
                context = self.outlook.context.build_matrix(values, offset, np.full(len(offset), period))
                for index in np.flatnonzero((month_groups == group) & (months % 12 == period)):
                    yield (
                        int(index),
                        self.predict_rows(
                            months[index], self.forecasts[index].model, cells, fields, offset, normal_fires, context
                        ),
                    )

    def predict_rows(
        self,
        months: Array | int,
        model: LeadModel,
        cells: TileCells,
        fields: Sequence[CumulativeField],
        offset: Array,
        normal_fires: Array,
        context: Array,
    ) -> MonthPrediction:
        """Predict `cells`, which may repeat, in one month or in each one's own `months`."""
        months = np.full(len(offset), months)
        weather_terms = fire_terms = np.zeros((0, len(offset)), dtype=np.float32)
        if fields:
            anomalies = [compute_mean_anomalies(field, months - model.lead, cells.rows, cells.cols) for field in fields]
            weather_terms = model.compute_weather_terms(np.concatenate(anomalies), context)
        if model.uses_recent_fires:
            assert self.activity is not None
            log_ratios = self.activity.compute_log_ratios(get_fire_cutoff(months, model.lead), cells.rows, cells.cols)
            fire_terms = model.compute_fire_terms(log_ratios, context)
        # Summed in order, because NumPy's order depends on the array's shape, and so on the tiling.
        log_odds = sum((*weather_terms, *fire_terms), offset + model.intercept)
        probability = expit(log_odds)
        expected_fires = normal_fires * model.count_scale * compute_rate_ratio(log_odds, offset) ** model.count_exponent
        return MonthPrediction(
            offset, weather_terms, fire_terms, probability, np.maximum(expected_fires, probability), normal_fires
        )
