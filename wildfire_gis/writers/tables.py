"""Writing of tables as CSV or Parquet."""

from pathlib import Path

import pandas as pd

from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, write_atomically

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")
_NON_TEXT_DTYPE_KINDS = "biufmM"  # boolean, integer, unsigned, float, timedelta, datetime


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame` without its index. In a CSV, text that a spreadsheet would evaluate as a formula is escaped."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: a table is written as .csv or .parquet. Change the file's extension.")
    with write_atomically(path) as temporary_path:
        if suffix == ".parquet":
            frame.to_parquet(temporary_path, index=False)
        else:
            escaped = frame.apply(_escape_column).rename(columns=_escape_formula)
            # Excel needs a byte order mark to read UTF-8. With "\r\n" line ends, text that holds either is quoted.
            escaped.to_csv(temporary_path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _escape_column(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in _NON_TEXT_DTYPE_KINDS else column.map(_escape_formula)


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that starts like a formula.

    >>> _escape_formula("=1+1"), _escape_formula("Kern"), _escape_formula(-1)
    ("'=1+1", 'Kern', -1)
    """
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_PREFIXES) else value
