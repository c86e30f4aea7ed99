"""The files that reading a dataset depends on."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

# Listed by name too, because a sidecar that appears later is in no stored list, and OGR reports none.
SIDECAR_SUFFIXES = (".dbf", ".prj", ".shx", ".cpg", ".hdr", ".ige", ".tfw", ".wld")
FORMAT_SIDECAR_SUFFIXES = {
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
    ".csv": (".csvt",),
    ".tif": (".tab",),
}
APPENDED_SUFFIXES = (".aux.xml", ".vat.dbf", ".hdr", ".msk", "-wal", "w")
# QGIS writes these beside the data, and no value that is read depends on them.
DISPLAY_SUFFIXES = {".qml", ".qmd", ".ovr"}
# GDAL would scan a text table to see whether it is an XYZ raster, and these have no parts that it knows of.
NON_RASTER_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".zip", ".json", ".geojson", ".xlsx", ".parquet", ".sqlite"}
NON_RASTER_SUFFIXES |= {".gpkg", ".shp", ".xml", ".toml", *SIDECAR_SUFFIXES}
VRT_SOURCE_TAGS = {"sourcefilename", "sourcedataset", "srcdatasource"}


def list_dataset_files(path: Path, *, ask_gdal: bool = False) -> list[Path]:
    """Return `path` with a directory's contents, sidecars and a VRT's sources, recursively.

    `ask_gdal` adds GDAL's own file list of each raster, at the cost of importing rasterio and opening it.
    """
    visited: set[Path] = set()
    pending = [path]
    while pending:
        file = pending.pop()
        if not file.exists():
            continue
        # GDAL looks for sidecars beside a link, and not beside its target.
        file = file.parent.resolve() / file.name
        if file in visited:
            continue
        visited.add(file)
        if file.is_dir():
            pending += filter(_is_data_file, file.rglob("*"))
            continue
        pending += _list_sidecar_candidates(file)
        source_names = _read_vrt_sources(file) + (_query_gdal_files(file) if ask_gdal else [])
        pending += [source for name in source_names if (source := _find_local_file(name, file.parent))]
    return sorted({file.resolve() for file in visited if file.is_file()})


def _is_data_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in DISPLAY_SUFFIXES and not path.name.startswith(".wildfire-")


def _list_sidecar_candidates(file: Path) -> list[Path]:
    suffix = file.suffix.lower()
    world_file_suffix = f".{suffix[1:2]}{suffix[-1:]}w"
    suffixes = (*SIDECAR_SUFFIXES, *FORMAT_SIDECAR_SUFFIXES.get(suffix, ()), world_file_suffix)
    names = [
        f"{file.stem}{cased_suffix}"
        for sidecar_suffix in suffixes
        for cased_suffix in (sidecar_suffix, sidecar_suffix.upper())
    ]
    names += [
        f"{file.name}{cased_suffix}"
        for sidecar_suffix in APPENDED_SUFFIXES
        for cased_suffix in (sidecar_suffix, sidecar_suffix.upper())
    ]
    return [file.with_name(name) for name in names]


def _read_vrt_sources(file: Path) -> list[str]:
    if file.suffix.lower() != ".vrt":
        return []
    try:
        elements = ElementTree.fromstring(file.read_text(encoding="utf-8-sig", errors="replace")).iter()
    except ElementTree.ParseError:  # GDAL's parser is more lenient, and its file list then covers the sources
        return []
    return [element.text.strip() for element in elements if element.tag.lower() in VRT_SOURCE_TAGS and element.text]


def _query_gdal_files(file: Path) -> list[str]:
    if file.suffix.lower() in NON_RASTER_SUFFIXES:
        return []
    import rasterio

    ignore_warnings = warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning)
    with suppress(rasterio.errors.RasterioError), ignore_warnings, rasterio.open(file) as dataset:
        return [name for name in dataset.files if Path(name).suffix.lower() not in DISPLAY_SUFFIXES]
    return []


def _find_local_file(name: str, base_directory: Path) -> Path | None:
    """Return the file behind a GDAL name, such as `/vsizip/a.zip/b.tif` or `NETCDF:"a.nc":tas`."""
    if subdataset := re.fullmatch(r'\w{2,}:(?:"([^"]+)"|((?:[A-Za-z]:)?[^:]+))(:.*)?', name):
        name = subdataset[1] or subdataset[2]
    if archive := re.fullmatch(r"(?:/vsi(?:zip|gzip|tar|7z|rar)/\{?)+([^}]*).*", name):
        name = archive[1]
    for path in (base_directory / name, Path(name).absolute()):  # a VRT's path is relative to it or to the process
        if path.is_dir() and name:
            return path
        if file := next((candidate for candidate in (path, *path.parents) if candidate.is_file()), None):
            return file
    return None
