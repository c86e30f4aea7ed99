"""Seeded simulation of years of ignitions on a fuel grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.geotiff import read_tile
from wildfire_gis.grid import Tile
from wildfire_gis.zonal.allocation import Allocation, PixelLocator
from wildfire_gis.zonal.fuel_grid import FuelGrid
from wildfire_gis.zonal.record import estimate_yearly_variance
from wildfire_gis.zonal.seasonal_map import SeasonalMap

MAX_IGNITIONS = 10_000_000
MAX_YEARS = 10_000_000
CHUNK_ROWS = 500_000


@dataclass(frozen=True)
class SimulatedIgnitions:
    """Ignitions in order of year and month, with their pixels in the fuel grid."""

    fuel: FuelGrid
    years: Array  # from 1
    months: Array  # from 1, or 0 if the map has no months
    pixels: Array  # flat indices
    yearly_variance: float | None  # of the multiplier of each year's rate; None if the record could not give it

    @classmethod
    def draw(
        cls, allocation: Allocation, seasonal_map: SeasonalMap, record: Stack | None, year_count: int, seed: int
    ) -> Self:
        """Draw each year's total from a negative binomial, and then each ignition's pixel and month independently."""
        mean_total = allocation.budget.placed
        if year_count * mean_total > MAX_IGNITIONS:
            raise InputError(
                f"years={year_count} would give about {year_count * mean_total:,.0f} ignitions, and the limit is "
                f"{MAX_IGNITIONS:,}. Simulate at most {int(MAX_IGNITIONS / mean_total):,} years for each seed."
            )
        locator = allocation.locator
        months = seasonal_map.get_calendar_months(allocation.bands)
        monthly_fires = read_tile(seasonal_map.path, locator.window)[allocation.bands].reshape(len(months), -1)
        variance = None
        if record is not None:
            cells = np.flatnonzero(allocation.fires_per_pixel)
            variance = estimate_yearly_variance(record, locator.get_grid_cells(cells), months, monthly_fires[:, cells])

        random = np.random.default_rng(seed)
        multipliers = random.gamma(1 / variance, variance, year_count) if variance else np.ones(year_count)
        years = np.repeat(np.arange(1, year_count + 1, dtype=np.int32), random.poisson(mean_total * multipliers))
        cells, pixels = _draw_pixels(allocation, len(years), random)
        month_indices = _draw_month_indices(monthly_fires, cells, random)
        order = np.lexsort([month_indices, years])
        return cls(locator.fuel, years, months.astype(np.int16)[month_indices[order]], pixels[order], variance)

    def iter_chunks(self) -> Iterator[pa.Table]:
        """Yield the ignitions as tables, with x and y at pixel centres. There is always at least one table."""
        for start in range(0, max(len(self.years), 1), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            rows, cols = np.divmod(self.pixels[chunk], self.fuel.raster.shape[1])
            x, y = self.fuel.compute_centres(rows, cols)
            yield pa.table(
                {"year": self.years[chunk], "month": self.months[chunk], "x": x, "y": y, "row": rows, "col": cols}
            )


def _draw_pixels(allocation: Allocation, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the cells and pixels of `count` ignitions.

    Burnable pixels are numbered by tile, then cell, then position. The numbers are drawn from the counts alone, and
    then converted to pixels in one pass over the tiles that have an ignition.
    """
    group_cells = np.concatenate([counts.cells for counts in allocation.tile_counts])
    group_sizes = np.concatenate([counts.burnable for counts in allocation.tile_counts])
    weights = allocation.fires_per_pixel[group_cells] * group_sizes
    groups = random.choice(len(weights), count, p=weights / weights.sum())
    numbers = (np.cumsum(group_sizes) - group_sizes)[groups] + random.integers(group_sizes[groups])

    order = np.argsort(numbers)
    tile_starts = np.cumsum([0, *(counts.burnable.sum() for counts in allocation.tile_counts)])
    indices_by_tile = np.split(order, np.searchsorted(numbers, tile_starts[1:-1], sorter=order))
    tasks = [
        (tile, numbers[indices] - start)
        for tile, start, indices in zip(
            allocation.locator.fuel.list_tiles(), tile_starts, indices_by_tile, strict=False
        )
        if indices.size
    ]
    pixels = np.zeros(count, dtype=np.int64)
    if tasks:
        pixels[order] = np.concatenate(list(run_tasks(partial(_find_pixels, allocation.locator), tasks, "Simulating")))
    return group_cells[groups], pixels


def _find_pixels(locator: PixelLocator, task: tuple[Tile, Array]) -> Array:
    """Return the flat indices in the fuel grid of a tile's burnable pixels with the given numbers."""
    tile, numbers = task
    cells = locator.locate_burnable_pixels(tile).ravel()
    burnable_pixels = np.flatnonzero(cells >= 0)
    order = np.argsort(cells[burnable_pixels], kind="stable")
    rows, cols = np.divmod(burnable_pixels[order[numbers]], tile.width)
    return (rows + tile.row) * locator.fuel.raster.shape[1] + cols + tile.col


def _draw_month_indices(monthly_fires: Array, cells: Array, random: np.random.Generator) -> Array:
    """Return an index into the first axis of `monthly_fires` for each of `cells`, in proportion to its values."""
    cumulative_fires = np.cumsum(monthly_fires, axis=0, dtype=float)
    thresholds = random.random(len(cells)) * cumulative_fires[-1, cells]
    indices = np.zeros(len(cells), dtype=np.uint8)
    for fires in cumulative_fires[:-1]:
        indices += fires[cells] <= thresholds
    return indices
