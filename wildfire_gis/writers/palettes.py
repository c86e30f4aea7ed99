"""Colour ramps and class breaks, shared by the QGIS styles and the report."""

import math
from collections.abc import Sequence

import numpy as np

from wildfire_gis.arrays import Array

# Each ramp is monotonic in lightness (DIVERGING from its centre), so it is readable with any colour vision.
FIRE = ("#fffbdd", "#fdeaa0", "#fcc768", "#f79b45", "#e96a3a", "#cc3d45", "#9c2257", "#63155a", "#2b0b3f")
BLUES = ("#f4f8fb", "#c3d9ea", "#8aaed3", "#6a78b8", "#4b2f83")
GREENS = ("#f7faee", "#c9e3ad", "#7dbd7c", "#35885a", "#0d4a38")
VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
DIVERGING = ("#1d4f91", "#7fb0d5", "#f5f5f5", "#ee9a72", "#9e1a2b")

MAX_BREAKS = len(FIRE) - 1
MAX_DYNAMIC_RANGE = 10_000  # values below the maximum divided by this all fall in the lowest class
# The mantissas of round numbers within one power of ten, finest series first.
_MANTISSA_SERIES = ((1, 2, 3, 4, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


def parse_colour(colour: str) -> tuple[int, ...]:
    """Return the red, green and blue channels, 0 to 255, of a "#rrggbb" string."""
    return tuple(bytes.fromhex(colour[1:]))


def interpolate_colours(ramp: Sequence[str], count: int) -> list[str]:
    """Return `count` evenly spaced colours from the first to the last of `ramp`.

    >>> interpolate_colours(["#000000", "#ff8000"], 3)
    ['#000000', '#804000', '#ff8000']
    """
    stops = np.array([parse_colour(colour) for colour in ramp])
    positions = np.linspace(0, len(ramp) - 1, count)
    channels = [np.interp(positions, range(len(ramp)), channel).round().astype(int) for channel in stops.T]
    return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in zip(*channels, strict=True)]


def compute_skewed_breaks(values: Array, *, maximum: float | None = None) -> list[float]:
    """Return round class breaks for right-skewed `values`, such as probabilities.

    Pass all months together, so that a colour has the same meaning in each. If `values` is only a sample,
    `maximum` is the maximum of the whole raster.

    >>> compute_skewed_breaks(np.geomspace(0.0001, 0.15))
    [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1]
    """
    positive = values[np.isfinite(values) & (values > 0)]
    high = float(positive.max(initial=0)) if maximum is None else maximum
    if not high > 0:
        return []
    first_quintile = float(np.quantile(positive, 0.2)) if positive.size else 0
    low = max(first_quintile, high / MAX_DYNAMIC_RANGE)
    breaks = compute_logarithmic_breaks(low, high)
    if len(breaks) >= 3:
        return breaks
    return compute_linear_breaks(min(low, float(positive.min(initial=high))), high)


def compute_logarithmic_breaks(low: float, high: float, *, max_count: int = MAX_BREAKS) -> list[float]:
    """Return round numbers in [`low`, `high`), about evenly spaced on a logarithmic scale.

    >>> compute_logarithmic_breaks(1, 150)
    [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]
    """
    exponents = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for mantissas in _MANTISSA_SERIES:
        candidates = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
        breaks = [value for value in candidates if low <= value < high]
        if len(breaks) <= max_count:
            break
    return breaks[-max_count:]


def compute_linear_breaks(low: float, high: float) -> list[float]:
    """Return evenly spaced round numbers between `low` and `high`.

    >>> compute_linear_breaks(-12.5, 31)
    [-10.0, 0.0, 10.0, 20.0, 30.0]
    """
    if not low < high:
        return []
    min_step = (high - low) / MAX_BREAKS
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(mantissa * magnitude for mantissa in (1, 2, 5, 10) if mantissa * magnitude >= min_step)
    return [float(f"{step * index:.12g}") for index in range(math.floor(low / step) + 1, math.ceil(high / step))]
