"""Open this package's GeoTIFFs as one xarray Dataset, which reads large rasters on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata, open_raster, read_metadata
from wildfire_gis.grid import Grid

GRID_MAPPING = "spatial_ref"
MAX_EAGER_BYTES = 32 * 2**20  # a smaller dataset is loaded at once, so it outlives its files

type Coordinates = dict[str, xr.Variable[Any, Any, Any]]


class RasterFile(NamedTuple):
    """A GeoTIFF, with the modification time that it had when the dataset was opened."""

    path: Path
    modified_ns: int

    def read(self, band_numbers: list[int], rows: range, cols: range) -> Array:
        """Read the cells at `rows` and `cols`, which ascend, as float32 with NaN for nodata."""
        if not self.path.exists() or self.path.stat().st_mtime_ns != self.modified_ns:
            raise InputError(
                f"{self.path} was replaced or deleted after to_xarray() opened it. Call to_xarray() again, or call "
                "load() on the dataset before its files change."
            )
        window = (rows[0], rows[-1] + 1), (cols[0], cols[-1] + 1)
        with open_raster(self.path) as dataset:
            values = dataset.read(band_numbers, window=window, out_dtype=np.float32)[:, :: rows.step, :: cols.step]
            if dataset.nodata is not None and not np.isnan(dataset.nodata):
                values[values == np.float32(dataset.nodata)] = np.nan
        return values


class Band(NamedTuple):
    file: RasterFile
    number: int  # from 1


@dataclass(frozen=True)
class BandSeries:
    """The bands of one variable, by name, and the metadata of its first file."""

    metadata: RasterMetadata
    bands: dict[str, Band]

    @classmethod
    def from_paths(cls, paths: Sequence[Path]) -> Self:
        file_metadata = [read_metadata(path) for path in paths]
        bands: dict[str, Band] = {}
        for path, metadata in zip(paths, file_metadata, strict=True):
            file = RasterFile(path.absolute(), path.stat().st_mtime_ns)
            bands |= {name: Band(file, number) for number, name in enumerate(metadata.bands, start=1)}
        return cls(file_metadata[0], bands)


class LazyBands(BackendArray):
    """A [band, row, column] array that reads only the indexed window. A band that is None is all NaN."""

    def __init__(self, bands: Sequence[Band | None], grid: Grid, owner: object) -> None:
        self.bands = bands
        self.shape = (len(bands), *grid.shape)
        self.dtype = np.dtype(np.float32)
        self.owner = owner

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy of `owner` would not keep the temporary directory.
        return self

    def _read(self, key: tuple[int | slice, ...]) -> Array:
        selections = [range(size)[index] for size, index in zip(self.shape, key, strict=True)]
        band_indices, rows, cols = (item if isinstance(item, range) else range(item, item + 1) for item in selections)
        values = np.full((len(band_indices), len(rows), len(cols)), np.nan, dtype=np.float32)
        stored_bands = [(position, band) for position, index in enumerate(band_indices) if (band := self.bands[index])]
        if values.size:
            for file, group in groupby(stored_bands, key=lambda item: item[1].file):
                positions, bands = zip(*group, strict=True)
                values[list(positions)] = file.read([band.number for band in bands], rows, cols)
        return values.reshape([len(item) for item in selections if isinstance(item, range)])


def open_dataset(grid: Grid, paths: Mapping[str, Sequence[Path]], *, owner: object = None) -> xr.Dataset:
    """Return a Dataset with one variable per item of `paths`: a GeoTIFF on `grid`, or several with dated bands.

    Dated variables share the union of their dates. A lazy dataset references `owner`, whose garbage collection may
    delete the files.
    """
    series_by_name = {name: BandSeries.from_paths(variable_paths) for name, variable_paths in paths.items()}
    dated_series = [series for series in series_by_name.values() if series.metadata.time_axis.is_dated]
    dates = sorted({date for series in dated_series for date in series.bands})
    coordinates = build_spatial_coordinates(grid)
    variables = {}
    for name, series in series_by_name.items():
        band_names = dates if series.metadata.time_axis.is_dated else series.metadata.bands
        array = LazyBands([series.bands.get(band_name) for band_name in band_names], grid, owner)
        band_coordinates = _build_band_coordinates(name, series.metadata, dates)
        dimension = next(iter(band_coordinates), "band")
        # As in xarray.open_dataset, the values are cached once they are read, and can be assigned to.
        data = indexing.MemoryCachedArray(indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(array)))  # type: ignore[arg-type, no-untyped-call]
        variable = xr.Variable((dimension, "y", "x"), data)
        variables[name] = variable if band_coordinates else variable[0]
        variables[name].attrs = build_attributes(series.metadata)
        variables[name].encoding = _build_encoding(series.metadata)
        coordinates |= band_coordinates
    if duplicates := sorted(variables.keys() & coordinates.keys()):
        raise InputError(f"The layer {duplicates[0]!r} has the name of a coordinate of the dataset. Rename the layer.")
    dataset = xr.Dataset(variables, coordinates)
    return dataset.load() if dataset.nbytes <= MAX_EAGER_BYTES else dataset


def build_spatial_coordinates(grid: Grid) -> Coordinates:
    """Return the CF coordinates `y` and `x` of the cell centres, and the grid mapping."""
    x = grid.west + (np.arange(grid.width) + 0.5) * grid.cell_width
    y = grid.north - (np.arange(grid.height) + 0.5) * grid.cell_height
    axis_attributes = {attributes.get("axis"): attributes for attributes in grid.crs.cs_to_cf()}
    # GDAL's two attributes. Without GeoTransform, a single row or column has no cell size.
    gdal_attributes = {GRID_MAPPING: grid.crs.to_wkt(), "GeoTransform": " ".join(map(str, grid.transform.to_gdal()))}
    return {
        "y": xr.Variable("y", y, axis_attributes.get("Y"), {"_FillValue": None}),
        "x": xr.Variable("x", x, axis_attributes.get("X"), {"_FillValue": None}),
        GRID_MAPPING: xr.Variable((), 0, grid.crs.to_cf() | gdal_attributes),
    }


def _build_band_coordinates(name: str, metadata: RasterMetadata, dates: Sequence[str]) -> Coordinates:
    """Return the coordinates of the variable's band axis, starting with its dimension. One static band has none."""
    if metadata.time_axis.is_dated:
        return {"time": xr.Variable("time", np.array(dates, dtype="datetime64[s]"))}
    if metadata.time_axis.is_climatology:
        return {"month": xr.Variable("month", np.arange(1, 13), {"long_name": "Month of an average year"})}
    if metadata.quantity == "share" and len(metadata.classes) == len(metadata.bands):
        dimension = f"{name}_class"
        labels = [label for label, _ in metadata.classes.values()]
        return {
            dimension: xr.Variable(dimension, list(metadata.classes)),
            f"{name}_label": xr.Variable(dimension, labels),
        }
    if len(metadata.bands) == 1:
        return {}
    dimension = f"{name}_band"
    coordinates: Coordinates = {dimension: xr.Variable(dimension, list(metadata.bands))}
    if metadata.band_units:
        coordinates[f"{name}_units"] = xr.Variable(dimension, list(metadata.band_units))
    return coordinates


def build_attributes(metadata: RasterMetadata) -> dict[str, Any]:
    """Return the CF attributes of a variable."""
    attributes: dict[str, Any] = {"long_name": metadata.title}
    if metadata.units and not metadata.band_units:
        attributes["units"] = metadata.units
    if metadata.quantity == "classes" and metadata.classes:
        attributes["flag_values"] = list(metadata.classes)
        attributes["flag_meanings"] = " ".join("_".join(label.split()) for label, _ in metadata.classes.values())
    return attributes


def _build_encoding(metadata: RasterMetadata) -> dict[str, Any]:
    """Return the encoding with which xarray and rioxarray write the GeoTIFF's data type and nodata value."""
    return {"dtype": np.dtype(metadata.dtype), "_FillValue": metadata.nodata, "grid_mapping": GRID_MAPPING}
