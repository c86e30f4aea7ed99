"""Temporary directories that a later process removes if their owner was killed."""

import os
import shutil
import tempfile
import uuid
import weakref
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from filelock import BaseFileLock

TEMPORARY_PREFIX = ".wildfire-partial-"


class LockedTemporaryDirectory:
    """A temporary directory, guarded by a lock file that tells a live owner from a dead one.

    It is removed by `cleanup`, at the end of a `with` block, on garbage collection or at exit.
    A pickled copy has the same `path` but does not own it.

    By default it is private, in the system's temporary directory. With `parent` it inherits the
    permissions of that directory, and so do the files that are renamed out of it.
    """

    def __init__(self, parent: Path | None = None) -> None:
        mode = 0o700 if parent is None else 0o777
        parent = (parent or Path(tempfile.gettempdir())).absolute()
        remove_abandoned_directories(parent)
        self.path = parent / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex[:12]}"
        # Lock before mkdir, or another process could take the new directory for an abandoned one.
        lock = _create_lock(self.path)
        lock.acquire()
        self._finalizer: Any = weakref.finalize(self, _remove_directory, self.path, lock, os.getpid())
        self.path.mkdir(mode)

    def cleanup(self) -> None:
        if self._finalizer:
            self._finalizer()

    def transfer_to(self, owner: object) -> None:
        """Keep the directory, also after the `with` block, until `owner` is garbage-collected."""
        _, function, arguments, _ = self._finalizer.detach()
        weakref.finalize(owner, function, *arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "_finalizer": None}


def remove_abandoned_directories(parent: Path) -> None:
    """Remove the temporary directories in `parent` whose lock no process holds."""
    entries = parent.glob(f"{TEMPORARY_PREFIX}*")
    for path in {entry.with_name(entry.name.removesuffix(".lock")) for entry in entries}:
        # Timeout, an OSError, means a live owner; PermissionError means another user's directory.
        with suppress(OSError):
            lock = _create_lock(path)
            lock.acquire(blocking=False)
            _remove_directory(path, lock, os.getpid())


def _create_lock(directory: Path) -> BaseFileLock:
    from filelock import FileLock

    return FileLock(f"{directory}.lock", thread_local=False)


def _remove_directory(directory: Path, lock: BaseFileLock, owner_pid: int) -> None:
    if os.getpid() != owner_pid:  # a forked child inherits the finalizer
        return
    shutil.rmtree(directory, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


_process_directories: list[LockedTemporaryDirectory] = []


def create_process_directory() -> Path:
    """Create a temporary directory that lasts until the process exits, for results whose paths outlive their object."""
    _process_directories.append(LockedTemporaryDirectory())
    return _process_directories[-1].path
