from contextlib import contextmanager
from functools import partial

import pytest

from wildfire_gis.errors import DataWarning, InputError, lookup_option, warn_about_data


def test_warn_about_data_is_attributed_to_caller():
    with pytest.warns(DataWarning, match="3 rows") as caught:
        warn_about_data("3 rows have no date.")
    assert caught[0].filename == __file__


def test_warn_about_data_skips_contextlib_frames():
    # Built from C callables, so that contextlib is the only Python frame between this test and the warning.
    context_manager = contextmanager(partial(map, warn_about_data))
    with pytest.warns(DataWarning) as caught, context_manager(["3 rows have no date."]):
        pass
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("name", "message"), [("MEEN", r"Did you mean 'mean'\?"), ("x", r"Choose from: mean, sum\.")])
def test_lookup_option_suggests_valid_names(name, message):
    with pytest.raises(InputError, match=f"Unknown method '{name}'. {message}"):
        lookup_option("method", name, {"mean": 1, "sum": 2})
