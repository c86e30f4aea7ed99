"""Write coefficients.csv beside a fitted model."""

from dataclasses import replace
from pathlib import Path

from wildfire_gis.models.model import Model
from wildfire_gis.ownership import stage_output
from wildfire_gis.project.results import StageResult
from wildfire_gis.writers.tables import write_table


def write_coefficients(model: Model, path: Path, result: StageResult) -> StageResult:
    """Write the coefficient table of `model`, if it has one, and return the `fit` stage's `result` with it added."""
    table = model.coefficient_table
    if table is None:
        return result
    frame = table.to_frame()
    with stage_output(path, kind="coefficients") as temporary_path:
        write_table(frame.reset_index(), temporary_path)
    return replace(
        result,
        files=[*result.files, path],
        text=f"{result.text}\n\n{table.describe()}\nCoefficients: {path}",
        facts={**result.facts, "coefficients": frame.attrs},
    )
