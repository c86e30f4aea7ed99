"""The plots of `compare`, `tune` and `select`, written as image files."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.files import PathLike, write_atomically

HIGHLIGHT_COLOUR = "#b8431f"
MUTED_COLOUR = "#c9c3bd"
POINT_COLOUR = "#1f4e8c"
COLORMAP = "YlOrBr"
MAX_BARS = 25
MAX_POINTS = 2000


@contextmanager
def create_plot(path: PathLike, size_inches: tuple[float, float]) -> Iterator[Any]:
    """Yield the axes of a new figure, and save the figure to `path` on exit."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # A column name may contain dollar signs, which must not be parsed as mathtext.
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=size_inches, dpi=130, layout="constrained")
        yield figure.subplots()
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path)


def plot_importance(importance: Mapping[str, float], path: PathLike, *, title: str) -> None:
    """Plot the permutation importance of the first MAX_BARS predictors."""
    names = list(importance)[:MAX_BARS]
    skill_losses = [importance[name] for name in names]
    colours = [HIGHLIGHT_COLOUR if loss > 0 else MUTED_COLOUR for loss in skill_losses]
    with create_plot(path, (6, 1.4 + 0.26 * len(names))) as axes:
        axes.barh([name[:40] for name in names], skill_losses, color=colours)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.invert_yaxis()
        axes.set(title=title, xlabel="Held-out skill lost when it is shuffled")


def plot_confusion(counts: Array, path: PathLike, *, title: str) -> None:
    """Plot the confusion matrix `counts`, indexed [observed, predicted].

    Cells are shaded by their fraction of the row, so that a rare class is visible.
    """
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    accuracy = counts.trace() / counts.sum()
    always_negative_accuracy = counts[0].sum() / counts.sum()
    with create_plot(path, (4.6, 4.4)) as axes:
        axes.imshow(fractions, cmap=COLORMAP, vmin=0, vmax=1)
        for (row, col), count in np.ndenumerate(counts):
            colour = "white" if fractions[row, col] > 0.6 else "black"
            axes.text(col, row, f"{count:,}\n{fractions[row, col]:.1%}", ha="center", va="center", color=colour)
        axes.set(xticks=[0, 1], xticklabels=["No", "Yes"], yticks=[0, 1], yticklabels=["No", "Yes"])
        axes.set(xlabel="Predicted, on held-out rows", ylabel="What happened")
        axes.set_title(f"{title}\naccuracy {accuracy:.3f}; always no, {always_negative_accuracy:.3f}")


def plot_variance(variance_ratios: Array, path: PathLike, *, kept: int) -> None:
    """Plot the variance explained by each principal component, and highlight the first `kept`."""
    plotted_ratios = variance_ratios[: max(MAX_BARS, kept + 5)]
    component_numbers = np.arange(len(plotted_ratios)) + 1
    colours = [HIGHLIGHT_COLOUR if number <= kept else MUTED_COLOUR for number in component_numbers]
    with create_plot(path, (6, 3.8)) as axes:
        axes.bar(component_numbers, plotted_ratios, color=colours)
        axes.plot(component_numbers, plotted_ratios.cumsum(), color="black", marker=".", label="Running total")
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axes.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.03))
        axes.set_title(f"The {kept} kept explain {variance_ratios[:kept].sum():.1%}")
        axes.legend(frameon=False, loc="upper left")


def plot_surface(
    coordinates: Mapping[str, Array],
    predictions: Array,
    samples: Array,
    path: PathLike,
    *,
    title: str,
    is_classifier: bool,
) -> None:
    """Plot `predictions`, indexed [y, x] over the two `coordinates`, under `samples`, with rows of (x, y, response)."""
    (x_name, x), (y_name, y) = coordinates.items()
    stride = math.ceil(len(samples) / MAX_POINTS)
    sample_x, sample_y, response = samples[::stride].T
    with create_plot(path, (6.6, 5.2)) as axes:
        mesh = axes.pcolormesh(x, y, predictions, cmap=COLORMAP)
        axes.figure.colorbar(mesh, label="Probability" if is_classifier else "Predicted amount")
        if is_classifier:
            if predictions.min() < 0.5 < predictions.max():
                axes.contour(x, y, predictions, [0.5], colors="black", linewidths=1)
            for value, label, colour, size in ((0, "No", "white", 9), (1, "Yes", POINT_COLOUR, 26)):
                mask = response == value
                axes.scatter(
                    sample_x[mask], sample_y[mask], size, colour, edgecolors="black", linewidths=0.3, label=label
                )
            axes.legend()
        else:
            sizes = np.interp(response, [response.min(), response.max()], [5, 200])
            axes.scatter(sample_x, sample_y, sizes, "none", edgecolors=POINT_COLOUR, linewidths=0.6)
        axes.set(title=title, xlabel=x_name, ylabel=y_name)
