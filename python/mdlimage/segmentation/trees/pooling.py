"""The one variance that CART uses for the whole image."""

from dataclasses import replace

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.noise.sample import take_sample
from mdlimage.segmentation.noise.statistics import CELL, median

_EDGE_STEP = 6  # times a cell's median step between neighbours, which is 4 standard deviations of Gaussian steps


def with_pooled_variance(noise: NoiseModel, pixels: Pixels) -> NoiseModel:
    """Raise an estimated Gaussian model's variance to the mean of the variances in the cells of the image's sample.

    The estimate follows the quiet parts of an image. If all parts must share one variance, their mean gives the
    shortest code, and anything less would cut the noise of the rough parts into leaves of a few pixels.
    """
    coding = coding_of(noise)
    planes = coding.planes_of(take_sample([pixels]))
    bands, rows, columns = planes.shape
    cells = planes.reshape(bands, rows // CELL, CELL, columns // CELL, CELL).swapaxes(2, 3)
    steps = np.abs(np.diff(cells)).reshape(bands, -1, CELL * (CELL - 1))
    is_noise = steps <= _EDGE_STEP * median(steps)[..., None]
    squares = np.square(np.where(is_noise, steps, 0)).sum(axis=(1, 2), dtype=np.float64)
    across = coding.grain.correlation[:, 1]
    pooled = squares / np.maximum(is_noise.sum(axis=(1, 2)), 1) / (2 * (1 - across))
    # Most steps are zero where values are coarsely rounded, and the estimate is then the better of the two.
    grain = replace(coding.grain, variance=np.maximum(pooled, coding.grain.variance))
    return NoiseModel.found(noise.kind, replace(coding, grain=grain), noise.given)
