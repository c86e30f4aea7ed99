"""Detection of reporting changes in annual fire counts."""

import pandas as pd
import pytest

from wildfire_gis.writers.report.count_anomalies import find_count_anomalies


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([100, 180, 90, 150, 70, 160, 110, 200], []),
        ([100, 120, 90, 110, 300, 340, 280, 310], [(2005, 105, 305, True)]),
        ([100, 120, 0, 110, 130], [(2003, 110, 0, False)]),
        ([1, 0, 2, 1, 9, 8, 7, 9], []),
    ],
)
def test_find_count_anomalies_detects_shifts_and_outliers(counts, expected):
    assert find_count_anomalies(pd.Series(counts, index=range(2001, 2001 + len(counts)))) == expected
