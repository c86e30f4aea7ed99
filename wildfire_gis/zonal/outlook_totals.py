"""An outlook's maps for each tile, and its totals for the region and any zones."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from wildfire_gis.alignment.tiled_raster import list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.executor import run_tasks
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.grid import Tile
from wildfire_gis.outlook.prediction import OutlookPredictor
from wildfire_gis.time_axis import format_month
from wildfire_gis.zonal.names import get_zone_names
from wildfire_gis.zonal.polygon_sums import ZoneSummer

REGION_ZONE = "all"
QUANTILE_LEVELS = {"q05": 0.05, "q50": 0.5, "q95": 0.95}


class _TileResult(NamedTuple):
    maps: dict[str, Array]
    region_sums: Array  # the area, each month's expected fires, then each month's normal fires
    zone_indices: Array
    zone_sums: Array


class OutlookTotals:
    """Sums the expected and normal fires of each tile as it is predicted."""

    def __init__(self, predictor: OutlookPredictor, zones: gpd.GeoDataFrame | None) -> None:
        self.predictor = predictor
        self.summer = ZoneSummer.from_zones(zones, predictor.long_run.observations.grid)
        zone_names = [] if zones is None else get_zone_names(zones)
        self.names = [REGION_ZONE, *(f"{name} (zone)" if name == REGION_ZONE else name for name in zone_names)]
        self.sums = np.zeros((len(self.names), 1 + 2 * len(predictor.forecasts)))

    def predict_tiles(self) -> Iterator[tuple[Tile, dict[str, Array]]]:
        """Yield the maps of each tile that intersects the region."""
        stack = self.predictor.long_run.builder.stack
        tiles = [tile for tile in list_grid_tiles(stack.grid) if stack.region[tile.slices].any()]
        results = run_tasks(partial(_predict_tile, self.predictor, self.summer), tiles, "Outlook")
        for tile, result in zip(tiles, results, strict=True):
            self.sums[0] += result.region_sums
            self.sums[1 + result.zone_indices] += result.zone_sums
            yield tile, result.maps

    def build_table(self, notes: Sequence[str]) -> pd.DataFrame:
        """Return one row per zone and month, after `predict_tiles`. A zone outside the map has blank values."""
        areas = self.sums[:, 0]
        if len(areas) > 1 and not areas[1:].any():
            raise InputError("The zones touch no modelled cell. Check their CRS.")
        expected_fires, normal_fires = np.split(np.where(areas[:, None] > 0, self.sums[:, 1:], np.nan).T, 2)
        tables = []
        for (month, model), expected, normal, note in zip(
            self.predictor.forecasts, expected_fires, normal_fires, notes, strict=True
        ):
            quantiles = model.dispersion.compute_quantiles(list(QUANTILE_LEVELS.values()), expected, areas)
            columns = {
                "zone": self.names,
                "month": format_month(month),
                "lead": model.lead,
                "expected_fires": expected,
                "normal_fires": normal,
                **{name: pd.array(values, "Int64") for name, values in zip(QUANTILE_LEVELS, quantiles, strict=True)},
                "p_above_normal": model.dispersion.compute_exceedance(normal, expected, areas),
                "note": note,
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _predict_tile(predictor: OutlookPredictor, summer: ZoneSummer, tile: Tile) -> _TileResult:
    stack = predictor.long_run.builder.stack
    cells = TileCells.from_tile(stack, tile)
    probability, expected_fires, normal_fires = np.empty((3, len(predictor.forecasts), len(cells.rows)), np.float32)
    for index, prediction in predictor.iter_predictions(cells):
        probability[index] = prediction.probability
        expected_fires[index] = prediction.expected_fires
        normal_fires[index] = prediction.normal_fires
    values = {
        "probability": probability,
        "expected_fires": expected_fires,
        "ratio_to_normal": expected_fires / normal_fires,
    }
    maps = {name: cells.scatter_values(bands, np.nan) for name, bands in values.items()}
    area = stack.grid.areas(cells.rows, cells.cols) * stack.region[cells.rows, cells.cols]
    summands = np.vstack([area, expected_fires, normal_fires], dtype=float)
    zone_indices, zone_sums = summer.sum_tile(cells.scatter_values(summands, 0), stack.region[tile.slices], tile)
    return _TileResult(maps, summands.sum(axis=1), zone_indices, zone_sums)
