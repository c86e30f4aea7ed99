"""Class rasters on the grid: the fraction of each class, the majority class, or the class at each cell's centre."""

import math
import pickle
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np

from wildfire_gis.alignment.binning import ChannelSums, PixelBlock, bin_raster
from wildfire_gis.alignment.kernels import LANES, find_present_codes
from wildfire_gis.alignment.overlap_kernels import select_majority
from wildfire_gis.alignment.pixel_mapping import PixelMapping
from wildfire_gis.alignment.sampling import Sampler, sample_nearest
from wildfire_gis.alignment.tiled_raster import TiledRaster
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.geotiff import RasterMetadata
from wildfire_gis.grid import Grid, Tile
from wildfire_gis.readers.rasters.identify import MAX_CLASSES, identify_legend
from wildfire_gis.readers.rasters.legends import UNKNOWN_LEGEND, Legend
from wildfire_gis.readers.rasters.pixels import Raster

NODATA_CODE = 65535
MIN_PIXELS_FOR_LANES = 4096  # per cell; in smaller cells, several counters per class cost more than they save
MAX_SPOOL_MEMORY_BYTES = 64 * 2**20
type TileAreas = Iterable[tuple[Tile, ChannelSums]]  # per tile and cell, the area of each code and of NODATA_CODE


class TileSpool[T]:
    """Tiles buffered in a temporary file, because the output's classes are not known until the last one."""

    def __init__(self) -> None:
        self.codes: set[int] = set()
        self._tile_count = 0
        self._file = SpooledTemporaryFile(max_size=MAX_SPOOL_MEMORY_BYTES)  # noqa: SIM115 (the finalizer closes it)
        weakref.finalize(self, self._file.close)

    def append(self, tile: Tile, values: T, codes: set[int], label: str) -> None:
        """Store a tile that holds `codes`, unless there are none."""
        if not codes:
            return
        self.codes |= codes
        _check_class_count(len(self.codes), label)
        pickle.dump((tile, values), self._file)
        self._tile_count += 1

    def __iter__(self) -> Iterator[tuple[Tile, T]]:
        offset = 0
        for _ in range(self._tile_count):
            self._file.seek(offset)
            entry = pickle.load(self._file)
            offset = self._file.tell()
            yield entry


class AreaSpool(TileSpool[ChannelSums]):
    """The buffered areas of the classes."""

    def __init__(self, areas: TileAreas, label: str) -> None:
        super().__init__()
        for tile, sums in areas:
            nonzero_areas = {code: area.astype(np.float32) for code, area in sums.items() if area.any()}
            self.append(tile, nonzero_areas, nonzero_areas.keys() - {NODATA_CODE}, label)


@dataclass(frozen=True)
class ClassAreas:
    """The area of each class in each cell."""

    grid: Grid
    legend: Legend
    codes: list[int]  # those that occur on the grid, without the legend's background codes
    areas: AreaSpool
    raster: Raster | None = None  # the source, whose band name, dtype and nodata a majority raster keeps

    def iter_fractions(self) -> Iterator[tuple[Tile, Array]]:
        """Yield each tile with the fractions of its cells' valid area, as [class, row, col]."""
        for tile, sums in self.areas:
            areas = np.stack([sums.get(code, np.zeros(tile.shape, dtype=np.float32)) for code in self.codes])
            with np.errstate(invalid="ignore"):
                fractions = areas / areas.sum(axis=0)
            yield tile, fractions

    def iter_valid_fractions(self) -> Iterator[tuple[Tile, Array]]:
        """Yield each tile with the fraction of its cells' pixel area that is neither nodata nor background."""
        for tile, sums in self.areas:
            zeros = np.zeros(tile.shape, dtype=np.float32)
            valid_area = sum((area for code, area in sums.items() if code in self.codes), zeros)
            invalid_area = sum((area for code, area in sums.items() if code not in self.codes), zeros)
            yield tile, np.divide(valid_area, valid_area + invalid_area, out=zeros.copy(), where=valid_area > 0)


def compute_class_fractions(class_areas: ClassAreas) -> TiledRaster:
    """Return one band per class, with its fraction of each cell's valid area."""
    classes = {code: class_areas.legend.get_entry(code) for code in class_areas.codes}
    bands = tuple(f"{code} {label}" for code, (label, _) in classes.items())
    provenance = {"legend": class_areas.legend.name}
    metadata = RasterMetadata(
        bands, "share", "Share of each class", "share of cell", classes=classes, provenance=provenance
    )
    return TiledRaster(class_areas.grid, metadata, class_areas.iter_fractions())


def compute_majority_class(class_areas: ClassAreas) -> TiledRaster:
    """Return one band with the class of largest area in each cell. A tie goes to the lowest code."""
    codes = class_areas.codes
    metadata = _build_class_metadata(codes, class_areas.legend, class_areas.raster)

    def select_largest(fractions: Array) -> Array:
        return np.where(np.isnan(fractions[0]), metadata.nodata, np.array(codes)[fractions.argmax(axis=0)])

    tiles = ((tile, select_largest(fractions)) for tile, fractions in class_areas.iter_fractions())
    return TiledRaster(class_areas.grid, metadata, tiles)


def _build_class_metadata(codes: list[int], legend: Legend, raster: Raster | None) -> RasterMetadata:
    dtype, nodata = ("uint8", 255.0) if max(codes) < 255 else ("uint16", NODATA_CODE)
    if raster and raster.dtype in {"uint8", "uint16", "int16"} and raster.bands[0].sources[0].nodata is not None:
        dtype = raster.dtype
        nodata = raster.nodata or 0
    band_name = raster.bands[0].name if raster and raster.bands[0].name != "Band 1" else "Class"
    classes = {code: legend.get_entry(code) for code in codes}
    provenance = {"legend": legend.name}
    return RasterMetadata((band_name,), "classes", "Largest class", "class", dtype, nodata, classes, provenance)


def resample_classes(raster: Raster, grid: Grid, *, legend: str | None = None, method: str = "majority") -> TiledRaster:
    """Return one band with each cell's "majority" class, or with the class of the pixel "nearest" to its centre."""
    mapping = PixelMapping(raster, grid)
    at_centres = method == "nearest" or mapping.is_aligned()
    if not (at_centres or mapping.has_quadrilateral_cells()):
        return compute_majority_class(measure_raster_classes(raster, grid, legend=legend))
    _list_sampled_codes(raster)
    raster = _apply_background(raster, legend)
    background = identify_legend(raster, (), legend).background
    spool = _sample_codes(raster, grid, background, at_centres=at_centres)
    resolved_legend, codes = _resolve_legend(raster, spool.codes, legend)
    if resolved_legend.background != background and not at_centres:
        # The raster's sample suggested another legend, so the wrong codes were left out of the vote.
        spool = _sample_codes(raster, grid, resolved_legend.background, at_centres=False)
        codes = sorted(spool.codes)
    metadata = _build_class_metadata(codes, resolved_legend, raster)
    missing_codes = {int(_get_fill_code(raster)), *_list_nodata_codes(raster), *resolved_legend.background}
    tiles = ((tile, _replace_codes(values, missing_codes, metadata)) for tile, values in spool)
    return TiledRaster(grid, metadata, tiles)


def _get_fill_code(raster: Raster) -> np.uint8 | np.uint16:
    """Return the code of cells without data, in the narrowest type that also holds every class."""
    return np.uint8(raster.nodata) if raster.dtype == "uint8" and raster.nodata is not None else np.uint16(NODATA_CODE)


def _list_nodata_codes(raster: Raster) -> list[int]:
    """Return the codes by which `_read_codes` marks nodata."""
    return sorted({NODATA_CODE, int(_get_fill_code(raster))})


def _sample_codes(raster: Raster, grid: Grid, background: frozenset[int], *, at_centres: bool) -> TileSpool[Array]:
    mapping = PixelMapping(raster, grid)
    read = partial(_read_codes, raster)
    fill_code = _get_fill_code(raster)
    if at_centres:
        tiles = sample_nearest(mapping, read, fill_code)
    else:
        code_range = np.arange(256 if raster.dtype == "uint8" else NODATA_CODE + 1)
        is_ignored = np.isin(code_range, [*_list_nodata_codes(raster), *background])
        tiles = Sampler(mapping, read, partial(select_majority, is_ignored), fill_code, "corner").sample_grid()
    spool = TileSpool[Array]()
    for tile, values in tiles:
        spool.append(tile, values, _find_distinct_codes(values) - {int(fill_code)}, raster.label)
    return spool


def _find_distinct_codes(codes: Array) -> set[int]:
    """Return the distinct `codes`, without numba, which a plain copy does not otherwise load."""
    if codes.dtype != np.uint8:
        return set(np.flatnonzero(np.bincount(codes.ravel())).tolist())
    # Deleting the codes found so far is several times quicker than counting every byte.
    distinct_codes: set[int] = set()
    remaining = codes.tobytes()
    while remaining:
        distinct_codes.update(remaining[:: len(remaining) // 1024 | 1])
        remaining = remaining.translate(None, bytes(distinct_codes))
    return distinct_codes


def _replace_codes(values: Array, missing_codes: set[int], metadata: RasterMetadata) -> Array:
    """Return `values` in the type of `metadata`, with its nodata value in place of `missing_codes`."""
    result = values.astype(metadata.dtype)
    for code in missing_codes - {metadata.nodata}:
        if code <= np.iinfo(values.dtype).max:
            np.copyto(result, metadata.nodata, where=values == code, casting="unsafe")
    return result


def measure_raster_classes(raster: Raster, grid: Grid, *, legend: str | None = None) -> ClassAreas:
    """Measure the area of each class in each cell."""
    sampled_codes = _list_sampled_codes(raster)
    raster = _apply_background(raster, legend)
    accumulate = partial(_accumulate_classes, raster, sampled_codes)
    areas: TileAreas = bin_raster(raster, grid, partial(_read_codes, raster), accumulate, "Classes")
    spool = AreaSpool(areas, raster.label)
    resolved_legend, codes = _resolve_legend(raster, spool.codes, legend)
    return ClassAreas(grid, resolved_legend, codes, spool, raster)


def _list_sampled_codes(raster: Raster) -> list[int]:
    """Return the codes in the raster's sample, so that a continuous raster is rejected before it is read in full."""
    if len(raster.bands) != 1:
        raise InputError(f"{raster.label} has {len(raster.bands)} bands, but a class raster must have one.")
    codes = _convert_to_codes(raster.sample[0], raster).tolist()
    _check_class_count(len(codes), raster.label)
    return codes


def _apply_background(raster: Raster, legend: str | None) -> Raster:
    """Return `raster` with the background codes that one tile of a mosaic must not write over another."""
    if len(raster.bands[0].sources) > 1 or legend:
        return replace(raster, background=identify_legend(raster, (), legend).background)
    return raster


def _resolve_legend(raster: Raster, found_codes: set[int], legend: str | None) -> tuple[Legend, list[int]]:
    """Return the legend, and those of `found_codes` that are not its background."""
    resolved_legend = identify_legend(raster, found_codes, legend)
    codes = sorted(found_codes - resolved_legend.background)
    if not codes:
        raise InputError(f"{raster.label} has no data on the grid. Check its extent and its CRS.")
    unknown_codes = [code for code in codes if code not in resolved_legend.classes]
    if unknown_codes and resolved_legend.name != UNKNOWN_LEGEND.name:
        warn_about_data(
            f"{raster.label} has codes that the {resolved_legend.name} legend lacks: {unknown_codes}. They are kept."
        )
    return resolved_legend, codes


def _read_codes(raster: Raster, tile: Tile) -> Array:
    stored = raster.read_stored(tile)[0]
    if stored.dtype == np.uint8:
        return stored
    is_nodata = raster.mask_nodata(stored)
    stored[is_nodata] = 0
    codes = _convert_to_codes(stored, raster)
    codes[is_nodata] = NODATA_CODE
    return codes


def _convert_to_codes(values: Array, raster: Raster) -> Array:
    """Cast `values` to uint16, and raise InputError if any is not a valid class code."""
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint16)
    is_invalid = (codes != values) | (codes == NODATA_CODE)
    if is_invalid.any():
        raise InputError(
            f"{raster.label} holds {values[is_invalid][0]:g}, but class codes are whole numbers from 0 to "
            f"{NODATA_CODE - 1:,}. If it is a measurement, use kind 'continuous'; if that is nodata, tag it so."
        )
    return codes


def _list_codes(pixels: Array, raster: Raster) -> list[int]:
    present_codes = np.flatnonzero(find_present_codes(pixels, np.iinfo(pixels.dtype).max + 1))
    codes = [int(code) for code in present_codes if code not in (NODATA_CODE, raster.nodata)]
    _check_class_count(len(codes), raster.label)
    return codes


def _accumulate_classes(raster: Raster, expected_codes: list[int], block: PixelBlock) -> ChannelSums:
    """Return the area of each class, and of nodata, in the cells of `block`.

    Listing a block's codes costs an extra pass, so it is done only if one is missing from `expected_codes`.
    """
    unexpected_slot = len(expected_codes)
    nodata_slot = unexpected_slot + 1
    nodata_codes = [NODATA_CODE] if raster.nodata is None else [NODATA_CODE, raster.nodata]
    slots = np.full(np.iinfo(block.pixels.dtype).max + 1, unexpected_slot, dtype=np.uint16)
    slots[np.isin(np.arange(len(slots)), nodata_codes)] = nodata_slot
    slots[expected_codes] = np.arange(len(expected_codes))

    lane_count = LANES if block.pixels.size > MIN_PIXELS_FOR_LANES * math.prod(block.shape) else 1
    channels = slots[:, None] * lane_count + np.arange(LANES, dtype=np.uint16) % lane_count
    sums = np.zeros((*block.shape, (nodata_slot + 1) * lane_count), dtype=np.int64)
    block.accumulate(channels, sums)
    lane_sums = np.ascontiguousarray(np.moveaxis(sums, 2, 0)).reshape(-1, lane_count, *block.shape)
    slot_sums = lane_sums.sum(axis=1) if lane_count > 1 else lane_sums[:, 0]
    if slot_sums[unexpected_slot].any():
        return _accumulate_classes(raster, _list_codes(block.pixels, raster), block)
    areas = dict(zip(expected_codes, slot_sums, strict=False))
    areas[NODATA_CODE] = slot_sums[nodata_slot]
    return {code: area for code, area in areas.items() if area.any()}


def _check_class_count(count: int, label: str) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{label} has over {MAX_CLASSES} distinct values, the limit for classes. "
            "If it is a measurement, use kind 'continuous'; otherwise group the classes first."
        )
