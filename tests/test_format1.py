"""What release 0.1.0 stored must open in every later release, with the same predictions.

The files in format1/ were made by that release from the demo's synthetic landscape. Never make them again.
"""

from pathlib import Path

import numpy as np
import pytest

from wildfire_gis import Stack, fit, lag_table, load_model, predict
from wildfire_gis.project.loading import Project

FIXTURE_DIRECTORY = Path(__file__).parent / "format1"
MODELS = ["model", "spatial-logistic", "extra-trees", "knn", "network", "large-fire", "burned-area"]


@pytest.mark.parametrize("name", MODELS)
def test_stored_model_predicts_same_maps(name):
    maps = predict(FIXTURE_DIRECTORY / f"{name}.zip", FIXTURE_DIRECTORY / "aligned")
    with np.load(FIXTURE_DIRECTORY / f"{name}.npz") as expected:
        assert set(expected) <= set(maps.paths)
        for map_name in expected:
            np.testing.assert_allclose(maps.read(map_name), expected[map_name], rtol=2e-3, err_msg=map_name)


def test_stored_table_model_predicts_same_values():
    table = lag_table(FIXTURE_DIRECTORY / "aligned", lag=0)
    with np.load(FIXTURE_DIRECTORY / "table.npz") as expected:
        np.testing.assert_allclose(
            predict(load_model(FIXTURE_DIRECTORY / "table.zip"), table).iloc[:, -1], expected["p"], rtol=1e-4
        )


def test_stored_stack_opens_and_fits():
    stack = Stack.open(FIXTURE_DIRECTORY / "aligned")
    assert (stack.grid.shape, list(stack.layers)) == ((8, 10), ["landcover", "tavg", "prec"])
    assert stack.ledger.kept == len(stack.fires) == 4356
    assert predict(fit(stack), stack).read("expected_fires").sum() == pytest.approx(4356 / 12, rel=0.02)


def test_stored_project_file_opens():
    assert list(Project.load(FIXTURE_DIRECTORY / "project.toml").settings.layers) == ["landcover", "tavg", "prec"]
