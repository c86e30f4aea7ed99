"""Test rows must not affect the fitted model."""

import numpy as np
import pandas as pd
import pytest
from synthetic import GRID, draw_fires, make_stack

from wildfire_gis import Grid
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.sampling import sample_outcomes
from wildfire_gis.mapping.dataset import MapDataset
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.registry import LEARNERS
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.cross_validation import cross_validate
from wildfire_gis.validation.metrics import score_predictions
from wildfire_gis.validation.splits import DESIGNS

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("model", list(LEARNERS))]
# A small part of the synthetic grid, to keep the fits fast.
CORNER = {"grid": Grid.from_bounds((-120, 37.4, -118, 39), crs=GRID.crs, resolution=0.1), "years": (2001, 2005)}
YEARS = range(2001, 2006)


@pytest.fixture(scope="module")
def random_fires(tmp_path_factory):
    # About 430 test fires: the standard error of the AUC is 0.015, a quarter of the tolerance.
    return make_stack(tmp_path_factory.mktemp("random"), draw_fires(0.12, YEARS), **CORNER)


@pytest.fixture(scope="module")
def moving_cluster_fires(tmp_path_factory):
    rate = np.zeros((5, 12, *GRID.shape))
    for year, block in enumerate(np.random.default_rng(0).permutation(20)[:5]):
        rate[year, :, block // 5 * 4 :, block % 5 * 4 :][:, :4, :4] = 0.7
    return make_stack(tmp_path_factory.mktemp("moving"), draw_fires(rate, YEARS), **CORNER)


def build_settings(model):
    is_forest = model in ("extra-trees", "random-forest")
    return Settings(model, lag=2, params={"n_estimators": 20} if is_forest else {})  # fewer trees only save time


def compute_scores(stack, model, design):
    settings = build_settings(model)
    folds = MapDataset.from_stack(stack, settings).split_by_design(design)
    [result] = cross_validate([settings], folds, "Scoring")
    return score_predictions(result.predictions)


@pytest.mark.parametrize("design", DESIGNS)
def test_random_fires_give_no_skill(random_fires, model, design):
    scores = compute_scores(random_fires, model, design)
    assert scores["skill"] < 0.005
    assert scores["auc"] == pytest.approx(0.5, abs=0.06)
    assert scores["expected_over_observed"] == pytest.approx(1, abs=0.3)


def test_moving_cluster_gives_no_skill_on_future_years(moving_cluster_fires, model):
    assert compute_scores(moving_cluster_fires, model, "future_years")["skill"] < 0.01


@pytest.mark.parametrize("design", DESIGNS)
def test_test_fires_do_not_affect_predictions(random_fires, tmp_path, model, design):
    settings = build_settings(model)
    fold = MapDataset.from_stack(random_fires, settings).split_by_design(design)[0]
    train = fold.train.observations
    test = fold.test
    fires = random_fires.fires
    period = fires.month.to_numpy() - 1
    year = fires.year.to_numpy() - 2001
    is_test = (test.period_bitmask[fires.row, fires.col] >> period & 1 == 1) & (test.observed[year, period] > 0)
    # Remove half of the test fires, and triple the others.
    changed_fires = pd.concat([fires[~is_test], *[fires[is_test][::2]] * 3])
    table = pd.DataFrame(
        {"LONGITUDE": changed_fires.x, "LATITUDE": changed_fires.y, "DISCOVERY_DATE": changed_fires.date.astype(str)}
    )
    changed_stack = make_stack(tmp_path, table, **CORNER)
    samples = sample_outcomes(test, 2000, seed=0)

    def predict_samples(stack):
        trainer = Trainer.from_stack(
            stack,
            FireObservations.from_stack(stack).select_years(train.years).select_cells(train.period_bitmask),
            settings,
        )
        return trainer.fit().predict_outcomes(trainer.builder, samples)

    assert len(changed_stack.fires) > len(fires)
    np.testing.assert_array_equal(predict_samples(random_fires), predict_samples(changed_stack))
