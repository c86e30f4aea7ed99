"""What each band of a raster measures, which decides what resampling must conserve."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.readers.rasters.attributes import RasterAttributes, read_attributes
from wildfire_gis.readers.rasters.identify import DIRECTION_NAME, UNITLESS, get_descriptive_name, infer_raster_kind
from wildfire_gis.readers.rasters.pixels import Raster

FLAT_ASPECT = -1
MAX_DISTINCT_BANDS = 32  # a raster with more is a series of one quantity
TOTAL_UNITS = re.compile(
    r"((number of )?(fires?|ignitions?|people|persons?|inhabitants|buildings)|(fire )?counts?|"
    r"ha|hectares?|acres?|k?m\^?[2²]|square (kilo)?met(er|re)s?|kg|t|tonnes?|tons?)"
    r"( ?(/|per|a) ?(pixel|cell|year|yr|month|day)| (year|yr|month|day)\^?-1)*"
)
TOTAL_NAME = re.compile(r"(fire|ignition|pop|population)s?[ _-]?counts?|expected[ _-]?(fires|ignitions)")
# A statistic that has the unit of a total but does not add up over cells, such as the mean fire size.
NOT_TOTAL_NAME = re.compile(
    r"density|upstream|catchment|patch|(?<![a-z])(mean|avg|average|median|min|max|size|days?|std|sd)(?![a-z])"
)
IGNITION_PROBABILITY_NAME = re.compile(
    r"(ignition|occurrence)[ _-]?prob|prob[a-z]*[ _-]?(of[ _-])?(ignition|occurrence)"
)
POINT_PROBABILITY_NAME = re.compile(r"burn|conditional|(?<![a-z])bp(?![a-z])")
NOT_ANGLE_NAME = re.compile(r"northness|eastness|class|(?<![a-z])(sin|sine|cos|cosine|trasp|index)(?![a-z])")
DEGREE_UNITS = re.compile(r"°|(azimuth )?deg(rees?)?([ _].*)?")
RADIAN_UNITS = re.compile(r"rad(ians?)?")


@dataclass(frozen=True)
class AngleConvention:
    """The unit and range in which a band stores directions."""

    period: float = 360.0
    is_signed: bool = False  # from -period / 2, not from 0
    has_flat_code: bool = False  # FLAT_ASPECT marks ground with no direction


@dataclass(frozen=True)
class Quantity:
    """The meaning of one band.

    `kind` is "continuous", "classes", "total", "probability" (of at least one event in the pixel), "angle",
    or None if undetermined.
    """

    kind: str | None
    reason: str
    depends_on_cell_size: bool = False
    angle: AngleConvention | None = None


def select_bands(raster: Raster, indices: Sequence[int]) -> Raster:
    """Return the raster with only the bands at `indices`."""
    if list(indices) == list(range(len(raster.bands))):
        return raster
    bands = tuple(raster.bands[index] for index in indices)
    return replace(raster, bands=bands, units=get_band_units(raster)[indices[0]])


def get_band_units(raster: Raster) -> list[str]:
    """Return the units of each band."""
    if any(band.units for band in raster.bands):
        return [band.units for band in raster.bands]
    return [raster.units] * len(raster.bands)


def identify_quantities(raster: Raster) -> list[Quantity]:
    """Return the quantity of each band. The steps of a series share the quantity of the first."""
    band_count = len(raster.bands)
    if raster.time_axis.kind != "static" or band_count > MAX_DISTINCT_BANDS:
        return [_identify_first_band(raster)] * band_count
    return [_identify_first_band(select_bands(raster, [index])) for index in range(band_count)]


def _identify_first_band(raster: Raster) -> Quantity:
    attributes = read_attributes(raster)
    tagged_quantity = _read_tagged_quantity(raster, attributes) if attributes.is_own_output else None
    if tagged_quantity:
        return tagged_quantity
    name = get_descriptive_name(raster, attributes)
    units = raster.units.lower()
    if DIRECTION_NAME.search(name) and not NOT_ANGLE_NAME.search(name) and _has_angle_values(raster, attributes):
        return _build_angle_quantity(raster)
    if re.search(r"\barea: *sum", attributes.tags.get("cell_methods", "")):
        return Quantity("total", "its cell_methods say that it is a sum over each cell", depends_on_cell_size=True)
    if not attributes.is_own_output:
        quantity = _identify_probability(raster, name, units) or _identify_total(name, units)
        if quantity:
            return quantity
    return Quantity(*infer_raster_kind(raster))


def _read_tagged_quantity(raster: Raster, attributes: RasterAttributes) -> Quantity | None:
    """Return the quantity in the tags that wildfire-gis wrote, or None if they predate the `band_kinds` key."""
    tag = attributes.tags["quantity"]
    provenance = attributes.provenance
    kinds = provenance.get("band_kinds", [])
    index = raster.bands[0].sources[0].index - 1
    kind = kinds[index] if index < len(kinds) else None
    if tag in {"count", "expected"} or kind == "total" or provenance.get("method") == "sum":
        return Quantity("total", "it holds a total for each cell", depends_on_cell_size=True)
    # The probability that a fire grows large is conditional on its start, whatever the size of the cell.
    if (tag == "probability" and provenance.get("target") != "large-fire") or kind == "probability":
        return Quantity("probability", "it holds the probability of a fire in each cell", depends_on_cell_size=True)
    if tag in {"uncertainty", "change"}:
        return Quantity("continuous", "its tags say so", depends_on_cell_size=provenance.get("target") != "large-fire")
    if kind == "angle":
        return _build_angle_quantity(raster)
    return Quantity(kind, "its tags say so") if kind else None


def _build_angle_quantity(raster: Raster) -> Quantity:
    return Quantity("angle", "it holds directions, which are averaged as vectors", angle=identify_angles(raster))


def _identify_probability(raster: Raster, name: str, units: str) -> Quantity | None:
    if IGNITION_PROBABILITY_NAME.search(name):
        values = _get_sample_values(raster)
        if units != "%" and ((values >= 0) & (values <= 1)).all():
            return Quantity("probability", "its name says that it is a probability per cell", depends_on_cell_size=True)
    elif units != "probability" or POINT_PROBABILITY_NAME.search(name):
        return None
    kind, reason = infer_raster_kind(raster)
    return Quantity(kind, reason, depends_on_cell_size=kind != "classes")


def _identify_total(name: str, units: str) -> Quantity | None:
    if NOT_TOTAL_NAME.search(name):
        return None
    if TOTAL_UNITS.fullmatch(units.replace("_", " ")):
        return Quantity("total", f"its unit, {units}, is a total for each cell", depends_on_cell_size=True)
    if units in UNITLESS and TOTAL_NAME.search(name) and "class" not in name:
        return Quantity("total", "its name says that it is a total for each cell", depends_on_cell_size=True)
    return None


def _get_sample_values(raster: Raster) -> Array:
    return raster.sample[0] * np.float64(raster.bands[0].scale) + raster.bands[0].offset


def _has_angle_values(raster: Raster, attributes: RasterAttributes) -> bool:
    """Return whether the units and the range rule out compass sectors, cosines and other quantities."""
    values = _get_sample_values(raster)
    units = raster.units.lower()
    if DEGREE_UNITS.fullmatch(units) or RADIAN_UNITS.fullmatch(units):
        return True
    if units not in UNITLESS or "categories" in attributes.tags.get("ASPECT_UNIT_NAME", ""):
        return False
    if not values.size or values.min() < -180 or values.max() > 360:
        return False
    max_sector_code = 17  # 16 compass points, and flat
    return bool(np.abs(values).max() > (1 if (values % 1).any() else max_sector_code))


def identify_angles(raster: Raster) -> AngleConvention:
    """Return the angle convention of the first band."""
    values = _get_sample_values(raster)
    units = raster.units.lower()
    # Directions in degrees would not stay below 2 pi in this many distinct values, yet exceed 3.
    spans_radian_range = len(values) > 50 and 3 < np.abs(values).max() <= 2 * math.pi + 1e-3
    is_radians = RADIAN_UNITS.fullmatch(units) or (units in UNITLESS and spans_radian_range)
    is_signed = bool(((values < 0) & (values != FLAT_ASPECT)).any())
    return AngleConvention(2 * math.pi if is_radians else 360.0, is_signed, has_flat_code=not is_signed)
