"""The example notebook runs, and its results display briefly."""

import html
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import wildfire_gis as wg

NOTEBOOK = Path(__file__).parents[1] / "examples" / "arrays_to_outlook.ipynb"
CODE_CELLS = [cell for cell in json.loads(NOTEBOOK.read_bytes())["cells"] if cell["cell_type"] == "code"]

pytestmark = pytest.mark.xdist_group("examples")


@pytest.fixture(scope="module")
def results():
    """Return the variables of the notebook, after all its cells have run."""
    plt.switch_backend("agg")
    variables = {}
    for cell in CODE_CELLS:
        exec("".join(cell["source"]), variables)
    yield variables
    plt.close("all")


def test_notebook_is_stored_without_outputs():
    assert [(cell["outputs"], cell["execution_count"]) for cell in CODE_CELLS] == [([], None)] * len(CODE_CELLS)


@pytest.mark.slow
def test_map_recovers_the_simulated_rate(results):
    true_rate = results["rate"].groupby("time.month").mean()
    expected_fires = results["dataset"].expected_fires
    assert expected_fires.sum() == pytest.approx(len(results["fires"]) / 10, rel=0.05)
    assert np.corrcoef(true_rate.values.ravel(), expected_fires.values.ravel())[0, 1] > 0.85
    assert results["scores"].verdict.skill > 0.05


@pytest.mark.slow
def test_reopened_outlook_has_dated_months_and_its_totals(results):
    outlook = results["outlook"]
    reopened = wg.open_maps(outlook.paths["probability"].parent)
    assert isinstance(reopened, wg.Outlook)
    assert reopened.paths == outlook.paths
    dataset = reopened.to_xarray()
    assert dataset.time.dt.strftime("%Y-%m").values.tolist() == ["2021-07", "2021-08"]
    assert dataset.lead.values.tolist() == [1, 2]
    np.testing.assert_allclose(dataset.expected_fires.sum(["y", "x"]), reopened.totals.expected_fires, rtol=1e-3)


@pytest.mark.slow
def test_hindcast_shows_its_note_in_every_view(results):
    hindcast = results["hindcast"]
    note = hindcast.totals.note[0]
    assert note
    for axes in (hindcast.plot(), hindcast.plot_totals()):
        assert note in " ".join(axes.get_xlabel().split())
    assert note in html.unescape(hindcast._repr_html_())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["reliability", "gain", "precision", "by_month", "by_year"])
def test_evaluation_chart_names_its_design(kind, results):
    axes = results["scores"].plot(kind)
    assert axes.has_data()
    assert axes.get_title() == "Held out: later years"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stack", "model", "maps", "scores", "outlook", "hindcast"])
def test_result_has_short_text_and_html(name, results):
    assert len(repr(results[name])) < 25 * 80  # one terminal screen
    assert "<table" in results[name]._repr_html_()
    assert len(results[name]._repr_html_()) < 10_000
