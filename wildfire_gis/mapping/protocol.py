"""The random-split test of the spatial-lag logistic regression: 20% of the pooled rows, at a threshold of 0.5."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from wildfire_gis.arrays import Array
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.sampling import hash_to_uniform
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.model import train_uncalibrated
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.metrics import Predictions, score_predictions

MAX_ROWS = 400_000
TEST_FRACTION = 0.2


def run_random_split_protocol(trainer: Trainer) -> dict[str, Any]:
    """Return the classification reports with and without the fire rings. The keys are stored in model.zip."""
    observations = trainer.training_observations
    outcomes = trainer.sample_outcomes(observations, MAX_ROWS)
    rows = trainer.build_rows(outcomes)
    is_test = hash_to_uniform(observations.compute_keys(outcomes), trainer.settings.seed + 3) < TEST_FRACTION
    positive_fraction = rows.weight[is_test] @ rows.y[is_test] / rows.weight[is_test].sum()
    protocol = {
        "rows": round(rows.weight.sum()),
        "columns": len(rows.columns),
        "accuracy_of_always_no": float(1 - positive_fraction),
        "all_columns": _build_classification_report(trainer.settings, rows, is_test),
    }
    if layer_columns := [spec.name for spec in rows.features if not spec.is_history]:
        layer_rows = rows.select_columns(layer_columns)
        protocol["without_fire_columns"] = _build_classification_report(trainer.settings, layer_rows, is_test)
    return protocol


def _build_classification_report(settings: Settings, rows: Rows, is_test: Array) -> dict[str, Any]:
    model = train_uncalibrated(settings, rows[~is_test], "classes")
    test = rows[is_test]
    fire = Predictions.from_arrays(test.y, model.predict(test.values), test.weight)
    no_fire = replace(fire, y=1 - fire.y, predicted=1 - fire.predicted, predicted_positive=~fire.predicted_positive)
    fire_scores = score_predictions(fire)
    return {
        "fire": _select_scores(fire_scores, ("precision", "recall", "f1")),
        "no_fire": _select_scores(score_predictions(no_fire), ("precision", "recall", "f1")),
        **_select_scores(fire_scores, ("accuracy", "auc")),
        "converged": getattr(model.predictor, "converged", True),
    }


def _select_scores(scores: Mapping[str, float], names: Sequence[str]) -> dict[str, float]:
    """Select `names`, replacing NaN by 0: by convention, a class that is never predicted has a precision of 0."""
    return {name: 0.0 if math.isnan(scores[name]) else float(scores[name]) for name in names}


def describe_protocol(protocol: Any) -> str:
    """Format the result of `run_random_split_protocol` as a text table."""
    lines = [f"Random-split test: a fifth of {protocol['rows']:,} rows, judged at 0.5 (not a forecast)"]
    for key in ("all_columns", "without_fire_columns"):
        if report := protocol.get(key):
            lines.append(f"  {key.replace('_', ' '):22}precision  recall     F1")
            for name in ("fire", "no_fire"):
                precision, recall, f1 = report[name].values()
                lines.append(f"    {name.replace('_', ' '):20}{precision:9.2f}{recall:8.2f}{f1:7.2f}")
            convergence = "converged" if report["converged"] else "did not converge"
            lines.append(f"    accuracy {report['accuracy']:.3f}, AUC {report['auc']:.3f}, {convergence}")
    lines.append(f"  always saying no has accuracy {protocol['accuracy_of_always_no']:.3f}")
    return "\n".join(lines)
