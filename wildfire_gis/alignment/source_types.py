"""The types that the public functions accept for sources and coordinate reference systems."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyproj
import rasterio.crs
from rasterio.io import DatasetReader

from wildfire_gis.files import PathLike

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd
    import xarray as xr

type CRSLike = str | int | pyproj.CRS | rasterio.crs.CRS
type PathSource = PathLike | Sequence[PathLike]  # a file, glob, directory or zip archive, or a list of them
type RasterSource = PathSource | DatasetReader | xr.DataArray
type VectorSource = PathSource | gpd.GeoDataFrame
type TableSource = VectorSource | pd.DataFrame
type DataSource = RasterSource | TableSource
