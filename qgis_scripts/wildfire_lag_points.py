"""Processing algorithm: the lag table as points."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFileDestination,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool

MONTHS = ["Every month", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


class LagPoints(tool.Tool, QgsProcessingAlgorithm):
    """Writes a point at the centre of each modelled cell, for one month or for each of them.

    A point has the cell's fires, and the mean of each layer in the cell (NAME_L0) and in each ring of cells
    around it (NAME_L1 and up).
    """

    NAME = "wildfirelagpoints"
    TITLE = "Export the lag table as points"

    def build_parameters(self) -> list[Any]:
        return [
            tool.build_project_parameter(),
            QgsProcessingParameterEnum("MONTH", "Month", MONTHS, defaultValue=0),
            tool.build_changes_parameter(),
            QgsProcessingParameterFileDestination("OUTPUT", "Points", "GeoPackage (*.gpkg)"),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        output = job.get_output_path("OUTPUT", ".gpkg")
        month_option = tool.format_option("month", job.get_value("Enum", "MONTH"))
        job.run_command(
            "features", job.get_value("File", "PROJECT"), f"--points={output}", *month_option, *job.build_set_options()
        )
        job.add_result_layer(output, "Lag table", tool.apply_point_style)
        return {"OUTPUT": str(output)}
