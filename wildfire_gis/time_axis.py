"""Month names, dates of time steps, and the meaning of a raster's band axis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

FULL_MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
MONTHS = tuple(name[:3] for name in FULL_MONTH_NAMES)
MEAN_MONTH_DAYS = (31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


class StepDate(NamedTuple):
    """The month or day that a time step covers. It is not a `datetime.date`, as some calendars have 30 February.

    >>> str(StepDate(2012, 7)), str(StepDate(2012, 2, 30))
    ('2012-07', '2012-02-30')
    """

    year: int
    month: int
    day: int | None = None  # None for a step of one month or longer

    def __str__(self) -> str:
        month = f"{self.year:04}-{self.month:02}"
        return month if self.day is None else f"{month}-{self.day:02}"


def format_month(month: int) -> str:
    """Return the ISO name of a dated month, which is the integer `12 * year + month - 1`.

    >>> format_month(12 * 2012 + 6)
    '2012-07'
    """
    return str(StepDate(month // 12, month % 12 + 1))


def find_month_number(word: str) -> int | None:
    """Return the number, from 1, of the month whose English name starts with `word`, of three letters or more.

    >>> find_month_number("Sept"), find_month_number("july"), find_month_number("ma")
    (9, 7, None)
    """
    if len(word) < 3:
        return None
    matches = (number for number, name in enumerate(FULL_MONTH_NAMES, 1) if name.lower().startswith(word.lower()))
    return next(matches, None)


@dataclass(frozen=True)
class TimeAxis:
    """The meaning in time of a raster's bands: none ("static"), the months of an average year, or dated steps.

    >>> TimeAxis.from_band_names(MONTHS).kind, TimeAxis.from_band_names(["2012-07"]).dates
    ('climatology', (StepDate(year=2012, month=7, day=None),))
    """

    kind: Literal["static", "climatology", "dated"]
    dates: tuple[StepDate, ...] = ()

    @classmethod
    def from_band_names(cls, names: Sequence[str]) -> Self:
        """Decode the names that wildfire-gis gives to bands: Jan to Dec, or ISO months or days."""
        if tuple(names) == MONTHS:
            return cls("climatology")
        if names and all(re.fullmatch(r"\d{4}-\d\d(-\d\d)?", name) for name in names):
            return cls("dated", tuple(StepDate(*map(int, name.split("-"))) for name in names))
        return cls("static")

    @property
    def is_climatology(self) -> bool:
        return self.kind == "climatology"

    @property
    def is_dated(self) -> bool:
        return self.kind == "dated"
