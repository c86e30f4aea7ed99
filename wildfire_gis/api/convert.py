"""convert: write one raster, vector file or fire record as a raster on a grid."""

from __future__ import annotations  # so that inspect.signature need not resolve the lazily imported types

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from wildfire_gis.alignment.band_selection import BandSelection, BandsLike, format_band_items
from wildfire_gis.alignment.conversion import (
    ConversionOptions,
    convert_sources,
    parse_methods,
)
from wildfire_gis.alignment.layers import Layer, LayerSource
from wildfire_gis.alignment.source_lists import list_separate_sources, name_sources
from wildfire_gis.alignment.source_types import CRSLike, DataSource, RasterSource, VectorSource
from wildfire_gis.alignment.target_grid import GridOptions
from wildfire_gis.display import format_band_range, render_html
from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike, check_inputs_preserved, list_source_files
from wildfire_gis.grid import Grid
from wildfire_gis.progress import log
from wildfire_gis.writers.formats import FORMATS, check_destination, write_raster
from wildfire_gis.zonal.months import MonthSelection, parse_months

if TYPE_CHECKING:
    import geopandas as gpd

    from wildfire_gis.readers.fires.ledger import Ledger

BATCH_SUFFIX = ".tif"


@dataclass(frozen=True, repr=False)
class ConversionResult:
    """The raster that `convert` wrote. It is path-like, so it can be the source of another call.

    Attributes
    ----------
    path : pathlib.Path
        The file that was written.
    grid : Grid
        Its grid.
    method : str
        The method that was used, or the method of each band, separated by commas.
    reason : str
        Why that method was used.
    bands : tuple of str
        The band names.
    ledger : Ledger or None
        For the method ``"count"``, the numbers of records that were read, kept, filtered out and invalid.
    """

    path: Path
    grid: Grid
    method: str
    reason: str
    bands: tuple[str, ...]
    ledger: Ledger | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<ConversionResult {self.path.name} ({self.method}) on {self.grid!r}>"

    def _repr_html_(self) -> str:
        fields = {
            "File": self.path,
            "Grid": self.grid,
            "Bands": format_band_range(self.bands),
            "Method": self.method,
            "Reason": self.reason,
            "Fires": self.ledger,
        }
        return render_html("Converted raster", fields)


@overload
def convert(
    source: DataSource, destination: PathLike, *, batch: Literal[False] = False, **options: Any
) -> ConversionResult: ...
@overload
def convert(
    source: DataSource, destination: PathLike, *, batch: Literal[True], **options: Any
) -> list[ConversionResult]: ...
def convert(  # type: ignore[misc]  # the overloads abbreviate these keywords as `options`
    source: DataSource,
    destination: PathLike,
    *,
    like: Grid | RasterSource | None = None,
    crs: CRSLike | None = None,
    resolution: float | str | None = None,
    bounds: Sequence[float] | None = None,
    method: str | None = None,
    legend: str | None = None,
    layer: str | None = None,
    column: str | None = None,
    source_crs: CRSLike | None = None,
    fires: Mapping[str, Any] | None = None,
    bands: BandsLike | None = None,
    months: MonthSelection | None = None,
    reclassify: PathLike | None = None,
    by: Literal["month", "year", "year-month"] | None = None,
    clip: VectorSource | None = None,
    stack: bool = False,
    aggregate: Literal["sum", "mean", "min", "max"] | None = None,
    scale: float = 1.0,
    offset: float = 0.0,
    batch: bool = False,
    nodata: float | None = None,
    overwrite: bool = False,
) -> ConversionResult | list[ConversionResult]:
    """Write a raster, features or fires as a raster on a grid, with a QGIS style beside it.

    The steps run in this order: `bands` and `months`, `reclassify`, resampling, `clip`, `stack`, `aggregate`, and
    `scale` and `offset`.

    Parameters
    ----------
    source : path, list of paths, rasterio dataset, xarray.DataArray or pandas.DataFrame
        The data to convert. A path may be a glob, a directory or a zip archive.
    destination : path
        The file to write. Its extension selects the format: .tif, .img, .bil, .asc or .nc. With `batch`, a directory.
    like : Grid, path or rasterio dataset, optional
        The grid to use, or a raster that has it. It excludes `crs`, `resolution` and `bounds`.
    crs : str, int or CRS, optional
        The CRS of the grid. By default, that of `source`.
    resolution : float or str, optional
        The cell size, in the units of `crs` or with a unit, such as ``"4km"``. By default, the pixel size of a raster.
        It is required for features and fires.
    bounds : sequence of float, optional
        West, south, east and north in `crs`. By default, the grid covers `clip`, or else `source`.
    method : str, optional
        One of "majority", "mean", "sum", "probability", "circular", "bilinear", "cubic", "nearest", "min" and "max", or
        one of these for each band, separated by commas; or "fractions", "count", "distance", "density" or "terrain".
        GDAL's "mode", "average" and "near" are accepted. By default, the method that conserves each band's quantity.
    legend : str, optional
        The name of the legend of a class raster, such as ``"nlcd"``. By default, it is detected.
    layer : str, optional
        The layer of a GeoPackage, or the variable of a NetCDF file.
    column : str, optional
        The attribute that holds the classes of polygons.
    source_crs : str, int or CRS, optional
        The CRS of a source that states none.
    fires : mapping, optional
        Keyword arguments of `read_fires`, for the method "count".
    bands : str, int or sequence, optional
        The bands to keep, by number from 1 or by name, such as ``"1,3-5"`` or ``"2011-01:2015-12"``.
    months : str, int or sequence, optional
        The calendar months whose bands or fires to keep, such as ``"Jun-Sep"`` or ``[6, 7]``.
    reclassify : path, optional
        A table with the columns ``from``, ``to`` and, optionally, ``label``, which replaces the pixels' values.
    by : {"month", "year", "year-month"}, optional
        For the method "count", one band for each calendar month, year or dated month.
    clip : path or geopandas.GeoDataFrame, optional
        Polygons outside which cells are nodata. Totals and probabilities are those of the part of a cell inside.
    stack : bool, default False
        Whether each file of `source` gives bands of the result, instead of a tile or a month.
    aggregate : {"sum", "mean", "min", "max"}, optional
        The statistic that reduces all bands to one.
    scale, offset : float, default 1 and 0
        Write ``value * scale + offset``, without units.
    batch : bool, default False
        Whether to convert each file of `source` to a GeoTIFF of its own in `destination`.
    nodata : float, optional
        The value for cells without data. By default, that of `source`, unless a result could equal it.
    overwrite : bool, default False
        Whether to replace an existing `destination`. An input is never replaced.

    Returns
    -------
    ConversionResult
        With `batch`, a list with one for each file.

    Raises
    ------
    InputError
        If `source` cannot be read, has no data on the grid or does not suit `method`, or if `destination` may not be
        replaced. The destination is then unchanged. A batch converts all other files first, and names each failure.

    Examples
    --------
    >>> import geopandas as gpd
    >>> import wildfire_gis as wg
    >>> points = gpd.GeoDataFrame(geometry=gpd.points_from_xy([500, 2500], [500, 1500]), crs="EPSG:5070")
    >>> result = wg.convert(points, "counts.tif", resolution="1km")
    >>> result.method, result.grid.shape, result.ledger.kept
    ('count', (2, 3), 2)
    """
    destination = Path(destination).expanduser()
    if stack and batch:
        raise InputError("--stack writes one file and --batch writes one for each source. Choose one of them.")
    paths: list[Any] = list_separate_sources(source) if stack or batch else [source]
    names = name_sources(paths) if stack or batch else [""]
    settings = {"legend": legend, "layer": layer, "column": column, "crs": source_crs, "reclassify": reclassify}
    layers = {name: Layer.from_value({"path": path, **settings}) for name, path in zip(names, paths, strict=True)}
    selection = BandSelection(format_band_items(bands), () if months is None else parse_months(months))
    shared_inputs = [file for value in (like, clip, reclassify) for file in list_source_files(value)]
    inputs = [file for path in paths for file in list_source_files(path)] + shared_inputs
    if batch:
        _check_batch_directory(destination, names, inputs)
    else:
        check_destination(destination, inputs, overwrite=overwrite)
    methods = parse_methods(method)
    grid_options = GridOptions.from_arguments(like, crs, resolution, bounds)
    polygons = None if clip is None else _read_clip_polygons(clip)
    if polygons is not None:
        grid_options = replace(grid_options, clip_outline=(polygons.geometry.to_numpy(), polygons.crs))
    options = ConversionOptions(grid_options, methods, fires or {}, by, polygons, aggregate, scale, offset)
    converter = Converter(selection, options, nodata, overwrite)
    if batch:
        return converter.write_batch(layers, destination, shared_inputs)
    return converter.write_file(layers, destination, inputs)


def _read_clip_polygons(clip: VectorSource) -> gpd.GeoDataFrame:
    from wildfire_gis.readers.vectors import read_polygons

    return read_polygons(clip)


def _check_batch_directory(directory: Path, names: Sequence[str], inputs: list[Path]) -> None:
    if directory.is_file() or (directory.suffix.lower() in FORMATS and not directory.is_dir()):
        raise InputError(f"{directory} names a file, but --batch writes to a directory. Give a directory as DST.")
    check_inputs_preserved(inputs, [directory / f"{name}{BATCH_SUFFIX}" for name in names])


@dataclass(frozen=True)
class Converter:
    """Writes sources with the validated options of one call of `convert`."""

    selection: BandSelection
    options: ConversionOptions
    nodata: float | None
    overwrite: bool

    def write_file(self, layers: Mapping[str, Layer], path: Path, inputs: list[Path]) -> ConversionResult:
        """Write `layers` as the bands of one file."""
        methods = tuple(self.options.methods)
        sources = {
            name: LayerSource(layer, selection=self.selection, methods=methods) for name, layer in layers.items()
        }
        converted = convert_sources(sources, self.options)
        raster = converted.raster
        nodata = converted.default_nodata if self.nodata is None else self.nodata
        write_raster(raster, path, inputs, nodata=nodata, overwrite=self.overwrite, dates=converted.dates)
        bands = raster.metadata.bands
        return ConversionResult(path, raster.grid, converted.method, converted.reason, bands, converted.ledger)

    def write_batch(
        self, layers: Mapping[str, Layer], directory: Path, shared_inputs: list[Path]
    ) -> list[ConversionResult]:
        """Write one file for each layer. Raise one InputError at the end for all that failed."""
        results = []
        failures = []
        for name, layer in layers.items():
            path = directory / f"{name}{BATCH_SUFFIX}"
            inputs = list_source_files(layer.path) + shared_inputs
            log.info("Converting %s", layer.path)
            try:
                check_destination(path, inputs, overwrite=self.overwrite)
                results.append(self.write_file({name: layer}, path, inputs))
            except InputError as error:
                failures.append(f"  {layer.path}: {error}")
        if failures:
            summary = f"{len(failures)} of {len(layers)} files failed; {len(results)} were written to {directory}."
            raise InputError("\n".join([summary, *failures]))
        return results
