"""The report's table of zones, in order of rank."""

from typing import NamedTuple, Self

import geopandas as gpd

from wildfire_gis.zonal.names import get_zone_names

MAX_ROWS = 25


class ZoneRow(NamedTuple):
    zone_index: int
    rank: int
    name: str
    area_km2: float
    total: float  # fires, or hectares burnt, in an average year
    density: float  # per km²
    fraction_of_total: float
    observed_fires: float | None
    percent_change: float | None  # in a scenario


class ZoneRanking(NamedTuple):
    zones: gpd.GeoDataFrame
    rows: list[ZoneRow]  # of the highest-ranked zones
    ranked_count: int  # the zones that overlap the map

    @classmethod
    def from_summary(cls, zones: gpd.GeoDataFrame, summary: gpd.GeoDataFrame) -> Self:
        """Select the highest-ranked rows of `summary`, the result of `summarize` for `zones`."""
        names = get_zone_names(zones)
        ranked = summary.reset_index(drop=True).dropna(subset="rank").sort_values("rank", kind="stable")
        total_column = summary.attrs["quantity"]
        rows = [
            ZoneRow(
                zone_index=index,
                rank=int(row["rank"]),
                name=names[index],
                area_km2=row["mapped_km2"],
                total=row[total_column],
                density=row[total_column] / row["mapped_km2"],
                fraction_of_total=row["share_of_total"],
                observed_fires=row.get("observed_fires"),
                percent_change=row.get("percent_change"),
            )
            for index, row in ranked.head(MAX_ROWS).iterrows()
        ]
        return cls(zones, rows, len(ranked))
