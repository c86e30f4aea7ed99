"""Synthetic weather for 2000-2013 with a known effect on the fires of the synthetic landscape."""

import numpy as np
import pandas as pd
import xarray as xr
from synthetic import GRID, compute_true_rate, draw_fires

LOG_RATE_PER_DEGREE = 0.5
MONTHS = pd.date_range("2000-01", "2013-12", freq="MS")
FIRE_YEARS = range(2001, 2014)


def draw_anomalies(seed=0):
    """Return [month, half of the grid]: a standard normal series with a lag-one correlation of 0.7."""
    anomalies = np.random.default_rng(seed).normal(size=(len(MONTHS), 2))
    for index in range(1, len(MONTHS)):
        anomalies[index] = 0.7 * anomalies[index - 1] + np.sqrt(1 - 0.7**2) * anomalies[index]
    return anomalies


def expand_to_grid(anomalies):
    return np.broadcast_to(anomalies.repeat(GRID.width // 2, axis=1)[:, None], (len(anomalies), *GRID.shape))


def build_temperature(anomalies):
    x, y = GRID.centres(np.arange(GRID.height), np.arange(GRID.width))
    season = 20 - 10 * np.cos((MONTHS.month.to_numpy()[: len(anomalies)] - 1) * np.pi / 6)
    return xr.DataArray(
        (season[:, None, None] + expand_to_grid(anomalies)).astype("float32"),
        dims=("time", "lat", "lon"),
        coords={
            "time": MONTHS[: len(anomalies)],
            "lat": ("lat", y, {"units": "degrees_north"}),
            "lon": ("lon", x, {"units": "degrees_east"}),
        },
        name="tmax",
        attrs={"units": "degC"},
    )


def compute_dated_rate(anomalies):
    """Return the expected fires as [year, month, row, col] for FIRE_YEARS."""
    effect = np.exp(LOG_RATE_PER_DEGREE * expand_to_grid(anomalies[12:]))
    return compute_true_rate() * effect.reshape(len(FIRE_YEARS), 12, *GRID.shape)


def draw_dated_fires(anomalies):
    return draw_fires(compute_dated_rate(anomalies), years=FIRE_YEARS)
