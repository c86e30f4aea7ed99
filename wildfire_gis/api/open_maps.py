"""`open_maps`: reopen the maps or the outlook of an earlier run."""

from pathlib import Path

from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import read_grid, read_metadata
from wildfire_gis.map_specs import MAP_SPECS
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.writers.maps import Maps, find_maps
from wildfire_gis.writers.outlook import Outlook


def open_maps(directory: PathLike) -> Maps:
    """Open the maps or the outlook that this release or an earlier one wrote.

    Parameters
    ----------
    directory : path-like
        The `output` of `predict` or `predict_outlook`, a project's ``maps`` or ``outlook`` directory, or its output
        directory, which stands for ``maps`` or, without that, for ``outlook``.

    Returns
    -------
    Maps or Outlook

    Raises
    ------
    InputError
        If `directory` holds no maps, or holds maps on different grids.

    Examples
    --------
    >>> import geopandas as gpd, numpy as np, pandas as pd, shapely, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> forest = gpd.GeoDataFrame(geometry=[shapely.box(10, 40, 10.45, 41)], crs=grid.crs)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"forest": {"path": forest, "kind": "distance"}}, grid=grid, region="bounds", fires=fires)
    >>> maps = wg.predict(wg.fit(stack, "spatial-logistic", lag=1), stack)
    >>> open_maps(maps.paths["probability"].parent).to_xarray().probability.dims
    ('y', 'x')
    """
    layout = OutputLayout(Path(directory).absolute())
    if layout.root.is_file():
        raise InputError(f"{directory} is a file. Give the directory of the maps, such as {layout.root.parent}.")
    paths = find_maps(layout.root) or find_maps(layout.maps) or find_maps(layout.outlook)
    if not paths:
        cause = "holds no maps that wildfire-gis wrote" if layout.root.is_dir() else "does not exist"
        raise InputError(f"{directory} {cause}. Give an output directory, or its maps or outlook directory.")
    # The main map must be first, and MAP_SPECS lists some optional maps before it.
    paths = dict(sorted(paths.items(), key=lambda item: MAP_SPECS[item[0]].target is None))
    main_path, *other_paths = paths.values()
    grid = read_grid(main_path)
    for path in other_paths:
        if read_grid(path) != grid:
            raise InputError(f"{path} is not on the grid of {main_path.name}. Move it elsewhere, or predict again.")
    provenance = read_metadata(main_path).provenance
    if "outlook" in provenance:
        return Outlook.from_directory(main_path.parent)
    return Maps(grid, paths, provenance.get("outside_fraction"))
