"""The search for the shortest explanation: starts, changes of topology, and ever more of the samples."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.curves import Curve
from mdlimage.shapes.explanation import Explanation
from mdlimage.shapes.geometry import ring_area
from mdlimage.shapes.imaging import Imager, Window
from mdlimage.shapes.interiors import FlatInterior
from mdlimage.shapes.measurements import Measurements
from mdlimage.shapes.moves import Move, births, proposals
from mdlimage.shapes.moves import birth_margin, contrasts_can_differ
from mdlimage.shapes.settling import MAX_CURVES, Settled, begin, march, settle
from mdlimage.shapes.smooth_interior import SmoothInterior
from mdlimage.shapes.starts import Sketch, Sketcher, first_sketch, layers, magnitude_sketch, needs_phase, seeded_holes, window_for

TUNE = dict(verbose=0, band=32, smooth=2e-3, cut=0.45)
_FEW_SAMPLES = 384
_SEARCH_SAMPLES = 2048
_MOVE_WORK = 2e9  # parameters² × samples, summed over the moves that fail
_AGREEMENT = 10.0  # nats


def log(*a):
    import time

    if TUNE["verbose"]:
        print(f"{time.process_time():.2f}", *a, flush=True)


def curves_from(rings: Sequence[Floats]) -> list[Curve]:
    """Return a curve for each of the largest rings; those that run clockwise are holes."""
    largest = sorted(rings, key=lambda ring: -abs(ring_area(ring)))[:MAX_CURVES]
    return [Curve.from_ring(ring, np.sign(ring_area(ring)), order=0 if len(rings) < 3 else 8) for ring in largest]


def layered_curves(edges: Sequence[tuple[Floats, float]]) -> list[Curve]:
    """Return curves for rings and their steps. The largest sets the gain; the others have contrasts of their own."""
    largest = sorted(edges, key=lambda edge: -abs(ring_area(edge[0])))[: MAX_CURVES // 2]
    return [Curve.from_ring(ring, step / largest[0][1], rank > 0, 8) for rank, (ring, step) in enumerate(largest)]


def _gains(settled: Settled) -> Complexes:
    return settled.explanation.interior.at(np.zeros((1, 2)))[:, 0]


class Outcome(NamedTuple):
    """The explanation that a search ends with, and the description length of all samples under it."""

    settled: Settled
    nats: float


@dataclass(frozen=True)
class Search:
    """What stays fixed during one fit."""

    data: Measurements
    fixed_topology: bool
    advance: Callable[[], object]

    def run(self, start: list[Floats] | None) -> Outcome:
        """Return the shortest explanation found, from these rings or from images of the samples."""
        rings = first_sketch(self.data) if start is None else start
        best = self._first_fit(rings)
        if start is None and not self.data.intensity_known and self.data.radii[0] > 0.75:
            # Without a sample near k = 0, nothing shows the gain's phase directly.
            for turn in (1j, -1, -1j):
                others = first_sketch(self.data, turn)
                trial = self._settle(begin(best.explanation.data, curves_from(others), FlatInterior.of(self.data)), 12, best.nats)
                best, rings = (trial, others) if trial.nats < best.nats else (best, rings)
        search = self
        if len(best.explanation.noise.levels) > 1 and _FEW_SAMPLES <= len(thinned := self.data.thinned()):
            # Neighbouring samples share their misfit, which would count many times over if all were used.
            band = best.explanation.data
            if len(thinned.below(band.highest)) < 0.8 * len(band):
                search = replace(self, data=thinned)
                best = search._first_fit(rings)
        best = search._on_all_samples(search._improved(best, rings, start is not None))
        if search is self:
            return Outcome(best, best.nats)
        used, everything = best.explanation, best.explanation.on(self.data)
        return Outcome(best, best.nats + everything.misfit + everything.noise.nats - used.misfit - used.noise.nats)

    def _first_fit(self, rings: list[Floats]) -> Settled:
        """Fit the lowest frequencies: enough to tell the curves apart, and few enough to try many."""
        band = self.data
        if len(band) > _FEW_SAMPLES * 3 // 2:
            extent = float(np.ptp(np.concatenate(rings), axis=0).max()) if rings else 1.0
            band = band.lowest(int(np.clip(len(band.below(TUNE["band"] / extent)), _FEW_SAMPLES, _SEARCH_SAMPLES)))
        best = self._settle(begin(band, curves_from(rings), FlatInterior.of(band)), 12)
        log("first", len(band), best.nats, len(best.explanation.curves))
        return best

    def _improved(self, best: Settled, rings: list[Floats], given: bool) -> Settled:
        """Try other starts, other interiors and other sets of curves."""
        may_vary, start = contrasts_can_differ(best.explanation), rings if given else None
        if self._is_unexplained(best.explanation):
            if may_vary and best.explanation.unexplained_share > TUNE["smooth"] and needs_phase(self.data, _gains(best)):
                best, may_vary = self._with_smooth_interior(best, start), False
            if not given and isinstance(best.explanation.interior, FlatInterior):
                best = self._with_finer_starts(best, rings)
        best = self._with_moves(best)
        if may_vary and best.explanation.unexplained_share > TUNE["smooth"] and self._is_unexplained(best.explanation):
            smooth = self._with_smooth_interior(best, start)
            best = best if smooth is best else self._with_moves(smooth)
        log("moved", best.nats, len(best.explanation.curves), best.explanation.unexplained_share)
        return best

    def _on_all_samples(self, best: Settled) -> Settled:
        """Double the highest frequency until all samples are in, then look for what only they can show."""
        while len(band := best.explanation.data) < len(self.data):
            count = max(len(self.data.below(2 * band.highest).lowest(8 * len(band))), 2 * len(band))
            band = self.data.lowest(count) if 1.3 * count < len(self.data) else self.data
            best = self._settle(best.explanation.on(band), 8)
            if band is self.data and len(best.explanation.noise.levels) == 1:
                best = self._with_moves(best)
            log("band", len(band), best.nats, best.explanation.unexplained_share, best.converged, best.explanation.size)
        return best if best.converged else self._settle(best.explanation, 12)

    def _settle(self, state: Explanation, rounds: int, to_beat: float = np.inf) -> Settled:
        return settle(state, rounds, fixed_topology=self.fixed_topology, to_beat=to_beat, advance=self.advance)

    def _is_unexplained(self, state: Explanation) -> bool:
        """Return whether the residual is more than white noise."""
        levels = state.noise.levels
        return len(levels) > 1 or levels[0] > 1.5 * self.data.noise_bound**2 or next(births(state, caution=2), None) is not None

    def _with_finer_starts(self, best: Settled, rings: list[Floats]) -> Settled:
        """Try slower starts, the most promising first, until one agrees with the best so far."""
        sketcher = Sketcher.fine(self.data, window_for(self.data, rings, 0.1))
        free = None if self.data.intensity_known else sketcher.unbounded(_gains(best))
        level = 1.0 if free is None else free.level
        for _ in range(2):
            starts = sorted(self._finer_starts(best.explanation, sketcher, level, free), key=lambda s: s.description_length)
            log("starts", [(len(s.curves), round(s.description_length)) for s in starts])
            for rank, start in enumerate(starts):
                if rank and len(start.curves) > 2 * len(best.explanation.curves) + 8:  # a dithered image
                    continue
                trial = self._settle(start, 12, best.nats + _AGREEMENT)
                log("sketch", len(start.curves), trial.nats, len(trial.explanation.curves), trial.explanation.unexplained_share)
                agrees = abs(trial.nats - best.nats) < _AGREEMENT
                best = min(best, trial, key=lambda settled: settled.nats)
                if (agrees and best.explanation.unexplained_share < TUNE["smooth"]) or not self._is_unexplained(best.explanation):
                    return best
            # An image's level is a poor guess where directions are missing; the fit's is better.
            fitted = float(np.linalg.norm(_gains(best)))
            if free is None or abs(fitted - level) <= 0.03 * level or any(c.own_contrast for c in best.explanation.curves):
                break
            level, free = fitted, free._replace(image=0 * free.image)
        return best

    @staticmethod
    def _finer_starts(state: Explanation, sketcher: Sketcher, level: float, free: Sketch | None) -> Iterator[Explanation]:
        band, flat, soft = state.data, FlatInterior.of(state.data), sketcher.bounded(level)
        for curves in (curves_from(soft.rings()), curves_from(sketcher.binary(level).rings())):
            if curves:
                yield begin(band, curves, flat)
        if free and contrasts_can_differ(state) and len(edges := layers(free)) > 1:
            yield begin(band, layered_curves(edges), flat)
        if 1 < len(curves := curves_from(seeded_holes(soft))) <= MAX_CURVES // 2:
            yield march(band, curves, flat)

    def _with_smooth_interior(self, best: Settled, start: list[Floats] | None) -> Settled:
        state = best.explanation
        imager = Imager(self.data, window_for(self.data, [], 0))
        sketch, images = magnitude_sketch(imager)
        curves = curves_from(sketch.rings(TUNE["cut"]) if start is None else start)
        if not curves:
            return best
        size = 1 / np.sqrt(sum(curve.contrast.real * curve.area for curve in curves) / np.mean(np.abs(state.data.samples) ** 2) / len(state.data))
        interior = SmoothInterior.from_images(images, imager.window, curves, state.data, size)
        trial = self._settle(begin(state.data, curves, interior), 12, best.nats)
        log("smooth", len(curves), trial.nats, len(trial.explanation.curves), trial.explanation.unexplained_share)
        return min(best, trial, key=lambda settled: settled.nats)

    def _with_moves(self, best: Settled) -> Settled:
        """Make the moves that shorten the description, until none is left or the allowance of work is spent."""
        failed: list[Move] = []
        allowance = 0.0 if self.fixed_topology else 1.0
        while allowance > 0:
            state = best.explanation
            near, work = 0.5 / state.data.highest, max(state.size**2 * state.data.samples.size / _MOVE_WORK, 1 / 40)
            untried = (
                move
                for move in proposals(state)
                if not any(old.kind == move.kind and np.hypot(*(old.place - move.place)) < near for old in failed)
            )
            for move in untried:
                to_beat = best.nats - (birth_margin(state) if len(move.curves) > len(state.curves) else 0) - 1
                trial = self._settle(state.with_curves(move.curves), 8, to_beat)
                log(move.kind, move.place.round(3), round(trial.nats - best.nats, 1), len(trial.explanation.curves))
                if trial.nats < to_beat:
                    best, allowance = trial, allowance - work / 4
                    break
                failed.append(move)
                if (allowance := allowance - work) <= 0:
                    break
            else:
                break
        return best
