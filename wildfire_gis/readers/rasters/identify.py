"""Inference of whether a raster is categorical or continuous, and of the legend of its class codes."""

import re
from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.geodesy import WGS84, get_metres_per_unit, transform_points, unwrap_longitude
from wildfire_gis.readers.rasters.attributes import RasterAttributes, read_attributes
from wildfire_gis.readers.rasters.legends import LEGENDS, NLCD, UNKNOWN_LEGEND, Legend
from wildfire_gis.readers.rasters.pixels import MAX_FULL_SAMPLE_PIXELS, Raster

MAX_CLASSES = 200
# Below 1, because NLCD's science products add two classes to its legend.
MIN_MATCHED_CODE_FRACTION = 0.7
MIN_LABEL_SIMILARITY = 0.7
MAX_CHANNEL_DIFFERENCE = 16  # of 255, between colours that count as equal
CONTINUOUS_NAME = re.compile(
    r"imperv|fctimp|canopy|elevation|precip|density|percent|(?<![a-z])(elev|dem|dtm|srtm|alt|slope|height|tcc|pct|"
    r"t(min|max|avg|mean)|temp|temperature|prec|prcp|ppt|rain|rainfall|srad|wind|vapr|bio|ndvi|pop|population|dist|"
    r"distance|count|counts)(?![a-z])"
)
CATEGORICAL_NAME = re.compile(
    r"land[ _-]?(cover|use)|lndcov|lulc|class|fbfm|fuel[ _-]?(model|type)|"
    r"(?<![a-z])(lc(?!\d\d_)|cdl|evt|types?|zones?|ownership)(?![a-z])"
)
DIRECTION_NAME = re.compile(r"aspect|azimuth|wind[a-z _-]*dir|(?<![a-z])(asp|wdir|wd|bearing)(?![a-z])")
FUEL_MODEL_NAME = re.compile(r"fbfm|fuel[ _-]?model")
# As in LC20_SlpD_220.tif (the extent and the year), LF2022_CC_CONUS.tif and US_140CBD.tif.
_LANDFIRE_PREFIX = r"(?<![a-z])(l[acfhv]\d\d|lf\d{4}|lf|us|ak|hi)_(\d{3}_?)?"
LANDFIRE_CONTINUOUS_NAME = re.compile(_LANDFIRE_PREFIX + r"(slp[dp]?|cc|cbd|cbh|ch|elev|vdep)(?![a-z])")
LANDFIRE_CATEGORICAL_NAME = re.compile(
    r"(?<![a-z])(l[acfhv]\d\d|lf\d{4})_"
    r"(f40|f13|fbfm\d\d|[ef]v[tch]|bps|[fh]dst|[fh]?dist|fccs|scla(ss)?|vcc|frg|nvc|cffdrs)(?![a-z])"
)
UNITLESS = {"", "1", "-", "none", "unitless", "unknown", "class", "classes", "category", "code"}
BACKGROUND_LABEL = re.compile(r"no ?data|background|unclassified|fill(-nodata)?", re.I)


def identify_legend(raster: Raster, codes: Collection[int] = (), given: str | None = None) -> Legend:
    """Return the named legend, or else the one inferred from the raster and `codes`, in the file's colours if any."""
    attributes = read_attributes(raster)
    all_codes = {*codes, *sample_class_codes(raster)}
    if given:
        legend = lookup_option("legend", given, LEGENDS)
    else:
        legend = _match_legend_by_metadata(attributes, all_codes) or _match_legend_by_codes(
            raster, attributes, all_codes
        )
    classes = {}
    for code in all_codes | set(legend.classes):
        label, colour = legend.get_entry(code)
        if code not in legend.classes:
            label = attributes.labels.get(code, label)
        if code in legend.classes or code in attributes.labels or code in attributes.colours:
            classes[code] = (label, attributes.colours.get(code, colour))
    background = {code for code, label in attributes.labels.items() if BACKGROUND_LABEL.fullmatch(label)} - set(
        legend.classes
    )
    return replace(legend, classes=classes, background=legend.background | background)


def sample_class_codes(raster: Raster) -> list[int]:
    """Return the integers among the lowest `MAX_CLASSES + 1` distinct values of the raster's sample."""
    return [int(value) for value in raster.sample[0][: MAX_CLASSES + 1].tolist() if value % 1 == 0]


def _matches_label(attributes: RasterAttributes, legend: Legend, code: int) -> bool:
    file_label = attributes.labels.get(code, "").lower()
    legend_label, _ = legend.get_entry(code)
    return SequenceMatcher(None, file_label, legend_label.lower()).ratio() > MIN_LABEL_SIMILARITY


def _matches_name(attributes: RasterAttributes, legend: Legend, _code: int) -> bool:
    return bool(re.search(legend.pattern, attributes.name))


def _matches_tags(attributes: RasterAttributes, legend: Legend, _code: int) -> bool:
    words = " ".join(attributes.tags.values()).lower().split()
    return bool(re.search(legend.pattern, " ".join(words)))


def _matches_colour(attributes: RasterAttributes, legend: Legend, code: int) -> bool:
    file_rgb = list(bytes.fromhex(attributes.colours.get(code, "#")[1:]))
    _, legend_colour = legend.get_entry(code)
    legend_rgb = list(bytes.fromhex(legend_colour[1:]))
    return bool(file_rgb) and np.abs(np.subtract(file_rgb, legend_rgb)).max() <= MAX_CHANNEL_DIFFERENCE


def _match_legend_by_metadata(attributes: RasterAttributes, codes: set[int]) -> Legend | None:
    """Return the legend that the file's labels, name, tags or colours indicate, if it contains most of `codes`."""
    if attributes.is_own_output and attributes.tags["quantity"] != "classes":
        return UNKNOWN_LEGEND
    if attributes.is_own_output and "legend" in attributes.provenance:
        return LEGENDS.get(attributes.provenance["legend"], UNKNOWN_LEGEND)
    for matches in (_matches_label, _matches_name, _matches_tags, _matches_colour):
        for legend in LEGENDS.values():
            class_codes = codes - legend.background
            match_count = sum(code in legend.classes and matches(attributes, legend, code) for code in class_codes)
            has_evidence = class_codes or re.search(legend.pattern, attributes.name)
            if has_evidence and match_count >= MIN_MATCHED_CODE_FRACTION * len(class_codes):
                return legend
    return None


def _match_legend_by_codes(raster: Raster, attributes: RasterAttributes, codes: set[int]) -> Legend:
    """Return the only legend that fits `codes`, the location and the pixel size, if one code is distinctive of it."""
    if any(not BACKGROUND_LABEL.fullmatch(attributes.labels[code]) for code in codes & set(attributes.labels)):
        return UNKNOWN_LEGEND
    candidates = [legend for legend in LEGENDS.values() if _contains_codes(legend, codes)]
    if len(candidates) > 1:
        candidates = [legend for legend in candidates if _matches_location_and_resolution(legend, raster)]
    if NLCD in candidates and "Albers" in raster.crs.to_wkt() and _matches_location_and_resolution(NLCD, raster):
        return NLCD
    if not any(codes & legend.distinctive_codes for legend in candidates):
        return UNKNOWN_LEGEND
    if len(candidates) == 1:
        return candidates[0]
    backgrounds = {legend.background & codes for legend in candidates}
    if len(backgrounds) > 1:
        names = " or ".join(legend.name for legend in candidates)
        raise InputError(
            f"{raster.label} has the codes {sorted(codes)}, which could be {names}, and those legends have different "
            "background codes. Set `legend` to one of them, or to 'none'."
        )
    return replace(UNKNOWN_LEGEND, background=backgrounds.pop())


def _contains_codes(legend: Legend, codes: set[int]) -> bool:
    class_codes = codes - legend.background
    return bool(class_codes) and class_codes.issubset(legend.classes)


def _matches_location_and_resolution(legend: Legend, raster: Raster) -> bool:
    height, width = raster.shape
    x, y = raster.transform @ (width / 2, height / 2)
    (longitude,), (latitude,) = transform_points(raster.crs, WGS84, np.array([x]), np.array([y]))
    west, south, east, north = legend.bounds
    is_inside = west <= unwrap_longitude(longitude, 0) <= east and south <= latitude <= north
    pixel_km = abs(raster.transform.determinant) ** 0.5 * get_metres_per_unit(raster.crs) / 1000
    return bool(is_inside and pixel_km >= legend.min_pixel_km)


def get_descriptive_name(raster: Raster, attributes: RasterAttributes) -> str:
    """Return the first band's name if it names a quantity; otherwise the file's and the band's names together."""
    band_name = raster.bands[0].name.lower()
    if any(
        pattern.search(band_name)
        for pattern in (CONTINUOUS_NAME, CATEGORICAL_NAME, DIRECTION_NAME, LANDFIRE_CONTINUOUS_NAME)
    ):
        return band_name
    return f"{attributes.name} {attributes.tags.get('standard_name', '')}".strip()


def _infer_kind_from_name(name: str) -> str | None:
    for categorical, continuous in (
        (LANDFIRE_CATEGORICAL_NAME, LANDFIRE_CONTINUOUS_NAME),
        (CATEGORICAL_NAME, CONTINUOUS_NAME),
    ):
        if bool(categorical.search(name)) != bool(continuous.search(name)):
            return "classes" if categorical.search(name) else "continuous"
    return None


def infer_raster_kind(raster: Raster) -> tuple[str | None, str]:
    """Return "classes", "continuous" or None if undetermined, and the reason. The first rule that applies decides."""
    attributes = read_attributes(raster)
    if raster.time_axis.is_climatology:
        return "continuous", "it has twelve months"
    # Integers of unknown kind that were copied by `nearest` are still of unknown kind.
    if attributes.is_own_output and None not in attributes.provenance.get("band_kinds", ()):
        return "classes" if attributes.tags["quantity"] == "classes" else "continuous", "its tags say so"
    if raster.is_packed or raster.product:
        return "continuous", f"it is {raster.product}" if raster.product else "it has a scale or an offset"
    distinct_values, _ = raster.sample
    if (distinct_values != np.floor(distinct_values)).any():
        return "continuous", "it holds fractions"
    codes = set(sample_class_codes(raster))
    legend = _match_legend_by_metadata(attributes, codes)
    if legend and legend is not UNKNOWN_LEGEND:
        return "classes", f"it has the {legend.name} legend"
    if kind := _infer_kind_from_name(get_descriptive_name(raster, attributes)):
        return kind, "its name says so"
    if raster.units not in UNITLESS:
        return "continuous", f"it is in {raster.units}"
    if codes & set(attributes.labels):
        return "classes", "its values have names"
    if len(distinct_values) > MAX_CLASSES:
        return "continuous", f"it has over {MAX_CLASSES} distinct values"
    if attributes.colours:
        return "classes", "it has a colour table"
    return _infer_kind_from_codes(raster, attributes, codes)


def _infer_kind_from_codes(raster: Raster, attributes: RasterAttributes, codes: set[int]) -> tuple[str | None, str]:
    """Return the kind and the reason for an integer raster whose metadata does not determine them."""
    _, sampled_pixel_count = raster.sample
    legend = _match_legend_by_codes(raster, attributes, codes)
    if legend.classes or legend.background:
        return "classes", f"it has the codes of {legend.name if legend.classes else 'a land-cover product'}"
    # A sample of a large raster may have missed its other classes.
    if (codes <= {0, 1} or len(codes) == 1) and raster.shape[0] * raster.shape[1] <= MAX_FULL_SAMPLE_PIXELS:
        return "continuous", "a mean of its values invents no class"
    if len(codes) > sampled_pixel_count / 2:
        return "continuous", "its values hardly repeat"
    if sum(code < 0 for code in codes) > 2:
        return "continuous", "it has values below zero"
    if not codes:
        return None, "a sample of it found no data to judge by"
    code_list = ", ".join(map(str, sorted(codes)[:8])) + (", ..." if len(codes) > 8 else "")
    return None, f"it holds only whole numbers ({code_list}), which could be class codes or measurements"


def check_averageable(raster: Raster) -> None:
    """Raise InputError if `raster` contains class codes, whose mean would be mistaken for another class."""
    distinct_values = np.empty(0) if raster.is_packed or raster.product else raster.sample[0]
    if not 1 < len(distinct_values) <= MAX_CLASSES or (distinct_values != np.floor(distinct_values)).any():
        return
    attributes = read_attributes(raster)
    codes = set(sample_class_codes(raster))
    name = get_descriptive_name(raster, attributes)
    has_continuous_name = any(
        pattern.search(name) for pattern in (CONTINUOUS_NAME, LANDFIRE_CONTINUOUS_NAME, DIRECTION_NAME)
    )
    legend = _match_legend_by_metadata(attributes, codes)
    if legend is None and len(codes) > 2 and not has_continuous_name:
        legend = _match_legend_by_codes(raster, attributes, codes)
    if attributes.is_own_output:
        is_categorical = attributes.tags["quantity"] == "classes"
    else:
        is_fuel_product = bool(FUEL_MODEL_NAME.search(name) or LANDFIRE_CATEGORICAL_NAME.search(name))
        is_categorical = is_fuel_product and _infer_kind_from_name(name) == "classes"
    legend_prefix = f"{legend.name} " if legend and legend.classes else ""
    if legend_prefix or is_categorical:
        raise InputError(
            f"{raster.label} holds {legend_prefix}class codes, which cannot be averaged, summed or interpolated. "
            "Use the kind 'classes' or 'majority' (in convert, the method 'fractions' or 'majority'). If the values "
            "are not class codes, set `legend` to 'none'."
        )
