"""The region in which the fire record is complete, and the cells of it that have data in every layer."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np

from wildfire_gis.alignment.polygons import compute_coverage, unite_polygons
from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.executor import run_tasks
from wildfire_gis.geotiff import read_metadata, read_tile
from wildfire_gis.grid import Grid, Tile

MAX_SILENT_NODATA_FRACTION = 0.02  # of the region; a layer with more nodata causes a DataWarning


def compute_region_fractions(region: gpd.GeoDataFrame, grid: Grid) -> Array:
    """Return the fraction of each cell inside the union of the polygons of `region`."""
    fractions = compute_coverage(unite_polygons(region, grid), grid.extent)
    if not fractions.any():
        raise InputError("fires.region does not touch the grid. Check grid.bounds, and the region's CRS.")
    return fractions


class LayerSummary(NamedTuple):
    is_valid: Array  # [row, col]; true in the cells of the region where every band has data
    digest: str  # of the layer's values in the region


def inspect_layer(name: str, path: Path, grid: Grid, region_fractions: Array) -> LayerSummary:
    """Summarise the aligned layer at `path`, and raise InputError if a band has no data in the region."""
    metadata = read_metadata(path)
    is_valid = np.zeros(grid.shape, dtype=bool)
    band_has_data = np.zeros(len(metadata.bands), dtype=bool)
    checksums = np.zeros(len(metadata.bands), dtype=np.uint32)
    tiles = [tile for tile in list_grid_tiles(grid) if region_fractions[tile.slices].any()]
    tasks = [(tile, region_fractions[tile.slices] > 0) for tile in tiles]
    results = run_tasks(partial(_inspect_tile, path), tasks, f"Checking {name}")
    for tile, (tile_is_valid, tile_band_has_data, tile_checksums) in zip(tiles, results, strict=True):
        is_valid[tile.slices] = tile_is_valid
        band_has_data |= tile_band_has_data
        checksums += tile_checksums
    problem = f"The layer {name!r} ({metadata.provenance.get('source')}) has no data in the region"
    if not band_has_data.any():
        raise InputError(f"{problem}. Check its extent and its CRS.")
    if not band_has_data.all():
        empty_bands = [band for band, has_data in zip(metadata.bands, band_has_data, strict=True) if not has_data]
        raise InputError(f"{problem} for {', '.join(empty_bands)}. Replace that file.")
    return LayerSummary(is_valid, hashlib.sha256(checksums.tobytes()).hexdigest()[:16])


def _inspect_tile(path: Path, task: tuple[Tile, Array]) -> tuple[Array, Array, Array]:
    """Return which cells have data in every band, which bands have data in any cell, and each band's checksum."""
    tile, is_in_region = task
    values = read_tile(path, tile)
    is_valid = ~np.isnan(values) & is_in_region
    # Sum each value's bits times an odd hash of its position, so that the checksum is the same for any tiling.
    rows, cols = np.mgrid[tile.slices].astype(np.uint32)
    position_hashes = (rows * np.uint32(0x9E3779B1) ^ cols * np.uint32(0x85EBCA77)) | np.uint32(1)
    bits = values.view(np.uint32)
    hashes = (bits ^ bits >> np.uint32(16)) * is_valid * position_hashes
    checksums = hashes.sum(axis=(1, 2), dtype=np.uint32)
    return np.asarray(is_valid.all(axis=0)), np.asarray(is_valid.any(axis=(1, 2))), checksums


def compute_modelled_fractions(region_fractions: Array, summaries: Mapping[str, LayerSummary]) -> Array:
    """Return `region_fractions` with 0 wherever any layer lacks data."""
    modelled_fractions = region_fractions.copy()
    for name, summary in summaries.items():
        nodata_fraction = region_fractions[~summary.is_valid].sum() / region_fractions.sum()
        if nodata_fraction > MAX_SILENT_NODATA_FRACTION:
            warn_about_data(
                f"The layer {name!r} has no data in {nodata_fraction:.0%} of the region, which is left blank."
            )
        modelled_fractions[~summary.is_valid] = 0
    if not modelled_fractions.any():
        raise InputError("No cell of the region has data in every layer. Check that the layers overlap.")
    return modelled_fractions
