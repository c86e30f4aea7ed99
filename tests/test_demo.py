import numpy as np
import pytest
from synthetic import run_cli_json

from wildfire_gis.geotiff import read_tile
from wildfire_gis.writers.outlook import Outlook

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo")]


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo") / "démo dir"
    return directory / "out", run_cli_json("demo", directory)


def test_demo_recovers_true_probability(demo_run):
    output_directory, _ = demo_run
    names = {file.name for file in output_directory.iterdir()}
    assert names >= {"aligned", "maps", "outlook", "model.zip", "metrics.json", "report.html"}
    assert "features.parquet" not in names
    probability = read_tile(output_directory / "maps" / "probability.tif")
    truth = read_tile(output_directory.parent / "truth.tif")
    assert np.corrcoef(probability.ravel(), truth.ravel())[0, 1] > 0.95
    assert probability.sum() == pytest.approx(truth.sum(), rel=0.05)


def test_demo_outlook_recovers_known_effect(demo_run):
    output_directory, result = demo_run
    assert result["outlook_truth"]["correlation"] > 0.9
    assert result["outlook_truth"]["slope"] == pytest.approx(1, abs=0.25)
    july = Outlook.from_directory(output_directory / "outlook").region_totals.loc["2021-07"]
    assert july.expected_fires > 1.3 * july.normal_fires  # after the dry spring
