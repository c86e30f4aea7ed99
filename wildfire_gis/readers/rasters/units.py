"""Physical units: one spelling for each, and the linear conversions between them."""

import re
from typing import NamedTuple

CELSIUS = "°C"
CELSIUS_DIFFERENCE = "Δ°C"
MILLIMETRES = "mm"
MILLIMETRES_PER_DAY = "mm/day"
SECONDS_PER_DAY = 86_400


class Conversion(NamedTuple):
    """A linear map: `target = source * scale + offset`."""

    scale: float = 1.0
    offset: float = 0.0


class Unit(NamedTuple):
    """A known unit. `scale` and `offset` convert it to the `base` unit of its dimension."""

    pattern: str  # matches the whole output of `_simplify_spelling`
    base: str
    scale: float = 1.0
    offset: float = 0.0


_DEGREES = "(deg(rees?)?|°|º)? ?"
_MM = "(mm|millimet(er|re)s?|kg/m2|l/m2)"
_METRES = "(m|met(er|re)s?)"
_INCHES = "(in|inch(es)?)"
_SECOND = "/(s|sec|second)"
_HOUR = "/(h|hr|hour)"
_DAY = "/(d|day)"
_MONTH = "/(mo|mon|month)"
UNITS = {
    CELSIUS: Unit(f"{_DEGREES}(c|celsius|celcius|centigrade)|℃", CELSIUS),
    "K": Unit(f"{_DEGREES}(k|kelvins?)", CELSIUS, 1.0, -273.15),
    "°F": Unit(f"{_DEGREES}(f|fahrenheit)|℉", CELSIUS, 5 / 9, -160 / 9),
    CELSIUS_DIFFERENCE: Unit(f"(δ|delta ?){_DEGREES}(c|celsius|k|kelvin)", CELSIUS_DIFFERENCE),
    MILLIMETRES: Unit(f"{_MM}({_MONTH})?", "m", 0.001),
    "cm": Unit(f"(cm|centimet(er|re)s?)({_MONTH})?", "m", 0.01),
    "in": Unit(f"{_INCHES}({_MONTH})?", "m", 0.0254),
    "m": Unit(f"{_METRES}( of water equivalent)?", "m"),
    "km": Unit("km|kilomet(er|re)s?", "m", 1000.0),
    "ft": Unit("ft|foot|feet", "m", 0.3048),
    "US survey foot": Unit("us survey (foot|feet)|us-ft|ftus|foot us", "m", 1200 / 3937),
    MILLIMETRES_PER_DAY: Unit(_MM + _DAY, MILLIMETRES_PER_DAY),
    "mm/h": Unit(_MM + _HOUR, MILLIMETRES_PER_DAY, 24.0),
    "mm/s": Unit(_MM + _SECOND, MILLIMETRES_PER_DAY, SECONDS_PER_DAY),
    "m/day": Unit(_METRES + _DAY, MILLIMETRES_PER_DAY, 1000.0),
    "in/day": Unit(_INCHES + _DAY, MILLIMETRES_PER_DAY, 25.4),
    "m/s": Unit(_METRES + _SECOND, "m/s"),
    "km/h": Unit(f"(km|kilomet(er|re)s?){_HOUR}|kph", "m/s", 1 / 3.6),
    "mph": Unit(f"mph|(mi|miles?){_HOUR}", "m/s", 0.44704),
    "knot": Unit("knots?|kts", "m/s", 1852 / 3600),
    "kPa": Unit("kpa|kilopascals?", "kPa"),
    "hPa": Unit("hpa|hecto ?-?pascals?|mb|mbar|millibars?", "kPa", 0.1),
    "Pa": Unit("pa|pascals?", "kPa", 0.001),
    "W/m²": Unit("(w|watts?)/m2", "W/m²"),
    "kJ/m²/day": Unit(f"kj/m2{_DAY}", "W/m²", 1000 / SECONDS_PER_DAY),
    "MJ/m²/day": Unit(f"mj/m2{_DAY}", "W/m²", 1e6 / SECONDS_PER_DAY),
    "J/m²/day": Unit(f"j/m2{_DAY}", "W/m²", 1 / SECONDS_PER_DAY),
    "%": Unit("%|percent(age)?|pct", "%"),
}


def _simplify_spelling(units: str) -> str:
    """Lower-case `units`, and write negative exponents as divisions: "kg m**-2 s-1" becomes "kg/m2/s"."""
    text = re.sub(r"[*^{}]", "", units.lower().translate(str.maketrans("_²¹⁻", " 21-")))
    text = re.sub(r"[ .]+([a-z]+)-(?:1|([2-9]))", r"/\1\2", text)
    return re.sub(r" *(/| per ) *", "/", " ".join(text.split()))


def normalize_units(units: str) -> str:
    """Return the standard spelling of `units`. An unknown unit is returned as written.

    >>> [normalize_units(units) for units in ("degrees_Celsius", "m s**-1", "kg m-2 s-1", "furlongs")]
    ['°C', 'm/s', 'mm/s', 'furlongs']
    """
    text = _simplify_spelling(units)
    return next((name for name, unit in UNITS.items() if re.fullmatch(unit.pattern, text)), units.strip())


def is_known_unit(units: str) -> bool:
    """Return whether `units`, in any spelling, is in `UNITS`."""
    return normalize_units(units) in UNITS


def find_conversion(source: str, target: str, *, days: float | None = None) -> Conversion | None:
    """Return the conversion from `source` units to `target` units, or None if there is none.

    An unknown or empty unit converts only to itself. A temperature difference converts without an offset.
    A rate such as mm/day converts to or from an amount such as mm only if `days`, the period's length, is set.

    >>> find_conversion("kelvin", "degC")
    Conversion(scale=1.0, offset=-273.15)
    >>> find_conversion("mm/day", "mm"), find_conversion("mm/day", "mm", days=31).scale
    (None, 31.0)
    """
    source = normalize_units(source)
    target = normalize_units(target)
    if source == target:
        return Conversion()
    if source not in UNITS or target not in UNITS:
        return None
    source_unit = UNITS[source]
    target_unit = UNITS[target]
    scale = source_unit.scale / target_unit.scale
    if source_unit.base == target_unit.base:
        return Conversion(scale, (source_unit.offset - target_unit.offset) / target_unit.scale)
    if {source_unit.base, target_unit.base} == {CELSIUS, CELSIUS_DIFFERENCE}:
        return Conversion(scale)
    if days and {source_unit.base, target_unit.base} == {MILLIMETRES_PER_DAY, "m"}:
        return Conversion(scale * days / 1000 if target_unit.base == "m" else scale * 1000 / days)
    return None
