"""The mapping between the pixel coordinates of a source raster and the cell coordinates of a grid."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from affine import Affine

from wildfire_gis.arrays import Array
from wildfire_gis.geodesy import (
    ECCENTRICITY_SQUARED,
    MEAN_RADIUS_KM,
    compute_areal_scale,
    transform_points,
    unwrap_longitude,
)
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.pixels import Raster

OVERLAP_TOLERANCE = 1e-3  # of a pixel; a thinner overlap is rounding in a file's coordinates
MAX_QUADRILATERAL_PIXELS = 6  # along a cell's side; for larger cells, binning runs of pixels is quicker
MAX_QUADRILATERAL_BEND = 0.04  # the relative change of a cell's side from one cell to the next: 1/200 of a cell's bulge
MAX_PIXEL_CELLS = 256  # along a pixel's side; bounds the memory that one pixel needs
MAX_AREA_VARIATION = 0.01  # across a cell or a pixel; ignoring less moves a mean by under 0.1% of the range
OVERLAP_SAMPLES = 65  # along each side of the grid
QUARTER_EQUATOR_KM = 10_000


def apply_affine(transform: Affine, x: Array | float, y: Array | float) -> tuple[Array, Array]:
    """Return `transform @ (x, y)`. Affine accepts arrays, but its annotations allow only scalars."""
    point: Any = (x, y)
    result: Any = transform @ point
    return result


@dataclass(frozen=True)
class PixelMapping:
    """Converts positions between a raster and a grid. The "seam" of a CRS is where its longitudes wrap around."""

    raster: Raster
    grid: Grid
    subdivisions: int = 1  # each source pixel is treated as subdivisions x subdivisions smaller pixels
    longitude_offset: float = 0.0  # degrees added to the source's longitudes to match the grid's range

    @property
    def extent(self) -> Tile:
        """The whole source, in subdivided pixels."""
        return Tile(0, 0, self.raster.shape[0] * self.subdivisions, self.raster.shape[1] * self.subdivisions)

    def to_grid(self, rows: Array, cols: Array) -> Array:
        """Convert fractional source `rows` and `cols` to fractional grid rows and columns, stacked on axis 0."""
        grid = self.grid
        crs = self.raster.crs
        x, y = apply_affine(self.raster.transform, cols / self.subdivisions, rows / self.subdivisions)
        clipped_y = np.clip(y, -90, 90) if crs.is_geographic else y
        if not (crs.is_geographic and grid.crs.is_geographic):
            return np.stack(grid.compute_positions(x, clipped_y, crs))
        # A lattice can extend beyond a pole or the antimeridian, where the mapping must remain linear.
        lon, lat = transform_points(crs, grid.crs, unwrap_longitude(x, 0), clipped_y)
        lon = unwrap_longitude(lon, x + self.longitude_offset)
        lat = lat + y - clipped_y
        return np.stack([(grid.north - lat) / grid.cell_height, (lon - grid.west) / grid.cell_width])

    def to_source(self, rows: Array, cols: Array, *, centre_longitude: float | None = None) -> Array:
        """Convert fractional grid `rows` and `cols` to fractional source rows and columns, stacked on axis 0.

        Longitudes are unwrapped around `centre_longitude`, which defaults to the centre of the source.
        """
        raster = self.raster
        x, y = transform_points(self.grid.crs, raster.crs, *self.grid.centres(rows - 0.5, cols - 0.5))
        if raster.crs.is_geographic:
            if centre_longitude is None:
                centre_longitude = raster.transform.c + raster.transform.a * raster.shape[1] / 2
            x = unwrap_longitude(x, centre_longitude)
        source_cols, source_rows = apply_affine(~raster.transform, x, y)
        return np.stack([source_rows, source_cols]) * self.subdivisions

    @cached_property
    def footprint(self) -> Array:
        """The two sides of a typical pixel that overlaps the grid, in cells, as [grid axis, source axis]."""
        mapping, tile = self.overlaps[0] if self.overlaps else (self, self.extent)
        # Take the median of nine pixels, because any one may lie on a pole or a seam.
        fractions = np.array([0.25, 0.5, 0.75])
        rows = tile.row + np.floor(tile.height * fractions).repeat(3)
        cols = tile.col + np.tile(np.floor(tile.width * fractions), 3)
        corners = mapping.to_grid(rows[:, None] + [0, 1, 0], cols[:, None] + [0, 0, 1]).swapaxes(0, 1)
        sides = corners[..., 1:] - corners[..., :1]
        sides = sides[np.isfinite(sides).all(axis=(1, 2))]
        if not len(sides):
            return np.eye(2)
        order = np.argsort(np.abs(sides).max(axis=(1, 2)))
        return sides[order[(len(sides) - 1) // 2]]

    def compute_cells_per_pixel(self) -> float:
        """Return the area of a typical pixel, in cells."""
        return abs(float(np.linalg.det(self.footprint)))

    def is_aligned(self) -> bool:
        """Return whether the pixels coincide with the cells, so that values can be copied."""
        sample_rows = np.linspace(0, self.grid.height, 5).round()
        sample_cols = np.linspace(0, self.grid.width, 5).round()
        rows, cols = np.meshgrid(sample_rows, sample_cols)
        offsets = self.to_source(rows, cols) - np.stack([rows, cols])
        return bool(np.abs(offsets - offsets[:, :1, :1].round()).max() < OVERLAP_TOLERANCE)

    def has_quadrilateral_cells(self) -> bool:
        """Return whether every cell is a small, straight-sided quadrilateral on pixels of nearly equal area.

        It is false if the grid reaches a seam, a pole or the edge of the Earth.
        """
        sample_counts = [min(size + 1, OVERLAP_SAMPLES) for size in self.grid.shape]
        rows, cols = np.meshgrid(*map(np.linspace, (0, 0), self.grid.shape, sample_counts, strict=True), indexing="ij")
        positions = self.to_source(rows, cols)
        if min(sample_counts) < 3 or not np.isfinite(positions).all():
            return False
        for axis, size in enumerate(self.grid.shape, start=1):
            spacing = size / (positions.shape[axis] - 1)
            sides = np.diff(positions, axis=axis) / spacing
            lengths = np.hypot(*sides)
            bend = np.hypot(*np.diff(sides, axis=axis)).max() / lengths.min()
            # A jump between two samples changes a side by far more than its own length.
            if lengths.max() > MAX_QUADRILATERAL_PIXELS or not bend < min(MAX_QUADRILATERAL_BEND * spacing, 0.5):
                return False
        return not self.has_unequal_rows()

    def subdivide_pixels(self, *, totals: bool) -> Self:
        """Return a copy whose pixels are small enough to be parallelograms on the grid, to 1/200 of a cell.

        `totals` is true if the pixels' values will be summed rather than averaged.
        """
        side_cells = np.abs(self.footprint).max()
        max_side_cells: float = MAX_PIXEL_CELLS
        # A subdivision that is off the Earth would lose its part of the pixel's total.
        if self.raster.crs != self.grid.crs and not (totals and self._has_corner_off_earth()):
            max_side_cells = min(max_side_cells, math.sqrt(8 * MEAN_RADIUS_KM / self.grid.cell_km / 400))
        subdivisions = side_cells / max_side_cells
        if self.has_unequal_rows():
            # A total is distributed by ground area, which also varies within a pixel.
            area_subdivisions = min(4 * side_cells, self._measure_row_variation() / MAX_AREA_VARIATION * 4)
            subdivisions = max(subdivisions, area_subdivisions)
            if totals:
                # If a row's centres lie on a pole, an even count puts a boundary there.
                subdivisions = 2 * math.ceil(subdivisions / 2)
        return replace(self, subdivisions=max(1, math.ceil(subdivisions)))

    def _has_corner_off_earth(self) -> bool:
        height, width = self.extent.shape
        corners = self.to_grid(np.array([0, 0, height, height]), np.array([0, width, 0, width]))
        return bool(np.isnan(corners).any())

    def compute_row_areas(self, rows: Array, col_fraction: float = 0.5) -> Array:
        """Return the ground area, in arbitrary units, of the pixels in `rows` at `col_fraction` of the width."""
        raster = self.raster
        col = col_fraction * raster.shape[1]
        top_x, top_y = apply_affine(raster.transform, col, rows / self.subdivisions)
        bottom_x, bottom_y = apply_affine(raster.transform, col, (rows + 1) / self.subdivisions)
        if not raster.crs.is_geographic:
            return compute_areal_scale((top_x + bottom_x) / 2, (top_y + bottom_y) / 2, raster.crs)
        top_sine, bottom_sine = np.sin(np.radians(np.clip([top_y, bottom_y], -90, 90)))
        mean_sine = (top_sine + bottom_sine) / 2
        return np.abs(top_sine - bottom_sine) / (1 - ECCENTRICITY_SQUARED * mean_sine**2) ** 2

    def _measure_row_variation(self) -> float:
        """Return the largest relative change of area between adjacent rows in a cylindrical CRS, and 0 in others."""
        if not self.overlaps or self.raster.transform.d:
            return 0.0
        _, tile = self.overlaps[0]
        rows = np.linspace(tile.row, tile.row + tile.height - 1, 9)
        areas = self.compute_row_areas(rows)
        if not np.allclose(areas, self.compute_row_areas(rows, col_fraction=0.1), rtol=1e-5, atol=0):
            return 0.0
        changes = self.compute_row_areas(rows + 0.25) - self.compute_row_areas(rows - 0.25)
        return float(2 * np.abs(changes).max() / areas.max())

    def has_unequal_rows(self) -> bool:
        """Return whether the pixels' ground area varies enough within one cell or one pixel to need weights."""
        rows_per_cell = 1 / max(np.abs(self.footprint[:, 0]).max(), 1e-9)
        return bool(self._measure_row_variation() * max(rows_per_cell, 1) > MAX_AREA_VARIATION)

    def compute_max_edge(self, step: int) -> float:
        """Return the length in cells above which an edge of `step` pixels must have crossed the grid's seam."""
        if self.raster.crs == self.grid.crs or (self.raster.crs.is_geographic and self.grid.crs.is_geographic):
            return math.inf
        if self.grid.crs.is_geographic:
            return 90 / self.grid.cell_width
        return min(32 * step * float(np.abs(self.footprint).max()), QUARTER_EQUATOR_KM / self.grid.cell_km)

    def compute_lattice_step(self) -> int:
        """Return the pixels between exactly transformed points, for interpolation errors under 1/2000 of a cell."""
        if self.raster.crs == self.grid.crs:
            return 256
        max_spacing_km = math.sqrt(8 * MEAN_RADIUS_KM * self.grid.cell_km / 4000)
        max_spacing_pixels = max_spacing_km / (np.abs(self.footprint).max() * self.grid.cell_km)
        return 2 ** int(np.clip(np.log2(max_spacing_pixels), 0, 8))

    @cached_property
    def overlaps(self) -> list[tuple[Self, Tile]]:
        """The source windows that can overlap the grid, with their mappings; two if the grid crosses the seam."""
        grid = self.grid
        crs = self.raster.crs
        rows, cols = np.meshgrid(*(np.linspace(0, size, OVERLAP_SAMPLES) for size in grid.shape))
        centre_longitude = self._compute_centre_longitude() if crs.is_geographic else 0.0
        longitude_offsets = (0, -360, 360) if crs.is_geographic else (0,)
        overlaps = []
        for offset in longitude_offsets:
            positions = self.to_source(rows, cols, centre_longitude=centre_longitude - offset).reshape(2, -1)
            positions = positions[:, np.isfinite(positions).all(axis=0)]
            if not crs.is_geographic and crs != grid.crs and _is_discontinuous(positions):
                return [(self, self.extent)]
            if not positions.size:
                continue
            bounding_tile = Tile.from_positions(*positions)
            # The margin allows for edges that curve outward between the sample points.
            margin = 1 + max(bounding_tile.shape) // 32
            if window := bounding_tile.add_halo(margin).intersect(self.extent):
                overlaps.append((replace(self, longitude_offset=offset), window))
        return self._remove_duplicate_columns(overlaps, centre_longitude)

    def _compute_centre_longitude(self) -> float:
        """Return the longitude of the grid's centre. The source must be geographic."""
        grid = self.grid
        x, y = grid.centres(np.array([grid.height / 2 - 0.5]), np.array([grid.width / 2 - 0.5]))
        if not grid.crs.is_geographic:
            x, _ = transform_points(grid.crs, self.raster.crs, x, y)
        return float(x[0])

    def _remove_duplicate_columns(
        self, overlaps: list[tuple[Self, Tile]], centre_longitude: float
    ) -> list[tuple[Self, Tile]]:
        """Limit each window to within 180 degrees of `centre_longitude`, if a pixel could otherwise count twice."""
        grid = self.grid
        transform = self.raster.transform
        if len(overlaps) < 2 or transform.b or (grid.crs.is_geographic and grid.width * grid.cell_width < 360.001):
            return overlaps
        disjoint_overlaps = []
        for mapping, window in overlaps:
            longitudes = centre_longitude - mapping.longitude_offset + np.array([-180, 180])
            cols = (longitudes - transform.c) / transform.a * self.subdivisions
            start, stop = sorted(np.floor(cols + 0.5).astype(int).tolist())
            if clipped := window.intersect(Tile(window.row, start, window.height, stop - start)):
                disjoint_overlaps.append((mapping, clipped))
        return disjoint_overlaps


def _is_discontinuous(positions: Array) -> bool:
    """Return whether the source `positions` of the grid's sample points have a hole or a jump, so bound nothing."""
    if positions.shape[1] < OVERLAP_SAMPLES**2:
        return True
    lattice = positions.reshape(2, OVERLAP_SAMPLES, OVERLAP_SAMPLES)
    longest_step = max(np.abs(np.diff(lattice, axis=axis)).max() for axis in (1, 2))
    return bool(longest_step > np.ptp(positions, axis=1).max() / 8)
