"""The spatial-block and later-years splits of `evaluate`, as scikit-learn splitters over the lag table."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.observations import FireObservations, is_period_observed
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.loading import open_stack
from wildfire_gis.validation import splits
from wildfire_gis.validation.splits import BLOCK_FOLD_COUNT, Split, UnsupportedDesignError


class LagTableSplitter(BaseCrossValidator):  # type: ignore[misc]
    """Select the rows of a lag table that belong to each side of precomputed splits."""

    key_columns: ClassVar[tuple[str, ...]]
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, stack: Stack | PathLike, create_splits: Callable[[FireObservations], list[Split]]) -> None:
        self.stack = stack
        try:
            self._splits = create_splits(FireObservations.from_stack(open_stack(stack)))
        except UnsupportedDesignError as error:
            raise InputError(f"{type(self).__name__} cannot split this stack. {error}") from error

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        """Return the number of splits. The arguments are ignored."""
        return len(self._splits)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:  # noqa: N803
        """Yield the positions of the training rows and of the test rows of each split.

        Parameters
        ----------
        X : DataFrame or array-like
            The predictors of any rows of the lag table, in any order.
        y : array-like, optional
            Ignored.
        groups : DataFrame, optional
            The same rows of the lag table. It is needed unless `X` has `key_columns` as columns or index levels.

        Yields
        ------
        train, test : ndarray

        Raises
        ------
        InputError
            If a key column is missing, `X` has columns derived from the fires, or one side has no rows.
        """
        _check_no_outcome_columns(X)
        if groups is not None and len(groups) != np.shape(X)[0]:
            raise InputError(f"groups has {len(groups):,} rows and X has {np.shape(X)[0]:,}. Give the same rows.")
        keys = {name: self._read_key(X if groups is None else groups, name) for name in self.key_columns}
        for number, split in enumerate(self._splits, start=1):
            train, test = (np.flatnonzero(_select_rows(observations, keys)) for observations in split)
            if not (len(train) and len(test)):
                raise InputError(
                    f"Split {number} has {len(train):,} training rows and {len(test):,} test rows. Give rows from all "
                    "parts of the region and all years, or create the splitter from a stack of just these rows."
                )
            yield train, test

    def _read_key(self, table: Any, name: str) -> Array:
        if isinstance(table, pd.DataFrame):
            if name in table.columns:
                return table[name].to_numpy(np.int64)
            if name in table.index.names:
                return table.index.get_level_values(name).to_numpy(np.int64)
        call = "lag_table(stack, by_year=True)" if "year" in self.key_columns else "lag_table(stack)"
        raise InputError(
            f"{type(self).__name__} needs the column {name!r} of {call}. Keep {list(self.key_columns)} in the "
            "columns or the index of X, or pass the table as groups=."
        )


class SpatialBlockSplit(LagTableSplitter):
    """Hold out square blocks of cells, as the design ``"spatial_blocks"`` of `evaluate` does.

    Parameters
    ----------
    stack : Stack or path-like
        The stack of the lag table, or its directory.
    n_splits : int, default 4
        The number of folds. Each row is tested once, and the folds have similar numbers of fires.
    buffer : int, default 5
        The width, in cells, of the margin around test blocks that is excluded from training. Use the table's `lag`.
        It is at least 1, and at most a sixth of a block's side, rounded up.
    seed : int, default 0
        Orders the blocks that have equal numbers of fires.

    Raises
    ------
    InputError
        If the stack has too few fires for `n_splits` folds.
    """

    key_columns = ("row", "col")

    def __init__(
        self, stack: Stack | PathLike, n_splits: int = BLOCK_FOLD_COUNT, *, buffer: int = 5, seed: int = 0
    ) -> None:
        _check_integer("n_splits", n_splits, minimum=2)
        _check_integer("buffer", buffer, minimum=0)
        _check_integer("seed", seed, minimum=0)
        super().__init__(stack, partial(splits.split_spatial_blocks, folds=n_splits, buffer=buffer, seed=seed))
        self.n_splits = n_splits
        self.buffer = buffer
        self.seed = seed


class FutureYearsSplit(LagTableSplitter):
    """Hold out the last fifth of the years, as the design ``"future_years"`` of `evaluate` does.

    It splits ``lag_table(stack, by_year=True)``. Every training year precedes the test years.

    Parameters
    ----------
    stack : Stack or path-like
        The stack of the lag table, or its directory.
    n_splits : int, default 1
        The number of folds. Each further fold tests the years just before those of the previous one.

    Raises
    ------
    InputError
        If the stack has too few years or fires for `n_splits` folds.
    """

    key_columns = ("row", "col", "year", "month")

    def __init__(self, stack: Stack | PathLike, n_splits: int = 1) -> None:
        _check_integer("n_splits", n_splits, minimum=1)
        super().__init__(stack, partial(splits.split_future_years, folds=n_splits))
        if len(self._splits) < n_splits:
            raise InputError(f"n_splits is {n_splits}, but the years of this stack allow at most {len(self._splits)}.")
        self.n_splits = n_splits


def _check_integer(name: str, value: int, *, minimum: int) -> None:
    if not isinstance(value, Integral) or value < minimum:
        raise InputError(f"{name} is {value!r}, but it must be a whole number of {minimum} or more.")


def _check_no_outcome_columns(table: Any) -> None:
    if not isinstance(table, pd.DataFrame):
        return
    if names := [name for name in table.attrs.get("from_outcome", ()) if name in table.columns]:
        raise InputError(
            f"X has the columns {names}, which count the fires of neighbouring cells, including held-out ones. "
            'Remove them with X.drop(columns=X.attrs["from_outcome"], errors="ignore").'
        )


def _select_rows(observations: FireObservations, keys: dict[str, Array]) -> Array:
    """Return a mask of the rows, given by their `keys`, that `observations` cover."""
    try:
        cells = np.ravel_multi_index((keys["row"], keys["col"]), observations.grid.shape)
    except ValueError as error:
        raise InputError(
            f"The table has cells outside {observations.grid!r}. Create the splitter from the table's stack."
        ) from error
    period_bitmask = observations.period_bitmask.ravel()[cells]
    if "year" not in keys:
        return period_bitmask > 0
    is_year_observed = observations.exposure.get_fractions(cells, keys["year"], keys["month"]) > 0
    return is_year_observed & is_period_observed(period_bitmask, np.maximum(keys["month"] - 1, 0))
