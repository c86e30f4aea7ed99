from typing import Any

import click

from wildfire_gis.cli._shared import CommandResult, build_command
from wildfire_gis.cli._sources import add_source_options, parse_fire_options, source_crs_option

MAX_LISTED_BANDS = 24


@build_command
@click.argument("source", metavar="FILE")
@add_source_options
@source_crs_option
def info(
    source: str, legend: str | None, layer: str | None, source_crs: str | None, changes: tuple[str, ...]
) -> CommandResult:
    """Show a file's contents and how it would be read."""
    from wildfire_gis.api.info import describe_source

    description = describe_source(source, legend=legend, layer=layer, crs=source_crs, fires=parse_fire_options(changes))
    fields = {name.replace("_", " "): value for name, value in description.items() if value not in (None, "", {}, [])}
    bands = description.get("bands", [])
    if len(bands) > MAX_LISTED_BANDS:
        fields["bands"] = f"{len(bands)}: {bands[0]}, {bands[1]}, ..., {bands[-1]}"
    dates = description.get("dates")
    if isinstance(dates, dict):
        fields["dates"] = dates["first"] if dates["steps"] == 1 else "{first} to {last}, {steps} steps".format(**dates)
    name_width = max(map(len, fields)) + 2
    line_separator = "\n" + " " * name_width
    entries = [name.ljust(name_width) + line_separator.join(_format_lines(value)) for name, value in fields.items()]
    return CommandResult("\n".join(entries), description)


def _format_lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{name}: {', '.join(_format_lines(entry))}" for name, entry in value.items()]
    if isinstance(value, list | tuple):
        return [", ".join(line for entry in value for line in _format_lines(entry))]
    return [f"{value:.10g}"] if isinstance(value, float) else str(value).splitlines()
