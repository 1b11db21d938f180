"""Factorisations of a posterior's precision, which give steps, the covariance and the determinant."""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats

# Directions are weak if the data give less than this share of their precision. No other parameters can then be
# correlated with them by more than its square root.
_WEAK_SHARE = 0.01
_MANY_CURVES, _MANY_PARAMETERS = 32, 900  # below either, setting the weak directions aside costs more than it saves

type Priors = Sequence[tuple[slice, Floats]]  # where each curve's descriptors lie, and their prior precision


class DenseFactor(NamedTuple):
    """The lower Cholesky factor of a precision."""

    lower: Floats
    threads: int

    @property
    def log_determinant(self) -> float:
        """The log determinant of the precision."""
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def solved(self, vector: Floats) -> Floats:
        """Return the covariance times a vector."""
        return kernels.solve_factored(self.lower, vector)

    def covariance(self) -> Floats:
        return kernels.invert_factored(self.lower, self.threads)

    def coloured(self, white: Floats) -> Floats:
        """Return columns that have the covariance, from columns of independent numbers of variance 1."""
        from scipy.linalg import solve_triangular

        return np.asarray(solve_triangular(self.lower, white, trans="T", lower=True, check_finite=False))


class _Directions:
    """Some directions in the space of all parameters, each of which changes only one block of them."""

    def __init__(self, blocks: Sequence[slice], columns: Sequence[Floats]) -> None:
        ends = list(accumulate((own.shape[1] for own in columns), initial=0))
        self.count, self._size = ends[-1], max(block.stop for block in blocks)
        self.parts = list(zip(blocks, (slice(*pair) for pair in pairwise(ends)), columns))

    def projected(self, values: Floats) -> Floats:
        """Return the dot product of each direction with a vector, or with each column of a matrix."""
        result = np.empty((self.count, *values.shape[1:]))
        for block, own, columns in self.parts:
            np.matmul(columns.T, values[block], out=result[own])
        return result

    def combined(self, weights: Floats) -> Floats:
        """Return the sum of the directions under a vector of weights, or under each column of a matrix."""
        result = np.empty((self._size, *weights.shape[1:]))
        for block, own, columns in self.parts:
            np.matmul(columns, weights[own], out=result[block])
        return result


class ReducedFactor(NamedTuple):
    """A factor for many curves, in which only the directions that the data fix are coupled from curve to curve.

    Most directions in a small curve's descriptors slide points along it, or make ripples that the data cannot see.
    These weak directions are taken to be independent of everything else, which leaves a far smaller dense matrix.
    """

    strong: _Directions
    weak: _Directions
    coupled: DenseFactor  # of the precision along the strong directions
    log_determinant: float

    def solved(self, vector: Floats) -> Floats:
        strong = self.strong.combined(self.coupled.solved(self.strong.projected(vector)))
        return strong + self.weak.combined(self.weak.projected(vector))

    def covariance(self) -> Floats:
        covariance = self.strong.combined(self.strong.combined(self.coupled.covariance()).T)
        for block, _, columns in self.weak.parts:
            covariance[block, block] += columns @ columns.T
        return covariance

    def coloured(self, white: Floats) -> Floats:
        of_strong, of_weak = np.split(white, [self.strong.count])
        return self.strong.combined(self.coupled.coloured(of_strong)) + self.weak.combined(of_weak)


type Factor = DenseFactor | ReducedFactor


def factored(precision: Floats, ridge: Floats, priors: Priors, threads: int) -> Factor | None:
    """Return a factor of precision + diag(ridge), or None if that is not positive definite."""
    if len(priors) < _MANY_CURVES or len(precision) < _MANY_PARAMETERS:
        return _dense(precision, ridge, threads)
    try:
        strong, weak, log_determinant = _split(precision, ridge, priors)
    except np.linalg.LinAlgError:
        return None
    reduced = strong.projected(strong.projected(precision).T)
    for _, own, _ in strong.parts:
        reduced[own, own] = 0  # each block is the identity, which the ridge below puts back without rounding
    coupled = _dense(reduced, np.ones(strong.count), threads)
    return None if coupled is None else ReducedFactor(strong, weak, coupled, log_determinant + coupled.log_determinant)


def _dense(precision: Floats, ridge: Floats, threads: int) -> DenseFactor | None:
    lower = kernels.cholesky(precision, ridge, threads)
    return None if lower is None else DenseFactor(lower, threads)


def _split(precision: Floats, ridge: Floats, priors: Priors) -> tuple[_Directions, _Directions, float]:
    """Return each block's strong and weak directions, of precision 1, and the sum of the blocks' log determinants."""
    others = slice(priors[-1][0].stop, len(precision))  # these parameters follow the curves, and all count as strong
    by_size = sorted([*priors, (others, np.zeros_like(precision[others, others]))], key=lambda pair: len(pair[1]))
    strong, weak, log_determinant = [], [], 0.0
    for size, group in groupby(by_size, lambda pair: len(pair[1])):
        blocks, own_priors = zip(*group)
        ridges = np.stack([ridge[block] for block in blocks])[:, None] * np.eye(size)
        lowers = np.linalg.cholesky(np.stack([precision[block, block] for block in blocks]) + ridges)
        roots = np.linalg.inv(lowers).mT
        prior_shares, turns = np.linalg.eigh(roots.mT @ (np.stack(own_priors) + ridges) @ roots)
        for directions, is_weak in zip(roots @ turns, prior_shares > 1 - _WEAK_SHARE):
            strong.append(directions[:, ~is_weak])
            weak.append(directions[:, is_weak])
        log_determinant += 2 * float(np.log(np.linalg.diagonal(lowers)).sum())
    order = [block for block, _ in by_size]
    return _Directions(order, strong), _Directions(order, weak), log_determinant
