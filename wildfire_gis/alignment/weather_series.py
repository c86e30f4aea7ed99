"""Aligned weather: the schema of weather.json, and the series that it describes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from wildfire_gis.alignment.manifest import StoredModel
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.geotiff import read_tile
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.time_axis import format_month

WEATHER_DIRECTORY = "weather"  # inside the aligned directory
WEATHER_FILE = "weather.json"
FORMAT_VERSION = 1
DIGEST_LENGTH = 16


class YearRecord(StoredModel):
    """One GeoTIFF of a series."""

    file_fingerprint: Annotated[str | None, Field(alias="sources")]  # of the source files; None if there are none
    source_digest: Annotated[str | None, Field(alias="source_values")]
    month_digests: Annotated[dict[int, str], Field(alias="months")]  # of the aligned values, by dated month
    # Each distinct mask of the nodes that are far from any data, by the first dated month that has it.
    uncovered_masks: Annotated[dict[int, str], Field(alias="uncovered")]


class SeriesRecord(StoredModel):
    """One aligned variable."""

    fingerprint: Annotated[str | None, Field(alias="fingerprint")]  # of the settings and all source files
    factor: Annotated[int, Field(alias="factor")]
    units: Annotated[str, Field(alias="units")]
    is_total: Annotated[bool, Field(alias="total")]
    notes: Annotated[tuple[str, ...], Field(alias="notes")]
    years: Annotated[dict[int, YearRecord], Field(alias="years")]


class WeatherManifest(StoredModel):
    """The contents of weather.json."""

    format_version: Annotated[int, Field(alias="format")]
    crs: Annotated[str, Field(alias="crs")]
    geometry: Annotated[tuple[float, float, float, float, int, int], Field(alias="grid")]  # the other fields of Grid
    series: Annotated[dict[str, SeriesRecord], Field(alias="series")]

    @classmethod
    def from_records(cls, grid: Grid, records: dict[str, SeriesRecord]) -> Self:
        geometry = (grid.west, grid.north, grid.cell_width, grid.cell_height, grid.height, grid.width)
        return cls(format_version=FORMAT_VERSION, crs=grid.crs.to_wkt(), geometry=geometry, series=records)


@dataclass(frozen=True, eq=False)
class WeatherSeries:
    """One aligned weather variable, with a value at every node of its lattice in every month of its span.

    The lattice is the stack's grid, coarsened by `factor` from its north-west corner. A month is the integer
    ``12 * year + month - 1``.

    Attributes
    ----------
    directory : pathlib.Path
        The directory of the GeoTIFFs, one for each year.
    lattice : Grid
        The grid of the GeoTIFFs.
    record : SeriesRecord
        The series' entry in ``weather.json``.
    """

    directory: Path
    lattice: Grid
    record: SeriesRecord

    @property
    def first_month(self) -> int:
        """The first month."""
        return min(self.record.years[min(self.record.years)].month_digests)

    @property
    def last_month(self) -> int:
        """The last month."""
        return max(self.record.years[max(self.record.years)].month_digests)

    @property
    def factor(self) -> int:
        """The side of one node, in cells of the grid."""
        return self.record.factor

    @property
    def extent(self) -> Tile:
        """The whole lattice."""
        return self.lattice.extent

    @property
    def is_total(self) -> bool:
        """Whether the values are amounts that accumulate over the month and are never negative, as precipitation."""
        return self.record.is_total

    @property
    def units(self) -> str:
        """The unit of the values, or "" if the source states none."""
        return self.record.units

    @property
    def files(self) -> list[Path]:
        """The GeoTIFFs, in order of year."""
        return [self.directory / get_year_file(year) for year in sorted(self.record.years)]

    def read_months(self, start: int, stop: int, window: Tile | None = None) -> Array:
        """Return the months from `start` up to `stop` as float32 [month, row, col], by default on the whole lattice."""
        window = window or self.extent
        if start < stop and (start < self.first_month or stop > self.last_month + 1):
            raise InputError(
                f"The weather series {self.directory.name!r} runs from {format_month(self.first_month)} to "
                f"{format_month(self.last_month)}, but {format_month(start)} to {format_month(stop - 1)} is needed."
            )
        values = np.empty((max(stop - start, 0), *window.shape), np.float32)
        for year in sorted({month // 12 for month in range(start, stop)}):
            file_start = max(12 * year, self.first_month)
            months = np.arange(max(start, file_start), min(stop, 12 * year + 12))
            values[months - start] = read_tile(self.directory / get_year_file(year), window)[months - file_start]
        return values

    def compute_digest(self, last_month: int) -> str:
        """Return a digest of the values through `last_month`. Later months do not affect it."""
        digests = sorted(item for year in self.record.years.values() for item in year.month_digests.items())
        text = repr([self.factor, self.is_total, *(item for item in digests if item[0] <= last_month)])
        return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]

    def __repr__(self) -> str:
        span = f"{format_month(self.first_month)} to {format_month(self.last_month)}"
        return f"<WeatherSeries {self.directory.name} from {span} on {self.lattice!r}>"


def get_year_file(year: int) -> str:
    return f"{year:04}.tif"


def coarsen_grid(grid: Grid, factor: int) -> Grid:
    """Return the lattice whose nodes are `factor` by `factor` cells of `grid`, from the same north-west corner."""
    height, width = (-(-size // factor) for size in grid.shape)
    return Grid(grid.crs, grid.west, grid.north, grid.cell_width * factor, grid.cell_height * factor, height, width)


def open_weather(aligned_directory: Path, grid: Grid) -> dict[str, WeatherSeries]:
    """Return the aligned series by name: none if there is no manifest, or if it was made for another grid."""
    directory = aligned_directory / WEATHER_DIRECTORY
    path = directory / WEATHER_FILE
    if not path.exists():
        return {}
    try:
        manifest = WeatherManifest.model_validate_json(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged, or of a newer format. Align the weather again.") from error
    if Grid(parse_crs(manifest.crs), *manifest.geometry) != grid:
        return {}
    return {
        name: WeatherSeries(directory / name, coarsen_grid(grid, record.factor), record)
        for name, record in manifest.series.items()
    }
