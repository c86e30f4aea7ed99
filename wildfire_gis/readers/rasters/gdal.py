"""A file that GDAL reads, as a Raster: its georeferencing, nodata, packing, units and months."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.geotiff import inspect_raster
from wildfire_gis.grid import Tile
from wildfire_gis.readers.rasters.cf_time import Coordinate, Step, decode_steps
from wildfire_gis.readers.rasters.georeference import CRS_ADVICE, resolve_crs
from wildfire_gis.readers.rasters.netcdf import describe_layer_choice
from wildfire_gis.readers.rasters.pixels import Band, BandSource, Raster
from wildfire_gis.readers.rasters.products import identify_product
from wildfire_gis.readers.rasters.series import parse_month_sequence, parse_step_date
from wildfire_gis.readers.rasters.standardize import apply_steps, standardize_units
from wildfire_gis.readers.rasters.units import find_conversion
from wildfire_gis.readers.rasters.validity import parse_fill_values, parse_valid_range

DIMENSION_TAG_PREFIX = "NETCDF_DIM_"
UNSIGNED_NODATA = 2**16 - 9999  # an int16 -9999 that is read as uint16


def describe_gdal_file(path: str, layer: str | None, crs: Any) -> Raster:
    """Describe the file at `path`, or its subdataset `layer`. `crs` is the CRS if the file states none."""
    path = _select_subdataset(path, layer)
    with inspect_raster(path) as dataset:
        dtype = dataset.dtypes[0]
        if "complex" in dtype:
            raise InputError(f"{path} holds complex numbers, but a layer needs real ones.")
        _check_file_size(dataset)
        product_metadata = identify_product(path, dtype, (dataset.scales[0], dataset.offsets[0]))
        if dtype == "uint16" and (product_metadata.has_incomplete_header or _is_mislabelled_unsigned(dataset)):
            dtype = "int16"
        bands = [
            _describe_band(dataset, index, path, dtype)
            for index, interpretation in enumerate(dataset.colorinterp, start=1)
            if interpretation != ColorInterp.alpha or dataset.count == 1
        ]
        raster = Raster(
            label=path,
            bands=tuple(bands),
            crs=_read_crs(dataset, crs, in_degrees=product_metadata.has_incomplete_header),
            transform=dataset.transform,
            shape=dataset.shape,
            block_shape=dataset.block_shapes[0],
            dtype=dtype,
            nodata=bands[0].sources[0].nodata,
            product=product_metadata.product,
            plausible_range=product_metadata.plausible_range,
        )
        steps = _decode_dimension_tags(bands, dataset) or _infer_steps(bands, dataset.tags())
        description = " ".join([Path(path).name, *(dataset.tags(1).get(key, "") for key in ("long_name", "title"))])
    if any(band.sources[0].can_be_missing for band in bands):
        raster = raster.with_nodata()
    return apply_steps(standardize_units(raster, description), steps)


def _select_subdataset(path: str, layer: str | None) -> str:
    """Return the GDAL name of the subdataset `layer`, or of the only one."""
    if not layer and Path(path).suffix.lower() in {".tif", ".tiff"}:
        return path
    with inspect_raster(path) as dataset:
        tags = dataset.tags(ns="SUBDATASETS")
        names = [name for key, name in tags.items() if key.endswith("_NAME") and not re.search("_bo?u?nds$", name)]
        subdatasets = {name.rpartition(":")[2].lstrip("/"): name for name in names}
        if not subdatasets and dataset.count:
            subdatasets = {dataset.tags(1).get("NETCDF_VARNAME", Path(path).stem): path}
    if layer:
        return lookup_option(f"layer of {path}:", layer, subdatasets)
    if len(subdatasets) != 1:
        raise InputError(describe_layer_choice(path, subdatasets))
    return next(iter(subdatasets.values()))


def _read_crs(dataset: DatasetReader, requested_crs: Any, *, in_degrees: bool) -> pyproj.CRS:
    transform = dataset.transform
    if transform.is_identity:
        raise InputError(
            f"{dataset.name} has no position: it has no geotransform, so a CRS alone cannot locate it. "
            "Georeference it, for example with: "
            "rio edit-info --crs EPSG:4326 --transform '[SIZE, 0, WEST, 0, -SIZE, NORTH]' FILE"
        )
    file_crs = parse_crs(dataset.crs.to_wkt()) if dataset.crs else None
    is_beyond_pole = abs(transform.f) > 91 + abs(transform.e)
    if requested_crs and is_beyond_pole and file_crs and file_crs.is_geographic:
        file_crs = None  # the file's CRS is impossible for these coordinates
    in_degrees = in_degrees or {"degrees_east", "degrees_north"} <= set(dataset.tags().values())
    crs = resolve_crs(file_crs, requested_crs, dataset.name, in_degrees=in_degrees)
    if crs.is_geographic and is_beyond_pole:
        raise InputError(
            f"{dataset.name} is labelled {crs.name}, but its edge is at y = {transform.f:,.0f}, which is no "
            f"latitude. Give its true CRS, such as EPSG:5070, with {CRS_ADVICE}."
        )
    return crs


def _describe_band(dataset: DatasetReader, index: int, path: str, dtype: str) -> Band:
    nodata = dataset.nodatavals[index - 1]
    if nodata is not None and dtype != dataset.dtypes[0]:
        nodata = int(np.int64(nodata).astype(dtype))
    elif nodata is not None and "int" in dtype:
        is_representable = float(nodata).is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max
        nodata = int(nodata) if is_representable else None
    tags = dataset.tags() | dataset.tags(index)
    product_metadata = identify_product(path, dtype, (dataset.scales[index - 1], dataset.offsets[index - 1]))
    source = BandSource(
        path,
        index,
        Tile(0, 0, *dataset.shape),
        nodata,
        masked=MaskFlags.per_dataset in dataset.mask_flag_enums[index - 1],
        fill_values=tuple(parse_fill_values(tags, np.dtype(dtype)).tolist()),
        valid_range=parse_valid_range(tags, np.dtype(dtype), *product_metadata.packing),
    )
    tagged_units = dataset.units[index - 1] or tags.get("units", "")
    # A file derived from a product keeps the product's name, so the unit in its tags takes precedence.
    units = (
        tagged_units
        if find_conversion(tagged_units, product_metadata.units)
        else product_metadata.units or tagged_units
    )
    return Band(dataset.descriptions[index - 1] or f"Band {index}", (source,), *product_metadata.packing, units)


def _is_mislabelled_unsigned(dataset: DatasetReader) -> bool:
    """Return whether a BIL that its header leaves unsigned contains -9999, and so is signed."""
    if dataset.driver != "EHdr":
        return False
    rows = np.unique(np.linspace(0, dataset.height - 1, 16).astype(int))
    numbers = np.concatenate([dataset.read(1, window=((row, row + 1), (0, dataset.width)))[0] for row in rows])
    # Truly unsigned data that reaches this value would also have values just below it.
    return bool((numbers == UNSIGNED_NODATA).any() and not ((numbers > 32768) & (numbers < UNSIGNED_NODATA)).any())


def _check_file_size(dataset: DatasetReader) -> None:
    """Refuse a truncated file of the uncompressed formats, past whose end GDAL reads zeros."""
    file = Path(dataset.files[0] if dataset.files else dataset.name)
    if dataset.driver not in {"ENVI", "EHdr"} or not file.is_file():
        return
    expected_bytes = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    if file.stat().st_size < expected_bytes:
        raise InputError(
            f"{file} is truncated: it has {file.stat().st_size:,} of {expected_bytes:,} bytes. Copy it again."
        )


def _decode_dimension_tags(bands: list[Band], dataset: DatasetReader) -> list[Step] | None:
    """Return the steps of a raster that GDAL translated from NetCDF, which keeps the time coordinate in tags."""
    keys = [key for key in dataset.tags(1) if key.startswith(DIMENSION_TAG_PREFIX)]
    try:
        values = {key: np.array([float(dataset.tags(band.sources[0].index)[key]) for band in bands]) for key in keys}
    except KeyError, ValueError:
        return None
    varying_keys = [key for key in keys if len(np.unique(values[key])) == len(bands) > 1]
    if not varying_keys:
        return None
    name = varying_keys[0].removeprefix(DIMENSION_TAG_PREFIX)
    attrs = {key.partition("#")[2]: text for key, text in dataset.tags().items() if key.startswith(f"{name}#")}
    return decode_steps(Coordinate(name, values[varying_keys[0]], attrs), dataset.name)


def _infer_steps(bands: list[Band], tags: dict[str, str]) -> list[Step]:
    """Return each band's step, from its name. Twelve bands whose names say nothing else are January to December."""
    names = [band.name for band in bands]
    dates = [date for date in map(parse_step_date, names) if date]
    if len(dates) == len(names):
        is_daily = len({date[:2] for date in dates}) < len(dates)
        return [Step(name, None if is_daily else date.month, date) for name, date in zip(names, dates, strict=True)]
    steps = [Step(name) for name in names]
    # "=" marks a level or another NetCDF dimension that is not time.
    has_non_month_names = any(re.search(r"^bio|=", name.lower()) for name in names)
    if len(names) != 12 or has_non_month_names or tags.get("quantity") == "share":
        return steps
    months = parse_month_sequence(names)
    if not months and (len(set(names)) == 1 or sorted(map(_parse_last_number, names)) == list(range(12))):
        months = list(range(1, 13))
    return [step._replace(month=month) for step, month in zip(steps, months, strict=True)] if months else steps


def _parse_last_number(name: str) -> int:
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) if numbers else -1
