"""Finds first levels for the classes, by clustering the levels of the regions with k-means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats

MOST_CLASSES = 64
_MOST_FOUND = 12  # the most classes that "auto" chooses
_POINTS = 4096  # for speed, the regions are replaced by this many points of equal weight
_SEEDS = 64  # a new centre is tried at this many heavy points, as many far ones, and as many evenly spread ones
_MOST_STEPS = 30
# Levels of one class may differ by this share of the standard deviation of all levels, at no cost.
_TOLERANCE = 0.15
_CLASS_COST = 0.12  # the nats for each pixel that a further class must save


class Clusters(NamedTuple):
    centres: Floats
    scatter: float  # the mean squared distance from a point to the nearest centre


def cluster_levels(levels: Floats, sizes: Floats, count: int | None) -> Floats:
    """The centres of `count` clusters, or of as many as give the shortest code. Levels are in units of the noise.

    There are fewer if the regions have fewer different levels.
    """
    order = np.argsort(levels[:, 0], kind="stable")
    ends = np.cumsum(sizes[order])
    picked, repeats = np.unique(
        order[np.searchsorted(ends, (np.arange(_POINTS) + 0.5) * ends[-1] / _POINTS)], return_counts=True
    )
    # A small region far from all others may be a class by itself.
    farthest = np.argsort(sizes * _squared_distances(levels, np.average(levels, 0, sizes)[None])[:, 0])[-MOST_CLASSES:]
    rare = np.setdiff1d(farthest, picked)
    points, weights = levels[np.r_[picked, rare]], np.r_[repeats / _POINTS, sizes[rare] / ends[-1]]
    found = list(_growing_clusters(points, weights, count or _MOST_FOUND))
    if count is not None or len(found) == 1:
        return found[-1].centres
    floor = _TOLERANCE**2 * found[0].scatter
    return min(found, key=lambda one: 0.5 * np.log(one.scatter + floor) + _CLASS_COST * len(one.centres)).centres


def _growing_clusters(points: Floats, weights: Floats, most: int) -> Iterator[Clusters]:
    """Yield the clusters with 1, 2, … centres.

    Each new centre is tried once in every cluster, at the point where it would help most, and the best try is kept.
    """
    best = _refined(points, weights, points[:1])
    yield best
    seeds = np.unique(
        np.r_[
            np.argsort(-weights)[:_SEEDS],
            np.linspace(0, len(points) - 1, _SEEDS).astype(int),
            np.argsort(-_squared_distances(points, best.centres)[:, 0])[:_SEEDS],
        ]
    )
    to_seeds = _squared_distances(points[seeds], points)
    for _ in range(most - 1):
        distances = _squared_distances(points, best.centres)
        owner, least = distances.argmin(axis=1), distances.min(axis=1)
        gains = np.maximum(least - to_seeds, 0) @ weights
        clusters = np.argsort(-np.bincount(owner[seeds], gains))[:_MOST_FOUND]
        picked = {int(np.argmax(np.where(owner[seeds] == cluster, gains, -1))) for cluster in clusters}
        starts = (np.vstack([best.centres, points[seeds[index]]]) for index in sorted(picked) if gains[index] > 1e-12)
        tried = [_refined(points, weights, centres) for centres in starts]
        if not tried:
            return
        yield (best := min(tried, key=lambda clusters: clusters.scatter))


def _refined(points: Floats, weights: Floats, centres: Floats) -> Clusters:
    """Improve the centres by Lloyd's algorithm. SciPy's version is not used because it takes no weights."""
    owner = np.full(len(points), -1)
    for _ in range(_MOST_STEPS):
        before, owner = owner, _squared_distances(points, centres).argmin(axis=1)
        if (owner == before).all():
            break
        members = (owner == np.arange(len(centres))[:, None]) * weights
        total = members.sum(axis=1, keepdims=True)
        centres = np.where(total > 0, members @ points / np.maximum(total, 1e-300), centres)
    return Clusters(centres, float(weights @ np.square(points - centres[owner]).sum(axis=1)))


def _squared_distances(points: Floats, centres: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(points, centres, "sqeuclidean"))
