"""The Levenberg-Marquardt loop of both shape estimators."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from mdlimage._types import Floats

FIRST_DAMPING = 1e-3


class Quadratic(NamedTuple):
    """A cost near a point: gradient·step + step·normal·step / 2. Damping adds multiples of diag(metric)."""

    gradient: Floats
    normal: Floats
    metric: Floats


class Point(Protocol):
    """Parameters together with their cost in nats."""

    @property
    def cost(self) -> float: ...

    def quadratic(self) -> Quadratic: ...

    def allows(self, step: Floats) -> bool: ...

    def moved(self, step: Floats) -> Self: ...


class Descent[P: Point](NamedTuple):
    """Where a minimisation ended, and the damping to resume it with."""

    point: P
    converged: bool
    damping: float


def minimize[P: Point](point: P, *, tolerance: float, max_steps: int, damping: float = FIRST_DAMPING) -> Descent[P]:
    """Step downhill until a step promises or gains less than `tolerance` nats."""
    from scipy.linalg.lapack import dposv

    for _ in range(max_steps):
        gradient, normal, metric = point.quadratic()
        growth = 3.0
        while True:
            damped, ridge = normal.copy(), damping * metric
            damped.ravel()[:: len(ridge) + 1] += ridge
            _, step, failed = dposv(damped.T, -gradient, lower=True, overwrite_a=True)
            if not failed:
                promised = float(step @ (ridge * step - gradient)) / 2
                if not promised > tolerance:
                    return Descent(point, True, damping)
                if point.allows(step) and (gained := point.cost - (trial := point.moved(step)).cost) > 0:
                    break
            if not np.isfinite(damping := damping * growth):
                return Descent(point, False, 1.0)
            growth *= 2
        point = trial
        damping = max(damping * max(0.1, 1 - (2 * gained / promised - 1) ** 3), 1e-14)
        if gained < tolerance and gained > promised / 4:
            return Descent(point, True, damping)
    return Descent(point, False, damping)
