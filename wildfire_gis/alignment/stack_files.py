"""Write the rasters, the fire table and the manifest of a Stack."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wildfire_gis.alignment.fires import AlignedFires, StudyArea, count_fires, get_period_names
from wildfire_gis.alignment.layer_coverage import align_layer_with_coverage
from wildfire_gis.alignment.layers import Layer, align_layer
from wildfire_gis.alignment.manifest import FORMAT_VERSION, FireManifest, StackManifest
from wildfire_gis.alignment.stack import ZONES_FILE
from wildfire_gis.alignment.tiled_raster import TiledRaster, list_grid_tiles
from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError
from wildfire_gis.files import compute_fingerprint
from wildfire_gis.geodesy import transform_points
from wildfire_gis.geotiff import RasterMetadata, read_metadata, read_tile
from wildfire_gis.grid import Grid
from wildfire_gis.output_layout import FIRE_COUNTS_FILE, FIRE_TABLE_FILE, REGION_FILE, get_layer_file
from wildfire_gis.ownership import OutputTransaction
from wildfire_gis.progress import log
from wildfire_gis.readers.weather.climatology import YearRange

ZONES_NODATA = 2**16 - 1
COVERAGE_FILE = "layer_coverage.tif"  # of the layer that defines the region; kept so that the layer can be reused


@dataclass(frozen=True)
class StackWriter:
    """Stages the files of one Stack in the transaction `outputs`."""

    grid: Grid
    outputs: OutputTransaction
    write_style: Callable[[Path], object]  # injected, because alignment may not import the writers package
    years: YearRange | None = None  # of the record, over which a dated layer is averaged

    def write_layer(self, name: str, layer: Layer) -> Path:
        """Return the path of the aligned layer: the existing file if it is up to date, or else a newly staged one."""
        file_name = get_layer_file(name)
        fingerprint = self._compute_fingerprint(layer)
        if self._is_up_to_date(file_name, fingerprint) and self.outputs.reuse_file(file_name):
            return self.outputs.directory / file_name
        log.info("Aligning %s", name)
        aligned = align_layer(layer, self.grid, self.years)
        return self._write_raster(aligned.with_metadata(title=name), file_name, fingerprint)

    def write_region_layer(self, name: str, layer: Layer) -> tuple[Path, Array]:
        """Do as `write_layer` does, and also return the fraction of each cell in which the layer has data."""
        file_names = get_layer_file(name), COVERAGE_FILE
        fingerprint = self._compute_fingerprint(layer)
        is_up_to_date = all(self._is_up_to_date(file_name, fingerprint) for file_name in file_names)
        if is_up_to_date and all(map(self.outputs.reuse_file, file_names)):
            layer_path, coverage_path = (self.outputs.directory / file_name for file_name in file_names)
        else:
            log.info("Aligning %s", name)
            aligned, coverage = align_layer_with_coverage(layer, self.grid, self.years)
            layer_path = self._write_raster(aligned.with_metadata(title=name), get_layer_file(name), fingerprint)
            coverage_path = self._write_raster(coverage, COVERAGE_FILE, fingerprint)
        return layer_path, np.nan_to_num(read_tile(coverage_path)[0])

    def write_region_and_fires(
        self, area: StudyArea, fires: AlignedFires | None, layer_paths: dict[str, Path], layer_digests: dict[str, str]
    ) -> None:
        """Write the region, the fires, and the manifest that ties them to the aligned layers."""
        directory = self.outputs.staging_directory
        fingerprint = uuid.uuid4().hex
        metadata = RasterMetadata(("Share in region",), "region", "Modelled cells", "share of cell", nodata=-1)
        rasters = {REGION_FILE: TiledRaster(self.grid, metadata, [(self.grid.extent, area.modelled)])}
        fire_manifest = None
        if fires is not None:
            fire_manifest = _build_fire_manifest(fires)
            attributes = {**fire_manifest.model_dump(mode="json"), "fingerprint": fingerprint}
            _write_fire_table(fires, self.grid, directory / FIRE_TABLE_FILE, attributes)
            rasters |= _build_fire_rasters(fires, area)
        fingerprints = {
            get_layer_file(name): read_metadata(path).provenance["fingerprint"] for name, path in layer_paths.items()
        }
        for file_name, raster in rasters.items():
            self._write_raster(raster, file_name, fingerprint)
            fingerprints[file_name] = fingerprint
        manifest = StackManifest(
            format_version=FORMAT_VERSION,
            layer_digests=layer_digests,
            file_fingerprints=fingerprints,
            fires=fire_manifest,
        )
        manifest.save(directory)

    def _compute_fingerprint(self, layer: Layer) -> str:
        """Hash the layer's settings, its files and the grid. An in-memory layer gets a unique fingerprint."""
        files = layer.list_files()
        settings = [vars(replace(layer, path=None)), self.grid.crs.to_wkt(), self.grid.bounds, self.grid.shape]
        return compute_fingerprint(settings, files) if files else uuid.uuid4().hex

    def _is_up_to_date(self, file_name: str, fingerprint: str) -> bool:
        path = self.outputs.directory / file_name
        try:
            provenance = read_metadata(path).provenance if path.exists() else {}
        except InputError:
            return False
        # The years are not in the fingerprint, because only the climatology of a dated series depends on them.
        years = list(self.years) if self.years else None
        return provenance.get("fingerprint") == fingerprint and provenance.get("record_years", years) == years

    def _write_raster(self, raster: TiledRaster, file_name: str, fingerprint: str) -> Path:
        path = self.outputs.staging_directory / file_name
        # These files are read many times, and Zstandard decodes over twice as fast as the more portable Deflate.
        raster.with_provenance(fingerprint=fingerprint).write(path, compress="zstd")
        self.write_style(path)
        return path


def _build_fire_rasters(aligned: AlignedFires, area: StudyArea) -> dict[str, TiledRaster]:
    """Return the fire counts and, if gaps divide the region, the exposure zones, by file name."""
    table = aligned.fires.table
    exposure = aligned.exposure
    is_modelled = area.modelled > 0
    zones = np.zeros((1, 1), dtype=np.uint8) if exposure.zones is None else exposure.zones
    is_observed = (exposure.year_counts.T > 0)[:, zones] & is_modelled
    periods = np.maximum(table.month.to_numpy(np.int64) - 1, 0)
    bands = get_period_names(len(is_observed))
    rasters = {FIRE_COUNTS_FILE: count_fires(area.grid, table.cell.to_numpy(), periods, bands, is_observed)}
    if exposure.zones is not None:
        metadata = RasterMetadata(("Zone",), "continuous", "Exposure zones", dtype="uint16", nodata=ZONES_NODATA)
        tiles = (
            (tile, np.where(is_modelled[tile.slices], zones[tile.slices], ZONES_NODATA))
            for tile in list_grid_tiles(area.grid)
        )
        rasters[ZONES_FILE] = TiledRaster(area.grid, metadata, tiles)
    return rasters


def _build_fire_manifest(aligned: AlignedFires) -> FireManifest:
    fires = aligned.fires
    first_day, last_day = fires.span
    return FireManifest(
        first_day=first_day,
        last_day=last_day,
        is_monthly=aligned.exposure.max_fractions.shape[1] > 1,
        ledger=fires.ledger,
        source={"files": [Path(fires.label).name], "filters": fires.filters},
        unknown_cause_fraction=aligned.unknown_cause_fraction,
        gaps=tuple(aligned.gaps),
        zone_gap_indices=[[aligned.gaps.index(gap) for gap in gaps] for gaps in aligned.zone_gaps],
    )


def _write_fire_table(aligned: AlignedFires, grid: Grid, path: Path, attributes: dict[Any, Any]) -> None:
    table = aligned.fires.table
    rows, cols = np.divmod(table.cell.to_numpy(), grid.width)
    x, y = transform_points(aligned.fires.crs, grid.crs, table.x.to_numpy(), table.y.to_numpy())
    table = table.drop(columns="cell").assign(x=x, y=y, row=rows, col=cols)
    table.attrs = attributes
    table.to_parquet(path, index=False)
