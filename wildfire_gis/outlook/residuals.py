"""Monthly fire counts in square blocks of several sizes, from which the dispersion of totals is estimated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.outlook.long_run import LongRunMap
from wildfire_gis.outlook.totals import BlockCounts

BLOCKS_PER_REGION = (6, 36, 216)


@dataclass(frozen=True)
class BlockLevel:
    """One size of block. Arrays are [month, block], except for the training rows' flat indices into them."""

    area_km2: float
    long_run_total: Array  # the sum of the long-run probability over the observed cells
    observed: Array
    row_indices: Array

    def compute_counts(self, row_probability: Array, row_fires: Array) -> BlockCounts:
        """Estimate each block's forecast from the training rows' weighted long-run probability and forecast.

        The rows are a sample, so they give only the ratio of the two, which varies smoothly.
        """
        size = self.observed.size
        probability = np.bincount(self.row_indices, row_probability, size)
        is_sampled = (probability > 0) & (self.long_run_total.ravel() > 0)
        ratio = np.bincount(self.row_indices, row_fires, size)[is_sampled] / probability[is_sampled]
        return BlockCounts(
            self.area_km2, ratio * self.long_run_total.ravel()[is_sampled], self.observed.ravel()[is_sampled]
        )


def build_block_levels(
    long_run: LongRunMap, sample_probability: Mapping[int, Array], months: Array, row_cells: Array, row_months: Array
) -> list[BlockLevel]:
    """Count the consecutive `months` in the whole region and in each size of block."""
    observations = long_run.observations
    grid = observations.grid
    cells, weights = long_run.cell_sample
    cell_areas = weights * grid.areas(*np.divmod(cells, grid.width)) * observations.region_fraction.ravel()[cells]
    fires = observations.fires
    fire_months = 12 * (observations.first_year + fires.year) + fires.period - months[0]
    is_counted = (fire_months >= 0) & (fire_months < len(months))
    block_sides = {math.ceil(math.sqrt(weights.sum() / count)) for count in BLOCKS_PER_REGION}

    levels = []
    for side in sorted({max(grid.shape), *block_sides}):
        sample_blocks = _find_blocks(cells, grid.width, side)
        block_count = math.ceil(grid.height / side) * math.ceil(grid.width / side)
        long_run_total = np.empty((len(months), block_count))
        for index, (month, group) in enumerate(zip(months, long_run.find_year_groups(months), strict=True)):
            exposure = observations.exposure.get_fractions(cells, month // 12, month % 12 + 1)
            probability = weights * exposure * sample_probability[group][month % 12]
            long_run_total[index] = np.bincount(sample_blocks, probability, block_count)
        fire_indices = fire_months * block_count + _find_blocks(fires.cell, grid.width, side)
        observed = np.bincount(fire_indices[is_counted], minlength=long_run_total.size)
        block_areas = np.bincount(sample_blocks, cell_areas, block_count)
        level = BlockLevel(
            area_km2=float(np.average(block_areas, weights=long_run_total.sum(axis=0))),
            long_run_total=long_run_total,
            observed=observed.reshape(long_run_total.shape),
            row_indices=(row_months - months[0]) * block_count + _find_blocks(row_cells, grid.width, side),
        )
        levels.append(level)
    return levels


def _find_blocks(cells: Array, grid_width: int, side: int) -> Array:
    rows, cols = np.divmod(cells, grid_width)
    return rows // side * math.ceil(grid_width / side) + cols // side
