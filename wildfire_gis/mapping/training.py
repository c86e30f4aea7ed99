"""Train and calibrate a map model on all fire observations, or on the training part of a split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError, suggest_name
from wildfire_gis.executor import execution, get_execution, run_tasks
from wildfire_gis.features.builder import FeatureBuilder
from wildfire_gis.features.config import FeatureConfig
from wildfire_gis.features.feature_sets import DEFAULT_FEATURES, SPATIAL_LAG_FEATURES, FeatureSet
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations, is_period_observed
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.sampling import sample_calibration_cells
from wildfire_gis.features.spec import HISTORY_LAYER, HISTORY_NAMES, FeatureSpec
from wildfire_gis.features.targets import TARGETS, Task
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.calibration import solve_intercept_shift
from wildfire_gis.models.model import Model, fit_calibration, train_model, train_uncalibrated
from wildfire_gis.models.registry import get_learner
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.metrics import find_best_threshold
from wildfire_gis.validation.splits import MIN_FIRES, assign_blocks

MIN_HISTORY_YEARS = 3  # with fewer observed years, history features are off by default
MAX_PARALLEL_FITS = 6  # each needs about 0.5 GB of memory
INTERCEPT_CALIBRATION_ROWS = 150_000
CALIBRATION_ROWS = 100_000
# The training sample is capped at BASE_TRAINING_ROWS + ROWS_PER_FIRE * events: more negatives do not improve a fit.
BASE_TRAINING_ROWS = 10_000
ROWS_PER_FIRE = 40


def get_feature_set(settings: Settings) -> FeatureSet:
    """Return the feature set that the model `settings.name` is trained on."""
    return SPATIAL_LAG_FEATURES if settings.name == "spatial-logistic" else DEFAULT_FEATURES


@dataclass(frozen=True)
class Trainer:
    """Samples training rows from `observations`, and fits and calibrates a model with `settings`."""

    settings: Settings
    observations: FireObservations
    builder: FeatureBuilder
    feature_names: tuple[str, ...]

    @classmethod
    def from_stack(cls, stack: Stack, observations: FireObservations, settings: Settings) -> Trainer:
        """Create a trainer. Raise InputError if `settings` cannot be fitted to `observations`."""
        get_learner(settings)  # raises InputError for an unknown model
        feature_set = get_feature_set(settings)
        _validate_observations(observations, settings)
        if settings.target not in feature_set.targets:
            raise InputError(
                f"{settings.name!r} models {', '.join(feature_set.targets)} only. "
                f"Choose another model for model.target = {settings.target!r}."
            )
        history = _resolve_history(observations, settings, feature_set)
        config = FeatureConfig.from_stack(stack, feature_set, lag=settings.lag, history=history)
        builder = FeatureBuilder(stack, config, observations if history else None)
        feature_names = _select_feature_names(builder.specs, settings.columns)
        if history and not any(builder.specs[name].is_history for name in feature_names):
            builder = FeatureBuilder(stack, replace(config, history=False), None)
        return cls(settings, observations, builder, feature_names)

    @property
    def pools_years(self) -> bool:
        """Whether the training labels merge all years."""
        return self.builder.config.feature_set.pools_years

    @cached_property
    def training_observations(self) -> FireObservations:
        """The observations that label the training rows."""
        return self.observations.pool_years() if self.pools_years else self.observations

    def sample_outcomes(self, observations: FireObservations, max_rows: int) -> CellPeriodSamples:
        """Draw a weighted sample of about `max_rows` outcomes of the target."""
        return TARGETS[self.settings.target].sample(observations, max_rows, self.settings.seed)

    def build_rows(self, outcomes: CellPeriodSamples, *, training: bool = False) -> Rows:
        """Build the rows of `outcomes`, grouped as the model will be tested: by year, or by spatial block."""
        y = TARGETS[self.settings.target].label(outcomes, self.settings.large_fire)
        groups_by_year = self.builder.config.history and len(self.observations.years) >= MIN_HISTORY_YEARS
        group = outcomes.year if groups_by_year else assign_blocks(self.observations, outcomes.cell)
        values = self.builder.build_matrix(outcomes, self.feature_names, training=training)
        return Rows(self.feature_names, values, y, outcomes.weight, group, self.builder.specs)

    def sample_training_rows(self) -> tuple[CellPeriodSamples, Rows]:
        """Draw the training sample, and return its outcomes and rows."""
        useful_row_count = BASE_TRAINING_ROWS + ROWS_PER_FIRE * len(self.training_observations.events)
        max_rows = min(get_learner(self.settings).most_rows, useful_row_count)
        outcomes = self.sample_outcomes(self.training_observations, max_rows)
        return outcomes, self.build_rows(outcomes, training=True)

    def fit(self, rows: Rows | None = None) -> MapModel:
        """Fit a model to `rows`, by default the training sample, and calibrate it to the observed total."""
        if rows is None:
            _, rows = self.sample_training_rows()
        task = TARGETS[self.settings.target].task
        model = self._train_pooled_model(rows, task) if self.pools_years else train_model(self.settings, rows, task)
        return self.calibrate_intercept(model)

    @cached_property
    def calibration_sample(self) -> tuple[CellPeriodSamples, Rows]:
        """A weighted sample of the map. Each row is a cell and period, with its mean outcome over the years."""
        observations = self.observations
        if self.settings.target == "large-fire":  # this probability is per fire, not per cell
            outcomes = self.sample_outcomes(observations, INTERCEPT_CALIBRATION_ROWS)
            return outcomes, self.build_rows(outcomes)
        outcomes = sample_calibration_cells(observations, INTERCEPT_CALIBRATION_ROWS, self.settings.seed)
        year_counts = observations.exposure.get_year_counts(outcomes.cell, outcomes.period)

        # The events of one cell and period have consecutive keys, one per year.
        cumulative_labels = np.r_[0, TARGETS[self.settings.target].label(observations.events, 0).cumsum()]
        event_keys = observations.compute_keys(observations.events)
        keys = observations.compute_keys(outcomes)
        start, stop = np.searchsorted(event_keys, [keys, keys + len(observations.observed)])
        y = (cumulative_labels[stop] - cumulative_labels[start]) / np.maximum(year_counts, 1e-9)

        is_observed = is_period_observed(observations.period_bitmask.ravel()[outcomes.cell], outcomes.period)
        weight = outcomes.weight * year_counts * is_observed
        # Rescale to the exact observed total, which removes the sampling error from it.
        y = y * cumulative_labels[-1] / (weight @ y)
        return outcomes, replace(self.build_rows(outcomes), y=y, weight=weight)

    def calibrate_intercept(self, model: Model) -> MapModel:
        """Shift the intercept so that predictions sum to the observed total, and choose the decision threshold."""
        _, rows = self.calibration_sample
        predicted = model.predict(rows.values)
        observed_total = float(rows.weight @ rows.y)
        if model.task == "classes":
            intercept_shift = solve_intercept_shift(predicted, rows.weight, observed_total)
        else:
            intercept_shift = float(np.log(observed_total / max(rows.weight @ predicted.clip(min=0), 1e-300)))
        periods = tuple(np.flatnonzero(self.observations.observed.any(axis=0)).tolist())
        map_model = MapModel(model, self.builder.config, periods, intercept_shift, threshold=0)
        return replace(map_model, threshold=find_best_threshold(map_model.predict(rows.values), rows.y, rows.weight))

    def _train_pooled_model(self, rows: Rows, task: Task) -> Model:
        """Fit a model to labels that span all years, and calibrate its scores to the outcomes of single years."""
        model = train_uncalibrated(self.settings, rows, task)
        train, test, history = _split_calibration_observations(self.observations)
        if not (len(train.events) and len(test.events)):
            raise InputError(
                f"Cannot calibrate model={self.settings.name!r}: the calibration split has {len(train.events)} "
                f"training and {len(test.events)} test events, and needs at least 1 of each. Use model='boosted'."
            )
        fold_trainer = replace(self, observations=train, builder=replace(self.builder, observations=history))
        _, train_rows = fold_trainer.sample_training_rows()
        fold_model = train_uncalibrated(self.settings, train_rows, task)
        test_rows = fold_trainer.build_rows(fold_trainer.sample_outcomes(test, CALIBRATION_ROWS))
        return replace(model, calibration=fit_calibration(test_rows, fold_model))


def _split_calibration_observations(
    observations: FireObservations,
) -> tuple[FireObservations, FireObservations, FireObservations]:
    """Return training observations, test observations, and the source of their history features.

    The test set is every fourth year or, with too few years, every third spatial block by event count.
    """
    years = observations.years
    if len(years) >= MIN_HISTORY_YEARS:
        test_years = years[-1::-4]
        train = observations.select_years(np.setdiff1d(years, test_years))
        return train, observations.select_years(test_years), train
    blocks = assign_blocks(observations, np.arange(observations.grid.size)).reshape(observations.grid.shape)
    event_counts = np.bincount(assign_blocks(observations, observations.events.cell))
    is_test = np.isin(blocks, np.argsort(-event_counts)[1::3])
    return observations.select_cells(~is_test), observations.select_cells(is_test), observations


def _validate_observations(observations: FireObservations, settings: Settings) -> None:
    if not observations.observed.any():
        raise InputError(
            "The record covers under half of any month (or year, if it has no months), which is too "
            "little to map. Give a longer record, or use `convert` to count these fires."
        )
    if len(observations.events) < MIN_FIRES:
        raise InputError(
            f"Only {len(observations.events)} cell-months have a fire, and a model needs {MIN_FIRES} or more. "
            "Use more years, a larger region or a lower fires.min_size."
        )
    outcome_count = np.count_nonzero(observations.period_bitmask) * np.count_nonzero(observations.observed)
    if settings.target == "occurrence" and len(observations.events) >= outcome_count:
        raise InputError("Every cell has a fire in every period, so there is nothing to learn. Use a finer grid.")


def _resolve_history(observations: FireObservations, settings: Settings, feature_set: FeatureSet) -> bool:
    """Return whether to use history features. Raise InputError if they are requested with too few years."""
    if not feature_set.history_needs_other_years:
        return settings.history is not False
    if settings.history is None:
        return observations.mean_year_count > MIN_HISTORY_YEARS - 0.1  # tolerates a few missing weeks
    if settings.history and observations.mean_year_count < 2:
        raise InputError(
            f"model.history needs two years of record or more, but {observations.mean_year_count:.2f} were observed. "
            "Set it to false."
        )
    return settings.history


def _select_feature_names(specs: Mapping[str, FeatureSpec], selection: Sequence[str] | None) -> tuple[str, ...]:
    """Return the names of the features that `selection`, the value of model.columns, selects."""
    known_names = {*specs, *(spec.layer for spec in specs.values())}
    for name in selection or ():
        # History names are always valid, so that a fold without history accepts the full model's settings.
        if name not in known_names and name != HISTORY_LAYER and name not in HISTORY_NAMES:
            raise InputError(
                f"model.columns has {name!r}, which is no layer or column. {suggest_name(name, known_names)}"
            )
    names = tuple(spec.name for spec in specs.values() if spec.is_selected(selection))
    if not names:
        raise InputError("model.columns leaves no column to fit. Name at least one layer.")
    return names


def fit_in_parallel[T, R](fit: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    """Apply `fit` to `items` concurrently with one thread each, which is faster than multithreaded fits in sequence."""
    with threadpool_limits(1, user_api="blas"), execution(threads=min(get_execution().threads, MAX_PARALLEL_FITS)):
        return list(run_tasks(fit, items, label))
