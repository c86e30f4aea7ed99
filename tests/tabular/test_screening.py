"""Identifier columns, summary rows and class labels of plain tables."""

import numpy as np
import pandas as pd
import pytest
from synthetic_tables import make_table

from wildfire_gis import InputError, compare, fit
from wildfire_gis.errors import DataWarning

TABLE = make_table(300).drop(columns="burnt")
SORTED_TABLE = TABLE.sort_values("size", ignore_index=True)
ROW_NUMBERS = np.arange(len(TABLE))


def get_input_columns(table, **options):
    return {feature.column for feature in fit(table, "tree", response="size", **options).encoding.inputs}


def test_objectid_does_not_leak_sorted_response():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"OBJECTID": ROW_NUMBERS + 1, "noise": random.normal(size=300), "fire": ROW_NUMBERS // 150})
    with pytest.warns(DataWarning, match="'OBJECTID', because it is an identifier"):
        comparison = compare(table, ["boosted"], response="fire")
    assert comparison.table.loc["boosted", "skill"] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("name", "values", "is_shuffled"),
    [
        ("FOD_ID", 1000 + ROW_NUMBERS**2, True),
        ("plotId", [f"P{number // 3}" for number in ROW_NUMBERS], True),
        ("Record No", 7 * ROW_NUMBERS, True),
        ("numero", ROW_NUMBERS, True),
        ("restarted", ROW_NUMBERS % 150, False),
        ("batch", ROW_NUMBERS // 20, False),
        ("exported", 1.7e9 - 0.37 * ROW_NUMBERS, False),
    ],
)
def test_identifier_column_is_excluded_unless_named(name, values, is_shuffled):
    table = SORTED_TABLE.assign(**{name: values})
    table = table.sample(frac=1, random_state=0) if is_shuffled else table
    with pytest.warns(DataWarning, match=repr(name)):
        assert get_input_columns(table) == {"heat", "noise", "hum", "fuel"}
    assert get_input_columns(table, columns=["heat", name]) == {"heat", name}


def test_measurements_that_resemble_identifiers_are_kept():
    random = np.random.default_rng(0)
    table = TABLE.sort_values("heat").assign(
        fuel_model_id=random.integers(1, 14, 300),
        population=random.choice(10**6, 300, replace=False),
        year=2000 + ROW_NUMBERS // 30,
        month=ROW_NUMBERS % 12 + 1,
        humid=random.integers(0, 100, 300),
    )
    assert get_input_columns(table) == set(table) - {"size"}


@pytest.mark.parametrize(
    "labels", [{"fuel": "Total"}, {"fuel": "Grand total:"}, {"heat": "TOTAL"}, {"fuel": "Average"}, {}]
)
def test_summary_row_is_excluded_and_named(labels, tmp_path):
    summary_row = pd.DataFrame([{**TABLE.sum(numeric_only=True), **labels}])
    pd.concat([TABLE, summary_row]).to_csv(tmp_path / "table.csv", index=False)
    message = "summary rows, which are left out: record 301"
    with pytest.warns(DataWarning, match=message):
        model = fit(tmp_path / "table.csv", "tree", response="size")
    with pytest.warns(DataWarning, match=message):
        predicted = model.predict(tmp_path / "table.csv")
    np.testing.assert_allclose(predicted[:-1], fit(TABLE, "tree", response="size").predict(TABLE))
    assert np.isnan(predicted.iloc[-1])


@pytest.mark.filterwarnings("error::wildfire_gis.errors.DataWarning")
def test_total_as_category_is_kept():
    table = TABLE.assign(damage=np.tile(["partial loss", "total"], 150))
    assert fit(table, "tree", response="size").predict(table).notna().all()


@pytest.mark.parametrize(
    ("positive", "negative"), [("fire", "not fire"), ("burned", "unburned"), ("fire", "no_fire"), ("yes", "no")]
)
def test_positive_class_is_not_negation(positive, negative):
    table = TABLE.assign(size=np.where(TABLE["size"] > 13, positive, negative))
    assert fit(table, "tree", response="size").predict(table).mean() == pytest.approx(
        (TABLE["size"] > 13).mean(), abs=0.08
    )


def test_predictions_do_not_depend_on_column_name():
    table = make_table(300).drop(columns="size").assign(heat=lambda frame: -frame.heat)
    renamed = table.rename(columns={"heat": "history_rain"})
    expected = fit(table, response="burnt").predict(table)
    np.testing.assert_array_equal(fit(renamed, response="burnt").predict(renamed), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"fuel": TABLE.fuel + "land"}, "Use its values .forest, grass, shrub"), ({"heat": np.nan}, "blank in every row")],
)
def test_prediction_rejects_unusable_column(changes, message):
    with pytest.raises(InputError, match=message):
        fit(TABLE, "tree", response="size").predict(TABLE.assign(**changes))
