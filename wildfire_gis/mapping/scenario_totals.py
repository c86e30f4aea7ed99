"""Sum a model's predictions under a baseline and under other layers."""

import math
from functools import partial

import numpy as np

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.builder import FeatureBuilder
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.grid import Tile
from wildfire_gis.mapping.transfer import CellPredictor
from wildfire_gis.scenario import Scenario


def compute_scenario(predictor: CellPredictor, baseline: FeatureBuilder, changed: FeatureBuilder) -> Scenario | None:
    """Compare the totals over the cells in both regions. Return None if there is no such cell.

    This pass precedes the maps, because their tags hold its result.
    """
    model = predictor.model
    is_shared = (baseline.stack.region > 0) & (changed.stack.region > 0)
    tiles = [tile for tile in list_grid_tiles(changed.stack.grid) if is_shared[tile.slices].any()]
    if not tiles:
        return None
    results = run_tasks(partial(_sum_tile_periods, predictor, baseline, changed), tiles, "Summing the change")
    # fsum is exact, so the totals do not depend on the order of the cells, and so on the tiling.
    before, after = (math.fsum(cell_totals) for cell_totals in np.hstack(list(results)))

    quantity = "expected_fires" if model.count_model else model.target.map_name
    if quantity == "large_fire":
        cell_period_count = int(np.count_nonzero(is_shared)) * len(model.periods)
        before /= cell_period_count
        after /= cell_period_count
        units = "mean probability"
    else:
        period = "a year" if len(model.periods) == model.config.periods else "in the observed months of a year"
        units = f"{'fires' if model.count_model else 'ha'} {period}"
    baseline_digests = baseline.stack.layer_digests
    layers = [name for name, digest in changed.stack.layer_digests.items() if digest != baseline_digests.get(name)]
    percent_change = 100 * (after / before - 1) if before else None
    return Scenario(quantity, units, before, after, percent_change, layers)


def _sum_tile_periods(predictor: CellPredictor, baseline: FeatureBuilder, changed: FeatureBuilder, tile: Tile) -> Array:
    """Return each shared cell's sum over the periods, as [baseline or changed, cell]."""
    cells = TileCells.from_tile(changed.stack, tile)
    totals = []
    for builder in (baseline, changed):
        main_values, expected_fires = predictor.predict_periods(builder, cells)
        values = (main_values if expected_fires is None else expected_fires).astype(float)
        totals.append(sum(values[1:], values[0]))
    return np.array(totals)[:, baseline.stack.region[cells.rows, cells.cols] > 0]
