import gc
import pickle
import stat
import subprocess
import sys

import pytest

from wildfire_gis.temporary import LockedTemporaryDirectory


@pytest.fixture(autouse=True)
def system_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_directory_is_removed_on_exception(tmp_path):
    def write_and_fail():
        with LockedTemporaryDirectory() as directory:
            (directory.path / "file").touch()
            raise KeyError

    with pytest.raises(KeyError):
        write_and_fail()
    assert not list(tmp_path.iterdir())


def test_transferred_directory_has_lifetime_of_owner(tmp_path):
    owner = set()
    with LockedTemporaryDirectory() as directory:
        directory.transfer_to(owner)
    assert directory.path.is_dir()
    del owner
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_pickled_copy_does_not_remove_directory():
    with LockedTemporaryDirectory() as directory:
        pickle.loads(pickle.dumps(directory)).cleanup()
        assert directory.path.is_dir()


def test_sweep_removes_directory_of_killed_process_only(tmp_path):
    code = "import wildfire_gis.temporary as t; d = t.LockedTemporaryDirectory(); print(d.path, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        path = tmp_path / process.stdout.readline().decode().strip()
        LockedTemporaryDirectory().cleanup()
        assert path.is_dir()
        process.kill()
    LockedTemporaryDirectory().cleanup()
    assert not list(tmp_path.iterdir())


def test_directory_is_private_only_without_parent(tmp_path):
    ordinary = tmp_path / "ordinary"
    ordinary.mkdir()
    with LockedTemporaryDirectory() as private, LockedTemporaryDirectory(tmp_path) as staging:
        assert stat.S_IMODE(private.path.stat().st_mode) == 0o700
        assert staging.path.stat().st_mode == ordinary.stat().st_mode
