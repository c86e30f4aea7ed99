"""wildfire.qgs: a QGIS project of a whole output directory. Its paths are relative, so the directory can move."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import rasterio.features
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from wildfire_gis import __version__
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import read_metadata
from wildfire_gis.grid import Grid
from wildfire_gis.map_specs import MAP_SPECS, OUTLOOK_MAP_SPECS, get_map_file, list_target_maps
from wildfire_gis.output_layout import FIRE_COUNTS_FILE, FIRE_TABLE_FILE, REGION_FILE, OutputLayout, get_layer_file
from wildfire_gis.ownership import stage_output
from wildfire_gis.readers.publishers import find_remote_file
from wildfire_gis.time_axis import StepDate
from wildfire_gis.writers.geopackage import translate_write_errors
from wildfire_gis.writers.maps import REGION_METADATA, describe_training_fires, find_maps
from wildfire_gis.writers.points import write_points
from wildfire_gis.writers.qgis_layers import LayerRegistry, build_exclusive_group
from wildfire_gis.writers.qgis_layout import build_canvas_caption, build_print_layout
from wildfire_gis.writers.styles import QGIS_VERSION, build_crs_element, build_element, format_month_range, write_xml

OUTLINE_FILE = "region_outline.fgb"  # FlatGeobuf, which QGIS does not modify when it opens it
BOTTOM_CENTRE = 5  # a value of QgsDecorationItem.Placement; messages would cover a caption at the top
MAX_SEGMENT_CELLS = 4
OUTPUT_KIND = "qgis_project"
PROPERTY_TYPES = {bool: "bool", int: "int", str: "QString"}


def write_qgis_project(output_directory: Path) -> list[Path]:
    """Write the project for `output_directory`. Return its path, then those of the vector layers written for it."""
    layout = OutputLayout(output_directory)
    stack = Stack.open(output_directory)
    map_paths = find_maps(layout.maps)
    outlook_paths = _find_outlook_maps(layout.outlook)
    registry = LayerRegistry(output_directory, build_crs_element(stack.grid.crs))

    outline_path = layout.aligned / OUTLINE_FILE
    outline = _trace_outline(stack)
    _write_outline(outline, stack.grid, outline_path)
    paths = [layout.qgis_project, outline_path]
    vector_nodes = [registry.add_outline(outline_path, "Modelled region")]
    vector_nodes[0].set("checked", "Qt::Checked")
    if stack.has_fires:
        _write_fire_points(stack, layout.fire_points)
        paths.append(layout.fire_points)
        start, end = stack.span
        vector_nodes.insert(0, registry.add_points(layout.fire_points, f"Recorded fires, {start.year} to {end.year}"))

    # The last group is visible. The others are drawn above it, so that checking one is enough to show it.
    nodes_by_group = {
        "Inputs": _add_inputs(registry, stack, layout.aligned),
        "Maps": _add_maps(registry, map_paths),
        "Outlook": [
            registry.add_raster(path, OUTLOOK_MAP_SPECS[name].qgis_label) for name, path in outlook_paths.items()
        ],
    }
    groups = [build_exclusive_group(name, nodes) for name, nodes in nodes_by_group.items() if nodes]
    for node in (groups[-1], groups[-1][0]):
        node.attrib |= {"checked": "Qt::Checked", "expanded": "1"}

    result_metadata = [read_metadata(path) for path in (*outlook_paths.values(), *map_paths.values())]
    provenance = result_metadata[0].provenance if result_metadata else {}
    fires_description = describe_training_fires(provenance)
    dates = result_metadata[0].time_axis.dates if outlook_paths else ()
    title = f"Wildfire ignition ({fires_description})" if fires_description else "Wildfire ignition"
    project = build_element(
        "qgis",
        build_element("title", title),
        build_element("projectCrs", registry.crs),
        build_element("layer-tree-group", *vector_nodes, *groups),
        build_element("projectlayers", *registry.definitions),
        *_build_view_settings(stack.grid, registry.crs),
        *_build_time_settings(dates),
        _build_properties(dates),
        build_element("Layouts", build_print_layout(stack.grid, outline, _build_credits(stack, provenance))),
        version=QGIS_VERSION,
        projectname=title,
    )
    with stage_output(layout.qgis_project, kind=OUTPUT_KIND) as temporary_path:
        write_xml(temporary_path, project)
    return paths


def _find_outlook_maps(directory: Path) -> dict[str, Path]:
    """Return the outlook's rasters in the order of the Layers panel. A user's raster with such a name is skipped."""
    paths = {}
    for name in sorted(OUTLOOK_MAP_SPECS, key=lambda name: OUTLOOK_MAP_SPECS[name].qgis_order):
        path = directory / get_map_file(name)
        with suppress(InputError):
            if path.is_file() and "outlook" in read_metadata(path).provenance:
                paths[name] = path
    return paths


def _add_inputs(registry: LayerRegistry, stack: Stack, aligned_directory: Path) -> list[Element]:
    files = [(get_layer_file(name), name) for name in stack.layers]
    if stack.has_fires:
        files.append((FIRE_COUNTS_FILE, "Fires per cell"))
    files.append((REGION_FILE, REGION_METADATA.title))
    return [registry.add_raster(aligned_directory / file, name) for file, name in files]


def _add_maps(registry: LayerRegistry, paths: Mapping[str, Path]) -> list[Element]:
    """Add each map as one layer, except the main map's months, which are compared most often."""
    nodes = []
    for name in sorted(paths, key=lambda name: MAP_SPECS[name].qgis_order):
        spec = MAP_SPECS[name]
        is_main_map = spec.target is not None and name == list_target_maps(spec.target)[0]
        if is_main_map and read_metadata(paths[name]).time_axis.is_climatology:
            nodes.append(registry.add_band_group(paths[name], f"{spec.qgis_label}, by month"))
        else:
            nodes.append(registry.add_raster(paths[name], spec.qgis_label))
    return nodes


def _build_credits(stack: Stack, provenance: Mapping[str, Any]) -> str:
    """Name the source files, and the publishers of those that are recognized."""
    sources = {name: metadata.provenance.get("source") for name, metadata in stack.layers.items()}
    layer_descriptions = [f"{name} ({source})" if source else name for name, source in sources.items()]
    fire_files = (stack.fire_source or {}).get("files", []) if stack.has_fires else []
    remote_files = filter(None, map(find_remote_file, filter(None, [*fire_files, *sources.values()])))
    terms = dict.fromkeys(f"{file.publisher.name}: {file.publisher.terms}" for file in remote_files)
    outlook = provenance.get("outlook", {})
    descriptions = {
        "Fires": describe_training_fires(provenance),
        "Layers": ", ".join(layer_descriptions),
        "Weather": ", ".join(outlook.get("weather", [])),
        "Recent fires": outlook.get("recent_fires"),
    }
    sentences = [f"Made with wildfire-gis {__version__}."]
    sentences += [f"{label}: {text}." for label, text in descriptions.items() if text]
    return " ".join([*sentences, *terms, "The data keep their publishers' terms and credit."])


def _build_view_settings(grid: Grid, crs: Element) -> list[Element]:
    west, south, east, north = grid.bounds
    margin = 0.02 * max(east - west, north - south)
    caption_height = 0.15 * (north - south)
    bounds = {"xmin": west - margin, "ymin": south - caption_height, "xmax": east + margin, "ymax": north + margin}
    extent = build_element("extent", *(build_element(tag, str(coordinate)) for tag, coordinate in bounds.items()))
    return [
        build_element("mapcanvas", extent, build_element("destinationsrs", crs), name="theMapCanvas"),
        build_element("ProjectViewSettings", build_element("DefaultViewExtent", crs, **bounds)),
    ]


def _format_time_range(dates: Sequence[StepDate]) -> tuple[str, str]:
    return format_month_range(dates[0])[0], format_month_range(dates[-1])[1]


def _build_time_settings(dates: Sequence[StepDate]) -> list[Element]:
    if not dates:
        return []
    start, end = _format_time_range(dates)
    time_range = build_element("TemporalRange", build_element("start", start), build_element("end", end))
    return [build_element("ProjectTimeSettings", time_range, timeStep=1, timeStepUnit="mon", frameRate=1)]


def _build_properties(dates: Sequence[StepDate]) -> Element:
    scopes: dict[str, dict[str, bool | int | str]] = {
        "Paths": {"Absolute": False},
        "SpatialRefSys": {"ProjectionsEnabled": 1},
        "Measure": {"Ellipsoid": "EPSG:7030"},  # the scale bar then gives ground distances in any CRS
        "TitleLabel": {
            "Enabled": True,
            "Label": build_canvas_caption(),
            "BackgroundColor": "255,255,255,220",
            "Placement": BOTTOM_CENTRE,
        },
    }
    if dates:
        start, end = _format_time_range(dates)
        scopes["TemporalControllerWidget"] = {"StartDateTime": start, "EndDateTime": end}
    return build_element(
        "properties",
        *(build_element(scope, *starmap(_build_property, entries.items())) for scope, entries in scopes.items()),
    )


def _build_property(name: str, value: bool | int | str) -> Element:
    text = value if isinstance(value, str) else json.dumps(value)
    return build_element(name, text, type=PROPERTY_TYPES[type(value)])


def _trace_outline(stack: Stack) -> Array:
    """Return the modelled cells as polygons. The stack does not keep the polygons that defined its region."""
    is_modelled = stack.region > 0
    shapes = rasterio.features.shapes(is_modelled.view(np.uint8), mask=is_modelled, transform=stack.grid.transform)
    polygons = [shapely.geometry.shape(geometry) for geometry, _ in shapes]
    # Long edges need vertices to follow the raster in another CRS.
    return shapely.segmentize(polygons, MAX_SEGMENT_CELLS * stack.grid.transform.a)


def _write_outline(outline: Array, grid: Grid, path: Path) -> None:
    with stage_output(path, kind=OUTPUT_KIND) as temporary_path, translate_write_errors(path):
        pyogrio.raw.write(
            temporary_path, shapely.to_wkb(outline), [], [], geometry_type="Polygon", crs=grid.crs.to_wkt()
        )


def _write_fire_points(stack: Stack, path: Path) -> None:
    """Copy the fires to a GeoPackage, unless it is up to date. Not every build of QGIS reads Parquet."""
    layer_metadata = {"fingerprint": stack.file_fingerprints[FIRE_COUNTS_FILE]}
    with suppress(DataSourceError, DataLayerError):
        if pyogrio.read_info(path)["layer_metadata"] == layer_metadata:
            return
    table = pq.read_table(stack.directory / FIRE_TABLE_FILE, columns=["x", "y", "year", "month", "date", "hectares"])
    dates = table["date"].cast(pa.date32(), safe=False)
    table = table.set_column(table.column_names.index("date"), "date", dates)
    nonempty_columns = [name for name in table.column_names if table[name].null_count < len(table)]
    with stage_output(path, kind="fire_points") as temporary_path:
        write_points(temporary_path, [table.select(nonempty_columns)], crs=stack.grid.crs, metadata=layer_metadata)
