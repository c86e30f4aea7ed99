import numpy as np
import pyproj
import pytest

from wildfire_gis.geodesy import (
    WGS84,
    configure_proj_network,
    convert_to_ecef,
    get_metres_per_unit,
    parse_crs,
    transform_points,
)

GEOCENTRIC = pyproj.Transformer.from_crs(4326, 4978, always_xy=True)


def test_transform_points_restores_proj_network_setting():
    pyproj.network.set_network_enabled(True)
    try:
        # Both CRSs have the same datum, so PROJ cannot request a datum grid.
        transform_points(WGS84, parse_crs(32733), np.array([15.0]), np.array([-20.0]))
        assert pyproj.network.is_network_enabled()
        with configure_proj_network():
            assert not pyproj.network.is_network_enabled()
    finally:
        pyproj.network.set_network_enabled(None)


def test_convert_to_ecef_matches_proj():
    longitude, latitude = np.meshgrid(np.linspace(-180, 180, 9), np.linspace(-90, 90, 7))
    expected_metres = np.stack(GEOCENTRIC.transform(longitude, latitude, np.zeros_like(longitude)), axis=-1)
    np.testing.assert_allclose(convert_to_ecef(longitude, latitude, WGS84) * 1000, expected_metres, rtol=0, atol=1e-6)


def test_convert_to_ecef_continues_beyond_pole():
    expected_metres = GEOCENTRIC.transform(-170, 88, 0)
    np.testing.assert_allclose(convert_to_ecef(np.array(10), np.array(92), WGS84) * 1000, expected_metres)


@pytest.mark.parametrize(("crs", "expected"), [(4326, 111_195), (5070, 1), (2229, 1200 / 3937)])
def test_get_metres_per_unit_handles_degrees_metres_and_feet(crs, expected):
    assert get_metres_per_unit(parse_crs(crs)) == pytest.approx(expected)
