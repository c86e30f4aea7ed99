"""Read-only access to the tables of a SQLite database."""

import os
import re
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import quote

import pandas as pd
import pyarrow as pa

from wildfire_gis.readers.fires.record_table import RecordTable, translate_errors


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def build_sqlite_uri(path: PurePath) -> str:
    """Return a read-only URI for an absolute path. SQLite rejects a host, so a network share goes in the path."""
    text = path.as_posix()
    root = "" if text.startswith("/") else "/"
    return f"file://{root}{quote(os.fsencode(text), safe='/:')}?mode=ro"


def list_sqlite_tables(path: Path, label: str) -> dict[str, RecordTable]:
    """Return the tables of the database at `path`, by name."""
    uri = build_sqlite_uri(path.absolute())

    def read_table(
        table: str, columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None
    ) -> pd.DataFrame:
        # This driver fills Arrow columns without making a Python object for each cell.
        from adbc_driver_sqlite import dbapi

        with translate_errors(label, dbapi.Error), dbapi.connect(uri) as database, database.cursor() as cursor:
            if max_rows is None:
                cursor.execute(f"SELECT count(*) FROM {_quote_identifier(table)}")
                max_rows = cursor.fetchall()[0][0]
            # A column's type is taken from the first batch, so there must be only one.
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(max_rows + 1)})

            def run_select(expression: str) -> pa.Table:
                cursor.execute(f"SELECT {expression} FROM {_quote_identifier(table)} NOT INDEXED LIMIT {max_rows}")
                return cursor.fetch_arrow_table()

            arrow_table = run_select(", ".join(map(_quote_identifier, columns)))
            for index, name in enumerate(columns):
                # On meeting text in a column, the driver rounds the numbers before it to seven digits.
                if pa.types.is_string(arrow_table[index].type) and _is_rounded(arrow_table[index]):
                    arrow_table = arrow_table.set_column(
                        index, name, run_select(f"CAST({_quote_identifier(name)} AS TEXT)")[0]
                    )
            return arrow_table.to_pandas(categories=list(text_columns))

    with closing(sqlite3.connect(uri, uri=True)) as database:
        # Virtual tables, which have no page of their own, need extensions that may be absent.
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        tables = {
            table: [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
            for (table,) in database.execute(query).fetchall()
        }
    return {
        name: RecordTable(label, names, partial(read_table, name), file_name=path.name)
        for name, names in tables.items()
    }


def _is_rounded(column: pa.ChunkedArray) -> bool:
    """Return whether the first value has the form in which the driver writes a number as text."""
    return any(re.fullmatch(r"-?\d\.\d{6}e[-+]\d+", cell) for cell in column.drop_null()[:1].to_pylist())
