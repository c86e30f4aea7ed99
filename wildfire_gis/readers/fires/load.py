"""Loading of fire records from any source into one table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyproj

from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import WGS84
from wildfire_gis.progress import log
from wildfire_gis.readers.fires.checks import check_unknown_causes, require_dates
from wildfire_gis.readers.fires.dates import ParsedDates, compute_span
from wildfire_gis.readers.fires.file import FireFile, reconcile_schemas
from wildfire_gis.readers.fires.filters import (
    apply_filters,
    cluster_detections,
    drop_duplicate_ids,
    drop_duplicate_records,
    mark_unclassified,
)
from wildfire_gis.readers.fires.frames import restore_filters, restore_ledger, to_frame
from wildfire_gis.readers.fires.ledger import COVERAGE_COLUMNS, Fires, Ledger
from wildfire_gis.readers.fires.options import FireOptions
from wildfire_gis.readers.fires.positions import reproject_table
from wildfire_gis.readers.fires.record_table import RecordTable
from wildfire_gis.readers.fires.records import FireSource, open_records
from wildfire_gis.readers.fires.schemas import GENERIC_SCHEMA
from wildfire_gis.readers.values import normalize_text

if TYPE_CHECKING:
    import geopandas as gpd

SAMPLE_RECORDS = 5_000


def read_fires(
    source: FireSource,
    *,
    min_size: str | None = None,
    cause: str | None = None,
    unknown_cause: str | None = None,
    where: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
    crs: str | int | pyproj.CRS | None = None,
    layer: str | None = None,
    size_unit: str | None = None,
    date_order: str | None = None,
    detections: bool | None = None,
    max_invalid: float | None = None,
) -> "gpd.GeoDataFrame":  # noqa: UP037 - unquoted, a late import breaks inspect.signature
    """Read fire records as points.

    The keyword parameters are the ``[fires]`` keys of the project file.

    Parameters
    ----------
    source : path, DataFrame, GeoDataFrame, or a list of them
        A path is a table, a database, a vector file, a directory, a zip or a glob.
    min_size : str, optional
        Keep fires of at least this size, such as ``"10 acres"`` or ``"4 ha"``.
    cause : {"human", "natural"}, optional
        Keep fires of this cause.
    unknown_cause : {"include", "exclude"}, optional
        Whether to keep fires of unknown cause. Required with `cause` if they are more than 5% of the fires.
    where : mapping, optional
        The allowed value or values of each named column, such as ``{"STATE": ["CA", "NV"]}``.
    columns : mapping of str to str, optional
        The column for each role that is not detected: x, y, date, year, month, day, day_of_year, time, size, cause,
        state, type or id. ``""`` disables a role.
    crs : str, int or pyproj.CRS, optional
        The CRS of the coordinates, if the source declares none or an implausible one.
    layer : str, optional
        The table, layer or sheet. By default, "Fires" or the one whose columns best match fire records.
    size_unit : {"acres", "ha", "km2"}, optional
        The unit of a size column whose name has none.
    date_order : {"month-first", "day-first", "year-first"}, optional
        The field order of dates such as 01/02/2005. By default it is inferred.
    detections : bool, optional
        Whether the records are satellite detections to cluster into fires. By default it is inferred.
    max_invalid : float, optional
        The fraction of invalid records to accept, from 0 to 1, if above the default of 5%.

    Returns
    -------
    geopandas.GeoDataFrame
        One point per fire, with year, month (0 if unknown), date, hectares, cause and, if the source has it, state.
        ``attrs["ledger"]`` counts the records that were read, filtered out and invalid. ``attrs["span"]`` is the
        first and last day that the records cover.

    Raises
    ------
    InputError
        If an option is invalid, the source is unreadable or ambiguous, too many records are invalid, or no fire
        passes the filters.

    Warns
    -----
    DataWarning
        If a file in a directory is skipped, dates are placeholders, or a column's meaning is uncertain.

    Examples
    --------
    >>> table = pd.DataFrame({"lon": [-120.5, -121.0], "lat": 38.0, "date": "2005-02-02", "acres": [100, 2]})
    >>> fires = read_fires(table, min_size="10 acres")
    >>> fires.hectares.round(2).tolist(), fires.attrs["ledger"]["filtered"]
    ([40.47], {'smaller than 10 acres': 1})
    """
    fires = load_fires(
        source,
        min_size=min_size,
        cause=cause,
        unknown_cause=unknown_cause,
        where=where,
        columns=columns,
        crs=crs,
        layer=layer,
        size_unit=size_unit,
        date_order=date_order,
        detections=detections,
        max_invalid=max_invalid,
    )
    require_dates(fires)
    check_unknown_causes(fires)
    log.info("%s", fires.ledger)
    return to_frame(fires)


def load_fires(source: Any, **options: Any) -> Fires:
    """Read fires into the form that alignment takes, with the options of `read_fires`.

    The caller applies the checks that depend on its use: see `checks`.
    """
    fire_options = FireOptions.from_mapping(options)
    with _open_files(source, fire_options) as files:
        return _load_files(files, source, fire_options)


def is_dated(source: Any, **options: Any) -> bool:
    """Return whether `source` has a column of dates or years, from its header alone."""
    with _open_files(source, FireOptions.from_mapping(options)) as files:
        return any(file.is_dated or file.schema.truncated_names for file in files)


def describe_fires(source: Any, **options: Any) -> dict[str, Any]:
    """Describe how the first file of `source` is read, and count the fires of all its files as `load_fires` does.

    "problems" holds the errors that `read_fires` would raise.
    """
    fire_options = FireOptions.from_mapping(options)
    with _open_files(source, fire_options) as files:
        file = files[0]
        if not file.has_positions:
            file.check_columns()
        cells = file.read_columns(SAMPLE_RECORDS)
        metadata: dict[str, Any] = {
            "layout": file.schema.name,
            "files": len(files),
            "columns": {role: name for role, name in file.roles.items() if role != "shape"},
            "positions": "geometry" if "shape" in file.roles else "columns",
            "size_unit": file.size_unit,
            "left_out": list(dict.fromkeys(reason for _, _, reason in file.exclusions)),
            "detections": file.schema.detections,
            "dated": file.is_dated,
            "sampled": len(cells),
            **dict.fromkeys(("crs", "dates", "time_zone", "sample_span", "span")),
            **dict.fromkeys(("records", "fires", "filtered", "invalid")),
            "problems": [],
        }
        try:
            positions = file.parse_positions(cells)
            metadata["crs"] = ":".join(positions.crs.to_authority() or [positions.crs.name])
            metadata |= _describe_dates(file.parse_dates(cells, positions))
            fires = _load_files(files, source, fire_options)
            ledger = fires.ledger
            metadata |= {"records": ledger.read, "fires": ledger.kept}
            metadata |= {"filtered": dict(ledger.filtered), "invalid": dict(ledger.invalid)}
            require_dates(fires)
            metadata["span"] = [day.isoformat() for day in fires.span]
            check_unknown_causes(fires)
        except InputError as error:
            metadata["problems"].append(str(error))
    return metadata


def _describe_dates(dates: ParsedDates) -> dict[str, Any]:
    metadata: dict[str, Any] = {"dates": dates.placeholders or dates.date_format}
    if dates.table.year.any():
        metadata["time_zone"] = "UTC, moved to local solar time" if dates.is_utc else "local"
        metadata["sample_span"] = [day.isoformat() for day in compute_span(dates.table)]
    return metadata


def _load_files(files: Sequence[FireFile], source: Any, options: FireOptions) -> Fires:
    """Load, deduplicate and filter `files`. Every entry point calls this, so that their results agree."""
    for file in files:
        file.check_columns()
    reports = [restore_ledger(file.load(), source) for file in files if not file.schema.detections]
    detections = [restore_ledger(file.load(), source) for file in files if file.schema.detections]
    date_error = _find_date_error(reports + detections)
    parts = []
    if reports:
        id_columns = {file.roles.get("id") for file in files if not file.schema.detections}
        parts.append(_merge_reports(reports, has_common_id=len(id_columns) == 1 and None not in id_columns))
    if detections:
        parts.append(cluster_detections(_concatenate_fires(detections)))
    fires = _concatenate_fires(parts)

    unfiltered = fires.table[COVERAGE_COLUMNS]
    if (is_unclassified := mark_unclassified(fires.table, options)).any():
        unfiltered = unfiltered[~is_unclassified]
    if len(fires.unfiltered):
        unfiltered = pd.concat([unfiltered, fires.unfiltered], ignore_index=True)
    fires = replace(fires, unfiltered=unfiltered, filters=options.describe_filters(), date_error=date_error)
    fires = restore_filters(apply_filters(fires, options), source)
    if fires.table.empty:
        raise InputError(f"{fires.label} has no fires left. Check the filters.\n{fires.ledger}")
    table = fires.table.drop(columns=["id", "hour", "point_index", "file_index"], errors="ignore")
    return replace(fires, table=table.reset_index(drop=True))


def _merge_reports(parts: Sequence[Fires], *, has_common_id: bool) -> Fires:
    """Concatenate files of reported fires, and count each fire once."""
    spans = sorted(part.span for part in parts)
    if has_common_id or all(earlier[1] < later[0] for earlier, later in pairwise(spans)):
        return drop_duplicate_ids(_concatenate_fires(parts))
    indexed = [replace(part, table=part.table.assign(file_index=index)) for index, part in enumerate(parts)]
    return drop_duplicate_records(drop_duplicate_ids(_concatenate_fires(indexed)))


@contextmanager
def _open_files(source: Any, options: FireOptions) -> Iterator[list[FireFile]]:
    def score_table(records: RecordTable) -> int:
        file = FireFile.from_records(records, options)
        if not file.has_positions:
            return 0
        return 1 + int(file.is_dated) + int(file.schema is not GENERIC_SCHEMA)

    with open_records(source, layer=options.layer, score_table=score_table) as tables:
        yield reconcile_schemas([FireFile.from_records(records, options) for records in tables], options)


def _find_date_error(parts: Sequence[Fires]) -> str | None:
    """Describe an undated part, or a mix of yearly and monthly parts, whose years would have no fires."""
    if errors := [part.date_error for part in parts if part.date_error]:
        return errors[0]
    labels = {bool(part.table.month.any()): part.label for part in parts if len(part.table)}
    if len(labels) > 1:
        return (
            f"{labels[False]} gives only years, but {labels[True]} gives months. Use one or the other, or read "
            'both by year with fires.columns = { year = "..." }.'
        )
    return None


def _concatenate_fires(parts: Sequence[Fires]) -> Fires:
    """Concatenate `parts` in their common CRS, or in WGS 84 if they differ."""
    if len(parts) == 1:
        return parts[0]
    crs = parts[0].crs if all(part.crs == parts[0].crs for part in parts) else WGS84
    tables = [reproject_table(part.table, part.crs, crs) for part in parts]
    unfiltered = pd.concat([reproject_table(part.unfiltered, part.crs, crs) for part in parts], ignore_index=True)
    if len({table.id.dtype for table in tables if "id" in table}) > 1:
        tables = [table.assign(id=normalize_text(table.id)) if "id" in table else table for table in tables]
    table = pd.concat(tables, ignore_index=True)
    if "state" in table:
        table["state"] = table.state.astype("category")
    span = min(part.span[0] for part in parts), max(part.span[1] for part in parts)
    ledger = sum((part.ledger for part in parts), Ledger(0))
    combined = Fires(
        f"{parts[0].label} (with the other files)",
        table,
        crs,
        span,
        ledger,
        unfiltered,
        axis_advice=parts[0].axis_advice,
    )
    return combined.drop_records(np.isnan(table.x), "no valid position", "invalid")
