"""The layer definitions and layer tree nodes of a QGIS project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from wildfire_gis.time_axis import StepDate
from wildfire_gis.writers.scales import RasterStatistics
from wildfire_gis.writers.styles import (
    QGIS_VERSION,
    build_band_time_ranges,
    build_description,
    build_element,
    build_pipe,
    format_month_range,
    has_dated_months,
)

RASTER_ID_PREFIX = "wildfire_raster_"
TEMPORAL_STYLE = "All months, for the temporal controller"
POINT_SYMBOL = {"name": "circle", "color": "20,20,20,170", "outline_style": "no", "size": "0.9", "size_unit": "MM"}
OUTLINE_SYMBOL = {"style": "no", "outline_color": "60,50,50,255", "outline_width": "0.25", "outline_width_unit": "MM"}


@dataclass(frozen=True)
class LayerRegistry:
    """The project's layer definitions. Each `add_*` method returns a node for the layer tree."""

    output_directory: Path
    crs: Element
    definitions: list[Element] = field(default_factory=list)

    def add_raster(self, path: Path, name: str) -> Element:
        """Add one layer, with a named style per band. Choosing a band in QGIS itself would recompute the legend."""
        statistics = RasterStatistics.from_path(path)
        metadata = statistics.metadata
        legends = statistics.build_legends()
        # QGIS sorts styles by name.
        style_names = [
            band_name if metadata.time_axis.is_dated else f"{number:02} {band_name}"
            for number, band_name in enumerate(metadata.bands, start=1)
        ]
        styles = {style_names[band]: [build_pipe(metadata, band, legend)] for band, legend in enumerate(legends)}
        current_name = style_names[statistics.default_band]
        if has_dated_months(metadata):
            # One month's style is hidden at other dates, so that it is never drawn under another month's caption.
            for style, date in zip(styles.values(), metadata.time_axis.dates, strict=True):
                style.append(_build_fixed_time_range(date))
            current_name = TEMPORAL_STYLE
            styles[current_name] = [build_pipe(metadata, 0, legends[0]), *build_band_time_ranges(metadata)]
        content = [*styles.pop(current_name), build_description(metadata)]
        if styles:
            content.append(_build_style_manager(current_name, styles))
        return self._add_raster_layer(path, name, content)

    def add_band_group(self, path: Path, name: str) -> Element:
        """Add one layer per band, in a mutually exclusive group."""
        statistics = RasterStatistics.from_path(path)
        metadata = statistics.metadata
        description = build_description(metadata)
        nodes = [
            self._add_raster_layer(path, metadata.bands[band], [build_pipe(metadata, band, legend), description])
            for band, legend in enumerate(statistics.build_legends())
        ]
        return build_exclusive_group(name, nodes, statistics.default_band)

    def add_points(self, path: Path, name: str) -> Element:
        return self._add_vector_layer(path, name, "Point", _build_renderer("marker", "SimpleMarker", POINT_SYMBOL))

    def add_outline(self, path: Path, name: str) -> Element:
        return self._add_vector_layer(path, name, "Polygon", _build_renderer("fill", "SimpleFill", OUTLINE_SYMBOL))

    def _add_raster_layer(self, path: Path, name: str, content: Sequence[Element]) -> Element:
        return self._add_layer(RASTER_ID_PREFIX, path, name, "gdal", content, type="raster")

    def _add_vector_layer(self, path: Path, name: str, geometry: str, renderer: Element) -> Element:
        return self._add_layer(
            "wildfire_vector_", path, name, "ogr", [renderer], type="vector", geometry=geometry, readOnly=1
        )

    def _add_layer(
        self, id_prefix: str, path: Path, name: str, provider: str, content: Sequence[Element], **attributes: object
    ) -> Element:
        layer_id = f"{id_prefix}{len(self.definitions):04}"
        relative_path = f"./{path.relative_to(self.output_directory).as_posix()}"
        definition = build_element(
            "maplayer",
            build_element("id", layer_id),
            build_element("datasource", relative_path),
            build_element("layername", name),
            build_element("provider", provider),
            build_element("srs", self.crs),
            *content,
            **attributes,
        )
        self.definitions.append(definition)
        return build_element(
            "layer-tree-layer",
            id=layer_id,
            name=name,
            source=relative_path,
            providerKey=provider,
            checked="Qt::Unchecked",
            expanded=0,
        )


def build_exclusive_group(name: str, nodes: Sequence[Element], checked_index: int = 0) -> Element:
    """Return a layer group in which only one of `nodes` can be checked at a time."""
    nodes[checked_index].set("checked", "Qt::Checked")
    attributes = {"mutually-exclusive": 1, "mutually-exclusive-child": checked_index}
    return build_element("layer-tree-group", *nodes, name=name, checked="Qt::Unchecked", expanded=0, **attributes)


def _build_fixed_time_range(date: StepDate) -> Element:
    start, end = format_month_range(date)
    fixed_range = build_element("fixedRange", build_element("start", start), build_element("end", end))
    return build_element("temporal", fixed_range, enabled=1, mode=0)


def _build_style_manager(current_name: str, other_styles: Mapping[str, Sequence[Element]]) -> Element:
    stored_styles = [
        build_element("map-layer-style", build_element("qgis", *style, version=QGIS_VERSION), name=name)
        for name, style in other_styles.items()
    ]
    # The current style is the layer's own content, so its entry is empty.
    current_style = build_element("map-layer-style", name=current_name)
    return build_element("map-layer-style-manager", current_style, *stored_styles, current=current_name)


def _build_renderer(symbol_type: str, layer_class: str, properties: Mapping[str, str]) -> Element:
    options = [build_element("Option", name=key, value=value, type="QString") for key, value in properties.items()]
    layer = build_element("layer", build_element("Option", *options, type="Map"), enabled=1, **{"class": layer_class})
    symbols = build_element("symbols", build_element("symbol", layer, name=0, type=symbol_type, alpha=1))
    return build_element("renderer-v2", symbols, type="singleSymbol")
