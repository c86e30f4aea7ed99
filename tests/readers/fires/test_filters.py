"""Filters by size, cause and column value, deduplication, and the ledger."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from fire_cases import make_colocated_table, make_table
from synthetic import draw_fires, run_cli_json

from wildfire_gis import read_fires
from wildfire_gis.errors import DataWarning, InputError
from wildfire_gis.readers.fires.load import describe_fires, load_fires


def test_copies_in_another_file_count_once():
    table = pd.concat([make_table(acres=5.0)] * 2, ignore_index=True)
    fires = load_fires([table, table[2:7], make_table(acres=6.0)])
    assert (len(fires.table), fires.ledger.filtered) == (12, {"a copy of a record in another file": 5})


def test_zero_positions_error_names_key_that_accepts_loss(tmp_path):
    table = make_table(6000, date="2005-02-02")
    table.loc[5400:, ["lon", "lat"]] = 0
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=r"600 have no valid position.* fires\.max_invalid = 0\.11") as error:
        read_fires(tmp_path / "a.csv")
    assert describe_fires(tmp_path / "a.csv")["problems"] == [str(error.value)]
    assert len(read_fires(tmp_path / "a.csv", max_invalid=0.11)) == 5400
    assert describe_fires(tmp_path / "a.csv", max_invalid=0.11)["invalid"] == {"no valid position": 600}


def test_misspelled_where_value_is_refused():
    table = make_table(2, owner=["Federal", "Private"])
    with pytest.raises(InputError, match=r"Did you mean 'private'"):
        load_fires(table, where={"owner": ["Federal", "Privat"]})
    with pytest.warns(DataWarning, match="no owner = tribal"):
        assert len(load_fires(table, where={"owner": ["Federal", "Tribal"]}).table) == 1


def test_min_size_is_inclusive_in_any_unit():
    fires = load_fires(make_colocated_table(acres=[10, 9.99, None, 500]), min_size="10 acres")
    assert fires.ledger.filtered == {"no size": 1, "smaller than 10 acres": 1}
    assert len(load_fires(make_colocated_table(area_km2=[0.04, 0.039, 1, 2]), min_size="4 ha").table) == 3


def test_size_unit_is_required_only_by_min_size():
    with pytest.warns(DataWarning, match="'size' has no unit"):
        assert load_fires(make_colocated_table(size=100)).table.hectares.isna().all()
    with pytest.raises(InputError, match=r"'size' has no unit\. Set fires\.size_unit"):
        load_fires(make_colocated_table(size=100), min_size="1 ha")
    assert round(load_fires(make_colocated_table(size=100), size_unit="acres").table.hectares[0], 2) == 40.47
    with pytest.raises(InputError, match="column 'size_ha'"):
        load_fires(make_colocated_table(size_ha=100), size_unit="acres")


def test_many_unknown_causes_require_option():
    fires = make_colocated_table(cause=["Lightning", "Debris Burning", "Undetermined", "Gremlins"])
    with pytest.raises(InputError, match=r"50% .* fires\.unknown_cause"):
        read_fires(fires, cause="human")
    assert load_fires(fires, cause="human", unknown_cause="exclude").table.cause.tolist() == ["human"]
    assert len(load_fires(fires, cause="natural", unknown_cause="include").table) == 3
    mostly_known = load_fires(make_colocated_table(20, cause=["Arson"] * 19 + [None]), cause="human")
    assert mostly_known.ledger.filtered == {"no known cause": 1}


def test_where_ignores_case_whitespace_and_number_format(tmp_path):
    make_colocated_table(STATE=["CA", " ca", "US-CA", "NV"], FIPS=["071", "71", "025", "071"]).to_csv(
        tmp_path / "f.csv"
    )
    assert len(load_fires(tmp_path / "f.csv", where={"state": "Ca"}).table) == 3
    assert len(load_fires(tmp_path / "f.csv", where={"state": ["CA"], "fips": [71]}).table) == 2
    with pytest.raises(InputError, match=r"no column 'stat', which fires\.where names\. Did you mean 'STATE'"):
        load_fires(tmp_path / "f.csv", where={"stat": "CA"})


def test_span_covers_valid_records_before_filters():
    records = make_colocated_table(5, lat=[None, 38, 38, 38, 38], acres=[9, 1, 9, 9, 9], state=list("AAAAB"))
    fires = load_fires(records, min_size="5 acres", where={"state": "A"})
    assert (fires.span, len(fires.table)) == ((date(2005, 1, 2), date(2005, 1, 5)), 2)
    assert (fires.ledger.read, fires.ledger.kept, fires.ledger.invalid) == (5, 2, {"no valid position": 1})


def test_invalid_limit_ignores_filtered_records():
    fires = make_colocated_table(100, state=["A"] * 80 + ["B"] * 20, lat=[38.5] * 80 + [None] * 20)
    with pytest.raises(InputError, match=r"of 100 records, 20 have no valid position.* record 81"):
        load_fires(fires)
    assert load_fires(fires, where={"state": "A"}).ledger.invalid == {}


def test_duplicates_require_same_id():
    same_day = {"date": "2005-02-02", "acres": [1, 2, 3, 4]}
    assert len(load_fires(make_colocated_table(**same_day)).table) == 4
    assert len(load_fires(make_colocated_table(**same_day, fire_id=[None, None, 0, 0])).table) == 4
    kept = load_fires(make_colocated_table(**same_day, fire_id=list("aabb"), lon=[-120.5, -120.51, -120.5, -110]))
    assert (kept.table.hectares / 0.40468564224).round().tolist() == [2, 3, 4]
    assert len(load_fires(make_colocated_table(2, fire_id="a", date=["2009-02-19", "2012-03-04"])).table) == 2
    assert len(load_fires(make_colocated_table(2, fire_id=300346000, lon=[-120.5, -120.51])).table) == 2


def test_result_text_has_no_formula_or_markup():
    text = ["=1+1", "@SUM(A1)", "-+2", "<b>CA</b>"]
    fires = load_fires(make_colocated_table(state=text, cause=text)).table
    assert not fires.select_dtypes("category").stack().astype(str).str.contains(r"^[-=+@]|[<>]").any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 10}, "needs a number and a unit"),
        ({"cause": "humans"}, "Did you mean 'human'"),
        ({"cause": "human"}, "no known column of causes"),
        ({"columns": {"dat": "date"}}, "Did you mean 'date'"),
        ({"columns": {"date": "when"}}, "no column 'when'"),
        ({"where": "STATE = 'CA'"}, "must be a table"),
        ({"where": {"lat": 1}}, "no fires left"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_fires(make_colocated_table(), **options)


@pytest.mark.slow
def test_project_file_options_reach_reader(project):
    changes = ["--set", "fires.min_size=10 acres", "--set", "fires.size_unit=ha"]
    run_cli_json("align", project, *changes)
    kept = pd.read_parquet(project.parent / "out" / "aligned" / "fires.parquet")
    assert len(kept) == np.sum(draw_fires().FIRE_SIZE >= 4.0468564)
