"""Writing, finding and reading the set of maps of one prediction."""

from __future__ import annotations  # so that inspect.signature need not resolve the lazily imported types

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.display import format_band_range, render_html, summarize_notes
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.executor import get_execution
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import RasterMetadata, create_geotiff, read_metadata, read_tile, write_geotiff
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.map_specs import DENSITY_CLASS_COLOURS, MAP_SPECS, describe_outside_fraction, get_map_file
from wildfire_gis.output_layout import REGION_SHARE_FILE
from wildfire_gis.ownership import check_outputs, stage_outputs
from wildfire_gis.scenario import Scenario
from wildfire_gis.time_axis import TimeAxis
from wildfire_gis.writers.styles import write_style
from wildfire_gis.zonal.region_fractions import REGION_DIGEST_KEY, compute_region_digest

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

OUTPUT_KIND = "predict"
REGION_METADATA = RasterMetadata(("Share in region",), "region", "Modelled cells", "share of cell", nodata=-1)


@dataclass(frozen=True, eq=False, repr=False)
class Maps:
    """The maps that `predict` wrote, or that `open_maps` found.

    Attributes
    ----------
    grid : Grid
        The grid of every map.
    paths : dict of str to Path
        The GeoTIFF of each map, by name. The first is the main map.
    outside_fraction : float or None
        The fraction of cell-months outside the model's area of applicability. None on the training stack.
    """

    grid: Grid
    paths: dict[str, Path]
    outside_fraction: float | None = None

    @property
    def scenario(self) -> Scenario | None:
        """The regional totals under the baseline and under these layers. None without a baseline."""
        return Scenario.from_provenance(read_metadata(self._get_path()).provenance)

    def describe_applicability(self) -> str:
        """Return a sentence that states `outside_fraction`, or an empty string if it is None."""
        return describe_outside_fraction(self.outside_fraction)

    def read(self, name: str | None = None) -> Array:
        """Read one map into memory.

        Parameters
        ----------
        name : str, optional
            A key of `paths`. By default, the main map.

        Returns
        -------
        ndarray
            The values as (band, row, column), with NaN for nodata.

        Raises
        ------
        InputError
            If there is no map called `name`.
        """
        return read_tile(self._get_path(name))

    def to_xarray(self) -> xr.Dataset:
        """Return the maps as an xarray Dataset. Over 32 MB, values are read on demand.

        Returns
        -------
        xarray.Dataset
            One variable per map, with NaN for nodata and a CRS that rioxarray reads. The dimensions are ``y`` and
            ``x``, after ``month`` (1 to 12) in a monthly map, or ``time`` in an outlook, which also has the
            coordinates ``lead`` and ``note``.
        """
        from wildfire_gis.xarray_export import open_dataset

        dataset = open_dataset(self.grid, {name: [path] for name, path in self.paths.items()})
        if outlook := read_metadata(self._get_path()).provenance.get("outlook"):
            return dataset.assign_coords(lead=("time", outlook["leads"]), note=("time", outlook["notes"]))
        return dataset

    def plot(self, name: str | None = None, month: int | str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one map with the colours and the legend of its QGIS style, in the coordinates of `grid`.

        Parameters
        ----------
        name : str, optional
            A key of `paths`. By default, the main map.
        month : int or str, optional
            A month such as 7 or "Jul" or, in an outlook, "2012-07". By default, the month with the largest sum.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        InputError
            If there is no map called `name`, or it has no band for `month`.
        """
        from wildfire_gis.writers.plots import plot_map

        return plot_map(self._get_path(name), self.grid, month, ax)

    def _get_path(self, name: str | None = None) -> Path:
        return lookup_option("map", name or next(iter(self.paths)), self.paths)

    def _list_tables(self) -> list[pd.DataFrame]:
        """Return the tables of the HTML representation."""
        import pandas as pd

        metadata_by_name = {name: read_metadata(path) for name, path in self.paths.items()}
        rows = {name: (format_band_range(item.bands), item.units) for name, item in metadata_by_name.items()}
        return [pd.DataFrame.from_dict(rows, orient="index", columns=["bands", "units"])]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(self.paths)} on {self.grid!r}>"

    def _repr_html_(self) -> str:
        main_path = self._get_path()
        metadata = read_metadata(main_path)
        fields = {
            "Grid": self.grid,
            "Directory": main_path.parent,
            "Model": metadata.provenance.get("model"),
            "Fitted to": describe_training_fires(metadata.provenance),
        }
        notes = [self.describe_applicability()]
        if scenario := self.scenario:
            notes += [scenario.describe(), scenario.note]
        if outlook := metadata.provenance.get("outlook"):
            notes += summarize_notes(metadata.bands, outlook["notes"])
        return render_html(type(self).__name__, fields, tables=self._list_tables(), notes=notes)


def build_map_metadata(name: str, period_names: tuple[str, ...], provenance: Mapping[str, Any]) -> RasterMetadata:
    """Return the metadata of the map `name`, for a model whose periods are `period_names`."""
    spec = MAP_SPECS[name]
    is_monthly = TimeAxis.from_band_names(period_names).is_climatology
    title = spec.title.format(period="month" if is_monthly else "year")
    if fires_description := describe_training_fires(provenance):
        title = f"{title} ({fires_description})"
    bands = ("Year",) if spec.is_annual else period_names
    metadata = RasterMetadata(bands, spec.quantity, title, spec.units, provenance=provenance)
    if spec.quantity != "classes":
        return metadata
    return replace(metadata, dtype="uint8", nodata=0, classes=_build_class_legend(provenance["class_breaks"]))


def _build_class_legend(breaks: Iterable[float]) -> dict[int, tuple[str, str]]:
    limits = [np.format_float_positional(value, trim="-") for value in breaks]
    ranges = [f"under {limits[0]}", *map(" to ".join, pairwise(limits)), f"{limits[-1]} or more"]
    entries = [
        (f"{label}: {value_range}", colour)
        for (label, colour), value_range in zip(DENSITY_CLASS_COLOURS.items(), ranges, strict=True)
    ]
    return dict(enumerate(entries, start=1))


def find_maps(directory: Path) -> dict[str, Path]:
    """Return the maps that `predict` wrote in `directory`. A user's raster with the name of a map is skipped."""
    paths = {}
    for name in MAP_SPECS:
        path = directory / get_map_file(name)
        with suppress(InputError):
            if path.is_file() and "model" in read_metadata(path).provenance:
                paths[name] = path
    return paths


def describe_training_fires(provenance: Mapping[str, Any]) -> str:
    """Return the source, filters and years of the fires that a map's model was fitted to.

    >>> provenance = {"fires_description": "fires.csv; cause human", "first": "2001-01-01", "last": "2010-12-31"}
    >>> describe_training_fires(provenance)
    'fires.csv; cause human; 2001 to 2010'
    """
    years = [str(provenance[key])[:4] for key in ("first", "last") if key in provenance]
    year_range = " to ".join(dict.fromkeys(years))
    return "; ".join(filter(None, [provenance.get("fires_description"), year_range]))


def check_map_files(
    directory: PathLike, names: Iterable[str], *, inputs: Iterable[PathLike] = (), overwrite: bool = False
) -> None:
    """Raise the InputError that `write_maps` would raise for the maps `names`, without writing."""
    file_names = [get_map_file(name) for name in names]
    check_outputs(directory, file_names, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)


def write_maps(
    directory: Path,
    grid: Grid,
    map_metadata: Mapping[str, RasterMetadata],
    tiles: Iterable[tuple[Tile, Mapping[str, Array]]],
    *,
    region: Array,
    inputs: Iterable[PathLike] = (),
    overwrite: bool = False,
) -> None:
    """Write the maps and their styles in one pass over `tiles`, replacing the maps of the previous run.

    `region` is the fraction of each cell inside the region. If any cell is partly outside, it is written beside
    the maps, because `summarize` needs it and the aligned directory may change or be elsewhere.
    """
    file_names = _list_map_files(map_metadata, region)
    with stage_outputs(directory, file_names, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite) as outputs:
        write_map_files(outputs.staging_directory, grid, map_metadata, tiles, region)


def _has_partial_cells(region: Array) -> bool:
    return bool(((region > 0) & (region < 1)).any())


def _list_map_files(names: Iterable[str], region: Array) -> list[str]:
    file_names = [get_map_file(name) for name in names]
    return [*file_names, REGION_SHARE_FILE] if _has_partial_cells(region) else file_names


def write_map_files(
    directory: Path,
    grid: Grid,
    map_metadata: Mapping[str, RasterMetadata],
    tiles: Iterable[tuple[Tile, Mapping[str, Array]]],
    region: Array,
) -> None:
    """Write the maps, their styles and any partial region fractions to `directory`, with no ownership check."""
    region_digest = compute_region_digest(region) if _has_partial_cells(region) else None
    with ExitStack() as open_files:
        tile_writers = {}
        for name, metadata in map_metadata.items():
            path = directory / get_map_file(name)
            tagged_metadata = replace(metadata, provenance={**metadata.provenance, REGION_DIGEST_KEY: region_digest})
            geotiff = create_geotiff(path, grid, tagged_metadata, threads=get_execution().threads)
            tile_writers[name] = open_files.enter_context(geotiff)
        for tile, maps in tiles:
            for name, values in maps.items():
                tile_writers[name](tile, values)
    if region_digest:
        write_geotiff(directory / REGION_SHARE_FILE, grid, REGION_METADATA, region[None])
    for file_name in _list_map_files(map_metadata, region):
        write_style(directory / file_name)
