"""The Raster type: bands on one pixel lattice, backed by any number of files, and windowed reads of them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pyproj
from affine import Affine

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import open_raster
from wildfire_gis.grid import Tile
from wildfire_gis.readers.discovery import MAX_ZIPPED_BYTES, ExtractionDirectory
from wildfire_gis.readers.rasters.validity import UNBOUNDED
from wildfire_gis.time_axis import StepDate, TimeAxis

if TYPE_CHECKING:
    from wildfire_gis.readers.rasters.cf_values import ValueEncoding

# Nodata tags are often missing or outdated, so these values are nodata in every file.
SENTINELS = (-9999, -99999, -999999, -32768, -32767, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1)
MAX_VALID_MAGNITUDE = 1e19  # values of this magnitude or more, including infinity, are nodata
# These could be measurements, so they are nodata only in a file without a nodata tag.
UNTAGGED_INTEGER_SENTINELS = {"int8": (-128,), "int16": (-999, 32767), "uint16": (65535,), "int32": (-999,)}
UNTAGGED_FLOAT_SENTINELS = (-999, -999.9, -9999.9)
SAMPLE_WINDOW_SIZE = 64
MAX_FULL_SAMPLE_PIXELS = 2**21  # a file up to this size is sampled in full
MAX_SAMPLED_FILES = 16


def apply_affine(transform: Affine, x: Any, y: Any) -> tuple[Array, Array]:
    """Return `transform @ (x, y)`."""
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


class BandVariable(Protocol):
    """A source of pixels that GDAL does not read: a CF variable, or bands computed from other rasters."""

    @property
    def name(self) -> str: ...
    @property
    def tags(self) -> Mapping[str, str]: ...
    @property
    def encoding(self) -> ValueEncoding: ...

    def read(self, indexes: Sequence[int], window: Tile, dtype: str, nodata: float | None) -> Array:
        """Return the physical values of the bands `indexes`, from 1, in `window`."""


@dataclass(frozen=True)
class BandSource:
    """One band of one file, and its extent within the raster."""

    path: str  # as GDAL opens it, unless `variable` is set
    index: int
    extent: Tile
    nodata: float | None
    masked: bool = False  # by a mask or an alpha band
    fill_values: tuple[float, ...] = ()  # stored numbers that are missing, besides `nodata`
    valid_range: tuple[float, float] = UNBOUNDED  # of the stored numbers
    variable: BandVariable | None = None  # reads the pixels instead of GDAL, and applies their packing and validity

    @property
    def can_be_missing(self) -> bool:
        return self.masked or self.nodata is not None or bool(self.fill_values) or self.valid_range != UNBOUNDED

    def read_tags(self) -> dict[str, str]:
        """Return the tags or attributes of the file and of this band."""
        if self.variable:
            return dict(self.variable.tags)
        with open_raster(self.path) as dataset:
            return dataset.tags() | dataset.tags(self.index)


@dataclass(frozen=True)
class Band:
    """One band of a Raster. Its physical values are `stored * scale + offset`."""

    name: str
    sources: tuple[BandSource, ...]  # where they overlap, the first with valid data takes precedence
    scale: float = 1.0
    offset: float = 0.0
    units: str = ""  # after `scale` and `offset`
    date: StepDate | None = None  # of a step in a dated series
    month: int | None = None  # 1 to 12, if the band is one calendar month, dated or not
    source_units: str = ""  # as the file states them, if `scale` and `offset` convert from them
    month_days: int | None = None  # the length of the month of `date`, if the file states a calendar

    @property
    def path(self) -> str:
        """The path of the first source, whose metadata represents the band."""
        return self.sources[0].path


@dataclass(frozen=True)
class Raster:
    """A lazy description of a raster. It keeps no pixels in memory and no file open."""

    label: str  # for messages
    bands: tuple[Band, ...]
    crs: pyproj.CRS
    transform: Affine
    shape: tuple[int, int]
    block_shape: tuple[int, int]
    dtype: str
    nodata: float | None = None
    units: str = ""
    product: str = ""
    plausible_range: tuple[float, float] | None = None  # of the product's physical values
    background: frozenset[int] = frozenset()  # class codes that must not overwrite another tile's data
    extraction_directory: ExtractionDirectory | None = None  # keeps temporary files alive

    @property
    def extent(self) -> Tile:
        return Tile(0, 0, *self.shape)

    @property
    def is_packed(self) -> bool:
        variable = self.bands[0].sources[0].variable
        is_scaled = any((band.scale, band.offset) != (1, 0) for band in self.bands)
        return is_scaled or (variable is not None and variable.encoding.is_packed)

    @property
    def time_axis(self) -> TimeAxis:
        """The meaning of the band axis. Bands Jan to Dec are a climatology, even if they are those of one year."""
        named_axis = TimeAxis.from_band_names([band.name for band in self.bands])
        dates = tuple(band.date for band in self.bands if band.date)
        if named_axis.is_climatology:
            return named_axis
        return TimeAxis("dated", dates) if len(dates) == len(self.bands) else TimeAxis("static")

    @property
    def is_monthly(self) -> bool:
        return self.time_axis.is_climatology

    def with_nodata(self) -> Self:
        """Return this raster with a nodata value. uint8 is widened to int16, because all its values may be data."""
        if self.nodata is not None:
            return self
        dtype = np.dtype("int16" if self.dtype == "uint8" else self.dtype)
        if dtype.kind == "f":
            return replace(self, nodata=math.nan)
        return replace(self, dtype=dtype.name, nodata=np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max)

    def read_stored(self, tile: Tile) -> Array:
        """Return the stored numbers in `tile`, before scale and offset. Overviews are never used."""
        reads: dict[tuple[str, Tile], list[tuple[int, BandSource]]] = defaultdict(list)
        for band_index, band in enumerate(self.bands):
            for source in band.sources:
                if overlap := source.extent.intersect(tile):
                    reads[source.path, overlap].append((band_index, source))
        if len(reads) == 1:
            (path, overlap), indexed_sources = next(iter(reads.items()))
            if overlap == tile and len(indexed_sources) == len(self.bands):
                return self._read_file(path, overlap, [source for _, source in indexed_sources])
        stored = np.full((len(self.bands), *tile.shape), self.nodata or 0, self.dtype)
        for (path, overlap), indexed_sources in reads.items():
            file_values = self._read_file(path, overlap, [source for _, source in indexed_sources])
            for (band_index, _), values in zip(indexed_sources, file_values, strict=True):
                target = stored[band_index][overlap.get_slices_in(tile)]
                is_mosaic = len(self.bands[band_index].sources) > 1
                np.copyto(target, values, where=self._mask_fillable(target) if is_mosaic else True)
        return stored

    def _read_file(self, path: str, tile: Tile, sources: list[BandSource]) -> Array:
        first = sources[0]
        indexes = [source.index for source in sources]
        window = tile._replace(row=tile.row - first.extent.row, col=tile.col - first.extent.col)
        if first.variable:
            return first.variable.read(indexes, window, self.dtype, self.nodata)
        with open_raster(path) as dataset:
            # The cast also restores the sign of numbers that a header wrongly declares unsigned.
            numbers = dataset.read(indexes, window=window.window).astype(self.dtype, copy=False)
            if first.masked:
                numbers[dataset.read_masks(indexes, window=window.window) == 0] = self.nodata
        for source, values in zip(sources, numbers, strict=True):
            for fill_value in {source.nodata, *source.fill_values} - {None, self.nodata}:
                values[values == fill_value] = self.nodata
            if source.valid_range != UNBOUNDED:
                low, high = source.valid_range
                values[(values < low) | (values > high)] = self.nodata
        return numbers

    def _mask_fillable(self, stored: Array) -> Array:
        """Return a mask of the pixels that a later mosaic tile may overwrite: nodata and background."""
        is_fillable = self.mask_nodata(stored)
        for code in self.background:
            is_fillable |= stored == code
        return is_fillable

    def mask_nodata(self, stored: Array) -> Array:
        """Return a mask that is True where `stored` is the nodata value or a sentinel."""
        missing = (
            ~(np.abs(stored) < MAX_VALID_MAGNITUDE) if stored.dtype.kind == "f" else np.zeros(stored.shape, dtype=bool)
        )
        is_untagged = self.bands[0].sources[0].nodata is None
        untagged_sentinels = (
            UNTAGGED_FLOAT_SENTINELS if stored.dtype.kind == "f" else UNTAGGED_INTEGER_SENTINELS.get(self.dtype, ())
        )
        candidates = {self.nodata, *SENTINELS, *(untagged_sentinels if is_untagged else ())}
        # Only candidates within the value range need a pass over the array.
        low = float(np.fmin.reduce(stored, axis=None))
        high = float(np.fmax.reduce(stored, axis=None))
        for candidate in candidates:
            if candidate is not None and low - 1 <= candidate <= high + 1:
                missing |= stored == candidate
        return missing

    def read(self, tile: Tile) -> Array:
        """Return the physical values in `tile` as float32, with NaN for nodata."""
        stored = self.read_stored(tile)
        missing = self.mask_nodata(stored)
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(np.float32, copy=False)
            for band, numbers, physical in zip(self.bands, stored, values, strict=True):
                if (band.scale, band.offset) != (1, 0):
                    physical[:] = numbers * np.float64(band.scale) + band.offset
        values[missing] = np.nan
        self._check_plausible_range(values)
        return values

    def _check_plausible_range(self, values: Array) -> None:
        if not self.plausible_range:
            return
        low, high = self.plausible_range
        is_outside = (values < low) | (values > high)
        if is_outside.any():
            raise InputError(
                f"{self.label} holds {values[is_outside][0]:g}, but {self.product} is in {self.units}, from {low:g} "
                f"to {high:g}. If that value is nodata, set the file's nodata tag to it. If the file was rescaled, "
                "rename it so that it does not have the product's file name."
            )

    @cached_property
    def sample(self) -> tuple[Array, int]:
        """The sorted distinct stored numbers in windows spread over the first band, and the valid pixel count."""
        first_band = replace(self, bands=self.bands[:1])
        sources = self.bands[0].sources
        sources = sources[:: math.ceil(len(sources) / MAX_SAMPLED_FILES)]
        for windows_per_side in (4, 12):  # the denser pass is for a raster that is mostly nodata or constant
            windows_per_file_side = windows_per_side // len(sources) or 1
            windows = [window for source in sources for window in _list_sample_windows(source, windows_per_file_side)]
            valid_values = (stored[~self.mask_nodata(stored)] for stored in map(first_band.read_stored, windows))
            values = np.concatenate([np.empty(0, self.dtype), *valid_values])
            distinct_values = np.unique(values)
            if len(distinct_values) > 3 or len(windows) <= 1:
                break
        return distinct_values, len(values)


def _list_sample_windows(source: BandSource, windows_per_side: int) -> list[Tile]:
    """Return evenly spaced windows of `source`: all of it if it is small, and none if it is large and zipped."""
    extent = source.extent
    pixel_count = extent.height * extent.width
    if pixel_count <= MAX_FULL_SAMPLE_PIXELS:
        return [extent]
    if source.path.startswith("/vsizip/") and pixel_count > MAX_ZIPPED_BYTES:
        return []
    rows, cols = (
        np.linspace(start, stop, 2 * windows_per_side + 1)[1::2].astype(int).tolist() for start, stop in extent.window
    )
    windows = (Tile(row, col, SAMPLE_WINDOW_SIZE, SAMPLE_WINDOW_SIZE).intersect(extent) for row in rows for col in cols)
    return [window for window in windows if window]
