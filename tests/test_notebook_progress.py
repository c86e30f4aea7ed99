import sys
from types import SimpleNamespace

import pytest

from wildfire_gis import notebook_progress
from wildfire_gis.executor import run_tasks
from wildfire_gis.progress import set_progress_callback, track_progress


@pytest.fixture
def shell(monkeypatch):
    """Return a stub of a Jupyter kernel's shell. `outputs` lists the successive contents of each output area."""
    shell = SimpleNamespace(kernel=object(), execution_count=1, outputs=[])

    def display(bundle, **_):
        contents = []
        shell.outputs.append(contents)
        return SimpleNamespace(update=lambda bundle, **_: contents.append(bundle["text/html"]))

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(notebook_progress, "MIN_REDRAW_SECONDS", 0)
    notebook_progress._get_cell_output.cache_clear()
    return shell


def test_nested_bars_share_one_output_per_cell_and_disappear(shell):
    for _ in track_progress(range(1), "Outer", 1):
        list(track_progress(range(2), "<i>", 2))
    shell.execution_count += 1
    list(track_progress(range(1), "Next", 1))
    first_output, second_output = shell.outputs
    assert [html.count("<progress") for html in first_output] == [1, 2, 2, 2, 1, 1, 0]
    assert '<progress value="1" max="2"></progress> &lt;i&gt;: 1 of 2' in first_output[2]
    assert "Next" in second_output[0]


def test_bar_disappears_after_an_error(shell):
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda value: 1 / value, [0], "Dividing"))
    assert shell.outputs[0][-1] == ""


def test_loops_in_worker_threads_have_no_bar(shell):
    list(run_tasks(lambda _: list(track_progress(range(1), "Inner", 1)), [0], "Outer"))
    assert "Inner" not in "".join(shell.outputs[0])


def test_callback_or_terminal_shell_gets_no_bar(shell):
    with set_progress_callback(lambda *_: None):
        list(track_progress(range(1), "Task", 1))
    del shell.kernel
    list(track_progress(range(1), "Task", 1))
    assert shell.outputs == []
