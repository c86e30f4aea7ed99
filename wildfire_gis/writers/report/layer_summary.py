"""The report's summary of each layer's values inside the region."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata, read_metadata
from wildfire_gis.time_axis import format_month
from wildfire_gis.writers.report.charts import BLUE, THIRD_WIDTH, Bar, configure_x_scale, format_ticks, render_chart
from wildfire_gis.writers.report.map_images import Viewport

MAX_SAMPLE_SIZE = 300  # pixels per side
MAX_CLASS_BARS = 6
HISTOGRAM_BIN_COUNT = 30


class LayerSummary(NamedTuple):
    name: str
    caption: str
    provenance: Mapping[str, Any]
    histogram: str | None  # a data URI, for a continuous layer
    class_fractions: list[Bar]  # for a categorical layer


def summarize_layers(stack: Stack, viewport: Viewport) -> list[LayerSummary]:
    """Return the largest classes of each categorical layer, and a histogram of each continuous layer."""
    summaries = []
    for name, metadata in stack.layers.items():
        image = viewport.read(stack.get_layer_path(name), MAX_SAMPLE_SIZE)
        areas = viewport.compute_pixel_weights(image.shape[1:])
        is_valid = (areas > 0) & ~np.isnan(image).any(axis=0)
        weights = areas[is_valid] / areas[is_valid].sum()
        summarize_layer = _summarize_categorical_layer if metadata.classes else _summarize_continuous_layer
        summaries.append(summarize_layer(name, metadata, image[:, is_valid], weights))
    return summaries


def describe_weather(stack: Stack) -> list[str]:
    """Name each weather series with its span, and the sources of its first and last year."""
    descriptions = []
    for name, series in stack.weather.items():
        sources = dict.fromkeys(read_metadata(series.files[index]).provenance["source"] for index in (0, -1))
        span = f"{format_month(series.first_month)} to {format_month(series.last_month)}"
        descriptions.append(f"{name} ({' to '.join(sources)}; {span})")
    return descriptions


def _summarize_categorical_layer(name: str, metadata: RasterMetadata, values: Array, weights: Array) -> LayerSummary:
    codes = np.array(list(metadata.classes))
    membership = values if metadata.quantity == "share" else values == codes[:, None]  # [class, pixel]
    bars = [
        Bar(label, fraction, colour)
        for (label, colour), fraction in zip(metadata.classes.values(), membership @ weights, strict=True)
    ]
    bars.sort(key=lambda bar: -bar.value)
    return LayerSummary(name, "share of the area", metadata.provenance, None, bars[:MAX_CLASS_BARS])


def _summarize_continuous_layer(name: str, metadata: RasterMetadata, values: Array, weights: Array) -> LayerSummary:
    caption_parts = [metadata.units]
    if metadata.time_axis.is_climatology:
        caption_parts.append("all months")
    elif len(metadata.bands) > 1:
        caption_parts.append(metadata.bands[0])
        values = values[:1]
    histogram = render_chart(partial(_draw_histogram, values, weights), THIRD_WIDTH)
    return LayerSummary(name, ", ".join(filter(None, caption_parts)), metadata.provenance, histogram, [])


def _draw_histogram(values: Array, weights: Array, axes: Axes) -> None:
    configure_x_scale(axes, values)
    # Bin the transformed values, so that the bars are equally wide on a linear or a logarithmic axis.
    transform = axes.xaxis.get_transform()
    positions = transform.transform(values.ravel().astype(float))
    band_count = len(values)
    fractions, edges = np.histogram(positions, HISTOGRAM_BIN_COUNT, weights=np.tile(weights / band_count, band_count))
    axes.stairs(fractions, transform.inverted().transform(edges), fill=True, color=BLUE)
    format_ticks(axes, "x")
    format_ticks(axes, "y", as_percent=True)
