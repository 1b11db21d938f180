"""Picks the width of a blur by the code length of its *residual*, which is the image less the blurred regions."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mdlimage._native import segmentation as kernels
from mdlimage._types import Labels
from mdlimage.segmentation.noise.grain import Grain, Planes

BLURS = np.r_[0, 0.4 * 2 ** (np.arange(17) / 4)].round(2)  # in pixels: the widths that are tried
_TYPICAL_PIXELS = 16  # each region's variance is pulled towards the typical one with the weight of this many pixels
_WHITENED_SHARE = 0.5  # the share of the noise's correlation that is taken out of the residual


def best_blur(cost: Callable[[float], float], start: float) -> float:
    """Step through `BLURS` from `start` while the cost falls. Of two within a nat of each other, the smaller wins."""

    @cache
    def cost_at(index: int) -> float:
        return cost(float(BLURS[index])) if 0 <= index < len(BLURS) else np.inf

    best = int(np.abs(BLURS - start).argmin())
    for step in (1, -1):
        while cost_at(best + step) < cost_at(best) + (step < 0):
            best += step
    return float(BLURS[best])


def residual_cost(residual: Planes, labels: Labels, grain: Grain) -> float:
    """The nats that the residual costs, with a variance for each region."""
    whitening = np.column_stack([_WHITENED_SHARE * grain.correlation, 1 / grain.variance])
    sums, counts = kernels.whitened_squares(residual, labels, whitening.tolist()).T
    prior = _TYPICAL_PIXELS * sums.sum() / max(counts.sum(), 1) + 1e-30
    return float(0.5 * counts @ np.log((sums + prior) / (counts + _TYPICAL_PIXELS)))
