"""The layers of a vector file, read through GDAL's OGR drivers."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from wildfire_gis.errors import InputError
from wildfire_gis.readers.fires.record_table import RecordTable, translate_errors
from wildfire_gis.readers.shapefiles import check_shapefile

GEOMETRY_COLUMN = "<shapes>"  # cannot be the name of a field


def _supports_arrow(path: Path, geometry_type: str | None) -> bool:
    """Return whether to use GDAL's faster Arrow interface, which ignores XML errors and does not linearize curves."""
    suffix = path.suffix.lower()
    if suffix in {".gml", ".kml", ".kmz"}:
        return False
    return suffix in {".shp", ".fgb", ".geojson", ".json"} or "Point" in (geometry_type or "Point")


def list_vector_layers(path: Path, label: str) -> dict[str, RecordTable]:
    """Return the layers of the vector file at `path`, by name."""
    import pyogrio

    def read_layer(
        layer: str, columns: Sequence[str], *, text_columns: Collection[str], max_rows: int | None
    ) -> pd.DataFrame:
        fields = [name for name in columns if name != GEOMETRY_COLUMN]
        with translate_errors(label):
            # As text, a time keeps the offset that it was written with.
            options = {
                "read_geometry": GEOMETRY_COLUMN in columns,
                "max_features": max_rows,
                "datetime_as_string": True,
            }
            if not _supports_arrow(path, layers[layer]["geometry_type"]):
                metadata, _, geometries, values = pyogrio.raw.read(path, layer=layer, columns=fields, **options)
                return pd.DataFrame({**dict(zip(metadata["fields"], values, strict=True)), GEOMETRY_COLUMN: geometries})
            metadata, table = pyogrio.read_arrow(path, layer=layer, columns=fields, **options)
            frame = table.to_pandas(date_as_object=False)
        declared_count = layers[layer]["features"]
        if max_rows is None and path.suffix.lower() == ".fgb" and len(frame) < declared_count:
            raise InputError(
                f"{label} is truncated: it has {len(frame):,} of {declared_count:,} features. Copy it again."
            )
        return frame.rename(columns={metadata["geometry_name"] or "wkb_geometry": GEOMETRY_COLUMN})

    with translate_errors(label):
        if path.suffix.lower() == ".shp":
            check_shapefile(str(path), label)
        layers = {name: pyogrio.read_info(path, layer=name) for name, _ in pyogrio.list_layers(path)}
    return {
        name: RecordTable(
            label,
            list(metadata["fields"]),
            partial(read_layer, name),
            GEOMETRY_COLUMN if metadata["geometry_type"] else None,
            metadata["crs"],
            file_name=path.name,
        )
        for name, metadata in layers.items()
    }
