"""Climate products, recognized by file name, and the units, packing and CRS that their headers omit."""

import re
from dataclasses import dataclass

from wildfire_gis.readers.rasters.units import CELSIUS

# Variable name pattern: (published units, plausible range in standard units)
VARIABLES = {
    "tmin|tmax|tavg|tmean|tdmean|tas|tasmin|tasmax": (CELSIUS, (-100.0, 70.0)),
    "prec|ppt|pr|prcp": ("mm", (-1.0, 30_000.0)),
    "srad": ("kJ/m²/day", (-1.0, 60_000.0)),
    "wind": ("m/s", (-1.0, 100.0)),
    "vapr": ("kPa", (-1.0, 15.0)),
    "vp": ("Pa", (-1.0, 15.0)),
    "vpdmin|vpdmax": ("hPa", (-0.1, 20.0)),
    "elev|alt": ("m", (-1000.0, 9000.0)),
}


@dataclass(frozen=True)
class Product:
    """The file naming and encoding conventions of a climate product."""

    name: str
    pattern: str  # searched for in the path, in lower case; its first group is the variable
    packing: tuple[float, float] = (1.0, 0.0)  # the scale and offset of temperatures stored as untagged integers
    has_incomplete_header: bool = False  # 16-bit files whose header may omit the sign and the CRS, WGS 84


PRODUCTS = (
    Product("WorldClim 2", r"wc2[._]\d_(?:cruts[\d.]+_)?[\d.]+[ms]_([a-z]+)[^/]*$"),
    Product(
        "WorldClim 1.4",
        r"/(tmin|tmax|tmean|prec|alt)(?:(?<=alt)|\d\d?|_\d\d?(?!_))(?:\.bil|/hdr\.adf|_\d{2,3}\.(?:bil|tif))$",
        packing=(0.1, 0.0),
        has_incomplete_header=True,
    ),
    Product(
        "CHELSA 2", r"chelsa_(tas(?:min|max)?|pr)_(?:\d\d_)?\d\d_\d{4}(?:-\d{4})?_v\.?2[^/]*$", packing=(0.1, -273.15)
    ),
    Product("PRISM", r"prism_([a-z]+)_[^/]*$"),
    Product("Daymet", r"daymet_v\d_(?:daily_(?:na|hi|pr)_)?(tmin|tmax|prcp|vp)_[^/]*$"),
)


@dataclass(frozen=True)
class ProductMetadata:
    """The metadata of a file, as implied by its product and variable."""

    product: str = ""
    units: str = ""
    plausible_range: tuple[float, float] | None = None
    packing: tuple[float, float] = (1.0, 0.0)
    has_incomplete_header: bool = False


def identify_product(path: str, dtype: str, tagged_packing: tuple[float, float]) -> ProductMetadata:
    """Return the metadata implied by `path`. `tagged_packing`, the file's scale and offset, overrides the product's.

    >>> identify_product("/data/tmin7.bil", "uint16", (1, 0)).packing
    (0.1, 0.0)
    """
    for product in PRODUCTS:
        match = re.search(product.pattern, path.lower().replace("\\", "/"))
        if not match or (product.has_incomplete_header and dtype not in {"int16", "uint16"}):
            continue
        for variable_pattern, (units, plausible_range) in VARIABLES.items():
            if re.fullmatch(variable_pattern, match[1]):
                return _build_metadata(product, match[1], units, plausible_range, dtype, tagged_packing)
    return ProductMetadata(packing=tagged_packing)


def _build_metadata(
    product: Product,
    variable: str,
    units: str,
    plausible_range: tuple[float, float],
    dtype: str,
    tagged_packing: tuple[float, float],
) -> ProductMetadata:
    is_untagged_integer = tagged_packing == (1, 0) and "int" in dtype
    is_temperature = units == CELSIUS
    packing = product.packing if is_untagged_integer and is_temperature else tagged_packing
    name = f"{product.name} {variable}"
    if product.name == "CHELSA 2":
        if is_temperature and packing[1] == 0:
            return ProductMetadata(name, "K", plausible_range, packing)
        # Untagged precipitation is in tenths or in hundredths of a millimetre, so its units are unknown.
        if is_untagged_integer and not is_temperature:
            return ProductMetadata(product.name, packing=packing)
    return ProductMetadata(name, units, plausible_range, packing, product.has_incomplete_header)
