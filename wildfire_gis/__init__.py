"""Calibrated wildfire ignition probability maps from fire points, land cover and climate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

# Each name loads on first use, because the libraries behind all of them take seconds to import.
_EXPORT_MODULES = {
    "Comparison": "api.compare",
    "ConversionResult": "api.convert",
    "DataWarning": "errors",
    "Evaluation": "validation.evaluation",
    "EvaluationSummary": "validation.evaluation",
    "Explanation": "writers.explanation",
    "FutureYearsSplit": "api.splitters",
    "Gap": "alignment.exposure",
    "Grid": "grid",
    "Ignitions": "api.ignitions",
    "InputError": "errors",
    "Leaderboard": "validation.leaderboard",
    "Ledger": "readers.fires.ledger",
    "MapModel": "mapping.model",
    "Maps": "writers.maps",
    "Outlook": "writers.outlook",
    "Scenario": "scenario",
    "SelectionResult": "api.workbench",
    "Settings": "models.settings",
    "SpatialBlockSplit": "api.splitters",
    "Stack": "alignment.stack",
    "StageResult": "project.results",
    "TableModel": "tabular.model",
    "align": "api.align",
    "compare": "api.compare",
    "convert": "api.convert",
    "evaluate": "api.evaluate",
    "evaluate_map": "api.evaluate_map",
    "execution": "executor",
    "explain_cell": "api.explain",
    "export_ignitions": "api.ignitions",
    "fit": "api.fit",
    "grid_around": "alignment.target_grid",
    "lag_table": "api.lag_table",
    "load_model": "api.fit",
    "open_maps": "api.open_maps",
    "predict": "api.predict",
    "predict_outlook": "api.outlook",
    "read_fires": "readers.fires.load",
    "run": "project.stages",
    "select": "api.select",
    "summarize": "api.summarize",
    "tune": "api.tune",
    "write_lag_table": "api.lag_table",
    "write_report": "api.report",
}
__all__ = list(_EXPORT_MODULES)

if TYPE_CHECKING:
    from wildfire_gis.alignment.exposure import Gap as Gap
    from wildfire_gis.alignment.stack import Stack as Stack
    from wildfire_gis.alignment.target_grid import grid_around as grid_around
    from wildfire_gis.api.align import align as align
    from wildfire_gis.api.compare import Comparison as Comparison
    from wildfire_gis.api.compare import compare as compare
    from wildfire_gis.api.convert import ConversionResult as ConversionResult
    from wildfire_gis.api.convert import convert as convert
    from wildfire_gis.api.evaluate import evaluate as evaluate
    from wildfire_gis.api.evaluate_map import evaluate_map as evaluate_map
    from wildfire_gis.api.explain import explain_cell as explain_cell
    from wildfire_gis.api.fit import fit as fit
    from wildfire_gis.api.fit import load_model as load_model
    from wildfire_gis.api.ignitions import Ignitions as Ignitions
    from wildfire_gis.api.ignitions import export_ignitions as export_ignitions
    from wildfire_gis.api.lag_table import lag_table as lag_table
    from wildfire_gis.api.lag_table import write_lag_table as write_lag_table
    from wildfire_gis.api.open_maps import open_maps as open_maps
    from wildfire_gis.api.outlook import predict_outlook as predict_outlook
    from wildfire_gis.api.predict import predict as predict
    from wildfire_gis.api.report import write_report as write_report
    from wildfire_gis.api.select import select as select
    from wildfire_gis.api.splitters import FutureYearsSplit as FutureYearsSplit
    from wildfire_gis.api.splitters import SpatialBlockSplit as SpatialBlockSplit
    from wildfire_gis.api.summarize import summarize as summarize
    from wildfire_gis.api.tune import tune as tune
    from wildfire_gis.api.workbench import SelectionResult as SelectionResult
    from wildfire_gis.errors import DataWarning as DataWarning
    from wildfire_gis.errors import InputError as InputError
    from wildfire_gis.executor import execution as execution
    from wildfire_gis.grid import Grid as Grid
    from wildfire_gis.mapping.model import MapModel as MapModel
    from wildfire_gis.models.settings import Settings as Settings
    from wildfire_gis.project.results import StageResult as StageResult
    from wildfire_gis.project.stages import run as run
    from wildfire_gis.readers.fires.ledger import Ledger as Ledger
    from wildfire_gis.readers.fires.load import read_fires as read_fires
    from wildfire_gis.scenario import Scenario as Scenario
    from wildfire_gis.tabular.model import TableModel as TableModel
    from wildfire_gis.validation.evaluation import Evaluation as Evaluation
    from wildfire_gis.validation.evaluation import EvaluationSummary as EvaluationSummary
    from wildfire_gis.validation.leaderboard import Leaderboard as Leaderboard
    from wildfire_gis.writers.explanation import Explanation as Explanation
    from wildfire_gis.writers.maps import Maps as Maps
    from wildfire_gis.writers.outlook import Outlook as Outlook


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
