"""Arithmetic on the cells of a resampled raster, and the units that remain true after it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.units import MILLIMETRES

AGGREGATES: dict[str, Callable[..., Array]] = {"sum": np.sum, "mean": np.mean, "min": np.min, "max": np.max}
KIND_BY_QUANTITY = {"classes": "classes", "count": "total"}
KIND_DESCRIPTIONS = {"classes": "class codes", "angle": "directions"}
PER_TIME_UNITS = re.compile(r"year|yr|month|day", re.I)
MAX_NAMED_BANDS = 6


def parse_number(name: str, value: Any) -> float:
    """Return `value` as a float, or raise InputError unless it is a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} is {value!r}, but it must be a finite number, without quotes.")
    return float(value)


def get_band_kinds(metadata: RasterMetadata) -> list[str | None]:
    """Return the `Quantity.kind` of each band of a resampled raster."""
    default_kinds = [KIND_BY_QUANTITY.get(metadata.quantity, "continuous")] * len(metadata.bands)
    return list(metadata.provenance.get("band_kinds", default_kinds))


def get_units_by_band(metadata: RasterMetadata) -> tuple[str, ...]:
    return metadata.band_units or (metadata.units,) * len(metadata.bands)


def iter_float_tiles(raster: TiledRaster) -> Iterator[tuple[Tile, Array]]:
    """Yield the tiles as float64 [band, row, col], with NaN for nodata."""
    for tile, values in raster.tiles:
        float_values = values.reshape(-1, *tile.shape).astype(float)
        float_values[float_values == raster.metadata.nodata] = np.nan
        yield tile, float_values


def rescale_values(raster: TiledRaster, scale: float, offset: float, label: str) -> TiledRaster:
    """Return `value * scale + offset` as float32, in the same units."""
    _check_numeric(raster.metadata, "scale and offset", label)
    tiles = ((tile, (values * scale + offset).astype(np.float32)) for tile, values in iter_float_tiles(raster))
    rescaled = TiledRaster(raster.grid, replace(raster.metadata, dtype="float32", nodata=math.nan), tiles)
    return rescaled.with_provenance(scale=scale, offset=offset)


def _check_numeric(metadata: RasterMetadata, option: str, label: str) -> None:
    for kind in get_band_kinds(metadata):
        if kind in KIND_DESCRIPTIONS:
            raise InputError(
                f"{label} holds {KIND_DESCRIPTIONS[kind]}, to which {option} cannot be applied. Remove {option}, or "
                "select other bands. To change class codes, use reclassify."
            )


def convert_units(raster: TiledRaster, scale: float, offset: float, label: str) -> TiledRaster:
    """Return `value * scale + offset` without units, which the numbers alone cannot determine."""
    kinds = ["total" if kind == "total" and not offset else "continuous" for kind in get_band_kinds(raster.metadata)]
    rescaled = rescale_values(raster, scale, offset, label)
    return replace(rescaled, metadata=_relabel_metadata(rescaled.metadata, kinds, "", "rescaled"))


def aggregate_bands(raster: TiledRaster, statistic: str, label: str) -> TiledRaster:
    """Reduce the bands to one by `statistic`. A cell that is nodata in any band is nodata."""
    metadata = raster.metadata
    _check_numeric(metadata, "--aggregate", label)
    kinds = get_band_kinds(metadata)
    band_units = get_units_by_band(metadata)
    if len(set(band_units) - {""}) > 1 or len(set(kinds)) > 1 or metadata.title == "Terrain":
        raise InputError(
            f"The bands of {label} hold different quantities, so they have no {statistic}. Select bands of one "
            "quantity with --bands."
        )
    if len(metadata.bands) == 1:
        return raster
    kind = "total" if kinds[0] == "total" and statistic in {"sum", "mean"} else "continuous"
    units = band_units[0] if len(set(band_units)) == 1 and _keeps_units(statistic, kinds[0], band_units[0]) else ""
    bands = metadata.bands
    listing = ", ".join(bands) if len(bands) <= MAX_NAMED_BANDS else f"{len(bands)} bands"
    metadata = replace(metadata, bands=(f"{statistic.capitalize()} of {listing}",), dtype="float32", nodata=math.nan)
    aggregated = TiledRaster(
        raster.grid,
        _relabel_metadata(metadata, [kind], units, f"{statistic} of bands"),
        (
            (tile, AGGREGATES[statistic](values, axis=0, keepdims=True).astype(np.float32))
            for tile, values in iter_float_tiles(raster)
        ),
    )
    if outlook := metadata.provenance.get("outlook"):
        notes = " ".join(dict.fromkeys(filter(None, outlook["notes"])))
        return aggregated.with_provenance(outlook={"leads": [max(outlook["leads"])], "notes": [notes]})
    return aggregated


def _keeps_units(statistic: str, kind: str | None, units: str) -> bool:
    """Return whether `statistic` over bands is still in `units`.

    Probabilities of several months have no such statistic, and an extreme of totals does not add up over cells.
    """
    if kind == "probability" or (kind == "total" and statistic in {"min", "max"}):
        return False
    if statistic != "sum":
        return True
    is_amount = kind == "total" or units in {MILLIMETRES, "share of cell"}
    return is_amount and not PER_TIME_UNITS.search(units)


def _relabel_metadata(metadata: RasterMetadata, kinds: list[str], units: str, operation: str) -> RasterMetadata:
    """Replace every description of the quantity. The method is extended, because "sum" alone marks a total."""
    method = f"{metadata.provenance.get('method')}, then {operation}"
    provenance = {**metadata.provenance, "band_kinds": kinds, "method": method}
    title = Path(provenance.get("source", "Values")).stem
    return replace(
        metadata, quantity="continuous", title=title, units=units, band_units=(), classes={}, provenance=provenance
    )
