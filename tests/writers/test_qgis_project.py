"""The QGIS project, read as XML."""

import shutil
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from synthetic import GRID, draw_fires, make_stack, write_layers

from wildfire_gis import align
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.writers.qgis_project import write_qgis_project


@pytest.fixture
def output_directory(stack, tmp_path):
    shutil.copytree(stack.directory, tmp_path / "aligned")
    return tmp_path


def test_qgis_project_writes_fire_points_once(stack, output_directory):
    points = write_qgis_project(output_directory)[-1]
    fires = gpd.read_file(points)
    np.testing.assert_array_equal(fires.get_coordinates(), stack.fires[["x", "y"]])
    assert (pd.to_datetime(fires.date).to_numpy() == stack.fires.date.to_numpy()).all()
    modified_ns = points.stat().st_mtime_ns
    write_qgis_project(output_directory)
    assert points.stat().st_mtime_ns == modified_ns
    make_stack(output_directory, draw_fires().head(900), years=None)
    assert len(gpd.read_file(write_qgis_project(output_directory)[-1])) == 900


def test_qgis_project_without_fires_or_maps_lists_inputs(tmp_path):
    align(write_layers(tmp_path), grid=GRID, region="bounds", output=tmp_path / "aligned")
    project, _ = write_qgis_project(tmp_path)
    sources = {source.text for source in ElementTree.parse(project).iter("datasource")}
    assert sources == {
        "./aligned/layers/cover.tif",
        "./aligned/layers/tavg.tif",
        "./aligned/region.tif",
        "./aligned/region_outline.fgb",
    }


def test_qgis_project_outlines_modelled_cells(tmp_path):
    region = shapely.box(-119, 37, -117, 38) - shapely.box(-118.5, 37.3, -118, 37.6)
    align(
        write_layers(tmp_path),
        grid=GRID,
        region=gpd.GeoDataFrame(geometry=[region], crs=GRID.crs),
        output=tmp_path / "aligned",
    )
    outline = gpd.read_file(write_qgis_project(tmp_path)[1])
    assert outline.crs == GRID.crs
    assert outline.union_all().symmetric_difference(region).area < 1e-9


def test_qgis_project_holds_long_outlook_in_one_layer(output_directory):
    months = tuple(f"{year}-{month:02}" for year in range(2011, 2016) for month in range(1, 13))
    provenance = {
        "outlook": {"leads": [2] * 60, "notes": ["In-sample."] * 14 + [""] * 45 + ["No skill."], "weather": ["tmax"]}
    }
    metadata = RasterMetadata(months, "ratio", "Ratio", provenance=provenance)
    (output_directory / "outlook").mkdir()
    write_geotiff(output_directory / "outlook/ratio_to_normal.tif", GRID, metadata, np.ones((60, *GRID.shape)))
    project = ElementTree.parse(write_qgis_project(output_directory)[0])
    (layer,) = project.findall(".//maplayer[datasource='./outlook/ratio_to_normal.tif']")
    ranges = [(item.get("band"), item.get("begin"), item.get("end")) for item in layer.findall("temporal/ranges/range")]
    assert (len(ranges), ranges[13]) == (60, ("14", "2012-02-01T00:00:00Z", "2012-02-29T23:59:59Z"))
    assert layer.find(".//map-layer-style[@name='2012-02']//rasterrenderer").get("band") == "14"
    expected_notes = "The legend names the month. Lead 2. 2011-01 to 2012-02: In-sample. 2015-12: No skill."
    assert layer.findtext("resourceMetadata/abstract") == expected_notes
    assert "Weather: tmax." in project.find(".//LayoutItem[@id='credits']").get("labelText")
    assert project.findtext("ProjectTimeSettings/TemporalRange/end") == "2015-12-31T23:59:59Z"


def test_qgis_project_keeps_user_saved_copy(output_directory):
    saved = "<!DOCTYPE qgis>\n<qgis><Layouts/></qgis>"
    write_qgis_project(output_directory)
    (output_directory / "wildfire.qgs").write_text(saved)
    write_qgis_project(output_directory)
    write_qgis_project(output_directory)
    assert [path.read_text() for path in output_directory.glob("wildfire-saved-*.qgs")] == [saved]
