"""Read and write choice.toml: the settings that `tune` or `select` chose, as `--set` changes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, write_text

USAGE_COMMENT = "# Pass this file to any command with --choice. Each line acts as one --set."


def write_choice(path: PathLike, changes: Mapping[str, Any]) -> None:
    lines = [f"{key} = {_format_toml(value)}" for key, value in changes.items()]
    write_text(path, "\n".join([USAGE_COMMENT, *lines, ""]))


def read_choice(path: PathLike) -> list[str]:
    """Return the KEY=VALUE lines of the file."""
    try:
        lines = [line.strip() for line in Path(path).read_text(encoding="utf-8-sig").split("\n")]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give the choice.toml that tune or select wrote.") from error
    changes = [line for line in lines if line and not line.startswith("#")]
    for line in changes:
        if not line.startswith("model."):
            raise InputError(f"{path} has the line {line[:60]!r}. A choice has only lines such as model.name = 'tree'.")
    return changes


def _format_toml(value: Any) -> str:
    """Format `value` as inline TOML, omitting table entries that are None.

    >>> _format_toml({"layers": (10, 10), "optimizer": "adam"})
    '{"layers" = [10, 10], "optimizer" = "adam"}'
    """
    if isinstance(value, Mapping):
        pairs = (f"{_format_toml(key)} = {_format_toml(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)
