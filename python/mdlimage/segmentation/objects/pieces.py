"""Cuts a foreground into pieces, and joins them again wherever a rule finds the cut false.

The *relief* is an image that is read as a landscape. Each of its hills gives a *piece*, and a *cut* runs along the
valley between two pieces. A pixel's *depth* is its distance from the background.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up, runs
from mdlimage.segmentation.objects.space import Field, Space, maxima_by, padded_heights, sums_by, unpadded


@dataclass(frozen=True)
class Patches:
    """Sums over sets of pixels: over pieces, or along cuts."""

    size: Floats
    relief: NDArray[np.floating[Any]]  # the sum of the relief
    depth: Field  # the greatest depth

    @property
    def mean_relief(self) -> Floats:
        return np.asarray(self.relief / self.size, float)

    def joined(self, group: NDArray[np.integer], count: int) -> Patches:
        """The sums for each group from 0 to `count`."""
        size, relief = (sums_by(group, count, values) for values in (self.size, self.relief))
        return Patches(size, relief, maxima_by(group, count, self.depth))

    def __getitem__(self, index: NDArray[Any]) -> Patches:
        return Patches(self.size[index], self.relief[index], self.depth[index])


@dataclass(frozen=True)
class Cuts:
    """An entry for each pair of pieces that touch."""

    along: Patches
    sides: Patches  # (2, cuts): the two pieces that each cut parts
    moments: Floats  # (2, cuts, axes + 1, axes + 1): sums of the products of 1 and the coordinates


def join_hills(
    relief: Field, parts: Labels, depth: Field, space: Space, evidence: Callable[[Cuts], Floats]
) -> tuple[Labels, int]:
    """Cut `parts` along the valleys of `relief`, and undo the cuts whose `evidence` is negative, the weakest first."""
    labels, count = kernels.label_hills(padded_heights(relief, parts > 0), np.pad(parts, 1))
    labels = unpadded(labels)
    inside = np.flatnonzero(labels)
    pieces = Patches(np.ones(len(inside)), relief.take(inside), depth.take(inside)).joined(labels.take(inside), count)
    moments = _moments(labels, count)
    mapping = np.arange(count + 1, dtype=np.int32)
    ends, along = _combined(*_faces(labels, parts, relief, depth, space))
    while (pairs := _weakest(ends, evidence(Cuts(along, pieces[ends], moments[ends])), count)).size:
        is_left = np.ones(count + 1, bool)
        is_left[pairs[1]] = False
        step = is_left.cumsum(dtype=np.int32) - 1
        step[pairs[1]] = step[pairs[0]]
        moments[pairs[0]] += moments[pairs[1]]
        count -= pairs.shape[1]
        mapping, pieces, moments = step[mapping], pieces.joined(step, count), moments[is_left]
        ends, along = _combined(step[ends], along)
    return look_up(mapping, labels), count


def _moments(labels: Labels, count: int) -> Floats:
    run = runs(labels)
    first = np.array(np.unravel_index(run.starts, labels.shape), float)
    first[-1] += (run.lengths - 1) / 2
    terms = [np.ones(len(run.starts)), *first]
    moments = np.array([[sums_by(run.labels, count, run.lengths * a * b) for a in terms] for b in terms])
    moments[-1, -1] += sums_by(run.labels, count, (run.lengths**3.0 - run.lengths) / 12)
    return np.moveaxis(moments, -1, 0)


def _faces(labels: Labels, parts: Labels, relief: Field, depth: Field, space: Space) -> tuple[Labels, Patches]:
    found = []
    for before, after, size in space.faces():
        where = np.nonzero((labels[before] != labels[after]) & (parts[before] == parts[after]))
        ends, reliefs, depths = (np.array([x[before][where], x[after][where]]) for x in (labels, relief, depth))
        found.append((ends, np.full(ends.shape[1], size), size * reliefs.mean(axis=0), depths.max(axis=0)))
    columns: list[Any] = [np.concatenate(column, axis=-1) for column in zip(*found)]
    return columns[0], Patches(*columns[1:])


def _combined(ends: Labels, along: Patches) -> tuple[Labels, Patches]:
    """One cut for each pair of different pieces."""
    is_cut = ends[0] != ends[1]
    low, high = np.sort(ends[:, is_cut], axis=0).astype(np.int64)
    keys, index = np.unique(low << 32 | high, return_inverse=True)
    return np.array(np.divmod(keys, 2**32), np.int32), along[is_cut].joined(index, len(keys) - 1)


def _weakest(ends: Labels, evidence: Floats, count: int) -> Labels:
    """The ends of the false cuts that are the weakest of both their pieces."""
    ends = ends[:, np.argsort(evidence, kind="stable")[: np.count_nonzero(evidence < 0)]]
    ranks, weakest = np.arange(ends.shape[1]), np.full(count + 1, ends.shape[1])
    for side in ends:
        np.minimum.at(weakest, side, ranks)
    return np.asarray(ends[:, (weakest[ends] == ranks).all(axis=0)])
