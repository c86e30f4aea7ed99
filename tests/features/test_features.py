"""Rings, the lag table, samples and fire history."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from synthetic import GRID, draw_fires, make_stack

from wildfire_gis import InputError, execution, lag_table, write_lag_table
from wildfire_gis.features.history import HistoryFeatures, split_year_groups
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.rings import compute_ring_means
from wildfire_gis.features.sampling import sample_outcomes
from wildfire_gis.features.smoothing import Smoother
from wildfire_gis.features.spec import FeatureSpec
from wildfire_gis.features.tile_cells import TileCells


def compute_brute_force_ring(values, valid, row, col, ring):
    members = [values[r, c] for r, c in zip(*np.nonzero(valid), strict=True) if abs(r - row) + abs(c - col) == ring]
    return np.mean(members) if members else np.nan


@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 5), st.floats(0, 1), st.integers(0, 999))
def test_ring_means_match_brute_force(height, width, lag, invalid_fraction, seed):
    rng = np.random.default_rng(seed)
    valid = rng.random((height, width)) >= invalid_fraction
    values = np.where(valid, rng.normal(size=(2, height, width)), np.nan).astype("float32")
    means = compute_ring_means(
        np.pad(values, ((0, 0), (lag, lag), (lag, lag))), np.pad(valid, lag), range(lag + 1), lag
    )
    expected = [
        compute_brute_force_ring(values[band], valid, row, col, ring)
        for ring, band, row, col in np.ndindex(means.shape)
    ]
    np.testing.assert_allclose(means.ravel(), expected, atol=1e-5)


def test_lag_table_has_one_row_per_cell_and_month(stack):
    table = lag_table(stack, lag=2).set_index(["row", "col", "month"])
    assert table.index.is_unique
    assert (len(table), table.fires.sum()) == (GRID.size * 12, stack.ledger.kept)
    all_valid, corner = np.ones(GRID.shape, bool), table.loc[(0, 39, 7)]
    assert (corner.x, corner.y) == pytest.approx((-116.05, 38.95))
    assert corner.tavg_L2 == pytest.approx(compute_brute_force_ring(stack.read("tavg")[6], all_valid, 0, 39, 2))
    assert corner.cover_52_L1 == pytest.approx(compute_brute_force_ring(stack.read("cover")[1], all_valid, 0, 39, 1))
    july = table.xs(7, level="month")
    has_fire = (july.fires > 0).to_numpy().reshape(GRID.shape)
    expected = [compute_brute_force_ring(has_fire, all_valid, 9, col, 2) for col in range(40)]
    np.testing.assert_allclose(july.fires_L2.loc[9], expected, atol=1e-6)
    assert "fires_L0" not in table


def test_lag_table_parquet_is_independent_of_tiling(stack, tmp_path):
    with execution(tile=13, threads=3):
        write_lag_table(stack, tmp_path / "features.parquet", lag=3)
    stored = pd.read_parquet(tmp_path / "features.parquet").sort_values(["row", "col", "month"], ignore_index=True)
    pd.testing.assert_frame_equal(stored, lag_table(stack, lag=3), check_exact=True)
    marked = [field.name for field in pq.read_schema(tmp_path / "features.parquet") if field.metadata]
    assert marked == ["fires_L1", "fires_L2", "fires_L3"]


def test_lag_table_returns_points(stack):
    points = lag_table(stack, lag=0, geometry=True)
    assert points.crs == GRID.crs
    np.testing.assert_allclose(points.total_bounds, [-119.95, 36.05, -116.05, 38.95])


def test_lag_table_rejects_excessive_lag(stack):
    with pytest.raises(InputError, match="from 0 to 30"):
        lag_table(stack, lag=10_000)


@pytest.mark.parametrize("max_rows", [2_000, 30_000, 10**7])
def test_sample_weights_sum_to_population(stack, max_rows):
    observations = FireObservations.from_stack(stack)
    sample = sample_outcomes(observations, max_rows, seed=0)
    assert len(np.unique(observations.compute_keys(sample))) == len(sample) < 1.1 * max_rows
    assert sample.weight.sum() == pytest.approx(GRID.size * 120, rel=0.05 if max_rows < 10**7 else 1e-12)
    assert sample.weight @ sample.fires == pytest.approx(stack.ledger.kept, rel=0.08 if max_rows < 10**4 else 1e-12)


@pytest.mark.parametrize(("sigma", "tolerance"), [(0.5, 1e-5), (2, 1e-5), (8, 0.06)])
def test_smoother_matches_scipy(stack, sigma, tolerance):
    observations, cells = FireObservations.from_stack(stack), TileCells.from_tile(stack, GRID.extent)
    events = observations.events
    channels = [(np.zeros(len(events), int), events.fires)]
    fires, land = Smoother(observations).compute_kernel_sums(cells.tile, cells.rows, cells.cols, channels, 1, sigma)
    counts = np.bincount(events.cell, events.fires, GRID.size).reshape(GRID.shape)
    radius = int(np.ceil(3 * sigma))
    blurred = [gaussian_filter(item, sigma, mode="constant", radius=radius) for item in (counts, np.ones(GRID.shape))]
    np.testing.assert_allclose(fires[0] / land, np.divide(*blurred).ravel(), rtol=tolerance, atol=1e-6)


def test_history_ignores_excluded_years(stack, tmp_path):
    years = split_year_groups(FireObservations.from_stack(stack))[1]
    fires, other = draw_fires(), draw_fires(seed=1)
    is_excluded, is_other_excluded = (
        (pd.to_datetime(item.DISCOVERY_DATE).dt.year - 2001).isin(years) for item in (fires, other)
    )
    changed = make_stack(tmp_path, pd.concat([fires[~is_excluded], other[is_other_excluded]]).drop(columns="FOD_ID"))
    histories = [HistoryFeatures(FireObservations.from_stack(item)) for item in (stack, changed)]
    before, after = (
        history.compute_features(TileCells.from_tile(stack, GRID.extent), excluded_years=years) for history in histories
    )
    for name in before:
        np.testing.assert_allclose(before[name], after[name], atol=1e-5, err_msg=name)
    all_year_rates = [
        history.compute_features(TileCells.from_tile(stack, GRID.extent))[FeatureSpec.from_history("rate", 1)]
        for history in histories
    ]
    assert np.abs(np.subtract(*all_year_rates)).max() > 0.1
