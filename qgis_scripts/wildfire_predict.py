"""Processing algorithm: maps from a saved model."""

from __future__ import annotations

import json
import site
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
)

# QGIS loads each script by its path, so its directory must be added to import the sibling modules.
site.addsitedir(str(Path(__file__).parent))

import wildfire_tool as tool


class Predict(tool.Tool, QgsProcessingAlgorithm):
    """Applies a saved model to the layers of a project file: another region, a warmer climate or new land cover.

    A <b>replacement</b> is used instead of the project's layer of the same name, so rename it in the Layers
    panel first. On the model's own grid, the change from its own layers is mapped too.

    For other layers than its own, the model must have been fitted without past fires as predictors.
    """

    NAME = "wildfirepredict"
    TITLE = "Predict with a saved model"

    def build_parameters(self) -> list[Any]:
        raster_type = QgsProcessing.SourceType.TypeRaster
        return [
            QgsProcessingParameterFile("MODEL", "Saved model", fileFilter="Models (*.zip)"),
            tool.build_project_parameter(),
            QgsProcessingParameterMultipleLayers("LAYERS", "Replacement rasters", raster_type, optional=True),
            QgsProcessingParameterBoolean("EXTRAPOLATE", tool.FLAG_LABELS["--extrapolate"], False),
            tool.build_changes_parameter(),
            QgsProcessingParameterFolderDestination("OUTPUT", "Output directory"),
        ]

    def build_outputs(self) -> list[Any]:
        return tool.build_map_outputs()

    def run_job(self, job: tool.Job) -> dict[str, Any]:
        model = job.get_value("File", "MODEL")
        layers = job.get_raster_paths("LAYERS")
        _check_layer_names(list(layers), model)
        replacements = [
            f"--set=layers.{name}.path={json.dumps(files, ensure_ascii=False, default=str)}"
            for name, files in layers.items()
        ]
        path_options = [f"--model={model}", f"--output={job.get_value('FileOutput', 'OUTPUT')}"]
        flags = job.build_flag("EXTRAPOLATE", "extrapolate")
        result = job.run_command(
            "predict", job.get_value("File", "PROJECT"), *path_options, *replacements, *flags, *job.build_set_options()
        )
        fraction = result["predict"]["outside_applicability"]
        if fraction is not None:
            job.feedback.pushInfo(f"{fraction:.1%} of the cells are outside the model's area of applicability.")
        return job.add_result_maps(result)


def _check_layer_names(names: list[str], model_path: str) -> None:
    """Reject a replacement that the model does not use: the unchanged map would be mistaken for the scenario."""
    try:
        with ZipFile(model_path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        model_layers = manifest["model"]["fields"]["recipe"]["fields"]["layers"]["fields"]
    except (OSError, BadZipFile, KeyError, ValueError):
        return  # the command reports an unreadable model
    unknown_names = [name for name in names if name not in model_layers]
    if unknown_names:
        raise QgsProcessingException(
            f"The model has no layer {unknown_names[0]}. "
            f"In the Layers panel, rename it to one of: {', '.join(model_layers)}."
        )
