"""Processing algorithm: totals of a map per polygon, line or point."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsClassificationQuantile,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool


class Summarize(tool.Tool, QgsProcessingAlgorithm):
    """Ranks polygons such as counties, lines such as power lines, or points by their expected fires.

    A cell on a boundary is apportioned by area.

    <b>Map</b> is any map or outlook of an output directory; the totals come from the expected fires beside it.

    <b>Months</b> is such as 6-11, Nov-Mar, 7,8 or, in an outlook, 2012-06:2012-09. Empty means all.
    """

    NAME = "wildfiresummarize"
    TITLE = "Summarize by polygons, lines or points"

    def build_parameters(self) -> list[Any]:
        top_label = "Also outline the riskiest part of the map (% of its area)"
        return [
            QgsProcessingParameterRasterLayer("MAP", "Map"),
            QgsProcessingParameterFeatureSource("ZONES", "Features", [QgsProcessing.SourceType.TypeVectorAnyGeometry]),
            QgsProcessingParameterString("MONTHS", "Months", optional=True),
            QgsProcessingParameterNumber("TOP", top_label, optional=True, minValue=1, maxValue=100),
            QgsProcessingParameterString("SEGMENT_LENGTH", "Cut lines into segments, such as 1km", optional=True),
            QgsProcessingParameterFileDestination("OUTPUT", "Summary", "GeoPackage (*.gpkg)"),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        zones = job.resolve_features("ZONES")
        top_percent = job.get_value("Int", "TOP")
        output = job.get_output_path("OUTPUT", ".gpkg")
        options = [
            f"--output={output}",
            *tool.format_option("months", job.get_text("MONTHS")),
            *tool.format_option("top", top_percent / 100),
            *tool.format_option("segment-length", job.get_text("SEGMENT_LENGTH")),
        ]
        result = job.run_command("summarize", job.get_value("RasterLayer", "MAP").source(), zones, *options)
        job.report_notes(result["notes"])
        job.add_result_layer(f"{output}|layername=summary", "Expected per 1,000 km²", _apply_density_style)
        if top_percent:
            job.add_result_layer(
                f"{output}|layername=riskiest", f"Riskiest {top_percent}% of the area", _apply_outline_style
            )
        return {"OUTPUT": str(output)}


def _apply_density_style(layer: QgsVectorLayer) -> None:
    # Totals would only show which polygons are large.
    density_field = next(name for name in reversed(layer.fields().names()) if name.endswith("_per_km2"))
    renderer = QgsGraduatedSymbolRenderer(f'1000 * "{density_field}"')
    method = QgsClassificationQuantile()
    method.setLabelFormat("%1 to %2")
    method.setLabelPrecision(3)
    method.setLabelTrimTrailingZeroes(True)
    renderer.setClassificationMethod(method)
    renderer.setSourceSymbol(_build_symbol(layer))
    renderer.setSourceColorRamp(QgsGradientColorRamp(QColor("#fdeaa0"), QColor("#9c2257")))
    renderer.updateClasses(layer, min(5, layer.featureCount()))
    layer.setRenderer(renderer)


def _build_symbol(layer: QgsVectorLayer) -> QgsSymbol:
    if layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
        return QgsMarkerSymbol.createSimple({"outline_color": "#2b0b3f", "size": "2.5"})
    if layer.geometryType() == QgsWkbTypes.GeometryType.LineGeometry:
        return QgsLineSymbol.createSimple({"line_width": "0.8"})
    return QgsFillSymbol.createSimple({"outline_color": "white", "outline_width": "0.2"})


def _apply_outline_style(layer: QgsVectorLayer) -> None:
    outline = QgsFillSymbol.createSimple({"style": "no", "outline_color": "#2b0b3f", "outline_width": "0.5"})
    layer.setRenderer(QgsSingleSymbolRenderer(outline))
