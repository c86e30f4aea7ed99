"""The ranks in a summary, and its highest-ranked rows as a short table for people to read."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from wildfire_gis.arrays import Array
from wildfire_gis.geodesy import get_metres_per_unit

MAX_SLIVER_ZONE_FRACTION = 0.05
MAX_SLIVER_MAP_FRACTION = 0.01
MAX_ROWS = 20
MAX_NAME_LENGTH = 32
# The columns that are listed if the summary has them, and their headings.
HEADINGS = {
    "rank": "Rank",
    "name": "Name",
    "start_km": "From km",
    "mapped_km2": "km² on map",
    "mapped_km": "km on map",
    "fires_per_1000_km2": "Fires/1,000 km²",
    "max_fires_per_1000_km2": "Maximum",
    "burned_ha_per_km2": "ha/km²",
    "max_burned_ha_per_km2": "Maximum",
    "density_class": "Class",
    "probability": "Probability",
    "expected_fires": "Expected",
    "burned_ha": "Expected ha",
    "observed_fires": "Observed",
    "observed_ha": "Observed ha",
    "ratio_to_normal": "Ratio to normal",
    "percent_change": "Change %",
}
TEXT_COLUMNS = ("name", "density_class")


def mask_slivers(zones: gpd.GeoDataFrame, mapped_km2: Array, map_km2: float) -> Array:
    """Return which zones overlap the map only by a small fraction of both, as a neighbouring state's counties do.

    A sliver's density says nothing about its zone, and is often extreme.
    """
    geometries = zones.geometry.to_numpy()
    nominal_km2 = shapely.area(geometries) * (get_metres_per_unit(zones.crs) / 1000) ** 2
    if zones.crs.is_geographic:
        nominal_km2 *= np.cos(np.radians(shapely.bounds(geometries)[:, 1::2].mean(axis=1)))
    return mapped_km2 < np.minimum(MAX_SLIVER_ZONE_FRACTION * nominal_km2, MAX_SLIVER_MAP_FRACTION * map_km2)


def compute_ranks(density: Array, is_excluded: Array | bool) -> pd.Series[int]:
    """Rank `density` from its highest value, 1. `is_excluded` is ignored if it would leave nothing to rank."""
    # At the map's precision, features in one cell tie instead of being ranked by rounding error.
    values = pd.Series(density.astype(np.float32))
    included_values = values.mask(np.broadcast_to(is_excluded, values.shape))
    ranked_values = included_values if included_values.notna().any() else values
    return ranked_values.rank(method="min", ascending=False).astype("Int64")


def list_top_ranked(statistics: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the first MAX_ROWS rows by rank, with the keys of HEADINGS."""
    rows = statistics.dropna(subset="rank").sort_values("rank", kind="stable").head(MAX_ROWS)
    rows = rows[[column for column in HEADINGS if column in rows]].replace({np.nan: None})
    return [{str(column): value for column, value in row.items()} for row in rows.to_dict("records")]


def format_ranking(rows: list[dict[str, Any]]) -> str:
    """Return the result of `list_top_ranked` as aligned text.

    >>> print(format_ranking([{"rank": 1, "name": "Kern", "expected_fires": 12.345}]))
    Rank  Name  Expected
       1  Kern      12.3
    """
    columns = []
    for column in rows[0]:
        cells = [HEADINGS[column], *(_format_value(row[column]) for row in rows)]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) if column in TEXT_COLUMNS else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def format_number(value: float) -> str:
    """Return `value` to three significant digits or as a whole number, without an exponent.

    >>> format_number(12345.6), format_number(0.00001234), format_number(2.0)
    ('12,346', '0.0000123', '2')
    """
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _format_value(value: str | float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value if len(value) <= MAX_NAME_LENGTH else f"{value[: MAX_NAME_LENGTH - 3]}..."
    return format_number(value)
