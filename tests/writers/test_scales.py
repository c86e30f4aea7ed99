import math

import numpy as np
import pytest

from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.writers.palettes import DIVERGING
from wildfire_gis.writers.scales import RasterStatistics


def build_legends(quantity, bands, values):
    metadata = RasterMetadata(bands, quantity, "Title", "units")
    return RasterStatistics(metadata, values, values.min(), values.max()).build_legends()


@pytest.mark.parametrize("maximum", [1, 1.1, 500])
def test_ratio_legend_is_fixed_and_log_symmetric_about_one(maximum):
    (legend,) = build_legends("ratio", ("2012-07",), np.linspace(1, maximum, 4).reshape(1, 2, 2))
    breaks = [entry.upper_bound for entry in legend]
    assert breaks == [0.25, 0.5, 0.8, 1.25, 2, 4, math.inf]
    assert (legend[0].colour, legend[3].colour, legend[-1].colour) == DIVERGING[::2]
    assert (legend[0].label, legend[3].label) == ("Up to 0.25 times normal", "0.8 to 1.25")


@pytest.mark.parametrize("quantity", ["probability", "expected", "continuous"])
def test_dated_bands_share_one_legend(quantity):
    values = np.geomspace(0.0001, 0.5, 200).reshape(2, 10, 10)
    first, second = build_legends(quantity, ("2012-12", "2013-01"), values)
    assert first == second
    assert first[-2].upper_bound > values[0].max()
    first, second = build_legends(quantity, ("low", "high"), values)
    assert first != second
