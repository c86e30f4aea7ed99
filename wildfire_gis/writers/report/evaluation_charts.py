"""The report's charts of an evaluation."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.validation.curves import Curve
from wildfire_gis.writers.report.charts import (
    BLACK,
    BLUE,
    GREY,
    HALF_WIDTH,
    RED,
    THIRD_WIDTH,
    Bar,
    configure_x_scale,
    format_ticks,
    render_chart,
)
from wildfire_gis.writers.report.labels import MODELS, PREDICTORS, TargetLabels

MODEL_COLOURS = {"model": RED, "smoothed_history": BLUE, "spatial-logistic": GREY, "outlook": RED, "long_run": BLUE}


def render_evaluation_charts(details: Mapping[str, Any], target: TargetLabels) -> dict[str, str]:
    """Return a data URI, by name, for each chart that an evaluation's `details` have the data for."""
    return {name: render_chart(draw, HALF_WIDTH) for name, draw in get_chart_functions(details, target).items()}


def get_chart_functions(details: Mapping[str, Any], target: TargetLabels) -> dict[str, Callable[[Axes], None]]:
    """Return the function that draws each of those charts."""
    if not details:
        return {}
    draw_functions: dict[str, Callable[[Axes], None]] = {
        "reliability": partial(draw_reliability_diagram, details["reliability"], target),
        "gain": partial(_draw_gain_curve, details["ranking"]),
    }
    if target.is_probability:
        draw_functions["precision"] = partial(_draw_precision_recall_curve, details["ranking"])
    month_labels = [MONTHS[round(month) - 1] for month in details["by_month"]["at"]]
    if len(month_labels) > 1:
        draw_functions["by_month"] = partial(_draw_totals, details["by_month"], month_labels, target)
    year_labels = [str(round(year)) for year in details["by_year"]["at"]]
    if len(year_labels) > 1:
        draw_functions["by_year"] = partial(_draw_totals, details["by_year"], year_labels, target)
    return draw_functions


def build_importance_bars(details: Mapping[str, Any]) -> list[Bar]:
    return [Bar(PREDICTORS.get(name, name), skill_loss) for name, skill_loss in details.get("importance", {}).items()]


def render_response_charts(
    details: Mapping[str, Any], layers: Mapping[str, RasterMetadata], target: TargetLabels
) -> list[tuple[str, str]]:
    """Return a caption and a data URI for the response curve of each predictor that varies."""
    charts = []
    for variable, curve in details.get("responses", {}).items():
        # A bin with under 0.5% of the weight shows only sampling noise.
        is_reliable = np.array(curve["weight"]) >= sum(curve["weight"]) / 200
        if is_reliable.sum() <= 1:
            continue
        reliable_curve = {key: np.array(values)[is_reliable].tolist() for key, values in curve.items()}
        caption, is_fraction = _describe_variable(variable, layers)
        draw = partial(_draw_response_curve, reliable_curve, target, is_fraction)
        charts.append((caption, render_chart(draw, THIRD_WIDTH)))
    return charts


def _describe_variable(variable: str, layers: Mapping[str, RasterMetadata]) -> tuple[str, bool]:
    """Return the caption of `variable`, and whether it is a class fraction, which is named LAYER_CODE."""
    if variable in layers and layers[variable].units:
        return f"{variable} ({layers[variable].units})", False
    layer, _, code = variable.rpartition("_")
    if layer in layers and code.isdecimal():
        label, _ = layers[layer].classes.get(int(code), (code, ""))
        return f"{layer}: {label} (share)", True
    return variable, False


def _plot_model_curves(axes: Axes, curves: Mapping[str, Curve], x_key: str, y_key: str, marker: str = "") -> None:
    for index, (name, curve) in enumerate(curves.items()):
        colour = MODEL_COLOURS[name]
        axes.plot(curve[x_key], curve[y_key], marker=marker, color=colour, label=MODELS[name], zorder=9 - index)


def draw_reliability_diagram(curves: Mapping[str, Curve], target: TargetLabels, axes: Axes) -> None:
    """Draw each of `curves` on logarithmic axes that fit the first."""
    first_curve = next(iter(curves.values()))
    _plot_model_curves(axes, curves, "expected", "observed", marker="o")
    values = np.array([value for key in ("expected", "observed") for value in first_curve[key] if value > 0])
    limits = values.min() / 1.5, values.max() * 1.5
    axes.plot(limits, limits, color=BLACK, linewidth=0.8, linestyle=":")
    axes.set_xscale("log", nonpositive="mask")
    axes.set_yscale("log", nonpositive="mask")
    axes.set(xlim=limits, ylim=limits, xlabel=f"{target.prediction_label}: predicted", ylabel="Observed")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1,) if limits[1] > 100 * limits[0] else (1, 2, 5)))
        axis.set_minor_locator(NullLocator())
    format_ticks(axes, "x", as_percent=target.is_probability)
    format_ticks(axes, "y", as_percent=target.is_probability)
    axes.legend(loc="upper left")


def _draw_gain_curve(curves: Mapping[str, Curve], axes: Axes) -> None:
    curves_from_origin = {name: {key: [0, *values] for key, values in curve.items()} for name, curve in curves.items()}
    _plot_model_curves(axes, curves_from_origin, "flagged", "recall")
    axes.plot([0, 1], [0, 1], color=BLACK, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Share flagged, from the highest value down", ylabel="Share caught")
    format_ticks(axes, "x", as_percent=True)
    format_ticks(axes, "y", as_percent=True)
    axes.legend(loc="lower right")


def _draw_precision_recall_curve(curves: Mapping[str, Curve], axes: Axes) -> None:
    _plot_model_curves(axes, curves, "recall", "precision")
    axes.margins(y=0.3)  # room for the legend
    axes.set(xlim=(0, 1), ylim=(0, min(axes.get_ylim()[1], 1.02)))
    axes.set(xlabel="Share caught (recall)", ylabel="Alarms that came true (precision)")
    format_ticks(axes, "x", as_percent=True)
    format_ticks(axes, "y", as_percent=True)
    axes.legend(loc="upper right")


def _draw_totals(curve: Curve, labels: list[str], target: TargetLabels, axes: Axes) -> None:
    positions = np.arange(len(labels))
    for key, offset, colour in (("expected", -0.19, RED), ("observed", 0.19, BLACK)):
        axes.bar(positions + offset, np.multiply(curve[key], curve["weight"]), 0.36, color=colour, label=key.title())
    step = 1 if len(labels) <= 12 else len(labels) // 6
    axes.set_xticks(positions[::step], labels[::step], fontsize=8)
    axes.set_ylabel(target.total_label)
    axes.margins(x=0.02, y=0.2)
    format_ticks(axes, "y")
    axes.legend(loc="upper left", ncols=2, borderaxespad=0)


def _draw_response_curve(curve: Curve, target: TargetLabels, is_fraction: bool, axes: Axes) -> None:
    axes.plot(curve["at"], curve["expected"], color=RED)
    axes.plot(curve["at"], curve["observed"], "o", color=BLACK, markersize=3, clip_on=False)
    axes.set_ylim(0, 1.1 * max(*curve["expected"], *curve["observed"]))
    configure_x_scale(axes, np.array(curve["at"]))
    format_ticks(axes, "x", as_percent=is_fraction)
    format_ticks(axes, "y", as_percent=target.is_probability)
