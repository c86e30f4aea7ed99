"""Choose the months and leads of an outlook, and check that its inputs reach their cutoffs."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.outlook.anomalies import MonthlySeries
from wildfire_gis.outlook.feed import FireFeed
from wildfire_gis.outlook.long_run import OUT_OF_SAMPLE, LongRunMap
from wildfire_gis.outlook.model import OutlookModel, get_fire_cutoff
from wildfire_gis.outlook.months import Period, parse_period
from wildfire_gis.outlook.prediction import Forecast, OutlookPredictor
from wildfire_gis.outlook.training import find_training_months
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.time_axis import FULL_MONTH_NAMES, format_month
from wildfire_gis.validation.evaluation import Evaluation

NO_SKILL_NOTE = "No skill over the long-run map at this lead."
LEAD_ZERO_NOTE = "Lead 0 uses the month's own weather: it explains a past month and is not a forecast."
IN_SAMPLE_NOTE = "In-sample: the model was fitted to this month."


def create_predictor(
    model: MapModel, stack: Stack, *, period: Period | None = None, lead: int | None = None, recent_fires: Any = None
) -> OutlookPredictor:
    """Prepare the forecasts of `period` at `lead`, or by default of the months after the inputs end."""
    observations = FireObservations.from_stack(stack)
    outlook = _require_outlook(model, stack, observations)
    weather = _select_weather(outlook, stack.weather)
    feed = None
    if recent_fires is not None:
        fires = recent_fires if isinstance(recent_fires, Fires) else load_fires(recent_fires)
        feed = FireFeed.from_fires(fires, stack, observations)
    elif not weather:
        raise InputError("The model was fitted without weather, so its outlook needs recent_fires, a current feed.")

    forecasts = []
    for month, month_lead in _list_months_and_leads(outlook, weather, feed, period, lead):
        if month % 12 not in model.periods:
            raise InputError(
                f"There is no outlook for {format_month(month)}, because the record never covers "
                f"{FULL_MONTH_NAMES[month % 12]}. Choose another period."
            )
        _check_weather_span(weather, month, month_lead)
        lead_model = outlook.find_lead(month_lead, uses_recent_fires=feed is not None)
        assert lead_model is not None
        forecasts.append(Forecast(month, lead_model))
    feed_observations = None
    if feed is not None:
        cutoffs = np.array([get_fire_cutoff(forecast.month, forecast.model.lead) for forecast in forecasts])
        feed_observations = feed.build_observations(cutoffs)
    long_run = LongRunMap(model, model.create_feature_builder(stack), observations)
    return OutlookPredictor.from_inputs(outlook, long_run, forecasts, weather, feed_observations)


def describe_forecasts(predictor: OutlookPredictor, evaluation: Evaluation | None = None) -> list[str]:
    """Return each forecast's caveats. A lead lacks skill if cross-validation or `evaluation` says so."""
    groups = predictor.long_run.find_year_groups(np.array([forecast.month for forecast in predictor.forecasts]))
    later_year_scores = evaluation.outlook.get("leads", []) if evaluation else []
    leads_without_skill = {
        (scores["lead"], scores["uses_recent_fires"]) for scores in later_year_scores if not scores["has_skill"]
    }
    notes = []
    for (_, model), group in zip(predictor.forecasts, groups, strict=True):
        applies = {
            NO_SKILL_NOTE: not model.has_skill or (model.lead, model.uses_recent_fires) in leads_without_skill,
            LEAD_ZERO_NOTE: model.lead == 0 and bool(predictor.anomalies),
            IN_SAMPLE_NOTE: group != OUT_OF_SAMPLE,
        }
        notes.append(" ".join(note for note, is_true in applies.items() if is_true))
    return notes


def _require_outlook(model: MapModel, stack: Stack, observations: FireObservations) -> OutlookModel:
    if model.outlook is None:
        find_training_months(observations, model.model.settings.target, stack.weather)  # raises the reason, if any
        raise InputError(
            "The model was fitted without an outlook. Add a [weather] table or outlook.recent_fires to the project; "
            "in Python, pass `weather` to align or `max_lead` to fit. Then fit it again."
        )
    if model.provenance is None or not model.provenance.matches_stack(stack):
        raise InputError("An outlook needs the layers and fires that its model was fitted to. Fit the model again.")
    return model.outlook


def _select_weather(outlook: OutlookModel, available: Mapping[str, MonthlySeries]) -> dict[str, MonthlySeries]:
    if set(available) != set(outlook.weather_units):
        raise InputError(
            f"The model was fitted to the weather series {list(outlook.weather_units)}, and the stack has "
            f"{list(available)}. Fit it again."
        )
    first, last = outlook.normal_months
    for name, units in outlook.weather_units.items():
        series = available[name]
        if series.units != units:
            raise InputError(f"weather.{name} is in {series.units!r}, but the model was fitted in {units!r}.")
        if series.first_month > first or series.last_month < last:
            raise InputError(
                f"weather.{name} must include the training months, {format_month(first)} to {format_month(last)}, "
                f"from which anomalies are measured. It runs from {_format_span(series)}."
            )
    return {name: available[name] for name in outlook.weather_units}


def _list_months_and_leads(
    outlook: OutlookModel,
    weather: Mapping[str, MonthlySeries],
    feed: FireFeed | None,
    period: Period | None,
    lead: int | None,
) -> list[tuple[int, int]]:
    if lead is not None and not (isinstance(lead, Integral) and 0 <= lead <= outlook.max_lead):
        raise InputError(f"lead is {lead!r}, but it must be a whole number from 0 to max_lead, {outlook.max_lead}.")
    if period is not None:
        hindcast_lead = min(1, outlook.max_lead) if lead is None else int(lead)
        return [(month, hindcast_lead) for month in parse_period(period)]
    if weather:
        last_month = min(series.last_month for series in weather.values())
    else:
        assert feed is not None
        last_month = feed.last_month
    leads = range(min(1, outlook.max_lead), outlook.max_lead + 1) if lead is None else [int(lead)]
    return [(last_month + month_lead, month_lead) for month_lead in leads]


def _check_weather_span(weather: Mapping[str, MonthlySeries], month: int, lead: int) -> None:
    for name, series in weather.items():
        if not series.first_month <= month - lead <= series.last_month:
            raise InputError(
                f"{format_month(month)} at lead {lead} needs the weather of {format_month(month - lead)}, but "
                f"weather.{name} runs from {_format_span(series)}. Choose another period or lead, or extend the series."
            )


def _format_span(series: MonthlySeries) -> str:
    return f"{format_month(series.first_month)} to {format_month(series.last_month)}"
