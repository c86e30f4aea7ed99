"""The presentation of a selection."""

import numpy as np
import pandas as pd

from wildfire_gis import select


def test_p_value_table_is_labelled_as_separate_regression(tmp_path):
    wind, noise = np.random.default_rng(0).normal(size=(2, 60))
    result = select(pd.DataFrame({"wind": wind, "spread": wind + noise}), model="tree", response="spread")
    for text in (str(result), result._repr_html_(), result.to_json()["regression"]["note"]):
        assert "A separate least-squares regression (n = 60 rows)" in text
    result.save(tmp_path)
    written = pd.read_csv(tmp_path / "coefficients.csv")
    assert written["n"].tolist() == [60, 60]
    assert written["source"].str.startswith("separate regression").all()
