"""Open stacks and map models from their paths."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.archive import load_archive, read_stored_type
from wildfire_gis.output_layout import OutputLayout


def open_stack(data: Stack | PathLike) -> Stack:
    """Return `data` if it is a Stack, or else open the stack at that path."""
    return data if isinstance(data, Stack) else Stack.open(data)


def is_table_model(path: PathLike) -> bool:
    """Return whether the archive at `path` contains a model of a table."""
    return read_stored_type(path) == "table-model"


def load_map_model(path: PathLike, trusted: Sequence[str] = ()) -> MapModel:
    """Load a MapModel from model.zip. Raise InputError if the archive contains anything else."""
    if is_table_model(path):
        raise InputError(f"{path} was fitted to a table, so it predicts a table's rows and not a map. Give it a table.")
    model = load_archive(path, trusted)
    if not isinstance(model, MapModel):
        raise InputError(f"{path} does not contain a wildfire-gis model. Fit it again.")
    return replace(model, stack_directory=OutputLayout(Path(path).resolve().parent).aligned)
