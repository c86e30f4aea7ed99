"""QGIS styles and their legends, read as XML. The tests in qgis_scripts/ open them in QGIS."""

from xml.etree import ElementTree

import numpy as np
import pytest
from synthetic import GRID

from wildfire_gis import Grid
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.writers.scales import RasterStatistics
from wildfire_gis.writers.styles import write_style

QUANTITIES = ["probability", "expected", "uncertainty", "change", "share", "count", "region", "continuous"]


def write_styled_raster(directory, values, quantity, bands=("Year",), grid=GRID, **metadata):
    path = directory / "map.tif"
    values = np.broadcast_to(values, (len(bands), *grid.shape))
    write_geotiff(path, grid, RasterMetadata(bands, quantity, "A map", **metadata), values)
    write_style(path)
    return ElementTree.parse(path.with_suffix(".qml")).find("pipe/rasterrenderer")


def read_legend(renderer):
    return {item.get("label"): float(item.get("value")) for item in renderer.iter("item")}


def test_legend_includes_single_extreme_cell(tmp_path):
    grid = Grid.from_bounds((0, 0, 1100, 1000), crs="EPSG:5070", resolution=1)
    values = np.full(grid.shape, 0.001)
    values[517, 333] = 0.6
    assert list(read_legend(write_styled_raster(tmp_path, values, "probability", grid=grid)))[-1] == "Over 50%"


def test_style_shows_peak_month_with_shared_legend(tmp_path):
    season = np.geomspace(0.0001, 0.15, 12)[[0, 1, 2, 4, 6, 8, 10, 11, 9, 7, 5, 3], None, None]
    renderer = write_styled_raster(tmp_path, season, "probability", MONTHS)
    assert (renderer.get("type"), renderer.get("band")) == ("singlebandpseudocolor", "8")
    labels = list(read_legend(renderer))
    assert labels[:2] + labels[-2:] == ["Up to 0.05% chance of ignition", "0.05 to 0.1%", "5 to 10%", "Over 10%"]
    assert len({tuple(legend) for legend in RasterStatistics.from_path(tmp_path / "map.tif").build_legends()}) == 1


def test_style_gives_unrelated_bands_separate_legends(tmp_path):
    gradient = np.linspace(0, 1, GRID.size).reshape(GRID.shape)
    renderer = write_styled_raster(
        tmp_path, [3000 * gradient, 40 * gradient, gradient], "continuous", ("Elevation", "Slope", "North")
    )
    assert renderer.get("type") == "singlebandpseudocolor"
    legends = RasterStatistics.from_path(tmp_path / "map.tif").build_legends()
    assert [legend[-2].upper_bound for legend in legends] == [2500, 35, 0.8]


@pytest.mark.parametrize("quantity", QUANTITIES)
@pytest.mark.parametrize("value", [np.nan, 0, 1])
def test_legend_handles_constant_or_empty_raster(tmp_path, quantity, value):
    upper_bounds = list(read_legend(write_styled_raster(tmp_path, value, quantity)).values())
    assert len(upper_bounds) >= 2
    assert upper_bounds == sorted(set(upper_bounds))
    assert upper_bounds[-1] == np.inf


def test_count_legend_has_integer_classes(tmp_path):
    counts = np.arange(GRID.size).reshape(GRID.shape) % 61
    assert read_legend(write_styled_raster(tmp_path, counts, "count", dtype="int32", nodata=-1)) == {
        "No fires": 0.5,
        "1": 1.5,
        "2 to 4": 4.5,
        "5 to 9": 9.5,
        "10 to 19": 19.5,
        "20 to 49": 49.5,
        "50 or more": np.inf,
    }


def test_change_legend_is_symmetric(tmp_path):
    upper_bounds = list(
        read_legend(write_styled_raster(tmp_path, np.linspace(-0.002, 0.05, GRID.width), "change")).values()
    )[:-1]
    assert upper_bounds == [-bound for bound in reversed(upper_bounds)]


def test_applicability_legend_breaks_at_threshold(tmp_path):
    legend = read_legend(
        write_styled_raster(tmp_path, 0.1, "applicability", provenance={"applicability_threshold": 0.37})
    )
    assert legend["Like them: up to 0.37"] == 0.37


def test_style_escapes_class_labels(tmp_path):
    classes = {3: ('<b>"Forêt" & \x07pins', "#112233")}
    renderer = write_styled_raster(tmp_path, 3, "classes", dtype="uint8", nodata=0, classes=classes)
    assert [entry.attrib for entry in renderer.iter("paletteEntry")] == [
        {"value": "3", "color": "#112233", "alpha": "255", "label": '<b>"Forêt" &  pins'}
    ]
