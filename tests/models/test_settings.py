"""The schema of model settings, through each entry point."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from synthetic import run_cli

from wildfire_gis import InputError, compare, evaluate, fit, select, tune
from wildfire_gis.features.targets import TARGETS
from wildfire_gis.models.settings import REDUCTION_METHODS, Settings, build_settings
from wildfire_gis.project.loading import Project

INVALID_SETTINGS = [
    ("history", "false", "model.history", "model.history is 'false', but it must be true or false"),
    ("lag", 2.5, "features.lag", "features.lag is 2.5, but it must be a whole number from 0 to 30"),
    ("lag", True, "features.lag", "features.lag is True"),
    ("target", "ocurrence", "model.target", "Did you mean 'occurrence'"),
    ("large_fire", 100, "model.large_fire", "needs a number and a unit"),
    ("columns", {"a": 1}, "model.columns", "a list of layer or column names"),
    ("reduce", {"method": "pca", "components": 0}, "model.reduce", "model.reduce.components is 0"),
    ("params", 3, "model.params", "model.params is 3"),
    ("seed", "1", "seed", "seed is '1'"),
]


@pytest.mark.parametrize(("argument", "value", "key", "message"), INVALID_SETTINGS)
def test_python_and_project_file_reject_the_same_settings(stack, project, argument, value, key, message):
    for function in (fit, evaluate, compare, tune, select):
        with pytest.raises(InputError, match=message):
            function(stack, **{argument: value})
    with pytest.raises(InputError, match=message):
        Project.load(project, changes={key: value})


def test_misspelt_setting_gets_suggestion(stack, project):
    for function in (fit, evaluate, compare, tune, select):
        with pytest.raises(TypeError, match="Did you mean 'history'"):
            function(stack, histroy=False)
    with pytest.raises(InputError, match="Did you mean 'history'"):
        Project.load(project, changes={"model.histroy": False})


def test_fit_overrides_only_passed_settings():
    settings = Settings("tree", columns=("x",), params={"max_depth": 1}, seed=7)
    table = pd.DataFrame({"x": [2, 30, 5, 40] * 10, "y": [1.0, 5.0] * 20})
    assert fit(table, settings, response="y").model.settings == settings
    assert fit(table, settings, response="y", seed=0).model.settings == replace(settings, seed=0)
    assert fit(table, settings, response="y", columns=None).model.settings == replace(settings, columns=None)


def test_command_line_rejects_invalid_settings(project):
    result = run_cli("fit", project, "--set", 'model.history="false"')
    assert result.exit_code == 2
    assert "must be true or false" in result.stderr


def test_numpy_values_are_accepted(project):
    options = {
        "lag": np.int64(2),
        "seed": np.uint8(3),
        "history": np.False_,
        "columns": np.array(["tavg"]),
        "reduce": {"method": "pca", "components": np.float32(0.5)},
        "params": {"layers": [np.int32(4)]},
    }
    expected = Settings(
        "network",
        "occurrence",
        Settings.large_fire,
        False,
        2,
        ("tavg",),
        {"method": "pca", "components": 0.5},
        {"layers": [4]},
        3,
    )
    assert repr(build_settings("network", options)) == repr(expected)
    assert Project.load(project, changes={"features.lag": np.int64(2)}).settings.features.lag == 2


def test_schema_accepts_every_registered_target_and_reduction():
    assert [Settings(target=name).target for name in TARGETS] == list(TARGETS)
    assert [Settings(reduce={"method": name}).reduce["method"] for name in REDUCTION_METHODS] == list(REDUCTION_METHODS)


def test_loading_a_project_imports_no_heavy_library(project):
    code = (
        "import sys; from wildfire_gis.project.loading import Project; Project.load(sys.argv[1]); print(*sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code, project], capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "scipy", "rasterio"} & set(result.stdout.split())
