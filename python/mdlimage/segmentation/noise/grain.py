"""The variance and the correlation of the noise, on the scale where it is even."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.segmentation.boundary_code import Widths
from mdlimage.segmentation.noise.statistics import median, rounded_coarsely, typical_difference

Planes = NDArray[np.float32]

_LAGS = np.arange(1, 8)
_FEWEST_PAIRS = 12  # in a cell
_MEDIAN_DEVIATION = 0.6745  # of Gaussian noise, in standard deviations
_CLIPPED_DEVIATIONS = 1.5
_LEAST_CORRELATION = 0.03
_EDGE_GROWTH = 1.8  # sharp edges are crossed by twice as many steps over two lags as over one
_LEAST_PHASE_SIZE = 0.01  # of a characteristic function; below it there is only sampling noise
_MOST_GUESSED_CORRELATION = 0.95
# The differences grow by 1 + ρ + ρ² + ρ³ from one lag to two, if a Gaussian blur made the correlation ρ.
_TRIALS = np.linspace(0, _MOST_GUESSED_CORRELATION, 96)
_GROWTHS = (1 + _TRIALS) * (1 + _TRIALS**2)


@dataclass(frozen=True)
class Grain:
    """Each band's noise."""

    variance: Floats
    correlation: Floats  # (bands, 2): between neighbours down and across
    length: Floats  # (bands, 2): the sum of the correlation over all lags
    repeats: Floats  # (bands, 2): how many times each line was repeated, on average

    @cached_property
    def independence(self) -> Floats:
        """The share of pixels that count as independent."""
        return rounded_coarsely(1 / np.maximum(self.length, self.repeats).prod(axis=1))

    @cached_property
    def width(self) -> float:
        """The standard deviation of the Gaussian blur that would correlate neighbours as much, in the finest band."""
        correlation = float(self.correlation.mean(axis=1).min())
        return 0.5 / np.sqrt(-np.log(min(correlation, 0.999))) if correlation > 0 else 0.0

    def correlated(self, correlation: Floats) -> Grain:
        """With this correlation between neighbours, and beyond them what a Gaussian blur leaves."""
        correlation = np.broadcast_to(correlation, self.correlation.shape)
        return replace(self, correlation=correlation, length=1 + 2 * (correlation[..., None] ** _LAGS**2).sum(axis=-1))

    @staticmethod
    def white(variance: Floats) -> Grain:
        return Grain(variance, np.zeros((len(variance), 2)), np.ones((len(variance), 2)), np.ones((len(variance), 2)))


@dataclass(frozen=True)
class Depth:
    """What a volume has beyond the `Grain` and the blur within its slices."""

    sides: Widths  # of a voxel, over the middle one
    blur: float  # in slices
    correlation: Floats  # of each band's noise, between neighbouring slices
    length: Floats  # the sum of that correlation over all lags


def guess_grain(evened: Planes, repeats: Floats) -> Grain:
    """From the small differences between close pixels, which edges and shading disturb least."""
    grain = Grain.white(np.zeros(len(evened)))
    correlation, variance = np.zeros((2, len(evened), 2))
    every = max(1, evened[0].size // 20_000)
    for band, frequency in enumerate(np.nan_to_num(1 / typical_difference(evened), nan=1.0).tolist()):
        lags = np.ceil(repeats[band] - 0.1).astype(int).tolist()
        for axis, (near, found) in enumerate(_guess_band(evened[band], lags, every, frequency)):
            variance[band, axis] = near / (1 - found)
            correlation[band, axis] = found ** (1 / lags[axis] ** 2)
    grain = replace(grain.correlated(correlation), variance=variance.max(axis=1), repeats=repeats)
    return replace(grain, correlation=np.maximum(correlation, 1 - 1 / repeats))


def measure_grain(residual: Planes, labels: Labels, guess: Grain) -> Grain:
    """From the pairs of pixels that share a region. Medians over cells keep the roughest regions out."""
    bands = len(residual)
    with np.errstate(all="ignore"):
        pairs, unlike, squares = _cell_sums(residual, labels, 1)
        variance = median((squares / pairs).reshape(bands, -1))
        own = median((unlike / pairs)[:, :, 0])
        # Small regions that were missed leave large residuals. Clipped, they hardly add to the correlation.
        size = median(np.abs(residual[:, ::3, ::3]).reshape(bands, -1)) / _MEDIAN_DEVIATION
        limit = _CLIPPED_DEVIATIONS * np.fmax(size, 0.5 * np.sqrt(variance)).astype(np.float32)[:, None, None]
        pairs, unlike, squares = _cell_sums(np.clip(residual, -limit, limit), labels, len(_LAGS))
        correlation = median(1 - unlike / squares)
        doubt = 3 / np.sqrt(np.nansum(pairs, axis=-1))
        variance = np.fmin(variance, (own / (1 - correlation[..., 0].clip(0))).mean(axis=1))
    # What is still correlated at the last lag is structure that the regions missed. To count it as noise would make
    # the next search miss more.
    far = np.nan_to_num(correlation[..., -1:]).clip(0, _MOST_GUESSED_CORRELATION)
    correlation = (correlation - far) / (1 - far)
    correlation = np.where(np.logical_and.accumulate(correlation > _LEAST_CORRELATION + doubt, axis=-1), correlation, 0)
    variance = np.where(variance > 0, variance, guess.variance)
    return Grain(variance, np.minimum(correlation[..., 0], 0.999), 1 + 2 * correlation.sum(axis=-1), guess.repeats)


def _cell_sums(residual: Planes, labels: Labels, lags: int) -> NDArray[np.float32]:
    """The three sums of `cell_products`, each (bands, 2, lags, cells), and NaN in cells that show no noise."""
    sums = np.moveaxis(kernels.cell_products(residual, labels, lags), -1, 0)
    return np.where((sums[0] >= _FEWEST_PAIRS) & (sums[1].sum(axis=(1, 2), keepdims=True) > 0), sums, np.nan)


def _guess_band(plane: Planes, lags: list[int], every: int, frequency: float) -> list[tuple[float, float]]:
    """For each axis, half the variance of the steps over its lag, and the correlation at that lag."""
    spreads = [_step_spreads(plane, axis, lag, every, frequency) for axis, lag in enumerate(lags)]
    guesses = [_variance_and_correlation(spread / frequency**2, count) for spread, count in spreads]
    if not any(correlation for _, correlation in guesses):
        return guesses
    # Crowded edges pass for correlation. Steps across strong ones add the same spread at any frequency, so the
    # difference between two frequencies shows whether the noise itself is white.
    lower, white = frequency / 2, []
    for axis, (spread, count) in enumerate(spreads):
        of_noise = (spread - _step_spreads(plane, axis, lags[axis], every, lower)[0]) / (frequency**2 - lower**2)
        of_edges = spread - of_noise * frequency**2
        near, correlation = _variance_and_correlation(of_noise, count)
        if correlation or near <= 0 or of_edges[1] < _EDGE_GROWTH * of_edges[0]:
            return guesses
        white.append((near, 0.0))
    return white


def _step_spreads(plane: Planes, axis: int, lag: int, every: int, frequency: float) -> tuple[Floats, float]:
    """Minus the log of the characteristic function of the steps over one lag and over two, and the number of steps.

    For Gaussian steps that is half their variance, times the squared frequency.
    """
    lines, down, across = (plane[:, ::every], lag, 0) if axis == 0 else (plane[::every], 0, lag)
    (count, near), (_, far) = (kernels.step_phases(lines, lags * down, lags * across, frequency) for lags in (1, 2))
    return np.array([-math.log(min(max(size, _LEAST_PHASE_SIZE), 1)) for size in (near, far)]), count


def _variance_and_correlation(halves: Floats, count: float) -> tuple[float, float]:
    """From half the variance of the steps over one lag and over two: the first of those, and the correlation or 0."""
    near, far = halves.tolist()
    found = float(np.interp(far / near, _GROWTHS, _TRIALS)) if min(near, far) > 0 else 0.0
    return near, found if found > 2 * _LEAST_CORRELATION + 3 / math.sqrt(max(count, 1)) else 0.0
