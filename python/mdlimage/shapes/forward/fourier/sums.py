"""Fourier sums over scattered points or frequencies."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats

_NUFFT_BATCH = 2**19  # one FINUFFT call cannot be interrupted, so each is kept short
_PHASE_ROUNDING = 1e-15


def point_transform(points: Floats, masses: Complexes, uv: Floats, tolerance: float, threads: int) -> Complexes:
    """Return Σ mass · exp(−2πj k·point), (sets, N), for masses of shape (sets, points)."""
    terms = len(points) * len(uv)
    if terms > 2e6:
        # Costs in units of one direct term: FINUFFT pays for each point and for a grid that spans both sets.
        grid = float(np.prod(4 * np.ptp(points, axis=0) * np.ptp(uv, axis=0) + 32))
        if grid < 2**24 and terms > -12 * np.log(tolerance) * (len(points) + len(uv)) + 30 * grid:
            return _nonuniform_fft(points, masses, uv, tolerance)
    return np.stack([kernels.point_transform(points, row, uv, threads) for row in masses])


class EvenGrid(NamedTuple):
    """Equally spaced x and y, whose sums at scattered frequencies are FFTs."""

    x: Floats
    y: Floats

    def _plan(self, kind: int, sets: int, u: Floats, v: Floats, tolerance: float) -> tuple[Any, Complexes]:
        """Return FINUFFT's plan, and the wave at the point that it takes for the origin."""
        import finufft

        plan = finufft.Plan(kind, (len(self.y), len(self.x)), sets, tolerance / 10, isign=-1, nthreads=1)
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
    least = _PHASE_ROUNDING * max(2 * np.pi * kernels.largest_norm(points) * kernels.largest_norm(uv), 100)
    result = np.zeros((len(masses), len(uv)), np.complex128)
    for first_source in range(0, len(points), _NUFFT_BATCH):
        for first_target in range(0, len(uv), _NUFFT_BATCH):
            sources, targets = (slice(first, first + _NUFFT_BATCH) for first in (first_source, first_target))
            # One thread: its sums would otherwise depend on timing, and OpenMP hangs in a forked child.
            plan = finufft.Plan(3, 2, eps=max(tolerance / 10, least), isign=-1, nthreads=1)
            (x, y), (u, v) = points[sources].T.copy(), (2 * np.pi * uv[targets]).T.copy()
            plan.setpts(x, y, None, u, v)
            for row, values in zip(result, masses):
                row[targets] += plan.execute(np.ascontiguousarray(values[sources], np.complex128))
    return result
