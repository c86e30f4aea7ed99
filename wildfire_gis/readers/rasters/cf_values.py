"""Windows of a CF variable, unpacked and masked."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.cf_grid import SpatialLayout
from wildfire_gis.readers.rasters.validity import parse_fill_values, parse_numbers, parse_valid_range

if TYPE_CHECKING:
    import xarray as xr

# The netCDF and HDF5 libraries are not thread-safe, even on different files.
NETCDF_LOCK = threading.RLock()
# ERA5 keeps final and preliminary months apart on this dimension, with data in only one.
VERSION_DIMENSION = "expver"


@dataclass(frozen=True)
class ValueEncoding:
    """How the numbers of a variable become physical values."""

    packing: Mapping[str, Any]  # the attributes that xarray applies
    fill_values: Array  # as stored
    valid_range: tuple[float, float]  # in physical values
    is_packed: bool
    dtype: str  # of the physical values

    @classmethod
    def from_array(cls, array: xr.DataArray) -> ValueEncoding:
        """Read the attributes of `array`. If xarray has decoded it already, only the valid range is left to apply."""
        attrs = array.attrs
        packing = {
            key: parse_numbers(attrs[key])[0]
            for key, identity in (("scale_factor", 1), ("add_offset", 0))
            if key in attrs and parse_numbers(attrs[key]).tolist() not in ([], [identity])
        }
        is_packed = bool(packing)
        if "_Unsigned" in attrs and array.dtype.kind in "iu":
            packing["_Unsigned"] = str(attrs["_Unsigned"]).lower()
        fill_values = parse_fill_values(attrs, array.dtype)
        if is_packed and not len(fill_values) and array.dtype.kind == "i" and array.dtype.itemsize > 1:
            # The library's default fill, and the usual untagged one. Unpacked, they would look like data.
            untagged = [] if packing.get("_Unsigned") == "true" else [np.iinfo(array.dtype).min + 1, -9999]
            fill_values = np.array(untagged, array.dtype)
        dtype = _unpack(np.zeros(1, array.dtype), packing).dtype
        return cls(
            packing=packing,
            fill_values=fill_values,
            valid_range=_find_physical_range(array),
            is_packed=is_packed or "scale_factor" in array.encoding,
            dtype="float32" if is_packed else {"bool": "uint8", "float16": "float32"}.get(dtype.name, dtype.name),
        )

    @property
    def nodata(self) -> float | None:
        """The first fill value as it reads after unpacking, or NaN if the values are scaled."""
        if self.is_packed:
            return math.nan
        return _unpack(self.fill_values, self.packing)[0].item() if len(self.fill_values) else None

    def decode(self, stored: Array) -> tuple[Array, Array]:
        """Return the physical values of `stored`, and a mask that is True where they are missing."""
        values = _unpack(stored, self.packing)
        missing = np.isnan(values)
        for fill_value in self.fill_values:
            missing |= stored == fill_value
        low, high = self.valid_range
        if low > -math.inf or high < math.inf:
            missing |= (values < low) | (values > high)
        return values, missing


def _unpack(stored: Array, packing: Mapping[str, Any]) -> Array:
    import xarray as xr

    if not packing:
        return stored
    variable = xr.Variable("pixel", stored.ravel(), dict(packing))
    return xr.conventions.decode_cf_variable("", variable, decode_times=False).values.reshape(stored.shape)


def _find_physical_range(array: xr.DataArray) -> tuple[float, float]:
    """Return the valid range in physical values. CF states it in stored numbers, unless its type differs."""
    attrs = {**array.encoding, **array.attrs}
    stored_type = np.dtype(attrs.get("dtype", array.dtype))
    if str(attrs.get("_Unsigned")).lower() == "true" and stored_type.kind == "i":
        stored_type = np.dtype(f"u{stored_type.itemsize}")
    scale = next(iter(parse_numbers(attrs.get("scale_factor")).tolist()), 1)
    offset = next(iter(parse_numbers(attrs.get("add_offset")).tolist()), 0)
    low, high = parse_valid_range(attrs, stored_type, scale, offset)
    margin = 0.5 if stored_type.kind in "iu" else 0  # unpacking rounds
    low, high = sorted([(low - margin) * scale + offset, (high + margin) * scale + offset])
    return low, high


@dataclass(frozen=True, eq=False)
class CFVariable:
    """A lazily indexed variable. It can be pickled and read from any thread, and keeps no file open."""

    label: str
    name: str
    data: xr.Variable[Any, Any]
    layout: SpatialLayout
    band_dimensions: tuple[str, ...]  # bands are numbered over these in C order
    encoding: ValueEncoding
    tags: Mapping[str, str]
    close: Callable[[], None] | None = None  # closes the file, which xarray reopens on the next read

    def read(self, indexes: Sequence[int], window: Tile, dtype: str, nodata: float | None) -> Array:
        """Return the physical values of the bands `indexes`, from 1, in `window`. The file is read in one call."""
        sizes = [self.data.sizes[dimension] for dimension in self.band_dimensions]
        positions = np.unravel_index(np.subtract(indexes, 1), sizes) if sizes else ()
        selections = [np.unique(position, return_inverse=True) for position in positions]
        stored = self._read_stored([unique for unique, _ in selections], window)
        result = np.full((len(indexes), *window.shape), nodata or 0, dtype)
        # One band at a time, so that the float64 intermediates stay small.
        for band, target in enumerate(result):
            versions = stored[tuple(inverse[band] for _, inverse in selections)]
            for version in versions[::-1]:
                values, missing = self.encoding.decode(version)
                with np.errstate(over="ignore"):
                    np.copyto(target, values, where=~missing, casting="unsafe")
        return result

    def _read_stored(self, band_positions: list[Array], window: Tile) -> Array:
        """Return stored numbers with the dimensions (*band_dimensions, version, y, x), north-up."""
        layout = self.layout
        indexers: dict[str, Any] = dict(zip(self.band_dimensions, band_positions, strict=True))
        for dimension, is_reversed, size, (start, stop) in zip(
            layout.dimensions, layout.is_reversed, layout.shape, window.window, strict=True
        ):
            indexers[dimension] = slice(size - stop, size - start) if is_reversed else slice(start, stop)
        try:
            with NETCDF_LOCK:
                try:
                    subset = self.data.isel(indexers).compute()
                finally:
                    if self.close:
                        self.close()
        except (OSError, RuntimeError) as error:
            raise InputError(f"{self.label} cannot be read; it may be corrupt or truncated ({error}).") from error
        order = (*self.band_dimensions, VERSION_DIMENSION, *layout.dimensions)
        stored: Array = subset.set_dims(order).values  # type: ignore[no-untyped-call]
        return np.flip(stored, tuple(axis for axis in (-2, -1) if layout.is_reversed[axis]))
