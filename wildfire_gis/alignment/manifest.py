"""The schema of stack.json, and its migration from earlier formats.

Each field's alias is its stored key, so a field can be renamed without changing the format.
"""

import json
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from wildfire_gis.alignment.exposure import Gap
from wildfire_gis.errors import InputError
from wildfire_gis.files import write_json
from wildfire_gis.output_layout import STACK_FILE
from wildfire_gis.readers.fires.ledger import Ledger

FORMAT_VERSION = 2
type JsonObject = dict[str, Any]


class StoredModel(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True)


class FireManifest(StoredModel):
    """The fire record of a stack. The fields of Ledger and Gap are public names, and are stored as they are."""

    first_day: Annotated[date, Field(alias="first")]
    last_day: Annotated[date, Field(alias="last")]
    is_monthly: Annotated[bool, Field(alias="monthly")]
    ledger: Annotated[Ledger, Field(alias="ledger")]
    source: Annotated[JsonObject | None, Field(alias="source")]  # "files" and "filters"
    unknown_cause_fraction: Annotated[float | None, Field(alias="unknown_cause_fraction")]
    gaps: Annotated[tuple[Gap, ...], Field(alias="gaps")]
    zone_gap_indices: Annotated[list[list[int]], Field(alias="zone_gaps")]  # per exposure zone, indices into `gaps`


class StackManifest(StoredModel):
    """The contents of stack.json."""

    format_version: Annotated[int, Field(alias="format")]
    layer_digests: Annotated[dict[str, str], Field(alias="layers")]
    file_fingerprints: Annotated[dict[str, str], Field(alias="files")]
    fires: Annotated[FireManifest | None, Field(alias="fires", exclude_if=lambda fires: fires is None)] = None

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the manifest in `directory`, and migrate it to FORMAT_VERSION."""
        try:
            content = json.loads((directory / STACK_FILE).read_text(encoding="utf-8"))
            stored_version = content["format"]
            if stored_version <= FORMAT_VERSION:
                for version in range(stored_version, FORMAT_VERSION):
                    content = MIGRATIONS[version](content)
                return cls.model_validate(content)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{directory} is not an aligned directory: {STACK_FILE} is missing or damaged.") from error
        raise InputError(
            f"{directory} has format {stored_version}, so it was written by a newer wildfire-gis. Upgrade to open it."
        )

    def save(self, directory: Path) -> None:
        write_json(directory / STACK_FILE, self.model_dump(mode="json"))


def _migrate_format_1(content: JsonObject) -> JsonObject:
    """Add what format 1 lacks. It has no gaps: all modelled cells form one zone, observed throughout the span."""
    migrated = {**content, "format": 2}
    if "fires" in content:
        defaults: JsonObject = {"source": None, "unknown_cause_fraction": None, "gaps": [], "zone_gaps": [[]]}
        migrated["fires"] = {**defaults, **content["fires"]}
    return migrated


MIGRATIONS = {1: _migrate_format_1}  # format version: the function that converts it to the next
