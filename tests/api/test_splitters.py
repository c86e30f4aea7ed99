import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from synthetic import GRID, draw_fires, make_stack

import wildfire_gis as wg
from wildfire_gis.api.splitters import FutureYearsSplit, SpatialBlockSplit
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.validation.splits import split_spatial_blocks

KEYS = ["row", "col", "year", "month"]


@pytest.fixture(scope="module")
def table(stack):
    return wg.lag_table(stack, lag=1, by_year=True)


@pytest.fixture(scope="module")
def sample(table):
    """Every row with a fire and some without, shuffled."""
    rows = pd.concat([table[table.fires > 0], table[table.fires == 0].sample(4000, random_state=0)])
    return rows.sample(frac=1, random_state=0)


def test_yearly_table_counts_the_fires_of_each_cell_and_dated_month(stack, table):
    assert len(table) == GRID.size * 120
    assert table.set_index(KEYS).index.is_monotonic_increasing
    assert table[table.fires > 0].set_index(KEYS).fires.to_dict() == stack.fires.groupby(KEYS).size().to_dict()


def test_yearly_table_has_the_predictors_of_the_pooled_table(stack, table):
    pooled = wg.lag_table(stack, lag=1).drop(columns=["fires", "fires_L1"])
    one_year = table[table.year == 2004].drop(columns=["fires", "year", "observed_fraction"])
    pd.testing.assert_frame_equal(one_year.reset_index(drop=True), pooled)


def test_only_the_outcome_of_the_yearly_table_depends_on_the_fires(table, tmp_path):
    other = wg.lag_table(make_stack(tmp_path, draw_fires(seed=1)), lag=1, by_year=True)
    assert [name for name in table if not table[name].equals(other[name])] == ["fires"]


def test_yearly_table_omits_unobserved_months_and_streams_the_same_rows(tmp_path):
    stack = make_stack(tmp_path, years=("2001-04-16", "2004-12"), unobserved=[{"years": [2003, 2003]}])
    table = wg.lag_table(stack, lag=0, by_year=True)
    assert table.groupby("year").month.nunique().to_dict() == {2001: 9, 2002: 12, 2004: 12}
    assert table.observed_fraction[:2].tolist() == [0.5, 1]
    with wg.execution(tile=16):
        wg.write_lag_table(stack, tmp_path / "table.parquet", lag=0, by_year=True)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "table.parquet").sort_values(KEYS, ignore_index=True), table
    )


def test_future_years_hold_out_the_last_fifth_and_train_on_earlier_years(stack, sample):
    folds = FutureYearsSplit(stack, 2).split(sample)
    years = [(set(sample.year.iloc[train]), set(sample.year.iloc[test])) for train, test in folds]
    assert years == [(set(range(2001, 2009)), {2009, 2010}), (set(range(2001, 2007)), {2007, 2008})]


def test_spatial_blocks_are_those_of_evaluate_and_test_each_row_once(stack, table):
    folds = list(SpatialBlockSplit(stack, 3, buffer=1, seed=2).split(table))
    expected_folds = split_spatial_blocks(FireObservations.from_stack(stack), folds=3, buffer=1, seed=2)
    np.testing.assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(table)))
    for fold, expected_fold in zip(folds, expected_folds, strict=True):
        assert [table.fires.iloc[rows].sum() for rows in fold] == [len(side.fires) for side in expected_fold]
        train_cells, test_cells = (np.unique(table[["row", "col"]].to_numpy()[rows][::120], axis=0) for rows in fold)
        assert np.abs(train_cells[:, None] - test_cells).max(axis=2).min() == 2


@pytest.mark.parametrize("splitter", [SpatialBlockSplit, FutureYearsSplit])
def test_keys_in_columns_index_or_groups_give_the_same_scores(splitter, stack, sample):
    options = {"y": sample.fires > 0, "cv": splitter(stack.directory, 2), "scoring": "roc_auc"}
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["tavg_L0"])), LogisticRegression())
    scores = cross_val_score(pipeline, sample, **options)
    assert len(scores) == 2
    assert scores.min() > 0.6
    assert cross_val_score(pipeline, sample.set_index(KEYS), **options) == pytest.approx(scores)
    values = sample[["tavg_L0"]].to_numpy()
    assert cross_val_score(LogisticRegression(), values, groups=sample, **options) == pytest.approx(scores)
    with sklearn.config_context(enable_metadata_routing=True):
        routed_scores = cross_val_score(LogisticRegression(), values, params={"groups": sample}, **options)
    assert routed_scores == pytest.approx(scores)


def test_grid_search_nests_inside_later_years(stack, sample):
    blocks = SpatialBlockSplit(stack, 2)
    search = GridSearchCV(LogisticRegression(), {"alpha": [1e9, 1]}, cv=blocks, scoring="neg_log_loss")
    predictors = sample.set_index(KEYS)[["tavg_L0"]]
    assert search.fit(predictors, sample.fires > 0).best_params_ == {"alpha": 1}
    assert cross_val_score(search, predictors, sample.fires > 0, cv=FutureYearsSplit(stack), scoring="roc_auc")[0] > 0.6
    assert "n_splits=2" in repr(blocks)


def test_fire_rings_are_refused_until_dropped(stack):
    pooled = wg.lag_table(stack, lag=1)
    with pytest.raises(wg.InputError, match=r"\['fires_L1'\].*held-out"):
        next(SpatialBlockSplit(stack).split(pooled[["row", "col", "fires_L1"]]))
    predictors = pooled.drop(columns=pooled.attrs["from_outcome"], errors="ignore")
    assert len(list(SpatialBlockSplit(stack).split(predictors))) == 4
    with pytest.raises(wg.InputError, match=r"'year' of lag_table\(stack, by_year=True\)"):
        next(FutureYearsSplit(stack).split(predictors))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.to_numpy(), "groups="),
        (lambda table: table[table.year < 2005], "0 test rows"),
        (lambda table: table.assign(col=table.col + 5), "cells outside"),
    ],
)
def test_unusable_table_is_refused(change, message, stack, sample):
    with pytest.raises(wg.InputError, match=message):
        next(FutureYearsSplit(stack).split(change(sample)))


@pytest.mark.parametrize(
    ("splitter", "count", "message"),
    [
        (FutureYearsSplit, 5, "at most 4"),
        (FutureYearsSplit, 1.5, "whole number"),
        (SpatialBlockSplit, 1, "2 or more"),
        (SpatialBlockSplit, 100, "fewer than 100 blocks"),
    ],
)
def test_impossible_fold_count_is_refused(splitter, count, message, stack):
    with pytest.raises(wg.InputError, match=message):
        splitter(stack, count)
