"""The invariants of each validation design."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation
from synthetic import make_stack

from wildfire_gis.features.observations import FireObservations
from wildfire_gis.validation import splits


def test_split_future_years_holds_out_last_fifth(stack):
    folds = splits.split_future_years(FireObservations.from_stack(stack), folds=2)
    assert [(train.years.tolist(), test.years.tolist()) for train, test in folds] == [
        (list(range(8)), [8, 9]),
        (list(range(6)), [6, 7]),
    ]
    assert (folds[0][0].fires.year.max(), folds[0][1].fires.year.min()) == (7, 8)


def test_split_future_years_extends_partial_last_year(tmp_path):
    [(train, test)] = splits.split_future_years(
        FireObservations.from_stack(make_stack(tmp_path, years=("2006-01", "2010-02")))
    )
    assert (train.years.tolist(), test.years.tolist()) == ([0, 1, 2], [3, 4])


def test_split_spatial_blocks_tests_each_cell_once_with_buffer(stack):
    observations = FireObservations.from_stack(stack)
    folds = splits.split_spatial_blocks(observations)
    assert (sum(test.period_bitmask > 0 for _, test in folds) == 1).all()
    for train, test in folds:
        assert not (binary_dilation(test.period_bitmask > 0) & (train.period_bitmask > 0)).any()
        assert (train.period_bitmask.ravel()[train.fires.cell] > 0).all()
        assert len(test.fires) == pytest.approx(len(observations.fires) / 4, rel=0.15)


def test_split_random_rows_separates_cell_months(stack):
    observations = FireObservations.from_stack(stack)
    [(train, test)] = splits.split_random_rows(observations)
    assert not (train.period_bitmask & test.period_bitmask).any()
    assert len(train.fires) + len(test.fires) == len(observations.fires)
    assert np.bitwise_count(test.period_bitmask).mean() / 12 == pytest.approx(0.2, abs=0.01)
