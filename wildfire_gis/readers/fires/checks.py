"""Checks of loaded fires that depend on their use: the region, and whether dates are required."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.ledger import Fires

# Maps a frame with x and y (in `Fires.crs`), year and month to a boolean mask of the rows in the region.
type RegionMask = Callable[[pd.DataFrame], Array]

MAX_UNKNOWN_CAUSE_FRACTION = 0.05
MIN_SWAP_RATIO = 15  # of the records in the region with swapped axes to those without
MIN_SWAP_Z_SCORE = 4
MAX_SWAP_SAMPLE = 50_000


def require_dates(fires: Fires) -> None:
    """Raise InputError if any file of `fires` is undated, or if some files give months and others only years."""
    if fires.date_error:
        raise InputError(fires.date_error)


def check_unknown_causes(fires: Fires, in_region: RegionMask | None = None) -> float | None:
    """Return the fraction of fires in the region with an unknown cause; None if there is no filter by cause.

    Raise InputError if it exceeds MAX_UNKNOWN_CAUSE_FRACTION and `fires.unknown_cause` is not set.
    """
    if fires.cause_filter is None:
        return None
    cause, unknown_cause, records = fires.cause_filter
    unknown = records.unknown.to_numpy()
    if in_region:
        unknown = unknown[in_region(records)]
    fraction = float(unknown.mean()) if len(unknown) else 0.0
    if unknown_cause is None and fraction > MAX_UNKNOWN_CAUSE_FRACTION:
        scope = "fires in the region" if in_region else "fires"
        raise InputError(
            f"{fires.label}: {fraction:.0%} of the {scope} have no known cause, so the map of {cause} "
            'fires depends on how they are counted. Set fires.unknown_cause to "include" or "exclude".'
        )
    return fraction


def check_axis_order(fires: Fires, in_region: RegionMask) -> None:
    """Raise InputError if swapping x and y puts clearly more records inside the region."""
    if not fires.axis_advice:
        return
    records = fires.unfiltered.iloc[:: 1 + len(fires.unfiltered) // MAX_SWAP_SAMPLE]
    as_read = np.asarray(in_region(records))
    swapped = np.asarray(in_region(records.assign(x=records.y, y=records.x)))
    gained_count = np.count_nonzero(swapped & ~as_read)
    lost_count = np.count_nonzero(as_read & ~swapped)
    # A file that extends beyond the region on both sides of x = y loses records by the swap, too.
    is_significant = (
        gained_count - lost_count > MIN_SWAP_Z_SCORE * np.sqrt(gained_count + lost_count)
        and lost_count <= 0.02 * as_read.sum()
    )
    is_majority = swapped.mean() > 0.9 or swapped.sum() > MIN_SWAP_RATIO * as_read.sum()
    if (is_significant and is_majority) or (swapped.any() and not as_read.any()):
        raise InputError(
            f"{fires.label}: x and y look swapped. {as_read.mean():.0%} of the records are in the region as read, "
            f"and {swapped.mean():.0%} with x and y exchanged. {fires.axis_advice}"
        )
