"""Spatial lags of fire occurrence, for the spatial-lag logistic regression and the lag table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wildfire_gis.alignment.stack import extract_tile
from wildfire_gis.arrays import Array
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations, is_period_observed
from wildfire_gis.features.spec import Features, FeatureSpec
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.grid import Tile


@dataclass(frozen=True)
class FireRingFeatures:
    """Fire rings as history features. A row's label is in no ring, so no year needs to be excluded."""

    observations: FireObservations
    lag: int

    def compute_features(self, cells: TileCells, *, excluded_years: Array | None = None) -> Features:
        """Compute the fire rings of `cells`, with 0 for a ring without observed cells. `excluded_years` is ignored."""
        rings = compute_fire_rings(self.observations, cells, self.lag)
        return {spec: np.nan_to_num(fractions) for spec, fractions in rings.items()}

    def split_training_rows(self, samples: CellPeriodSamples, *, two_sided: bool) -> Iterator[tuple[Array, None]]:
        """Yield all rows as one group, with no excluded years."""
        yield np.arange(len(samples)), None


def count_tile_fires(observations: FireObservations, tile: Tile) -> Array:
    """Count the fires of all years in `tile`, as [period, row, col]."""
    events = observations.events[observations.events.find_rows_in_tile(tile, observations.grid)]
    rows, cols = np.divmod(events.cell, observations.grid.width)
    counts = np.zeros((observations.period_count, *tile.shape), dtype=np.float32)
    np.add.at(counts, (events.period, rows - tile.row, cols - tile.col), events.fires)
    return counts


def compute_fire_rings(observations: FireObservations, cells: TileCells, lag: int) -> Features:
    """Compute the fraction of each ring's cells that had a fire in each period, for rings 1 to `lag`."""
    if not lag:
        return {}
    rings = range(1, lag + 1)
    padded_tile = cells.tile.add_halo(lag)
    has_fire = count_tile_fires(observations, padded_tile) > 0
    period_bitmask = extract_tile(observations.period_bitmask, padded_tile, 0)
    means_by_period = [
        cells.compute_ring_means(has_fire[[period]], rings, is_period_observed(period_bitmask, period))
        for period in range(observations.period_count)
    ]
    return dict(zip(map(FeatureSpec.from_fire_ring, rings), np.concatenate(means_by_period, axis=1), strict=True))
