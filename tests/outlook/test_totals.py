import numpy as np
import pytest
from scipy.stats import nbinom

from wildfire_gis.outlook.totals import BlockCounts, Dispersion


def test_dispersion_recovers_negative_binomial():
    random = np.random.default_rng(0)
    mean = random.uniform(1, 200, 20_000)
    dispersion = Dispersion.fit([BlockCounts(100.0, mean, random.negative_binomial(4, 4 / (4 + mean)))])
    assert dispersion.quadratic[0] == pytest.approx(1 / 4, rel=0.05)
    reference = nbinom(4, 4 / (4 + 50))
    quantiles = dispersion.compute_quantiles([0.05, 0.5, 0.95], np.array(50.0), np.array(100.0))
    np.testing.assert_allclose(quantiles, reference.ppf([0.05, 0.5, 0.95]), atol=2)
    exceedance = dispersion.compute_exceedance(np.array(40.5), np.array(50.0), np.array(100.0))
    assert exceedance == pytest.approx(reference.sf(40), abs=0.01)
