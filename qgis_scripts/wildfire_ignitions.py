"""Processing algorithm: ignition inputs for a fire spread simulator."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool

FORMATS = "GeoTIFF (*.tif);;ASCII grid (*.asc);;GeoPackage (*.gpkg);;CSV (*.csv)"


class Ignitions(tool.Tool, QgsProcessingAlgorithm):
    """Spreads a map's expected ignitions over the burnable cells of a simulator's fuel grid.

    <b>Map</b> is any map or outlook of an output directory.

    Write a .tif or .asc for the expected ignitions in each cell. With <b>Years to simulate</b>, write a .gpkg or
    .csv for a list of random ignitions.
    """

    NAME = "wildfireignitions"
    TITLE = "Export ignitions for a simulator"

    def build_parameters(self) -> list[Any]:
        return [
            QgsProcessingParameterRasterLayer("MAP", "Map"),
            QgsProcessingParameterRasterLayer("LIKE", "Fuel grid"),
            QgsProcessingParameterString("MONTHS", "Months, such as Jun-Nov", optional=True),
            QgsProcessingParameterString(
                "NON_BURNABLE", "Non-burnable fuel codes, such as 91,92 or none", optional=True
            ),
            QgsProcessingParameterBoolean("NORMALIZE", "Scale the grid to a maximum of 1", False),
            QgsProcessingParameterNumber("YEARS", "Years to simulate", optional=True, minValue=1),
            tool.mark_advanced(QgsProcessingParameterNumber("SEED", "Random seed", optional=True, minValue=0)),
            QgsProcessingParameterFileDestination("OUTPUT", "Ignitions", FORMATS),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        years = job.get_number_text("YEARS", "Int")
        options = [
            f"--like={job.get_raster_path('LIKE')}",
            *tool.format_option("months", job.get_text("MONTHS")),
            *tool.format_option("non-burnable", job.get_text("NON_BURNABLE")),
            *job.build_flag("NORMALIZE", "normalize"),
            *tool.format_option("years", years),
            *tool.format_option("seed", job.get_number_text("SEED", "Int")),
        ]
        output = job.get_output_path("OUTPUT", *((".gpkg", ".csv") if years else (".tif", ".asc")))
        result = job.run_command("ignitions", job.get_value("RasterLayer", "MAP").source(), output, *options)
        job.report_notes(result["notes"])
        if not years:
            job.add_result_layer(output, "Expected ignitions")
        elif output.suffix.lower() == ".gpkg":
            job.add_result_layer(output, "Simulated ignitions", tool.apply_point_style)
        return {"OUTPUT": str(output)}
