"""The styles, the project and every algorithm, in a real headless QGIS with an invalid environment for the command.

WILDFIRE_GIS_QGIS_PYTHON is the command that starts QGIS's Python. Without it, these skip where there is no QGIS.
"""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio.shutil
import shapely
from synthetic import (
    GRID,
    draw_fires,
    generate_landcover,
    generate_temperature,
    run_cli_json,
    write_on_grid,
    write_project,
    write_raster,
)

from wildfire_gis.geotiff import read_metadata, read_tile
from wildfire_gis.installation.qgis import COMMAND_FILE, SCRIPT_DIRECTORY, install_scripts
from wildfire_gis.map_specs import OUTLOOK_MAP_SPECS
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.writers.scales import RasterStatistics

# One group, because all tests use one QGIS process and one fitted model.
pytestmark = [pytest.mark.qgis, pytest.mark.slow, pytest.mark.xdist_group("qgis")]

ROW, COLUMN = 12, 25
SAMPLE_POINT = (-117.45, 37.75)  # in that cell
PROFILE = "profiles/default"
OUTLOOK_MONTHS = [f"2010-{month:02}" for month in range(3, 8)]
FAST_SETTINGS = "model.name=spatial-logistic\nfeatures.lag=1"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("Forêt d'été & co ")


@pytest.fixture(scope="module")
def qgis(directory):
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "QGIS_CUSTOM_CONFIG_PATH": str(directory)}
    python = shlex.split(os.environ.get("WILDFIRE_GIS_QGIS_PYTHON", ""))
    if not python:
        python = ["/usr/bin/python3"]
        if (
            not shutil.which(python[0])
            or subprocess.run([*python, "-c", "import qgis"], capture_output=True).returncode
        ):
            pytest.skip("install QGIS, or set WILDFIRE_GIS_QGIS_PYTHON to its Python")
    profile = directory / PROFILE
    profile.mkdir(parents=True)
    install_scripts(str(profile))
    command = [*python, Path(__file__).with_name("qgis_driver.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:

        def send_request(action, **arguments):
            print(json.dumps([action, arguments], default=str), file=process.stdin, flush=True)
            response = json.loads(process.stdout.readline() or '{"traceback": "QGIS has stopped"}')
            assert "traceback" not in response, response["traceback"]
            return response["result"]

        yield send_request


def run_algorithm(qgis, name, **parameters):
    response = qgis("run_algorithm", name=f"wildfire{name}", parameters=parameters, at=SAMPLE_POINT)
    assert "error" not in response, response["error"]
    return response


def get_error(qgis, name, **parameters):
    return qgis("run_algorithm", name=f"wildfire{name}", parameters=parameters)["error"]


@pytest.fixture(scope="module")
def geopackage(directory):
    """One GeoPackage with several layers, none of which has a known fire schema."""
    fires = draw_fires()
    path = directory / "données.gpkg"
    halves = [shapely.box(-120, 36, -118, 39), shapely.box(-118, 36, -116, 39)]
    gpd.GeoDataFrame({"side": ["west", "east"]}, geometry=halves, crs=GRID.crs).to_file(path, layer="moitiés")
    points = gpd.points_from_xy(fires.LONGITUDE, fires.LATITUDE, crs=GRID.crs)
    table = {"début": pd.to_datetime(fires.DISCOVERY_DATE), "acres": fires.FIRE_SIZE}
    gpd.GeoDataFrame(table, geometry=points).to_file(path, layer="feux")
    return path


@pytest.fixture(scope="module")
def project_file(directory):
    return write_project(directory)  # once: rewriting the inputs would outdate the results of `project_run`


@pytest.fixture(scope="module")
def project_run(qgis, project_file):
    """Run the algorithm "Run a project file", which writes to `directory / "out"`."""
    return run_algorithm(
        qgis,
        "runproject",
        PROJECT=project_file,
        SCORE=False,
        CHANGES=f"{FAST_SETTINGS}\nmodel.history=false",
    )


@pytest.fixture(scope="module")
def outlook_run(qgis, directory, project_file, geopackage):
    """Make a hindcast of months in the training years, which all have a note."""
    return run_algorithm(
        qgis,
        "outlook",
        PROJECT=project_file,
        PERIOD=f"{OUTLOOK_MONTHS[0]}:{OUTLOOK_MONTHS[-1]}",
        LEAD=1,
        ZONES={"vector": f"{geopackage}|layername=moitiés"},
        CHANGES=f"{FAST_SETTINGS}\noutlook.max_lead=1\noutlook.recent_fires={directory / 'fires.csv'}",
        OUTPUT=directory / "prévision",
    )


def get_expected_colour(path, band_index):
    value = read_tile(path)[band_index, ROW, COLUMN]
    legend = RasterStatistics.from_path(path).build_legends()[band_index]
    return next(entry.colour for entry in legend if value <= entry.upper_bound)


def check_raster(layer, path, renderer="singlebandpseudocolor"):
    """Check the layer's georeferencing, and that QGIS reads rasterio's value and draws it in the legend's colour."""
    assert (layer["valid"], layer["crs"], layer["renderer"]) == (True, "EPSG:4326", renderer)
    assert layer["extent"] == pytest.approx(GRID.bounds)
    band_index = layer["band"] - 1
    value = read_tile(path)[band_index, ROW, COLUMN]
    steps = RasterStatistics.from_path(path).build_legends()[band_index]
    assert layer["value"] == pytest.approx(value)
    assert layer["colour"] == get_expected_colour(path, band_index)
    legend = [(label.partition("\n")[0], colour) for label, colour in layer["legend"]]  # without an outlook's notes
    assert legend == [(step.label, step.colour) for step in steps]


def list_leaves(tree):
    return [tree] if "source" in tree else [leaf for branch in tree.values() for leaf in list_leaves(branch)]


def test_toolbox_lists_only_algorithms(qgis):
    names = ["convert", "explain", "ignitions", "lagpoints", "makemap", "outlook", "predict", "runproject", "summarize"]
    assert qgis("list_algorithms") == {f"script:wildfire{name}": "Wildfire GIS" for name in names}


def test_run_project_reports_progress_and_loads_styled_maps(project_run, directory):
    assert project_run["results"]["MAP"] == str(directory / "out/maps/probability.tif")
    check_raster(project_run["layers"]["Chance of ignition"], directory / "out/maps/probability.tif")
    check_raster(project_run["layers"]["Chance of ignition in a year"], directory / "out/maps/annual_probability.tif")
    assert "Predicting" in project_run["tasks"]
    assert project_run["percents"][-1] == 100


def test_raster_loads_with_style(qgis, project_run, directory):
    rasters = sorted((directory / "out").rglob("*.tif"))
    assert len(rasters) >= 9
    for path in rasters:
        layer = qgis("describe_raster", path=path, at=SAMPLE_POINT)
        check_raster(layer, path, "paletted" if path.stem == "classes" else "singlebandpseudocolor")
    assert "Jul" in qgis("describe_raster", path=directory / "out/maps/probability.tif")["band_name"]


def test_qgis_project_opens_after_move(qgis, project_run, directory):
    moved = shutil.copytree(directory / "out", directory / "mailed" / "résultats")
    project = qgis("describe_project", path=moved / "wildfire.qgs", at=SAMPLE_POINT)
    assert (project["crs"], project["shown"]) == ("EPSG:4326", ["Modelled region", "Chance of ignition in a year"])
    points, outline, *rasters = list_leaves(project["tree"])
    assert {Path(layer["source"]) for layer in rasters} == set(moved.rglob("*.tif"))
    for layer in rasters:
        path = Path(layer["source"])
        check_raster(layer, path, "paletted" if path.stem == "classes" else "singlebandpseudocolor")
    months = project["tree"]["Maps"]["Chance of ignition, by month"]
    assert [(name, layer["band"]) for name, layer in months.items()] == list(zip(MONTHS, range(1, 13), strict=True))
    assert (points["crs"], points["renderer"], points["count"]) == ("EPSG:4326", "singleSymbol", len(draw_fires()))
    assert Path(points["source"]).is_relative_to(moved)
    assert (outline["crs"], outline["extent"]) == ("EPSG:4326", pytest.approx(GRID.bounds))


def test_qgis_project_shows_only_selected_month(qgis, project_run, directory):
    group = "Chance of ignition, by month"
    assert qgis("select_month", path=directory / "out/wildfire.qgs", group=group, month="Mar") == [
        "Modelled region",
        "Mar",
    ]


def test_qgis_project_has_style_for_each_band(qgis, project_run, directory):
    for band in (0, 6):
        style = f"{band + 1:02} {MONTHS[band]}"
        frame = qgis(
            "describe_frame", path=directory / "out/wildfire.qgs", layer_name="tavg", at=SAMPLE_POINT, style=style
        )
        assert frame["colour"] == get_expected_colour(directory / "out/aligned/layers/tavg.tif", band)
        assert frame["caption"] == "tavg"


def test_print_layout_describes_visible_map(qgis, project_run, directory):
    layout = qgis("describe_print_layout", path=directory / "out/wildfire.qgs")
    assert layout["title"] == "Chance that a fire starts in the cell in a year (fires.csv; 2001 to 2010)"
    assert (layout["caption"], layout["layers"]) == ("", ["Modelled region", "Chance of ignition in a year"])
    assert "Fires: fires.csv; 2001 to 2010. Layers: cover (cover.tif), tavg (tavg.tif)." in layout["credits"]
    assert 360 < layout["map_width_km"] < 520  # the region is 360 km wide and 333 km high
    assert 25 < layout["segment_km"] < 80


def test_outlook_loads_maps_and_reports_notes(outlook_run, directory):
    output = directory / "prévision/outlook"
    check_raster(outlook_run["layers"]["Outlook: ratio to normal"], output / "ratio_to_normal.tif")
    check_raster(outlook_run["layers"]["Outlook: chance of ignition"], output / "probability.tif")
    totals = pd.read_csv(outlook_run["results"]["TOTALS"])
    assert (set(totals.month), set(totals.lead)) == (set(OUTLOOK_MONTHS), {1})
    assert set(totals.zone) == {"all", "west", "east"}
    note = totals.note.iloc[0]
    assert any(note in warning for warning in outlook_run["warnings"])
    assert note in " ".join(outlook_run["layers"]["Outlook: ratio to normal"]["legend"][-1][0].split())


def test_outlook_plays_in_temporal_controller(qgis, outlook_run, directory):
    path = directory / "prévision/outlook/probability.tif"
    note = read_metadata(path).provenance["outlook"]["notes"][-1]
    arguments = {
        "path": outlook_run["results"]["QGIS_PROJECT"],
        "layer_name": OUTLOOK_MAP_SPECS["probability"].qgis_label,
        "at": SAMPLE_POINT,
    }
    first_colour = get_expected_colour(path, 0)
    last_colour = get_expected_colour(path, -1)
    assert first_colour != last_colour
    chosen = qgis("describe_frame", style="2010-07", **arguments)
    assert chosen["colour"] == last_colour
    assert note in chosen["caption"]
    first, last, later = (
        qgis("describe_frame", month=month, **arguments) for month in ("2010-03", "2010-07", "2010-08")
    )
    assert first["colour"] == first_colour
    if qgis("supports_band_time_ranges"):
        assert (last["colour"], later["colour"]) == (last_colour, "#ffffff")
        assert last["caption"].endswith(f"2010-07, lead 1. {note}")
        assert later["caption"].endswith("No map for this date.")
        # The caption names the controller's month, so another month's style must not be drawn.
        assert qgis("describe_frame", style="2010-07", month="2010-06", **arguments)["colour"] == "#ffffff"
    else:
        assert "Playing needs QGIS 3.38" in last["caption"]
        assert note in last["caption"]


def test_explain_reprojects_point_and_matches_map(qgis, project_run, directory):
    x, y = pyproj.Transformer.from_crs(GRID.crs, "EPSG:5070", always_xy=True).transform(*SAMPLE_POINT)
    parameters = {
        "PROJECT": directory / "project.toml",
        "CHANGES": f"{FAST_SETTINGS}\nmodel.history=false",
        "MONTH": "3",
    }
    results = run_algorithm(qgis, "explain", POINT=f"{x},{y} [EPSG:5070]", **parameters)["results"]
    probability = read_tile(directory / "out/maps/probability.tif")[2, ROW, COLUMN]
    percents = [float(number) for number in re.findall(r"([\d.]+)%", results["TEXT"])]
    assert pytest.approx(100 * probability, rel=0.03) in percents
    page = Path(results["HTML"])
    assert html.escape(results["TEXT"]) in page.read_text(encoding="utf-8")
    assert page.with_suffix(".png").stat().st_size


def test_ignitions_writes_grid_and_simulated_points(qgis, project_run, directory):
    fuel = np.full(GRID.shape, 101, "int16")
    fuel[:, :20] = 7
    parameters = {
        "MAP": directory / "out/maps/probability.tif",
        "LIKE": write_on_grid(directory / "combustible.tif", fuel),
        "MONTHS": "Jun-Aug",
        "NON_BURNABLE": "7",
    }
    layers = run_algorithm(qgis, "ignitions", NORMALIZE=True, OUTPUT=directory / "densité.tif", **parameters)["layers"]
    expected = read_tile(directory / "out/maps/expected_fires.tif")[5:8, :, 20:].sum(axis=0)
    assert layers["Expected ignitions"]["value"] == pytest.approx(expected[ROW, COLUMN - 20] / expected.max(), rel=0.02)
    parameters |= {"YEARS": 3, "SEED": 1}
    assert "must end in .gpkg or .csv" in get_error(qgis, "ignitions", OUTPUT=directory / "a.tif", **parameters)
    layers = run_algorithm(qgis, "ignitions", OUTPUT=directory / "départs.gpkg", **parameters)["layers"]
    assert layers["Simulated ignitions"]["extent"][0] >= -118
    assert set(gpd.read_file(directory / "départs.gpkg").year) == {1, 2, 3}


def test_summarize_reads_unmodified_lines_in_place(qgis, project_run, directory):
    path = directory / "lignes.gpkg"
    gpd.GeoDataFrame(geometry=[shapely.LineString([(-118.05, 37), (-118.05, 38)])], crs=GRID.crs).to_file(path)
    parameters = {"MAP": directory / "out/maps/probability.tif", "ZONES": {"vector": path}, "SEGMENT_LENGTH": "10km"}
    response = run_algorithm(qgis, "summarize", OUTPUT=directory / "tronçons.gpkg", **parameters)
    summary = response["layers"]["Expected per 1,000 km²"]
    assert (summary["renderer"], summary["count"]) == ("graduatedSymbol", 12)  # the line is 111 km long
    assert str(path) in response["commands"][0]


def test_convert_applies_value_options_and_clip(qgis, project_run, directory, geopackage):
    parameters = {"RASTER": directory / "tavg.tif", "LIKE": directory / "tavg.tif", "OUTPUT": directory / "été.tif"}
    clip = {"vector": f"{geopackage}|layername=moitiés", "select": "side = 'east'"}
    run_algorithm(qgis, "convert", CLIP=clip, BANDS="6-8", AGGREGATE=4, SCALE=1.8, OFFSET=-0.5, **parameters)
    expected = generate_temperature()[5:8].max(axis=0) * 1.8 - 0.5
    expected[:, :20] = np.nan
    np.testing.assert_allclose(read_tile(directory / "été.tif")[0], expected, atol=1e-3)


def test_convert_stacks_rasters(qgis, project_run, directory):
    paths = [
        write_on_grid(directory / f"bande_{name}.tif", generate_temperature()[band]) for band, name in enumerate("ab")
    ]
    run_algorithm(qgis, "convert", RASTER=paths[0], STACK=paths[1:], LIKE=paths[0], OUTPUT=directory / "pile.tif")
    np.testing.assert_allclose(read_tile(directory / "pile.tif"), generate_temperature()[:2], atol=1e-4)


def test_make_map_accepts_selection_memory_layer_and_monthly_rasters(qgis, project_run, directory, geopackage):
    months = [
        write_on_grid(directory / f"climat_tavg_{month + 1}.tif", generate_temperature()[month]) for month in range(12)
    ]
    output = directory / "carte"
    response = run_algorithm(
        qgis,
        "makemap",
        FIRES={"vector": f"{geopackage}|layername=feux", "select": "acres > 3"},
        DATE="début",
        REGION={"vector": f"{geopackage}|layername=moitiés", "memory": True},
        LANDCOVER=directory / "cover.tif",
        LAYERS=[{"raster": path} for path in sorted(months)],
        CRS="EPSG:4326",
        RESOLUTION="6arcmin",
        FIRST_YEAR=2001,
        LAST_YEAR=2010,
        SCORE=False,
        CHANGES=f"{FAST_SETTINGS}\nlayers.tavg.kind=continuous\nfires.size_unit=acres\nfires.years=[2001, 2009]",
        OUTPUT=output,
    )
    check_raster(response["layers"]["Chance of ignition"], output / "maps/probability.tif")
    selected = len(draw_fires().query("FIRE_SIZE > 3 and DISCOVERY_DATE < '2010'"))
    assert read_tile(output / "aligned/fires.tif").sum() == selected
    np.testing.assert_allclose(read_tile(output / "aligned/layers/tavg.tif"), generate_temperature(), atol=1e-4)
    assert run_cli_json("align", response["results"]["PROJECT"])["align"]["fires"]["kept"] == selected


def test_predict_applies_replacement_layer(qgis, project_run, directory):
    warmer = write_on_grid(directory / "plus chaud.tif", generate_temperature() + 2)
    parameters = {
        "MODEL": directory / "out/model.zip",
        "PROJECT": directory / "project.toml",
        "OUTPUT": directory / "scénario",
    }
    change = run_algorithm(qgis, "predict", LAYERS=[{"raster": warmer, "name": "tavg"}], **parameters)["layers"]
    check_raster(change["Change from the baseline"], directory / "scénario/maps/change.tif")
    assert change["Change from the baseline"]["value"] > 0
    assert "rename it to one of: cover, tavg" in get_error(qgis, "predict", LAYERS=[{"raster": warmer}], **parameters)


def test_lag_points_loads_point_layer(qgis, project_run, directory):
    parameters = {"PROJECT": directory / "project.toml", "CHANGES": FAST_SETTINGS, "OUTPUT": directory / "lag é.gpkg"}
    points = run_algorithm(qgis, "lagpoints", MONTH=7, **parameters)["layers"]["Lag table"]
    assert (points["crs"], points["renderer"], points["count"]) == ("EPSG:4326", "singleSymbol", GRID.size)
    assert points["extent"] == pytest.approx([-119.95, 36.05, -116.05, 38.95])
    assert points["first"]["tavg_L0"] == pytest.approx(generate_temperature()[6, 0, 0], abs=1e-4)


def test_summarize_uses_selected_polygon(qgis, project_run, directory, geopackage):
    zones = {"vector": f"{geopackage}|layername=moitiés", "select": "side = 'east'"}
    parameters = {"MAP": directory / "out/maps/probability.tif", "ZONES": zones, "MONTHS": "6-8", "TOP": 10}
    layers = run_algorithm(qgis, "summarize", OUTPUT=directory / "résumé.gpkg", **parameters)["layers"]
    summary = layers["Expected per 1,000 km²"]
    assert (summary["crs"], summary["renderer"], summary["count"]) == ("EPSG:4326", "graduatedSymbol", 1)
    assert summary["extent"] == pytest.approx([-118, 36, -116, 39])
    expected = read_tile(directory / "out/maps/expected_fires.tif")[5:8, :, 20:].sum()
    assert summary["first"]["expected_fires"] == pytest.approx(expected, rel=1e-3)
    assert layers["Riskiest 10% of the area"]["first"]["share_of_area"] == pytest.approx(0.1, abs=0.01)
    assert "holds the input" in get_error(qgis, "summarize", OUTPUT=geopackage, **parameters)


def test_convert_styles_geopackage_raster_with_nlcd_colours(qgis, project_run, directory):
    rasterio.shutil.copy(
        directory / "cover.tif", directory / "tuiles.gpkg", driver="GPKG", raster_table="SOL", tile_format="PNG"
    )
    parameters = {
        "RASTER": {"raster": f"GPKG:{directory / 'tuiles.gpkg'}:SOL"},
        "METHOD": 2,
        "LIKE": directory / "tavg.tif",
    }
    layer = run_algorithm(qgis, "convert", OUTPUT=directory / "majorité.tif", **parameters)["layers"]["majorité"]
    check_raster(layer, directory / "majorité.tif", "paletted")
    assert (
        layer["value"]
        == np.bincount(generate_landcover()[4 * ROW : 4 * ROW + 4, 4 * COLUMN : 4 * COLUMN + 4].ravel()).argmax()
    )
    assert any("Evergreen Forest" in label and colour == "#1c5f2c" for label, colour in layer["legend"])


def test_convert_replaces_user_file_only_with_overwrite(qgis, project_run, directory):
    output = directory / "mine.tif"
    output.write_text("user")
    parameters = {"RASTER": {"raster": directory / "tavg.tif"}, "LIKE": directory / "tavg.tif", "OUTPUT": output}
    assert 'the checkbox "Overwrite existing files"' in get_error(qgis, "convert", **parameters)
    assert output.read_text() == "user"
    run_algorithm(qgis, "convert", OVERWRITE=True, **parameters)
    np.testing.assert_allclose(read_tile(output), generate_temperature(), atol=1e-4)


def test_convert_shifts_datum_offline_with_overridden_crs(qgis, project_run, directory):
    """NAD27 has grid shifts that PROJ would try to download."""
    path = write_raster(
        directory / "nad27.tif", np.full(GRID.shape, 7.5, "float32"), crs=None, transform=GRID.transform
    )
    source = {"raster": path, "crs": "EPSG:4267"}
    grid = {"CRS": "EPSG:5070", "RESOLUTION": "10km", "EXTENT": "-2000000,-1900000,1800000,1900000 [EPSG:5070]"}
    parameters = {"RASTER": source, "OUTPUT": directory / "albers.tif", **grid}
    layer = qgis("run_algorithm", name="wildfireconvert", parameters=parameters, at=(-1945000, 1845000))["layers"][
        "albers"
    ]
    assert (layer["crs"], layer["extent"]) == ("EPSG:5070", [-2000000, 1800000, -1900000, 1900000])
    assert layer["value"] == pytest.approx(7.5)


def test_launcher_forwards_error_message(qgis, project_run, directory):
    message = get_error(qgis, "runproject", PROJECT=directory / "project.toml", CHANGES="grid.résolution=1")
    assert f"{directory / 'project.toml'}: there is no key 'grid.résolution'. Did you mean 'resolution'?" in message


def test_launcher_cancel_leaves_no_temporary_files(qgis, project_run, directory):
    parameters = {"PROJECT": directory / "project.toml", "OUTPUT": directory / "cancelled"}
    assert (
        "Cancelled"
        in qgis("run_algorithm", name="wildfirerunproject", parameters=parameters, cancel_at="Classes")["error"]
    )
    assert not [*(directory / "cancelled").rglob(".wildfire-partial-*"), *(directory / "cancelled").glob("model.zip")]


def test_launcher_reports_missing_executable(qgis, project_run, directory):
    command_file = directory / PROFILE / SCRIPT_DIRECTORY / COMMAND_FILE
    command_file.write_text(json.dumps({"command": [str(directory / "gone")], "environment": {}}))
    try:
        assert "wildfire-gis qgis install" in get_error(qgis, "runproject", PROJECT=directory / "project.toml")
    finally:
        install_scripts(str(directory / PROFILE))
