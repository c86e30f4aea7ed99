"""Integrity check of shapefiles. GDAL reads a truncated one without an error, as fewer or empty features."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from wildfire_gis.errors import InputError

COMPONENTS = (".shp", ".shx", ".dbf")
HEADER_BYTES = 32
SHX_HEADER_BYTES = 100
SHX_RECORD_BYTES = 8


def check_shapefile(path: str, label: str) -> None:
    """Raise InputError if a component of `path`, which may start with /vsizip/, is shorter than its header declares."""
    record_counts = {}
    for suffix, header, size in _read_headers(path):
        declared_size = HEADER_BYTES
        if size >= HEADER_BYTES and suffix == ".dbf":
            record_counts[suffix], header_size, record_size = struct.unpack_from("<IHH", header, 4)
            declared_size = header_size + record_counts[suffix] * record_size
        elif size >= HEADER_BYTES:
            declared_size = 2 * struct.unpack_from(">I", header, 24)[0]
            if suffix == ".shx":
                record_counts[suffix] = (declared_size - SHX_HEADER_BYTES) // SHX_RECORD_BYTES
        if size < declared_size:
            raise InputError(
                f"{label} is truncated: its {suffix} file has {size:,} of the {declared_size:,} bytes "
                "that its header declares. Copy or download it again."
            )
    if len(set(record_counts.values())) > 1:
        raise InputError(
            f"{label} has {record_counts['.shx']:,} shapes but {record_counts['.dbf']:,} records in its .dbf file, "
            "so they cannot be matched. Copy or export it again."
        )


def _read_headers(path: str) -> Iterator[tuple[str, bytes, int]]:
    """Yield the suffix, header and size in bytes of each component that exists."""
    if zipped := re.fullmatch(r"/vsizip/(.+?\.zip)/(.+)", path, re.IGNORECASE):
        stem = PurePosixPath(zipped[2]).with_suffix("")
        with ZipFile(zipped[1]) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if name.suffix.lower() in COMPONENTS and name.with_suffix("") == stem:
                    try:
                        with archive.open(member) as stream:
                            yield name.suffix.lower(), stream.read(HEADER_BYTES), member.file_size
                    except NotImplementedError:
                        return  # GDAL supports Deflate64, and zipfile does not
        return
    for suffix in COMPONENTS:
        candidates = (Path(path).with_suffix(variant) for variant in (suffix, suffix.upper()))
        if component := next(filter(Path.exists, candidates), None):
            with component.open("rb") as stream:
                yield suffix, stream.read(HEADER_BYTES), component.stat().st_size
