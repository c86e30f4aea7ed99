import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from outlook_cases import build_temperature, compute_dated_rate, draw_anomalies, draw_dated_fires
from synthetic import GRID, make_stack

import wildfire_gis as wg
from wildfire_gis.alignment.weather import align_weather

pytestmark = pytest.mark.xdist_group("outlook")

ANOMALIES = draw_anomalies()
FIRES = draw_dated_fires(ANOMALIES)
SETTINGS = {"lag": 1, "params": {"n_estimators": 20, "learning_rate": 0.3}}


@pytest.fixture(scope="module")
def weather_stack(tmp_path_factory):
    return make_stack(tmp_path_factory.mktemp("outlook"), FIRES, weather={"tmax": build_temperature(ANOMALIES)})


@pytest.fixture(scope="module")
def model(weather_stack):
    return wg.fit(weather_stack, **SETTINGS)


def replace_weather(stack, anomalies, directory):
    shutil.copytree(stack.directory, directory)
    align_weather({"tmax": build_temperature(anomalies)}, GRID, directory, overwrite=True)
    return wg.Stack.open(directory)


def test_lead_zero_recovers_true_rate(model, weather_stack):
    outlook = wg.predict_outlook(model, weather_stack, period=(2011, 2013), lead=0)
    true_totals = compute_dated_rate(ANOMALIES)[10:].sum(axis=(2, 3)).ravel()
    true_normals = compute_dated_rate(ANOMALIES)[:10].sum(axis=(2, 3)).mean(axis=0)
    true_log_ratios = np.log(true_totals / np.tile(true_normals, 3))
    log_ratios = np.log(outlook.totals.expected_fires / outlook.totals.normal_fires)
    assert np.corrcoef(log_ratios, true_log_ratios)[0, 1] > 0.9
    assert np.polyfit(true_log_ratios, log_ratios, 1)[0] == pytest.approx(1, abs=0.2)
    assert all("not a forecast" in note for note in outlook.notes.values())


def test_skill_falls_with_lead(model):
    gains = [model.outlook.find_lead(lead, uses_recent_fires=False).skill_gain for lead in range(4)]
    assert gains == sorted(gains, reverse=True)
    assert model.outlook.find_lead(1, uses_recent_fires=False).has_skill


def test_intervals_cover_later_years(model, weather_stack):
    totals = wg.predict_outlook(model, weather_stack, period="2011-01:2013-12").totals
    observed = FIRES.DISCOVERY_DATE.str[:7].value_counts().reindex(totals.month).to_numpy()
    assert 0.75 <= ((totals.q05 <= observed) & (observed <= totals.q95)).mean() < 1


def test_forecast_follows_last_weather_month(model, weather_stack, tmp_path):
    outlook = wg.predict_outlook(model, weather_stack, tmp_path)
    assert outlook.totals[["month", "lead"]].to_numpy().tolist() == [["2014-01", 1], ["2014-02", 2], ["2014-03", 3]]
    normal = wg.predict(model, weather_stack, applicability=False).read("expected_fires")[:3]
    np.testing.assert_allclose(outlook.read("ratio_to_normal") * normal, outlook.read("expected_fires"), rtol=1e-4)
    np.testing.assert_allclose(
        outlook.read("expected_fires").sum(axis=(1, 2)), outlook.totals.expected_fires, rtol=1e-5
    )
    assert (outlook.read("expected_fires") >= outlook.read("probability")).all()
    pd.testing.assert_frame_equal(wg.Outlook.from_directory(tmp_path).totals, outlook.totals)


@pytest.mark.parametrize("lead", range(4))
def test_inputs_after_cutoff_change_nothing(model, weather_stack, tmp_path, lead):
    target = pd.Period("2012-07")
    weather_stop = 12 * 12 + 7 - lead
    first_unknown_month = str(target - max(lead, 1) + 1)

    def predict(stack, fires):
        return wg.predict_outlook(model, stack, period=str(target), lead=lead, recent_fires=fires).read()

    expected = predict(weather_stack, FIRES)
    anomalies = ANOMALIES.copy()
    anomalies[weather_stop:] += 3
    is_later = first_unknown_month <= FIRES.DISCOVERY_DATE
    altered_fires = FIRES[~is_later | (FIRES.index % 3 == 0)]
    assert np.array_equal(predict(replace_weather(weather_stack, anomalies, tmp_path / "a"), altered_fires), expected)

    # The month of each cutoff does count.
    anomalies[weather_stop - 1] += 3
    assert not np.array_equal(predict(replace_weather(weather_stack, anomalies, tmp_path / "b"), FIRES), expected)
    is_cutoff_month = FIRES.DISCOVERY_DATE.str[:7] == str(target - max(lead, 1))
    assert not np.array_equal(predict(weather_stack, FIRES[~is_cutoff_month | (FIRES.index % 2 == 0)]), expected)


def test_weather_after_record_does_not_change_fit(model, weather_stack, tmp_path):
    anomalies = ANOMALIES.copy()
    anomalies[11 * 12 :] *= -1
    other_model = wg.fit(replace_weather(weather_stack, anomalies, tmp_path / "aligned"), **SETTINGS)
    for lead_model, other in zip(model.outlook.leads, other_model.outlook.leads, strict=True):
        assert np.array_equal(lead_model.weather_slopes, other.weather_slopes)


def test_shuffled_weather_gives_no_gain(weather_stack, tmp_path):
    stack = replace_weather(weather_stack, np.random.default_rng(1).permutation(ANOMALIES), tmp_path / "aligned")
    outlook = wg.predict_outlook(wg.fit(stack, max_lead=1, **SETTINGS), stack, period=(2011, 2013))
    assert all("No skill" in note for note in outlook.totals.note)
    true_rate = compute_dated_rate(ANOMALIES)[10:].reshape(-1, *GRID.shape)

    def compute_deviance(rate):
        return (true_rate * np.log(true_rate / rate) - true_rate + rate).sum()

    expected = outlook.read("expected_fires")
    assert compute_deviance(expected) == pytest.approx(
        compute_deviance(expected / outlook.read("ratio_to_normal")), rel=0.05
    )


def test_weather_leaves_long_run_map_unchanged(model, weather_stack, tmp_path):
    plain_stack = make_stack(tmp_path, FIRES)
    plain_model = wg.fit(plain_stack, **SETTINGS)
    assert plain_model.outlook is None
    expected = wg.predict(plain_model, plain_stack, applicability=False).read()
    assert np.array_equal(wg.predict(model, weather_stack, applicability=False).read(), expected)
    with pytest.raises(wg.InputError, match="fitted without an outlook"):
        wg.predict_outlook(plain_model, plain_stack)


def test_recent_fires_alone_track_true_rate(tmp_path):
    stack = make_stack(tmp_path, FIRES)
    model = wg.fit(stack, max_lead=1, **SETTINGS)
    totals = wg.predict_outlook(model, stack, period=(2011, 2013), recent_fires=FIRES).totals
    true_totals = compute_dated_rate(ANOMALIES)[10:].sum(axis=(2, 3)).ravel()
    assert np.corrcoef(totals.expected_fires / totals.normal_fires, true_totals / totals.normal_fires)[0, 1] > 0.4
    with pytest.raises(wg.InputError, match="needs recent_fires"):
        wg.predict_outlook(model, stack)


def test_saved_model_and_tiling_give_same_outlook(model, weather_stack, tmp_path):
    options = {"period": "2010-11:2011-02", "recent_fires": FIRES}
    expected = wg.predict_outlook(model, weather_stack, **options)
    model.save(tmp_path / "model.zip")
    with wg.execution(tile=16):
        outlook = wg.predict_outlook(tmp_path / "model.zip", weather_stack, **options)
    assert np.array_equal(outlook.read(), expected.read())
    assert ["In-sample" in note for note in outlook.notes.values()] == [True, True, False, False]


def test_zone_totals_add_up_and_have_wider_intervals(model, weather_stack):
    boxes = shapely.box([-120, -118.05, 10], [36, 36, 10], [-118.05, -116, 11], [39, 39, 11])
    zones = gpd.GeoDataFrame({"name": ["West", "East", "Elsewhere"]}, geometry=boxes, crs=4326)
    totals = wg.predict_outlook(model, weather_stack, period="2012-07", zones=zones).totals.set_index("zone")
    assert totals.expected_fires[["West", "East"]].sum() == pytest.approx(totals.expected_fires["all"], rel=1e-5)
    relative_width = (totals.q95 - totals.q05) / totals.expected_fires
    assert relative_width["West"] > relative_width["all"]
    assert totals.loc["Elsewhere", ["expected_fires", "q50", "p_above_normal"]].isna().all()


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (FIRES[FIRES.DISCOVERY_DATE < "2012-06-15"], "needs the fires of 2012-06"),
        (FIRES[FIRES.DISCOVERY_DATE > "2012-07"], "needs the fires of 2012-06"),
        (FIRES[FIRES.DISCOVERY_DATE.str[:7] != "2011-08"], "no record from 2011-08 through 2011-08"),
        (FIRES[FIRES.FIRE_SIZE > 30], "almost no fire under"),
        (FIRES.iloc[::4], "where the record gives"),
        (FIRES[FIRES.DISCOVERY_DATE > "2011"].iloc[::10], "where the record gives"),
    ],
    ids=["ends early", "starts late", "gap", "larger fires", "sparse", "sparse without overlap"],
)
def test_deficient_feed_is_refused(model, weather_stack, feed, message):
    with pytest.raises(wg.InputError, match=message):
        wg.predict_outlook(model, weather_stack, period="2012-07", recent_fires=feed)


def test_feed_is_filtered_to_record_sizes(tmp_path):
    large_fires = FIRES[FIRES.FIRE_SIZE >= 10]
    stack = make_stack(tmp_path, large_fires)
    model = wg.fit(stack, max_lead=1, **SETTINGS)
    maps = [
        wg.predict_outlook(model, stack, period="2012-07", recent_fires=feed).read() for feed in (FIRES, large_fires)
    ]
    assert np.array_equal(*maps)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "2014-02"}, "needs the weather of 2014-01"),
        ({"period": "2000-01"}, "needs the weather of 1999-12"),
        ({"lead": 4}, "from 0 to max_lead, 3"),
        ({"lead": 1.5}, "whole number"),
        ({"period": "July"}, "such as 2012-07"),
        ({"period": "2013:2012"}, "ends before it starts"),
    ],
)
def test_invalid_request_is_refused(model, weather_stack, options, message):
    with pytest.raises(wg.InputError, match=message):
        wg.predict_outlook(model, weather_stack, **options)


def test_short_record_gets_no_outlook(tmp_path):
    stack = make_stack(tmp_path, FIRES, years=(2001, 2004), weather={"tmax": build_temperature(ANOMALIES)})
    with pytest.warns(wg.DataWarning, match="needs 5 years or more of fires with weather, and there are 4"):
        model = wg.fit(stack, **SETTINGS)
    with pytest.raises(wg.InputError, match="needs 5 years or more"):
        wg.predict_outlook(model, stack)
