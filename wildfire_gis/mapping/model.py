"""MapModel: a fitted model, with everything that converts its output to maps."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.display import render_html
from wildfire_gis.errors import InputError
from wildfire_gis.features.builder import FeatureBuilder
from wildfire_gis.features.config import FeatureConfig
from wildfire_gis.features.observations import CellPeriodSamples, FireObservations
from wildfire_gis.features.targets import TARGETS, Target
from wildfire_gis.files import PathLike
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.grid import Grid
from wildfire_gis.mapping.applicability import Applicability
from wildfire_gis.mapping.counts import CountModel
from wildfire_gis.models.archive import save_archive, stored
from wildfire_gis.models.calibration import compute_log_odds
from wildfire_gis.models.model import Model
from wildfire_gis.outlook.model import OutlookModel
from wildfire_gis.output_layout import STACK_FILE

AREA_QUANTILES = (0, 0.125, 0.375, 0.625, 0.875, 1)  # the extremes, and the centres of four equal parts

stored("recipe")(FeatureConfig)


@stored("origin")
@dataclass(frozen=True)
class TrainingProvenance:
    """A description of the training stack, with enough detail to distinguish it from any other."""

    grid: Mapping[str, Any] = field(metadata={"key": "grid"})
    first: str = field(metadata={"key": "first"})  # the first observed date
    last: str = field(metadata={"key": "last"})  # the last observed date
    fires: int = field(metadata={"key": "fires"})
    digest: str = field(metadata={"key": "digest"})  # of the modelled cells and the fires' cells and dates
    layers: Mapping[str, str] = field(metadata={"key": "layers"})  # each layer's digest, by name
    # The fire file and filters. None in a model of format 1.
    fire_source: Mapping[str, Any] | None = field(default=None, metadata={"key": "fire_source"})
    # The modelled cells' areas in km² at AREA_QUANTILES. None in a model of format 1.
    cell_areas: tuple[float, ...] | None = field(default=None, metadata={"key": "cell_areas"})

    @classmethod
    def from_stack(cls, stack: Stack) -> Self:
        """Describe `stack`, which must have fires."""
        observations = FireObservations.from_stack(stack)
        first, last = stack.span
        digest = hashlib.sha256(np.packbits(stack.region > 0).tobytes())
        digest.update(observations.compute_keys(observations.fires).tobytes())
        if stack.gaps:  # a gap without fires changes the exposure but not the keys
            digest.update(observations.exposure.fractions.tobytes())
            digest.update(b"" if observations.exposure.zones is None else observations.exposure.zones.tobytes())
        return cls(
            grid=_encode_grid(stack.grid),
            first=str(first),
            last=str(last),
            fires=len(observations.fires),
            digest=digest.hexdigest(),
            layers=dict(stack.layer_digests),
            fire_source=stack.fire_source,
            cell_areas=_compute_area_quantiles(stack.grid, stack.region > 0),
        )

    def build_grid(self) -> Grid:
        """Reconstruct the training grid."""
        return Grid(
            crs=parse_crs(self.grid["crs"]),
            west=self.grid["west"],
            north=self.grid["north"],
            cell_width=self.grid["cell_width"],
            cell_height=self.grid["cell_height"],
            height=self.grid["height"],
            width=self.grid["width"],
        )

    def get_cell_areas(self) -> tuple[float, ...]:
        """Return `cell_areas`. Format 1 did not store the region, so the whole grid substitutes for it."""
        grid = self.build_grid()
        return self.cell_areas or _compute_area_quantiles(grid, np.ones(grid.shape, dtype=bool))

    def describe_fires(self) -> str:
        """Name the fire files and filters. The result is empty for a model or a stack of format 1."""
        source = self.fire_source or {}
        return "; ".join(filter(None, (", ".join(source.get("files", ())), source.get("filters"))))

    def matches_stack(self, stack: Stack) -> bool:
        """Return whether `stack` has the training grid, fires and layers. It may have additional layers."""
        if stack.grid != self.build_grid() or not stack.has_fires:
            return False
        other = TrainingProvenance.from_stack(stack)
        has_same_fires = (other.digest, other.first, other.last) == (self.digest, self.first, self.last)
        return has_same_fires and self.layers.items() <= other.layers.items()


def _encode_grid(grid: Grid) -> dict[str, Any]:
    return {
        "crs": grid.crs.to_wkt(),
        "west": grid.west,
        "north": grid.north,
        "cell_width": grid.cell_width,
        "cell_height": grid.cell_height,
        "height": grid.height,
        "width": grid.width,
    }


def _compute_area_quantiles(grid: Grid, is_modelled: Array) -> tuple[float, ...]:
    cells = np.flatnonzero(is_modelled)
    sample = cells[np.linspace(0, len(cells) - 1, min(len(cells), 100_000)).astype(int)]
    return tuple(np.nanquantile(grid.areas(*np.divmod(sample, grid.width)), AREA_QUANTILES).tolist())


@stored("map-model")
@dataclass(frozen=True)
class MapModel:
    """A fitted model of a map, as returned by `fit` for a Stack and by `load_model`.

    Pass it to `wildfire_gis.predict` to compute maps. It is not constructed directly.

    Attributes
    ----------
    model : Model
        The fitted estimator, with its `settings` and the names of its `columns`.
    threshold : float
        The decision threshold that maximizes F1 on the training data.
    protocol : mapping or None
        The random-split classification report of a "spatial-logistic" model.

    See Also
    --------
    wildfire_gis.fit, wildfire_gis.load_model, wildfire_gis.predict
    """

    model: Model = field(metadata={"key": "model"})
    config: FeatureConfig = field(metadata={"key": "recipe"})
    periods: tuple[int, ...] = field(metadata={"key": "periods"})  # the indices of the observed periods
    # Added to the log odds or the log amount, so that predictions sum to the total of the training years.
    intercept_shift: float = field(metadata={"key": "level"})
    threshold: float = field(metadata={"key": "threshold"})
    # The remaining fields are None in a model that is fitted only to be scored.
    provenance: TrainingProvenance | None = field(default=None, metadata={"key": "origin"})
    count_model: CountModel | None = field(default=None, metadata={"key": "totals"})
    applicability: Applicability | None = field(default=None, metadata={"key": "applicability"})
    protocol: Mapping[str, Any] | None = field(default=None, metadata={"key": "protocol"})
    # Each column's minimum and maximum in the training rows, as [2, column]. None in a model of format 1.
    feature_ranges: Array | None = field(default=None, metadata={"key": "feature_ranges"})
    outlook: OutlookModel | None = field(default=None, metadata={"key": "outlook"})
    stack_directory: Path | None = field(default=None, compare=False)  # the expected location of the training stack

    @property
    def target(self) -> Target:
        """The quantity that this model predicts."""
        return TARGETS[self.model.settings.target]

    @property
    def coefficients(self) -> pd.DataFrame | None:
        """The table of coefficients.csv, for a "spatial-logistic" model. ``attrs["notes"]`` says how to read it."""
        table = self.model.coefficient_table
        return table.to_frame() if table else None

    def create_feature_builder(self, stack: Stack) -> FeatureBuilder:
        """Create the builder of this model's columns from `stack`, with history from all of its years."""
        observations = FireObservations.from_stack(stack) if self.config.history else None
        return FeatureBuilder(stack, self.config, observations)

    def predict(self, values: Array) -> Array:
        """Predict the map values for a matrix with the columns `model.columns`."""
        if not (isinstance(values, np.ndarray) and values.shape[1:] == (len(self.model.columns),)):
            raise InputError(
                f"This model was fitted to a map, and cannot predict from this {type(values).__name__}. Call "
                "wildfire_gis.predict(model, stack), or fit a table's model with fit(table, response=COLUMN)."
            )
        predicted = self.model.predict(values)
        if self.target.task == "classes":
            return expit(compute_log_odds(predicted) + self.intercept_shift)
        return np.maximum(predicted, 0) * np.exp(self.intercept_shift)

    def predict_outcomes(self, builder: FeatureBuilder, outcomes: CellPeriodSamples) -> Array:
        """Predict the map values at the cells and periods of `outcomes`."""
        return self.predict(builder.build_matrix(outcomes, self.model.columns))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a zip file that `load_model` reads.

        Parameters
        ----------
        path : path
            The file to write, conventionally model.zip.
        overwrite : bool, default False
            Allow replacing a file that was not written as a model by wildfire-gis.

        Raises
        ------
        InputError
            If `path` is such a file and `overwrite` is false.
        """
        inputs = [self.stack_directory / STACK_FILE] if self.stack_directory else []
        save_archive(self, path, inputs=inputs, overwrite=overwrite)

    def _repr_html_(self) -> str:
        fields = {
            "Model": self.model.settings.name,
            "Target": self.model.settings.target,
            "Columns": len(self.model.columns),
            "Fire history": "yes" if self.config.history else "no",
        }
        if provenance := self.provenance:
            fields["Layers"] = ", ".join(provenance.layers)
            fields["Fires"] = f"{provenance.fires:,} from {provenance.first} to {provenance.last}"
        if self.outlook:
            fields["Outlook"] = f"leads 0 to {self.outlook.max_lead}"
        return render_html("Map model", fields)

    def __repr__(self) -> str:
        settings = self.model.settings
        history = "with" if self.config.history else "without"
        return f"<{settings.name} model of {settings.target}, {history} history, on {len(self.model.columns)} columns>"
