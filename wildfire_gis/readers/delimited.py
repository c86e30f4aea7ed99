"""Delimited text files, such as CSV and TSV, plain or compressed."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from wildfire_gis.errors import InputError
from wildfire_gis.executor import get_execution
from wildfire_gis.readers.values import NULL_VALUES, detect_decimal_mark, find_header_row, normalize_column_names

SEPARATORS = "\t;|,"  # the comma loses a tie, since it may be the decimal mark
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_LINE_CHARACTERS = 1 << 20
SAMPLE_ROWS = 200
NOT_TEXT_MESSAGE = "{path} is not a table of text. Save it as CSV, in UTF-8."


@dataclass(frozen=True)
class DelimitedFile:
    """The dialect and header of a text file, inferred from its first SAMPLE_ROWS lines."""

    path: Path
    encoding: str
    separator: str
    decimal: str | None
    skip_lines: int  # before the first record
    names: list[str]

    @classmethod
    def open(cls, path: Path) -> Self:
        encoding = _detect_encoding(path)
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
            lines = list(islice(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), SAMPLE_ROWS))
        if lines and "\0" in lines[0]:
            raise InputError(NOT_TEXT_MESSAGE.format(path=path))
        # Comments and Excel's "sep=;" line may contain any number of separators.
        lines = ["\n" if re.match(r"# |sep=.\s*$", line) else line for line in lines]
        separator = max(SEPARATORS, key=partial(_score_separator, lines))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = []
        last_line_numbers = []  # a row with a quoted line break spans several lines
        for row in reader:
            rows.append(row)
            last_line_numbers.append(reader.line_num)
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"{path} is empty. A table needs a header row, with records below it.")
        header_index = find_header_row(rows)
        cells = pd.Series([cell.strip() for row in rows[header_index + 1 :] for cell in row], dtype="string")
        decimal = detect_decimal_mark(cells) or ("." if separator == "," else None)
        names = normalize_column_names(rows[header_index])
        return cls(path, encoding, separator, decimal, last_line_numbers[header_index], names)

    def read(self, columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None) -> pd.DataFrame:
        if max_rows is None:
            try:
                return self._read_with_arrow(columns, text_columns)
            except pa.ArrowInvalid:
                pass  # rows of unequal length, a footnote, or line breaks inside cells
        indices = [self.names.index(name) for name in columns]
        records = [[row[index] for index in indices] for row in islice(self._iter_rows(), max_rows)]
        return pd.DataFrame(records, columns=columns, dtype="string")

    def _read_with_arrow(self, columns: Sequence[str], text_columns: Collection[str]) -> pd.DataFrame:
        read_options = arrow_csv.ReadOptions(
            column_names=self.names,
            skip_rows=self.skip_lines,
            encoding="utf8" if self.encoding == "utf_8" else self.encoding,
            use_threads=get_execution().threads > 1,
            block_size=1 << 22,
        )
        convert_options = arrow_csv.ConvertOptions(
            include_columns=columns,
            column_types=dict.fromkeys(text_columns, pa.dictionary(pa.int32(), pa.string())),
            null_values=NULL_VALUES,
            strings_can_be_null=True,
            decimal_point=self.decimal or ".",
        )
        table = arrow_csv.read_csv(
            self.path, read_options, arrow_csv.ParseOptions(delimiter=self.separator), convert_options
        )
        return table.to_pandas(date_as_object=False)

    def _iter_rows(self) -> Iterator[list[str]]:
        """Yield each record, padded to the width of the header. Raise InputError if the file is truncated."""
        width = len(self.names)
        short_row_count = 0
        is_short = False
        last_line = "\n"

        def track_lines(lines: Iterable[str]) -> Iterator[str]:
            nonlocal last_line
            for line in lines:
                last_line = line
                yield line

        with io.TextIOWrapper(pa.input_stream(self.path), self.encoding, newline="") as file:
            lines = track_lines(islice(file, self.skip_lines, None))
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            for row in reader:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{self.path}: line {self.skip_lines + reader.line_num} has {len(row)} cells, but the header "
                        f"has {width}. Put quotes around any cell that contains {self.separator!r}."
                    )
                is_short = 1 < len(row) < width
                if is_short:
                    short_row_count += 1
                yield row + [""] * (width - len(row))
        if is_short and short_row_count == 1 and not last_line.endswith(("\n", "\r")):
            raise InputError(f"{self.path} ends in the middle of a row, so it was truncated. Copy it again.")


def _detect_encoding(path: Path) -> str:
    """Return the one of ENCODINGS that decodes the whole file without error."""
    # A one-byte chunk disables the language statistics, which can prefer cp1252 to valid UTF-8.
    matches = from_bytes(_read_non_ascii(path), steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS)
    match = matches.best()
    if match is None:
        raise InputError(NOT_TEXT_MESSAGE.format(path=path))
    return match.encoding


def _read_non_ascii(path: Path) -> bytes:
    """Return the file without its blocks of pure ASCII, which are valid in every encoding and most of a large table."""
    with pa.input_stream(path, buffer_size=1 << 20) as stream:
        blocks: Iterator[bytes] = iter(partial(stream.read, 1 << 14), b"")
        return b"".join(block for block in blocks if not block.isascii())


def _score_separator(lines: list[str], separator: str) -> int:
    """Count the rows that `separator` splits, plus those that it splits into the most frequent number of cells."""
    width_counts = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return width_counts.total() + max(width_counts.values(), default=0)
