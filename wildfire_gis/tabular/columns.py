"""Conversion of a table's columns to floats or normalized text, and the warnings about excluded values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.readers.values import map_distinct_values, normalize_text

MAX_LISTED_ITEMS = 8  # in one warning
# Conventional placeholders for a missing number. A table has no nodata tag that could name its own.
NODATA_PLACEHOLDERS = (-999, -999.9, -9999, -9999.9, -99999, -999999, -32767, -32768)


def format_truncated_list(items: Sequence[str]) -> str:
    text = ", ".join(items[:MAX_LISTED_ITEMS])
    return f"{text}, ..." if len(items) > MAX_LISTED_ITEMS else text


def normalize_levels(column: pd.Series) -> pd.Series:
    """Return `column` as lower-case text without surrounding spaces or a final full stop.

    >>> normalize_levels(pd.Series(["aug", " AUG", "Aug.", None])).tolist()
    ['aug', 'aug', 'aug', '']
    """
    return map_distinct_values(column.astype(object), lambda values: normalize_text(values).str.lower().str.rstrip("."))


def is_numeric_column(column: pd.Series) -> bool:
    """Return whether `column` is mostly numbers. A typo among numbers is then an error, and not a category."""
    if column.dtype.kind in "biuf":
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    counts = normalize_levels(column).value_counts().drop("", errors="ignore")
    numeric_counts = counts[pd.to_numeric(counts.index, errors="coerce").notna()]
    return len(numeric_counts) >= 5 and numeric_counts.sum() >= 0.8 * counts.sum()


def parse_numeric_column(column: pd.Series, label: str) -> Array:
    """Return `column` as floats, with NaN for blanks and placeholders. `label` names the table in messages."""
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        is_unparsed = np.zeros(len(column), dtype=bool)
    else:
        texts = normalize_levels(column)
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
        is_unparsed = np.isnan(numbers) & (texts != "").to_numpy(bool)
    is_invalid = is_unparsed | (np.abs(numbers) > np.finfo(np.float32).max)
    if is_invalid.any():
        index = int(is_invalid.argmax())
        raise InputError(
            f"{label}: {column.name!r} holds numbers, but record {index + 1} has {str(column.iloc[index])!r}. "
            "Make it a finite number, or leave it blank."
        )
    return _mask_placeholders(numbers, column.name, label)


def _mask_placeholders(numbers: Array, name: str, label: str) -> Array:
    # Compared in float32, because -9999.9 from a float32 column differs from the float64 literal.
    is_placeholder = np.isin(numbers.astype(np.float32), np.array(NODATA_PLACEHOLDERS, dtype=np.float32))
    if not is_placeholder.any():
        return numbers
    placeholders = ", ".join(f"{value:g}" for value in np.unique(numbers[is_placeholder]))
    warn_about_data(
        f"{label}: {name!r} has the missing-value placeholder {placeholders} in {is_placeholder.sum():,} rows, "
        "which are treated as blank."
    )
    return np.where(is_placeholder, np.nan, numbers)


def warn_missing_values(frame: pd.DataFrame) -> None:
    descriptions = [f"{name} ({count:,})" for name, count in frame.isna().sum().items() if count]
    if descriptions:
        warn_about_data(
            f"Blank numbers are given their column's median in the training rows: {format_truncated_list(descriptions)}"
        )
