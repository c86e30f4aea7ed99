"""Base classes and common parameters of the Processing algorithms."""

from __future__ import annotations

import re
import shutil
import site
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
    QgsWkbTypes,
)

# QGIS loads this file by its path too, and perhaps before any algorithm.
site.addsitedir(str(Path(__file__).parent))

import wildfire_launcher
import wildfire_sources

# The maps that are added to the open project, bottom first. wildfire.qgs has them all.
RESULT_MAP_TITLES = {
    "change": "Change from the baseline",
    "burned_area": "Expected area burnt",
    "large_fire": "Chance that a fire grows large",
    "probability": "Chance of ignition",
    "annual_probability": "Chance of ignition in a year",
}
FLAG_LABELS = {"--overwrite": "Overwrite existing files", "--extrapolate": "Allow extrapolation"}
Styler = Callable[[QgsVectorLayer], None]


def build_project_parameter() -> QgsProcessingParameterDefinition:
    return QgsProcessingParameterFile("PROJECT", "Project file", fileFilter="Project files (*.toml)")


def build_project_output_parameter() -> QgsProcessingParameterDefinition:
    """Declare an output directory that defaults to the project file's."""
    return QgsProcessingParameterFolderDestination("OUTPUT", "Output directory", optional=True, createByDefault=False)


def build_lead_parameter() -> QgsProcessingParameterDefinition:
    return QgsProcessingParameterNumber("LEAD", "Lead, in months", optional=True, minValue=0)


def build_changes_parameter() -> QgsProcessingParameterDefinition:
    label = "Other project keys, one a line, such as features.lag=3"
    return mark_advanced(QgsProcessingParameterString("CHANGES", label, multiLine=True, optional=True))


def mark_advanced(parameter: QgsProcessingParameterDefinition) -> QgsProcessingParameterDefinition:
    parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def build_map_outputs() -> list[Any]:
    """Declare the outputs that `Job.add_result_maps` returns."""
    return [
        QgsProcessingOutputRasterLayer("MAP", "Map"),
        QgsProcessingOutputFile("QGIS_PROJECT", "QGIS project"),
        QgsProcessingOutputHtml("REPORT", "Report"),
    ]


def format_option(name: str, value: object) -> list[str]:
    """Return `--name=value` as a list, which is empty if `value` is. The `=` allows a value to start with a dash."""
    return [f"--{name}={value}"] if value else []


def apply_point_style(layer: QgsVectorLayer) -> None:
    symbol = QgsMarkerSymbol.createSimple({"color": "#3b528b", "outline_style": "no", "size": "1"})
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


class Job:
    """One run of an algorithm: the values in its dialog, and the layers to add when it ends."""

    # Not a dataclass: QGIS runs this file outside sys.modules, where creating one fails.
    def __init__(
        self,
        algorithm: Any,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        staging_directory: Path,
    ) -> None:
        self.algorithm = algorithm
        self.parameters = parameters
        self.context = context
        self.feedback = feedback
        self.staging_directory = (
            staging_directory  # receives copies of the layers that the command cannot read directly
        )
        self.result_layers: list[tuple[str, str, Styler | None]] = []
        self.inputs: list[QgsMapLayer] = []

    def get_value(self, type_name: str, name: str, *arguments: Any) -> Any:
        """Return the value of parameter `name`, converted by QGIS's `parameterAs<type_name>`."""
        return getattr(self.algorithm, f"parameterAs{type_name}")(self.parameters, name, self.context, *arguments)

    def get_text(self, name: str) -> str:
        return self.get_value("String", name).strip()

    def get_number_text(self, name: str, type_name: str) -> str:
        """Return an optional number as text, which is empty if it is unset. QGIS would return 0."""
        return str(self.get_value(type_name, name)) if self.get_text(name) else ""

    def get_choice(self, name: str, choices: Iterable[str]) -> str:
        return list(choices)[self.get_value("Enum", name)]

    def build_flag(self, name: str, flag: str) -> list[str]:
        return [f"--{flag}"] if self.get_value("Boolean", name) else []

    def get_raster_path(self, name: str) -> Path | None:
        layer = self.get_value("RasterLayer", name)
        if layer is None:
            return None
        self.inputs.append(layer)
        return wildfire_sources.resolve_raster_file(layer, self.staging_directory / name.lower(), self.context)

    def get_raster_paths(self, name: str) -> dict[str, list[Path]]:
        """Return the files of a list of rasters, by their layer name in a project file."""
        paths = {}
        for key, layers in wildfire_sources.group_by_variable(self.get_value("LayerList", name)).items():
            directory = self.staging_directory / name.lower() / key
            paths[key] = [wildfire_sources.resolve_raster_file(layer, directory, self.context) for layer in layers]
        return paths

    def list_raster_paths(self, name: str) -> list[Path]:
        layers = self.get_value("LayerList", name)
        self.inputs += layers
        return [
            wildfire_sources.resolve_raster_file(layer, self.staging_directory / f"{name.lower()}{index}", self.context)
            for index, layer in enumerate(layers)
        ]

    def resolve_features(self, name: str) -> Path | str | None:
        """Return the layer's own source if that has the same features, which saves a copy. Otherwise export them."""
        # A definition is a layer with options, such as its selection.
        if not isinstance(self.parameters.get(name), QgsProcessingFeatureSourceDefinition):
            layer = self.get_value("VectorLayer", name)
            if layer is not None and wildfire_sources.matches_vector_file(layer):
                self.inputs.append(layer)
                return layer.source()
        return self.export_features(name)

    def export_features(self, name: str) -> Path | None:
        """Export the features to a GeoPackage, so that selections, filters, edits and memory layers apply."""
        source = self.get_value("Source", name)
        if source is None:
            return None
        if source.wkbType() != QgsWkbTypes.Type.NoGeometry and not source.sourceCrs().isValid():
            raise QgsProcessingException(f"{source.sourceName()} has no CRS. Set it in the layer's properties.")
        value = self.parameters[name]
        if isinstance(value, QgsProcessingFeatureSourceDefinition):  # a layer with options, such as its selection
            value = value.source
        layer = self.algorithm.parameterAsVectorLayer({name: value}, name, self.context)
        if layer is not None:
            self.inputs.append(layer)
        copy_path = self.get_value("CompatibleSourceLayerPath", name, [], "gpkg", self.feedback)
        if self.feedback.isCanceled():
            raise QgsProcessingException("Cancelled.")
        return Path(shutil.move(copy_path, self.staging_directory / f"{name.lower()}.gpkg"))

    def get_output_path(self, name: str, *suffixes: str) -> Path:
        """Return the output path, unless it is an input's file.

        Call this after reading the inputs. The command may receive copies, so it cannot protect the originals.
        """
        path = Path(self.get_value("FileOutput", name)).resolve()
        if path.suffix.lower() not in suffixes:
            raise QgsProcessingException(f"The name of {path} must end in {' or '.join(suffixes)}.")
        for layer in self.inputs:
            if wildfire_sources.get_layer_path(layer) == path:
                raise QgsProcessingException(f"{path} holds the input {layer.name()}. Choose another output.")
        return path

    def build_set_options(self) -> list[str]:
        return [
            argument
            for line in self.get_text("CHANGES").splitlines()
            for argument in format_option("set", line.strip())
        ]

    def run_command(self, *arguments: object) -> dict[str, Any]:
        flags = self.build_flag("OVERWRITE", "overwrite") if self.algorithm.CAN_OVERWRITE else []
        try:
            return wildfire_launcher.run_command([*arguments, *flags], self.feedback)
        except QgsProcessingException as error:
            message = str(error)
            for flag, label in FLAG_LABELS.items():
                message = re.sub(rf"{flag}( \(.*?\))?", f'the checkbox "{label}"', message)
            raise QgsProcessingException(message) from error

    def report_notes(self, notes: Iterable[str]) -> None:
        """Log each distinct caveat of a result."""
        for note in filter(None, dict.fromkeys(notes)):
            self.feedback.pushWarning(note)

    def add_result_layer(self, source: object, name: str, styler: Styler | None = None) -> None:
        """Queue a layer to load: a raster with its .qml style, or a vector layer styled by `styler`."""
        self.result_layers.append((str(source), name, styler))

    def add_result_maps(self, result: dict[str, Any]) -> dict[str, Any]:
        """Queue the main maps in the command's JSON `result`, log its summary, and return the algorithm's outputs."""
        files = {path.name: path for path in map(Path, result["predict"]["files"])}
        maps = [files[f"{name}.tif"] for name in RESULT_MAP_TITLES if f"{name}.tif" in files]
        for path in maps:
            self.add_result_layer(path, RESULT_MAP_TITLES[path.stem])
        main_map = next(path for path in maps if path.stem not in {"change", "annual_probability"})
        output_directory = main_map.parent.parent
        if fires := result["align"].get("fires"):
            self.feedback.pushInfo(f"{fires['read']:,} fire records were read, and {fires['kept']:,} were used.")
            for gap in fires["gaps"]:
                area = gap["name"] or ("part of the region" if gap["bounds"] else "the whole region")
                self.feedback.pushWarning(f"Excluded a gap in the record: {gap['first']} to {gap['last']}, in {area}.")
        if verdict := result.get("evaluate", {}).get("verdict"):
            self.feedback.pushInfo(verdict)
        self.feedback.pushInfo(f"Open {output_directory / 'wildfire.qgs'} for every map, month and input.")
        outputs = {
            "OUTPUT": str(output_directory),
            "MAP": str(main_map),
            "QGIS_PROJECT": str(output_directory / "wildfire.qgs"),
        }
        if "report" in result:
            outputs["REPORT"] = str(output_directory / "report.html")
        return outputs


class Tool:
    """A mixin for each algorithm. QGIS would list a QgsProcessingAlgorithm base class as another algorithm.

    The subclass's docstring is the dialog's help.
    """

    NAME: str
    TITLE: str
    CAN_OVERWRITE = True
    addParameter: Callable[..., bool]
    addOutput: Callable[..., bool]

    def build_parameters(self) -> Sequence[QgsProcessingParameterDefinition]:
        raise NotImplementedError

    def build_outputs(self) -> Sequence[Any]:
        return []

    def run_job(self, job: Job) -> dict[str, Any]:
        raise NotImplementedError

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return self.TITLE

    def group(self) -> str:
        return "Wildfire GIS"

    def groupId(self) -> str:
        return "wildfiregis"

    def shortHelpString(self) -> str:
        return "\n".join(" ".join(paragraph.split()) for paragraph in (self.__doc__ or "").split("\n\n"))

    def createInstance(self) -> Tool:
        return type(self)()

    def initAlgorithm(self, config: Any = None) -> None:
        for parameter in self.build_parameters():
            self.addParameter(parameter)
        if self.CAN_OVERWRITE:
            self.addParameter(QgsProcessingParameterBoolean("OVERWRITE", FLAG_LABELS["--overwrite"], False))
        for output in self.build_outputs():
            self.addOutput(output)

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        with TemporaryDirectory(prefix="wildfire-gis-") as staging_directory:
            job = Job(self, parameters, context, feedback, Path(staging_directory))
            self._results = self.run_job(job)
            self._result_layers = job.result_layers
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        # Processing would open the files without their styles. This runs in the main thread, where layers belong.
        for source, name, styler in self._result_layers:
            layer = QgsVectorLayer(source, name, "ogr") if styler else QgsRasterLayer(source, name)
            if styler:
                styler(layer)
            context.temporaryLayerStore().addMapLayer(layer)
            details = QgsProcessingContext.LayerDetails(name, context.project(), name)
            details.forceName = True
            context.addLayerToLoadOnCompletion(layer.id(), details)
        return self._results
