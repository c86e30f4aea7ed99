"""GeoPackage point layers, including those of the lag table."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from synthetic import GRID, run_cli, run_cli_json

from wildfire_gis import InputError, lag_table
from wildfire_gis.api.lag_table import write_lag_points
from wildfire_gis.writers.points import write_points


def test_lag_points_match_lag_table(stack, tmp_path):
    table = lag_table(stack, lag=1).query("month == 8").reset_index(drop=True)
    assert write_lag_points(stack, tmp_path / "lag.gpkg", lag=1, month=8) == table.shape
    points = gpd.read_file(tmp_path / "lag.gpkg").sort_values(["row", "col"], ignore_index=True)
    pd.testing.assert_frame_equal(pd.DataFrame(points.drop(columns="geometry")), table, check_dtype=False)
    np.testing.assert_array_equal(points.get_coordinates(), table[["x", "y"]])
    assert write_lag_points(stack, tmp_path / "lag.gpkg", lag=0)[0] == 12 * GRID.size


def test_lag_points_never_replace_other_geopackage(project):
    path = project.with_name("existing.gpkg")
    gpd.GeoSeries.from_xy([1], [2], crs=GRID.crs).to_file(path)
    result = run_cli("features", project, "--points", path)
    assert (result.exit_code, len(gpd.read_file(path))) == (2, 1)
    assert "would be lost" in result.stderr
    assert run_cli_json("features", project, "--points", path.with_stem("new"), "--month", 1)["rows"] == GRID.size


def test_write_points_raises_chunk_error_and_leaves_no_file(tmp_path):
    def iter_chunks():
        yield pa.table({"x": [1.0], "y": [2.0]})
        raise InputError("The second part is damaged.")

    with pytest.raises(InputError, match="second part"):
        write_points(tmp_path / "points.gpkg", iter_chunks(), crs=GRID.crs)
    assert not list(tmp_path.iterdir())
