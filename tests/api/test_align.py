"""The Stack: its region, its fires and its directory."""

import json
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from synthetic import GRID, draw_fires, generate_temperature, make_stack, write_layers, write_on_grid, write_raster

from wildfire_gis import Grid, InputError, Stack, align
from wildfire_gis.alignment.exposure import compute_observed_fractions
from wildfire_gis.alignment.region import compute_region_fractions
from wildfire_gis.geotiff import read_tile


def make_fires(*records):
    return pd.DataFrame(records, columns=["LONGITUDE", "LATITUDE", "DISCOVERY_DATE"])


def make_polygons(*shapes):
    return gpd.GeoDataFrame(geometry=list(shapes), crs=4326)


def test_every_fire_is_accounted_for_and_raster_adds_up(tmp_path):
    layers, climate = write_layers(tmp_path), generate_temperature()
    climate[6, 0, 1] = np.nan
    layers["tavg"] = write_on_grid(tmp_path / "tavg.tif", climate)
    fires = make_fires(
        *[(-119.95, 38.95, "2001-07-04")] * 300,
        (-117.92, 38.95, "2002-01-31"),  # outside the polygon, in a cell that touches it
        (-119.85, 38.95, "2001-07-04"),
        (-116.5, 38.95, "2001-07-04"),
        (-100, 38.95, "2001-07-04"),
        (-119.95, 38.95, "2003-01-01"),
        (np.nan, 38.95, "2001-07-04"),
    )
    region = make_polygons(shapely.box(-120, 36, -117.975, 39))
    stack = align(layers, grid=GRID, region=region, fires=fires, years=(2001, 2002))
    assert stack.ledger.filtered == {
        "outside the years": 1,
        "outside the grid": 1,
        "outside the region": 1,
        "in a cell where a layer has no data": 1,
    }
    assert (stack.ledger.read, stack.ledger.kept, sum(stack.ledger.invalid.values())) == (306, 301, 1)
    counts = read_tile(stack.directory / "fires.tif")
    assert (counts[6, 0, 0], counts[0, 0, 20], np.nansum(counts)) == (300, 1, 301)
    np.testing.assert_allclose(stack.region[0, [0, 1, 19, 20, 21]], [1, 0, 1, 0.25, 0], atol=1e-6)


def test_overlapping_polygons_count_once(tmp_path):
    region = make_polygons(shapely.box(-120, 38.9, -119.95, 39), shapely.box(-120, 38.9, -119.94, 39))
    assert align(write_layers(tmp_path), grid=GRID, region=region).region.sum() == pytest.approx(0.6)


def test_layer_can_be_region(tmp_path):
    climate = generate_temperature()
    climate[:, :, 10:] = np.nan
    layers = {**write_layers(tmp_path), "tavg": write_on_grid(tmp_path / "part.tif", climate)}
    stack = align(layers, grid=GRID, region="tavg", fires=draw_fires())
    assert stack.region.sum() == 300
    assert set(stack.ledger.filtered) == {"outside the region"}


def test_partly_observed_months_count_in_part():
    observed = compute_observed_fractions((date(2003, 12, 22), date(2004, 2, 29)), monthly=True)
    np.testing.assert_allclose(observed, [[0] * 11 + [10 / 31], [1, 1] + [0] * 10])


@pytest.mark.parametrize(
    ("box", "saved_in", "grid", "fraction"),
    [
        ((172, 52, 200, 65), 3338, Grid.from_bounds((-180, -90, 180, 90), crs=4326, resolution=1), 28 * 13 / 64800),
        ((-170, -56, -30, 75), 4326, Grid.from_bounds((3e5, 4e6, 4e5, 4.1e6), crs=32611, resolution=1e4), 1),
        ((-180, -80, 180, 80), 3857, GRID, 1),
    ],
)
def test_regions_across_date_line_or_far_past_grid(box, saved_in, grid, fraction):
    region = make_polygons(shapely.box(*box).segmentize(0.5)).to_crs(saved_in)
    assert compute_region_fractions(region, grid).mean() == pytest.approx(fraction, rel=1e-3)


def test_unchanged_layers_are_reused_and_changed_ones_are_not(tmp_path):
    layers, output = write_layers(tmp_path), tmp_path / "aligned"
    first = align(layers, grid=GRID, region="bounds", output=output)
    before, written = first.read("tavg"), first.get_layer_path("cover").stat().st_mtime_ns
    write_on_grid(layers["tavg"], generate_temperature() + 1)
    second = align(layers, grid=GRID, region="bounds", output=output)
    assert second.get_layer_path("cover").stat().st_mtime_ns == written
    np.testing.assert_allclose(second.read("tavg"), before + 1, atol=1e-5)


def test_removed_layer_leaves_directory_and_users_files_stay(tmp_path):
    layers, output = write_layers(tmp_path), tmp_path / "aligned"
    align(layers, grid=GRID, region="bounds", output=output)
    (output / "layers" / "mine.tif").write_text("mine")
    align({"tavg": layers["tavg"]}, grid=GRID, region="bounds", output=output)
    assert sorted(file.name for file in (output / "layers").iterdir()) == ["mine.tif", "tavg.qml", "tavg.tif"]


def test_input_is_never_overwritten(tmp_path):
    source = write_on_grid(tmp_path / "layers" / "tavg.tif", generate_temperature())
    with pytest.raises(InputError, match="is an input"):
        align({"tavg": source}, grid=GRID, region="bounds", output=tmp_path)


def test_directory_of_mixed_runs_is_rejected(tmp_path):
    first, second = make_stack(tmp_path / "a"), make_stack(tmp_path / "b", years=(2001, 2005))
    (second.directory / "fires.tif").replace(first.directory / "fires.tif")
    with pytest.raises(InputError, match="does not belong"):
        Stack.open(first.directory)


def test_newer_directory_is_rejected(tmp_path):
    manifest = make_stack(tmp_path).directory / "stack.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 3}))
    with pytest.raises(InputError, match="newer wildfire-gis"):
        Stack.open(manifest.parent)


@pytest.mark.parametrize("names", [["month"], ["Fires"], ["a/b"], ["tavg", "TAVG"], ["cover", "cover_42"], []])
def test_names_that_would_collide_are_rejected(tmp_path, names):
    path = write_raster(tmp_path / "any.tif", np.ones((2, 2), "float32"))
    with pytest.raises(InputError, match="layer"):
        align(dict.fromkeys(names, path), grid=GRID, region="bounds")
