"""HTML representations of results, for notebooks. All text is escaped."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_ROWS = 30
# Jupyter would otherwise typeset the text between two dollar signs as mathematics.
PLAIN_TEXT_CLASSES = "tex2jax_ignore mathjax_ignore"
TEXT_STYLE = "text-align: left; vertical-align: top; white-space: pre-wrap"


def render_html(
    title: str,
    fields: Mapping[str, object] | None = None,
    *,
    tables: Iterable[pd.DataFrame] = (),
    notes: Iterable[str] = (),
) -> str:
    """Return the HTML of a title, labelled `fields`, `tables` and `notes`. None and empty text are omitted.

    >>> "&lt;b&gt;" in render_html("Stack", {"Layer": "<b>"})
    True
    """
    texts = {label: str(value) for label, value in (fields or {}).items() if value is not None}
    rows = [
        f'<tr><th style="{TEXT_STYLE}">{escape(label)}</th><td style="{TEXT_STYLE}">{escape(text)}</td></tr>'
        for label, text in texts.items()
        if text
    ]
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    if rows:
        parts.append(f"<table>{''.join(rows)}</table>")
    parts += [
        table.to_html(border=0, max_rows=MAX_TABLE_ROWS, na_rep="", float_format="{:.4g}".format) for table in tables
    ]
    parts += [f'<p style="{TEXT_STYLE}">{escape(note)}</p>' for note in notes if note]
    return f'<div class="{PLAIN_TEXT_CLASSES}">{"".join(parts)}</div>'


def format_band_range(bands: tuple[str, ...]) -> str:
    """Return up to three band names, or else the first, the last and the count.

    >>> format_band_range(("Year",)), format_band_range(("2012-01", "2012-02", "2012-03", "2012-04"))
    ('Year', '2012-01 to 2012-04 (4)')
    """
    return ", ".join(bands) if len(bands) <= 3 else f"{bands[0]} to {bands[-1]} ({len(bands)})"


def summarize_notes(months: Iterable[str], notes: Iterable[str]) -> list[str]:
    """Return one line for each distinct note, with the runs of `months` that have it.

    >>> summarize_notes(["2012-01", "2012-02", "2012-03", "2012-04"], ["No skill.", "", "No skill.", "No skill."])
    ['2012-01, 2012-03 to 2012-04: No skill.']
    """
    runs_by_note: dict[str, list[str]] = {}
    for note, group in groupby(zip(months, notes, strict=True), key=lambda item: item[1]):
        run = [month for month, _ in group]
        runs_by_note.setdefault(note, []).append(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}")
    return [f"{', '.join(runs)}: {note}" for note, runs in runs_by_note.items() if note]
