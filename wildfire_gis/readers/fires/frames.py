"""Conversion of fires to a GeoDataFrame, and restoration of their metadata after the user filters its rows."""

from dataclasses import asdict, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from wildfire_gis.readers.fires.ledger import CauseFilter, Fires, Ledger
from wildfire_gis.readers.fires.positions import reproject_table

if TYPE_CHECKING:
    import geopandas as gpd

MIN_REMOVAL_PROBABILITY = 0.01  # that random removal leaves no fire in a range of months


class FilterDescription(str):
    """`Fires.filters`, with a reference to the input of those filters.

    pandas deep-copies `attrs` in every operation and serializes it as JSON, so it cannot hold the tables directly.
    """

    fires: Fires

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def to_frame(fires: Fires) -> gpd.GeoDataFrame:
    """Convert `fires` to points, with the ledger, span and filters in `attrs`."""
    import geopandas as gpd

    points = gpd.points_from_xy(fires.table.x, fires.table.y, crs=fires.crs)
    frame = gpd.GeoDataFrame(fires.table.drop(columns=["x", "y"]), geometry=points)
    filters = FilterDescription(fires.filters)
    filters.fires = replace(fires, table=fires.table.iloc[:0].copy())
    # Plain values, since pandas saves attrs as JSON in Parquet files.
    frame.attrs = {
        "ledger": asdict(fires.ledger),
        "filters": filters,
        "span": [day.isoformat() for day in fires.span],
        "fires_by_month": {str(month): count for month, count in _count_by_month(fires.table).items()},
    }
    return frame


def restore_ledger(fires: Fires, source: object) -> Fires:
    """Restore the ledger and the span of a frame that `read_fires` returned."""
    if not isinstance(source, pd.DataFrame) or not {"ledger", "span", "fires_by_month"} <= source.attrs.keys():
        return fires
    original_ledger = Ledger(**source.attrs["ledger"])
    original_start, original_end = map(date.fromisoformat, source.attrs["span"])
    removed_count = original_ledger.kept - len(source)
    if removed_count < 0 or fires.span[0] < original_start or fires.span[1] > original_end:
        return fires  # rows were added or changed, so the frame is a new source
    user_ledger = Ledger(0, {"removed from the table after it was read": removed_count} if removed_count else {})
    ledger = original_ledger + user_ledger + replace(fires.ledger, read=0)

    # Months at either end remain observed if the removal rate of the other months explains their loss of fires, as
    # with a filter by size. Otherwise the user has excluded those months, which must not count as having no fires.
    original_counts = pd.Series(source.attrs["fires_by_month"]).rename(int)  # indexed by YYYYMM
    start, end = fires.span
    first_month = start.year * 100 + (start.month if fires.table.month.any() else 0)
    last_month = end.year * 100 + end.month
    removed_fraction = 1 - len(source) / max(original_counts.loc[first_month:last_month].sum(), len(source))

    def is_observed(months: slice) -> bool:
        return bool(removed_fraction ** original_counts.loc[months].sum() > MIN_REMOVAL_PROBABILITY)

    if is_observed(slice(None, first_month - 1)):
        start = original_start
    elif is_observed(slice(start.year * 100, first_month - 1)):
        start = max(date(start.year, 1, 1), original_start)
    if is_observed(slice(last_month + 1, None)):
        end = original_end
    elif is_observed(slice(last_month + 1, end.year * 100 + 12)):
        end = min(date(end.year, 12, 31), original_end)
    return replace(fires, span=(start, end), ledger=ledger)


def restore_filters(fires: Fires, source: object) -> Fires:
    """Restore the label and filters of a frame that `read_fires` returned, so that it aligns as its file would."""
    description = source.attrs.get("filters") if isinstance(source, pd.DataFrame) else None
    if not isinstance(source, pd.DataFrame) or not isinstance(description, FilterDescription):
        return fires
    original = description.fires
    if fires.ledger.read != original.ledger.read:
        return fires  # `restore_ledger` found rows added or changed
    if original.cause_filter and not fires.cause_filter:
        cause, unknown_cause, records = original.cause_filter
        records = reproject_table(records, original.crs, fires.crs)
        fires = replace(fires, cause_filter=CauseFilter(cause, unknown_cause, records))
    phrases = [str(description), fires.filters]
    if len(source) < original.ledger.kept:
        # The user may have removed a period or an area, which the original records would show as covered.
        phrases.append("selected rows")
    elif not fires.filters:
        fires = replace(fires, unfiltered=reproject_table(original.unfiltered, original.crs, fires.crs))
    return replace(
        fires, label=original.label, axis_advice=original.axis_advice, filters=", ".join(filter(None, phrases))
    )


def _count_by_month(table: pd.DataFrame) -> pd.Series:
    return (table.year.astype(int) * 100 + table.month).value_counts().sort_index()
