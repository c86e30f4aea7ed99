"""The print layout of a QGIS project, and the caption on its map canvas. Both describe the top visible raster."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import pyproj
import shapely
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion

from wildfire_gis.arrays import Array
from wildfire_gis.grid import Grid
from wildfire_gis.writers.qgis_layers import RASTER_ID_PREFIX
from wildfire_gis.writers.styles import build_crs_element, build_element

LAYOUT_NAME = "Map"
MAP_ID = "map"
MAP_UUID = "{00000000-0000-4000-8000-000000000001}"
MAX_AZIMUTHAL_DEGREES = 120  # a wider geographic grid is printed in its own CRS
# The values of QgsLayoutItemRegistry.ItemType.
ITEM_TYPES = {"page": 65638, "map": 65639, "label": 65641, "legend": 65642, "scale_bar": 65646}

# QGIS expressions. @view holds the variables of a map, and @raster the id of its top raster.
_TITLE_EXPRESSION = "layer_property(@raster, 'title')"
# A dated raster has one keyword per band, starting with its month. QGIS draws the last band in the time range.
_CAPTION_EXPRESSION = """CASE
WHEN @view['map_start_time'] IS NULL OR NOT array_length(array_remove_all(layer_property(@raster, 'keywords'), ''))
  THEN layer_property(@raster, 'abstract')
WHEN @qgis_version_no < 33800
  THEN concat(
    'Playing needs QGIS 3.38. Turn the temporal controller off, right-click the layer, ',
    'and choose a month under Styles. ',
    layer_property(@raster, 'abstract')
  )
ELSE coalesce(
  array_last(array_filter(
    layer_property(@raster, 'keywords'),
    left(@element, 7) >= format_date(@view['map_start_time'], 'yyyy-MM')
    AND left(@element, 7) <= format_date(
      @view['map_end_time'] - make_interval(seconds:=if(@view['map_end_time'] > @view['map_start_time'], 1, 0)),
      'yyyy-MM'
    )
  )),
  'No map for this date.'
)
END"""
# map() returns NULL if any value is NULL, as the times are while the temporal controller is off.
_CANVAS_VIEW = """if(
  @map_start_time IS NULL,
  map('map_layer_ids', @map_layer_ids),
  map('map_layer_ids', @map_layer_ids, 'map_start_time', @map_start_time, 'map_end_time', @map_end_time)
)"""
_LAYOUT_VIEW = f"item_variables('{MAP_ID}')"


class Box(NamedTuple):
    """A rectangle on the page, in millimetres from its top left corner."""

    left: float
    top: float
    width: float
    height: float


PAGE_BOX = Box(0, 0, 297, 210)  # A4
TITLE_BOX = Box(10, 7, 277, 13)
CAPTION_BOX = Box(10, 20, 277, 13)
MAP_BOX = Box(10, 33, 212, 147)
LEGEND_BOX = Box(224, 33, 66, 147)
SCALE_BAR_BOX = Box(10, 180, 70, 11)
CREDITS_BOX = Box(10, 192, 277, 15)


def build_canvas_caption() -> str:
    """Return the text of the canvas's title decoration: the title, then the notes."""
    lines = [f"wordwrap({expression}, 110)" for expression in (_TITLE_EXPRESSION, _CAPTION_EXPRESSION)]
    return _build_label_text(_CANVAS_VIEW, f"trim(concat({lines[0]}, '\\n', {lines[1]}))")


def build_print_layout(grid: Grid, outline: Array, credit_text: str) -> Element:
    """Return a page of the visible layers around `outline`, with a title, legend, scale bar and `credit_text`."""
    # An expression in a file name must not be evaluated.
    literal_credits = credit_text.replace("[%", "[ %")
    return build_element(
        "Layout",
        build_element("PageCollection", _build_item("page", "page", PAGE_BOX, background="true")),
        _build_map(grid, outline),
        _build_label("title", _build_label_text(_LAYOUT_VIEW, _TITLE_EXPRESSION), TITLE_BOX, font_size=14),
        _build_label("caption", _build_label_text(_LAYOUT_VIEW, _CAPTION_EXPRESSION), CAPTION_BOX, font_size=9),
        _build_legend(),
        _build_scale_bar(),
        _build_label("credits", literal_credits, CREDITS_BOX, font_size=7),
        name=LAYOUT_NAME,
        units="mm",
        printResolution=300,
    )


def _build_label_text(view: str, expression: str) -> str:
    raster = f"array_first(array_filter(@view['map_layer_ids'], @element LIKE '{RASTER_ID_PREFIX}%'))"
    body = f"with_variable('raster', {raster}, if(@raster IS NULL, '', {expression}))"
    return f"[% with_variable('view', {view}, {body}) %]"


def _build_item(kind: str, item_id: str, box: Box, *content: Element, **attributes: object) -> Element:
    position = f"{box.left},{box.top},mm"
    defaults = {"background": "false", "frame": "false", "visibility": 1, "zValue": int(kind != "page")}
    return build_element(
        "LayoutItem",
        *content,
        type=ITEM_TYPES[kind],
        id=item_id,
        position=position,
        positionOnPage=position,
        size=f"{box.width},{box.height},mm",
        **(defaults | attributes),
    )


def _build_font(tag: str, size: int) -> Element:
    return build_element(tag, description=f"Sans Serif,{size},-1,5,50,0,0,0,0,0")


def _build_label(item_id: str, text: str, box: Box, *, font_size: int) -> Element:
    font = _build_font("LabelFont", font_size)
    return _build_item("label", item_id, box, font, labelText=text, halign=1, valign=32)  # Qt's left and top


def _build_map(grid: Grid, outline: Array) -> Element:
    crs = _select_print_crs(grid)
    transformer = pyproj.Transformer.from_crs(grid.crs, crs, always_xy=True)
    x, y = transformer.transform(*shapely.get_coordinates(outline).T)
    west, south, east, north = x.min(), y.min(), x.max(), y.max()
    # QGIS resizes a map whose extent has another aspect ratio.
    units_per_mm = 1.02 * max((east - west) / MAP_BOX.width, (north - south) / MAP_BOX.height)
    centre = np.array([west + east, south + north]) / 2
    half_size = np.array([MAP_BOX.width, MAP_BOX.height]) * units_per_mm / 2
    bounds = dict(zip(("xmin", "ymin", "xmax", "ymax"), [*centre - half_size, *centre + half_size], strict=True))
    content = [build_element("Extent", **bounds), build_element("crs", build_crs_element(crs))]
    return _build_item("map", MAP_ID, MAP_BOX, *content, uuid=MAP_UUID, keepLayerSet="false")


def _select_print_crs(grid: Grid) -> pyproj.CRS:
    """Project a geographic grid: in degrees, a scale bar would hold only along one parallel."""
    west, south, east, north = grid.bounds
    if not grid.crs.is_geographic or east - west > MAX_AZIMUTHAL_DEGREES:
        return grid.crs
    conversion = LambertAzimuthalEqualAreaConversion((south + north) / 2, (west + east) / 2)
    return ProjectedCRS(conversion, name="Equal-area, centred on the grid", geodetic_crs=grid.crs.geodetic_crs)


def _build_legend() -> Element:
    margins = {
        "group": {"marginTop": 3},
        "subgroup": {"marginTop": 2},
        "symbol": {"marginTop": 1},
        "symbolLabel": {"marginLeft": 2},
    }
    styles = [
        build_element("style", _build_font("styleFont", 8), name=name, **margin) for name, margin in margins.items()
    ]
    return _build_item(
        "legend",
        "legend",
        LEGEND_BOX,
        build_element("styles", *styles),
        map_uuid=MAP_UUID,
        legendFilterByMap=1,
        symbolWidth=7,
        symbolHeight=4,
        rasterBorder=0,
    )


def _build_scale_bar() -> Element:
    return _build_item(
        "scale_bar",
        "scale bar",
        SCALE_BAR_BOX,
        _build_font("scaleBarFont", 8),
        mapUuid=MAP_UUID,
        style="Line Ticks Up",
        unitType="km",
        unitLabel="km",
        numMapUnitsPerScaleBarUnit=1,
        segmentSizeMode=1,  # QGIS chooses a round length between the two widths
        minBarWidth=25,
        maxBarWidth=65,
        numSegments=2,
        numSegmentsLeft=0,
        height=1.5,
        labelBarSpace=1,
    )
