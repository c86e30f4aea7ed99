"""The reader of reclassification tables, which have the columns `from`, `to` and, optionally, `label`."""

import math
from dataclasses import dataclass
from pathlib import Path

from wildfire_gis.errors import InputError

DEFAULT_KEY = "*"
NODATA_WORDS = {"nodata", "no data"}


@dataclass(frozen=True)
class ReclassificationTable:
    """The new value of each source value. NaN stands for nodata."""

    path: Path
    new_values: dict[float, float]
    default: float | None  # for source values without a row; None if they are an error
    labels: dict[float, str]  # by new value


def read_reclassification_table(path: Path) -> ReclassificationTable:
    """Read and validate the table at `path`. Other columns are ignored."""
    new_values: dict[float | str, float] = {}
    labels: dict[float, str] = {}
    for key, new_value, label in _read_rows(path):
        previous_value = new_values.setdefault(key, new_value)
        if str(previous_value) != str(new_value):  # as text, so that NaN equals NaN
            raise InputError(
                f"{path} maps {_format_value(key)} to both {_format_value(previous_value)} and "
                f"{_format_value(new_value)}. Keep one row for each `from`."
            )
        if label and not math.isnan(new_value) and labels.setdefault(new_value, label).lower() != label.lower():
            raise InputError(
                f"{path} labels the new value {new_value:g} both {labels[new_value]!r} and {label!r}. "
                "A `label` names the class in `to`, so give each class one label."
            )
    if all(map(math.isnan, new_values.values())):
        raise InputError(f"{path} maps no value to a number. Add rows such as 41,1,Forest below its header.")
    default = new_values.pop(DEFAULT_KEY, None)
    return ReclassificationTable(path, {float(key): value for key, value in new_values.items()}, default, labels)


def _read_rows(path: Path) -> list[tuple[float | str, float, str]]:
    """Return the `from`, `to` and `label` of each row."""
    from wildfire_gis.readers.tables import open_table, read_columns
    from wildfire_gis.readers.values import normalize_text, parse_numbers

    table = open_table(path)
    names = {name.strip().lower(): name for name in table.names}
    if not {"from", "to"} <= names.keys():
        raise InputError(
            f"{path} has the columns {', '.join(table.names[:10])}, but a reclassification table needs `from` and "
            "`to`. Make its first line: from,to,label"
        )
    columns = {key: names[key] for key in ("from", "to", "label") if key in names}
    frame = read_columns(table, list(columns.values()), text_columns=list(columns.values()))
    texts = {key: normalize_text(frame[name]).tolist() for key, name in columns.items()}
    numbers = {key: parse_numbers(frame[columns[key]], path, decimal=table.decimal).tolist() for key in ("from", "to")}
    rows: list[tuple[float | str, float, str]] = []
    for index, (from_text, to_text) in enumerate(zip(texts["from"], texts["to"], strict=True)):
        if from_text != DEFAULT_KEY and not math.isfinite(numbers["from"][index]):
            raise InputError(
                f"{path} has {from_text!r} in `from`, but each row needs one number, or {DEFAULT_KEY} for all values "
                "without a row."
            )
        is_nodata = to_text.lower() in NODATA_WORDS
        if not (is_nodata or math.isfinite(numbers["to"][index])):
            raise InputError(
                f"{path} maps {from_text} to {to_text!r}, but `to` must be a number or the word nodata. "
                "The name of a class goes in `label`."
            )
        key = DEFAULT_KEY if from_text == DEFAULT_KEY else float(numbers["from"][index])
        label = texts["label"][index] if "label" in texts else ""
        rows.append((key, math.nan if is_nodata else float(numbers["to"][index]), label))
    return rows


def _format_value(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return "nodata" if math.isnan(value) else f"{value:.10g}"
