"""Continuous rasters on the grid: averaged by area when coarsening, interpolated when refining."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wildfire_gis.alignment.binning import ChannelSums, PixelBlock, TileReader, bin_raster
from wildfire_gis.alignment.overlap_kernels import average_overlaps
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.sampling import Sampler, sample_nearest
from wildfire_gis.alignment.sampling_kernels import interpolate_bilinear, interpolate_cubic
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster

INTERPOLATION_KERNELS = {"bilinear": interpolate_bilinear, "cubic": interpolate_cubic}
MISSING = np.float32(np.nan)
ALL_BANDS = 0  # the one channel of the binned sums, whose last axis holds the bands


def choose_continuous_method(raster: Raster, grid: Grid) -> str:
    """Return "bilinear" if the cells of `grid` are smaller than the pixels of `raster`, and otherwise "mean"."""
    return "bilinear" if PixelMapping(raster, grid).compute_cells_per_pixel() > 1.01 else "mean"


def resample_raster(
    raster: Raster, grid: Grid, method: str | None = None, *, read: TileReader | None = None
) -> TiledRaster:
    """Resample every band by "mean", "sum", "min", "max", "bilinear", "cubic" or "nearest", ignoring nodata.

    "min" and "max" use every pixel that overlaps the cell. `read` replaces `raster.read`, except for "nearest".
    The `resampling` module chooses methods by quantity.
    """
    mapping = PixelMapping(raster, grid)
    method = method or choose_continuous_method(raster, grid)
    bands = tuple(band.name for band in raster.bands)
    metadata = RasterMetadata(bands, "continuous", "Values", raster.units, provenance={"method": method})
    if method != "nearest":
        return TiledRaster(grid, metadata, _resample_values(mapping, read or raster.read, method))
    if raster.is_packed or "float" in raster.dtype:
        return TiledRaster(grid, metadata, sample_nearest(mapping, raster.read, MISSING))
    raster = raster.with_nodata()
    metadata = replace(metadata, dtype=raster.dtype, nodata=raster.nodata or 0)
    fill_value = np.dtype(raster.dtype).type(metadata.nodata)
    return TiledRaster(grid, metadata, sample_nearest(mapping, partial(_read_integers, raster), fill_value))


def _resample_values(mapping: PixelMapping, read: TileReader, method: str) -> Iterator[tuple[Tile, Array]]:
    if mapping.is_aligned():
        return sample_nearest(mapping, read, MISSING)
    if method in INTERPOLATION_KERNELS:
        return Sampler(mapping, read, INTERPOLATION_KERNELS[method], MISSING, "centre").sample_grid()
    if method == "mean" and mapping.has_quadrilateral_cells():
        return Sampler(mapping, read, average_overlaps, MISSING, "corner").sample_grid()
    raster, grid = mapping.raster, mapping.grid
    if method in {"min", "max"}:
        sign = -1 if method == "min" else 1
        maxima = bin_raster(raster, grid, read, partial(_find_maxima, sign), "Resampling", combine=np.fmax)
        return ((tile, sign * np.moveaxis(channels[ALL_BANDS], 2, 0)) for tile, channels in maxima)
    binned = bin_raster(raster, grid, read, _accumulate_values, "Resampling", totals=method == "sum")
    return ((tile, _reduce_sums(sums, method)) for tile, sums in binned)


def _read_integers(raster: Raster, tile: Tile) -> Array:
    stored = raster.read_stored(tile)
    np.copyto(stored, raster.nodata or 0, where=raster.mask_nodata(stored), casting="unsafe")
    return stored


def _find_maxima(sign: int, block: PixelBlock) -> ChannelSums:
    """Return the maximum of `sign` times each band, as [row, col, band]."""
    maxima = np.full((*block.shape, len(block.pixels)), MISSING)
    replace(block, pixels=sign * block.pixels).accumulate(None, maxima)
    return {ALL_BANDS: maxima}


def _accumulate_values(block: PixelBlock) -> ChannelSums:
    """Return each band's weighted total at index `2 * band` of the last axis, and its total weight at the next."""
    sums = np.zeros((*block.shape, 2 * len(block.pixels)))
    block.accumulate(None, sums)
    return {ALL_BANDS: sums}


def _reduce_sums(sums: ChannelSums, method: str) -> Array:
    channels = np.moveaxis(sums[ALL_BANDS], 2, 0)
    totals, weights = channels[::2], channels[1::2]
    with np.errstate(invalid="ignore"):
        return totals / weights if method == "mean" else np.where(weights > 0, totals, np.nan)
