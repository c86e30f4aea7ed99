"""A test server for QGIS's Python. It reads one JSON request per line of stdin, and writes one JSON response."""

import json
import os
import sys
import traceback
from pathlib import Path
from unittest.mock import patch

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDateTimeRange,
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeatureRequest,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPointXY,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDateTime, QEventLoop, QSize, Qt

INVALID_ENVIRONMENT = dict.fromkeys(
    ["PYTHONHOME", "PYTHONPATH", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA"], str(Path(__file__).parent)
)


class RecordingFeedback(QgsProcessingFeedback):
    def __init__(self, cancel_at):
        super().__init__()
        self.tasks = []
        self.percents = []
        self.errors = []
        self.warnings = []
        self.commands = []
        self.cancel_at = cancel_at
        self.progressChanged.connect(self.percents.append)

    def reportError(self, error, fatalError=False):
        self.errors.append(error)

    def pushWarning(self, warning):
        self.warnings.append(warning)

    def pushCommandInfo(self, command):
        self.commands.append(command)

    def setProgressText(self, text):
        self.tasks.append(text)
        if text == self.cancel_at:
            self.cancel()


def describe_layer(layer, at=None):
    """Return the layer's properties in QGIS. `at` is a point at which to read a raster's value and its drawn colour."""
    box = layer.extent()
    renderer = layer.renderer()
    properties = {"name": layer.name(), "valid": layer.isValid(), "source": layer.source(), "crs": layer.crs().authid()}
    properties |= {
        "extent": [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()],
        "renderer": renderer.type(),
    }
    if isinstance(layer, QgsVectorLayer):
        first = next(layer.getFeatures())
        attributes = {
            name: first[name] for name in first.fields().names() if isinstance(first[name], (int, float, str))
        }
        return {**properties, "count": layer.featureCount(), "first": attributes}
    band = renderer.usesBands()[0]
    properties |= {"band": band, "band_name": layer.bandName(band)}
    properties["legend"] = [(label, colour.name()) for label, colour in renderer.legendSymbologyItems()]
    if at:
        properties |= {
            "value": layer.dataProvider().sample(QgsPointXY(*at), band)[0],
            "colour": render_pixel_colour(layer, at),
        }
    return properties


def build_map_settings(layer, month=None):
    """Return the settings of a canvas that shows `layer`, with the temporal controller at `month` or off."""
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(4 * layer.width(), 4 * layer.height()))
    if month:
        start = QDateTime.fromString(f"{month}-01T00:00:00Z", Qt.DateFormat.ISODate)
        settings.setIsTemporal(True)
        settings.setTemporalRange(QgsDateTimeRange(start, start.addMonths(1), True, False))
    return settings


def render_pixel_colour(layer, at, month=None):
    settings = build_map_settings(layer, month)
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    pixel = settings.mapToPixel().transform(*at)
    return job.renderedImage().pixelColor(int(pixel.x()), int(pixel.y())).name()


def describe_raster(path, at=None):
    return describe_layer(QgsRasterLayer(path, Path(path).stem), at)


def describe_project(path, at):
    project = QgsProject()
    assert project.read(path), project.error()

    def describe_tree(node):
        if not node.children():
            return describe_layer(node.layer(), at)
        return {child.name(): describe_tree(child) for child in node.children()}

    root = project.layerTreeRoot()
    visible_names = [layer.name() for layer in root.checkedLayers()]
    return {"crs": project.crs().authid(), "shown": visible_names, "tree": describe_tree(root)}


def select_month(path, group, month):
    """Tick a group and one of its months, as in the Layers panel. Return the visible layers."""
    project = QgsProject()
    project.read(path)
    months = project.layerTreeRoot().findGroup(group)
    months.setItemVisibilityChecked(True)
    next(child for child in months.children() if child.name() == month).setItemVisibilityChecked(True)
    return [layer.name() for layer in project.layerTreeRoot().checkedLayers()]


def supports_band_time_ranges():
    return Qgis.QGIS_VERSION_INT >= 33800


def describe_frame(path, layer_name, at, month=None, style=None):
    """Return the drawn colour and the canvas's caption, with the temporal controller at `month` or off."""
    project = QgsProject.instance()  # expressions look layers up in the open project
    project.read(path)
    (layer,) = project.mapLayersByName(layer_name)
    if style:
        assert layer.styleManager().setCurrentStyle(style)
    settings = build_map_settings(layer, month)
    context = QgsExpressionContext()
    context.appendScope(QgsExpressionContextUtils.globalScope())
    context.appendScope(QgsExpressionContextUtils.mapSettingsScope(settings))
    caption = QgsExpression.replaceExpressionText(project.readEntry("TitleLabel", "/Label")[0], context)
    return {"colour": render_pixel_colour(layer, at, month), "caption": " ".join(caption.split())}


def describe_print_layout(path):
    project = QgsProject.instance()
    project.read(path)
    layout = project.layoutManager().layoutByName("Map")
    layout.refresh()
    scale_bar = layout.itemById("scale bar")
    return {
        **{name: layout.itemById(name).currentText() for name in ("title", "caption", "credits")},
        "layers": [layer.name() for layer in layout.itemById("legend").linkedMap().layersToRender()],
        "map_width_km": scale_bar.linkedMap().extent().width() / 1000,
        "segment_km": scale_bar.unitsPerSegment(),
    }


def list_algorithms():
    provider = QgsApplication.processingRegistry().providerById("script")
    return {algorithm.id(): algorithm.group() for algorithm in provider.algorithms()}


def convert_parameter(value):
    """Convert a JSON value to a parameter value. A dict describes a layer to add to the open project."""
    if isinstance(value, list):
        return [convert_parameter(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "raster" in value:
        layer = QgsRasterLayer(value["raster"], value.get("name", Path(value["raster"]).stem))
    else:
        layer = QgsVectorLayer(value["vector"], "features", "ogr")
    if value.get("memory"):
        layer = layer.materialize(QgsFeatureRequest())
    if "crs" in value:
        layer.setCrs(QgsCoordinateReferenceSystem(value["crs"]))
    QgsProject.instance().addMapLayer(layer)
    if "select" in value:
        layer.selectByExpression(value["select"])
        return QgsProcessingFeatureSourceDefinition(layer.id(), True)
    return layer.id()


def run_algorithm(name, parameters, at=None, cancel_at=None):
    """Run an algorithm, and describe the layers that it adds to the project."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    QgsProject.instance().clear()
    parameters = {key: convert_parameter(value) for key, value in parameters.items()}
    input_ids = set(QgsProject.instance().mapLayers())
    context = QgsProcessingContext()
    feedback = RecordingFeedback(cancel_at)
    context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"script:{name}")
    # As a background task, which is how the dialog runs it.
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    loop = QEventLoop()
    results = {}

    def store_results(_, outputs):
        results.update(outputs)
        loop.quit()

    task.executed.connect(store_results)
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    if not results:
        return {"error": "\n".join(feedback.errors)}
    handleAlgorithmResults(algorithm, context, feedback)
    added = [layer for key, layer in QgsProject.instance().mapLayers().items() if key not in input_ids]
    layers = {layer.name(): describe_layer(layer, at) for layer in added}
    return {
        "results": results,
        "layers": layers,
        "tasks": feedback.tasks,
        "percents": feedback.percents,
        "warnings": feedback.warnings,
        "commands": feedback.commands,
    }


def patch_environment(launcher):
    """Set invalid environment variables, only while the launcher runs: they would also break QGIS."""
    launcher.run_command = patch.dict(os.environ, INVALID_ENVIRONMENT, PROJ_NETWORK="ON")(launcher.run_command)


def serve_requests():
    # Libraries print, so responses use a separate file descriptor.
    response_stream = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    application = QgsApplication([], True)
    application.initQgis()
    sys.path.append(str(Path(application.pkgDataPath(), "python", "plugins")))
    from processing.core.Processing import Processing

    Processing.initialize()
    patch_environment(sys.modules["wildfire_launcher"])
    for line in sys.stdin:
        action, arguments = json.loads(line)
        try:
            response = {"result": globals()[action](**arguments)}
        except Exception:
            response = {"traceback": traceback.format_exc()}
        print(json.dumps(response), file=response_stream, flush=True)
    os._exit(0)  # QGIS can crash while it destroys its Python objects


if __name__ == "__main__":
    serve_requests()
