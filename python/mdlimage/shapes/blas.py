"""Threads during a fit.

BLAS is held to one, since its sums depend on its thread count and small products slow down. Independent calls run side
by side instead.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _controllers() -> tuple[Any, Any]:
    """Return the libraries whose limit holds for one thread, and those whose limit holds for the process."""
    import scipy.linalg  # noqa: F401 - SciPy brings its own BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    own = blas.select(internal_api="mkl", threading_layer="openmp")
    return own, blas.select(filepath=[lib.filepath for lib in blas.lib_controllers if lib not in own.lib_controllers])


@contextmanager
def _from_any_thread() -> Iterator[None]:
    """Lift threadpoolctl's rule that only the thread which first set OpenBLAS's limit may change it."""
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


class _SharedLimit:
    """Of a limit for the whole process, the first fit to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock, _from_any_thread():
            own, shared = _controllers()
            if self._holders == 0:
                self._limit = shared.limit(limits=1)
            self._holders += 1
        try:
            with own.limit(limits=1):
                yield
        finally:
            with self._lock, _from_any_thread():
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()


single_threaded_blas = _SharedLimit()


def _on_one_blas_thread[T](call: Callable[[], T]) -> T:
    with _controllers()[0].limit(limits=1):
        return call()


def both[A, B](first: Callable[[], A], second: Callable[[], B], threads: int) -> tuple[A, B]:
    """Return the results of two calls. With threads to spare, the second runs on one of its own."""
    if threads == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_on_one_blas_thread, second)
        return first(), future.result()


def while_preparing[A](call: Callable[[], A], prepare: Callable[[], object], threads: int) -> A:
    """Return a call's result. With threads to spare, meanwhile fill a cache that will probably be wanted next."""
    return both(call, prepare, threads)[0] if threads > 1 else call()


def mapped[A, B](function: Callable[[A], B], items: Sequence[A], threads: int) -> list[B]:
    """Return a function's result for each item, with the items shared evenly among the threads."""
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    own = threads // 2
    split = max(len(items) * own // threads, 1)
    first, second = both(
        lambda: mapped(function, items[:split], own), lambda: mapped(function, items[split:], threads - own), threads
    )
    return first + second
