"""The file names of an output directory."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ALIGNED_DIRECTORY = "aligned"
MAPS_DIRECTORY = "maps"
OUTLOOK_DIRECTORY = "outlook"
OUTDATED_DIRECTORY = "outdated"
MODEL_FILE = "model.zip"
METRICS_FILE = "metrics.json"
FEATURES_FILE = "features.parquet"
REPORT_FILE = "report.html"
QGIS_PROJECT_FILE = "wildfire.qgs"
SURFACE_FILE = "surface.png"
COEFFICIENTS_FILE = "coefficients.csv"
EXPLANATION_FILE = "explanation.png"
CHOICE_FILE = "choice.toml"
STAGE_STATE_FILE = ".stages.json"
OWNERSHIP_FILE = ".wildfire-outputs.json"
QGIS_RUNS_DIRECTORY = "from_qgis"
LEADERBOARD_FILE = "leaderboard.csv"
CHOICE_RESULT_FILES = ("steps.csv", "scores.csv", COEFFICIENTS_FILE, "confusion.png", "variance.png")
WORKBENCH_KINDS = {"compare": "compare", "tune": "choice", "select": "choice"}  # directory: kind of output

# Inside ALIGNED_DIRECTORY.
STACK_FILE = "stack.json"
REGION_FILE = "region.tif"
FIRE_COUNTS_FILE = "fires.tif"
FIRE_TABLE_FILE = "fires.parquet"
FIRE_POINTS_FILE = "fire_points.gpkg"  # not fires.gpkg, which would take the style of fires.tif

# Inside MAPS_DIRECTORY.
REGION_SHARE_FILE = "region_share.tif"

# Inside OUTLOOK_DIRECTORY, which also has REGION_SHARE_FILE.
OUTLOOK_TOTALS_FILE = "totals.csv"


def get_layer_file(name: str) -> str:
    """Return the path of an aligned layer, relative to the aligned directory."""
    return f"layers/{name}.tif"


def list_stack_files(layer_names: Iterable[str], *, has_fires: bool) -> list[str]:
    """Return the data files that `align` writes, relative to the aligned directory."""
    fire_files = [FIRE_COUNTS_FILE, FIRE_TABLE_FILE] if has_fires else []
    return [STACK_FILE, REGION_FILE, *fire_files, *map(get_layer_file, layer_names)]


@dataclass(frozen=True)
class OutputLayout:
    """The paths of the results in one output directory."""

    root: Path

    @property
    def aligned(self) -> Path:
        return self.root / ALIGNED_DIRECTORY

    @property
    def maps(self) -> Path:
        return self.root / MAPS_DIRECTORY

    @property
    def outlook(self) -> Path:
        return self.root / OUTLOOK_DIRECTORY

    @property
    def model(self) -> Path:
        return self.root / MODEL_FILE

    @property
    def metrics(self) -> Path:
        return self.root / METRICS_FILE

    @property
    def features(self) -> Path:
        return self.root / FEATURES_FILE

    @property
    def report(self) -> Path:
        return self.root / REPORT_FILE

    @property
    def qgis_project(self) -> Path:
        return self.root / QGIS_PROJECT_FILE

    @property
    def fire_points(self) -> Path:
        return self.aligned / FIRE_POINTS_FILE

    @property
    def surface(self) -> Path:
        return self.root / SURFACE_FILE

    @property
    def coefficients(self) -> Path:
        return self.root / COEFFICIENTS_FILE

    @property
    def explanation(self) -> Path:
        return self.root / EXPLANATION_FILE

    @property
    def stage_state(self) -> Path:
        return self.root / STAGE_STATE_FILE

    @property
    def qgis_runs(self) -> Path:
        return self.root / QGIS_RUNS_DIRECTORY

    def get_map_path(self, name: str) -> Path:
        return self.maps / f"{name}.tif"

    def get_predictions_path(self, suffix: str) -> Path:
        return self.root / f"predictions{suffix}"
