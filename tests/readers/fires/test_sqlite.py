"""Reading of SQLite databases."""

import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from fire_cases import make_table

from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.fires.sqlite import build_sqlite_uri


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a #1.db"), "file:////server/share/a%20%231.db?mode=ro"),
        (PureWindowsPath(r"C:\data\a.db"), "file:///C:/data/a.db?mode=ro"),
        (PurePosixPath("/data/é?.db"), "file:///data/%C3%A9%3F.db?mode=ro"),
    ],
)
def test_sqlite_uri_has_no_host(path, expected):
    assert build_sqlite_uri(path) == expected


def test_sqlite_opens_uri_in_network_share_form(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        make_table().to_sql("fires", database, index=False)
    uri = build_sqlite_uri(PureWindowsPath("/" + tmp_path.as_posix(), "a.db"))
    assert uri.startswith("file:////")
    with closing(sqlite3.connect(uri, uri=True)) as database:
        assert database.execute("SELECT count(*) FROM fires").fetchone() == (4,)


def test_sqlite_accepts_mixed_types_and_quoted_names(tmp_path):
    with closing(sqlite3.connect(tmp_path / "custom.db")) as database, database:
        database.execute('CREATE TABLE "a ""b""; --" (lon, lat, "start ""date""", acres)')
        rows = [(-120, 38, "2005-02-02", None)] * 2000 + [
            (-120.5, "38.5", "2005-02-03", 1.5),
            (-120, 38, 2453403.5, ""),
        ]
        database.executemany('INSERT INTO "a ""b""; --" VALUES (?, ?, ?, ?)', rows)
    table = load_fires(tmp_path / "custom.db").table
    assert (len(table), table.y.max(), table.hectares.count()) == (2002, 38.5, 1)
    assert table.date.dt.day.tolist()[-2:] == [3, 2]


def test_sqlite_empty_text_keeps_numeric_precision(tmp_path):
    with closing(sqlite3.connect(tmp_path / "custom.db")) as database, database:
        database.execute("CREATE TABLE fires (lon, lat, date)")
        rows = (
            [(None, None, None)]
            + [(-120.123456789, 38.5, 2453404.5)] * 2
            + [("", "", "")]
            + [(-120.123456789, 38.5, 2453404.5)]
        )
        database.executemany("INSERT INTO fires VALUES (?, ?, ?)", rows)
    table = load_fires(tmp_path / "custom.db").table
    assert (table.x.tolist(), table.date.dt.day.tolist()) == ([-120.123456789] * 3, [3] * 3)
