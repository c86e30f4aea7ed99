"""The interface through which fire records are read from any file format."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from wildfire_gis.errors import InputError


@dataclass(frozen=True)
class RecordTable:
    """The column names of one table, and a function that reads its records."""

    label: str
    names: Sequence[str]
    read: Callable[..., pd.DataFrame]  # (columns, *, text_columns, max_rows)
    geometry: str | None = None  # the name of the column of shapely objects, WKB or WKT
    crs: Any = None  # of the geometry
    decimal: str | None = None  # the decimal mark of a text file
    file_name: str = ""  # empty for a DataFrame


@contextmanager
def translate_errors(label: str, *extra_types: type[Exception]) -> Iterator[None]:
    """Convert the errors of the file drivers to an InputError that names `label`."""
    try:
        yield
    except (OSError, RuntimeError, sqlite3.Error, pa.ArrowException, *extra_types) as error:  # GDAL's are RuntimeErrors
        raise InputError(f"{label} cannot be read; it may be corrupt or truncated ({error}).") from error
