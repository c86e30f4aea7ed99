"""Convert QGIS layers to the file paths and layer names that the command accepts."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsVectorLayer,
)

_VECTOR_SOURCE_PATTERN = re.compile(r"[^|]+\.(gpkg|fgb|geojson)(\|layername=[^|]+)?", re.IGNORECASE)
_MONTH_SUFFIX_PATTERN = re.compile(r"(.*?)(?<!\d)(0?[1-9]|1[0-2])")


def get_layer_path(layer: QgsMapLayer) -> Path | None:
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).resolve() if path else None


def resolve_raster_file(layer: QgsRasterLayer, directory: Path, context: QgsProcessingContext) -> Path:
    """Return the layer's file, or a GeoTIFF copy in `directory` if it has none or QGIS overrides its CRS or nodata."""
    provider = layer.dataProvider()
    if not (layer.crs().isValid() and provider.xSize()):
        raise QgsProcessingException(f"{layer.name()} needs a CRS and cells of a fixed size. Export it as a GeoTIFF.")
    has_user_nodata = any(provider.userNoDataValues(band + 1) for band in range(layer.bandCount()))
    if Path(layer.source()).is_file() and layer.crs() == provider.crs() and not has_user_nodata:
        return Path(layer.source()).absolute()
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{normalize_layer_name(layer.name())}.tif"
    pipe = QgsRasterPipe()
    pipe.set(provider.clone())
    size = provider.xSize(), provider.ySize()
    status = QgsRasterFileWriter(str(path)).writeRaster(
        pipe, *size, provider.extent(), layer.crs(), context.transformContext()
    )
    if status != QgsRasterFileWriter.WriterError.NoError:
        raise QgsProcessingException(f"{layer.name()} could not be copied to {path}. The disk may be full.")
    return path


def matches_vector_file(layer: QgsVectorLayer) -> bool:
    """Return whether `layer` is its file, with no filter, edit, added field or other CRS.

    A shapefile never is, because QGIS may read its text in an encoding that the user chose.
    """
    provider = layer.dataProvider()
    return bool(
        layer.providerType() == "ogr"
        and _VECTOR_SOURCE_PATTERN.fullmatch(layer.source())
        and not (layer.subsetString() or layer.isModified())
        and layer.fields().names() == provider.fields().names()
        and layer.crs().isValid()
        and layer.crs() == provider.crs()
    )


def group_by_variable(layers: Sequence[QgsRasterLayer]) -> dict[str, list[QgsRasterLayer]]:
    """Group `layers` by variable name. Twelve whose names end in 1 to 12 form one monthly variable.

    A monthly variable is named by the word before the number, or by the whole prefix if that word is not unique.
    """
    numbered_layers: dict[str, dict[int, QgsRasterLayer]] = defaultdict(dict)
    for layer in layers:
        match = _MONTH_SUFFIX_PATTERN.fullmatch(normalize_layer_name(layer.name()))
        if not match:
            continue
        prefix = match[1].rstrip("_")
        # WorldClim also numbers its bioclimatic variables, which are not months.
        if not prefix.lower().endswith("bio"):
            numbered_layers[prefix][int(match[2])] = layer
    monthly_layers = {
        prefix: [layer_by_month[month] for month in sorted(layer_by_month)]
        for prefix, layer_by_month in numbered_layers.items()
        if len(layer_by_month) == 12
    }
    suffixes = {prefix: prefix.rpartition("_")[2] for prefix in monthly_layers}
    suffix_counts = Counter(suffixes.values())
    groups = []
    for prefix, group in monthly_layers.items():
        suffix = suffixes[prefix]
        groups.append((suffix if suffix_counts[suffix] == 1 else prefix, group))
    monthly_ids = {layer.id() for group in monthly_layers.values() for layer in group}
    groups += [(layer.name(), [layer]) for layer in layers if layer.id() not in monthly_ids]
    check_unique_keys([normalize_layer_name(name) for name, _ in groups])
    return {normalize_layer_name(name): group for name, group in groups}


def check_unique_keys(keys: Sequence[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise QgsProcessingException(f"Two layers would be named {key}. Rename one in the Layers panel.")


def normalize_layer_name(name: str) -> str:
    """Reduce `name` to letters, digits and underscores, starting with a letter."""
    key = re.sub(r"\W+", "_", name).strip("_")
    return key if key[:1].isalpha() else f"layer_{key}"


def format_crs(crs: QgsCoordinateReferenceSystem) -> str:
    """Return an EPSG or ESRI code, or else WKT: the code of a custom CRS is valid only in one QGIS profile."""
    return crs.authid() if crs.authid().startswith(("EPSG:", "ESRI:")) else crs.toWkt()
