"""Rasters whose pixels are computed from other rasters as they are read."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.cf_values import ValueEncoding
from wildfire_gis.readers.rasters.pixels import BandSource, Raster
from wildfire_gis.readers.rasters.validity import UNBOUNDED

type BandReader = Callable[[Sequence[int], Tile], Array]  # takes band indices from 0; must be picklable


@dataclass(frozen=True, eq=False)
class ComputedVariable:
    """The pixels of computed bands. `tags` have the form of this package's files, so they state the quantity."""

    read_bands: BandReader
    tags: Mapping[str, str]
    encoding: ValueEncoding
    name: str = ""

    def read(self, indexes: Sequence[int], window: Tile, dtype: str, nodata: float | None) -> Array:
        return self.read_bands([index - 1 for index in indexes], window).astype(dtype, copy=False)


def build_computed_raster(template: Raster, read_bands: BandReader, metadata: RasterMetadata) -> Raster:
    """Return a raster with the lattice, band names and dates of `template`, and the pixels of `read_bands`.

    `metadata` gives their type, nodata value, quantity and units.
    """
    tags = {
        "title": metadata.title,
        "quantity": metadata.quantity,
        "provenance": json.dumps(metadata.provenance),
        "classes": json.dumps(metadata.classes),
    }
    encoding = ValueEncoding({}, np.empty(0), UNBOUNDED, is_packed=False, dtype=metadata.dtype)
    variable = ComputedVariable(read_bands, tags, encoding)
    band_units = metadata.band_units or (metadata.units,) * len(template.bands)
    bands = tuple(
        replace(
            band,
            sources=(BandSource(band.path, index, template.extent, metadata.nodata, variable=variable),),
            scale=1.0,
            offset=0.0,
            units=units,
            source_units="",
        )
        for index, (band, units) in enumerate(zip(template.bands, band_units, strict=True), start=1)
    )
    return replace(
        template,
        bands=bands,
        dtype=metadata.dtype,
        nodata=metadata.nodata,
        units=band_units[0],
        product="",
        plausible_range=None,
        background=frozenset(),
    )
