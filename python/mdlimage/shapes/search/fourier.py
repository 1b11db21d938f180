"""The search for the shortest explanation of Fourier samples: what is proposed, and on how many of the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.blas import both
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.rings import extent_of
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.magnitude import magnitude_samples, shows_phase
from mdlimage.shapes.forward.fourier.misfit import LAYOUT_CYCLES
from mdlimage.shapes.forward.fourier.model import MAX_CURVES, FourierModel
from mdlimage.shapes.forward.fourier.samples import NOISE_FLOOR
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import Settled, begin
from mdlimage.shapes.search.error_bars import CoarseFit, coarse_fit
from mdlimage.shapes.search.fourier_proposals import FinerStarts, Interiors, responses
from mdlimage.shapes.search.moves import contrasts, moves
from mdlimage.shapes.search.queue import MOVE_ROUNDS, START_ROUNDS, Proposal, Proposer, Search
from mdlimage.shapes.search.symptoms import band_of, is_incomplete, noise_of, rendering_of, unexplained
from mdlimage.shapes.starts.fourier import first_sketch
from mdlimage.shapes.starts.sketch import curves_from

BUDGET = 2.5  # see `Search.budget`
# The search proper uses between these numbers of the lowest frequencies.
_FEW_SAMPLES, _MANY_SAMPLES = 384, 2048
# Without noise a search would chase rounding and the corners of pixels, so it assumes at least this share of the power.
SEARCH_NOISE = 0.005**2
_NEAR_ORIGIN = 0.75  # a sample within this many cycles across the view of k = 0 shows the phase of the gain
_MOST_RESTARTS = 2  # how often the search begins again without the spikes that a residual has shown
_FIRST_ROUNDS = 5  # enough to show whether a constant interior is worth settling
_FEW_CURVES = 8
_TURNS = (90, 180, 270)  # the other phases of the gain that are tried, in degrees
_THINNED_SHARE = 0.8  # thinning is not worth while if it keeps a larger share of the samples
_FREQUENCY_GROWTH = 3  # the factor from one choice of the samples to the next
_NEARLY_ALL = 2 / 3  # a choice that holds this share of the samples takes the rest too
_VERY_MANY_SAMPLES, _ROUNDS_ON_VERY_MANY = 4 * _MANY_SAMPLES, 4


class Outcome(NamedTuple):
    """The explanation that a search ends with, and the description length of all the caller's samples under it."""

    settled: Settled
    nats: float
    of_magnitude: bool = False  # whether it explains the magnitude image in place of the samples
    coarse: CoarseFit | None = None

    @classmethod
    def of(cls, best: Settled, data: FourierModel) -> Outcome:
        """Return the outcome of an explanation that may have left out some of these samples."""
        some = best.explanation
        if some.data.count == data.count:
            return cls(best, best.nats + data.unit_nats)
        every = some.on(replace(data, least_noise=band_of(some).least_noise))
        return cls(best, best.nats + every.misfit + every.noise.nats - some.misfit - some.noise.nats + data.unit_nats)


@dataclass(frozen=True)
class FourierSearch:
    """What stays fixed during one fit. `start` holds the caller's curves, if any."""

    data: FourierModel
    start: Sequence[Curve] | None
    search: Search

    def run(self, restarts: int = _MOST_RESTARTS) -> Outcome:
        """Return the shortest explanation found."""
        data = replace(self.data, least_noise=SEARCH_NOISE)
        best, rings = self._first_fit(data)
        cleaned = partial(self._without_spikes, restarts=restarts)
        if fewer := cleaned(best):
            return self._again(fewer, restarts)
        used, best = self._thinned(data, best)
        interiors = Interiors(used, self.start, best.explanation.curves)
        best = self.search.improve(best, [interiors.with_phase])
        if best.explanation.interior.is_flat and not best.converged:
            best = self.search.adopt("settle", best.explanation)
        best = self.search.improve(best, [interiors.at_once])
        if self.search.allows("magnitude") and self._phase_is_too_rough(best):
            other = replace(self, data=magnitude_samples(self.data), search=self.search.restarted("magnitude"))
            return other.run()._replace(of_magnitude=True)
        starts = [FinerStarts(used, rings, self.search)] if self.start is None else []
        proposers: list[Proposer] = [interiors.at_once, responses, *starts, self._moves, interiors.at_last]
        best = self.search.improve(best, proposers, until=cleaned)
        if fewer := cleaned(best):
            return self._again(fewer, restarts)
        best, coarse = self._finished(used, best)
        if fewer := cleaned(best):
            return self._again(fewer, restarts)
        best = self.search.improve(best, [self._exact])
        return Outcome.of(best, data)._replace(coarse=coarse)

    def _finished(self, data: FourierModel, best: Settled) -> tuple[Settled, CoarseFit | None]:
        """Take in all samples. Under a smooth interior no curve comes or goes, so the coarse fit can run beside it."""
        finish, state = partial(on_all_samples, self.search, data, best, [self._moves]), best.explanation
        if state.interior.is_flat or not state.curves:
            return finish(), None
        return both(finish, partial(coarse_fit, state, replace(data, threads=1)), data.threads)

    def is_plain(self) -> bool:
        """Return whether a few first outlines already leave nothing but noise."""
        data = replace(self.data, least_noise=SEARCH_NOISE)
        if self.start is None and len(first_sketch(data)) > _FEW_CURVES:
            return False
        return not is_incomplete(self._first_fit(data)[0].explanation)

    @property
    def _moves(self) -> Proposer:
        return contrasts if self.search.fixed_topology else moves

    def _first_fit(self, data: FourierModel) -> tuple[Settled, list[Floats]]:
        """Fit the lowest frequencies: enough to tell the curves apart, and few enough to try many."""
        rings = first_sketch(data) if self.start is None else [curve.vertices for curve in self.start]
        band, curves = _layout_band(data, rings), curves_from(rings, MAX_CURVES) if self.start is None else self.start
        kind = "sketch" if self.start is None else "start"
        rounds = _FIRST_ROUNDS if data.contrasts_can_differ else START_ROUNDS
        best = self.search.adopt(kind, begin(band, curves, FlatInterior.of(band)), rounds)
        best = self.search.improve(best, [partial(self._other_sketches, data)])
        return best, [curve.vertices for curve in best.explanation.curves]

    def _other_sketches(self, data: FourierModel, state: Explanation) -> Iterator[Proposal]:
        def turned(turn: complex) -> Explanation:
            band = band_of(state)
            return begin(band, curves_from(first_sketch(data, turn), MAX_CURVES), FlatInterior.of(band))

        if self.start is None and not data.intensity_known and data.radii[0] > _NEAR_ORIGIN:
            for degrees in _TURNS:
                yield Proposal(
                    f"turn {degrees}", partial(turned, np.exp(1j * np.radians(degrees))), rounds=START_ROUNDS
                )
        if not self.search.fixed_topology and state.curves:
            yield Proposal("nothing", partial(state.with_curves, []), margin=0.0)

    def _without_spikes(self, best: Settled, restarts: int) -> FourierModel | None:
        """Return the samples without the lone ones that the fit cannot explain, if there are any."""
        band, found = band_of(best.explanation), rendering_of(best.explanation).spikes(noise_of(best.explanation))
        if not (restarts and found.any() and self.search.allows("spikes")):
            return None
        spiked = np.isin(self.data.uv @ [1, 1j], band.uv[found] @ [1, 1j])
        return self.data.chosen(~spiked)

    def _again(self, data: FourierModel, restarts: int) -> Outcome:
        return replace(self, data=data, search=self.search.restarted("spikes")).run(restarts - 1)

    def _thinned(self, data: FourierModel, best: Settled) -> tuple[FourierModel, Settled]:
        """Leave out neighbouring samples if there is misfit, which they share and would count many times over."""
        state = best.explanation
        if state.noise.is_coloured and self.search.allows("thinning"):
            band, thinned = band_of(state), data.thinned()
            if len(thinned.below(band.highest)) < _THINNED_SHARE * len(band) and len(thinned) >= _FEW_SAMPLES / 2:
                fewer = _layout_band(thinned, [curve.vertices for curve in state.curves])
                return thinned, self.search.adopt(
                    "thinning", begin(fewer, state.curves, FlatInterior.of(fewer)), _FIRST_ROUNDS
                )
        return data, best

    def _phase_is_too_rough(self, best: Settled) -> bool:
        state = best.explanation
        if not (self.data.contrasts_can_differ and noise_of(state).shows_misfit and shows_phase(self.data)):
            return False
        return unexplained(state.on(self.data.below(2 * LAYOUT_CYCLES))).is_too_much

    def _exact(self, state: Explanation) -> Iterator[Proposal]:
        """Propose noise as weak as it seems, where the search assumed more."""
        if noise_of(state).levels[0] <= SEARCH_NOISE and state.data.count <= 2 * _VERY_MANY_SAMPLES:
            exact = replace(band_of(state), least_noise=NOISE_FLOOR)
            yield Proposal("weaker noise", partial(state.on, exact), accepts=_is_plain)


def on_all_samples(search: Search, data: FourierModel, best: Settled, proposers: Sequence[Proposer]) -> Settled:
    """Raise the highest frequency until all samples are in, then look for what only they can show."""
    rounds = START_ROUNDS
    while len(band := band_of(best.explanation)) < len(data):
        wider = data.below(_FREQUENCY_GROWTH * band.highest).lowest(_FREQUENCY_GROWTH**2 * len(band))
        count = max(len(wider), 2 * len(band))
        band = data.lowest(count) if count < _NEARLY_ALL * len(data) else data
        rounds = MOVE_ROUNDS if len(band) < _VERY_MANY_SAMPLES else _ROUNDS_ON_VERY_MANY
        best = search.adopt("more samples", best.explanation.on(band), rounds)
        if band is data and best.explanation.interior.is_flat and not best.explanation.noise.is_coloured:
            best = search.improve(best, proposers)
    return best if best.converged else search.adopt("settle", best.explanation, rounds)


def _is_plain(settled: Settled) -> bool:
    return settled.converged and not settled.explanation.noise.is_coloured


def _layout_band(data: FourierModel, rings: Sequence[Floats]) -> FourierModel:
    if _NEARLY_ALL * len(data) <= _FEW_SAMPLES:
        return data
    return data.lowest(int(np.clip(len(data.below(LAYOUT_CYCLES / extent_of(rings))), _FEW_SAMPLES, _MANY_SAMPLES)))
