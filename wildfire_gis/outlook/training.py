"""Fit the outlook to the training years of a long-run map."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, stdtrit

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.sampling import hash_to_uniform
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import Trainer, fit_in_parallel
from wildfire_gis.models.calibration import compute_log_odds, solve_intercept_shift
from wildfire_gis.outlook.anomalies import ANOMALY_MONTHS, MonthlySeries, WeatherAnomalies, compute_mean_anomalies
from wildfire_gis.outlook.context import Context
from wildfire_gis.outlook.long_run import OUT_OF_SAMPLE, LongRunMap, find_cells_in
from wildfire_gis.outlook.model import FIRE_CONTEXT_SIZE, LeadModel, OutlookModel, compute_rate_ratio, get_fire_cutoff
from wildfire_gis.outlook.recent_fires import FireActivity, list_activity_bandwidths
from wildfire_gis.outlook.regression import GroupedRegression, RidgeFit, compute_log_loss
from wildfire_gis.outlook.residuals import BlockLevel, build_block_levels
from wildfire_gis.outlook.totals import Dispersion

MIN_YEARS = 5  # cross-validation over years needs several, and one year is one draw of the weather
MAX_SAMPLED_ROWS = 250_000
ROWS_PER_FIRE = 40
FIRE_FEATURE_SCALE = 2.0  # brings a log ratio's spread near 1, like a standardized anomaly's
WEATHER_WINDOW_NODES = 256


@dataclass(frozen=True)
class TrainingRows:
    """Sampled cell-months, in order of year group."""

    samples: CellPeriodSamples
    months: Array
    groups: list[slice]
    offset: Array
    count_factor: Array  # the long-run expected fires over the long-run probability
    context: Array  # [variable, row]


def fit_outlook(trainer: Trainer, model: MapModel, weather: Mapping[str, MonthlySeries], max_lead: int) -> OutlookModel:
    """Fit leads 0 to `max_lead` to the observations of `trainer`, to which `model` was fitted.

    The record serves as its own feed of recent fires. No weather after its last month is read.
    """
    observations = trainer.observations
    first_month, last_month = find_training_months(observations, trainer.settings.target, weather)
    long_run = LongRunMap(model, trainer.builder, observations)
    sample_probability = long_run.predict_cell_sample([OUT_OF_SAMPLE, *range(len(long_run.year_groups))])
    group_shifts = _solve_group_shifts(long_run, sample_probability)
    sample_probability = shift_probabilities(sample_probability, group_shifts)
    rows, context = _sample_rows(trainer, long_run, group_shifts, first_month, last_month)

    bandwidths = list_activity_bandwidths(observations)
    record_months = 12 * observations.first_year + np.arange(observations.observed.size)
    activity = FireActivity.from_observations(long_run, sample_probability, None, record_months, bandwidths)
    anomalies = [WeatherAnomalies.from_series(series, first_month, last_month) for series in weather.values()]
    lead_anomalies = _gather_anomalies(anomalies, rows, observations.grid.width, max_lead)
    months = np.arange(first_month, last_month + 1)
    levels = build_block_levels(long_run, sample_probability, months, rows.samples.cell, rows.months)
    fit_lead = partial(_fit_lead, rows, activity, levels, observations.grid.width)
    lead_models = fit_in_parallel(fit_lead, list(enumerate(lead_anomalies)), "Fitting the outlook")
    return OutlookModel(
        weather_units={name: series.units for name, series in weather.items()},
        normal_months=(first_month, last_month),
        bandwidths=bandwidths,
        group_shifts=group_shifts,
        context=context,
        leads=tuple(lead_model for variants in lead_models for lead_model in variants),
    )


def shift_probabilities(probability: Mapping[int, Array], group_shifts: Array) -> dict[int, Array]:
    """Add each year group's shift to its log odds. `group_shifts[OUT_OF_SAMPLE]` is 0."""
    return {group: expit(compute_log_odds(values) + group_shifts[group]) for group, values in probability.items()}


def find_training_months(
    observations: FireObservations, target: str, weather: Mapping[str, MonthlySeries]
) -> tuple[int, int]:
    """Return the first and last month that have both fires and weather. Raise InputError if they are too few."""
    if target != "occurrence":
        raise InputError(f"The outlook needs model.target = 'occurrence', not {target!r}.")
    if observations.period_count != 12:
        raise InputError("The outlook needs fires that are dated to the month, and these have only a year.")
    months = 12 * observations.first_year + np.flatnonzero(observations.observed)
    for series in weather.values():
        months = months[(months >= series.first_month) & (months <= series.last_month)]
    year_count = np.bincount(months % 12, minlength=12)[np.flatnonzero(observations.observed.any(axis=0))].min()
    if year_count < MIN_YEARS:
        spans = [f"weather.{name} {each.first_month // 12}-{each.last_month // 12}" for name, each in weather.items()]
        record_years = observations.first_year + observations.years
        raise InputError(
            f"The outlook needs {MIN_YEARS} years or more of fires{' with weather' if weather else ''}, and there are "
            f"{year_count} ({', '.join([f'fires {record_years[0]}-{record_years[-1]}', *spans])}). "
            "Widen fires.years, or give longer series."
        )
    return int(months[0]), int(months[-1])


def _solve_group_shifts(long_run: LongRunMap, sample_probability: Mapping[int, Array]) -> Array:
    """Return each group's shift, then 0 for OUT_OF_SAMPLE.

    History without a group's years has another level, which the regression would otherwise learn as bias.
    """
    periods = list(long_run.model.periods)
    weight = np.tile(long_run.cell_sample[1], len(periods))
    total = weight @ sample_probability[OUT_OF_SAMPLE][periods].ravel()
    groups = range(len(long_run.year_groups))
    return np.array(
        [*(solve_intercept_shift(sample_probability[g][periods].ravel(), weight, total) for g in groups), 0]
    )


def _sample_rows(
    trainer: Trainer, long_run: LongRunMap, group_shifts: Array, first_month: int, last_month: int
) -> tuple[TrainingRows, Context]:
    observations = trainer.observations
    model = long_run.model
    assert model.count_model is not None
    row_count = min(MAX_SAMPLED_ROWS, 10_000 + ROWS_PER_FIRE * len(observations.events))
    samples = trainer.sample_outcomes(observations, row_count)
    months = 12 * (observations.first_year + samples.year) + samples.period
    is_covered = (months >= first_month) & (months <= last_month)
    samples = samples[is_covered]
    months = months[is_covered]
    names = model.model.columns
    values = trainer.builder.build_matrix(samples, names, training=True, two_sided=True)
    rows = Rows(names, values, samples.fires, samples.weight, samples.year, trainer.builder.specs)
    groups = long_run.find_year_groups(months)
    offset = compute_log_odds(model.predict(rows.values)) + group_shifts[groups]
    probability = expit(offset)

    # A row without fire and with a tiny probability carries almost no information, so most are dropped.
    reference_probability = np.average(probability, weights=samples.weight)
    inclusion = np.where(samples.fires > 0, 1, np.minimum(1, np.sqrt(probability / reference_probability) * 0.7))
    is_kept = hash_to_uniform(observations.compute_keys(samples), trainer.settings.seed + 4) < inclusion
    order = np.flatnonzero(is_kept)[np.argsort(groups[is_kept], kind="stable")]
    samples = replace(samples, weight=samples.weight / inclusion)[order]
    rows = rows[order]
    offset = offset[order]
    probability = probability[order]

    context = Context.fit(rows, model.config, offset, samples.period, samples.weight * probability)
    boundaries = [*np.unique(groups[order], return_index=True)[1], len(order)]
    training_rows = TrainingRows(
        samples=samples,
        months=months[order],
        groups=[slice(start, stop) for start, stop in pairwise(boundaries)],
        offset=offset,
        count_factor=model.count_model.predict_expected_fires(rows.values, probability) / probability,
        context=context.build_matrix(rows.values, offset, samples.period),
    )
    return training_rows, context


def _gather_anomalies(anomalies: list[WeatherAnomalies], rows: TrainingRows, grid_width: int, max_lead: int) -> Array:
    """Return the rows' anomalies as [lead, feature, row], reading one window of one series at a time."""
    order = np.argsort(rows.samples.cell, kind="stable")
    cell_rows, cell_cols = np.divmod(rows.samples.cell[order], grid_width)
    result = np.zeros((max_lead + 1, len(anomalies), len(ANOMALY_MONTHS), len(order)), dtype=np.float32)
    for index, variable in enumerate(anomalies):
        side = WEATHER_WINDOW_NODES * variable.series.factor
        tiles = Tile.from_positions(cell_rows, cell_cols).split(side, side)
        selections = [indices for tile in tiles if len(indices := find_cells_in(tile, cell_rows, cell_cols))]
        tasks = [(rows.months[order[indices]], cell_rows[indices], cell_cols[indices]) for indices in selections]
        results = run_tasks(partial(_compute_lead_anomalies, variable, max_lead), tasks, "Weather anomalies")
        for indices, values in zip(selections, results, strict=True):
            result[:, index][..., order[indices]] = values
    return result.reshape(max_lead + 1, -1, len(order))


def _compute_lead_anomalies(variable: WeatherAnomalies, max_lead: int, task: tuple[Array, Array, Array]) -> Array:
    months, rows, cols = task
    field = variable.read_field(months.min() - max_lead, months.max(), rows, cols)
    return np.array([compute_mean_anomalies(field, months - lead, rows, cols) for lead in range(max_lead + 1)])


def _fit_lead(
    rows: TrainingRows, activity: FireActivity, levels: list[BlockLevel], grid_width: int, task: tuple[int, Array]
) -> list[LeadModel]:
    """Fit weather alone, if there is any, and then weather with recent fires."""
    lead, anomalies = task
    spread = anomalies.std(axis=1, dtype=float)
    anomaly_scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)[:, None]
    cutoffs = get_fire_cutoff(rows.months, lead)
    log_ratios = activity.compute_log_ratios(cutoffs, *np.divmod(rows.samples.cell, grid_width))
    weather_size = 1 + len(anomalies) * len(rows.context)
    design = np.ones((weather_size + len(log_ratios) * FIRE_CONTEXT_SIZE, len(rows.months)), dtype=np.float32)
    _multiply_pairs(anomalies * anomaly_scale, rows.context, design[1:weather_size])
    _multiply_pairs(log_ratios * FIRE_FEATURE_SCALE, rows.context[:FIRE_CONTEXT_SIZE], design[weather_size:])

    y = 1.0 * (rows.samples.fires > 0)
    weight = rows.samples.weight / rows.samples.weight[y > 0].mean()
    regression = GroupedRegression(design, rows.offset, y, weight, rows.groups)
    fits = {}
    previous = RidgeFit(np.zeros(1), np.zeros(1), rows.offset)  # the intercept, which is not penalized
    if len(anomalies):
        previous = replace(regression, design=design[:weather_size]).fit(previous.penalties, previous.coefficients)
        fits[False] = previous
    fits[True] = regression.fit(previous.penalties, previous.coefficients)

    models = []
    for uses_recent_fires, fit in fits.items():
        rate_ratio = compute_rate_ratio(fit.held_out_log_odds, rows.offset)
        normal_fires = rows.count_factor * expit(rows.offset)
        count_scale, count_exponent = _fit_count_curve(rows.samples, normal_fires, rate_ratio)
        expected_fires = normal_fires * count_scale * rate_ratio**count_exponent
        block_counts = [
            level.compute_counts(rows.samples.weight * expit(rows.offset), rows.samples.weight * expected_fires)
            for level in levels
        ]
        skill_gain, skill_gain_low = _estimate_skill_gain(regression, fit.held_out_log_odds, rows.samples.year)
        model = LeadModel(
            lead=lead,
            uses_recent_fires=uses_recent_fires,
            intercept=float(fit.coefficients[0]),
            weather_slopes=fit.coefficients[1:weather_size].reshape(-1, len(rows.context)) * anomaly_scale,
            fire_slopes=fit.coefficients[weather_size:].reshape(-1, FIRE_CONTEXT_SIZE) * FIRE_FEATURE_SCALE,
            count_scale=count_scale,
            count_exponent=count_exponent,
            dispersion=Dispersion.fit(block_counts),
            skill_gain=skill_gain,
            skill_gain_low=skill_gain_low,
        )
        models.append(model)
    return models


def _multiply_pairs(features: Array, context: Array, out: Array) -> None:
    """Write every feature times every context variable to `out[feature * len(context) + variable]`."""
    np.multiply(features[:, None].astype(np.float32), context, out=out.reshape(len(features), *context.shape))


def _fit_count_curve(samples: CellPeriodSamples, normal_fires: Array, rate_ratio: Array) -> tuple[float, float]:
    """Fit `fires ~ normal_fires * scale * rate_ratio ** exponent`: in a bad month, more fires share a cell."""
    log_ratio = np.log(rate_ratio)
    weight = samples.weight / (samples.weight @ samples.fires)

    def compute_loss(parameters: Array) -> float:
        log_factor = parameters[0] + parameters[1] * log_ratio
        poisson_loss = weight @ (normal_fires * np.exp(log_factor) - samples.fires * log_factor)
        return float(poisson_loss + 0.01 * (parameters[1] - 1) ** 2)  # the exponent is undetermined without signal

    log_scale, exponent = minimize(compute_loss, [0, 1], method="L-BFGS-B", bounds=[(-1, 1), (0.5, 1.5)]).x
    return math.exp(log_scale), float(exponent)


def _estimate_skill_gain(regression: GroupedRegression, log_odds: Array, years: Array) -> tuple[float, float]:
    """Return the gain in log-loss skill over the offset, and a one-sided 95% bound from its spread over years."""
    y = regression.y
    weight = regression.weight
    constant_loss = weight @ compute_log_loss(compute_log_odds(np.average(y, weights=weight)), y)
    row_gains = weight * (compute_log_loss(regression.offset, y) - compute_log_loss(log_odds, y)) / constant_loss
    year_gains = np.bincount(np.unique(years, return_inverse=True)[1], row_gains)
    standard_error = year_gains.std(ddof=1) * math.sqrt(len(year_gains))
    return float(year_gains.sum()), float(year_gains.sum() - stdtrit(len(year_gains) - 1, 0.95) * standard_error)
