"""The search for the shortest explanation: starts, interiors, changes of topology, and ever more of the samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.rings import extent_of
from mdlimage.shapes.forward.fourier.imaging import Imager
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.magnitude import magnitude_samples, shows_phase
from mdlimage.shapes.forward.fourier.misfit import LAYOUT_CYCLES, Unexplained
from mdlimage.shapes.forward.fourier.model import MAX_CURVES, FourierModel
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.rendering import FourierRendering
from mdlimage.shapes.forward.fourier.smooth_interior import SmoothInterior
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import Settled, begin, grown_stiffly, settle
from mdlimage.shapes.search.births import missing_discs
from mdlimage.shapes.search.moves import contrasts, moves
from mdlimage.shapes.search.queue import Search
from mdlimage.shapes.starts.fourier import Sketcher, canvas_for, first_sketch, magnitude_sketch, needs_phase
from mdlimage.shapes.starts.sketch import Sketch, curves_from, layered_curves, layers, seeded_holes

# The search proper uses between these numbers of the lowest frequencies.
_FEW_SAMPLES, _MANY_SAMPLES = 384, 2048
_NOTABLE_SHARE = 1e-3  # of the signal's energy left unexplained, above which a smooth interior is worth its time
_AGREEMENT = 10.0  # nats within which two starts have found the same thing


class Outcome(NamedTuple):
    """The explanation that a search ends with, and the description length of all samples under it."""

    settled: Settled
    nats: float
    of_magnitude: bool = False  # whether it explains the magnitude image in place of the samples


def _unexplained(state: Explanation) -> Unexplained:
    return cast(FourierRendering, state.rendering).unexplained(cast(BandedNoise, state.noise))


def _band(settled: Settled) -> FourierModel:
    return cast(FourierModel, settled.explanation.data)


def _gains(settled: Settled) -> Complexes:
    return settled.explanation.interior.at(np.zeros((1, 2)))[:, 0]


def _shorter(a: Settled, b: Settled) -> Settled:
    return b if b.nats < a.nats else a


def _is_flat(settled: Settled) -> bool:
    return settled.explanation.interior.is_flat


def _is_incomplete(settled: Settled) -> bool:
    """Return whether the residual is more than white noise."""
    return cast(BandedNoise, settled.explanation.noise).shows_misfit or any(
        disc.is_glaring for disc in missing_discs(settled.explanation)
    )


def _leaves_much(settled: Settled) -> bool:
    return _unexplained(settled.explanation).share > _NOTABLE_SHARE


@dataclass(frozen=True)
class FourierSearch:
    """What stays fixed during one fit. `start` holds the caller's curves, if any."""

    data: FourierModel
    start: list[Curve] | None
    fixed_topology: bool
    advance: Callable[[], object]

    def run(self) -> Outcome:
        """Return the shortest explanation found."""
        best, rings = self._first_fit()
        band, search = _band(best), self
        if best.explanation.noise.is_coloured:
            # Neighbouring samples share their misfit, which would count many times over if all were used.
            thinned = self.data.thinned()
            if len(thinned) >= _FEW_SAMPLES and len(thinned.below(band.highest)) < 0.8 * len(band):
                search = replace(self, data=thinned)
                best, rings = search._first_fit()
        if _is_incomplete(best):
            best = search._with_phase(best)
            if search._phase_is_too_rough(best):
                return replace(self, data=magnitude_samples(self.data)).run()._replace(of_magnitude=True)
            if self.start is None and _is_flat(best):
                best = search._with_finer_starts(best, rings)
        best = search._on_all_samples(search._with_better_curves(best))
        if search is self:
            return Outcome(best, best.nats)
        used, every = best.explanation, best.explanation.on(self.data)
        return Outcome(best, best.nats + every.misfit + every.noise.nats - used.misfit - used.noise.nats)

    def _settle(self, state: Explanation, rounds: int = 12, to_beat: float = np.inf) -> Settled:
        return settle(state, rounds, fixed_topology=self.fixed_topology, to_beat=to_beat, advance=self.advance)

    def _first_fit(self) -> tuple[Settled, list[Floats]]:
        """Fit the lowest frequencies: enough to tell the curves apart, and few enough to try many."""
        rings, band = first_sketch(self.data) if self.start is None else [c.vertices for c in self.start], self.data
        if len(band) > 1.5 * _FEW_SAMPLES:
            band = band.lowest(
                int(np.clip(len(band.below(LAYOUT_CYCLES / extent_of(rings))), _FEW_SAMPLES, _MANY_SAMPLES))
            )
        best = self._settle(begin(band, self.start or curves_from(rings, MAX_CURVES), FlatInterior.of(band)))
        if self.start is None and not self.data.intensity_known and self.data.radii[0] > 0.75:
            for turn in (1j, -1, -1j):  # without a sample near k = 0, nothing shows the gain's phase directly
                others = first_sketch(self.data, turn)
                trial = self._settle(
                    begin(band, curves_from(others, MAX_CURVES), FlatInterior.of(band)), to_beat=best.nats
                )
                best, rings = (trial, others) if trial.nats < best.nats else (best, rings)
        if not self.fixed_topology:
            best = _shorter(best, self._settle(best.explanation.with_curves([])))
        return best, rings

    def _with_phase(self, best: Settled) -> Settled:
        """Try a smooth interior at once if no positive image can explain the samples."""
        if self.data.contrasts_can_differ and _leaves_much(best) and needs_phase(self.data, _gains(best)):
            return self._with_smooth_interior(best)
        return best

    def _phase_is_too_rough(self, best: Settled) -> bool:
        if not (self.data.contrasts_can_differ and shows_phase(self.data)):
            return False
        return _unexplained(best.explanation.on(self.data.below(2 * LAYOUT_CYCLES))).is_too_much

    def _with_better_curves(self, best: Settled) -> Settled:
        """Change the set of curves, then let a constant interior vary if that might do better."""
        best = self._with_moves(best)
        if not (self.data.contrasts_can_differ and _is_flat(best) and best.explanation.curves):
            return best
        # Curves with contrasts of their own can mimic a gradient, in steps.
        stepped = any(curve.own_contrast for curve in best.explanation.curves)
        if (_leaves_much(best) and _is_incomplete(best)) or (stepped and _unexplained(best.explanation).coverage > 0.5):
            smooth = self._with_smooth_interior(best)
            return best if smooth is best else self._with_moves(smooth)
        return best

    def _on_all_samples(self, best: Settled) -> Settled:
        """Double the highest frequency until all samples are in, then look for what only they can show."""
        rounds = 12
        while len(band := _band(best)) < len(self.data):
            count = max(len(self.data.below(2 * band.highest).lowest(8 * len(band))), 2 * len(band))
            band = self.data.lowest(count) if 1.3 * count < len(self.data) else self.data
            rounds = 8 if len(band) < 4 * _MANY_SAMPLES else 4
            best = self._settle(best.explanation.on(band), rounds)
            if band is self.data and _is_flat(best) and not best.explanation.noise.is_coloured:
                best = self._with_moves(best)
        return best if best.converged else self._settle(best.explanation, rounds)

    def _with_finer_starts(self, best: Settled, rings: list[Floats]) -> Settled:
        """Try slower starts, the most promising first, until one agrees with the best so far."""
        # If much is unexplained, it may lie outside the first outlines.
        sketcher = Sketcher.fine(
            self.data, canvas_for(self.data, rings if _unexplained(best.explanation).share < 0.05 else [])
        )
        unbounded = None if self.data.intensity_known else sketcher.unbounded(_gains(best))
        level = 1.0 if unbounded is None else unbounded.level
        for graded in (unbounded, None):
            starts = self._finer_starts(_band(best), sketcher, level, graded)
            for rank, start in enumerate(sorted(starts, key=lambda state: state.description_length)):
                leads = rank == 0 and graded is unbounded and len(start.curves) < MAX_CURVES
                if not leads and len(start.curves) > 2 * len(best.explanation.curves) + 8:  # a dithered image
                    continue
                trial = self._settle(start, to_beat=best.nats + _AGREEMENT)
                agrees, best = abs(trial.nats - best.nats) < _AGREEMENT, _shorter(best, trial)
                if (agrees and not _leaves_much(best)) or not _is_incomplete(best):
                    return best
            # An image's level is a poor guess where directions are missing; the fit's is better.
            fitted, layered = float(np.linalg.norm(_gains(best))), any(c.own_contrast for c in best.explanation.curves)
            if unbounded is None or layered or abs(fitted - level) <= 0.03 * level:
                break
            level = fitted
        return best

    def _finer_starts(
        self, band: FourierModel, sketcher: Sketcher, level: float, graded: Sketch | None
    ) -> Iterator[Explanation]:
        flat, soft = FlatInterior.of(band), sketcher.bounded(level)
        self.advance()
        for curves in (curves_from(soft.rings(), MAX_CURVES), curves_from(sketcher.binary(level).rings(), MAX_CURVES)):
            if curves:
                yield begin(band, curves, flat)
        if graded and band.contrasts_can_differ and len(edges := layers(graded)) > 1:
            yield begin(band, layered_curves(edges, MAX_CURVES // 2), flat)
        if 1 < len(curves := curves_from(seeded_holes(soft), MAX_CURVES)) <= MAX_CURVES // 2:
            yield grown_stiffly(band, curves, flat)

    def _with_smooth_interior(self, best: Settled) -> Settled:
        band, imager = _band(best), Imager(self.data, canvas_for(self.data, []))
        sketch, images = magnitude_sketch(imager)
        starts = [curves_from(sketch.rings(0.45), MAX_CURVES) if self.start is None else self.start]
        if _leaves_much(best) and any(curve.own_contrast for curve in best.explanation.curves):
            starts.append(list(best.explanation.curves))
        for curves in filter(None, starts):
            interior = SmoothInterior.from_images(images, imager.canvas, curves, band)
            best = _shorter(best, self._settle(begin(band, curves, interior), to_beat=best.nats))
        return best

    def _with_moves(self, best: Settled) -> Settled:
        return Search(self.fixed_topology, self.advance).improve(best, [contrasts if self.fixed_topology else moves])
