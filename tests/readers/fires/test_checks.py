"""The checks of axis order and unknown causes, which depend on the region."""

import numpy as np
import pytest
from fire_cases import align_in_bounds, make_table

from wildfire_gis import read_fires
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.checks import check_axis_order, check_unknown_causes
from wildfire_gis.readers.fires.load import load_fires


def test_unknown_cause_fraction_is_that_of_region():
    table = make_table(200, cause=["Unknown"] * 7 + ["Arson"] * 193)
    west_limit = table.lon[19]
    for fires in (load_fires(table, cause="human"), load_fires(read_fires(table, cause="human").to_crs(4269))):
        assert check_unknown_causes(fires) == 0.035
        assert check_unknown_causes(fires, lambda records: records.x.to_numpy() > west_limit) == 0
        with pytest.raises(InputError, match="35% of the fires in the region"):
            check_unknown_causes(fires, lambda records: records.x.to_numpy() <= west_limit + 1e-6)


@pytest.mark.parametrize("bounds", [(36, 37, 40, 40), (7, 37, 18, 46)])
def test_plausible_swap_is_detected_against_region(bounds):
    west, south, east, north = bounds
    rng = np.random.default_rng(0)
    table = make_table(500, lon=rng.uniform(west, east, 500), lat=rng.uniform(south, north, 500))

    def in_region(records):
        return (records.x.between(west, east) & records.y.between(south, north)).to_numpy()

    check_axis_order(load_fires(table), in_region)
    swapped = table.assign(lon=table.lat, lat=table.lon)
    with pytest.raises(InputError, match=r'swapped.* x = "lat", y = "lon"'):
        check_axis_order(load_fires(swapped), in_region)
    check_axis_order(load_fires(swapped, columns={"x": "lat", "y": "lon"}), in_region)


def test_align_refuses_swapped_coordinates_and_advice_works(tmp_path):
    bounds = (7, 37, 18, 46)
    path = tmp_path / "fires.csv"
    make_table(30, lon=np.linspace(38, 45, 30), lat=np.linspace(8, 17, 30)).to_csv(path, index=False)
    for fires in (path, read_fires(path)):
        with pytest.raises(InputError, match=r'fires\.csv: x and y look swapped\. 0% .* 100% .* x = "lat", y = "lon"'):
            align_in_bounds(fires, bounds, tmp_path)
    stack = align_in_bounds(read_fires(path, columns={"x": "lat", "y": "lon"}), bounds, tmp_path)
    assert stack.ledger.kept == 30


def test_align_skips_axis_check_if_both_columns_were_named(tmp_path):
    table = make_table(40, lon=[17.5] + [40.5] * 39, lat=[17.5] + [10.5] * 39)
    fires = read_fires(table, columns={"x": "lon", "y": "lat"})
    assert align_in_bounds(fires, (7, 15, 18, 46), tmp_path).ledger.kept == 1


def test_align_checks_unknown_causes_within_region(tmp_path):
    table = make_table(200, lon=[-120.5] * 20 + [-110.5] * 180, cause=["Unknown"] * 7 + ["Arson"] * 193)
    west = (-121, 38, -120, 39)
    east = (-111, 38, -110, 39)
    fires = read_fires(table, cause="human")  # 3.5% of the whole table is below the limit
    assert align_in_bounds(fires, east, tmp_path).ledger.kept == 180
    with pytest.raises(InputError, match=r"35% of the fires in the region .* fires\.unknown_cause"):
        align_in_bounds(fires, west, tmp_path)
    for unknown_cause, expected_count in (("include", 20), ("exclude", 13)):
        stack = align_in_bounds(read_fires(table, cause="human", unknown_cause=unknown_cause), west, tmp_path)
        assert stack.ledger.kept == expected_count
        assert "35% of the fires in the region" in stack.describe_fires()
