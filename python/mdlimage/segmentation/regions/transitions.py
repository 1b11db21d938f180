"""Dissolves the thin bands into which a blurred edge falls.

The code takes regions to be uniform, so it gives each step of a strong, blurred edge a region. Nobody wants those.
"""

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats

_WIDEST = 5.0  # pixels
# The mean of the unit vectors from a region's value to its neighbours': 1 for a peak or a line, 0 on a slope.
_MOST_ONE_SIDED = 0.8
_MOST_LAYERS = 12


def dissolve_transitions(sizes: Floats, means: Floats, edges: NDArray[np.void]) -> NDArray[np.int32]:
    """Each label's new one, with 0 for 0. A thin region between its neighbours' values joins the nearer side."""
    count = len(sizes)
    here = np.concatenate([edges["one"], edges["other"]]) - 1
    there = np.concatenate([edges["other"], edges["one"]]) - 1
    lengths = np.tile(edges["length"], 2)
    steps = means[there] - means[here]
    steps *= (lengths / np.maximum(np.linalg.norm(steps, axis=1), 1e-30))[:, None]
    pull = np.linalg.norm([np.bincount(here, band, count) for band in steps.T], axis=0)
    perimeter = np.bincount(here, lengths, count)
    is_transition = (2 * sizes < _WIDEST * perimeter) & (pull < _MOST_ONE_SIDED * perimeter)

    here, there = here[is_transition[here]], there[is_transition[here]]
    side = np.arange(count)
    distance = np.where(is_transition, np.inf, 0)  # from each region's mean to that of its side
    for _ in range(_MOST_LAYERS):
        offered = np.where(np.isinf(distance[there]), np.inf, np.linalg.norm(means[side[there]] - means[here], axis=1))
        better = offered < distance[here]
        if not better.any():
            break
        np.minimum.at(distance, here, offered)
        better &= offered == distance[here]
        side[here[better]] = side[there[better]]
    return np.concatenate([[0], side + 1]).astype(np.int32)
