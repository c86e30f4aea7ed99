"""Classification of fire causes."""

import pytest
from fire_cases import make_table

from wildfire_gis.readers.fires.load import load_fires


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "unknown") for text in ("Non-lightning", "Not lightning", "non-human", "Other than lightning")),
        *((text, "unknown") for text in ("Lightning or human", "Natural gas leak", "Not natural")),
        *((text, "human") for text in ("Human - undetermined", "Human (non-lightning)", "Escaped prescribed burn")),
        *((text, "natural") for text in ("Natural - unknown", "Dry lightning", "Natural (lightning)")),
    ],
)
def test_cause_text_is_classified(text, expected):
    assert load_fires(make_table(1, cause=text)).table.cause.tolist() == [expected]


def test_cause_classification_precedes_detailed_cause():
    table = make_table(2, CAUSE=["undetermined", "Lightning"], CAUSE_CLASSIFICATION=["Human", None])
    assert load_fires(table).table.cause.tolist() == ["human", "natural"]
