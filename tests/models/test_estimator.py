import json
import warnings
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import wildfire_gis as wg
from wildfire_gis.models.estimator import Estimator

TABLE = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["rain", "wind"]).eval("size = 1 + 3 * wind")


def test_column_transformer_selects_table_columns_by_name_after_reloading(tmp_path):
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["wind"])), LinearRegression())
    wg.fit(TABLE, pipeline, response="size").save(tmp_path / "model.zip")
    with ZipFile(tmp_path / "model.zip") as archive:
        trusted = json.loads(archive.read("manifest.json"))["needs_trust"]
    predicted = wg.load_model(tmp_path / "model.zip", trusted=trusted).predict(TABLE[["wind", "rain"]])
    np.testing.assert_allclose(predicted, TABLE["size"], rtol=1e-5)


def test_column_transformer_selects_map_features_by_name(stack):
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["tavg_L0"])), LogisticRegression())
    maps = wg.predict(wg.fit(stack, pipeline, history=False, lag=1), stack, applicability=False)
    order = np.argsort(stack.read("tavg"), axis=None)
    probability = maps.read().ravel()[order]
    assert np.diff(probability).min() > -1e-6
    assert probability[-1] > 5 * probability[0]


def test_estimator_of_format_1_still_receives_an_array(tmp_path):
    model = wg.fit(TABLE, LinearRegression(), response="size")
    fitted_to_array = LinearRegression().fit(TABLE[["rain", "wind"]].to_numpy(), TABLE["size"])
    replace(model, model=replace(model.model, predictor=Estimator(fitted_to_array))).save(tmp_path / "new.zip")
    with ZipFile(tmp_path / "new.zip") as source, ZipFile(tmp_path / "old.zip", "w") as destination:
        manifest = json.loads(source.read("manifest.json")) | {"format": 1}
        del manifest["model"]["fields"]["model"]["fields"]["predictor"]["fields"]["columns"]
        for name in source.namelist():
            destination.writestr(name, json.dumps(manifest) if name == "manifest.json" else source.read(name))
    with warnings.catch_warnings(action="error"):
        predicted = wg.load_model(tmp_path / "old.zip", trusted=manifest["needs_trust"]).predict(TABLE)
    np.testing.assert_allclose(predicted, TABLE["size"], rtol=1e-5)


def test_array_indexing_gets_an_error_whose_fix_works():
    pipeline = make_pipeline(FunctionTransformer(lambda values: values[:, 1:]), LinearRegression())
    with pytest.raises(wg.InputError, match=r"columns rain, wind.*FunctionTransformer\(np.asarray\)"):
        wg.fit(TABLE, pipeline, response="size")
    model = wg.fit(TABLE, make_pipeline(FunctionTransformer(np.asarray), pipeline), response="size")
    np.testing.assert_allclose(model.predict(TABLE), TABLE["size"], rtol=1e-5)
