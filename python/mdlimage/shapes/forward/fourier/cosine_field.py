"""Smooth fields on a box, as sums of cosines."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats

_PSEUDO_COUNT = 0.3  # added to both sides of the update's ratio, so that a prior with no evidence stays as it is
_LARGEST_RATIO = 16
_RATIO_POWER = 0.6  # MacKay's update has a half; a little more converges in fewer rounds


@dataclass(frozen=True, eq=False)
class CosineField:
    """A sum of products of cosines, with a prior under which amplitudes fall as a power of frequency."""

    corner: Floats
    sides: Floats
    modes: NDArray[np.intp]  # (2, count): half cycles along x and y, the slowest first
    spectrum: Floats  # each mode's prior deviation at scale 1

    @classmethod
    def over(cls, low: Floats, high: Floats, count: int, power: float) -> CosineField:
        """Return the field of the `count` slowest modes on a box, with variances that fall as this power."""
        sides = high - low
        modes = np.indices((count, count)).reshape(2, -1)
        rates = np.hypot(*(modes * (sides.max() / sides)[:, None]))
        slowest = np.argsort(rates, kind="stable")[:count]
        return cls(low, sides, modes[:, slowest], np.maximum(rates[slowest], 1) ** (-power / 2))

    def __len__(self) -> int:
        return len(self.spectrum)

    def slowest(self, count: int) -> CosineField:
        return replace(self, modes=self.modes[:, :count], spectrum=self.spectrum[:count])

    @property
    def highest(self) -> float:
        """The highest frequency of any mode."""
        return float(np.hypot(*(self.modes / (2 * self.sides[:, None]))).max())

    @cached_property
    def _most_modes(self) -> list[int]:
        return [int(most) for most in self.modes.max(axis=1)]

    def cosines(self, x: Floats, y: Floats) -> list[Floats]:
        """Return the factors of the modes along each axis, (half cycles, positions)."""
        return [
            kernels.chebyshev_polynomials(np.cos((places - corner) * (np.pi / side)), most + 1)
            for places, corner, side, most in zip((x, y), self.corner, self.sides, self._most_modes)
        ]

    def basis(self, points: Floats) -> Floats:
        """Return each mode at each point, (modes, points)."""
        along_x, along_y = self.cosines(*points.T)
        return np.asarray(along_x[self.modes[0]] * along_y[self.modes[1]])

    def on_grid(self, amplitudes: NDArray[np.inexact], x: Floats, y: Floats) -> NDArray[np.inexact]:
        """Return the field of each row of amplitudes, (rows, y, x)."""
        along_x, along_y = self.cosines(x, y)
        tables = np.zeros((len(amplitudes), len(along_y), len(along_x)), amplitudes.dtype)
        tables[:, self.modes[1], self.modes[0]] = amplitudes
        return np.asarray(along_y.T @ tables @ along_x)

    def projected(self, values: NDArray[np.inexact], x: Floats, y: Floats) -> NDArray[np.inexact]:
        """Return the sum of each mode against each image, (images, modes)."""
        along_x, along_y = self.cosines(x, y)
        return np.asarray((along_y @ values @ along_x.T)[:, self.modes[1], self.modes[0]])


def rescaled(scale: float, energy: float, determined: float, typical: float) -> float:
    """Return the deviation of a Gaussian prior after a step towards the shortest description (MacKay's update).

    `energy` is the sum of squares of the parameters in units of their prior deviations, and `determined`
    the number of them that the data fix. A wide log-normal about `typical` decides where these are few.
    """
    pull = np.log(typical / scale) / 2
    ratio = (energy + max(pull, 0) + _PSEUDO_COUNT) / (max(determined, 0) + max(-pull, 0) + _PSEUDO_COUNT)
    return float(scale * np.clip(ratio, 1 / _LARGEST_RATIO, _LARGEST_RATIO) ** _RATIO_POWER)
