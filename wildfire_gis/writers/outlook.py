"""Writing and reading the maps and totals of an outlook."""

from __future__ import annotations  # so that inspect.signature need not resolve the lazily imported types

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from wildfire_gis.errors import InputError
from wildfire_gis.files import PathLike
from wildfire_gis.geotiff import RasterMetadata, read_grid, read_metadata
from wildfire_gis.map_specs import OUTLOOK_MAP_SPECS, get_map_file
from wildfire_gis.mapping.prediction import build_map_provenance
from wildfire_gis.output_layout import OUTLOOK_TOTALS_FILE
from wildfire_gis.ownership import check_outputs, stage_outputs
from wildfire_gis.time_axis import format_month
from wildfire_gis.writers.maps import Maps, describe_training_fires, write_map_files
from wildfire_gis.writers.tables import write_table
from wildfire_gis.zonal.outlook_totals import QUANTILE_LEVELS, REGION_ZONE, OutlookTotals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTPUT_KIND = "outlook"
OUTLOOK_FILES = (*map(get_map_file, OUTLOOK_MAP_SPECS), OUTLOOK_TOTALS_FILE)
MAX_PRINTED_MONTHS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Outlook(Maps):
    """The maps and totals that `predict_outlook` wrote. Each map has one band per month.

    Attributes
    ----------
    grid : Grid
        The grid of every map.
    paths : dict of str to Path
        The GeoTIFFs of ``probability``, ``expected_fires`` and ``ratio_to_normal``.
    totals : DataFrame
        One row per zone and month: the expected and normal fires, the 5%, 50% and 95% quantiles of the count, and
        the probability that it is above normal. The zone ``"all"`` is the region.
    notes : dict of str to str
        Each month's caveats, such as a lead without skill; "" if it has none.
    """

    totals: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_directory(cls, directory: PathLike) -> Self:
        """Open the outlook that was written to `directory`."""
        directory = Path(directory).absolute()
        if missing_files := [name for name in OUTLOOK_FILES if not (directory / name).is_file()]:
            raise InputError(f"{directory} is not a whole outlook: it has no {missing_files[0]}. Run outlook again.")
        paths = {name: directory / get_map_file(name) for name in OUTLOOK_MAP_SPECS}
        metadata = read_metadata(paths["probability"])
        totals = pd.read_csv(
            directory / OUTLOOK_TOTALS_FILE,
            dtype={"zone": str, "note": str, **dict.fromkeys(QUANTILE_LEVELS, "Int64")},
            keep_default_na=False,  # a zone may be named "NA"
            na_values=[""],
        ).fillna({"note": ""})
        notes = dict(zip(metadata.bands, metadata.provenance["outlook"]["notes"], strict=True))
        return cls(read_grid(paths["probability"]), paths, totals=totals, notes=notes)

    @property
    def region_totals(self) -> pd.DataFrame:
        """The rows of `totals` for the whole region, indexed by month."""
        return self.totals[self.totals.zone == REGION_ZONE].drop(columns=["zone", "note"]).set_index("month")

    def plot_totals(self, zone: str = REGION_ZONE, *, ax: Axes | None = None) -> Axes:
        """Draw the expected and normal fires of `zone` by month, with the 90% interval, on `ax` or a new figure."""
        from wildfire_gis.writers.plots import plot_totals

        return plot_totals(self.totals, zone, ax)

    def _list_tables(self) -> list[pd.DataFrame]:
        return [*super()._list_tables(), self.region_totals]

    def describe_totals(self) -> str:
        """Return the region's totals as a text table, followed by the notes."""
        table = self.region_totals.rename_axis(None)
        formatters = {
            "expected_fires": "{:,.1f}".format,
            "normal_fires": "{:,.1f}".format,
            "p_above_normal": "{:.0%}".format,
        }
        lines = [table.to_string(formatters=formatters, max_rows=MAX_PRINTED_MONTHS)]
        for note in dict.fromkeys(filter(None, self.notes.values())):
            months = [month for month, month_note in self.notes.items() if month_note == note]
            month_label = ", ".join(months) if len(months) <= 3 else f"{len(months)} months from {months[0]}"
            lines.append(f"{month_label}: {note}")
        return "\n".join(lines)


def check_outlook_files(directory: PathLike, *, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Raise the InputError that `write_outlook` would raise, without writing."""
    check_outputs(directory, OUTLOOK_FILES, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite)


def write_outlook(
    directory: Path,
    totals: OutlookTotals,
    notes: Sequence[str],
    feed_name: str | None,
    *,
    inputs: Iterable[PathLike] = (),
    overwrite: bool = False,
) -> Outlook:
    """Predict and write the maps and totals in one pass, replacing those of the previous outlook."""
    predictor = totals.predictor
    stack = predictor.long_run.builder.stack
    months = tuple(format_month(forecast.month) for forecast in predictor.forecasts)
    provenance = build_map_provenance(predictor.long_run.model)
    provenance["outlook"] = {
        "leads": [forecast.model.lead for forecast in predictor.forecasts],
        "notes": list(notes),
        "weather": list(predictor.outlook.weather_units),
        "recent_fires": feed_name,
    }
    map_metadata = {name: _build_metadata(name, months, provenance) for name in OUTLOOK_MAP_SPECS}
    with stage_outputs(directory, OUTLOOK_FILES, kind=OUTPUT_KIND, inputs=inputs, overwrite=overwrite) as outputs:
        write_map_files(outputs.staging_directory, stack.grid, map_metadata, totals.predict_tiles(), stack.region)
        table = totals.build_table(notes)
        write_table(table, outputs.staging_directory / OUTLOOK_TOTALS_FILE)
    paths = {name: directory.absolute() / get_map_file(name) for name in OUTLOOK_MAP_SPECS}
    return Outlook(stack.grid, paths, totals=table, notes=dict(zip(months, notes, strict=True)))


def _build_metadata(name: str, months: tuple[str, ...], provenance: Mapping[str, Any]) -> RasterMetadata:
    spec = OUTLOOK_MAP_SPECS[name]
    title = f"{spec.title} ({describe_training_fires(provenance)})"
    return RasterMetadata(months, spec.quantity, title, spec.units, provenance=provenance)
