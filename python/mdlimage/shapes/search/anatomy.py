"""The search for lesions: register an earlier image, then propose a curve wherever the samples depart from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.descriptors import circle
from mdlimage.shapes.forward.anatomy.anatomy import Anatomy
from mdlimage.shapes.forward.anatomy.model import AnatomyModel
from mdlimage.shapes.forward.fourier.imaging import Imager, density_weights
from mdlimage.shapes.forward.fourier.waves import back_projection
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.least_squares import minimize
from mdlimage.shapes.posterior.settling import begin
from mdlimage.shapes.search import moves
from mdlimage.shapes.search.births import Disc, birth_margin, encloses, missing_discs
from mdlimage.shapes.search.fourier import SEARCH_NOISE, Outcome, on_all_samples
from mdlimage.shapes.search.queue import LEAST_GAIN, START_ROUNDS, Proposal, Search
from mdlimage.shapes.search.symptoms import band_of, rendering_of
from mdlimage.shapes.starts.fourier import canvas_for, magnitude_sketch

# In cycles across the earlier image. Low frequencies let it travel far; the last are enough to find the lesions.
_REGISTRATION_CYCLES = (6, 12)
_SEARCH_CYCLES = 32
_REGISTRATION_STEPS = 6
_FIRST_ORDER = 12
_CUT_SIZE, _CUT_RADII = 48, 8  # a first outline is cut from an image of so many pixels and so many radii across
_REGISTRATION_TOLERANCE = 1.0  # nats


def lesions_in(data: AnatomyModel, start: Sequence[Curve] | None, search: Search) -> Outcome:
    """Return the shortest explanation found. `start` holds the caller's curves, if any."""
    used = replace(data, least_noise=SEARCH_NOISE).within_reach()
    state = _registered(used.below(_SEARCH_CYCLES / data.earlier.side).thinned())
    for curve in start or ():
        state = _with_lesion(state, curve)
    best = search.adopt("registration", state, START_ROUNDS if start else 1)
    proposers = [] if search.fixed_topology else [moves.deaths, _cores, _births, moves.merges, moves.splits]
    best = on_all_samples(search, used, search.improve(best, proposers), proposers)
    if not (beyond := data.samples[:, len(used) :]).size:
        return Outcome.of(best, used)
    # The samples out of reach are coded as white noise.
    nats = beyond.size * (1 + np.log(np.pi * max(np.mean(np.abs(beyond) ** 2), SEARCH_NOISE)))
    return Outcome(best, best.nats + float(nats) + data.unit_nats)


def _registered(data: AnatomyModel) -> Explanation:
    sketch, images = magnitude_sketch(Imager(data, canvas_for(data, [])))
    anatomy = Anatomy.unmoved(data.earlier, data.level, images, sketch.canvas, data)
    for cycles in _REGISTRATION_CYCLES:
        state = begin(data.below(cycles / data.earlier.side), [], anatomy)
        anatomy = _anatomy_of(minimize(state, tolerance=_REGISTRATION_TOLERANCE, max_steps=_REGISTRATION_STEPS).point)
    return begin(data, [], replace(anatomy, is_adjustable=True))


def _anatomy_of(state: Explanation) -> Anatomy:
    return cast(Anatomy, state.interior)


def _with_lesion(state: Explanation, curve: Curve) -> Explanation:
    """Return the explanation with one more curve. Outside the others, it has a level and a texture of its own."""
    if any(encloses(other, curve.coefficients[0]) for other in state.curves):
        return state.with_curves([*state.curves, curve])
    anatomy = _anatomy_of(state).with_lesion(curve, state.data.highest)
    curves = (*state.curves, replace(curve, contrast=1.0, own_contrast=False))
    return _with_steps_solved(state, replace(state.parameters, curves=curves, interior=anatomy))


def _with_steps_solved(state: Explanation, parameters: Parameters) -> Explanation:
    state, anatomy = Explanation(state.data, parameters, state.noise), cast(Anatomy, parameters.interior)
    for columns in anatomy.lesion_columns:
        first = state.layout.interior.start + anatomy.first_own + columns.start
        state = state.with_solved(slice(first, first + 2))
    return state


def _cores(state: Explanation) -> Iterator[Proposal]:
    """Propose a curve inside a lesion in place of strong texture."""
    if not (state.curves and _anatomy_of(state).is_rough):
        return
    level = _with_steps_solved(state, replace(state.parameters, interior=_anatomy_of(state).smoothed()))
    for disc in [d for d in missing_discs(level) if any(encloses(curve, d.centre) for curve in state.curves)][:1]:
        core = replace(_cut(level, disc), contrast=disc.contrast, own_contrast=True)
        yield Proposal("core", partial(level.with_curves, [*level.curves, core]), disc.centre, rounds=START_ROUNDS)


def _births(state: Explanation) -> Iterator[Proposal]:
    for disc in missing_discs(state) if len(state.curves) < state.data.max_curves else ():
        if any(encloses(curve, disc.centre) for curve in state.curves):
            yield from moves.births(state, [disc])
        else:
            margin = LEAST_GAIN + birth_margin(state)
            yield Proposal("lesion", partial(_born, state, disc), disc.centre, margin, START_ROUNDS)


def _born(state: Explanation, disc: Disc) -> Explanation:
    return _with_lesion(state, _cut(state, disc))


def _cut(state: Explanation, disc: Disc) -> Curve:
    """Return the curve where the image of the residual falls to half of its peak in the disc."""
    band = band_of(state)
    canvas = Canvas(_CUT_SIZE, _CUT_RADII * disc.radius + 2 / band.highest, tuple(disc.centre))
    values = -rendering_of(state).residual * density_weights(band.uv, band.weights.mean(axis=0), 1.0)
    images = back_projection(band.frequencies, values, *canvas.axes).reshape(len(values), -1)
    steps = disc.contrast * state.interior.at(canvas.points)
    image = (images * steps.conj()).sum(axis=0).real / (np.abs(steps) ** 2).sum(axis=0)
    peak = np.where(np.hypot(*(canvas.points - disc.centre).T) < disc.radius + canvas.pixel, image, -np.inf).argmax()
    rings = canvas.rings(image.reshape(canvas.size, -1), image[peak] / 2) if image[peak] > 0 else []
    curves = [Curve.from_ring(ring, 1.0, order=_FIRST_ORDER) for ring in (*rings, circle(disc.centre, disc.radius))]
    return next((curve for curve in curves if encloses(curve, canvas.points[peak])), curves[-1])
