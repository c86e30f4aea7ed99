"""The result of an evaluation, which is also the content of metrics.json."""

from __future__ import annotations  # so that inspect.signature need not resolve the lazily imported types

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import pandas as pd

from wildfire_gis.display import render_html
from wildfire_gis.files import PathLike, write_json
from wildfire_gis.ownership import stage_output
from wildfire_gis.validation.metrics import Interval, Intervals
from wildfire_gis.validation.outlook_scores import OutlookScores, describe_lead, describe_lead_limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
PRINTED_SCORES = ("skill", "auc", "average_precision", "expected_over_observed", "fires_in_top_tenth")
OUTCOME_PHRASES = {"better": "beat", "worse": "did worse than", "level": "did not clearly differ from"}
type Outcome = Literal["better", "worse", "level"]


class EvaluationSummary(NamedTuple):
    """The main scores of the first design that could be run. `str` gives them as a sentence.

    Attributes
    ----------
    design : str
        The design's name, such as "future_years".
    baseline : str
        "smoothed_history" if the design has that baseline, or else "constant".
    outcome : {"better", "worse", "level"}
        The model against `baseline`: "level" if the 95% interval of the difference in skill includes 0.
    skill, baseline_skill : float or None
        The skill scores of the model and of `baseline`.
    total_error : float or None
        The relative error of the predicted total: -0.12 if it was 12% too low.
    top_tenth : float or None
        The fraction of the fires that started in the tenth of the rows with the highest predictions.
    """

    design: str
    baseline: str
    outcome: Outcome
    skill: float | None
    baseline_skill: float | None
    total_error: float | None
    top_tenth: float | None

    def __str__(self) -> str:
        baseline = "a constant" if self.baseline == "constant" else self.baseline
        text = f"On {self.design} the model {OUTCOME_PHRASES[self.outcome]} {baseline}".replace("_", " ")
        if self.total_error is None:
            return f"{text}."
        direction = "above" if self.total_error > 0 else "below"
        return f"{text}, and its total was {abs(self.total_error):.0%} {direction} what happened."


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores that `evaluate` and `evaluate_map` return.

    Attributes
    ----------
    designs : dict
        ``designs[design][model][score]`` has the keys "value", "low" and "high" (a 95% interval).
    skipped : dict of str to str
        The reason for each design that could not be run.
    details : dict
        The curves and the permutation importance of the first design.
    outlook : dict
        ``outlook["leads"]`` has each lead's `skill`, its `gain` over the long-run map, `has_skill`, `reliability`, and
        the `coverage` and `interval_score` of its totals. Empty without an outlook, and ``{"skipped": reason}`` if it
        could not be scored.

    Examples
    --------
    >>> skill = {"value": 0.18, "low": 0.13, "high": 0.24}
    >>> Evaluation({"future_years": {"model": {"skill": skill}}}).table.low.tolist()
    [0.13]
    """

    # The field names are also keys of metrics.json.
    designs: dict[str, dict[str, Intervals]]
    skipped: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    outlook: dict[str, Any] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """One row per design, model and score, with the columns value, low and high."""
        scores = {
            (design, model, name): interval
            for design, models in self.designs.items()
            for model, intervals in models.items()
            for name, interval in intervals.items()
        }
        index = pd.MultiIndex.from_tuples(scores, names=["design", "model", "score"])
        return pd.DataFrame(list(scores.values()), index, columns=["value", "low", "high"], dtype=float).sort_index()

    @property
    def verdict(self) -> EvaluationSummary | None:
        """The summary of the first design; None if no model was compared with a baseline."""
        if "gain" not in self.details:
            return None
        design, models = next(iter(self.designs.items()))
        baseline = "smoothed_history" if "smoothed_history" in models else "constant"
        scores = {name: interval["value"] for name, interval in models["model"].items()}
        ratio = scores["expected_over_observed"]
        return EvaluationSummary(
            design=design,
            baseline=baseline,
            outcome=_classify_gain(self.details["gain"][baseline]),
            skill=scores["skill"],
            baseline_skill=models[baseline]["skill"]["value"],
            total_error=None if ratio is None else ratio - 1,
            top_tenth=scores.get("fires_in_top_tenth"),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the content of metrics.json."""
        return {"format": FORMAT_VERSION, **asdict(self)}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the scores as JSON.

        Parameters
        ----------
        path : str or Path
            The file to write, such as "metrics.json".
        overwrite : bool, default False
            Replace a file that `save` did not write.

        Raises
        ------
        InputError
            If `path` is such a file and `overwrite` is false.
        """
        with stage_output(path, kind="evaluate", overwrite=overwrite) as temporary_path:
            write_json(temporary_path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the file at `path`, as written by `save`."""
        content = json.loads(Path(path).read_text(encoding="utf-8"))
        return cls(content["designs"], content["skipped"], content["details"], content.get("outlook", {}))

    def plot(self, kind: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one chart of the scores.

        Parameters
        ----------
        kind : {"skill", "reliability", "gain", "precision", "by_month", "by_year"}, optional
            "skill", the default, shows every design with 95% intervals. The others show the first design.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        InputError
            If this evaluation has no data for `kind`.
        """
        from wildfire_gis.writers.plots import plot_evaluation

        return plot_evaluation(self, kind or "skill", ax)

    def _build_tables(self) -> dict[str, pd.DataFrame]:
        tables = {design: _tabulate_scores(models) for design, models in self.designs.items()}
        if "leads" in self.outlook:
            months = self.outlook["months"]
            tables[f"outlook, {months[0]} to {months[-1]}"] = _tabulate_outlook_scores(self.outlook)
        return tables

    def _list_notes(self) -> list[str]:
        notes = [f"{design} was left out. {reason}" for design, reason in self.skipped.items()]
        if "leads" in self.outlook:
            notes.insert(0, "Coverage and interval score are those of the 90% intervals of the region's monthly total.")
        elif self.outlook:
            notes.append(f"The outlook was not scored. {self.outlook['skipped']}")
        if self.verdict:
            notes.append(str(self.verdict))
        return notes

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self._build_tables().items()]
        return "\n\n".join([*tables, *self._list_notes()])

    def _repr_html_(self) -> str:
        tables = [table.rename_axis(columns=title) for title, table in self._build_tables().items()]
        return render_html("Evaluation", tables=tables, notes=self._list_notes())


def _classify_gain(gain: Interval) -> Outcome:
    """Return "level" unless the interval of the difference in skill excludes 0."""
    if (gain["low"] or 0) > 0:
        return "better"
    return "worse" if (gain["high"] or 0) < 0 else "level"


def _tabulate_scores(models: dict[str, Intervals]) -> pd.DataFrame:
    rows = {}
    for model, intervals in models.items():
        names = [name for name in PRINTED_SCORES if name in intervals]
        rows[model] = {name: format_interval(intervals[name], with_bounds=name == "skill") for name in names}
    return pd.DataFrame.from_dict(rows, orient="index")


def _tabulate_outlook_scores(scores: OutlookScores) -> pd.DataFrame:
    rows = {
        "long-run map": {"skill": format_interval(scores["long_run"]["skill"], with_bounds=False)},
        "training years' quantiles": _format_interval_scores(scores["climatology"]),
    }
    for lead_scores in scores["leads"]:
        rows[describe_lead(lead_scores)] = {
            "skill": format_interval(lead_scores["skill"], with_bounds=False),
            "gain": format_interval(lead_scores["gain"]),
            **_format_interval_scores(lead_scores),
            "note": describe_lead_limits(lead_scores),
        }
    columns = ["skill", "gain", "coverage", "interval_score", "note"]
    return pd.DataFrame(list(rows.values()), list(rows), columns).fillna("")


def _format_interval_scores(scores: Mapping[str, float]) -> dict[str, str]:
    return {"coverage": f"{scores['coverage']:.0%}", "interval_score": f"{scores['interval_score']:.1f}"}


def format_interval(interval: Interval, *, with_bounds: bool = True) -> str:
    """Format a score to 3 decimals.

    >>> format_interval({"value": 0.1851, "low": 0.16, "high": 0.2})
    '0.185 (0.160 to 0.200)'
    """
    value, low, high = ("n/a" if interval[key] is None else f"{interval[key]:.3f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})" if with_bounds and interval["low"] is not None else value
