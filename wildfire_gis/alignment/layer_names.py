"""Validate layer names, which become file names and prefixes of feature columns."""

import re
from collections.abc import Mapping

from wildfire_gis.alignment.layers import Layer
from wildfire_gis.alignment.terrain import TERRAIN_BANDS
from wildfire_gis.errors import InputError

RESERVED_NAMES = {
    "row", "col", "x", "y", "month", "year", "fires", "history", "region_share", "cell_area", "geometry", "bounds",
}  # fmt: skip


def check_layer_names(names: list[str]) -> None:
    """Raise InputError if a name is not a valid file name, or if its columns would collide with others."""
    if not names:
        raise InputError("There are no layers. Add at least one, such as land cover or a climate variable.")
    lowercase_names = [name.lower() for name in names]
    for name, lowercase_name in zip(names, lowercase_names, strict=True):
        if not re.fullmatch(r"[^\W\d]\w{0,63}", name):
            raise InputError(f"The layer name {name!r} must be letters, digits and _, starting with a letter.")
        # The columns of a class layer are named LAYER_CODE.
        stem = re.sub(r"_\d+$", "", lowercase_name)
        matches_class_column = stem != lowercase_name and stem in lowercase_names
        if lowercase_name in RESERVED_NAMES or lowercase_names.count(lowercase_name) > 1 or matches_class_column:
            raise InputError(f"The layer name {name!r} collides with a table column. Choose another name.")


def check_layer_columns(layers: Mapping[str, Layer]) -> None:
    """Raise InputError if a band of one layer would have the same table column as another layer."""
    names_by_lowercase = {name.lower(): name for name in layers}
    terrain_names = [name for name, layer in layers.items() if layer.kind == "terrain"]
    for name in terrain_names:
        for band in TERRAIN_BANDS:
            if other_name := names_by_lowercase.get(f"{name}_{band}".lower()):
                raise InputError(
                    f"The layer {other_name!r} and the {band} band of the terrain layer {name!r} would both have the "
                    f"table column '{other_name}_L0'. Rename one of the two layers."
                )
