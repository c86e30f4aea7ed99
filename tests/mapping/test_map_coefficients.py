"""The coefficient table of a map's logistic regression."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from synthetic import GRID, run_cli

from wildfire_gis import fit, load_model
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.mapping.training import Trainer


def test_errors_match_statsmodels_clustered_by_block(stack):
    params = {"C": 1e9, "balance": False, "scale": False}
    model = fit(stack, "spatial-logistic", lag=0, history=False, columns=["cover", "tavg"], params=params)
    trainer = Trainer.from_stack(stack, FireObservations.from_stack(stack), model.model.settings)
    outcomes, rows = trainer.sample_training_rows()
    assert (rows.weight == 1).all()
    cell_rows, cell_cols = np.divmod(outcomes.cell, GRID.width)
    blocks = cell_rows // 5 * 8 + cell_cols // 5
    regression = sm.Logit(rows.y, sm.add_constant(rows.values.astype(float)))
    expected = regression.fit(disp=0, cov_type="cluster", cov_kwds={"groups": blocks})
    np.testing.assert_allclose(model.coefficients["coefficient"], expected.params, rtol=2e-3)
    np.testing.assert_allclose(model.coefficients["std_error"], expected.bse, rtol=2e-3)
    labels = [stack.layers["cover"].classes[code][0] for code in (52, 71)]
    assert model.coefficients["class_name"].tolist() == ["", *labels, ""]


def test_fit_writes_and_retires_coefficients(project):
    output = project.parent / "out"
    printed = run_cli("fit", project, "--model", "spatial-logistic", "--set", "features.lag=2").stdout
    assert "over 48 spatial blocks of 5 x 5 cells" in printed
    assert "variance inflation factor (vif) above 10" in printed
    written = pd.read_csv(output / "coefficients.csv", index_col="feature")
    assert written.columns[:6].tolist() == ["coefficient", "std_error", "odds_ratio", "ci_low", "ci_high", "vif"]
    assert written.loc["tavg_L1", "vif"] > 100
    np.testing.assert_allclose(written["coefficient"], load_model(output / "model.zip").coefficients["coefficient"])
    assert run_cli("fit", project, "--model", "tree", "--set", "features.lag=0").exit_code == 0
    assert not (output / "coefficients.csv").exists()
