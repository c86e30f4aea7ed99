"""Checks of the installation. Each loads its own libraries, so one that is broken cannot hide the rest."""

import json
import math
import os
import platform
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from wildfire_gis import __version__
from wildfire_gis.installation import qgis

REINSTALL_FIX = "Install wildfire-gis again, in a new virtual environment."
INSTALL_SCRIPTS_FIX = "Run: wildfire-gis qgis install"
# extra: (what it is for, its modules)
EXTRAS = {
    "network": ("the network model", ("jax", "optax")),
    "cluster": ("--scheduler", ("distributed",)),
    "estimators": ("saving your own estimators", ("skops",)),
}


class Check(NamedTuple):
    name: str
    state: Literal["ok", "absent", "broken"]  # only optional parts can be absent
    detail: str
    fix: str = ""


def check_installation() -> list[Check]:
    return [
        Check("wildfire-gis", "ok", f"{__version__}, on Python {platform.python_version()} at {sys.executable}"),
        _run_check(
            "GDAL", _probe_gdal, _suggest_environment_fix("GDAL_DATA", "GDAL_DRIVER_PATH", "GDAL_SKIP", "OGR_SKIP")
        ),
        _run_check("PROJ", _probe_proj, _suggest_environment_fix("PROJ_DATA", "PROJ_LIB")),
        _run_check("Numba", partial(_probe_modules, "numba"), REINSTALL_FIX),
        _run_check(
            "XGBoost",
            partial(_probe_modules, "xgboost"),
            "It needs OpenMP: brew install libomp" if sys.platform == "darwin" else REINSTALL_FIX,
        ),
        *map(_check_extra, EXTRAS),
        *_check_profiles(),
    ]


def _check_profiles() -> list[Check]:
    profiles = qgis.find_profiles()
    if not profiles:
        return [Check("QGIS", "absent", "no profile was found", f"Start QGIS once. {INSTALL_SCRIPTS_FIX}")]
    return [_check_profile(profile) for profile in profiles]


def _run_check(name: str, probe: Callable[[], str], fix: str) -> Check:
    try:
        return Check(name, "ok", probe())
    except Exception as error:  # a broken library can raise any exception
        return Check(name, "broken", " ".join(str(error).split()) or type(error).__name__, fix)


def _suggest_environment_fix(*variables: str) -> str:
    """Suggest unsetting `variables`: GDAL and PROJ bundle their data, and usually fail when pointed at other data."""
    set_variables = [f"{name} (now {os.environ[name]})" for name in variables if os.environ.get(name)]
    return f"Unset {' and '.join(set_variables)}." if set_variables else REINSTALL_FIX


def _probe_modules(*modules: str) -> str:
    return ", ".join(f"{module} {import_module(module).__version__}" for module in modules)


def _probe_gdal() -> str:
    import pyogrio
    import rasterio

    with rasterio.Env() as gdal:
        missing = ({"GTiff", "COG", "VRT"} - gdal.drivers().keys()) | ({"GPKG"} - pyogrio.list_drivers().keys())
    if missing:
        raise RuntimeError(f"these drivers are missing: {', '.join(sorted(missing))}")
    return f"{rasterio.__gdal_version__} in rasterio, {pyogrio.__gdal_version_string__} in pyogrio"


def _probe_proj() -> str:
    import pyproj
    import rasterio.warp

    # rasterio and pyproj each bundle PROJ, and one can work while the other does not.
    # This point is the origin of EPSG:5070.
    (x,), (y,) = rasterio.warp.transform("EPSG:4269", "EPSG:5070", [-96], [23])
    for point in [(x, y), pyproj.Transformer.from_crs(4269, 5070, always_xy=True).transform(-96, 23)]:
        if not math.hypot(*point) < 1:
            raise RuntimeError(f"the origin of EPSG:5070 was projected to {point}")
    return f"{rasterio.__proj_version__} in rasterio, {pyproj.proj_version_str} in pyproj"


def _check_extra(name: str) -> Check:
    purpose, modules = EXTRAS[name]
    fix = f'Run: pip install "wildfire-gis[{name}]"'
    if not all(map(find_spec, modules)):
        return Check(f"Extra {name}", "absent", f"needed only for {purpose}", fix)
    return _run_check(f"Extra {name}", partial(_probe_modules, *modules), fix)


def _check_profile(profile: Path) -> Check:
    name = f"QGIS profile {profile.name}"
    script_directory = profile / qgis.SCRIPT_DIRECTORY
    if not script_directory.exists():
        return Check(name, "absent", f"{profile} has no Wildfire GIS tools", INSTALL_SCRIPTS_FIX)
    return _run_check(name, partial(_probe_scripts, script_directory), INSTALL_SCRIPTS_FIX)


def _probe_scripts(script_directory: Path) -> str:
    python = json.loads((script_directory / qgis.COMMAND_FILE).read_bytes())["command"][0]
    if not Path(python).exists():
        raise RuntimeError(f"the tools in {script_directory} call {python}, which does not exist")
    if Path(python).parent != Path(sys.executable).parent:
        return f"the tools in {script_directory} call another installation, {python}"
    if any((script_directory / name).read_bytes() != content for name, content in qgis.read_scripts().items()):
        raise RuntimeError(f"the tools in {script_directory} differ from those of version {__version__}")
    return f"the tools are in {script_directory}"
