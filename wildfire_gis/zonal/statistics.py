"""Area-weighted sums of a map by zone, and the selection of its highest-density cells."""

from functools import partial
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.executor import get_execution, run_tasks
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.map_specs import DENSITY_CLASS_COLOURS
from wildfire_gis.mapping.density_classes import classify_density
from wildfire_gis.zonal.polygon_sums import ZoneSummer
from wildfire_gis.zonal.seasonal_map import SeasonalMap, SeasonalTile

DEFAULT_TILE_SIZE = 512
# Positive float32 values sort as their bit patterns do. Dropping the low 13 bits bins densities within 0.1%.
RANK_SHIFT_BITS = 13
RANK_COUNT = 2 ** (31 - RANK_SHIFT_BITS)
CLASS_COUNT = len(DENSITY_CLASS_COLOURS)
SUM_COUNT = 5 + CLASS_COUNT  # the fields of Sums, with one value per class


class Sums(NamedTuple):
    """The sums of each zone, or of the whole map. Areas are in km², and amounts are fires or hectares burnt."""

    area: Array
    amount: Array
    reference: Array  # the normal or baseline amount
    top_area: Array  # of the highest-density cells
    top_amount: Array
    class_areas: Array  # indexed first by class

    @classmethod
    def from_array(cls, sums: Array) -> Self:
        """Split an array whose first axis has the length SUM_COUNT."""
        return cls(sums[0], sums[1], sums[2], sums[3], sums[4], sums[5:])


class ZonalStatistics(NamedTuple):
    zone_sums: Sums
    map_sums: Sums
    top_mask: Array  # [row, col]: True for the highest-density cells
    band_has_data: Array


class _TileSums(NamedTuple):
    zone_indices: Array  # the zones whose bounds intersect the tile
    zone_sums: Array  # [len(zone_indices), SUM_COUNT]
    map_sums: Array  # [SUM_COUNT]
    top_mask: Array
    band_has_data: Array


def compute_zonal_statistics(
    seasonal_map: SeasonalMap, zones: gpd.GeoDataFrame | None, top_fraction: float | None
) -> ZonalStatistics:
    """Sum `seasonal_map` over each of `zones`, and over the `top_fraction` of its area with the highest density."""
    grid = seasonal_map.grid
    summer = ZoneSummer.from_zones(zones, grid)
    tiles = list_map_tiles(grid)
    min_top_rank = _find_min_top_rank(seasonal_map, tiles, top_fraction) if top_fraction else RANK_COUNT

    zone_sums = np.zeros((summer.zone_count, SUM_COUNT))
    map_sums = np.zeros(SUM_COUNT)
    top_mask = np.zeros(grid.shape, dtype=bool)
    band_has_data = np.zeros(len(seasonal_map.metadata.bands), dtype=bool)
    sum_tile = partial(_sum_tile, seasonal_map, summer, min_top_rank)
    for tile, tile_sums in zip(tiles, run_tasks(sum_tile, tiles, "Summarizing"), strict=True):
        if tile_sums is None:
            continue
        zone_sums[tile_sums.zone_indices] += tile_sums.zone_sums
        map_sums += tile_sums.map_sums
        band_has_data |= tile_sums.band_has_data
        if top_fraction:
            top_mask[tile.slices] = tile_sums.top_mask
    return ZonalStatistics(Sums.from_array(zone_sums.T), Sums.from_array(map_sums), top_mask, band_has_data)


def _compute_density_ranks(cells: SeasonalTile) -> Array:
    """Return integers that increase with the density."""
    return cells.density.astype(np.float32).view(np.int32) >> RANK_SHIFT_BITS


def _sum_area_by_rank(seasonal_map: SeasonalMap, tile: Tile) -> Array:
    cells = seasonal_map.read(tile)
    if cells is None:
        return np.zeros(RANK_COUNT)
    return np.bincount(_compute_density_ranks(cells).ravel(), cells.mapped_area.ravel(), minlength=RANK_COUNT)


def _find_min_top_rank(seasonal_map: SeasonalMap, tiles: list[Tile], top_fraction: float) -> int:
    """Return the highest rank such that the cells at or above it cover `top_fraction` of the mapped area.

    A histogram of the ranks avoids sorting the map.
    """
    histograms = run_tasks(partial(_sum_area_by_rank, seasonal_map), tiles, "Ranking")
    area_by_rank = sum(histograms, np.zeros(RANK_COUNT))
    cumulative_area = np.cumsum(area_by_rank[::-1])
    required_area = top_fraction * cumulative_area[-1] * (1 - 1e-9)
    return RANK_COUNT - 1 - int(np.searchsorted(cumulative_area, required_area))


def _sum_tile(seasonal_map: SeasonalMap, summer: ZoneSummer, min_top_rank: int, tile: Tile) -> _TileSums | None:
    cells = seasonal_map.read(tile)
    if cells is None:
        return None
    area = cells.mapped_area
    top_mask = (_compute_density_ranks(cells) >= min_top_rank) & (area > 0)
    class_codes = classify_cells(seasonal_map, cells)
    class_areas = [area * (class_codes == code) for code in range(1, CLASS_COUNT + 1)]
    values = np.stack([area, cells.amount, cells.reference, area * top_mask, cells.amount * top_mask, *class_areas])

    zone_indices, zone_sums = summer.sum_tile(values, cells.region_fraction, tile)
    return _TileSums(zone_indices, zone_sums, values.sum(axis=(1, 2)), top_mask, cells.band_has_data)


def classify_cells(seasonal_map: SeasonalMap, cells: SeasonalTile) -> Array:
    """Return the density class of each cell, or 0 where it is unmapped or the map has no class breaks."""
    class_codes = np.zeros(cells.amount.shape, dtype=int)
    breaks = seasonal_map.compute_class_breaks(cells.band_has_data)
    if breaks is None:
        return class_codes
    is_mapped = cells.mapped_area > 0
    class_codes[is_mapped] = classify_density(cells.amount[is_mapped], cells.cell_area[is_mapped], breaks)
    return class_codes


def list_map_tiles(grid: Grid) -> list[Tile]:
    tile_size = get_execution().tile or DEFAULT_TILE_SIZE
    return grid.extent.split(tile_size, tile_size)
