import pandas as pd
import pytest
from outlook_cases import build_temperature, draw_anomalies, draw_dated_fires
from synthetic import run_cli, run_cli_json, write_project

ANOMALIES = draw_anomalies()


@pytest.fixture
def weather_project(tmp_path):
    path = write_project(tmp_path, draw_dated_fires(ANOMALIES))
    build_temperature(ANOMALIES[:-7]).to_netcdf(tmp_path / "tmax.nc")
    settings = '[weather]\ntmax = "tmax.nc"\n[features]\nlag = 1\n[model]\nparams = { n_estimators = 10 }\n'
    path.write_text(path.read_text() + settings)
    return path


def list_rerun_stages(results):
    return [name for name, result in results.items() if not result["reused"]]


@pytest.mark.slow
def test_stages_rerun_only_for_their_own_inputs(weather_project, tmp_path):
    results = run_cli_json("outlook", weather_project)
    assert [row["month"] for row in results["outlook"]["totals"]] == ["2013-06", "2013-07", "2013-08"]
    assert list_rerun_stages(run_cli_json("outlook", weather_project)) == []

    build_temperature(ANOMALIES[:-6]).to_netcdf(tmp_path / "tmax.nc")
    results = run_cli_json("outlook", weather_project)
    assert list_rerun_stages(results) == ["weather", "outlook"]
    assert results["outlook"]["totals"][0]["month"] == "2013-07"

    feed_option = ("--set", "outlook.recent_fires=fires.csv")
    results = run_cli_json("outlook", weather_project, "--period", "2012", "--lead", "2", *feed_option)
    assert list_rerun_stages(results) == ["outlook"]
    totals = pd.read_csv(tmp_path / "out" / "outlook" / "totals.csv")
    assert (totals.month.tolist(), set(totals.lead)) == ([f"2012-{month:02}" for month in range(1, 13)], {2})
    assert run_cli_json("outlook", weather_project)["outlook"]["totals"][0]["month"] == "2013-07"

    revised = ANOMALIES[:-6].copy()
    revised[30] += 1
    build_temperature(revised).to_netcdf(tmp_path / "tmax.nc")
    assert list_rerun_stages(run_cli_json("outlook", weather_project)) == ["weather", "fit", "outlook"]

    weather_project.write_text(weather_project.read_text().replace('tmax = "tmax.nc"\n', ""))
    run_cli_json("fit", weather_project)
    assert not list((tmp_path / "out").glob("outlook/*.tif"))
    assert not list((tmp_path / "out").glob("aligned/weather/*/*.tif"))


def test_outlook_without_inputs_names_them(project):
    result = run_cli("outlook", project)
    assert (result.exit_code, "neither a [weather] table nor outlook.recent_fires" in result.stderr) == (2, True)


@pytest.mark.parametrize("value", ["7", "-1", "true", "1.5"])
def test_invalid_max_lead_is_refused(project, value):
    assert "from 0 to 6" in run_cli("fit", project, "--set", f"outlook.max_lead={value}").stderr
