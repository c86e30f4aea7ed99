"""Planning and applying one commit: the new files, and the removal of those that they make outdated."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, count
from pathlib import Path

from wildfire_gis.files import list_sidecars, move_files
from wildfire_gis.output_layout import OUTDATED_DIRECTORY, OWNERSHIP_FILE
from wildfire_gis.ownership.manifest import FileState, JobRecord, Manifest
from wildfire_gis.progress import log

# The labels of these styles quote the class breaks and the threshold of one model.
MODEL_STYLES = {"classes.qml", "applicability.qml"}


@dataclass
class Commit:
    """Collects file operations, and updates `manifest` in memory to match. Only `apply` changes the disk."""

    manifest: Manifest
    record: JobRecord
    deletions: list[Path] = field(default_factory=list)
    renames: dict[Path, Path] = field(default_factory=dict)
    additions: dict[Path, Path] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    outdated: JobRecord = field(default_factory=lambda: JobRecord("outdated"))

    def add_file(self, staged: Path, target: Path) -> None:
        if target not in self.renames:
            self.delete_file(target)
        self._delete_outdated_copy(target)
        self.additions[staged] = target
        self.record.files[self.manifest.get_name(target)] = FileState.from_path(staged)

    def add_style_beside_modified(self, staged: Path, target: Path) -> None:
        """Keep the style that the user saved at `target`. It is renamed only if its labels would be wrong."""
        default_style = FileState.from_path(staged)
        earlier_default = self.manifest.pop_state(target)
        if earlier_default and earlier_default.digest != default_style.digest and target.name in MODEL_STYLES:
            self._rename_modified_file(target)
            self.add_file(staged, target)
            return
        self.keep_file(target, default_style)
        if not default_style.matches(target):
            self.warnings.append(f"{target} is your own style, and was kept. For the default, delete it and run again.")

    def keep_file(self, path: Path, state: FileState | None = None) -> None:
        """Carry a file over to this job's record, by default with the state that was recorded for it."""
        recorded = self.manifest.pop_state(path)
        state = state or recorded
        if state:
            self.record.files[self.manifest.get_name(path)] = state

    def delete_file(self, path: Path) -> None:
        self.manifest.pop_state(path)
        self.deletions += [path, *list_sidecars(path)]

    def retire_file(self, path: Path, *, archive: bool) -> None:
        """Take a result out of the directory: to `outdated/` if `archive` is set or the user modified it."""
        if not path.is_file():
            self.manifest.pop_state(path)
        elif not self.manifest.is_unmodified(path):
            self.preserve_modified_file(path)
        elif archive:
            self._delete_outdated_copy(path)
            destination = self._rename_to_free_path(path, self._get_outdated_path(path))
            if state := self.manifest.pop_state(path):
                self.outdated.files[self.manifest.get_name(destination)] = state
        else:
            self.delete_file(path)

    def preserve_modified_file(self, path: Path) -> None:
        """Rename a file that the user modified, and give up its ownership. A style stays where it is."""
        if path.suffix != ".qml":
            self._rename_modified_file(path)

    def _rename_modified_file(self, path: Path) -> None:
        day = datetime.fromtimestamp(path.stat().st_mtime).date()
        # A QGIS project stays in its directory, because its layer paths are relative.
        base = path if path.suffix in (".qgs", ".qml") else self._get_outdated_path(path)
        candidates = (base.with_stem(f"{path.stem}-saved-{day}-{number}") for number in count(1))
        destination = self._rename_to_free_path(path, next(name for name in candidates if not name.exists()))
        self.manifest.pop_state(path)
        self.warnings.append(f"{path} was modified after it was written. That version is now {destination}.")

    def apply(self, staging_directory: Path) -> None:
        """Make all of the changes or, on an error, none.

        Old files are removed before the manifest changes, and new ones are added after it. A process killed
        in between leaves files missing, but none that is mixed with another run's or has no owner.
        """
        self.manifest.records += [self.record, self.outdated]
        staged_manifest = staging_directory / OWNERSHIP_FILE
        staged_manifest.write_text(self.manifest.serialize(), encoding="utf-8")
        additions = {staged_manifest: self.manifest.root / OWNERSHIP_FILE, **self.additions}
        move_files(additions, staging_directory, deletions=self.deletions, renames=self.renames)
        parents = {parent for path in (*self.deletions, *self.renames) for parent in path.parents}
        for directory in sorted(parents, reverse=True):  # children before their parents
            if self.manifest.root in directory.parents:
                with suppress(OSError):  # not empty
                    directory.rmdir()
        for warning in self.warnings:
            log.warning("%s", warning)

    def _get_outdated_path(self, path: Path) -> Path:
        return self.manifest.root / OUTDATED_DIRECTORY / self.manifest.get_name(path)

    def _delete_outdated_copy(self, path: Path) -> None:
        outdated_path = self._get_outdated_path(path)
        if self.manifest.is_unmodified(outdated_path):
            self.delete_file(outdated_path)

    def _rename_to_free_path(self, path: Path, preferred: Path) -> Path:
        numbered = (preferred.with_stem(f"{preferred.stem}-{number}") for number in count(2))
        free_paths = (name for name in chain([preferred], numbered) if name in self.deletions or not name.exists())
        self.renames[path] = next(free_paths)
        self.deletions += list_sidecars(path)
        return self.renames[path]
