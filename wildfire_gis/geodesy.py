"""Coordinate reference systems: parsing them, transforming points between them, and measuring on the ellipsoid."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from pyproj.network import is_network_enabled, set_network_enabled  # type: ignore[attr-defined]

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError

RADIUS_KM = 6378.137  # the WGS 84 semi-major axis
MEAN_RADIUS_KM = 6371.0  # for spherical approximations
METRES_PER_DEGREE = 111_195.0  # of a great circle on the mean sphere
ECCENTRICITY_SQUARED = 0.00669437999014
WGS84 = pyproj.CRS.from_user_input("EPSG:4326")
ROUND_TRIP_TOLERANCE_METRES = 1000  # datum shifts are not exactly reversible


def parse_crs(crs: Any) -> pyproj.CRS:
    """Return the CRS for anything that pyproj accepts, or raise InputError."""
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{crs!r} is not a CRS. Give a code such as 'EPSG:5070', or WKT.") from error


def get_metres_per_unit(crs: pyproj.CRS) -> float:
    """Return the length in metres of one coordinate unit of `crs`. A degree is measured along a great circle."""
    return METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor


@contextmanager
def configure_proj_network() -> Iterator[None]:
    """Disable PROJ's downloads inside the block, unless WILDFIRE_GIS_PROJ_NETWORK=ON, and restore the setting after.

    A datum grid that cannot be downloaded would turn every point into infinity.
    """
    requested = os.environ.get("WILDFIRE_GIS_PROJ_NETWORK") == "ON"
    previous = is_network_enabled()
    if previous == requested:
        yield
        return
    set_network_enabled(requested)
    try:
        yield
    finally:
        set_network_enabled(previous)


@lru_cache(maxsize=64)
def _create_transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        names = " to ".join(repr(parse_crs(crs).name) for crs in (source, target))
        raise InputError(f"There is no transformation from {names}. Assign the file its correct CRS.") from error


def transform_points(source: pyproj.CRS, target: pyproj.CRS, x: Array, y: Array) -> tuple[Array, Array]:
    """Transform points between CRSs, in x, y order. A point that cannot be transformed becomes NaN."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if source.srs == target.srs:
        return x, y
    # pyproj rebuilds a transformer in each thread on first use, so the setting must cover the call too.
    with configure_proj_network():
        x, y = _create_transformer(source.srs, target.srs).transform(x, y)
    is_invalid = ~(np.isfinite(x) & np.isfinite(y))
    return np.where(is_invalid, np.nan, x), np.where(is_invalid, np.nan, y)


def unwrap_longitude(longitude: Array, near: Array | float) -> Array:
    """Shift `longitude` by multiples of 360 degrees to within 180 degrees of `near`."""
    return longitude - 360 * np.floor((longitude - near + 180) / 360)


def convert_to_ecef(x: Array, y: Array, crs: pyproj.CRS) -> Array:
    """Return Earth-centred coordinates in kilometres of points on the ellipsoid, as [..., axis]."""
    # Not PROJ's geocentric CRS: it rejects latitudes beyond 90 degrees, which cells that overlap a pole can have.
    longitude, latitude = np.radians(transform_points(crs, WGS84, x, y))
    sin_latitude = np.sin(latitude)
    normal_radius = RADIUS_KM / np.sqrt(1 - ECCENTRICITY_SQUARED * sin_latitude**2)
    axis_distance = normal_radius * np.cos(latitude)
    return np.stack(
        [
            axis_distance * np.cos(longitude),
            axis_distance * np.sin(longitude),
            normal_radius * (1 - ECCENTRICITY_SQUARED) * sin_latitude,
        ],
        axis=-1,
    )


def compute_areal_scale(x: Array, y: Array, crs: pyproj.CRS) -> Array:
    """Return the ground area in km² per square unit of a projected `crs`, or NaN for a point that is off the Earth."""
    metres_per_unit = crs.axis_info[0].unit_conversion_factor
    step = 10 / metres_per_unit
    origin = convert_to_ecef(x, y, crs)
    along_x = convert_to_ecef(x + step, y, crs) - origin
    along_y = convert_to_ecef(x, y + step, crs) - origin
    # Some inverse projections, such as the sinusoidal, wrap a point outside the map back onto the Earth.
    round_trip_x, round_trip_y = transform_points(WGS84, crs, *transform_points(crs, WGS84, x, y))
    is_on_earth = np.hypot(round_trip_x - x, round_trip_y - y) * metres_per_unit < ROUND_TRIP_TOLERANCE_METRES
    return np.where(is_on_earth, np.linalg.norm(np.cross(along_x, along_y), axis=-1) / step**2, np.nan)
