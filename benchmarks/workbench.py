"""Every model on the national project, and a grid search for a neural network on the UCI table."""

from benchmarks.harness import BenchmarkContext, TableRows, format_measurement, measure_call
from benchmarks.projects import write_project

SEARCH = ("batch_size=1,16,32", "epochs=100,500", "optimizer=adam,rmsprop")


def run_benchmark(context: BenchmarkContext) -> TableRows:
    comparison = measure_call(
        context.run_command,
        "compare",
        write_project(context),
        "--output",
        context.reset_directory("compare"),
        repeats=1,
    )
    yield format_measurement("`compare` conus, seven models", comparison)
    table = context.data_directory / "other/forestfires.csv", "--response", "area", "--above", 40.47, "--folds", 10
    network = "--model", "network", "--set", "model.params={layers=[10,10,10], dropout=0}", "--score", "accuracy"
    grid = [f"--grid={values}" for values in SEARCH]
    search = measure_call(
        context.run_command, "tune", *table, *network, *grid, "--output", context.reset_directory("search"), repeats=1
    )
    yield format_measurement("`tune` a network, 120 fits", search)
