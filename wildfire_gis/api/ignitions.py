"""`export_ignitions`: a map's expected fires on the fuel grid of a spread simulator."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.api._maps import open_seasonal_map
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.grid import CRSLike
from wildfire_gis.writers.ignitions import check_ignitions_file, write_ignition_list, write_ignition_raster
from wildfire_gis.writers.maps import Maps
from wildfire_gis.zonal.allocation import Allocation
from wildfire_gis.zonal.fuel_grid import CodeSelection, FuelGrid
from wildfire_gis.zonal.months import MonthSelection
from wildfire_gis.zonal.record import MIN_YEAR_COUNT, find_fire_record
from wildfire_gis.zonal.simulation import MAX_YEARS, SimulatedIgnitions


@dataclass(frozen=True)
class Ignitions:
    """The file that `export_ignitions` wrote, and what became of the fires expected within the fuel grid's extent.

    Attributes
    ----------
    path : Path
        The raster, or the list of simulated ignitions.
    months : list of str
        The names of the map's bands that were summed.
    non_burnable : list of int
        The fuel codes that got no fires.
    placed_fires : float
        The fires on burnable pixels: the raster's sum unless it is normalized, or the mean of a simulated year.
    fires_on_nodata : float
        The unplaced fires of the area in which the fuel grid has no data.
    fires_without_fuel : float
        The unplaced fires of the map's cells that have no burnable pixel.
    unmapped_fraction : float
        The fraction of the burnable pixels that the map does not cover. They get no fires.
    notes : list of str
        The caveats of an outlook's months or of a scenario.
    ignition_count : int or None
        The number of simulated ignitions.
    yearly_cv : float or None
        The coefficient of variation of a simulated year's rate, beyond Poisson noise. None without a usable record.
    """

    path: Path
    months: list[str]
    non_burnable: list[int]
    placed_fires: float
    fires_on_nodata: float
    fires_without_fuel: float
    unmapped_fraction: float
    notes: list[str]
    ignition_count: int | None = None
    yearly_cv: float | None = None

    @property
    def unplaced_fires(self) -> float:
        """The sum of `fires_on_nodata` and `fires_without_fuel`."""
        return self.fires_on_nodata + self.fires_without_fuel


def export_ignitions(
    maps: Maps | PathLike,
    destination: PathLike,
    *,
    like: PathLike,
    months: MonthSelection | None = None,
    non_burnable: CodeSelection | None = None,
    normalize: bool = False,
    years: int | None = None,
    seed: int = 0,
    source_crs: CRSLike | None = None,
    stack: Stack | PathLike | None = None,
    overwrite: bool = False,
) -> Ignitions:
    """Put a season's expected fires on the burnable pixels of a fuel grid, or simulate years of ignitions there.

    Parameters
    ----------
    maps : Maps or path-like
        The result of `predict` or `predict_outlook`, an output directory, its ``outlook`` directory, or one map.
    destination : path-like
        A ``.tif`` or ``.asc`` file or, with `years`, a ``.csv`` or ``.gpkg`` file.
    like : path-like
        The simulator's raster of fuel codes, or a landscape file. The result has its CRS, transform and shape.
    months : str, int or iterable of str or int, optional
        The season, such as ``"Jun-Nov"`` or, for an outlook, ``"2012-06:2012-09"``. By default, all of the map.
    non_burnable : str, int or iterable of str or int, optional
        The fuel codes that get no fires, or ``"none"``. Required unless `like` holds LANDFIRE's fuel models,
        for which it is 91, 92, 93, 98 and 99.
    normalize : bool, default False
        Whether to scale the raster so that its maximum is 1.
    years : int, optional
        The number of years to simulate. Their totals vary as those of the fire record do.
    seed : int, default 0
        The seed of the simulation.
    source_crs : pyproj.CRS, str or int, optional
        The CRS of `like`, if it states none, as a landscape file often does not.
    stack : Stack or path-like, optional
        The stack that the maps were predicted on, for its fire record. By default, the ``aligned`` directory
        beside them.
    overwrite : bool, default False
        Whether to replace a file that is not an earlier, unmodified result of this function.

    Returns
    -------
    Ignitions

    Raises
    ------
    InputError
        If the map does not hold fires, lacks one of `months` or covers no burnable pixel; if the non-burnable codes
        are unknown; or if `destination` has the wrong format or must not be replaced.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rasterio, wildfire_gis as wg
    >>> grid = wg.Grid.from_bounds((10, 40, 11, 41), crs="EPSG:4326", resolution=0.1)
    >>> x, y = np.random.default_rng(0).random((2, 200))
    >>> with rasterio.open("fbfm40.tif", "w", "GTiff", 10, 10, 1, "EPSG:4326", grid.transform, "int16") as raster:
    ...     raster.write(np.where(x[:100] < 0.5, 102, 165).reshape(1, 10, 10))
    >>> fires = pd.DataFrame({"longitude": 10 + x**2, "latitude": 40 + y, "year": [2019, 2020] * 100})
    >>> stack = wg.align({"fuel": "fbfm40.tif"}, grid=grid, region="bounds", fires=fires)
    >>> maps = wg.predict(wg.fit(stack, "spatial-logistic", lag=1), stack)
    >>> ignitions = wg.export_ignitions(maps, "ignitions.tif", like="fbfm40.tif")
    >>> round(ignitions.placed_fires), ignitions.unplaced_fires
    (100, 0.0)
    """
    _check_simulation_options(years, seed, normalize=normalize)
    path = Path(destination)
    seasonal_map, stack = open_seasonal_map(maps, months, stack)
    fuel = FuelGrid.open(like, non_burnable, source_crs)
    inputs = [seasonal_map.path, *list_source_files(like)]
    check_ignitions_file(path, fuel.raster, inputs, is_list=years is not None, overwrite=overwrite)

    allocation = Allocation.from_map(seasonal_map, fuel)
    if allocation.unmapped_fraction:
        warn_about_data(
            f"{100 * allocation.unmapped_fraction:.3g}% of the burnable pixels of {fuel.raster.label} are outside "
            "the map, and get no ignitions. To cover them, fit the model to a larger region."
        )
    result = Ignitions(
        path=path,
        months=seasonal_map.get_band_names(allocation.bands),
        non_burnable=list(fuel.non_burnable),
        placed_fires=allocation.budget.placed,
        fires_on_nodata=allocation.budget.on_nodata,
        fires_without_fuel=allocation.budget.without_burnable_fuel,
        unmapped_fraction=allocation.unmapped_fraction,
        notes=seasonal_map.list_notes(allocation.bands),
    )
    description = {key: getattr(result, key) for key in ("months", "non_burnable", "placed_fires", "notes")}
    if years is None:
        write_ignition_raster(path, allocation, description, inputs, normalize=normalize, overwrite=overwrite)
        return result

    record = find_fire_record(seasonal_map, stack)
    ignitions = SimulatedIgnitions.draw(allocation, seasonal_map, record, int(years), int(seed))
    write_ignition_list(path, ignitions, description, inputs, overwrite=overwrite)
    if ignitions.yearly_variance is None:
        warn_about_data(
            "The yearly totals are Poisson, so they vary less than real ones. Their variation needs a record of at "
            f"least {MIN_YEAR_COUNT} years with fires under the fuel grid, in the aligned directory beside the maps "
            "(or stack= in Python)."
        )
    yearly_cv = None if ignitions.yearly_variance is None else math.sqrt(ignitions.yearly_variance)
    return replace(result, ignition_count=len(ignitions.years), yearly_cv=yearly_cv)


def _check_simulation_options(years: int | None, seed: int, *, normalize: bool) -> None:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed is {seed!r}, but must be a whole number of 0 or more.")
    if years is None:
        return
    if not (isinstance(years, Integral) and 1 <= years <= MAX_YEARS):
        raise InputError(f"years is {years!r}, but must be the number of years to simulate, from 1 to {MAX_YEARS:,}.")
    if normalize:
        raise InputError("normalize scales a raster, but years gives a list of ignitions. Omit one of them.")
