"""Rendering of maps as small PNG images. Large rasters are read from their overviews."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.arrays import Array
from wildfire_gis.geotiff import open_raster, read_metadata
from wildfire_gis.grid import Tile
from wildfire_gis.writers.palettes import parse_colour
from wildfire_gis.writers.report.charts import Bar, encode_png
from wildfire_gis.writers.scales import RasterStatistics

# The maximum width and height of an image, in pixels.
SINGLE_MAP_SIZE = 1100
MONTHLY_MAP_SIZE = 440
TRANSPARENT = (0, 0, 0, 0)


@dataclass(frozen=True)
class Viewport:
    """The bounding window of a stack's modelled cells."""

    stack: Stack
    window: Tile
    cell_area_km2: float  # of the central cell
    aspect_ratio: float  # width over height, in ground distance

    @classmethod
    def from_stack(cls, stack: Stack) -> Self:
        grid = stack.grid
        window = Tile.from_positions(np.flatnonzero(stack.region.any(axis=1)), np.flatnonzero(stack.region.any(axis=0)))
        centre_row = np.array([window.row + window.height // 2])
        centre_col = np.array([window.col + window.width // 2])
        x_scale = 1.0
        if grid.crs.is_geographic:
            _, latitudes = grid.centres(centre_row, centre_col)
            x_scale = math.cos(math.radians(latitudes[0]))
        aspect_ratio = x_scale * window.width * grid.cell_width / (window.height * grid.cell_height)
        return cls(stack, window, float(grid.areas(centre_row, centre_col)[0]), aspect_ratio)

    @property
    def width_km(self) -> float:
        return math.sqrt(self.cell_area_km2 * self.window.height * self.window.width * self.aspect_ratio)

    @property
    def scale_bar_km(self) -> float:
        return float(f"{self.width_km / 8:.1g}")

    def read(self, path: Path, max_size: int, band_indices: Sequence[int] | None = None) -> Array:
        """Read `band_indices` (from 0) or every band, at most `max_size` pixels per side, with NaN for nodata."""
        cells_per_pixel = max(1, max(self.window.shape) / max_size)
        shape = [math.ceil(cell_count / cells_per_pixel) for cell_count in self.window.shape]
        with open_raster(path) as dataset:
            indexes = [index + 1 for index in band_indices or range(dataset.count)]
            values = dataset.read(indexes, window=self.window.window, out_shape=(len(indexes), *shape), masked=True)
        return values.astype(np.float32).filled(np.nan)

    def compute_pixel_weights(self, shape: tuple[int, ...]) -> Array:
        """Return, for each pixel of an image of `shape`, the modelled area of the cell at the pixel's centre."""
        rows = self.window.row + _compute_centre_indices(self.window.height, shape[0])
        cols = self.window.col + _compute_centre_indices(self.window.width, shape[1])
        return self.stack.grid.areas(rows[:, None], cols) * self.stack.region[np.ix_(rows, cols)]


class GraduatedMap(NamedTuple):
    title: str
    images: dict[str, str | None]  # a data URI by band name; None for a month that was never observed
    breaks: list[float]
    colours: list[str]
    example_value: float  # a high value with one significant digit, which the summary interprets


class ClassMap(NamedTuple):
    title: str
    image: str  # a data URI
    area_fractions: list[Bar]


def render_graduated_map(path: Path, viewport: Viewport, bands: Sequence[str] | None = None) -> GraduatedMap:
    """Render the `bands` of a map, by default all, with the legend of its QGIS style."""
    statistics = RasterStatistics.from_path(path)
    all_bands = statistics.metadata.bands
    bands = bands or all_bands
    max_size = SINGLE_MAP_SIZE if len(all_bands) == 1 else MONTHLY_MAP_SIZE
    return _render_bands(statistics, bands, viewport.read(path, max_size, [all_bands.index(band) for band in bands]))


def render_change_map(path: Path, viewport: Viewport) -> GraduatedMap:
    """Render a change in an amount as its sum over the year, and a change in probability as its mean."""
    metadata = read_metadata(path)
    values = np.ma.masked_invalid(viewport.read(path, SINGLE_MAP_SIZE))
    amount_titles = {"expected_fires_change": "Expected fires a year in each cell"}
    if metadata.provenance["target"] == "burned-area":
        amount_titles["change"] = "Hectares burnt a year by the fires of each cell"
    annual = values.sum(axis=0) if path.stem in amount_titles else values.mean(axis=0)
    metadata = replace(metadata, bands=("Year",), title=amount_titles.get(path.stem, "Mean probability"))
    image = annual.filled(np.nan)[None]
    return _render_bands(RasterStatistics(metadata, image, annual.min(), annual.max()), metadata.bands, image)


def _render_bands(statistics: RasterStatistics, bands: Sequence[str], values: Array) -> GraduatedMap:
    metadata = statistics.metadata
    legend = statistics.build_legends()[0]
    breaks = [entry.upper_bound for entry in legend[:-1]]
    colours = [entry.colour for entry in legend]
    images = {}
    for band_name, band in zip(bands, values, strict=True):
        is_nodata = np.isnan(band)
        colour_indices = np.digitize(band, breaks, right=True)
        images[band_name] = None if is_nodata.all() else _render_image(colour_indices, is_nodata, colours)
    example_value = float(f"{np.nanquantile(values, 0.98):.1g}")
    if metadata.quantity == "probability":
        example_value = min(max(example_value, 1e-6), 0.9)
    return GraduatedMap(metadata.title, images, breaks, colours, example_value)


def render_class_map(path: Path, viewport: Viewport) -> ClassMap:
    """Render the "classes" map, and compute each class's fraction of the area."""
    metadata = read_metadata(path)
    codes = np.nan_to_num(viewport.read(path, SINGLE_MAP_SIZE)[0]).astype(int)
    weights = viewport.compute_pixel_weights(codes.shape)
    areas = np.bincount(codes.ravel(), weights.ravel(), minlength=max(metadata.classes) + 1)
    bars = [Bar(label, areas[code] / areas[1:].sum(), colour) for code, (label, colour) in metadata.classes.items()]
    return ClassMap(metadata.title, _render_image(codes - 1, codes == 0, [bar.colour for bar in bars]), bars)


def _compute_centre_indices(cell_count: int, pixel_count: int) -> Array:
    """Return the index of the cell at the centre of each pixel, along one axis."""
    return ((np.arange(pixel_count) + 0.5) * cell_count / pixel_count).astype(int)


def _render_image(colour_indices: Array, is_nodata: Array, colours: Sequence[str]) -> str:
    opaque_colours = [(*parse_colour(colour), 255) for colour in colours]
    palette = np.array([*opaque_colours, TRANSPARENT], dtype=np.uint8)
    return encode_png(palette[np.where(is_nodata, len(colours), colour_indices)])
