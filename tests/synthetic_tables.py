"""A synthetic table with a known data-generating process."""

import numpy as np
import pandas as pd
from scipy.special import expit

from wildfire_gis.features.rows import Rows


def compute_true_probability(frame):
    return expit(-1.5 + 1.5 * frame.heat + 1.5 * (frame.fuel == "shrub"))


def make_table(rows=600, seed=0):
    """Return a table in which `size` and `burnt` depend on `heat` and `fuel`, and not on `noise` or `hum`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["heat", "noise", "hum"])
    frame["fuel"] = random.choice(["forest", "grass", "shrub"], rows)
    size = 10 + 3 * frame.heat + 4 * (frame.fuel == "shrub") + random.normal(size=rows)
    return frame.assign(size=size, burnt=1 * (random.random(rows) < compute_true_probability(frame)))


def make_rows(task, rows=600, seed=0):
    frame = make_table(rows, seed)
    values = np.c_[frame[["heat", "noise", "hum"]], frame.fuel == "shrub"].astype("float32")
    sizes = np.random.default_rng(seed).lognormal(3, 1, rows)
    y = {"classes": frame.burnt, "amounts": frame["size"], "totals": frame.burnt * sizes}[task].to_numpy(float)
    return Rows(("heat", "noise", "hum", "shrub"), values, y, np.ones(rows), np.arange(rows))
