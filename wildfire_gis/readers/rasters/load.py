"""Assembly of one Raster from a single file, twelve monthly files, mosaic tiles, or tiles of each month."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import rasterio.shutil

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import split_layer
from wildfire_gis.readers.discovery import (
    RASTER_SUFFIXES,
    ExtractionDirectory,
    find_datasets,
    get_source_label,
    is_data_array,
    is_rasterio_dataset,
)
from wildfire_gis.readers.rasters.cf import describe_array
from wildfire_gis.readers.rasters.gdal import describe_gdal_file
from wildfire_gis.readers.rasters.mosaics import check_same_units, join_tiles, locate_raster, promote_dtype
from wildfire_gis.readers.rasters.netcdf import (
    describe_dataset,
    describe_layer_choice,
    describe_netcdf,
    is_netcdf,
    list_variables,
)
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.series import order_months
from wildfire_gis.readers.rasters.standardize import order_by_month
from wildfire_gis.readers.rasters.zarr import is_zarr, open_zarr


def read_raster(source: Any, *, layer: str | None = None, crs: Any = None, unpack: bool = True) -> Raster:
    """Describe a path, glob, directory, zip, open dataset or DataArray. Twelve files or bands are the months.

    `layer` picks a variable of a NetCDF file. `crs` is the CRS of a source that states none.
    Without `unpack`, a large zip is read without extraction, unless it contains NetCDF.
    """
    parts = read_raster_parts(source, layer=layer, crs=crs, unpack=unpack, require_one_lattice=True)
    return parts[0]


def read_raster_parts(
    source: Any, *, layer: str | None = None, crs: Any = None, unpack: bool = True, require_one_lattice: bool = False
) -> list[Raster]:
    """Do as `read_raster` does, but return one raster for each pixel lattice, such as the UTM zones of a mosaic."""
    extraction_directory = ExtractionDirectory()
    source, named_layer = split_layer(source)
    label = get_source_label(source)
    if is_data_array(source):
        return [describe_array(source, label=label, crs=crs)]
    if isinstance(source, str | os.PathLike) and is_zarr(Path(source).expanduser()):
        store = str(Path(source).expanduser().resolve())
        return [describe_dataset(open_zarr(store), label, layer or named_layer, crs)]
    if is_rasterio_dataset(source):
        path, named_layer = _locate_dataset(source, extraction_directory)
        paths = [path]
    else:
        paths = find_datasets(source, RASTER_SUFFIXES, extraction_directory=extraction_directory, extract_large=unpack)
        # HDF4 is listed only so that opening it reports the format as unsupported.
        paths = paths or find_datasets(source, {".hdf"})
    if not paths:
        raise InputError(f"{label} holds no raster ({', '.join(sorted(RASTER_SUFFIXES))}). Check the path.")
    rasters = _describe_files(paths, layer or named_layer, crs, label)
    groups = _group_by_lattice(rasters)
    # If one of twelve months is on another lattice, the error must name that file, not a missing month.
    if require_one_lattice or any(_has_too_few_months(group) for group in groups):
        groups = [rasters]
    return [
        replace(_join_files(group, label), label=label, extraction_directory=extraction_directory) for group in groups
    ]


def _group_by_lattice(rasters: list[Raster]) -> list[list[Raster]]:
    groups: list[list[Raster]] = []
    for raster in rasters:
        if group := next((group for group in groups if _shares_lattice(raster, group[0])), None):
            group.append(raster)
        else:
            groups.append([raster])
    return groups


def _has_too_few_months(rasters: list[Raster]) -> bool:
    extents = {locate_raster(raster, rasters[0]) for raster in rasters[1:]} | {rasters[0].extent}
    return len(extents) < len(rasters) < 12 * len(extents)


def _shares_lattice(raster: Raster, reference: Raster) -> bool:
    try:
        locate_raster(raster, reference)
    except InputError:
        return False
    return True


def _join_files(rasters: list[Raster], label: str) -> Raster:
    """Join files on one pixel lattice, which are tiles, months, or tiles of each month."""
    by_extent = defaultdict(list)
    for raster in rasters:
        extent = locate_raster(raster, rasters[0]) if len(rasters) > 1 else raster.extent
        by_extent[extent].append(raster)
    if len({len(group) for group in by_extent.values()}) > 1 and len(rasters) == 12:
        outlier = min(by_extent.values(), key=len)[0]
        reference = max(by_extent.values(), key=len)[0]
        raise InputError(
            f"{outlier.label} is not on the same grid as {reference.label}. Months must cover the same pixels."
        )
    has_repeated_extents = len(by_extent) < len(rasters)
    tiles = [_stack_months(group, label) if has_repeated_extents else group[0] for group in by_extent.values()]
    return join_tiles(tiles)


def _locate_dataset(dataset: Any, extraction_directory: ExtractionDirectory) -> tuple[str, str | None]:
    """Return a path, and a NetCDF variable if any, that each thread can open: a dataset's handle cannot be shared."""
    if dataset.closed:
        raise InputError(f"The dataset {dataset.name} is closed. Pass it while it is open, or pass its path.")
    if dataset.mode == "r" and not dataset.options and Path(dataset.name).is_file():
        return str(Path(dataset.name).resolve()), None
    subdataset = re.fullmatch(r'netcdf:"?(.+?)"?:/?([^:]+)', dataset.name, re.I)
    if subdataset and is_netcdf(subdataset[1]):
        return str(Path(subdataset[1]).resolve()), subdataset[2]
    stem = re.sub(r"[^\w.-]", "_", Path(dataset.name).stem)
    copy = extraction_directory.path / f"{stem}.tif"
    rasterio.shutil.copy(dataset, copy, driver="GTiff", tiled=True, compress="deflate", zlevel=1, bigtiff="if_safer")
    return str(copy), None


def _describe_files(paths: list[str], layer: str | None, crs: Any, label: str) -> list[Raster]:
    if len(paths) > 1 and all(map(is_netcdf, paths)):
        paths = _select_netcdf_files(paths, layer, label)
    return [(describe_netcdf if is_netcdf(path) else describe_gdal_file)(path, layer, crs) for path in paths]


def _select_netcdf_files(paths: list[str], layer: str | None, label: str) -> list[str]:
    """Return the files that hold the variable `layer`. One download may split its variables among files."""
    by_variable = defaultdict(list)
    for path in paths:
        for name in list_variables(path):
            by_variable[name].append(path)
    if layer:
        return lookup_option(f"layer of {label}:", layer, by_variable)
    # Twelve monthly files may each name their variable after the month.
    if len(paths) % 12 and all(len(variable_paths) < len(paths) for variable_paths in by_variable.values()):
        raise InputError(describe_layer_choice(label, by_variable))
    return paths


def _stack_months(files: list[Raster], label: str) -> Raster:
    """Join twelve one-band files of one extent, ordered by their time coordinates or else by their names."""
    for file in files:
        if len(file.bands) != 1 or len(files) == 1:
            raise InputError(
                f"{label} mixes {file.label}, which has {len(file.bands)} band(s), with other files. "
                "Months are twelve files of one band, for every tile. Narrow the path."
            )
    months = [file.bands[0].month or 0 for file in files]
    if sorted(months) == list(range(1, 13)):
        indexes = [months.index(month) for month in range(1, 13)]
    else:
        _check_not_daily(files, label)
        path_parts = [Path(file.label).parts for file in files]
        common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*path_parts, strict=False))))
        indexes = order_months(["/".join(parts[common_depth:]) for parts in path_parts], label)
    ordered = [files[index] for index in indexes]
    bands = [replace(file.bands[0], month=month) for month, file in enumerate(ordered, start=1)]
    # A time coordinate that is the same in every file, or contradicts the file's name, is discarded.
    if any(band.date and band.date.month != band.month for band in bands):
        bands = [replace(band, date=None) for band in bands]
    raster = order_by_month(replace(ordered[0], bands=tuple(bands)))
    check_same_units([(file.label, band.units) for file, band in zip(ordered, raster.bands, strict=True)])
    return promote_dtype(raster, ordered)


def _check_not_daily(files: list[Raster], label: str) -> None:
    dates = sorted({file.bands[0].date for file in files if file.bands[0].date}, key=str)
    if len(dates) == len(files) > len({date.month for date in dates}):
        raise InputError(
            f"{label} has {len(files)} files dated {dates[0]} to {dates[-1]}, which are not one for each month. "
            "Narrow the path to one file, or to twelve months."
        )
