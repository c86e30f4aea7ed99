"""Plots of maps, outlook totals and evaluations on matplotlib axes."""

import math
import textwrap
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from wildfire_gis.arrays import Array
from wildfire_gis.display import summarize_notes
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.geotiff import RasterMetadata, open_raster
from wildfire_gis.grid import Grid
from wildfire_gis.time_axis import find_month_number
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.fan_chart import draw_fan_chart
from wildfire_gis.writers.report import evaluation_charts, labels
from wildfire_gis.writers.scales import Legend, RasterStatistics

MAX_IMAGE_SIZE = 2000  # pixels per side; a larger map is read from its overviews
FIGURE_SIZE = (8, 4.8)  # inches
CHARACTERS_PER_INCH = 11  # of a title


def plot_map(path: Path, grid: Grid, month: int | str | None, axes: Axes | None) -> Axes:
    """Draw one band of the map at `path`, with the legend of its QGIS style and any outlook note."""
    statistics = RasterStatistics.from_path(path)
    metadata = statistics.metadata
    band = statistics.default_band if month is None else _find_band(path.stem, metadata, month)
    legend = statistics.build_legends()[band]
    image = _apply_legend(_read_overview(path, band), legend)
    west, south, east, north = grid.bounds
    aspect = 1 / math.cos(math.radians((south + north) / 2)) if grid.crs.is_geographic else 1
    axes = axes or _create_axes(layout="compressed")
    axes.imshow(image, extent=(west, east, south, north), origin="upper", aspect=aspect, interpolation="nearest")
    axes.locator_params(nbins=4)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.tick_params(labelsize="small")
    handles = [Patch(facecolor=entry.colour, edgecolor="0.7", linewidth=0.5, label=entry.label) for entry in legend]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    is_annual = metadata.time_axis.kind == "static"
    _set_title(axes, metadata.title if is_annual else f"{metadata.bands[band]}: {metadata.title}")
    if outlook := metadata.provenance.get("outlook"):
        _draw_notes(axes, [f"Lead {outlook['leads'][band]}. {outlook['notes'][band]}"])
    return axes


def _find_band(name: str, metadata: RasterMetadata, month: int | str) -> int:
    """Return the index of the band of `month`: 7, "Jul" or "July" in a long-run map, or "2012-07" in an outlook."""
    text = str(month)
    if metadata.time_axis.is_climatology:
        number = int(text) if text.isdecimal() else find_month_number(text)
        if number is not None and 1 <= number <= 12:
            return number - 1
        raise InputError(f"month={month!r} is not a month of an average year. Use 1 to 12, or a name such as 'Jul'.")
    if not metadata.time_axis.is_dated:
        raise InputError(f"The map {name!r} has one band, for the whole year. Omit month={month!r}.")
    if text not in metadata.bands:
        raise InputError(
            f"The outlook has no month={month!r}. Use one from {metadata.bands[0]!r} to {metadata.bands[-1]!r}."
        )
    return metadata.bands.index(text)


def _read_overview(path: Path, band: int) -> Array:
    with open_raster(path) as dataset:
        cells_per_pixel = max(1, max(dataset.shape) / MAX_IMAGE_SIZE)
        shape = tuple(math.ceil(cell_count / cells_per_pixel) for cell_count in dataset.shape)
        return dataset.read(band + 1, out_shape=shape, masked=True).astype(np.float32).filled(np.nan)


def _apply_legend(values: Array, legend: Legend) -> Array:
    """Return the RGBA image of `values`. As in QGIS, a class includes its upper bound, and nodata is transparent."""
    colours = to_rgba_array([*(entry.colour for entry in legend), "none"])
    indices = np.digitize(values, [entry.upper_bound for entry in legend], right=True)  # NaN follows the last class
    return (255 * colours).round().astype(np.uint8)[indices]


def plot_totals(totals: pd.DataFrame, zone: str, axes: Axes | None) -> Axes:
    """Draw the fan chart of one zone of an outlook's `totals`, with the notes of its months."""
    rows = lookup_option("zone", str(zone), {str(name): group for name, group in totals.groupby("zone", sort=False)})
    axes = axes or _create_axes()
    draw_fan_chart(axes, rows)
    _set_title(axes, "Fires in the region" if zone == "all" else f"Fires in {zone}")
    _draw_notes(axes, summarize_notes(rows.month, rows.note.fillna("")))
    return axes


def plot_evaluation(evaluation: Evaluation, kind: str, axes: Axes | None) -> Axes:
    """Draw the chart `kind`: the skill of every design, or one of the report's charts of the first design."""
    target = labels.TARGETS[evaluation.details.get("target", "occurrence")]
    if not evaluation.designs:
        raise InputError(f"This evaluation has no scores to plot. {' '.join(evaluation.skipped.values())}")
    draw_functions = {"skill": partial(_draw_skill, evaluation)}
    draw = lookup_option(
        "kind", kind, draw_functions | evaluation_charts.get_chart_functions(evaluation.details, target)
    )
    axes = axes or _create_axes()
    draw(axes)
    if kind != "skill":
        _set_title(axes, f"Held out: {_get_design_title(evaluation.details['design']).lower()}")
    return axes


def _draw_skill(evaluation: Evaluation, axes: Axes) -> None:
    skill = evaluation.table.xs("skill", level="score")
    # The dotted line at 0 stands for the constant baseline.
    keys = [(design, model) for design, models in evaluation.designs.items() for model in models if model != "constant"]
    for position, (design, model) in enumerate(keys):
        value, low, high = skill.loc[design, model]
        colour = evaluation_charts.MODEL_COLOURS.get(model, "black")
        axes.plot([low, high], [position, position], color=colour)
        axes.plot(value, position, "o", color=colour)
    tick_labels = [f"{_get_design_title(design)}: {labels.MODELS.get(model, model).lower()}" for design, model in keys]
    axes.set_yticks(range(len(keys)), tick_labels)
    axes.set_ylim(len(keys) - 0.5, -0.5)
    axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel("Skill, with its 95% interval")


def _get_design_title(design: str) -> str:
    return labels.DESIGNS[design].title if design in labels.DESIGNS else design.replace("_", " ").capitalize()


def _create_axes(layout: str = "constrained") -> Axes:
    # Importing pyplot selects a GUI backend, which a caller with its own axes may not need.
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=FIGURE_SIZE, layout=layout)[1]


def _wrap_text(axes: Axes, text: str, characters_per_inch: float) -> str:
    width_inches = axes.get_position(original=True).width * axes.figure.bbox.width / axes.figure.dpi
    return textwrap.fill(text, max(20, round(characters_per_inch * width_inches)))


def _set_title(axes: Axes, title: str) -> None:
    axes.set_title(_wrap_text(axes, title, CHARACTERS_PER_INCH), fontsize="medium", parse_math=False)


def _draw_notes(axes: Axes, notes: list[str]) -> None:
    """Show `notes` as the label of the x axis, for which every layout engine leaves room."""
    text = "\n".join(_wrap_text(axes, note, 1.2 * CHARACTERS_PER_INCH) for note in notes)
    axes.set_xlabel(text, fontsize="small", parse_math=False)
