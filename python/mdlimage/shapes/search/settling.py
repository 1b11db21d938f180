"""Brings an explanation with a fixed set of curves to its shortest description."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlimage.shapes.arrays import Floats
from mdlimage.shapes.data.measurements import Measurements
from mdlimage.shapes.descriptors import counter_clockwise, order_of, with_order
from mdlimage.shapes.geometry import extent_of, filled, is_simple, ring_area, rings_of
from mdlimage.shapes.least_squares import minimize
from mdlimage.shapes.model.curves import MAX_CURVE_ORDER, Curve
from mdlimage.shapes.model.explanation import Explanation
from mdlimage.shapes.model.interiors import Interior
from mdlimage.shapes.model.noise import Noise

MAX_CURVES = 64
_MOST_HARMONICS = 320  # over all curves
_STEPS_PER_ROUND = 5
_TOLERANCE = 0.03  # nats
_HEAVY_WORK = 1e9  # above which Jacobians are too large to keep
_SMALL_CHANGE = 0.1  # in the log of any prior deviation or noise level


class Settled(NamedTuple):
    """An explanation whose curves are simple, and whether it had stopped changing."""

    explanation: Explanation
    converged: bool

    @property
    def nats(self) -> float:
        return self.explanation.description_length


def begin(data: Measurements, curves: Sequence[Curve], interior: Interior) -> Explanation:
    """Return first outlines with their gains fitted, under noise as strong as part of their misfit."""
    power = float(np.mean(np.abs(data.samples) ** 2 * data.weights))
    start = Explanation(curves, interior, Noise.white(data, power / 1000)).with_linear_solved()
    level = start.misfit / data.samples.size * start.noise.levels[0]
    return start.with_priors(start.curves, start.interior, Noise.white(data, level / 2))


def march(data: Measurements, curves: Sequence[Curve], interior: Interior) -> Explanation:
    """Return rough outlines fitted as stiff curves to ever higher frequencies, which lets them travel far."""
    extent = extent_of([curve.vertices for curve in curves])
    curves = [curve.stiffened(5, 0.03 * min(curve.radius, extent / 9)) for curve in curves]
    for cycles in (9, 15, 22):
        state = begin(data.below(cycles / extent), curves, interior)
        for _ in range(2):
            state = minimize(state, tolerance=0.3, max_steps=8).point.refreshed()
            level = state.misfit * state.noise.levels[0] / max(state.data.samples.size - state.determined / 2, 1)
            state = state.with_priors(state.curves, state.interior, Noise.white(state.data, level))
        curves, interior = state.curves, state.interior
    return begin(data, curves, interior)


def settle(
    state: Explanation,
    rounds: int,
    *,
    fixed_topology: bool = False,
    to_beat: float = np.inf,
    advance: Callable[[], object] = lambda: None,
) -> Settled:
    """Alternate a few Levenberg-Marquardt steps with new priors and noise, for at most so many rounds.

    It gives up early once its description is falling too slowly ever to get below `to_beat`.
    """
    damping, before, repairs = 1e-3, np.inf, 0
    for remaining in reversed(range(rounds)):
        advance()
        if not state.curves:
            noise = state.noise.refitted(state.rendering.residual, np.zeros(len(state.data)))
            return Settled(state.with_priors((), state.interior, noise), True)
        # What is worth a further step grows with the number of parameters.
        tolerance = _TOLERANCE * max(
            1, state.contrasts.start / 100, state.interior.linear / 4, state.data.samples.size / 500
        )
        moved, converged, damping = minimize(state, tolerance=tolerance, max_steps=_STEPS_PER_ROUND, damping=damping)
        if not all(_is_sound(curve) for curve in moved.curves):
            repairs += 1
            state, damping, before = _repaired(moved, fixed_topology, repairs), max(10 * damping, 1e-3), np.inf
            continue
        moved = moved.refreshed()
        now = moved.description_length
        # White noise overstates the length of a fresh start, so it is judged by the noise that would suit it.
        hope = now - _gain_from_colour(moved) if to_beat < now else now
        state, change = _retuned(moved, may_colour=converged or rounds - remaining > 2)
        if moved.work > _HEAVY_WORK:
            state.quadratic()  # while the Jacobian that it shares is there
            for large in (moved, state):
                large.rendering.forget_jacobian()
        if (converged and change < _SMALL_CHANGE) or (abs(before - now) < 3 * tolerance and change < 3 * _SMALL_CHANGE):
            return Settled(moved, True)
        if not remaining or hope - to_beat > 4 * max(before - now, 0):
            return Settled(moved, abs(before - now) < 30 * tolerance)
        before = now
    return Settled(state, False)


def _retuned(state: Explanation, may_colour: bool) -> tuple[Explanation, float]:
    """Return the explanation under the priors and noise that it favours, and the largest log-ratio of a change."""
    covariance, count = state.covariance, len(state.data)
    most_order = int(np.clip(_MOST_HARMONICS // len(state.curves), 8, MAX_CURVE_ORDER))
    curves = [curve.retuned(covariance[block, block], most_order) for curve, block in zip(state.curves, state.blocks)]
    interior = state.interior.retuned(covariance.diagonal()[state.rest])

    noise = state.noise
    if len(noise.levels) == 1:
        # Rough outlines leave a residual at low frequencies, and must be made to remove it if they can.
        noise = noise.refitted(state.rendering.residual, np.full(count, state.determined / 2 / count), may_colour)
    if len(noise.levels) > 1:  # only then does it matter which samples the fit has drawn on
        noise = state.noise.refitted(state.rendering.residual, state.leverage())
    noise_change = float(np.abs(np.log(noise.sample_levels / state.noise.sample_levels)).mean())
    if noise_change < 0.03 and (noise.mixing is None) == (state.noise.mixing is None):
        noise = state.noise

    ratios = [
        new.spectrum.roughness / old.spectrum.roughness * new.order / old.order
        for new, old in zip(curves, state.curves)
    ]
    ratios += np.sqrt(interior.prior()[0] / state.interior.prior()[0]).tolist()
    return state.with_priors(curves, interior, noise), max(float(np.abs(np.log(ratios)).max()), noise_change)


def _gain_from_colour(state: Explanation) -> float:
    """Return the nats that noise levels by band would save, if the noise is still white."""
    if len(state.noise.levels) > 1:
        return 0.0
    residual = state.rendering.residual
    noise = state.noise.refitted(residual, np.zeros(len(state.data)))
    if len(noise.levels) == 1:
        return 0.0
    return state.misfit + state.noise.nats - float(np.linalg.norm(noise.whiten(residual))) ** 2 - noise.nats


def _has_left(curve: Curve) -> bool:
    return bool(np.abs(curve.coefficients[0]).max() > 0.75)


def _is_sound(curve: Curve) -> bool:
    return is_simple(curve.coefficients) and not _has_left(curve)


def _untangled(coefficients: Floats) -> Floats:
    """Return the descriptors with as many of the highest set to zero as it takes for the curve to be simple."""
    order = kept = order_of(coefficients)
    while kept > 1 and not is_simple(coefficients):
        kept = kept * 3 // 4
        coefficients = counter_clockwise(with_order(with_order(coefficients, kept), order))
    return coefficients


def _repaired(state: Explanation, fixed_topology: bool, attempt: int) -> Explanation:
    """Return the explanation with each curve that crosses itself replaced by the outlines of what it encloses."""
    curves = []
    for curve in state.curves:
        if _is_sound(curve):
            curves.append(curve)
            continue
        rings = sorted(rings_of(filled(curve.vertices)), key=lambda ring: -abs(ring_area(ring)))
        if fixed_topology:
            rings = rings[:1] or [curve.vertices]
        elif curve.area <= 0 or _has_left(curve):  # a negative area has shrunk to nothing and turned inside out
            continue
        for rank, ring in enumerate(rings[:3]):
            if rank == 0 or abs(ring_area(ring)) >= max(0.1 * abs(ring_area(rings[0])), state.data.highest**-2):
                sign = np.sign(ring_area(ring)) if len(rings) > 1 else 1
                new = Curve.from_ring(ring, sign * curve.contrast, curve.own_contrast, curve.order)
                new = replace(new, coefficients=_untangled(new.coefficients))
                roughness = min(curve.spectrum.roughness, new.radius / 4) / attempt
                curves.append(replace(new, spectrum=replace(curve.spectrum, roughness=roughness)))
    return state.with_curves(curves[:MAX_CURVES])
