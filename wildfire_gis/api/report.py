"""`write_report`: one self-contained HTML page about a model's maps, scores and outlook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api.summarize import summarize
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.geotiff import read_grid, read_metadata
from wildfire_gis.map_specs import MAP_SPECS, list_target_maps
from wildfire_gis.mapping.loading import load_map_model, open_stack
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.output_layout import OUTLOOK_TOTALS_FILE, OutputLayout
from wildfire_gis.ownership import check_output, stage_output
from wildfire_gis.readers.vectors import read_polygons
from wildfire_gis.validation.evaluation import Evaluation
from wildfire_gis.writers.maps import Maps, find_maps
from wildfire_gis.writers.outlook import Outlook
from wildfire_gis.writers.report import ReportContent, render_report
from wildfire_gis.writers.report.zone_ranking import ZoneRanking


def write_report(
    data: Stack | PathLike,
    maps: Maps | PathLike | None = None,
    output: PathLike | None = None,
    *,
    evaluation: Evaluation | PathLike | None = None,
    outlook: Outlook | PathLike | None = None,
    model: MapModel | PathLike | None = None,
    title: str | None = None,
    zones: gpd.GeoDataFrame | gpd.GeoSeries | PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the report of an output directory, or of a stack and its maps. It prints to PDF from a browser.

    Parameters
    ----------
    data : Stack or path-like
        An output directory or, with `maps`, the stack that they were predicted on.
    maps : Maps or path-like, optional
        The result of `predict`, or its directory. If omitted, the maps, evaluation, outlook and model are by default
        those in the output directory `data`.
    output : path-like, optional
        The ``.html`` file to write. Required with `maps`; otherwise ``report.html`` in `data` by default.
    evaluation : Evaluation or path-like, optional
        The result of `evaluate`, or its ``metrics.json``.
    outlook : Outlook or path-like, optional
        The result of `predict_outlook`, or its directory.
    model : MapModel or path-like, optional
        The fitted model. Only the random-split scores of "spatial-logistic" are read from it.
    title : str, optional
        The heading. By default, it names the model's target.
    zones : GeoDataFrame, GeoSeries or path-like, optional
        Polygons in any CRS, to outline on the maps and rank in a table.
    overwrite : bool, default False
        Whether `output` may replace a file that is not an earlier, unmodified report.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    InputError
        If there are no maps, the maps or the outlook are not on the stack's grid, no zone overlaps the maps, or
        `output` must not be replaced.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> forest = gpd.GeoDataFrame(geometry=[shapely.box(10, 40, 10.45, 41)], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"forest": {"path": forest, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> maps = wg.predict(wg.fit(stack, "spatial-logistic", lag=1), stack)
    >>> write_report(stack, maps, "forest.html", title="Ignitions near the forest").name
    'forest.html'
    """
    stack = open_stack(data)
    if maps is None:
        layout = OutputLayout(stack.directory.parent if isinstance(data, Stack) else Path(data))
        maps = layout.maps
        output = output or layout.report
        evaluation = evaluation or _get_existing_path(layout.metrics)
        model = model or _get_existing_path(layout.model)
        if outlook is None and (layout.outlook / OUTLOOK_TOTALS_FILE).exists():
            outlook = layout.outlook
    map_paths = _find_map_paths(maps, stack)
    if output is None or Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f'output is {output and str(output)!r}, but must be an HTML file such as "report.html".')
    inputs = [*map_paths.values(), *list_source_files(zones)]
    check_output(output, kind="report", inputs=inputs, overwrite=overwrite)
    content = ReportContent(
        stack=stack,
        map_paths=map_paths,
        evaluation=_load_evaluation(evaluation),
        outlook=None if outlook is None else _open_outlook(outlook, stack),
        protocol=_read_protocol(model, map_paths),
        title=title,
        zone_ranking=None if zones is None else _rank_zones(zones, map_paths, stack),
    )
    with stage_output(output, kind="report", inputs=inputs, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(render_report(content), encoding="utf-8")
    return Path(output)


def _get_existing_path(path: Path) -> Path | None:
    return path if path.exists() else None


def _find_map_paths(maps: Maps | PathLike, stack: Stack) -> dict[str, Path]:
    directory = next(iter(maps.paths.values())).parent if isinstance(maps, Maps) else Path(maps)
    paths = find_maps(directory) or find_maps(OutputLayout(directory).maps)
    provenance = read_metadata(next(iter(paths.values()))).provenance if paths else {}
    if not paths or list_target_maps(provenance["target"])[0] not in paths:
        raise InputError(f"{directory} has no maps to report on. Run predict first.")
    if "outlook" in provenance:
        raise InputError(f"{directory} holds an outlook. Pass it as outlook=, and the result of predict as maps.")
    _check_grid(next(iter(paths.values())), stack)
    return paths


def _open_outlook(outlook: Outlook | PathLike, stack: Stack) -> Outlook:
    outlook = outlook if isinstance(outlook, Outlook) else Outlook.from_directory(outlook)
    _check_grid(outlook.paths["probability"], stack)
    return outlook


def _check_grid(path: Path, stack: Stack) -> None:
    if (grid := read_grid(path)) != stack.grid:
        raise InputError(
            f"{path} is on {grid!r}, but the stack is on {stack.grid!r}. Pass the stack that it came from."
        )


def _load_evaluation(evaluation: Evaluation | PathLike | None) -> Evaluation:
    if evaluation is None:
        return Evaluation({})
    evaluation = evaluation if isinstance(evaluation, Evaluation) else Evaluation.load(evaluation)
    if evaluation.designs and not evaluation.verdict:
        raise InputError(
            "evaluation has no baselines, so it scores a map and not a model. Pass the result of evaluate."
        )
    return evaluation


def _read_protocol(model: MapModel | PathLike | None, map_paths: Mapping[str, Path]) -> Mapping[str, Any] | None:
    provenance = read_metadata(next(iter(map_paths.values()))).provenance
    if model is None or provenance["model"] != "spatial-logistic":  # another model may not load without `trusted`
        return None
    return (model if isinstance(model, MapModel) else load_map_model(model)).protocol


def _rank_zones(
    zones: gpd.GeoDataFrame | gpd.GeoSeries | PathLike, map_paths: Mapping[str, Path], stack: Stack
) -> ZoneRanking:
    """Rank `zones` by the additive map. Without one, as for the target "large-fire", they are only outlined."""
    polygons = read_polygons(zones)
    path = next((path for name, path in map_paths.items() if MAP_SPECS[name].zonal_columns), None)
    if path is None:
        return ZoneRanking(polygons, [], 0)
    return ZoneRanking.from_summary(polygons, summarize(path, polygons, stack=stack))
