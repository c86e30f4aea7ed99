"""Write a commented project file, either blank or configured for public data."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import NamedTuple

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.files import write_text
from wildfire_gis.readers.publishers import NLCD_VERSION


class Preset(NamedTuple):
    description: str
    last_year: int = 2024
    # Must precede the held-out years, the last fifth of the record: later land cover shows their burn scars.
    landcover_year: int = 2015
    landcover_kind: str = "classes"
    climate_variables: tuple[str, ...] = ("tavg", "prec", "srad", "wind", "vapr")
    model_settings: str = 'name = "boosted"'
    has_weather: bool = False


PRESETS = {
    "conus": Preset("Where and when wildfires start in the lower 48 states."),
    "published": Preset(
        "Spatial-lag logistic regression on five rings, with one class of land cover per cell.",
        last_year=2015,
        landcover_year=2010,
        landcover_kind="majority",
        model_settings='name = "spatial-logistic"',
    ),
    "future": Preset(
        "A model for future climates, which have only tmin, tmax and prec. Apply it with `predict --model`.",
        climate_variables=("tmin", "tmax", "prec"),
        model_settings='name = "boosted"\n# Past fires would hide the effect of a change in climate.\nhistory = false',
    ),
    "outlook": Preset(
        "Ignitions in the coming months in the lower 48 states, from the latest monthly weather.", has_weather=True
    ),
}
WORLDCLIM_RESOLUTIONS = {"10arcmin": "10m", "5arcmin": "5m", "2.5arcmin": "2.5m", "30arcsec": "30s"}


def write_project(
    path: Path, *, preset: str | None = None, resolution: str | None = None, data_directory: Path | None = None
) -> Path:
    """Write a new project file and return its path. A directory, or a `path` with no suffix, gets a project.toml."""
    if path.is_dir() or not path.suffix:
        path /= "project.toml"
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and init never overwrites a file. Choose another name.")
    if preset:
        directory = data_directory.expanduser().absolute() if data_directory else Path("downloads")
        text = _render_preset(preset, resolution or "10arcmin", directory)
    elif resolution or data_directory:
        raise InputError("--resolution and --data require --preset. Add --preset conus, or omit them.")
    else:
        text = _read_template("blank")
    write_text(path, text)
    return path


def _render_preset(name: str, resolution: str, data_directory: Path) -> str:
    preset = lookup_option("preset", name, PRESETS)
    resolution_code = lookup_option("resolution", resolution, WORLDCLIM_RESOLUTIONS)

    def quote_path(file_name: str) -> str:
        return json.dumps((data_directory / file_name).as_posix(), ensure_ascii=False)  # a JSON string is valid TOML

    climate_layers = [
        f"{variable} = {quote_path(f'wc2.1_{resolution_code}_{variable}.zip')}" for variable in preset.climate_variables
    ]
    template = _read_template("national") + (_read_template("outlook") if preset.has_weather else "")
    return Template(template).substitute(
        preset._asdict(),
        resolution=resolution,
        fires_path=quote_path("RDS-2013-0009.7_Data_Format3_GPKG.zip"),
        landcover_path=quote_path(f"Annual_NLCD_LndCov_{preset.landcover_year}_CU_{NLCD_VERSION}.zip"),
        climate_layers="\n".join(climate_layers),
        nclimgrid_prcp=quote_path("nclimgrid_prcp.nc"),
        nclimgrid_tmax=quote_path("nclimgrid_tmax.nc"),
        terraclimate_ppt=quote_path("TerraClimate_ppt_{year}.nc"),
        terraclimate_tmax=quote_path("TerraClimate_tmax_{year}.nc"),
    )


def _read_template(name: str) -> str:
    return (files("wildfire_gis.project") / "templates" / f"{name}.txt").read_text(encoding="utf-8")
