"""The attributes that mark values as missing, whether in a NetCDF variable or in a GeoTIFF's tags."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from wildfire_gis.arrays import Array

UNBOUNDED = (-math.inf, math.inf)


def parse_numbers(value: Any) -> Array:
    """Return the numbers in an attribute, which may be text. Integers stay integers.

    >>> parse_numbers("{0, 100}").tolist(), parse_numbers("none").tolist(), parse_numbers(-9.5).tolist()
    ([0, 100], [], [-9.5])
    """
    if not isinstance(value, str):
        return np.ravel([] if value is None else value)
    tokens = re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", value)
    return np.array([int(token) if re.fullmatch(r"[-+]?\d{1,18}", token) else float(token) for token in tokens])


def parse_fill_values(attrs: Mapping[str, Any], dtype: np.dtype) -> Array:
    """Return every `_FillValue` and `missing_value` that `dtype` can hold, in that type."""
    numbers = [number for key in ("_FillValue", "missing_value") for number in parse_numbers(attrs.get(key)).tolist()]
    if dtype.kind in "iu":
        # With _Unsigned, a fill value may be written with either sign.
        bits = 8 * dtype.itemsize
        low = -(2 ** (bits - 1)) if "_Unsigned" in attrs else np.iinfo(dtype).min
        high = 2**bits - 1 if "_Unsigned" in attrs else np.iinfo(dtype).max
        integers = [int(number) for number in numbers if number % 1 == 0 and low <= number <= high]
        return np.array([number % 2**bits for number in integers], f"u{dtype.itemsize}").astype(dtype)
    with np.errstate(over="ignore"):
        return np.array(numbers).astype(dtype)


def parse_valid_range(attrs: Mapping[str, Any], dtype: np.dtype, scale: float, offset: float) -> tuple[float, float]:
    """Return `valid_range`, or `valid_min` and `valid_max`, in stored numbers of type `dtype`.

    >>> parse_valid_range({"valid_range": "0, -2"}, np.dtype("uint8"), 1, 0)
    (0, 254)
    """
    valid_range = parse_numbers(attrs.get("valid_range"))
    limits = [valid_range[:1], valid_range[1:]]
    if len(valid_range) != 2:
        limits = [parse_numbers(attrs.get(key))[:1] for key in ("valid_min", "valid_max")]
    low, high = (limit.item() if len(limit) else default for limit, default in zip(limits, UNBOUNDED, strict=True))
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            low, high = np.array([low, high]).astype(dtype).tolist()
    elif scale and any(len(limit) and limit.dtype.kind == "f" for limit in limits):
        # A floating-point range on packed integers is in physical values.
        low, high = sorted((limit - offset) / scale for limit in (low, high))
    elif dtype.kind == "u" and high < 0:
        high += 2 ** (8 * dtype.itemsize)
    return (low, high) if low < high else UNBOUNDED
