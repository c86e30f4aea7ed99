"""The Stack: a directory of GeoTIFFs on one grid, with the fires and the region."""

from __future__ import annotations  # so that inspect.signature need not resolve the lazily imported types

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wildfire_gis.alignment.exposure import Exposure, Gap
from wildfire_gis.alignment.manifest import FireManifest, StackManifest
from wildfire_gis.alignment.weather_series import WeatherSeries, open_weather
from wildfire_gis.arrays import Array
from wildfire_gis.display import format_band_range, render_html
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import RasterMetadata, open_raster, read_grid, read_metadata, read_tile
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.output_layout import (
    ALIGNED_DIRECTORY,
    FIRE_COUNTS_FILE,
    FIRE_TABLE_FILE,
    REGION_FILE,
    STACK_FILE,
    get_layer_file,
)
from wildfire_gis.readers.fires.ledger import Ledger

if TYPE_CHECKING:
    import xarray as xr

ZONES_FILE = "exposure_zones.tif"
MAX_CACHED_BYTES = 128 * 2**20  # if all layers together are smaller, they are decoded once and kept in memory


@dataclass(frozen=True, eq=False)
class Stack:
    """Layers, a region and fires on one grid, as returned by `align` and `Stack.open`.

    Pixels are read from disk on demand. The properties that describe fires raise InputError unless `has_fires`.

    Attributes
    ----------
    directory : pathlib.Path
        The directory of the aligned files.
    grid : Grid
        The grid of every layer.
    layers : dict of str to RasterMetadata
        The band names, units and classes of each layer, by layer name.
    manifest : StackManifest
        The contents of ``stack.json``.

    Examples
    --------
    >>> import geopandas as gpd
    >>> import wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((0, 0, 3000, 2000), crs="EPSG:5070", resolution="1km")
    >>> towns = gpd.GeoDataFrame(geometry=gpd.points_from_xy([500], [1500]), crs="EPSG:5070")
    >>> stack = wg.align({"towns": {"path": towns, "kind": "density"}}, grid=grid, region="bounds")
    >>> stack.layers["towns"].units, stack.read("towns").shape, stack.has_fires
    ('per km²', (1, 2, 3), False)
    """

    directory: Path
    grid: Grid
    layers: dict[str, RasterMetadata]
    manifest: StackManifest

    @classmethod
    def open(cls, folder: PathLike) -> Stack:
        """Open the files that `align` wrote, in this release or an earlier one.

        Parameters
        ----------
        folder : path
            An ``aligned`` directory, or the output directory that contains one.

        Returns
        -------
        Stack

        Raises
        ------
        InputError
            If ``stack.json`` is missing, corrupt or of a newer format, or if the files come from different runs.
        """
        directory = Path(folder).resolve()
        if (directory / ALIGNED_DIRECTORY / STACK_FILE).exists():
            directory /= ALIGNED_DIRECTORY
        manifest = StackManifest.load(directory)
        metadata_by_file = {file: read_metadata(directory / file) for file in manifest.file_fingerprints}
        for file, metadata in metadata_by_file.items():
            _check_fingerprint(directory / file, metadata.provenance, manifest.file_fingerprints[file])
        layers = {name: metadata_by_file[get_layer_file(name)] for name in manifest.layer_digests}
        return cls(directory, read_grid(directory / REGION_FILE), layers, manifest)

    def get_layer_path(self, name: str) -> Path:
        """Return the path of the GeoTIFF of the layer `name`."""
        lookup_option("layer", name, self.layers)
        return self.directory / get_layer_file(name)

    def read(self, name: str, tile: Tile | None = None) -> Array:
        """Read the values of one layer.

        Parameters
        ----------
        name : str
            A key of `layers`.
        tile : Tile, optional
            The window to read, which may extend beyond the grid. By default, the whole grid.

        Returns
        -------
        numpy.ndarray
            Float32 values with shape (bands, rows, columns). Nodata and cells beyond the grid are NaN.

        Raises
        ------
        InputError
            If there is no layer `name`.
        """
        if tile is None or name not in self._layer_cache:
            return read_tile(self.get_layer_path(name), tile)
        return extract_tile(self._layer_cache[name], tile, np.nan)

    @cached_property
    def _layer_cache(self) -> dict[str, Array]:
        band_count = sum(len(metadata.bands) for metadata in self.layers.values())
        byte_count = np.dtype(np.float32).itemsize * self.grid.size * band_count
        return {name: self.read(name) for name in self.layers} if byte_count < MAX_CACHED_BYTES else {}

    @cached_property
    def region(self) -> Array:
        """The fraction of each modelled cell that is in the region, and 0 in all other cells."""
        return read_tile(self.directory / REGION_FILE)[0]

    @cached_property
    def fires(self) -> pd.DataFrame:
        """The fires that were kept: x, y, row, col, year, month (0 if unknown), date and hectares."""
        self._require_fires()
        path = self.directory / FIRE_TABLE_FILE
        table = pd.read_parquet(path)
        _check_fingerprint(path, table.attrs, self.file_fingerprints[FIRE_COUNTS_FILE])
        return table

    @property
    def weather(self) -> dict[str, WeatherSeries]:
        """The dated weather series by name, as they are now on disk. It is empty without weather."""
        return open_weather(self.directory, self.grid)

    @property
    def layer_digests(self) -> dict[str, str]:
        """The digest of each layer's values in the region, by layer name."""
        return self.manifest.layer_digests

    @property
    def file_fingerprints(self) -> dict[str, str]:
        """The fingerprint of each raster, by its path relative to `directory`."""
        return self.manifest.file_fingerprints

    @property
    def fire_source(self) -> dict[str, Any] | None:
        """The `files` and `filters` of the fire record; None if the stack was written in format 1."""
        return self._require_fires().source

    @property
    def has_fires(self) -> bool:
        """Whether `align` was given fires."""
        return self.manifest.fires is not None

    @property
    def ledger(self) -> Ledger:
        """The numbers of fire records that were read, kept, filtered out and invalid."""
        return self._require_fires().ledger

    @property
    def span(self) -> tuple[date, date]:
        """The first and the last day observed."""
        fires = self._require_fires()
        return fires.first_day, fires.last_day

    @property
    def gaps(self) -> tuple[Gap, ...]:
        """The months and areas that are excluded because the fire record does not cover them."""
        return self._require_fires().gaps

    @cached_property
    def exposure(self) -> Exposure:
        """The observed fraction of every cell and dated month."""
        fires = self._require_fires()
        zone_gaps = [[fires.gaps[index] for index in indices] for indices in fires.zone_gap_indices]
        zones = None
        if ZONES_FILE in self.file_fingerprints:
            with open_raster(self.directory / ZONES_FILE) as dataset:
                zones = dataset.read(1, masked=True).filled(0).astype(np.min_scalar_type(len(zone_gaps)))
        return Exposure.from_gaps(self.span, zone_gaps, zones, monthly=fires.is_monthly)

    @property
    def observed(self) -> Array:
        """The largest observed fraction of any cell, as [year, period]. A year has 12 periods, or 1 without months."""
        return self.exposure.max_fractions

    @property
    def unknown_cause_fraction(self) -> float | None:
        """The fraction of the region's fires whose cause is unknown; None unless fires are filtered by cause."""
        return self._require_fires().unknown_cause_fraction

    def describe_fires(self) -> str:
        """Return the ledger and the gaps, one item per line."""
        lines = [str(self.ledger)]
        if fraction := self.unknown_cause_fraction:
            lines.append(f"{fraction:.0%} of the fires in the region have no known cause")
        if self.gaps:
            lines += ["Gaps in the fire record, excluded from the model:", *(f"  {gap}" for gap in self.gaps)]
        if any(gap.reason != "declared" for gap in self.gaps):
            lines.append('If these were real periods without fire, set fires.coverage = "complete".')
        return "\n".join(lines)

    def to_xarray(self) -> xr.Dataset:
        """Return the layers and the weather as an xarray Dataset. Over 32 MB, values are read on demand.

        Returns
        -------
        xarray.Dataset
            One variable per layer, and ``"weather.NAME"`` per weather series, with a CRS that rioxarray reads.
        """
        from wildfire_gis.xarray_export import open_dataset

        paths = {name: [self.get_layer_path(name)] for name in self.layers}
        paths |= {f"weather.{name}": series.files for name, series in self.weather.items()}
        return open_dataset(self.grid, paths, owner=self)

    def _repr_html_(self) -> str:
        fields = {"Grid": self.grid, "Directory": self.directory, "Weather": ", ".join(self.weather)}
        if self.has_fires:
            fields |= {"Observed": " to ".join(map(str, self.span)), "Fires": self.describe_fires()}
        rows = {name: (format_band_range(layer.bands), layer.units) for name, layer in self.layers.items()}
        return render_html("Stack", fields, tables=[pd.DataFrame.from_dict(rows, "index", columns=["bands", "units"])])

    def _require_fires(self) -> FireManifest:
        if self.manifest.fires is None:
            raise InputError(f"{self.directory} has layers but no fires. Give `fires` when aligning.")
        return self.manifest.fires

    def __getstate__(self) -> dict[str, Any]:
        # Omit the cached arrays: a worker process reads what it needs from disk.
        return {name: self.__dict__[name] for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return f"<Stack of {', '.join(self.layers)} on {self.grid!r}>"


def _check_fingerprint(path: Path, tags: Mapping[Any, Any], expected: str) -> None:
    if tags.get("fingerprint") != expected:
        raise InputError(f"{path} does not belong to the run that wrote {STACK_FILE}. Run align again.")


def extract_tile(values: Array, tile: Tile, fill: float) -> Array:
    """Return a copy of `tile` from the whole raster `values`, with `fill` where the tile extends beyond it."""
    result = np.full((*values.shape[:-2], *tile.shape), fill, dtype=values.dtype)
    if overlap := tile.intersect(Tile(0, 0, *values.shape[-2:])):
        result[(..., *overlap.get_slices_in(tile))] = values[(..., *overlap.slices)]
    return result
