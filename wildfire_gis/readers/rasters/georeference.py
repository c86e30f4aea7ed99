"""The CRS of a raster source: the one that it states, or the one in the `crs` option."""

from typing import Any

import pyproj

from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import WGS84, parse_crs

CRS_ADVICE = "the layer's `crs` key, or with --source-crs"


def resolve_crs(file_crs: pyproj.CRS | None, requested_crs: Any, label: str, *, in_degrees: bool = False) -> pyproj.CRS:
    """Return `file_crs`, else `requested_crs`, else WGS 84 if the coordinates are `in_degrees`. Reject a conflict."""
    if not requested_crs:
        if file_crs is None and not in_degrees:
            raise InputError(f"{label} has no CRS. Give it, such as EPSG:5070, with {CRS_ADVICE}.")
        return file_crs or WGS84
    crs = parse_crs(requested_crs)
    if file_crs is not None and not crs.equals(file_crs, ignore_axis_order=True):
        problem = f"states the CRS {file_crs.name!r}"
    elif in_degrees and not crs.is_geographic:
        problem = "has longitudes and latitudes"
    else:
        return crs
    raise InputError(
        f"{label} {problem}, but `crs` is {crs.name!r}. The `crs` key and --source-crs are for a source that "
        "states no CRS: remove the setting."
    )
