from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wildfire_gis.cli._shared import PATH, CommandResult, build_command
from wildfire_gis.cli._sources import add_source_options, parse_fire_options, source_crs_option

if TYPE_CHECKING:
    from wildfire_gis.api.convert import ConversionResult


@build_command
@click.argument("sources", metavar="SRC...", nargs=-1, required=True)
@click.argument("destination", metavar="DST", type=PATH)
@click.option("--like", type=PATH, metavar="RASTER", help="Copy this raster's grid.")
@click.option("--crs", help="The grid's CRS, such as EPSG:5070.")
@click.option("--resolution", help="A cell's side: CRS units, or like 2km, 250m, 10arcmin.")
@click.option("--bounds", type=float, nargs=4, metavar="W S E N", help="In the grid's CRS.")
@click.option(
    "--method",
    metavar="NAME",
    help="majority (GDAL's mode), mean (average), nearest (near); bilinear, cubic, sum, min, max (the same in GDAL); "
    "fractions, probability, circular, count, terrain, distance or density; or one for each band, like "
    "mean,majority. By default, the one that suits each band.",
)
@click.option("--column", metavar="NAME", help="The column that holds the classes of polygons.")
@click.option("--bands", metavar="LIST", help="Keep these bands: numbers or names, like 1,3-5 or 2011-01:2015-12.")
@click.option("--months", metavar="LIST", help="Keep the bands or fires of these months, like Jun-Sep or 6,7.")
@click.option("--reclassify", type=PATH, metavar="CSV", help="Replace values by a table: from,to[,label].")
@click.option("--by", metavar="PERIOD", help="Count fires by month, year or year-month.")
@click.option("--clip", metavar="POLYGONS", help="Keep what is inside these polygons, and crop to them.")
@click.option("--stack", is_flag=True, help="Write the SRC files as the bands of DST.")
@click.option("--aggregate", metavar="NAME", help="Reduce the bands to their sum, mean, min or max.")
@click.option("--scale", type=float, default=1.0, help="Multiply the result by this number.")
@click.option("--offset", type=float, default=0.0, help="Add this number, after --scale.")
@click.option("--batch", is_flag=True, help="Convert each SRC file to a GeoTIFF in the directory DST.")
@click.option("--nodata", type=float, help="The number that marks cells with no data.")
@click.option("--overwrite", is_flag=True, help="Replace DST if it exists.")
@source_crs_option
@add_source_options
def convert(
    sources: tuple[str, ...], destination: Path, changes: tuple[str, ...], batch: bool, **options: Any
) -> CommandResult:
    """Put rasters, a vector file or a record of fires on a grid.

    The steps run in this order: bands and months, reclassify, resample, clip, stack, aggregate, scale and offset.
    """
    from wildfire_gis.api.convert import convert

    source = sources[0] if len(sources) == 1 else list(sources)
    fires = parse_fire_options(changes)
    if not batch:
        return _describe_result(convert(source, destination, fires=fires, **options))
    results = list(map(_describe_result, convert(source, destination, batch=True, fires=fires, **options)))
    return CommandResult("\n".join(result.text for result in results), {"results": [result.data for result in results]})


def _describe_result(result: ConversionResult) -> CommandResult:
    grid = result.grid
    band_text = "1 band" if len(result.bands) == 1 else f"{len(result.bands)} bands"
    lines = [
        f"Wrote {result.path}: {band_text} on {grid.height} x {grid.width} cells in {grid.crs.name}",
        f"Method: {result.method}, because {result.reason}",
    ]
    data = {
        "path": result.path,
        "method": result.method,
        "reason": result.reason,
        "bands": result.bands,
        "shape": grid.shape,
        "bounds": grid.bounds,
    }
    if result.ledger:
        lines.append(str(result.ledger))
        data["ledger"] = {**asdict(result.ledger), "kept": result.ledger.kept}
    return CommandResult("\n".join(lines), data)
