"""The result of one stage of a project."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class StageResult:
    """The output files and the summary of one stage, as returned by `run`.

    Attributes
    ----------
    files : list of pathlib.Path
        The files that the stage wrote.
    text : str
        The summary that the command line prints.
    facts : mapping of str to JSON-compatible values
        The summary that the command line prints with ``--json``. The keys depend on the stage.
    reused : bool
        True if the stage was up to date and did not run again.

    Examples
    --------
    >>> result = StageResult([Path("out/model.zip")], "Fitted a model", {"model": "boosted"})
    >>> result.facts["model"], result.reused
    ('boosted', False)
    """

    files: list[Path]
    text: str
    facts: Mapping[str, Any]
    reused: bool = False

    def __repr__(self) -> str:
        file_count = "1 file" if len(self.files) == 1 else f"{len(self.files)} files"
        return f"<StageResult of {file_count}, {'reused' if self.reused else 'computed'}>"

    def _repr_html_(self) -> str:
        from wildfire_gis.display import render_html

        title = "Stage (reused)" if self.reused else "Stage"
        return render_html(title, {"Files": "\n".join(map(str, self.files))}, notes=[self.text])


def add_style_files(rasters: list[Path]) -> list[Path]:
    """Return each of `rasters` followed by its QGIS style."""
    return [path for raster in rasters for path in (raster, raster.with_suffix(".qml"))]
