"""Feature columns of both feature sets."""

import numpy as np
import pytest
from synthetic import GRID

from wildfire_gis import InputError
from wildfire_gis.features.builder import FeatureBuilder
from wildfire_gis.features.config import FeatureConfig
from wildfire_gis.features.feature_sets import DEFAULT_FEATURES, SPATIAL_LAG_FEATURES
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.spec import FeatureSpec, index_by_name
from wildfire_gis.features.tile_cells import TileCells


def test_index_by_name_rejects_column_collision():
    specs = [FeatureSpec.from_layer("cover", "cover_52", 0), FeatureSpec.from_layer("cover_52", "cover_52", 0)]
    with pytest.raises(InputError, match="'cover' and 'cover_52' both produce the column 'cover_52_L0'"):
        index_by_name(dict.fromkeys(specs, np.zeros(1)))


@pytest.mark.parametrize("feature_set", [DEFAULT_FEATURES, SPATIAL_LAG_FEATURES])
def test_excluded_years_change_only_kernel_history(stack, feature_set):
    config = FeatureConfig.from_stack(stack, feature_set, lag=2, history=True)
    builder = FeatureBuilder(stack, config, FireObservations.from_stack(stack))
    cells = TileCells.from_tile(stack, GRID.extent)
    complete, partial = builder.compute_column_sets(cells, [None, np.array([0, 1])])
    np.testing.assert_equal(complete, builder.compute_columns(cells))
    changed = {name for name in complete if not np.array_equal(complete[name], partial[name])}
    assert changed == {name for name, spec in builder.specs.items() if spec.bandwidth is not None}
