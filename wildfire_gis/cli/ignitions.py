from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command, overwrite_option

if TYPE_CHECKING:
    from wildfire_gis.api.ignitions import Ignitions


@build_command
@click.argument("maps", type=PATH, metavar="MAP")
@click.argument("destination", type=PATH, metavar="DST")
@click.option("--like", type=PATH, required=True, metavar="FUEL", help="The simulator's fuel grid.")
@click.option("--months", metavar="MONTHS", help="Such as Jun-Nov or 2012-06:2012-09. By default, all.")
@click.option("--non-burnable", metavar="CODES", help="Such as 101,102, or none. By default, LANDFIRE's.")
@click.option("--normalize", is_flag=True, help="Scale the raster so that its maximum is 1.")
@click.option("--years", type=int, metavar="N", help="Simulate this many years of ignitions.")
@click.option("--seed", type=int, default=0, metavar="N", help="The seed of the simulation. By default, 0.")
@click.option("--source-crs", metavar="CRS", help="The CRS of FUEL, if it states none.")
@overwrite_option
def ignitions(maps: Path, destination: Path, **options: Any) -> CommandResult:
    """Put a season's expected fires on a spread simulator's fuel grid, or simulate years of ignitions there.

    MAP is an output directory, its outlook directory, or any map in them. DST is a .tif or an .asc or, with --years,
    a .csv or a .gpkg.
    """
    from wildfire_gis.api.ignitions import export_ignitions

    result = export_ignitions(maps, destination, **options)
    data = {**asdict(result), "unplaced_fires": result.unplaced_fires, "files": [result.path]}
    return CommandResult(_describe_result(result, options["years"]), data)


def _describe_result(result: Ignitions, year_count: int | None) -> str:
    from wildfire_gis.zonal.months import describe_period
    from wildfire_gis.zonal.ranking import format_number

    lines = [
        f"Placed {format_number(result.placed_fires)} expected fires {describe_period(result.months)} on burnable "
        f"pixels. Non-burnable codes: {', '.join(map(str, result.non_burnable)) or 'none'}.",
        f"Not placed: {format_number(result.fires_on_nodata)} where the fuel grid has no data, and "
        f"{format_number(result.fires_without_fuel)} in cells without a burnable pixel.",
    ]
    if year_count:
        lines.append(f"Simulated {result.ignition_count:,} ignitions in {year_count:,} years.")
    if result.yearly_cv:
        lines.append(f"As in the record, the yearly rate has a standard deviation of {result.yearly_cv:.0%}.")
    elif result.yearly_cv == 0:
        lines.append("The yearly totals are Poisson, because the record's vary no more than that here.")
    return "\n".join([*lines, *(f"Note: {note}" for note in result.notes), f"Wrote {result.path}"])
