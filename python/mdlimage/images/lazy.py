"""Dask arrays, recognised without importing Dask."""

import sys
from typing import Any


def computed(array: Any) -> Any:
    """Unlike asarray, this keeps the mask of a masked Dask array."""
    return array.compute() if is_dask(array) else array


def is_dask(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("dask.array"), "Array", ()))
