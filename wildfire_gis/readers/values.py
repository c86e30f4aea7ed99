"""Parsing of table cells: null values, numbers, and the header row."""

import re
from collections.abc import Callable, Iterable, Sequence
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from wildfire_gis.errors import InputError

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
NULL_VALUES = (
    "",
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NULL",
    "null",
    "<Null>",
    "\\N",
    "-",
    "\N{EM DASH}",
    *SPREADSHEET_ERRORS,
)
# A mark followed by exactly three digits may separate thousands, so it does not identify the decimal mark.
_AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER_PATTERNS = {
    mark: rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    for mark, thousands in ((".", ","), (",", "."))
}


def map_distinct_values(column: pd.Series, convert: Callable[[pd.Series], Any]) -> Any:
    """Apply `convert` once to each distinct value. Its input ends with one missing value."""
    codes, values = pd.factorize(column)
    distinct = pd.Series(np.asarray(values)).reindex(range(len(values) + 1))
    return convert(distinct).take(codes).set_axis(column.index)


def normalize_text(values: pd.Series) -> pd.Series:
    """Convert to NFKC text with collapsed whitespace, "" for null values, and integers without ".0".

    >>> normalize_text(pd.Series([" CA ", 7.0, "NA", None])).tolist()
    ['CA', '7', '', '']
    """
    text = values.astype("string").fillna("").str.normalize("NFKC")
    text = text.str.replace("[\\s\\x00\u200b]+", " ", regex=True).str.strip()
    return text.mask(text.isin(NULL_VALUES), "").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def detect_decimal_mark(text: pd.Series) -> str | None:
    """Return the decimal mark that more cells of `text` require, or None on a tie.

    >>> detect_decimal_mark(pd.Series(["1,234", "0,5"])), detect_decimal_mark(pd.Series(["1,234", "7"]))
    (',', None)
    """
    has_digit = text.str.contains(r"\d")
    matches_point = text.str.fullmatch(_NUMBER_PATTERNS["."]) & has_digit
    matches_comma = text.str.fullmatch(_NUMBER_PATTERNS[","]) & has_digit
    point_count = (matches_point & ~matches_comma).sum()
    comma_count = (matches_comma & ~matches_point).sum()
    if point_count == comma_count:
        return None
    return "." if point_count > comma_count else ","


def parse_numbers(column: pd.Series, label: object, *, decimal: str | None = None) -> pd.Series:
    """Convert to floats, with NaN for non-numeric cells. `decimal` applies if the column is ambiguous.

    >>> parse_numbers(pd.Series(["1.234,5", " 7", "many"]), "sizes.csv").tolist()
    [1234.5, 7.0, nan]
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)

    def parse_distinct(values: pd.Series) -> pd.Series:
        text = normalize_text(values).str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace("^'|\N{DEGREE SIGN}$", "", regex=True)
        text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)  # accounting formats
        mark = detect_decimal_mark(text) or decimal
        ambiguous = text[text.str.fullmatch(_AMBIGUOUS_NUMBER) & text.str.contains(",")]
        if mark is None and len(ambiguous):
            raise InputError(
                f"{label}: {ambiguous.iloc[0]!r} in column {column.name!r} may have a decimal comma or a thousands "
                "separator, and nothing else in the file says which. Save it with decimal points and no separator."
            )
        mark = mark or "."
        digits = text.where(text.str.fullmatch(_NUMBER_PATTERNS[mark])).str.replace(rf"[^-+\deE{mark}]", "", regex=True)
        digits = digits.str.replace(",", ".")
        return digits.where(digits.str.contains(r"^[-+]?\.?\d", na=False)).astype("Float64").astype(float)

    return map_distinct_values(column, parse_distinct)


def find_header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Return the index of the first row with as many non-empty cells as the data, which skips a title."""
    cell_counts = [sum(cell is not None and bool(str(cell).strip()) for cell in row) for row in rows]
    typical_count = median_low([count for count in cell_counts if count > max(cell_counts) / 2] or [0])
    first_full = next((index for index, count in enumerate(cell_counts) if count >= typical_count), 0)
    # A header with unnamed columns, as R and pandas write, has fewer non-empty cells than its data.
    candidates = [
        index for index in range(first_full) if cell_counts[index] > typical_count / 2 and not _has_numbers(rows[index])
    ]
    if candidates and _has_numbers(rows[first_full]):
        return max(candidates, key=cell_counts.__getitem__)
    return first_full


def _has_numbers(row: Sequence[Any]) -> bool:
    return any(re.fullmatch(r"[-+ ]*\d[-\d.,/: ]*", str(cell)) for cell in row)


def normalize_column_names(header: Iterable[Any]) -> list[str]:
    """Return trimmed, unique column names.

    >>> normalize_column_names(["", " size ", "size"])
    ['Unnamed: 0', 'size', 'size.2']
    """
    names: list[str] = []
    for index, cell in enumerate(header):
        name = re.sub(r"\s+", " ", "" if cell is None else str(cell)).strip(" \ufeff") or f"Unnamed: {index}"
        names.append(f"{name}.{index}" if name in names else name)
    return names
