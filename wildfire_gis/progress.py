"""The package's logger and progress reporting. Progress goes to the caller's callback, or else to a notebook."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from wildfire_gis.notebook_progress import open_notebook_bar

type ProgressCallback = Callable[[str, int, int], None]

log = logging.getLogger("wildfire_gis")
_active_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def set_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Call `callback(label, completed_count, total)` as the work inside this block advances."""
    token = _active_callback.set(callback)
    try:
        yield
    finally:
        _active_callback.reset(token)


def track_progress[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, and report progress after the caller has processed each one."""
    active_callback = _active_callback.get()
    with nullcontext(active_callback) if active_callback else open_notebook_bar() as callback:
        callback(label, 0, total)
        for completed_count, item in enumerate(items, start=1):
            yield item
            callback(label, completed_count, total)
