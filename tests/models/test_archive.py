import io
import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, fields
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from synthetic_tables import make_table

from wildfire_gis import InputError, fit, load_model
from wildfire_gis.models.archive import _TYPES_BY_NAME, load_archive, save_archive, stored

TABLE = make_table(200).drop(columns="burnt")


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, values, y):
        self.mean_ = y.mean()
        return self

    def predict(self, values):
        return np.full(len(values), self.mean_)


@pytest.fixture
def model_path(tmp_path):
    fit(TABLE, "tree", response="size").save(tmp_path / "model.zip")
    return tmp_path / "model.zip"


def rewrite_archive(path, change):
    with ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    change(manifest, files)
    with ZipFile(path, "w") as archive:
        for name, content in {**files, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


def test_archive_bytes_are_reproducible(model_path, tmp_path):
    fit(TABLE, "tree", response="size").save(tmp_path / "again.zip")
    assert model_path.read_bytes() == (tmp_path / "again.zip").read_bytes()
    with ZipFile(model_path) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}
        assert json.loads(archive.read("manifest.json"))["format"] == 2


def test_load_does_not_import_sklearn(tmp_path):
    fit(TABLE, "knn", response="size", reduce={"method": "pca"}).save(tmp_path / "model.zip")
    code = "import sys, wildfire_gis; sys.modules['sklearn'] = None; print(wildfire_gis.load_model(sys.argv[1]))"
    result = subprocess.run([sys.executable, "-c", code, tmp_path / "model.zip"], capture_output=True, text=True)
    assert result.stdout.startswith("<knn model of size"), result.stderr


def test_load_rejects_newer_format(model_path):
    rewrite_archive(model_path, lambda manifest, _: manifest.update(format=3))
    with pytest.raises(InputError, match=r"has format 3.*Upgrade"):
        load_model(model_path)


@pytest.mark.parametrize("damage", [lambda content: content[:500], lambda _: b"", lambda _: pickle.dumps([1])])
def test_load_rejects_damaged_file(model_path, damage):
    model_path.write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        load_model(model_path)


@pytest.mark.parametrize("array", [np.array([{}], dtype=object), np.array([10**6])])
def test_load_rejects_pickled_or_invalid_array(model_path, array):
    content = io.BytesIO()
    np.save(content, array, allow_pickle=True)
    rewrite_archive(model_path, lambda _, files: files.update({"arrays/0.npy": content.getvalue()}))
    with pytest.raises(InputError, match="is damaged"):
        load_model(model_path)


@pytest.mark.parametrize("estimator", [Ridge(), Mean()])
def test_custom_estimator_loads_only_when_trusted(estimator, tmp_path):
    model, path = fit(TABLE, estimator, response="size"), tmp_path / "model.zip"
    model.save(path)
    name = f"{type(estimator).__module__}.{type(estimator).__name__}"
    for trusted in ([], ["another.Type"]):
        with pytest.raises(InputError, match=rf"trusted=\['{name}'\]"):
            load_model(path, trusted=trusted)
    np.testing.assert_array_equal(load_model(path, trusted=[name]).predict(TABLE), model.predict(TABLE))
    rewrite_archive(path, lambda manifest, _: manifest.update(needs_trust=[]))
    with pytest.raises(InputError, match="is damaged"):
        load_model(path)


def test_failed_save_preserves_existing_file(model_path, monkeypatch):
    before = model_path.read_bytes()
    monkeypatch.setitem(sys.modules, "skops.io", None)
    with pytest.raises(InputError, match=r"wildfire-gis\[estimators\]"):
        fit(TABLE, Ridge(), response="size").save(model_path)
    assert model_path.read_bytes() == before


STORED_KEYS = {
    "applicability": "columns scale reference threshold",
    "boosted": "forest linear start task",
    "calibration": "knots heights task",
    "coefficient-table": "features class_names coefficients std_errors vif means scales powers rows clusters notes",
    "encoding": "inputs levels",
    "estimator": "estimator columns",
    "forest": "roots column threshold children leaf cover",
    "input": "column level fill",
    "linear": "matrix offset",
    "linear-start": "low high roots slopes",
    "logistic": "skewed powers coefficients intercept converged",
    "map-model": "model recipe periods level threshold origin totals applicability protocol feature_ranges outlook",
    "model": "settings task columns predictor reduction calibration coefficient_table",
    "neighbours": "columns scaling reference y count",
    "network": "scaling layers sigmoid",
    "origin": "grid first last fires digest layers fire_source cell_areas",
    "outlook": "weather_units normal_months bandwidths group_shifts context leads",
    "outlook-context": "columns is_skewed centre scale",
    "outlook-dispersion": "areas_km2 linear quadratic",
    "outlook-lead": "lead uses_recent_fires intercept weather_slopes fire_slopes count_scale count_exponent "
    "dispersion skill_gain skill_gain_low",
    "recipe": "layers periods lag published history",
    "reduction": "scaling projection explained kernel",
    "response": "column task above positive",
    "scaling": "centre factor",
    "settings": "name target large_fire history lag columns reduce params seed",
    "table-model": "model response encoding",
    "totals": "columns further scale overlap density",
}


def test_built_in_types_declare_current_format_keys():
    """A difference here needs a new format number and a migration."""
    declared_keys = {
        name: {stored_field.metadata["key"] for stored_field in fields(stored_type) if stored_field.compare}
        for name, stored_type in _TYPES_BY_NAME.items()
        if stored_type.__module__.startswith("wildfire_gis.")
    }
    assert declared_keys == {name: set(keys.split()) for name, keys in STORED_KEYS.items()}


def test_field_is_stored_under_key_or_name(tmp_path):
    @stored("test-point")
    @dataclass(frozen=True)
    class Point:
        northing: float
        easting: float = field(metadata={"key": "x"})

    save_archive(Point(1.0, 2.0), tmp_path / "model.zip")
    with ZipFile(tmp_path / "model.zip") as file:
        assert json.loads(file.read("manifest.json"))["model"]["fields"] == {"northing": 1.0, "x": 2.0}
    assert load_archive(tmp_path / "model.zip") == Point(1.0, 2.0)


def test_unvalidated_format_1_settings_are_migrated(tmp_path):
    path = shutil.copyfile(Path(__file__).parents[1] / "format1" / "model.zip", tmp_path / "model.zip")

    def set_history(manifest, _):
        manifest["model"]["fields"]["model"]["fields"]["settings"]["fields"]["history"] = "false"

    rewrite_archive(path, set_history)
    assert load_model(path).model.settings.history is True


def test_save_replaces_foreign_file_only_with_overwrite(tmp_path):
    model = fit(TABLE, "tree", response="size")
    path = tmp_path / "model.zip"
    path.write_text("user content")
    with pytest.raises(InputError, match="overwrite"):
        model.save(path)
    assert path.read_text() == "user content"
    model.save(path, overwrite=True)
    assert load_model(path).response == model.response
