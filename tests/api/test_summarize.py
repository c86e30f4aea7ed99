import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from synthetic import draw_fires, make_stack, run_cli, run_cli_json, write_on_grid

from wildfire_gis import Grid, InputError, execution, fit, predict, summarize
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.writers.maps import build_map_metadata

GRID = Grid.from_bounds((0, 0, 100_000, 80_000), crs="EPSG:5070", resolution="10km")  # 8 x 10 cells of 100 km²
PROVENANCE = {"model": "boosted", "class_breaks": [1, 3, 10, 30]}
CLASS_COLUMNS = ["very_low_km2", "low_km2", "moderate_km2", "high_km2", "very_high_km2"]


def write_output(directory, fires, region=None, name="expected_fires", provenance=PROVENANCE):
    region = np.ones(GRID.shape) if region is None else region
    periods = MONTHS if len(fires) == 12 else ("Year",)
    fires = np.where(region > 0, fires, np.nan)
    write_geotiff(directory / "maps" / f"{name}.tif", GRID, build_map_metadata(name, periods, provenance), fires)
    write_geotiff(directory / "aligned/region.tif", GRID, RasterMetadata(("Region",), "share", "Region"), region)
    return directory


def make_boxes(*bounds_km, **columns):
    return gpd.GeoDataFrame(columns, geometry=[shapely.box(*np.multiply(box, 1000)) for box in bounds_km], crs=5070)


@pytest.fixture
def fires():
    return np.random.default_rng(0).gamma(0.5, 0.1, (12, *GRID.shape)).astype("float32")


@pytest.fixture
def output_directory(tmp_path, fires):
    return write_output(tmp_path / "results", fires)


def test_summarize_matches_exactextract_for_any_tiling(output_directory):
    exact_extract = pytest.importorskip("exactextract").exact_extract
    ring = shapely.Point(50_000, 40_000).buffer(33_000) - shapely.Point(52_000, 41_000).buffer(9_000)
    zones = gpd.GeoDataFrame(geometry=[ring, shapely.Point(95_000, 3_000).buffer(21_000)], crs=5070)
    expected = exact_extract(
        str(output_directory / "maps/expected_fires.tif"), zones, "sum", output="pandas"
    ).to_numpy()
    with execution(tile=3):
        assert summarize(output_directory, zones).expected_fires.tolist() == pytest.approx(
            expected.sum(axis=1), rel=1e-5
        )
    winter = summarize(output_directory, zones, months="Dec-Jan").expected_fires
    assert winter.tolist() == pytest.approx(expected[:, [0, 11]].sum(axis=1), rel=1e-5)


def test_summarize_uses_true_area_of_geographic_zone(output_directory):
    zone = make_boxes((12, 7, 61, 55)).segmentize(500).to_frame("geometry").to_crs(4326)
    area = abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(zone.geometry[0])[0]) / 1e6
    table = summarize(output_directory, zone)
    assert table.mapped_km2[0] == pytest.approx(area, rel=1e-4)
    assert table.fires_per_km2[0] == pytest.approx(table.expected_fires[0] / area, rel=1e-4)
    assert table.crs == zone.crs


@pytest.mark.parametrize("east", [94, 97, 130])
def test_summarize_conserves_total_along_coast(tmp_path, fires, east):
    region = np.ones(GRID.shape)
    region[:, -1] = 0.4  # the coast is at 94 km
    zones = make_boxes((0, 0, 92, 33), (92, 0, east, 33), (0, 33, east, 80))
    table = summarize(write_output(tmp_path, fires, region), zones)
    assert table.expected_fires.sum() == pytest.approx(fires.sum(), rel=1e-5)
    assert table.mapped_km2.sum() == pytest.approx(94 * 80, rel=1e-4)


def test_summarize_counts_coastal_cell_in_each_overlapping_zone(tmp_path, fires):
    region = np.ones(GRID.shape)
    region[:, -1] = 0.4
    table = summarize(write_output(tmp_path, fires, region), make_boxes((0, 0, 94, 80), (90, 0, 94, 80)))
    assert table.expected_fires.tolist() == pytest.approx([fires.sum(), fires[..., -1].sum()], rel=1e-5)


def test_summarize_annualizes_season_before_classifying(tmp_path):
    fires = np.zeros((12, *GRID.shape))
    fires[6, :2] = 0.2  # 2 per 1,000 km² in July: 2 a year, or 24 when annualized
    output_directory = write_output(tmp_path, fires)
    zone = make_boxes((0, 0, 100, 80))
    assert summarize(output_directory, zone)[CLASS_COLUMNS].iloc[0].tolist() == pytest.approx(
        [6000, 2000, 0, 0, 0], rel=1e-4
    )
    july = summarize(output_directory, zone, months=7)
    assert july[CLASS_COLUMNS].iloc[0].tolist() == pytest.approx([6000, 0, 0, 2000, 0], rel=1e-4)


def test_summarize_matches_predicted_classes(stack):
    maps = predict(fit(stack, lag=1, params={"n_estimators": 20}), stack, applicability=False)
    zone = gpd.GeoDataFrame(geometry=[shapely.box(*stack.grid.bounds)], crs=4326)
    table = summarize(maps, zone, stack=stack)
    areas = stack.grid.areas(*np.indices(stack.grid.shape))
    classes = maps.read("classes")[0]
    assert table[CLASS_COLUMNS].iloc[0].tolist() == pytest.approx([areas[classes == n].sum() for n in range(1, 6)])
    assert table.expected_fires[0] == pytest.approx(maps.read("expected_fires").sum(), rel=1e-5)


def test_top_selects_densest_cells_of_selected_months(output_directory, fires):
    with execution(tile=3):
        top = summarize(output_directory, top=0.1, months="6-7")
    summer = fires[5:7].sum(axis=0)
    expected_mask = summer >= np.sort(summer.ravel())[-round(top.share_of_area[0] * 80)]
    assert top.share_of_area[0] == pytest.approx(0.1, abs=1 / 79)
    assert top.share_of_total[0] == pytest.approx(summer[expected_mask].sum() / summer.sum(), rel=1e-5)
    assert np.array_equal(shapely.contains_xy(top.geometry[0], *GRID.centres(*np.indices(GRID.shape))), expected_mask)
    assert top.is_valid.all()


def test_top_is_fraction_of_area_not_cells(tmp_path):
    region = np.ones(GRID.shape)
    fires = np.broadcast_to(np.arange(8, 0, -1)[:, None] ** 6, (1, *GRID.shape))
    region[:2] = 0.5
    top = summarize(write_output(tmp_path, fires, region), top=0.14)
    assert top.mapped_km2[0] == pytest.approx(1000, rel=1e-4)
    assert top.area[0] == pytest.approx(20 * 1e8)


def test_summarize_returns_nan_for_zone_outside_map(output_directory):
    table = summarize(output_directory, make_boxes((0, 0, 10, 10), (500, 500, 510, 510)))
    assert table.expected_fires.isna().tolist() == [False, True]
    with pytest.raises(InputError, match="touch no mapped cell"):
        summarize(output_directory, make_boxes((500, 500, 510, 510)))


def test_summarize_skips_or_rejects_unobserved_months(tmp_path, fires):
    fires[:3] = np.nan
    output_directory = write_output(tmp_path, fires)
    zone = make_boxes((0, 0, 100, 80))
    table = summarize(output_directory, zone)
    assert table.expected_fires[0] == pytest.approx(fires[3:].sum(), rel=1e-5)
    assert table.attrs["months"] == list(MONTHS[3:])
    with pytest.raises(InputError, match="blank for Feb, Mar"):
        summarize(output_directory, zone, months="2-5")


def test_summarize_rejects_months_for_annual_map(tmp_path, fires):
    with pytest.raises(InputError, match="has no months"):
        summarize(write_output(tmp_path, fires[:1]), top=0.1, months="6")


def test_summarize_never_sums_probabilities(output_directory, fires):
    write_output(output_directory, 1 - np.exp(-fires), name="probability")
    assert summarize(output_directory / "maps/probability.tif", top=1).expected_fires[0] == pytest.approx(
        fires.sum(), rel=1e-5
    )
    write_output(output_directory, fires, name="probability", provenance={"model": "tree"})
    with pytest.raises(InputError, match="do not add up to fires"):
        summarize(output_directory / "maps/probability.tif", top=1)
    with pytest.raises(InputError, match="not a map that predict wrote"):
        summarize(write_on_grid(output_directory / "external.tif", fires, GRID), top=1)


def test_summarize_sums_burned_area(tmp_path, fires):
    output_directory = write_output(tmp_path, fires, name="burned_area", provenance={"model": "boosted"})
    table = summarize(output_directory, make_boxes((0, 0, 100, 80)))
    assert list(table.columns) == [
        "geometry",
        "mapped_km2",
        "burned_ha",
        "burned_ha_per_km2",
        "share_of_total",
        "rank",
        "months",
    ]
    assert table.burned_ha[0] == pytest.approx(fires.sum(), rel=1e-5)


def test_command_writes_both_layers_and_renames_conflicting_columns(output_directory, tmp_path, fires):
    zones = make_boxes((0, 0, 45, 80), (45, 0, 100, 80), FID=[7, 7], Expected_Fires=["a", "b"])
    zones.to_file(tmp_path / "zones.geojson")
    for _ in range(2):
        totals = run_cli_json(
            "summarize", output_directory, tmp_path / "zones.geojson", "--output", tmp_path / "s.gpkg", "--top", 0.2
        )
    table, top = (gpd.read_file(tmp_path / "s.gpkg", layer=name) for name in ("summary", "riskiest"))
    assert (totals["total"], totals["zones_share_of_total"]) == pytest.approx((fires.sum(), 1), rel=1e-5)
    assert table.riskiest_km2.sum() == pytest.approx(top.mapped_km2[0])
    assert (table.zone_FID.tolist(), table.zone_Expected_Fires.tolist()) == ([7, 7], ["a", "b"])


def test_summarize_escapes_formulas_in_csv(output_directory, tmp_path):
    summarize(output_directory, make_boxes((0, 0, 45, 80), name=["=1+1"]), tmp_path / "s.csv")
    table = pd.read_csv(tmp_path / "s.csv")
    assert table.name[0] == "'=1+1"
    assert "geometry" not in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["zones.gpkg", "--output", "zones.gpkg"], "is an input"),
        (["zones.gpkg|layername=zones", "--output", "zones.gpkg"], "is an input"),
        (["--top", "0.1", "--output", "zones.gpkg"], "'zones', which would be lost"),
        (["--top", "10", "--output", "s.gpkg"], "write 0.1"),
        (["zones.gpkg", "--output", "s.shp"], ".gpkg or .csv"),
        (["--output", "s.csv"], "nothing to summarize by"),
    ],
)
def test_command_rejects_invalid_arguments_and_keeps_files(output_directory, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    make_boxes((0, 0, 45, 80)).to_file("zones.gpkg")
    original_bytes = (tmp_path / "zones.gpkg").read_bytes()
    result = run_cli("summarize", output_directory, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert (tmp_path / "zones.gpkg").read_bytes() == original_bytes


def test_summarize_ranks_zones_and_states_season_and_breaks(tmp_path):
    fires = np.zeros((12, *GRID.shape))
    fires[5:8] = np.arange(10) / 30  # the cells of column n have n fires per 1,000 km² in the three months
    zones = make_boxes((10, 0, 20, 80), (90, 0, 100, 10), (500, 0, 510, 10), name=["Large", "Small", "Far"])
    zones.to_file(tmp_path / "zones.gpkg")
    arguments = [write_output(tmp_path, fires), tmp_path / "zones.gpkg", "--months", "6-8"]
    lines = run_cli("summarize", *arguments, "--output", tmp_path / "s.csv").stdout.splitlines()
    assert [line.split() for line in lines[4:6]] == [
        ["1", "Small", "100", "9", "Very", "high", "0.9"],
        ["2", "Large", "800", "1", "Moderate", "0.8"],
    ]
    table = pd.read_csv(tmp_path / "s.csv")
    assert table["rank"].tolist() == pytest.approx([2, 1, np.nan], nan_ok=True)
    assert table.density_class.isna().tolist() == [False, False, True]
    assert (table.months[0], table.class_breaks[0]) == ("Jun to Aug", "0.25; 0.75; 2.5; 7.5")


def test_summarize_counts_observed_fires_per_observed_year(tmp_path):
    record = draw_fires()
    record.loc[:50, "LONGITUDE"] = -118.05  # on the border between the zones
    stack = make_stack(tmp_path, record, unobserved=[{"years": [2003, 2004]}])
    provenance = {**PROVENANCE, "first": "2001-01-01", "last": "2010-12-31", "fires": len(stack.fires)}
    path = tmp_path / "maps/expected_fires.tif"
    values = np.ones((12, *stack.grid.shape))
    write_geotiff(path, stack.grid, build_map_metadata("expected_fires", MONTHS, provenance), values)
    zones = gpd.GeoSeries([shapely.box(-120, 36, -118.05, 39), shapely.box(-118.05, 36, -116, 39)], crs=4326)
    dates = pd.to_datetime(record.DISCOVERY_DATE).dt
    summer = record[dates.month.isin([7, 8]) & ~dates.year.isin([2003, 2004])]
    expected = [(summer.LONGITUDE < -118.05).sum() / 8, (summer.LONGITUDE >= -118.05).sum() / 8]
    assert summarize(tmp_path, zones, months="7,8").observed_fires.tolist() == pytest.approx(expected)
    write_geotiff(path, stack.grid, build_map_metadata("expected_fires", MONTHS, {**provenance, "fires": 7}), values)
    assert "observed_fires" not in summarize(tmp_path, zones)


def test_summarize_reads_cell_values_at_points(output_directory, fires):
    write_output(output_directory, 1 - np.exp(-fires), name="probability")
    points = gpd.GeoSeries([shapely.Point(15e3, 75e3), shapely.MultiPoint([(95e3, 5e3), (-5e3, 0)])], crs=5070)
    with execution(tile=3):
        table = summarize(output_directory, points.to_crs(4326), months="Jul")
    expected = np.array([fires[6, 0, 1], fires[6, 7, 9], np.nan])
    np.testing.assert_allclose(table.expected_fires, expected)
    np.testing.assert_allclose(table.fires_per_km2, expected / 100, rtol=1e-4)
    np.testing.assert_allclose(table.probability, 1 - np.exp(-expected), rtol=1e-5)
    assert "probability" not in summarize(output_directory, points, months="Jul-Aug")


@pytest.mark.parametrize("crs", [5070, 4326])
def test_line_statistics_match_intersections_with_cells(output_directory, fires, crs):
    vertices = np.random.default_rng(1).uniform(-20_000, 110_000, (6, 2, 3, 2))
    lines = gpd.GeoSeries([shapely.MultiLineString(list(parts)) for parts in vertices], crs=5070)
    x, y = GRID.centres(*np.indices(GRID.shape).reshape(2, -1))
    cells = shapely.box(x - 5000, y - 5000, x + 5000, y + 5000)
    geod = pyproj.Geod(ellps="WGS84")
    with execution(tile=3):
        table = summarize(output_directory, lines.segmentize(500).to_crs(crs))
    density = fires.sum(axis=0).ravel() / 100
    for line, row in zip(lines, table.itertuples(), strict=True):
        pieces = gpd.GeoSeries(shapely.intersection(line, cells), crs=5070).to_crs(4326)
        lengths = np.array([geod.geometry_length(piece) / 1000 for piece in pieces])
        assert row.mapped_km == pytest.approx(lengths.sum(), rel=1e-4)
        assert row.fires_per_km2 == pytest.approx(np.average(density, weights=lengths), rel=2e-4)
        assert row.max_fires_per_km2 == pytest.approx(density[lengths > 0].max(), rel=1e-4)
        assert row.very_low_km + row.low_km + row.moderate_km + row.high_km + row.very_high_km == pytest.approx(
            row.mapped_km
        )


def test_segments_partition_lines(output_directory, tmp_path):
    bent = shapely.MultiLineString([[(0, 1e3), (5e3, 1e3), (5e3, 1e3), (5e3, 12e3)], [(9e4, 7e4), (11e4, 7e4)]])
    far = shapely.LineString([(5e5, 0), (6e5, 0)])
    lines = gpd.GeoDataFrame({"name": ["far", "bent"]}, geometry=[far, bent], crs=5070)
    whole = summarize(output_directory, lines).iloc[1]
    summarize(output_directory, lines, tmp_path / "s.gpkg", segment_length="7km")
    table = gpd.read_file(tmp_path / "s.gpkg")
    segments = table[1:]
    assert table.name.tolist() == ["far"] + ["bent"] * 6
    assert segments.length_km.iloc[[0, 1, 3, 4]].tolist() == pytest.approx([7] * 4, rel=1e-5)
    assert segments.start_km.tolist() == pytest.approx(segments.length_km.cumsum() - segments.length_km, abs=1e-3)
    assert segments.length.sum() == pytest.approx(bent.length)
    assert (segments.fires_per_km2 * segments.mapped_km).sum() == pytest.approx(whole.fires_per_km2 * whole.mapped_km)


@pytest.mark.parametrize(
    ("geometries", "segment_length", "message"),
    [
        ([shapely.Point(1, 1), shapely.box(0, 0, 9, 9)], None, "mixes point and polygon"),
        ([shapely.Point(1, 1)], "1km", "only lines"),
        ([shapely.Point(-9, -9)], None, "touch no mapped cell"),
        ([shapely.LineString([(1, 1), (1, 1)])], None, "touch no mapped cell"),
        ([shapely.LineString([(0, 0), (9e4, 0)])], "1000", "with a unit"),
        ([shapely.LineString([(0, 9), (9e4, 9)])], "0.001m", "the limit is"),
    ],
)
def test_summarize_rejects_invalid_features(output_directory, geometries, segment_length, message):
    with pytest.raises(InputError, match=message):
        summarize(output_directory, gpd.GeoSeries(geometries, crs=5070), segment_length=segment_length)


def test_summarize_compares_outlook_with_normal_and_shows_notes(tmp_path, fires):
    months = ("2012-12", "2013-01", "2013-02")
    provenance = {**PROVENANCE, "region_digest": None, "outlook": {"notes": ["", "No skill.", "No skill."]}}
    ratio = np.random.default_rng(2).uniform(0.5, 2, fires[:3].shape)
    for name, quantity, values in [
        ("expected_fires", "expected", fires[:3] * ratio),
        ("ratio_to_normal", "ratio", ratio),
    ]:
        metadata = RasterMetadata(months, quantity, name, "fires", provenance=provenance)
        write_geotiff(tmp_path / f"outlook/{name}.tif", GRID, metadata, values)
    zone = make_boxes((0, 0, 50, 80))
    table = summarize(tmp_path / "outlook", zone, months="2012-12:2013-01")
    assert table.normal_fires[0] == pytest.approx(fires[:2, :, :5].sum(), rel=1e-5)
    assert table.ratio_to_normal[0] == pytest.approx((fires[:3] * ratio)[:2, :, :5].sum() / table.normal_fires[0])
    assert table.map_notes[0] == "2013-01: No skill."
    assert "map_notes" not in summarize(tmp_path / "outlook", zone, months="Dec")
    assert "2013-01 to 2013-02: No skill." in run_cli("summarize", tmp_path / "outlook", "--top", 0.1).stdout
    for selection, message in [("Mar", "no outlook for Mar"), ("2013-02:2013-01", "backward"), ("2013", "not a dated")]:
        with pytest.raises(InputError, match=message):
            summarize(tmp_path / "outlook", zone, months=selection)


def test_summarize_gives_change_per_zone_for_scenario(tmp_path, fires):
    provenance = {**PROVENANCE, "scenario": {"note": "A long-run climate."}}
    write_output(tmp_path, 1.25 * fires, provenance=provenance)
    metadata = RasterMetadata(MONTHS, "change", "Change", "fires", provenance=provenance)
    write_geotiff(tmp_path / "maps/expected_fires_change.tif", GRID, metadata, 0.25 * fires)
    table = summarize(tmp_path, make_boxes((0, 0, 50, 80)), months=7)
    baseline = fires[6, :, :5].sum()
    assert table.loc[0, ["baseline_fires", "change_fires", "percent_change"]].tolist() == pytest.approx(
        [baseline, baseline / 4, 25], rel=1e-5
    )
    assert (table.attrs["baseline_total"], table.map_notes[0]) == (pytest.approx(fires[6].sum()), "A long-run climate.")


@pytest.mark.parametrize("crs", [5070, 4326])
def test_summarize_does_not_rank_sliver_of_neighbouring_zone(tmp_path, crs):
    output_directory = write_output(tmp_path, np.broadcast_to(np.arange(1.0, 11), (12, *GRID.shape)))
    zones = make_boxes((99.5, 0, 150, 80), (0, 0, 1, 1), (-2000, 0, 50, 80)).segmentize(5000).to_crs(crs)
    assert summarize(output_directory, zones)["rank"].tolist() == [pd.NA, 2, 1]
    assert summarize(output_directory, zones[:1])["rank"].tolist() == [1]
