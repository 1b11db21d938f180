"""Dask arrays, recognised without importing Dask."""

from typing import Any

from mdlimage._extras import is_instance


def computed(array: Any) -> Any:
    """Compute a Dask array, and return anything else as it is. Unlike asarray, this keeps a mask."""
    return array.compute() if is_dask(array) else array


def is_dask(array: object) -> bool:
    return is_instance(array, "dask.array", "Array")
