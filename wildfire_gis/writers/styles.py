"""QGIS raster styles: the .qml file beside each raster, and the same XML inside a QGIS project."""

import calendar
import re
import textwrap
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyproj

from wildfire_gis.files import write_text
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.time_axis import StepDate
from wildfire_gis.writers.scales import Legend, LegendEntry, RasterStatistics

QGIS_VERSION = "3.22.0"  # the oldest supported version; later versions read its format
FIXED_RANGE_PER_BAND = 3  # a temporal mode of QGIS 3.38 and later; earlier versions always draw the renderer's band
LEGEND_LINE_WIDTH = 45
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_style(raster_path: Path) -> None:
    """Write the .qml file that QGIS applies when it opens `raster_path`."""
    statistics = RasterStatistics.from_path(raster_path)
    band = statistics.default_band
    metadata = statistics.metadata
    legend = _append_notes(statistics.build_legends()[band], metadata)
    style = [build_pipe(metadata, band, legend), build_description(metadata), *build_band_time_ranges(metadata)]
    write_xml(raster_path.with_suffix(".qml"), build_element("qgis", *style, version=QGIS_VERSION))


def has_dated_months(metadata: RasterMetadata) -> bool:
    """Return whether each band is one month of one year. A band called "2015-16" is a season."""
    dates = metadata.time_axis.dates
    return bool(dates) and all(date.day is None and 1 <= date.month <= 12 for date in dates)


def format_month_range(date: StepDate) -> tuple[str, str]:
    """Return the first and the last second of the month. QGIS includes the end of a range.

    >>> format_month_range(StepDate(2012, 2))
    ('2012-02-01T00:00:00Z', '2012-02-29T23:59:59Z')
    """
    _, day_count = calendar.monthrange(date.year, date.month)
    return f"{date}-01T00:00:00Z", f"{date}-{day_count}T23:59:59Z"


def build_band_time_ranges(metadata: RasterMetadata) -> list[Element]:
    """Return the layer element, if any, that lets the temporal controller choose the band."""
    if not has_dated_months(metadata):
        return []
    ranges = [
        build_element("range", band=number, begin=begin, end=end, includeBeginning=1, includeEnd=1)
        for number, (begin, end) in enumerate(map(format_month_range, metadata.time_axis.dates), start=1)
    ]
    return [build_element("temporal", build_element("ranges", *ranges), enabled=1, mode=FIXED_RANGE_PER_BAND)]


def build_description(metadata: RasterMetadata) -> Element:
    """Return a layer's metadata, which the captions read: its title, the notes, and a keyword per dated band.

    An expression cannot tell which band a layer renders, so the abstract has the notes of all bands.
    """
    keywords = list(metadata.bands) if has_dated_months(metadata) else []
    sentences = _list_notes(metadata)
    if outlook := _get_outlook(metadata):
        bands = zip(metadata.bands, outlook["leads"], outlook["notes"], strict=True)
        keywords = [f"{month}, lead {lead}. {note}".strip() for month, lead, note in bands]
        sentences.insert(0, f"The legend names the month. Lead {_format_range(outlook['leads'])}.")
    return build_element(
        "resourceMetadata",
        build_element("title", metadata.title),
        build_element("abstract", " ".join(sentences)),
        build_element("keywords", *(build_element("keyword", text) for text in keywords), vocabulary="bands"),
    )


def _get_outlook(metadata: RasterMetadata) -> dict[str, list[Any]] | None:
    """Return the lead and note of each band. A raster derived from an outlook inherits them, with other bands."""
    outlook = metadata.provenance.get("outlook")
    return outlook if outlook and len(outlook["notes"]) == len(metadata.bands) else None


def _list_notes(metadata: RasterMetadata) -> list[str]:
    """Return an outlook's notes, each once per run of months."""
    outlook = _get_outlook(metadata)
    pairs = zip(metadata.bands, outlook["notes"], strict=True) if outlook else ()
    runs = groupby(pairs, key=itemgetter(1))
    return [f"{_format_range([month for month, _ in run])}: {note}" for note, run in runs if note]


def _format_range(values: Sequence[object]) -> str:
    return str(values[0]) if values[0] == values[-1] else f"{values[0]} to {values[-1]}"


def _append_notes(legend: Legend, metadata: RasterMetadata) -> Legend:
    """Append an outlook's notes to the last label: a raster opened alone shows no text besides its legend."""
    lines = [
        line
        for note in _list_notes(metadata)
        for line in textwrap.wrap(note, LEGEND_LINE_WIDTH, break_on_hyphens=False)
    ]
    return [*legend[:-1], legend[-1]._replace(label="\n".join([legend[-1].label, *lines]))] if lines else legend


def build_pipe(metadata: RasterMetadata, band: int, legend: Sequence[LegendEntry]) -> Element:
    """Return the element of a raster layer that renders the zero-based `band` with `legend`."""
    return build_element("pipe", _build_renderer(metadata, band, legend))


def _build_renderer(metadata: RasterMetadata, band: int, legend: Sequence[LegendEntry]) -> Element:
    entries = [
        {"value": repr(entry.upper_bound), "color": entry.colour, "alpha": 255, "label": entry.label}
        for entry in legend
    ]
    attributes = {"band": band + 1, "opacity": 1, "alphaBand": -1}
    if metadata.quantity == "classes":
        palette = build_element("colorPalette", *(build_element("paletteEntry", **entry) for entry in entries))
        return build_element("rasterrenderer", palette, type="paletted", **attributes)
    # Without explicit limits, QGIS estimates them from a sample and stretches the colours to the estimate.
    first_break = legend[0].upper_bound
    last_break = legend[-2].upper_bound
    items = (build_element("item", **entry) for entry in entries)
    shader = build_element(
        "colorrampshader",
        *items,
        colorRampType="DISCRETE",
        clip=0,
        minimumValue=first_break,
        maximumValue=last_break,
    )
    return build_element(
        "rasterrenderer",
        build_element("minMaxOrigin", build_element("limits", "None")),
        build_element("rastershader", shader),
        type="singlebandpseudocolor",
        classificationMin=first_break,
        classificationMax=last_break,
        **attributes,
    )


def build_element(tag: str, /, *content: Element | str, **attributes: object) -> Element:
    """Return an XML element whose `content` is child elements or text."""
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.text = "".join(item for item in content if isinstance(item, str))
    element.extend(item for item in content if not isinstance(item, str))
    return element


def build_crs_element(crs: pyproj.CRS) -> Element:
    authority = crs.to_authority(min_confidence=100)
    return build_element(
        "spatialrefsys", build_element("wkt", crs.to_wkt()), build_element("authid", ":".join(authority or ()))
    )


def write_xml(path: Path, root: Element) -> None:
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    # A control character in a user's label would make the whole file invalid.
    write_text(path, _INVALID_XML_CHARACTERS.sub(" ", text) + "\n")
