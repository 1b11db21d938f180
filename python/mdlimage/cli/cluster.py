"""Dask's settings for a command, and a cluster's troubles in one line each."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mdlimage._checks import check_integer
from mdlimage._extras import require

if TYPE_CHECKING:
    from distributed import Client

_CLOSING_SECONDS = 2


@contextmanager
def worker_count(workers: int | None) -> Iterator[None]:
    """Let Dask work on this many tiles at once, if a number is given."""
    if workers is None:
        yield
        return
    require("dask", "--workers")
    import dask

    with dask.config.set(num_workers=check_integer("--workers", workers, 1)):
        yield


@contextmanager
def connected(address: str | None) -> Iterator[Client | None]:
    """Make the scheduler at this address, if any, the one that Dask uses, and yield its client."""
    if not address:
        yield None
        return
    require("distributed", "--scheduler")
    from distributed import Client

    # The client logs every trouble with its traceback before raising it, and again as it closes.
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                client = Client(address)
            except OSError:
                raise ConnectionError(f"no scheduler answers at {address}") from None
            try:
                yield client
            finally:
                with suppress(Exception):
                    client.close(timeout=_CLOSING_SECONDS)
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def plain_cluster_errors(client: Client | None, address: str | None) -> Iterator[None]:
    """Turn the loss of the scheduler, or of workers, into an error that the command reports in one line."""
    if client is None:
        yield
        return
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise ChildProcessError(f"workers of {address} died on one tile several times; try a smaller --tile") from None
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise ConnectionError(f"the scheduler at {address} was lost, or cancelled the work") from None
        raise
