"""A raster's descriptive metadata: colour table, attribute table, category names and tags."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import DatasetReader, MemoryFile

from wildfire_gis.geotiff import open_raster, parse_classes_tag, parse_json_tag
from wildfire_gis.readers.rasters.cf_values import CFVariable
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.validity import parse_numbers

LABEL_COLUMN = re.compile(r"name|label|class|cover|categor|desc|type|legend", re.I)
type TableRows = list[dict[str, Any]]


@dataclass(frozen=True)
class RasterAttributes:
    """The metadata of a raster's first band. `labels` and `colours` are keyed by class code."""

    name: str  # of the file and its band, in lower case
    tags: dict[str, str]
    labels: dict[int, str]
    colours: dict[int, str]

    @property
    def is_own_output(self) -> bool:
        """Whether wildfire-gis wrote the file."""
        return "quantity" in self.tags and (bool(self.provenance) or self.tags.get("provenance") == "{}")

    @property
    def provenance(self) -> dict[str, Any]:
        return parse_json_tag(self.tags, "provenance")


def read_attributes(raster: Raster) -> RasterAttributes:
    """Read the attributes of the first band from its first file. No pixels are read."""
    source = raster.bands[0].sources[0]
    if source.variable:
        return _read_variable_attributes(raster)
    with open_raster(source.path) as dataset:
        tags = dataset.tags() | dataset.tags(source.index)
        vrt_band = _describe_as_vrt(dataset).findall("VRTRasterBand")[source.index - 1]
        colours = _read_colour_table(dataset, source.index)
    table_labels, table_colours = _parse_attribute_table(_read_vrt_table(vrt_band) or _read_esri_table(source.path))
    category_names = {code: entry.text for code, entry in enumerate(vrt_band.iter("Category")) if entry.text}
    labels = category_names | table_labels
    colours = table_colours | colours
    path = Path(source.path)
    name = path.parent.name if path.suffix == ".adf" else path.name
    attributes = RasterAttributes(f"{name} {raster.bands[0].name}".lower(), tags, labels, colours)
    if attributes.is_own_output and tags["quantity"] == "classes":
        for code, (label, colour) in parse_classes_tag(tags).items():
            attributes.labels[code] = label
            attributes.colours[code] = colour
    return attributes


def _describe_as_vrt(dataset: DatasetReader) -> ElementTree.Element:
    """Return the VRT XML of `dataset`. It includes attribute tables, for which rasterio has no API."""
    with MemoryFile(ext=".vrt") as vrt_file:
        rasterio.shutil.copy(dataset, vrt_file.name, driver="VRT")
        return ElementTree.fromstring(vrt_file.read().decode(errors="replace"))


def _read_colour_table(dataset: DatasetReader, band_index: int) -> dict[int, str]:
    try:
        return {code: "#" + bytes(rgba[:3]).hex() for code, rgba in dataset.colormap(band_index).items()}
    except ValueError:  # the band has no colour table
        return {}


def _read_vrt_table(vrt_band: ElementTree.Element) -> TableRows:
    fields = [field.findtext("Name", "") for field in vrt_band.iter("FieldDefn")]
    return [dict(zip(fields, (cell.text for cell in row), strict=False)) for row in vrt_band.iter("Row")]


def _read_variable_attributes(raster: Raster) -> RasterAttributes:
    """Return the attributes of a CF variable, whose classes are named by `flag_values` and `flag_meanings`."""
    source = raster.bands[0].sources[0]
    assert source.variable is not None
    tags = source.read_tags()
    codes = parse_numbers(tags.get("flag_values")).tolist()
    if tags.get("_Unsigned") == "true" and isinstance(source.variable, CFVariable):
        codes = [code % 2 ** (8 * source.variable.data.dtype.itemsize) for code in codes]
    meanings = tags.get("flag_meanings", "").split()
    labels = {int(code): meaning.replace("_", " ") for code, meaning in zip(codes, meanings, strict=False)}
    classes = parse_classes_tag(tags)
    labels |= {code: label for code, (label, _) in classes.items()}
    colours = {code: colour for code, (_, colour) in classes.items()}
    return RasterAttributes(f"{Path(source.path).name} {source.variable.name}".lower(), tags, labels, colours)


def _read_esri_table(path: str) -> TableRows:
    table_path = f"{path}.vat.dbf"
    if not (path.startswith("/vsizip/") or Path(table_path).exists()):
        return []
    import pyogrio

    try:
        return pyogrio.read_dataframe(table_path, read_geometry=False).to_dict("records")
    except pyogrio.errors.DataSourceError:
        return []


def _parse_attribute_table(rows: TableRows) -> tuple[dict[int, str], dict[int, str]]:
    """Return the label and the colour of each code in a raster attribute table."""
    if not rows:
        return {}, {}
    columns = {name.lower(): [row.get(name) for row in rows] for name in rows[0]}
    # Without a value column, the row index is the code.
    values = _parse_column(columns.get("value", [])) or _parse_column(columns.get("id", [])) or range(len(rows))
    codes = [int(value) for value in values]
    return _extract_labels(columns, codes), _extract_colours(columns, codes)


def _extract_labels(columns: dict[str, list[Any]], codes: list[int]) -> dict[int, str]:
    text_columns = [name for name, cells in columns.items() if any(cells) and not _parse_column(cells)]
    if not text_columns:
        return {}
    label_column = next(filter(LABEL_COLUMN.search, text_columns), text_columns[0])
    cells = columns[label_column]
    labels = {code: cell.strip() for code, cell in zip(codes, cells, strict=True) if isinstance(cell, str)}
    return {code: label for code, label in labels.items() if label}


def _extract_colours(columns: dict[str, list[Any]], codes: list[int]) -> dict[int, str]:
    channels = [_parse_column(columns.get(name, columns.get(name[0], []))) for name in ("red", "green", "blue")]
    if not all(channels):
        return {}
    scale = 255 if max(map(max, channels)) <= 1 else 1
    return {
        code: "#" + bytes(min(max(round(intensity * scale), 0), 255) for intensity in rgb).hex()
        for code, *rgb in zip(codes, *channels, strict=True)
    }


def _parse_column(cells: list[Any]) -> list[float]:
    """Return `cells` as numbers, with 0 for a blank or NaN. Return [] if any cell is not numeric."""
    try:
        numbers = [float(cell or 0) for cell in cells]
    except TypeError, ValueError:
        return []
    return [0.0 if math.isnan(number) else number for number in numbers]
