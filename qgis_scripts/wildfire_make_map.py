"""Processing algorithm: a probability map from layers chosen in the dialog."""

from __future__ import annotations

import json
import re
import shutil
import site
import uuid
from datetime import datetime
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_sources as sources
import wildfire_tool as tool

MODELS = ["boosted", "spatial-logistic", "extra-trees", "random-forest", "network", "knn", "tree"]
CAUSES = {
    "Any": (None, None),
    "Human": ("human", "exclude"),
    "Human or unknown": ("human", "include"),
    "Natural": ("natural", "exclude"),
    "Natural or unknown": ("natural", "include"),
}
SourceType = QgsProcessing.SourceType


class MakeMap(tool.Tool, QgsProcessingAlgorithm):
    """Maps the probability that a fire starts in each cell and month, from past fires and the layers that you choose.

    <b>Region</b> is where the fire record is complete. Inside it, a cell with no recorded fire counts as a cell
    where none started.

    <b>Other rasters</b> can have any CRS and cell size. Twelve whose names end in 1 to 12, or one with twelve
    bands, make a monthly layer.

    <b>Cell size</b> is such as 2km or 250m in a projected CRS, and 10arcmin or 30arcsec in a geographic one.

    The output directory gets wildfire.qgs, which opens every map, month and input.
    """

    NAME = "wildfiremakemap"
    TITLE = "Make a probability map"

    def build_parameters(self) -> list[Any]:
        advanced_parameters = [
            QgsProcessingParameterField("DATE", "Date of each fire, if it is not found", None, "FIRES", optional=True),
            QgsProcessingParameterNumber("FIRST_YEAR", "First year", optional=True, minValue=1700, maxValue=2200),
            QgsProcessingParameterNumber("LAST_YEAR", "Last year", optional=True, minValue=1700, maxValue=2200),
            QgsProcessingParameterString("MIN_SIZE", "Smallest fire, such as 10 acres or 4 ha", optional=True),
            QgsProcessingParameterEnum("CAUSE", "Cause", list(CAUSES), defaultValue=0),
            QgsProcessingParameterEnum("MODEL", "Model", MODELS, defaultValue=0),
            QgsProcessingParameterBoolean("HISTORY", "Let past fires be predictors (untick for scenarios)", True),
        ]
        return [
            QgsProcessingParameterFeatureSource(
                "FIRES", "Fires: points, perimeters or a table", [SourceType.TypeVector]
            ),
            QgsProcessingParameterFeatureSource(
                "REGION", "Region that the record covers", [SourceType.TypeVectorPolygon]
            ),
            QgsProcessingParameterRasterLayer("LANDCOVER", "Land cover", optional=True),
            QgsProcessingParameterMultipleLayers("LAYERS", "Other rasters", SourceType.TypeRaster, optional=True),
            QgsProcessingParameterCrs("CRS", "CRS of the map", "ProjectCrs"),
            QgsProcessingParameterString("RESOLUTION", "Cell size, such as 2km or 10arcmin"),
            QgsProcessingParameterBoolean("SCORE", "Score the map on unseen fires, and write a report", True),
            *map(tool.mark_advanced, advanced_parameters),
            tool.build_changes_parameter(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Output directory"),
        ]

    def build_outputs(self) -> list[Any]:
        return [*tool.build_map_outputs(), QgsProcessingOutputFile("PROJECT", "Project file")]

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        # The copies and the project file stay with the results, so that the run can be repeated.
        # Each run has a new directory, because the previous run's copies may be this run's inputs.
        runs_directory = Path(job.get_value("FileOutput", "OUTPUT")).absolute() / "from_qgis"
        runs_directory.mkdir(parents=True, exist_ok=True)
        job.staging_directory = runs_directory / f"{datetime.now():%Y-%m-%d_%H%M}_{uuid.uuid4().hex[:8]}"
        job.staging_directory.mkdir()  # not mkdtemp, whose directory only its owner can read
        project = job.staging_directory / "project.toml"
        try:
            _write_project(project, _build_project_keys(job), job.get_text("CHANGES"))
            result = job.run_command("run" if job.get_value("Boolean", "SCORE") else "predict", project)
        except QgsProcessingException:
            shutil.rmtree(job.staging_directory, ignore_errors=True)
            raise
        return {**job.add_result_maps(result), "PROJECT": str(project)}


def _build_project_keys(job: tool.Job) -> dict[str, Any]:
    years = [job.get_value("Int", "FIRST_YEAR"), job.get_value("Int", "LAST_YEAR")]
    if any(years) != all(years):
        raise QgsProcessingException("Give both the first and the last year, or neither.")
    cause, unknown_cause = list(CAUSES.values())[job.get_value("Enum", "CAUSE")]
    keys = {
        "output": "../..",
        "grid.crs": sources.format_crs(job.get_value("Crs", "CRS")),
        "grid.resolution": job.get_text("RESOLUTION"),
        "fires.path": job.export_features("FIRES"),
        "fires.region": job.export_features("REGION"),
        "fires.years": years if all(years) else None,
        "fires.min_size": job.get_text("MIN_SIZE") or None,
        "fires.cause": cause,
        "fires.unknown_cause": unknown_cause,
        "fires.columns.date": job.get_text("DATE") or None,
        "model.name": MODELS[job.get_value("Enum", "MODEL")],
        "model.history": None if job.get_value("Boolean", "HISTORY") else False,
    }
    layers = job.get_raster_paths("LAYERS")
    landcover = job.get_raster_path("LANDCOVER")
    if not (layers or landcover):
        raise QgsProcessingException("There are no layers to predict from. Choose land cover or another raster.")
    if landcover:
        sources.check_unique_keys(["landcover", *layers])
        keys |= {"layers.landcover.path": landcover, "layers.landcover.kind": "classes"}
    keys |= {f"layers.{name}.path": files if len(files) > 1 else files[0] for name, files in layers.items()}
    return {key: value for key, value in keys.items() if value is not None}


def _write_project(path: Path, keys: dict[str, Any], changes: str) -> None:
    def format_path(file: Path) -> str:
        return (file.relative_to(path.parent) if path.parent in file.parents else file).as_posix()

    # These values are serialized identically in JSON and TOML.
    values = {key: json.dumps(value, ensure_ascii=False, default=format_path) for key, value in keys.items()}
    for line in filter(str.strip, changes.splitlines()):
        key, separator, value = map(str.strip, line.partition("="))
        if not (key and separator):
            raise QgsProcessingException(f"{line!r} must have the form key=value, such as features.lag=3.")
        # As with --set, a value that is not TOML is text.
        is_toml = re.fullmatch(r"""[\[{"'].*|true|false|-?[\d.]+""", value)
        values[key] = value if is_toml else json.dumps(value, ensure_ascii=False)
    lines = []
    for key, value in values.items():
        quoted_key = ".".join(json.dumps(part, ensure_ascii=False) for part in key.split("."))
        lines.append(f"{quoted_key} = {value}\n")
    path.write_text("".join(lines), encoding="utf-8")
