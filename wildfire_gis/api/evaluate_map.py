"""evaluate_map: score an existing map against a Stack's fires."""

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.loading import open_stack
from wildfire_gis.mapping.raster_scoring import score_raster
from wildfire_gis.validation.evaluation import Evaluation


def evaluate_map(stack: Stack | PathLike, path: PathLike, *, seed: int = 0) -> Evaluation:
    """Score a monthly or annual map on every year of a Stack.

    Parameters
    ----------
    stack : Stack, str or Path
        A Stack with fires, or its directory.
    path : str or Path
        A raster with 12 monthly bands or 1 annual band. Its nodata cells are given its mean.
    seed : int, default 0
        The seed of the row sample and of the bootstrap intervals.

    Returns
    -------
    Evaluation
        The scores, in ``designs["given_map"]["map"]``. A map that does not hold probabilities for cells of
        the stack's size gets only ranking scores, and ``skipped["calibration"]`` gives the reason.

    Raises
    ------
    InputError
        If the map has another number of bands, has no data in the region, or was fitted to these years.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((-120, 36, -119, 37), crs="EPSG:4326", resolution=0.1)
    >>> random = np.random.default_rng(0)
    >>> fires = pd.DataFrame({"longitude": random.uniform(-120, -119.5, 400), "latitude": random.uniform(36, 37, 400)})
    >>> fires["date"] = random.choice(pd.date_range("2001-01-01", "2004-12-31"), 400)
    >>> import rasterio
    >>> profile = {"width": 10, "height": 10, "count": 1, "dtype": "float32", "crs": grid.crs}
    >>> with rasterio.open("dryness.tif", "w", transform=grid.transform, **profile) as raster:
    ...     raster.write(np.tile(np.linspace(9.5, 0.5, 10, dtype="float32"), (10, 1)), 1)
    >>> stack = wg.align({"dryness": "dryness.tif"}, grid=grid, region="bounds", fires=fires, output="aligned")
    >>> evaluate_map(stack, "dryness.tif").designs["given_map"]["map"]["auc"]["value"] > 0.7
    True
    """
    return score_raster(open_stack(stack), path, seed)
