"""Allocation of each map cell's expected fires to the burnable pixels of a fuel grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from wildfire_gis.alignment.polygons import compute_coverage
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.zonal.fuel_grid import FuelGrid
from wildfire_gis.zonal.months import format_months
from wildfire_gis.zonal.polygon_sums import ZoneSummer
from wildfire_gis.zonal.seasonal_map import SeasonalMap, SeasonalTile

MAX_PIXEL_CELL_RATIO = 1.01  # of their sides; larger pixels would leave cells without any pixel centre


@dataclass(frozen=True)
class PixelLocator:
    """Finds the map cell of each fuel pixel. A cell is identified by its flat index in `window`."""

    fuel: FuelGrid
    grid: Grid
    window: Tile  # the cells of `grid` that the fuel grid can overlap

    @property
    def cell_count(self) -> int:
        return self.window.height * self.window.width

    def locate_pixels(self, tile: Tile) -> Array:
        """Return the cell that contains the centre of each pixel of `tile`, or -1 outside `window`."""
        positions = self.fuel.compute_positions(tile, self.grid)
        rows, cols = np.floor(positions, out=positions)
        rows -= self.window.row
        cols -= self.window.col
        is_inside = (rows >= 0) & (rows < self.window.height) & (cols >= 0) & (cols < self.window.width)
        return np.where(is_inside, rows * self.window.width + cols, -1).astype(np.int64)

    def locate_burnable_pixels(self, tile: Tile) -> Array:
        """Return the result of `locate_pixels`, with -1 also for pixels that are not burnable."""
        return np.where(self.fuel.read(tile).is_burnable, self.locate_pixels(tile), -1)

    def get_grid_cells(self, cells: Array) -> Array:
        """Convert flat indices in `window` to flat indices in `grid`."""
        rows, cols = np.divmod(cells, self.window.width)
        return (rows + self.window.row) * self.grid.width + cols + self.window.col


class PixelCounts(NamedTuple):
    """The numbers of one tile's pixels in each of the ascending `cells`."""

    cells: Array
    total: Array
    with_data: Array
    burnable: Array


class FireBudget(NamedTuple):
    """The expected fires within the fuel grid's extent, by what became of them."""

    placed: float
    on_nodata: float
    without_burnable_fuel: float


@dataclass(frozen=True)
class Allocation:
    """The expected fires of each burnable pixel, stored by cell."""

    locator: PixelLocator
    bands: Array  # of the map, that were summed
    tile_counts: list[PixelCounts]  # for each of `FuelGrid.list_tiles`
    fires_per_pixel: Array  # by cell
    budget: FireBudget
    unmapped_fraction: float  # of the burnable pixels, which are outside the map and get no fires

    @classmethod
    def from_map(cls, seasonal_map: SeasonalMap, fuel: FuelGrid) -> Self:
        """Count the pixels of each cell, in one pass over `fuel`."""
        locator, coverage, map_tile = _read_overlap(seasonal_map, fuel)
        bands = seasonal_map.select_bands(map_tile.band_has_data)
        _check_single_season(seasonal_map, bands)
        tile_counts = []
        totals = np.zeros((3, locator.cell_count), dtype=np.int64)
        all_burnable_count = 0
        for counts, burnable_count in run_tasks(partial(_count_pixels, locator), fuel.list_tiles(), "Reading fuel"):
            tile_counts.append(counts)
            totals[:, counts.cells] += counts[1:]
            all_burnable_count += burnable_count
        pixel_counts, data_counts, burnable_counts = totals

        # A cell's fires are in its part inside the region. The fuel grid gets only the fraction of them that it
        # covers with data: a cell's whole total on a strip at the grid's edge would be a false hot spot.
        is_mapped = map_tile.region_fraction.ravel() > 0
        covered_fraction = coverage.ravel() / np.where(is_mapped, map_tile.region_fraction.ravel(), 1)
        data_fraction = np.divide(data_counts, pixel_counts, out=np.ones(locator.cell_count), where=pixel_counts > 0)
        within_extent = map_tile.amount.ravel() * np.minimum(covered_fraction, 1)
        on_data = map_tile.amount.ravel() * np.minimum(covered_fraction * data_fraction, 1)
        has_fuel = burnable_counts > 0
        budget = FireBudget(
            placed=float(on_data[has_fuel].sum()),
            on_nodata=float((within_extent - on_data).sum()),
            without_burnable_fuel=float(on_data[~has_fuel].sum()),
        )
        if not budget.placed:
            raise InputError(
                f"{fuel.raster.label} has no burnable pixel where {seasonal_map.path} expects fires. "
                f"Check its CRS, and the non-burnable codes {list(fuel.non_burnable)}."
            )
        fires_per_pixel = np.divide(on_data, burnable_counts, out=np.zeros_like(on_data), where=has_fuel)
        unmapped_fraction = float(1 - burnable_counts[is_mapped].sum() / all_burnable_count)
        return cls(locator, bands, tile_counts, fires_per_pixel, budget, unmapped_fraction)

    def iter_tiles(self, divisor: float) -> Iterator[tuple[Tile, Array]]:
        """Yield each tile of the fuel grid, and its pixels' expected fires over `divisor` as float32."""
        values = np.append(self.fires_per_pixel / divisor, 0).astype(np.float32)  # the cell -1 gets the 0
        tiles = self.locator.fuel.list_tiles()
        return zip(tiles, run_tasks(partial(_fill_tile, self.locator, values), tiles, "Placing fires"), strict=True)


def _read_overlap(seasonal_map: SeasonalMap, fuel: FuelGrid) -> tuple[PixelLocator, Array, SeasonalTile]:
    """Return the cells that `fuel` overlaps, the fraction of each within its extent, and their values."""
    grid = seasonal_map.grid
    if not seasonal_map.is_fire_count:
        raise InputError(f'{seasonal_map.path} holds hectares, not ignitions. Use model.target = "occurrence".')
    if fuel.pixel_km > MAX_PIXEL_CELL_RATIO * grid.cell_km:
        raise InputError(
            f"The pixels of {fuel.raster.label} ({fuel.pixel_km:.3g} km) are larger than the map's cells "
            f"({grid.cell_km:.3g} km). Fit the model with grid.like set to the fuel grid, or on a coarser grid."
        )
    footprint = ZoneSummer.from_zones(fuel.build_footprint(), grid)
    window = footprint.find_windows(grid.extent).get(0)
    map_tile = seasonal_map.read(window) if window else None
    if window is None or map_tile is None:
        raise InputError(f"{fuel.raster.label} touches no mapped cell of {seasonal_map.path}. Check its CRS.")
    return PixelLocator(fuel, grid, window), compute_coverage(footprint.polygons[0], window).astype(float), map_tile


def _check_single_season(seasonal_map: SeasonalMap, bands: Array) -> None:
    if len(set(seasonal_map.get_calendar_months(bands))) < len(bands):
        names = seasonal_map.get_band_names(bands)
        raise InputError(
            f"The months {format_months(names)} of {seasonal_map.path} are more than one season. "
            f"Choose those of one year, as in --months {names[0]}."
        )


def _count_pixels(locator: PixelLocator, tile: Tile) -> tuple[PixelCounts, int]:
    """Return the counts by cell, and the number of burnable pixels including those outside the map."""
    fuel_tile = locator.fuel.read(tile)
    cells = locator.locate_pixels(tile)
    is_inside = cells >= 0
    inside_cells = cells[is_inside]
    first_cell = inside_cells.min(initial=locator.cell_count)
    offsets = inside_cells - first_cell
    total = np.bincount(offsets)
    with_data, burnable = (np.bincount(offsets[mask[is_inside]], minlength=len(total)) for mask in fuel_tile)
    present = np.flatnonzero(total)
    counts = PixelCounts(first_cell + present, total[present], with_data[present], burnable[present])
    return counts, int(fuel_tile.is_burnable.sum())


def _fill_tile(locator: PixelLocator, cell_values: Array, tile: Tile) -> Array:
    return cell_values[locator.locate_burnable_pixels(tile)]
