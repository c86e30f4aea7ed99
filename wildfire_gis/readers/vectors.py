"""Vector files and GeoDataFrames."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import GEOSException

from wildfire_gis.errors import InputError, lookup_option, warn_about_data
from wildfire_gis.files import split_layer
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.readers.discovery import VECTOR_SUFFIXES, find_datasets, get_source_label
from wildfire_gis.readers.shapefiles import check_shapefile
from wildfire_gis.readers.tables import is_vector_file

MULTI_TYPES = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)  # by dimension


def read_vector(source: Any, *, layer: str | None = None, crs: Any = None) -> gpd.GeoDataFrame:
    """Read the features that have a geometry, from one file or several.

    `file.gpkg|layername=x` also selects a layer. `crs` applies to a source that states none.
    """
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    if isinstance(source, pd.DataFrame):
        parts = [_validate_features(source, get_source_label(source), crs)]
    else:
        parts = [_validate_features(_read_file(path, name), path, crs) for path, name in _resolve_layers(source, layer)]
    features = pd.concat([part.to_crs(parts[0].crs) for part in parts], ignore_index=True)
    if features.empty:
        raise InputError(f"{get_source_label(source)} has no features.")
    return _flatten_collections(features)


def read_polygons(source: Any, *, layer: str | None = None, crs: Any = None) -> gpd.GeoDataFrame:
    """Read polygons and repair invalid ones. Raise InputError for any other geometry type."""
    return require_polygons(read_vector(source, layer=layer, crs=crs), get_source_label(source))


def require_polygons(features: gpd.GeoDataFrame, label: str) -> gpd.GeoDataFrame:
    """Repair invalid polygons in place. Raise InputError for any other geometry type."""
    if other_types := set(features.geom_type) - {"Polygon", "MultiPolygon"}:
        raise InputError(f"{label} holds {' and '.join(sorted(other_types))} features, but polygons are needed.")
    is_invalid = ~features.is_valid
    repaired = features.geometry[is_invalid].make_valid(method="structure", keep_collapsed=False)
    features.loc[is_invalid, features.geometry.name] = repaired
    return features


def describe_vector(source: Any, *, layer: str | None = None) -> dict[str, Any] | None:
    """Return the metadata of the first file without reading its features, or None for a plain table."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return {"geometry": ", ".join(source.geom_type.dropna().unique())} if hasattr(source, "geom_type") else None
    first_path = split_layer(source[0] if isinstance(source, list | tuple) else source)[0]
    suffixes = {Path(path).suffix.lower() for path in find_datasets(first_path, VECTOR_SUFFIXES)}
    if suffixes.isdisjoint({*VECTOR_SUFFIXES, ".json", ".kmz"}):
        return None
    if str(first_path).lower().endswith(".json") and not is_vector_file(first_path):
        return None
    path, name = _resolve_layers(source, layer)[0]
    with _translate_errors(path):
        if path.lower().endswith("parquet"):
            return _describe_parquet(path)
        metadata = pyogrio.read_info(path, layer=name)
    return {
        "layer": metadata["layer_name"],
        "geometry": metadata["geometry_type"],
        "features": metadata["features"] if metadata["features"] >= 0 else None,
        "crs": metadata["crs"],
        "columns": metadata["fields"].tolist(),
    }


def _describe_parquet(path: str) -> dict[str, Any] | None:
    from pyarrow.parquet import read_metadata

    footer = read_metadata(path)
    if not (geo_metadata := json.loads((footer.metadata or {}).get(b"geo", "{}"))):
        return None
    column = geo_metadata["columns"][geo_metadata["primary_column"]]
    return {
        "geometry": ", ".join(column.get("geometry_types", [])),
        "features": footer.num_rows,
        "crs": (column.get("crs", {"name": "WGS 84"}) or {}).get("name"),
        "columns": [name for name in footer.schema.to_arrow_schema().names if name != geo_metadata["primary_column"]],
    }


def _resolve_layers(source: Any, layer: str | None) -> list[tuple[str, str | None]]:
    """Return the path of each file in `source`, with the name of the layer to read from it."""
    resolved = []
    for item in source if isinstance(source, list | tuple) else [source]:
        pattern, suffix_layer = split_layer(item)
        paths = find_datasets(pattern, VECTOR_SUFFIXES)
        if not paths:
            raise InputError(f"{pattern} holds no vector file ({', '.join(sorted(VECTOR_SUFFIXES))}). Check the path.")
        requested_layer = layer or suffix_layer
        # Shapefiles in one directory or zip are its layers.
        matching_shapefiles = [
            path for path in paths if requested_layer and path.lower().endswith(f"/{requested_layer.lower()}.shp")
        ]
        if not matching_shapefiles and len(paths) > 1 and not any(character in str(pattern) for character in "*?["):
            listed = ", ".join(path.rpartition("/")[2] for path in paths[:20])
            raise InputError(f"{pattern} holds several vector files: {listed}. Name one, or join them with a glob.")
        resolved += [
            (path, _select_layer(path, None if matching_shapefiles else requested_layer))
            for path in matching_shapefiles or paths
        ]
    return resolved


def _select_layer(path: str, requested_layer: str | None) -> str | None:
    if path.lower().endswith("parquet"):
        return None
    with _translate_errors(path):
        layers = {name: name for name, geometry in pyogrio.list_layers(path) if geometry}
    if not layers:
        raise InputError(f"{path} has no geometry. Save it as a GeoPackage of points, lines or polygons.")
    if requested_layer:
        return lookup_option(f"layer of {path}:", requested_layer, layers)
    if len(layers) > 1:
        raise InputError(
            f"{path} has {len(layers)} layers: {', '.join(layers)}. "
            f"Name one with `layer`, or end the path with |layername={next(iter(layers))}"
        )
    return next(iter(layers))


@contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Measured", UserWarning)
            yield
    except (DataSourceError, DataLayerError, GEOSException, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a vector file; it may be corrupt or truncated ({error})."
        ) from error


def _read_file(path: str, layer: str | None) -> gpd.GeoDataFrame:
    if path.lower().endswith(".shp"):
        check_shapefile(path, path)
    with _translate_errors(path):
        return gpd.read_parquet(path) if path.lower().endswith("parquet") else gpd.read_file(path, layer=layer)


def _flatten_collections(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Replace each GeometryCollection by one multi-part feature for each dimension among its members."""
    is_collection = (features.geom_type == "GeometryCollection").to_numpy()
    if not is_collection.any():
        return features
    geometries = [[geometry] for geometry in features.geometry]
    for index in np.flatnonzero(is_collection):
        parts = shapely.get_parts(geometries[index])
        while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
            parts = shapely.get_parts(parts)
        parts = parts[~shapely.is_empty(parts)]
        dimensions = shapely.get_dimensions(parts)
        geometries[index] = [
            MULTI_TYPES[dimension](parts[dimensions == dimension]) for dimension in np.unique(dimensions)
        ]
    repeated = features.take(np.repeat(np.arange(len(features)), list(map(len, geometries))))
    return repeated.set_geometry(list(chain.from_iterable(geometries)), crs=features.crs).reset_index(drop=True)


def _validate_features(features: gpd.GeoDataFrame, label: Any, crs: Any) -> gpd.GeoDataFrame:
    """Check the CRS of `features`, and drop those without a geometry."""
    if getattr(features, "active_geometry_name", None) is None:
        raise InputError(f"{label} has no geometry.")
    if features.crs is None and crs is not None:
        features = features.set_crs(parse_crs(crs))
    if features.crs is None:
        raise InputError(f"{label} has no CRS. Assign it one or, for a layer, set its crs key (--source-crs).")
    is_missing = features.geometry.isna() | features.is_empty
    if is_missing.sum() > len(features) / 2:
        raise InputError(
            f"{label} has no readable geometry for {is_missing.sum():,} of its {len(features):,} features."
        )
    if is_missing.any():
        warn_about_data(f"{label} has no readable geometry for {is_missing.sum()} of its features, which are left out.")
    features = features[~is_missing]
    max_y = np.abs(features.total_bounds[1::2]).max() if len(features) and features.crs.is_geographic else 0
    if max_y > 90.001:
        raise InputError(
            f"{label} is labelled {features.crs.name}, but it reaches y = {max_y:,.0f}, which is no latitude. "
            "Assign its true CRS, or swap x and y."
        )
    return features if features.active_geometry_name == "geometry" else features.rename_geometry("geometry")
