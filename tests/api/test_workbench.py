import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import randint
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from synthetic import draw_fires, make_stack, run_cli_json
from synthetic_tables import make_table

from wildfire_gis import InputError, compare, evaluate, execution, fit, load_model, select, tune
from wildfire_gis.api.workbench import open_dataset
from wildfire_gis.models.settings import Settings

AMOUNT_TABLE = make_table().drop(columns="burnt")
CLASS_TABLE = make_table().drop(columns="size")
DUMMIES = pd.get_dummies(AMOUNT_TABLE.drop(columns="size"), prefix_sep="=", drop_first=True, dtype=float)


def test_compare_matches_sklearn_cross_validation():
    comparison = compare(AMOUNT_TABLE, ["tree", LinearRegression()], response="size", double_above=12)
    y = AMOUNT_TABLE["size"]
    folds = KFold(5, shuffle=True, random_state=0)
    errors = (cross_val_predict(LinearRegression(), DUMMIES, y, cv=folds) - y).abs()
    assert list(comparison.table.index) == ["LinearRegression", "tree", "constant"]
    best = comparison.table.iloc[0]
    assert best.mae == pytest.approx(errors.mean(), rel=1e-3)
    assert best.doubled_mae == pytest.approx((errors * (1 + (y > 12))).mean(), rel=1e-3)
    assert best.skill_low < best.skill < best.skill_high
    assert list(comparison.importance["tree"])[:2] == ["heat", "fuel"]


def test_compare_reports_constant_baseline_and_saves_files(tmp_path):
    comparison = compare(CLASS_TABLE, {"a/b": "knn"}, response="burnt")
    assert comparison.table.accuracy["constant"] == pytest.approx(1 - CLASS_TABLE.burnt.mean())
    assert comparison.scores.confusion["constant"].tolist() == [
        [600 - CLASS_TABLE.burnt.sum(), 0],
        [CLASS_TABLE.burnt.sum(), 0],
    ]
    names = [path.name for path in comparison.save(tmp_path)]
    assert names == ["leaderboard.csv", "a_b.zip", "a_b-importance.png", "a_b-confusion.png"]
    np.testing.assert_array_equal(
        load_model(tmp_path / "a_b.zip").predict(CLASS_TABLE), comparison.models["a/b"].predict(CLASS_TABLE)
    )


@pytest.mark.slow
def test_compare_skips_failing_models_unless_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    assert set(compare(AMOUNT_TABLE[:60], response="size", folds=2).skipped) == {"spatial-logistic", "network"}
    with pytest.raises(InputError, match="needs jax"):
        compare(AMOUNT_TABLE, ["tree", "network"], response="size")


def test_compare_groups_prevent_duplicate_row_leakage():
    copies = AMOUNT_TABLE[["noise", "hum", "size"]][:60].reset_index().loc[np.repeat(np.arange(60), 8)]
    options = {"response": "size", "model": "knn", "params": {"n_neighbors": 1}}
    assert compare(copies, ["knn"], **options).table.skill["knn"] > 0.9
    assert compare(copies, ["knn"], group="index", **options).table.skill["knn"] < 0


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise"])
@pytest.mark.parametrize(
    ("table", "response", "reference_model"), [(AMOUNT_TABLE, "size", sm.OLS), (CLASS_TABLE, "burnt", sm.Logit)]
)
def test_select_p_values_match_statsmodels(method, table, response, reference_model):
    selection = select(table, "tree", response=response, method=method, level=0.01)
    assert selection.settings.columns == ("heat", "fuel=shrub")
    expected = reference_model(table[response], sm.add_constant(DUMMIES[["heat", "fuel=shrub"]])).fit(disp=0)
    np.testing.assert_allclose(
        selection.coefficients, np.c_[expected.params, expected.bse, expected.pvalues], rtol=1e-3
    )


def test_stepwise_drops_redundant_column():
    random = np.random.default_rng(0)
    table = AMOUNT_TABLE[["heat", "hum"]].assign(
        proxy=AMOUNT_TABLE.heat + AMOUNT_TABLE.hum + random.normal(0, 0.5, 600)
    )
    table["size"] = table.heat + table.hum + random.normal(0, 0.3, 600)
    options = {"response": "size", "level": 0.01}
    assert select(table, "tree", method="forward", **options).settings.columns == ("heat", "hum", "proxy")
    assert select(table, "tree", method="stepwise", **options).settings.columns == ("heat", "hum")


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_best_subset_minimizes_criterion(criterion):
    def compute_criterion(subset):
        return getattr(sm.OLS(AMOUNT_TABLE["size"], sm.add_constant(DUMMIES[list(subset)])).fit(), criterion)

    best = min((subset for size in range(1, 6) for subset in combinations(DUMMIES, size)), key=compute_criterion)
    selection = select(AMOUNT_TABLE, "tree", response="size", method="best-subset", criterion=criterion)
    assert selection.settings.columns == best
    assert selection.steps[criterion].min() == pytest.approx(compute_criterion(best))


def test_select_excludes_collinear_column():
    selection = select(AMOUNT_TABLE.assign(kelvin=AMOUNT_TABLE.heat + 273), "tree", response="size", level=0.01)
    assert selection.settings.columns == ("heat", "fuel=shrub")


def test_select_on_noise_has_no_skill():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 41))).add_prefix("c")
    selection = select(noise, LinearRegression(), response="c0")
    comparison = compare(noise, {"preselected": selection.settings}, response="c0")
    assert selection.scores.table.skill["chosen"] < 0 < comparison.table.skill["preselected"]
    assert "No column passes" in str(select(noise, "tree", response="c0", method="forward", level=1e-6))


def test_select_by_score_and_by_components():
    assert select(AMOUNT_TABLE, LinearRegression(), response="size", method="score").settings.columns == (
        "heat",
        "fuel",
    )
    selection = select(CLASS_TABLE, "knn", response="burnt", method="pca", components=2)
    assert fit(CLASS_TABLE, selection.settings, response="burnt").model.reduction.columns == (
        "component_1",
        "component_2",
    )
    assert selection.explained.sum() == pytest.approx(1)


def test_tune_does_not_use_outer_test_rows():
    test_indices = open_dataset(AMOUNT_TABLE, Settings("tree"), response="size").split_folds()[0].test_indices
    corrupted_table = AMOUNT_TABLE.assign(
        size=AMOUNT_TABLE["size"].mask(AMOUNT_TABLE.index.isin(test_indices), AMOUNT_TABLE.noise)
    )
    original = tune(AMOUNT_TABLE, "tree", {"max_depth": [1, 5]}, response="size")
    corrupted = tune(corrupted_table, "tree", {"max_depth": [1, 5]}, response="size")
    pd.testing.assert_frame_equal(original.steps, corrupted.steps)
    assert original.settings.params == {"max_depth": 5}
    assert corrupted.scores.table.skill["chosen"] < 0 < original.scores.table.skill["chosen"]


def test_random_search_is_independent_of_thread_count():
    results = []
    for threads in (1, 3):
        with execution(threads=threads):
            results.append(
                tune(AMOUNT_TABLE, "knn", {"n_neighbors": randint(1, 90)}, trials=4, score="mae", response="size")
            )
    pd.testing.assert_frame_equal(results[0].steps, results[1].steps)
    assert len(results[0].steps) == 4
    assert results[0].steps.mae.is_monotonic_increasing


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (compare, {"models": ["tree", "tree"]}, "Two models"),
        (compare, {"models": ["forest"]}, "Did you mean 'random-forest'"),
        (compare, {"folds": 1}, "from 2 to 50"),
        (compare, {"above": 20}, "rows of the rarer class"),
        (compare, {"above": 10, "double_above": 10}, "must be an amount"),
        (tune, {"grid": {"max_depth": 3}}, "Give a list"),
        (tune, {"grid": {"max_depth": range(1, 2000)}}, "limit is 1,000"),
        (tune, {"score": "auc"}, "Unknown score"),
        (tune, {"model": LinearRegression()}, "needs a grid"),
        (select, {"level": 15}, "between 0 and 1"),
        (select, {"method": "pca", "level": 0.1}, "takes no level"),
        (select, {"method": "lda"}, "LDA separates classes"),
    ],
)
def test_workbench_rejects_invalid_options(function, options, message):
    with pytest.raises(InputError, match=message):
        function(AMOUNT_TABLE, response="size", **options)


def test_best_subset_rejects_too_many_columns():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 14))).add_prefix("c")
    with pytest.raises(InputError, match="up to 12 columns, and there are 13"):
        select(wide, response="c0", method="best-subset")


@pytest.mark.slow
def test_compare_on_stack_matches_evaluate(stack):
    comparison = compare(stack, ["spatial-logistic"])
    expected = evaluate(stack, "spatial-logistic", designs=["future_years"]).designs["future_years"]
    assert comparison.scores.scores["spatial-logistic"]["skill"] == expected["model"]["skill"]
    assert comparison.scores.scores["smoothed_history"]["skill"] == expected["smoothed_history"]["skill"]


def test_inner_folds_use_only_earlier_years(stack):
    [outer_fold] = open_dataset(stack, Settings("tree")).split_folds()
    inner_folds = outer_fold.train.split_folds(for_selection=True)
    assert outer_fold.test.years.tolist() == [8, 9]
    assert [(fold.train.observations.years.max(), fold.test.years.tolist()) for fold in inner_folds] == [
        (5, [6, 7]),
        (3, [4, 5]),
    ]


@pytest.mark.slow
def test_select_uses_spatial_blocks_for_single_year(tmp_path):
    stack = make_stack(tmp_path, draw_fires(years=range(2001, 2002)), years=(2001, 2001))
    selection = select(stack, "tree", folds=2, lag=0)
    assert selection.scores.design == "spatial_blocks"
    assert "tavg" in selection.settings.columns
    assert "cell_area" not in selection.settings.columns


@pytest.mark.slow
def test_choice_file_passes_settings_to_fit(project):
    fast_options = "--set", "model.target=large-fire", "--set", "features.lag=0"
    selected = run_cli_json("select", project, *fast_options, "--model", "tree", "--method", "forward")
    tuned = run_cli_json("tune", project, *fast_options, "--choice", selected["files"][0], "--grid", "max_depth=1,2")
    run_cli_json("fit", project, *fast_options, "--choice", tuned["files"][0])
    model = load_model(project.parent / "out/model.zip").model
    assert (model.settings.name, model.settings.params) == ("tree", tuned["choice"]["model.params"])
    assert list(model.columns) == selected["choice"]["model.columns"]


def test_backward_elimination_matches_statsmodels_on_uci_table(real_data):
    path = real_data / "other/forestfires.csv"
    table = pd.read_csv(path)
    columns = pd.get_dummies(table.drop(columns="area"), prefix_sep="=", drop_first=True, dtype=float)
    while (p_values := sm.OLS(table.area, sm.add_constant(columns)).fit().pvalues.iloc[1:]).max() > 0.15:
        columns = columns.drop(columns=p_values.idxmax())
    actual = select(path, "tree", response="area").coefficients.p_value.iloc[1:]
    assert actual.to_dict() == pytest.approx(p_values.to_dict(), rel=1e-9)
