"""Run each peer beside wildfire-gis with the same threads, check that they agree, and print a table."""

import argparse
import os
from importlib import import_module
from pathlib import Path
from tempfile import gettempdir

from benchmarks.harness import HEADINGS, BenchmarkContext

DEFAULT_BENCHMARKS = ("classes", "rings", "mapping", "pipeline", "fires", "commands")
SLOW_BENCHMARKS = ("convert", "outlook", "skill", "features", "workbench", "national_cover", "national_map")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=DEFAULT_BENCHMARKS, help=f"any of {DEFAULT_BENCHMARKS + SLOW_BENCHMARKS}, or all"
    )
    parser.add_argument("--data", type=Path, default=os.environ.get("WILDFIRE_GIS_DATA"), help="the real data")
    parser.add_argument("--work-directory", type=Path, default=Path(gettempdir(), "wildfire-gis-benchmarks"))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if not options.data:
        parser.error("name the directory of real data with --data or WILDFIRE_GIS_DATA")
    options.work_directory.mkdir(parents=True, exist_ok=True)
    for library in ("OMP", "OPENBLAS", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    context = BenchmarkContext(options.data.resolve(), options.work_directory.resolve(), options.threads)
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    names = DEFAULT_BENCHMARKS + SLOW_BENCHMARKS if options.names == ["all"] else options.names
    for name in names:
        for row in import_module(f"benchmarks.{name}").run_benchmark(context):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
