"""The three real projects that the benchmarks and the docs use."""

import json
from pathlib import Path

from benchmarks.harness import BenchmarkContext
from benchmarks.inputs import NATIONAL_BOUNDS

_LAYERS = {
    "tavg": "climate/tavg_*.tif",
    "tmin": "climate/tmin_*.tif",
    "tmax": "climate/tmax_*.tif",
    "prec": "climate/prcp_*.tif",
    "elevation": "other/elevation_4km.tif",
    "population": "other/population_density_2020.tif",
}
_CONUS_AREA = "EPSG:4326", NATIONAL_BOUNDS, "lower48_states.gpkg", "modis_igbp_2019.tif"
_SOCAL_AREA = (
    "EPSG:3310",
    (-136_000, -606_000, 540_000, -216_000),
    "southern_california.geojson",
    "nlcd2011_100m_socal_nevada.tif",
)
# name: ((CRS, bounds, region, land cover), resolution, fires, training years)
PROJECTS = {
    "conus": (_CONUS_AREA, "10arcmin", "fpa_fod_over_500_acres.csv.gz", (1992, 2010)),
    "socal": (_SOCAL_AREA, "2km", "fpa_fod_california_2011_2015.csv", (2011, 2014)),
    "dense": (_CONUS_AREA, "5arcmin", "fpa_fod_all_year_only.parquet", (2001, 2012)),
}


def write_project(context: BenchmarkContext, name: str = "conus") -> Path:
    """Write the project file in the work directory."""
    (crs, bounds, region, cover), resolution, fires, years = PROJECTS[name]
    settings = {"grid.crs": crs, "grid.bounds": bounds, "grid.resolution": resolution, "fires.years": years}
    files = {
        "fires.path": f"fires/{fires}",
        "fires.region": f"other/{region}",
        "layers.landcover": f"landcover/{cover}",
    }
    files |= {f"layers.{layer}": file for layer, file in _LAYERS.items()}
    settings |= {key: str(context.data_directory / file) for key, file in files.items()}
    path = context.work_directory / f"{name}.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return path
