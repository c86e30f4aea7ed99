"""Progress bars in a Jupyter notebook. They are plain HTML, so they need no widget extension."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from html import escape

MIN_REDRAW_SECONDS = 0.1


class CellOutput:
    """The output area that shows the active bars of one execution of a notebook cell."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle = display({"text/html": "", "text/plain": ""}, raw=True, display_id=True)
        self.bars: dict[object, str] = {}
        self.last_redraw = 0.0

    def update_bar(self, key: object, label: str, completed_count: int, total: int) -> None:
        is_new = key not in self.bars
        bar = f'<progress value="{completed_count}" max="{total}"></progress>'
        self.bars[key] = f"<div>{bar} {escape(label)}: {completed_count:,} of {total:,}</div>"
        if is_new or time.monotonic() - self.last_redraw >= MIN_REDRAW_SECONDS:
            self._redraw()

    def remove_bar(self, key: object) -> None:
        self.bars.pop(key, None)
        self._redraw()

    def _redraw(self) -> None:
        self.handle.update({"text/html": "".join(self.bars.values()), "text/plain": ""}, raw=True)
        self.last_redraw = time.monotonic()


@lru_cache(maxsize=1)
def _get_cell_output(execution_count: int) -> CellOutput:
    return CellOutput()


@contextmanager
def open_notebook_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback that draws a bar until the block ends. Outside a notebook, it does nothing."""
    # A kernel has already imported IPython. In worker threads, loops are parts of a task that has a bar.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or not hasattr(shell, "kernel") or threading.current_thread() is not threading.main_thread():
        yield lambda *_: None
        return
    output = _get_cell_output(shell.execution_count)
    key = object()
    try:
        yield lambda label, completed_count, total: output.update_bar(key, label, completed_count, total)
    finally:
        output.remove_bar(key)
