"""Atomic writing of a raster and its style, in the format that the file extension selects."""

import errno
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.files import commit_files, create_staging_directory
from wildfire_gis.geotiff import open_raster
from wildfire_gis.grid import Tile
from wildfire_gis.ownership import check_output
from wildfire_gis.progress import log
from wildfire_gis.time_axis import StepDate
from wildfire_gis.writers.styles import write_style

OUTPUT_KIND = "convert"  # ownership of this kind is never recorded, so replacing any file needs `overwrite`
FALLBACK_NODATA = -9999  # for formats whose readers do not support NaN


class RasterFormat(NamedTuple):
    driver: str | None  # None for GeoTIFF, which the other formats are copied from
    creation_options: tuple[tuple[str, str], ...] = ()
    is_multiband: bool = True


FORMATS = {
    ".tif": RasterFormat(None),
    ".tiff": RasterFormat(None),
    ".asc": RasterFormat("AAIGrid", (("significant_digits", "9"),), is_multiband=False),
    ".bil": RasterFormat("EHdr"),
    ".img": RasterFormat("HFA", (("compressed", "yes"),)),
    ".nc": RasterFormat("netCDF"),
}


def check_destination(path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raise InputError if a raster cannot or must not be written to `path`."""
    if path.is_dir() or path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} cannot be written. Use a file name that ends in one of {', '.join(FORMATS)}.")
    check_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)


def write_raster(
    raster: TiledRaster,
    path: Path,
    inputs: list[Path],
    *,
    nodata: float | None,
    overwrite: bool,
    dates: Sequence[StepDate | None] = (),
) -> None:
    """Write `raster` with its sidecar files and style. `nodata` overrides the value in its metadata.

    `dates` are those of the bands, for the time axis of NetCDF.
    """
    raster_format = FORMATS[path.suffix.lower()]
    metadata = raster.metadata
    if len(metadata.bands) > 1 and not raster_format.is_multiband:
        raise InputError(f"{path} can hold one band, but the result has {len(metadata.bands)}. Write a .tif instead.")
    if nodata is None:
        nodata = FALLBACK_NODATA if raster_format.driver and math.isnan(metadata.nodata) else metadata.nodata
    dtype = _choose_dtype(nodata, metadata.dtype)
    output_metadata = replace(metadata, nodata=nodata, dtype=dtype)
    with (
        create_staging_directory(path.parent) as intermediate_directory,
        create_staging_directory(path.parent) as staging_directory,
    ):
        staged_path = staging_directory / path.name
        geotiff_path = intermediate_directory / f"{path.stem}.tif" if raster_format.driver else staged_path
        TiledRaster(raster.grid, output_metadata, _replace_nodata(raster, dtype, nodata)).write(geotiff_path)
        write_style(geotiff_path)
        if raster_format.driver:
            _translate_geotiff(geotiff_path, staged_path, raster_format, dates)
        style_path = geotiff_path.with_suffix(".qml").replace(staged_path.with_suffix(".qml"))
        # Files that differ only in their extension use the same style file.
        is_style_of_input = any(file.with_suffix("") == path.resolve().with_suffix("") for file in inputs)
        if path.with_suffix(".qml").exists() and (is_style_of_input or not overwrite):
            log.warning("%s is left as it was, and may not suit %s.", style_path.name, path.name)
            style_path.unlink()
        for file in staging_directory.iterdir():
            # An existing .aux.xml describes a raster that is removed or replaced, so it needs no protection.
            if not file.name.endswith(".aux.xml"):
                check_output(path.with_name(file.name), kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)
        commit_files(staging_directory, path.parent)


def _choose_dtype(nodata: float, dtype: str) -> str:
    """Return `dtype`, or a wider type if `dtype` cannot represent `nodata`."""
    if "int" in dtype and float(nodata).is_integer():
        for candidate in (dtype, "int16", "int32"):
            if np.can_cast(dtype, candidate) and np.iinfo(candidate).min <= nodata <= np.iinfo(candidate).max:
                return candidate
    overflows_float32 = abs(nodata) > 3.5e38
    return "float32" if np.can_cast(dtype, "float32") and not overflows_float32 else "float64"


def _replace_nodata(raster: TiledRaster, dtype: str, nodata: float) -> Iterator[tuple[Tile, Array]]:
    """Yield the tiles as `dtype`, with the new `nodata`. Raise InputError at the end if any band has no data."""
    metadata = raster.metadata
    band_has_data = np.zeros(len(metadata.bands), dtype=bool)
    is_unchanged = dtype == metadata.dtype and np.array_equal(nodata, metadata.nodata, equal_nan=True)
    for tile, values in raster.tiles:
        values = values.reshape(-1, *tile.shape)
        if is_unchanged and band_has_data.all():
            yield tile, values
            continue
        is_missing = np.isnan(values) if math.isnan(metadata.nodata) else values == metadata.nodata
        band_has_data |= ~is_missing.all(axis=(1, 2))
        values = values.astype(dtype)
        if ((values == nodata) & ~is_missing).any():
            raise InputError(f"The result holds {nodata:g}, so that cannot be its nodata. Choose another --nodata.")
        np.copyto(values, nodata, where=is_missing, casting="unsafe")
        yield tile, values
    if band_has_data.all():
        return
    message = f"{metadata.provenance['source']} has no data on the grid"
    if not band_has_data.any():
        raise InputError(f"{message}. Check the bounds, and its CRS.")
    empty_bands = [band for band, has_data in zip(metadata.bands, band_has_data, strict=True) if not has_data]
    raise InputError(f"{message} for {', '.join(empty_bands)}. Replace that file or band.")


def _translate_geotiff(
    geotiff_path: Path, path: Path, raster_format: RasterFormat, dates: Sequence[StepDate | None]
) -> None:
    if raster_format.driver == "netCDF":
        from wildfire_gis.writers.netcdf import write_netcdf

        write_netcdf(geotiff_path, path, dates)
        return
    try:
        rasterio.shutil.copy(geotiff_path, path, driver=raster_format.driver, **dict(raster_format.creation_options))
        # GDAL only logs a write that fails while it closes the file, so read the last pixel back.
        with open_raster(path) as dataset:
            dataset.read(window=Tile(dataset.height - 1, dataset.width - 1, 1, 1).window)
    except (RasterioError, CPLE_BaseError, InputError) as error:
        raise OSError(errno.EIO, f"Writing failed; the disk may be full ({error})", path.name) from error
