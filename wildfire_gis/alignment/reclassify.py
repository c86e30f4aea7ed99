"""Replace a raster's values by a table, as its pixels are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wildfire_gis.alignment.classes import NODATA_CODE
from wildfire_gis.alignment.computed import build_computed_raster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.identify import identify_legend
from wildfire_gis.readers.rasters.legends import UNKNOWN_LEGEND
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.quantities import select_bands
from wildfire_gis.readers.reclassification import ReclassificationTable, read_reclassification_table

MAX_LISTED_VALUES = 8


def reclassify_raster(raster: Raster, table_path: Path, *, legend: str | None = None) -> Raster:
    """Return `raster` with the values of the table at `table_path`. `legend` is that of the source's codes."""
    table = read_reclassification_table(table_path)
    fractional_keys = [key for key in table.new_values if not key.is_integer()]
    if fractional_keys and "int" in raster.dtype and not raster.is_packed:
        raise InputError(
            f"{table_path} has {fractional_keys[0]:g} in `from`, but {raster.label} holds whole numbers. "
            "Write them without a thousands separator."
        )
    background = frozenset() if raster.is_packed else identify_legend(raster, (), legend).background
    table = replace(table, new_values=dict.fromkeys(map(float, background), math.nan) | table.new_values)
    metadata = _build_metadata(table, len(raster.bands))
    reclassifier = Reclassifier(replace(raster, background=background), table, metadata.dtype, metadata.nodata)
    return build_computed_raster(raster, reclassifier.read_bands, metadata)


def _build_metadata(table: ReclassificationTable, band_count: int) -> RasterMetadata:
    """Describe the new values: classes if all are valid class codes, and otherwise measurements."""
    values = {value for value in (*table.new_values.values(), table.default) if value is not None}
    values = {value for value in values if not math.isnan(value)}
    if not all(value.is_integer() and 0 <= value < NODATA_CODE for value in values):
        return RasterMetadata((), "continuous", "Values", provenance={"band_kinds": ["continuous"] * band_count})
    classes = {}
    for code in sorted(map(int, values)):
        default_label, colour = UNKNOWN_LEGEND.get_entry(code)
        classes[code] = (table.labels.get(code, default_label), colour)
    dtype = "uint8" if max(values) < 255 else "uint16"
    provenance = {"band_kinds": ["classes"] * band_count, "legend": UNKNOWN_LEGEND.name}
    return RasterMetadata((), "classes", "Classes", "", dtype, np.iinfo(dtype).max, classes, provenance)


@dataclass(frozen=True)
class Reclassifier:
    """Reads windows of `raster` through `table`, as `dtype`."""

    raster: Raster
    table: ReclassificationTable
    dtype: str
    nodata: float

    def read_bands(self, indices: Sequence[int], window: Tile) -> Array:
        raster = select_bands(self.raster, indices)
        if raster.is_packed:
            values = raster.read(window)
            new_values, is_unlisted = self._look_up(values, np.isnan(values))
        elif raster.dtype in {"uint8", "uint16", "int16"}:
            values = raster.read_stored(window)
            positions = values.view(f"u{values.itemsize}")
            new_values, is_unlisted = (column.take(positions) for column in self._lookup_table)
        else:
            values = raster.read_stored(window)
            new_values, is_unlisted = self._look_up(values, raster.mask_nodata(values))
        if is_unlisted.any():
            unlisted = np.unique(values[is_unlisted])
            listing = ", ".join(map(str, unlisted[:MAX_LISTED_VALUES]))
            ending = ", ..." if len(unlisted) > MAX_LISTED_VALUES else ""
            raise InputError(
                f"{raster.label} holds {listing}{ending}, for which {self.table.path} has no row. Add a row for each, "
                "or one whose `from` is * for all other values. Its `to` may be nodata."
            )
        return new_values

    @cached_property
    def _lookup_table(self) -> tuple[Array, Array]:
        """The result of `_look_up` for every number of an 8-bit or 16-bit type, indexed by its bits."""
        size = np.dtype(self.raster.dtype).itemsize
        values = np.arange(256**size, dtype=f"u{size}").view(self.raster.dtype)
        return self._look_up(values, self.raster.mask_nodata(values))

    def _look_up(self, values: Array, is_missing: Array) -> tuple[Array, Array]:
        """Return the new values, and a mask of the values that the table does not cover."""
        table = self.table
        keys = sorted(table.new_values)
        default = math.nan if table.default is None else table.default
        targets = np.array([*(table.new_values[key] for key in keys), default])
        targets = np.nan_to_num(targets, nan=self.nodata).astype(self.dtype)
        # In the precision of the pixels, so that 0.1 in the table matches 0.1 in float32.
        key_array = np.array([*keys, math.inf], values.dtype if values.dtype.kind == "f" else float)
        positions = np.searchsorted(key_array[:-1], values)
        is_listed = key_array[positions] == values
        new_values = np.where(is_listed, targets[positions], targets[-1])
        new_values[is_missing] = self.nodata
        return new_values, ~(is_listed | is_missing) & (table.default is None)
