"""Settling: bringing an explanation with a fixed set of curves to its shortest description.

It goes in rounds. Each takes a few Levenberg-Marquardt steps, and then estimates the priors and the noise afresh.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves.curve import MAX_CURVE_ORDER, Curve
from mdlimage.shapes.curves.descriptors import counter_clockwise, order_of, with_order
from mdlimage.shapes.curves.rings import extent_of, is_simple
from mdlimage.shapes.forward.model import ForwardModel
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Calibration, Interior, Parameters
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.least_squares import FIRST_DAMPING, minimize

_MOST_HARMONICS = 320  # over all curves
_HARMONICS_PER_CYCLE = 0.8  # under misfit, for each cycle of the highest frequency round a curve
_LEAST_MOST_ORDER = 8  # the order that a curve may always reach
_STEPS_PER_ROUND = 5
_TOLERANCE = 0.03  # nats; a step that gains less is not taken
_SMALL_PROBLEM = (100, 4, 1000)  # with more descriptors, linear parameters or data than this, the tolerance grows
_CREEP_PER_DATUM = 0.005  # the tolerance in nats while a smooth interior follows misfit
_HEAVY_WORK = 1e9  # above this `Explanation.work`, Jacobians are too large to keep
_SMALL_CHANGE = 0.1  # in the log of any prior deviation or noise level
_SMALL_GAIN = 3  # a round that gains fewer tolerances than this ends the settling
_CREEPING_GAIN = 30  # if the last round allowed gains fewer than this, the explanation still counts as settled
_WHITE_ROUNDS = 2  # for this many rounds the noise stays white, unless the steps have converged
_ROUNDS_OF_HOPE = 4  # a trial is given up unless it would win within this many rounds at its present pace
_FIRST_NOISE_SHARE = 0.5  # of the misfit that first outlines leave

# A stiff fit goes in stages up to these frequencies, in cycles across the curves, with so many rounds at each.
_STIFF_CYCLES, _STIFF_ROUNDS = (9, 15, 22), 2
_STIFF_ORDER, _STIFF_ROUGHNESS, _STIFF_STEPS, _STIFF_TOLERANCE = 5, 0.03, 8, 0.3

_FARTHEST_CENTRE = 0.75  # a curve whose centre is more fields of view from the origin has left the scene
# A curve that crosses itself becomes at most this many, each with at least this share of the largest one's area.
_MOST_PARTS, _LEAST_PART = 3, 0.1
_MOST_REPAIRED_ROUGHNESS = 0.25  # as a share of the radius
_REPAIR_DAMPING = 10  # the factor by which a repair raises the damping
_KEPT_HARMONICS = 0.75  # the share that each attempt at untangling keeps
_FAT_ELLIPSE = 1.0  # an ellipse with more area than this many squared radii is simple without a test


class Settled(NamedTuple):
    """An explanation whose curves are simple, and whether it had stopped changing."""

    explanation: Explanation
    converged: bool

    @property
    def nats(self) -> float:
        return self.explanation.description_length


def begin(
    data: ForwardModel, curves: Sequence[Curve], interior: Interior, calibration: Calibration = NO_CALIBRATION
) -> Explanation:
    """Return first outlines with their gains fitted, under noise as strong as half of their misfit."""
    parameters = Parameters(tuple(curves), interior, calibration, data.is_complex)
    start = Explanation(data, parameters, data.first_noise()).with_linear_solved()
    if parameters.contrast_columns:
        start = start.with_contrasts_solved()
    return start.with_noise(start.rendering.white_noise(share=_FIRST_NOISE_SHARE)).refreshed()


def grown_stiffly(
    data: ForwardModel, curves: Sequence[Curve], interior: Interior, calibration: Calibration = NO_CALIBRATION
) -> Explanation:
    """Return rough outlines fitted as stiff curves to ever higher frequencies, which lets them travel far."""
    extent = extent_of([curve.vertices for curve in curves])
    curves = [
        curve.stiffened(_STIFF_ORDER, _STIFF_ROUGHNESS * min(curve.radius, extent / _STIFF_CYCLES[0]))
        for curve in curves
    ]
    for cycles in _STIFF_CYCLES:
        state = begin(data.below(cycles / extent), curves, interior, calibration)
        for _ in range(_STIFF_ROUNDS):
            state = minimize(state, tolerance=_STIFF_TOLERANCE, max_steps=_STIFF_STEPS).point.refreshed()
            state = state.with_noise(state.rendering.white_noise(state.determined))
        curves, interior, calibration = state.curves, state.interior, state.calibration
    return begin(data, curves, interior, calibration)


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
    damping, before, repairs = FIRST_DAMPING, np.inf, 0
    for remaining in reversed(range(rounds)):
        advance()
        if state.is_empty:
            return Settled(state.with_noise(state.rendering.refitted_noise(state.noise, None, True)), True)
        tolerance = _tolerance(state)
        moved, converged, damping = minimize(state, tolerance=tolerance, max_steps=_STEPS_PER_ROUND, damping=damping)
        if not all(_is_sound(curve) for curve in moved.curves):
            repairs += 1
            state = _repaired(moved, fixed_topology, repairs)
            damping, before = max(_REPAIR_DAMPING * damping, FIRST_DAMPING), np.inf
            continue
        moved = moved.refreshed()
        now = moved.description_length
        # White noise overstates the length of a fresh start, so it is judged by the noise that would suit it.
        hope = now - _gain_from_colour(moved) if to_beat < now else now
        # Rough outlines leave a correlated residual. The noise stays white at first, so that they must remove it.
        state, change = _retuned(moved, may_colour=converged or rounds - remaining > _WHITE_ROUNDS)
        if moved.work > _HEAVY_WORK:
            state.quadratic()  # while the Jacobian that it shares is there
            for large in (moved, state):
                large.rendering.release()
        has_stalled = abs(before - now) < _SMALL_GAIN * tolerance and change < _SMALL_GAIN * _SMALL_CHANGE
        if (converged and change < _SMALL_CHANGE) or has_stalled:
            return Settled(moved, True)
        if not remaining or hope - to_beat > _ROUNDS_OF_HOPE * max(before - now, 0):
            return Settled(moved, abs(before - now) < _CREEPING_GAIN * tolerance)
        before = now
    return Settled(state, False)


def _tolerance(state: Explanation) -> float:
    """Return the nats that make a further step worth its time, which grow with the size of the problem."""
    sizes = np.array([state.layout.contrasts.start, state.interior.linear, state.data.count]) / _SMALL_PROBLEM
    # A smooth interior that follows misfit gains a little at every step for ever, without moving the curves.
    creep = _CREEP_PER_DATUM * state.data.count * state.chases_misfit
    return max(_TOLERANCE * max(1.0, float(sizes.max())), creep)


def _retuned(state: Explanation, may_colour: bool) -> tuple[Explanation, float]:
    """Return the explanation under the priors and noise that it favours, and the largest log-ratio of a change."""
    covariance, layout = state.covariance, state.layout
    parameters = replace(
        state.parameters,
        curves=tuple(
            c.retuned(covariance[block, block], _most_order(c, state)) for c, block in zip(state.curves, layout.curves)
        ),
        interior=state.interior.retuned(covariance.diagonal()[layout.interior]),
        calibration=state.calibration.retuned(covariance.diagonal()[layout.calibration]),
    )
    noise = state.rendering.refitted_noise(state.noise, state, may_colour)
    ratios = [
        new.spectrum.roughness / old.spectrum.roughness * new.order / old.order
        for new, old in zip(parameters.curves, state.curves)
    ]
    if parameters.layout.size - parameters.layout.interior.start != layout.size - layout.interior.start:
        return state.with_priors(parameters, noise), np.inf  # a block has gained or lost parameters
    ratios += np.sqrt(parameters.diagonal_prior[0] / state.parameters.diagonal_prior[0]).tolist()
    return state.with_priors(parameters, noise), max(float(np.abs(np.log(ratios)).max()), noise.distance(state.noise))


def _most_order(curve: Curve, state: Explanation) -> int:
    """Return the highest harmonic that a curve may grow. Under misfit, ripples below the resolution would fit that."""
    most = min(_MOST_HARMONICS // len(state.curves), MAX_CURVE_ORDER)
    if state.noise.is_coloured or state.chases_misfit:
        most = min(most, int(2 * np.pi * curve.radius * state.data.highest * _HARMONICS_PER_CYCLE))
    return max(most, _LEAST_MOST_ORDER)


def _gain_from_colour(state: Explanation) -> float:
    """Return the nats that correlated noise would save, if the noise is still white."""
    if state.noise.is_coloured or not (noise := state.rendering.refitted_noise(state.noise, None, True)).is_coloured:
        return 0.0
    return state.misfit + state.noise.nats - state.rendering.misfit(noise) - noise.nats


def _has_left(curve: Curve) -> bool:
    return bool(np.abs(curve.coefficients[0]).max() > _FARTHEST_CENTRE)


def _is_sound(curve: Curve) -> bool:
    is_ellipse = curve.order == 1 and curve.area > _FAT_ELLIPSE * curve.radius**2
    return (is_ellipse or is_simple(curve.coefficients)) and not _has_left(curve)


def _untangled(coefficients: Floats) -> Floats:
    """Return the descriptors with as many of the highest set to zero as it takes for the curve to be simple."""
    order = kept = order_of(coefficients)
    while kept > 1 and not is_simple(coefficients):
        kept = int(kept * _KEPT_HARMONICS)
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
        for rank, ring in enumerate(rings[:_MOST_PARTS]):
            if rank == 0 or abs(ring_area(ring)) >= max(_LEAST_PART * abs(ring_area(rings[0])), state.data.highest**-2):
                sign = np.sign(ring_area(ring)) if len(rings) > 1 else 1
                new = Curve.from_ring(ring, sign * curve.contrast, curve.own_contrast, curve.order)
                new = replace(new, coefficients=_untangled(new.coefficients))
                roughness = min(curve.spectrum.roughness, _MOST_REPAIRED_ROUGHNESS * new.radius) / attempt
                curves.append(replace(new, spectrum=replace(curve.spectrum, roughness=roughness)))
    return state.with_curves(curves[: state.data.max_curves])
