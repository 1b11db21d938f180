"""Fourier sums over scattered points or frequencies."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats

_NUFFT_BATCH = 2**19  # one FINUFFT call cannot be interrupted, so each is kept short
_PHASE_ROUNDING = 1e-15
_LEAST_PHASE = 100  # radians: the rounding of smaller phases is not what limits FINUFFT
_SAFETY = 10  # FINUFFT is asked for this many times the accuracy needed
_FEW_TERMS = 2e6  # a sum of fewer is always done directly
# FINUFFT's grid has this many points per cycle along each axis, plus a margin, and may not be larger than the last.
_GRID_PER_CYCLE, _GRID_MARGIN, _LARGEST_GRID = 4, 32, 2**24
_COST_PER_POINT, _COST_PER_CELL = 12, 30  # in direct terms; the first is for each nat of accuracy


def point_transform(points: Floats, masses: Complexes, uv: Floats, tolerance: float, threads: int) -> Complexes:
    """Return Σ mass · exp(−2πj k·point), (sets, N), for masses of shape (sets, points)."""
    terms = len(points) * len(uv)
    if terms > _FEW_TERMS:
        # FINUFFT pays for each point, and for a grid that spans both the points and the frequencies.
        grid = float(np.prod(_GRID_PER_CYCLE * np.ptp(points, axis=0) * np.ptp(uv, axis=0) + _GRID_MARGIN))
        cost = -_COST_PER_POINT * np.log(tolerance) * (len(points) + len(uv)) + _COST_PER_CELL * grid
        if grid < _LARGEST_GRID and terms > cost:
            return _nonuniform_fft(points, masses, uv, tolerance)
    return np.stack([kernels.point_transform(points, row, uv, threads) for row in masses])


class EvenGrid(NamedTuple):
    """Equally spaced x and y, whose sums at scattered frequencies are FFTs."""

    x: Floats
    y: Floats

    def _plan(self, kind: int, sets: int, u: Floats, v: Floats, tolerance: float) -> tuple[Any, Complexes]:
        """Return FINUFFT's plan, and the wave at the point that it takes for the origin."""
        import finufft

        plan = finufft.Plan(kind, (len(self.y), len(self.x)), sets, tolerance / _SAFETY, isign=-1, nthreads=1)
        plan.setpts(*(2 * np.pi * (k * (axis[1] - axis[0]) % 1) for k, axis in ((v, self.y), (u, self.x))))
        return plan, np.exp(-2j * np.pi * (u * self.x[len(self.x) // 2] + v * self.y[len(self.y) // 2]))

    def transform(self, masses: NDArray[Any], u: Floats, v: Floats, tolerance: float) -> Complexes:
        """Return Σ mass · exp(−2πj k·point), (sets, N), for masses of shape (sets, y, x)."""
        plan, origin = self._plan(2, len(masses), u, v, tolerance)
        return np.asarray(plan.execute(np.ascontiguousarray(masses, np.complex128)).reshape(len(masses), -1) * origin)

    def transposed(self, values: Complexes, u: Floats, v: Floats, tolerance: float) -> Complexes:
        """Return Σ value · exp(−2πj k·point) over the frequencies, (sets, y, x), for values of shape (sets, N)."""
        plan, origin = self._plan(1, len(values), u, v, tolerance)
        return np.asarray(plan.execute(np.ascontiguousarray(values * origin))).reshape(-1, len(self.y), len(self.x))


def _nonuniform_fft(points: Floats, masses: Complexes, uv: Floats, tolerance: float) -> Complexes:
    import finufft

    # FINUFFT refuses a tolerance below the rounding of the largest phase.
    least = _PHASE_ROUNDING * max(2 * np.pi * kernels.largest_norm(points) * kernels.largest_norm(uv), _LEAST_PHASE)
    result = np.zeros((len(masses), len(uv)), np.complex128)
    for first_source in range(0, len(points), _NUFFT_BATCH):
        for first_target in range(0, len(uv), _NUFFT_BATCH):
            sources, targets = (slice(first, first + _NUFFT_BATCH) for first in (first_source, first_target))
            # One thread: its sums would otherwise depend on timing, and OpenMP hangs in a forked child.
            plan = finufft.Plan(3, 2, eps=max(tolerance / _SAFETY, least), isign=-1, nthreads=1)
            (x, y), (u, v) = points[sources].T.copy(), (2 * np.pi * uv[targets]).T.copy()
            plan.setpts(x, y, None, u, v)
            for row, values in zip(result, masses):
                row[targets] += plan.execute(np.ascontiguousarray(values[sources], np.complex128))
    return result
