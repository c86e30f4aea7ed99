"""The DatedSeries type: consecutive months, each read from one monthly step or from its daily steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched, groupby
from typing import NamedTuple, Self

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.grid import Tile
from wildfire_gis.readers.discovery import ExtractionDirectory
from wildfire_gis.readers.rasters.pixels import Band, Raster

MAX_READ_VALUES = 2**24  # pixels times steps in one read, unless one step is larger


class SeriesStep(NamedTuple):
    """One dated band, with the file that holds it."""

    file: Raster
    band: Band


@dataclass(frozen=True, eq=False)
class DatedSeries:
    """A lazy description of one variable in consecutive, complete months, on one pixel lattice."""

    label: str
    steps_by_month: dict[int, tuple[SeriesStep, ...]]  # by dated month, in order
    units: str
    is_summed: bool  # whether a month is the sum of its days, not their mean
    is_total: bool  # whether it is also never negative, as precipitation
    notes: tuple[str, ...] = ()  # problems in the data, to be issued as warnings
    extraction_directory: ExtractionDirectory | None = None  # keeps temporary files alive

    @property
    def months(self) -> list[int]:
        return list(self.steps_by_month)

    @property
    def first_step(self) -> SeriesStep:
        return next(iter(self.steps_by_month.values()))[0]

    def list_files(self) -> list[Raster]:
        """Return the distinct files of the steps."""
        return list({id(step.file): step.file for steps in self.steps_by_month.values() for step in steps}.values())

    def select_months(self, months: Sequence[int]) -> Self:
        """Return the series of those of `months` that it has."""
        steps_by_month = {month: self.steps_by_month[month] for month in months if month in self.steps_by_month}
        return replace(self, steps_by_month=steps_by_month)

    def read(self, tile: Tile) -> Array:
        """Return float32 values as [month, row, col]. A pixel that lacks any day of a month is NaN in that month."""
        indexed_steps = [(index, step) for index, steps in enumerate(self.steps_by_month.values()) for step in steps]
        is_daily = len(indexed_steps) > len(self.steps_by_month)
        result = np.zeros((len(self.steps_by_month), *tile.shape), np.float64 if is_daily else np.float32)
        batch_size = min(max(1, MAX_READ_VALUES // (tile.height * tile.width)), max(1, len(indexed_steps)))
        for _, file_steps in groupby(indexed_steps, key=lambda item: id(item[1].file)):
            # Many steps are read in one call, because a file's chunks may span months.
            for batch in batched(file_steps, batch_size, strict=False):
                raster = replace(batch[0][1].file, bands=tuple(step.band for _, step in batch))
                for (index, _), values in zip(batch, raster.read(tile), strict=True):
                    result[index] += values
        if is_daily and not self.is_summed:
            result /= np.array([len(steps) for steps in self.steps_by_month.values()])[:, None, None]
        return result.astype(np.float32, copy=False)
