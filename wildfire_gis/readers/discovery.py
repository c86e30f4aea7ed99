"""Discovery of the datasets in a path, glob, directory or zip, and extraction of compressed ones."""

import gzip
import math
import os
import re
import shutil
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from wildfire_gis.errors import InputError
from wildfire_gis.files import expand_paths, split_layer
from wildfire_gis.geotiff import inspect_raster
from wildfire_gis.temporary import TEMPORARY_PREFIX, LockedTemporaryDirectory

NETCDF_SUFFIXES = frozenset({".nc", ".nc4", ".cdf"})
RASTER_SUFFIXES = NETCDF_SUFFIXES | {".tif", ".tiff", ".img", ".bil", ".asc", ".vrt", ".flt", ".hgt", "hdr.adf"}
VECTOR_SUFFIXES = frozenset(
    {".gpkg", ".shp", ".geojson", ".fgb", ".kml", ".gml", ".tab", ".gdb", ".parquet", ".geoparquet"}
)
WORKBOOK_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".xlsx", ".xlsm", ".xls", ".pq"})
TABLE_SUFFIXES = WORKBOOK_SUFFIXES | {".sqlite", ".sqlite3", ".db", ".accdb", ".json", ".kmz"}
AMBIGUOUS_SUFFIXES = {".gpkg": "GPKG", ".txt": "AAIGrid"}
# A glob such as tavg_* also matches a dataset's sidecar files.
SIDECAR_SUFFIXES = re.compile(
    r"\.(xml|ovr|msk|hdr|prj|stx|clr|tfw|wld|ige|rrd|rde|aux|qml|dbf|shx|cpg|sb[nx]|qix|txt)$", re.I
)
# Every read of a zip member decompresses it from its start, so larger members are extracted first.
MAX_ZIPPED_BYTES = 64 * 2**20
ZIP_SIGNATURE = b"PK\x03\x04"
ZIP_DEFLATE64 = 9  # what Windows writes for large files; GDAL reads it, and Python does not
GDAL_ZIP_METHODS = {ZIP_STORED, ZIP_DEFLATED, ZIP_DEFLATE64}
ENCRYPTED_FLAG = 1
UNZIP_ADVICE = "Unpack it with unzip, 7-Zip or Windows Explorer, and use the path of the extracted files."
MAX_DISK_FRACTION = 0.9  # of the free space that one extraction may use
METADATA_PREFIXES = ("._", "__MACOSX", TEMPORARY_PREFIX)  # macOS resource forks, and our own partial outputs
HIDDEN_PREFIXES = (".", "~$", *METADATA_PREFIXES)  # "~$" marks Excel's lock files


class ExtractionDirectory:
    """A temporary directory, created on first use and removed with this object. A pickled copy does not own it."""

    @cached_property
    def _directory(self) -> LockedTemporaryDirectory:
        return LockedTemporaryDirectory()

    @property
    def path(self) -> Path:
        return self._directory.path


def read_signature(path: str | Path) -> bytes:
    """Return the first four bytes of a local file, or b"" for anything else."""
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        return file.read(4)


def get_suffix(name: str) -> str:
    """Return the lower-case suffix of `name`. A gzipped raster has the suffix of the raster.

    >>> get_suffix("pre.dat.nc.gz"), get_suffix("fires.csv.gz")
    ('.nc', '.gz')
    """
    inner_suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    return inner_suffix if inner_suffix in RASTER_SUFFIXES else PurePosixPath(name.lower()).suffix


def is_data_array(source: Any) -> bool:
    """Return whether `source` is an xarray DataArray, without importing xarray."""
    return hasattr(source, "coords") and hasattr(source, "variable")


def is_rasterio_dataset(source: Any) -> bool:
    """Return whether `source` is a rasterio dataset."""
    return hasattr(source, "read_masks")


def get_source_label(source: Any) -> str:
    """Return the name of `source` for use in messages."""
    if isinstance(source, list | tuple):
        first_paths = ", ".join(map(str, source[:3]))
        return f"{first_paths}, ..." if len(source) > 3 else first_paths
    if isinstance(source, str | os.PathLike):
        return str(source)
    return source.name if is_rasterio_dataset(source) else f"The {type(source).__name__}"


def is_raster(source: Any) -> bool:
    """Return whether `source` is a raster rather than a vector file or a table."""
    if is_data_array(source):
        return True
    if not isinstance(source, str | os.PathLike | list | tuple):
        if not (is_rasterio_dataset(source) or hasattr(source, "iloc")):
            raise InputError(
                f"{get_source_label(source)} cannot be read. Give a path, an open raster or a GeoDataFrame."
            )
        return is_rasterio_dataset(source)
    first_source = source[0] if isinstance(source, list | tuple) and source else source
    first_path, _ = split_layer(first_source)
    datasets = find_datasets(first_path, RASTER_SUFFIXES | VECTOR_SUFFIXES | TABLE_SUFFIXES)
    # A GeoPackage may hold pixels, and ArcGIS saves its ASCII grids as .txt.
    driver = AMBIGUOUS_SUFFIXES.get(Path(datasets[0]).suffix.lower()) if datasets else None
    if driver:
        with suppress(InputError), inspect_raster(datasets[0], driver=driver):
            return True
    # A raster's directory may also contain a legend table or a footprint polygon.
    return not datasets or any(get_suffix(name) not in VECTOR_SUFFIXES | TABLE_SUFFIXES for name in datasets)


def find_datasets(
    source: Any,
    suffixes: Collection[str],
    *,
    extraction_directory: ExtractionDirectory | None = None,
    extract_large: bool = True,
) -> list[str]:
    """Return the GDAL paths of the files that `source` names, and of those with `suffixes` in directories and zips.

    Rasters that cannot be read while compressed are extracted to `extraction_directory`, if there is one.
    With `extract_large`, so are zips with a member over `MAX_ZIPPED_BYTES`.
    """
    paths = expand_paths(source)
    primary_paths = [path for path in paths if not SIDECAR_SUFFIXES.search(path.name)] or paths
    files = []
    for path in primary_paths:
        if path.is_dir() and path.suffix.lower() not in suffixes:
            files += _list_directory(path, suffixes, METADATA_PREFIXES)
        else:
            files.append(path)
    datasets = [
        (name, name != str(file))
        for file in files
        for name in _expand_file(file, suffixes, extraction_directory, extract_large)
    ]
    # An archive is often in the same directory as the files that were extracted from it.
    unarchived_names = {Path(name).name for name, is_archived in datasets if not is_archived}
    return [name for name, is_archived in datasets if not (is_archived and Path(name).name in unarchived_names)]


@contextmanager
def open_local_files(
    path: Path, suffixes: Collection[str], *, is_relevant: Callable[[str], bool], max_bytes: float
) -> Iterator[dict[Path, str]]:
    """Yield `{local path: label}` for the files with `suffixes` in the directory or zip `path`.

    Unlike `find_datasets`, this serves readers that cannot open GDAL paths: zips are extracted for the duration of
    the block, and refused if they exceed `max_bytes`. A zip inside `path` is extracted only if `is_relevant` is true
    of a member's name. Hidden files are skipped.
    """
    with ExitStack() as cleanup:

        def list_files(container: Path, label: Path, *, is_nested: bool) -> Iterator[tuple[Path, str]]:
            directory = container
            if not container.is_dir():
                with _open_zip(container) as archive:
                    if is_nested and not any(map(is_relevant, archive.namelist())):
                        return
                    directory = cleanup.enter_context(LockedTemporaryDirectory()).path
                    _extract_members(archive, archive.infolist(), directory, max_bytes)
            for file in sorted(_list_directory(directory, suffixes, HIDDEN_PREFIXES)):
                file_label = label / file.relative_to(directory)
                if file.suffix.lower() != ".zip":
                    yield file, str(file_label)
                elif not is_nested:
                    yield from list_files(file, file_label, is_nested=True)

        yield dict(list_files(path, path, is_nested=False))


def _list_directory(directory: Path, suffixes: Collection[str], ignored_prefixes: tuple[str, ...]) -> list[Path]:
    """Return the datasets with `suffixes`, and the zips, at any depth in `directory`."""
    names = (file.relative_to(directory).as_posix() for file in directory.rglob("*"))
    return [directory / name for name in _select_datasets(names, {*suffixes, ".zip"}, ignored_prefixes)]


def _select_datasets(names: Iterable[str], suffixes: Collection[str], ignored_prefixes: tuple[str, ...]) -> list[str]:
    """Return the datasets with `suffixes` among the relative POSIX paths `names`, sorted."""
    datasets = set()
    for name in names:
        parts = PurePosixPath(name).parts
        if any(part.startswith(ignored_prefixes) or part == ".." for part in parts):
            continue
        # A File Geodatabase is a directory, so the suffix may be on any path component.
        for depth, part in enumerate(parts, start=1):
            if part.lower() in suffixes or get_suffix(part) in suffixes:
                datasets.add(PurePosixPath(*parts[:depth]).as_posix())
                break
    return sorted(datasets)


def _expand_file(
    path: Path, suffixes: Collection[str], extraction_directory: ExtractionDirectory | None, extract_large: bool
) -> list[str]:
    """Return the datasets in `path` if it is an archive, and otherwise `path` itself."""
    suffix = path.suffix.lower()
    # The Climate Data Store delivers a zip under whatever name was requested.
    if suffix == ".zip" or (suffix in NETCDF_SUFFIXES and read_signature(path) == ZIP_SIGNATURE):
        return _expand_zip(path, suffixes, extraction_directory, extract_large)
    if extraction_directory and suffix == ".gz" and get_suffix(path.name) in RASTER_SUFFIXES:
        return [_extract_gzip(path, extraction_directory)]
    return [str(path)]


def _expand_zip(
    path: Path, suffixes: Collection[str], extraction_directory: ExtractionDirectory | None, extract_large: bool
) -> list[str]:
    with _open_zip(path) as archive:
        members = archive.infolist()
        member_names = (member.filename.replace("\\", "/") for member in members)
        names = _select_datasets(member_names, suffixes, METADATA_PREFIXES)
        if not names:
            return []
        _check_not_encrypted(archive)
        if extraction_directory is None or not _needs_extraction(members, names, extract_large):
            return [f"/vsizip/{path.as_posix()}/{name}" for name in names]
        directory = Path(mkdtemp(dir=extraction_directory.path), path.stem)
        without_overviews = [member for member in members if not re.search(r"\.(rrd|rde|ovr)$", member.filename)]
        _extract_members(archive, without_overviews, directory)
    return find_datasets(directory, suffixes, extraction_directory=extraction_directory)


def _needs_extraction(members: list[ZipInfo], dataset_names: list[str], extract_large: bool) -> bool:
    """Return whether reading the datasets through /vsizip/ is impossible or, with `extract_large`, slow."""
    if any(get_suffix(name) in NETCDF_SUFFIXES or name.lower().endswith(".gz") for name in dataset_names):
        return True
    if any(member.compress_type not in GDAL_ZIP_METHODS for member in members):
        return True
    compressed_sizes = [member.file_size for member in members if member.compress_type != ZIP_STORED]
    return extract_large and max(compressed_sizes, default=0) > MAX_ZIPPED_BYTES


@contextmanager
def _open_zip(path: Path) -> Iterator[ZipFile]:
    """Open a zip. Format errors within the block become an InputError."""
    try:
        with ZipFile(path) as archive:
            yield archive
    except NotImplementedError as error:
        raise InputError(f"{path} uses an unsupported compression method ({error}). {UNZIP_ADVICE}") from error
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read as a zip; it may be corrupt or truncated ({error}).") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read or extracted ({error}). {UNZIP_ADVICE}") from error


def _check_not_encrypted(archive: ZipFile) -> None:
    if any(member.flag_bits & ENCRYPTED_FLAG for member in archive.infolist()):
        raise InputError(f"{archive.filename} is protected by a password. {UNZIP_ADVICE}")


def _extract_members(archive: ZipFile, members: list[ZipInfo], directory: Path, max_bytes: float = math.inf) -> None:
    _check_not_encrypted(archive)
    if any(member.compress_type == ZIP_DEFLATE64 for member in members):
        raise InputError(
            f"{archive.filename} is compressed with Deflate64, which is not supported for fire records, NetCDF or "
            f"files over {MAX_ZIPPED_BYTES // 2**20} MB. {UNZIP_ADVICE}"
        )
    required_bytes = sum(member.file_size for member in members)
    if required_bytes > max_bytes:
        raise InputError(
            f"{archive.filename} unpacks to {required_bytes / 2**30:,.0f} GB; the limit is "
            f"{max_bytes / 2**30:.0f} GB. {UNZIP_ADVICE}"
        )
    free_bytes = shutil.disk_usage(directory.parent).free
    if required_bytes > MAX_DISK_FRACTION * free_bytes:
        raise InputError(
            f"{archive.filename} unpacks to {required_bytes / 1e9:,.1f} GB, but the temporary directory has "
            f"{free_bytes / 1e9:,.1f} GB free. Unpack it on a larger disk, and use the path of the extracted files."
        )
    archive.extractall(directory, members)  # strips ".." and roots from member names, and creates no links


def _extract_gzip(path: Path, extraction_directory: ExtractionDirectory) -> str:
    destination = Path(mkdtemp(dir=extraction_directory.path), path.stem)
    try:
        with gzip.open(path) as source, destination.open("wb") as target:
            shutil.copyfileobj(source, target)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read as gzip; it may be corrupt or truncated ({error}).") from error
    return str(destination)
