"""Processing algorithm: run a project file."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingParameterBoolean

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool


class RunProject(tool.Tool, QgsProcessingAlgorithm):
    """Makes the maps of a project file. Stages whose inputs have not changed are skipped.

    Leave the output directory empty to use the one that the project file names.
    """

    NAME = "wildfirerunproject"
    TITLE = "Run a project file"

    def build_parameters(self) -> list[Any]:
        return [
            tool.build_project_parameter(),
            QgsProcessingParameterBoolean("SCORE", "Score the map on unseen fires, and write a report", True),
            tool.build_changes_parameter(),
            tool.build_project_output_parameter(),
        ]

    def build_outputs(self) -> list[Any]:
        return tool.build_map_outputs()

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        command = "run" if job.get_value("Boolean", "SCORE") else "predict"
        output = tool.format_option("output", job.get_value("FileOutput", "OUTPUT"))
        return job.add_result_maps(
            job.run_command(command, job.get_value("File", "PROJECT"), *output, *job.build_set_options())
        )
