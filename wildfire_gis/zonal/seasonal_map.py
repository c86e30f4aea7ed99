"""The sum of an additive map over selected months, read tile by tile."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geotiff import RasterMetadata, read_grid, read_metadata, read_tile
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.map_specs import MAP_SPECS, get_map_file
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.progress import log
from wildfire_gis.zonal.months import MonthSelection, format_months, parse_months, select_dated_months
from wildfire_gis.zonal.region_fractions import find_region_raster

ADDITIVE_MAP_FILES = tuple(get_map_file(name) for name, spec in MAP_SPECS.items() if spec.zonal_columns)
IGNITIONS_KEY = "ignitions"  # in the provenance of a raster on a fuel grid, which is not a model's map


class SeasonalTile(NamedTuple):
    """One tile of a SeasonalMap. The per-cell arrays are 0 where the map has no data."""

    amount: Array  # fires, or hectares burnt, in the selected months
    reference: Array  # the amount in an outlook's average year or a scenario's baseline; otherwise `amount`
    region_fraction: Array  # the fraction of each cell inside the region
    cell_area: Array  # the area of each whole cell, in km²
    band_has_data: Array  # one boolean per band

    @property
    def mapped_area(self) -> Array:
        """The area of each cell inside the region, in km²."""
        return self.cell_area * self.region_fraction

    @property
    def density(self) -> Array:
        """The amount per km² of the whole cell, which the classes also use."""
        return np.divide(self.amount, self.cell_area, out=np.zeros_like(self.cell_area), where=self.cell_area > 0)


@dataclass(frozen=True)
class SeasonalMap:
    """A map whose cell values can be summed, and the bands to sum."""

    path: Path
    metadata: RasterMetadata
    grid: Grid
    region_path: Path | None
    bands: tuple[int, ...] | None  # zero-based; None selects every band that has data
    comparison_path: Path | None  # an outlook's ratio to normal, or a scenario's change from its baseline

    @classmethod
    def open(cls, path: Path, *, months: MonthSelection | None, aligned_directory: Path | None) -> Self:
        """Open the additive map for `path`, which is an output directory or any map in it."""
        map_path = _find_additive_map(path)
        metadata = read_metadata(map_path)
        grid = read_grid(map_path)
        bands = None if months is None else _find_bands(map_path, metadata, months)
        region_path = find_region_raster(map_path, metadata, grid, aligned_directory)
        comparison_path = _find_sibling(map_path, get_map_file(_get_comparison_name(metadata)))
        return cls(map_path, metadata, grid, region_path, bands, comparison_path)

    @property
    def is_fire_count(self) -> bool:
        """Whether the cells hold fires, and not hectares."""
        return self.metadata.units == MAP_SPECS["expected_fires"].units

    @property
    def is_outlook(self) -> bool:
        return self.metadata.time_axis.is_dated

    @property
    def column_names(self) -> tuple[str, str]:
        """The names of the total and density columns in a summary of this map."""
        names = MAP_SPECS["expected_fires" if self.is_fire_count else "burned_area"].zonal_columns
        assert names is not None
        return names

    def select_bands(self, band_has_data: Array) -> Array:
        """Return the indices of the selected months' bands or, by default, of the bands that have data."""
        return np.array(self.bands) if self.bands else np.flatnonzero(band_has_data)

    def get_band_names(self, bands: Array) -> list[str]:
        return [self.metadata.bands[band] for band in bands]

    def get_calendar_months(self, bands: Array) -> Array:
        """Return the month of each of `bands` from 1, or 0 if the map has no months."""
        time_axis = self.metadata.time_axis
        if time_axis.is_dated:
            return np.array([time_axis.dates[band].month for band in bands])
        return bands + 1 if time_axis.is_climatology else np.zeros_like(bands)

    def compute_class_breaks(self, band_has_data: Array) -> Array | None:
        """Return the map's class breaks per 1,000 km², prorated from a year to the selected months, if it has any."""
        annual_breaks = self.metadata.provenance.get("class_breaks")
        if not annual_breaks:
            return None
        bands_per_year = 12 if self.is_outlook else band_has_data.sum()
        return np.multiply(annual_breaks, len(self.select_bands(band_has_data)) / bands_per_year)

    def list_notes(self, bands: Array) -> list[str]:
        """Return the caveats that must accompany any result from `bands` of an outlook or a scenario."""
        provenance = self.metadata.provenance
        if "scenario" in provenance:
            return [provenance["scenario"]["note"]]
        months_by_note = defaultdict(list)
        for band, note in enumerate(provenance.get("outlook", {}).get("notes", ())):
            if note and band in bands:
                months_by_note[note].append(self.metadata.bands[band])
        return [f"{format_months(months)}: {note}" for note, months in months_by_note.items()]

    def find_probability_band(self, bands: Array) -> tuple[Path, int] | None:
        """Return the map and the band that hold the probability of a fire in `bands`, if there is one."""
        is_whole_year = self.metadata.time_axis.is_climatology and len(bands) == 12
        if not (is_whole_year or len(bands) == 1):
            return None
        path = _find_sibling(self.path, get_map_file("annual_probability" if is_whole_year else "probability"))
        return None if path is None else (path, 0 if is_whole_year else int(bands[0]))

    def read(self, tile: Tile) -> SeasonalTile | None:
        """Read and sum the selected bands of `tile`. Return None if it has no data."""
        values = read_tile(self.path, tile)
        band_has_data = np.array([not np.isnan(band).all() for band in values])
        if not band_has_data.any():
            return None
        bands = self.select_bands(band_has_data)
        if missing_months := self.get_band_names(bands[~band_has_data[bands]]):
            raise InputError(
                f"{self.path} is blank for {', '.join(missing_months)}: never observed. "
                f"Choose from: {', '.join(self.get_band_names(np.flatnonzero(band_has_data)))}."
            )
        amount = _sum_bands(values, bands)
        reference = _sum_bands(self._read_reference(values, tile), bands) if self.comparison_path else amount
        is_mapped = ~np.isnan(amount)
        region_fraction = read_tile(self.region_path, tile)[0] if self.region_path else 1.0
        cell_area = np.zeros(tile.shape)
        rows, cols = np.nonzero(is_mapped)
        cell_area[is_mapped] = self.grid.areas(rows + tile.row, cols + tile.col)
        return SeasonalTile(
            amount=np.where(is_mapped, amount, 0).astype(float),
            reference=np.where(is_mapped, reference, 0).astype(float),
            region_fraction=np.where(is_mapped, region_fraction, 0),
            cell_area=cell_area,
            band_has_data=band_has_data,
        )

    def _read_reference(self, values: Array, tile: Tile) -> Array:
        """Return the normal or baseline for `values`. A cell without a comparison counts as unchanged."""
        assert self.comparison_path is not None
        comparison = read_tile(self.comparison_path, tile)
        if self.is_outlook:
            return values / np.where(comparison > 0, comparison, 1)
        return values - np.nan_to_num(comparison)


def _sum_bands(values: Array, bands: Array) -> Array:
    """Sum in band order, so that rounding does not depend on the order in which months are listed."""
    return np.asarray(sum(values[band] for band in np.sort(bands)))


def _find_bands(path: Path, metadata: RasterMetadata, months: MonthSelection) -> tuple[int, ...]:
    if metadata.time_axis.is_climatology:
        return tuple(month - 1 for month in parse_months(months))
    if not metadata.time_axis.is_dated:
        raise InputError(f"{path} has no months, because its fires are dated only by year. Omit the months.")
    names = select_dated_months(months, metadata.bands)
    if missing_months := [name for name in names if name not in metadata.bands]:
        raise InputError(
            f"{path} has no outlook for {format_months(missing_months)}. Choose from: {format_months(metadata.bands)}."
        )
    return tuple(map(metadata.bands.index, names))


def _get_comparison_name(metadata: RasterMetadata) -> str:
    if metadata.time_axis.is_dated:
        return "ratio_to_normal"
    # "change" is the difference in the main map, which can be summed only if it is the burnt area.
    return "change" if metadata.units == MAP_SPECS["burned_area"].units else "expected_fires_change"


def _find_sibling(path: Path, file_name: str) -> Path | None:
    """Return the map `file_name` beside `path`, if the same run wrote both."""
    sibling = path.with_name(file_name)
    is_same_run = (
        sibling.exists()
        and read_metadata(sibling).provenance == read_metadata(path).provenance
        and read_grid(sibling) == read_grid(path)
    )
    return sibling if is_same_run else None


def _find_additive_map(path: Path) -> Path:
    """Return `path` if it is an additive map, or else the additive map that the same model wrote beside it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or directory. Check the path.")
    if path.is_dir():
        return _find_additive_map_in_directory(path)
    metadata = read_metadata(path)
    if metadata.quantity == "expected" and IGNITIONS_KEY not in metadata.provenance:
        return path
    if "model" not in metadata.provenance:
        raise InputError(
            f"{path} is not a map that predict wrote. Pass the output directory, or its expected_fires.tif."
        )
    for file_name in ADDITIVE_MAP_FILES:
        if sibling := _find_sibling(path, file_name):
            log.info("The cells of %s do not add up, so the totals come from %s.", path.name, sibling.name)
            return sibling
    raise InputError(
        f"The cells of {path} do not add up to fires, and the same model's expected_fires.tif is not beside it. "
        'Pass the output directory of a run with model.target = "occurrence" or "burned-area".'
    )


def _find_additive_map_in_directory(directory: Path) -> Path:
    maps_directory = OutputLayout(directory).maps
    if not maps_directory.is_dir():
        maps_directory = directory
    for file_name in ADDITIVE_MAP_FILES:
        if (maps_directory / file_name).exists():
            return maps_directory / file_name
    raise InputError(
        f"{directory} holds neither {' nor '.join(ADDITIVE_MAP_FILES)}, the maps whose cells can be summed. "
        'Run predict with model.target = "occurrence" or "burned-area".'
    )
