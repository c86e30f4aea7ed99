"""Build the grid and the aligned stack that a project file describes."""

from pathlib import Path

from wildfire_gis.alignment.layers import Layer
from wildfire_gis.alignment.stack import Stack
from wildfire_gis.alignment.target_grid import grid_around
from wildfire_gis.api.align import align
from wildfire_gis.errors import InputError
from wildfire_gis.files import list_source_files
from wildfire_gis.geotiff import read_grid
from wildfire_gis.grid import Grid
from wildfire_gis.project.loading import Project
from wildfire_gis.readers.fires.ledger import Fires
from wildfire_gis.readers.fires.load import load_fires

FILTER_KEYS = ("min_size", "cause", "unknown_cause", "where")


def build_grid(project: Project) -> Grid:
    """Build the grid from `grid.like`, from `grid.bounds`, or from the bounds of `fires.region`."""
    section = project.settings.grid
    if section.like:
        if section.crs or section.resolution or section.bounds:
            raise InputError(f"{project.path}: grid.like copies a whole grid. Remove it, or the other grid keys.")
        return read_grid(list_source_files(project.resolve_paths(section.like))[0])
    if section.crs is None or section.resolution is None:
        raise InputError(f"{project.path}: the grid needs grid.crs and grid.resolution, or else grid.like.")
    if section.bounds is not None:
        return Grid.from_bounds(section.bounds, crs=section.crs, resolution=section.resolution)
    region = project.region
    if not isinstance(region, str):
        return grid_around(region, crs=section.crs, resolution=section.resolution)
    if region == "bounds":
        raise InputError(f'{project.path}: fires.region is "bounds", so grid.bounds is required.')
    outline = Layer.from_value(project.layers[region]).read_outline()
    return grid_around(outline, crs=section.crs, resolution=section.resolution)


def build_stack(project: Project, output_directory: Path | None = None) -> Stack:
    """Align the project's layers and fires, in a temporary directory if `output_directory` is None."""
    grid = build_grid(project)
    section = project.settings.fires
    fires = load_fires(project.resolve_paths(section.path), **section.get_reader_options()) if section.path else None
    return align(
        project.layers,
        grid=grid,
        region=project.region,
        fires=fires,
        years=section.years,
        coverage=section.coverage,
        unobserved=project.unobserved,
        output=output_directory,
    )


def load_recent_fires(project: Project) -> Fires | None:
    """Read `outlook.recent_fires` with the filters of `[fires]`, and its reader options too if it is the same file."""
    feed = project.settings.outlook.recent_fires
    if feed is None:
        return None
    section = project.settings.fires
    options = section.get_reader_options()
    if feed.path != section.path:
        options = {key: value for key, value in options.items() if key in FILTER_KEYS}
    return load_fires(project.resolve_paths(feed.path), **options | feed.get_reader_options())
