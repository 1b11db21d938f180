"""The search for the regions of a volume.

It starts from one region. Each round splits off whatever stands out from its region's level, merges the parts that do
not pay for their boundaries, and moves the boundaries of those that do.
"""

import numpy as np

from mdlimage._types import Labels
from mdlimage.images.strips import look_up
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.levels import LevelImage

_MOST_ROUNDS = 6
_LEAST_GAIN = 0.002  # of the nats saved so far: a round that saves less is the last


def find_solids(image: LevelImage, model: NoiseModel, zones: Labels | None = None) -> tuple[Labels, RegionGraph]:
    """Return 6-connected regions and their graph, without its base cost. No region crosses the border of a zone."""

    def merged(labels: Labels) -> tuple[Labels, RegionGraph]:
        labels, statistics, edges = image.describe(labels, zones)
        mapping, graph = RegionGraph(statistics, edges, 0).grouped(labels, zones).merge(model, threads=image.threads)
        return look_up(mapping, labels) if graph.count < len(statistics) else labels, graph

    def length(graph: RegionGraph) -> float:
        return graph.description_length(model)

    labels, graph = merged(image.valid().astype(np.int32))
    first = length(graph)
    for _ in range(_MOST_ROUNDS if graph.count else 0):
        parts, split = merged(image.split(labels, image.levels(graph.statistics)))
        # A region that has kept its size has kept its voxels, or as good as.
        unsettled = ~np.isin(split.statistics[:, 0], graph.statistics[:, 0])
        if split.count <= graph.count or not unsettled.any():
            break
        levels, (one, other) = image.levels(split.statistics), (split.edges[end] - 1 for end in ("one", "other"))
        contrast = np.average(image.contrasts(levels[one], levels[other]), weights=split.edges["length"])
        parts, split = merged(image.move(parts, levels, float(contrast), unsettled))
        gain = length(graph) - length(split)
        if gain > 0:
            labels, graph = parts, split
        if gain <= _LEAST_GAIN * (first - length(graph)):
            break
        del parts
    return labels, graph.retraced(labels, model, image.coarseness, image.threads)
