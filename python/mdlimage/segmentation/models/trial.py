"""Fits the noise, the blur and the slopes under one kind of noise.

The sample is segmented, and the noise is measured in the *residual*, which is the sample less its fitted regions. The
two steps are repeated until the result settles. Surfaces, grain and the even scale are defined in coding.py.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.segmentation.models.coding import Coding, Planes, Properties
from mdlimage.segmentation.noise.blur import BLURS, best_blur, residual_cost
from mdlimage.segmentation.noise.grain import Grain, guess_grain, measure_grain
from mdlimage.segmentation.noise.sample import Sample
from mdlimage.segmentation.noise.statistics import CELL, differences
from mdlimage.segmentation.noise.texture import Texture, measure_texture

_LEAST_FIRST_BLUR, _FIRST_SLOPE = 0.8, 0.03  # where the search for surfaces starts
# The first blur is guessed from steps over this many pixels, and from this many of the strongest steps.
_WIDE_LAG, _STRONGEST_STEPS = 8, 16
_MOST_FIRST_BLUR = _WIDE_LAG / 3  # the steps cannot tell wider blurs apart
_SLOPES = 2.0 ** np.arange(-11, 1)
_SLOPE_COST = 1.0  # the nats for each region that slopes must save, since the regions were picked to suit them
_MOST_SLOPE_GAIN = 8.0  # the most nats that a region counts for, so that a few missed boundaries do not pass for slopes
_MOST_ROUNDS = 4
_EVIDENCE_PER_COST = 2.0  # a boundary that could be missed is taken to have this many times its cost as evidence
_SETTLED_FACTOR = 1.25  # the weight of a pixel and the blur have settled once they change by less than this factor
_SHARP = 0.9  # edges are sharp if this share of their height lies between two neighbouring pixels
_PLAINLY_BLURRED = 0.7  # if one strip of the sample has less than this share, sharp edges are not even tried
_STRIP_PIXELS, _FEWEST_STRIPS = 4096, 6  # the size of that strip, and how many such strips the sample must hold
_FEWEST_OUTLIERS = 3  # this many tiny regions show that the noise has outliers
_OUTLIER_SIZE = 2  # the most pixels that such a tiny region has
_SMALL_REGION = 400  # pixels
_FEWEST_SMALL_REGIONS = 4  # a sample with room for fewer cannot show that small regions are common
_TRIAL_SLOPE = _FIRST_SLOPE / 4  # allowed in the search while no slope has been found
_SLOPE_EXTRA_REGIONS = 3  # slopes must also pay for this many more regions, so that very few do not decide
_BLUR_REACH = 1.5  # in widths of the blur: how far an edge reaches into a region
_NEGLIGIBLE_BLUR = 0.1  # in pixels: added before two blurs are compared by their ratio
_STRONG_STEP = 10  # in standard deviations: higher edges count no more towards the sharpness
_SHARPNESS_ERRORS = 3  # edges count as sharp unless they are blurred by this many standard errors


class Trial:
    """A coding, and the sample's regions under it. Each improves the other in turn.

    The first guess of the noise errs on the low side. Too high a guess would hide the regions, whose contrast would
    then be measured as noise and confirm the guess.
    """

    def __init__(self, sample: Sample, coding: Coding, given: Properties) -> None:
        self._given, self._is_noiseless = given, sample.is_noiseless
        self.coding = replace(coding, has_gaps=sample.has_gaps)
        self._planes = self.coding.planes_of(sample)
        self._labels: Labels = np.ones(self._planes.shape[1:], np.int32)
        self._sizes: Floats = np.zeros(0)  # of the regions
        self._evened = self._on_even_scale()
        self._guess = (
            Grain.white(coding.least_variance) if sample.is_noiseless else guess_grain(self._evened, sample.repeats)
        )
        self.is_settled = False
        self._first: Coding | None = None  # as the first search for surfaces left it

    def insides(self) -> Labels:
        """The labels, with 0 where an edge's blur reaches."""
        from scipy import ndimage

        if self.coding.blur == 0:
            return self._labels
        side = 1 + 2 * round(_BLUR_REACH * self.coding.blur)
        highest = ndimage.maximum_filter(self._labels, side)
        lowest = ndimage.minimum_filter(np.where(self._labels > 0, self._labels, highest), side)
        return np.where(highest == lowest, self._labels, 0)

    def start(self, *, is_quick: bool = False) -> None:
        """Find first regions. Level and sharp ones are many times faster, so they are tried first."""
        given = self._given
        self._refit(self._guess, blur=0.0, slope=0.0, is_intricate=self._is_noiseless)
        if self._is_noiseless or is_quick:
            if not self._is_noiseless and given.correlation is None and self._guess.correlation.any():
                # Close pixels understate the correlation of skewed noise, so that is measured inside regions.
                self._labels = _draft(self._planes, self.coding)
                self._refit(measure_grain(self._residual(self.coding)[0], self._labels, self._guess))
            self.is_settled = True
            return
        if not (given.blur or given.slope or self._is_plainly_blurred()) and self._try_levels():
            self.is_settled = True
            return
        self._tame_outliers()
        self._refit(self._guess, blur=self._guess_blur(), slope=_FIRST_SLOPE, is_intricate=False)
        self._improve()

    def finish(self) -> Coding:
        """Go on until the coding has settled."""
        for _ in range(_MOST_ROUNDS - 1):
            if self.is_settled:
                break
            self._improve()
        if self.coding.has_surfaces and not self._do_surfaces_pay():
            self._refit(self.coding.grain, blur=0.0, slope=0.0)
        if not self.coding.has_surfaces and not self._is_noiseless:
            self._refit(self.coding.grain, is_intricate=self._has_small_regions())
        coding, strength = self.coding, self._given.texture
        # Texture would have shown as blur or slopes.
        if strength or (strength is None and (coding.blur or coding.slope) and not self._is_noiseless):
            texture = measure_texture(self._evened, self._labels, coding.grain, coding.blur, strength)
            self._refit(coding.grain, texture=texture)
        return self.coding

    def _is_plainly_blurred(self) -> bool:
        """Whether the busiest strip of a large sample shows so much blur that level regions need not be tried."""
        _, rows, columns = self._planes.shape
        height = max(_STRIP_PIXELS // columns, CELL)
        if self._given.blur is not None or rows < _FEWEST_STRIPS * height:
            return False
        steps = np.fmax(np.abs(np.diff(self._evened[:, :, ::4])), 0)
        top = int(np.convolve(self.coding.per_deviation @ steps.sum(axis=2), np.ones(height), "valid").argmax())
        strip = np.s_[:, top : top + height]
        return self._sharpness(self._evened[strip], _draft(self._planes[strip], self.coding)) < _PLAINLY_BLURRED

    def _try_levels(self) -> bool:
        """Whether level regions with sharp edges leave nothing that blur or slopes could explain."""
        for _ in range(_MOST_ROUNDS):
            before = self.coding
            self._labels = _draft(self._planes, before)
            if self._given.blur is None and self._sharpness(self._evened, self._labels) < _SHARP:
                return False
            residual, statistics = self._residual(before)
            self._sizes = statistics[:, 0]
            if not before.has_outliers and np.count_nonzero(self._sizes <= _OUTLIER_SIZE) >= _FEWEST_OUTLIERS:
                self._tame_outliers()
                self._refit(before.grain, has_outliers=True)
                continue
            self._refit(measure_grain(residual, self._labels, self._guess), is_intricate=self._has_small_regions())
            if self._given.slope is None and self._best_slope(statistics) > 0:
                return False
            change = self._weight_over(before)
            if change < 1 / _SETTLED_FACTOR**2:
                return False  # what is left is not the noise that close pixels showed
            if change < _SETTLED_FACTOR:
                break
        return True

    def _improve(self) -> None:
        before = self.coding
        # The search always allows some slope. Otherwise it would cut a slope into terraces, which would hide it.
        trying = replace(before, slope=before.slope or (_TRIAL_SLOPE if self._given.slope is None else 0))
        self._labels = _draft(self._planes, trying)
        blur, residual, statistics = self._best_blur(trying)
        self._sizes = statistics[:, 0]
        self._refit(measure_grain(residual, self._labels, self._guess), blur=blur)
        self._first = self._first or self.coding
        # A higher estimate of the noise hides regions, which then pass for more noise. So the estimate may grow much
        # only if the noise was strongly correlated from the start.
        if self._weight_over(self._first) < 1 - np.square(self._first.grain.correlation).mean():
            self._refit(before.grain)
        self._refit(self.coding.grain, slope=self._best_slope(statistics))
        changes = self._weight_over(before), (self.coding.blur + _NEGLIGIBLE_BLUR) / (before.blur + _NEGLIGIBLE_BLUR)
        self.is_settled = all(1 / _SETTLED_FACTOR < change < _SETTLED_FACTOR for change in changes)

    def _do_surfaces_pay(self) -> bool:
        """Whether blur and slopes save more nats than are lost by taking the noise on the even scale as Gaussian."""
        coding = self.coding
        if coding.has_gaps or coding.lost_on_even_scale <= 0:
            return True
        with_them, without = (
            kernels.region_costs(self._residual(trial)[1], trial.kernel_model(), trial.surface()).sum()
            for trial in (coding, replace(coding, blur=0.0, slope=0.0))
        )
        edges = kernels.boundaries(self._labels, int(self._labels.max()), coding.boundary_costs(1), 1)
        return bool(without - with_them > _EVIDENCE_PER_COST * coding.lost_on_even_scale * edges["cost"].sum())

    def _refit(self, grain: Grain, **changes: float | bool | Texture) -> None:
        self.coding = self.coding.refitted(self._given, grain, **changes)

    def _tame_outliers(self) -> None:
        self._planes[:, self.coding.tame_outliers(self._planes, 1)] = np.nan
        self._evened = self._on_even_scale()

    def _on_even_scale(self) -> Planes:
        evened = self._planes.copy()
        kernels.even(evened, self.coding.kernel_model())
        return evened

    def _residual(self, coding: Coding) -> tuple[Planes, Floats]:
        return kernels.residual(self._planes, coding.kernel_model(), coding.surface(), self._labels)[:2]

    def _weight_over(self, before: Coding) -> float:
        """By what factor the evidence in a pixel has grown."""
        now, then = (coding.share / coding.grain.variance for coding in (self.coding, before))
        return float(np.exp(np.log(now / then).mean()))

    def _has_small_regions(self) -> bool:
        sizes = self._sizes
        return bool(2 * sizes[sizes < _SMALL_REGION].sum() > sizes.sum() > _FEWEST_SMALL_REGIONS * _SMALL_REGION)

    def _sharpness(self, evened: Planes, regions: Labels) -> float:
        """The step between the two pixels at a boundary, over that between the pixels two further out."""
        near = far = doubt = 0.0
        values = evened / np.sqrt(self.coding.grain.variance.astype(np.float32))[:, None, None]
        flat, labels, columns = values.reshape(len(values), -1), regions.ravel(), values.shape[2]
        for lag, repeats in zip((columns, 1), self._guess.repeats.min(axis=0).round().astype(int).tolist()):
            span = lag * repeats  # from one pixel to the next of the image as it was before any enlargement
            first = np.flatnonzero(labels[lag:] != labels[:-lag]) - (repeats - 1) // 2 * lag
            first = first[(first >= 2 * span) & (first < len(labels) - 3 * span)]
            if lag == 1:
                first = first[(first % columns >= 2 * span) & (first % columns < columns - 3 * span)]
            inner, middle, outer = (flat[:, first + (1 + out) * span] - flat[:, first - out * span] for out in range(3))
            # The middle step shares no noise with the others. Its size is capped, so that a few edges cannot decide.
            weight = middle / (np.square(middle) + _STRONG_STEP**2)
            is_known = np.isfinite(inner + outer + middle)
            near += float((weight * inner)[is_known].sum())
            far += float((weight * outer)[is_known].sum())
            doubt += float(np.square(weight * (outer - inner))[is_known].sum())
        return (near + _SHARPNESS_ERRORS * np.sqrt(doubt)) / far if far > 0 else 1.0

    def _guess_blur(self) -> float:
        """Guess the blur from how much higher the strongest edges are over several pixels than over one.

        Too low a guess would leave thin false regions along the edges.
        """
        from scipy.special import erf

        scaled = self._evened / np.sqrt(self.coding.grain.variance.astype(np.float32))[:, None, None]
        steps = (np.hstack(differences(scaled, lag, every=2)) for lag in (1, _WIDE_LAG))
        near, far = (np.sort(np.nansum(np.square(step), axis=0))[-_STRONGEST_STEPS:].mean() for step in steps)
        blurs = BLURS[(BLURS >= _LEAST_FIRST_BLUR) & (BLURS <= _MOST_FIRST_BLUR)]
        growth = erf(_WIDE_LAG / np.sqrt(8) / blurs) / erf(1 / np.sqrt(8) / blurs)
        return float(blurs[np.abs(growth - np.sqrt(far / max(near, 1e-30))).argmin()])

    def _best_slope(self, statistics: Floats) -> float:
        model, slopes = self.coding.kernel_model(), [0, *_SLOPES.tolist()]
        bands, blur, width, _, floor, has_gaps = self.coding.surface()
        costs = np.array(
            [kernels.region_costs(statistics, model, (bands, blur, width, slope, floor, has_gaps)) for slope in slopes]
        )
        gains = costs[0] - costs
        needed = _SLOPE_COST * (len(statistics) + _SLOPE_EXTRA_REGIONS)
        if np.minimum(gains, _MOST_SLOPE_GAIN).sum(axis=1).max() <= needed:
            return 0.0
        return float(slopes[gains.sum(axis=1).argmax()])

    def _best_blur(self, coding: Coding) -> tuple[float, Planes, Floats]:
        """The blur that suits the regions best, with the residual and the statistics that it leaves."""

        @cache
        def under(blur: float) -> tuple[Planes, Floats]:
            return self._residual(replace(coding, blur=blur))

        def cost(blur: float) -> float:
            return residual_cost(under(blur)[0], self._labels, coding.grain) * float(np.sqrt(coding.share.mean()))

        blur = best_blur(cost, coding.blur) if self._given.blur is None else coding.blur
        return blur, *under(blur)


def _draft(planes: Planes, coding: Coding) -> Labels:
    return kernels.draft(planes, *coding.kernel_arguments(), coding.is_intricate, coding.boundary_costs(1))
