"""The part of draw.py that runs inside QGIS."""

import faulthandler
import json
import os
import sys
import traceback

import processing
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFillSymbol,
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayerLegendUtils,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsUnitTypes,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QRectF, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QFont
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface

PATHS = json.loads(os.environ["DRAW_PATHS"])
TIMEOUT_SECONDS = 120  # a modal dialog would otherwise block QGIS indefinitely
PROJECT = QgsProject.instance()
ALBERS = QgsCoordinateReferenceSystem("EPSG:5070")
LOWER_48 = QgsRectangle(-2_400_000, 230_000, 2_300_000, 3_210_000)
TITLE = "Where large wildfires start in the lower 48 states"
SUBTITLE = "The chance that a fire of over 500 acres starts in each 10 arc-minute cell. Not the chance of burning."
CREDIT = (
    "Fitted by wildfire-gis to 1992-2010. Drawn by QGIS in Albers equal-area; white cells have no data. "
    "Fires: FPA FOD (K. C. Short, USDA "
    "Forest Service). Land cover: NASA MODIS. Climate: derived from NOAA normals. Elevation: PRISM Group, Oregon "
    "State University. Population: CIESIN GPW v4.11. States: US Census Bureau."
)


def create_font(size, *, bold=False):
    font = QFont("DejaVu Sans")
    font.setPointSizeF(size)
    font.setBold(bold)
    return font


def process_events(seconds):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def add_states_layer(width):
    layer = QgsVectorLayer(PATHS["states"], "States")
    properties = {"style": "no", "outline_color": "60,50,50,150", "outline_width": str(width)}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(properties))
    return PROJECT.addMapLayer(layer, False)


def add_text(layout, text, box, size, *, bold=False, colour="#222222", centred=False):
    label = QgsLayoutItemLabel(layout)
    label.setText(text)
    label.setFont(create_font(size, bold=bold))
    label.setFontColor(QColor(colour))
    label.setHAlign(Qt.AlignmentFlag.AlignHCenter if centred else Qt.AlignmentFlag.AlignLeft)
    layout.addLayoutItem(label)
    label.attemptSetSceneRect(QRectF(*box))


def add_map(layout, layers, left, top, width):
    item = QgsLayoutItemMap(layout)
    layout.addLayoutItem(item)
    item.attemptSetSceneRect(QRectF(left, top, width, width * LOWER_48.height() / LOWER_48.width()))
    item.setCrs(ALBERS)
    item.setLayers(layers)
    item.zoomToExtent(LOWER_48)
    item.setBackgroundEnabled(False)
    return item


def add_scale_bar(layout, item, left, top):
    bar = QgsLayoutItemScaleBar(layout)
    layout.addLayoutItem(bar)
    bar.setLinkedMap(item)
    bar.setStyle("Line Ticks Up")
    bar.setUnits(QgsUnitTypes.DistanceUnit.DistanceKilometers)
    bar.setUnitLabel("km")
    bar.setUnitsPerSegment(500)
    bar.setNumberOfSegments(1)
    bar.setHeight(1.2)
    bar.setLabelBarSpace(1)
    bar.setFont(create_font(8.5))
    bar.attemptMove(QgsLayoutPoint(left, top))


def add_legend(layout, layer, title, left, top, *, size, symbol_height):
    legend = QgsLayoutItemLegend(layout)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().clear()
    node = legend.model().rootGroup().addLayer(layer)
    QgsLegendRenderer.setNodeLegendStyle(node, QgsLegendStyle.Hidden)
    # Highest first, without the band's name. The title says what the first label would.
    classes = layer.renderer().legendSymbologyItems()
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, list(range(len(classes), 0, -1)))
    QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, 1, classes[0][0].removesuffix(" chance of ignition"))
    legend.model().refreshLayerLegend(node)
    legend.setTitle(title)
    legend.setStyleFont(QgsLegendStyle.Title, create_font(size, bold=True))
    legend.setStyleFont(QgsLegendStyle.SymbolLabel, create_font(size))
    legend.setStyleMargin(QgsLegendStyle.Symbol, QgsLegendStyle.Top, 0.4)
    legend.setStyleMargin(QgsLegendStyle.Title, QgsLegendStyle.Bottom, 2)
    legend.setSymbolHeight(symbol_height)
    legend.setDrawRasterStroke(False)
    legend.setBackgroundEnabled(False)
    layout.addLayoutItem(legend)
    legend.attemptSetSceneRect(QRectF(left, top, 45, 50))


def draw_conus(annual, months):
    layout = QgsPrintLayout(PROJECT)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(280, 222))
    add_text(layout, TITLE, (8, 6, 264, 10), 18, bold=True)
    add_text(layout, SUBTITLE, (8, 16, 264, 7), 10.5, colour="#555555")
    add_scale_bar(layout, add_map(layout, [add_states_layer(0.2), annual], 6, 23, 224), 18, 146)
    add_legend(layout, annual, "In a year", 234, 76, size=10.5, symbol_height=6)
    thin_borders = add_states_layer(0.08)
    for index, name in enumerate(["February", "April", "July", "October"]):
        add_map(layout, [thin_borders, months[name[:3]]], 7.5 + 56.5 * index, 172, 53)
        add_text(layout, name, (6 + 56.5 * index, 166, 56, 6), 10, centred=True)
    add_legend(layout, months["Jul"], "In one month", 234, 164, size=8.5, symbol_height=3.7)
    add_text(layout, CREDIT, (8, 211, 264, 9), 7, colour="#666666")
    settings = QgsLayoutExporter.ImageExportSettings()
    settings.dpi = 150
    QgsLayoutExporter(layout).exportToImage(f"{PATHS['images']}/conus.png", settings)


def draw_window(group):
    window = iface.mainWindow()
    for bar in window.findChildren(QToolBar):
        if bar.parent() is window:
            bar.setVisible(bar.objectName() in {"mFileToolBar", "mMapNavToolBar", "mAttributesToolBar"})
    docks = {dock.objectName(): dock for dock in window.findChildren(QDockWidget)}
    for name, dock in docks.items():
        dock.setVisible(name == "Layers")
    window.resize(1400, 820)
    window.resizeDocks([docks["Layers"]], [330], Qt.Orientation.Horizontal)
    PROJECT.layerTreeRoot().insertLayer(0, add_states_layer(0.2))
    PROJECT.setCrs(ALBERS)
    group.parent().children()[0].setExpanded(False)
    group.setItemVisibilityChecked(True)
    group.setExpanded(True)
    group.findLayer(group.checkedLayers()[0]).setExpanded(True)
    process_events(1)
    iface.mapCanvas().setExtent(LOWER_48.buffered(100_000))
    iface.mapCanvas().refresh()
    iface.messageBar().clearWidgets()
    process_events(4)
    window.grab().save(f"{PATHS['images']}/qgis-project.png")


def draw_dialog():
    PROJECT.setDirty(False)
    iface.newProject()
    PROJECT.setCrs(ALBERS)
    output = PATHS["output"]
    input_layers = {
        "FIRES": QgsVectorLayer(f"{output}/aligned/fire_points.gpkg", "Fires"),
        "REGION": QgsVectorLayer(PATHS["states"], "States"),
        "LANDCOVER": QgsRasterLayer(f"{output}/aligned/layers/landcover.tif", "Land cover"),
    }
    other_layers = [
        QgsRasterLayer(f"{output}/aligned/layers/{name}.tif", name) for name in ("tavg", "prec", "elevation")
    ]
    PROJECT.addMapLayers([*input_layers.values(), *other_layers])
    values = {name: layer.id() for name, layer in input_layers.items()}
    values |= {"LAYERS": [layer.id() for layer in other_layers], "RESOLUTION": "16km"}
    dialog = processing.createAlgorithmDialog("script:wildfiremakemap", values)
    dialog.show()
    dialog.resize(960, 620)
    process_events(2)
    dialog.grab().save(f"{PATHS['images']}/qgis-dialog.png")


def main():
    faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
    try:
        iface.addProject(f"{PATHS['output']}/wildfire.qgs")
        process_events(2)
        group = PROJECT.layerTreeRoot().findGroup("Chance of ignition, by month")
        months = {node.name(): node.layer() for node in group.findLayers()}
        draw_conus(PROJECT.mapLayersByName("Chance of ignition in a year")[0], months)
        draw_window(group)
        draw_dialog()
    except Exception:
        os.write(2, traceback.format_exc().encode())  # QGIS would show it in a dialog, and wait
        os._exit(1)
    os._exit(0)


QTimer.singleShot(0, main)
