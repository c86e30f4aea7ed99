"""Every test connects to its own server on the loopback address, and can reach no other."""

import gzip
import io
import json
import re
import socket
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from datetime import date
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from synthetic import run_cli, run_cli_json, write_raster
from weather_cases import build_array, read_monthly_values

from wildfire_gis import read_fires
from wildfire_gis.files import expand_paths
from wildfire_gis.project import weather_downloads
from wildfire_gis.readers import downloads, publishers
from wildfire_gis.readers.discovery import RASTER_SUFFIXES, TABLE_SUFFIXES, VECTOR_SUFFIXES, find_datasets

LOOPBACK = "127.0.0.1"
FIRES_NAME = "RDS-2013-0009.7_Data_Format3_GPKG.zip"
FUTURE_NAME = "wc2.1_10m_tmax_MPI-ESM1-2-HR_ssp245_2041-2060.tif"
NLCD_NAME = "Annual_NLCD_LndCov_2015_CU_C1V2.zip"
OLD_NLCD_NAME = "Annual_NLCD_LndCov_2015_CU_C1V1.zip"
ETAG = {"ETag": '"a"'}
LAST_MODIFIED = {"Last-Modified": "Mon, 15 Jun 2026 00:00:00 GMT"}


def build_zip(content, member_name="Data/fires.csv"):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr(member_name, content)
    return buffer.getvalue()


ZIP_BYTES = build_zip(np.random.default_rng(0).bytes(10_000))
OTHER_ZIP_BYTES = build_zip(np.random.default_rng(1).bytes(10_000))


class ScriptedHandler(BaseHTTPRequestHandler):
    """Sends each file's scripted responses in order, and then a valid zip."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        script = self.server.scripts[self.path.rpartition("/")[2]]
        self.send_scripted_response(**script.pop(0) if script else {})

    def send_scripted_response(
        self, status=200, body=ZIP_BYTES, max_bytes=None, send_length=True, ignore_if_range=False, **headers
    ):
        validators = {headers.get("ETag"), headers.get("Last-Modified")} - {None}
        if status == 200 and self.headers["Range"] and (ignore_if_range or self.headers["If-Range"] in validators):
            offset = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            status = 206 if offset < len(body) else 416
            byte_range = f"{offset}-{len(body) - 1}" if status == 206 else "*"
            headers.setdefault("Content-Range", f"bytes {byte_range}/{len(body)}")
            body = body[offset:]
        if send_length:
            headers["Content-Length"] = len(body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:max_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    server = HTTPServer((LOOPBACK, 0), ScriptedHandler)
    server.requests = []
    server.scripts = defaultdict(list)
    original_getaddrinfo = socket.getaddrinfo

    def resolve_test_server_only(host, port, *arguments, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"A test tried to reach {host}:{port}")
        return original_getaddrinfo(host, port, *arguments, **options)

    base_url = f"http://{LOOPBACK}:{server.server_port}"
    monkeypatch.setattr(publishers, "PUBLISHERS", [item._replace(base_url=base_url) for item in publishers.PUBLISHERS])
    monkeypatch.setattr(socket, "getaddrinfo", resolve_test_server_only)
    monkeypatch.setenv("no_proxy", LOOPBACK)
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """Collect the seconds passed to each `sleep`, which returns immediately."""
    delays = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=delays.append))
    return delays


@pytest.fixture
def project(tmp_path):
    run_cli_json("init", tmp_path, "--preset", "future")
    return tmp_path / "project.toml"


def read_downloads(project):
    """Read every file in the downloads directory, including hidden ones, except the lock file."""
    paths = (project.parent / "downloads").iterdir()
    return {path.name: path.read_bytes() for path in paths if path.name != ".wildfire-lock"}


def list_requested_ranges(server):
    return [byte_range for path, byte_range in server.requests if path.endswith(FIRES_NAME)]


def assert_fetch_completes(project):
    result = run_cli("fetch", project)
    assert result.exit_code == 0, result.stderr
    assert list(read_downloads(project).values()) == [ZIP_BYTES] * 5


def create_partial_download(server, project):
    """Run a fetch that fails after 4,000 bytes."""
    server.scripts[FIRES_NAME] = [{"max_bytes": 4000, **ETAG}, *[{"status": 503}] * 3]
    result = run_cli("fetch", project)
    assert result.exit_code == 1
    assert "Kept 4,000 bytes" in result.stderr
    server.requests.clear()


def test_fetch_shows_terms_and_downloads_only_missing_files(server, project, tmp_path):
    (tmp_path / "downloads").mkdir()
    (tmp_path / "downloads/wc2.1_10m_tmin.zip").write_bytes(b"user content")
    result = run_cli("fetch", project)
    assert [path for path, _ in server.requests] == [
        f"/rds/archive/products/RDS-2013-0009.7/{FIRES_NAME}",
        f"/downloads/sciweb1/shared/mrlc/data-bundles/{NLCD_NAME}",
        "/climate/worldclim/2_1/base/wc2.1_10m_tmax.zip",
        "/climate/worldclim/2_1/base/wc2.1_10m_prec.zip",
    ]
    assert sorted(read_downloads(project).values()) == [ZIP_BYTES] * 4 + [b"user content"]
    assert result.stderr.index("non-commercial") < result.stderr.index("Downloading")
    assert run_cli("fetch", project).stdout == "Nothing is missing.\n"
    assert len(server.requests) == 4


def test_dry_run_sends_no_request(server, project, tmp_path):
    assert len(run_cli_json("fetch", project, "--dry-run")["addresses"]) == 5
    assert not server.requests
    assert not (tmp_path / "downloads").exists()


def test_progress_reaches_total(project, monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 1000)
    events = map(json.loads, run_cli("fetch", project, "--json").stderr.splitlines())
    assert [(event["done"], event["total"]) for event in events if event.get("label") == FIRES_NAME][-1] == (11, 11)


@pytest.mark.parametrize(
    "script",
    [
        [{"status": 302, "Location": "/moved/here.zip", "body": b""}],
        [{"status": 503}, {"status": 429}, {"status": 408}],
        [{"max_bytes": 4000}],
        [{"send_length": False}],
        [{"body": gzip.compress(OTHER_ZIP_BYTES), "max_bytes": 4000, "Content-Encoding": "gzip", **ETAG}, ETAG],
    ],
    ids=["redirect", "busy", "disconnect", "no length", "content encoding"],
)
def test_download_retries_transient_errors(server, project, script):
    server.scripts[FIRES_NAME] = list(script)
    assert_fetch_completes(project)


@pytest.mark.parametrize("headers", [ETAG, LAST_MODIFIED, {"ETag": 'W/"a"', **LAST_MODIFIED}])
def test_download_that_advances_on_every_attempt_completes(server, project, delays, headers):
    server.scripts[FIRES_NAME] = [{"max_bytes": 500, **headers}] * 21
    assert_fetch_completes(project)
    assert list_requested_ranges(server) == [None, *(f"bytes={offset}-" for offset in range(500, 10_001, 500))]
    assert delays == [2] * 20


def test_short_range_responses_are_continued(server, project):
    server.scripts[FIRES_NAME] = [
        {"max_bytes": 1000, **ETAG},
        *[{"max_bytes": 1000, "send_length": False, **ETAG}] * 10,
    ]
    assert_fetch_completes(project)
    assert list_requested_ranges(server)[-1] == "bytes=10000-"


@pytest.mark.parametrize(
    "script",
    [
        [{"max_bytes": 4000, "ETag": 'W/"a"'}] * 20,
        [{"max_bytes": 4000, "ETag": f'"{index}"'} for index in range(20)],
        [{"max_bytes": 1000, "ETag": f'"{index // 2 % 2}"'} for index in range(20)],
    ],
    ids=["weak validator", "new version each time", "alternating versions"],
)
def test_download_that_keeps_restarting_terminates(server, project, script):
    server.scripts[FIRES_NAME] = list(script)
    assert run_cli("fetch", project).exit_code == 1
    assert len(server.requests) <= 7


def test_next_run_resumes_partial_download(server, project):
    create_partial_download(server, project)
    server.scripts[FIRES_NAME] = [{"body": b"<html>Maintenance</html>", "Content-Type": "text/html"}, ETAG]
    assert_fetch_completes(project)
    assert list_requested_ranges(server) == ["bytes=4000-"] * 2


@pytest.mark.parametrize(
    "response",
    [
        {"ETag": '"b"'},
        {"ETag": '"b"', "ignore_if_range": True},
        {"Content-Range": "bytes 0-10125/10126", **ETAG},
        {"status": 416},
        {},
    ],
    ids=["changed", "changed and If-Range ignored", "wrong offset", "range refused", "Range ignored"],
)
def test_partial_download_is_discarded_unless_server_continues_it(server, project, response):
    create_partial_download(server, project)
    server.scripts[FIRES_NAME] = [{"body": OTHER_ZIP_BYTES, **response}, {"body": OTHER_ZIP_BYTES}]
    assert run_cli("fetch", project).exit_code == 0
    assert read_downloads(project)[FIRES_NAME] == OTHER_ZIP_BYTES


def test_interrupt_during_validation_keeps_all_bytes(server, project, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    server.scripts[FIRES_NAME] = [ETAG, ETAG]
    with monkeypatch.context() as patcher:
        patcher.setattr(ZipFile, "testzip", raise_interrupt)
        assert run_cli("fetch", project).exit_code != 0
    assert FIRES_NAME not in read_downloads(project)
    assert_fetch_completes(project)
    assert list_requested_ranges(server) == [None, f"bytes={len(ZIP_BYTES)}-"]


def test_partial_download_is_not_discovered_as_source(server, project, tmp_path):
    create_partial_download(server, project)
    directory = tmp_path / "downloads"
    raster_path = write_raster(directory / "layer.tif", np.ones((2, 2), "float32"))
    assert expand_paths(directory / "*") == expand_paths(directory / "**/*") == [raster_path]
    assert find_datasets(directory, RASTER_SUFFIXES | VECTOR_SUFFIXES | TABLE_SUFFIXES) == [str(raster_path)]
    assert str(directory / FIRES_NAME) in run_cli_json("fetch", project, "--dry-run")["files"]


def test_manual_download_is_accepted_and_partial_is_deleted(server, project, tmp_path):
    create_partial_download(server, project)
    server.scripts[FIRES_NAME] = [{"status": 403}]
    assert f"save it as {tmp_path / 'downloads' / FIRES_NAME}" in run_cli("fetch", project).stderr
    (tmp_path / "downloads" / FIRES_NAME).write_bytes(ZIP_BYTES)
    assert_fetch_completes(project)
    assert len(list_requested_ranges(server)) == 1


def test_file_saved_during_transfer_is_not_overwritten(server, project, tmp_path, monkeypatch):
    path = tmp_path / "downloads" / FIRES_NAME
    monkeypatch.setattr(downloads.time, "sleep", lambda _: path.write_bytes(b"user content"))
    server.scripts[FIRES_NAME] = [{"status": 503}]
    assert run_cli("fetch", project).exit_code == 0
    assert path.read_bytes() == b"user content"


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("header", "expected_delay"),
    [("1", 1), ("120", 120), ("600", 600), ("soon", 2), ("-5", 2), ("Sun, 06 Nov 1994 08:49:37 GMT", 2)],
)
def test_retry_after_sets_delay(server, project, delays, status, header, expected_delay):
    server.scripts[FIRES_NAME] = [{"status": status, "Retry-After": header}]
    assert_fetch_completes(project)
    assert delays == [expected_delay]


def test_retry_after_accepts_date(server, project, delays, monkeypatch):
    timestamp = int(time.time())
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(time=lambda: timestamp))
    server.scripts[FIRES_NAME] = [{"status": 503, "Retry-After": formatdate(timestamp + 300, usegmt=True)}]
    assert_fetch_completes(project)
    assert delays == [300]


@pytest.mark.parametrize(
    ("script", "exit_code", "message"),
    [
        ([{"status": 404}], 2, "returned 404 Not Found"),
        ([{"body": b"<html>Please sign in</html>", **ETAG}], 2, "a web page or a corrupt file"),
        ([{"body": ZIP_BYTES[:500] + b"garbled" + ZIP_BYTES[507:], **ETAG}], 2, "a web page or a corrupt file"),
        ([{"body": b""}], 2, "a web page or a corrupt file"),
        ([{"max_bytes": 4000, "send_length": False}], 2, "a web page or a corrupt file"),
        ([{"max_bytes": 4000}] * 4, 1, "no progress in 3 retries"),
        ([{"status": 500}] * 4, 1, "no progress in 3 retries"),
        ([{"status": 429, "Retry-After": "86400"}], 1, "Retry-After is 86,400 s, above the limit of 600 s"),
    ],
)
def test_unresumable_failure_leaves_no_file_and_rerun_completes(server, project, delays, script, exit_code, message):
    server.scripts[FIRES_NAME] = list(script)
    result = run_cli("fetch", project)
    assert (result.exit_code, len(server.requests), read_downloads(project)) == (exit_code, len(script), {})
    assert delays == [2, 10, 30][: len(script) - 1]
    assert message in result.stderr
    assert f"save it as {project.parent / 'downloads' / FIRES_NAME}" in result.stderr
    assert_fetch_completes(project)


def test_truncated_geotiff_is_rejected(server, project, tmp_path):
    body = write_raster(tmp_path / "source.tif", np.ones((12, 50, 50), "float32")).read_bytes()
    server.scripts[FUTURE_NAME] = [{"body": body, "max_bytes": len(body) // 2, "send_length": False}, {"body": body}]
    arguments = "fetch", project, "--set", f"layers.tmax=downloads/{FUTURE_NAME}"
    assert run_cli(*arguments).exit_code == 2
    assert FUTURE_NAME not in read_downloads(project)
    assert run_cli(*arguments).exit_code == 0
    assert read_downloads(project)[FUTURE_NAME] == body
    assert (f"/cmip6/10m/MPI-ESM1-2-HR/ssp245/{FUTURE_NAME}", None) in server.requests


def test_old_nlcd_version_is_downloaded_while_available(project):
    project.write_text(project.read_text().replace(NLCD_NAME, OLD_NLCD_NAME))
    assert_fetch_completes(project)
    assert OLD_NLCD_NAME in read_downloads(project)
    assert run_cli("fetch", project).stdout == "Nothing is missing.\n"


def test_withdrawn_nlcd_version_error_names_successor(server, project):
    project.write_text(project.read_text().replace(NLCD_NAME, OLD_NLCD_NAME))
    server.scripts[OLD_NLCD_NAME] = [{"status": 404}]
    result = run_cli("fetch", project)
    assert result.exit_code == 2
    old_name, new_name = re.search(r"change (\S+) to (\S+),", result.stderr).groups()
    project.write_text(project.read_text().replace(old_name, new_name))
    assert_fetch_completes(project)
    assert NLCD_NAME in read_downloads(project)


@pytest.mark.parametrize(
    ("edition", "suffix"), [(4, "SQLITE"), (4, "GDB"), (5, "GPKG"), (5, "Data_Format4_SQLITE"), (6, "Data_Format2_GDB")]
)
def test_fpa_fod_edition_urls(edition, suffix):
    name = f"RDS-2013-0009.{edition}_{suffix}.zip"
    remote = publishers.find_remote_file(name)
    assert remote.url.endswith(f"/rds/archive/products/RDS-2013-0009.{edition}/{name}")
    assert remote.page_url == f"https://www.fs.usda.gov/rds/archive/catalog/RDS-2013-0009.{edition}"


@pytest.mark.parametrize("layer_suffix", ["", "|layername=Fires"])
def test_fpa_fod_edition_4_is_downloaded_and_read(server, project, tmp_path, layer_suffix):
    name = "RDS-2013-0009.4_SQLITE.zip"
    columns = ["FOD_ID", "FIRE_YEAR", "DISCOVERY_DATE", "DISCOVERY_DOY", "FIRE_SIZE", "LONGITUDE", "LATITUDE"]
    table = pd.DataFrame([[1, 2005, 2453403.5, 33, 100.0, -121.5, 40.5]], columns=columns)
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("Fires", connection, index=False)
        server.scripts[name] = [{"body": build_zip(connection.serialize(), "Data/FPA_FOD_20170508.sqlite")}]
    project.write_text(project.read_text().replace(FIRES_NAME, name + layer_suffix))
    assert run_cli("fetch", project).exit_code == 0
    assert read_fires(tmp_path / "downloads" / name)["date"].tolist() == [pd.Timestamp("2005-02-02")]


def test_unknown_missing_file_is_reported_before_any_request(server, project, tmp_path):
    arguments = "fetch", project, "--set", "layers.roads=roads.gpkg"
    result = run_cli(*arguments)
    assert (result.exit_code, server.requests) == (2, [])
    assert "roads.gpkg is missing" in result.stderr
    (tmp_path / "roads.gpkg").touch()
    assert run_cli(*arguments).exit_code == 0


def test_file_at_directory_path_is_reported(project, tmp_path):
    (tmp_path / "downloads").touch()
    result = run_cli("fetch", project)
    assert result.exit_code == 2
    assert "Rename that file" in result.stderr
    (tmp_path / "downloads").rename(tmp_path / "renamed")
    assert_fetch_completes(project)


@pytest.fixture
def weather_project(tmp_path, monkeypatch):
    """Write the `outlook` preset as on 15 April 2013, with only its precipitation left to download."""
    monkeypatch.setattr(weather_downloads, "get_today", lambda: date(2013, 4, 15))
    path = tmp_path / "project.toml"
    run_cli_json("init", path, "--preset", "outlook")
    path.write_text(re.sub(r"(?m)^temperature = .*", "", path.read_text()))
    (tmp_path / "downloads").mkdir()
    for name in re.findall(r'"(downloads/.*\.zip)"', path.read_text()):
        (tmp_path / name).touch()
    return path


def build_netcdf(first, month_count):
    return bytes(build_array(first, month_count, name="prcp", units="mm").to_netcdf(engine="netcdf4"))


def test_fetch_renews_outdated_nclimgrid_only_on_request(server, weather_project):
    path = weather_project.parent / "downloads/nclimgrid_prcp.nc"
    server.scripts[path.name] = [{"body": build_netcdf("2013-01", count)} for count in (2, 3)]
    assert "Saved" in run_cli("fetch", weather_project).stdout
    assert "ends in 2013-02. To download it again, add --renew" in run_cli("fetch", weather_project).stderr
    assert run_cli_json("fetch", weather_project, "--renew")["files"] == [str(path)]
    assert list(read_monthly_values(path))[-1] == "2013-03"
    assert run_cli_json("fetch", weather_project, "--renew")["files"] == []
    assert [url for url, _ in server.requests] == ["/data/nclimgrid-monthly/access/nclimgrid_prcp.nc"] * 2


@pytest.mark.parametrize(
    ("failure", "exit_code"), [("missing", 2), ("web page", 2), ("truncated", 2), ("ends no later", 0)]
)
def test_failed_renewal_keeps_old_file(server, weather_project, failure, exit_code):
    path = weather_project.parent / "downloads/nclimgrid_prcp.nc"
    path.write_bytes(build_netcdf("2013-01", 2))
    old_files = read_downloads(weather_project)
    responses = {
        "missing": {"status": 404},
        "web page": {"body": b"<html>"},
        "truncated": {"body": build_netcdf("2013-01", 3)[:2000]},
        "ends no later": {"body": build_netcdf("2012-12", 3)},
    }
    server.scripts[path.name] = [responses[failure]]
    result = run_cli("fetch", weather_project, "--renew")
    assert (result.exit_code, len(server.requests), "Saved" in result.stdout) == (exit_code, 1, False)
    assert read_downloads(weather_project) == old_files


def test_interrupted_renewal_resumes(server, weather_project):
    path = weather_project.parent / "downloads/nclimgrid_prcp.nc"
    path.write_bytes(build_netcdf("2013-01", 2))
    response = {"body": build_netcdf("2013-01", 3), **ETAG}
    server.scripts[path.name] = [{**response, "max_bytes": 2000}, *[{"status": 503}] * 3, response]
    assert run_cli("fetch", weather_project, "--renew").exit_code == 1
    assert list(read_monthly_values(path))[-1] == "2013-02"
    assert run_cli("fetch", weather_project, "--renew").exit_code == 0
    assert (server.requests[-1][1], path.read_bytes()) == ("bytes=2000-", response["body"])


def test_fetch_expands_terraclimate_template_to_latest_published_year(server, weather_project):
    template = "downloads/TerraClimate_ppt_{year}.nc"
    changes = ["--set", f"weather.precipitation={{path='{template}'}}", "--set", "fires.years=[2011, 2012]"]
    for year in (2009, 2010, 2011):
        server.scripts[f"TerraClimate_ppt_{year}.nc"] = [{"body": build_netcdf(f"{year}-01", 12)}]
    server.scripts["TerraClimate_ppt_2012.nc"] = [{"status": 404}, {"body": build_netcdf("2012-01", 12)}]
    result = run_cli("fetch", weather_project, *changes)
    assert (result.exit_code, result.stdout.count("Saved")) == (0, 3)
    assert "no later data" in result.stderr
    assert run_cli("fetch", weather_project, *changes).stdout.count("Saved") == 1
    assert server.requests[-1][0] == "/TERRACLIMATE-DATA/TerraClimate_ppt_2012.nc"
    assert len(read_monthly_values(weather_project.parent / template)) == 48
