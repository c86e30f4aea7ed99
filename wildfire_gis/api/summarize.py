"""`summarize`: zonal statistics of a map, and the outline of its highest-density area."""

from numbers import Real
from pathlib import Path

import geopandas as gpd
import shapely

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api._maps import open_seasonal_map
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.readers.discovery import get_source_label
from wildfire_gis.readers.vectors import read_vector, require_polygons
from wildfire_gis.writers.maps import Maps
from wildfire_gis.writers.summaries import TOP_LAYER, ZONE_LAYER, check_summary_file, write_summary
from wildfire_gis.zonal.lines import parse_segment_length
from wildfire_gis.zonal.months import MonthSelection
from wildfire_gis.zonal.record import find_fire_record
from wildfire_gis.zonal.statistics import compute_zonal_statistics
from wildfire_gis.zonal.tables import TableBuilder

GEOMETRY_KINDS = ("point", "line", "polygon")  # by dimension


def summarize(
    maps: Maps | PathLike,
    zones: gpd.GeoDataFrame | gpd.GeoSeries | PathLike | None = None,
    output: PathLike | None = None,
    *,
    months: MonthSelection | None = None,
    top: float | None = None,
    layer: str | None = None,
    segment_length: str | None = None,
    stack: Stack | PathLike | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """Summarize and rank polygons, lines or points by a map, or outline its highest-density area.

    Parameters
    ----------
    maps : Maps or path-like
        The result of `predict` or `predict_outlook`, an output directory, its ``outlook`` directory, or one map.
    zones : GeoDataFrame, GeoSeries or path-like, optional
        Polygons, lines or points in any CRS. They may overlap. Required unless `top` is set.
    output : path-like, optional
        A ``.gpkg`` or ``.csv`` file to write the result to.
    months : str, int or iterable of str or int, optional
        The months to sum, such as ``"6-11"``, ``"Nov-Mar"`` or ``[7, 8]``, and for an outlook also
        ``"2012-07"`` or ``"2012-06:2012-09"``. By default, all that the map has.
    top : float, optional
        The fraction of the mapped area to outline, above 0 and at most 1, in order of decreasing density.
    layer : str, optional
        The layer to read, if the file `zones` has several.
    segment_length : str, optional
        Cut lines into segments of this length, such as ``"1km"``, ``"250m"``, ``"1mi"`` or ``"500ft"``.
    stack : Stack or path-like, optional
        The stack that the maps were predicted on. By default, the ``aligned`` directory beside them. It gives the
        observed fires, and the region if ``region_share.tif`` is missing.
    overwrite : bool, default False
        Whether `output` may replace a file that is not an earlier, unmodified summary.

    Returns
    -------
    GeoDataFrame
        `zones` with their statistics or, without `zones`, one row for the `top` area.
        Its ``attrs`` hold the totals of the whole map, its ``notes``, and the ``ranking`` of the first 20 features.

    Raises
    ------
    InputError
        If the map cannot be summed, it lacks one of `months`, no zone overlaps it, or `output` must not be replaced.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> forest = gpd.GeoDataFrame(geometry=[shapely.box(10, 40, 10.45, 41)], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"forest": {"path": forest, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> maps = wg.predict(wg.fit(stack, "spatial-logistic", lag=1), stack)
    >>> summary = wg.summarize(maps, forest)
    >>> round(summary.attrs["total"]), summary.mapped_km2.round(-2).tolist()
    (100, [4200.0])
    """
    if zones is None and top is None:
        raise InputError("There is nothing to summarize by. Pass zones, a top fraction such as 0.1, or both.")
    if top is not None and not (isinstance(top, Real) and 0 < float(top) <= 1):
        raise InputError(f"top is {top!r}, but must be above 0 and at most 1. For the riskiest tenth, write 0.1.")
    segment_km = None if segment_length is None else parse_segment_length(segment_length)
    seasonal_map, stack = open_seasonal_map(maps, months, stack)
    inputs = [seasonal_map.path, *list_source_files(zones)]
    if output is not None:
        check_summary_file(Path(output), inputs, overwrite=overwrite)
    features, geometry = (None, None) if zones is None else _read_features(zones, layer)
    if segment_km and geometry != "line":
        raise InputError(f"segment_length is {segment_length!r}, but only lines have segments. Pass lines, or omit it.")

    statistics = compute_zonal_statistics(seasonal_map, features if geometry == "polygon" else None, top)
    builder = TableBuilder(seasonal_map, statistics, include_top=bool(top))
    tables = {}
    if features is not None:
        tables[ZONE_LAYER] = _build_feature_table(builder, features, geometry, segment_km, stack)
        if not tables[ZONE_LAYER].attrs["ranking"]:
            raise InputError(
                f"{get_source_label(zones)}: the zones touch no mapped cell of {seasonal_map.path}. Check their CRS."
            )
    if top:
        tables[TOP_LAYER] = builder.build_top_table()
    if output is not None:
        write_summary(tables, Path(output), inputs, overwrite=overwrite)
    result = next(iter(tables.values()))
    result.attrs = {**builder.build_map_totals(), "geometry": geometry, "ranking": result.attrs.get("ranking", [])}
    return result


def _read_features(
    source: gpd.GeoDataFrame | gpd.GeoSeries | PathLike, layer: str | None
) -> tuple[gpd.GeoDataFrame, str]:
    """Return the features of `source`, and their one kind among GEOMETRY_KINDS."""
    features = read_vector(source, layer=layer)
    label = get_source_label(source)
    kinds = [GEOMETRY_KINDS[dimension] for dimension in sorted(set(shapely.get_dimensions(features.geometry)))]
    if len(kinds) > 1:
        raise InputError(
            f"{label} mixes {' and '.join(kinds)} features, whose statistics differ. Save each kind as its own layer."
        )
    return require_polygons(features, label) if kinds == ["polygon"] else features, kinds[0]


def _build_feature_table(
    builder: TableBuilder,
    features: gpd.GeoDataFrame,
    geometry: str | None,
    segment_km: float | None,
    stack: Stack | None,
) -> gpd.GeoDataFrame:
    if geometry == "point":
        return builder.build_point_table(features)
    if geometry == "line":
        return builder.build_line_table(features, segment_km)
    # The record's average year is not an observation of an outlook's dated months.
    record = None if builder.seasonal_map.is_outlook else find_fire_record(builder.seasonal_map, stack)
    return builder.build_zone_table(features, record)
