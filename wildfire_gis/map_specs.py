"""The maps that `predict` writes: names, quantities, titles, units and labels, and the density classes.

This module imports only the standard library, because an up-to-date project reads it without loading NumPy.
"""

from typing import NamedTuple


class MapSpec(NamedTuple):
    """The description of one map."""

    quantity: str  # selects the colour scale
    title: str  # "{period}" becomes "month", or "year" if the fires are dated only by year
    units: str
    qgis_label: str  # short enough for the Layers panel
    qgis_order: int  # the position in the Layers panel; the first map that exists is visible
    target: str | None = None  # the model.target that produces the map; None for an optional map of any target
    is_annual: bool = False  # has one band, even if the fires are dated by month
    zonal_columns: tuple[str, str] | None = None  # the total and the density, if the cell values can be summed


# The first map of each target is its main map.
MAP_SPECS = {
    "probability": MapSpec(
        quantity="probability",
        title="Chance that a fire starts in the cell in the {period}",
        units="probability",
        qgis_label="Chance of ignition",
        qgis_order=2,
        target="occurrence",
    ),
    "annual_probability": MapSpec(
        quantity="probability",
        title="Chance that a fire starts in the cell in a year",
        units="probability",
        qgis_label="Chance of ignition in a year",
        qgis_order=1,
        target="occurrence",
        is_annual=True,
    ),
    "expected_fires": MapSpec(
        quantity="expected",
        title="Expected fire starts in the cell in the {period}",
        units="fires",
        qgis_label="Expected ignitions",
        qgis_order=6,
        target="occurrence",
        zonal_columns=("expected_fires", "fires_per_km2"),
    ),
    "classes": MapSpec(
        quantity="classes",
        title="Expected fire starts per 1,000 km² a year",
        units="class",
        qgis_label="Ignitions per 1,000 km² a year",
        qgis_order=5,
        target="occurrence",
        is_annual=True,
    ),
    "uncertainty": MapSpec(
        quantity="uncertainty",
        title="Spread among models fitted to resampled years",
        units="standard deviation",
        qgis_label="Uncertainty",
        qgis_order=9,
    ),
    "applicability": MapSpec(
        quantity="applicability",
        title="How unlike the training cells each cell is",
        units="dissimilarity index",
        qgis_label="Applicability",
        qgis_order=10,
    ),
    "change": MapSpec(
        quantity="change",
        title="Change from the layers that the model was fitted to",
        units="difference",
        qgis_label="Change from the baseline",
        qgis_order=7,
    ),
    "expected_fires_change": MapSpec(
        quantity="change",
        title="Change in expected fire starts in the cell in the {period}",
        units="fires",
        qgis_label="Change in expected ignitions",
        qgis_order=8,
    ),
    "large_fire": MapSpec(
        quantity="probability",
        title="Chance that a fire which starts in the cell grows large",
        units="probability",
        qgis_label="Chance that a fire grows large",
        qgis_order=3,
        target="large-fire",
    ),
    "burned_area": MapSpec(
        quantity="expected",
        title="Area burnt by fires that start in the cell in the {period}",
        units="ha a year",
        qgis_label="Expected area burnt",
        qgis_order=4,
        target="burned-area",
        zonal_columns=("burned_ha", "burned_ha_per_km2"),
    ),
}

OUTLOOK_MAP_SPECS = {
    "probability": MapSpec(
        quantity="probability",
        title="Outlook: chance that a fire starts in the cell in the month",
        units="probability",
        qgis_label="Outlook: chance of ignition",
        qgis_order=2,
    ),
    "expected_fires": MapSpec(
        quantity="expected",
        title="Outlook: expected fire starts in the cell in the month",
        units="fires",
        qgis_label="Outlook: expected ignitions",
        qgis_order=3,
        zonal_columns=("expected_fires", "fires_per_km2"),
    ),
    "ratio_to_normal": MapSpec(
        quantity="ratio",
        title="Outlook: expected fire starts over the long-run normal for the month",
        units="ratio",
        qgis_label="Outlook: ratio to normal",
        qgis_order=1,
    ),
}

# The label and colour of each class of the "classes" map, in the order of the codes 1 to 5.
DENSITY_CLASS_COLOURS = {
    "Very low": "#ffffb2",
    "Low": "#fecc5c",
    "Moderate": "#fd8d3c",
    "High": "#e31a1c",
    "Very high": "#800026",
}


def get_map_file(name: str) -> str:
    """Return the file name of the map `name`."""
    return f"{name}.tif"


def list_target_maps(target: str) -> list[str]:
    """Return the names of the maps that `target` produces, main map first.

    >>> list_target_maps("occurrence")
    ['probability', 'annual_probability', 'expected_fires', 'classes']
    """
    return [name for name, spec in MAP_SPECS.items() if spec.target == target]


def describe_outside_fraction(outside_fraction: float | None) -> str:
    """Return a sentence that summarizes the applicability map, or an empty string for None."""
    if outside_fraction is None:
        return ""
    return f"{outside_fraction:.0%} of cells are outside the model's area of applicability."
