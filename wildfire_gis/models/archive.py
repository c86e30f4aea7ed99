"""Read and write model.zip: a JSON manifest and NumPy arrays. Loading a built-in model runs no code from the file.

A custom estimator is serialized with skops, and is rebuilt only from types that the caller lists as trusted.
"""

import io
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from types import ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from wildfire_gis import __version__
from wildfire_gis.errors import InputError, import_extra
from wildfire_gis.files import PathLike
from wildfire_gis.models.migrations import FORMAT, migrate_fields
from wildfire_gis.ownership import stage_output

MAX_BYTES = 4 * 2**30
_TYPES_BY_NAME: dict[str, Any] = {}
_NAMES_BY_TYPE: dict[type, str] = {}
_DECODING_ERRORS = (
    BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    ImportError,
)


def stored[T](name: str) -> Callable[[type[T]], type[T]]:
    """Register a dataclass for serialization in model.zip. `name` and the fields' keys are part of the file format.

    A field declares its key with `field(metadata={"key": ...})`; the default is the field's name.
    Fields with `compare=False` are not stored.
    """

    def register_type(stored_type: type[T]) -> type[T]:
        _TYPES_BY_NAME[name] = stored_type
        _NAMES_BY_TYPE[stored_type] = name
        return stored_type

    return register_type


def _get_field_names_by_key(stored_type: Any) -> dict[str, str]:
    return {field.metadata.get("key", field.name): field.name for field in fields(stored_type) if field.compare}


def _import_skops() -> ModuleType:
    return import_extra("skops.io", extra="estimators", needed_for="Saving or loading a custom estimator")


def save_archive(model: Any, path: PathLike, *, inputs: Sequence[PathLike] = (), overwrite: bool = False) -> None:
    """Write `model`, an instance of a `stored` dataclass, to `path` atomically."""
    with (
        stage_output(path, kind="fit", inputs=inputs, overwrite=overwrite) as temporary_path,
        ZipFile(temporary_path, "w") as archive,
    ):
        custom_types: set[str] = set()
        encoded_model = _encode_value(model, archive, custom_types)
        manifest = {
            "format": FORMAT,
            "written_by": f"wildfire-gis {__version__}",
            "model": encoded_model,
            "needs_trust": sorted(custom_types),
        }
        _write_member(archive, "manifest.json", json.dumps(manifest, indent=1).encode())


def _write_member(archive: ZipFile, name: str, content: bytes) -> None:
    # ZipInfo's default timestamp is fixed, so equal models produce identical bytes.
    archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)


def _encode_value(value: Any, archive: ZipFile, custom_types: set[str]) -> Any:
    """Return `value` as JSON data. Write its arrays and estimators to `archive`, and update `custom_types`."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        member_name = f"arrays/{len(archive.namelist())}.npy"
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        _write_member(archive, member_name, buffer.getvalue())
        return {"type": "array", "file": member_name}
    if type(value) in _NAMES_BY_TYPE:
        field_names = _get_field_names_by_key(value)
        encoded = {key: _encode_value(getattr(value, name), archive, custom_types) for key, name in field_names.items()}
        return {"type": _NAMES_BY_TYPE[type(value)], "fields": encoded}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        encoded = {key: _encode_value(item, archive, custom_types) for key, item in value.items()}
        return {"type": "table", "fields": encoded}
    if isinstance(value, list | tuple):
        return [_encode_value(item, archive, custom_types) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    skops = _import_skops()
    member_name = f"estimators/{len(archive.namelist())}.skops"
    content = skops.dumps(value)
    _write_member(archive, member_name, content)
    custom_types.update(skops.get_untrusted_types(data=content))
    custom_types.add(f"{type(value).__module__}.{type(value).__name__}")
    return {"type": "skops", "file": member_name}


@contextmanager
def _open_archive(path: PathLike) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Yield the archive and its manifest. Convert decoding errors in the block to InputError."""
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to over {MAX_BYTES // 2**30} GB, the limit for a model.")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {manifest['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade wildfire-gis to open it."
                )
            yield archive, manifest
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Run fit first, or check the path.") from error
    except _DECODING_ERRORS as error:
        raise InputError(f"{path} is damaged, or is not a wildfire-gis model ({error}). Fit it again.") from error


def read_stored_type(path: PathLike) -> str:
    """Return the stored type name of the archive's root object, without decoding the object."""
    with _open_archive(path) as (_, manifest):
        return manifest["model"]["type"]


def load_archive(path: PathLike, trusted: Sequence[str] = ()) -> Any:
    """Load the archive's root object. `trusted` lists the types that a custom estimator may be rebuilt from."""
    with _open_archive(path) as (archive, manifest):
        if not set(manifest["needs_trust"]) <= set(trusted):
            raise InputError(
                f"{path} contains a custom estimator, and loading it runs that estimator's code. If you "
                f"trust these types, open it in Python: load_model(path, trusted={manifest['needs_trust']!r})"
            )
        return _decode_value(manifest["model"], archive, list(trusted), manifest["format"])


def _decode_value(value: Any, archive: ZipFile, trusted: list[str], archive_format: int) -> Any:
    if isinstance(value, list):
        return tuple(_decode_value(item, archive, trusted, archive_format) for item in value)
    if not isinstance(value, dict):
        return value
    if value["type"] == "array":
        return np.load(io.BytesIO(archive.read(value["file"])), allow_pickle=False)
    if value["type"] == "skops" and trusted:
        return _import_skops().loads(archive.read(value["file"]), trusted=trusted)
    encoded = migrate_fields(value["type"], value["fields"], archive_format)
    content = {key: _decode_value(item, archive, trusted, archive_format) for key, item in encoded.items()}
    if value["type"] == "table":
        return content
    stored_type = _TYPES_BY_NAME[value["type"]]
    field_names = _get_field_names_by_key(stored_type)
    return stored_type(**{field_names[key]: item for key, item in content.items()})
