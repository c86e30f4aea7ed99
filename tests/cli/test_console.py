"""What a command writes to stdout and stderr."""

import json

import pytest
from click.testing import CliRunner
from synthetic import run_cli

from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.errors import warn_about_data

# The command must print the warning even where the caller's filters would raise it.
pytestmark = pytest.mark.filterwarnings("error::wildfire_gis.errors.DataWarning")
MESSAGE = "fires.csv: 3 rows have no date."


@build_command
def emit_data_warning():
    warn_about_data(MESSAGE)
    return CommandResult("Finished", {"rows": 7})


def test_data_warning_is_one_line_on_stderr():
    for _ in range(2):  # a second command in the same process must print it again
        result = CliRunner().invoke(emit_data_warning)
        assert (result.exit_code, result.stdout, result.stderr) == (0, "Finished\n", f"Warning: {MESSAGE}\n")


def test_data_warning_is_one_json_event():
    result = CliRunner().invoke(emit_data_warning, ["--json"])
    assert json.loads(result.stdout) == {"rows": 7}
    assert list(map(json.loads, result.stderr.splitlines())) == [{"event": "warning", "message": MESSAGE}]


def test_json_flag_makes_both_streams_json(project):
    result = run_cli("features", project, "--set", "features.lag=0", "--json")
    assert json.loads(result.stdout)["features"]["rows"] == 30 * 40 * 12
    assert {json.loads(line)["event"] for line in result.stderr.splitlines()} == {"note", "progress"}
    assert json.loads(run_cli("align", "missing.toml", "--json").stderr)["event"] == "error"
