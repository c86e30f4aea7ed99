"""The result tables of `summarize`, for polygons, lines, points and the highest-density area."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.features import shapes

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.map_specs import DENSITY_CLASS_COLOURS
from wildfire_gis.mapping.density_classes import classify_density
from wildfire_gis.zonal.lines import Polylines
from wildfire_gis.zonal.months import format_months
from wildfire_gis.zonal.names import get_zone_names
from wildfire_gis.zonal.polygon_sums import ZoneSummer
from wildfire_gis.zonal.ranking import compute_ranks, format_number, list_top_ranked, mask_slivers
from wildfire_gis.zonal.record import sum_observed_by_zone
from wildfire_gis.zonal.sampling import sample_cells
from wildfire_gis.zonal.seasonal_map import SeasonalMap
from wildfire_gis.zonal.statistics import ZonalStatistics

GEOPACKAGE_RESERVED_COLUMNS = ("fid", "geom")
CLASS_PREFIXES = tuple(label.lower().replace(" ", "_") for label in DENSITY_CLASS_COLOURS)

type Columns = dict[str, Any]


@dataclass(frozen=True)
class TableBuilder:
    """A map and its statistics, from which the tables of one summary are built."""

    seasonal_map: SeasonalMap
    statistics: ZonalStatistics
    include_top: bool

    @property
    def bands(self) -> Array:
        return self.seasonal_map.select_bands(self.statistics.band_has_data)

    @property
    def class_breaks(self) -> Array | None:
        return self.seasonal_map.compute_class_breaks(self.statistics.band_has_data)

    @property
    def unit(self) -> str:
        """The suffix of the columns that hold an amount."""
        return "fires" if self.seasonal_map.is_fire_count else "ha"

    def build_zone_table(self, zones: gpd.GeoDataFrame, record: Stack | None) -> gpd.GeoDataFrame:
        """Return the polygons `zones` with a column for each statistic. `record` holds the observed fires."""
        sums = self.statistics.zone_sums
        total_column, density_column = self.seasonal_map.column_names
        # The amount of a zone outside the map is unknown, not zero.
        is_mapped = sums.area > 0
        amount = np.where(is_mapped, sums.amount, np.nan)
        columns: Columns = {
            "mapped_km2": sums.area,
            total_column: amount,
            density_column: _divide(amount, sums.area),
            "share_of_total": amount / self.statistics.map_sums.amount,
        }
        if self.class_breaks is not None:
            columns |= {f"{prefix}_km2": area for prefix, area in zip(CLASS_PREFIXES, sums.class_areas, strict=True)}
        if self.include_top:
            columns["riskiest_km2"] = sums.top_area
        if record is not None:
            summer = ZoneSummer.from_zones(zones, self.seasonal_map.grid)
            months = self.seasonal_map.get_calendar_months(self.bands)
            observed = sum_observed_by_zone(record, summer, months, as_hectares=not self.seasonal_map.is_fire_count)
            columns[f"observed_{self.unit}"] = np.where(is_mapped, observed, np.nan)
        columns |= self._build_comparison_columns(amount, np.where(is_mapped, sums.reference, np.nan), self.unit)
        is_sliver = mask_slivers(zones, sums.area, float(self.statistics.map_sums.area))
        return self._join_columns(zones, columns, get_zone_names(zones), is_unranked=is_sliver)

    def build_point_table(self, points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Return `points` with the values of the cell that contains each. A multipoint gives one row per point."""
        points = points.explode(ignore_index=True)[points.columns]
        x, y = points.geometry.x.to_numpy(), points.geometry.y.to_numpy()
        values = sample_cells(self.seasonal_map, self.seasonal_map.grid.locate_points(x, y, points.crs))
        total_column, density_column = self.seasonal_map.column_names
        columns: Columns = {
            "cell_km2": values.cell_area,
            total_column: values.amount,
            density_column: values.amount / values.cell_area,
        }
        if not np.isnan(values.probability).all():
            columns["probability"] = values.probability
        columns |= self._build_comparison_columns(values.amount, values.reference, self.unit)
        return self._join_columns(points, columns, get_zone_names(points))

    def build_line_table(self, lines: gpd.GeoDataFrame, segment_km: float | None) -> gpd.GeoDataFrame:
        """Return `lines`, or their segments of `segment_km`, with length-weighted statistics."""
        names = get_zone_names(lines)
        polylines = Polylines.from_features(lines)
        columns = self._measure_lines(polylines, len(lines))
        if segment_km is None:
            return self._join_columns(lines, columns, names)
        # A line outside the map is not cut, so that a national network does not add millions of blank rows.
        feature_indices, geometries, start_km = polylines.cut_into_segments(segment_km, columns["mapped_km"] > 0)
        segments = lines.take(feature_indices).reset_index(drop=True).set_geometry(geometries, crs=lines.crs)
        columns = self._measure_lines(Polylines.from_features(segments), len(segments))
        segment_names = [names[index] for index in feature_indices]
        return self._join_columns(segments, {"start_km": start_km.round(6), **columns}, segment_names)

    def build_top_table(self) -> gpd.GeoDataFrame:
        """Return one row with the multipolygon of the highest-density cells, and its statistics."""
        mask = self.statistics.top_mask
        grid = self.seasonal_map.grid
        components = shapes(mask.view(np.uint8), mask=mask, transform=grid.transform)
        outline = shapely.MultiPolygon([shapely.geometry.shape(geometry) for geometry, _ in components])
        total_column, density_column = self.seasonal_map.column_names
        sums = self.statistics.map_sums
        row = {
            "mapped_km2": sums.top_area,
            total_column: sums.top_amount,
            density_column: sums.top_amount / sums.top_area,
            "share_of_total": sums.top_amount / sums.amount,
            "share_of_area": sums.top_area / sums.area,
            **self._build_context_columns(),
        }
        return gpd.GeoDataFrame([row], geometry=[outline], crs=grid.crs)

    def build_map_totals(self) -> dict[str, Any]:
        """Return the totals of the whole map, for the result's `attrs`."""
        sums = self.statistics.map_sums
        totals: dict[str, Any] = {
            "map": str(self.seasonal_map.path),
            "quantity": self.seasonal_map.column_names[0],
            "months": self.seasonal_map.get_band_names(self.bands),
            "area_km2": float(sums.area),
            "total": float(sums.amount),
            "notes": self.seasonal_map.list_notes(self.bands),
        }
        if self.class_breaks is not None:
            totals["class_breaks"] = self.class_breaks.tolist()
        if self.seasonal_map.comparison_path:
            totals["normal_total" if self.seasonal_map.is_outlook else "baseline_total"] = float(sums.reference)
        if self.include_top:
            totals["top_share_of_area"] = float(sums.top_area / sums.area)
            totals["top_share_of_total"] = float(sums.top_amount / sums.amount)
        return totals

    def _measure_lines(self, polylines: Polylines, feature_count: int) -> Columns:
        pieces = polylines.cut_at_cells(self.seasonal_map.grid)
        values = sample_cells(self.seasonal_map, pieces.cells)
        density = values.amount / values.cell_area

        def integrate(piece_values: Array | float) -> Array:
            weights = np.nan_to_num(piece_values * pieces.lengths)
            return np.bincount(pieces.feature_indices, weights, minlength=feature_count).astype(float)

        mapped_km = integrate(~np.isnan(density))
        mean_density = _divide(integrate(density), mapped_km)
        max_density = np.full(feature_count, np.nan)
        np.fmax.at(max_density, pieces.feature_indices, density)
        density_column = self.seasonal_map.column_names[1]
        columns: Columns = {
            "length_km": integrate(1.0),
            "mapped_km": mapped_km,
            density_column: mean_density,
            f"max_{density_column}": max_density,
        }
        if self.seasonal_map.is_fire_count:
            columns["max_fires_per_1000_km2"] = 1000 * max_density
        if self.class_breaks is not None:
            for code, prefix in enumerate(CLASS_PREFIXES, 1):
                columns[f"{prefix}_km"] = integrate(values.class_code == code)
        reference = _divide(integrate(values.reference / values.cell_area), mapped_km)
        return columns | self._build_comparison_columns(mean_density, reference, f"{self.unit}_per_km2")

    def _build_comparison_columns(self, amount: Array, reference: Array, unit: str) -> Columns:
        """Return the columns that compare an outlook with an average year, or a scenario with its baseline."""
        if self.seasonal_map.comparison_path is None:
            return {}
        ratio = _divide(amount, reference)
        if self.seasonal_map.is_outlook:
            return {f"normal_{unit}": reference, "ratio_to_normal": ratio}
        return {
            f"baseline_{unit}": reference,
            f"change_{unit}": amount - reference,
            "percent_change": 100 * (ratio - 1),
        }

    def _build_context_columns(self) -> Columns:
        """Return the text that a row needs to be understood apart from the map."""
        columns = {"months": format_months(self.seasonal_map.get_band_names(self.bands))}
        if notes := self.seasonal_map.list_notes(self.bands):
            columns["map_notes"] = " ".join(notes)
        return columns

    def _join_columns(
        self, features: gpd.GeoDataFrame, statistics: Columns, names: list[str], *, is_unranked: Array | bool = False
    ) -> gpd.GeoDataFrame:
        """Return `features` with `statistics`, and the rank, class and context that every kind of feature has.

        `attrs["ranking"]` lists the highest-ranked rows by their `names`.
        """
        density = statistics[self.seasonal_map.column_names[1]]
        columns = {**statistics, "rank": compute_ranks(density, is_unranked).array}
        if self.seasonal_map.is_fire_count:
            columns["fires_per_1000_km2"] = 1000 * density
        if (breaks := self.class_breaks) is not None:
            labels = np.array([None, *DENSITY_CLASS_COLOURS])[classify_density(density, np.ones(1), breaks)]
            columns["density_class"] = np.where(np.isnan(density), np.array(None), labels)
            columns["class_breaks"] = "; ".join(map(format_number, breaks))
        columns |= self._build_context_columns()
        table = _rename_conflicting_columns(features, columns).assign(**columns)
        table.attrs = {"ranking": list_top_ranked(pd.DataFrame({**columns, "name": names}))}
        return table


def _divide(numerator: Array, denominator: Array) -> Array:
    """Return the quotient, or NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _rename_conflicting_columns(zones: gpd.GeoDataFrame, new_columns: Collection[str]) -> gpd.GeoDataFrame:
    """Prefix "zone_" to each column whose name is in use. GeoPackage column names are case-insensitive."""
    used_names = {*new_columns, *GEOPACKAGE_RESERVED_COLUMNS}
    new_names = {}
    for name in zones.columns.drop(zones.geometry.name):
        unique_name = str(name)
        while unique_name.lower() in used_names:
            unique_name = f"zone_{unique_name}"
        used_names.add(unique_name.lower())
        new_names[name] = unique_name
    return zones.rename(columns=new_names)
