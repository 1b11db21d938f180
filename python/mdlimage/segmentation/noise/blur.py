"""Picks the width of a blur by the code length of the residual that it leaves."""

from collections.abc import Callable
from functools import cache

import numpy as np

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
    down, across = 0.5 * grain.correlation.T.astype(np.float32)[..., None, None]
    left = residual[:, 1:] - down * residual[:, :-1]
    left = np.square(left[:, :, 1:] - across * left[:, :, :-1])
    inner, known = labels[1:, 1:].ravel(), left == left
    squares = np.tensordot((1 / grain.variance).astype(np.float32), np.where(known, left, 0), 1)
    sums, counts = np.bincount(inner, squares.ravel()), np.bincount(inner, known.sum(axis=0).ravel())
    prior = _TYPICAL_PIXELS * sums.sum() / max(counts.sum(), 1) + 1e-30
    return float(0.5 * counts @ np.log((sums + prior) / (counts + _TYPICAL_PIXELS)))
