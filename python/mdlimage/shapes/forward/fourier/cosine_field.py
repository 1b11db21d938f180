"""Smooth fields on a box, as sums of cosines."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats

_BATCH = 4096  # points whose tables stay in cache


@dataclass(frozen=True, eq=False)
class CosineField:
    """A sum of products of cosines, with a prior under which amplitudes fall as a power of frequency."""

    corner: Floats
    sides: Floats
    modes: NDArray[np.intp]  # (2, count): half cycles along x and y
    spectrum: Floats  # each mode's prior deviation at scale 1

    @classmethod
    def over(cls, low: Floats, high: Floats, count: int, power: float) -> CosineField:
        """Return the field of the `count` slowest modes on a box, with variances that fall as this power."""
        sides = high - low
        modes = np.indices((count, count)).reshape(2, -1)
        rates = np.hypot(*(modes * (sides.max() / sides)[:, None]))
        slowest = np.argsort(rates, kind="stable")[:count]
        return cls(low, sides, modes[:, slowest], np.maximum(rates[slowest], 1) ** (-power / 2))

    @property
    def highest(self) -> float:
        """The highest frequency of any mode."""
        return float(np.hypot(*(self.modes / (2 * self.sides[:, None]))).max())

    def _cosines(self, points: Floats) -> list[Floats]:
        angles = np.pi * (points - self.corner) / self.sides
        return [chebvander(np.cos(angle), most).T for angle, most in zip(angles.T, self.modes.max(axis=1))]

    def basis(self, points: Floats) -> Floats:
        """Return each mode at each point, (modes, points)."""
        along_x, along_y = self._cosines(points)
        return np.asarray(along_x[self.modes[0]] * along_y[self.modes[1]])

    def at(self, amplitudes: Floats, points: Floats) -> Floats:
        """Return `amplitudes @ basis(points)` for several rows of amplitudes, without forming the basis."""
        tables = np.zeros((len(amplitudes), *(self.modes.max(axis=1) + 1)))
        tables[:, self.modes[0], self.modes[1]] = amplitudes
        values = np.empty((len(amplitudes), len(points)))
        for first in range(0, len(points), _BATCH):
            along_x, along_y = self._cosines(points[first : first + _BATCH])
            values[:, first : first + _BATCH] = np.einsum("sij,ij->sj", tables @ along_y, along_x)
        return values

    def project(self, values: Floats, points: Floats) -> Floats:
        """Return `values @ basis(points).T` likewise."""
        tables = np.zeros((len(values), *(self.modes.max(axis=1) + 1)))
        for first in range(0, len(points), _BATCH):
            along_x, along_y = self._cosines(points[first : first + _BATCH])
            tables += (along_x * values[:, None, first : first + _BATCH]) @ along_y.T
        return tables[:, self.modes[0], self.modes[1]]

    def transforms(self, points: Floats, masses: Complexes, uv: Floats) -> Complexes:
        """Return the transform of each row of point masses times each mode, (modes, rows, N), to about 1e-3.

        A mode times a wave is smooth, so the masses can move to a small grid of Chebyshev points by
        interpolation, where the sums factor by axis.
        """
        low, high = points.min(axis=0), points.max(axis=0)
        centre, half = (low + high) / 2, (high - low) / 2 + 1e-12
        phases = 2 * np.pi * half * (np.abs(uv).max(axis=0) + self.modes.max(axis=1) / (2 * self.sides))
        weights, factors = [], []
        for axis, count in enumerate((phases + 2 * np.cbrt(phases) + 2).astype(int)):
            nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
            lagrange = np.linalg.solve(
                chebvander(nodes, count - 1).T, chebvander((points[:, axis] - centre[axis]) / half[axis], count - 1).T
            )
            weights.append(lagrange.astype(np.float32))
            places = centre[axis] + half[axis] * nodes
            cosines = self._cosines(np.stack([places, places], axis=-1))[axis].astype(np.float32)
            factors.append(np.exp(-2j * np.pi * np.outer(uv[:, axis], places)).astype(np.complex64)[:, None] * cosines)
        result = np.empty((self.modes.shape[1], len(masses), len(uv)), np.complex128)
        for index, row in enumerate(masses.astype(np.complex64)):
            grid = (weights[0] * row.real) @ weights[1].T + 1j * ((weights[0] * row.imag) @ weights[1].T)
            summed_x = (factors[0].reshape(-1, len(grid)) @ grid).reshape(len(uv), -1, grid.shape[1])
            result[:, index] = (summed_x @ factors[1].transpose(0, 2, 1))[:, self.modes[0], self.modes[1]].T
        return result
