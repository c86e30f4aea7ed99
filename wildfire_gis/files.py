"""Resolving input paths, fingerprinting files, and locked, atomic writes."""

import errno
import glob
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from wildfire_gis import __version__
from wildfire_gis.dataset_files import list_dataset_files
from wildfire_gis.errors import InputError
from wildfire_gis.progress import log
from wildfire_gis.temporary import LockedTemporaryDirectory, remove_abandoned_directories

type PathLike = str | os.PathLike[str]
# GDAL gives these sidecars precedence over the main file, so they must be deleted when it is replaced.
OVERRIDING_SIDECAR_SUFFIXES = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")


def expand_paths(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the distinct files or directories that match a path, a glob or a list of them."""
    paths: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        path = Path(pattern).expanduser().absolute()
        # Brackets in an existing directory are part of its name, not a pattern.
        root = next(directory for directory in (path, *path.parents) if directory.exists())
        names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [path] if root == path else [root / name for name in sorted(names)]
        if not matches:
            raise InputError(f"{pattern}: no such file. Check the path.")
        paths += matches
    if not paths:
        raise InputError("The list of files is empty. Name at least one.")
    return list(dict.fromkeys(path.resolve() for path in paths))


def split_layer(source: Any) -> tuple[Any, str | None]:
    """Split QGIS's `file|layername=name` into the file and the layer name.

    >>> split_layer("admin.gpkg|layername=counties")
    ('admin.gpkg', 'counties')
    """
    if isinstance(source, str | Path) and (match := re.fullmatch(r"(.+)\|layername=([^|]+)", str(source))):
        return match[1], match[2]
    return source, None


def list_source_files(source: Any) -> list[Path]:
    """Return the files or directories that `source` names. An in-memory source has none."""
    items = source if isinstance(source, list | tuple) else [source]
    patterns = [split_layer(item)[0] for item in items if isinstance(item, str | os.PathLike)]
    return expand_paths(patterns) if patterns else []


def compute_fingerprint(settings: Any, paths: Iterable[Path] = (), *, ask_gdal: bool = True) -> str:
    """Return a digest of `settings`, the state of the files in `paths`, and the package version."""
    dataset_files = {file for path in paths for file in list_dataset_files(path, ask_gdal=ask_gdal)}
    states = {str(file): _read_file_state(file) for file in sorted(dataset_files)}
    files = [(name, state) for name, state in states.items() if state]
    text = json.dumps([__version__, settings, files], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _read_file_state(file: Path) -> Any:
    if file.name.endswith(".aux.xml"):
        # QGIS writes statistics here whenever it opens a raster. They do not affect the values that are read.
        statistics_pattern = (
            r'<MDI key="STATISTICS_.*?</MDI>|<Histograms>.*?</Histograms>|</?(PAM\w+|Metadata)\b[^>]*>|\s'
        )
        return re.sub(statistics_pattern, "", file.read_text(errors="replace"), flags=re.DOTALL)
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns  # ctime detects a replacement of equal size and mtime


def check_inputs_preserved(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raise InputError if one of `outputs` would replace an input file or lie inside an input directory."""
    outputs = [output.resolve() for output in outputs]
    for path in inputs:
        for file in list_dataset_files(path):
            if any(file.is_relative_to(output) for output in outputs):
                raise InputError(f"{file} is an input, and the results would replace it. Choose another output.")
        if path.is_dir() and any(output.is_relative_to(path) for output in outputs):
            raise InputError(f"{path} is an input, so results written in it would be read. Choose another output.")


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory in `parent`, so that moving a file out of it is atomic.

    On an error, the directories that were created for it are removed if they are empty.
    """
    missing_directories = [directory for directory in (parent, *parent.parents) if not directory.exists()]
    parent.mkdir(parents=True, exist_ok=True)
    try:
        with LockedTemporaryDirectory(parent) as directory:
            yield directory.path
    except BaseException:
        with suppress(OSError):
            for missing_directory in missing_directories:
                missing_directory.rmdir()
        raise


def list_sidecars(path: Path) -> list[Path]:
    """Return the existing files that GDAL would apply to any new file at `path`."""
    candidates = (Path(f"{path}{suffix}") for suffix in OVERRIDING_SIDECAR_SUFFIXES)
    return [sidecar for sidecar in candidates if sidecar.is_file()]


def move_files(
    additions: Mapping[Path, Path],
    staging_directory: Path,
    *,
    deletions: Iterable[Path] = (),
    renames: Mapping[Path, Path] | None = None,
) -> None:
    """Delete, rename and add files, in that order. On any error, undo all of it.

    `additions` and `renames` map sources to destinations. Deleted files are kept in `staging_directory`. A
    destination of `additions` that is not in `deletions` is replaced atomically, and so is never missing.
    """
    for path in additions:
        with path.open("r+b") as handle:
            os.fsync(handle.fileno())
    backups = (staging_directory / f".backup-{index}" for index in count())
    moves = {path: next(backups) for path in deletions if os.path.lexists(path)} | dict(renames or {})
    with ExitStack() as rollback:
        for source, destination in moves.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            _rename_file(source, destination)
            rollback.callback(_rename_file, destination, source)
        for index, (source, destination) in enumerate(additions.items(), start=1):
            destination.parent.mkdir(parents=True, exist_ok=True)
            needs_backup = index < len(additions) and destination.exists()
            backup = Path(shutil.copy2(destination, next(backups))) if needs_backup else None
            source.replace(destination)
            if backup:
                rollback.callback(os.replace, backup, destination)
            else:
                rollback.callback(destination.unlink)
        rollback.pop_all()


def _rename_file(source: Path, destination: Path) -> None:
    try:
        source.rename(destination)
    except PermissionError as error:
        reason = f"{error.strerror}. If QGIS or another program has it open, close it there and run again"
        raise PermissionError(error.errno, reason, str(source)) from error
    except OSError as error:
        if error.errno != errno.EXDEV:  # a subdirectory of the output may be a link to another disk
            raise
        shutil.move(source, destination)


def commit_files(staging_directory: Path, directory: Path) -> None:
    """Move every file in `staging_directory` to the same relative path under `directory`, or none on an error."""
    additions = {
        file: directory / file.relative_to(staging_directory)
        for file in sorted(staging_directory.rglob("*"))
        if file.is_file()
    }
    deletions = [sidecar for target in additions.values() for sidecar in list_sidecars(target)]
    if len(additions) > 1:
        deletions += [target for target in additions.values() if not target.is_dir()]
    move_files(additions, staging_directory, deletions=deletions)


@contextmanager
def lock_file(path: Path, *, waiting_message: str | None = None) -> Iterator[None]:
    """Hold an exclusive lock at `path`, and remove the lock file afterwards."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        with path.open("ab") as handle:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if waiting_message:
                    log.warning("%s", waiting_message)
                waiting_message = None
                lock.acquire()
            # The last holder unlinked the file that this process waited on, so a lock on it excludes nobody.
            if os.fstat(handle.fileno()).st_nlink == 0:
                lock.release()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot unlink an open file; filelock removes it on release
            path.unlink()
        lock.release()


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write. It replaces `path`, and its sidecars, only if the block succeeds."""
    path = Path(path)
    with create_staging_directory(path.parent) as staging_directory:
        yield staging_directory / path.name
        commit_files(staging_directory, path.parent)


def write_text(path: PathLike, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: PathLike, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against other runs, and remove the temporary directories that a killed run left in it."""
    if blocking_file := next((path for path in (directory, *directory.parents) if path.is_file()), None):
        raise InputError(f"{blocking_file} is a file, but the results need a directory. Choose another output.")
    directory.mkdir(parents=True, exist_ok=True)
    message = f"Another run is writing to {directory}. Waiting for it to finish."
    with lock_file(directory / ".wildfire-lock", waiting_message=message):
        remove_abandoned_directories(directory)
        yield
