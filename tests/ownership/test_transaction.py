"""The ownership check and the commit step, on plain files."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from wildfire_gis import InputError
from wildfire_gis.ownership import stage_output, stage_outputs


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_text() for path in directory.rglob("[!.]*") if path.is_file()
    }


def write_files(directory, files, kind="predict", **options):
    with stage_outputs(directory, files, kind=kind, **options) as outputs:
        for name, text in files.items():
            (outputs.staging_directory / name).write_text(text)


def test_stage_outputs_replaces_and_removes_only_owned_files(tmp_path):
    (tmp_path / "notes.txt").write_text("user")
    write_files(tmp_path, {"a.tif": "1", "b.tif": "1"})
    write_files(tmp_path, {"a.tif": "2"})
    assert read_files(tmp_path) == {"a.tif": "2", "notes.txt": "user"}


def test_stage_outputs_owns_copied_directory(tmp_path):
    write_files(tmp_path / "old", {"a.tif": "1"})
    shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=shutil.copyfile)
    write_files(tmp_path / "new", {"a.tif": "2"})
    assert read_files(tmp_path) == {"old/a.tif": "1", "new/a.tif": "2"}


@pytest.mark.parametrize(
    ("earlier_kind", "text", "message"),
    [(None, "user", "no record"), ("fit", None, "another job"), ("predict", "edited", "modified")],
)
def test_stage_output_requires_overwrite_for_unowned_file(tmp_path, earlier_kind, text, message):
    if earlier_kind:
        write_files(tmp_path, {"a.tif": "1"}, kind=earlier_kind)
    if text:
        (tmp_path / "a.tif").write_text(text)
    with pytest.raises(InputError, match=f"{message}.*--overwrite"), stage_output(tmp_path / "a.tif", kind="predict"):
        pytest.fail("the check must come before the work")
    write_files(tmp_path, {"a.tif": "2"}, overwrite=True)
    write_files(tmp_path, {"a.tif": "3"})
    assert read_files(tmp_path) == {"a.tif": "3"}


def test_stage_output_preserves_file_created_during_staging(tmp_path):
    def write_concurrently():
        with stage_output(tmp_path / "a.csv", kind="summarize") as staged:
            staged.write_text("result")
            (tmp_path / "a.csv").write_text("user")

    with pytest.raises(InputError, match="no record"):
        write_concurrently()
    assert read_files(tmp_path) == {"a.csv": "user"}


@pytest.mark.parametrize("name", ["zones.shp", "zones.dbf", "link.shp"])
def test_stage_outputs_preserves_direct_and_indirect_inputs(tmp_path, name):
    for suffix in (".shp", ".dbf"):
        (tmp_path / f"zones{suffix}").write_text("input")
    (tmp_path / "link.shp").hardlink_to(tmp_path / "zones.shp")
    write_files(tmp_path / "aligned", {"stack.json": "{}"}, kind="align", inputs=[tmp_path / "zones.shp"])
    for source in ("zones.shp", "aligned/stack.json"):
        with pytest.raises(InputError, match="is an input"):
            write_files(tmp_path, {name: "result"}, inputs=[tmp_path / source], overwrite=True)


def test_stage_outputs_archives_modified_stale_file(tmp_path):
    write_files(tmp_path, {"a.tif": "1", "b.tif": "1"})
    (tmp_path / "b.tif").write_text("edited")
    write_files(tmp_path, {"a.tif": "2"})
    assert [path.read_text() for path in tmp_path.glob("outdated/b-saved-*.tif")] == ["edited"]
    assert not (tmp_path / "b.tif").exists()


@pytest.mark.parametrize("method", ["rename", "replace"])
def test_commit_rolls_back_after_any_failed_move(tmp_path, monkeypatch, method):
    old_files = {"a.tif": "1", "b.tif": "1", "c.tif": "1"}
    write_files(tmp_path, old_files)
    move = getattr(Path, method)
    for failing_index in count():
        call_indexes = count()

        def move_or_fail(source, target, failing_index=failing_index, call_indexes=call_indexes):
            if next(call_indexes) == failing_index:
                raise PermissionError(13, "The file is in use", str(source))
            return move(source, target)

        with monkeypatch.context() as patcher:
            patcher.setattr(Path, method, move_or_fail)
            try:
                write_files(tmp_path, {"a.tif": "2", "b.tif": "2"})
                break
            except PermissionError:
                assert read_files(tmp_path) == old_files
    assert failing_index == 3
    assert read_files(tmp_path) == {"a.tif": "2", "b.tif": "2"}
    assert sorted(path.name for path in tmp_path.iterdir()) == [".wildfire-outputs.json", "a.tif", "b.tif"]


def test_manifest_ignores_paths_outside_directory(tmp_path):
    write_files(tmp_path / "out", {"a.tif": "1", "b.tif": "1"})
    (tmp_path / "b.tif").write_text("1")
    manifest = tmp_path / "out" / ".wildfire-outputs.json"
    manifest.write_text(manifest.read_text().replace("b.tif", "../b.tif"))
    write_files(tmp_path / "out", {"a.tif": "2"})
    assert (tmp_path / "b.tif").read_text() == "1"
