"""Integrals over the inside of a curve as sums on a grid of Chebyshev points, where they factor by axis."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats
from mdlimage.shapes.arrays import frozen

_LEAST_HALF_WIDTH = 1e-12
# A wave needs one point for each radian of its phase across half of the box. These add a margin for the tolerance.
_MARGIN_FACTOR, _SPARE_POINTS = 0.6, 3


class ChebyshevGrid(NamedTuple):
    """A box, and the number of points along x and along y."""

    centre: Floats
    half: Floats
    counts: tuple[int, ...]

    @classmethod
    def around(cls, points: Floats, frequencies: Floats, tolerance: float) -> ChebyshevGrid:
        """Return the grid round some points that integrates waves up to these frequencies along x and y."""
        low, high = points.min(axis=0), points.max(axis=0)
        half = (high - low) / 2 + _LEAST_HALF_WIDTH
        phases = 2 * np.pi * half * frequencies
        counts = phases + _MARGIN_FACTOR * (-np.log(tolerance)) ** (2 / 3) * np.cbrt(phases) + _SPARE_POINTS
        return cls((low + high) / 2, half, tuple(counts.astype(int).tolist()))

    @property
    def axes(self) -> tuple[Floats, Floats]:
        """X and y of the points."""
        x, y = (centre + half * _nodes(count) for centre, half, count in zip(*self))
        return x, y

    def _polynomials(self, points: Floats) -> list[Floats]:
        """Return the Chebyshev polynomials of each axis at the points, with one degree to spare."""
        places = ((points - self.centre) / self.half).T
        return [kernels.chebyshev_polynomials(axis, count + 1).T for axis, count in zip(places, self.counts)]

    def weights(self, boundary: Floats) -> Floats:
        """Return the weight of each point, [y, x]: by Green's theorem, the integral of its Lagrange polynomial."""
        along_x, along_y = self._polynomials(boundary[:, :2])
        moments = (along_y[:, :-1].T * (self.half[0] * boundary[:, 3])) @ along_x
        # The integral of polynomial n is that of n + 1 over 2 (n + 1), less that of n − 1 over 2 (n − 1).
        halves = moments[:, 1:] / (2 * np.arange(1, self.counts[0] + 1))
        integrals = np.hstack([2 * halves[:, :1], halves[:, 1:2], halves[:, 2:] - halves[:, :-2]])
        return np.asarray(_lagrange(self.counts[1]).T @ integrals @ _lagrange(self.counts[0]))

    def interpolated(self, values: Floats, points: Floats) -> Floats:
        """Return at some points the function that has these values, [y, x], on the grid."""
        along_x, along_y = self._polynomials(points)
        series = _lagrange(self.counts[1]) @ values @ _lagrange(self.counts[0]).T
        return np.asarray(np.einsum("ij,ij->i", along_y[:, :-1] @ series, along_x[:, :-1]))


@lru_cache(maxsize=64)
def _nodes(count: int) -> Floats:
    return frozen(chebyshev.chebpts1(count))


@lru_cache(maxsize=64)
def _lagrange(count: int) -> Floats:
    """Return the Chebyshev series of each node's Lagrange polynomial, as columns."""
    series = kernels.chebyshev_polynomials(_nodes(count), count) * (2 / count)
    series[0] /= 2
    return frozen(series)
