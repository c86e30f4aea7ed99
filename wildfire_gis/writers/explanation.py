"""The explanation of one cell's prediction, as a table, as JSON and as a waterfall plot."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from wildfire_gis.arrays import Array
from wildfire_gis.display import render_html
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.explanation import Attribution
from wildfire_gis.ownership import stage_output
from wildfire_gis.writers.workbench_plots import HIGHLIGHT_COLOUR, POINT_COLOUR, create_plot

OUTPUT_KIND = "explanation"
PLOT_SUFFIXES = (".png", ".pdf", ".svg")
BASE_LABEL = "typical cell and period"
_MAP_LABELS = {
    "probability": "Ignition probability",
    "large_fire": "Chance that a fire grows large",
    "burned_area": "Expected area burnt",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation:
    """One cell's prediction as a base plus additive contributions, as returned by `explain_cell`.

    Attributes
    ----------
    longitude, latitude : float
        The requested point, in degrees.
    row, col : int
        The cell that contains it.
    period : str
        A calendar month such as "July", "Year", or the dated month of an outlook, such as "2012-07".
    lead : int or None
        The outlook's lead. None for the long-run map.
    map_name : str
        The map that is explained: "probability", "large_fire" or "burned_area".
    prediction : float
        The value of that map in the cell.
    notes : tuple of str
        The outlook's caveats.
    """

    longitude: float
    latitude: float
    row: int
    col: int
    period: str
    lead: int | None
    map_name: str
    prediction: float
    attribution: Attribution
    notes: tuple[str, ...] = ()

    @property
    def base(self) -> float:
        """The mean over the region's cells and periods, in the units of `scale`."""
        return self.attribution.base

    @property
    def total(self) -> float:
        """The sum of `base` and the contributions, which is `prediction` in the units of `scale`."""
        return self.base + sum(part.contribution for part in self.attribution.contributions)

    @property
    def scale(self) -> str:
        """The units in which the contributions add up: "log odds", or "log hectares" for burned area."""
        return "log hectares" if self.map_name == "burned_area" else "log odds"

    @property
    def table(self) -> pd.DataFrame:
        """Each part's name, group and contribution, its `ratio` (the exponential) and the running `prediction`."""
        table = pd.DataFrame(self.attribution.contributions)
        contributions = table["contribution"].to_numpy()
        return table.assign(ratio=np.exp(contributions), prediction=self._invert(self.base + contributions.cumsum()))

    def to_json(self) -> dict[str, Any]:
        """Return the explanation as JSON values."""
        return {
            **{name: getattr(self, name) for name in ("longitude", "latitude", "row", "col", "period", "lead")},
            "map": self.map_name,
            "scale": self.scale,
            "method": self.attribution.method,
            "base": self.base,
            "base_prediction": float(self._invert(self.base)),
            "total": self.total,
            "prediction": self.prediction,
            "contributions": self.table.to_dict("records"),
            "notes": self._list_notes(),
        }

    def save_plot(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the waterfall plot.

        Parameters
        ----------
        path : path
            A .png, .pdf or .svg file.
        overwrite : bool, default False
            Allow replacing a file that is not an earlier, unmodified plot of an explanation.

        Raises
        ------
        InputError
            If `path` has another extension, or is such a file and `overwrite` is false.
        """
        check_plot_suffix(path)
        size_inches = (7.5, 2.3 + 0.3 * len(self.attribution.contributions))
        with (
            stage_output(path, kind=OUTPUT_KIND, overwrite=overwrite) as temporary_path,
            create_plot(temporary_path, size_inches) as axes,
        ):
            self._draw_waterfall(axes)

    def _draw_waterfall(self, axes: Any) -> None:
        table = self.table
        contributions = table["contribution"].to_numpy()
        levels = self.base + np.r_[0, contributions.cumsum()]
        positions = np.arange(len(table) + 2)
        colours = np.where(contributions > 0, HIGHLIGHT_COLOUR, POINT_COLOUR)
        axes.barh(positions[1:-1], contributions, left=levels[:-1], height=0.65, color=colours, zorder=2)
        axes.vlines(levels, positions[:-1], positions[1:], color="grey", linewidth=0.7, zorder=1)
        axes.plot(levels[[0, -1]], positions[[0, -1]], "o", color="black")
        labels = [
            self._format_prediction(self._invert(self.base)),
            *(f"{value:+.2f} (\u00d7{np.exp(value):.3g})" for value in contributions),
            self._format_prediction(self.prediction),
        ]
        right_edges = np.r_[levels[0], np.maximum(levels[:-1], levels[1:]), levels[-1]]
        for label, x, y in zip(labels, right_edges, positions, strict=True):
            axes.annotate(label, (x, y), (6, 0), textcoords="offset points", va="center", fontsize=9)
        span = max(np.ptp(levels), 0.1)
        axes.set_xlim(levels.min() - 0.05 * span, levels.max() + 0.28 * span)
        axes.set_yticks(positions, [BASE_LABEL, *(name[:40] for name in table["name"]), "this cell"])
        axes.invert_yaxis()
        axes.set_xlabel(self.scale.capitalize())
        axes.figure.suptitle(self._build_title(), fontsize=11)
        axes.figure.supxlabel(fill(" ".join(self._list_notes()), 125), fontsize=7.5)

    def _invert(self, margin: Array | float) -> Array:
        return np.exp(margin) if self.map_name == "burned_area" else expit(margin)

    def _format_prediction(self, value: Array | float) -> str:
        factor, units = (1, " ha") if self.map_name == "burned_area" else (100, "%")
        return np.format_float_positional(factor * float(value), precision=3, fractional=False, trim="-") + units

    def _build_title(self) -> str:
        period = self.period if self.lead is None else f"{self.period} at lead {self.lead}"
        point = f"{self.longitude:.7g}, {self.latitude:.7g}"
        return f"{_MAP_LABELS[self.map_name]} at {point}, {period}: {self._format_prediction(self.prediction)}"

    def _list_notes(self) -> list[str]:
        return [
            *self.notes,
            f"Method: {self.attribution.method}.",
            "The parts describe the model, not causes: correlated layers share an effect.",
        ]

    def _format_table(self) -> pd.DataFrame:
        rows = [(BASE_LABEL, "", f"{self.base:.3f}", "", self._format_prediction(self._invert(self.base)))]
        rows += [
            (name, group, f"{contribution:+.3f}", f"{ratio:.3g}", self._format_prediction(prediction))
            for name, group, contribution, ratio, prediction in self.table.itertuples(index=False)
        ]
        rows.append(("this cell", "", f"{self.total:.3f}", "", self._format_prediction(self.prediction)))
        columns = ["name", "group", self.scale, "ratio", "running prediction"]
        return pd.DataFrame(rows, columns=columns).set_index("name").rename_axis(None)

    def __repr__(self) -> str:
        return "\n".join([self._build_title(), self._format_table().to_string(), *self._list_notes()])

    def _repr_html_(self) -> str:
        return render_html(self._build_title(), tables=[self._format_table()], notes=self._list_notes())


def check_plot_suffix(path: PathLike) -> None:
    """Raise InputError unless `path` has the extension of a supported image format."""
    if Path(path).suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"{path}: the plot is written as {', '.join(PLOT_SUFFIXES)}. Change the file's extension.")
