"""`read_table` returns the same frame for every dialect, encoding and format."""

import unicodedata

import pandas as pd
import pytest

from wildfire_gis.errors import InputError
from wildfire_gis.readers.tables import read_table

EXPECTED = pd.DataFrame(
    {"name": ["Cañón", "Pine, upper", "Élan"], "area": [1234.5, 0.25, None], "count": [1, 20, 3], "wind": 1.125}
)
TEXT = EXPECTED.to_csv(index=False)
HEADER, *ROWS = TEXT.splitlines(keepends=True)
FILE_VARIANTS = {
    "semicolons": EXPECTED.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs in UTF-16": EXPECTED.to_csv(index=False, sep="\t").encode("utf-16"),
    "quoted decimal commas": EXPECTED.to_csv(index=False, decimal=",").encode(),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "separator line": f"sep=|\n{EXPECTED.to_csv(index=False, sep='|')}".encode(),
    "title": f"Fires, 2005\n\n{TEXT}".encode(),
    "padded title": f"Fires,,,\n,,,\n{TEXT}".encode(),
    "blank rows": f"{HEADER}\n{ROWS[0]},,,\n{ROWS[1]}{ROWS[2]}\n,,,\n".encode(),
    "note below": f"{TEXT}\nSource: the agency\n".encode(),
    "header again": f"{HEADER}{ROWS[0]}{HEADER}{ROWS[1]}{ROWS[2]}".encode(),
    "trailing separators": (HEADER + "".join(ROWS).replace("\n", ",\n")).encode(),
    "full-width digits": TEXT.replace("20", "\uff12\uff10").encode(),
    "thousands": TEXT.replace("1234.5", '"1,234.5"').encode(),
    "spaces and NA": TEXT.replace(",20,", ", 20 ,").replace(",,", ",NA,").replace("area", " area ").encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_table_accepts_text_variants(tmp_path, variant):
    (tmp_path / "t.csv").write_bytes(FILE_VARIANTS[variant])
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), EXPECTED)


def test_read_table_accepts_gzip_parquet_and_excel(tmp_path):
    EXPECTED.to_csv(tmp_path / "t.csv.gz", index=False)
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(workbook, sheet_name="About", index=False)
        EXPECTED.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_header_may_have_unnamed_columns(tmp_path):
    (tmp_path / "t.csv").write_text(",a,b,c,\n1,2,3,4,5\n6,7,8,9,10\n")
    assert read_table(tmp_path / "t.csv").a.tolist() == [2, 7]


def test_multiple_sheets_require_sheet_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        for year, rows in (("2004", EXPECTED), ("2005", EXPECTED[:2])):
            rows.to_excel(workbook, sheet_name=year, index=False)
    with pytest.raises(InputError, match="several sheets: 2004, 2005"):
        read_table(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", sheet="2005")) == 2


def test_ambiguous_decimal_mark_follows_other_columns(tmp_path):
    (tmp_path / "t.csv").write_text("a;b;c\n1.234;1,234;0,5\n")
    assert read_table(tmp_path / "t.csv").iloc[0].tolist() == [1234, 1.234, 0.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", HEADER.encode(), "no rows"),
        ("t.csv", b"a;b\n1,234;7\n", "decimal comma or a thousands separator"),
        ("t.csv", (TEXT + "Oak, lower,1,2,3\n").encode(), "line 5 has 5 cells"),
        ("t.csv", (TEXT + "Oak,1").encode(), "truncated"),
        ("t.csv", b"II*\0\x08\0\0\0" * 9, "not a table of text"),
        ("t.xlsx", b"not a workbook", "corrupt"),
        ("t.xls", b"", r"Save the table as \.xlsx"),
    ],
)
def test_errors_name_file_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Cañón", "é", "40°30'", "São João \u2013 «Évora»", "ÅÄÖ ß ½ € ™", "Ñ", "€"])
def test_text_is_decoded_exactly_wherever_it_is_in_file(tmp_path, encoding, name):
    for row_count, footer in ((0, ""), (3000, "\nSource: the agency\n")):
        text = "a,b,name\n" + "1,2,Oak\n" * row_count + f"3,4,{name}\n{footer}"
        (tmp_path / "t.csv").write_text(text, encoding=encoding)
        assert read_table(tmp_path / "t.csv").name.iloc[-1] == unicodedata.normalize("NFKC", name)


def test_undecodable_byte_is_refused(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,b,name\n" + b"1,2,Oak\n" * 200_000 + b"3,4,\x81\n")
    with pytest.raises(InputError, match="Save it as CSV, in UTF-8"):
        read_table(tmp_path / "t.csv")


def test_spreadsheet_errors_and_accounting_negatives_leave_column_numeric(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,2,(1.5)\n1,2,2.5-\n1,2,#DIV/0!\n-----\n")
    assert read_table(tmp_path / "t.csv").c.fillna(0).tolist() == [-1.5, -2.5, 0]
