"""Cutting of lines at cell boundaries and at fixed distances. Lengths are on the ellipsoid, in km."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from wildfire_gis.alignment.segments import MAX_SEGMENT_METRES
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.geodesy import convert_to_ecef, get_metres_per_unit
from wildfire_gis.grid import Grid

KM_PER_UNIT = {"km": 1.0, "m": 0.001, "mi": 1.609344, "ft": 0.0003048}
MAX_LINE_KM = 20_000_000  # in all
MAX_SEGMENT_COUNT = 2_000_000
MAX_SCALE_FACTOR = 20  # an edge that is stretched more than this on the grid crosses the discontinuity of its CRS
MIN_LENGTH_KM = 1e-6  # a shorter piece is rounding error, as where a line passes through a cell's corner


class CellPieces(NamedTuple):
    """The pieces of lines that each lie in one cell."""

    feature_indices: Array
    cells: Array  # flat indices, or -1 outside the grid
    lengths: Array


def parse_segment_length(length: str) -> float:
    """Return `length` in km.

    >>> parse_segment_length("250 m")
    0.25
    """
    match = re.fullmatch(rf"\s*(\d*\.?\d+)\s*({'|'.join(KM_PER_UNIT)})\s*", str(length).lower())
    if not match or float(match[1]) == 0:
        raise InputError(
            f"segment_length is {length!r}, but must be a positive length with a unit: 1km, 250m, 1mi or 500ft."
        )
    return float(match[1]) * KM_PER_UNIT[match[2]]


@dataclass(frozen=True)
class Polylines:
    """The single-part lines of a set of features, with edges short enough to be straight in any CRS."""

    crs: pyproj.CRS
    vertices: Array  # [vertex, (x, y)]
    part_indices: Array  # of each vertex
    feature_indices: Array  # of each part
    distances: Array  # of each vertex along all parts, with a gap between parts so that no two overlap

    @classmethod
    def from_features(cls, features: gpd.GeoDataFrame) -> Self:
        parts, feature_indices = shapely.get_parts(features.geometry.to_numpy(), return_index=True)
        is_present = ~shapely.is_empty(parts)
        parts = parts[is_present]
        metres_per_unit = get_metres_per_unit(features.crs)
        lengths = shapely.length(parts) * metres_per_unit
        if not lengths.sum() / 1000 < MAX_LINE_KM:  # also rejects NaN
            raise InputError(
                f"The lines are over {MAX_LINE_KM:,} km long in all, which is the limit. "
                f"Clip them to the map, and check that their CRS is {features.crs.name}."
            )
        is_long = lengths > MAX_SEGMENT_METRES
        parts[is_long] = shapely.segmentize(parts[is_long], MAX_SEGMENT_METRES / metres_per_unit)
        vertices, part_indices = shapely.get_coordinates(parts, return_index=True)
        x, y = vertices.T
        chords = np.linalg.norm(np.diff(convert_to_ecef(x, y, features.crs), axis=0), axis=1)
        steps = np.where(np.diff(part_indices) == 0, np.nan_to_num(chords), 1)
        return cls(features.crs, vertices, part_indices, feature_indices[is_present], np.r_[0, np.cumsum(steps)])

    def cut_at_cells(self, grid: Grid) -> CellPieces:
        """Cut the lines at every cell boundary of `grid`."""
        x, y = self.vertices.T
        positions = np.column_stack(grid.compute_positions(x, y, self.crs))
        first_vertices = np.flatnonzero(np.diff(self.part_indices) == 0)
        lengths = np.diff(self.distances)[first_vertices]
        starts = positions[first_vertices]
        steps = positions[first_vertices + 1] - starts
        is_continuous = np.abs(steps).max(axis=1) <= 1 + MAX_SCALE_FACTOR * lengths / grid.cell_km  # False for NaN
        starts[~is_continuous] = -1
        steps[~is_continuous] = 0

        edge_indices, fractions = _find_cuts(starts, steps, grid.shape)
        is_piece = np.diff(edge_indices) == 0
        edge_indices = edge_indices[1:][is_piece]
        midpoint_fractions = (fractions[:-1] + fractions[1:])[is_piece] / 2
        midpoints = starts[edge_indices] + steps[edge_indices] * midpoint_fractions[:, None]
        cells = grid.locate_points(*grid.centres(*(midpoints.T - 0.5)), grid.crs)
        piece_lengths = np.diff(fractions)[is_piece] * lengths[edge_indices]
        feature_indices = self.feature_indices[self.part_indices[first_vertices[edge_indices]]]
        has_length = piece_lengths > MIN_LENGTH_KM
        return CellPieces(feature_indices[has_length], cells[has_length], piece_lengths[has_length])

    def cut_into_segments(self, length_km: float, is_cut: Array) -> tuple[Array, Array, Array]:
        """Cut each part every `length_km` from its start, in the features for which `is_cut` is true.

        Return each segment's feature index, its geometry, and its start in km along the feature.
        """
        part_numbers = np.arange(len(self.feature_indices))
        part_starts = self.distances[np.searchsorted(self.part_indices, part_numbers)]
        part_ends = self.distances[np.searchsorted(self.part_indices, part_numbers, side="right") - 1]
        counts = np.ceil((part_ends - part_starts - MIN_LENGTH_KM) / length_km).clip(min=1)
        counts[~is_cut[self.feature_indices]] = 1
        if counts.sum() > MAX_SEGMENT_COUNT:
            raise InputError(
                f"A segment_length of {length_km:g} km gives {counts.sum():,.0f} segments, and the limit is "
                f"{MAX_SEGMENT_COUNT:,}. Use a longer one."
            )
        parts, ordinals = _enumerate_repeats(counts.astype(int))
        starts = part_starts[parts] + ordinals * length_km
        ends = np.where(ordinals == counts[parts] - 1, part_ends[parts], starts + length_km)
        feature_indices = self.feature_indices[parts]
        cumulative_starts = np.r_[0, np.cumsum(ends - starts)[:-1]]
        feature_starts = cumulative_starts[np.searchsorted(feature_indices, feature_indices)]
        return feature_indices, self._extract_substrings(starts, ends), cumulative_starts - feature_starts

    def _extract_substrings(self, starts: Array, ends: Array) -> Array:
        """Return the line between each of the ascending `starts` and its end."""
        segment_numbers = np.arange(len(starts))
        vertex_segments = np.searchsorted(starts, self.distances, side="right") - 1
        is_interior = (self.distances > starts[vertex_segments]) & (self.distances < ends[vertex_segments])
        segment_indices = np.r_[segment_numbers, vertex_segments[is_interior], segment_numbers]
        distances = np.r_[starts, self.distances[is_interior], ends]
        order = np.argsort(segment_indices, kind="stable")
        points = np.column_stack([np.interp(distances[order], self.distances, axis) for axis in self.vertices.T])
        return np.asarray(shapely.linestrings(points, indices=segment_indices[order]))


def _find_cuts(starts: Array, steps: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the sorted edge indices and fractions of the edges' ends, and of their crossings of cell boundaries."""
    edge_numbers = np.arange(len(starts))
    edge_indices = [edge_numbers, edge_numbers]
    fractions = [np.zeros(len(starts)), np.ones(len(starts))]
    for start, step, size in zip(starts.T, steps.T, shape, strict=True):
        first_boundary = (np.floor(np.minimum(start, start + step)) + 1).clip(min=0)
        last_boundary = (np.ceil(np.maximum(start, start + step)) - 1).clip(max=size)
        edges, ordinals = _enumerate_repeats((last_boundary - first_boundary + 1).clip(min=0).astype(int))
        edge_indices.append(edges)
        fractions.append((first_boundary[edges] + ordinals - start[edges]) / step[edges])
    all_edge_indices = np.concatenate(edge_indices)
    all_fractions = np.concatenate(fractions)
    order = np.lexsort([all_fractions, all_edge_indices])
    return all_edge_indices[order], all_fractions[order]


def _enumerate_repeats(counts: Array) -> tuple[Array, Array]:
    """Repeat each index `counts[index]` times, and number its repeats from 0.

    >>> _enumerate_repeats(np.array([2, 0, 1]))
    (array([0, 0, 2]), array([0, 1, 0]))
    """
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]
