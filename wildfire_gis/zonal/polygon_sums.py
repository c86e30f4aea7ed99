"""Area-weighted sums of cell values by polygon, tile by tile."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import shapely

from wildfire_gis.alignment.polygons import compute_coverage, convert_to_cell_units
from wildfire_gis.arrays import Array
from wildfire_gis.grid import Grid, Tile


@dataclass(frozen=True, eq=False)
class ZoneSummer:
    """Polygons in the cell units of one grid. They may overlap."""

    polygons: Array
    bounds: Array  # [zone, (min column, min row, max column, max row)]

    @classmethod
    def from_zones(cls, zones: gpd.GeoDataFrame | None, grid: Grid) -> Self:
        """Project `zones`, which must be valid polygons. One that cannot be projected to `grid` becomes empty."""
        polygons = np.array([], dtype=object) if zones is None else convert_to_cell_units(zones, grid)
        polygons[~np.isfinite(shapely.area(polygons))] = shapely.Polygon()
        return cls(polygons, shapely.bounds(polygons))

    @property
    def zone_count(self) -> int:
        return len(self.polygons)

    def sum_tile(self, values: Array, region_fraction: Array, tile: Tile) -> tuple[Array, Array]:
        """Return the indices of the zones whose bounds intersect `tile`, and their sums as [zone, band].

        `values` is [band, row, col], with 0 where unmapped. `region_fraction` is [row, col]. Both cover `tile`.
        """
        windows = self.find_windows(tile)
        support = self._compute_support_fractions(windows, region_fraction, tile)
        sums = np.zeros((len(windows), len(values)))
        for index, (zone_index, window) in enumerate(windows.items()):
            rows, cols = window.get_slices_in(tile)
            weights = compute_coverage(self.polygons[zone_index], window) / support[rows, cols]
            sums[index] = np.einsum("vij,ij->v", values[:, rows, cols], weights, dtype=float)
        return np.array(list(windows), dtype=int), sums

    def find_windows(self, tile: Tile) -> dict[int, Tile]:
        """Return, by zone index, the intersection of `tile` with each zone's bounding box, where there is one."""
        (top, bottom), (left, right) = tile.window
        min_cols, min_rows, max_cols, max_rows = self.bounds.T
        overlaps_tile = (min_cols < right) & (max_cols > left) & (min_rows < bottom) & (max_rows > top)
        windows = {}
        for zone_index in np.flatnonzero(overlaps_tile):
            bounding_box = Tile.from_positions(self.bounds[zone_index, 1::2], self.bounds[zone_index, ::2])
            if window := bounding_box.intersect(tile):
                windows[int(zone_index)] = window
        return windows

    def _compute_support_fractions(self, windows: Mapping[int, Tile], region_fraction: Array, tile: Tile) -> Array:
        """Return the fraction of each cell over which its amount is distributed.

        This is the fraction inside the region, so a county that covers all the land of a coastal cell receives all
        its fires. Where the zones extend beyond the region it is the fraction that they cover, so that their weights
        sum to 1.
        """
        support = np.where(region_fraction > 0, region_fraction, 1)
        is_edge = (region_fraction > 0) & (region_fraction < 1)
        edge_zones = [index for index, window in windows.items() if is_edge[window.get_slices_in(tile)].any()]
        if not edge_zones:
            return support
        union = shapely.union_all(shapely.make_valid(self.polygons[edge_zones]))
        return np.maximum(support, compute_coverage(union, tile))
