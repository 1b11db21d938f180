"""Passes over label images that may be too large to hold at once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

STRIP_ROWS = 1536  # a row of default tiles


def strips(image: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield the first row and the pixels of each strip of a NumPy, Dask or xarray label image."""
    for top in range(0, image.shape[0], STRIP_ROWS):
        strip = image[top : top + STRIP_ROWS]
        # Lazy labels only need unpacking, which is not worth a trip to a cluster.
        yield top, np.asarray(strip.compute(scheduler="sync") if hasattr(strip, "compute") else strip)


class Runs(NamedTuple):
    """Stretches of one label along the rows of an image, in reading order."""

    labels: NDArray[Any]
    starts: NDArray[np.intp]  # into the flattened image
    lengths: NDArray[np.intp]


def runs(labels: NDArray[Any]) -> Runs:
    """Cut each row of a label image where the label changes."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    return Runs(labels.flat[starts], starts, np.diff(starts, append=labels.size))
