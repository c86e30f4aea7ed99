"""Running tasks on threads or a Dask cluster. Tasks are picklable and return results; only the caller writes files."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, cast

from wildfire_gis.errors import InputError, import_extra
from wildfire_gis.progress import log, track_progress

MAX_DEFAULT_THREADS = 16
WORKER_TIMEOUT_SECONDS = 30.0
POLL_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class ExecutionSettings:
    threads: int
    tile: int | None = None
    client: Any = None


_active_execution: ContextVar[ExecutionSettings | None] = ContextVar("execution", default=None)


def get_execution() -> ExecutionSettings:
    """Return the settings of the innermost `execution` block, or the defaults."""
    # Each thread holds a tile in memory, so the default thread count is capped.
    return _active_execution.get() or ExecutionSettings(threads=min(os.process_cpu_count() or 1, MAX_DEFAULT_THREADS))


@contextmanager
def execution(*, threads: int | None = None, tile: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Set the parallelism of the calls inside a `with` block. No result depends on it.

    An omitted parameter keeps the value of the enclosing block.

    Parameters
    ----------
    threads : int, optional
        Number of threads. By default, the number of available cores, up to 16.
    tile : int, optional
        Side of one task, in cells or pixels. Smaller tiles use less memory.
    scheduler : str, optional
        Address of a Dask scheduler whose workers see the same files at the same paths. Needs the
        `cluster` extra.

    Raises
    ------
    InputError
        If `threads` or `tile` is not a positive integer, or the scheduler cannot be reached.

    Examples
    --------
    >>> with execution(threads=1, tile=256):
    ...     get_execution().threads
    1
    """
    for name, value in {"threads": threads, "tile": tile}.items():
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise InputError(f"{name} is {value!r}, but it must be a whole number of 1 or more.")
    outer = get_execution()
    with ExitStack() as cleanup:
        client = cleanup.enter_context(_connect_to_scheduler(scheduler)) if scheduler else outer.client
        token = _active_execution.set(ExecutionSettings(threads or outer.threads, tile or outer.tile, client))
        cleanup.callback(_active_execution.reset, token)
        yield


def _connect_to_scheduler(address: str) -> Any:
    distributed = import_extra("distributed", extra="cluster", needed_for="--scheduler")
    try:
        return distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to the Dask scheduler at {address}: {error}") from error


def run_tasks[T, R](function: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """Yield `function(item)` for each item, in order. The number of pending results is limited, which bounds memory."""
    return track_progress(_iter_results(function, items), label, len(items))


def _iter_results[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    settings = get_execution()
    with ExitStack() as cleanup:
        submit: Callable[[T], Any]
        get_result: Callable[[Any], R] = Future.result
        if client := settings.client:
            get_result = partial(_wait_for_cluster_result, client)
            # Sent once, as a task rather than as scattered data, so that it outlives a lost worker.
            function_future = client.submit(_return_argument, function, pure=False)
            submit = partial(client.submit, _run_single_threaded, function_future, pure=False)
            max_pending = 2 * max(sum(client.nthreads().values()), 1)
        else:
            pool = ThreadPoolExecutor(settings.threads)
            cleanup.callback(pool.shutdown, cancel_futures=True)
            submit = partial(cast(Callable[..., Future[R]], pool.submit), _run_single_threaded, function)
            max_pending = settings.threads + 2
        pending: deque[Any] = deque()
        for item in items:
            pending.append(submit(item))
            if len(pending) >= max_pending:
                yield get_result(pending.popleft())
        while pending:
            yield get_result(pending.popleft())


def _wait_for_cluster_result(client: Any, future: Any) -> Any:
    """Return the result of a Dask future. Raise InputError if the cluster has no worker for WORKER_TIMEOUT_SECONDS."""
    # The check follows submission, because an adaptive cluster starts workers only when it has tasks.
    deadline = None
    while True:
        try:
            return future.result(timeout=POLL_INTERVAL_SECONDS)
        except TimeoutError:
            if future.done():  # the task finished just now, or raised TimeoutError itself
                return future.result()
        address = client.scheduler.address
        if client.nthreads():
            deadline = None
        elif deadline is None:
            log.warning("The Dask cluster at %s has no workers. Waiting up to %g s.", address, WORKER_TIMEOUT_SECONDS)
            deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
        elif time.monotonic() > deadline:
            raise InputError(
                f"The Dask cluster at {address} had no workers for {WORKER_TIMEOUT_SECONDS:g} s. "
                f"Start one with `dask worker {address}`, or omit the scheduler to run on this machine."
            )


def _return_argument[T](value: T) -> T:
    return value


def _run_single_threaded[T, R](function: Callable[[T], R], item: T) -> R:
    # The executor already uses every core, so nested thread pools would oversubscribe them.
    with execution(threads=1):
        return function(item)
