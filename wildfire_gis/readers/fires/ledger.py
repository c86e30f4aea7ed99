"""Loaded fire records, and the counts of those that were excluded."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyproj

from wildfire_gis.display import render_html

MAX_INVALID_FRACTION = 0.05
SMALL_FILE_INVALID_COUNT = 5  # accepted in any file, if at most half of its records
COVERAGE_COLUMNS = ["x", "y", "year", "month", "date"]


def exceeds_invalid_limit(invalid_count: int, record_count: int) -> bool:
    """Return whether so many records are invalid that the file is probably misread or unusable."""
    return invalid_count > max(MAX_INVALID_FRACTION * record_count, min(SMALL_FILE_INVALID_COUNT, record_count / 2))


@dataclass(frozen=True)
class Ledger:
    """The counts of fire records that were read, filtered out and invalid.

    Ledgers can be added, and ``str(ledger)`` lists every reason with its count.

    Parameters
    ----------
    read : int
        The number of records in the source.
    filtered : mapping of str to int
        For each reason, the number of records that a filter or a built-in rule excluded.
    invalid : mapping of str to int
        For each reason, the number of records without a valid position or date.

    Examples
    --------
    >>> ledger = Ledger(10, filtered={"a prescribed burn": 2}, invalid={"no valid date": 1})
    >>> ledger.kept
    7
    >>> print(ledger)
    10 fire records read, 7 kept
      2 filtered out: a prescribed burn
      1 invalid: no valid date
    """

    read: int
    filtered: Mapping[str, int] = field(default_factory=dict)
    invalid: Mapping[str, int] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        """The number of records that are neither filtered out nor invalid."""
        return self.read - sum(self.filtered.values()) - sum(self.invalid.values())

    def __add__(self, other: Ledger) -> Ledger:
        filtered = Counter(self.filtered) + Counter(other.filtered)
        invalid = Counter(self.invalid) + Counter(other.invalid)
        return Ledger(self.read + other.read, dict(filtered), dict(invalid))

    def __str__(self) -> str:
        lines = [f"{self.read:,} fire records read, {self.kept:,} kept"]
        for heading, reasons in (("filtered out", self.filtered), ("invalid", self.invalid)):
            lines += [f"  {count:,} {heading}: {reason}" for reason, count in reasons.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return render_html("Ledger", notes=[str(self)])


class CauseFilter(NamedTuple):
    """The options of a filter by cause, and its input: COVERAGE_COLUMNS and the boolean `unknown`."""

    cause: str | None
    unknown_cause: str | None
    records: pd.DataFrame


@dataclass(frozen=True)
class Fires:
    """One row per fire: x, y, year, month (0 if unknown), date (NaT if unknown), hectares (or NaN) and cause.

    There is also `state`, if the source has one. `year` is 0 in an undated file.
    """

    label: str  # for messages
    table: pd.DataFrame
    crs: pyproj.CRS
    span: tuple[date, date]  # from the first record to the last, before any filter
    ledger: Ledger
    # COVERAGE_COLUMNS of the valid wildfires before the filters by size, cause and `where`. Filters on the
    # date and state columns are applied, since they limit the time and area that the record covers.
    # Records that a filter drops for a missing size or cause are absent too: they could never be kept.
    unfiltered: pd.DataFrame
    filters: str = ""  # FireOptions.describe_filters()
    cause_filter: CauseFilter | None = None
    date_error: str | None = None  # why the records cannot be used where dates are required
    axis_advice: str | None = None  # how to exchange x and y; None if the user has named both columns

    def drop_records(self, rows: Any, reason: str, kind: Literal["filtered", "invalid"] = "filtered") -> Self:
        """Return a copy without the rows in the mask `rows`, which the ledger counts under `reason`."""
        rows = np.asarray(rows, dtype=bool)
        if not rows.any():
            return self
        reasons = dict(getattr(self.ledger, kind))
        reasons[reason] = reasons.get(reason, 0) + int(rows.sum())
        changes: dict[str, Any] = {kind: reasons}
        return replace(self, table=self.table[~rows], ledger=replace(self.ledger, **changes))
