"""Opening rasters, and writing cloud-optimised GeoTIFFs (COGs) atomically."""

import errno
import json
import math
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from wildfire_gis import __version__
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, create_staging_directory, write_atomically
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.pyramid import BLOCK_SIZE, BlockEncoder, Pyramid
from wildfire_gis.tiff_layout import parse_fields, write_layout
from wildfire_gis.time_axis import TimeAxis

MAX_SPOOL_MEMORY_BYTES = 32 * 2**20
CACHE_BYTES = 128 * 2**20  # GDAL's default is proportional to RAM, but each block is read only once
HDF4_SIGNATURE = b"\x0e\x03\x13\x01"
GDAL_NETCDF_PREFIX = "NC_GLOBAL#GDAL_"  # GDAL adds it to this package's tag names in NetCDF files
type TileWriter = Callable[[Tile, Array], None]


@dataclass(frozen=True)
class RasterMetadata:
    """The description of a raster's bands. It is stored in the file, so a style can be built from the file alone."""

    bands: tuple[str, ...]
    quantity: str  # chooses the style: "probability", "share", "classes", "continuous", ...
    title: str
    units: str = ""
    dtype: str = "float32"
    nodata: float = math.nan
    classes: Mapping[int, tuple[str, str]] = field(default_factory=dict)  # code: (label, "#rrggbb")
    provenance: Mapping[str, Any] = field(default_factory=dict)
    band_units: tuple[str, ...] = ()  # one per band, if they differ; overrides `units` in the file

    @property
    def time_axis(self) -> TimeAxis:
        return TimeAxis.from_band_names(self.bands)


@contextmanager
def open_raster(path: PathLike, driver: str | None = None) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for use by one thread. A failure to open or read it raises an InputError that names the file."""
    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), rasterio.open(path, driver=driver) as dataset:
            yield dataset
    except RasterioError as error:
        _check_not_hdf4(path)
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        name = "A mosaic" if str(path).startswith("<") else path
        raise InputError(f"{name} cannot be read as a raster; it may be corrupt or truncated ({cause}).") from error


@contextmanager
def inspect_raster(path: PathLike, driver: str | None = None) -> Iterator[rasterio.DatasetReader]:
    """Open a raster whose georeferencing the caller is about to check, without rasterio's warning about it."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        open_raster(path, driver) as dataset,
    ):
        yield dataset


def _check_not_hdf4(path: PathLike) -> None:
    is_hdf4 = str(path).startswith("/vsizip/") and str(path).lower().endswith(".hdf")
    with suppress(OSError), Path(path).open("rb") as file:
        is_hdf4 = file.read(4) == HDF4_SIGNATURE
    if is_hdf4:
        raise InputError(
            f"{path} is an HDF4 file, a format that is not supported. Convert it to GeoTIFF with a GDAL that has the "
            "HDF4 driver, such as the one in QGIS: gdal_translate -sds FILE.hdf OUT.tif"
        )


def read_grid(raster: PathLike | rasterio.DatasetReader) -> Grid:
    """Return the grid of a raster file or of an open dataset."""
    if isinstance(raster, str | os.PathLike):
        with inspect_raster(raster) as dataset:
            return read_grid(dataset)
    return Grid.from_transform(raster.transform, raster.shape, crs=read_crs(raster))


def read_crs(dataset: rasterio.DatasetReader) -> str:
    if not dataset.crs or dataset.transform.is_identity:
        raise InputError(
            f"{dataset.name} has no CRS or no geotransform, so it cannot be placed on the grid. "
            "Assign one, for example with: rio edit-info --crs EPSG:4326 FILE"
        )
    return dataset.crs.to_wkt()


def read_metadata(path: PathLike) -> RasterMetadata:
    """Return the metadata of a raster that this package wrote."""
    with inspect_raster(path) as dataset:
        tags = {key.removeprefix(GDAL_NETCDF_PREFIX): value for key, value in dataset.tags().items()}
        band_units = tuple(units or "" for units in dataset.units) or ("",)
        return RasterMetadata(
            bands=tuple(name or f"Band {number}" for number, name in enumerate(dataset.descriptions, 1)),
            quantity=tags.get("quantity", "continuous"),
            title=tags.get("title", Path(path).stem),
            units=band_units[0],
            dtype=next(iter(dataset.dtypes), "float32"),
            nodata=dataset.nodata,
            classes=parse_classes_tag(tags),
            provenance=parse_json_tag(tags, "provenance"),
            band_units=band_units if len(set(band_units)) > 1 else (),
        )


def parse_json_tag(tags: Mapping[str, str], name: str) -> dict[str, Any]:
    """Return the JSON object in the tag `name`. Other software uses the same names, so any other text gives {}."""
    try:
        value = json.loads(tags.get(name, "{}"))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def parse_classes_tag(tags: Mapping[str, str]) -> dict[int, tuple[str, str]]:
    """Return the entries of the `classes` tag that have this package's form, `{code: [label, "#rrggbb"]}`."""
    classes = {}
    for code, entry in parse_json_tag(tags, "classes").items():
        match entry:
            case [str(label), str(colour)] if re.fullmatch(r"-?\d+", code) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
                classes[int(code)] = (label, colour)
    return classes


def read_tile(path: PathLike, tile: Tile | None = None) -> Array:
    """Read every band of `tile` as float32. Nodata, and any cell outside the raster, becomes NaN."""
    with open_raster(path) as dataset:
        extent = Tile(0, 0, *dataset.shape)
        tile = tile or extent
        values = np.full((dataset.count, *tile.shape), np.nan, dtype=np.float32)
        if overlap := tile.intersect(extent):
            dataset.read(window=overlap.window, out=values[(slice(None), *overlap.get_slices_in(tile))])
        if dataset.nodata is not None and not math.isnan(dataset.nodata):
            values[values == np.float32(dataset.nodata)] = np.nan
        return values


@contextmanager
def create_geotiff(
    path: PathLike, grid: Grid, metadata: RasterMetadata, *, threads: int = 1, compress: str = "deflate"
) -> Iterator[TileWriter]:
    """Yield `write(tile, values)`, which may write each cell once. Unwritten cells are nodata.

    The file is created atomically when the context manager exits. GDAL's COG driver can only copy a finished
    raster, so the blocks are compressed here as they arrive, and GDAL encodes only the tags.
    """
    path = Path(path)
    is_averaged = metadata.quantity not in {"classes", "angle", "mixed"}
    encoder = BlockEncoder(np.dtype(metadata.dtype), metadata.nodata, is_averaged, compress)
    with (
        create_staging_directory(path.parent) as staging_directory,
        SpooledTemporaryFile(MAX_SPOOL_MEMORY_BYTES, dir=str(staging_directory)) as spool,
        ThreadPoolExecutor(threads) as pool,
    ):
        pyramid = Pyramid(grid.shape, len(metadata.bands), encoder, spool, pool, threads)

        def write_tile(tile: Tile, values: Array) -> None:
            with _report_write_failure(path):
                pyramid.write_tile(tile, values)

        yield write_tile
        with _report_write_failure(path):
            images = pyramid.finish()
            with write_atomically(path) as output_path:
                # Use the output's file name, so that a sidecar that GDAL creates for the CRS matches it.
                _write_template(output_path, grid, metadata, compress, pyramid.extremes)
                fields = parse_fields(output_path.read_bytes())
                with output_path.open("wb") as file:
                    write_layout(file, fields, images)


@contextmanager
def _report_write_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RasterioError, CPLE_BaseError, SystemError) as error:  # SystemError: GDAL gave no message
        raise OSError(errno.EIO, f"Writing failed; the disk may be full ({error})", str(path)) from error


def write_geotiff(path: PathLike, grid: Grid, metadata: RasterMetadata, values: Array) -> None:
    """Write an in-memory array that covers the whole grid."""
    with create_geotiff(path, grid, metadata) as write:
        write(grid.extent, values)


def _write_template(path: Path, grid: Grid, metadata: RasterMetadata, compress: str, extremes: list[float]) -> None:
    """Write a GeoTIFF of one cell that has all the tags of the output."""
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=1,
        width=1,
        count=len(metadata.bands),
        dtype=metadata.dtype,
        nodata=metadata.nodata,
        crs=grid.crs.to_wkt(),
        transform=grid.transform,
        tiled=True,
        blockxsize=BLOCK_SIZE,
        blockysize=BLOCK_SIZE,
        compress=compress,
        interleave="band",
        photometric="minisblack",  # or three bands of bytes would be taken for RGB
        sparse_ok=True,
        bigtiff="no",
        endianness="little",
    ) as dataset:
        _write_metadata(dataset, metadata)
        # A style needs the exact range, and averaged overviews lose rare extreme values.
        if finite := list(filter(math.isfinite, extremes)):
            dataset.update_tags(minimum=min(finite), maximum=max(finite))
    # GDAL only logs a write that fails while it closes the file.
    with rasterio.open(path) as dataset:
        if "provenance" not in dataset.tags():
            raise RasterioError("the tags are incomplete")


def _write_metadata(dataset: Any, metadata: RasterMetadata) -> None:
    dataset.descriptions = metadata.bands
    dataset.units = metadata.band_units or [metadata.units] * len(metadata.bands)
    dataset.update_tags(
        TIFFTAG_SOFTWARE=f"wildfire-gis {__version__}",
        title=metadata.title,
        quantity=metadata.quantity,
        provenance=json.dumps(metadata.provenance),
        **({"classes": json.dumps(metadata.classes)} if metadata.classes else {}),
    )
    if metadata.classes and len(metadata.bands) == 1 and metadata.dtype in {"uint8", "uint16"}:
        colours = {code: (*bytes.fromhex(colour[1:]), 255) for code, (_, colour) in metadata.classes.items()}
        dataset.write_colormap(1, colours)
