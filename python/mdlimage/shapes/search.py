"""The search for the shortest explanation: starts, changes of topology, and ever more of the samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdlimage.shapes.arrays import Floats
from mdlimage.shapes.curves import Curve
from mdlimage.shapes.explanation import Explanation
from mdlimage.shapes.geometry import ring_area
from mdlimage.shapes.imaging import Imager, Window
from mdlimage.shapes.interiors import FlatInterior
from mdlimage.shapes.measurements import Measurements
from mdlimage.shapes.moves import Move, births, proposals
from mdlimage.shapes.settling import MAX_CURVES, Settled, begin, settle
from mdlimage.shapes.smooth_interior import SmoothInterior
from mdlimage.shapes.starts import first_sketch, noise_bound, sketch

TUNE = dict(verbose=0, sk=[(150, 0.05, 0.3), (150, 0.02, 1.0)], band=32)
_FEW_SAMPLES = 512
_SEARCH_SAMPLES = 2048


def log(*a):
    import time

    if TUNE["verbose"]:
        print(f"{time.process_time():.2f}", *a, flush=True)


def curves_from(rings: Sequence[Floats]) -> list[Curve]:
    """Return a curve for each of the largest rings; those that run clockwise are holes."""
    largest = sorted(rings, key=lambda ring: -abs(ring_area(ring)))[:MAX_CURVES]
    return [Curve.from_ring(ring, np.sign(ring_area(ring)), order=0 if len(rings) < 3 else 8) for ring in largest]


@dataclass(frozen=True)
class Search:
    """What stays fixed during one fit."""

    data: Measurements
    fixed_topology: bool
    advance: Callable[[], object]

    def run(self, start: Sequence[Floats] | None) -> Settled:
        """Return the shortest explanation found, from these rings or from images of the samples."""
        rings = first_sketch(self.data).rings if start is None else start
        extent = float(np.ptp(np.concatenate(rings), axis=0).max()) if rings else 1.0
        band = self.data
        if len(band) > _FEW_SAMPLES:
            band = band.lowest(max(len(band.below(TUNE["band"] / extent).lowest(_SEARCH_SAMPLES)), _FEW_SAMPLES))
        best = self._from_rings(band, rings)
        log("first", best.nats, len(best.explanation.curves), self._unexplained(best.explanation))
        if start is None and self._unexplained(best.explanation):
            best = self._with_finer_starts(best, rings)
        best = self._with_moves(best, 60)
        while len(band) < len(self.data):
            band = self.data.lowest(max(len(self.data.below(2 * band.highest).lowest(8 * len(band))), 2 * len(band)))
            state = best.explanation
            best = self._settle(Explanation(state.curves, state.interior, state.noise.on(band)), 8)
            log("band", len(band), best.nats)
        return best if best.converged else self._settle(best.explanation, 20)

    def _settle(self, state: Explanation, rounds: int, to_beat: float = np.inf) -> Settled:
        return settle(state, rounds, fixed_topology=self.fixed_topology, to_beat=to_beat, advance=self.advance)

    def _from_rings(self, band: Measurements, rings: Sequence[Floats], to_beat: float = np.inf) -> Settled:
        return self._settle(begin(band, curves_from(rings), FlatInterior.of(band)), 12, to_beat)

    def _unexplained(self, state: Explanation) -> bool:
        """Return whether the residual is more than white noise."""
        levels = state.noise.levels
        return len(levels) > 1 or levels[0] > 1.5 * noise_bound(self.data) ** 2 or next(births(state), None) is not None

    def _with_finer_starts(self, best: Settled, rings: Sequence[Floats]) -> Settled:
        band = best.explanation.data
        window = Window.around(np.concatenate(rings), 1, 0.04) if rings else Window(1)
        window = window._replace(size=int(np.clip(16 * np.ceil(window.side * self.data.highest / 4), 48, 128)))
        for steps, sharpen, smoothing in TUNE["sk"]:
            found = sketch(self.data, window, steps, sharpen, smoothing)
            trial = self._from_rings(band, found.rings, best.nats)
            log("sketch", len(found.rings), trial.nats, len(trial.explanation.curves))
            best = min(best, trial, key=lambda settled: settled.nats)
        return best

    def _with_moves(self, best: Settled, trials: int) -> Settled:
        failed: list[Move] = []
        while not self.fixed_topology and trials:
            near = 0.5 / best.explanation.data.highest
            for move in proposals(best.explanation):
                if any(old.kind == move.kind and np.hypot(*(old.place - move.place)) < near for old in failed):
                    continue
                trials -= 1
                trial = self._settle(best.explanation.with_curves(move.curves), 8, best.nats)
                log(move.kind, move.place.round(3), round(trial.nats - best.nats, 1), len(trial.explanation.curves))
                if trial.nats < best.nats - 1:
                    best = trial
                    break
                failed.append(move)
                if not trials:
                    break
            else:
                break
        return best
