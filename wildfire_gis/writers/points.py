"""Streaming of tables with x and y columns to a GeoPackage point layer."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import pyproj

from wildfire_gis.files import write_atomically
from wildfire_gis.writers.geopackage import GEOPACKAGE_VERSION, translate_write_errors, verify_layer

POINT_LAYER = "points"
# A point in well-known binary (WKB). Encoding it directly avoids creating one Shapely object per point.
_WKB_POINT = np.dtype([("little_endian", "u1"), ("geometry_type", "<u4"), ("x", "<f8"), ("y", "<f8")])


def write_points(
    path: Path, chunks: Iterable[pa.Table], *, crs: pyproj.CRS, metadata: Mapping[str, str] | None = None
) -> int:
    """Write `chunks`, which have the same schema, as one layer. Return the number of points."""
    errors: list[BaseException] = []
    row_counts = []
    tables = map(_append_geometry, chunks)
    first_table = next(tables)

    def iter_batches() -> Iterator[pa.RecordBatch]:
        try:
            for table in chain([first_table], tables):
                row_counts.append(len(table))
                yield from table.to_batches()
        except BaseException as error:  # GDAL consumes this iterator, and would mask the error with its own
            errors.append(error)

    with write_atomically(path) as temporary_path, translate_write_errors(path):
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(first_table.schema, iter_batches()),
            temporary_path,
            layer=POINT_LAYER,
            driver="GPKG",
            geometry_name="geometry",
            geometry_type="Point",
            crs=crs.to_wkt(),
            layer_metadata=dict(metadata or {}),
            dataset_options={"VERSION": GEOPACKAGE_VERSION},
            layer_options={"SPATIAL_INDEX": "NO"},  # an index would dominate the run time and double the size
        )
        if errors:
            raise errors[0]
        verify_layer(temporary_path, POINT_LAYER, sum(row_counts), has_spatial_index=False)
    return sum(row_counts)


def _append_geometry(table: pa.Table) -> pa.Table:
    points = np.ones(len(table), _WKB_POINT)  # 1 encodes both little-endian and the type Point
    points["x"] = table["x"].to_numpy()
    points["y"] = table["y"].to_numpy()
    wkb = pa.Array.from_buffers(pa.binary(_WKB_POINT.itemsize), len(points), [None, pa.py_buffer(points.view("u1"))])
    return table.append_column("geometry", wkb.cast(pa.binary()))
