"""Selection of the tables of fire records in files, directories, zips and frames."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from wildfire_gis.errors import InputError, suggest_name, warn_about_data
from wildfire_gis.files import PathLike, expand_paths
from wildfire_gis.readers.discovery import open_local_files
from wildfire_gis.readers.fires.ogr import list_vector_layers
from wildfire_gis.readers.fires.record_table import RecordTable, translate_errors
from wildfire_gis.readers.fires.schemas import match_columns, normalize_name
from wildfire_gis.readers.fires.sqlite import list_sqlite_tables
from wildfire_gis.readers.tables import (
    EXCEL_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    UNSUPPORTED_SUFFIXES,
    ParquetFile,
    TableFile,
    is_vector_file,
    open_table,
    read_columns,
    read_sheets,
)

MAX_UNZIPPED_BYTES = 10 * 2**30
DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
OGR_SUFFIXES = (".gpkg", ".gdb", ".shp", ".geojson", ".fgb", ".gml", ".kml", ".kmz", ".tab")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".gz")
SIDECAR_SUFFIXES = (".dbf", ".shx", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".qml", ".xml")
READABLE_SUFFIXES = (
    *DATABASE_SUFFIXES,
    *OGR_SUFFIXES,
    *TEXT_SUFFIXES,
    *EXCEL_SUFFIXES,
    *PARQUET_SUFFIXES,
    *JSON_SUFFIXES,
)
# Files that publishers ship beside the fires. They are read only if no other file holds fires.
_ANCILLARY_PATTERN = re.compile(
    r"(readme|licen[cs]e|metadata|descriptions|dictionary|codebook).*\.(txt|csv|json|xlsx)$"
    r"|(stats|statistics|summary).*\.xls[xm]$",
    re.IGNORECASE,
)


type FireSource = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]
# Scores a table's columns: 0 without positions, 1 with them, and 1 more each for dates and for a known schema.
type TableScorer = Callable[[RecordTable], int]


@contextmanager
def open_records(source: Any, *, layer: str | None, score_table: TableScorer) -> Iterator[list[RecordTable]]:
    """Yield the tables in `source`. Files extracted from zips exist until the block exits."""
    with ExitStack() as cleanup:
        tables: list[RecordTable] = []
        paths: list[Any] = []
        for item in source if isinstance(source, list | tuple) else [source]:
            if isinstance(item, pd.DataFrame):
                tables.append(_wrap_frame(item))
            elif isinstance(item, str | os.PathLike):
                paths.append(item)
            else:
                raise InputError(f"Fires must be a path or a DataFrame, not a {type(item).__name__}.")
        files = expand_paths(paths) if paths or not tables else []
        for path in files:
            suffix = path.suffix.lower()
            if suffix == ".zip" or (path.is_dir() and suffix != ".gdb"):
                tables += _select_tables(_list_members(path, cleanup), path, layer, score_table)
            elif not _is_sidecar(path, files):
                tables.append(_open_file(path, str(path), layer, score_table))
        yield tables


def _is_sidecar(path: Path, files: Collection[Path]) -> bool:
    """Return whether `path` is an auxiliary file of another of `files`, such as the .dbf of a shapefile."""
    return path.suffix.lower() in SIDECAR_SUFFIXES and (
        path.with_suffix(".shp") in files or path.with_suffix("") in files
    )


def _wrap_frame(frame: pd.DataFrame) -> RecordTable:
    geometry = getattr(frame, "active_geometry_name", None)
    if geometry not in frame.columns:
        geometry = None
    crs = None if geometry is None else frame.crs
    frame = pd.DataFrame(frame).rename(columns=str)
    frame = frame.loc[:, ~frame.columns.duplicated()]
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame)
    frame.attrs = {}

    def read(columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None) -> pd.DataFrame:
        return frame[list(columns)].iloc[:max_rows]

    names = [str(name) for name in frame]
    return RecordTable("The table of fires", names, read, geometry or _find_geometry_column(names), crs)


def _find_geometry_column(names: Sequence[str]) -> str | None:
    return next(iter(match_columns(["geometry|wkt"], names)), None)


def _open_file(path: Path, label: str, layer: str | None, score_table: TableScorer) -> RecordTable:
    suffix = path.suffix.lower()
    if suffix in DATABASE_SUFFIXES:
        with translate_errors(label):
            tables = list_sqlite_tables(path, label)
        # GDAL is needed only where the positions are SpatiaLite geometries.
        if "geometry_columns" not in tables or any(map(score_table, tables.values())):
            return _select_layer(tables, label, layer, score_table)
    if suffix in (*OGR_SUFFIXES, *DATABASE_SUFFIXES) or (suffix == ".json" and is_vector_file(path)):
        return _select_layer(list_vector_layers(path, label), label, layer, score_table)
    if suffix in EXCEL_SUFFIXES:
        sheets = {name: _wrap_table(sheet, label) for name, sheet in read_sheets(path).items()}
        return _select_layer(sheets, label, layer, score_table)
    return _wrap_table(open_table(path), label)


def _wrap_table(table: TableFile, label: str) -> RecordTable:
    path = table.path
    geometry = _find_geometry_column(table.names)
    crs = None
    schema_metadata = parquet.read_schema(path).metadata if isinstance(table, ParquetFile) else None
    if schema_metadata and schema_metadata.get(b"geo"):
        geo_metadata = json.loads(schema_metadata[b"geo"])
        geometry = geo_metadata["primary_column"]
        crs = geo_metadata["columns"][geometry].get("crs", "EPSG:4326")
    return RecordTable(label, table.names, partial(read_columns, table), geometry, crs, table.decimal, path.name)


def _select_layer(
    tables: dict[str, RecordTable], label: str, layer: str | None, score_table: TableScorer
) -> RecordTable:
    """Return the table named `layer` (by default, "fires"), or else the one with the highest score."""
    by_lower_name = {name.lower(): table for name, table in tables.items()}
    if not tables:
        raise InputError(f"{label} holds no tables. Check that it is the right file, and that it is complete.")
    if (layer or "fires").lower() in by_lower_name:
        return by_lower_name[(layer or "fires").lower()]
    max_score = max(map(score_table, tables.values()))
    if not max_score:
        return max(tables.values(), key=lambda table: len(table.names))  # refused or skipped by the caller
    if layer:
        raise InputError(f"{label} has no layer {layer!r}, which fires.layer names. {suggest_name(layer, tables)}")
    best_names = [name for name, table in tables.items() if score_table(table) == max_score]
    if len(best_names) > 1:
        raise InputError(
            f"{label} has several layers: {', '.join(best_names)}. Name the one with the fires in fires.layer."
        )
    return tables[best_names[0]]


def _list_members(path: Path, cleanup: ExitStack) -> dict[Path, str]:
    """Map each readable file in a directory or zip to its label. Extracted files last until `cleanup` closes."""
    suffixes = {*READABLE_SUFFIXES, *UNSUPPORTED_SUFFIXES}
    members = open_local_files(path, suffixes, is_relevant=_is_relevant_member, max_bytes=MAX_UNZIPPED_BYTES)
    labels = {}
    for member, label in cleanup.enter_context(members).items():
        if member.suffix.lower() in UNSUPPORTED_SUFFIXES:
            warn_about_data(f"{label} is left out: {member.suffix.lower()} files cannot be read.")
        else:
            labels[member] = label
    return labels


def _is_relevant_member(name: str) -> bool:
    """Return whether the zip member `name` may contain fires, so that a nested zip is worth extracting."""
    name = name.lower()
    return not _ANCILLARY_PATTERN.search(name) and (name.endswith(READABLE_SUFFIXES) or ".gdb/" in name)


def _select_tables(
    labels: dict[Path, str], source_path: Path, layer: str | None, score_table: TableScorer
) -> list[RecordTable]:
    """Open the files of a directory or zip that hold fires, without its notes, look-up tables and outlines."""
    if not labels:
        raise InputError(
            f"{source_path} holds no table or vector file that can be read. Use CSV, SQLite or GeoPackage."
        )
    ancillary = [path for path in labels if _ANCILLARY_PATTERN.search(path.name)]
    tables = [_open_file(path, label, layer, score_table) for path, label in labels.items() if path not in ancillary]
    if not any(map(score_table, tables)):
        tables += [_open_file(path, labels[path], layer, score_table) for path in ancillary if path.stat().st_size]
    scores = [score_table(table) for table in tables]
    if not any(scores):
        return tables[:1] or [_open_file(ancillary[0], labels[ancillary[0]], layer, score_table)]
    min_score = min(max(scores), 2)
    fire_columns = {
        normalize_name(name)
        for table, score in zip(tables, scores, strict=True)
        if score >= min_score
        for name in table.names
    }
    selected = []
    for table, score in zip(tables, scores, strict=True):
        # A file of fires with a renamed column is selected, so that it is refused and not silently lost.
        common_count = len(fire_columns & {normalize_name(name) for name in table.names})
        if score >= min_score or common_count >= max(len(fire_columns) / 2, 2):
            selected.append(table)
        else:
            warn_about_data(f"{table.label} is left out: it has no {'dates' if score else 'positions'}.")
    return selected
