"""Detecting the parts of a table that are not data: identifier columns and summary rows."""

import re

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array

MAX_CATEGORY_COUNT = 50  # an "id" column with more distinct values is an identifier, not a category code
MAX_FOOTER_ROWS = 5
_IDENTIFIER_WORD = re.compile(r"(f|o|u|g|uu|gu|row|object|global|feature|record|unique)?id|objectid\d+|identifier")
_COUNTER_WORDS = {"index", "idx", "key", "no", "nr", "num", "number", "record", "row", "rownames", "serial", "case"}
_TOTAL_WORDS = r"tota(?:l|ls|le|les|ux|al|is)\b.*|sum|summe|suma|soma|somme|gesamt|insgesamt"
_FOOTER_LABEL = rf"(?:{_TOTAL_WORDS}|all|overall|average|avg|mean|median|min(?:imum)?|max(?:imum)?|count)\W*"
_SUBTOTAL_LABEL = r"(?:sub[ -]?totals?\b.*|.+ (?:sub[ -]?)?totals?|totals? (?:for|of) .+)\W*"


def find_identifier_reason(name: str, values: Array, response: Array) -> str | None:
    """Return why the column `name` is an identifier, or None. `values` holds floats or strings.

    An identifier encodes the row order, and so leaks the response of a table that was sorted by it.
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    column = pd.Series(values).dropna()
    distinct_count = column.nunique()
    is_numeric = values.dtype.kind == "f"
    is_integer = is_numeric and bool((column % 1 == 0).all())
    has_identifier_name = any(map(_IDENTIFIER_WORD.fullmatch, words)) and (is_integer or not is_numeric)
    if has_identifier_name and distinct_count > min(MAX_CATEGORY_COUNT, len(column) / 2):
        return "it is an identifier"
    if not is_numeric or distinct_count < 5:
        return None
    if _is_sorted(column) and _is_sorted(pd.Series(response)):
        return "it follows the row order of a table that is sorted by its response"
    has_counter_name = not words or words[-1] in _COUNTER_WORDS
    if is_integer and _is_counter(column, has_counter_name=has_counter_name):
        return "it numbers the rows"
    return None


def _is_sorted(column: pd.Series) -> bool:
    return column.is_monotonic_increasing or column.is_monotonic_decreasing


def _is_counter(column: pd.Series, *, has_counter_name: bool) -> bool:
    """Return whether integers count the rows, possibly after filtering, shuffling or concatenation."""
    distinct_count = column.nunique()
    if distinct_count == len(column):
        mean_step = (column.max() - column.min()) / len(column)
        return has_counter_name or mean_step < (20 if _is_sorted(column) else 2)
    return distinct_count > len(column) / 5 and (column.diff() == 1).mean() > 0.9


def find_summary_rows(frame: pd.DataFrame) -> dict[int, str]:
    """Return the position and a description of each total, subtotal or average row."""
    summary_rows: dict[int, str] = {}
    for name, column in frame.items():
        if column.dtype.kind == "O" and column.dtype.name != "geometry":
            for position in _find_summary_labels(column):
                summary_rows.setdefault(position, f"{name} = {column.iloc[position]!r}")
    if not summary_rows and _ends_with_column_sums(frame):
        summary_rows[len(frame) - 1] = "the sum of the other rows"
    return dict(sorted(summary_rows.items()))


def _find_summary_labels(column: pd.Series) -> list[int]:
    labels = column.astype("string").fillna("").str.strip().str.lower().reset_index(drop=True)
    # A label that several rows share, such as damage = "total", is a category.
    is_unique = ~labels.duplicated(keep=False)
    is_summary = labels.str.fullmatch(_SUBTOTAL_LABEL) & (is_unique | labels.str.startswith("sub"))
    edges = labels.iloc[[*range(len(labels))[:1], *range(len(labels))[-MAX_FOOTER_ROWS:]]]
    footer_positions = edges.index[edges.str.fullmatch(_FOOTER_LABEL) & is_unique[edges.index].to_numpy()]
    return [*np.flatnonzero(is_summary).tolist(), *footer_positions.tolist()]


def _ends_with_column_sums(frame: pd.DataFrame) -> bool:
    """Return whether at least half of the numbers in the last row are the sums of their columns."""
    numbers = frame.select_dtypes("number").astype(float)
    if len(numbers) < 2:
        return False
    last_row = numbers.iloc[-1]
    other_rows = numbers.iloc[:-1]
    has_several_terms = (other_rows.fillna(0) != 0).sum() >= 3
    is_sum = np.isclose(last_row, other_rows.sum(), rtol=1e-4, atol=0) & has_several_terms & (last_row != 0)
    return bool(is_sum.any() and is_sum.sum() >= last_row.count() / 2)
