"""The options, output format and error handling that all commands have in common."""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from wildfire_gis.cli._console import configure_reporting, emit_event
from wildfire_gis.errors import InputError
from wildfire_gis.executor import execution
from wildfire_gis.temporary import remove_abandoned_directories

if TYPE_CHECKING:
    from wildfire_gis.project.loading import Project
    from wildfire_gis.project.results import StageResult

PATH = click.Path(path_type=Path)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Also replace files that this job did not write, or that you have modified."
)


class CommandResult(NamedTuple):
    """A command's output: `text` by default, and `data` with --json."""

    text: str
    data: Mapping[str, Any]


def _install_signal_handlers() -> None:
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # Windows has only the first and the last
        # A signal that is ignored, as under nohup, stays ignored.
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda received_signal, _: sys.exit(128 + received_signal))


def build_command(function: Callable[..., CommandResult]) -> click.Command:
    """Wrap `function` as a command that exits with status 2 on InputError, and 1 on OSError or MemoryError."""

    @wraps(function)
    def run_command(as_json: bool, threads: int | None, scheduler: str | None, **arguments: Any) -> None:
        os.environ["PROJ_NETWORK"] = os.environ.get("WILDFIRE_GIS_PROJ_NETWORK", "OFF")
        # SystemExit unwinds the stack, which deletes partially written files.
        _install_signal_handlers()
        try:
            remove_abandoned_directories(Path(tempfile.gettempdir()))
            with configure_reporting(as_json=as_json), execution(threads=threads, scheduler=scheduler):
                result = function(**arguments)
        except InputError as error:
            emit_event("error", str(error), as_json=as_json)
            sys.exit(2)
        except OSError as error:
            emit_event("error", f"{error.filename or 'A file'}: {error.strerror or error}.", as_json=as_json)
            sys.exit(1)
        except MemoryError:
            emit_event("error", "Out of memory. Use a coarser grid.resolution, or fewer --threads.", as_json=as_json)
            sys.exit(1)
        click.echo(json.dumps(result.data, default=str) if as_json else result.text)

    command = click.command()(run_command)
    command.params += [
        click.Option(["--json", "as_json"], is_flag=True, help="Write results and progress as JSON."),
        click.Option(["--threads"], type=int, help="How many threads to use. By default, one per core."),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Run the tiles on this Dask cluster."),
    ]
    return command


def add_project_options(function: Callable[..., CommandResult]) -> Callable[..., CommandResult]:
    """Add `--output`, and `--choice` and `--set`, which are passed together as `changes`."""

    @click.option("--output", type=PATH, metavar="DIR", help="The output directory.")
    @click.option("--choice", type=PATH, metavar="FILE", help="Use the choice.toml that tune or select wrote.")
    @click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a project key.")
    @wraps(function)
    def merge_changes(choice: Path | None, changes: tuple[str, ...], **arguments: Any) -> CommandResult:
        from wildfire_gis.project.choices import read_choice

        choice_changes = read_choice(choice) if choice else []
        return function(changes=(*choice_changes, *changes), **arguments)

    return merge_changes


def load_project(path: Path, output: Path | None, changes: tuple[str, ...]) -> Project:
    from wildfire_gis.project.loading import Project, parse_change

    return Project.load(path, output=output, changes=dict(map(parse_change, changes)))


def build_command_result(results: Mapping[str, StageResult]) -> CommandResult:
    data = {name: {**result.facts, "files": result.files, "reused": result.reused} for name, result in results.items()}
    return CommandResult("\n\n".join(result.text for result in results.values() if result.text), data)


def run_stage(
    name: str, project: Path, output: Path | None, changes: tuple[str, ...], overwrite: bool
) -> CommandResult:
    from wildfire_gis.project.stages import run_stages

    return build_command_result(run_stages(load_project(project, output, changes), name, overwrite=overwrite))
