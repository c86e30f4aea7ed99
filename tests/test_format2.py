"""Results stored in format 2 must open in every later release, with the same predictions.

The files in format2/ were made from the synthetic landscape of the tests. Never regenerate them.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wildfire_gis import Evaluation, Stack, open_maps, predict, predict_outlook
from wildfire_gis.project.loading import Project

FIXTURE_DIRECTORY = Path(__file__).parent / "format2"
ALIGNED_DIRECTORY = FIXTURE_DIRECTORY / "aligned"


def assert_same_maps(maps, name):
    with np.load(FIXTURE_DIRECTORY / f"{name}.npz") as expected:
        assert "probability" in expected
        for map_name in expected:
            np.testing.assert_allclose(maps.read(map_name), expected[map_name], rtol=2e-3, err_msg=map_name)


@pytest.mark.parametrize("name", ["model", "spatial-logistic"])
def test_stored_model_predicts_same_maps(name):
    assert_same_maps(predict(FIXTURE_DIRECTORY / f"{name}.zip", ALIGNED_DIRECTORY), name)


def test_stored_model_issues_same_outlook():
    expected = open_maps(FIXTURE_DIRECTORY / "outlook")
    outlook = predict_outlook(FIXTURE_DIRECTORY / "model.zip", ALIGNED_DIRECTORY)
    assert list(outlook.notes) == ["2012-01", "2012-02"]
    for name in expected.paths:
        np.testing.assert_allclose(outlook.read(name), expected.read(name), rtol=2e-3, err_msg=name)
    pd.testing.assert_frame_equal(outlook.region_totals, expected.region_totals, rtol=2e-3, check_dtype=False)


def test_stored_model_uses_recent_fires():
    feed = FIXTURE_DIRECTORY / "recent_fires.csv"
    outlook = predict_outlook(FIXTURE_DIRECTORY / "model.zip", ALIGNED_DIRECTORY, period="2011-09", recent_fires=feed)
    assert_same_maps(outlook, "recent_fires")


def test_stored_stack_keeps_gap_and_weather():
    stack = Stack.open(ALIGNED_DIRECTORY)
    assert [(gap.first, gap.last) for gap in stack.gaps] == [("2004-01", "2004-12")]
    assert (list(stack.layers), list(stack.weather)) == (["cover", "tavg"], ["tmax"])


def test_stored_metrics_and_project_file_open():
    assert {scores["lead"] for scores in Evaluation.load(FIXTURE_DIRECTORY / "metrics.json").outlook["leads"]} == {
        0,
        1,
        2,
    }
    assert Project.load(FIXTURE_DIRECTORY / "project.toml").max_lead == 2
