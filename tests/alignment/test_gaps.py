"""Gaps in a fire record are excluded and listed, and real quiet periods are not."""

import json
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from synthetic import draw_fires, generate_random_field, run_cli, run_cli_json, write_on_grid, write_project

from wildfire_gis import Grid, InputError, Stack, align, evaluate_map, fit, lag_table, predict, read_fires
from wildfire_gis.alignment.fires import StudyArea, align_fires
from wildfire_gis.alignment.gap_statistics import find_gap_runs, segment_graph
from wildfire_gis.alignment.gaps import REGION_CRITERIA, CoverageOptions
from wildfire_gis.alignment.region import compute_region_fractions
from wildfire_gis.features.history import HistoryFeatures
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.features.sampling import sample_outcomes
from wildfire_gis.features.targets import TARGETS
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.geotiff import read_tile
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.validation.baselines import predict_kernel_density

GRID = Grid.from_bounds((-120, 38, -119, 39), crs=4326, resolution=0.1)
EAST = gpd.GeoDataFrame(geometry=[shapely.box(-119.5, 38, -119, 39)], crs=4326)
SUMMER_PEAK = np.array([0, 0, 0.2, 1, 5, 20, 35, 28, 9, 1.6, 0.2, 0]) / 100


def draw_uniform_fires(annual_count=500, years=range(2011, 2021), seed=0):
    random = np.random.default_rng(seed)
    year = np.repeat(years, annual_count)
    dates = pd.to_datetime(year.astype(str)) + pd.to_timedelta(random.integers(365, size=len(year)), "D")
    lon, lat = random.uniform((-120, 38), (-119, 39), (len(year), 2)).T
    return pd.DataFrame({"lon": lon, "lat": lat, "date": dates, "acres": random.lognormal(0, 2, len(year))})


def align_record(directory, fires, **options):
    layers = {"elevation": write_on_grid(directory / "elevation.tif", generate_random_field(GRID.shape, seed=0), GRID)}
    return align(layers, **{"grid": GRID, "region": "bounds", "fires": fires, "years": (2011, 2020), **options})


def list_gaps(stack):
    return [(gap.period_label, gap.bounds) for gap in stack.gaps]


def predict_annual_fires(stack):
    return predict(fit(stack, lag=1), stack, applicability=False).read("expected_fires").sum(axis=0)


@pytest.mark.parametrize(
    ("annual_count", "is_missing", "periods"),
    [
        (500, "'2013-07-01' <= date < '2015-01-01'", ["2013-07 to 2014-12"]),
        (90, "date.dt.year in [2012, 2014, 2016, 2018]", ["2012", "2014", "2016", "2018"]),
        (500, "date < '2016-01-01' and index % 20 > 0", ["2011 to 2015"]),
    ],
)
def test_region_wide_gaps_leave_annual_total(tmp_path, annual_count, is_missing, periods):
    stack = align_record(tmp_path, draw_uniform_fires(annual_count).query(f"not ({is_missing})"))
    assert list_gaps(stack) == [(period, None) for period in periods]
    assert predict_annual_fires(stack).sum() == pytest.approx(annual_count, rel=0.02)
    assert np.nansum(read_tile(stack.directory / "fires.tif")) == stack.ledger.kept == len(stack.fires)


def test_mistyped_dates_do_not_extend_record(tmp_path):
    fires = draw_uniform_fires(200, range(2011, 2016))
    fires.loc[[0, 1], "date"] = pd.to_datetime(["2009-06-14", "2010-03-02"])
    stack = align_record(tmp_path, fires, years=None)
    assert stack.span[0] == date(2011, 1, 1)
    assert stack.ledger.filtered == {"in a gap of the record": 2}
    assert predict_annual_fires(stack).sum() == pytest.approx(200, rel=0.02)


def test_date_mistyped_by_decades_in_sparse_record(tmp_path):
    fires = draw_uniform_fires(10)
    fires.loc[0, "date"] = pd.Timestamp("1970-01-01")
    assert align_record(tmp_path, fires, years=None).span[0].year == 2011


@pytest.fixture(scope="module")
def east_gap_stack(tmp_path_factory):
    fires = draw_uniform_fires().query("lon < -119.5 or date >= '2016-01-01'")
    return align_record(tmp_path_factory.mktemp("east"), fires)


def test_local_gap_is_outlined_and_stored(east_gap_stack):
    stack = Stack.open(east_gap_stack.directory)
    assert list_gaps(stack) == [("2011 to 2015", (-119.5, 38, -119, 39))]
    fractions = stack.exposure.get_fractions(np.array([[4], [5]]), np.array([2010, 2015, 2016, 2021]), 12)
    assert fractions.tolist() == [[0, 1, 1, 0], [0, 0, 1, 0]]
    table = lag_table(stack, lag=1)
    assert (table.years_observed == np.where(table.col < 5, 10, 5)).all()


def test_local_gap_leaves_totals_of_both_halves(east_gap_stack):
    model = fit(east_gap_stack, lag=1)
    maps = predict(model, east_gap_stack, applicability=False)
    annual = maps.read("expected_fires").sum(axis=0)
    assert annual.sum() == pytest.approx(500, rel=0.02)
    assert [annual[:, :5].sum(), annual[:, 5:].sum()] == pytest.approx([250, 250], rel=0.06)
    assert model.count_model.density * GRID.areas(*np.indices(GRID.shape)).sum() == pytest.approx(500, rel=0.02)
    burning_years = east_gap_stack.fires.groupby(["row", "col"]).year.nunique().unstack().to_numpy()
    burning_fraction = (burning_years / np.repeat([10, 5], 5)).mean()
    assert maps.read("annual_probability").mean() == pytest.approx(burning_fraction, abs=0.001)


def test_history_baseline_and_labels_skip_local_gap(east_gap_stack):
    record = FireObservations.from_stack(east_gap_stack)
    outcomes = sample_outcomes(record, 100_000, seed=0)
    is_east = outcomes.cell % 10 >= 5
    assert (outcomes.weight[is_east].sum(), outcomes.weight[~is_east].sum()) == (50 * 60, 50 * 120)
    baseline = predict_kernel_density(record, TARGETS["occurrence"], 1, outcomes)
    assert [baseline[is_east].mean(), baseline[~is_east].mean()] == pytest.approx([1 - np.exp(-5 / 12)] * 2, rel=0.06)
    patch = TileCells.from_tile(east_gap_stack, GRID.extent)
    columns = {
        str(getattr(key, "name", key)): values
        for key, values in HistoryFeatures(record).compute_features(patch).items()
    }
    for name in ("history_rate_1", "history_trend_1"):
        assert columns[name][patch.cols >= 5].mean() == pytest.approx(columns[name][patch.cols < 5].mean(), abs=0.08)


@pytest.mark.parametrize(("band_count", "probability"), [(12, 1 - np.exp(-5 / 12)), (1, 1 - np.exp(-5))])
def test_true_map_scores_as_calibrated_despite_local_gap(east_gap_stack, tmp_path, band_count, probability):
    path = write_on_grid(tmp_path / "map.tif", np.full((band_count, 10, 10), probability, "float32"), GRID)
    scores = evaluate_map(east_gap_stack, path).designs["given_map"]["map"]
    assert scores["expected_over_observed"]["value"] == pytest.approx(1, abs=0.03)


def test_gap_in_one_polygon_is_named(tmp_path):
    shapes = [shapely.box(-120, 38, -119.3, 39), shapely.box(-119.3, 38, -119, 39)]
    region = gpd.GeoDataFrame({"code": ["A", "B"], "NAME": ["Alder", "Birch"]}, geometry=shapes, crs=4326)
    fires = draw_uniform_fires().query("lon < -119.3 or date.dt.year not in [2013, 2014]")
    [gap] = align_record(tmp_path, fires, region=region.to_crs(3310)).gaps
    assert str(gap).startswith("2013 to 2014, Birch (119.3°W to 119°W, 38°N to 39°N): 0 recorded where about")
    assert gap.expected_fires == pytest.approx(300, rel=0.1)


def test_local_gap_with_some_fires_reported_is_outlined(tmp_path):
    fires = draw_uniform_fires().query("lat < 38.6 or date >= '2018-01-01' or index % 20 == 0")
    assert list_gaps(align_record(tmp_path, fires)) == [("2011 to 2017", (-120, 38.6, -119, 39))]


def test_record_without_months_has_gaps_too(tmp_path):
    fires = draw_uniform_fires().query("date.dt.year != 2012 and (lon < -119.5 or date.dt.year != 2018)")
    stack = align_record(tmp_path, fires.assign(year=fires.date.dt.year).drop(columns="date"))
    assert list_gaps(stack) == [("2012", None), ("2018", (-119.5, 38, -119, 39))]


def test_years_beyond_file_are_excluded(tmp_path):
    stack = align_record(tmp_path, draw_uniform_fires().query("date < '2020-11-01'"), years=(2005, 2020))
    assert [gap.period_label for gap in stack.gaps] == ["2005 to 2010", "2020-11 to 2020-12"]
    assert stack.span == (date(2011, 1, 1), date(2020, 10, 31))


def test_file_that_stops_within_month_has_part_of_that_month(tmp_path):
    fires = draw_uniform_fires().query("date <= '2020-07-12'")
    stack = align_record(tmp_path, fires)
    assert stack.observed[-1, 5:8].tolist() == [1, fires.date.max().day / 31, 0]


def test_year_without_large_fires_is_observed(tmp_path):
    fires = draw_uniform_fires().query("acres < 2 or date.dt.year != 2014")
    assert align_record(tmp_path, read_fires(fires, min_size="2 acres")).gaps == ()


def test_missing_small_fires_do_not_exclude_large_ones(tmp_path):
    fires = draw_uniform_fires().query("acres >= 30 or date >= '2016-01-01'")
    assert [gap.period_label for gap in align_record(tmp_path, fires).gaps] == ["2011 to 2015"]
    assert align_record(tmp_path, read_fires(fires, min_size="30 acres")).gaps == ()


def test_year_without_sizes_is_gap_under_size_filter(tmp_path):
    fires = draw_uniform_fires()
    fires.loc[fires.date.dt.year == 2014, "acres"] = np.nan
    assert list_gaps(align_record(tmp_path, read_fires(fires, min_size="1 acre"))) == [("2014", None)]


def test_year_removed_from_read_frame_is_gap(tmp_path):
    frame = read_fires(draw_uniform_fires(), min_size="1 acre")
    assert list_gaps(align_record(tmp_path, frame[frame.year != 2014])) == [("2014", None)]


def test_year_without_sizes_is_not_year_without_burned_area(tmp_path):
    fires = draw_uniform_fires()
    fires.loc[fires.date.dt.year == 2014, "acres"] = np.nan
    with pytest.raises(InputError, match=r"fires of 2014 have no size.*fires\.unobserved"):
        fit(align_record(tmp_path, fires), target="burned-area")
    stack = align_record(tmp_path, fires, unobserved=[{"years": [2014, 2014]}])
    burned_area = predict(fit(stack, target="burned-area", lag=1), stack, applicability=False).read()
    assert burned_area.sum() == pytest.approx(stack.fires.hectares.sum() / 9, rel=0.03)


def test_steady_record_with_quiet_year_loses_nothing(tmp_path):
    stack = align_record(tmp_path, draw_uniform_fires().query("date.dt.year != 2014 or index % 3 == 0"))
    assert (stack.gaps, stack.ledger.filtered, stack.observed.min()) == ((), {}, 1)


def test_one_source_of_fires_that_stops_is_no_gap(tmp_path):
    railway = draw_uniform_fires(300, range(2011, 2016), seed=1).assign(lon=-119.55, lat=38.55)
    assert align_record(tmp_path, pd.concat([draw_uniform_fires(50), railway])).gaps == ()


@pytest.mark.parametrize("season", [np.full(12, 1 / 12), SUMMER_PEAK, np.ones(1)], ids=["flat", "summer", "yearly"])
@pytest.mark.parametrize(
    ("annual_means", "log_deviation"),
    [
        (np.full(20, 3), 0),
        (np.full(10, 30), 0.3),
        (np.full(20, 500), 0.7),
        (np.linspace(10, 1000, 20), 0.1),
        (30 * 1.15 ** np.arange(30), 0.1),
        (np.r_[[100] * 5, 3000, [100] * 4], 0.2),
    ],
    ids=["sparse", "small", "variable", "linear trend", "exponential trend", "extreme year"],
)
def test_complete_records_have_no_gaps(season, annual_means, log_deviation):
    random = np.random.default_rng(0)
    for _ in range(15):
        means = np.outer(annual_means * random.lognormal(0, log_deviation, len(annual_means)), season)
        counts = random.poisson(means * random.lognormal(0, log_deviation * (len(season) > 1), means.shape))
        assert find_gap_runs(counts, np.ones(counts.shape), REGION_CRITERIA) == []


@pytest.mark.parametrize(("start", "stop"), [(36, 48), (42, 43), (0, 84), (60, 120)])
def test_gap_in_seasonal_record_is_found_exactly(start, stop):
    counts = np.random.default_rng(0).poisson(500 * SUMMER_PEAK, (10, 12))
    counts.ravel()[start:stop] = 0
    assert [run[:2] for run in find_gap_runs(counts, np.ones((10, 12)), REGION_CRITERIA)] == [(start, stop)]


def test_segmentation_matches_exhaustive_search():
    random = np.random.default_rng(0)
    nodes = np.arange(9).reshape(3, 3)
    edges = np.r_[nodes[:-1].ravel(), nodes[:, :-1].ravel()], np.r_[nodes[1:].ravel(), nodes[:, 1:].ravel()]
    masks = (np.arange(512)[:, None] >> np.arange(9) & 1).astype(bool)
    for _ in range(20):
        scores, penalties = random.integers(-20, 20, 9), random.integers(0, 5, 12)
        totals = masks @ scores - (masks[:, edges[0]] != masks[:, edges[1]]) @ penalties
        assert totals[segment_graph(scores, edges, penalties) @ (1 << np.arange(9))] == totals.max()


def test_declared_gaps_apply_under_complete_coverage(tmp_path):
    unobserved = [{"years": [2012]}, {"years": ["2015-03", date(2016, 6, 10)], "region": EAST}, {"years": [1990, 1991]}]
    fires = draw_uniform_fires().query("date.dt.year != 2019")
    stack = align_record(tmp_path, fires, coverage="complete", unobserved=unobserved)
    assert list_gaps(stack) == [("2012", None), ("2015-03 to 2016-06", (-119.5, 38, -119, 39))]
    excluded = fires.query("date.dt.year == 2012 or (lon > -119.5 and '2015-03-01' <= date < '2016-07-01')")
    assert stack.ledger.filtered == {"in a gap of the record": len(excluded)}


@pytest.mark.parametrize("model", ["boosted", "spatial-logistic"])
def test_area_that_is_never_observed_is_still_mapped(tmp_path, model):
    stack = align_record(tmp_path, draw_uniform_fires(60), unobserved=[{"years": [2011, 2020], "region": EAST}])
    assert np.isnan(read_tile(stack.directory / "fires.tif")[:, :, 5:]).all()
    assert lag_table(stack, lag=1).col.max() == 4
    annual = predict(fit(stack, model, lag=1), stack, applicability=False).read("expected_fires").sum(axis=0)
    assert annual[:, :5].sum() == pytest.approx(len(stack.fires) / 10, rel=0.02)
    assert annual[:, 5:].sum() == pytest.approx(30, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coverage": "full"}, "fires.coverage"),
        ({"unobserved": [1994]}, "list of tables"),
        ({"unobserved": [{"year": [1994]}]}, "years"),
        ({"unobserved": [{"years": [2015, 2012]}]}, "fires.unobserved.years runs backward"),
        ({"unobserved": [{"years": [2000, 2030]}]}, "no fires outside fires.unobserved"),
        ({"unobserved": [{"years": [2012], "region": EAST.translate(10, 0)}]}, "covers no modelled cell"),
    ],
)
def test_invalid_coverage_options_are_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        align_record(tmp_path, draw_uniform_fires(20), **options)


def test_command_lists_gaps_and_its_advice_works(tmp_path):
    fires = draw_fires()
    project = write_project(tmp_path, fires[~fires.DISCOVERY_DATE.str.startswith("2004")])
    text = run_cli("align", project).stdout
    assert "2004, whole region: 0 recorded where about" in text
    assert 'fires.coverage = "complete"' in text
    [gap] = run_cli_json("align", project)["align"]["fires"]["gaps"]
    assert (gap["first"], gap["last"], gap["reason"]) == ("2004-01", "2004-12", "detected")
    assert json.loads((tmp_path / "out/aligned/stack.json").read_text())["fires"]["gaps"] == [gap]
    assert run_cli_json("align", project, "--set", "fires.coverage=complete")["align"]["fires"]["gaps"] == []


def test_unknown_cause_fraction_is_that_of_region(tmp_path):
    fires = draw_uniform_fires(100)
    fires["cause"] = np.where((fires.lon > -119.5) & (fires.index % 5 < 2), "Unknown", "Arson")
    frame = load_fires(fires, cause="human", unknown_cause="exclude")
    expected = (fires.cause[fires.lon > -119.5] == "Unknown").mean()
    assert align_record(tmp_path, frame, region=EAST).unknown_cause_fraction == pytest.approx(expected)


@pytest.mark.slow
def test_real_record_lists_its_missing_year_and_states(real_data):
    grid = Grid.from_bounds((-125, 24.5, -66.5, 50), crs=4326, resolution="10arcmin")
    states = gpd.read_file(real_data / "other/lower48_states.gpkg")
    shares = compute_region_fractions(states, grid)
    fires = load_fires(real_data / "fires/fpa_fod_dated_without_1994.parquet", min_size="10 acres")
    placed = align_fires(fires, StudyArea(grid, shares, shares, states), (1992, 2010), CoverageOptions(True, ()))
    missing_years = {}
    for gap in placed.gaps:
        years = {year for year in range(1992, 2011) if gap.first <= f"{year}-02" and f"{year}-11" <= gap.last}
        missing_years.setdefault(gap.name, set()).update(years)
    assert missing_years[None] == {1994}
    assert missing_years["Pennsylvania"] == set(range(1992, 2002))
    assert missing_years["Tennessee"] == {*range(1992, 1997), 2003, 2004}
    assert missing_years["Louisiana"] == {*range(1992, 1997), 2003, 2004, 2007}
    assert not missing_years.keys() & {"California", "Arizona", "Oregon", "Idaho", "Nevada", "Florida", "Georgia"}
    assert placed.fires.ledger.filtered["in a gap of the record"] < 0.03 * len(placed.fires.table)
