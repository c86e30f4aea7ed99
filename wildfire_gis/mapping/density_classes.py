"""Classification of cells by expected fires per unit area."""

from collections.abc import Iterable

import numpy as np

from wildfire_gis.arrays import Array

BREAK_MULTIPLIERS = (0.2, 0.6, 1.5, 4)  # of the region's mean density


def compute_class_breaks(mean_density: float) -> list[float]:
    """Return the class breaks in fires per 1,000 km² a year, for `mean_density` in fires per km² a year.

    The breaks are multiples of the region's mean, so they do not depend on the grid.

    >>> compute_class_breaks(0.01)
    [2.0, 6.0, 20.0, 40.0]
    """
    return [float(f"{1000 * mean_density * multiplier:.1g}") for multiplier in BREAK_MULTIPLIERS]


def classify_density(annual_fires: Array, cell_areas: Array, breaks: Iterable[float]) -> Array:
    """Return the class code, 1 to 5, of each cell.

    `cell_areas` is the area of the whole cell in km², also on the region's edge, because `annual_fires` is too.
    """
    return 1 + np.digitize(1000 * annual_fires / cell_areas, list(breaks))
