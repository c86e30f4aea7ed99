"""Validation designs: splits of fire observations into (train, test) pairs."""

import math

import numpy as np
from scipy.ndimage import maximum_filter

from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.sampling import hash_to_uniform

type Split = tuple[FireObservations, FireObservations]
# From the most to the least informative about future years.
DESIGNS = ("future_years", "spatial_blocks", "random_rows")
SELECTION_DESIGNS = DESIGNS[:2]  # the designs accepted by `compare`, `tune` and `select`
TARGET_BLOCK_COUNT = 40  # the approximate number of blocks in the region
BLOCK_FOLD_COUNT = 4
MIN_FIRES = 10  # in each training set, and in all test sets combined


class UnsupportedDesignError(Exception):
    """The observations cannot support a design. The message gives the reason."""


def compute_block_size(observations: FireObservations) -> int:
    """Return the block_size of a square block, in cells."""
    return max(2, round(math.sqrt(np.count_nonzero(observations.region_fraction) / TARGET_BLOCK_COUNT)))


def assign_blocks(observations: FireObservations, cells: Array) -> Array:
    """Return the index of the block that contains each of `cells`."""
    block_size = compute_block_size(observations)
    width = observations.grid.width
    block_rows = cells // width // block_size
    block_cols = cells % width // block_size
    return block_rows * math.ceil(width / block_size) + block_cols


def split_future_years(observations: FireObservations, *, folds: int = 1) -> list[Split]:
    """Hold out the last fifth of the years. Each additional fold tests on the preceding interval of that length."""
    years = observations.years
    if len(years) < 2:
        raise UnsupportedDesignError("The record has one year, so no later year can be held out.")
    # Lengths are in observed time, so that a few months at the end of the record do not count as a year.
    year_lengths = observations.observed[years].sum(axis=1) / np.count_nonzero(observations.observed.any(axis=0))
    min_test_length = max(1, round(year_lengths.sum() / 5)) - 0.1
    splits: list[Split] = []
    stop = len(years)
    while len(splits) < folds:
        test_year_count = 1 + int(np.searchsorted(year_lengths[:stop][::-1].cumsum(), min_test_length))
        start = stop - test_year_count
        if start <= 0:
            break
        train = observations.select_years(years[:start])
        test = observations.select_years(years[start:stop], periods=train.observed.sum(axis=0) > 0)
        splits.append((train, test))
        stop = start
    if not splits:
        raise UnsupportedDesignError("The record is too short to hold out a whole year after the first.")
    _check_fire_counts(splits)
    return splits


def split_spatial_blocks(
    observations: FireObservations, *, folds: int = BLOCK_FOLD_COUNT, buffer: int = 5, seed: int = 0
) -> list[Split]:
    """Hold out whole blocks, balanced on fire counts. Cells within `buffer` cells of them are not trained on.

    `buffer` is clamped to between 1 and a sixth of the block size, so that small blocks leave enough training cells.
    """
    block_size = compute_block_size(observations)
    height, width = observations.grid.shape
    block_shape = math.ceil(height / block_size), math.ceil(width / block_size)
    block_count = math.prod(block_shape)
    fire_counts = np.bincount(assign_blocks(observations, observations.events.cell), minlength=block_count)
    if np.count_nonzero(fire_counts) < folds:
        raise UnsupportedDesignError(f"The fires lie in fewer than {folds} blocks of the region.")
    # Assigning blocks by descending count to folds 0, 1, ..., n - 1, n - 1, ..., 0 balances the folds.
    order = np.lexsort((hash_to_uniform(np.arange(block_count), seed), -fire_counts))
    block_folds = np.empty(block_count, dtype=np.int8)
    block_folds[order] = np.resize(np.r_[:folds, folds - 1 : -1 : -1], block_count)
    cell_folds = block_folds.reshape(block_shape).repeat(block_size, axis=0).repeat(block_size, axis=1)[:height, :width]
    buffer_cells = min(max(buffer, 1), math.ceil(block_size / 6))
    splits = []
    for fold in range(folds):
        is_test = cell_folds == fold
        is_train = ~maximum_filter(is_test, 2 * buffer_cells + 1)
        splits.append((observations.select_cells(is_train), observations.select_cells(is_test)))
    _check_fire_counts(splits)
    return splits


def split_random_rows(observations: FireObservations, *, seed: int = 0) -> list[Split]:
    """Hold out a random fifth of the cell-months, in all years."""
    cells = np.flatnonzero(observations.period_bitmask)
    test_bitmask = np.zeros(observations.grid.shape, dtype=np.uint16)
    for period in range(observations.period_count):
        is_test = hash_to_uniform(cells * observations.period_count + period, seed + 2) < 0.2
        test_bitmask.ravel()[cells[is_test]] |= np.uint16(1 << period)
    splits = [(observations.select_cells(~test_bitmask), observations.select_cells(test_bitmask))]
    _check_fire_counts(splits)
    return splits


def _check_fire_counts(splits: list[Split]) -> None:
    min_train_count = min(len(train.events) for train, _ in splits)
    test_count = sum(len(test.events) for _, test in splits)
    if min(min_train_count, test_count) < MIN_FIRES:
        raise UnsupportedDesignError(f"Fewer than {MIN_FIRES} cells with fires would be left to train or to test on.")
