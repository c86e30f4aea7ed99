import os
from pathlib import Path

import pytest
from hypothesis import settings
from synthetic import make_stack, write_project

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"real_data", "worldclim"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.real_data)


def _require_directory(variable, contents):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a directory of {contents}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def real_data():
    return _require_directory("WILDFIRE_GIS_DATA", "real data")


@pytest.fixture(scope="session")
def worldclim():
    return _require_directory(
        "WILDFIRE_GIS_WORLDCLIM", "WorldClim at 10 arc-minutes, with one subdirectory per variable"
    )


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """Ten years of fires on the synthetic landscape. Tests must not change its files."""
    return make_stack(tmp_path_factory.mktemp("stack"))


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path)
