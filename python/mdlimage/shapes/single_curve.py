"""Maximum likelihood for one curve of one order, approached under a length penalty that falls to zero."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.data.measurements import NOISE_FLOOR, Measurements, precision_for
from mdlimage.shapes.geometry import is_simple
from mdlimage.shapes.least_squares import Quadratic, minimize
from mdlimage.shapes.quadrature import SmoothOutline

_PENALTIES = (300.0, 30.0, 0.0)  # nats per circumference of the object
_TOLERANCE = 0.1  # nats
_STEPS = (4, 8, 16)  # at each penalty
_BATCH_ENTRIES = 2**21  # of the Jacobian held at once


class CurveFit(NamedTuple):
    """A curve free of crossings, its χ² under the samples' weights, and its two-part code length in nats."""

    coefficients: Floats
    misfit: float
    description_length: float


@lru_cache(maxsize=32)
def _slopes(order: int) -> Floats:
    """Return the matrix that takes descriptors to ds/dt at equal steps, each divided by their number."""
    count = 6 * order + 10
    return descriptors.even_basis(order, count) @ descriptors.derivative(np.eye(2 * order + 1)) / count


class _Problem:
    """What stays fixed while one order is fitted."""

    def __init__(self, data: Measurements, order: int, variance: float) -> None:
        self.data, self.order = data, order
        self.roots = np.sqrt(data.weights[0] / variance).astype(np.complex128)
        self.target = self.roots * data.samples[0]
        self.precision = precision_for(float(self.roots.real.max()) ** 2)
        self.slopes = _slopes(order)
        self.stiffness = descriptors.stiffness(order)
        self.plain = data.scene.is_uniform
        self.scales = self.roots * data.scene.constant_step
        self.highest = data.highest


class _Trial:
    """A curve and its cost: χ² plus `penalty` times its length."""

    def __init__(self, problem: _Problem, coefficients: Floats, penalty: float) -> None:
        self.problem, self.coefficients = problem, coefficients
        data = problem.data
        if problem.plain:
            self._boundary = kernels.trace(coefficients, problem.highest, *problem.precision)
            predicted = problem.scales * kernels.region_transform(self._boundary, data.uv, data.threads)
        else:
            outline = SmoothOutline(coefficients)
            predicted = problem.roots * data.scene.object_transform(outline, data.uv, problem.precision, data.threads)
        self._residual = (predicted - problem.target).view(np.float64)
        self.misfit = float(self._residual @ self._residual)
        self._linearized: tuple[Floats, Floats] | None = None
        self.set_penalty(penalty)

    def set_penalty(self, penalty: float) -> None:
        self._penalty, self.cost = penalty, self.misfit
        if penalty:
            self._tangents = self.problem.slopes @ self.coefficients
            self._speeds = np.abs(self._tangents.view(np.complex128)) + 1e-12
            self.cost += penalty * float(self._speeds.sum())

    def moved(self, step: Floats) -> "_Trial":
        if kernels.largest_norm(change := step.reshape(-1, 2)) > 0.5:  # half the field of view
            refused = _Trial(self.problem, self.coefficients, 0.0)
            refused.cost = np.inf
            return refused
        return _Trial(self.problem, self.coefficients + change, self._penalty)

    def _jacobian(self, part: slice) -> Complexes:
        problem, data = self.problem, self.problem.data
        if problem.plain:
            scales = problem.scales[part]
            return kernels.region_jacobian(self._boundary, problem.order, None, data.uv[part], scales, data.threads)
        rows = data.scene.jacobian(self.coefficients, data.uv[part], problem.precision, data.threads)
        return np.asarray(problem.roots[part] * rows)

    def _linearize(self, first: int, batch: int) -> tuple[Floats, Floats]:
        rows = self._jacobian(slice(first, first + batch)).view(np.float64)
        return rows @ self._residual[2 * first : 2 * (first + batch)], rows @ rows.T

    def quadratic(self) -> Quadratic:
        if self._linearized is None:
            batch = _BATCH_ENTRIES // self.coefficients.size
            gradient, normal = self._linearize(0, batch)
            for first in range(batch, len(self.problem.data), batch):
                more = self._linearize(first, batch)
                gradient, normal = gradient + more[0], normal + more[1]
            self._linearized = 2 * gradient, 2 * normal
        gradient, normal = self._linearized
        if self._penalty:
            # A quadratic that touches the length from above. It also resists sliding along the curve.
            pulls = self.problem.slopes.T * (self._penalty / self._speeds.T)
            tension, normal = pulls @ self.problem.slopes, normal.copy()
            normal[::2, ::2] += tension
            normal[1::2, 1::2] += tension
            gradient = gradient + (pulls @ self._tangents).ravel()
        return Quadratic(gradient, normal, (normal[0, 0] + normal[1, 1] + 1e-9) * self.problem.stiffness)


def _code_length(data: Measurements, misfit: float, order: int) -> float:
    """Return −log p(samples | curve) + (4 order + 1) / 2 · log 2N."""
    count = len(data)
    if data.noise_known:
        nats = misfit + float(np.log(np.pi / data.weights).sum())
    else:
        variance = max(misfit / count, NOISE_FLOOR)
        nats = misfit / variance + count * float(np.log(np.pi * variance))
    return nats + (4 * order + 1) / 2 * float(np.log(2 * count))


def fit_order(data: Measurements, start: Floats, lower: CurveFit | None) -> CurveFit | None:
    """Return the best curve free of crossings, from `start` or from the fit of a lower order, if there is one."""
    order = descriptors.order_of(start)
    # Misfit that a lower order left counts as noise, which keeps tolerances and penalties in proportion.
    misfit = _Trial(_Problem(data, order, 1.0), start, 0.0).misfit if lower is None else lower.misfit
    variance = max(misfit / len(data), 1.0 if data.noise_known else NOISE_FLOOR)
    problem = _Problem(data, order, variance)
    radius = np.sqrt(descriptors.signed_area(descriptors.with_order(start, 1)) / np.pi) + 1e-6

    starts = [start] if lower is None else [start, descriptors.with_order(lower.coefficients, order)]
    penalties = [strength / (2 * np.pi * radius) for strength in _PENALTIES]
    descents = [
        minimize(_Trial(problem, coefficients, penalties[0]), tolerance=10 * _TOLERANCE, max_steps=_STEPS[0])
        for coefficients in starts
    ]
    found = None
    for trial, _, damping in sorted(descents, key=lambda descent: descent.point.cost):
        stages = [trial]
        for penalty, steps in zip(penalties[1:], _STEPS[1:]):
            trial.set_penalty(penalty)
            tolerance = 10 * _TOLERANCE if penalty else _TOLERANCE
            trial, _, damping = minimize(trial, tolerance=tolerance, max_steps=steps, damping=damping)
            stages.append(trial)
        if found := next((stage for stage in reversed(stages) if is_simple(stage.coefficients)), None):
            break
    if found is None and lower is not None:
        return None
    found = found or _Trial(problem, np.array([start[0], [radius, 0], [0, radius]]), 0.0)
    return CurveFit(found.coefficients, found.misfit * variance, _code_length(data, found.misfit * variance, order))
