"""Colour ramps and class breaks."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildfire_gis.writers import palettes


def compute_luminance(colour):
    channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return channels**2.2 @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("ramp", [palettes.FIRE, palettes.BLUES, palettes.GREENS, palettes.VIRIDIS[::-1]])
def test_ramp_luminance_decreases_monotonically(ramp):
    assert all(np.diff([compute_luminance(colour) for colour in palettes.interpolate_colours(ramp, 9)]) < 0)


@given(st.floats(-12, 6), st.floats(0.001, 9))
def test_skewed_breaks_increase_and_separate_maximum(min_exponent, decades):
    values = np.logspace(min_exponent, min_exponent + decades, 200)
    breaks = palettes.compute_skewed_breaks(values)
    assert 3 <= len(breaks) <= palettes.MAX_BREAKS
    assert all(low < high for low, high in pairwise(breaks))
    assert values.max() / 3.4 < breaks[-1] < values.max()
