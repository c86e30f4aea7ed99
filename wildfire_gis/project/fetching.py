"""Download the public files that a project references and that are missing or outdated."""

from pathlib import Path
from typing import NamedTuple

from wildfire_gis.errors import InputError
from wildfire_gis.files import list_source_files, lock_directory, split_layer
from wildfire_gis.progress import log
from wildfire_gis.project.loading import Project
from wildfire_gis.project.weather_downloads import expand_annual_templates, find_outdated_files
from wildfire_gis.readers.downloads import PartialDownload, RemoteFileNotFoundError, download_file
from wildfire_gis.readers.publishers import RemoteFile, find_remote_file, find_successor_name
from wildfire_gis.time_axis import format_month


class PendingDownload(NamedTuple):
    path: Path
    remote: RemoteFile
    is_renewal: bool = False  # whether `path` exists, and ends too early
    is_optional: bool = False  # whether the publisher may not have the file yet


def list_pending_downloads(project: Project, *, renew: bool = False) -> list[PendingDownload]:
    """List the missing files and, with `renew`, the outdated ones, and log their publishers' terms.

    Raise InputError for a missing file that has no known URL.
    """
    downloads = [
        _plan_download(path)._replace(is_optional=is_optional)
        for path, is_optional in _list_source_paths(project).items()
        if _is_missing(path)
    ]
    for path, last_month in find_outdated_files(project).items():
        if renew:
            downloads.append(_plan_download(path)._replace(is_renewal=True))
        else:
            log.warning("%s ends in %s. To download it again, add --renew.", path, format_month(last_month))
    for publisher, _, page_url in {download.remote.page_url: download.remote for download in downloads}.values():
        log.info("%s: %s See %s", publisher.name, publisher.terms, page_url)
    return downloads


def download_files(downloads: list[PendingDownload]) -> list[PendingDownload]:
    """Download the files, and return all but those that the publisher does not have yet."""
    completed = []
    for download in downloads:
        with lock_directory(download.path.parent):
            if _download_pending_file(download):
                completed.append(download)
            else:
                log.warning("The publisher has no later data for %s yet. Run fetch again later.", download.path)
    return completed


def _download_pending_file(download: PendingDownload) -> bool:
    path = download.path
    remote = download.remote
    if path.exists() and not download.is_renewal:
        return True  # another process downloaded it while this one waited for the lock
    log.info("Downloading %s", remote.url)
    advice = f"To download it manually, find it at {remote.page_url} and save it as {path}"
    try:
        return download_file(remote.url, path, advice=advice, renew=download.is_renewal) or not download.is_renewal
    except RemoteFileNotFoundError as error:
        if download.is_optional:
            return False
        if not (successor_name := find_successor_name(path.name)):
            raise
        # Saving the successor under the old name would misstate which data a result came from.
        raise InputError(
            f"{remote.url} no longer exists: a newer version has replaced it. In the project file, "
            f"change {path.name} to {successor_name}, and run fetch again."
        ) from error


def delete_obsolete_partials(project: Project) -> None:
    """Delete the partial downloads of files that now exist, such as one that the user saved manually."""
    for path in _list_source_paths(project):
        has_partial = path.is_file() and find_remote_file(path.name) and PartialDownload(path).exists()
        # The partial download of an outdated file is an interrupted renewal.
        if has_partial and path.resolve() not in find_outdated_files(project):
            with lock_directory(path.parent):
                PartialDownload(path).delete_files()


def _list_source_paths(project: Project) -> dict[Path, bool]:
    """Return the project's paths, each with whether it is optional. A template of annual files gives every year."""
    annual_files = expand_annual_templates(project)
    paths: dict[Path, bool] = {}
    for path in (Path(split_layer(source)[0]) for source in project.list_sources()):
        paths.update(annual_files.get(path, [(path, False)]))
    return paths


def _is_missing(path: Path) -> bool:
    try:
        list_source_files(path)
    except InputError:
        return True
    return False


def _plan_download(path: Path) -> PendingDownload:
    if not (remote := find_remote_file(path.name)):
        raise InputError(
            f"{path} is missing, and its name matches no file of FPA FOD, Annual NLCD, WorldClim, nClimGrid or "
            "TerraClimate, the only datasets that fetch downloads. Correct the path, or save the file there."
        )
    if conflicting_file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(
            f"{path} cannot be saved, because {conflicting_file} is a file and not a directory. "
            "Rename that file, or change the path in the project file."
        )
    return PendingDownload(path, remote)
