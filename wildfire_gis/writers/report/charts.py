"""Rendering of charts and images as data URIs. User-supplied text belongs in HTML captions, never in a chart."""

import base64
import io
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import FuncFormatter

from wildfire_gis.arrays import Array
from wildfire_gis.writers.report.formatting import format_number, format_percent

BLACK = "#23272e"
RED = "#c8402a"
BLUE = "#4f7396"
GREY = "#b4bcc6"

# Figure sizes in inches, named by their fraction of the page width.
FULL_WIDTH = (8.6, 2.5)
HALF_WIDTH = (4.2, 2.9)
THIRD_WIDTH = (2.75, 1.65)

STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wildfire-gis",  # makes element ids, and so the report, reproducible
    "font.sans-serif": ["Segoe UI", "Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": "#59616c",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8eaed",
    "xtick.color": GREY,
    "xtick.labelcolor": "#59616c",
    "ytick.labelcolor": "#59616c",
    "ytick.left": False,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
}


class Bar(NamedTuple):
    """One row of a bar chart that is rendered in HTML, because its label is user-supplied text."""

    label: str
    value: float
    colour: str = RED


def render_chart(draw: Callable[[Axes], None], size: tuple[float, float]) -> str:
    """Call `draw` on the axes of a new figure, and return the figure as an SVG data URI."""
    width, height = size
    # The margins, in inches, are fixed, because a layout engine would draw each chart twice.
    left, bottom = (0.58, 0.26) if size == THIRD_WIDTH else (0.75, 0.48)
    rectangle = (left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + 0.1) / height)
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=size)
        draw(figure.add_axes(rectangle))
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return _build_data_uri("image/svg+xml", buffer.getvalue())


def encode_png(rgba: Array) -> str:
    """Return the image `rgba` as a PNG data URI."""
    buffer = io.BytesIO()
    imsave(buffer, rgba, format="png", origin="upper")
    return _build_data_uri("image/png", buffer.getvalue())


def format_ticks(axes: Axes, axis_name: Literal["x", "y"], *, as_percent: bool = False) -> None:
    format_value = format_percent if as_percent else format_number
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_value(round(value, 12), 4)))


def configure_x_scale(axes: Axes, values: Array) -> None:
    """Limit the tick counts, and give right-skewed `values`, such as population, a log x axis that includes zero."""
    positive = values[values > 0]
    axes.locator_params(axis="y", nbins=4)
    if values.min() < 0 or not positive.size or positive.max() < 25 * np.median(positive):
        axes.locator_params(axis="x", nbins=4)
    else:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(np.median(positive))), linscale=1.3)
        axes.set_xlim(0, 1.3 * positive.max())
        axes.locator_params(axis="x", numticks=4)


def _build_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
