"""Picks the width of a blur by the code length of the residual that it leaves."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mdlimage._native import segmentation as kernels
from mdlimage._types import Labels
from mdlimage.segmentation.noise.grain import Grain, Planes

BLURS = np.r_[0, 0.4 * 2 ** (np.arange(17) / 4)].round(2)  # pixels
_TYPICAL_PIXELS = 16  # that the prior on a region's variance is worth


def best_blur(cost: Callable[[float], float], start: float) -> float:
    """Walk downhill from `start`. Of two blurs within a nat of each other, the smaller wins."""

    @cache
    def cost_at(index: int) -> float:
        return cost(float(BLURS[index])) if 0 <= index < len(BLURS) else np.inf

    best = int(np.abs(BLURS - start).argmin())
    for step in (1, -1):
        while cost_at(best + step) < cost_at(best) + (step < 0):
            best += step
    return float(BLURS[best])


def residual_cost(residual: Planes, labels: Labels, grain: Grain) -> float:
    """In nats, with a variance for each region. Half the noise's correlation is taken out first."""
    whitening = np.column_stack([0.5 * grain.correlation, 1 / grain.variance])
    sums, counts = kernels.whitened_squares(residual, labels, whitening.tolist()).T
    prior = _TYPICAL_PIXELS * sums.sum() / max(counts.sum(), 1) + 1e-30
    return float(0.5 * counts @ np.log((sums + prior) / (counts + _TYPICAL_PIXELS)))
