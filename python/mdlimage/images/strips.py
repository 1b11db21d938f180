"""Passes over label images that may be too large to hold at once."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.lazy import is_dask
from mdlimage.images.windows import spans

STRIP_ROWS = 1536  # a row of default tiles
_SLAB_VOXELS = 2**26
_LABELS_PER_LOOK_UP = 2**16  # NumPy widens them to 64 bits first


def strips(image: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield the first row and the pixels of each strip of a NumPy, Dask or xarray label image.

    The strips of a volume are stacks of whole slices.
    """
    for top in range(0, image.shape[0], strip_height(image.shape)):
        yield top, strip_from(image, top)


def strip_height(shape: tuple[int, ...]) -> int:
    return STRIP_ROWS if len(shape) == 2 else min(STRIP_ROWS, max(1, _SLAB_VOXELS // (shape[1] * shape[2])))


def strip_from(image: Any, top: int) -> NDArray[Any]:
    strip = image[top : top + strip_height(image.shape)]
    # Lazy labels only need unpacking, which is not worth a trip to a cluster.
    return np.asarray(strip.compute(scheduler="sync") if hasattr(strip, "compute") else strip)


def look_up(table: NDArray[Any], labels: Any) -> Any:
    """table[labels], as lazy as the labels."""
    if is_dask(labels):
        chunks = labels.chunks + tuple((size,) for size in table.shape[1:])
        new_axes, meta = list(range(labels.ndim, len(chunks))), np.empty((0,) * len(chunks), table.dtype)
        return labels.map_blocks(partial(look_up, table), chunks=chunks, new_axis=new_axes, meta=meta)
    flat = labels.reshape(-1)
    found = np.empty(flat.shape + table.shape[1:], table.dtype)
    for span in spans(flat.size, _LABELS_PER_LOOK_UP):
        table.take(flat[span], axis=0, out=found[span], mode="clip")
    return found.reshape(labels.shape + table.shape[1:])


class Runs(NamedTuple):
    """Stretches of one label along the rows of an image, in reading order."""

    labels: NDArray[Any]
    starts: NDArray[np.intp]  # into the flattened image
    lengths: NDArray[np.intp]


def runs(labels: NDArray[Any]) -> Runs:
    """Cut each row of a label image where the label changes."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    return Runs(labels.flat[starts], starts, np.diff(starts, append=labels.size))


def per_region(labels: NDArray[Any], count: int, image: NDArray[Any]) -> NDArray[Any]:
    """For labels 1 to `count`, the value of an image that has one in each region."""
    run, values = runs(labels), np.zeros(count + 1, image.dtype)
    values[run.labels] = image.flat[run.starts]
    return values[1:]
