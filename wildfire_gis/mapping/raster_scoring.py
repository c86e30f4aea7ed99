"""Scoring of an existing raster against a Stack's fires."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wildfire_gis.alignment.continuous import resample_raster
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.sampling import sample_outcomes
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import parse_json_tag
from wildfire_gis.grid import Grid
from wildfire_gis.mapping.dataset import MAX_TEST_ROWS, build_predictions
from wildfire_gis.models.settings import Settings
from wildfire_gis.readers.rasters.load import read_raster
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.validation.metrics import score_with_intervals

RANKING_SCORES = ("auc", "average_precision", "fires_in_top_tenth", "burnt_area_in_top_tenth")
THRESHOLD_SCORES = ("precision", "recall", "f1", "accuracy")
MAX_AREA_DIFFERENCE = 0.02  # relative, between a pixel of the map and a cell of the stack
AREA_SAMPLE_SIZE = 1000


def score_raster(stack: Stack, path: PathLike, seed: int) -> Evaluation:
    """Score the raster at `path` on every year of `stack`. Nodata cells get the raster's mean."""
    raster = read_raster(path)
    observations = _match_observations_to_bands(stack, raster)
    tags = raster.bands[0].sources[0].read_tags()
    _check_years_are_disjoint(stack, raster, parse_json_tag(tags, "provenance"))
    samples = sample_outcomes(observations, MAX_TEST_ROWS, seed)
    values = _read_sample_values(raster, stack.grid, samples)
    is_valid = ~np.isnan(values)
    if not is_valid.any():
        raise InputError(f"{path} has no data in the region. Check its extent and its CRS.")
    values[~is_valid] = np.average(values[is_valid], weights=samples.weight[is_valid])
    scores = score_with_intervals(build_predictions(observations, samples, Settings(), values, np.inf), seed=seed)

    skipped = {}
    if reason := _find_uncalibrated_reason(raster, tags, stack.grid, samples, values):
        skipped["calibration"] = f"{reason}, so the map is judged on its ranking alone."
        scores = {name: interval for name, interval in scores.items() if name in RANKING_SCORES}
    else:
        scores = {name: interval for name, interval in scores.items() if name not in THRESHOLD_SCORES}
    scores["coverage"] = {"value": float(np.average(is_valid, weights=samples.weight)), "low": None, "high": None}
    return Evaluation({"given_map": {"map": scores}}, skipped)


def _find_uncalibrated_reason(
    raster: Raster, tags: Mapping[str, str], grid: Grid, samples: CellPeriodSamples, values: Array
) -> str | None:
    """Return why `values` are not ignition probabilities for the cells of `grid`; None if they may be."""
    provenance = parse_json_tag(tags, "provenance")
    if "model" in provenance and (provenance.get("target"), tags.get("quantity")) != ("occurrence", "probability"):
        return "It does not hold the probability that a fire starts"
    # Compare ground areas: a 1 km pixel in Web Mercator at 60 degrees north covers a quarter of a square kilometre.
    rows, cols = np.divmod(samples.cell[:: 1 + len(samples) // AREA_SAMPLE_SIZE], grid.width)
    pixel_mapping = PixelMapping(raster, grid)
    corner = pixel_mapping.to_source(rows, cols)
    sides = [pixel_mapping.to_source(rows + 1, cols) - corner, pixel_mapping.to_source(rows, cols + 1) - corner]
    pixels_per_cell = np.abs(np.linalg.det(np.nan_to_num(sides).transpose(2, 0, 1)))
    if np.quantile(np.abs(pixels_per_cell - 1), 0.9) > MAX_AREA_DIFFERENCE:
        return "Its cells are not the size of the project's"
    return "Its values are not all from 0 to 1" if values.min() < 0 or values.max() > 1 else None


def _match_observations_to_bands(stack: Stack, raster: Raster) -> FireObservations:
    """Return the observations of `stack`, with one period per band of `raster`."""
    observations = FireObservations.from_stack(stack)
    band_count = len(raster.bands)
    if band_count == observations.period_count:
        return observations
    complete_years = observations.select_years(np.flatnonzero(observations.observed.min(axis=1) > 0.5))
    if band_count != 1 or not len(complete_years.events):
        is_monthly = observations.period_count > 1
        detail = ", or with 1 if they cover a whole calendar year." if is_monthly else ": they have no months."
        raise InputError(
            f"{raster.label} has {band_count} band(s), and these fires can score a map with "
            f"{observations.period_count}{detail}"
        )
    return _aggregate_to_years(complete_years)


def _aggregate_to_years(monthly: FireObservations) -> FireObservations:
    """Merge the months into one period. A zone's year counts only if over half of each month was observed."""
    fractions = monthly.exposure.fractions
    is_complete = fractions.min(axis=2, keepdims=True) > 0.5
    annual_fractions = fractions.mean(axis=2, keepdims=True) * is_complete
    fires = replace(monthly.fires, period=np.zeros_like(monthly.fires.period))
    annual = replace(monthly, period_bitmask=monthly.period_bitmask & 1, fires=fires).with_fractions(annual_fractions)
    order = np.argsort(annual.compute_keys(annual.fires), kind="stable")
    return replace(annual, fires=annual.fires[order])


def _check_years_are_disjoint(stack: Stack, raster: Raster, provenance: Mapping[str, Any]) -> None:
    """Raise InputError if the training dates in `provenance` overlap the dates of `stack`."""
    test_start, test_end = map(str, stack.span)
    train_start = provenance.get("first")
    train_end = provenance.get("last")
    if not (isinstance(train_start, str) and isinstance(train_end, str)):
        return
    if train_start <= test_end and test_start <= train_end:
        raise InputError(
            f"{raster.label} was fitted to fires from {train_start} to {train_end}, and would be scored on "
            f"{test_start} to {test_end}. Choose years that it has not seen, with --set 'fires.years=[FIRST, LAST]'."
        )


def _read_sample_values(raster: Raster, grid: Grid, samples: CellPeriodSamples) -> Array:
    values = np.full(len(samples), np.nan)
    for tile, tile_values in resample_raster(raster, grid).tiles:
        indices = samples.find_rows_in_tile(tile, grid)
        rows, cols = np.divmod(samples.cell[indices], grid.width)
        values[indices] = tile_values[samples.period[indices], rows - tile.row, cols - tile.col]
    return values
