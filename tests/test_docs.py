"""The manual's examples run, and its links lead somewhere.

`sh` and `python` blocks run in order, in a directory where the demo has been made. A `toml` block that
starts with a file's name is saved as that file. `console` blocks need real data, a network or QGIS.
"""

import inspect
import re
import shlex
from pathlib import Path

import pytest
from synthetic import run_cli

import wildfire_gis
from wildfire_gis.models.registry import LEARNERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def manual_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    result = run_cli("demo", directory / "demo")
    assert result.exit_code == 0
    assert "synthetic" in result.stdout
    return directory


@pytest.fixture
def built_in_models():
    known = set(LEARNERS)
    yield
    for added in LEARNERS.keys() - known:
        del LEARNERS[added]


@pytest.mark.xdist_group("manual")
@pytest.mark.usefixtures("built_in_models")
@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, manual_directory, monkeypatch):
    monkeypatch.chdir(manual_directory)
    names = {"__name__": "__main__"}
    for language, text in extract_examples(page):
        if language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "wildfire-gis"
                assert arguments[0] != "fetch", "this would reach the publishers"
                result = run_cli(*arguments)
                assert result.exit_code == 0, f"{line}\n{result.stderr}"
        elif named := re.match(r"# (\S+\.toml)\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_public_functions_have_signatures_and_docstrings():
    public = [getattr(wildfire_gis, name) for name in wildfire_gis.__all__]
    for function in filter(inspect.isfunction, public):
        assert inspect.signature(function).parameters
        assert function.__doc__, function


@pytest.mark.parametrize("name", wildfire_gis.__all__)
def test_public_annotations_do_not_break_introspection(name):
    public = getattr(wildfire_gis, name)
    for _, method in inspect.getmembers(public, inspect.isfunction):
        assert inspect.signature(method) is not None  # raises NameError for a name imported only for type checking
