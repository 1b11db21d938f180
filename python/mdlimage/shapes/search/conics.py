"""Proposals to describe curves as circles or ellipses, and to let those bend again."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.curves.conics import CIRCLE_ROUGHNESS, Conic
from mdlimage.shapes.curves.curve import FIRST_HARMONIC, Curve
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.search.queue import LEAST_GAIN, Proposal

_NATS_PER_SPECTRUM = 3.0  # the part of a curve's cost that says how rough it is, which a conic saves
_FREED_ORDER = 6
_ROUGHNESS_FACTORS = (0.01, 0.1, 1.0)  # the priors tried for a freed curve, as shares of the typical roughness
# The stretch and the shear of the first harmonic, which make an ellipse of a circle.
_OVALITY = np.array([[0, 0, 1, 0, 0, -1], [0, 0, 0, 1, 1, 0]]) / 2**0.5
_CURVES_AT_ONCE = 64  # that are freed together for the test, which keeps its matrix small
_JITTER = 1e-12


def conics(state: Explanation) -> Iterator[Proposal]:
    """Make circles, then ellipses, of the curves that the data cannot tell from one."""
    for kind, is_circle in (("circle", True), ("ellipse", False)):
        changed, saved = {}, {}
        for index, (curve, block) in enumerate(zip(state.curves, state.layout.curves)):
            if isinstance(curve, Conic) and (curve.is_circle or not is_circle):
                continue
            bends = _bends(curve, is_circle)
            saved[index] = 0.0 if isinstance(curve, Conic) else _NATS_PER_SPECTRUM
            # The odds for the simpler curve are the posterior's density at no bending over the prior's (Savage-Dickey).
            posterior, values = bends @ state.covariance[block, block] @ bends.T, bends @ curve.coefficients.ravel()
            narrowing = np.linalg.slogdet(posterior @ bends @ curve.spectrum.bending @ bends.T)[1]
            if saved[index] > (values @ np.linalg.solve(posterior, values) + narrowing) / 2:
                changed[index] = Conic.like(curve, is_circle)
        yield from _together_then_singly(state, kind, changed, {index: -saved[index] for index in changed})


def bendings(state: Explanation, margin: float = 0.0) -> Iterator[Proposal]:
    """Free the circles and ellipses that the residual pulls out of shape by more than `margin` nats."""
    freed = {index: curve.freed(_FREED_ORDER) for index, curve in enumerate(state.curves) if isinstance(curve, Conic)}
    wanted: dict[int, Curve] = {}
    indices = list(freed)
    for some in np.array_split(indices, len(indices) // _CURVES_AT_ONCE + 1) if indices else ():
        trial = _with(state, {index: freed[index] for index in some})
        gradient, normal = trial.likelihood
        for index in some:
            block, curve = trial.layout.curves[index], freed[index]
            stiff = curve.stiffened(curve.order, CIRCLE_ROUGHNESS * curve.radius)
            options = [curve.stiffened(curve.order, f * curve.spectrum.roughness) for f in _ROUGHNESS_FACTORS]
            gains = [_gain(option, gradient[block], normal[block, block]) for option in (stiff, *options)]
            if max(gains) - gains[0] > 2 * _NATS_PER_SPECTRUM + margin:
                wanted[index] = options[int(np.argmax(gains[1:]))]
    yield from _together_then_singly(state, "bend", wanted, dict.fromkeys(wanted, _NATS_PER_SPECTRUM + margin))


def _bends(curve: Curve, is_circle: bool) -> Floats:
    """Return orthonormal rows that pick out what a circle or an ellipse lacks."""
    size = curve.coefficients.size
    higher = np.eye(size)[FIRST_HARMONIC.stop :]
    return np.vstack([np.pad(_OVALITY, [(0, 0), (0, size - FIRST_HARMONIC.stop)]), higher]) if is_circle else higher


def _gain(curve: Curve, gradient: Floats, normal: Floats) -> float:
    """Return the nats that one Gauss-Newton step of this curve alone would save, with the cost of its prior."""
    precision = normal + curve.precision
    scales = precision.diagonal() ** -0.5
    scaled, pull = precision * np.outer(scales, scales) + _JITTER * np.eye(len(scales)), gradient * scales
    narrowing = np.linalg.slogdet(scaled)[1] - 2 * np.log(scales).sum() - curve.log_determinant
    return float(pull @ np.linalg.solve(scaled, pull) - narrowing) / 2


def _with(state: Explanation, changed: Mapping[int, Curve]) -> Explanation:
    return state.with_curves([changed.get(index, curve) for index, curve in enumerate(state.curves)])


def _together_then_singly(
    state: Explanation, kind: str, changed: Mapping[int, Curve], costs: Mapping[int, float]
) -> Iterator[Proposal]:
    if len(changed) > 1:
        place = np.mean([curve.coefficients[0] for curve in changed.values()], axis=0)
        yield Proposal(f"{kind}s", partial(_with, state, changed), place, LEAST_GAIN + sum(costs.values()))
    for index, curve in changed.items():
        yield Proposal(kind, partial(_with, state, {index: curve}), curve.coefficients[0], LEAST_GAIN + costs[index])
