"""Choose a grid that covers features, points or a raster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyproj
import shapely
from affine import Affine

from wildfire_gis.alignment.layers import LayerSource, check_source
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.source_types import CRSLike, RasterSource, VectorSource
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import WGS84, parse_crs, transform_points, unwrap_longitude
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.load import read_raster
from wildfire_gis.readers.rasters.pixels import Raster, apply_affine

if TYPE_CHECKING:
    from wildfire_gis.readers.fires.ledger import Fires

CENTRAL_MERIDIAN_PARAMETERS = {"8802", "8812", "8822", "8833"}  # EPSG parameter codes
type Outline = tuple[Array, pyproj.CRS]  # geometries and their CRS


def grid_around(features: VectorSource, *, crs: CRSLike, resolution: float | str) -> Grid:
    """Return the grid that covers `features`, with its edges snapped outward to multiples of the cell size.

    Parameters
    ----------
    features : path or geopandas.GeoDataFrame
        Points, lines or polygons in any CRS.
    crs : str, int or CRS
        The CRS of the grid, such as ``"EPSG:5070"``.
    resolution : float or str
        The cell size, in the units of `crs` or with a unit, such as ``"4km"`` or ``"2.5arcmin"``.

    Returns
    -------
    Grid

    Raises
    ------
    InputError
        If `features` cannot be read or has no position in `crs`, or if `crs` or `resolution` is invalid.

    Examples
    --------
    >>> import geopandas as gpd
    >>> import shapely
    >>> district = gpd.GeoDataFrame(geometry=[shapely.box(200, 300, 2500, 1800)], crs="EPSG:5070")
    >>> grid_around(district, crs="EPSG:5070", resolution="1km").shape
    (2, 3)
    """
    from wildfire_gis.readers.vectors import read_vector

    frame = read_vector(features)
    grid_crs = parse_crs(crs)
    x, y = _project_outline((frame.geometry.to_numpy(), frame.crs), grid_crs)
    return _build_grid_around_points(x, y, grid_crs, resolution)


def _project_outline(outline: Outline, crs: pyproj.CRS) -> tuple[Array, Array]:
    """Return the x and y in `crs` of points that have the same extent as `outline`. Some may not be finite."""
    geometries, source_crs = outline
    west, south, east, north = shapely.total_bounds(geometries)
    dense_geometries = shapely.segmentize(geometries, max(east - west, north - south, 1e-9) / 2000)
    source_x, source_y = shapely.get_coordinates(dense_geometries).T
    x, y = transform_points(source_crs, crs, source_x, source_y)
    if source_crs.is_geographic and crs.is_geographic:
        x = unwrap_longitude(x, source_x)
    elif crs != source_crs:
        interior_x, interior_y = _find_interior_extremes(outline, crs)
        x = np.concatenate([x, interior_x])
        y = np.concatenate([y, interior_y])
    return x, y


def _find_interior_extremes(outline: Outline, crs: pyproj.CRS) -> tuple[Array, Array]:
    """Return the points of the world's outline in `crs` (the poles and both sides of the seam) inside `outline`.

    A polygon that contains one of them extends further in `crs` than its own outline does.
    """
    geometries, source_crs = outline
    parameters = crs.coordinate_operation.params if crs.coordinate_operation else []
    meridians = (parameter.value for parameter in parameters if parameter.code in CENTRAL_MERIDIAN_PARAMETERS)
    central_meridian = next(meridians, 0)
    max_lon, max_lat = 180 - 1e-7, 90 - 1e-7
    world = shapely.segmentize(shapely.box(-max_lon, -max_lat, max_lon, max_lat), 0.5)
    lon, lat = shapely.get_coordinates(world).T
    lon = unwrap_longitude(lon + central_meridian, 0)
    x, y = transform_points(WGS84, source_crs, lon, lat)
    if source_crs.is_geographic:
        x = unwrap_longitude(x, shapely.total_bounds(geometries)[::2].mean())
    _, indices = shapely.STRtree(shapely.points(x, y)).query(geometries, predicate="intersects")
    return transform_points(WGS84, crs, lon[indices], lat[indices])


def _build_grid_around_points(x: Array, y: Array, crs: pyproj.CRS, resolution: float | str) -> Grid:
    """Return the snapped grid that covers those of the points, given in `crs`, that are finite."""
    is_finite = np.isfinite(x)
    if not is_finite.any():
        raise InputError(f"The source has no position in {crs.name}. Check its CRS, or choose another for the grid.")
    x, y = x[is_finite], y[is_finite]
    if crs.is_geographic and np.ptp(unwrap_longitude(x, 180)) < min(np.ptp(x) - 1, 180):
        x = unwrap_longitude(x, 180)  # the points straddle the antimeridian
    # Points in a single row or column have zero extent, but need one cell.
    south = min(y.min(), np.nextafter(y.max(), -np.inf))
    east = max(x.max(), np.nextafter(x.min(), np.inf))
    return Grid.from_bounds((x.min(), south, east, y.max()), crs=crs, resolution=resolution, snap=True)


@dataclass(frozen=True)
class GridOptions:
    """The grid options of `convert`. Each that is None defaults to the source's own."""

    crs: CRSLike | None
    resolution: float | str | None
    bounds: Sequence[float] | None
    grid: Grid | None = None  # set if the options determine the grid without the source
    clip_outline: Outline | None = None  # what the grid covers instead of the source, if there are no bounds

    @classmethod
    def from_arguments(
        cls,
        like: Grid | RasterSource | None,
        crs: CRSLike | None,
        resolution: float | str | None,
        bounds: Sequence[float] | None,
    ) -> Self:
        """Validate the options before the source is read."""
        grid = None
        if like is not None:
            if any(option is not None for option in (crs, resolution, bounds)):
                raise InputError("--like gives the whole grid, so it cannot go with --crs, --resolution or --bounds.")
            grid = like if isinstance(like, Grid) else _read_like_grid(like)
        elif crs is not None and resolution is not None and bounds is not None:
            grid = Grid.from_bounds(bounds, crs=crs, resolution=resolution)
        return cls(crs, resolution, bounds, grid)

    def build_for_layer(self, source: LayerSource) -> Grid:
        if self.grid is not None:
            return self.grid
        if source.is_raster and self.resolution is None:
            return self._build_native_grid(source)
        outline = source.read_geometries()
        return self._build_around_outline(outline, self._get_crs(outline[1]), self._require_resolution())

    def build_for_fires(self, fires: Fires) -> Grid:
        if self.grid is not None:
            return self.grid
        resolution = self._require_resolution()
        crs = self._get_crs(fires.crs)
        if self.bounds is not None:
            return Grid.from_bounds(self.bounds, crs=crs, resolution=resolution)
        if self.clip_outline:
            return self._build_around_outline(self.clip_outline, crs, resolution)
        x, y = transform_points(fires.crs, crs, fires.table.x.to_numpy(), fires.table.y.to_numpy())
        return _build_grid_around_points(x, y, crs, resolution)

    def _get_crs(self, source_crs: pyproj.CRS) -> pyproj.CRS:
        return source_crs if self.crs is None else parse_crs(self.crs)

    def _require_resolution(self) -> float | str:
        if self.resolution is None:
            raise InputError("Points, lines and polygons have no cell size. Give --resolution, or --like a raster.")
        return self.resolution

    def _build_around_outline(self, outline: Outline, crs: pyproj.CRS, resolution: float | str) -> Grid:
        if self.bounds is not None:
            return Grid.from_bounds(self.bounds, crs=crs, resolution=resolution)
        return _build_grid_around_points(*_project_outline(self.clip_outline or outline, crs), crs, resolution)

    def _build_native_grid(self, source: LayerSource) -> Grid:
        """Return the raster's own grid or, for another CRS or other bounds, one with cells of about the same area."""
        raster = source.raster
        crs = self._get_crs(raster.crs)
        if crs == raster.crs and raster.transform.is_rectilinear and not raster.transform.b:
            if self.bounds is None:
                window = _find_window(raster, self.clip_outline) if self.clip_outline else raster.extent
                transform = raster.transform @ Affine.translation(window.col, window.row)
                return Grid.from_transform(transform, window.shape, crs=crs)
            return Grid.from_bounds(self.bounds, crs=crs, resolution=abs(raster.transform.a))
        outline = source.read_geometries()
        coarse_grid = self._build_around_outline(outline, crs, 0.5 if crs.is_geographic else "50km")
        pixel_size = coarse_grid.cell_width * PixelMapping(raster, coarse_grid).compute_cells_per_pixel() ** 0.5
        return self._build_around_outline(outline, crs, float(f"{pixel_size:.3g}"))


def _find_window(raster: Raster, outline: Outline) -> Tile:
    """Return the pixels of `raster` that the bounding box of `outline` overlaps."""
    x, y = _project_outline(outline, raster.crs)
    if raster.crs.is_geographic:
        x = unwrap_longitude(x, raster.transform.c + raster.transform.a * raster.shape[1] / 2)
    is_finite = np.isfinite(x + y)
    # Rounding keeps a polygon that ends on a pixel edge from adding a row or a column.
    cols, rows = np.round(apply_affine(~raster.transform, x[is_finite], y[is_finite]), 6)
    window = None
    if is_finite.any():
        top = math.floor(rows.min())
        left = math.floor(cols.min())
        window = Tile(top, left, math.ceil(rows.max()) - top, math.ceil(cols.max()) - left).intersect(raster.extent)
    if window is None:
        raise InputError(f"The polygons of --clip do not overlap {raster.label}. Check the CRS of each.")
    return window


def _read_like_grid(like: RasterSource) -> Grid:
    """Return the grid of the raster `like`, which is read as a source would be."""
    check_source(like)
    try:
        raster = read_raster(like, unpack=False)
    except InputError as error:
        raise InputError(
            f"--like cannot be used: {error}\n--layer and --source-crs apply only to the source. Name a variable as "
            "--like 'FILE|layername=NAME', or give --crs, --resolution and --bounds instead."
        ) from error
    return Grid.from_transform(raster.transform, raster.shape, crs=raster.crs)
