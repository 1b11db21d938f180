"""The search for the shortest explanation of a sinogram: starts, changes of topology, and ever finer bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import cast

import numpy as np

from mdlimage.shapes.blas import while_preparing
from mdlimage.shapes.curves.conics import Conic
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.forward.rays.calibration import AXIS, BLUR, DRIFT, OPACITY, SCATTER, Material, Scanner
from mdlimage.shapes.forward.rays.detector import WIDE_GAP
from mdlimage.shapes.forward.rays.model import RayModel
from mdlimage.shapes.forward.rays.noise import RayNoise
from mdlimage.shapes.forward.rays.rendering import RayRendering
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.least_squares import minimize
from mdlimage.shapes.posterior.settling import Settled, begin
from mdlimage.shapes.search.births import missing_specks
from mdlimage.shapes.search.conics import bendings, conics
from mdlimage.shapes.search.moves import births, moves
from mdlimage.shapes.search.queue import LEAST_GAIN, START_ROUNDS, Proposal, Search
from mdlimage.shapes.starts.rays import RayStart, Sketcher, inserts_within
from mdlimage.shapes.starts.survey import Survey
from mdlimage.shapes.starts.wedge import GLANCE, STUDY, Consensus, calibrated_on, consensus_under, consensus_within

# The search bins the readings to about so many cells across the object, and keeps so many readings or views.
_SEARCH_CELLS, _SEARCH_READINGS, _FEWEST_VIEWS = 128, 9000, 24
# The last fit uses the finest bins that stay within this `Explanation.work` and this many readings.
_FINAL_WORK, _FINAL_READINGS = 2e9, 250_000
_FINAL_SMEARS = (0.5, 1.5)  # see `Views.binned`
_WORTH_FINER_BINS = 1.2  # the least factor by which they must raise the number of readings
_SLIGHT_MISFIT = 0.005  # the share of the largest reading by which a real scanner misses the right outlines
_SAME_MATERIAL = 0.15  # the share by which misfit may change the step across a hole's edge
_LOST_BUDGET = 0.4  # the budget where the chains could not agree, since few moves gain anything there
_FAINT = 0.05  # a scanner's own errors can imitate a step of this share of the main material
_WORTH_ANOTHER_IMAGE = 50.0  # the nats that the last image must have saved
_SAME_AXIS = 0.25  # binned cells by which the axis may move before the images' rays are traced again
_LEAST_COUNT = 1000  # the readings count as at least this many independent ones, however correlated the residual is
_SAME_REDUNDANCY = (0.7, 1.4)  # the range of ratios that is not worth a new fit
_MOST_PASSES = 3  # of estimating the redundancy and then trying moves
_MISFIT_SHARE = 0.05  # the nats for each independent reading that any change may gain from misfit alone
_EASING_TOLERANCE, _EASING_STEPS = 1.0, 3
# The rounds of settling for a start from a short run of the chains, one with inserts, a rival start, and the last fit.
_GLANCE_ROUNDS, _INSERT_ROUNDS, _RIVAL_ROUNDS, _FINAL_ROUNDS = 2, 4, 10, 4
# Those bins suit this many curves. If a first image shows more, the bins shrink until each curve has as many readings.
_SUITED_CURVES, _LEAST_ZOOM = 100, 1.2
_SPECK_WORK = 3e7  # views times pixels, in the search for holes that only the finest bins show


def _data(state: Explanation) -> RayModel:
    return cast(RayModel, state.data)


def _scanner(state: Explanation) -> Scanner:
    return cast(Scanner, state.calibration)


def _rendering(state: Explanation) -> RayRendering:
    return cast(RayRendering, state.rendering)


def redundancy_of(state: Explanation) -> float:
    return _rendering(state).redundancy(cast(RayNoise, state.noise))


def _misfit_margin(state: Explanation) -> float:
    """Return the nats by which a freer model must win where the residual is misfit, which any freedom absorbs."""
    redundancy = redundancy_of(state)
    return _MISFIT_SHARE * state.data.count / _data(state).redundancy * (1 - 1 / redundancy)


def _leaves_misfit(state: Explanation) -> bool:
    return _rendering(state).unexplained > _SLIGHT_MISFIT / 2


def _is_mixed(state: Explanation) -> bool:
    return any(abs(abs(curve.contrast) - 1) > _SAME_MATERIAL for curve in state.curves)


def _as_start(state: Explanation) -> RayStart:
    """Return what has been fitted, with the largest curve first."""
    curves = sorted(state.curves, key=lambda curve: -curve.area)
    return RayStart("fitted", curves, cast(Material, state.interior).attenuation, _scanner(state))


def _is_holed_body(state: Explanation) -> bool:
    """Return whether the readings are explained by a body and holes that keep clear of its rim."""
    if not state.curves or _rendering(state).unexplained > _SLIGHT_MISFIT:
        return False
    body, *holes = (state.nesting.polygons[index] for index in state.nesting.largest_first)
    return bool(body.buffer(-_data(state).views.pitch).contains(holes).all())


def _specks(state: Explanation) -> Iterator[Proposal]:
    """Propose holes and inclusions that were too small to stand out in the search's bins."""
    if 0 < len(state.curves) < state.data.max_curves:
        margin, most_pixels = _misfit_margin(state), (_SPECK_WORK / len(_data(state).views.angles)) ** 0.5
        for proposal in births(state, missing_specks(state, most_pixels)):
            yield proposal._replace(margin=proposal.margin + margin, rounds=_FINAL_ROUNDS)


def _only(proposal: Proposal, state: Explanation) -> list[Proposal]:
    return [proposal]


@dataclass
class RaySearch:
    """What stays fixed during one fit. `start` holds the caller's curves, if any."""

    survey: Survey
    start: Sequence[Curve] | None
    search: Search
    consensus: Consensus | None = None
    zoom: float = 1.0  # how much finer than usual the search's bins are

    @cached_property
    def _band(self) -> RayModel:
        hull = self.survey.silhouettes.hull(self.survey.scanner.axis)
        # Noisy readings are binned as far as it took to see their shadows.
        pitch = max((hull.length / np.pi or 1) / (_SEARCH_CELLS * self.zoom), self.survey.silhouettes.views.pitch)
        band = self.survey.data.below(0.5 / pitch)
        views = max(int(_SEARCH_READINGS * self.zoom**2) // band.views.cells, _FEWEST_VIEWS)
        return replace(band, views=band.views.thinned(views))

    def _zoomed_for(self, curves: Sequence[Curve]) -> bool:
        """Choose finer bins if these curves are too many for the usual ones, and return whether that was done."""
        zoom = (len(curves) / _SUITED_CURVES) ** 0.5
        if zoom < _LEAST_ZOOM or self.zoom > 1:
            return False
        self.zoom = zoom
        self.__dict__.pop("_band", None)
        return True

    def _sketcher(self, axis: float) -> Sketcher:
        return Sketcher(self._band, self.survey.silhouettes, axis, zoom=self.zoom)

    def run(self) -> Settled:
        """Return the shortest explanation found."""
        if self.start is None:
            best = self._best_start()
        else:
            self._zoomed_for(self.start)
            best = self.search.adopt("start", self._eased(RayStart("start", self.start, 1.0, self.survey.scanner)))
        return self._on_finer_bins(self._without_faint_curves(self._improved(best)))

    def problems(self, state: Explanation) -> Iterator[Problem]:
        """Yield the doubts that the search itself has raised."""
        if not _is_mixed(state):
            yield from self.consensus.problems(state.curves) if self.consensus else ()
        # The chains know one material only.
        elif self.survey.data.whole.widest_gap > np.pi / 2 and not all(isinstance(c, Conic) for c in state.curves):
            yield Problem(
                "ambiguous", "the views miss most directions, so outlines of several materials can mimic each other"
            )

    def _without_faint_curves(self, best: Settled) -> Settled:
        """Drop the faint inclusions from a fit whose residual is misfit, since they merely absorb some of it."""
        state = best.explanation
        kept = [curve for curve in state.curves if abs(curve.contrast) > _FAINT]
        if len(kept) == len(state.curves) or _data(state).redundancy == 1 or self.search.fixed_topology:
            return best
        return self.search.adopt("no faint curves", state.with_curves(kept))

    def with_axis_free(self, state: Explanation) -> Explanation:
        """Return the explanation under a prior that admits doubt of the axis, unless the caller gave it."""
        scanner = _scanner(state).with_axis_free(self.survey.axis_deviation)
        return state.with_priors(replace(state.parameters, calibration=scanner), state.noise)

    def _eased(self, start: RayStart) -> Explanation:
        """Return a start after a few steps with blur and scatter held, so that these do not absorb its errors."""
        held = start.scanner.holding(BLUR, OPACITY, SCATTER, DRIFT)
        state = begin(self._band, start.curves, Material(start.attenuation), held)
        if not state.curves:
            return state
        state = minimize(state, tolerance=_EASING_TOLERANCE, max_steps=_EASING_STEPS).point
        parameters = replace(state.parameters, calibration=_scanner(state).under_prior_of(start.scanner))
        return Explanation(state.data, parameters, state.rendering.white_noise())

    def _best_start(self) -> Settled:
        """Return the best of the starts, each of which is drawn only while the last leaves something unexplained."""
        _, scanner, silhouettes, _ = self.survey
        if silhouettes.is_faint:
            return self._from(RayStart("nothing", (), 1.0, scanner))
        self.search.budget += 1
        if self.survey.data.whole.widest_gap < WIDE_GAP:
            return self._from_images(None)
        first = None
        if (conic := silhouettes.conic(scanner.axis)) is not None:
            body = Conic.like(Curve.of(conic), bool(conic[1, 0] == conic[2, 1]))
            # Most bodies have no inserts, so spare threads run the chains meanwhile.
            threads, glance = self.survey.data.threads, cache(partial(self._glance_within, body))
            band = replace(self._band, threads=max(threads // 2, 1))
            inserts = while_preparing(partial(inserts_within, body, band, silhouettes, scanner), glance, threads)
            if inserts is None:
                first = self._from_chains_within(glance())
            else:
                first = self._improved(self._from(inserts, _INSERT_ROUNDS))
            if _is_holed_body(first.explanation):
                return first
        best = self._from_images(first)
        is_judged = best is first and self.consensus is not None
        return best if is_judged or not best.explanation.curves else self._from_chains_under_hull(best)

    def _glance_within(self, body: Curve) -> Consensus:
        data = self.survey.data
        return consensus_within(calibrated_on(body, data, self.survey.scanner), data, GLANCE, self.search.advance)

    def _from_chains_within(self, glance: Consensus) -> Settled:
        """Fit the holes that a short run of the chains has found in a round body, or make a long run if they differ."""
        data, advance, self.consensus = self.survey.data, self.search.advance, glance
        best = self._from(self.consensus.start, _GLANCE_ROUNDS)
        if not self.consensus.is_ambiguous or not best.explanation.curves:
            return best
        self.consensus = consensus_within(_as_start(best.explanation), data, STUDY, advance)
        second = self._from(self.consensus.start)
        if self.consensus.is_lost:  # the mean of many images is nearer to the truth than the one that fits best
            return second
        return self.search.improve(second, [partial(_only, Proposal("first chains", lambda: best.explanation))])

    def _from_chains_under_hull(self, best: Settled) -> Settled:
        fitted = _as_start(best.explanation)
        hull = self.survey.silhouettes.support(fitted.scanner.axis, self._band.views.pitch)
        self.consensus = consensus_under(hull, fitted, self.survey.data, GLANCE, self.search.advance)
        if self.consensus.is_ambiguous and not _is_mixed(best.explanation):
            self.consensus = consensus_under(hull, fitted, self.survey.data, STUDY, self.search.advance)
        return self.search.improve(best, [partial(_only, self._proposal(self.consensus.start))])

    def _from(self, start: RayStart, rounds: int = START_ROUNDS) -> Settled:
        return self.search.adopt(start.kind, self._eased(start), rounds)

    def _proposal(self, start: RayStart, suffix: str = "") -> Proposal:
        return Proposal(start.kind + suffix, partial(self._eased, start), rounds=_RIVAL_ROUNDS)

    def _from_images(self, best: Settled | None) -> Settled:
        """Draw images under an ideal scanner, and then under the one that has been fitted."""
        sketcher = self._sketcher(self.survey.scanner.axis)
        starts = sketcher.first_starts(self.survey.scanner)
        if best is None:
            first = next(starts)
            if self._zoomed_for(first.curves):
                return self._from_images(None)
            best = self._from(first)
        best = self._best_of(best, starts, "")
        for again in (" again", " once more"):
            if not _leaves_misfit(best.explanation):
                break
            scanner, before = _scanner(best.explanation), best
            if abs(scanner.axis - sketcher.axis) > _SAME_AXIS * self._band.views.binning:
                sketcher = self._sketcher(scanner.axis)
            best = self._best_of(best, sketcher.later_starts(scanner, _is_mixed(best.explanation)), again)
            if best.nats > before.nats - _WORTH_ANOTHER_IMAGE:
                break
        return best

    def _best_of(self, best: Settled, starts: Iterator[RayStart], suffix: str) -> Settled:
        while _leaves_misfit(best.explanation) and self.search.budget > 0 and (start := next(starts, None)):
            best = self.search.improve(best, [partial(_only, self._proposal(start, suffix))])
        return best

    def _improved(self, best: Settled) -> Settled:
        """Make the moves that shorten the description, counting readings that share their misfit as fewer."""
        is_lost = self._is_lost(best.explanation)
        for passes_done in range(1 if is_lost else _MOST_PASSES):
            data = _data(best.explanation)
            redundancy = float(np.clip(redundancy_of(best.explanation), 1, max(data.count / _LEAST_COUNT, 1)))
            if not _SAME_REDUNDANCY[0] < redundancy / data.redundancy < _SAME_REDUNDANCY[1]:
                best = self.search.adopt("redundancy", best.explanation.on(replace(data, redundancy=redundancy)))
            elif not best.converged:
                best = self.search.adopt("settle", best.explanation)
            elif passes_done:
                break
            self.search.budget = _LOST_BUDGET if is_lost else 1.0
            before, best = best, self.search.improve(best, [self._proposals])
            if best is before:
                break
        return best

    def _is_lost(self, state: Explanation) -> bool:
        return self.consensus is not None and self.consensus.is_lost and not _is_mixed(state)

    def _proposals(self, state: Explanation) -> Iterator[Proposal]:
        if not state.curves:
            yield from () if self.search.fixed_topology else moves(state)
            return
        margin = _misfit_margin(state)
        if _scanner(state).deviations[AXIS] < self.survey.axis_deviation:
            yield Proposal("axis", partial(self.with_axis_free, state), None, LEAST_GAIN + margin)
        yield from conics(state)
        yield from bendings(state, margin)
        if not self.search.fixed_topology:
            # Where the outlines are in doubt, another material would merely absorb their errors.
            barred = ("free", "inclusion", "dim") if self._is_lost(state) else ()
            for proposal in moves(state):
                if proposal.kind not in barred:
                    yield proposal._replace(
                        margin=proposal.margin + margin * (proposal.kind in ("free", "inclusion", "birth"))
                    )

    def _on_finer_bins(self, best: Settled) -> Settled:
        """Fit the finest bins that the work allows."""
        state, whole = best.explanation, self.survey.data.whole
        band = _data(state)
        for cells, smear in [(1, 0.0), *product(range(1, band.views.binning + 1), _FINAL_SMEARS)]:
            finer = replace(band, views=whole.binned(cells, smear))
            if finer.count < _FINAL_READINGS and finer.work(state.parameters) < _FINAL_WORK / band.redundancy:
                break
        if finer.count > _WORTH_FINER_BINS * band.count and not self._is_lost(state):
            if band.redundancy > 1:
                finer = replace(finer, redundancy=band.redundancy * (finer.count / band.count) ** 0.5)
            best = self.search.adopt("finer bins", state.on(finer), _FINAL_ROUNDS)
            if band.redundancy == 1 and finer.views.binning < band.views.binning and not self.search.fixed_topology:
                self.search.budget = 1.0
                best = self.search.improve(best, [_specks])
        return best if best.converged else self.search.adopt("settle", best.explanation)
