"""Options that control how a source file is read, for commands that have no project file."""

from collections.abc import Callable
from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult
from wildfire_gis.errors import InputError

source_crs_option = click.option("--source-crs", metavar="CRS", help="The CRS of a source that states none.")


def add_source_options(function: Callable[..., CommandResult]) -> Callable[..., CommandResult]:
    """Add `--legend`, `--layer` and `--set`, which is passed as `changes`."""
    legend = click.option("--legend", metavar="NAME", help="nlcd, worldcover, corine, corine-index, igbp or none.")
    layer = click.option("--layer", metavar="NAME", help="A layer of a GeoPackage, or a variable of a NetCDF file.")
    changes = click.option(
        "--set", "changes", multiple=True, metavar="fires.KEY=VALUE", help="Read fires with this project key."
    )
    return legend(layer(changes(function)))


def parse_fire_options(changes: tuple[str, ...]) -> dict[str, Any]:
    """Parse `--set fires.KEY=VALUE` changes into a `fires` table."""
    if not changes:
        return {}  # without importing pydantic
    from wildfire_gis.project.loading import parse_change

    settings: dict[str, Any] = {}
    for key, value in map(parse_change, changes):
        match key.split(".", maxsplit=2):
            case ["fires", name]:
                settings[name] = value
            case ["fires", name, entry] if isinstance(settings.setdefault(name, {}), dict):
                settings[name][entry] = value
            case _:
                raise InputError(f"--set {key} is not a key of fires. Write it like fires.min_size='10 acres'.")
    return settings
