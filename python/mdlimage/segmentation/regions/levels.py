"""An image or a volume, explained as one level for each label, then a blur, then noise.

A *contrast* is the step between two levels, in standard deviations of the noise in an independent pixel. *Pooling*
smooths the values until a low contrast stands clear of the noise. The *residual* is the image less its blurred levels.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.segmentation.boundary_code import Widths
from mdlimage.segmentation.models.coding import Coding, Planes
from mdlimage.segmentation.regions.surface_sums import SurfaceSums

# A pixel's neighbours vote for its label. bench/class_accuracy.py scores a change to these.
_VOTING_WIDTH = 1.5  # in pixels: how far the neighbours reach
_COHESION = 4.0  # the nats by which a label is favoured if all the neighbours have it
_ROUNDNESS = 1.6  # above 1, the farthest neighbours vote against their label, so that a ball does not shrink
_STEPS, _STEPS_UNDER_BLUR = 4, 8
_MIXED_PER_FACE = 0.15  # the voxels that pooling mixes across one face, for each voxel of its width
_POOLED_CONTRAST = 6.5  # pooling aims at this contrast, in standard deviations of the smoothed noise
_WIDTH_PER_SIDE = 0.36  # a Gaussian of this width averages as many voxels as a cube of side 1
_NARROWEST_POOLING, _WIDEST_POOLING = 0.7, 4.0
# Each pair has a width in voxels by which the residual is smoothed, and the number of standard deviations of the
# smoothed noise beyond which a part then stands out.
_DETECTORS = ((2.0, 3.0), (0.8, 4.5))


class Totals(NamedTuple):
    """For each region or class and each band, how many values it has and their sum."""

    counts: Floats
    sums: Floats

    def levels(self) -> Floats:
        """Where a band is missing, its overall mean stands in."""
        overall = self.sums.sum(axis=0) / np.maximum(self.counts.sum(axis=0), 1)
        return np.where(self.counts > 0, self.sums / np.maximum(self.counts, 1), overall)


@dataclass(frozen=True)
class LevelImage:
    """Labels are (slices, rows, columns), and levels (labels, bands). A flat image has one slice."""

    values: Planes  # (bands, slices, rows, columns), on the scale where the noise is even
    coding: Coding
    coarseness: float
    threads: int

    def valid(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.values).all(axis=0))

    def describe(self, labels: Labels, zones: Labels | None = None) -> tuple[Labels, Floats, NDArray[np.void]]:
        """Number the connected parts of the labels, in place. Returns them with their statistics and edges."""
        coding = self.coding
        model, faces = coding.kernel_model(), coding.face_costs(self.coarseness)
        return kernels.describe_solids(
            self.values, model, coding.surface(), coding.blurs, labels, zones, faces, self.threads
        )

    def totals(self, statistics: Floats) -> Totals:
        sums = SurfaceSums(statistics, len(self.values))
        return Totals(sums.counts(), sums.totals())

    def levels(self, statistics: Floats) -> Floats:
        return self.totals(statistics).levels()

    def pooled_totals(self, statistics: Floats, edges: NDArray[np.void]) -> Totals:
        """The totals as they would be in smoothed values, which mix the regions near a faint boundary.

        Without that, the fit overstates the contrast of the thinner side, which then shrinks, and so on.
        """
        totals, ends = self.totals(statistics), (edges["one"] - 1, edges["other"] - 1)
        levels, sizes = totals.levels(), statistics[:, 0]
        mixed = _MIXED_PER_FACE * edges["length"] * self._pooling(self.contrasts(levels[ends[0]], levels[ends[1]]))
        shifts, traded = np.zeros_like(levels), sizes.copy()
        for own, other in (ends, ends[::-1]):
            np.add.at(shifts, own, mixed[:, None] * (levels[other] - levels[own]))
            np.add.at(traded, own, mixed)
        return Totals(totals.counts, totals.sums + totals.counts * shifts / traded[:, None])

    def contrasts(self, one: Floats, other: Floats) -> Floats:
        """The distance between two levels, in standard deviations of the noise in an independent pixel."""
        return np.asarray(np.linalg.norm((one - other) * self.coding.per_deviation, axis=-1))

    def residual(self, labels: Labels, levels: Floats) -> Planes:
        return kernels.level_residual(self._model(labels, levels), self.threads)

    def split(self, labels: Labels, levels: Floats) -> Labels:
        """New labels, in which the parts of a region that stand out from its level differ from the rest."""
        detectors = []
        for width, deviations in _DETECTORS:
            widths, lengths = self._in_voxels(width), self.coding.correlation_lengths
            kept = lengths / np.sqrt(lengths**2 + 4 * np.pi * np.square(widths))  # share of the variance
            detectors.append((widths, (deviations * np.sqrt(self.coding.grain.variance * kept.prod(axis=1))).tolist()))
        return kernels.split_by_residual(self._model(labels, levels), detectors, self.threads)

    def move(
        self, labels: Labels, levels: Floats, contrast: float, unsettled: NDArray[np.bool_] | None = None
    ) -> Labels:
        """Move the boundaries near the `unsettled` regions. If that is None, the labels are classes and all may move.

        `contrast` is that of a typical boundary, in deviations of an independent pixel. If it is low, the search starts
        again from values that are smoothed enough to show it.
        """
        pooling = float(self._pooling(np.array(contrast)))
        steps = _STEPS_UNDER_BLUR if any(self.coding.blurs) else _STEPS
        return kernels.move_by_mean_field(
            self._model(labels, levels),
            (self.coding.per_deviation**2 / min(self.coarseness, 1)).tolist(),
            self._in_voxels(_VOTING_WIDTH),
            self._in_voxels(pooling),
            _COHESION,
            _ROUNDNESS,
            steps,
            unsettled is None,
            np.r_[False, np.ones(len(levels), np.bool_) if unsettled is None else unsettled],
            self.threads,
        )

    def _pooling(self, contrast: Floats) -> Floats:
        """The width of the smoothing under which a contrast stands clear of the noise, or 0 if it needs none."""
        voxels = (_POOLED_CONTRAST / np.maximum(contrast, 1e-9)) ** 2
        width = _WIDTH_PER_SIDE * np.cbrt(voxels * math.prod(self.coding.sides))
        return np.where(width > _NARROWEST_POOLING, np.minimum(width, _WIDEST_POOLING), 0)

    def _in_voxels(self, width: float) -> Widths:
        through, down, across = (width / side for side in self.coding.sides)
        return through * (self.values.shape[1] > 1), down, across

    def _model(self, labels: Labels, levels: Floats) -> Any:
        return self.values, self.coding.kernel_model(), self.coding.blurs, labels, np.pad(levels, ((1, 0), (0, 0)))
