from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command, overwrite_option


@build_command
@click.argument("maps", type=PATH, metavar="MAP")
@click.argument("zones", type=PATH, required=False, metavar="[FEATURES]")
@click.option("--output", type=PATH, metavar="FILE", help="A .gpkg or a .csv.")
@click.option("--months", metavar="MONTHS", help="Such as 6-11, Nov-Mar or 2012-06:2012-09. By default, all.")
@click.option("--top", type=float, metavar="FRACTION", help="Outline the riskiest fraction of the area, such as 0.1.")
@click.option("--layer", metavar="NAME", help="The layer of FEATURES, if it has several.")
@click.option("--segment-length", metavar="LENGTH", help="Cut lines into segments, such as 1km.")
@overwrite_option
def summarize(
    maps: Path,
    zones: Path | None,
    output: Path | None,
    months: str | None,
    top: float | None,
    layer: str | None,
    segment_length: str | None,
    overwrite: bool,
) -> CommandResult:
    """Rank polygons, lines or points by their expected fires, or outline the riskiest fraction of a map.

    MAP is an output directory, its outlook directory, or any map in them. FEATURES is a file of polygons such as
    counties, lines such as power lines, or points such as addresses.
    """
    from wildfire_gis.api.summarize import summarize
    from wildfire_gis.zonal.ranking import format_ranking

    table = summarize(
        maps, zones, output, months=months, top=top, layer=layer, segment_length=segment_length, overwrite=overwrite
    )
    data = {**table.attrs, "files": [output] if output else []}
    if zones:
        data["zones"] = len(table)
    if data["geometry"] == "polygon":
        data["zones_share_of_total"] = float(table["share_of_total"].sum())
    lines = _describe_totals(data)
    if ranking := data["ranking"]:
        lines += ["", format_ranking(ranking)]
        if len(ranking) < len(table):
            ranked_count = table["rank"].count()
            lines.append(
                f"Showing {len(ranking)} of {ranked_count:,} ranked. "
                f"Unranked, because they are off the map or barely on it: {len(table) - ranked_count:,}."
            )
        if "class_breaks" in data:
            lines.append(f"Class breaks, in fires per 1,000 km²: {table['class_breaks'].iloc[0]}")
    lines += [f"Note: {note}" for note in data["notes"]]
    if output:
        lines.append(f"Wrote {output}")
    return CommandResult("\n".join(lines), data)


def _describe_totals(data: Mapping[str, Any]) -> list[str]:
    from wildfire_gis.zonal.months import describe_period

    quantity = "fires" if data["quantity"] == "expected_fires" else "hectares burnt"
    period = describe_period(data["months"])
    lines = [f"The map expects {data['total']:,.1f} {quantity} {period}, on {data['area_km2']:,.0f} km²."]
    if "normal_total" in data:
        lines.append(f"An average year has {data['normal_total']:,.1f} in those months.")
    if "baseline_total" in data:
        lines.append(f"The baseline expects {data['baseline_total']:,.1f}.")
    if "zones_share_of_total" in data:
        lines.append(f"The zones ({data['zones']:,}) add up to {data['zones_share_of_total']:.1%} of the map's total.")
    if "top_share_of_area" in data:
        lines.append(
            f"The riskiest {data['top_share_of_area']:.1%} of the area holds {data['top_share_of_total']:.1%} "
            f"of the {quantity} expected."
        )
    return lines
