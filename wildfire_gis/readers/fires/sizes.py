"""Fire sizes and their units. Sizes are stored in hectares."""

import re

from wildfire_gis.errors import InputError

HECTARES_PER_UNIT = {
    "acres": 0.40468564224,
    "acre": 0.40468564224,
    "ac": 0.40468564224,
    "hectares": 1.0,
    "hectare": 1.0,
    "ha": 1.0,
    "km2": 100.0,
}


def parse_size(size: object, key: str) -> float:
    """Convert a number with a unit to hectares. `key` names the option in the error message.

    >>> round(parse_size("100 acres", "fires.min_size"), 2)
    40.47
    """
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(\w+)\s*", str(size).lower())
    if not match or match[2] not in HECTARES_PER_UNIT:
        raise InputError(f'{key} is {size!r}, but a size needs a number and a unit, like "10 acres" or "4 ha".')
    return float(match[1]) * HECTARES_PER_UNIT[match[2]]


def infer_size_unit(column: str) -> str | None:
    """Return the unit in the name of `column`, or None.

    >>> [infer_size_unit(name) for name in ("SIZE_HA", "DailyAcres", "area (km²)", "alpha")]
    ['ha', 'acres', 'km2', None]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower().replace("²", "2")
    match = re.search(r"acres|hectares|km2|(?:(?<![a-z])|(?<=size|area))(?:acre|ac|hectare|ha)(?![a-z])", spaced)
    return match[0] if match else None
