"""The coefficient table of a map's logistic regression: class names, and errors clustered by spatial block."""

from dataclasses import replace

from wildfire_gis.features.observations import CellPeriodSamples
from wildfire_gis.features.rows import Rows
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.model import Model, add_coefficient_table
from wildfire_gis.validation.splits import assign_blocks, compute_block_size


def add_map_coefficients(trainer: Trainer, model: Model, outcomes: CellPeriodSamples, rows: Rows) -> Model:
    """Return `model` with its coefficient table, if it is a logistic regression. `rows` are its training rows."""
    if not trainer.pools_years:
        return model
    observations = trainer.observations
    side = compute_block_size(observations)
    period = " and calendar month" if observations.period_count > 1 else ""
    notes = [
        f"The outcome is a fire in the cell{period} in any year. The maps are calibrated from it to single years.",
        "NAME_Lk is the mean over ring k, and fires_Lk the fraction of that ring's cells with the outcome.",
    ]
    stack = trainer.builder.stack
    used_layers = {spec.layer for spec in rows.features}
    variable_labels: dict[str, str] = {}
    for layer, metadata in stack.layers.items():
        labels = {code: label for code, (label, _) in metadata.classes.items()}
        variable_labels |= {f"{layer}_{code}": label for code, label in labels.items()}
        if layer in used_layers and len(labels) > 1:
            included = {spec.variable for spec in rows.features}
            omitted = [label for code, label in labels.items() if f"{layer}_{code}" not in included]
            notes.append(f"The classes of {layer} are fractions of area. The reference is {', '.join(omitted)}.")
    return add_coefficient_table(
        model,
        replace(rows, group=assign_blocks(observations, outcomes.cell)),
        cluster_name=f"spatial blocks of {side} x {side} cells",
        class_names={spec.name: variable_labels.get(spec.variable or "", "") for spec in rows.features},
        notes=notes,
    )
