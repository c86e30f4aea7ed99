"""Checks shared by the writers of GeoPackages."""

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from wildfire_gis.errors import InputError

GEOPACKAGE_VERSION = "1.2"  # QGIS 3.22 warns about later versions


def check_geopackage_layers(path: Path, replaced_layers: Collection[str]) -> None:
    """Raise InputError if `path` has layers besides `replaced_layers`.

    This applies even with `overwrite`, which GIS users expect to replace one layer and not the whole file.
    """
    with suppress(DataSourceError):
        other_layers = [name for name, _ in pyogrio.list_layers(path) if name not in replaced_layers]
        if other_layers:
            raise InputError(f"{path} holds the layer {other_layers[0]!r}, which would be lost. Choose another output.")


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise GDAL's write errors as OSError, like those of any other writer."""
    try:
        yield
    except (DataSourceError, DataLayerError) as error:
        reason = str(error).rpartition(" failed: ")[2]  # without the SQL statement
        raise OSError(errno.EIO, f"Writing failed; the disk may be full ({reason})", path.name) from error


def verify_layer(path: Path, layer: str, expected_count: int, *, has_spatial_index: bool) -> None:
    """Read the layer back, because GDAL only logs a write that fails while it closes the file."""
    metadata = pyogrio.read_info(path, layer=layer, force_feature_count=True)
    if metadata["features"] != expected_count:
        raise DataLayerError(f"{metadata['features']:,} of {expected_count:,} features were written")
    if has_spatial_index and not metadata["capabilities"]["fast_spatial_filter"]:
        raise DataLayerError("the spatial index was not written")
