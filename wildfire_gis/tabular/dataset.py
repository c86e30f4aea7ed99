"""A table as a ValidationDataset: random folds, stratified by class, that keep each group in one fold."""

from dataclasses import dataclass, replace

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.settings import Settings
from wildfire_gis.tabular.model import Encoding, TableModel
from wildfire_gis.tabular.table import Table
from wildfire_gis.validation.cross_validation import FoldResult
from wildfire_gis.validation.importance import MAX_IMPORTANCE_ROWS, compute_permutation_importance
from wildfire_gis.validation.metrics import Predictions

DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class TableDataset:
    table: Table
    seed: int
    indices: Array  # of the rows in use; folds share `table` instead of copying it

    @property
    def task(self) -> Task:
        return self.table.response.task

    def split_folds(self, count: int | None = None, *, for_selection: bool = False) -> list[TableFold]:
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        count = count or DEFAULT_FOLD_COUNT
        y = self.table.y[self.indices]
        groups = self.table.group[self.indices]
        group_count = len(np.unique(groups))
        is_grouped = group_count < len(y)
        _check_enough_for_folds(count, group_count, "rows or groups")
        if self.task == "classes":
            _check_enough_for_folds(count, int(min(y.sum(), (1 - y).sum())), "rows of the rarer class")
            splitter_class = StratifiedGroupKFold if is_grouped else StratifiedKFold
        else:
            splitter_class = GroupKFold if is_grouped else KFold
        splitter = splitter_class(count, shuffle=True, random_state=self.seed)
        design = "groups" if is_grouped else "random_rows"
        return [
            TableFold(replace(self, indices=self.indices[train]), self.indices[test], design)
            for train, test in splitter.split(y, y, groups if is_grouped else None)
        ]

    def group_features(self, settings: Settings) -> dict[str, list[str]]:
        features = Encoding.fit(self.table.frame, settings.columns).inputs
        return {name: [feature.name for feature in features if feature.column == name] for name in self.table.frame}

    def sample_rows(self, settings: Settings, max_rows: int, *, drop_reference_levels: bool) -> Rows:
        table = self.table[self.indices]
        encoding = Encoding.fit(table.frame, settings.columns)
        if drop_reference_levels:
            # A column of which only some levels are selected has the others as its reference.
            references = [
                (name, levels[0])
                for name, levels in encoding.levels.items()
                if settings.columns is None or name in settings.columns
            ]
            features = [feature for feature in encoding.inputs if (feature.column, feature.level) not in references]
            encoding = replace(encoding, inputs=tuple(features))
        return table.sample_rows(encoding, max_rows, self.seed, np.float64)

    def fit(self, settings: Settings) -> TableModel:
        return self.table[self.indices].fit(settings)


def _check_enough_for_folds(fold_count: int, available_count: int, unit: str) -> None:
    if available_count < fold_count:
        raise InputError(
            f"{fold_count} folds need {fold_count} {unit}, and there are {available_count}. Use fewer folds."
        )


@dataclass(frozen=True)
class TableFold:
    train: TableDataset
    test_indices: Array
    design: str

    def fit_predict(self, settings: Settings, *, with_importance: bool = False) -> FoldResult:
        fitted = self.train.fit(settings)
        test = self.train.table[self.test_indices]
        predictions = self._build_predictions(fitted.model.predict(fitted.encoding.build_matrix(test.frame)))
        if not (with_importance and np.ptp(test.y)):
            return FoldResult(predictions)
        rows = test.sample_rows(fitted.encoding, MAX_IMPORTANCE_ROWS // DEFAULT_FOLD_COUNT, settings.seed)
        columns = [feature.column for feature in fitted.encoding.inputs]
        importance = compute_permutation_importance(fitted.model.predict, rows, columns, self.train.task, settings.seed)
        return FoldResult(predictions, importance)

    def predict_baselines(self, settings: Settings) -> dict[str, Predictions]:
        train_mean = self.train.table.y[self.train.indices].mean()
        return {"constant": self._build_predictions(np.full(len(self.test_indices), train_mean))}

    def _build_predictions(self, predicted: Array) -> Predictions:
        table = self.train.table
        predictions = Predictions.from_arrays(table.y[self.test_indices], predicted, np.ones(len(predicted)))
        return replace(predictions, block=table.group[self.test_indices])
