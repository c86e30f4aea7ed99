"""The ownership manifest: which job wrote each file of a directory, from which inputs, with what content."""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from wildfire_gis.output_layout import OWNERSHIP_FILE

SQLITE_HEADER_BYTES = 100
MAX_OUTPUT_DEPTH = 3  # aligned/layers/NAME.tif


@dataclass(frozen=True)
class FileState:
    """The content of a file. `mtime_ns` only saves hashing, so a copy has the same state."""

    size: int
    mtime_ns: int
    digest: str

    @classmethod
    def from_path(cls, path: Path) -> Self:
        status = path.stat()
        with path.open("rb") as file:
            if path.suffix.lower() == ".gpkg":  # QGIS changes the journal mode in the header when it opens one
                file.seek(SQLITE_HEADER_BYTES)
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        return cls(status.st_size, status.st_mtime_ns, digest)

    def matches(self, path: Path) -> bool:
        journal = Path(f"{path}-wal")
        if not path.is_file() or (journal.exists() and journal.stat().st_size):
            return False
        status = path.stat()
        if status.st_size != self.size:
            return False
        return status.st_mtime_ns == self.mtime_ns or self.from_path(path).digest == self.digest


@dataclass(frozen=True)
class PathReference:
    """A path that is found again whether the manifest moved with it or without it."""

    absolute: str
    relative: str

    @classmethod
    def from_path(cls, path: Path, root: Path) -> Self:
        path = path.resolve()
        same_drive = path.drive == root.drive
        return cls(path.as_posix(), Path(os.path.relpath(path, root) if same_drive else path).as_posix())

    def find_paths(self, root: Path) -> list[Path]:
        return [path for path in (root / self.relative, Path(self.absolute)) if path.exists()]

    def resolve(self, root: Path) -> Path:
        return next(iter(self.find_paths(root)), Path(self.absolute)).resolve()

    def refers_to(self, path: Path, root: Path) -> bool:
        if existing := self.find_paths(root):
            return path.exists() and any(path.samefile(candidate) for candidate in existing)
        return path.name == Path(self.absolute).name  # the file has moved


@dataclass(eq=False)
class JobRecord:
    """The files that one job wrote. `source` is its project file or table; a Python call has none."""

    kind: str
    source: PathReference | None = None
    inputs: list[PathReference] = field(default_factory=list)
    files: dict[str, FileState] = field(default_factory=dict)


@dataclass
class Manifest:
    root: Path
    records: list[JobRecord]
    created: float = field(default_factory=time.time)  # release 0.1.0 cannot have written a later file

    @classmethod
    def load(cls, root: Path) -> Self:
        """Read the manifest in `root`. A missing or damaged one owns nothing."""
        try:
            content = json.loads((root / OWNERSHIP_FILE).read_text(encoding="utf-8"))
            records = [
                JobRecord(
                    entry["kind"],
                    entry["source"] and PathReference(**entry["source"]),
                    [PathReference(**reference) for reference in entry["inputs"]],
                    {name: FileState(**state) for name, state in entry["files"].items() if _is_contained_path(name)},
                )
                for entry in content["jobs"]
            ]
            return cls(root, records, float(content["created"]))
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return cls(root, [])

    @classmethod
    def find(cls, directory: Path) -> Self:
        """Return the nearest manifest that lists files under `directory`, or else an empty one there."""
        for root in [directory, *directory.parents][:MAX_OUTPUT_DEPTH]:
            manifest = cls.load(root)
            if any((root / name).is_relative_to(directory) for record in manifest.records for name in record.files):
                return manifest
        return cls(directory, [])

    def get_name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def find_record(self, path: Path) -> JobRecord | None:
        name = self.get_name(path)
        return next((record for record in self.records if name in record.files), None)

    def is_unmodified(self, path: Path) -> bool:
        record = self.find_record(path)
        return record is not None and record.files[self.get_name(path)].matches(path)

    def pop_state(self, path: Path) -> FileState | None:
        record = self.find_record(path)
        return record.files.pop(self.get_name(path)) if record else None

    def serialize(self) -> str:
        jobs = [asdict(record) for record in self.records if record.files]
        return json.dumps({"format": 1, "created": self.created, "jobs": jobs}, indent=1) + "\n"


def find_recorded_inputs(path: Path) -> list[Path]:
    """Return the files that `path` was made from, if wildfire-gis wrote it."""
    manifest = Manifest.find(path.parent)
    record = manifest.find_record(path)
    if record is None:
        return []
    return [input_path for reference in record.inputs for input_path in reference.find_paths(manifest.root)]


def _is_contained_path(name: str) -> bool:
    # Listed files get moved and deleted, and an output directory may come from someone else.
    return not Path(name).anchor and ".." not in Path(name).parts
