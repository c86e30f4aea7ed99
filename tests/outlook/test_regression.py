import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from wildfire_gis.outlook.regression import GroupedRegression

ROW_COUNT = 6000


def build_regression(slopes):
    random = np.random.default_rng(0)
    design = np.vstack([np.ones(ROW_COUNT), random.normal(size=(len(slopes), ROW_COUNT))]).astype("float32")
    y = 1.0 * (random.random(ROW_COUNT) < expit(np.r_[-1, slopes] @ design))
    groups = [slice(start, start + 1000) for start in range(0, ROW_COUNT, 1000)]
    return GroupedRegression(design, np.zeros(ROW_COUNT), y, random.uniform(0.5, 2, ROW_COUNT), groups)


def fit_reference(regression, penalty, rows=slice(None)):
    estimator = LogisticRegression(alpha=penalty, solver="newton-cholesky")
    return estimator.fit(regression.design[1:, rows].T.astype(float), regression.y[rows], regression.weight[rows])


def test_coefficients_and_held_out_scores_match_scikit_learn():
    regression = build_regression([0.3, -0.2, 0.1])
    fit = regression.fit(np.zeros(1), np.zeros(1))
    reference = fit_reference(regression, fit.penalties[1])
    np.testing.assert_allclose(fit.coefficients, np.r_[reference.intercept_, reference.coef_[0]], atol=1e-3)
    refit = fit_reference(regression, fit.penalties[1], slice(1000, None))
    expected = refit.decision_function(regression.design[1:, :1000].T)
    np.testing.assert_allclose(fit.held_out_log_odds[:1000], expected, atol=0.03)


def test_noise_is_penalized_away():
    fit = build_regression(np.zeros(30)).fit(np.zeros(1), np.zeros(1))
    unpenalized_standard_error = 1 / np.sqrt(ROW_COUNT * 0.2)
    assert fit.coefficients[1:].std() < unpenalized_standard_error / 3
