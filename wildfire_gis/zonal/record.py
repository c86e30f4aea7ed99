"""The fire record behind a map: its totals by zone, and its variation between years."""

from contextlib import suppress

import numpy as np
import pandas as pd
import shapely

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.zonal.polygon_sums import ZoneSummer
from wildfire_gis.zonal.seasonal_map import SeasonalMap

MIN_YEAR_COUNT = 3  # to estimate a variance
# In cells. Rounded coordinates often lie on a straight border, and would count in the zones on both sides.
BORDER_OFFSET = (1e-7, 2.3e-7)


def find_fire_record(seasonal_map: SeasonalMap, stack: Stack | None) -> Stack | None:
    """Return `stack` if it has fires or, by default, the stack beside the map if it has the model's training fires."""
    if stack is not None:
        return stack if stack.has_fires else None
    with suppress(InputError):
        stack = Stack.open(OutputLayout(seasonal_map.path.resolve().parent.parent).aligned)
        provenance = seasonal_map.metadata.provenance
        training_record = [provenance.get(key) for key in ("first", "last", "fires")]
        fire_count = len(FireObservations.from_stack(stack).fires)
        if stack.grid == seasonal_map.grid and [*map(str, stack.span), fire_count] == training_record:
            return stack
    return None


def sum_observed_by_zone(stack: Stack, summer: ZoneSummer, months: Array, *, as_hectares: bool) -> Array:
    """Return each zone's recorded fires, or their hectares, in `months` of an average observed year."""
    fires = _select_fires(stack, months)
    year_counts = stack.exposure.get_year_counts(fires["cell"].to_numpy(), fires["period"].to_numpy())
    amounts = np.nan_to_num(fires["hectares"].to_numpy(float)) if as_hectares else np.ones(len(fires))
    annual_amounts = np.divide(amounts, year_counts, out=np.zeros(len(fires)), where=year_counts > 0)
    rows, cols = stack.grid.compute_positions(fires["x"].to_numpy(), fires["y"].to_numpy(), stack.grid.crs)
    points = shapely.points(np.column_stack([cols, rows]) + BORDER_OFFSET)
    zone_indices, fire_indices = shapely.STRtree(points).query(summer.polygons, predicate="intersects")
    return np.bincount(zone_indices, annual_amounts[fire_indices], minlength=summer.zone_count).astype(float)


def estimate_yearly_variance(stack: Stack, cells: Array, months: Array, expected_fires: Array) -> float | None:
    """Return the variance of a yearly multiplier, with mean 1, of the fire rate in `cells` and `months`.

    It is the moment estimate of `a` in `variance = mean + a * mean**2`, so it excludes Poisson noise. Each year's
    mean is proportional to the observed part of `expected_fires`, which is [month, cell]. Return None if the record
    has no fires there, or fewer than MIN_YEAR_COUNT years.
    """
    exposure = stack.exposure
    zone_count, year_count, _ = exposure.fractions.shape
    zones = exposure.get_zones(cells)
    expected_by_zone = np.array([np.bincount(zones, values, minlength=zone_count) for values in expected_fires])
    yearly_exposure = np.einsum("zym,mz->y", exposure.fractions[:, :, _get_periods(months)], expected_by_zone)
    fires = _select_fires(stack, months)
    year_indices = fires["year"].to_numpy(int)[np.isin(fires["cell"], cells)] - exposure.first_year
    is_observed = yearly_exposure > 0
    counts = np.bincount(year_indices, minlength=year_count)[is_observed]
    if len(counts) < MIN_YEAR_COUNT or not counts.any():
        return None
    means = yearly_exposure[is_observed] * counts.sum() / yearly_exposure.sum()
    squared_error = ((counts - means) ** 2).sum() * len(counts) / (len(counts) - 1)
    return max(0.0, float((squared_error - means.sum()) / (means**2).sum()))


def _get_periods(months: Array) -> Array:
    """Return zero-based periods. The month 0 stands for the single period of a record without months."""
    return np.maximum(months - 1, 0)


def _select_fires(stack: Stack, months: Array) -> pd.DataFrame:
    """Return the fires of `months`, with their `cell` index and `period`."""
    fires = stack.fires
    periods = np.minimum(_get_periods(fires["month"].to_numpy(int)), stack.observed.shape[1] - 1)
    cells = fires["row"].to_numpy(np.int64) * stack.grid.width + fires["col"].to_numpy(np.int64)
    return fires.assign(cell=cells, period=periods)[np.isin(periods, _get_periods(months))]
