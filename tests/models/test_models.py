import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from synthetic_tables import make_rows

from wildfire_gis import InputError, execution
from wildfire_gis.models.archive import load_archive, save_archive
from wildfire_gis.models.model import train_model, train_uncalibrated
from wildfire_gis.models.network_training import TrainingConfig, _compute_loss
from wildfire_gis.models.reduction import fit_reduction
from wildfire_gis.models.registry import LEARNERS
from wildfire_gis.models.settings import Settings
from wildfire_gis.validation.metrics import Predictions, score_predictions

SMALL_MODEL_PARAMS = {"extra-trees": {"n_estimators": 20}, "random-forest": {"n_estimators": 20}}
MIN_SKILL = {"classes": 0.15, "amounts": 0.6, "totals": 0.08}


def compute_skill(model, rows):
    return score_predictions(Predictions.from_arrays(rows.y, model.predict(rows.values), rows.weight), model.task)[
        "skill"
    ]


@pytest.mark.parametrize(("name", "task"), [(name, task) for name, item in LEARNERS.items() for task in item.tasks])
def test_model_has_skill_and_is_invariant_to_batching_and_saving(name, task, tmp_path):
    model = train_model(Settings(name, params=SMALL_MODEL_PARAMS.get(name, {})), make_rows(task, 1000), task)
    test_data = make_rows(task, 3000, seed=1)
    assert compute_skill(model, test_data) > MIN_SKILL[task]
    expected = model.predict(test_data.values)
    parts = [model.predict(np.asfortranarray(part)) for part in np.split(test_data.values, [0, 1, 8, 1000])]
    np.testing.assert_array_equal(np.concatenate(parts), expected)
    save_archive(model, tmp_path / "model.zip")
    np.testing.assert_array_equal(load_archive(tmp_path / "model.zip").predict(test_data.values), expected)


@pytest.mark.parametrize("task", ["classes", "totals"])
@pytest.mark.parametrize("name", ["tree", "knn", "network"])
def test_weights_correct_negative_undersampling(name, task):
    rows = make_rows(task, 9000)
    is_sampled = (rows.y > 0) | (np.arange(len(rows)) % 6 == 0)
    sampled = replace(rows[is_sampled], weight=np.where(rows.y[is_sampled] > 0, 1.0, 6.0))
    assert train_model(Settings(name), sampled, task).predict(rows.values).mean() == pytest.approx(
        rows.y.mean(), rel=0.12
    )


FOREST_PARAMS = {"n_estimators": 10, "min_samples_leaf": 2, "max_features": 0.5}


@pytest.mark.parametrize(
    ("name", "params", "peer"),
    [
        ("extra-trees", FOREST_PARAMS, ExtraTreesRegressor(**FOREST_PARAMS, random_state=0)),
        ("random-forest", FOREST_PARAMS, RandomForestRegressor(**FOREST_PARAMS, random_state=0)),
        ("tree", {"min_samples_leaf": 1}, DecisionTreeRegressor(max_depth=8, random_state=0)),
        ("knn", {"n_neighbors": 7}, make_pipeline(StandardScaler(), KNeighborsRegressor(7))),
    ],
)
def test_stored_models_match_sklearn(name, params, peer):
    rows, test_data = make_rows("amounts"), make_rows("amounts", seed=1).values
    model = train_model(Settings(name, params=params), rows, "amounts")
    np.testing.assert_allclose(model.predict(test_data), peer.fit(rows.values, rows.y).predict(test_data), rtol=1e-5)


def test_forest_is_independent_of_thread_count():
    rows, predicted = make_rows("amounts"), []
    for threads in (1, 3):
        with execution(threads=threads):
            predicted.append(
                train_model(Settings("extra-trees", params=FOREST_PARAMS), rows, "amounts").predict(rows.values)
            )
    np.testing.assert_array_equal(*predicted)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("weighting", ["size", "errors"])
def test_forest_weighting_matches_sklearn(weighting):
    rows = make_rows("amounts")
    first = ExtraTreesRegressor(**FOREST_PARAMS, bootstrap=True, oob_score=True, random_state=0).fit(
        rows.values, rows.y
    )
    basis = rows.y if weighting == "size" else np.abs(rows.y - first.oob_prediction_)
    weight = 1 + 9 * (basis - basis.min()) / np.ptp(basis)
    peer = ExtraTreesRegressor(**FOREST_PARAMS, random_state=0).fit(rows.values, rows.y, weight)
    model = train_model(Settings("extra-trees", params={**FOREST_PARAMS, "weighting": weighting}), rows, "amounts")
    np.testing.assert_allclose(model.predict(rows.values), peer.predict(rows.values), rtol=1e-5)


def test_dropout_masks_and_rescales_units():
    layers = [(np.array([[1.0, 1.0]]), np.zeros(2)), (np.array([[1.0], [10.0]]), np.zeros(1))]
    config, row = TrainingConfig((2,), "adam", 0.001, 0.5, 1, False), np.array([[3.0, 0.0, 1.0]])
    assert _compute_loss(layers, config, row, []) == 33**2
    assert _compute_loss(layers, config, row, [np.array([[True, False]])]) == 6**2


def test_network_is_reproducible_and_sensitive_to_options():
    rows, small = make_rows("amounts", 100), {"layers": [4], "epochs": 2}
    changes = [{}, {}, {"dropout": 0}, {"optimizer": "rmsprop"}, {"batch_size": 1}, {"epochs": 3}]
    fits = [
        train_model(Settings("network", params=small | item), rows, "amounts").predict(rows.values) for item in changes
    ]
    assert [np.array_equal(fits[0], other) for other in fits[1:]] == [True, False, False, False, False]


def test_saved_network_predicts_without_jax(tmp_path, monkeypatch):
    rows = make_rows("amounts")
    model = train_model(Settings("network"), rows, "amounts")
    save_archive(model, tmp_path / "model.zip")
    for module in ("jax", "optax", "wildfire_gis.models.network_training"):
        monkeypatch.setitem(sys.modules, module, None)
    np.testing.assert_array_equal(load_archive(tmp_path / "model.zip").predict(rows.values), model.predict(rows.values))
    with pytest.raises(InputError, match=r"wildfire-gis\[network\]"):
        train_model(Settings("network"), rows, "amounts")


@pytest.mark.parametrize(
    ("reduce", "peer"),
    [
        ({"method": "pca", "components": 2}, PCA(2)),
        ({"method": "pca", "components": 0.6}, PCA(0.6)),
        ({"method": "lda"}, LinearDiscriminantAnalysis()),
        ({"method": "kernel-pca", "components": 3}, KernelPCA(3, kernel="rbf", eigen_solver="dense")),
    ],
)
def test_reduction_matches_sklearn(reduce, peer, tmp_path):
    rows, test_data = make_rows("classes", 300), make_rows("classes", 50, seed=1).values
    expected = make_pipeline(StandardScaler(), peer).fit(rows.values.astype(float), rows.y).transform(test_data)
    save_archive(fit_reduction(reduce, rows, "classes", 0), tmp_path / "model.zip")
    np.testing.assert_allclose(np.abs(load_archive(tmp_path / "model.zip")(test_data)), np.abs(expected), atol=1e-3)


def test_explained_variance_matches_sklearn():
    rows = make_rows("classes")
    explained = fit_reduction({"method": "pca"}, rows, "classes", 0).explained
    np.testing.assert_allclose(explained, PCA().fit(scale(rows.values.astype(float))).explained_variance_ratio_, 1e-5)


@pytest.mark.parametrize("estimator", [make_pipeline(StandardScaler(), LogisticRegression()), LinearSVC(), Ridge()])
def test_custom_estimator_is_calibrated(estimator):
    model, test_data = (
        train_model(Settings(estimator), make_rows("classes", 1500), "classes"),
        make_rows("classes", 3000, 1),
    )
    assert compute_skill(model, test_data) > 0.2
    assert model.predict(test_data.values).mean() == pytest.approx(test_data.y.mean(), rel=0.1)
    assert str(model.settings.name) in ("LogisticRegression", "LinearSVC", "Ridge")
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("knn", {"params": {"n_neighbours": 3}}, "Did you mean 'n_neighbors'"),
        ("knn", {"params": {"n_neighbors": 0}}, "whole number of 1 or more"),
        ("knn", {"params": {"n_neighbors": 2.5}}, "whole number"),
        ("knn", {"params": [3]}, "must be a table"),
        ("boosted", {"params": {"learning_rate": "fast"}}, "a number"),
        ("boosted", {"params": {"max_depth": True}}, "whole number"),
        ("spatial-logistic", {"params": {"balance": "no"}}, "true or false"),
        ("spatial-logistic", {"params": {"C": 0}}, "above 0"),
        ("tree", {"params": {"max_depth": "deep"}}, "max_depth"),
        ("extra-trees", {"params": {"weighting": "size"}}, "is for amounts"),
        ("extra-trees", {"params": {"weighting": "sise"}}, "Did you mean 'size'"),
        ("network", {"params": {"layers": 10}}, "a list such as"),
        ("network", {"params": {"layers": [10, 0]}}, "a list such as"),
        ("network", {"params": {"dropout": 1}}, "below 1"),
        ("network", {"params": {"epochs": 0}}, "1 or more"),
        ("network", {"params": {"optimizer": "sgd"}}, "adam, rmsprop"),
        ("tree", {"reduce": "pca"}, "must be a table"),
        ("tree", {"reduce": {"method": "pca", "components": 1.5}}, "must be a count"),
        ("tree", {"reduce": {"method": "pca", "component": 2}}, "Did you mean 'components'"),
        ("tree", {"seed": -1}, "seed is -1"),
        (Ridge, {}, "estimator object"),
        (Ridge(), {"params": {"alpha": -1}}, "Ridge cannot be fitted"),
    ],
)
def test_invalid_settings_raise_input_error(name, options, message):
    with pytest.raises(InputError, match=message):
        train_model(Settings(name, **options), make_rows("classes", 100), "classes")


@pytest.mark.parametrize("name", ["spatial-logistic", LogisticRegression()])
def test_classifier_is_rejected_for_amounts(name):
    with pytest.raises(InputError, match="predicts classes"):
        train_uncalibrated(Settings(name), make_rows("amounts"), "amounts")


def test_knn_skips_redundant_columns():
    rows = make_rows("amounts")
    rows = replace(rows, columns=(*rows.columns, "kelvin"), values=np.c_[rows.values, rows.values[:, 0] + 273])
    columns = train_model(Settings("knn", params={"predictors": 2}), rows, "amounts").predictor.columns
    assert columns.tolist() in ([0, 3], [3, 4])


def test_nearly_constant_column_has_no_effect():
    rows = make_rows("classes")
    area = np.where(rows.y > 0, np.nextafter(np.float32(81), np.float32(82)), np.float32(81))
    model = train_model(
        Settings(), replace(rows, columns=(*rows.columns, "area"), values=np.c_[rows.values, area]), "classes"
    )
    smaller, larger = (model.predict(np.c_[rows.values, np.full(len(rows), value)]) for value in (80, 82))
    np.testing.assert_array_equal(smaller, larger)
