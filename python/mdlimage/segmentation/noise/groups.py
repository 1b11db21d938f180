"""Small groups of pixels, on which the kinds of noise compete.

Every kind codes the same values, so each transform pays its Jacobian. A group has a mean and a spread of its own, so
that edges and texture do not decide. The spread is sent as its departure from what the kind predicts.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from mdlimage._types import Floats
from mdlimage.segmentation.noise.sample import CELL, Sample, departures, median

GROUP = 8
_FEWEST_PIXELS = 6
_LEAST_SCATTER = 0.06  # of log spreads: what sampling alone leaves


@dataclass(frozen=True)
class Groups:
    """One band's groups that are not constant. Invalid pixels repeat a valid one, with weight zero."""

    values: Floats  # (pixels, groups)
    weights: Floats  # each column sums to 1
    count: Floats
    step: float
    unit: float

    @cached_property
    def level(self) -> Floats:
        return self.mean(self.values)

    @cached_property
    def centred(self) -> Floats:
        return self.values - self.level

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.mean(np.square(self.centred)), 1e-200)

    @property
    def dispersion(self) -> Floats:
        return self.variance / self.level

    @property
    def skewness(self) -> float:
        return float(median(self.mean(self.centred * self.centred * self.centred) / self.variance**1.5))

    def mean(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", values, self.weights))


class GroupCode:
    """The nats for each of one band's groups, given the variances that a kind of noise expects to be equal."""

    def __init__(self, pixel_cost: Floats, variance: Floats) -> None:
        self.departure = departures(variance)
        width = max(float(np.minimum(self.departure, 3).mean()), _LEAST_SCATTER)
        self.cost = pixel_cost + np.log(width) + self.departure / width  # a Laplace code


def scatter(band_departures: list[Floats]) -> float:
    return float(median(np.concatenate(band_departures)))


def total_cost(codes: list[GroupCode]) -> Floats:
    return np.concatenate([code.cost for code in codes])


class SampleGroups:
    """The groups of those bands of a sample that have any."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        bands = [_split_into_groups(*band) for band in zip(sample.cells, sample.step, sample.unit)]
        self.has_groups = np.array([len(groups.count) > 0 for groups in bands])
        self.bands = list(compress(bands, self.has_groups))


def _split_into_groups(cells: Floats, step: float, unit: float) -> Groups:
    across = CELL // GROUP
    values = cells.reshape(across, GROUP, across, GROUP, -1).transpose(1, 3, 0, 2, 4).reshape(GROUP**2, -1)
    valid = ~np.isnan(values)
    count, highest = valid.sum(axis=0), np.fmax.reduce(values)
    keep = (count >= _FEWEST_PIXELS) & (np.fmin.reduce(values) < highest)
    if not (keep.all() and valid.all()):
        values, valid = np.where(valid, values, highest).compress(keep, axis=1), valid.compress(keep, axis=1)
    return Groups(values, valid * (1 / count[keep]), count[keep].astype(np.float64), step, unit)
