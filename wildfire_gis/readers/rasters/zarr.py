"""Zarr stores, opened lazily by xarray."""

from pathlib import Path
from typing import TYPE_CHECKING

from wildfire_gis.errors import InputError, import_extra
from wildfire_gis.files import PathLike
from wildfire_gis.readers.rasters.netcdf import OPEN_OPTIONS

if TYPE_CHECKING:
    import xarray as xr

GROUP_METADATA_FILES = ("zarr.json", ".zgroup")  # of Zarr formats 3 and 2


def is_zarr(path: PathLike) -> bool:
    """Return whether `path` is the directory of a Zarr store, whatever its suffix."""
    return any(Path(path, name).is_file() for name in GROUP_METADATA_FILES)


def open_zarr(path: str) -> xr.Dataset:
    """Open the root group of the store at `path`, without decoding its values or times."""
    import xarray as xr

    import_extra("zarr", extra="zarr", needed_for=f"Reading {path}")
    try:
        # Consolidated metadata may predate an appended month.
        return xr.open_dataset(path, engine="zarr", consolidated=False, **OPEN_OPTIONS)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as Zarr; it may be damaged or incomplete ({error}).") from error
