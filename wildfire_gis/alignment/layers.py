"""Layer settings, and the alignment function of each layer kind."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyproj
import shapely
from shapely.affinity import affine_transform

from wildfire_gis.alignment.band_math import parse_number, rescale_values
from wildfire_gis.alignment.band_selection import BandSelection
from wildfire_gis.alignment.classes import (
    ClassAreas,
    compute_class_fractions,
    compute_majority_class,
    measure_raster_classes,
    resample_classes,
)
from wildfire_gis.alignment.continuous import choose_continuous_method
from wildfire_gis.alignment.mosaic import join_parts
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.reclassify import reclassify_raster
from wildfire_gis.alignment.resampling import check_not_classes, plan_bands, resample_bands
from wildfire_gis.alignment.source_types import CRSLike
from wildfire_gis.alignment.terrain import compute_terrain
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, lookup_option, suggest_name
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.grid import Grid
from wildfire_gis.readers.discovery import get_source_label, is_data_array, is_raster, is_rasterio_dataset
from wildfire_gis.readers.rasters.legends import LEGENDS, UNKNOWN_LEGEND
from wildfire_gis.readers.rasters.load import read_raster_parts
from wildfire_gis.readers.rasters.pixels import Raster
from wildfire_gis.readers.rasters.quantities import Quantity, identify_quantities, select_bands
from wildfire_gis.time_axis import MONTHS

if TYPE_CHECKING:
    import geopandas as gpd

    from wildfire_gis.readers.weather.climatology import YearRange


@dataclass(frozen=True)
class Layer:
    """A predictor's source, and how to read it."""

    path: Any  # a path, glob, directory or zip, a list of them, an open dataset, a DataArray or a GeoDataFrame
    kind: str | None = None  # by default, inferred from the data
    legend: str | None = None  # by default, detected from the file
    layer: str | None = None  # of a GeoPackage, or a variable of a NetCDF file
    column: str | None = None  # that holds the classes of polygons
    crs: CRSLike | None = None  # of a source that states none
    scale: float = 1.0  # each cell gets value * scale + offset, in the layer's standard units
    offset: float = 0.0
    reclassify: PathLike | None = None  # a table that replaces the values of the source's pixels

    def __post_init__(self) -> None:
        for key in ("kind", "legend", "layer", "column"):
            value = getattr(self, key)
            if not isinstance(value, str | None):
                raise InputError(f"A layer's {key} is {value!r}, but it must be text, in quotes.")
        if self.crs is not None:
            # A string, so that the layer's settings can be fingerprinted.
            object.__setattr__(self, "crs", parse_crs(self.crs).srs)
        if self.kind is not None:
            lookup_option("layer kind", self.kind, KINDS)
        if self.legend is not None:
            lookup_option("legend", self.legend, LEGENDS)
        for key in ("scale", "offset"):
            object.__setattr__(self, key, parse_number(key, getattr(self, key)))
        if self.reclassify is not None:
            if not isinstance(self.reclassify, str | os.PathLike):
                raise InputError(f"reclassify is {self.reclassify!r}, but it must be the path of a table, in quotes.")
            object.__setattr__(self, "reclassify", Path(self.reclassify).expanduser().resolve())

    @property
    def is_rescaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @classmethod
    def from_value(cls, value: Any) -> Layer:
        """Build a Layer from a Layer, a mapping of its fields, or a source."""
        if isinstance(value, Layer):
            return value
        settings = value if isinstance(value, Mapping) else {"path": value}
        valid_keys = [layer_field.name for layer_field in fields(cls)]
        unknown_keys = [key for key in settings if key not in valid_keys]
        if unknown_keys:
            raise InputError(f"A layer has no setting {unknown_keys[0]!r}. {suggest_name(unknown_keys[0], valid_keys)}")
        if "path" not in settings:
            raise InputError(f"The layer {dict(settings)} needs a 'path'.")
        check_source(settings["path"])
        return cls(**settings)

    def list_files(self) -> list[Path]:
        """Return the source's files and its reclassification table; an empty list if the source is in memory."""
        files = list_source_files(self.path)
        return files + list_source_files(self.reclassify) if files else []

    def read_outline(self) -> gpd.GeoDataFrame:
        """Return the features of a vector layer, or the bounding rectangle of a raster."""
        import geopandas as gpd

        geometries, crs = LayerSource(self, unpack=False, is_predictor=True).read_geometries()
        return gpd.GeoDataFrame(geometry=geometries, crs=crs)


@dataclass(frozen=True)
class LayerSource:
    """A layer whose source is read once, when first needed."""

    layer: Layer
    unpack: bool = True
    selection: BandSelection = field(default_factory=BandSelection)
    methods: tuple[str, ...] = ()  # requested by `convert`, in place of the layer's kind
    is_predictor: bool = False  # if so, a dated series is read as its climatology
    years: YearRange | None = None  # of that climatology

    @cached_property
    def is_raster(self) -> bool:
        return is_raster(self.layer.path)

    @property
    def legend(self) -> str | None:
        """The requested legend of `raster`. The layer's own describes the codes before reclassification."""
        is_obsolete = self.layer.reclassify and self.layer.legend != UNKNOWN_LEGEND.name
        return None if is_obsolete else self.layer.legend

    @cached_property
    def raster(self) -> Raster:
        """The selected bands of the source, on one lattice, reclassified."""
        parts = [select_bands(part, self.selection.find_indices(part)) for part in self._parts]
        methods = self.methods or ((self.layer.kind,) if self.layer.kind else ())
        raster = join_parts(parts, ["nearest"] if self.layer.reclassify else methods, self.layer.legend)
        if self.layer.reclassify:
            return reclassify_raster(raster, Path(self.layer.reclassify), legend=self.layer.legend)
        return raster

    @cached_property
    def quantities(self) -> list[Quantity]:
        """The quantity of each band of `raster`. A few steps of a series are judged as the whole series is."""
        is_series = self._parts[0].time_axis.kind != "static"
        if is_series and not self.layer.reclassify:
            return identify_quantities(self._parts[0])[: len(self.raster.bands)]
        return identify_quantities(self.raster)

    @cached_property
    def _parts(self) -> list[Raster]:
        """The source as one raster for each lattice of its files."""
        if not self.is_raster:
            raise InputError(
                f"{self.label} holds features, not a raster. Its kinds are 'distance', 'density' and, "
                "for polygons with a `column`, 'classes' and 'majority'."
            )
        if self.layer.column:
            raise InputError(f"{self.label} is a raster, so it has no column {self.layer.column!r}. Remove `column`.")
        layer = self.layer
        if not self.is_predictor:
            return read_raster_parts(layer.path, layer=layer.layer, crs=layer.crs, unpack=self.unpack)
        from wildfire_gis.readers.weather.climatology import read_layer_parts

        return read_layer_parts(layer.path, layer=layer.layer, crs=layer.crs, unpack=self.unpack, years=self.years)

    @cached_property
    def features(self) -> gpd.GeoDataFrame:
        from wildfire_gis.readers.vectors import read_vector

        if self.is_raster:
            raise InputError(f"{self.label} is a raster, but distance and density need points, lines or polygons.")
        if self.layer.reclassify:
            raise InputError(f"{self.label} holds features, but reclassify needs a raster. Remove `reclassify`.")
        return read_vector(self.layer.path, layer=self.layer.layer, crs=self.layer.crs)

    @property
    def label(self) -> str:
        return get_source_label(self.layer.path)

    def build_raster_outline(self) -> shapely.Polygon:
        height, width = self.raster.shape
        return affine_transform(shapely.box(0, 0, width, height), self.raster.transform.to_shapely())

    def read_geometries(self) -> tuple[Array, pyproj.CRS]:
        """Return the geometries of the features, or the rectangle of a raster, and their CRS."""
        if not self.is_raster:
            return self.features.geometry.to_numpy(), self.features.crs
        outline = self.build_raster_outline()
        if self.raster.crs.is_geographic:
            # A raster with pixel centres on a pole reaches half a pixel past it.
            outline = shapely.transform(outline, partial(np.clip, min=(-np.inf, -90), max=(np.inf, 90)))
        return np.array([outline]), self.raster.crs

    def infer_kind(self) -> tuple[str | None, str]:
        """Return the default kind, or None if the data is ambiguous, and the reason."""
        if self.layer.column or self.legend not in (None, UNKNOWN_LEGEND.name):
            return "classes", f"it was given a {'column' if self.layer.column else 'legend'}"
        if not self.is_raster:
            return None, "it holds features"
        quantity = self.quantities[0]
        # The kind "continuous" averages directions as vectors by itself.
        return "continuous" if quantity.angle else quantity.kind, quantity.reason

    def require_kind(self) -> str:
        """Return the layer's `kind` or else the inferred one, and raise InputError if there is neither."""
        kind, reason = (self.layer.kind, "") if self.layer.kind else self.infer_kind()
        if kind is None:
            choices = (
                "'classes' or 'continuous', or 'total' for counts"
                if self.is_raster
                else "'distance' or 'density', or give a `column`"
            )
            raise InputError(f"{self.label} needs a `kind`, because {reason}. Set it to {choices}.")
        return kind

    def require_continuous_raster(self) -> Raster:
        """Return the raster, or raise InputError if it holds class codes."""
        check_not_classes(self.raster, self.legend)
        return self.raster

    def measure_classes(self, grid: Grid) -> ClassAreas:
        if self.is_raster:
            return measure_raster_classes(self.raster, grid, legend=self.legend)
        from wildfire_gis.alignment.zones import measure_polygon_classes

        if not self.layer.column:
            columns = ", ".join(map(str, self.features.columns.drop("geometry")[:40]))
            raise InputError(f"{self.label} needs a `column` that gives each polygon's class. It has: {columns}.")
        return measure_polygon_classes(
            self.features, grid, self.label, column=self.layer.column, legend=self.layer.legend
        )

    def require_features(self) -> gpd.GeoDataFrame:
        """Return the features, or raise InputError if `column` or `legend` is set, which only class kinds use."""
        if self.layer.column or self.layer.legend:
            raise InputError(f"{self.label}: distance and density use every feature, and take no `column` or `legend`.")
        return self.features

    def finish_layer(self, aligned: TiledRaster, kind: str) -> TiledRaster:
        """Add the provenance, and apply `scale` and `offset`. A scenario keeps the units of the original layer."""
        from wildfire_gis.readers.weather.climatology import describe_climatology

        climatology = describe_climatology(self._parts[0]) if self.is_raster else {}
        aligned = self.attach_provenance(aligned.with_provenance(kind=kind, **climatology))
        if not self.layer.is_rescaled:
            return aligned
        if kind in {"classes", "majority", "terrain"}:
            raise InputError(
                f"{self.label} has the kind {kind!r}, but scale and offset apply to one measured quantity. "
                "Remove them. To change class codes, use reclassify."
            )
        return rescale_values(aligned, self.layer.scale, self.layer.offset, self.label)

    def attach_provenance(self, aligned: TiledRaster) -> TiledRaster:
        """Record the source's name and resolution. The resolution of features is that of the grid."""
        cells_per_pixel = PixelMapping(self.raster, aligned.grid).compute_cells_per_pixel() if self.is_raster else 1
        native_km = aligned.grid.cell_km * cells_per_pixel**0.5
        return aligned.with_provenance(source=Path(self.label).name, native_km=native_km)


def check_source(source: Any) -> None:
    """Raise InputError unless `source` is a path, a sequence of paths, an open dataset, a DataArray or a frame."""
    if isinstance(source, list | tuple):
        for item in source:
            if not isinstance(item, str | os.PathLike) or item in KINDS:
                description = (
                    repr(item) if isinstance(item, str | Mapping) else f"a value of type {type(item).__name__}"
                )
                raise InputError(
                    f"A source given as a {type(source).__name__} must contain only paths, "
                    f"but it contains {description}. "
                    "Give a layer's settings as a mapping, such as {'path': 'dem.tif', 'kind': 'terrain'}, "
                    "and write an array to a GeoTIFF first."
                )
    elif not (isinstance(source, str | os.PathLike) or _is_in_memory_source(source)):
        raise InputError(
            f"{get_source_label(source)} cannot be read. Give a path, an open raster or a GeoDataFrame, "
            "or a DataArray, such as dataset['tmax']."
        )


def _is_in_memory_source(source: Any) -> bool:
    return is_rasterio_dataset(source) or is_data_array(source) or hasattr(source, "iloc")


def _resample_layer(source: LayerSource, grid: Grid, method: str | None = None) -> TiledRaster:
    raster = source.raster
    band_count = len(raster.bands)
    if band_count > 1 and not raster.time_axis.is_climatology:
        qualifier = " that are not the twelve months" if band_count == len(MONTHS) else ""
        raise InputError(
            f"{raster.label} has {band_count} bands{qualifier}, "
            "but a layer has one band, or one for each month. Save the band or the monthly means that you need."
        )
    plans = plan_bands(raster, grid, [method or choose_continuous_method(raster, grid)], legend=source.legend)
    aligned = resample_bands(raster, grid, plans)
    # If the source is a predicted map, drop its classes and training years: a predictor has neither.
    quantity = "angle" if plans[0].quantity.angle else "continuous"
    provenance = {key: aligned.metadata.provenance[key] for key in ("method", "band_kinds")}
    return aligned.with_metadata(quantity=quantity, classes={}, provenance=provenance)


def _align_majority(source: LayerSource, grid: Grid) -> TiledRaster:
    if source.is_raster:
        return resample_classes(source.raster, grid, legend=source.legend)
    return compute_majority_class(source.measure_classes(grid))


def _align_distance(source: LayerSource, grid: Grid) -> TiledRaster:
    from wildfire_gis.alignment.distance import compute_distance

    return compute_distance(source.require_features(), grid, source.label)


def _align_density(source: LayerSource, grid: Grid) -> TiledRaster:
    from wildfire_gis.alignment.density import compute_density

    return compute_density(source.require_features(), grid, source.label)


KINDS: dict[str, Callable[[LayerSource, Grid], TiledRaster]] = {
    "continuous": _resample_layer,
    "total": partial(_resample_layer, method="sum"),
    "probability": partial(_resample_layer, method="probability"),
    "angle": partial(_resample_layer, method="circular"),
    "classes": lambda source, grid: compute_class_fractions(source.measure_classes(grid)),
    "majority": _align_majority,
    "distance": _align_distance,
    "density": _align_density,
    "terrain": lambda source, grid: compute_terrain(source.require_continuous_raster(), grid),
}


def align_layer(layer: Layer, grid: Grid, years: YearRange | None = None) -> TiledRaster:
    """Put `layer` on `grid` by its `kind`, which is inferred if it is None. A dated series is averaged over `years`."""
    source = LayerSource(layer, is_predictor=True, years=years)
    kind = source.require_kind()
    return source.finish_layer(KINDS[kind](source, grid), kind)
