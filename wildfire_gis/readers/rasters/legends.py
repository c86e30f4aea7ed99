"""The legends of land-cover products: their codes, names and colours, and how to recognize each product."""

import colorsys
from collections.abc import Mapping
from dataclasses import dataclass, field

from wildfire_gis.grid import Bounds

type Classes = Mapping[int, tuple[str, str]]  # code: (label, "#rrggbb")


@dataclass(frozen=True)
class Legend:
    """The classes of a land-cover product, and the evidence that identifies it."""

    name: str
    classes: Classes = field(default_factory=dict)
    background: frozenset[int] = frozenset()  # codes that mean "no data" even when the file does not say so
    pattern: str = "(?!)"  # matches the product in a file's name or tags; the default never matches
    distinctive_codes: frozenset[int] = frozenset()  # codes that a custom classification is unlikely to use
    bounds: Bounds = Bounds(-180, -90, 180, 90)  # noqa: RUF009 (a tuple)
    min_pixel_km: float = 0.0  # a raster with smaller pixels is not this product

    def get_entry(self, code: int) -> tuple[str, str]:
        """Return the label and colour of `code`. A code that is not in the legend gets a generated colour."""
        hue = code * 0.618 % 1  # golden-ratio steps keep consecutive codes distinct
        red, green, blue = (round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.5, 0.85))
        return self.classes.get(code, (f"Class {code}", f"#{red:02x}{green:02x}{blue:02x}"))


def _parse_classes(text: str) -> Classes:
    rows = (line.split(maxsplit=2) for line in text.strip().splitlines())
    return {int(code): (label, f"#{colour}") for code, colour, label in rows}


_NLCD = _parse_classes("""
    11 466b9f Open Water
    12 d1def8 Perennial Ice/Snow
    21 dec5c5 Developed, Open Space
    22 d99282 Developed, Low Intensity
    23 eb0000 Developed, Medium Intensity
    24 ab0000 Developed, High Intensity
    31 b3ac9f Barren Land
    41 68ab5f Deciduous Forest
    42 1c5f2c Evergreen Forest
    43 b5c58f Mixed Forest
    51 af963c Dwarf Scrub
    52 ccb879 Shrub/Scrub
    71 dfdfc2 Grassland/Herbaceous
    72 d1d182 Sedge/Herbaceous
    73 a3cc51 Lichens
    74 82ba9e Moss
    81 dcd939 Pasture/Hay
    82 ab6c28 Cultivated Crops
    90 b8d9eb Woody Wetlands
    95 6c9fb8 Emergent Herbaceous Wetlands
""")
_WORLDCOVER = _parse_classes("""
    10 006400 Tree cover
    20 ffbb22 Shrubland
    30 ffff4c Grassland
    40 f096ff Cropland
    50 fa0000 Built-up
    60 b4b4b4 Bare/sparse vegetation
    70 f0f0f0 Snow and ice
    80 0064c8 Permanent water bodies
    90 0096a0 Herbaceous wetland
    95 00cf75 Mangroves
    100 fae6a0 Moss and lichen
""")
# Water is 0 in MCD12C1 and 17 in MCD12Q1.
_IGBP = _parse_classes("""
    0 1c0dff Water Bodies
    1 05450a Evergreen Needleleaf Forests
    2 086a10 Evergreen Broadleaf Forests
    3 54a708 Deciduous Needleleaf Forests
    4 78d203 Deciduous Broadleaf Forests
    5 009900 Mixed Forests
    6 c6b044 Closed Shrublands
    7 dcd159 Open Shrublands
    8 dade48 Woody Savannas
    9 fbff13 Savannas
    10 b6ff05 Grasslands
    11 27ff87 Permanent Wetlands
    12 c24f44 Croplands
    13 a5a5a5 Urban and Built-up Lands
    14 ff6d4c Cropland/Natural Vegetation Mosaics
    15 69fff8 Permanent Snow and Ice
    16 f9ffa4 Barren
    17 1c0dff Water Bodies
""")
_CORINE = _parse_classes("""
    111 e6004d Continuous urban fabric
    112 ff0000 Discontinuous urban fabric
    121 cc4df2 Industrial or commercial units
    122 cc0000 Road and rail networks and associated land
    123 e6cccc Port areas
    124 e6cce6 Airports
    131 a600cc Mineral extraction sites
    132 a64d00 Dump sites
    133 ff4dff Construction sites
    141 ffa6ff Green urban areas
    142 ffe6ff Sport and leisure facilities
    211 ffffa8 Non-irrigated arable land
    212 ffff00 Permanently irrigated land
    213 e6e600 Rice fields
    221 e68000 Vineyards
    222 f2a64d Fruit trees and berry plantations
    223 e6a600 Olive groves
    231 e6e64d Pastures
    241 ffe6a6 Annual crops associated with permanent crops
    242 ffe64d Complex cultivation patterns
    243 e6cc4d Agriculture with significant natural vegetation
    244 f2cca6 Agro-forestry areas
    311 80ff00 Broad-leaved forest
    312 00a600 Coniferous forest
    313 4dff00 Mixed forest
    321 ccf24d Natural grasslands
    322 a6ff80 Moors and heathland
    323 a6e64d Sclerophyllous vegetation
    324 a6f200 Transitional woodland-shrub
    331 e6e6e6 Beaches, dunes, sands
    332 cccccc Bare rocks
    333 ccffcc Sparsely vegetated areas
    334 000000 Burnt areas
    335 a6e6cc Glaciers and perpetual snow
    411 a6a6ff Inland marshes
    412 4d4dff Peat bogs
    421 ccccff Salt marshes
    422 e6e6ff Salines
    423 a6a6e6 Intertidal flats
    511 00ccf2 Water courses
    512 80f2e6 Water bodies
    521 00ffa6 Coastal lagoons
    522 a6ffe6 Estuaries
    523 e6f2ff Sea and ocean
""")
_CORINE_PATTERN = r"corine|(?<![a-z])clc(?![a-z+])"
_EUROPE = Bounds(-32, 27, 46, 72)

NLCD = Legend(
    "nlcd",
    _NLCD,
    frozenset({0, 127, 250, 255}),
    # Its sibling products are not land cover.
    r"^(?!.*(imperv|canopy|tcc|change|lndchg|lndcnf|fctimp|impdsc|spcchg)).*nlcd",
    frozenset(_NLCD) - {90, 95},
    Bounds(-180, 15, -60, 75),
)
UNKNOWN_LEGEND = Legend("none")
LEGENDS = {
    legend.name: legend
    for legend in (
        NLCD,
        Legend("worldcover", _WORLDCOVER, frozenset({0, 255}), r"world_?cover(?!.*quality)", frozenset({95})),
        Legend("corine", _CORINE, frozenset({0, 990, 995, 999}), _CORINE_PATTERN, frozenset(_CORINE), _EUROPE),
        Legend(
            "corine-index",
            dict(enumerate(_CORINE.values(), start=1)),
            frozenset({0, 48, 49, 50, 128, 255}),
            _CORINE_PATTERN,
            bounds=_EUROPE,
        ),
        Legend(
            "igbp",
            _IGBP,
            frozenset({254, 255}),
            r"igbp|lc_?type_?1|^(?!.*(type_?[2-5]|prop|qc|lw)).*mcd12[qc]1",
            min_pixel_km=0.2,
        ),
        UNKNOWN_LEGEND,
    )
}
