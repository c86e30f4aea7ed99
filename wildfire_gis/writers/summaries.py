"""Writing of zonal summaries as GeoPackage or CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd

from wildfire_gis.errors import InputError
from wildfire_gis.files import check_inputs_preserved
from wildfire_gis.ownership import check_output, stage_output
from wildfire_gis.writers.geopackage import (
    GEOPACKAGE_VERSION,
    check_geopackage_layers,
    translate_write_errors,
    verify_layer,
)
from wildfire_gis.writers.tables import write_table

OUTPUT_KIND = "summarize"
ZONE_LAYER = "summary"
TOP_LAYER = "riskiest"


def check_summary_file(path: Path, inputs: Sequence[Path], *, overwrite: bool) -> None:
    """Raise InputError if a summary cannot or must not be written to `path`."""
    if path.suffix.lower() not in {".gpkg", ".csv"} or path.is_dir():
        raise InputError(f"Cannot write a summary to {path}. Use a file name that ends in .gpkg or .csv.")
    check_inputs_preserved(filter(Path.is_file, inputs), [path])
    if path.suffix.lower() == ".gpkg":
        check_geopackage_layers(path, (ZONE_LAYER, TOP_LAYER))
    check_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)


def write_summary(
    tables: Mapping[str, gpd.GeoDataFrame], path: Path, inputs: Sequence[Path], *, overwrite: bool
) -> None:
    """Write each of `tables` as a GeoPackage layer, or the first as a CSV without geometry."""
    with stage_output(path, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite) as temporary_path:
        if path.suffix.lower() == ".csv":
            table = next(iter(tables.values()))
            write_table(pd.DataFrame(table.drop(columns=table.geometry.name)), temporary_path)
        else:
            _write_layers(tables, temporary_path)


def _write_layers(tables: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    with translate_write_errors(path):
        for layer, table in tables.items():
            table.to_file(path, layer=layer, driver="GPKG", VERSION=GEOPACKAGE_VERSION)
            verify_layer(path, layer, len(table), has_spatial_index=True)
