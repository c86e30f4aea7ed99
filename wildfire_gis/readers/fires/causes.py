"""Classification of fire causes as human, natural or unknown."""

from collections.abc import Iterable, Mapping

import pandas as pd

from wildfire_gis.readers.values import map_distinct_values, normalize_text

CAUSES = pd.CategoricalDtype(["human", "natural", "unknown"])
# The first matching pattern applies. Text that matches none is unknown: "not lightning" does not mean human.
_CAUSE_PATTERNS = (
    (
        "unknown",
        r"(?:lightning|natural)(?: or | ?/ ?)(?:human|person)|(?:human|person)(?: or | ?/ ?)(?:lightning|natural)",
    ),
    ("human", r"^(?:human|person)\b"),  # also "Human - undetermined"
    ("natural", r"^natural(?:ly)?(?:$| ?[-:(/,]| ignition| cause)"),
    ("unknown", r"\b(?:non|not|no|other than|except|excluding)[ _-]*(?:\w+ )?(?:lightning|natur|human|person|man)"),
    ("unknown", r"unknown|undetermined|unidentified|missing|not (?:specified|identified)"),
    ("natural", r"^(?:l|n|nature)$|lightning|natural cause|volcan"),
    (
        "human",
        r"^h$|^h-|human|person|man.?made|anthrop|arson|incendiar|deliberate|intentional|accident|negligen|camp|recreat"
        r"|debris|burning|equipment|vehicle|smoking|cigarette|rail|child|minor|playing|firework|firearm|power|utilit"
        r"|structure|aircraft|training|escaped|miscellaneous|^other causes$",
    ),
)


def read_causes(column: pd.Series, codes: Mapping[str, Iterable[int]]) -> pd.Series:
    """Classify each value by the numeric `codes` of its schema, or else by its text.

    >>> read_causes(pd.Series(["Lightning", "Arson", "Missing/Undefined", 1]), {"natural": [1]}).tolist()
    ['natural', 'human', 'unknown', 'natural']
    """

    def classify_causes(values: pd.Series) -> pd.Series:
        text = normalize_text(values).str.lower()
        causes = text.map({str(code): cause for cause in codes for code in codes[cause]}).astype(object)
        for cause, pattern in _CAUSE_PATTERNS:
            causes = causes.mask(causes.isna() & text.str.contains(pattern), cause)
        return causes.astype(CAUSES).fillna("unknown")

    return map_distinct_values(column, classify_causes)
