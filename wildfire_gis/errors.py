"""The public error and warning types, and helpers that build their messages."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import ModuleType

MAX_LISTED_NAMES = 40
# contextlib's frames lie between a context manager of this package and its caller.
_INTERNAL_FILE_PREFIXES = (f"{Path(__file__).parent}{os.sep}", contextlib.__file__.removesuffix(".py"))


class InputError(ValueError):
    """An invalid file or setting. The message gives the file, the value, the rule and the fix.

    Examples
    --------
    >>> from wildfire_gis import Grid, InputError
    >>> try:
    ...     Grid.from_bounds((0, 9, 9, 0), crs="EPSG:5070", resolution=1)
    ... except InputError as error:
    ...     print(error)
    The bounds [0, 9, 9, 0] must be in the order west, south, east, north.
    """


class DataWarning(UserWarning):
    """A problem in the input data that wildfire-gis handled, such as rows that it excluded.

    The command line prints each as one line. In Python, the standard warning filters apply.

    Examples
    --------
    Treat every data problem as an error:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=DataWarning):
    ...     warnings.warn("3 rows have no date.", DataWarning)
    Traceback (most recent call last):
    wildfire_gis.errors.DataWarning: 3 rows have no date.
    """


def warn_about_data(message: str) -> None:
    """Issue a DataWarning, attributed to the first caller outside this package."""
    warnings.warn(message, DataWarning, skip_file_prefixes=_INTERNAL_FILE_PREFIXES)


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match to `name`, or lists `valid_names` if none is close.

    >>> suggest_name("resoluton", ["crs", "resolution"])
    "Did you mean 'resolution'?"
    """
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(name.lower(), names_by_lowercase, n=1):
        return f"Did you mean {names_by_lowercase[matches[0]]!r}?"
    names = list(names_by_lowercase.values())
    ending = ", ..." if len(names) > MAX_LISTED_NAMES else "."
    return f"Choose from: {', '.join(names[:MAX_LISTED_NAMES])}{ending}"


def lookup_option[T](option: str, name: str, choices: Mapping[str, T]) -> T:
    """Return `choices[name]`, or raise an InputError that names `option` and suggests a valid name."""
    if name not in choices:
        raise InputError(f"Unknown {option} {name!r}. {suggest_name(name, choices)}")
    return choices[name]


def import_extra(module: str, *, extra: str, needed_for: str) -> ModuleType:
    """Import an optional library, or raise an InputError that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{needed_for} needs {module}, which is not installed. "
            f"Install wildfire-gis with its '{extra}' extra: pip install \"wildfire-gis[{extra}]\""
        ) from error
