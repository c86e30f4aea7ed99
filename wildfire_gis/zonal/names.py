"""Display names for the features of a vector layer."""

import re
from collections import Counter

import geopandas as gpd
import pandas as pd

REGION_NAME = "all"  # of the whole region in a table of totals, so no zone may have it
_NAME_PATTERN = re.compile(r"name|label|title", re.IGNORECASE)
_ID_PATTERN = re.compile(r"id$|code|fips|number", re.IGNORECASE)


def get_zone_names(zones: gpd.GeoDataFrame) -> list[str]:
    """Return a unique name for each feature, from its best text or identifier column, or else its position from 1.

    >>> get_zone_names(gpd.GeoDataFrame({"state": ["OR"] * 3, "NAME": ["Lake", "Lane", "Lake"]}))
    ['Lake (1)', 'Lane', 'Lake (3)']
    """
    columns = [_format_names(column) for _, column in zones.items() if _can_name_features(column)]
    # A column in which most values repeat, such as the state of each county, does not identify features.
    columns = [column for column in columns if column.nunique() > len(zones) / 2 or str(column.name).lower() == "name"]
    best_names = max(columns, key=_score_names).fillna("").tolist() if columns else [""] * len(zones)
    names = [name or str(position) for position, name in enumerate(best_names, 1)]
    while duplicates := {name for name, count in Counter([REGION_NAME, *names]).items() if count > 1}:
        names = [f"{name} ({position})" if name in duplicates else name for position, name in enumerate(names, 1)]
    return names


def _can_name_features(column: pd.Series) -> bool:
    is_identifier = column.dtype.kind in "iu" and bool(_ID_PATTERN.search(str(column.name)))
    return is_identifier or pd.api.types.infer_dtype(column.to_numpy(object)) == "string"


def _format_names(column: pd.Series) -> pd.Series[str]:
    """Return `column` as single-line text, with missing values in place of blank ones."""
    text = column.astype("string").str.replace(r"[\s\x00-\x1f\x7f]+", " ", regex=True).str.strip()
    return text.mask(text == "")


def _score_names(names: pd.Series[str]) -> tuple[bool, bool, bool, int]:
    """Return a sort key that prefers a column called "name", then one like it, then words, then distinct values."""
    column_name = str(names.name)
    has_words = names.str.contains(r"^\D+$").sum() > len(names) / 2
    return column_name.lower() == "name", bool(_NAME_PATTERN.search(column_name)), bool(has_words), names.nunique()
