"""Read the values and ring means of aligned layers at selected cells of one tile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wildfire_gis.alignment.stack import Stack, extract_tile
from wildfire_gis.arrays import Array
from wildfire_gis.features.rings import compute_ring_means
from wildfire_gis.grid import Tile

FLAT_ASPECT = -1

type Columns = dict[str, Array]  # each is [cell] or [period, cell]


@dataclass(frozen=True)
class TileCells:
    """A selection of modelled cells in one tile. `rows` and `cols` are grid indices."""

    stack: Stack
    tile: Tile
    rows: Array
    cols: Array

    @classmethod
    def from_tile(cls, stack: Stack, tile: Tile) -> TileCells:
        """Select all modelled cells of `tile`."""
        rows, cols = np.nonzero(stack.region[tile.slices])
        return cls(stack, tile, rows + tile.row, cols + tile.col)

    def gather_values(self, values: Array) -> Array:
        """Extract these cells from `values`, whose last two axes cover the tile."""
        indices = (self.rows - self.tile.row) * self.tile.width + self.cols - self.tile.col
        return values.reshape(*values.shape[:-2], -1).take(indices, axis=-1)

    def scatter_values(self, values: Array, fill: float) -> Array:
        """Expand `values` from [band, cell] to [band, row, col], with `fill` in the other cells."""
        raster = np.full((len(values), *self.tile.shape), fill, dtype=values.dtype)
        raster[:, self.rows - self.tile.row, self.cols - self.tile.col] = values
        return raster

    def compute_ring_means(self, values: Array, rings: Sequence[int], valid: Array | None = None) -> Array:
        """Compute ring means, as [ring, band, cell], of `values` that cover the tile and a halo of max(rings)."""
        halo = max(rings)
        if valid is None:
            valid = extract_tile(self.stack.region, self.tile.add_halo(halo), 0) > 0
        return self.gather_values(compute_ring_means(values, valid, rings, halo))

    def compute_circular_means(self, degrees: Array, rings: Sequence[int]) -> Array:
        """Compute circular ring means of directions. A ring without a mean direction is FLAT_ASPECT."""
        radians = np.radians(degrees)
        sine, cosine = (
            self.compute_ring_means(np.where(degrees == FLAT_ASPECT, 0, function(radians)).astype(np.float32), rings)
            for function in (np.sin, np.cos)
        )
        # Rounded, so that float error does not turn due north into 359.99999.
        directions = np.round(np.degrees(np.arctan2(sine, cosine)), 3) % 360
        return np.where(np.hypot(sine, cosine) < 1e-6, FLAT_ASPECT, directions)

    def iter_layer_variables(
        self, name: str, codes: Sequence[int], rings: Sequence[int], *, is_monthly: bool = False
    ) -> Iterator[tuple[str, Array]]:
        """Yield the name and ring means of each variable of a layer: [ring, cell], or [ring, month, cell] if monthly.

        Classes are matched by code. A code that this stack lacks has a fraction of 0.
        """
        metadata = self.stack.layers[name]
        values = self.stack.read(name, self.tile.add_halo(max(rings)))
        if metadata.quantity == "classes":
            values = (values == np.array(codes)[:, None, None]).astype(np.float32)
        elif codes and list(codes) != list(metadata.classes):
            bands = dict(zip(metadata.classes, values, strict=True))
            values = np.stack([bands.get(code, np.zeros_like(values[0])) for code in codes])
        compute_means = self.compute_circular_means if metadata.quantity == "angle" else self.compute_ring_means
        means = compute_means(values, rings)
        if codes:
            yield from ((f"{name}_{code}", means[:, index]) for index, code in enumerate(codes))
        elif is_monthly:
            yield name, means
        elif len(values) == 1:
            yield name, means[:, 0]
        else:
            yield from ((f"{name}_{band}", means[:, index]) for index, band in enumerate(metadata.bands))
