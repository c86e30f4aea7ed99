"""Measuring a call in a separate process, and formatting the measurements as table rows."""

import multiprocessing
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SLOW_CALL_SECONDS = 8  # a slower call is run at most twice
HEADINGS = ["Task", "wildfire-gis", "Peer", "Peer's cost", "Speedup", "Notes"]

type TableRows = Iterator[list[str]]


@dataclass(frozen=True)
class BenchmarkContext:
    """The directories and the thread count that all benchmarks share."""

    data_directory: Path
    work_directory: Path
    threads: int

    def reset_directory(self, name: str) -> Path:
        """Delete the subdirectory `name` of the work directory, and return its path."""
        shutil.rmtree(self.work_directory / name, ignore_errors=True)
        return self.work_directory / name

    def run_command(self, *arguments: object) -> None:
        """Run the wildfire-gis command in a subprocess."""
        command = [sys.executable, "-m", "wildfire_gis", *map(str, arguments), "--threads", str(self.threads)]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode:
            raise RuntimeError(process.stderr)


@dataclass(frozen=True)
class Measurement:
    """The duration, peak memory and return value of a call."""

    seconds: float
    megabytes: float
    result: Any


def measure_call(function: Callable[..., Any], *arguments: Any, repeats: int = 3) -> Measurement:
    """Return the shortest time of up to `repeats` calls in a new process, and that process's peak memory.

    The first call includes imports and compilation, so the shortest time is that of a warm call.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_in_process, function, arguments, repeats).result()


def _measure_in_process(function: Callable[..., Any], arguments: tuple[Any, ...], repeats: int) -> Measurement:
    durations: list[float] = []
    while len(durations) < repeats and (len(durations) < 2 or min(durations) < SLOW_CALL_SECONDS):
        result = None  # the previous result must not count toward this call's memory
        start = time.perf_counter()
        result = function(*arguments)
        durations.append(time.perf_counter() - start)
    # getrusage would report the parent's memory if that was higher.
    status_lines = Path("/proc/self/status").read_text().splitlines()
    process_kilobytes = next(int(line.split()[1]) for line in status_lines if "VmHWM" in line)
    child_kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Measurement(min(durations), max(process_kilobytes, child_kilobytes) / 1024, result)


def _format_cost(measurement: Measurement) -> str:
    return f"{measurement.seconds:.3g} s, {measurement.megabytes:,.0f} MB"


def format_comparison(
    task: str, measurement: Measurement, peer_name: str, peer_measurement: Measurement, notes: str = ""
) -> list[str]:
    """Return the table row of a task that both wildfire-gis and a peer ran."""
    speedup = peer_measurement.seconds / measurement.seconds
    return [task, _format_cost(measurement), peer_name, _format_cost(peer_measurement), f"{speedup:.2f}", notes]


def format_measurement(task: str, measurement: Measurement, notes: str = "") -> list[str]:
    """Return the table row of a task that has no peer."""
    return [task, _format_cost(measurement), "", "", "", notes]


def check_agreement(label: str, difference: float, tolerance: float) -> str:
    """Format `difference`, or raise if it exceeds `tolerance`: the times of different results are not comparable."""
    if not difference <= tolerance:
        raise AssertionError(f"The results disagree: {label} {difference:.2g}, but the tolerance is {tolerance:g}")
    return f"{label} {difference:.2g}"
