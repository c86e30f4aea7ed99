"""Collect the gaps of a fire record: those that the user declares, and those that its counts reveal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import shapely

from wildfire_gis.alignment.exposure import Exposure, Gap, GapReason, compute_time_index, parse_span
from wildfire_gis.alignment.gap_scan import OUTLINE_CRITERIA, BlockScan
from wildfire_gis.alignment.gap_statistics import Criteria, Run, find_gap_runs
from wildfire_gis.alignment.polygons import compute_coverage, convert_to_cell_units
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.geodesy import WGS84, transform_points, unwrap_longitude
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.discovery import get_source_label
from wildfire_gis.readers.vectors import read_polygons

REGION_CRITERIA = Criteria(min_expected=30, min_years=0)
POLYGON_CRITERIA = OUTLINE_CRITERIA._replace(quiet_year_deviations=1.28)  # the 10th percentile of annual counts
MIN_EXPECTED_OUTSIDE_FILE = 20  # fires; fewer may be a fire-free start or end of a complete record
MIN_EXCLUDED_FRACTION = 0.2  # of a cell's area in the region: a cell with more than this in a gap is excluded
MIN_INTERIOR_FRACTION = 0.95  # a polygon is tested on these cells, which hold few of its neighbours' fires
MAX_FILTERED_RATIO = 1 / 3  # of the expected fires after the filters: with more, the record covers those fires
MIN_FILTERED_FIRES = 3


class DeclaredGap(NamedTuple):
    span: tuple[date, date]
    polygons: gpd.GeoDataFrame | None
    name: str | None


@dataclass(frozen=True)
class CoverageOptions:
    """The validated values of `fires.coverage` and `fires.unobserved`."""

    detect: bool
    declared: tuple[DeclaredGap, ...]

    @classmethod
    def from_arguments(cls, coverage: str, unobserved: Sequence[Mapping[str, Any]] | None) -> Self:
        detect = lookup_option("fires.coverage", coverage, {"detect": True, "complete": False})
        entries = () if unobserved is None else unobserved
        if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping) for entry in entries):
            raise InputError(
                f"fires.unobserved is {unobserved!r}, but it must be a list of tables, "
                "like [{ years = [1994, 1995] }]."
            )
        return cls(detect, tuple(map(_parse_declared_gap, entries)))


def _parse_declared_gap(entry: Mapping[str, Any]) -> DeclaredGap:
    for key in entry:
        lookup_option("key of fires.unobserved", key, dict.fromkeys(("years", "region"), True))
    years: Any = entry.get("years")
    if isinstance(years, list | tuple) and len(years) == 1:
        years = [years[0], years[0]]
    span = parse_span(years, "fires.unobserved.years")
    region = entry.get("region")
    if region is None:
        return DeclaredGap(span, None, None)
    polygons = read_polygons(region)
    names = get_polygon_names(polygons)
    if names and len(names) <= 3:
        return DeclaredGap(span, polygons, ", ".join(names))
    is_frame = isinstance(region, gpd.GeoDataFrame | gpd.GeoSeries)
    return DeclaredGap(
        span, polygons, None if is_frame else get_source_label(region).replace("\\", "/").rpartition("/")[2]
    )


def get_polygon_names(polygons: gpd.GeoDataFrame) -> list[str]:
    """Return the values of the text column that best names `polygons`; an empty list if there is none."""
    columns = [name for name in polygons if polygons[name].dtype.kind == "O" and name != polygons.geometry.name]
    if not columns:
        return []
    column = max(columns, key=lambda name: ("name" in str(name).lower(), polygons[name].nunique()))
    return polygons[column].astype(object).fillna("").astype(str).tolist()


class FireLocations(NamedTuple):
    """Fires in modelled cells, in order of cell."""

    cells: Array
    times: Array  # flat indices into [year, period]

    def select(self, rows: Array) -> FireLocations:
        return FireLocations(self.cells[rows], self.times[rows])


class GapCollector:
    """The gaps found so far, and the zones into which they divide the grid."""

    def __init__(self, grid: Grid, modelled: Array, span: tuple[date, date], *, monthly: bool) -> None:
        self.grid = grid
        self.modelled = modelled  # the fraction of each modelled cell in the region
        self.span = span
        self.monthly = monthly
        self.period_count = 12 if monthly else 1
        self.gaps: list[Gap] = []
        self.zones: Array | None = None
        self.zone_gaps: list[list[Gap]] = [[]]
        self.exposure = Exposure.from_gaps(span, self.zone_gaps, None, monthly=monthly)

    def add_declared_gap(self, declared: DeclaredGap) -> None:
        """Exclude every month (or year, in a record without months) that `declared.span` touches."""
        mask = None
        if declared.polygons is not None:
            mask = self._rasterize_polygon(shapely.union_all(self._convert_polygons(declared.polygons)))
            if not mask.any():
                raise InputError(
                    f"The region of fires.unobserved for {declared.span[0].year} to {declared.span[1].year} covers no "
                    f"modelled cell by more than {MIN_EXCLUDED_FRACTION:.0%}. Check its CRS, or remove that entry."
                )
        first, last = max(declared.span[0], self.span[0]), min(declared.span[1], self.span[1])
        if first <= last:
            gap = self._create_gap(self._get_time_index(first), self._get_time_index(last) + 1, "declared")
            self._add_gaps([replace(gap, name=declared.name)], mask)

    def add_gaps_outside_file(self, fires: FireLocations, file_span: tuple[date, date]) -> None:
        """Exclude the periods before the file's first record and after its last, if many fires are expected in them."""
        counts, exposure = self._tabulate_fires(fires)
        start, end = np.clip([self._get_time_index(day) for day in file_span], 0, counts.size - 1)
        in_file = np.zeros(counts.shape, dtype=bool)
        in_file.ravel()[start : end + 1] = True
        expected = (exposure * counts.sum(axis=0) / np.maximum((exposure * in_file).sum(axis=0), 1)).ravel()
        for outside in (np.arange(start), np.arange(end + 1, counts.size)):
            if expected[outside].sum() >= MIN_EXPECTED_OUTSIDE_FILE:
                indices = outside[exposure.ravel()[outside] > 0]
                gap = self._create_gap(indices[0], indices[-1] + 1, "outside the file's dates")
                self._add_gaps([replace(gap, recorded_fires=0, expected_fires=round(expected[outside].sum()))], None)

    def detect_gaps(self, unfiltered: FireLocations, filtered: FireLocations, region: gpd.GeoDataFrame | None) -> None:
        """Test the whole region, then each polygon of `region`, then blocks of cells."""
        self._add_runs(find_gap_runs(*self._tabulate_fires(unfiltered), REGION_CRITERIA), None, None, filtered)
        shapes = np.empty(0, dtype=object) if region is None else self._convert_polygons(region)
        names = [] if region is None else get_polygon_names(region)
        if len(shapes) > 1:
            for index, runs in self._test_polygons(shapes, unfiltered):
                self._add_runs(runs, self._rasterize_polygon(shapes[index]), names[index] if names else None, filtered)
        observed = self._select_observed(unfiltered)
        if len(observed.cells) < OUTLINE_CRITERIA.min_expected:
            return
        for mask, runs in BlockScan(*observed, self.exposure, self.modelled > 0).find_gaps():
            rows, cols = np.divmod(observed.cells[mask.ravel()[observed.cells]], self.grid.width)
            enclosing_indices = np.flatnonzero(
                shapely.contains_xy(shapes, np.median(cols) + 0.5, np.median(rows) + 0.5)
            )
            name = f"an area centred in {names[enclosing_indices[0]]}" if names and len(enclosing_indices) else None
            self._add_runs(runs, mask & (self.modelled > 0), name, filtered)

    def _test_polygons(self, shapes: Array, fires: FireLocations) -> Iterator[tuple[int, list[Run]]]:
        criteria = POLYGON_CRITERIA._replace(area_count=len(shapes))
        for index, shape in enumerate(shapes):
            if (tile := self._get_polygon_tile(shape)) is None:
                continue
            strip = fires.select(np.arange(*np.searchsorted(fires.cells, np.multiply(tile.window[0], self.grid.width))))
            cols = strip.cells % self.grid.width
            nearby = strip.select((cols >= tile.col) & (cols < tile.col + tile.width))
            if len(nearby.cells) < criteria.min_expected:
                continue
            is_interior = compute_coverage(shape, tile) >= MIN_INTERIOR_FRACTION * self.modelled[tile.slices]
            rows, cols = np.divmod(nearby.cells, self.grid.width)
            inside = nearby.select(is_interior[rows - tile.row, cols - tile.col])
            if runs := find_gap_runs(*self._tabulate_fires(inside), criteria):
                yield index, runs

    def _add_runs(self, runs: list[Run], mask: Array | None, name: str | None, filtered: FireLocations) -> None:
        """Exclude `runs` in `mask`, except where only fires that the filters drop are missing."""
        if not runs:
            return
        counts, exposure = self._tabulate_fires(
            filtered if mask is None else filtered.select(mask.ravel()[filtered.cells])
        )
        is_reference = np.ones(counts.shape, dtype=bool)
        for run in runs:
            is_reference.ravel()[run.start : run.stop] = False
        rates = (counts * is_reference).sum(axis=0) / np.maximum((exposure * is_reference).sum(axis=0), 0.5)
        gaps = []
        for run in runs:
            recorded, expected = (table.ravel()[run.start : run.stop].sum() for table in (counts, exposure * rates))
            if recorded < max(MIN_FILTERED_FIRES, MAX_FILTERED_RATIO * expected):
                gap = replace(self._create_gap(run.start, run.stop, "detected"), name=name or None)
                gaps.append(replace(gap, recorded_fires=round(run.recorded), expected_fires=round(run.expected)))
        self._add_gaps(gaps, mask)

    def _add_gaps(self, gaps: list[Gap], mask: Array | None) -> None:
        if not gaps:
            return
        if mask is None:
            self.zone_gaps = [zone_gaps + gaps for zone_gaps in self.zone_gaps]
        else:
            bounds = self._compute_bounds(mask)
            gaps = [replace(gap, bounds=bounds) for gap in gaps]
            self._split_zones(gaps, mask)
        self.gaps += gaps
        self.exposure = Exposure.from_gaps(self.span, self.zone_gaps, self.zones, monthly=self.monthly)

    def _split_zones(self, gaps: list[Gap], mask: Array) -> None:
        """Move the cells of `mask` to zones that also have `gaps`. No zone is left without a modelled cell."""
        if self.zones is None:
            self.zones = np.zeros(self.grid.shape, dtype=np.uint16)
        is_outside = (self.modelled > 0) & ~mask
        masked_zones = self.zones[mask]
        new_zones = np.arange(len(self.zone_gaps))
        for zone in np.unique(masked_zones):
            if np.any(self.zones == zone, where=is_outside):
                new_zones[zone] = len(self.zone_gaps)
                self.zone_gaps.append(self.zone_gaps[zone] + gaps)
            else:
                self.zone_gaps[zone] = self.zone_gaps[zone] + gaps
        self.zones[mask] = new_zones[masked_zones]

    def _select_observed(self, fires: FireLocations) -> FireLocations:
        fractions = self.exposure.fractions.reshape(len(self.zone_gaps), -1)
        return fires.select(fractions[self.exposure.get_zones(fires.cells), fires.times] > 0)

    def _tabulate_fires(self, fires: FireLocations) -> tuple[Array, Array]:
        """Return the counts of the observed `fires` and the exposure of their cells, as [year, period]."""
        fires = self._select_observed(fires)
        shape = self.exposure.max_fractions.shape
        counts = np.bincount(fires.times, minlength=shape[0] * shape[1]).reshape(shape)
        zone_weights = np.bincount(self.exposure.get_zones(fires.cells), minlength=len(self.zone_gaps))
        return counts, np.tensordot(zone_weights / max(len(fires.cells), 1), self.exposure.fractions, axes=1)

    def _get_time_index(self, day: date) -> int:
        return int(compute_time_index(day.year, day.month, self.span[0].year, self.period_count))

    def _create_gap(self, start: int, stop: int, reason: GapReason) -> Gap:
        months_per_period = 12 // self.period_count
        january = np.datetime64(f"{self.span[0].year:04}-01")
        first, last = january + np.array([start * months_per_period, stop * months_per_period - 1], "timedelta64[M]")
        return Gap(str(first), str(last), reason)

    def _convert_polygons(self, polygons: gpd.GeoDataFrame) -> Array:
        """Return valid geometries in cell units. One that cannot be projected becomes empty."""
        shapes = convert_to_cell_units(polygons, self.grid)
        return shapely.make_valid(np.where(np.isfinite(shapely.area(shapes)), shapes, shapely.Polygon()))

    def _get_polygon_tile(self, shape: shapely.Geometry) -> Tile | None:
        if shape.is_empty:
            return None
        left, top, right, bottom = shape.bounds
        return Tile.from_positions(np.array([top, bottom]), np.array([left, right])).intersect(self.grid.extent)

    def _rasterize_polygon(self, shape: shapely.Geometry) -> Array:
        mask = np.zeros(self.grid.shape, dtype=bool)
        if tile := self._get_polygon_tile(shape):
            modelled = self.modelled[tile.slices]
            mask[tile.slices] = (modelled > 0) & (compute_coverage(shape, tile) > MIN_EXCLUDED_FRACTION * modelled)
        return mask

    def _compute_bounds(self, mask: Array) -> tuple[float, ...]:
        """Return the west, south, east and north edges of `mask` in degrees."""
        rows = np.flatnonzero(mask.any(axis=1))
        cols = np.flatnonzero(mask.any(axis=0))
        outline = shapely.box(cols[0], rows[0], cols[-1] + 1, rows[-1] + 1)
        points = shapely.get_coordinates(outline.segmentize(outline.length / 64)) - 0.5
        x, y = transform_points(self.grid.crs, WGS84, *self.grid.centres(points[:, 1], points[:, 0]))
        if not self.grid.crs.is_geographic:
            x = unwrap_longitude(x, x[np.isfinite(x).argmax()])
        west, east = (end if abs(end) <= 180 else unwrap_longitude(end, 0) for end in (np.nanmin(x), np.nanmax(x)))
        return tuple(round(float(degrees), 2) for degrees in (west, np.nanmin(y), east, np.nanmax(y)))
