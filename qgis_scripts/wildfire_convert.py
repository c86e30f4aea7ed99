"""Processing algorithm: one raster, or a vector layer, on another grid."""

from __future__ import annotations

import site
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_sources as sources
import wildfire_tool as tool

# Saved models and scripts choose by index, so new entries go at the end.
METHODS = {
    "": "Whichever suits the data",
    "fractions": "Share of each class",
    "majority": "Largest class",
    "mean": "Mean",
    "sum": "Sum",
    "bilinear": "Bilinear",
    "nearest": "Nearest",
    "count": "Count of points",
    "terrain": "Elevation, slope and aspect",
    "distance": "Distance to the nearest feature",
    "density": "Density of features",
    "cubic": "Cubic",
    "min": "Minimum",
    "max": "Maximum",
}
AGGREGATES = {"": "Keep each band", "sum": "Sum", "mean": "Mean", "min": "Minimum", "max": "Maximum"}
COUNT_PERIODS = {"": "Default", "month": "Month", "year": "Year", "year-month": "Month of each year"}


class Convert(tool.Tool, QgsProcessingAlgorithm):
    """Puts a raster, or a vector layer, on another grid. Classes are apportioned by area and never averaged.

    Copy the grid of another raster, or give a CRS and a cell size such as 2km or 10arcmin.

    Advanced Parameters can stack several rasters, choose and combine bands, and rescale or reclassify the values.
    """

    NAME = "wildfireconvert"
    TITLE = "Align or convert a layer"

    def build_parameters(self) -> list[Any]:
        source_type = QgsProcessing.SourceType
        double = QgsProcessingParameterNumber.Type.Double
        advanced_parameters = [
            QgsProcessingParameterMultipleLayers(
                "STACK", "More rasters, to stack as bands", source_type.TypeRaster, optional=True
            ),
            QgsProcessingParameterString("BANDS", "Bands, such as 1,3-5 or 2011-01:2015-12", optional=True),
            QgsProcessingParameterString("MONTHS", "Months, such as Jun-Sep", optional=True),
            QgsProcessingParameterEnum("AGGREGATE", "Combine the bands", list(AGGREGATES.values()), defaultValue=0),
            QgsProcessingParameterNumber("SCALE", "Multiply the values by", double, optional=True),
            QgsProcessingParameterNumber("OFFSET", "Then add", double, optional=True),
            QgsProcessingParameterFile(
                "RECLASSIFY", "Reclassify by a table of from,to,label", fileFilter="CSV (*.csv)", optional=True
            ),
            QgsProcessingParameterEnum("BY", "Count points by", list(COUNT_PERIODS.values()), defaultValue=0),
        ]
        return [
            QgsProcessingParameterRasterLayer("RASTER", "Raster", optional=True),
            QgsProcessingParameterFeatureSource("FEATURES", "Or features", optional=True),
            QgsProcessingParameterField("COLUMN", "with their classes in", None, "FEATURES", optional=True),
            QgsProcessingParameterRasterLayer("LIKE", "Copy the grid of", optional=True),
            QgsProcessingParameterCrs("CRS", "Or use this CRS", optional=True),
            QgsProcessingParameterString("RESOLUTION", "with this cell size", optional=True),
            QgsProcessingParameterExtent("EXTENT", "over this extent", optional=True),
            QgsProcessingParameterEnum("METHOD", "Method", list(METHODS.values()), defaultValue=0),
            QgsProcessingParameterFeatureSource("CLIP", "Clip to", [source_type.TypeVectorPolygon], optional=True),
            *map(tool.mark_advanced, advanced_parameters),
            QgsProcessingParameterFileDestination("OUTPUT", "Converted", "GeoTIFF (*.tif)"),
        ]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        rasters = [path for path in (job.get_raster_path("RASTER"), *job.list_raster_paths("STACK")) if path]
        features = job.resolve_features("FEATURES")
        if bool(rasters) == bool(features):
            raise QgsProcessingException("Choose a raster or a vector layer, and not both.")
        input_sources = [features] if features else rasters
        options = [
            *tool.format_option("like", job.get_raster_path("LIKE")),
            *tool.format_option("resolution", job.get_text("RESOLUTION")),
            *tool.format_option("method", job.get_choice("METHOD", METHODS)),
            *tool.format_option("column", job.get_text("COLUMN")),
            *tool.format_option("clip", job.resolve_features("CLIP")),
            *(["--stack"] if len(rasters) > 1 else []),
            *_build_grid_options(job),
            *_build_value_options(job),
        ]
        output = job.get_output_path("OUTPUT", ".tif")
        job.run_command("convert", *input_sources, output, *options)
        job.add_result_layer(output, "Converted" if output.stem == "OUTPUT" else output.stem)
        return {"OUTPUT": str(output)}


def _build_value_options(job: tool.Job) -> list[str]:
    values = {
        "bands": job.get_text("BANDS"),
        "months": job.get_text("MONTHS"),
        "aggregate": job.get_choice("AGGREGATE", AGGREGATES),
        "scale": job.get_number_text("SCALE", "Double"),
        "offset": job.get_number_text("OFFSET", "Double"),
        "reclassify": job.get_value("File", "RECLASSIFY"),
        "by": job.get_choice("BY", COUNT_PERIODS),
    }
    return [option for name, value in values.items() for option in tool.format_option(name, value)]


def _build_grid_options(job: tool.Job) -> list[Any]:
    crs = job.get_value("Crs", "CRS")
    options: list[Any] = tool.format_option("crs", crs.isValid() and sources.format_crs(crs))
    if job.parameters.get("EXTENT"):
        if not crs.isValid():
            raise QgsProcessingException("An extent needs a CRS. Choose one, or clear the extent.")
        extent = job.get_value("Extent", "EXTENT", crs)
        options += ["--bounds", extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()]
    return options
