"""A Stack's fires as a ValidationDataset."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import TARGETS, Task
from wildfire_gis.mapping.fitting import fit_map_model
from wildfire_gis.mapping.importance import compute_layer_importance
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import MIN_HISTORY_YEARS, Trainer
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation import splits
from wildfire_gis.validation.baselines import predict_kernel_density, select_bandwidth
from wildfire_gis.validation.cross_validation import FoldResult
from wildfire_gis.validation.importance import MAX_IMPORTANCE_ROWS
from wildfire_gis.validation.metrics import Predictions, find_best_threshold

MAX_TEST_ROWS = 400_000  # over all folds of a design
MAX_BASELINE_ROWS = 40_000  # for fitting the constant and the thresholds
ROLLING_FOLD_COUNT = 3


@dataclass(frozen=True)
class MapDataset:
    """Fire observations and their layers. `settings` fixes the folds, which are then the same for every model."""

    stack: Stack
    observations: FireObservations
    settings: Settings
    design: str | None = None  # None: the first that the observations support

    @classmethod
    def from_stack(cls, stack: Stack, settings: Settings, design: str | None = None) -> Self:
        """Raise InputError now if `settings` are invalid for `stack`, so that no fold is skipped for that reason."""
        observations = FireObservations.from_stack(stack)
        Trainer.from_stack(stack, observations, settings)
        return cls(stack, observations, settings, design)

    @property
    def task(self) -> Task:
        return TARGETS[self.settings.target].task

    def split_folds(self, count: int | None = None, *, for_selection: bool = False) -> list[MapFold]:
        designs = [self.design] if self.design else splits.SELECTION_DESIGNS
        for design in designs:
            try:
                return self.split_by_design(design, count, for_selection=for_selection)
            except splits.UnsupportedDesignError as error:
                reason = str(error)
        raise InputError(f"Too little of this record can be held out. {reason} Use more years or more fires.")

    def split_by_design(self, design: str, count: int | None = None, *, for_selection: bool = False) -> list[MapFold]:
        """Return the folds of `design`, or raise UnsupportedDesignError."""
        pairs = self._split_observations(design, count, for_selection=for_selection)
        total_test_rows = MAX_TEST_ROWS // 2 if for_selection else MAX_TEST_ROWS
        inner_design = design if design == "spatial_blocks" else None
        return [
            MapFold(replace(self, observations=train, design=inner_design), test, design, total_test_rows // len(pairs))
            for train, test in pairs
        ]

    def _split_observations(self, design: str, count: int | None, *, for_selection: bool) -> list[splits.Split]:
        seed = self.settings.seed
        if design == "random_rows":
            return splits.split_random_rows(self.observations, seed=seed)
        if design == "spatial_blocks":
            count = count or splits.BLOCK_FOLD_COUNT
            return splits.split_spatial_blocks(self.observations, folds=count, buffer=self.settings.lag, seed=seed)
        count = count or (ROLLING_FOLD_COUNT if for_selection else 1)
        latest, *earlier = splits.split_future_years(self.observations, folds=count)
        # A fold with too few training years for history features would test a different model.
        return [latest, *((train, test) for train, test in earlier if len(train.years) >= MIN_HISTORY_YEARS)]

    def create_trainer(self, settings: Settings) -> Trainer:
        if self.design == "spatial_blocks":
            settings = replace(settings, history=False)  # a held-out block has no fire history
        return Trainer.from_stack(self.stack, self.observations, settings)

    def group_features(self, settings: Settings) -> dict[str, list[str]]:
        trainer = Trainer.from_stack(self.stack, self.observations, settings)
        names_by_layer: dict[str, list[str]] = {}
        for name in trainer.feature_names:
            names_by_layer.setdefault(trainer.builder.specs[name].layer, []).append(name)
        return names_by_layer

    def sample_rows(self, settings: Settings, max_rows: int, *, drop_reference_levels: bool) -> Rows:
        trainer = self.create_trainer(settings)
        return trainer.build_rows(trainer.sample_outcomes(trainer.training_observations, max_rows), training=True)

    def fit(self, settings: Settings) -> MapModel:
        return fit_map_model(self.stack, settings)


@dataclass(frozen=True)
class MapFold:
    train: MapDataset
    test: FireObservations
    design: str
    max_test_rows: int

    @property
    def has_history(self) -> bool:
        """Whether the test cells also have training observations."""
        return self.design != "spatial_blocks"

    @cached_property
    def test_samples(self) -> CellPeriodSamples:
        settings = self.train.settings
        return TARGETS[settings.target].sample(self.test, self.max_test_rows, settings.seed)

    def fit_predict(self, settings: Settings, *, with_importance: bool = False, keep_model: bool = False) -> FoldResult:
        samples = self.test_samples
        trainer = self.train.create_trainer(settings)
        model = trainer.fit()
        predicted = model.predict_outcomes(trainer.builder, samples)
        predictions = build_predictions(self.test, samples, settings, predicted, model.threshold)
        importance = {}
        if with_importance and np.ptp(predictions.y):
            importance = compute_layer_importance(model, self.build_importance_rows(trainer), seed=settings.seed)
        return FoldResult(predictions, importance, model=model if keep_model else None)

    def build_importance_rows(self, trainer: Trainer) -> Rows:
        return trainer.build_rows(trainer.sample_outcomes(self.test, MAX_IMPORTANCE_ROWS))

    def predict_baselines(self, settings: Settings) -> dict[str, Predictions]:
        train = self.train.observations
        target = TARGETS[settings.target]
        train_samples = target.sample(train, MAX_BASELINE_ROWS, settings.seed)
        y = target.label(train_samples, settings.large_fire)
        constant = np.full(len(self.test_samples), np.average(y, weights=train_samples.weight))
        baselines = {"constant": build_predictions(self.test, self.test_samples, settings, constant, 0.0)}
        if self.has_history and settings.target != "large-fire":
            sigma = select_bandwidth(train, target, settings.seed)
            train_density = predict_kernel_density(train, target, sigma, train_samples)
            threshold = find_best_threshold(train_density, y, train_samples.weight)
            density = predict_kernel_density(train, target, sigma, self.test_samples)
            baselines["smoothed_history"] = build_predictions(
                self.test, self.test_samples, settings, density, threshold
            )
        return baselines


def build_predictions(
    test: FireObservations, samples: CellPeriodSamples, settings: Settings, predicted: Array, threshold: float
) -> Predictions:
    """Pair `predicted` with the outcomes of `samples`, which were drawn from `test`."""
    return Predictions(
        y=TARGETS[settings.target].label(samples, settings.large_fire),
        predicted=predicted,
        predicted_positive=predicted >= threshold,
        weight=samples.weight,
        block=splits.assign_blocks(test, samples.cell),
        year=samples.year,
        fires=samples.fires,
        hectares=np.nan_to_num(samples.hectares),
    )
