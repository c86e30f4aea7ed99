"""Run `wildfire-gis` as a subprocess, so that QGIS's Python needs no extra packages."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

COMMAND_FILE = Path(__file__).with_name("wildfire_command.json")  # written by `wildfire-gis qgis install`
# QGIS points these at its own Python, GDAL and PROJ, which break those of any other program.
EXCLUDED_VARIABLE_PREFIXES = (
    "PYTHON",
    "__PYVENV",
    "VIRTUAL_ENV",
    "PROJ_",
    "GDAL_",
    "OGR_",
    "GEOTIFF_",
    "QGIS_",
    "QT_",
    "LD_LIB",
    "DYLD_",
)
REINSTALL_HINT = "In a terminal where wildfire-gis works, run: wildfire-gis qgis install"
TERMINATE_TIMEOUT_SECONDS = 10


def run_command(arguments: Sequence[object], feedback: QgsProcessingFeedback) -> dict[str, Any]:
    """Run a command, show its progress, and return its result. On failure, raise its error message."""
    command, environment = _locate_command()
    argument_strings = [str(argument) for argument in arguments]
    feedback.pushCommandInfo(subprocess.list2cmdline(["wildfire-gis", *argument_strings]))
    with TemporaryFile() as stdout_file:
        try:
            process = subprocess.Popen(
                [*command, *argument_strings, "--json"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout_file,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            message = f"{command[0]} cannot be started: {error.strerror}. {REINSTALL_HINT}"
            raise QgsProcessingException(message) from error
        try:
            error_text = _forward_events(process, feedback)
        finally:
            _stop_process(process)
        if process.returncode:
            raise QgsProcessingException(error_text or f"wildfire-gis exited with code {process.returncode}.")
        stdout_file.seek(0)
        return json.load(stdout_file)


def _locate_command() -> tuple[list[str], dict[str, str]]:
    """Return the command line prefix and the environment that start wildfire-gis."""
    environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith(EXCLUDED_VARIABLE_PREFIXES)
    }
    environment["PYTHONUTF8"] = "1"
    if COMMAND_FILE.exists():
        config = json.loads(COMMAND_FILE.read_text(encoding="utf-8"))
        return config["command"], {**environment, **config["environment"]}
    if executable := shutil.which("wildfire-gis"):
        return [executable], environment
    raise QgsProcessingException(f"QGIS cannot find the wildfire-gis executable. {REINSTALL_HINT}")


def _forward_events(process: subprocess.Popen[str], feedback: QgsProcessingFeedback) -> str:
    """Forward the command's stderr to `feedback` until it exits, and return its error text."""
    assert process.stderr is not None
    errors = []
    raw_lines = []
    progress_label = None
    for line in _iter_lines(process.stderr, feedback):
        event = _parse_event(line)
        if event["event"] == "progress":
            if event["label"] != progress_label:
                progress_label = event["label"]
                feedback.setProgressText(progress_label)
            feedback.setProgress(100 * event["done"] / max(event["total"], 1))
        elif event["event"] == "error":
            errors.append(event["message"])
        elif event["event"] == "warning":
            feedback.pushWarning(event["message"])
        elif event["event"] == "note":
            feedback.pushInfo(event["message"])
        else:
            feedback.pushConsoleInfo(line)
            raw_lines.append(line)
    process.wait()
    return "\n".join(errors or raw_lines[-5:])


def _parse_event(line: str) -> dict[str, Any]:
    """Parse a JSON event. Any other line, such as library output or a traceback, is a "raw" event."""
    with suppress(ValueError):
        if line.startswith('{"event"'):
            return json.loads(line)
    return {"event": "raw"}


def _iter_lines(stream: IO[str], feedback: QgsProcessingFeedback) -> Iterator[str]:
    """Yield the lines of `stream`. A thread reads them, so that Cancel works while the command prints nothing."""
    line_queue: Queue[str | None] = Queue()

    def enqueue_lines() -> None:
        with stream:
            for line in stream:
                line_queue.put(line.rstrip())
        line_queue.put(None)

    Thread(target=enqueue_lines, daemon=True).start()
    while not feedback.isCanceled():
        with suppress(Empty):
            line = line_queue.get(timeout=0.1)
            if line is None:
                return
            yield line
    raise QgsProcessingException("Cancelled. No file is left half written.")


def _stop_process(process: subprocess.Popen[str]) -> None:
    """Terminate before killing, so that the command can delete its temporary files."""
    process.terminate()
    try:
        process.wait(TERMINATE_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
