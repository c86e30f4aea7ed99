"""Recognising the outputs of release 0.1.0, which kept no ownership manifest."""

import json
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from wildfire_gis import output_layout
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.ownership.manifest import FileState

MODIFIED = FileState(-1, 0, "")  # matches no file
RELEASE_TAG = b"wildfire-gis 0.1.0"
STYLE_START = b'<qgis version="3.22.0">'  # a style that QGIS saved starts with a DOCTYPE
CSV_START = b"\xef\xbb\xbf"
PREDICTION_COLUMN = rb"[^\n]*,(probability|predicted)_"
# Fixed by that release, so not derived from the current table of maps.
LEGACY_MAP_NAMES = {
    "probability", "annual_probability", "expected_fires", "classes", "uncertainty",
    "applicability", "change", "large_fire", "burned_area",
}  # fmt: skip
# kind: {glob: a regular expression that the content matches}
SIGNATURES = {
    "predict": {"*.tif": rb'"provenance">\{&amp;quot;model&amp;quot;'},
    "features": {"*.parquet": rb"region_share"},
    "evaluate": {"*": rb'\A\{\s*"format": 1,\s*"designs": '},
    "report": {"*.html": RELEASE_TAG + rb"\. "},
    "qgis_project": {"*.qgs": rb'\A<qgis version="3.22.0" projectname="Wildfire ignition">'},
    "fire_points": {"*.gpkg": rb'<MDI key="fingerprint">'},
    "lag_points": {"*.gpkg": rb"wildfire-gis lag table"},
    "summarize": {
        "*.csv": rb"\A" + CSV_START + rb"[^\n]*mapped_km2,\w+,\w+_per_km2,share_of_total(,\w+_km2|,share_of_area)*\r\n",
        "*.gpkg": rb'CREATE TABLE "(summary|riskiest)" [^\0]*"mapped_km2" REAL',
    },
}

type LegacyFiles = Iterator[tuple[Path, FileState]]


def is_legacy_file(path: Path, kind: str) -> bool:
    """Return whether the content of `path` shows that release 0.1.0 wrote it for a job of this `kind`."""
    if kind == "fit":
        return _is_legacy_model(path)
    if path.suffix == ".tif" and not _contains_pattern(path, re.escape(RELEASE_TAG) + b"\0"):
        return False
    return any(
        path.match(glob) and _contains_pattern(path, pattern) for glob, pattern in SIGNATURES.get(kind, {}).items()
    )


def find_legacy_directory_files(directory: Path, kind: str) -> LegacyFiles:
    """Yield what release 0.1.0 wrote in `directory` for a job of this `kind`."""
    if kind == "align":
        paths = _list_stack_files(directory)
    elif kind == "predict":
        paths = [path for path in directory.glob("*.tif") if is_legacy_file(path, kind) and _has_map_name(path)]
    else:
        paths = _list_workbench_files(directory, kind)
    for path in filter(Path.is_file, paths):
        yield path, FileState.from_path(path)
        style = path.with_suffix(".qml")
        if path.suffix == ".tif" and style.is_file():
            is_default_style = style.read_bytes().startswith(STYLE_START)
            yield style, FileState.from_path(style) if is_default_style else MODIFIED


def find_legacy_project_files(root: Path) -> Iterator[tuple[str, Path, FileState]]:
    """Yield the kind, path and state of each result in an output directory of release 0.1.0."""
    layout = OutputLayout(root)
    sizes = _read_recorded_sizes(layout.stage_state)
    directories = {layout.aligned: "align", layout.maps: "predict"}
    directories |= {root / name: kind for name, kind in output_layout.WORKBENCH_KINDS.items()}
    for directory, kind in directories.items():
        for path, state in find_legacy_directory_files(directory, kind):
            yield kind, path, state
    files = {
        "fit": layout.model,
        "evaluate": layout.metrics,
        "features": layout.features,
        "report": layout.report,
        "qgis_project": layout.qgis_project,
        "fire_points": layout.fire_points,
    }
    for kind, path in files.items():
        name = path.relative_to(root).as_posix()
        # `predict --model` wrote these two without listing them in the stage state.
        is_listed = name in sizes or (kind in ("qgis_project", "fire_points") and is_legacy_file(path, kind))
        if is_listed and path.is_file():
            unmodified = is_legacy_file(path, kind) and sizes.get(name) in (None, path.stat().st_size)
            yield kind, path, FileState.from_path(path) if unmodified else MODIFIED


def find_legacy_table_files(root: Path) -> Iterator[tuple[str, Path, FileState]]:
    """Yield the kind, path and state of the model, plot and predictions that release 0.1.0 wrote for a table."""
    layout = OutputLayout(root)
    has_model = _is_legacy_model(layout.model)
    if layout.stage_state.exists() or not (has_model or root.name.endswith("-out")):
        return
    signatures = {
        layout.model: ("fit", rb"\APK" if has_model else None),
        layout.surface: ("surface", rb"Matplotlib"),
        layout.get_predictions_path(".csv"): (
            "predict_table",
            rb"\A" + CSV_START + PREDICTION_COLUMN + rb"[^,\n]*\r\n",
        ),
        layout.get_predictions_path(".parquet"): ("predict_table", rb"\APAR1"),
    }
    for path, (kind, pattern) in signatures.items():
        if pattern and _contains_pattern(path, pattern):
            yield kind, path, FileState.from_path(path)


def _read_recorded_sizes(state_file: Path) -> dict[str, int | None]:
    try:
        stages = json.loads(state_file.read_text(encoding="utf-8")).values()
        return {
            name: file_state[0] if file_state else None
            for stage in stages
            for name, file_state in stage["files"].items()
        }
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}


def _contains_pattern(path: Path, pattern: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return re.search(pattern, content) is not None
    except OSError, ValueError:  # ValueError: an empty file
        return False


def _is_legacy_model(path: Path) -> bool:
    try:
        with ZipFile(path) as archive, archive.open("manifest.json") as manifest:
            return b'"written_by": "' + RELEASE_TAG + b'"' in manifest.read(200)
    except OSError, BadZipFile, KeyError:
        return False


def _has_map_name(path: Path) -> bool:
    """Return whether release 0.1.0 used this file name. A map under any other name is a user's copy."""
    return path.stem in LEGACY_MAP_NAMES


def _list_stack_files(directory: Path) -> list[Path]:
    try:
        stack = json.loads((directory / output_layout.STACK_FILE).read_text(encoding="utf-8"))
        layer_names = [
            name for name in stack["layers"] if name.isidentifier() and f"layers/{name}.tif" in stack["files"]
        ]
        files = output_layout.list_stack_files(layer_names, has_fires="fires" in stack)
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return []
    return [directory / name for name in files] if output_layout.REGION_FILE in stack.get("files", ()) else []


def _list_workbench_files(directory: Path, kind: str) -> list[Path]:
    scores = directory / (output_layout.LEADERBOARD_FILE if kind == "compare" else "scores.csv")
    if not _contains_pattern(scores, rb"\A" + CSV_START + rb"[^\n]*\bskill\b"):
        return []
    if kind != "compare":
        return [directory / name for name in (*output_layout.CHOICE_RESULT_FILES, output_layout.CHOICE_FILE)]
    stems = [
        path.stem
        for path in directory.glob("*.zip")
        if _is_legacy_model(path) and path.with_name(f"{path.stem}-importance.png").exists()
    ]
    endings = (".zip", "-importance.png", "-confusion.png")
    return [scores, *(directory / f"{stem}{ending}" for stem in stems for ending in endings)]
