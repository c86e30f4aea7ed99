"""Processing algorithm: the outlook for dated months."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterString,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool

# The maps that are added to the open project, bottom first.
OUTLOOK_MAP_TITLES = {
    "probability.tif": "Outlook: chance of ignition",
    "ratio_to_normal.tif": "Outlook: ratio to normal",
}


class Outlook(tool.Tool, QgsProcessingAlgorithm):
    """Maps the chance of ignition in dated months, from the project's weather and recent fires.

    Leave <b>Period</b> empty for the coming months. For a hindcast, give past months such as 2011-01:2015-12:
    each is predicted from what was known <b>Lead</b> months before.

    From QGIS 3.38, the maps play in the Temporal Controller, with a step of one month. In wildfire.qgs, the range
    and the step are already set.
    """

    NAME = "wildfireoutlook"
    TITLE = "Make a monthly outlook"

    def build_parameters(self) -> list[Any]:
        polygon_types = [QgsProcessing.SourceType.TypeVectorPolygon]
        return [
            tool.build_project_parameter(),
            QgsProcessingParameterString("PERIOD", "Period, such as 2011-01:2015-12", optional=True),
            tool.build_lead_parameter(),
            QgsProcessingParameterFeatureSource("ZONES", "Also total by these polygons", polygon_types, optional=True),
            tool.build_changes_parameter(),
            tool.build_project_output_parameter(),
        ]

    def build_outputs(self) -> list[Any]:
        return [
            QgsProcessingOutputRasterLayer("MAP", "Map"),
            QgsProcessingOutputFile("TOTALS", "Totals"),
            QgsProcessingOutputFile("QGIS_PROJECT", "QGIS project"),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        options = [
            *tool.format_option("period", job.get_text("PERIOD")),
            *tool.format_option("lead", job.get_number_text("LEAD", "Int")),
            *tool.format_option("zones", job.resolve_features("ZONES")),
            *tool.format_option("output", job.get_value("FileOutput", "OUTPUT")),
            *job.build_set_options(),
        ]
        result = job.run_command("outlook", job.get_value("File", "PROJECT"), *options)["outlook"]
        job.report_notes(result["notes"].values())
        files = {path.name: path for path in map(Path, result["files"])}
        for file_name, title in OUTLOOK_MAP_TITLES.items():
            job.add_result_layer(files[file_name], title)
        output_directory = files["probability.tif"].parent.parent
        return {
            "OUTPUT": str(output_directory),
            "MAP": str(files["probability.tif"]),
            "TOTALS": str(files["totals.csv"]),
            "QGIS_PROJECT": str(output_directory / "wildfire.qgs"),
        }
