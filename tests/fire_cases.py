"""Small tables of fire records, for the tests of the readers."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio

from wildfire_gis import Grid, align


def make_table(count=4, **columns):
    defaults = {"lon": np.linspace(-121, -120, count), "lat": 38.5, "date": pd.date_range("2005-03-02", periods=count)}
    return pd.DataFrame({**defaults, **columns})


def make_colocated_table(count=4, **columns):
    return make_table(count, **{"lon": -120.5, "date": pd.date_range("2005-01-01", periods=count), **columns})


def make_points(count):
    table = make_table(count)
    return gpd.GeoDataFrame(
        {"day_index": range(count), "date": "2005-03-02"}, geometry=gpd.points_from_xy(table.lon, table.lat), crs=4326
    )


def align_in_bounds(fires, bounds, directory):
    """Align `fires` and one constant layer on a grid of one-degree cells."""
    west, south, east, north = bounds
    values = np.full((north - south, east - west), 0.5, "float32")
    profile = {
        "height": values.shape[0],
        "width": values.shape[1],
        "count": 1,
        "dtype": values.dtype,
        "crs": "EPSG:4326",
    }
    path = directory / "constant.tif"
    with rasterio.open(path, "w", transform=rasterio.Affine(1, 0, west, 0, -1, north), **profile) as dataset:
        dataset.write(values, 1)
    grid = Grid.from_bounds(bounds, crs="EPSG:4326", resolution=1)
    layers = {"constant": {"path": path, "kind": "continuous"}}
    return align(layers, grid=grid, region="bounds", fires=fires, coverage="complete")
