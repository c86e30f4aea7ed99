"""The metadata that a frame from `read_fires` keeps."""

from datetime import date

import numpy as np
from fire_cases import align_in_bounds, make_table
from synthetic import draw_fires

from wildfire_gis import read_fires
from wildfire_gis.readers.fires.load import load_fires


def test_unfiltered_records_and_filters_survive_read_fires():
    table = make_table(6, acres=[1, 1, 20, 20, None, 20], owner=list("AAABAA"), state=list("CCCCCN"))
    options = {"min_size": "10 acres", "where": {"owner": "A", "state": "C"}}
    for fires in (load_fires(table, **options), load_fires(read_fires(table, **options))):
        assert (len(fires.table), sorted(fires.unfiltered.date.dt.day)) == (1, [2, 3, 4, 5])
        assert fires.filters == "at least 10 acres, owner = A, state = C"
    selected = load_fires(read_fires(table)[:2])
    assert (len(selected.unfiltered), selected.filters) == (2, "selected rows")


def test_frame_filtered_by_size_keeps_span_and_ledger():
    fires = read_fires(draw_fires(), min_size="1 acre")
    all_fires = load_fires(fires)
    large = load_fires(fires[fires.hectares > 100])
    assert large.span == all_fires.span == load_fires(draw_fires()).span
    assert (large.ledger.read, large.ledger.kept) == (len(draw_fires()), np.sum(fires.hectares > 100))
    assert list(large.ledger.filtered) == ["smaller than 1 acre", "removed from the table after it was read"]


def test_frame_filtered_by_date_has_shorter_span():
    fires = read_fires(draw_fires())
    years = fires[fires.year.between(2004, 2006)]
    for part in (years, years[years.hectares > 100]):
        assert load_fires(part).span == (date(2004, 1, 1), date(2006, 12, 31))
    late = fires[fires.date >= "2009-07-15"]
    assert load_fires(late).span[0] == late.date.min().date()


def test_align_records_file_name_of_frame(tmp_path):
    make_table().to_csv(tmp_path / "district.csv", index=False)
    frame = read_fires(tmp_path / "district.csv")
    for fires in (frame, frame[:2]):
        stack = align_in_bounds(fires, (-122, 38, -119, 39), tmp_path)
        assert stack.fire_source["files"] == ["district.csv"]


def test_frame_with_added_rows_loses_file_name(tmp_path):
    make_table().to_csv(tmp_path / "district.csv", index=False)
    frame = read_fires(tmp_path / "district.csv")
    assert load_fires(frame.iloc[[0, 1, 2, 3, 3]]).label == "The table of fires"
