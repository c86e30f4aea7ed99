"""Resampling of a dated series onto its lattice, one calendar year at a time."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wildfire_gis.alignment.continuous import choose_continuous_method, resample_raster
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.weather_series import DIGEST_LENGTH, coarsen_grid
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.weather.series import DatedSeries
from wildfire_gis.time_axis import format_month

MAX_NODES = 1_000_000
MAX_LOADED_PIXELS = 2**21  # twelve months of this many source pixels are held in memory at once
MAX_EMPTY_LAST_MONTHS = 12


def choose_factor(raster: Raster, grid: Grid) -> int:
    """Return the cells on a side of one node: as many as fit in a pixel, or more to keep within MAX_NODES."""
    factor = max(1, math.floor(math.sqrt(PixelMapping(raster, grid).compute_cells_per_pixel()) + 0.01))
    factor = min(factor, max(grid.shape))
    while coarsen_grid(grid, factor).size > MAX_NODES:
        factor += 1
    return factor


@dataclass(frozen=True)
class SourceYear:
    """Reads one calendar year of a series as twelve bands. Months that the series lacks are NaN.

    The band count is constant so that a month's result does not depend on how many months follow it.
    """

    series: DatedSeries
    loaded: tuple[tuple[Tile, Array], ...] = ()  # windows that have been read already

    def read(self, tile: Tile) -> Array:
        for window, values in self.loaded:
            if window.intersect(tile) == tile:
                return values[(slice(None), *tile.get_slices_in(window))]
        values = self.series.read(tile)
        if len(values) == 12:
            return values
        padded = np.full((12, *tile.shape), np.nan, np.float32)
        padded[np.array(self.series.months) % 12] = values
        return padded


@dataclass(frozen=True)
class SeriesResampler:
    """The geometry that all years of `series` share."""

    series: DatedSeries
    lattice: Grid

    @cached_property
    def _raster(self) -> Raster:
        """A stand-in for one year. Only its geometry is used, as `SourceYear.read` supplies the values."""
        file, band = self.series.first_step
        return replace(file, bands=(band,) * 12)

    @cached_property
    def method(self) -> str:
        return choose_continuous_method(self._raster, self.lattice)

    @cached_property
    def _windows(self) -> list[Tile]:
        """The source pixels that can affect the lattice."""
        return [window for _, window in PixelMapping(self._raster, self.lattice).overlaps]

    @cached_property
    def _strips(self) -> list[Tile]:
        """`_windows`, in parts of at most MAX_LOADED_PIXELS."""
        if self.fits_in_memory:
            return self._windows
        width = self._raster.shape[1]
        return [strip for window in self._windows for strip in window.split(MAX_LOADED_PIXELS // window.width, width)]

    @property
    def fits_in_memory(self) -> bool:
        return sum(window.height * window.width for window in self._windows) <= MAX_LOADED_PIXELS

    def find_last_month(self) -> int:
        """Return the last month with data. A feed may have empty steps for the months that are still to come."""
        for month in self.series.months[::-1][: MAX_EMPTY_LAST_MONTHS + 1]:
            if not all(np.isnan(self.series.select_months([month]).read(strip)).all() for strip in self._strips):
                return month
        raise InputError(
            f"{self.series.label} has no data on the grid in {format_month(self.series.months[-1])} or the months "
            "before it. Check its area and its CRS."
        )

    def load_year(self, months: DatedSeries) -> SourceYear:
        """Return a reader of `months`, which holds their values if they fit in memory."""
        year = SourceYear(months)
        if not self.fits_in_memory:
            return year
        return replace(year, loaded=tuple((window, year.read(window)) for window in self._windows))

    def compute_source_digest(self, year: SourceYear) -> str:
        """Return a digest of the source values that can affect the lattice, and of their positions."""
        header = [year.series.months, self._raster.transform, self._raster.crs.to_wkt(), self._windows]
        digest = hashlib.sha256(repr(header).encode())
        for strip in self._strips:
            digest.update(np.ascontiguousarray(year.read(strip)).data)
        return digest.hexdigest()[:DIGEST_LENGTH]

    def resample_year(self, year: SourceYear) -> Array:
        """Return the months of `year` on the lattice as [month, row, col], with NaN where the source has no data."""
        values = np.full((12, *self.lattice.shape), np.nan, np.float32)
        for tile, tile_values in resample_raster(self._raster, self.lattice, self.method, read=year.read).tiles:
            values[(slice(None), *tile.slices)] = tile_values
        months = year.series.months
        return values[months[0] % 12 : months[-1] % 12 + 1]
