"""Parsing and validation of fire coordinates, from two columns or from geometries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import WGS84, parse_crs, transform_points
from wildfire_gis.readers.values import map_distinct_values, normalize_text, parse_numbers

MIN_FIRE_LATITUDE = -60  # the only land further south is Antarctica
# Matches upper-case NFKC text, in which the ordinal indicator, often typed for the degree sign, is "O".
_SEXAGESIMAL = (
    r"^'?(?P<prefix>[NSEW])? ?(?P<sign>[-+])?(?P<degrees>\d{1,3}(?:\.\d+)?)"
    r"(?:(?: ?[°OD:\-] ?| \u030a ?| )(?P<minutes>\d\d?(?:\.\d+)?)"
    r"(?:(?: ?['\u2019\u2032M:\-] ?| )(?P<seconds>\d\d?(?:\.\d+)?))?)?"
    r"[ °'\"\u2019\u201d\u2032]*(?P<suffix>[NSEW])?$"
)


@dataclass(frozen=True)
class Positions:
    x: Array  # NaN where there is no position
    y: Array
    crs: pyproj.CRS

    def to_degrees(self) -> tuple[Array, Array]:
        return transform_points(self.crs, WGS84, self.x, self.y)


def reproject_table(table: pd.DataFrame, source_crs: pyproj.CRS, target_crs: pyproj.CRS) -> pd.DataFrame:
    """Transform the columns x and y of `table`."""
    x, y = transform_points(source_crs, target_crs, table.x.to_numpy(), table.y.to_numpy())
    return table.assign(x=x, y=y)


def parse_geometries(values: pd.Series) -> Array:
    """Convert shapely objects, WKB or WKT to an array of geometries, with None for empty and unreadable ones."""
    import shapely

    geometries = values.to_numpy(object, na_value=None)
    if not shapely.is_valid_input(geometries).all():
        is_wkt = any(isinstance(value, str) for value in geometries)
        encoded = np.array([value if isinstance(value, str | bytes) else None for value in geometries], dtype=object)
        geometries = (shapely.from_wkt if is_wkt else shapely.from_wkb)(encoded, on_invalid="fix")
    geometries = geometries.copy()
    geometries[shapely.is_empty(geometries)] = None
    return geometries


def extract_points(values: pd.Series) -> tuple[Array, Array]:
    """Return the coordinates of each fire, and the index in `values` of its geometry.

    Each point of a multi-point is a fire. A line or perimeter, in any number of parts, is one fire, at a point on it.
    """
    import shapely

    geometries = parse_geometries(values)
    has_extent = shapely.get_dimensions(geometries) > 0
    geometries[has_extent] = shapely.point_on_surface(geometries[has_extent])
    geometries[shapely.get_num_coordinates(geometries) == 0] = shapely.Point(np.inf, np.inf)  # an invalid position
    return shapely.get_coordinates(geometries, return_index=True)


def parse_coordinates(column: pd.Series, hemispheres: str, label: str, *, decimal: str | None) -> Array:
    r"""Parse numbers, or degrees, minutes and seconds. `hemispheres` is "EW" or "NS".

    >>> parse_coordinates(pd.Series(["7°45'00\"W", "E 7 30.0", "-7.5", "7°61'"]), "EW", "a.csv", decimal=None).tolist()
    [-7.75, 7.5, -7.5, nan]
    """

    def parse_sexagesimal(values: pd.Series) -> pd.Series:
        text = normalize_text(values).str.upper().str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
        fields = text.str.extract(_SEXAGESIMAL)
        letter = fields.prefix.fillna("") + fields.suffix.fillna("")
        if letter.isin(set("NSEW") - set(hemispheres)).sum() > len(values) / 3:
            raise InputError(
                f"{label}: column {column.name!r} has values such as {text[letter != ''].iloc[0]!r}, where "
                f"{' or '.join(hemispheres)} is expected, so x and y are swapped. Exchange them in fires.columns."
            )
        degrees, minutes, seconds = (fields[name].astype(float) for name in ("degrees", "minutes", "seconds"))
        angle = degrees + minutes.fillna(0) / 60 + seconds.fillna(0) / 3600
        is_valid = letter.isin(["", *hemispheres]) & ~(minutes >= 60) & ~(seconds > 60)
        return angle.mask(fields.sign.isin(["-"]) | letter.isin(["S", "W"]), -angle).where(is_valid)

    numbers = parse_numbers(column, label, decimal=decimal)
    if not pd.api.types.is_numeric_dtype(column) and numbers.isna().any():
        numbers = numbers.fillna(map_distinct_values(column[numbers.isna()], parse_sexagesimal))
    return numbers.to_numpy()


def is_plausible_crs(x: Array, y: Array, crs: Any) -> bool:
    """Return whether the coordinates are within the range of degrees exactly if `crs` is geographic."""
    is_degrees = (np.abs(x) <= 360) & (np.abs(y) <= 360)
    return bool(is_degrees.sum() > np.isfinite(x).sum() / 2) == parse_crs(crs).is_geographic


def check_positions(x: Array, y: Array, crs: Any, *, default_crs: str, label: str, names: tuple[str, str]) -> Positions:
    """Return positions in `crs`, or in `default_crs` if it is None, with NaN for invalid ones."""
    is_valid = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))  # 0, 0 stands for "not recorded"
    resolved_crs = parse_crs(crs or default_crs)
    if is_valid.any():
        sample = np.flatnonzero(is_valid)[:: 1 + int(is_valid.sum()) // 10_000]
        _check_coordinate_range(
            x[sample], y[sample], resolved_crs, is_declared=crs is not None, label=label, names=names
        )
    if resolved_crs.is_geographic:
        is_valid &= (np.abs(y) <= 90) & (x >= -180) & (x <= 360)
        x = np.where(x > 180, x - 360, x)
    return Positions(np.where(is_valid, x, np.nan), np.where(is_valid, y, np.nan), resolved_crs)


def _check_coordinate_range(
    x: Array, y: Array, crs: pyproj.CRS, *, is_declared: bool, label: str, names: tuple[str, str]
) -> None:
    """Raise InputError if the coordinates are implausible in `crs`, or have swapped axes."""
    is_degrees = (np.abs(x) <= 360) & (np.abs(y) <= 360)
    example_index = np.argmax(is_degrees == (is_degrees.mean() > 0.5))
    description = (
        f"{label} has positions such as {names[0]} = {x[example_index]:.10g}, {names[1]} = {y[example_index]:.10g}"
    )
    if not crs.is_geographic:
        if is_degrees.all():
            raise InputError(
                f"{description}, which look like degrees, but its CRS is given as {crs.name}. "
                "fires.crs is the CRS of the file, not of the map: correct it, or leave it out."
            )
    elif is_degrees.mean() <= 0.5:
        cause = f"but its CRS is given as {crs.name}" if is_declared else "and it states no CRS"
        raise InputError(
            f'{description}, which are not degrees, {cause}. Set fires.crs to their CRS, like "EPSG:5070".'
        )
    elif not is_declared and len(x) >= 20 and len(names[0]) == 1 and (np.append(x, y) % 1 == 0).all():
        raise InputError(
            f'{description}, all whole numbers, and states no CRS. Set fires.crs; for degrees, "EPSG:4326".'
        )
    elif ((y > 90) | (y < MIN_FIRE_LATITUDE)).mean() > 0.5:
        raise InputError(
            f"{description}, where no fire can be: longitude and latitude look swapped. "
            f'Swap them in the file or, for columns, set fires.columns = {{ x = "{names[1]}", y = "{names[0]}" }}.'
        )
