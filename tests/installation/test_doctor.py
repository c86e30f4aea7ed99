"""`qgis install` and `doctor`, on a temporary QGIS settings directory."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic import run_cli, run_cli_json

from wildfire_gis import __version__
from wildfire_gis.installation import doctor
from wildfire_gis.installation.qgis import COMMAND_FILE, SCRIPT_DIRECTORY, read_scripts
from wildfire_gis.models.registry import LEARNERS


@pytest.fixture(autouse=True)
def profiles(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(tmp_path))
    monkeypatch.setattr(doctor, "EXTRAS", {"cluster": ("--scheduler", ("missing_module",))})
    return tmp_path / "profiles"


def run_checks():
    return {check.name: check for check in doctor.check_installation()}


def test_install_records_runnable_command(profiles):
    (directory,) = map(Path, run_cli_json("qgis", "install")["folders"])
    assert directory == profiles / "default" / SCRIPT_DIRECTORY
    assert {path.name: path.read_bytes() for path in directory.glob("*.py")} == read_scripts()
    command = json.loads((directory / COMMAND_FILE).read_text())["command"]
    assert __version__ in subprocess.check_output([*command, "--version"], text=True, cwd=profiles)


def test_install_selects_named_profile_or_all_profiles(profiles):
    for name in ("default", "terrain"):
        (profiles / name).mkdir(parents=True)
    assert run_cli_json("qgis", "install", "--profile", "terrain")["folders"] == [
        str(profiles / "terrain" / SCRIPT_DIRECTORY)
    ]
    assert len(run_cli_json("qgis", "install")["folders"]) == 2
    assert "Did you mean 'terrain'?" in run_cli("qgis", "install", "--profile", "terain").stderr
    assert "is not a directory" in run_cli("qgis", "install", "--profile", profiles / "none").stderr


def test_install_removes_only_obsolete_package_scripts(profiles):
    directory = profiles / "default" / SCRIPT_DIRECTORY
    directory.mkdir(parents=True)
    for name in ("wildfire_old.py", "user_script.py"):
        (directory / name).touch()
    run_cli("qgis", "install")
    assert {path.name for path in directory.glob("*.py")} == {*read_scripts(), "user_script.py"}


def test_scripts_need_only_qgis_and_python_3_9():
    allowed = {*sys.stdlib_module_names, "qgis", *(name.removesuffix(".py") for name in read_scripts())}
    for text in read_scripts().values():
        nodes = list(ast.walk(ast.parse(text, feature_version=(3, 9))))
        imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        assert {name.partition(".")[0] for name in imported} <= allowed


def test_make_map_script_lists_every_model():
    assert f"MODELS = {json.dumps(list(LEARNERS))}".encode() in read_scripts()["wildfire_make_map.py"]


def test_doctor_accepts_missing_extra_and_qgis():
    checks_by_name = {check["name"]: check for check in run_cli_json("doctor")["checks"]}
    assert [checks_by_name[name]["state"] for name in ("GDAL", "PROJ", "Extra cluster", "QGIS")] == [
        "ok",
        "ok",
        *["absent"] * 2,
    ]
    assert "wildfire-gis[cluster]" in checks_by_name["Extra cluster"]["fix"]


def test_doctor_reports_absent_current_and_broken_scripts(profiles):
    (profiles / "default").mkdir(parents=True)
    assert run_checks()["QGIS profile default"].state == "absent"
    run_cli("qgis", "install")
    assert run_checks()["QGIS profile default"].state == "ok"
    (profiles / "default" / SCRIPT_DIRECTORY / "wildfire_tool.py").write_text("# an older version")
    assert "differ from those of version" in run_checks()["QGIS profile default"].detail
    (profiles / "default" / SCRIPT_DIRECTORY / COMMAND_FILE).write_text(
        json.dumps({"command": [str(profiles / "python")]})
    )
    result = run_cli("doctor")
    assert result.exit_code == 2
    assert "which does not exist" in result.stderr
    assert "Run: wildfire-gis qgis install" in result.stderr


@pytest.mark.slow
def test_doctor_names_variable_that_breaks_proj(tmp_path):
    # PROJ reads the variable on import, so this needs a new process. The slow imports of other checks are skipped.
    code = (
        "from wildfire_gis.cli import main; from wildfire_gis.installation import doctor; "
        "doctor._probe_modules = lambda *modules: 'skipped'; main(['doctor'])"
    )
    environment = {**os.environ, "PROJ_DATA": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert result.returncode == 2
    assert b"Not working: PROJ." in result.stderr
    assert b"Unset PROJ_DATA" in result.stderr
