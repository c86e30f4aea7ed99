"""Filters that apply to the concatenated files: duplicates, size and cause."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.detections import convert_to_sphere, find_first_detections
from wildfire_gis.readers.fires.ledger import COVERAGE_COLUMNS, CauseFilter, Fires
from wildfire_gis.readers.fires.options import FireOptions
from wildfire_gis.readers.fires.positions import Positions
from wildfire_gis.readers.fires.sizes import parse_size
from wildfire_gis.readers.values import normalize_text

# Agencies reuse ids in other years and districts, so a duplicate must also be this close.
MAX_DUPLICATE_DAYS = 3
MAX_DUPLICATE_KM = 25
MAX_NUMERIC_ID_KM = 0.1  # an id that is a number may be a row number, or have been rounded on saving
MIN_UNDATED_COPIES = 5


def drop_duplicate_ids(fires: Fires) -> Fires:
    """Keep the largest of the records that have the same id and are close in space and time."""
    table = fires.table
    if "id" not in table:
        return fires
    candidates = table[table.id.duplicated(keep=False) & table.id.notna()]
    ids = normalize_text(candidates.id)
    max_distance = np.where(ids.str.fullmatch(r"[-+\d.,eE]+"), MAX_NUMERIC_ID_KM, MAX_DUPLICATE_KM)
    keys = ids
    if "point_index" in candidates:  # the points of one multi-point have the same id, but are separate fires
        keys = ids + "/" + candidates.point_index.fillna(0).astype(int).astype(str)
    candidates = candidates.assign(
        id=pd.factorize(keys)[0], day=_compute_day_numbers(candidates), max_distance=max_distance
    )
    candidates = candidates[~ids.isin(["", "0"])]
    if candidates.empty:
        return fires
    candidates = candidates.sort_values(["id", "day", "x"])
    distances = np.linalg.norm(np.diff(_compute_sphere_points(fires, candidates), axis=0), axis=1)
    is_near = distances <= candidates.max_distance.to_numpy()[1:]
    matches_previous = is_near & (np.diff(candidates.id) == 0) & (np.diff(candidates.day) <= MAX_DUPLICATE_DAYS)
    candidates = candidates.assign(fire_index=np.cumsum([True, *~matches_previous]))
    candidates = candidates.sort_values("hectares", ascending=False, kind="stable")
    duplicates = candidates.index[candidates.fire_index.duplicated()]
    return fires.drop_records(table.index.isin(duplicates), "a repeat of a fire with the same id")


def drop_duplicate_records(fires: Fires) -> Fires:
    """Drop records that equal one of an earlier file in position, date, size and cause. Needs `file_index`."""
    table = fires.table
    decimals = 4 if fires.crs.is_geographic else -1  # about 10 m
    compared = table[[*COVERAGE_COLUMNS, "hectares", "cause"]].round({"x": decimals, "y": decimals, "hectares": 2})
    keys = pd.util.hash_pandas_object(compared, index=False)
    keys = keys[keys.duplicated(keep=False)]
    # Equal records within one file are separate fires, so the nth of a file matches only the nth of another.
    ranks = keys.groupby([table.file_index[keys.index], keys]).cumcount()
    is_copy = pd.DataFrame({"key": keys, "rank": ranks}).duplicated().reindex(table.index, fill_value=False)
    # Without a day, records may be equal by coincidence, so most of that year's records must be copies.
    by_year = is_copy.groupby([table.file_index, table.year])
    is_copy &= table.date.notna() | ((by_year.transform("mean") > 0.5) & (is_copy.sum() >= MIN_UNDATED_COPIES))
    return fires.drop_records(is_copy, "a copy of a record in another file")


def mark_unclassified(table: pd.DataFrame, options: FireOptions) -> Array:
    """Return a mask of the records that the filters drop because their size or cause is missing."""
    is_unclassified = np.zeros(len(table), dtype=bool)
    if options.min_size:
        is_unclassified |= table.hectares.isna().to_numpy()
    if options.excludes_unknown_cause:
        is_unclassified |= (table.cause == "unknown").to_numpy()
    return is_unclassified


def cluster_detections(fires: Fires) -> Fires:
    """Keep the first detection of each fire."""
    table = fires.table
    is_first = find_first_detections(
        _compute_sphere_points(fires, table), _compute_day_numbers(table), table.hour.to_numpy(float)
    )
    return fires.drop_records(~is_first, "a further detection of a fire already counted")


def apply_filters(fires: Fires, options: FireOptions) -> Fires:
    """Apply `min_size`, `cause` and `unknown_cause`."""
    if options.min_size:
        has_no_size = fires.table.hectares.isna()
        if has_no_size.mean() > 0.5:
            raise InputError(
                f"{fires.label}: {has_no_size.mean():.0%} of the fires have no number for their size, and "
                "fires.min_size needs one. Name another column in fires.columns, or remove fires.min_size."
            )
        fires = fires.drop_records(has_no_size, "no size")
        # The tolerance keeps a fire of exactly min_size despite rounding in the unit conversion.
        min_hectares = parse_size(options.min_size, "fires.min_size") * (1 - 1e-7)
        fires = fires.drop_records(fires.table.hectares < min_hectares, f"smaller than {options.min_size}")
    unknown = fires.table.cause == "unknown"
    if options.cause or options.unknown_cause == "exclude":
        records = fires.table[COVERAGE_COLUMNS].assign(unknown=unknown)
        fires = replace(fires, cause_filter=CauseFilter(options.cause, options.unknown_cause, records))
    if options.excludes_unknown_cause:
        fires = fires.drop_records(unknown, "no known cause")
    if options.cause:
        fires = fires.drop_records(
            ~fires.table.cause.isin([options.cause, "unknown"]), f"the cause is not {options.cause}"
        )
    return fires


def _compute_sphere_points(fires: Fires, table: pd.DataFrame) -> Array:
    return convert_to_sphere(*Positions(table.x.to_numpy(), table.y.to_numpy(), fires.crs).to_degrees())


def _compute_day_numbers(table: pd.DataFrame) -> Array:
    """Return days since 1970. A record without a day gets the first day of its month or year."""
    months = ((table.year - 1970) * 12 + (table.month - 1).clip(lower=0)).to_numpy(int).astype("datetime64[M]")
    return np.where(table.date.isna(), months, table.date.to_numpy()).astype("datetime64[D]").astype(int)
