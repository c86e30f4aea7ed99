import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from synthetic import run_cli, run_cli_json
from synthetic_tables import make_table

from wildfire_gis import InputError, fit, lag_table, predict, write_lag_table
from wildfire_gis.errors import DataWarning
from wildfire_gis.writers.tables import write_table

AMOUNT_TABLE = make_table().drop(columns="burnt")
CLASS_TABLE = make_table().drop(columns="size")


def join_messages(warnings):
    return "\n".join(str(warning.message) for warning in warnings)


def test_fit_one_hot_encodes_text_columns():
    model = fit(AMOUNT_TABLE, LinearRegression(), response="size")
    dummies = pd.get_dummies(AMOUNT_TABLE.drop(columns="size"))
    assert model.model.columns == ("heat", "noise", "hum", "fuel=forest", "fuel=grass", "fuel=shrub")
    expected = LinearRegression().fit(dummies, AMOUNT_TABLE["size"]).predict(dummies)
    np.testing.assert_allclose(model.predict(AMOUNT_TABLE), expected, atol=0.01)


def test_predict_matches_columns_by_name():
    model = fit(AMOUNT_TABLE, "tree", response="size", columns=["heat", "fuel=shrub"])
    pd.testing.assert_series_equal(
        model.predict(AMOUNT_TABLE[["fuel", "heat"]][::-1]), model.predict(AMOUNT_TABLE)[::-1]
    )
    with pytest.raises(InputError, match=r"no column 'heat'.*Did you mean 'Heat'"):
        model.predict(AMOUNT_TABLE.rename(columns={"heat": "Heat"}))


def test_predict_warns_about_blanks_and_unseen_levels():
    model = fit(AMOUNT_TABLE, "tree", response="size")
    new_rows = pd.DataFrame({"heat": [None, AMOUNT_TABLE.heat.median()], "noise": 0, "hum": 0, "fuel": "tundra"})
    with pytest.warns(DataWarning) as warnings:
        assert model.predict(new_rows).nunique() == 1
    messages = join_messages(warnings)
    assert "heat (1)" in messages
    assert "'tundra'" in messages


def test_fit_warns_about_excluded_columns_and_rows():
    extra = {"state": "CA", "name": [f"fire {n}" for n in range(600)], "day": pd.date_range("2001", periods=600)}
    with pytest.warns(DataWarning) as warnings:
        model = fit(
            AMOUNT_TABLE.assign(**extra, size=AMOUNT_TABLE["size"].mask(AMOUNT_TABLE.index < 7)),
            "tree",
            response="size",
        )
    assert len(model.model.columns) == 6
    for reason in ("'state', because it is constant", "like a name", "neither numbers nor text", "7 rows have no"):
        assert reason in join_messages(warnings)


def test_fit_accepts_any_binary_encoding():
    encodings = [CLASS_TABLE.burnt == 1, CLASS_TABLE.burnt.map({0: "no", 1: "Yes"}), CLASS_TABLE.burnt.astype("Int64")]
    expected = fit(CLASS_TABLE.assign(burnt=CLASS_TABLE.burnt + 5), "tree", response="burnt", above=5).predict(
        CLASS_TABLE
    )
    assert expected[CLASS_TABLE.burnt == 1].mean() > expected[CLASS_TABLE.burnt == 0].mean()
    for burnt in encodings:
        pd.testing.assert_series_equal(
            fit(CLASS_TABLE.assign(burnt=burnt), "tree", response="burnt").predict(CLASS_TABLE), expected
        )


def test_fit_stays_calibrated_when_subsampling():
    large_table = make_table(40_000).drop(columns="burnt")
    model = fit(large_table, "knn", response="size", above=17)
    assert len(model.model.predictor.y) == pytest.approx(12_000, rel=0.05)
    assert model.predict(large_table[:8000]).mean() == pytest.approx((large_table["size"][:8000] > 17).mean(), rel=0.15)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (AMOUNT_TABLE, {"response": "sise"}, "Did you mean 'size'"),
        (AMOUNT_TABLE, {"response": None}, "table with `response`"),
        (AMOUNT_TABLE, {"above": 1e6}, "all 600 rows have the same outcome for 'size > 1e"),
        (AMOUNT_TABLE, {"response": "fuel"}, "3 different texts"),
        (AMOUNT_TABLE, {"columns": ["heet"]}, "Did you mean 'heat'"),
        (AMOUNT_TABLE, {"columns": ["size"]}, "no predictor"),
        (AMOUNT_TABLE, {"columns": ["fuel=shurb"]}, "Did you mean 'fuel=shrub'"),
        (AMOUNT_TABLE, {"history": False}, "is for maps"),
        (AMOUNT_TABLE[:5], {}, "a model needs 10"),
        (AMOUNT_TABLE[["size"]].assign(one=1), {}, "'one', because it is constant"),
        (
            AMOUNT_TABLE.assign(heat=AMOUNT_TABLE.heat.astype(str).mask(AMOUNT_TABLE.index == 2, "1.2.3")),
            {},
            r"record 3 has '1\.2\.3'",
        ),
        (AMOUNT_TABLE.assign(heat=AMOUNT_TABLE.heat.mask(AMOUNT_TABLE.index == 0, np.inf)), {}, "record 1 has 'inf'"),
        (AMOUNT_TABLE.rename(columns={"hum": "heat"}), {}, "two columns named 'heat'"),
    ],
)
def test_fit_rejects_invalid_table(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, "tree", **{"response": "size", **options})


def test_fit_uses_outcome_columns_only_when_named(stack, tmp_path):
    path = tmp_path / "features.parquet"
    write_lag_table(stack, path, lag=1)
    for table in (path, lag_table(stack, lag=1)):
        columns = fit(table, "tree", response="fires", above=0).model.columns
        assert "tavg_L1" in columns
        assert "fires_L1" not in columns
    assert fit(path, "tree", response="fires", above=0, columns=["fires_L1"]).model.columns == ("fires_L1",)


def test_predict_rejects_stack_for_table_model(stack):
    with pytest.raises(InputError, match="makes no maps"):
        predict(fit(AMOUNT_TABLE, "tree", response="size"), stack)


def test_write_table_escapes_formulas(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@a", "Kern", "a\r=b"], "loss": [-1, 2, 3, 4]})
    write_table(frame, tmp_path / "table.csv")
    written = pd.read_csv(tmp_path / "table.csv").to_dict("list")
    assert written == {"'=name": ["'=1+1", "'@a", "Kern", "a\r=b"], "loss": [-1, 2, 3, 4]}


def test_fit_and_predict_commands_match_api(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = AMOUNT_TABLE.rename(columns={"heat": "$heat^$"})
    table.to_csv("fires.csv", index=False, sep=";", decimal=",")
    table.drop(columns="size").to_parquet("new.parquet")
    options = "--response", "size", "--above", 12, "--model", "tree", "--set", "model.params.max_depth=2"
    assert run_cli_json("fit", "fires.csv", *options, "--surface", "$heat^$", "hum")["fit"]["rows"] == 600
    assert (tmp_path / "fires-out/surface.png").read_bytes().startswith(b"\x89PNG")
    run_cli_json("predict", "new.parquet", "--model", "fires-out/model.zip")
    expected = fit(table, "tree", response="size", above=12, params={"max_depth": 2}).predict(table)
    pd.testing.assert_series_equal(pd.read_parquet("new-out/predictions.parquet").probability_size, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "add --response COLUMN"),
        (["predict", "--response", "size", "--output", "."], "is an input"),
        (["fit", "--response", "size", "--set", "grid.crs=4326"], "Unknown key for a table"),
        (["fit", "--response", "size", "--surface", "heat", "fuel"], "'fuel' is not one"),
        (["fit", "--response", "size", "--choice", "predictions.csv"], "A choice has only lines"),
        (["compare", "--response", "size", "--design", "future_years"], "is for maps"),
        (["tune", "--response", "size", "--grid", "max_depth"], "NAME=A,B"),
    ],
)
def test_table_commands_reject_invalid_arguments(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    AMOUNT_TABLE.to_csv("predictions.csv", index=False)
    result = run_cli(arguments[0], "predictions.csv", *arguments[1:])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert pd.read_csv("predictions.csv").shape == AMOUNT_TABLE.shape


def test_fit_ignores_row_numbers_and_level_case(tmp_path):
    table = AMOUNT_TABLE.sort_values("size", ignore_index=True)
    table.assign(fuel=table.fuel.mask(table.index % 3 == 0, table.fuel.str.upper() + ".")).to_csv(tmp_path / "t.csv")
    assert (
        fit(tmp_path / "t.csv", "tree", response="size").encoding.names
        == fit(table, "tree", response="size").encoding.names
    )


@pytest.mark.parametrize(
    ("column", "placeholder", "dtype"),
    [("heat", -9999, float), ("heat", -9999, str), ("heat", -9999.9, "float32"), ("burnt", -999, int)],
)
def test_placeholders_are_treated_as_blanks(column, placeholder, dtype):
    is_missing = CLASS_TABLE.index % 10 == 0
    blank_table = CLASS_TABLE.assign(**{column: CLASS_TABLE[column].mask(is_missing)})
    filled_table = blank_table.assign(**{column: blank_table[column].fillna(placeholder).astype(dtype)})
    with pytest.warns(DataWarning):
        expected = fit(blank_table, "tree", response="burnt").predict(blank_table)
    with pytest.warns(DataWarning) as warnings:
        actual = fit(filled_table, "tree", response="burnt").predict(filled_table)
    assert f"{column!r} has the missing-value placeholder {placeholder} in 60 rows" in join_messages(warnings)
    pd.testing.assert_series_equal(actual, expected)
