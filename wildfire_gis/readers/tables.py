"""Readers of CSV, Excel, JSON and Parquet tables."""

import csv
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import PathLike
from wildfire_gis.readers.delimited import SAMPLE_ROWS, DelimitedFile
from wildfire_gis.readers.values import (
    find_header_row,
    map_distinct_values,
    normalize_column_names,
    normalize_text,
    parse_numbers,
)

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".accdb", ".mdb")
PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")


def read_table(path: PathLike, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table with any separator, decimal mark or encoding, without its title and blank rows.

    A column is numeric if every cell that is not empty holds a number.
    """
    table = open_table(Path(path), sheet=sheet)
    frame = read_columns(table, table.names)
    if isinstance(table, ParquetFile):
        return frame
    # A footnote fills only its first cell.
    while len(frame.columns) > 2 and len(frame) and _is_footnote(frame.iloc[-1]):
        frame = frame.iloc[:-1]
    unnamed = [name for name in frame if name.startswith("Unnamed: ") and frame[name].isna().all()]
    frame = frame.drop(columns=unnamed)
    if frame.empty:
        raise InputError(f"{path} has a header but no rows. Check that it is the right file.")
    return pd.DataFrame({name: _infer_column_type(frame[name], path, table.decimal) for name in frame})


@dataclass(frozen=True)
class Sheet:
    """An in-memory table: one sheet of a workbook, or JSON records."""

    path: Path
    names: list[str]
    records: list[tuple[Any, ...]]
    decimal = None

    @classmethod
    def open(cls, path: Path, sheet: str | None) -> Sheet:
        sheets = read_sheets(path)
        if sheet is not None:
            return lookup_option(f"sheet of {path}:", sheet, sheets)
        widths = {
            name: sum(not column.startswith("Unnamed: ") for column in candidate.names)
            for name, candidate in sheets.items()
        }
        # A sheet of notes or totals is much narrower than the data.
        tables = [name for name, width in widths.items() if width > max(widths.values()) / 2]
        if not tables:
            raise InputError(f"{path} is empty. A table needs a header row, with records below it.")
        if len(tables) > 1:
            raise InputError(
                f"{path} has tables on several sheets: {', '.join(tables)}. Save the one to use by itself."
            )
        return sheets[tables[0]]

    @classmethod
    def from_json(cls, path: Path) -> Self:
        """Read JSON Lines, a list of records, or an object that holds one such list."""
        content = path.read_bytes()
        if path.suffix.lower() == ".json":
            records = json.loads(content)
        else:
            records = [json.loads(line) for line in content.splitlines() if line.strip()]
        if isinstance(records, dict):
            lists = [value for value in records.values() if _is_record_list(value)]
            records = lists[0] if len(lists) == 1 else [records]
        if not _is_record_list(records):
            raise InputError(
                f'{path} holds no list of records. Save it like [{{"lon": -120.5, "lat": 38.5}}], or as CSV.'
            )
        frame = pd.json_normalize(records).map(lambda value: str(value) if isinstance(value, list) else value)
        # The key of a nested value is used without its parents, where that is unique.
        keys = {name: name.rpartition(".")[2] for name in frame}
        counts = Counter(keys.values())
        names = [key if counts[key] == 1 else name for name, key in keys.items()]
        return cls(path, normalize_column_names(names), list(frame.itertuples(index=False, name=None)))

    def read(self, columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None) -> pd.DataFrame:
        return pd.DataFrame(self.records[:max_rows], columns=self.names)[list(columns)]


@dataclass(frozen=True)
class ParquetFile:
    """The path and column names of a Parquet file."""

    path: Path
    names: list[str]
    decimal = None

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, [name for name in parquet.read_schema(path).names if not name.startswith("__index_level_")])

    def read(self, columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None) -> pd.DataFrame:
        with parquet.ParquetFile(self.path) as file:
            if max_rows is None or not file.metadata.num_rows:
                table = file.read(columns)
            else:
                table = next(file.iter_batches(max_rows, columns=columns))
        return table.to_pandas(date_as_object=False, ignore_metadata=True)


type TableFile = DelimitedFile | Sheet | ParquetFile


def open_table(path: Path, *, sheet: str | None = None) -> TableFile:
    """Read the column names and dialect of a table, for `read_columns`."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if suffix in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: {suffix} files cannot be read. Save the table as .xlsx or CSV.")
    with _translate_errors(path):
        if suffix in EXCEL_SUFFIXES:
            return Sheet.open(path, sheet)
        if suffix in JSON_SUFFIXES:
            return Sheet.from_json(path)
        return ParquetFile.open(path) if suffix in PARQUET_SUFFIXES else DelimitedFile.open(path)


def is_vector_file(path: PathLike) -> bool:
    """Return whether GDAL opens `path`, which distinguishes GeoJSON and Esri JSON from a list of records."""
    import pyogrio

    try:
        pyogrio.list_layers(path)
    except pyogrio.errors.DataSourceError:
        return False
    return True


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Read the visible sheets of a workbook that are not empty."""
    from openpyxl import load_workbook

    sheets = {}
    with _translate_errors(path), closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
        for worksheet in workbook.worksheets:
            worksheet.reset_dimensions()  # some programs declare a size that is too small
            rows = list(worksheet.values) if worksheet.sheet_state == "visible" else []
            if any(cell is not None for row in rows for cell in row):
                width = max(map(len, rows))
                rows = [(*row, *[None] * (width - len(row))) for row in rows]
                header_index = find_header_row(rows[:SAMPLE_ROWS])
                sheets[worksheet.title] = Sheet(
                    path, normalize_column_names(rows[header_index]), rows[header_index + 1 :]
                )
    return sheets


def read_columns(
    table: TableFile, columns: Sequence[str], *, text_columns: Collection[str] = (), max_rows: int | None = None
) -> pd.DataFrame:
    """Read `columns` without blank rows and repeated headers. `text_columns` are not parsed as numbers."""
    with _translate_errors(table.path):
        frame = table.read(columns, text_columns=text_columns, max_rows=max_rows)
    if isinstance(table, ParquetFile):
        return frame
    # Each column narrows the candidates, so a file without blank rows costs one pass over one column.
    blank_rows = frame
    for name in sorted(columns, key=lambda name: not pd.api.types.is_numeric_dtype(frame[name])):
        if pd.api.types.is_numeric_dtype(blank_rows[name]):
            blank_rows = blank_rows[blank_rows[name].isna()]
        else:  # concatenated files repeat their header
            blank_rows = blank_rows[map_distinct_values(blank_rows[name], normalize_text).isin(["", name])]
    return frame.drop(blank_rows.index).reset_index(drop=True) if len(blank_rows) else frame


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Convert the errors of the parsing libraries to an InputError that names `path`."""
    try:
        yield
    except (
        OSError,
        pa.ArrowException,
        csv.Error,
        BadZipFile,
        ParseError,
        KeyError,
        UnicodeError,
        json.JSONDecodeError,
    ) as error:
        raise InputError(f"{path} cannot be read as a table; it may be corrupt or truncated ({error}).") from error


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(record, dict) for record in value)


def _is_footnote(row: pd.Series) -> bool:
    first_cell, *other_cells = normalize_text(row)
    has_letter = any(character.isalpha() for character in first_cell)
    has_digit = any(character.isdigit() for character in first_cell)
    return not any(other_cells) and (has_letter or not has_digit)


def _infer_column_type(column: pd.Series, path: PathLike, decimal: str | None) -> pd.Series:
    if pd.api.types.is_string_dtype(column) or column.dtype == object:
        text = map_distinct_values(column, normalize_text)
        is_filled = (text != "").to_numpy(bool)
        column = parse_numbers(column, path, decimal=decimal)
        if column[is_filled].isna().any():
            return text.astype(object).where(is_filled).infer_objects()
    # Blank rows and decimal marks cause integer columns to be parsed as floats.
    is_integer = column.dtype == float and (column % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype("int64") if is_integer else column
