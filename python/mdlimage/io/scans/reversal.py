"""Where k = 0 lies in a readout that was stored backwards."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.scans.scan import Frame

_MOST_CELLS = 2**22  # of a frame's grid


def least_ghost(candidates: Mapping[int, Sequence[Frame]]) -> tuple[int, bool]:
    """The key of the frames whose image has the least ghost, and whether that is clear. If not, the first key stands.

    Each candidate has the same samples, at frequencies in whole steps.
    """
    keys = list(candidates)
    extents = [np.ptp(frame.uv, axis=0) for frames in candidates.values() for frame in frames]
    sides = np.max(extents, axis=0).astype(int) + 1
    if sides.prod() > _MOST_CELLS:
        return keys[0], False
    spreads = [sum(_spread(frame, sides) for frame in frames) for frames in candidates.values()]
    best, second = np.argsort(spreads)[:2]
    # Noise alone changes the spread by a share that falls with the root of the number of cells.
    is_clear = bool(spreads[second] - spreads[best] > spreads[best] / np.sqrt(sides.prod() * len(candidates[keys[0]])))
    return keys[best if is_clear else 0], is_clear


def _spread(frame: Frame, sides: NDArray[Any]) -> float:
    """The sum of the image's magnitude. A ghost spreads the same energy over more pixels, which raises it."""
    cells = tuple((frame.uv.astype(int) % sides).T)
    power = np.zeros(sides)
    for samples in np.atleast_2d(frame.samples):
        grid = np.zeros(sides, complex)
        np.add.at(grid, cells, samples)
        power += np.abs(np.fft.ifft2(grid)) ** 2
    return float(np.sqrt(power).sum())
