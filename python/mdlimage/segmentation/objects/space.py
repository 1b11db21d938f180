"""Filters and measures on a flat image or a volume whose pixels need not be square."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up
from mdlimage.segmentation.regions.table import measure_regions

type Field = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type Side = tuple[slice, ...]

FINEST_SMOOTHING = 0.7  # pixels
_REACH_IN_WIDTHS = 3  # beyond this many standard deviations, a Gaussian is as good as zero
_FLOOR_STEPS = 16  # the background is found on a grid with about this many steps along the side of the box
_HIGHEST = 2**16 - 1


@dataclass(frozen=True)
class Space:
    """The grid of an image, and which of its pixels are valid. Lengths are in units of a pixel's shortest side."""

    valid: Mask
    spacing: Floats
    threads: int

    @property
    def rank(self) -> int:
        return self.valid.ndim

    @property
    def pixel_size(self) -> float:
        return float(self.spacing.prod())

    @cached_property
    def _is_all_valid(self) -> bool:
        return bool(self.valid.all())

    def ball(self, radius: float) -> float:
        """The area of a disc, or the volume of a ball."""
        return float(np.pi * radius**self.rank * (self.rank + 1) / 3)

    def smooth(self, values: NDArray[Any], width: float, mode: Literal["reflect", "nearest"] = "reflect") -> Field:
        """A Gaussian mean of the valid pixels. `mode` says how the image goes on beyond its edge."""
        widths = width / self.spacing
        margins = np.ceil(_REACH_IN_WIDTHS * widths * (mode == "nearest")).astype(int)

        def blur(part: NDArray[Any]) -> Field:
            padded = np.pad(part, margins[:, None], "edge") if margins.any() else part
            smoothed = kernels.smooth(
                np.array(padded, copy=None, ndmin=3), [0.0] * (3 - self.rank) + list(widths), self.threads
            )
            return smoothed.reshape(padded.shape)[
                *(slice(margin, margin + size) for margin, size in zip(margins, part.shape))
            ]

        if self._is_all_valid:
            return blur(values)
        smoothed = blur(np.where(self.valid, values, 0))
        smoothed /= np.maximum(blur(self.valid), np.float32(1e-6))
        return smoothed

    def floor(self, values: Field, side: float) -> Field:
        """The background under whatever is too narrow to hold a box of this side."""
        # The background is smooth, so it is found on a coarser grid.
        steps = [max(int(side / length / _FLOOR_STEPS), 1) for length in self.spacing]
        box = [2 * int(side / length / step / 2) + 1 for length, step in zip(self.spacing, steps)]
        coarse = np.where(self.valid, values, values.max())
        for axis, step in enumerate(steps):
            coarse = np.minimum.reduceat(coarse, np.arange(0, coarse.shape[axis], step), axis)
        coarse = ndimage.maximum_filter(ndimage.minimum_filter(coarse, box), box)
        floor: Field = ndimage.uniform_filter(coarse, [size // 4 * 2 + 1 for size in box], np.float32)
        for axis, step in enumerate(steps):
            place = np.clip((np.arange(values.shape[axis]) + 0.5) / step - 0.5, 0, floor.shape[axis] - 1)
            share = (place % 1).astype(np.float32).reshape(-1, *[1] * (self.rank - axis - 1))
            below, above = (floor.take(whole(place).astype(int), axis) for whole in (np.floor, np.ceil))
            floor = below + share * (above - below)
        return floor

    def depth(self, inside: Mask) -> Field:
        """The distance to the background. Objects may go on beyond the image's edge and under invalid pixels."""
        depth = kernels.measure_depth(inside | ~self.valid, self.spacing.tolist(), self.threads)
        return np.asarray(np.minimum(depth, np.float32(max(self.valid.shape * self.spacing))) * inside)

    def filled(self, inside: Mask) -> Mask:
        """The mask with its holes filled. A gap that reaches the image's edge is no hole."""
        gaps, count = ndimage.label(~inside)
        return np.asarray((inside | look_up(self.edge_sizes(gaps, count) == 0, gaps)) & self.valid)

    def edge_sizes(self, labels: Labels, count: int) -> Floats:
        """How many pixels on the image's edge each label from 0 has."""
        return np.asarray(sum(sums_by(labels.take([0, -1], axis), count) for axis in range(self.rank)))

    def faces(self) -> Iterator[tuple[Side, Side, float]]:
        """For each axis: the pixels before and after the faces across it, and the size of one."""
        for axis, step in enumerate(self.spacing):
            others = (slice(None),) * axis
            yield (*others, slice(-1)), (*others, slice(1, None)), self.pixel_size / step


def padded_heights(values: Field, where: Mask) -> NDArray[np.uint16]:
    """The values as the flooding kernels take them: 16-bit heights from 1, with 0 elsewhere and in a border."""
    low, high = values.min(where=where, initial=np.inf), values.max(where=where, initial=-np.inf)
    with np.errstate(invalid="ignore"):  # nowhere at all
        scaled = (values - low) * np.float32((_HIGHEST - 2) / max(float(high - low), 1e-20)) + 1
    return np.pad(np.where(where, scaled, 0).astype(np.uint16), 1)


def unpadded(labels: Labels) -> Labels:
    return np.ascontiguousarray(labels[(slice(1, -1),) * labels.ndim])


def sums_by(labels: NDArray[Any], count: int, values: NDArray[Any] | None = None) -> Floats:
    """The sum of `values`, or the number of pixels, for each label from 0."""
    return np.bincount(labels.ravel(), None if values is None else values.ravel(), count + 1).astype(float)


def means_by(labels: Labels, count: int, values: NDArray[Any]) -> Floats:
    """The mean of an image over each label from 0, and 0 for a label without pixels."""
    sums = measure_regions(values.astype(np.float32, order="C", copy=False)[..., None], labels, count, None, 1)
    return np.pad(np.nan_to_num(sums.mean[:, 0]), (1, 0))


def maxima_by(labels: NDArray[Any], count: int, values: Field) -> Field:
    """The greatest of `values`, which are not negative, for each label from 0."""
    found = np.zeros(count + 1, np.float32)
    np.maximum.at(found, labels.ravel(), values.ravel())
    return found


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
