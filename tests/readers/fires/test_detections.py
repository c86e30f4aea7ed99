"""Clustering of satellite detections into fires."""

import pandas as pd
import pytest
from fire_cases import make_table

from wildfire_gis import read_fires
from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.load import load_fires


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"FRP": 3.5}, {}, 1),
        ({"Satellite": "GOES-EAST"}, {}, 1),
        ({"FRP": 3.5}, {"detections": False}, 3),
        ({"FRP": 3.5, "acres": 10}, {}, 3),
        ({}, {"detections": True}, 1),
    ],
)
def test_detections_of_unknown_schema_are_clustered(columns, options, expected):
    assert len(read_fires(make_table(3, lon=[-120, -120.004, -120.008], **columns), **options)) == expected


def make_viirs(longitude, day="2020-09-26", **columns):
    defaults = {"latitude": 38.0, "longitude": longitude, "acq_date": day, "acq_time": 2048, "confidence": "n"}
    return pd.DataFrame({**defaults, "bright_ti4": 320.0, "type": 0, **columns})


@pytest.mark.parametrize(("nominal", "low"), [("n", "l"), ("nominal", "low"), (30, 29)])
def test_adjacent_detections_form_one_fire(nominal, low):
    rows = make_viirs([-120, -120.004, -120.008, -118, -116], type=[0, 0, 0, 2, 0], confidence=[nominal] * 4 + [low])
    fires = load_fires(rows)
    assert len(fires.table) == 1
    assert fires.ledger.filtered == {
        "a hot spot that is not a vegetation fire": 1,
        "a detection of low confidence": 1,
        "a further detection of a fire already counted": 2,
    }
    with pytest.raises(InputError, match="satellite detections, which have no sizes"):
        load_fires(rows, min_size="1 ha")


def test_merging_fires_count_separately_in_any_order():
    starts = make_viirs([-120.0, -120.05])
    later = make_viirs([-120.0], "2020-10-20")
    merged = make_viirs([-120.015, -120.03, -120.04], "2020-09-28")
    for source in ([starts, merged, later], pd.concat([later, merged, starts])[::-1]):
        fires = load_fires(source).table.sort_values(["date", "x"])
        assert fires[["month", "x"]].to_numpy().tolist() == [[9, -120.05], [9, -120.0], [10, -120.0]]


def test_detections_cross_antimeridian_and_use_local_month():
    assert len(load_fires(make_viirs([179.999, -179.999])).table) == 1
    fires = load_fires(make_viirs([-120.0, 150.0], ["2020-09-01", "2020-08-31"], acq_time=[612, 1530]))
    assert fires.table.month.tolist() == [8, 9]


@pytest.mark.parametrize("pattern", ["MODIS*", "SUOMI*"])
def test_real_detections_are_filtered_and_clustered(real_data, pattern):
    [path] = (real_data / "fires").glob(pattern)
    confidence = pd.read_csv(path).confidence
    low = confidence == "low" if pattern == "SUOMI*" else confidence < 30
    ledger = load_fires(path).ledger
    assert ledger.filtered["a detection of low confidence"] == low.sum()
    assert 0 < ledger.kept < len(confidence) / 2
