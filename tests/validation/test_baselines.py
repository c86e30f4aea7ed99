"""The kernel-density baseline against a direct sum over all pairs of cells."""

import numpy as np
import pytest
from synthetic import GRID

from wildfire_gis.features.history import list_bandwidths
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.targets import TARGETS
from wildfire_gis.validation.baselines import predict_kernel_density

YEAR_COUNT = 10


def compute_kernel_sums(values, sigma):
    """Sum [..., row, col] under a Gaussian with a peak of 1, truncated at 3 sigma along each axis."""
    kernels = []
    for length in GRID.shape:
        distances = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
        kernels.append(np.exp(-0.5 * (distances / sigma) ** 2) * (distances <= np.ceil(3 * sigma)))
    return kernels[0] @ values @ kernels[1]


def compute_expected_map(monthly_rates, sigma, wide_sigma):
    area = np.ones(GRID.shape)
    annual_rates = monthly_rates.sum(axis=0)
    local_rate = compute_kernel_sums(annual_rates, sigma) / compute_kernel_sums(area, sigma)
    wide_sums = compute_kernel_sums(monthly_rates, wide_sigma)
    wide_rate = wide_sums.sum(axis=0) / compute_kernel_sums(area, wide_sigma)
    regional_season = monthly_rates.sum(axis=(1, 2), keepdims=True) / monthly_rates.sum()
    prior_weight = 10 / YEAR_COUNT
    season = (wide_sums + prior_weight * regional_season) / (wide_sums.sum(axis=0) + prior_weight)
    return (0.82 * local_rate + 0.1 * wide_rate + 0.08 * annual_rates.mean()) * (0.92 * season + 0.08 / 12)


# A bandwidth under 4 cells is computed exactly. A wider one, such as the default, is approximated on a coarser lattice.
@pytest.mark.parametrize(("wide_sigma", "tolerance"), [(3.5, 1e-5), (list_bandwidths(GRID.cell_km)[1], 0.05)])
@pytest.mark.parametrize("sigma", [0.5, 1.4, 3])
def test_kernel_density_matches_direct_computation(stack, monkeypatch, sigma, wide_sigma, tolerance):
    monkeypatch.setattr("wildfire_gis.validation.baselines.list_bandwidths", lambda cell_km: [None, wide_sigma])
    events = stack.fires.drop_duplicates(["year", "month", "row", "col"])
    monthly_rates = np.zeros((12, *GRID.shape))
    np.add.at(monthly_rates, (events.month - 1, events.row, events.col), 1 / YEAR_COUNT)
    expected_map = compute_expected_map(monthly_rates, sigma, wide_sigma)

    observations = FireObservations.from_stack(stack)
    samples = TARGETS["occurrence"].sample(observations, 5000, 0)
    actual = predict_kernel_density(observations, TARGETS["occurrence"], sigma, samples)
    expected = expected_map.reshape(12, -1)[samples.period, samples.cell].clip(max=0.98)
    np.testing.assert_allclose(actual, expected, rtol=tolerance)
