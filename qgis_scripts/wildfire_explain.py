"""Processing algorithm: each layer's contribution to one cell's probability."""

from __future__ import annotations

import html
import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingOutputHtml,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
    QgsProcessingParameterPoint,
    QgsProcessingParameterString,
    QgsProcessingUtils,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool


class Explain(tool.Tool, QgsProcessingAlgorithm):
    """Shows how much each layer raises or lowers the chance of ignition in one cell.

    Press the button beside <b>Point</b>, and click on the map.

    <b>Month</b> is such as 7 for the long-run map, or 2012-07 for the outlook at the given <b>Lead</b>.

    The explanation is in the log, and with its chart in the Results Viewer.
    """

    NAME = "wildfireexplain"
    TITLE = "Explain a point"
    CAN_OVERWRITE = False

    def build_parameters(self) -> list[Any]:
        directory_label = "Output directory, if not the one that the project file names"
        return [
            tool.build_project_parameter(),
            QgsProcessingParameterPoint("POINT", "Point"),
            QgsProcessingParameterString("MONTH", "Month, such as 7 or 2012-07", optional=True),
            tool.build_lead_parameter(),
            QgsProcessingParameterFile(
                "DIRECTORY", directory_label, QgsProcessingParameterFile.Behavior.Folder, optional=True
            ),
            tool.build_changes_parameter(),
        ]

    def build_outputs(self) -> list[Any]:
        return [
            QgsProcessingOutputString("TEXT", "Explanation as text"),
            QgsProcessingOutputHtml("HTML", "Explanation"),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        point = job.get_value("Point", "POINT", QgsCoordinateReferenceSystem("EPSG:4326"))
        page = Path(QgsProcessingUtils.generateTempFilename("explanation.html"))
        plot = page.with_suffix(".png")
        options = [
            f"--plot={plot}",
            *tool.format_option("month", job.get_text("MONTH")),
            *tool.format_option("lead", job.get_number_text("LEAD", "Int")),
            *tool.format_option("output", job.get_value("File", "DIRECTORY")),
            *job.build_set_options(),
        ]
        project = job.get_value("File", "PROJECT")
        text = job.run_command("explain", project, "--at", point.x(), point.y(), *options)["text"]
        job.feedback.pushConsoleInfo(text)
        body = f'<img src="{plot.name}" alt="Contributions" style="max-width: 100%"><pre>{html.escape(text)}</pre>'
        page.write_text(f'<!doctype html><meta charset="utf-8"><title>Explanation</title>{body}', encoding="utf-8")
        return {"TEXT": text, "HTML": str(page)}
