"""The settings of a dated series, and the patterns of its files. No numerical library is imported."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from wildfire_gis.errors import InputError, suggest_name
from wildfire_gis.files import expand_paths, split_layer

TEMPLATE_FIELD = re.compile(r"\{(year|month|day)(?::0?\d?d?)?\}")
FIELD_GLOBS = {"year": "[12][0-9][0-9][0-9]", "month": "*", "day": "*"}
START_PATTERN = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2]))?")


@dataclass(frozen=True)
class WeatherSource:
    """The source of a dated series, and how to read it."""

    path: Any  # a path, glob, template, directory, zip or Zarr store, a list of them, or an xarray object
    layer: str | None = None  # the variable
    crs: Any = None  # of a source that states none
    start: int | str | None = None  # the first year or month to use
    aggregate: str | None = None  # "sum" or "mean"; by default, inferred from the quantity

    def __post_init__(self) -> None:
        if not (self.is_in_memory or (self.paths and all(map(_is_path, self.paths)))):
            raise InputError(
                f"A weather series' path is {self.path!r:.80}, but it must be a path, a list of paths or a DataArray."
            )
        if not isinstance(self.layer, str | None):
            raise InputError(f"A weather series' layer is {self.layer!r}, but it must be a variable's name, in quotes.")
        if self.start is not None and not START_PATTERN.fullmatch(str(self.start)):
            raise InputError(
                f"A weather series' start is {self.start!r}, but it must be a year or month, such as 1980 or '1980-07'."
            )
        if self.aggregate not in (None, "sum", "mean"):
            raise InputError(f"A weather series' aggregate is {self.aggregate!r}, but it must be 'sum' or 'mean'.")

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """Build a WeatherSource from one, from a mapping of its fields, or from a source."""
        if isinstance(value, cls):
            return value
        # An xarray Dataset is a Mapping too.
        settings = value if isinstance(value, Mapping) and not hasattr(value, "coords") else {"path": value}
        valid_keys = [field.name for field in fields(cls)]
        if unknown_keys := [key for key in settings if key not in valid_keys]:
            key = unknown_keys[0]
            raise InputError(f"A weather series has no setting {key!r}. {suggest_name(key, valid_keys)}")
        if "path" not in settings:
            raise InputError(f"The weather series {dict(settings)} needs a 'path'.")
        return cls(**settings)

    @property
    def is_in_memory(self) -> bool:
        return hasattr(self.path, "coords")

    @property
    def paths(self) -> list[Any]:
        """The paths, globs and templates, as they were given."""
        if self.is_in_memory:
            return []
        return list(self.path) if isinstance(self.path, list | tuple) else [self.path]

    @property
    def variable(self) -> str | None:
        """`layer`, or else the name in a path of the form `file|layername=name`."""
        return self.layer or next((name for _, name in map(split_layer, self.paths) if name), None)

    @property
    def first_month(self) -> int:
        """The dated month of `start`, or 0 without it."""
        match = START_PATTERN.fullmatch(str(self.start))
        return 12 * int(match[1]) + int(match[2] or 1) - 1 if match else 0

    def list_files(self) -> list[Path]:
        """Return the files and directories of the series; an empty list if it is in memory."""
        return list(dict.fromkeys(file for path in self.paths for file in expand_template(path)))


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and bool(os.fspath(value))


def convert_template_to_glob(path: Any) -> str:
    """Return a glob that matches every file of the template `path`. Any other path is returned as it is.

    >>> convert_template_to_glob("tmax_{year}{month}.tif")
    'tmax_[12][0-9][0-9][0-9]*.tif'
    """
    pattern = str(split_layer(path)[0])
    # Adjacent fields must not become "**", which is recursive.
    return re.sub(
        r"\*?\0[\0*]*", "*", TEMPLATE_FIELD.sub(lambda field: FIELD_GLOBS[field[1]].replace("*", "\0"), pattern)
    )


def expand_template(path: Any) -> list[Path]:
    """Return the files that the path, glob or template `path` may name."""
    pattern = convert_template_to_glob(path)
    try:
        return expand_paths(pattern)
    except InputError as error:
        raise InputError(str(error).replace(pattern, str(path))) from error


def list_weather_patterns(value: Any) -> list[Path]:
    """Return the glob patterns of the input files of `value`, which is one entry of `[weather]`."""
    return [Path(convert_template_to_glob(path)) for path in WeatherSource.from_value(value).paths]
