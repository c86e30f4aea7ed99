"""Writing of a spread simulator's ignitions, as a raster on its fuel grid or as a list."""

import errno
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.csv
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import get_execution
from wildfire_gis.files import check_inputs_preserved, create_staging_directory
from wildfire_gis.geotiff import CACHE_BYTES
from wildfire_gis.grid import Tile
from wildfire_gis.ownership import check_output, stage_output
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.writers.geopackage import check_geopackage_layers
from wildfire_gis.writers.points import POINT_LAYER, write_points
from wildfire_gis.writers.styles import write_style
from wildfire_gis.zonal.allocation import Allocation
from wildfire_gis.zonal.fuel_grid import TILE_SHAPE
from wildfire_gis.zonal.seasonal_map import IGNITIONS_KEY
from wildfire_gis.zonal.simulation import SimulatedIgnitions

OUTPUT_KIND = "ignitions"
RASTER_SUFFIXES = (".tif", ".tiff", ".asc")
LIST_SUFFIXES = (".csv", ".gpkg")
NODATA = -9999  # no pixel has it, but simulators expect the NODATA_value line in an ASCII grid's header
MIN_OVERVIEW_SIZE = 1024


def check_ignitions_file(path: Path, fuel: Raster, inputs: Sequence[Path], *, is_list: bool, overwrite: bool) -> None:
    """Raise InputError if a raster on `fuel`, or a list of ignitions, cannot or must not be written to `path`."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix not in (LIST_SUFFIXES if is_list else RASTER_SUFFIXES):
        raise InputError(
            f"Cannot write ignitions to {path}. Use .tif or .asc for expected ignitions, "
            "and .csv or .gpkg with --years (years= in Python) for simulated ones."
        )
    transform = fuel.transform
    is_north_up_square = transform.b == transform.d == 0 < transform.a and math.isclose(transform.a, -transform.e)
    if suffix == ".asc" and not is_north_up_square:
        raise InputError(f"{path} can only hold square, north-up pixels, and those of {fuel.label} are not. Use .tif.")
    check_inputs_preserved(filter(Path.is_file, inputs), [path])
    if suffix == ".gpkg":
        check_geopackage_layers(path, [POINT_LAYER])
    check_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)


def write_ignition_raster(
    path: Path,
    allocation: Allocation,
    description: Mapping[str, Any],
    inputs: Sequence[Path],
    *,
    normalize: bool,
    overwrite: bool,
) -> None:
    """Write each pixel's expected fires or, with `normalize`, their fraction of the maximum."""
    fuel = allocation.locator.fuel.raster
    maximum = float(allocation.fires_per_pixel.max())
    tiles = allocation.iter_tiles(maximum if normalize else 1)
    with (
        stage_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite) as staged_path,
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_PAM_ENABLED=False),
    ):
        try:
            if path.suffix.lower() == ".asc":
                _write_ascii_grid(staged_path, fuel, tiles)
            else:
                _write_geotiff(staged_path, fuel, tiles)
                _describe_geotiff(staged_path, description, 1 if normalize else maximum, normalize=normalize)
                write_style(staged_path)
            # GDAL only logs a write that fails while it closes the file, so read the last pixel back.
            with rasterio.open(staged_path) as dataset:
                if dataset.read(window=Tile(dataset.height - 1, dataset.width - 1, 1, 1).window).item() == NODATA:
                    raise RasterioError("the last block is missing")
        except (RasterioError, CPLE_BaseError) as error:
            raise OSError(errno.EIO, f"Writing failed; the disk may be full ({error})", str(path)) from error


def write_ignition_list(
    path: Path,
    ignitions: SimulatedIgnitions,
    description: Mapping[str, Any],
    inputs: Sequence[Path],
    *,
    overwrite: bool,
) -> None:
    """Write `ignitions` as GeoPackage points, or as a CSV without quotes or a byte order mark."""
    with stage_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite) as staged_path:
        if path.suffix.lower() == ".gpkg":
            metadata = {"provenance": json.dumps({IGNITIONS_KEY: description})}
            write_points(staged_path, ignitions.iter_chunks(), crs=ignitions.fuel.raster.crs, metadata=metadata)
            return
        with staged_path.open("wb") as file:
            for index, chunk in enumerate(ignitions.iter_chunks()):
                options = pyarrow.csv.WriteOptions(include_header=index == 0, quoting_header="none")
                pyarrow.csv.write_csv(chunk, file, options)


def _write_geotiff(path: Path, fuel: Raster, tiles: Iterable[tuple[Tile, Array]]) -> None:
    # Not geotiff.create_geotiff: that needs a Grid, which is north-up and too small for a state at 30 m.
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=fuel.shape[0],
        width=fuel.shape[1],
        count=1,
        dtype="float32",
        nodata=NODATA,
        crs=fuel.crs.to_wkt(),
        transform=fuel.transform,
        tiled=True,
        blockxsize=TILE_SHAPE[0],
        blockysize=TILE_SHAPE[0],
        compress="deflate",
        zlevel=1,
        num_threads=get_execution().threads,
        bigtiff="if_safer",
    ) as dataset:
        for tile, values in tiles:
            dataset.write(values, 1, window=tile.window)


def _describe_geotiff(path: Path, description: Mapping[str, Any], maximum: float, *, normalize: bool) -> None:
    """Add the tags and overviews that a style and QGIS need."""
    title = "Relative ignition weight" if normalize else "Expected ignitions in the pixel"
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = [title]
        dataset.units = ["of the maximum" if normalize else "fires"]
        provenance = json.dumps({IGNITIONS_KEY: description})
        dataset.update_tags(title=title, quantity="expected", provenance=provenance, minimum=0, maximum=maximum)
        factors = [factor for factor in (4, 16, 64) if max(dataset.shape) / factor >= MIN_OVERVIEW_SIZE]
        if factors:
            dataset.build_overviews(factors, Resampling.nearest)


def _write_ascii_grid(path: Path, fuel: Raster, tiles: Iterable[tuple[Tile, Array]]) -> None:
    with create_staging_directory(path.parent) as directory:
        geotiff_path = directory / "ignitions.tif"
        _write_geotiff(geotiff_path, fuel, tiles)
        rasterio.shutil.copy(geotiff_path, path, driver="AAIGrid", significant_digits=9)
