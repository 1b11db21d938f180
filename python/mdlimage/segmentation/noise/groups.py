"""Small square *groups* of pixels, on which the kinds of noise compete for the shortest code.

Every kind must code the same values, so one that transforms them also pays the transform's Jacobian. Each group has a
mean and a spread of its own, so that edges and texture do not decide. Each kind predicts the spread from the mean, and
pays for the *departure*: the absolute logarithm of the true spread over the predicted one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats, Labels
from mdlimage.segmentation.noise.artefacts import find_limits
from mdlimage.segmentation.noise.sample import Sample
from mdlimage.segmentation.noise.statistics import departures, median, quantile

GROUP = 8  # pixels along a side
_FEWEST_PIXELS = 6
_ENOUGH_GROUPS = 64
_FEWEST_UNCLIPPED = 8  # groups with clipped pixels are left out only if this many others remain
_LEAST_SCATTER = 0.06  # the mean departure that chance alone gives
_MOST_DEPARTURE = 3  # a larger departure counts no more towards the mean one
_LEAST_ABOVE_OFFSET = 1e-3  # in standard deviations: values are kept this far above an offset
# An offset is found from the darkest quarter and the brightest sixteenth of the groups, if the latter are noisier.
_DARK_PART, _BRIGHT_PART, _LEAST_NOISE_GROWTH = 4, 16, 1.2
# It lies below this quantile of the groups' lowest values, by at least this many standard deviations.
_LOWEST_QUANTILE, _OFFSET_MARGIN = 0.01, 0.02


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

    @cached_property
    def correlation(self) -> tuple[float, float]:
        """The correlation between neighbouring pixels, down and across."""
        across, down = (self.mean(self.centred * np.roll(self.centred, lag, axis=0)) for lag in (1, GROUP))
        return float(median(down / self.variance)), float(median(across / self.variance))

    def less(self, offset: float) -> Groups:
        return replace(self, values=np.maximum(self.values - offset, _LEAST_ABOVE_OFFSET * np.sqrt(self.variance)))

    def level_without_noise(self, noise: Floats) -> float:
        """The level at which the groups' `noise` would be zero, if it follows a line.

        The result lies below nearly all values. It is NaN if the noise does not grow with the level.
        """
        order = np.argsort(self.level)
        dark, bright = order[: len(order) // _DARK_PART + 1], order[-1 - len(order) // _BRIGHT_PART :]
        (low, high), (quiet, loud) = ([float(median(x[part])) for part in (dark, bright)] for x in (self.level, noise))
        if not (loud > _LEAST_NOISE_GROWTH * quiet and high > low):
            return np.nan
        margin = _OFFSET_MARGIN * float(np.sqrt(median(self.variance[dark])))
        lowest = float(quantile(self.values.min(axis=0), _LOWEST_QUANTILE)) - margin
        return min(low - quiet * (high - low) / (loud - quiet), lowest)

    def mean(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", values, self.weights))


class GroupCode:
    """The nats for each of one band's groups, given the variances that a kind of noise expects to be equal."""

    def __init__(self, pixel_cost: Floats, variance: Floats) -> None:
        self.departure = departures(variance)
        width = max(float(np.minimum(self.departure, _MOST_DEPARTURE).mean()), _LEAST_SCATTER)
        self.cost = pixel_cost + np.log(width) + self.departure / width  # a Laplace code


def scatter(band_departures: list[Floats]) -> float:
    return float(median(np.concatenate(band_departures)))


def total_cost(codes: list[GroupCode]) -> Floats:
    return np.concatenate([code.cost for code in codes])


class SampleGroups:
    """The groups of those bands of a sample that have any.

    With `labels`, each group keeps to one region. Without them, only the groups least likely to hold an edge are taken.
    """

    def __init__(self, sample: Sample, labels: Labels | None = None) -> None:
        self.sample = sample
        values = [_as_groups(band) for band in sample.values]
        if labels is not None:
            regions = _as_groups(labels)
            is_kept = regions == median(np.where(regions > 0, regions, np.nan).T)
            values = [np.where(is_kept, band, np.nan) for band in values]
        else:
            values = [_calmest(band) for band in values]
        for band, limit, _ in find_limits(sample.ordered, sample.step):  # clipping would skew a group
            is_whole = ~(values[band] == limit).any(axis=0) & (values[band] == values[band]).any(axis=0)
            if np.count_nonzero(is_whole) >= _FEWEST_UNCLIPPED:
                values[band] = values[band][:, is_whole]
        bands = [_varied_groups(*band) for band in zip(values, sample.step, sample.unit)]
        self.has_groups = np.array([len(groups.count) > 0 for groups in bands])
        self.bands = list(compress(bands, self.has_groups))

    def of_every_band(self, values: Sequence[float], otherwise: float) -> tuple[float, ...]:
        """Values for the bands that have groups, as values for all the sample's bands."""
        every = np.full(len(self.has_groups), otherwise, np.float64)
        every[self.has_groups] = values
        return tuple(every.tolist())


def _as_groups(plane: NDArray[Any]) -> NDArray[Any]:
    """Rearrange an image as (pixels, groups)."""
    return plane.reshape(-1, GROUP, plane.shape[1] // GROUP, GROUP).transpose(1, 3, 0, 2).reshape(GROUP**2, -1)


def _calmest(values: Floats) -> Floats:
    """The groups that are least likely to hold an edge, because their brighter half is most scattered.

    Only the order of the values counts, so the choice favours no kind of noise.
    """
    values = values[:, np.fmin.reduce(values) < np.fmax.reduce(values)]
    signs = np.sign(values - median(values.T), dtype=np.float32).reshape(GROUP, GROUP, -1)
    clumping = np.nansum(signs[2:] * signs[:-2], axis=(0, 1)) + np.nansum(signs[:, 2:] * signs[:, :-2], axis=(0, 1))
    # A third of the groups are kept, or up to two thirds if that would be too few.
    count = max(len(clumping) // 3, min(len(clumping) * 2 // 3 + 1, _ENOUGH_GROUPS))
    return values[:, np.sort(np.argsort(clumping, kind="stable")[:count])]


def _varied_groups(values: Floats, step: float, unit: float) -> Groups:
    valid = ~np.isnan(values)
    count, highest = valid.sum(axis=0), np.fmax.reduce(values)
    keep = (count >= _FEWEST_PIXELS) & (np.fmin.reduce(values) < highest)
    if not (keep.all() and valid.all()):
        values, valid = np.where(valid, values, highest).compress(keep, axis=1), valid.compress(keep, axis=1)
    return Groups(values, valid * (1 / count[keep]), count[keep].astype(np.float64), step, unit)
