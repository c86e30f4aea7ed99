"""The Grid, which defines the cells that all layers share, and the Tile, a rectangular part of one."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pyproj
from affine import Affine

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import (
    RADIUS_KM,
    compute_areal_scale,
    get_metres_per_unit,
    parse_crs,
    transform_points,
    unwrap_longitude,
)

MAX_CELLS = 250_000_000
MIN_AREA_FRACTION = 1e-6  # of the nominal area, for a cell that is off the Earth: rates and logarithms stay finite
MAX_CORNER_DEGREES = 2  # of longitude across a projected cell, for its corners to give its area within 0.02%
_POLAR_CEA_METRES = 6_340_000  # 85 degrees of latitude in the cylindrical equal-area CRS
_DEGREES_PER_UNIT = {"deg": 1.0, "arcmin": 1 / 60, "arcsec": 1 / 3600}
_METRES_PER_UNIT = {"km": 1000.0, "m": 1.0}

type BoundsLike = Sequence[float] | Array  # west, south, east, north
type CRSLike = pyproj.CRS | str | int | Mapping[str, object]  # a rasterio CRS is a Mapping


class Bounds(NamedTuple):
    west: float
    south: float
    east: float
    north: float


class Tile(NamedTuple):
    """A rectangle of cells or pixels. It may extend beyond the edges of its raster."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.col, self.col + self.width)

    @property
    def window(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The row and column ranges, in the form of rasterio's `window` argument."""
        return (self.row, self.row + self.height), (self.col, self.col + self.width)

    @classmethod
    def from_positions(cls, rows: Array, cols: Array) -> Tile:
        """Return the smallest tile that contains these positions, which may be fractional."""
        row = math.floor(rows.min())
        col = math.floor(cols.min())
        return cls(row, col, math.floor(rows.max()) + 1 - row, math.floor(cols.max()) + 1 - col)

    def add_halo(self, halo: int) -> Tile:
        return Tile(self.row - halo, self.col - halo, self.height + 2 * halo, self.width + 2 * halo)

    def intersect(self, other: Tile) -> Tile | None:
        row = max(self.row, other.row)
        col = max(self.col, other.col)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.col + self.width, other.col + other.width) - col
        return Tile(row, col, height, width) if height > 0 and width > 0 else None

    def get_slices_in(self, outer: Tile) -> tuple[slice, slice]:
        """Return the slices that select this tile from an array that covers `outer`."""
        return self._replace(row=self.row - outer.row, col=self.col - outer.col).slices

    def split(self, height: int, width: int) -> list[Tile]:
        """Split at multiples of `height` and `width`, so that the subtiles match a file's blocks."""
        return [
            subtile
            for row in range(self.row - self.row % height, self.row + self.height, height)
            for col in range(self.col - self.col % width, self.col + self.width, width)
            if (subtile := self.intersect(Tile(row, col, height, width)))
        ]


def parse_resolution(resolution: float | str, crs: pyproj.CRS) -> float:
    """Return the cell size in the units of `crs`.

    >>> parse_resolution("2km", parse_crs(5070))
    2000.0
    """
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)[\s-]*([a-z]*)\s*", str(resolution).lower())
    if not match or float(match[1]) == 0 or match[2] not in {"", *_DEGREES_PER_UNIT, *_METRES_PER_UNIT}:
        raise InputError(
            f"The resolution {resolution!r} is not valid. "
            "Give a positive number in CRS units, or write it like '10arcmin', '30arcsec', '2km' or '250m'."
        )
    size = float(match[1])
    unit = match[2]
    if crs.is_geographic and (unit in _METRES_PER_UNIT or size * _DEGREES_PER_UNIT.get(unit, 1) > 90):
        raise InputError(
            f"The resolution {resolution!r} is a length, but {crs.name} is in degrees. "
            "Write '10arcmin' (WorldClim's \"10m\") or '30arcsec', or choose a projected CRS."
        )
    if not crs.is_geographic and unit in _DEGREES_PER_UNIT:
        raise InputError(f"The resolution {resolution!r} is an angle, but {crs.name} is projected. Try '2km'.")
    if unit in _METRES_PER_UNIT:
        return size * _METRES_PER_UNIT[unit] / crs.axis_info[0].unit_conversion_factor
    return size * _DEGREES_PER_UNIT.get(unit, 1)


@dataclass(frozen=True, eq=False)
class Grid:
    """A north-up lattice of cells in any CRS. Two grids are equal if they agree to 1/1000 of a cell.

    Create one with `Grid.from_bounds`, `Grid.from_transform` or `grid_around`. It is immutable.

    Parameters
    ----------
    crs : pyproj.CRS
        Coordinate reference system.
    west, north : float
        Coordinates of the upper-left corner, in CRS units.
    cell_width, cell_height : float
        Size of a cell, in CRS units.
    height, width : int
        Number of rows and of columns.

    Raises
    ------
    InputError
        If the grid has more than 250 million cells.

    Examples
    --------
    >>> grid = Grid.from_bounds((-125, 24.5, -66.5, 50), crs="EPSG:4326", resolution="10arcmin")
    >>> grid.shape
    (153, 351)
    """

    crs: pyproj.CRS
    west: float
    north: float
    cell_width: float
    cell_height: float
    height: int
    width: int

    def __post_init__(self) -> None:
        if self.size > MAX_CELLS:
            raise InputError(
                f"The grid would have {self.height:,} x {self.width:,} cells, and the limit is "
                f"{MAX_CELLS:,}. Choose a coarser resolution or smaller bounds."
            )

    @classmethod
    def from_bounds(cls, bounds: BoundsLike, *, crs: CRSLike, resolution: float | str, snap: bool = False) -> Self:
        """Create the grid of square cells that covers `bounds`.

        The west and north edges are kept. The east and south edges move outward to a whole number of cells.

        Parameters
        ----------
        bounds : sequence of float
            West, south, east and north, in CRS units. In a geographic CRS, a positive west with a
            negative east crosses the antimeridian.
        crs : pyproj.CRS, str or int
            Anything that `pyproj.CRS.from_user_input` accepts, such as "EPSG:5070".
        resolution : float or str
            Cell size in CRS units, or with a unit: "10arcmin", "30arcsec", "2km" or "250m".
        snap : bool, default False
            Move all edges outward to multiples of the cell size.

        Returns
        -------
        Grid

        Raises
        ------
        InputError
            If `bounds`, `crs` or `resolution` is invalid, or the grid would have more than 250 million cells.

        Examples
        --------
        >>> Grid.from_bounds((-1500, 10, 2001, 2000), crs="EPSG:5070", resolution="1km", snap=True).bounds
        Bounds(west=-2000.0, south=0.0, east=3000.0, north=2000.0)
        """
        crs = parse_crs(crs)
        cell_size = parse_resolution(resolution, crs)
        west, south, east, north = _validate_bounds(bounds, crs)
        if snap:
            west = math.floor(west / cell_size + 1e-6) * cell_size
            north = math.ceil(north / cell_size - 1e-6) * cell_size
        tolerance = 1e-6 if snap else 1e-3  # in cells; users often round bounds and resolutions
        height = max(1, math.ceil((north - south) / cell_size - tolerance))
        width = max(1, math.ceil((east - west) / cell_size - tolerance))
        return cls(crs, west, north, cell_size, cell_size, height, width)

    @classmethod
    def from_transform(cls, transform: Affine, shape: tuple[int, int], *, crs: CRSLike) -> Self:
        """Create the grid of a raster's pixels. A south-up raster gives the equivalent north-up grid.

        Parameters
        ----------
        transform : affine.Affine
            Transform from column and row to x and y.
        shape : tuple of int
            Number of rows and of columns.
        crs : pyproj.CRS, str or int
            Anything that `pyproj.CRS.from_user_input` accepts.

        Returns
        -------
        Grid

        Raises
        ------
        InputError
            If `transform` is rotated or `crs` is invalid.

        Examples
        --------
        >>> Grid.from_transform(Affine(30, 0, 0, 0, -30, 60), (2, 3), crs="EPSG:5070").bounds
        Bounds(west=0.0, south=0.0, east=90.0, north=60.0)
        """
        if transform.b or transform.d:
            raise InputError("A rotated raster cannot serve as the grid. Give a CRS and a resolution.")
        west = min(transform.c, transform.c + transform.a * shape[1])
        north = max(transform.f, transform.f + transform.e * shape[0])
        return cls(parse_crs(crs), west, north, abs(transform.a), abs(transform.e), *shape)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.height * self.width

    @property
    def extent(self) -> Tile:
        """The tile that covers the whole grid."""
        return Tile(0, 0, self.height, self.width)

    @property
    def transform(self) -> Affine:
        """The affine transform from column and row to x and y."""
        return Affine(self.cell_width, 0, self.west, 0, -self.cell_height, self.north)

    @property
    def bounds(self) -> Bounds:
        """The outer edges: west, south, east and north, in CRS units."""
        south = self.north - self.height * self.cell_height
        east = self.west + self.width * self.cell_width
        return Bounds(self.west, south, east, self.north)

    @property
    def cell_km(self) -> float:
        """The nominal side of a cell: north to south, if the CRS is geographic."""
        return self.cell_height * get_metres_per_unit(self.crs) / 1000

    def crop(self, tile: Tile) -> Self:
        """Return the grid of the cells in `tile`."""
        west = self.west + tile.col * self.cell_width
        north = self.north - tile.row * self.cell_height
        return replace(self, west=west, north=north, height=tile.height, width=tile.width)

    def centres(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Return the coordinates of cell centres.

        Parameters
        ----------
        rows, cols : numpy.ndarray
            Zero-based indices, from the upper-left corner. They may be fractional.

        Returns
        -------
        x, y : numpy.ndarray
            Coordinates in CRS units, with the shapes of `cols` and of `rows`.

        Examples
        --------
        >>> grid = Grid.from_bounds((0, 0, 2000, 1000), crs="EPSG:5070", resolution="1km")
        >>> grid.centres(np.array([0, 0]), np.array([0, 1]))
        (array([ 500., 1500.]), array([500., 500.]))
        """
        return self.west + (cols + 0.5) * self.cell_width, self.north - (rows + 0.5) * self.cell_height

    def compute_positions(self, x: Array, y: Array, crs: pyproj.CRS) -> tuple[Array, Array]:
        """Return the fractional row and column of points, which may lie outside the grid."""
        x, y = transform_points(crs, self.crs, x, y)
        if self.crs.is_geographic:
            x = unwrap_longitude(x, self.west + self.width * self.cell_width / 2)
        return (self.north - y) / self.cell_height, (x - self.west) / self.cell_width

    def locate_points(self, x: Array, y: Array, crs: pyproj.CRS) -> Array:
        """Return the flat index (row * width + col) of the cell that contains each point, or -1 outside the grid.

        A point on a cell boundary belongs to the cell east or south of it, except on the grid's outer edge.
        """
        # Rounding stops floating-point error from deciding the cell of a point on a boundary.
        rows, cols = (np.round(axis, 9) for axis in self.compute_positions(x, y, crs))
        is_inside = (rows >= 0) & (rows <= self.height) & (cols >= 0) & (cols <= self.width)
        row = np.minimum(np.floor(rows), self.height - 1)
        col = np.minimum(np.floor(cols), self.width - 1)
        return np.where(is_inside, row * self.width + col, -1).astype(np.int64)

    def areas(self, rows: Array, cols: Array) -> Array:
        """Return the ground area of cells on the WGS 84 ellipsoid, in any projection.

        A cell that extends beyond a pole or the edge of a world map has the area of its part on the Earth.

        Parameters
        ----------
        rows, cols : numpy.ndarray
            Zero-based indices, from the upper-left corner. They are broadcast together.

        Returns
        -------
        numpy.ndarray
            Areas in square kilometres.

        Examples
        --------
        >>> grid = Grid.from_bounds((0, 0, 1, 60), crs="EPSG:4326", resolution=1)
        >>> grid.areas(np.array([0, 59]), np.array(0)).round()
        array([ 6310., 12308.])
        """
        # Area varies slowly, so it is measured on a sparse lattice and interpolated.
        from scipy.ndimage import map_coordinates

        lattice, row_step, col_step = _compute_area_lattice(self)
        rows, cols = np.broadcast_arrays(rows, cols)
        indices = [rows.ravel() / row_step, cols.ravel() / col_step]
        areas = map_coordinates(lattice, indices, order=1, mode="nearest").reshape(rows.shape)
        if (is_near_edge := np.isnan(areas)).any():
            areas[is_near_edge] = np.nansum(_sample_areas(self, rows[is_near_edge], cols[is_near_edge]), axis=-1)
        if self.crs.is_geographic and self.width * self.cell_width > 360.001:
            # Longitudes belong to the 360 degrees around the centre, as in `compute_positions`.
            areas *= np.clip(180 / self.cell_width - np.abs(cols + 0.5 - self.width / 2) + 0.5, 0, 1)
        return np.maximum(areas, MIN_AREA_FRACTION * self.cell_km**2)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid) or self.shape != other.shape:
            return False
        has_same_bounds = np.allclose(self.bounds, other.bounds, rtol=0, atol=self.cell_width / 1000)
        return has_same_bounds and self.crs.equals(other.crs, ignore_axis_order=True)

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        cell_size = f"{self.cell_width:.6g} {self.crs.axis_info[0].unit_name}"
        return f"<Grid of {self.height} x {self.width} cells of {cell_size} in {self.crs.name}>"


def _validate_bounds(bounds: BoundsLike, crs: pyproj.CRS) -> Bounds:
    if len(bounds) != 4 or not np.isfinite(bounds).all():
        raise InputError(f"The bounds {list(bounds)} must be four numbers: west, south, east, north.")
    west, south, east, north = map(float, bounds)
    if crs.is_geographic and west > 0 > east:
        east += 360  # the bounds cross the antimeridian
    if west >= east or south >= north:
        raise InputError(f"The bounds {list(bounds)} must be in the order west, south, east, north.")
    if crs.is_geographic and (max(-south, north) > 90.001 or east - west > 360.001):
        raise InputError(f"The bounds {list(bounds)} are not degrees of longitude and latitude in {crs.name}.")
    return Bounds(west, south, east, north)


@lru_cache(maxsize=8)
def _compute_area_lattice(grid: Grid) -> tuple[Array, float, float]:
    """Return the areas of regularly spaced cells, and the spacing in rows and columns. NaN marks the Earth's edge."""
    rows, cols, row_step, col_step = _select_cells(grid, max_rows=1025, max_cols=33)
    areas = _compute_corner_areas(grid, rows, cols)
    if np.isnan(areas).any():
        rows, cols, row_step, col_step = _select_cells(grid, max_rows=257, max_cols=257)
        areas = _sample_areas(grid, rows, cols).sum(axis=-1)
    return areas, row_step, col_step


def _select_cells(grid: Grid, *, max_rows: int, max_cols: int) -> tuple[Array, Array, float, float]:
    rows, row_step = np.linspace(0, max(grid.height - 1, 1), min(max(grid.height, 2), max_rows), retstep=True)
    cols, col_step = np.linspace(0, max(grid.width - 1, 1), min(max(grid.width, 2), max_cols), retstep=True)
    row_indices, col_indices = np.meshgrid(rows, cols, indexing="ij")
    return row_indices, col_indices, float(row_step), float(col_step)


def _compute_corner_areas(grid: Grid, rows: Array, cols: Array) -> Array:
    """Return areas from the cells' corners in a cylindrical equal-area CRS, or NaN where that would be inaccurate."""
    x, y = grid.centres(rows, cols)
    equal_area = parse_crs("+proj=cea +datum=WGS84")
    max_y = 90 if grid.crs.is_geographic else np.inf
    corners = [
        transform_points(
            grid.crs, equal_area, x + dx * grid.cell_width / 2, np.clip(y + dy * grid.cell_height / 2, -max_y, max_y)
        )
        for dx, dy in ((-1, -1), (1, 1), (-1, 1), (1, -1))
    ]
    # A quadrilateral's area is half of the cross product of its diagonals.
    first_dx, first_dy = np.subtract(corners[1], corners[0])
    second_dx, second_dy = np.subtract(corners[3], corners[2])
    equator_metres = 2 * math.pi * (RADIUS_KM * 1000)
    # A diagonal that crosses the antimeridian is otherwise almost as long as the equator.
    first_dx = (first_dx + equator_metres / 2) % equator_metres - equator_metres / 2
    second_dx = (second_dx + equator_metres / 2) % equator_metres - equator_metres / 2
    areas = np.abs(first_dx * second_dy - first_dy * second_dx) / 2e6
    if grid.crs.is_geographic:
        return areas
    # Meridians converge across a cell that is large or near a pole, so its edges are curves in that CRS.
    longitude_span = np.maximum(np.abs(first_dx), np.abs(second_dx)) / equator_metres * 360
    is_polar = np.abs(corners[0][1]) > _POLAR_CEA_METRES
    return np.where((longitude_span > MAX_CORNER_DEGREES) | is_polar, np.nan, areas)


def _sample_areas(grid: Grid, rows: Array, cols: Array) -> Array:
    """Return the areas of equal subdivisions of each projected cell along a last axis, with NaN off the Earth."""
    count = int(np.clip(math.ceil(grid.cell_km / 50), 2, 10))
    offsets = (np.arange(count) + 0.5) / count - 0.5
    x, y = grid.centres(rows[..., None] + offsets.repeat(count), cols[..., None] + np.tile(offsets, count))
    return compute_areal_scale(x, y, grid.crs) * grid.cell_width * grid.cell_height / count**2
