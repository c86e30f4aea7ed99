import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from sklearn.metrics import log_loss, roc_auc_score
from synthetic import GRID, compute_true_rate, make_stack, write_on_grid

from wildfire_gis import InputError, evaluate, evaluate_map, fit, grid_around, predict
from wildfire_gis.validation.evaluation import Evaluation


@pytest.fixture(scope="module")
def evaluation(stack):
    return evaluate(stack)


@pytest.fixture(scope="module")
def later_stack(tmp_path_factory):
    return make_stack(tmp_path_factory.mktemp("later_stack"), years=(2009, 2010))


@pytest.fixture(scope="module")
def earlier_maps(tmp_path_factory):
    earlier_stack = make_stack(tmp_path_factory.mktemp("earlier_stack"), years=(2001, 2008))
    return predict(fit(earlier_stack), earlier_stack)


def get_values(intervals):
    return {name: interval["value"] for name, interval in intervals.items()}


@pytest.mark.slow
def test_evaluate_reports_applicable_baselines(evaluation):
    all_models = ["model", "constant", "smoothed_history", "spatial-logistic"]
    assert {design: list(models) for design, models in evaluation.designs.items()} == {
        "future_years": all_models,
        "spatial_blocks": ["model", "constant", "spatial-logistic"],
        "random_rows": all_models,
    }
    table = evaluation.table.dropna()
    assert ((table.low <= table.value) & (table.value <= table.high)).all()
    assert evaluation.details["gain"]["constant"]["low"] > 0.05


@pytest.mark.slow
def test_future_years_scores_match_sklearn(evaluation, earlier_maps, later_stack):
    has_fire = np.zeros((2, 12, *GRID.shape))
    fires = later_stack.fires
    has_fire[fires.year - 2009, fires.month - 1, fires.row, fires.col] = 1
    y = has_fire.ravel()
    predicted = np.tile(earlier_maps.read().ravel(), 2).astype(float)
    expected = {
        "skill": 1 - log_loss(y, predicted) / log_loss(y, np.full(len(y), y.mean())),
        "auc": roc_auc_score(y, predicted),
        "expected_over_observed": predicted.sum() / y.sum(),
    }
    map_scores = evaluate_map(later_stack, earlier_maps.paths["probability"]).designs["given_map"]["map"]
    for scores in (evaluation.designs["future_years"]["model"], map_scores):
        assert {name: scores[name]["value"] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_evaluation_round_trips_through_json(evaluation, tmp_path):
    evaluation.save(tmp_path / "metrics.json")
    assert json.loads((tmp_path / "metrics.json").read_text())["format"] == 1
    assert Evaluation.load(tmp_path / "metrics.json") == evaluation


@pytest.mark.slow
def test_importance_ranks_causal_layers_first(stack):
    importance = evaluate(stack, history=False, designs=["future_years"]).details["importance"]
    assert set(list(importance)[:2]) == {"tavg", "cover"}


@pytest.mark.slow
def test_evaluate_skips_future_years_for_single_year(tmp_path):
    evaluation = evaluate(make_stack(tmp_path, years=(2001, 2001)), designs=["future_years", "random_rows"])
    assert "one year" in evaluation.skipped["future_years"]
    assert list(evaluation.designs) == ["random_rows"]


@pytest.mark.parametrize(("target", "baselines"), [("large-fire", []), ("burned-area", ["smoothed_history"])])
@pytest.mark.slow
def test_evaluate_scores_other_targets(stack, target, baselines):
    scores = evaluate(stack, target=target, designs=["future_years"]).designs["future_years"]
    assert list(scores) == ["model", "constant", *baselines]
    assert scores["model"]["skill"]["value"] > scores["constant"]["skill"]["value"]


def test_evaluate_map_scores_index_by_ranking_only(later_stack, tmp_path):
    index = write_on_grid(tmp_path / "index.tif", 100 * compute_true_rate().sum(axis=0).astype("float32"))
    evaluation = evaluate_map(later_stack, index)
    scores = get_values(evaluation.designs["given_map"]["map"])
    assert "skill" not in scores
    assert scores["auc"] > 0.7
    assert "not all from 0 to 1" in evaluation.skipped["calibration"]


def test_evaluate_map_scores_annual_map(later_stack, earlier_maps):
    scores = get_values(evaluate_map(later_stack, earlier_maps.paths["annual_probability"]).designs["given_map"]["map"])
    assert scores["expected_over_observed"] == pytest.approx(1, abs=0.08)


def test_evaluate_map_rejects_training_years(stack, earlier_maps):
    with pytest.raises(InputError, match="years that it has not seen"):
        evaluate_map(stack, earlier_maps.paths["probability"])


@pytest.mark.slow
def test_evaluate_accepts_model_file(later_stack, tmp_path):
    model = fit(later_stack, lag=1, columns=["tavg"])
    model.save(tmp_path / "model.zip")
    from_file = evaluate(later_stack, str(tmp_path / "model.zip"), designs=["future_years"])
    assert from_file == evaluate(later_stack, model, designs=["future_years"])
    assert "cover" not in from_file.details["importance"]


@pytest.mark.parametrize("provenance", ["Made by the state office", '{"first": 2001, "last": 2020}', "[1]"])
def test_evaluate_map_ignores_foreign_provenance(later_stack, tmp_path, provenance):
    path = write_on_grid(tmp_path / "map.tif", -np.expm1(-compute_true_rate()).astype("float32"))
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(provenance=provenance)
    scores = get_values(evaluate_map(later_stack, path).designs["given_map"]["map"])
    assert scores["expected_over_observed"] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("crs", "resolution", "is_calibrated"),
    [(3857, 10_000, False), (5070, 10_000, True), (2227, "10km", True), (2227, 10_000, False)],
)
def test_evaluate_map_calibration_requires_equal_ground_area(tmp_path, crs, resolution, is_calibrated):
    region = gpd.GeoSeries([shapely.box(*GRID.bounds)], crs=GRID.crs)
    stack = make_stack(tmp_path, years=(2010, 2010), grid=grid_around(region, crs=3310, resolution=10_000))
    grid = grid_around(region, crs=crs, resolution=resolution)
    path = write_on_grid(tmp_path / "map.tif", np.full(grid.shape, 0.1, "float32"), grid)
    assert ("skill" in evaluate_map(stack, path).designs["given_map"]["map"]) == is_calibrated


def test_evaluate_map_scores_expected_fires_by_ranking_only(later_stack, earlier_maps):
    evaluation = evaluate_map(later_stack, earlier_maps.paths["expected_fires"])
    assert "skill" not in evaluation.designs["given_map"]["map"]
    assert "does not hold the probability" in evaluation.skipped["calibration"]
