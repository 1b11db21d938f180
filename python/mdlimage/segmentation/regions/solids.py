"""The search for the regions of a volume, which are called *solids*.

It starts from one region. Each round splits off whatever stands out from its region's level, merges the parts that do
not pay for their boundaries, and moves the boundaries of those that do.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.strips import look_up
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.levels import LevelImage

_MOST_ROUNDS, _MOST_MOVES = 6, 6
_MOVE_GAIN = 0.005  # in nats for each voxel: a move that saves more is followed by another
_SAME_CONTRAST = 0.07  # a contrast that changes by less than this share has settled
# A round is the last if it saves less than this share of the nats saved so far, and less than this for each voxel.
_LEAST_SHARE, _LEAST_PER_VOXEL = 0.01, 5e-4


def find_solids(
    image: LevelImage, zones: Labels | None = None, tolerance: float = _SAME_CONTRAST
) -> tuple[Labels, RegionGraph]:
    """Return 6-connected regions and their graph, without its base cost. No region crosses the border of a zone.

    Boundaries are moved again while that changes their typical contrast by more than the share `tolerance`.
    """
    # Parts that were just split off are thin and ragged. A blur would explain them all away as the flanks of edges, so
    # they are first judged without it.
    sharp = replace(image, coding=image.coding.without_blur())
    labels, graph = _merged(sharp, image.valid().astype(np.int32), zones, zones)
    first = length = graph.description_length(image.coding)
    for _ in range(_MOST_ROUNDS if graph.count else 0):
        parts, split = _merged(sharp, image.split(labels, image.levels(graph.statistics)), None, labels)
        # A region whose size is unchanged has almost certainly kept its voxels.
        unsettled = ~np.isin(split.statistics[:, 0], graph.statistics[:, 0])
        if not (unsettled.any() and len(split.edges)):
            break
        whole = split.regrouped(np.pad(split.group_indices + 1, (1, 0))).description_length(sharp.coding)
        is_last = whole - split.description_length(sharp.coding) <= _least_gain(first - length, labels.size)
        if is_last:
            parts, split = _merged(image, parts, zones, zones)
        else:
            parts, split = _moved_and_merged(image, parts, split, unsettled, zones, tolerance, is_first=length == first)
        gain = length - split.description_length(image.coding)
        if gain > 0:
            labels, graph, length = parts, split, length - gain
        if is_last or gain <= _least_gain(first - length, labels.size):
            break
    return labels, graph.retraced(labels, image.coding, image.coarseness, image.threads)


def _least_gain(saved: float, voxels: int) -> float:
    return min(_LEAST_SHARE * saved, _LEAST_PER_VOXEL * voxels)


def _moved_and_merged(
    image: LevelImage,
    labels: Labels,
    graph: RegionGraph,
    unsettled: NDArray[np.bool_],
    zones: Labels | None,
    tolerance: float,
    *,
    is_first: bool,
) -> tuple[Labels, RegionGraph]:
    """Move boundaries and merge regions in turn, until little changes.

    One pass is not enough: parts are split off too large, so at first their contrast seems too low.
    """
    contrast, length = 0.0, np.inf
    for moves in range(_MOST_MOVES):
        if not len(graph.edges):
            break
        one, other = (graph.edges[end] - 1 for end in ("one", "other"))
        levels, before = image.pooled_totals(graph.statistics, graph.edges).levels(), contrast
        contrasts = image.contrasts(levels[one], levels[other])
        contrast = float(np.quantile(contrasts, 0.5, weights=graph.edges["length"], method="inverted_cdf"))
        gain = length - (length := graph.description_length(image.coding))
        is_gaining = moves > is_first and gain > _MOVE_GAIN * labels.size  # the very first move always gains much
        if abs(contrast - before) <= tolerance * contrast and not is_gaining:
            break
        sizes = graph.statistics[:, 0]
        # Smoothed values let a boundary move far, but would erase detail. So only the first round uses them.
        labels = image.move(labels, levels, contrast if is_first else np.inf, unsettled)
        labels, graph = _merged(image, labels, zones, zones)
        unsettled = ~np.isin(graph.statistics[:, 0], sizes) | is_first
    return labels, graph


def _merged(
    image: LevelImage, labels: Labels, zones: Labels | None, groups: Labels | None
) -> tuple[Labels, RegionGraph]:
    """Cut the labelled parts at the borders of `zones`, and then merge those that lie in the same one of `groups`."""
    labels, statistics, edges = image.describe(labels, zones)
    graph = RegionGraph(statistics, edges, 0).grouped(labels, groups)
    mapping, graph = graph.merge(image.coding, threads=image.threads)
    return look_up(mapping, labels) if graph.count < len(statistics) else labels, graph
