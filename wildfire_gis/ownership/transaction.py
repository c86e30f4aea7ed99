"""Checking who owns the output files, then staging and committing new ones."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from wildfire_gis.dataset_files import list_dataset_files
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, create_staging_directory, list_sidecars, lock_file
from wildfire_gis.output_layout import CHOICE_FILE, OUTDATED_DIRECTORY, OWNERSHIP_FILE
from wildfire_gis.ownership import legacy
from wildfire_gis.ownership.commit import Commit
from wildfire_gis.ownership.manifest import FileState, JobRecord, Manifest, PathReference, find_recorded_inputs
from wildfire_gis.progress import log
from wildfire_gis.temporary import TEMPORARY_PREFIX

# A modified file of these kinds does not stop a rerun: it is renamed, and written again.
REBUILT_KINDS = {"align", "weather", "fire_points", "qgis_project"}


@dataclass(frozen=True)
class ProjectScope:
    """The project or table on whose behalf the library functions are writing under `root`."""

    root: Path
    source: Path
    inputs: tuple[Path, ...]
    overwrite: bool
    outdated_kinds: frozenset[str]
    is_table: bool


_active_scope: ContextVar[ProjectScope | None] = ContextVar("project_scope", default=None)


@contextmanager
def open_project_scope(
    root: Path,
    *,
    source: Path,
    inputs: Iterable[Path],
    overwrite: bool,
    outdated_kinds: Iterable[str] = (),
    is_table: bool = False,
) -> Iterator[None]:
    """Attribute every write under `root` to `source`. The first commit also retires the `outdated_kinds`."""
    token = _active_scope.set(
        ProjectScope(
            root.absolute(),
            source,
            tuple(path.resolve() for path in inputs),
            overwrite,
            frozenset(outdated_kinds),
            is_table,
        )
    )
    try:
        yield
    finally:
        _active_scope.reset(token)


@dataclass
class OutputTransaction:
    """The writes of one job to `directory`. Use `stage_outputs` or `stage_output` to make one."""

    directory: Path
    kind: str
    inputs: tuple[Path, ...]
    overwrite: bool
    replaces_earlier_results: bool
    scope: ProjectScope | None
    staging_directory: Path = field(init=False)
    reused: set[Path] = field(default_factory=set)

    @classmethod
    def create(
        cls, directory: PathLike, kind: str, inputs: Iterable[PathLike], *, overwrite: bool, is_directory_job: bool
    ) -> OutputTransaction:
        directory = Path(directory).absolute()
        scope = _active_scope.get()
        input_paths = tuple(Path(path).resolve() for path in inputs)
        if scope and directory.is_relative_to(scope.root) and TEMPORARY_PREFIX not in str(directory):
            # The root is resolved, but not a subdirectory that links to another disk.
            directory = scope.root.resolve() / directory.relative_to(scope.root)
            scope = replace(scope, root=scope.root.resolve())
            return cls(
                directory, kind, scope.inputs + input_paths, overwrite or scope.overwrite, is_directory_job, scope
            )
        return cls(directory.resolve(), kind, input_paths, overwrite, is_directory_job, None)

    def reuse_file(self, name: str) -> bool:
        """Keep the earlier run's file `name` and its style, if both exist and the file is unmodified."""
        path = self.directory / name
        style = path.with_suffix(".qml")
        if not (style.exists() and self._load_manifest([path]).is_unmodified(path)):
            return False
        self.reused |= {path, style}
        return True

    def check_files(self, names: Iterable[PathLike]) -> None:
        """Raise InputError unless every one of these paths, relative to `directory`, may be written."""
        targets = [self.directory / name for name in names]
        self._check_targets(targets, self._load_manifest(targets))

    def commit(self) -> None:
        staged = {
            self.directory / path.relative_to(self.staging_directory): path
            for path in sorted(self.staging_directory.rglob("*"))
            if path.is_file() and path.name != OWNERSHIP_FILE
        }
        with lock_file(self._find_root() / f"{OWNERSHIP_FILE}.lock"):
            manifest = self._load_manifest(staged)
            self._check_targets(staged, manifest)  # files may have changed since the first check
            commit = Commit(manifest, self._create_record(manifest.root))
            outdated_kinds = self._find_outdated_kinds(staged, manifest)
            for path in self.reused - staged.keys():
                commit.keep_file(path)
            for target, path in staged.items():
                self._plan_file(commit, path, target)
            self._plan_retirements(commit, outdated_kinds)
            commit.apply(self.staging_directory)
        if archived := sorted({name.split("/")[1] for name in commit.outdated.files}):
            log.info("Moved outdated results to %s: %s", manifest.root / OUTDATED_DIRECTORY, ", ".join(archived))
        active_scope = _active_scope.get()
        if self.scope and active_scope:
            _active_scope.set(replace(active_scope, outdated_kinds=frozenset()))

    @cached_property
    def _input_files(self) -> list[Path]:
        """The inputs with their sidecars and, for an input that wildfire-gis wrote, its own inputs."""
        direct_inputs = {part for path in set(self.inputs) for part in list_dataset_files(path)}
        input_files = [path for path in set(self.inputs) if path.is_file()]
        return sorted(
            direct_inputs.union(path.resolve() for file in input_files for path in find_recorded_inputs(file))
        )

    @cached_property
    def _input_identities(self) -> set[object]:
        return set(map(_get_identity, filter(Path.exists, self._input_files)))

    def _is_input(self, path: Path) -> bool:
        return path.exists() and _get_identity(path) in self._input_identities

    def _find_root(self) -> Path:
        return self.scope.root if self.scope else Manifest.find(self.directory).root

    def _create_record(self, root: Path) -> JobRecord:
        source = PathReference.from_path(self.scope.source, root) if self.scope else None
        return JobRecord(self.kind, source, [PathReference.from_path(path, root) for path in self._input_files])

    def _load_manifest(self, targets: Iterable[Path]) -> Manifest:
        """Read the manifest, and add the files of release 0.1.0 to it as this job's."""
        manifest = Manifest.load(self._find_root())
        legacy_files = list(self._find_legacy_files(targets, manifest))
        source = PathReference.from_path(self.scope.source, manifest.root) if self.scope else None
        for kind, path, state in legacy_files:
            if not manifest.find_record(path):
                manifest.records.append(JobRecord(kind, source, files={manifest.get_name(path): state}))
        return manifest

    def _find_legacy_files(self, targets: Iterable[Path], manifest: Manifest) -> Iterator[tuple[str, Path, FileState]]:
        if self.scope:
            if any(record.source for record in manifest.records):
                return
            yield from legacy.find_legacy_project_files(manifest.root)
            if self.scope.is_table:
                yield from legacy.find_legacy_table_files(manifest.root)
        elif self.replaces_earlier_results:
            if not any(record.kind == self.kind for record in manifest.records):
                yield from (
                    (self.kind, *file) for file in legacy.find_legacy_directory_files(self.directory, self.kind)
                )
        else:
            for path in targets:
                is_older = path.is_file() and path.stat().st_mtime <= manifest.created
                if is_older and not manifest.find_record(path) and legacy.is_legacy_file(path, self.kind):
                    yield self.kind, path, FileState.from_path(path)

    def _has_same_source(self, record: JobRecord, root: Path) -> bool:
        if record.source is None or self.scope is None:
            return record.source is None and self.scope is None
        return record.source.refers_to(self.scope.source, root)

    def _check_targets(self, targets: Iterable[Path], manifest: Manifest) -> None:
        conflicts: dict[Path, str] = {}
        for target in targets:
            if blocking_file := next((parent for parent in target.parents if parent.is_file()), None):
                raise InputError(f"{blocking_file} is a file, but the results need a directory. Choose another output.")
            if target.is_dir():
                raise InputError(f"{target} is a directory, but the result is a file. Choose another output.")
            if target.suffix != ".qml" and any(map(self._is_input, [target, *list_sidecars(target)])):
                raise InputError(f"{target} is an input, and the results would replace it. Choose another output.")
            if not self.overwrite and (reason := self._describe_conflict(target, manifest)):
                conflicts[target] = reason
        if conflicts:
            (path, reason), *others = conflicts.items()
            other_names = ", ".join(other.name for other, _ in others)
            other_conflicts = f" The results would also replace {other_names}." if others else ""
            raise InputError(
                f"{path} {reason}.{other_conflicts} "
                "Choose another output, or allow it with --overwrite (overwrite=True in Python)."
            )

    def _describe_conflict(self, target: Path, manifest: Manifest) -> str | None:
        if not os.path.lexists(target) or target.suffix == ".qml":
            return None
        record = manifest.find_record(target)
        if record is None:
            return "exists, and wildfire-gis has no record of writing it"
        if not self._has_same_source(record, manifest.root):
            owner = record.source.resolve(manifest.root) if record.source else "another command or Python call"
            return f"is a result of {owner}"
        if record.kind != self.kind:
            return f"is a result of another job ({record.kind})"
        if self.kind not in REBUILT_KINDS and not manifest.is_unmodified(target):
            return "has been modified since wildfire-gis wrote it"
        return None

    def _plan_file(self, commit: Commit, staged: Path, target: Path) -> None:
        manifest = commit.manifest
        record = manifest.find_record(target)
        if target.exists() and not manifest.is_unmodified(target):
            if target.suffix == ".qml" and not self.overwrite:
                commit.add_style_beside_modified(staged, target)
                return
            if record and self.kind in REBUILT_KINDS:
                commit.preserve_modified_file(target)
        elif record and self.kind == "summarize" and not record.inputs:
            # A summary of release 0.1.0 is known by its columns alone, so it may hold the user's edits.
            commit.retire_file(target, archive=True)
        commit.add_file(staged, target)

    def _find_outdated_kinds(self, targets: Iterable[Path], manifest: Manifest) -> Collection[str]:
        replaced = filter(None, (manifest.find_record(target) for target in targets if target.exists()))
        if any(record.source and not self._has_same_source(record, manifest.root) for record in replaced):
            # `overwrite` took over another project's directory, whose other results no longer belong there.
            kinds = {record.kind for record in manifest.records if record.source}
            return kinds - {"align", "outdated"}
        return self.scope.outdated_kinds if self.scope else ()

    def _plan_retirements(self, commit: Commit, outdated_kinds: Collection[str]) -> None:
        manifest = commit.manifest
        for record in manifest.records:
            if not (self.overwrite or self._has_same_source(record, manifest.root)):
                continue
            is_earlier_run = self.replaces_earlier_results and record.kind == self.kind
            for path in [manifest.root / name for name in record.files]:
                if is_earlier_run and path.is_relative_to(self.directory) and not self._is_input(path):
                    commit.retire_file(path, archive=False)
                # A choice file holds settings, which later commands read with --choice.
                elif record.kind in outdated_kinds and path.name != CHOICE_FILE and not self._is_input(path):
                    commit.retire_file(path, archive=True)


def _get_identity(path: Path) -> object:
    """Identify a file under any of its names: links, and other letter cases where those do not count."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


@contextmanager
def _run_transaction(transaction: OutputTransaction, names: Iterable[PathLike]) -> Iterator[OutputTransaction]:
    transaction.check_files(names)
    with create_staging_directory(transaction.directory) as transaction.staging_directory:
        yield transaction
        transaction.commit()


@contextmanager
def stage_outputs(
    directory: PathLike,
    names: Iterable[PathLike],
    *,
    kind: str,
    inputs: Iterable[PathLike] = (),
    overwrite: bool = False,
) -> Iterator[OutputTransaction]:
    """Write a set of files in `staging_directory`, and commit them to `directory` if the block succeeds.

    `names` are checked on entry, before the slow work, and every staged file is checked on commit. Files
    of this `kind` from an earlier run are removed, unless they were staged again or reused. `overwrite`
    replaces other jobs' and the user's files, but never one of `inputs`.
    """
    transaction = OutputTransaction.create(directory, kind, inputs, overwrite=overwrite, is_directory_job=True)
    with _run_transaction(transaction, names):
        yield transaction


@contextmanager
def stage_output(
    path: PathLike, *, kind: str, inputs: Iterable[PathLike] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block succeeds. See `stage_outputs`."""
    path = Path(path)
    transaction = OutputTransaction.create(path.parent, kind, inputs, overwrite=overwrite, is_directory_job=False)
    with _run_transaction(transaction, [path.name]):
        yield transaction.staging_directory / path.name


def check_output(path: PathLike, *, kind: str, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Raise the InputError that `stage_output` would raise, and write nothing."""
    path = Path(path)
    transaction = OutputTransaction.create(path.parent, kind, inputs, overwrite=overwrite, is_directory_job=False)
    transaction.check_files([path.name])


def check_outputs(
    directory: PathLike,
    names: Iterable[PathLike],
    *,
    kind: str,
    inputs: Iterable[PathLike] = (),
    overwrite: bool = False,
) -> None:
    """Raise the InputError that `stage_outputs` would raise on entry, and write nothing."""
    OutputTransaction.create(directory, kind, inputs, overwrite=overwrite, is_directory_job=True).check_files(names)
