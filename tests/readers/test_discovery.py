"""Discovery of datasets in directories and zips."""

from pathlib import Path
from zipfile import ZipFile

import pytest
from layer_cases import write_zip

from wildfire_gis import InputError
from wildfire_gis.readers.discovery import open_local_files


def open_tables(path, max_bytes=1000):
    return open_local_files(path, {".csv", ".gdb"}, is_relevant=lambda name: name.endswith(".csv"), max_bytes=max_bytes)


@pytest.fixture
def archive_path(tmp_path):
    (tmp_path / "b.csv").write_text("nested")
    nested_zip = write_zip(tmp_path / "inner.zip", [tmp_path / "b.csv"])
    path = write_zip(tmp_path / "outer.zip", [nested_zip])
    with ZipFile(path, "a") as archive:
        for name in ("a.csv", "c.gdb/table", ".hidden/d.csv", "~$e.csv", "__MACOSX/a.csv", "notes.pdf"):
            archive.writestr(name, "top")
    return path


def test_open_local_files_labels_members_and_removes_extracted_files(archive_path):
    with open_tables(archive_path) as labels:
        names = [Path(label).relative_to(archive_path).as_posix() for label in labels.values()]
        assert names == ["a.csv", "c.gdb", "inner.zip/b.csv"]
        assert [path.read_text() for path in labels if path.is_file()] == ["top", "nested"]
    assert not any(path.exists() for path in labels)


def test_open_local_files_skips_irrelevant_nested_zip(tmp_path):
    (tmp_path / "large.tif").write_bytes(bytes(5000))
    write_zip(tmp_path / "rasters.zip", [tmp_path / "large.tif"])
    with open_tables(tmp_path) as labels:
        assert labels == {}


def test_open_local_files_rejects_zip_over_max_bytes(archive_path):
    with pytest.raises(InputError, match=r"outer\.zip unpacks to .* the limit"), open_tables(archive_path, 10):
        pass
