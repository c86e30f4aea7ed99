from pathlib import Path

import pandas as pd
import pytest
from synthetic import GRID

import wildfire_gis as wg
from wildfire_gis.display import render_html

MARKUP = "<i>x</i>"
SCORES = {MARKUP: {"skill": {"value": 0.2, "low": 0.1, "high": 0.3}}}
LEADERBOARD = wg.Leaderboard("groups", 2, SCORES, {})
TABLE = pd.DataFrame({MARKUP: [1.5, 9.5] * 30, "size": [2.0, 20.0] * 30})


def test_every_text_is_escaped():
    table = pd.DataFrame({MARKUP: [MARKUP]}, index=[MARKUP])
    html = render_html(MARKUP, {MARKUP: MARKUP, "Missing": None}, tables=[table], notes=[MARKUP])
    assert html.count("&lt;i&gt;x&lt;/i&gt;") == 7
    assert "Missing" not in html


@pytest.mark.parametrize(
    "create_result",
    [
        lambda: LEADERBOARD,
        lambda: wg.Comparison(LEADERBOARD, {}, {}, {MARKUP: 1.0}, {MARKUP: MARKUP}),
        lambda: wg.SelectionResult(wg.Settings(), TABLE[:2], LEADERBOARD),
        lambda: wg.Evaluation({"future_years": SCORES}, {"spatial_blocks": MARKUP}, {"curve": [0.5] * 1000}),
        lambda: wg.ConversionResult(Path("out.tif"), GRID, "mean", MARKUP, (MARKUP,) * 365),
        lambda: wg.Ledger(3, {MARKUP: 1}),
        lambda: wg.StageResult([Path("model.zip")], MARKUP, {"curve": [0.5] * 1000}),
        lambda: wg.fit(TABLE, "tree", response="size"),
    ],
    ids=["Leaderboard", "Comparison", "SelectionResult", "Evaluation", "Conversion", "Ledger", "Stage", "TableModel"],
)
def test_result_displays_briefly_with_user_text_escaped(create_result):
    result = create_result()
    assert len(repr(result)) < 500
    assert "&lt;i&gt;x" in result._repr_html_()
    assert MARKUP not in result._repr_html_()
