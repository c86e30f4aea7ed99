"""Each project's skill on the years after those that it is fitted to. No setting was chosen on these years."""

import json

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.projects import PROJECTS, write_project

LAST_YEAR = 2015


def run_benchmark(context: BenchmarkContext) -> TableRows:
    for name, (*_, (first_year, last_year)) in PROJECTS.items():
        directory = context.reset_directory("skill")
        years = f"fires.years=[{first_year}, {LAST_YEAR}]"
        measurement = measure_call(
            context.run_command,
            "evaluate",
            write_project(context, name),
            "--output",
            directory,
            "--set",
            years,
            repeats=1,
        )
        metrics = json.loads((directory / "metrics.json").read_text())
        assert metrics["details"]["held_out_years"] == list(range(last_year + 1, LAST_YEAR + 1))
        for model, scores in metrics["designs"]["future_years"].items():
            intervals = {key: scores[key] for key in ("skill", "auc", "expected_over_observed")}
            if gain := metrics["details"]["gain"].get(model):
                intervals["the model's gain"] = gain
            notes = ", ".join(
                "{} {value:.3f} ({low:.3f} to {high:.3f})".format(key, **interval)
                for key, interval in intervals.items()
            )
            yield format_measurement(f"`evaluate` {name}: {model}", measurement, notes)
