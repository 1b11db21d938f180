"""Threads during a fit.

BLAS is held to one, since its sums depend on its thread count and small products slow down. Independent calls run side
by side instead.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from mdlimage._shared_setting import SharedSetting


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


@contextmanager
def _process_limit() -> Iterator[None]:
    with _from_any_thread():
        limit = _controllers()[1].limit(limits=1)
    try:
        yield
    finally:
        with _from_any_thread():
            limit.restore_original_limits()


_SHARED_LIMIT = SharedSetting(_process_limit)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Of a limit for the whole process, the first fit sets it and the last one lifts it."""
    with _SHARED_LIMIT, _controllers()[0].limit(limits=1):
        yield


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
