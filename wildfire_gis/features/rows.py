"""The training and test data of a model, from either a map or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from wildfire_gis.arrays import Array
from wildfire_gis.features.spec import FeatureSpec


@dataclass(frozen=True)
class Rows:
    """A feature matrix with each row's outcome, weight and group."""

    columns: tuple[str, ...]
    values: Array  # [row, column], float32
    y: Array
    weight: Array  # the inverse of each row's sampling probability
    group: Array  # rows of one group are not independent, so they are held out together
    specs: Mapping[str, FeatureSpec] = field(default_factory=dict)  # by column name; empty for a plain table

    @property
    def features(self) -> list[FeatureSpec]:
        """The FeatureSpec of each column, in order."""
        return [self.specs.get(name) or FeatureSpec.from_name(name) for name in self.columns]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> Rows:
        return replace(self, values=self.values[rows], y=self.y[rows], weight=self.weight[rows], group=self.group[rows])

    def select_columns(self, columns: Sequence[str]) -> Rows:
        """Return the same rows with only `columns`, in that order."""
        if tuple(columns) == self.columns:
            return self
        values = self.values[:, [self.columns.index(name) for name in columns]]
        return replace(self, columns=tuple(columns), values=values)
