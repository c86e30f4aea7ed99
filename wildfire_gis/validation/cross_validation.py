"""The cross-validation loop, and the interfaces through which it reads a map or a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from numbers import Integral
from typing import NamedTuple, Protocol, Self

import numpy as np

from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.metrics import Predictions

MAX_FOLDS = 50


@dataclass(frozen=True)
class FoldResult:
    """A model's predictions for the test rows of one fold, or of several folds concatenated."""

    predictions: Predictions
    importance: dict[str, float] = field(default_factory=dict)  # by layer or column, descending
    baselines: dict[str, Predictions] = field(default_factory=dict)  # for the same rows
    model: object = None  # the first fold's fitted model, if the caller needs it

    @classmethod
    def concatenate(cls, results: Sequence[Self]) -> Self:
        """Concatenate the predictions and average the importance."""
        fold_importance: dict[str, list[float]] = defaultdict(list)
        for result in results:
            for name, value in result.importance.items():
                fold_importance[name].append(value)
        means = {name: float(np.mean(values)) for name, values in fold_importance.items()}
        return cls(
            Predictions.concatenate([result.predictions for result in results]),
            dict(sorted(means.items(), key=lambda item: -item[1])),
            _concatenate_baselines([result.baselines for result in results]),
            results[0].model,
        )


class Fold(Protocol):
    """A training set and a test set."""

    @property
    def train(self) -> ValidationDataset: ...

    @property
    def design(self) -> str: ...

    def fit_predict(self, settings: Settings, *, with_importance: bool = False) -> FoldResult:
        """Fit a model to the training set and predict the test set."""

    def predict_baselines(self, settings: Settings) -> dict[str, Predictions]:
        """Predict the test set with each baseline that applies."""


class ValidationDataset(Protocol):
    """Data that can be cross-validated: a Stack's fires, or a table."""

    @property
    def task(self) -> Task: ...

    def split_folds(self, count: int | None = None, *, for_selection: bool = False) -> Sequence[Fold]:
        """Return the folds of a reported score or, with `for_selection`, of model selection."""

    def group_features(self, settings: Settings) -> dict[str, list[str]]:
        """Return the feature names of each layer of a map, or of each column of a table."""

    def sample_rows(self, settings: Settings, max_rows: int, *, drop_reference_levels: bool) -> Rows:
        """Sample training rows. `drop_reference_levels` omits each text column's first level, for a regression."""


class Experiment(NamedTuple):
    """One model's settings, and the folds on which it is tested."""

    settings: Settings
    folds: Sequence[Fold]


type FoldFunction = Callable[[Fold, Settings], FoldResult]
type FoldIndex = tuple[int, int]  # (experiment, fold)
type ResultOrError = FoldResult | InputError
type TaskRunner = Callable[[Callable[[FoldIndex], ResultOrError], Sequence[FoldIndex], str], Iterable[ResultOrError]]


def fit_predict(fold: Fold, settings: Settings) -> FoldResult:
    return fold.fit_predict(settings)


def fit_predict_with_importance(fold: Fold, settings: Settings) -> FoldResult:
    return fold.fit_predict(settings, with_importance=True)


def run_serially[T, R](function: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """Run one task at a time, so that each may use every thread."""
    return map(function, items)


def run_experiments(
    experiments: Sequence[Experiment],
    label: str,
    *,
    fold_function: FoldFunction = fit_predict,
    runner: TaskRunner = run_tasks,
) -> Iterator[ResultOrError]:
    """Yield each experiment's concatenated result, or the InputError of its first fold that failed.

    The folds of all experiments are submitted to `runner` together, under the progress label `label`.
    """
    indices = [
        (experiment_index, fold_index)
        for experiment_index, experiment in enumerate(experiments)
        for fold_index in range(len(experiment.folds))
    ]
    pending = iter(runner(partial(_run_fold, fold_function, experiments), indices, label))
    for experiment in experiments:
        results = list(islice(pending, len(experiment.folds)))
        errors = [result for result in results if isinstance(result, InputError)]
        successes = [result for result in results if isinstance(result, FoldResult)]
        yield errors[0] if errors else FoldResult.concatenate(successes)
    next(pending, None)  # exhaust the runner, which then reports completion and releases its threads


def _run_fold(fold_function: FoldFunction, experiments: Sequence[Experiment], index: FoldIndex) -> ResultOrError:
    experiment_index, fold_index = index
    settings, folds = experiments[experiment_index]
    try:
        return fold_function(folds[fold_index], settings)
    except InputError as error:
        return error


def cross_validate(
    candidates: Sequence[Settings],
    folds: Sequence[Fold],
    label: str,
    *,
    fold_function: FoldFunction = fit_predict,
    runner: TaskRunner = run_tasks,
) -> Iterator[FoldResult]:
    """Yield the result of each of `candidates` on the same `folds`. Raise InputError if one cannot be fitted."""
    experiments = [Experiment(settings, folds) for settings in candidates]
    for result in run_experiments(experiments, label, fold_function=fold_function, runner=runner):
        if isinstance(result, InputError):
            raise result
        yield result


def predict_baselines(folds: Iterable[Fold], settings: Settings) -> dict[str, Predictions]:
    """Return each baseline's predictions, concatenated over `folds`."""
    return _concatenate_baselines([fold.predict_baselines(settings) for fold in folds])


def _concatenate_baselines(by_fold: Sequence[dict[str, Predictions]]) -> dict[str, Predictions]:
    """Concatenate the baselines that every fold has."""
    names = [name for name in by_fold[0] if all(name in baselines for baselines in by_fold)]
    return {name: Predictions.concatenate([baselines[name] for baselines in by_fold]) for name in names}


def check_fold_count(folds: int | None) -> None:
    if folds is not None and not (isinstance(folds, Integral) and 2 <= folds <= MAX_FOLDS):
        raise InputError(f"folds is {folds!r}, but it must be a whole number from 2 to {MAX_FOLDS}.")
