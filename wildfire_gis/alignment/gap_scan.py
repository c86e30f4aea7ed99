"""The spatial scan for gaps that follow no known boundary."""

import math
from collections.abc import Iterator

import numpy as np

from wildfire_gis.alignment.exposure import Exposure
from wildfire_gis.alignment.gap_statistics import (
    MAX_GAP_RATIO,
    Criteria,
    Run,
    compute_log_likelihood_ratio,
    find_gap_runs,
    segment_graph,
)
from wildfire_gis.arrays import Array
from wildfire_gis.grid import Tile

# An outline is fitted to the lowest counts, so it needs stronger evidence than a given polygon.
OUTLINE_CRITERIA = Criteria(min_expected=100, min_years=0.75, quiet_year_deviations=3)
WINDOW_CRITERIA = OUTLINE_CRITERIA._replace(min_expected=50)  # a square window holds only part of a gap
MAX_BLOCKS_PER_SIDE = 96
MIN_FIRES_PER_BLOCK = 5  # on average, over the whole record
WINDOW_SIDES = (96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3)  # in blocks
MIN_EFFECTIVE_BLOCKS = 6  # fires that stop in fewer blocks may have had one real source, such as a railway
MAX_EDGE_PENALTY = 2.0  # in log likelihood, per block edge on a gap's outline
BLOCK_PENALTY_RATIO = 0.25  # the penalty per block in a gap, relative to that per edge


class BlockScan:
    """Fire counts and exposure on a lattice of square blocks of cells, as [row, column, year, period]."""

    def __init__(self, cells: Array, times: Array, exposure: Exposure, is_modelled: Array) -> None:
        """`cells` and `times` locate the observed fires; `times` are flat indices into [year, period]."""
        self.grid_shape = is_modelled.shape
        self.extent = Tile.from_positions(
            np.flatnonzero(is_modelled.any(axis=1)), np.flatnonzero(is_modelled.any(axis=0))
        )
        cells_per_block = MIN_FIRES_PER_BLOCK * np.count_nonzero(is_modelled) / max(len(cells), 1)
        self.side = math.ceil(max(max(self.extent.shape) / MAX_BLOCKS_PER_SIDE, math.sqrt(cells_per_block)))
        self.is_land = is_modelled[self.extent.slices]
        for axis in (0, 1):
            starts = np.arange(0, self.extent.shape[axis], self.side)
            self.is_land = np.logical_or.reduceat(self.is_land, starts, axis=axis)

        rows, cols = np.divmod(cells, is_modelled.shape[1])
        blocks = (rows - self.extent.row) // self.side * self.is_land.shape[1] + (cols - self.extent.col) // self.side
        self.counts = self._count_by_block(blocks, times, exposure.max_fractions.shape)
        # A block's zones count by their fires, so that a zone without any does not dilute the exposure.
        zone_weights = self._count_by_block(blocks, exposure.get_zones(cells), exposure.fractions.shape[:1])
        self.weights = zone_weights.sum(axis=2)
        self.weighted_exposure = np.tensordot(zone_weights, exposure.fractions.astype(np.float32), axes=1)

    def _count_by_block(self, blocks: Array, indices: Array, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape)
        counts = np.bincount(blocks * size + indices, minlength=self.is_land.size * size)
        return counts.astype(np.float32).reshape(*self.is_land.shape, *shape)

    def find_gaps(self) -> Iterator[tuple[Array, list[Run]]]:
        """Yield the cell mask and the runs of each gap: a window that is significant, grown to its outline."""
        for window in self._find_candidate_windows():
            area_count = self.is_land.sum() / self.is_land[window].sum() * len(WINDOW_SIDES)
            if not (seed_runs := self._find_runs(window, WINDOW_CRITERIA._replace(area_count=area_count))):
                continue
            for seed_run in sorted(seed_runs, key=lambda run: -run.expected):
                area = self._find_outline(window, seed_run, seed_runs)
                if runs := self._find_runs(area, OUTLINE_CRITERIA._replace(area_count=area_count)):
                    self._exclude_runs(area, runs)
                    yield self._convert_to_cells(area), runs

    def _find_candidate_windows(self) -> Iterator[tuple[slice, slice]]:
        """Yield overlapping square windows, largest first, that have years far below their second-highest year."""
        tables = (self.counts.sum(axis=3), self.weighted_exposure.mean(axis=3))
        integral = np.pad(np.stack(tables, axis=2), [(1, 0), (1, 0), (0, 0), (0, 0)]).cumsum(0, dtype=float).cumsum(1)
        for side in WINDOW_SIDES:
            row_starts, col_starts = (
                np.unique(np.arange(0, length, math.ceil(side / 2)).clip(max=max(length - side, 0)))
                for length in self.is_land.shape
            )
            strips = integral[(row_starts + side).clip(max=self.is_land.shape[0])] - integral[row_starts]
            sums = strips[:, (col_starts + side).clip(max=self.is_land.shape[1])] - strips[:, col_starts]
            counts = sums[:, :, 0]
            exposure = sums[:, :, 1] / np.maximum(sums[:, :, 1].max(axis=2, keepdims=True), 1)
            expected = exposure * np.sort(counts, axis=2)[:, :, -2:].min(axis=2, keepdims=True)
            deficit = (expected * (counts <= MAX_GAP_RATIO * expected)).sum(axis=2)
            rows, cols = np.nonzero(deficit >= WINDOW_CRITERIA.min_expected)
            for index in np.argsort(-deficit[rows, cols], kind="stable"):
                row, col = row_starts[rows[index]], col_starts[cols[index]]
                yield slice(row, row + side), slice(col, col + side)

    def _find_runs(self, area: tuple[slice, slice] | Array, criteria: Criteria) -> list[Run]:
        weights = self.weights[area].astype(float)
        if weights.sum() ** 2 <= MIN_EFFECTIVE_BLOCKS * (weights**2).sum():
            return []
        counts, weighted_exposure = (
            table[area].reshape(-1, *table.shape[2:]).sum(axis=0, dtype=float)
            for table in (self.counts, self.weighted_exposure)
        )
        exposure = weighted_exposure / weights.sum()
        # The few blocks that remain of an excluded area say nothing about the rest of it.
        is_observed = exposure > 0.1 * exposure.max()
        return find_gap_runs(counts * is_observed, exposure * is_observed, criteria)

    def _find_outline(self, window: tuple[slice, slice], run: Run, all_runs: list[Run]) -> Array:
        """Return the connected blocks around `window` that best fit a gap during `run`."""
        from scipy.ndimage import label

        counts, exposure = (table.reshape(*self.is_land.shape, -1) for table in (self.counts, self.weighted_exposure))
        season = np.resize(self.counts[window].sum(axis=(0, 1, 2)), counts.shape[2])
        is_reference = np.ones(counts.shape[2], dtype=np.float32)
        for other_run in all_runs:
            is_reference[other_run.start : other_run.stop] = 0
        during = slice(run.start, run.stop)
        rates = counts @ is_reference / np.maximum(exposure @ (season * is_reference), 1e-6)
        expected = rates * (exposure[:, :, during] @ season[during])
        scores = compute_log_likelihood_ratio(counts[:, :, during].sum(axis=2), expected)

        nodes = np.arange(self.is_land.size).reshape(self.is_land.shape)
        tails = np.r_[nodes[:-1].ravel(), nodes[:, :-1].ravel()]
        heads = np.r_[nodes[1:].ravel(), nodes[:, 1:].ravel()]
        penalty = min(MAX_EDGE_PENALTY, expected[window][self.is_land[window]].mean() / 2)
        # A block without evidence stays observed, unless the gap surrounds it.
        scores -= BLOCK_PENALTY_RATIO * penalty
        is_excluded = (self.weights > 0) & (exposure[:, :, during].sum(axis=2) == 0)
        is_candidate = (self.is_land & ~is_excluded).ravel()
        penalties = penalty * (is_candidate[tails] & is_candidate[heads])
        components, _ = label(segment_graph(scores.ravel(), (tails, heads), penalties).reshape(nodes.shape))
        overlap = np.bincount(components[window].ravel(), expected[window].ravel())
        overlap[0] = 0
        return (components == overlap.argmax()) & (components > 0)

    def _exclude_runs(self, area: Array, runs: list[Run]) -> None:
        for table in (self.counts, self.weighted_exposure):
            for run in runs:
                table.reshape(*area.shape, -1)[area, run.start : run.stop] = 0

    def _convert_to_cells(self, area: Array) -> Array:
        mask = np.zeros(self.grid_shape, dtype=bool)
        rows, cols = (np.arange(length) // self.side for length in self.extent.shape)
        mask[self.extent.slices] = area[rows][:, cols]
        return mask
