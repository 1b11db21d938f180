"""The proposals that only Fourier samples have: other interiors, an instrument's response, and finer starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.blas import while_preparing
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.nesting import alternating_signs
from mdlimage.shapes.curves.rings import extent_of
from mdlimage.shapes.forward.fourier.calibration import Response
from mdlimage.shapes.forward.fourier.imaging import Imager
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.misfit import LOCATING_COVERAGE
from mdlimage.shapes.forward.fourier.model import MAX_CURVES, FourierModel
from mdlimage.shapes.forward.fourier.smooth_interior import SmoothInterior
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Calibration
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import begin, grown_stiffly
from mdlimage.shapes.search.births import birth_margin
from mdlimage.shapes.search.moves import contrasts, is_loose
from mdlimage.shapes.search.queue import START_ROUNDS, Proposal, Search
from mdlimage.shapes.search.symptoms import (
    band_of,
    gains_of,
    is_incomplete,
    leaves_much,
    noise_of,
    rendering_of,
    unexplained,
)
from mdlimage.shapes.starts.fourier import Sketcher, canvas_for, magnitude_sketch, needs_phase
from mdlimage.shapes.starts.sketch import Sketch, curves_from, layered_curves, layers, seeded_holes

_AGREEMENT = 10.0  # two starts that end within this many nats have found the same thing
_MAGNITUDE_CUT = 0.45  # outlines are cut from a magnitude image at this share of its commonest level
_NATS_PER_RESPONSE = 10.0
_STRAY_SHARE = 0.05  # if a larger share of the signal is unexplained, some may lie outside the first outlines
_SPARE_CURVES = 8  # an image with this many curves more than twice those of the best fit has broken up
_FEW_CURVES = 4
_MOST_SMOOTH_CYCLES = 128  # with more cycles across the curves, a search's samples are too sparse to show an interior
_SAME_LEVEL = 0.03  # levels that differ by less than this share are not worth another image


@dataclass(frozen=True)
class Interiors:
    """Proposes a smooth interior in place of a constant one."""

    data: FourierModel
    start: Sequence[Curve] | None
    first: Sequence[Curve]  # the curves of the first fit

    def with_phase(self, state: Explanation) -> Iterator[Proposal]:
        """Yield a smooth interior if no positive image fits."""
        if self.data.contrasts_can_differ and state.interior.is_flat and is_incomplete(state):
            yield Proposal("phase", partial(self._if_phase, state), rounds=START_ROUNDS)

    def at_once(self, state: Explanation) -> Iterator[Proposal]:
        """Yield a smooth interior if other curves could not do as well."""
        if self.data.contrasts_can_differ and state.interior.is_flat and is_incomplete(state):
            yield from self.with_phase(state)
            yield from contrasts(state) if len(state.curves) <= _FEW_CURVES else ()
            # Inserts can imitate a smooth slope as a staircase. No real edge holds them, so they are poorly fixed.
            signs = state.nesting.area_signs
            if sum(not sign and is_loose(state, index) for index, sign in enumerate(signs)) > 1:
                yield self._without_steps(state)

    def at_last(self, state: Explanation) -> Iterator[Proposal]:
        """Yield slower starts of a smooth interior, once no move helps."""
        if not (self.data.contrasts_can_differ and state.curves):
            return
        if not state.interior.is_flat:
            if unexplained(state).is_too_much:  # the magnitude image may have shown aliases
                yield Proposal("smooth first", partial(self._smooth, state, self.first), rounds=START_ROUNDS)
            return
        # Curves with contrasts of their own can imitate a smooth slope as a staircase.
        stepped = any(curve.own_contrast for curve in state.curves) and unexplained(state).coverage > LOCATING_COVERAGE
        if stepped and not all(state.nesting.area_signs):
            yield self._without_steps(state)
        if stepped or (leaves_much(state) and is_incomplete(state)):
            yield Proposal("smooth cut", partial(self._smooth, state, self._cut), rounds=START_ROUNDS)

    def _without_steps(self, state: Explanation) -> Proposal:
        """Return the proposal of a smooth interior in place of all inserts."""
        edges = [curve for curve, sign in zip(state.curves, state.nesting.area_signs) if sign]
        return Proposal("smooth steps", partial(self._smooth, state, _tied(edges)), rounds=START_ROUNDS)

    @cached_property
    def _images(self) -> tuple[Sketch, Complexes]:
        return magnitude_sketch(Imager(self.data, canvas_for(self.data, [])))

    @cached_property
    def _cut(self) -> Sequence[Curve]:
        return curves_from(self._images[0].rings(_MAGNITUDE_CUT), MAX_CURVES) if self.start is None else self.start

    def _smooth(self, state: Explanation, curves: Sequence[Curve]) -> Explanation | None:
        if not _may_be_smooth(curves, state) or _has_broken_up(curves, state):
            return None
        (sketch, images), band = self._images, band_of(state)
        return begin(band, curves, SmoothInterior.from_images(images, sketch.canvas, curves, band), state.calibration)

    def _if_phase(self, state: Explanation) -> Explanation | None:
        if not leaves_much(state):
            return None
        is_needed = partial(needs_phase, self.data, gains_of(state))
        wanted = while_preparing(is_needed, lambda: self._cut, self.data.threads)
        return self._smooth(state, self._cut) if wanted else None


def _tied(curves: Sequence[Curve]) -> list[Curve]:
    """Return the curves as objects and holes in turn, all of the common contrast."""
    signs = alternating_signs([curve.vertices for curve in curves])
    return [replace(curve, contrast=sign, own_contrast=False) for curve, sign in zip(curves, signs)]


def _may_be_smooth(curves: Sequence[Curve], state: Explanation) -> bool:
    return bool(curves) and extent_of([curve.vertices for curve in curves]) * state.data.highest < _MOST_SMOOTH_CYCLES


def smooth_start(data: FourierModel, curves: Sequence[Curve], calibration: Calibration) -> Explanation:
    """Return some curves filled with a smooth interior that has the phase of the samples' image."""
    sketch, images = magnitude_sketch(Imager(data, canvas_for(data, [])))
    return begin(data, curves, SmoothInterior.from_images(images, sketch.canvas, curves, data), calibration)


def responses(state: Explanation) -> Iterator[Proposal]:
    """Yield a response if a score test promises a gain, or none where it has become too weak to matter."""
    if not state.curves:
        return
    if state.calibration is NO_CALIBRATION:
        response = Response(state.data.highest, state.data.length_unit)
        trial = Explanation(state.data, replace(state.parameters, calibration=response), state.noise)
        margin = _NATS_PER_RESPONSE + birth_margin(state)
        gradient, normal, cross = rendering_of(state).extension(noise_of(state), response)
        if state.score_test(gradient, normal + np.diag(response.prior()[0]), cross)[0] > margin / 2:
            yield Proposal("response", lambda: trial, np.full(2, len(state.curves)), margin)
        return
    values, block = state.calibration.prior()[1], state.layout.calibration
    if values @ np.linalg.solve(state.covariance[block, block], values) / 2 < 2 * _NATS_PER_RESPONSE:
        plain = Explanation(state.data, replace(state.parameters, calibration=NO_CALIBRATION), state.noise)
        yield Proposal("no response", lambda: plain, margin=-_NATS_PER_RESPONSE)


class FinerStarts:
    """Proposes slower starts, the most promising first, until one agrees with the best so far."""

    def __init__(self, data: FourierModel, rings: list[Floats], search: Search) -> None:
        self._data, self._rings, self._search = data, rings, search
        self._proposals = self._all()

    def __call__(self, state: Explanation) -> Iterator[Proposal]:
        self._state = state
        if not (state.interior.is_flat and _may_be_astray(state)):
            return
        while (proposal := next(self._proposals, None)) is not None:
            yield proposal

    def _all(self) -> Iterator[Proposal]:
        data, band = self._data, band_of(self._state)
        rings = self._rings if unexplained(self._state).share < _STRAY_SHARE else []
        sketcher = Sketcher.fine(data, canvas_for(data, rings))
        unbounded = None if data.intensity_known else sketcher.unbounded(gains_of(self._state))
        level = 1.0 if unbounded is None else unbounded.level
        for again, graded in enumerate((unbounded, None)):
            starts = sorted(self._starts(band, sketcher, level, graded), key=lambda start: start[1].description_length)
            for rank, (kind, start) in enumerate(starts):
                leads = rank == 0 and not again and len(start.curves) < MAX_CURVES
                if leads or not _has_broken_up(start.curves, self._state):
                    steps = len(self._search.trace)
                    yield Proposal(f"{kind} {again + 1}", partial(_same, start), rounds=START_ROUNDS)
                    agrees = any(abs(step.gain) < _AGREEMENT for step in self._search.trace[steps : steps + 1])
                    if agrees and not leaves_much(self._state) and not _has_loose_holes(self._state):
                        return
            # An image's level is a poor guess where directions are missing; the fit's is better.
            fitted = float(np.linalg.norm(gains_of(self._state)))
            layered = any(curve.own_contrast for curve in self._state.curves)
            if unbounded is None or layered or abs(fitted - level) <= _SAME_LEVEL * level:
                return
            level = fitted

    def _starts(
        self, band: FourierModel, sketcher: Sketcher, level: float, graded: Sketch | None
    ) -> Iterator[tuple[str, Explanation]]:
        flat, soft, calibration = FlatInterior.of(band), sketcher.bounded(level), self._state.calibration
        self._search.advance()
        if curves := curves_from(sketcher.binary(level).rings(), MAX_CURVES):
            yield "binary", begin(band, curves, flat, calibration)
        if graded and band.contrasts_can_differ and len(edges := layers(graded)) > 1:
            yield "layers", begin(band, layered_curves(edges, MAX_CURVES // 2), flat, calibration)
        if 1 < len(curves := curves_from(seeded_holes(soft), MAX_CURVES)) <= MAX_CURVES // 2:
            yield "seeds", grown_stiffly(band, curves, flat, calibration)


def _may_be_astray(state: Explanation) -> bool:
    """Return whether the residual is more than noise, or poorly fixed holes may be imitating a grey area."""
    return is_incomplete(state) or _has_loose_holes(state)


def _has_loose_holes(state: Explanation) -> bool:
    holes = (index for index, curve in enumerate(state.curves) if curve.contrast.real < 0)
    return state.data.contrasts_can_differ and any(is_loose(state, index) for index in holes)


def _has_broken_up(curves: Sequence[Curve], best: Explanation) -> bool:
    """Return whether an image has broken up into far more curves than the scene seems to hold."""
    return len(curves) > 2 * len(best.curves) + _SPARE_CURVES


def _same(state: Explanation) -> Explanation:
    return state
