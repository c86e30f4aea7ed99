"""Calibration against known curves."""

import numpy as np
import pytest
from scipy.special import expit

from wildfire_gis.models.calibration import Calibration, solve_intercept_shift

TEST_LOG_ODDS = np.linspace(-1.5, 1.5, 7)


@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (0.5, -1), (2, -1)])
def test_calibration_recovers_logistic_curve(slope, intercept):
    rng = np.random.default_rng(0)
    log_odds = rng.uniform(-3, 3, 40_000)
    y = rng.binomial(1, expit(slope * log_odds + intercept)).astype(float)
    calibration = Calibration.fit(expit(log_odds), y, np.ones(len(y)))
    np.testing.assert_allclose(calibration(expit(TEST_LOG_ODDS)), expit(slope * TEST_LOG_ODDS + intercept), atol=0.025)


def test_calibration_recovers_exponential_totals():
    rng = np.random.default_rng(0)
    log_odds = rng.uniform(-3, 3, 40_000)
    y = rng.poisson(np.exp(0.7 * log_odds - 1)).astype(float)
    calibration = Calibration.fit(expit(log_odds), y, np.ones(len(y)), "totals")
    np.testing.assert_allclose(calibration(expit(TEST_LOG_ODDS)), np.exp(0.7 * TEST_LOG_ODDS - 1), rtol=0.1)


def test_intercept_shift_matches_closed_form():
    shift = solve_intercept_shift(np.full(2, 0.5), np.array([1.0, 3.0]), 3)
    assert shift == pytest.approx(np.log(3), abs=1e-5)
