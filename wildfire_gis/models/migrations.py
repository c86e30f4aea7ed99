"""Migrations of the model.zip manifest. They use stored type names and keys only, never Python names."""

from collections.abc import Callable
from typing import Any

type Fields = dict[str, Any]

FORMAT = 2


def _migrate_format_1(type_name: str, fields: Fields) -> Fields:
    match type_name:
        case "origin":
            return fields | {"fire_source": None, "cell_areas": None}
        case "map-model":
            return fields | {"feature_ranges": None, "outlook": None}
        case "model":
            return fields | {"coefficient_table": None}
        case "forest":
            return fields | {"cover": None}
        case "settings":
            # Format 1 stored these unvalidated, and the fit used their truth or integer value.
            history = None if fields["history"] is None else bool(fields["history"])
            numbers = {key: int(fields[key]) for key in ("lag", "seed")}
            reduce = fields["reduce"] if fields["reduce"] and fields["reduce"]["fields"] else None
            return fields | numbers | {"history": history, "reduce": reduce}
    return fields


# Format number: the function that converts one object's fields from that format to the next.
_MIGRATIONS: dict[int, Callable[[str, Fields], Fields]] = {1: _migrate_format_1}


def migrate_fields(type_name: str, fields: Fields, archive_format: int) -> Fields:
    """Convert the encoded `fields` of one stored object from `archive_format` to `FORMAT`."""
    for version in range(archive_format, FORMAT):
        fields = _MIGRATIONS[version](type_name, fields)
    return fields
