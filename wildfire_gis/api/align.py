"""align: put layers, a region and fires on one grid, as a Stack."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wildfire_gis.alignment.exposure import Years, parse_span
from wildfire_gis.alignment.fires import StudyArea, align_fires
from wildfire_gis.alignment.gaps import CoverageOptions
from wildfire_gis.alignment.layer_names import check_layer_columns, check_layer_names
from wildfire_gis.alignment.layers import Layer
from wildfire_gis.alignment.region import compute_modelled_fractions, compute_region_fractions, inspect_layer
from wildfire_gis.alignment.source_types import DataSource, TableSource, VectorSource
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.alignment.stack_files import StackWriter
from wildfire_gis.alignment.weather import align_weather, parse_weather
from wildfire_gis.files import PathLike, list_source_files, lock_directory
from wildfire_gis.grid import Grid
from wildfire_gis.output_layout import list_stack_files
from wildfire_gis.ownership import check_outputs, stage_outputs
from wildfire_gis.readers.fires.checks import require_dates
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.readers.fires.load import load_fires
from wildfire_gis.readers.vectors import read_polygons
from wildfire_gis.readers.weather.climatology import YearRange
from wildfire_gis.temporary import LockedTemporaryDirectory
from wildfire_gis.writers.styles import write_style


def align(
    layers: Mapping[str, DataSource | Mapping[str, Any] | Layer],
    *,
    grid: Grid,
    region: VectorSource,
    fires: TableSource | Fires | None = None,
    years: Years | None = None,
    coverage: Literal["detect", "complete"] = "detect",
    unobserved: Sequence[Mapping[str, Any]] | None = None,
    weather: Mapping[str, DataSource | Mapping[str, Any]] | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Stack:
    """Put layers and fires on one grid.

    Parameters
    ----------
    layers : mapping
        The predictors by name. Each is a source (a path, glob, directory, zip archive, list of paths, open rasterio
        dataset, DataArray or GeoDataFrame), or a mapping with the source as ``path`` and, optionally, ``kind``,
        ``legend``, ``layer``, ``column``, ``crs``, ``scale``, ``offset`` and ``reclassify``. A dated series becomes
        its monthly means over the years of the record.
    grid : Grid
        The grid of the result.
    region : path, geopandas.GeoDataFrame or str
        The area in which the fire record is complete: polygons, the name of a layer for the area in which it has
        data, or ``"bounds"`` for the whole grid.
    fires : path or pandas.DataFrame, optional
        The fire record, or the result of `read_fires`. A stack without fires can be predicted but not fitted.
    years : pair of int, str or datetime.date, optional
        The first and last year, month or day of the record. By default, those of `fires`.
    coverage : {"detect", "complete"}, default "detect"
        Whether to detect gaps in the record, which are excluded and listed in `Stack.gaps`.
    unobserved : sequence of mapping, optional
        Known gaps, each with ``years`` and, optionally, the polygons of a ``region``.
    weather : mapping, optional
        Dated monthly or daily series by name, for the outlook. Each is a source as for a layer, a Zarr store, a
        template such as ``"tmax_{year}{month}.tif"``, or a mapping with the source as ``path`` and, optionally,
        ``layer``, ``crs``, ``start`` and ``aggregate``. By default, weather already in `output` is left as it is.
    output : path, optional
        The directory to write. Layers already there are reused if their sources, settings and grid are unchanged.
        By default, a temporary directory that is removed with the Stack.
    overwrite : bool, default False
        Whether to replace files in `output` that another job wrote.

    Returns
    -------
    Stack

    Raises
    ------
    InputError
        If a source cannot be read, a layer or the fire record has no data in the region, or a file in `output` may
        not be replaced.

    Warns
    -----
    DataWarning
        If a layer has no data in over 2% of the region, or has class codes that its legend lacks.

    Examples
    --------
    >>> import geopandas as gpd
    >>> import pandas as pd
    >>> import wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((-120, 38, -118, 39), crs="EPSG:4326", resolution=0.5)
    >>> towns = gpd.GeoDataFrame(geometry=gpd.points_from_xy([-119.7], [38.6]), crs="EPSG:4326")
    >>> fires = pd.DataFrame({"longitude": [-119.8, -118.2], "latitude": 38.4, "date": ["2020-07-04", "2021-08-15"]})
    >>> layers = {"towns": {"path": towns, "kind": "density"}}
    >>> stack = wg.align(layers, grid=grid, region="bounds", fires=fires, years=(2020, 2021), coverage="complete")
    >>> stack.ledger.kept, stack.fires.col.tolist()
    (2, [0, 3])
    """
    check_layer_names(list(layers))
    parsed_layers = {name: Layer.from_value(value) for name, value in layers.items()}
    check_layer_columns(parsed_layers)
    coverage_options = CoverageOptions.from_arguments(coverage, unobserved)
    weather_sources = None if weather is None else parse_weather(weather)
    region_name = region if isinstance(region, str) and region in {"bounds", *layers} else None
    sources = [source for layer in parsed_layers.values() for source in (layer.path, layer.reclassify)]
    sources += [fires, None if region_name else region, *(gap.get("region") for gap in unobserved or ())]
    inputs = [file for source in sources for file in list_source_files(source)]
    inputs += [file for source in (weather_sources or {}).values() for file in source.list_files()]
    file_names = list_stack_files(layers, has_fires=fires is not None)

    with ExitStack() as cleanup:
        temporary = None if output else cleanup.enter_context(LockedTemporaryDirectory())
        directory = (temporary.path if temporary else Path(output or "")).resolve()
        check_outputs(directory, file_names, kind="align", inputs=inputs, overwrite=overwrite)
        loaded_fires = fires if fires is None or isinstance(fires, Fires) else load_fires(fires)
        if loaded_fires is not None:
            require_dates(loaded_fires)
        polygons = None if region_name else read_polygons(region)
        fractions = np.ones(grid.shape, np.float32) if polygons is None else compute_region_fractions(polygons, grid)

        with (
            lock_directory(directory),
            stage_outputs(directory, file_names, kind="align", inputs=inputs, overwrite=overwrite) as outputs,
        ):
            writer = StackWriter(grid, outputs, write_style, _get_record_years(loaded_fires, years))
            paths = {}
            for name, layer in parsed_layers.items():
                if name == region_name:
                    paths[name], layer_coverage = writer.write_region_layer(name, layer)
                else:
                    paths[name] = writer.write_layer(name, layer)
            summaries = {name: inspect_layer(name, path, grid, fractions) for name, path in paths.items()}
            if region_name in summaries:
                fractions = layer_coverage * summaries[region_name].is_valid
            area = StudyArea(grid, fractions, compute_modelled_fractions(fractions, summaries), polygons)
            aligned_fires = None if loaded_fires is None else align_fires(loaded_fires, area, years, coverage_options)
            digests = {name: summary.digest for name, summary in summaries.items()}
            writer.write_region_and_fires(area, aligned_fires, paths, digests)
        if weather_sources is not None:
            align_weather(weather_sources, grid, directory, overwrite=overwrite)
        stack = Stack.open(directory)
        if temporary:
            temporary.transfer_to(stack)
    return stack


def _get_record_years(fires: Fires | None, years: Years | None) -> YearRange | None:
    if years:
        first_day, last_day = parse_span(years)
    elif fires is not None:
        first_day, last_day = fires.span
    else:
        return None
    return first_day.year, last_day.year
