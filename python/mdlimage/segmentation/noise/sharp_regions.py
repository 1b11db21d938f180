"""Tells small regions from correlated noise and shading, by segmenting a few cells as if their noise were white.

Both make the variogram grow. But between true regions the whole step lies between two neighbouring pixels, while
terraces cut from a smooth surface meet with hardly any.
"""

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage.segmentation.boundary_code import boundary_costs
from mdlimage.segmentation.noise.sample import CELL, median, quantile

_SHARP = 0.85  # the share of a step that lies between neighbours
_QUARTILE_STEP = 0.45  # of white noise with unit variance


def find_sharp_regions(cells: NDArray[np.float32]) -> NDArray[np.int32] | None:
    """Labels (CELL, CELL, cells) for (bands, CELL, CELL, cells), or None unless their boundaries are sharp."""
    bands, _, _, count = cells.shape
    steps = np.concatenate(
        [np.abs(np.diff(cells, axis=axis)).reshape(bands, -1, count)[:, ::3] for axis in (1, 2)], axis=1
    )
    noise = quantile((steps / (steps > 0)).swapaxes(1, 2), 0.25) / _QUARTILE_STEP  # rounding makes many zeros
    # The cells stand in a column, with an invalid row between them.
    stacked = np.full((bands, count, CELL + 1, CELL), np.nan, np.float32)
    stacked[:, :, :CELL] = (cells / np.nan_to_num(noise, nan=1)[:, None, None]).transpose(0, 3, 1, 2)
    planes = np.minimum(stacked, 1e7).reshape(bands, -1, CELL)
    planes[:, np.isnan(planes).any(axis=0)] = np.nan
    model = np.zeros(bands, kernels.BAND)
    model["weight"] = 1
    labels, statistics, _ = kernels.segment(planes, ("shared_variance", model), "wddp", True, boundary_costs(1, 1), 1)

    means = np.vstack([np.full(bands, np.nan), statistics[:, 1::2] / statistics[:, :1]]).T
    found, expected = np.zeros((2, count))
    flat, values = labels.ravel(), planes.reshape(bands, -1)
    for lag, last in ((1, CELL - 1), (CELL, CELL)):
        first = np.flatnonzero((flat[lag:] != flat[:-lag]) & (flat[lag:] > 0) & (flat[:-lag] > 0))
        first = first[first % CELL != last]
        contrast, cell = means[:, flat[first + lag]] - means[:, flat[first]], first // (CELL * (CELL + 1))
        found += np.bincount(cell, (contrast * (values[:, first + lag] - values[:, first])).sum(axis=0), count)
        expected += np.bincount(cell, np.square(contrast).sum(axis=0), count)
    if not median(found / expected) > _SHARP:
        return None
    return labels.reshape(count, CELL + 1, CELL)[:, :CELL].transpose(1, 2, 0)
