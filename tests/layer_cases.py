"""Helpers for tests of layers."""

from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import rasterio

from wildfire_gis import Grid
from wildfire_gis.alignment.layers import Layer, align_layer


def make_grid(height, width, size, *, west=0.0, north=0.0, crs="EPSG:5070"):
    """Return a grid with the same default corner as `write_raster`."""
    return Grid.from_bounds((west, north - height * size, west + width * size, north), crs=crs, resolution=size)


def align_source(source, grid, **layer_options):
    """Return the metadata of an aligned layer, and all its values with NaN for nodata."""
    aligned = align_layer(Layer(source, **layer_options), grid)
    values = np.full((len(aligned.metadata.bands), *grid.shape), np.nan)
    for tile, tile_values in aligned.tiles:
        values[(slice(None), *tile.slices)] = np.where(tile_values == aligned.metadata.nodata, np.nan, tile_values)
    return aligned.metadata, values


def read_all_bands(path):
    with rasterio.open(path) as dataset:
        return dataset.read(masked=True).astype(float).filled(np.nan)


def edit_raster(path, **properties):
    with rasterio.open(path, "r+") as dataset:
        for name, value in properties.items():
            setattr(dataset, name, value)
    return path


def write_zip(path, files, member_prefix=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, member_prefix + file.name)
    return path


def write_bil(path, values):
    """Write a 16-bit BIL of 1-degree pixels from (0, 10), whose header omits the sign, nodata and CRS."""
    values = np.asarray(values, dtype="<i2")
    values.tofile(path)
    rows, cols = values.shape
    header = f"BYTEORDER I\nLAYOUT BIL\nNROWS {rows}\nNCOLS {cols}\nNBANDS 1\nNBITS 16\n"
    path.with_suffix(".hdr").write_text(header + "ULXMAP 0.5\nULYMAP 9.5\nXDIM 1\nYDIM 1\n")
    return path
