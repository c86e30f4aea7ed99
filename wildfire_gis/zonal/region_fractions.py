"""The link between a map and the raster that holds the fraction of each cell inside its region."""

import hashlib
from pathlib import Path

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.geotiff import RasterMetadata, read_grid, read_tile
from wildfire_gis.grid import Grid
from wildfire_gis.output_layout import REGION_FILE, REGION_SHARE_FILE, OutputLayout

# A key of a map's provenance. Its value is None if every cell is wholly inside or outside the region.
REGION_DIGEST_KEY = "region_digest"


def compute_region_digest(region_fractions: Array) -> str:
    """Return a short hash of `region_fractions`."""
    return hashlib.sha256(np.ascontiguousarray(region_fractions, dtype="<f4").tobytes()).hexdigest()[:16]


def find_region_raster(
    map_path: Path, metadata: RasterMetadata, grid: Grid, aligned_directory: Path | None
) -> Path | None:
    """Return the region raster that the map was predicted on, or None if every mapped cell counts as whole."""
    if aligned_directory is not None:
        region_path = aligned_directory / REGION_FILE
        if _is_region_of_map(region_path, map_path, metadata, grid):
            return region_path
        raise InputError(
            f"{aligned_directory} has another region or grid than {map_path}. "
            "Pass the stack that the map was predicted on."
        )

    digest = metadata.provenance.get(REGION_DIGEST_KEY)
    if REGION_DIGEST_KEY in metadata.provenance and digest is None:
        return None
    maps_directory = map_path.resolve().parent
    aligned_region_path = OutputLayout(maps_directory.parent).aligned / REGION_FILE
    for region_path in (maps_directory / REGION_SHARE_FILE, aligned_region_path):
        if _is_region_of_map(region_path, map_path, metadata, grid):
            return region_path
    if digest is None and not aligned_region_path.exists():
        warn_about_data(f"{map_path} does not record its region, so cells on the region's edge count as whole cells.")
        return None
    raise InputError(
        f"{map_path} was made on a region that is no longer beside it, so the area of its edge cells is unknown. "
        f"Keep {REGION_SHARE_FILE} with the maps, or run predict again."
    )


def _is_region_of_map(region_path: Path, map_path: Path, metadata: RasterMetadata, grid: Grid) -> bool:
    if not region_path.exists() or read_grid(region_path) != grid:
        return False
    region_fractions = read_tile(region_path)[0]
    if digest := metadata.provenance.get(REGION_DIGEST_KEY):
        return bool(digest == compute_region_digest(region_fractions))
    # Release 0.1.0 stored no digest, but it mapped exactly the cells of its region.
    is_mapped = ~np.isnan(read_tile(map_path)).all(axis=0)
    return np.array_equal(region_fractions > 0, is_mapped)
