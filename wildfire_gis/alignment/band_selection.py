"""Select bands by number, name or calendar month."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wildfire_gis.errors import InputError, suggest_name
from wildfire_gis.readers.rasters.pixels import Band, Raster
from wildfire_gis.time_axis import MONTHS

type BandsLike = str | int | Iterable[str | int]


@dataclass(frozen=True)
class BandSelection:
    """The bands to keep: those that `bands` lists, in that order, and that are in `months`. Empty keeps all."""

    bands: tuple[str, ...] = ()
    months: tuple[int, ...] = ()

    def find_indices(self, raster: Raster) -> list[int]:
        names = [band.name for band in raster.bands]
        indices = [index for text in self.bands for index in _parse_band_list(text, names, raster.label)]
        indices = list(dict.fromkeys(indices)) or list(range(len(names)))
        if not self.months:
            return indices
        months = {index: _get_month(raster.bands[index], raster.label) for index in indices}
        if missing_months := [MONTHS[month - 1] for month in self.months if month not in months.values()]:
            raise InputError(f"{raster.label} has no selected band in {', '.join(missing_months)}. Change --months.")
        return [index for index in indices if months[index] in self.months]


def format_band_items(bands: BandsLike | None) -> tuple[str, ...]:
    """Return the `bands` argument as the text items of a BandSelection."""
    if bands is None:
        return ()
    items = tuple(map(str, bands)) if isinstance(bands, Iterable) and not isinstance(bands, str) else (str(bands),)
    if not items:
        raise InputError("bands is empty. List at least one band, or omit it to keep all.")
    return items


def _get_month(band: Band, label: str) -> int:
    if band.date:
        return band.date.month
    if band.name in MONTHS:
        return MONTHS.index(band.name) + 1
    if not band.month:
        raise InputError(f"The band {band.name!r} of {label} has no month or date, so --months fails. Use --bands.")
    return band.month


def _parse_band_list(text: str, names: Sequence[str], label: str) -> list[int]:
    """Return the indices of the comma-separated numbers, names and ranges in `text`.

    >>> _parse_band_list("4, 1-2, c:d", ["a", "b", "c", "d"], "x.tif")
    [3, 0, 1, 2, 3]
    """
    lowercase_names = [name.lower() for name in names]
    indices: list[int] = []
    for item in [text] if text.lower() in lowercase_names else map(str.strip, text.split(",")):
        match = re.fullmatch(r"(\d+) *- *(\d+)", item) or re.fullmatch(r"(.+?) *: *(.+)", item)
        ends = match.groups() if match and item.lower() not in lowercase_names else (item, item)
        first, last = (_find_band(end, names, label) for end in ends)
        if first > last:
            raise InputError(f"--bands {item} runs backwards in {label}. Put the earlier band first.")
        indices += range(first, last + 1)
    return indices


def _find_band(item: str, names: Sequence[str], label: str) -> int:
    if item.isdecimal() and 1 <= int(item) <= len(names):
        return int(item) - 1
    matches = [index for index, name in enumerate(names) if name.lower() == item.lower()]
    if len(matches) > 1:
        raise InputError(f"{label} has {len(matches)} bands named {item!r}. Give a number, from 1, in --bands.")
    if not matches:
        raise InputError(
            f"{label} has no band {item!r}. Give numbers from 1 to {len(names)}, or names. {suggest_name(item, names)}"
        )
    return matches[0]
