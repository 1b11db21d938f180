"""Maximum likelihood for one curve of one order, approached under a length penalty that falls to zero."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve, Spectrum
from mdlimage.shapes.curves.rings import is_simple
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.samples import NOISE_FLOOR
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Parameters
from mdlimage.shapes.posterior.explanation import LONGEST_STEP
from mdlimage.shapes.posterior.least_squares import Quadratic, minimize

_PENALTIES = (300.0, 30.0, 0.0)  # nats per circumference of the object
_TOLERANCE = 0.1  # nats
_STEPS = (4, 8, 16)  # at each penalty
_PENALISED_TOLERANCE = 10 * _TOLERANCE  # a fit under a penalty is only the start of the next
_LENGTH_POINTS_PER_ORDER, _SPARE_LENGTH_POINTS = 6, 10  # at which the curve's length is summed
_LEAST_SPEED, _LEAST_METRIC, _LEAST_RADIUS = 1e-12, 1e-9, 1e-6  # these keep a curve of no size from dividing by zero


class CurveFit(NamedTuple):
    """A curve free of crossings, its χ² under the samples' weights, and its two-part code length in nats."""

    coefficients: Floats
    misfit: float
    description_length: float


@lru_cache(maxsize=32)
def _slopes(order: int) -> Floats:
    """Return the matrix that takes descriptors to ds/dt at equal steps, each divided by their number."""
    count = _LENGTH_POINTS_PER_ORDER * order + _SPARE_LENGTH_POINTS
    return np.asarray(descriptors.even_basis(order, count) @ descriptors.derivative(np.eye(2 * order + 1)) / count)


class _Setting:
    """What stays fixed while one order is fitted."""

    def __init__(self, data: FourierModel, order: int, variance: float) -> None:
        self.data, self.interior = data, FlatInterior.of(data)
        self.noise = BandedNoise.white(data, variance)
        self.slopes = _slopes(order)
        self.stiffness = descriptors.stiffness(order)
        self.spectrum = Spectrum(order, np.inf, 0.0)  # maximum likelihood has no prior


class _Trial:
    """A curve and its cost: χ² plus `penalty` times its length."""

    def __init__(self, setting: _Setting, coefficients: Floats, penalty: float) -> None:
        self.setting, self.coefficients = setting, coefficients
        parameters = Parameters((Curve(coefficients, setting.spectrum),), setting.interior, NO_CALIBRATION, True)
        self._rendering = setting.data.render(parameters, setting.noise)
        self.misfit = self._rendering.misfit(setting.noise)
        self._linearized: tuple[Floats, Floats] | None = None
        self.set_penalty(penalty)

    def set_penalty(self, penalty: float) -> None:
        self._penalty, self.cost = penalty, self.misfit
        if penalty:
            self._tangents = self.setting.slopes @ self.coefficients
            self._speeds = np.abs(self._tangents.view(np.complex128)) + _LEAST_SPEED
            self.cost += penalty * float(self._speeds.sum())

    def allows(self, step: Floats) -> bool:
        return kernels.largest_norm(step.reshape(-1, 2)) <= LONGEST_STEP

    def moved(self, step: Floats) -> _Trial:
        return _Trial(self.setting, self.coefficients + step.reshape(-1, 2), self._penalty)

    def quadratic(self) -> Quadratic:
        if self._linearized is None:
            normal = self._rendering.normal(self.setting.noise)
            self._linearized = self._rendering.gradient(self.setting.noise), normal
        gradient, normal = self._linearized
        if self._penalty:
            # A quadratic that touches the length from above. It also resists sliding along the curve.
            pulls = self.setting.slopes.T * (self._penalty / self._speeds.T)
            tension, normal = pulls @ self.setting.slopes, normal.copy()
            normal[::2, ::2] += tension
            normal[1::2, 1::2] += tension
            gradient = gradient + (pulls @ self._tangents).ravel()
        metric = (normal[0, 0] + normal[1, 1] + _LEAST_METRIC) * self.setting.stiffness
        return Quadratic(gradient, normal, metric, self.setting.data.threads)


def _code_length(data: FourierModel, misfit: float, order: int) -> float:
    """Return −log p(samples | curve) + (4 order + 1) / 2 · log 2N."""
    count = len(data)
    if data.noise_known:
        nats = misfit + float(np.log(np.pi / data.weights).sum())
    else:
        variance = max(misfit / count, NOISE_FLOOR)
        nats = misfit / variance + count * float(np.log(np.pi * variance))
    return nats + (4 * order + 1) / 2 * float(np.log(2 * count))


def fit_order(data: FourierModel, start: Floats, lower: CurveFit | None) -> CurveFit | None:
    """Return the best curve free of crossings, from `start` or from the fit of a lower order, if there is one."""
    order = descriptors.order_of(start)
    # Misfit that a lower order left counts as noise, which keeps tolerances and penalties in proportion.
    misfit = _Trial(_Setting(data, order, 1.0), start, 0.0).misfit if lower is None else lower.misfit
    variance = max(misfit / len(data), 1.0 if data.noise_known else NOISE_FLOOR)
    setting = _Setting(data, order, variance)
    radius = np.sqrt(descriptors.signed_area(descriptors.with_order(start, 1)) / np.pi) + _LEAST_RADIUS

    starts = [start] if lower is None else [start, descriptors.with_order(lower.coefficients, order)]
    penalties = [strength / (2 * np.pi * radius) for strength in _PENALTIES]
    descents = [
        minimize(_Trial(setting, coefficients, penalties[0]), tolerance=_PENALISED_TOLERANCE, max_steps=_STEPS[0])
        for coefficients in starts
    ]
    found = None
    for trial, _, damping in sorted(descents, key=lambda descent: descent.point.cost):
        stages = [trial]
        for penalty, steps in zip(penalties[1:], _STEPS[1:]):
            trial.set_penalty(penalty)
            tolerance = _PENALISED_TOLERANCE if penalty else _TOLERANCE
            trial, _, damping = minimize(trial, tolerance=tolerance, max_steps=steps, damping=damping)
            stages.append(trial)
        if found := next((stage for stage in reversed(stages) if is_simple(stage.coefficients)), None):
            break
    if found is None and lower is not None:
        return None
    found = found or _Trial(setting, np.array([start[0], [radius, 0], [0, radius]]), 0.0)
    return CurveFit(found.coefficients, found.misfit * variance, _code_length(data, found.misfit * variance, order))
