"""The coefficient table of a logistic regression, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import yeojohnson
from statsmodels.base._penalized import PenalizedMixin
from statsmodels.base._penalties import L2
from statsmodels.stats.outliers_influence import variance_inflation_factor
from synthetic import run_cli

from wildfire_gis import fit, load_model

FEATURES = ["wind", "gust", "rain"]


class PenalizedLogit(PenalizedMixin, sm.Logit):
    pass


@pytest.fixture(scope="module")
def table():
    """Equally many rows of each outcome, so that balancing keeps all. Rows of one site share a random effect."""
    random = np.random.default_rng(0)
    site = random.integers(25, size=900)
    wind = 10 + 3 * random.normal(size=25)[site] + random.normal(size=900)
    frame = pd.DataFrame(
        {"wind": wind, "gust": wind + 2 * random.normal(size=900), "rain": random.lognormal(3, 1, 900)}
    )
    margin = 0.3 * wind - np.log(frame["rain"]) + random.normal(size=25)[site]
    frame = frame.assign(site=site, fire=(random.random(900) < expit(margin)).astype(int))
    return frame.groupby("fire").head(300)


def build_design(table, coefficients):
    """Rebuild the regressors from the published columns alone."""
    columns = {
        name: (yeojohnson(table[name], row["yeo_johnson_lambda"]) - row["mean"]) / row["scale"]
        for name, row in coefficients.iloc[1:].iterrows()
    }
    return sm.add_constant(pd.DataFrame(columns)).to_numpy()


@pytest.mark.parametrize("balance", [True, False])
@pytest.mark.parametrize("scale", [True, False])
def test_unpenalized_table_matches_statsmodels(table, balance, scale):
    params = {"C": 1e9, "balance": balance, "scale": scale}
    actual = fit(table, "spatial-logistic", response="fire", group="site", params=params).coefficients
    assert actual.index.tolist() == ["(intercept)", *FEATURES]
    assert (actual.loc["rain", "yeo_johnson_lambda"] != 1) == scale
    design = build_design(table, actual)
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": table["site"].to_numpy()}}
    expected = sm.Logit(table["fire"].to_numpy(), design).fit(disp=0, use_t=True, **clusters)
    np.testing.assert_allclose(actual["coefficient"], expected.params, rtol=2e-3, atol=2e-4)
    np.testing.assert_allclose(actual["std_error"], expected.bse, rtol=2e-3)
    np.testing.assert_allclose(actual["odds_ratio"], np.exp(expected.params), rtol=2e-3)
    np.testing.assert_allclose(actual[["ci_low", "ci_high"]], np.exp(expected.conf_int()), rtol=5e-3)
    expected_vif = [variance_inflation_factor(design, column) for column in (1, 2, 3)]
    np.testing.assert_allclose(actual["vif"].iloc[1:], expected_vif, rtol=1e-5)
    assert actual.attrs["rows"] == 600
    assert actual.attrs["clusters"] == 25


@pytest.mark.parametrize("inverse_penalty", [1, 0.01])
def test_penalized_table_matches_statsmodels(table, inverse_penalty):
    actual = fit(table, "spatial-logistic", response="fire", group="site", params={"C": inverse_penalty}).coefficients
    penalty = L2(weights=np.array([0.0, 1, 1, 1]))
    regression = PenalizedLogit(
        table["fire"].to_numpy(), build_design(table, actual), penal=penalty, pen_weight=0.5 / inverse_penalty
    )
    expected = regression.fit(
        method="newton", disp=0, cov_type="cluster", cov_kwds={"groups": table["site"].to_numpy()}
    )
    np.testing.assert_allclose(actual["coefficient"], expected.params, rtol=2e-3, atol=2e-4)
    np.testing.assert_allclose(actual["std_error"], expected.bse, rtol=2e-3)


def test_table_reproduces_model_scores(table, tmp_path):
    unbalanced = table.drop(table.query("fire == 1").index[:200])
    fit(unbalanced, "spatial-logistic", response="fire", columns=FEATURES).save(tmp_path / "model.zip")
    model = load_model(tmp_path / "model.zip")
    scores = expit(build_design(table, model.coefficients) @ model.coefficients["coefficient"].to_numpy())
    np.testing.assert_allclose(scores, model.model.predict_uncalibrated(table[FEATURES].to_numpy()), rtol=1e-6)
    assert model.coefficients.attrs["rows"] == 200


def test_fit_writes_and_retires_coefficients_of_table(table, tmp_path):
    table.assign(aspect=["north", "south"] * 300).to_csv(tmp_path / "plots.csv", index=False)
    arguments = ["fit", tmp_path / "plots.csv", "--response", "fire", "--group", "site", "--output", tmp_path / "out"]
    printed = run_cli(*arguments, "--model", "spatial-logistic").stdout
    assert "over 25 groups" in printed
    assert "2 of 5 features have a variance inflation factor (vif) above 10; the largest is infinite" in printed
    written = pd.read_csv(tmp_path / "out/coefficients.csv", index_col="feature")
    assert written.loc["aspect=north", "class_name"] == "north"
    assert written.loc["wind", "vif"] < 10
    assert run_cli(*arguments, "--model", "tree").exit_code == 0
    assert not (tmp_path / "out/coefficients.csv").exists()
    assert load_model(tmp_path / "out/model.zip").coefficients is None
