"""Colour scales: the breaks, colours and labels of a raster's legend, derived from its metadata and values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import RasterMetadata, open_raster, read_metadata
from wildfire_gis.writers import palettes
from wildfire_gis.writers.palettes import (
    compute_linear_breaks,
    compute_logarithmic_breaks,
    compute_skewed_breaks,
    interpolate_colours,
)

MAX_SAMPLE_SIZE = 256  # pixels per side; at most the smallest overview, so that only that overview is decoded
EMPTY_COLOUR = "#e8e8e8"
# Reciprocal pairs, so that half and twice the normal get equally strong colours. Fixed, so that outlooks compare.
RATIO_BREAKS = (0.25, 0.5, 0.8, 1.25, 2, 4)


class LegendEntry(NamedTuple):
    """One class of a legend: the values up to `upper_bound` or, in a categorical raster, that code."""

    upper_bound: float
    colour: str
    label: str


type Legend = list[LegendEntry]


@dataclass(frozen=True)
class RasterStatistics:
    """A raster's metadata, a downsampled copy with NaN for nodata, and its exact minimum and maximum."""

    metadata: RasterMetadata
    sample: Array
    minimum: float
    maximum: float

    @classmethod
    def from_path(cls, path: Path) -> Self:
        with open_raster(path) as dataset:
            shape = dataset.count, min(dataset.height, MAX_SAMPLE_SIZE), min(dataset.width, MAX_SAMPLE_SIZE)
            sample = dataset.read(out_shape=shape).astype(float)
            sample[(sample == dataset.nodata) | np.isinf(sample)] = np.nan
            tags = dataset.tags()
        sample_minimum, sample_maximum = _compute_range(sample)
        minimum = float(tags.get("minimum", sample_minimum))
        maximum = float(tags.get("maximum", sample_maximum))
        return cls(read_metadata(path), sample, minimum, maximum)

    @property
    def default_band(self) -> int:
        """The index of the band to display: the one with the largest sum, or the first if continuous or dated."""
        if self.metadata.quantity == "continuous" or self.metadata.time_axis.is_dated:
            return 0
        return int(np.nansum(self.sample, axis=(1, 2)).argmax())

    def build_legends(self) -> list[Legend]:
        """Return the legend of each band. Time steps share one, so that a colour has the same meaning in each."""
        metadata = self.metadata
        if metadata.quantity == "share" and len(metadata.classes) == len(metadata.bands):
            return [_build_fraction_legend(colour) for _, colour in metadata.classes.values()]
        build_legend = _LEGEND_BUILDERS.get(metadata.quantity, _build_continuous_legend)
        if metadata.time_axis.kind != "static" or len(metadata.bands) == 1:
            return [build_legend(self)] * len(metadata.bands)
        return [build_legend(RasterStatistics(metadata, band, *_compute_range(band))) for band in self.sample]


def _compute_range(values: Array) -> tuple[float, float]:
    valid_values = values[~np.isnan(values)]
    return (float(valid_values.min()), float(valid_values.max())) if valid_values.size else (0.0, 0.0)


def _format_break(value: float) -> str:
    """Format `value` without an exponent or floating-point noise.

    >>> _format_break(0.00002), _format_break(7.000000000000001), _format_break(25000)
    ('0.00002', '7', '25,000')
    """
    return f"{value:,.0f}" if value == round(value) else np.format_float_positional(value, precision=12, trim="-")


def _build_graduated_legend(
    breaks: Sequence[float], ramp: Sequence[str], caption: str, *, as_percent: bool = False
) -> Legend:
    """Return one class more than `breaks`. The first label ends in `caption`, because QGIS shows no legend title."""
    limits = [_format_break(100 * value if as_percent else value) for value in breaks]
    suffix = "%" if as_percent else ""
    inner_labels = [f"{low} to {high}{suffix}" for low, high in pairwise(limits)]
    labels = [f"Up to {limits[0]}{suffix} {caption}".strip(), *inner_labels, f"Over {limits[-1]}{suffix}"]
    return list(map(LegendEntry, [*breaks, math.inf], interpolate_colours(ramp, len(labels)), labels, strict=True))


def _build_skewed_legend(
    statistics: RasterStatistics, ramp: Sequence[str], caption: str, *, as_percent: bool = False
) -> Legend:
    breaks = compute_skewed_breaks(statistics.sample, maximum=statistics.maximum) or [statistics.maximum]
    return _build_graduated_legend(breaks, ramp, caption, as_percent=as_percent)


def _build_probability_legend(statistics: RasterStatistics) -> Legend:
    is_large_fire = statistics.metadata.provenance.get("target") == "large-fire"
    caption = "chance of growing large" if is_large_fire else "chance of ignition"
    return _build_skewed_legend(statistics, palettes.FIRE, caption, as_percent=True)


def _build_expected_legend(statistics: RasterStatistics) -> Legend:
    units = statistics.metadata.units
    return _build_skewed_legend(statistics, palettes.FIRE, "ignitions" if units == "fires" else units)


def _build_uncertainty_legend(statistics: RasterStatistics) -> Legend:
    return _build_skewed_legend(statistics, palettes.BLUES, f"({statistics.metadata.units})")


def _build_applicability_legend(statistics: RasterStatistics) -> Legend:
    threshold = statistics.metadata.provenance["applicability_threshold"]
    return [
        LegendEntry(threshold / 2, "#e7f3e4", "Much like the training cells"),
        LegendEntry(threshold, "#a6dba0", f"Like them: up to {threshold:.2g}"),
        LegendEntry(threshold * 2, "#9970ab", "Unlike them: extrapolated"),
        LegendEntry(math.inf, "#40004b", f"Far from them: over {threshold * 2:.2g}"),
    ]


def _build_change_legend(statistics: RasterStatistics) -> Legend:
    max_change = max(-statistics.minimum, statistics.maximum)
    positive_breaks = [0.001]
    if max_change > 0:
        positive_breaks = compute_logarithmic_breaks(max_change / 50, max_change, max_count=4)
    negative_breaks = [-value for value in reversed(positive_breaks)]
    return _build_graduated_legend(negative_breaks + positive_breaks, palettes.DIVERGING, "(a fall)")


def _build_ratio_legend(statistics: RasterStatistics) -> Legend:
    return _build_graduated_legend(RATIO_BREAKS, palettes.DIVERGING, "times normal")


def _build_count_legend(statistics: RasterStatistics) -> Legend:
    max_count = max(statistics.maximum, 1)
    lower_bounds = [int(value) for value in compute_logarithmic_breaks(1, max_count + 1) if value == round(value)]
    lower_bounds[0] = 1
    labels = [f"{low:,}" if high == low + 1 else f"{low:,} to {high - 1:,}" for low, high in pairwise(lower_bounds)]
    labels.append(f"{lower_bounds[-1]:,} or more")
    upper_bounds = [*(value - 0.5 for value in lower_bounds[1:]), math.inf]
    colours = interpolate_colours(palettes.FIRE[2:], len(upper_bounds))
    return [LegendEntry(0.5, EMPTY_COLOUR, "No fires"), *map(LegendEntry, upper_bounds, colours, labels, strict=True)]


def _build_fraction_legend(class_colour: str) -> Legend:
    # The ramp continues past the class colour to a darker shade, because some class colours are nearly white.
    dark_shade = interpolate_colours([class_colour, "#000000"], 3)[1]
    ramp = ["#fafafa", class_colour, dark_shade]
    return _build_graduated_legend([0.01, 0.1, 0.25, 0.5, 0.75, 0.9], ramp, "of the cell", as_percent=True)


def _build_region_legend(statistics: RasterStatistics) -> Legend:
    return [
        LegendEntry(0, EMPTY_COLOUR, "Not modelled"),
        LegendEntry(0.999, palettes.GREENS[1], "Partly in the region"),
        LegendEntry(math.inf, palettes.GREENS[3], "Wholly in the region"),
    ]


def _build_categorical_legend(statistics: RasterStatistics) -> Legend:
    return [LegendEntry(code, colour, label) for code, (label, colour) in sorted(statistics.metadata.classes.items())]


def _build_continuous_legend(statistics: RasterStatistics) -> Legend:
    positive = statistics.sample[statistics.sample > 0]
    # Linear breaks would put nearly all of a skewed layer, such as population, in one class.
    if statistics.minimum >= 0 and positive.size and statistics.maximum > 20 * np.median(positive):
        return _build_skewed_legend(statistics, palettes.VIRIDIS, statistics.metadata.units)
    breaks = compute_linear_breaks(statistics.minimum, statistics.maximum) or [statistics.maximum]
    return _build_graduated_legend(breaks, palettes.VIRIDIS, statistics.metadata.units)


# The keys are values of RasterMetadata.quantity.
_LEGEND_BUILDERS: dict[str, Callable[[RasterStatistics], Legend]] = {
    "probability": _build_probability_legend,
    "expected": _build_expected_legend,
    "uncertainty": _build_uncertainty_legend,
    "applicability": _build_applicability_legend,
    "change": _build_change_legend,
    "ratio": _build_ratio_legend,
    "count": _build_count_legend,
    "share": lambda _: _build_fraction_legend(palettes.GREENS[3]),
    "region": _build_region_legend,
    "classes": _build_categorical_legend,
}
