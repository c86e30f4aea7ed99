"""Opening of the `maps` and `stack` arguments that `summarize` and `export_ignitions` share."""

import os
from pathlib import Path

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.writers.maps import Maps
from wildfire_gis.zonal.months import MonthSelection
from wildfire_gis.zonal.seasonal_map import SeasonalMap


def open_seasonal_map(
    maps: Maps | PathLike, months: MonthSelection | None, stack: Stack | PathLike | None
) -> tuple[SeasonalMap, Stack | None]:
    """Return `months` of the additive map of `maps`, and `stack` opened."""
    if not isinstance(maps, Maps | str | os.PathLike):
        raise InputError(f"maps is a {type(maps).__name__}. Pass an output directory, a map or the result of predict.")
    path = next(iter(maps.paths.values())) if isinstance(maps, Maps) else Path(maps)
    # Not mapping.loading.open_stack: importing that module loads the model libraries.
    if stack is not None and not isinstance(stack, Stack):
        stack = Stack.open(stack)
    return SeasonalMap.open(path, months=months, aligned_directory=None if stack is None else stack.directory), stack
