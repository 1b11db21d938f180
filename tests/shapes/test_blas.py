"""A fit holds BLAS to one thread, from whichever thread it runs, and then leaves it as it was."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401 - so that its BLAS is limited too
from threadpoolctl import threadpool_info, threadpool_limits

from mdlimage.shapes.blas import single_threaded_blas


def limits():
    found = {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}
    return found or pytest.skip("this BLAS has no limit to set")


def test_overlapping_fits_on_a_pool_while_the_main_thread_holds_a_limit():
    both_inside, first_left = threading.Barrier(2), threading.Event()

    def fit(is_first):
        with single_threaded_blas():
            both_inside.wait(30)
            if not is_first:
                first_left.wait(30)
            inside = limits()
        first_left.set()
        return inside

    before = limits()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        raised = limits()
        assert list(pool.map(fit, (True, False))) == [{1}, {1}]
        assert limits() == raised
    assert limits() == before


def test_other_threads_may_set_a_limit_after_a_fit():
    def limited(count):
        with threadpool_limits(count, "blas"):
            return limits()

    with single_threaded_blas():
        pass
    with ThreadPoolExecutor(1) as pool:
        assert [pool.submit(limited, count).result() for count in (1, 2)] == [{1}, {2}]
