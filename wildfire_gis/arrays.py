"""Array types, and the decorator that compiles the hot loops."""

import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, cast

from numpy.typing import NDArray

type Array = NDArray[Any]

_DISPATCHER_LOCK = threading.Lock()


class _LazyKernel:
    """A numba dispatcher that is created on first use, because importing numba takes longer than a small job."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._get_dispatcher()(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    @property
    def _numba_type_(self) -> Any:
        """The type by which numba resolves a call from another kernel."""
        return self._get_dispatcher()._numba_type_

    def _get_dispatcher(self) -> Any:
        with _DISPATCHER_LOCK:
            if self._dispatcher is None:
                self._dispatcher = _create_dispatcher(self._function)
        return self._dispatcher


def _create_dispatcher(function: Callable[..., Any]) -> Any:
    import numba

    jit = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return jit(cache=True)(function)
    except RuntimeError:
        # Neither the package nor the user's cache directory is writable, so each process compiles for itself.
        return jit()(function)


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with numba on first use, with a disk cache. The compiled code releases the GIL."""
    return cast(F, _LazyKernel(function))
