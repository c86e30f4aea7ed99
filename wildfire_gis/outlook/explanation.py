"""Split one cell's outlook among the long-run map's layers, the weather and recent fires."""

import numpy as np

from wildfire_gis.features.builder import iter_period_matrices
from wildfire_gis.features.tile_cells import TileCells
from wildfire_gis.mapping.explanation import Attribution, Contribution, attribute_row
from wildfire_gis.outlook.anomalies import ANOMALY_MONTHS
from wildfire_gis.outlook.prediction import OutlookPredictor


def attribute_forecast(predictor: OutlookPredictor, cell: TileCells) -> tuple[Attribution, float]:
    """Return the split of the log odds of the predictor's only forecast in one `cell`, and its probability."""
    [forecast] = predictor.forecasts
    [(_, prediction)] = predictor.iter_predictions(cell)
    long_run = predictor.long_run
    [group] = long_run.find_year_groups(np.array([forecast.month])).tolist()
    [columns] = long_run.compute_columns(cell, [group])
    [values] = iter_period_matrices(columns, long_run.model.model.columns, [forecast.month % 12])
    attribution = attribute_row(long_run.model, long_run.builder, values[0])

    series_terms = prediction.weather_terms.reshape(-1, len(ANOMALY_MONTHS)).sum(axis=1, dtype=float)
    contributions = [
        Contribution(f"{name} anomaly", "weather", term)
        for name, term in zip(predictor.outlook.weather_units, series_terms.tolist(), strict=True)
    ]
    if forecast.model.uses_recent_fires:
        contributions.append(Contribution("recent fires", "recent fires", float(prediction.fire_terms.sum())))
    intercept = float(forecast.model.intercept + predictor.outlook.group_shifts[group])
    contributions.append(Contribution("outlook intercept", "adjustment", intercept))
    attribution = attribution._replace(contributions=[*attribution.contributions, *contributions])
    return attribution, float(prediction.probability[0])
