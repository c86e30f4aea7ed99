"""A training table: its response, its usable predictors, and the rows that they give a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pyarrow import parquet

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, suggest_name, warn_about_data
from wildfire_gis.features.lag_table import FROM_OUTCOME
from wildfire_gis.features.rows import Rows
from wildfire_gis.files import PathLike
from wildfire_gis.models.model import add_coefficient_table, train_model
from wildfire_gis.models.registry import get_learner
from wildfire_gis.models.settings import Settings
from wildfire_gis.progress import log
from wildfire_gis.readers.tables import PARQUET_SUFFIXES
from wildfire_gis.tabular.columns import is_numeric_column, normalize_levels, parse_numeric_column, warn_missing_values
from wildfire_gis.tabular.model import Encoding, Response, TableModel, blank_summary_rows, find_data_rows, open_frame
from wildfire_gis.tabular.screening import find_identifier_reason

MIN_ROWS = 10
_NEGATION = r"(no|non|not|none|without|absent|absence|false|negative|unburn(ed|t))(\W|_|$)"
MAP_SETTINGS = ("target", "large_fire", "history", "lag")


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # the predictors, as floats and normalized text
    response: Response
    y: Array
    group: Array
    path: Path | None = None

    @classmethod
    def from_data(
        cls, data: pd.DataFrame | PathLike, settings: Settings, *, response: str, above: float | None, group: str | None
    ) -> Self:
        for key in MAP_SETTINGS:
            if getattr(settings, key) != getattr(Settings, key):
                raise InputError(f"The setting {key!r} is for maps. A table's model predicts its response column.")
        frame, label = open_frame(data)
        for name in (response, group):
            if name is not None and name not in frame:
                raise InputError(f"{label} has no column {name!r}. {suggest_name(str(name), frame)}")
        is_data_row = find_data_rows(frame, label)
        # Summary rows are blanked, not dropped, so that messages keep the file's record numbers.
        frame = blank_summary_rows(frame, is_data_row)
        response_spec, y = _parse_response(frame[response], above, label)
        has_response = ~np.isnan(y)
        if blank_count := np.count_nonzero(is_data_row & ~has_response):
            warn_about_data(f"{blank_count:,} rows have no {response!r}, and are left out.")
        _check_response_values(y[has_response], response_spec, label)
        candidates = [name for name in frame if name not in (response, group)]
        if settings.columns is None:
            names = _exclude_outcome_columns(candidates, data)
        else:
            names = _find_requested_columns(candidates, settings.columns, label)
        groups = np.arange(len(frame)) if group is None else pd.factorize(normalize_levels(frame[group]))[0]
        predictors = _build_predictors(frame[names], y, label, is_explicit=settings.columns is not None)
        if settings.columns:
            _check_requested_levels(predictors, candidates, settings.columns, label)
        path = None if isinstance(data, pd.DataFrame) else Path(data).absolute()
        table = cls(predictors, response_spec, y[has_response], groups[has_response], path)
        max_rows = get_learner(settings).most_rows
        if len(table) > max_rows:
            log.info(
                "%s learns from a sample of about %s of the %s rows", settings.name, f"{max_rows:,}", f"{len(table):,}"
            )
        return table

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, frame=self.frame.iloc[rows], y=self.y[rows], group=self.group[rows])

    def build_rows(self, encoding: Encoding, dtype: type = np.float32) -> Rows:
        return Rows(encoding.names, encoding.build_matrix(self.frame, dtype), self.y, np.ones(len(self)), self.group)

    def sample_rows(self, encoding: Encoding, max_rows: int, seed: int, dtype: type = np.float32) -> Rows:
        """Draw a Bernoulli sample with expected size `max_rows`, of which a rare class fills up to half.

        Weights are the inverse of the inclusion probability.
        """
        stratum = (self.y > 0).astype(int) if self.response.task == "classes" else np.zeros(len(self), dtype=int)
        stratum_sizes = np.bincount(stratum)
        sample_sizes = np.maximum(max_rows / len(stratum_sizes), max_rows - (len(self) - stratum_sizes))
        inclusion_probability = np.minimum(1, sample_sizes / stratum_sizes.clip(min=1))[stratum]
        indices = np.flatnonzero(np.random.default_rng(seed).random(len(self)) < inclusion_probability)
        return replace(self[indices].build_rows(encoding, dtype), weight=1 / inclusion_probability[indices])

    def fit(self, settings: Settings) -> TableModel:
        encoding = Encoding.fit(self.frame, settings.columns)
        if not encoding.inputs:
            raise InputError("model.columns leaves no column to fit. Name at least one.")
        rows = self.sample_rows(encoding, get_learner(settings).most_rows, settings.seed)
        is_grouped = len(np.unique(self.group)) < len(self)
        model = add_coefficient_table(
            train_model(settings, rows, self.response.task),
            rows,
            cluster_name="groups" if is_grouped else "rows, each taken as independent; if some are not, give --group",
            class_names={feature.name: feature.level for feature in encoding.inputs if feature.level is not None},
            notes=[f"The outcome is {self.response}. Predictions are calibrated from this regression's log odds."],
        )
        return TableModel(model, self.response, encoding, self.path)


def _check_response_values(y: Array, response: Response, label: str) -> None:
    if len(y) < MIN_ROWS:
        raise InputError(f"{label} has {len(y)} rows with {response.column!r}, and a model needs {MIN_ROWS}.")
    if np.ptp(y) == 0:
        raise InputError(
            f"{label}: all {len(y):,} rows have the same outcome for '{response}', so there is nothing to "
            "learn. Choose another response, or a value for --above that some rows pass and some do not."
        )


def _parse_response(column: pd.Series, above: float | None, label: str) -> tuple[Response, Array]:
    """Return the response's description and its values, with NaN for blanks."""
    if above is not None:
        if not isinstance(above, Real):
            raise InputError(f"above is {above!r}, but it must be a number in the units of {column.name!r}.")
        numbers = parse_numeric_column(column, label)
        y = np.where(np.isnan(numbers), np.nan, numbers > above)
        return Response(column.name, "classes", above=float(above)), y
    if is_numeric_column(column):
        numbers = parse_numeric_column(column, label)
        if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return Response(column.name, "classes", positive="true" if column.dtype.kind == "b" else "1"), numbers
        return Response(column.name, "amounts"), numbers
    texts = normalize_levels(column)
    levels = sorted(set(texts) - {""})
    if len(levels) > 2:
        raise InputError(
            f"{label}: {column.name!r} has {len(levels):,} different texts ({', '.join(map(repr, levels[:4]))}), "
            "but a response must be a number or have two classes. Add a column that has two."
        )
    positive = _choose_positive_class(levels)
    return Response(column.name, "classes", positive=positive), np.where(texts == "", np.nan, texts == positive)


def _choose_positive_class(levels: Sequence[str]) -> str:
    """Return the level that is not a negation, or else the last in alphabetical order.

    >>> [_choose_positive_class(levels) for levels in (["fire", "not fire"], ["burned", "unburned"], ["no", "yes"])]
    ['fire', 'burned', 'yes']
    """
    negations = {f"{prefix}{level}" for level in levels for prefix in ("no", "non", "not", "un")}
    affirmative = [level for level in levels if level not in negations and not re.match(_NEGATION, level)]
    return max(affirmative or levels, default="")


def _exclude_outcome_columns(names: list[str], data: pd.DataFrame | PathLike) -> list[str]:
    """Return `names` without the columns that a lag table marks as derived from the outcome."""
    if isinstance(data, pd.DataFrame):
        derived_names = data.attrs.get("from_outcome", [])
    else:
        fields = parquet.read_schema(data) if Path(data).suffix.lower() in PARQUET_SUFFIXES else []
        derived_names = [field.name for field in fields if FROM_OUTCOME.items() <= (field.metadata or {}).items()]
    if excluded := [name for name in names if name in derived_names]:
        log.info("Left out, because they are made from the outcome: %s", ", ".join(excluded))
    return [name for name in names if name not in derived_names]


def _find_requested_columns(names: list[str], requested: Sequence[str], label: str) -> list[str]:
    """Return the `names` that `requested` refers to, directly or through a level, as in "month=aug"."""
    selected = set()
    for entry in requested:
        matches = [entry] if entry in names else [name for name in names if entry.startswith(f"{name}=")]
        if not matches:
            raise InputError(
                f"model.columns has {entry!r}, which is no predictor in {label}. {suggest_name(entry, names)}"
            )
        selected.update(matches)
    return [name for name in names if name in selected]


def _check_requested_levels(predictors: pd.DataFrame, names: list[str], requested: Sequence[str], label: str) -> None:
    """Raise InputError if `requested` has an entry such as "month=aug" whose level does not occur."""
    features = Encoding.fit(predictors, None).names
    for entry in requested:
        if entry not in names and entry not in features:
            raise InputError(
                f"model.columns has {entry!r}, but {label} has no such value. {suggest_name(entry, features)}"
            )


def _build_predictors(frame: pd.DataFrame, y: Array, label: str, *, is_explicit: bool) -> pd.DataFrame:
    """Convert the usable columns, in the rows that have a response. `is_explicit` keeps identifier columns."""
    has_response = ~np.isnan(y)
    columns = {}
    exclusion_reasons = {}
    for name, column in frame.items():
        if reason := _find_unreadable_reason(name, column):
            exclusion_reasons[name] = reason
            continue
        is_numeric = is_numeric_column(column)
        values = parse_numeric_column(column, label) if is_numeric else normalize_levels(column).to_numpy(object)
        values = values[has_response]
        distinct_count = pd.Series(values).nunique()
        if distinct_count < 2:
            exclusion_reasons[name] = "it is constant" if distinct_count else "it is empty"
        elif not is_numeric and distinct_count > len(values) / 2:
            exclusion_reasons[name] = "its text differs in most rows, like a name"
        elif not is_explicit and (reason := find_identifier_reason(name, values, y[has_response])):
            exclusion_reasons[name] = f"{reason} (to use it, name it in model.columns)"
        else:
            columns[name] = values
    reasons = "; ".join(f"{name!r}, because {reason}" for name, reason in exclusion_reasons.items())
    if not columns:
        detail = f"Left out: {reasons}. " if reasons else ""
        raise InputError(
            f"{label} has no column to predict from. {detail}Add a column that varies, or name one in model.columns."
        )
    if reasons:
        warn_about_data(f"Left out: {reasons}.")
    predictors = pd.DataFrame(columns)
    warn_missing_values(predictors)
    return predictors


def _find_unreadable_reason(name: str, column: pd.Series) -> str | None:
    """Return why the type or the header of `column` excludes it, or None."""
    is_temporal = column.dtype.kind in "mM"
    if is_temporal or column.dtype.name == "geometry" or isinstance(column.iloc[0], bytes | np.ndarray):
        return "it is neither numbers nor text"
    # Row numbers, as pandas and R save them, leak the response of a table that is sorted by it.
    if re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):
        return "it has no header"
    return None
