"""The Levenberg-Marquardt loop of both shape estimators."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.posterior.factorisation import Factor, Priors, factored

FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-14
_FIRST_GROWTH = 3.0  # of the damping after a step fails; the growth itself doubles with each further failure
_FASTEST_FALL = 0.1  # of the damping after a step succeeds
_TRUSTED_GAIN = 1 / 4  # a step that gains this share of its promise shows that the quadratic can be trusted


class Quadratic(NamedTuple):
    """A cost near a point: gradient·step + step·normal·step / 2. Damping adds multiples of diag(metric)."""

    gradient: Floats
    normal: Floats
    metric: Floats
    threads: int  # that its factorisation may use
    priors: Priors = ()  # the curves' share of `normal`, if they have priors

    def factored(self, ridge: Floats) -> Factor | None:
        """Return a factor of normal + diag(ridge), or None if that is not positive definite."""
        return factored(self.normal, ridge, self.priors, self.threads)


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
    for _ in range(max_steps):
        quadratic, growth = point.quadratic(), _FIRST_GROWTH
        while True:
            ridge = damping * quadratic.metric
            if (factor := quadratic.factored(ridge)) is not None:
                step = factor.solved(-quadratic.gradient)
                promised = float(step @ (ridge * step - quadratic.gradient)) / 2
                if not promised > tolerance:
                    return Descent(point, True, damping)
                if point.allows(step) and (gained := point.cost - (trial := point.moved(step)).cost) > 0:
                    break
            if not np.isfinite(damping := damping * growth):
                return Descent(point, False, 1.0)
            growth *= 2
        point = trial
        damping = max(damping * max(_FASTEST_FALL, 1 - (2 * gained / promised - 1) ** 3), _LEAST_DAMPING)
        if gained < tolerance and gained > _TRUSTED_GAIN * promised:
            return Descent(point, True, damping)
    return Descent(point, False, damping)
