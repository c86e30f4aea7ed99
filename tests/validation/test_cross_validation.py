"""The cross-validation loop, on stub folds."""

import numpy as np
import pytest

from wildfire_gis import InputError, execution
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.cross_validation import Experiment, FoldResult, cross_validate, run_experiments
from wildfire_gis.validation.metrics import Predictions


def predict_stub_fold(fold, settings):
    """Predict 10 * seed + fold. A negative fold fails, and only fold 0 has the baseline "partial"."""
    if fold < 0:
        raise InputError(f"fold {fold} failed")
    predictions = Predictions.from_arrays(np.ones(1), np.array([10 * settings.seed + fold]), np.ones(1))
    baselines = dict.fromkeys(["constant", "partial"] if fold == 0 else ["constant"], predictions)
    return FoldResult(predictions, {"low": 0.0, "high": fold}, baselines)


@pytest.mark.parametrize("threads", [1, 3])
def test_run_experiments_concatenates_folds_and_isolates_errors(threads):
    fold_lists = [[0, 1, 2], [0, -1, -2], [3]]
    experiments = [Experiment(Settings(seed=seed), folds) for seed, folds in enumerate(fold_lists)]
    with execution(threads=threads):
        first, second, third = run_experiments(experiments, "Scoring", fold_function=predict_stub_fold)
    assert first.predictions.predicted.tolist() == [0, 1, 2]
    assert list(first.importance.items()) == [("high", 1), ("low", 0)]
    assert list(first.baselines) == ["constant"]
    assert str(second) == "fold -1 failed"
    assert third.predictions.predicted.tolist() == [23]


def test_cross_validate_raises_fold_error():
    with pytest.raises(InputError, match="fold -1 failed"):
        list(cross_validate([Settings()], [0, -1], "Scoring", fold_function=predict_stub_fold))
