"""Predict the ignition probability of dated months from weather and recent fires."""

import os
from pathlib import Path

import geopandas as gpd
import pandas as pd

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.mapping.loading import load_map_model, open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.outlook.months import Period
from wildfire_gis.outlook.planning import create_predictor, describe_forecasts
from wildfire_gis.output_layout import OUTLOOK_DIRECTORY, STACK_FILE
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.vectors import read_polygons
from wildfire_gis.temporary import create_process_directory
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.outlook import Outlook, check_outlook_files, write_outlook
from wildfire_gis.zonal.outlook_totals import OutlookTotals


def predict_outlook(
    model: MapModel | PathLike,
    stack: Stack | PathLike,
    output: PathLike | None = None,
    *,
    period: Period | None = None,
    lead: int | None = None,
    recent_fires: PathLike | pd.DataFrame | Fires | None = None,
    zones: PathLike | gpd.GeoDataFrame | None = None,
    evaluation: Evaluation | None = None,
    overwrite: bool = False,
) -> Outlook:
    """Write the maps and totals of an outlook: by default, of the months after the last one with weather.

    Parameters
    ----------
    model : MapModel or path
        A model fitted to a Stack with weather, or with `max_lead`.
    stack : Stack or path
        The layers and fires that the model was fitted to. Its weather may have gained months since.
    output : path, optional
        The output directory. By default, a temporary one that lasts until Python exits.
    period : str, int or (first, last), optional
        The months of a hindcast, such as ``"2012-07"``, ``2012`` or ``"2011-01:2015-12"``.
    lead : int, optional
        Month M uses weather through M - `lead`, and fires through M - max(`lead`, 1). By default, 1 for a
        hindcast, and otherwise one month for each lead from 1 to the model's `max_lead`.
    recent_fires : path or DataFrame, optional
        A current feed of fires. Those below the record's smallest size, or of another cause, are left out.
        For other filters or reader options, pass the result of `read_fires`.
    zones : path or GeoDataFrame, optional
        Polygons that get totals of their own.
    evaluation : Evaluation, optional
        The model's scores on later years. A lead without skill in them is noted as such.
    overwrite : bool, default False
        Also replace files that this job did not write, or that were modified since. Inputs are never replaced.

    Returns
    -------
    Outlook
        The paths of the maps, the totals, and each month's caveats.

    Raises
    ------
    InputError
        If the model has no outlook, if the weather or the feed does not reach a month's cutoff, or if the feed
        is unlike the record.

    Examples
    --------
    >>> import numpy as np
    >>> import wildfire_gis as wg
    >>> random = np.random.default_rng(0)
    >>> dates = pd.date_range("2001-01-01", "2007-12-31", periods=700)
    >>> fires = pd.DataFrame({"longitude": random.uniform(-120, -119, 700), "latitude": random.uniform(36, 37, 700)})
    >>> fires["date"] = dates.date
    >>> grid = wg.Grid.from_bounds((-120, 36, -119, 37), crs="EPSG:4326", resolution=0.2)
    >>> towns = gpd.GeoDataFrame(geometry=gpd.points_from_xy([-119.5], [36.5]), crs="EPSG:4326")
    >>> layers = {"town": {"path": towns, "kind": "distance"}}
    >>> stack = wg.align(layers, grid=grid, region="bounds", fires=fires, years=(2001, 2006))
    >>> model = wg.fit(stack, "tree", lag=0, history=False, max_lead=2)
    >>> predict_outlook(model, stack, recent_fires=fires).totals[["zone", "month", "lead"]].values.tolist()
    [['all', '2008-01', 1], ['all', '2008-02', 2]]
    """
    stack = open_stack(stack)
    sources = [source for source in (model, recent_fires, zones) if isinstance(source, str | os.PathLike)]
    fitted_model = model if isinstance(model, MapModel) else load_map_model(model)
    inputs = [stack.directory / STACK_FILE, *list_source_files(sources)]
    if output:
        check_outlook_files(output, inputs=inputs, overwrite=overwrite)
    polygons = None if zones is None else read_polygons(zones)
    feed = recent_fires if recent_fires is None or isinstance(recent_fires, Fires) else load_fires(recent_fires)
    predictor = create_predictor(fitted_model, stack, period=period, lead=lead, recent_fires=feed)
    notes = describe_forecasts(predictor, evaluation)
    directory = Path(output) if output else create_process_directory() / OUTLOOK_DIRECTORY
    feed_name = None if feed is None else Path(feed.label).name
    totals = OutlookTotals(predictor, polygons)
    return write_outlook(directory, totals, notes, feed_name, inputs=inputs, overwrite=overwrite)
