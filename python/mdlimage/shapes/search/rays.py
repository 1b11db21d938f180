"""The search for the shortest explanation of a sinogram: starts, changes of topology, and ever finer bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.rays.calibration import AXIS, BLUR, DRIFT, OPACITY, SCATTER, Material, Scanner
from mdlimage.shapes.forward.rays.model import RayModel
from mdlimage.shapes.forward.rays.noise import RayNoise
from mdlimage.shapes.forward.rays.rendering import RayRendering
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.least_squares import minimize
from mdlimage.shapes.posterior.settling import Settled, begin
from mdlimage.shapes.search.conics import bendings, conics
from mdlimage.shapes.search.moves import moves
from mdlimage.shapes.search.queue import LEAST_GAIN, Proposal, Search
from mdlimage.shapes.starts.rays import Sketcher, Start
from mdlimage.shapes.starts.survey import Survey

_SEARCH_CELLS = 128  # across the object, in the bins that the search uses
_SEARCH_READINGS = 9000
_FINAL_WORK = 2e9  # `Explanation.work` on the finest bins
_FINAL_READINGS = 250_000
_LEAST_COUNT = 1000  # independent readings that the search counts on, however correlated the residual is
_MISFIT_SHARE = 0.05  # nats for each independent reading that misfit alone may seem to give a change


def _data(state: Explanation) -> RayModel:
    return cast(RayModel, state.data)


def _scanner(state: Explanation) -> Scanner:
    return cast(Scanner, state.calibration)


def redundancy_of(state: Explanation) -> float:
    return cast(RayRendering, state.rendering).redundancy(cast(RayNoise, state.noise))


def _misfit_margin(state: Explanation) -> float:
    """Return the nats by which a freer model must win where the residual is misfit, which any freedom absorbs."""
    redundancy = redundancy_of(state)
    return _MISFIT_SHARE * state.data.count / _data(state).redundancy * (1 - 1 / redundancy)


def _while_misfit(proposals: Iterator[Proposal], state: Explanation) -> Iterator[Proposal]:
    if redundancy_of(state) > 1:
        for proposal in proposals:  # noqa: UP028 - `yield from` would close them
            yield proposal


@dataclass(frozen=True)
class RaySearch:
    """What stays fixed during one fit. `start` holds the caller's curves, if any."""

    survey: Survey
    start: Sequence[Curve] | None
    search: Search

    @cached_property
    def _band(self) -> RayModel:
        hull = self.survey.silhouettes.hull(self.survey.scanner.axis)
        band = self.survey.data.below(0.5 * _SEARCH_CELLS / (hull.length / np.pi or 1))
        return replace(band, views=band.views.thinned(max(_SEARCH_READINGS // band.views.cells, 24)))

    def run(self) -> Settled:
        """Return the shortest explanation found."""
        if self.start is None:
            best = self._best_start()
        else:
            best = self.search.adopt("start", self._eased(Start("start", self.start, 1.0, self.survey.scanner)))
        best = self._improved(best)
        return self._on_finer_bins(best)

    def with_axis_free(self, state: Explanation) -> Explanation:
        """Return the explanation under a prior that admits doubt of the axis, unless the caller gave it."""
        scanner = _scanner(state).with_axis_free(self.survey.axis_deviation)
        return state.with_priors(replace(state.parameters, calibration=scanner), state.noise)

    def _eased(self, start: Start, band: RayModel | None = None) -> Explanation:
        """Return a start after a few steps in which its errors cannot pass for blur or scatter."""
        held = start.scanner.holding(BLUR, OPACITY, SCATTER, DRIFT)
        state = begin(band or self._band, start.curves, Material(start.attenuation), held)
        if not state.curves:
            return state
        state = minimize(state, tolerance=1.0, max_steps=3).point
        parameters = replace(state.parameters, calibration=_scanner(state).under_prior_of(start.scanner))
        return Explanation(state.data, parameters, state.rendering.white_noise())

    def _proposed(self, starts: Iterator[Start], band: RayModel) -> Iterator[Proposal]:
        for start in starts:
            yield Proposal(start.kind, partial(self._eased, start, band), rounds=10)

    def _best_start(self) -> Settled:
        if self.survey.silhouettes.is_faint:
            return self.search.adopt("nothing", self._eased(Start("nothing", (), 1.0, self.survey.scanner)))
        self.search.budget += 1
        sketcher = Sketcher(self._band, self.survey.silhouettes, self.survey.scanner.axis)
        starts = sketcher.first_starts(self.survey.scanner)
        first = next(starts)
        best = self.search.adopt(first.kind, self._eased(first))
        for round in range(3):
            if round and redundancy_of(best.explanation) == 1:
                break
            if round:
                state, before = best.explanation, best
                if abs(_scanner(state).axis - sketcher.axis) > 0.25 * self._band.views.binning:
                    sketcher = Sketcher(self._band, self.survey.silhouettes, _scanner(state).axis)
                starts = (
                    s._replace(kind=f"{s.kind} {round}")
                    for s in sketcher.later_starts(_scanner(state), cast(Material, state.interior).attenuation)
                )
            best = self.search.improve(best, [partial(_while_misfit, self._proposed(starts, self._band))])
            if round and best.nats > before.nats - 50:
                break
        return best

    def _improved(self, best: Settled) -> Settled:
        """Make the moves that shorten the description, counting the readings for what they are worth."""
        for _ in range(3):
            data = _data(best.explanation)
            redundancy = float(np.clip(redundancy_of(best.explanation), 1, max(data.count / _LEAST_COUNT, 1)))
            if not 0.7 < redundancy / data.redundancy < 1.4:
                best = self.search.adopt("redundancy", best.explanation.on(replace(data, redundancy=redundancy)))
            elif _:
                break
            self.search.budget = 1.0
            before, best = best, self.search.improve(best, [self._proposals])
            if best is before:
                break
        return best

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
            for proposal in moves(state):
                if proposal.kind != "round":
                    yield proposal._replace(
                        margin=proposal.margin + margin * (proposal.kind in ("free", "inclusion", "birth"))
                    )

    def _on_finer_bins(self, best: Settled) -> Settled:
        """Fit the finest bins that the work allows."""
        state, whole = best.explanation, self.survey.data.whole
        band = _data(state)
        for cells, smear in (
            (c, s) for c in range(1, band.views.binning + 1) for s in ((0, 0.5, 1.5) if c == 1 else (0.5, 1.5))
        ):
            finer = replace(band, views=whole.binned(cells, smear))
            if finer.count < _FINAL_READINGS and finer.work(state.parameters) < _FINAL_WORK:
                break
        if finer.count > 1.2 * band.count:
            if band.redundancy > 1:
                finer = replace(finer, redundancy=band.redundancy * (finer.count / band.count) ** 0.5)
            best = self.search.adopt("finer bins", state.on(finer), 4)
        return best if best.converged else self.search.adopt("settle", best.explanation)
