"""Killed runs, full disks, two runs at once, and a cluster that loses a worker."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from synthetic import GRID, generate_temperature, run_cli, run_cli_json, write_layers, write_on_grid

from wildfire_gis import Stack, align, execution, fit, load_model, predict, run, summarize, write_lag_table
from wildfire_gis.api.lag_table import write_lag_points
from wildfire_gis.geotiff import RasterMetadata, read_tile, write_geotiff
from wildfire_gis.progress import set_progress_callback

FAST_SETTINGS = ("--set", "model.params.n_estimators=5", "--set", "features.lag=0", "--set", "maps.applicability=false")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def read_rasters(directory):
    return {
        path.relative_to(directory): read_tile(path)
        for path in directory.glob("[!.]*/**/[!.]*.tif")
        if ".wild" not in str(path) and "outdated" not in path.parts
    }


def are_equal(first, second):
    return np.array_equal(first, second, equal_nan=True)


@pytest.fixture
def old_and_new_rasters(project, tmp_path):
    """Run the project, change an input, and return the rasters from before and after the change."""
    run_cli_json("predict", project, *FAST_SETTINGS)
    write_on_grid(tmp_path / "tavg.tif", generate_temperature()[::-1])
    run_cli_json("predict", project, *FAST_SETTINGS, "--output", tmp_path / "new")
    return read_rasters(tmp_path / "out"), read_rasters(tmp_path / "new")


@pytest.fixture(scope="module")
def model_and_maps(stack):
    model = fit(stack, "spatial-logistic", lag=0, history=False)
    return model, predict(model, stack, applicability=False)


def check_consistent_and_resume(project, directory, old, new):
    actual = read_rasters(directory)
    assert any(all(are_equal(values, expected[name]) for name, values in actual.items()) for expected in (old, new))
    # Each missing raster must be intact in outdated/.
    assert all(are_equal(read_tile(directory / "outdated" / name), old[name]) for name in old.keys() - actual.keys())
    load_model(next(directory.rglob("model.zip")))
    run_cli_json("predict", project, *FAST_SETTINGS, "--output", directory)
    assert all(are_equal(values, new[name]) for name, values in read_rasters(directory).items())
    assert not list(directory.rglob(".wildfire-partial-*"))


@pytest.mark.slow
def test_predict_resumes_after_failed_file_move(project, old_and_new_rasters, tmp_path, monkeypatch):
    original_replace = Path.replace
    for failure_index in count(0, 3):
        directory = Path(shutil.copytree(tmp_path / "out", tmp_path / f"failure_index{failure_index}"))
        move_counter = count()

        def replace_or_fail(source, target, failure_index=failure_index, move_counter=move_counter):
            if ".wildfire-partial" not in str(target) and next(move_counter) >= failure_index:
                raise OSError(28, "No space left on device", str(target))
            return original_replace(source, target)

        with monkeypatch.context() as context:
            context.setattr(Path, "replace", replace_or_fail)
            result = run_cli("predict", project, *FAST_SETTINGS, "--output", directory)
        if result.exit_code == 0:
            break
        assert "No space left on device" in result.stderr
        check_consistent_and_resume(project, directory, *old_and_new_rasters)
    assert failure_index > 12


@posix_only
@pytest.mark.slow
def test_killed_run_leaves_complete_files_and_no_lock(project, old_and_new_rasters, tmp_path):
    command = [sys.executable, "-m", "wildfire_gis", "predict", project, *FAST_SETTINGS, "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Predicting" in line)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    check_consistent_and_resume(project, tmp_path / "out", *old_and_new_rasters)


@posix_only
@pytest.mark.parametrize("size_limit", [100, 1_000, 40_000, 770_000, 781_000, 790_000])
def test_full_disk_keeps_old_raster(tmp_path, size_limit):
    import resource

    path = tmp_path / "map.tif"
    metadata = RasterMetadata(tuple("abcdefghijkl"), "continuous", "Noise")
    write_geotiff(path, GRID, metadata, np.zeros((12, *GRID.shape)))
    grid = GRID.crop(GRID.extent._replace(height=128, width=128))
    noise = np.random.default_rng(0).integers(0, 2**30, (12, 128, 128), dtype="uint32").view("float32")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))
    try:
        write_geotiff(path, grid, metadata, noise)
        expected = noise
    except OSError as error:
        expected = np.zeros((12, *GRID.shape)) if "disk may be full" in str(error) else None
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(read_tile(path), expected)
    assert [file.name for file in tmp_path.iterdir()] == ["map.tif"]
    assert (expected is noise) == (size_limit == 790_000)


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGTERM"])
def test_signal_removes_temporary_files(project, tmp_path, monkeypatch, signal_name):
    number = getattr(signal, signal_name)
    monkeypatch.setattr("wildfire_gis.alignment.stack_files.align_layer", lambda *_: signal.raise_signal(number))
    previous_handler = signal.signal(number, signal.SIG_DFL)
    try:
        assert run_cli("align", project).exit_code == 128 + number
    finally:
        signal.signal(number, previous_handler)
    assert not list((tmp_path / "out/aligned").iterdir())
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["aligned"]


@posix_only
@pytest.mark.parametrize("name", ["zones.gpkg", "zones.csv", "points.gpkg", "table.parquet", "model.zip"])
def test_full_disk_raises_os_error_and_keeps_old_file(stack, model_and_maps, tmp_path, name):
    import resource

    model, maps = model_and_maps
    zones = gpd.GeoDataFrame(geometry=[shapely.box(*GRID.bounds)] * 200, crs=GRID.crs)
    write = {
        "zones": lambda path: summarize(maps, zones, path, top=0.1),
        "points": lambda path: write_lag_points(stack, path, lag=0, month=7),
        "table": lambda path: write_lag_table(stack, path, lag=0),
        "model": model.save,
    }[Path(name).stem]
    path = tmp_path / name
    write(path)
    content = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size_limit in (10, len(content) // 2, len(content) - 10):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))
        try:
            with pytest.raises(OSError, match=r"disk may be full|File too large"):
                write(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == content
        assert {file.name for file in tmp_path.iterdir()} == {name, ".wildfire-outputs.json"}


@pytest.mark.slow
def test_concurrent_runs_are_serialized(project):
    changes = {"model.params.n_estimators": 5, "features.lag": 0, "maps.uncertainty": False}
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: run(project, changes=changes), range(2)))
    assert sorted(result["fit"].reused for result in results) == [False, True]
    assert Stack.open(project.parent / "out").grid == GRID


@posix_only
@pytest.mark.slow
def test_cluster_results_match_local_after_worker_is_killed(stack, tmp_path):
    from distributed import Client, LocalCluster

    def compute_rasters():
        aligned = align(write_layers(tmp_path), grid=GRID, region="bounds")
        maps = predict(fit(stack, params={"n_estimators": 20}), stack)
        return np.concatenate([aligned.read("cover"), aligned.read("tavg"), *map(maps.read, maps.paths)])

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        worker_pids = list(client.run(os.getpid).values())
        pending_tile_counts = []

        def kill_worker(label, done, total):
            if label == "Predicting" and done == 2:
                os.kill(worker_pids[0], signal.SIGKILL)
                pending_tile_counts.append(total - done)

        with execution(scheduler=cluster.scheduler_address, tile=10), set_progress_callback(kill_worker):
            cluster_rasters = compute_rasters()
    assert pending_tile_counts[0] > 5
    np.testing.assert_array_equal(cluster_rasters, compute_rasters())
