"""Resumable downloads. The destination path exists only once the file is complete and validated."""

import errno
import math
import re
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from itertools import batched
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

import rasterio
import requests
import urllib3
from rasterio.errors import RasterioError

from wildfire_gis import __version__
from wildfire_gis.errors import InputError
from wildfire_gis.files import write_atomically
from wildfire_gis.progress import log, track_progress
from wildfire_gis.readers.rasters.netcdf import describe_netcdf, is_netcdf
from wildfire_gis.readers.weather.series import MAX_READ_VALUES

RETRY_DELAYS_SECONDS = (2, 10, 30)
MAX_RETRY_AFTER_SECONDS = 600
TIMEOUT_SECONDS = 60
BLOCK_BYTES = 2**20
TRANSIENT_STATUSES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


class PartialDownload:
    """The bytes received for `path`, and the HTTP validator of the version that they belong to.

    Both files are hidden and have no dataset's suffix, so neither a glob nor a directory source matches them.
    """

    def __init__(self, path: Path) -> None:
        self.data_path = path.with_name(f".{path.name}.part")
        self.validator_path = path.with_name(f".{path.name}.validator")

    @property
    def size(self) -> int:
        return self.data_path.stat().st_size if self.data_path.exists() else 0

    @property
    def validator(self) -> str:
        """The value for `If-Range`, or "" if the download cannot be resumed."""
        return self.validator_path.read_text(encoding="latin-1") if self.validator_path.exists() else ""

    def exists(self) -> bool:
        return self.data_path.exists() or self.validator_path.exists()

    def delete_files(self) -> None:
        self.data_path.unlink(missing_ok=True)
        self.validator_path.unlink(missing_ok=True)

    def start_version(self, validator: str) -> None:
        """Delete the old bytes before storing `validator`, so that a crash never pairs the two."""
        self.delete_files()
        self.validator_path.write_text(validator, encoding="latin-1")


class RemoteFileNotFoundError(InputError):
    """The server returned 404 or 410."""


def download_file(url: str, path: Path, *, advice: str, renew: bool = False) -> bool:
    """Save a zip, GeoTIFF or NetCDF file as `path`, resuming a partial download, and return whether it was saved.

    An existing file is replaced only with `renew`, and only by a series that ends later.
    The caller holds the lock of `path.parent`. `advice` is the last sentence of every error message.
    """
    partial = PartialDownload(path)
    try:
        _transfer_with_retries(url, partial, path.name, advice)
        if not _is_valid_file(partial.data_path, path.suffix):
            partial.delete_files()
            raise InputError(f"{url} returned a web page or a corrupt file, not {path.name}. {advice}.")
        # The user may have saved the file manually during the transfer.
        should_save = not path.exists() or (renew and read_last_month(partial.data_path) > read_last_month(path))
        if should_save:
            with write_atomically(path) as temporary_path:
                partial.data_path.replace(temporary_path)
        partial.delete_files()
        return should_save
    finally:
        if partial.size and partial.validator:
            log.warning("Kept %s bytes in %s. The next fetch resumes there.", f"{partial.size:,}", partial.data_path)
        else:
            partial.delete_files()


def _transfer_with_retries(url: str, partial: PartialDownload, label: str, advice: str) -> None:
    """Retry until `partial` is complete. urllib3's own retries do not cover errors in a streamed body."""
    # Progress is a new maximum size of one version, so a server that keeps restarting cannot cause an endless loop.
    max_sizes = {partial.validator: partial.size}
    delays = iter(RETRY_DELAYS_SECONDS)
    while True:
        try:
            _transfer_remainder(url, partial, label)
            return
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            retry_after = 0.0
            if isinstance(error, requests.HTTPError) and error.response is not None:
                _raise_if_permanent(url, error.response, advice)
                retry_after = _parse_retry_after(error.response)
            if retry_after > MAX_RETRY_AFTER_SECONDS:
                message = (
                    f"The server's Retry-After is {math.ceil(retry_after):,} s, above the limit of "
                    f"{MAX_RETRY_AFTER_SECONDS} s. Run fetch again after that time. {advice}"
                )
                raise OSError(errno.EIO, message, url) from error
            if partial.size > max_sizes.setdefault(partial.validator, partial.size):
                max_sizes[partial.validator] = partial.size
                delays = iter(RETRY_DELAYS_SECONDS)
            if (default_delay := next(delays, None)) is None:
                message = (
                    f"The download made no progress in {len(RETRY_DELAYS_SECONDS)} retries ({error}). "
                    f"Run fetch again later. {advice}"
                )
                raise OSError(errno.EIO, message, url) from error
            delay = retry_after or default_delay
            log.warning("The download of %s failed (%s). Retrying in %.0f s.", label, error, delay)
            time.sleep(delay)


def _raise_if_permanent(url: str, response: requests.Response, advice: str) -> None:
    message = f"{url} returned {response.status_code} {response.reason}. {advice}."
    if response.status_code in {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}:
        raise RemoteFileNotFoundError(message)
    if response.status_code not in TRANSIENT_STATUSES:
        raise InputError(message)


def _parse_retry_after(response: requests.Response) -> float:
    """Return the `Retry-After` header in seconds, or 0 if it is absent or malformed."""
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry(retry_after_max=sys.maxsize).get_retry_after(response.raw) or 0
    return 0


def _transfer_remainder(url: str, partial: PartialDownload, label: str) -> None:
    """Complete `partial` with one request: from its end if the server has the same version, else from byte 0."""
    offset = partial.size if partial.validator else 0
    # Byte ranges of a content-encoded body do not match offsets on disk.
    headers = {"User-Agent": f"wildfire-gis/{__version__}", "Accept-Encoding": "identity"}
    if offset:
        headers |= {"Range": f"bytes={offset}-", "If-Range": partial.validator}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code in {HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE}:
            _append_range(response, partial, label)
            return
        response.raise_for_status()
        if offset and response.headers.get("Content-Type", "").startswith("text/html"):
            # A maintenance page with status 200 must not replace the bytes received.
            raise requests.RequestException("the server returned a web page")
        partial.start_version(_get_validator(response))
        _append_body(response, partial.data_path, label)


def _get_validator(response: requests.Response) -> str:
    """Return the strong ETag, or else Last-Modified: `If-Range` does not accept a weak ETag."""
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return ""
    etag = response.headers.get("ETag", "")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified", "")


def _append_range(response: requests.Response, partial: PartialDownload, label: str) -> None:
    """Append the body of a response to a range request, if it continues the stored version at the stored size."""
    content_range = response.headers.get("Content-Range", "")
    # Some servers implement Range but ignore If-Range.
    is_same_version = _get_validator(response) in {"", partial.validator}
    if is_same_version and content_range == f"bytes */{partial.size}":
        return  # an earlier run received every byte, and stopped during validation
    match = re.fullmatch(rf"bytes {partial.size}-\d+/(?P<total_size>\d+|\*)", content_range)
    if not (is_same_version and match):
        partial.delete_files()
        raise requests.RequestException(f"Content-Range {content_range!r} does not continue the partial download")
    _append_body(response, partial.data_path, label)
    if match["total_size"] != "*" and partial.size < int(match["total_size"]):
        raise requests.RequestException(f"the response ended at byte {partial.size} of {match['total_size']}")


def _append_body(response: requests.Response, path: Path, label: str) -> None:
    with path.open("ab") as file:
        block_sizes: Iterable[int] = iter(lambda: _copy_block(response, file), 0)
        if (content_length := response.headers.get("Content-Length", "")).isdecimal():
            block_sizes = track_progress(block_sizes, label, math.ceil(int(content_length) / BLOCK_BYTES))
        for _ in block_sizes:
            file.flush()


def _copy_block(response: requests.Response, file: BinaryIO) -> int:
    """Copy up to BLOCK_BYTES and return the count. `iter_content` would discard an incomplete block on a disconnect."""
    byte_count = 0
    while byte_count < BLOCK_BYTES and (data := response.raw.read1(BLOCK_BYTES - byte_count, decode_content=True)):
        byte_count += file.write(data)
    return byte_count


def _is_valid_file(path: Path, suffix: str) -> bool:
    """Read the whole file in the format that `suffix` names, because no checksum is available."""
    try:
        if suffix == ".zip":
            with ZipFile(path) as archive:
                return archive.testzip() is None
        if suffix == ".nc":
            return _is_valid_series(path)
        # Only the GTiff driver: other formats can reference further files and URLs.
        with rasterio.open(path, driver="GTiff") as dataset:
            for _, window in dataset.block_windows():
                dataset.read(window=window)
        return True
    except BadZipFile, zlib.error, EOFError, RasterioError, InputError:
        return False


def _is_valid_series(path: Path) -> bool:
    if not is_netcdf(str(path)):
        return False
    raster = describe_netcdf(str(path), None, None)
    for bands in batched(raster.bands, 12, strict=False):
        for strip in raster.extent.split(max(1, MAX_READ_VALUES // (12 * raster.shape[1])), raster.shape[1]):
            replace(raster, bands=bands).read_stored(strip)
    return all(band.date for band in raster.bands)


def read_last_month(path: Path) -> int:
    """Return the last dated month of a NetCDF file's default variable, or 0 if it has no dates."""
    bands = describe_netcdf(str(path), None, None).bands
    return max((12 * band.date.year + band.date.month - 1 for band in bands if band.date), default=0)
