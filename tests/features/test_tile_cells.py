"""Circular ring means of aspect."""

import numpy as np
import pytest

from wildfire_gis.features.tile_cells import FLAT_ASPECT, TileCells
from wildfire_gis.grid import Tile


@pytest.mark.parametrize(
    ("neighbours", "expected"),
    [
        ([350, 10, 340, 20], 0),
        ([0, 270, 0, 270], 315),
        ([80, 100, FLAT_ASPECT, FLAT_ASPECT], 90),
        ([0, 90, 180, 270], FLAT_ASPECT),
        ([FLAT_ASPECT] * 4, FLAT_ASPECT),
    ],
)
def test_circular_means_match_known_directions(stack, neighbours, expected):
    north, west, east, south = neighbours
    degrees = np.array([[[45, north, 45], [west, 200, east], [45, south, 45]]], dtype=np.float32)
    means = TileCells.from_tile(stack, Tile(5, 5, 1, 1)).compute_circular_means(degrees, [0, 1])
    np.testing.assert_allclose(means.ravel(), [200, expected], atol=1e-3)
