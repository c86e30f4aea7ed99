"""A spread simulator's fuel grid, read tile by tile. It can have more pixels than a Grid allows."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np
import shapely

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.geodesy import get_metres_per_unit
from wildfire_gis.grid import CRSLike, Grid, Tile
from wildfire_gis.readers.rasters.load import read_raster
from wildfire_gis.readers.rasters.pixels import Raster, apply_affine
from wildfire_gis.readers.rasters.quantities import select_bands

LANDFIRE_NON_BURNABLE = (91, 92, 93, 98, 99)
ANDERSON_CODES = frozenset(range(1, 14))
SCOTT_BURGAN_CODES = frozenset(
    [*range(101, 110), *range(121, 125), *range(141, 150), *range(161, 166), *range(181, 190), *range(201, 205)]
)
LANDFIRE_FUEL_NAME = re.compile(r"fbfm|(?<![a-z])f(13|40)(?!\d)", re.IGNORECASE)
# Fixed, because the numbering of pixels, and so a seeded simulation, follows the tiles.
TILE_SHAPE = (256, 2048)
LATTICE_STEP = 32  # in pixels, between the positions that are transformed exactly
MAX_INTERPOLATION_ERROR = 0.01  # in pixels

type CodeSelection = str | int | Iterable[str | int]


class FuelTile(NamedTuple):
    """Masks of the pixels of one tile."""

    has_data: Array
    is_burnable: Array


@dataclass(frozen=True)
class FuelGrid:
    """A single-band raster of fuel codes."""

    raster: Raster
    non_burnable: tuple[int, ...]
    background: tuple[int, ...]  # codes that mean nodata, though the file does not say so

    @classmethod
    def open(cls, path: PathLike, non_burnable: CodeSelection | None, crs: CRSLike | None = None) -> Self:
        """Open `path`, in `crs` if it states none. Without `non_burnable`, it must hold LANDFIRE's fuel models."""
        raster = _select_fuel_band(read_raster(path, crs=crs))
        if non_burnable is not None:
            return cls(raster, _parse_codes(non_burnable), ())
        if not _has_landfire_codes(raster):
            raise InputError(
                f"{raster.label} does not hold LANDFIRE's fuel models, so its non-burnable codes are unknown. "
                "List them, as in --non-burnable 101,102 (non_burnable= in Python), or write --non-burnable none."
            )
        return cls(raster, LANDFIRE_NON_BURNABLE, (0,))

    @property
    def pixel_km(self) -> float:
        """The nominal side of a pixel."""
        return math.sqrt(abs(self.raster.transform.determinant)) * get_metres_per_unit(self.raster.crs) / 1000

    def list_tiles(self) -> list[Tile]:
        return self.raster.extent.split(*TILE_SHAPE)

    def build_footprint(self) -> gpd.GeoDataFrame:
        """Return the raster's outline."""
        height, width = self.raster.shape
        corners = apply_affine(self.raster.transform, np.array([0, width, width, 0]), np.array([0, 0, height, height]))
        return gpd.GeoDataFrame(geometry=[shapely.Polygon(np.column_stack(corners))], crs=self.raster.crs)

    def compute_centres(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Return the x and y of pixel centres."""
        return apply_affine(self.raster.transform, cols + 0.5, rows + 0.5)

    def read(self, tile: Tile) -> FuelTile:
        codes = self.raster.read(tile)[0]
        has_data = ~np.isnan(codes) & ~np.isin(codes, self.background)
        return FuelTile(has_data, has_data & ~np.isin(codes, self.non_burnable))

    def compute_positions(self, tile: Tile, grid: Grid) -> Array:
        """Return the fractional row and column in `grid` of each pixel centre of `tile`, stacked on axis 0.

        They are interpolated on a lattice where that is accurate, because transforming every pixel takes far longer.
        """
        node_rows, node_cols = (np.arange(size // LATTICE_STEP + 3) * LATTICE_STEP for size in tile.shape)
        lattice = self._transform_pixels(tile.row + node_rows, tile.col + node_cols, grid)
        # The error of linear interpolation is an eighth of the second difference.
        error_cells = sum(np.abs(np.diff(lattice, n=2, axis=axis)).max() for axis in (1, 2)) / 8
        if not error_cells * grid.cell_km < MAX_INTERPOLATION_ERROR * self.pixel_km:  # also true for NaN
            return self._transform_pixels(np.arange(*tile.window[0]), np.arange(*tile.window[1]), grid)
        by_column = _interpolate_rows(lattice.swapaxes(1, 2), tile.width)
        return _interpolate_rows(np.ascontiguousarray(by_column.swapaxes(1, 2)), tile.height)

    def _transform_pixels(self, rows: Array, cols: Array, grid: Grid) -> Array:
        x, y = self.compute_centres(*np.meshgrid(rows, cols, indexing="ij"))
        return np.stack(grid.compute_positions(x, y, self.raster.crs))


def _interpolate_rows(nodes: Array, row_count: int) -> Array:
    """Interpolate `row_count` rows along axis 1 of `nodes`, whose rows are LATTICE_STEP apart."""
    indices, offsets = np.divmod(np.arange(row_count), LATTICE_STEP)
    values = np.diff(nodes, axis=1).take(indices, axis=1)
    values *= offsets[:, None] / LATTICE_STEP
    values += nodes.take(indices, axis=1)
    return values


def _select_fuel_band(raster: Raster) -> Raster:
    """Return the only band of `raster`, or the fuel models of a landscape file."""
    if len(raster.bands) == 1:
        return raster
    indices = [index for index, band in enumerate(raster.bands) if _is_fuel_model_name(band.name)]
    if len(indices) != 1:
        raise InputError(
            f"{raster.label} has {len(raster.bands)} bands, and their names do not identify one as the fuel models. "
            "Extract that band with `wildfire-gis convert --bands`."
        )
    return select_bands(raster, indices)


def _is_fuel_model_name(name: str) -> bool:
    return bool(LANDFIRE_FUEL_NAME.search(name) or re.search(r"fuel[ _-]?model", name, re.IGNORECASE))


def _has_landfire_codes(raster: Raster) -> bool:
    """Return whether `raster` is named as LANDFIRE's fuel models, or its codes can only be those.

    Burnable codes alone are no evidence: 101 and 102 are grass in LANDFIRE, but rock and water in Canada.
    """
    file_name = re.split(r"[/\\]", raster.bands[0].path)[-1]
    if LANDFIRE_FUEL_NAME.search(f"{file_name} {raster.bands[0].name}"):
        return True
    codes = set(raster.sample[0].tolist()) - {0}
    burnable_codes = codes.difference(LANDFIRE_NON_BURNABLE)
    return burnable_codes != codes and (burnable_codes <= ANDERSON_CODES or burnable_codes <= SCOTT_BURGAN_CODES)


def _parse_codes(codes: CodeSelection) -> tuple[int, ...]:
    """Return the integers in `codes`.

    >>> _parse_codes("91, 92"), _parse_codes([98]), _parse_codes("none")
    ((91, 92), (98,), ())
    """
    text = str(codes) if isinstance(codes, str | int) else ",".join(map(str, codes))
    if text.strip().lower() == "none":
        return ()
    try:
        return tuple(map(int, re.findall(r"[^,;\s]+", text)))
    except ValueError as error:
        raise InputError(f"non_burnable is {text!r}, but must be whole numbers such as 91,92,98, or none.") from error
