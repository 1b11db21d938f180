"""Regions as the nodes of a graph, whose edges are their boundaries. It holds all that merging needs, but no pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.images.strips import per_region
from mdlimage.segmentation.models.coding import Coding
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.regions.surface_sums import SurfaceSums

Edges = NDArray[np.void]


@dataclass(frozen=True)
class RegionGraph:
    """Row i of `statistics` belongs to label i + 1. Everything here adds up over tiles."""

    statistics: Floats  # pixel count, then the pixel model's moments of each band
    edges: Edges  # fields: labels `one` and `other`, `length` in pixel edges, `cost` in nats; pairs may repeat
    base_cost: float  # nats that no labelling changes
    groups: Labels | None = None  # a number from 1 for each region, such as its zone; only regions of one group merge
    classes: Labels | None = None  # of each region; 0 for fill

    @property
    def count(self) -> int:
        return len(self.statistics)

    @property
    def group_indices(self) -> Labels:
        """Each region's group, counted from 0."""
        return np.zeros(self.count, np.int32) if self.groups is None else self.groups - 1

    def grouped(self, labels: Labels, groups: Labels | None) -> RegionGraph:
        """This graph of `labels`, with each region's group read from the image `groups`."""
        if groups is None:
            return self
        return replace(self, groups=per_region(labels, self.count, groups))

    @staticmethod
    def concatenate(parts: Sequence[RegionGraph], *more_edges: Edges) -> RegionGraph:
        """Each part's labels follow those of the part before. `more_edges` use the new labels."""
        edges = np.concatenate([part.edges for part in parts])
        offsets = np.repeat(np.cumsum([0] + [part.count for part in parts[:-1]]), [len(part.edges) for part in parts])
        edges["one"] += offsets
        edges["other"] += offsets
        statistics = np.concatenate([part.statistics for part in parts])
        groups = [part.groups for part in parts if part.groups is not None]
        classes = [part.classes for part in parts if part.classes is not None]
        edges, base_cost = np.concatenate([edges, *more_edges]), sum(part.base_cost for part in parts)
        return RegionGraph(statistics, edges, base_cost, *(np.concatenate(x) if x else None for x in (groups, classes)))

    def shifted(self, model: NoiseModel, *corner: int) -> RegionGraph:
        """The graph of a tile whose first pixel lies at `corner` of the scene."""
        coding = coding_of(model)
        if not coding.has_surfaces or coding.depth is not None:
            return self
        sums = SurfaceSums(self.statistics.copy(), len(coding.bands))
        sums.shift(*corner)
        return replace(self, statistics=sums.statistics)

    def regrouped(self, mapping: Labels) -> RegionGraph:
        """The graph after label k has become mapping[k]. The new labels must have no gaps."""
        statistics = np.zeros((mapping.max(), self.statistics.shape[1]))
        np.add.at(statistics, mapping[1:] - 1, self.statistics)
        return self._renamed(mapping, statistics, renamed_edges(self.edges, mapping))

    def largest_parts(self, mapping: Labels) -> NDArray[np.intp]:
        """For each new region after label k has become mapping[k], the index of the largest old one in it."""
        by_size, largest = np.argsort(self.statistics[:, 0], kind="stable"), np.zeros(mapping.max(), np.intp)
        largest[mapping[1:][by_size] - 1] = by_size
        return largest

    def _renamed(self, mapping: Labels, statistics: Floats, edges: Edges) -> RegionGraph:
        """A new region has the group and the class of its largest part."""
        largest = self.largest_parts(mapping)
        groups, classes = (
            None if of_region is None else of_region[largest] for of_region in (self.groups, self.classes)
        )
        return RegionGraph(statistics, edges, self.base_cost, groups, classes)

    def merge(
        self, model: NoiseModel | Coding, limit: float = 1.0, min_size: int = 1, threads: int = 1
    ) -> tuple[Labels, RegionGraph]:
        """Merge while (growth in data cost) / (cost saved) is at most `limit`, then absorb regions under `min_size`.

        Returns each old label's new one, with 0 for 0, and the merged graph. A limit of 0 skips the first step.
        Regions of different groups stay apart, and keep the edges between them.
        """
        code = coding_of(model).kernel_arguments(coarsening=limit > 1)
        inner, between = self.split_edges()
        mapping, statistics, edges = kernels.merge(self.statistics, inner, *code, limit, min_size, threads)
        return mapping, self._renamed(mapping, statistics, np.concatenate([edges, renamed_edges(between, mapping)]))

    def perimeters(self) -> Floats:
        """The length of each region's boundaries with other regions."""
        ends = np.concatenate([self.edges["one"], self.edges["other"]])
        return np.bincount(ends - 1, np.tile(self.edges["length"], 2), self.count).astype(np.float64)

    def split_edges(self) -> tuple[Edges, Edges]:
        """The edges within groups, and those between them."""
        if self.groups is None:
            return self.edges, self.edges[:0]
        is_inner = self.groups[self.edges["one"] - 1] == self.groups[self.edges["other"] - 1]
        return self.edges[is_inner], self.edges[~is_inner]

    def retraced(
        self, labels: Labels, model: NoiseModel | Coding, coarseness: float = 1.0, threads: int = 1
    ) -> RegionGraph:
        """The graph with its edges traced again in `labels`.

        Merging only adds up the costs of edges, but two boundaries that were joined may have fewer corners.
        """
        return replace(self, edges=trace_edges(labels, model, coarseness, threads))

    def description_length(self, model: NoiseModel | Coding, coarseness: float = 1.0) -> float:
        """The length of the image's code, in nats. `coarseness` is that with which the edges were costed."""
        regions = float(kernels.region_costs(self.statistics, *coding_of(model).kernel_arguments()).sum())
        return self.base_cost + regions + float(self.edges["cost"].sum()) / min(coarseness, 1)


def renamed_edges(edges: Edges, mapping: Labels) -> Edges:
    """The edges that are left after label k has become mapping[k]."""
    edges = edges.copy()
    ends = mapping[edges["one"]], mapping[edges["other"]]
    edges["one"], edges["other"] = np.minimum(*ends), np.maximum(*ends)
    return edges.compress(edges["one"] != edges["other"])


def trace_edges(labels: Labels, model: NoiseModel | Coding, coarseness: float = 1.0, threads: int = 1) -> Edges:
    """The edges of a label image. For a seam, pass the two rows, columns or slices of labels that meet at it."""
    if labels.ndim == 3:
        return kernels.faces(labels, coding_of(model).face_costs(coarseness), threads)
    return kernels.boundaries(labels, int(labels.max()), coding_of(model).boundary_costs(coarseness), threads)
