"""Formatting of numbers, lengths, areas and years in the report."""

import math
from collections.abc import Sequence

import numpy as np


def format_number(value: float | None, digits: int = 3) -> str:
    """Format `value` with at least `digits` significant digits and no exponent.

    >>> format_number(12403.2), format_number(0.000123456), format_number(None)
    ('12,403', '0.000123', 'n/a')
    """
    if value is None or math.isnan(value):
        return "n/a"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    # Adding 0.0 turns -0.0 into 0.0.
    return np.format_float_positional(value + 0.0, precision=digits, fractional=False, trim="-")


def format_percent(fraction: float, digits: int = 2) -> str:
    """Format `fraction` as a percentage.

    >>> format_percent(0.623), format_percent(0.0005)
    ('62%', '0.05%')
    """
    return f"{format_number(100 * fraction, digits)}%"


def format_change(percent: float | None) -> str:
    """Format a change in `percent` with its sign.

    >>> format_change(12.34), format_change(-0.5), format_change(None)
    ('+12%', '-0.5%', 'n/a')
    """
    if percent is None or not math.isfinite(percent):
        return "n/a"
    return f"{'+' if percent > 0 else ''}{format_number(percent, 2)}%"


def format_frequency(probability: float, unit: str = "year") -> str:
    """Format a `probability` with one significant digit as a natural frequency.

    >>> format_frequency(0.02), format_frequency(0.001, "fire")
    ('2 years in 100', '1 fire in 1,000')
    """
    denominator = 10 ** -math.floor(math.log10(probability) + 1e-9)
    numerator = round(probability * denominator)
    noun = unit if numerator == 1 else f"{unit}s"
    return f"{numerator} {noun} in {denominator:,}"


def format_length(km: float) -> str:
    return f"{format_number(km, 2)} km" if km >= 0.9995 else f"{format_number(1000 * km, 2)} m"


def format_area(km2: float) -> str:
    """Format an area in km² or, if it is small, in hectares.

    >>> format_area(266.3), format_area(0.0625)
    ('266 km²', '6.25 ha')
    """
    return f"{format_number(km2)} km²" if km2 >= 0.5 else f"{format_number(100 * km2)} ha"


def format_year_range(years: Sequence[int | str]) -> str:
    return str(years[0]) if len(years) == 1 else f"{years[0]} to {years[-1]}"


TEMPLATE_FILTERS = {
    function.__name__: function
    for function in (
        format_number,
        format_percent,
        format_change,
        format_frequency,
        format_length,
        format_area,
        format_year_range,
    )
}
