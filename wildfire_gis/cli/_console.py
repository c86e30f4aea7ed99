"""Report progress, log records and warnings on stderr, as text or as one JSON object per line."""

import json
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wildfire_gis.errors import DataWarning
from wildfire_gis.progress import ProgressCallback, log, set_progress_callback


def emit_event(event: str, message: str, *, as_json: bool) -> None:
    """Write one message to stderr. `event` is "note", "warning" or "error"."""
    if as_json:
        line = json.dumps({"event": event, "message": message})
    elif event == "note":
        line = message
    else:
        line = f"{event.capitalize()}: {message}"
    print(line, file=sys.stderr, flush=True)


class _EventHandler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        event = "warning" if record.levelno >= logging.WARNING else "note"
        emit_event(event, record.getMessage(), as_json=self.as_json)


def _emit_json_progress(label: str, done: int, total: int) -> None:
    event = {"event": "progress", "label": label, "done": done, "total": total}
    print(json.dumps(event), file=sys.stderr, flush=True)


@contextmanager
def _open_progress_bars() -> Iterator[ProgressCallback]:
    from rich.console import Console
    from rich.progress import Progress, TaskID

    task_ids: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:

        def update_bar(label: str, done: int, total: int) -> None:
            if label not in task_ids:
                task_ids[label] = progress.add_task(label, total=total)
            progress.update(task_ids[label], completed=done)
            if done == total:
                progress.remove_task(task_ids.pop(label))

        yield update_bar


@contextmanager
def configure_reporting(*, as_json: bool) -> Iterator[None]:
    """Send progress, log records and warnings to stderr for the duration of the context."""
    with ExitStack() as cleanup:
        progress_callback: ProgressCallback | None = None
        if as_json:
            progress_callback = _emit_json_progress
        elif sys.stderr.isatty():
            progress_callback = cleanup.enter_context(_open_progress_bars())
        cleanup.enter_context(set_progress_callback(progress_callback))
        handler = _EventHandler(as_json)
        log.addHandler(handler)
        cleanup.callback(log.removeHandler, handler)
        cleanup.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        cleanup.enter_context(warnings.catch_warnings(action="default", category=DataWarning))
        warnings.showwarning = lambda message, *_, **__: emit_event("warning", str(message), as_json=as_json)
        yield
