import base64
import io
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import geopandas as gpd
import numpy as np
import pytest
import shapely
from matplotlib.image import imread
from synthetic import GRID, compute_true_rate, draw_fires, generate_temperature, make_stack, write_layers, write_on_grid

from wildfire_gis import Grid, InputError, Stack, align, evaluate, fit, predict
from wildfire_gis.api.report import write_report
from wildfire_gis.geotiff import RasterMetadata, read_metadata, read_tile, write_geotiff
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.report.map_images import MONTHLY_MAP_SIZE, Viewport, render_graduated_map
from wildfire_gis.writers.scales import RasterStatistics


class ReportPage(HTMLParser):
    """Write a report, and parse its text, tags, URLs and images (by alt text)."""

    def __init__(self, directory, **options):
        super().__init__()
        self.text = ""
        self.tags = set()
        self.images = {}
        self.urls = []
        self.feed(write_report(directory, **options).read_text(encoding="utf-8").split("</style>")[1])
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.urls += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            self.images[attributes["alt"]] = attributes["src"]

    def handle_data(self, data):
        self.text += data


def decode_png(uri):
    return (255 * imread(io.BytesIO(base64.b64decode(uri.partition(",")[2])))).round().astype("uint8")


def write_output(directory, stack, *, designs=("future_years",), **settings):
    model = fit(stack, lag=1, **settings)
    predict(model, stack, directory / "maps", applicability=False)
    evaluate(stack, model, designs=designs).save(directory / "metrics.json")
    return model


@pytest.fixture(scope="module")
def shared_output(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    write_output(directory, make_stack(directory))
    return directory


@pytest.fixture(scope="module")
def page(shared_output):
    return ReportPage(shared_output)


@pytest.fixture
def output_directory(shared_output, tmp_path):
    return shutil.copytree(shared_output, tmp_path / "copy")


def test_report_is_small_and_self_contained(shared_output, page):
    assert all(url.startswith(("data:image/", "#")) for url in page.urls)
    assert not page.tags & {"script", "link", "iframe"}
    assert (shared_output / "report.html").stat().st_size < 500_000


def test_report_numbers_match_metrics_file(shared_output, page):
    scores = Evaluation.load(shared_output / "metrics.json").designs["future_years"]
    assert f"{scores['model']['skill']['value']:.3f} skill, against " in page.text
    assert f"against {scores['smoothed_history']['skill']['value']:.3f} for smoothed history" in page.text
    assert f"{100 * scores['model']['expected_over_observed']['value']:.0f} expected for every 100" in page.text
    assert "Tested on 2009 to 2010" in page.text
    assert f"From {len(Stack.open(shared_output).fires):,} fires recorded in 2001 to 2010" in page.text
    value, count, denominator = re.search(r"\(([\d.]+)\) means .*? about (\d) years? in (\d+)", page.text).groups()
    assert float(value) == int(count) / int(denominator)
    assert all(f"Not a {phrase}." in page.text for phrase in ("forecast", "model of spread", "measure of damage"))


def test_report_map_colours_match_qgis_legend(shared_output, page):
    path = shared_output / "maps/probability.tif"
    legend = RasterStatistics.from_path(path).build_legends()[0]
    for month, values in zip(MONTHS, read_tile(path), strict=True):
        rendered = [f"#{bytes(pixel[:3]).hex()}" for pixel in decode_png(page.images[f"Map: {month}"]).reshape(-1, 4)]
        assert rendered == [
            next(entry.colour for entry in legend if value <= entry.upper_bound) for value in values.ravel()
        ]


@pytest.mark.parametrize(
    ("low", "high", "ratio", "expected_text"),
    [
        (0.01, 0.03, 0.88, "beat smoothed history, a map of where past fires were. Its total was 12% below"),
        (-0.01, 0.03, 1.3, "did not clearly differ from smoothed history, a map of where past fires were. Its tot"),
        (-0.03, -0.01, 1.3, "did worse than smoothed history, a map of where past fires were. Its total was 30% above"),
    ],
)
def test_report_conclusion_follows_confidence_interval(output_directory, low, high, ratio, expected_text):
    evaluation = Evaluation.load(output_directory / "metrics.json")
    evaluation.details["gain"]["smoothed_history"] = {"value": (low + high) / 2, "low": low, "high": high}
    evaluation.designs["future_years"]["model"]["expected_over_observed"]["value"] = ratio
    evaluation.save(output_directory / "metrics.json")
    assert expected_text in ReportPage(output_directory).text


def test_report_states_missing_evaluation(output_directory):
    Evaluation({}, {"future_years": "Too few fires."}).save(output_directory / "metrics.json")
    text = ReportPage(output_directory).text
    assert "has not been tested" in text
    assert "Later years: not tested. Too few fires." in text
    (output_directory / "metrics.json").unlink()
    assert "No test has been run" in ReportPage(output_directory).text


def test_report_escapes_user_text(output_directory):
    text = r"<script>alert(1)</script> $\frac{$ {{ 7 * 7 }}"
    path = output_directory / "aligned/layers/cover.tif"
    metadata = read_metadata(path)
    classes = {code: (text, colour) for code, (_, colour) in metadata.classes.items()}
    metadata = replace(metadata, classes=classes, provenance={**metadata.provenance, "source": text})
    write_geotiff(path, GRID, metadata, read_tile(path))
    page = ReportPage(output_directory)
    assert "script" not in page.tags
    assert (
        page.text.count(text) == 8
    )  # the file in the layers and in the methods, and three classes both as layers and as responses


def test_report_handles_partial_year(tmp_path):
    fires = draw_fires(np.full((12, *GRID.shape), 0.1), years=[2001])
    stack = make_stack(tmp_path, fires, years=("2001-04", "2001-09"))
    write_output(tmp_path, stack, designs=("future_years", "spatial_blocks"))
    page = ReportPage(tmp_path)
    assert [month for month in MONTHS if f"Map: {month}" in page.images] == list(MONTHS[3:9])
    assert page.text.count("Never observed") == 6
    assert "Tested on places that it had not seen" in page.text
    assert "without past fires as predictors" in page.text
    assert "Filtered out: outside the years" in page.text


def test_report_handles_annual_fires_and_spatial_logistic(tmp_path):
    fires = draw_fires()
    fires["FIRE_YEAR"] = fires.pop("DISCOVERY_DATE").str[:4].astype(int)
    model = write_output(tmp_path, make_stack(tmp_path, fires), model="spatial-logistic")
    page = ReportPage(tmp_path, model=model)
    assert "Map: Year" in page.images
    assert "a fire starts in that cell in about" in page.text
    assert "fire {precision:.2f}{recall:.2f}{f1:.2f}".format(**model.protocol["all_columns"]["fire"]) in page.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "expected_text"), [("large-fire", "would grow that large"), ("burned-area", "hectares in that month")]
)
def test_report_explains_other_targets(output_directory, target, expected_text):
    write_output(output_directory, Stack.open(output_directory), target=target)
    text = ReportPage(output_directory).text
    assert expected_text in text
    assert "over the long run" not in text


def test_render_graduated_map_downsamples_and_crops(tmp_path):
    grid = Grid.from_bounds((0, 0, 3000, 1500), crs="EPSG:5070", resolution=1)
    region = np.zeros(grid.shape)
    region[100:1100, 500:2500] = 1
    values = np.where(region, np.linspace(0, 0.1, grid.width), np.nan)
    write_geotiff(tmp_path / "region.tif", grid, RasterMetadata(("Share",), "region", "Region"), region)
    write_geotiff(
        tmp_path / "map.tif", grid, RasterMetadata(("Jan", "Feb"), "probability", "Map"), np.stack([values] * 2)
    )
    viewport = Viewport.from_stack(Stack(tmp_path, grid, {}, {}))
    rendered = decode_png(render_graduated_map(tmp_path / "map.tif", viewport).images["Jan"])
    assert rendered.shape == (MONTHLY_MAP_SIZE // 2, MONTHLY_MAP_SIZE, 4)
    assert (rendered[..., 3] == 255).all()
    assert (viewport.aspect_ratio, viewport.width_km) == pytest.approx((2, 2), rel=1e-3)


def test_write_report_requires_maps(output_directory):
    shutil.rmtree(output_directory / "maps")
    with pytest.raises(InputError, match="Run predict first"):
        write_report(output_directory)


def test_report_lists_gaps_and_unknown_causes(tmp_path):
    fires = draw_fires(4 * compute_true_rate())
    fires["cause"] = np.where(fires.index % 4, "Arson", "Unknown")
    fires = fires.query("DISCOVERY_DATE.str[:4] != '2008' and (LONGITUDE < -118 or DISCOVERY_DATE >= '2005')")
    stack = make_stack(tmp_path, load_fires(fires, cause="human", unknown_cause="exclude"))
    predict(fit(stack, lag=1), stack, tmp_path / "maps", applicability=False)
    text = ReportPage(tmp_path).text
    assert "The cause is unknown for 25% of the region's fires, which are left out." in text
    assert "The fire record has 2 gaps" in text
    assert "2008 whole region 0" in text
    assert "2001 to 2004 118°W to 116°W, 36°N to 39°N" in text
    assert "changes sharply" not in text


def test_report_ranks_and_outlines_zones(shared_output, tmp_path):
    text = "<script>alert(1)</script> {{ 7 * 7 }}"
    boxes = shapely.box([-120, -118, 0], 36, [-118, -116, 1], [39, 37.5, 39])
    zones = gpd.GeoDataFrame({"name": [text, "South-east", "Abroad"]}, geometry=boxes, crs=GRID.crs)
    page = ReportPage(shared_output, output=tmp_path / "zones.html", title=text, zones=zones)
    assert "script" not in page.tags
    assert page.text.startswith(text)

    expected_fires = read_tile(shared_output / "maps/expected_fires.tif").sum(axis=0)
    areas = GRID.areas(*np.indices(GRID.shape))
    windows = {text: np.s_[:, :20], "South-east": np.s_[15:, 20:]}
    densities = {name: 1000 * expected_fires[window].sum() / areas[window].sum() for name, window in windows.items()}
    for rank, name in enumerate(sorted(densities, key=densities.get, reverse=True), 1):
        assert f"{rank} {name} {areas[windows[name]].sum():,.0f} {densities[name]:.3g} " in page.text
    assert "outside the map (1) have no rank" in page.text

    paths = dict(re.findall(r'<path id="(.*?)" d="(.*?)"', (tmp_path / "zones.html").read_text(encoding="utf-8")))
    assert parse_outline_bounds(paths["region-outline"]) == [(0, 0, 40, 30)]
    assert parse_outline_bounds(paths["zone-outlines"]) == [(0, 0, 20, 30), (20, 15, 40, 30)]


def parse_outline_bounds(path):
    rings = [np.array(re.split("[L ]", ring), float).reshape(-1, 2) for ring in re.findall("M(.*?)Z", path)]
    return [shapely.Polygon(ring.round(3)).bounds for ring in rings]


def test_report_ends_with_methods(page):
    methods = page.text.rpartition(" Methods ")[2]
    for phrase in ("tavg (tavg.tif)", "30 rows by 40 columns in WGS 84", "gradient-boosted trees"):
        assert phrase in methods
    assert "a temporal holdout (fitted to 2001 to 2008, tested on 2009 to 2010)." in methods
    assert f"NumPy {np.__version__}" in methods
    assert "Reliability diagram" in page.text


def test_report_describes_scenario_without_fires_or_scores(stack, tmp_path):
    model = fit(stack, "tree", lag=0, history=False)
    layers = write_layers(tmp_path)
    write_on_grid(layers["tavg"], generate_temperature() + 2)
    warmer_stack = align(layers, grid=GRID, region="bounds", output=tmp_path / "aligned")
    maps = predict(model, warmer_stack)
    page = ReportPage(warmer_stack, maps=maps, output=tmp_path / "scenario.html")
    after = maps.read("expected_fires").sum()
    before = after - maps.read("expected_fires_change").sum()
    assert f"{before:.0f} → {after:.0f} fires a year" in page.text
    assert f"+{100 * (after / before - 1):.2g}% change" in page.text
    assert f"{maps.outside_fraction:.0%} of cells are outside the area of applicability" in page.text
    assert "long-run" in page.text.partition("Where does it change?")[0]
    assert "outlook" in page.text.partition("Where does it change?")[0]
    assert "Map: change" in page.images


def test_write_report_keeps_user_file(shared_output, tmp_path):
    path = tmp_path / "notes.html"
    path.write_text("mine")
    with pytest.raises(InputError, match="overwrite"):
        write_report(shared_output, output=path)
    assert path.read_text() == "mine"
    with pytest.raises(InputError, match="must be an HTML file"):
        write_report(shared_output, output=tmp_path / "report.pdf")
