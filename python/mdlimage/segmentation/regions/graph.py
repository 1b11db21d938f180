"""Regions as a graph: all that merging needs, without the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of

Edges = NDArray[np.void]


@dataclass(frozen=True)
class RegionGraph:
    """Row i of `statistics` belongs to label i + 1. Everything here adds up over tiles."""

    statistics: Floats  # pixel count, then the pixel model's moments of each band
    edges: Edges  # fields: labels `one` and `other`, `length` in pixel edges, `cost` in nats; pairs may repeat
    base_cost: float  # nats that no labelling changes

    @property
    def count(self) -> int:
        return len(self.statistics)

    @staticmethod
    def concatenate(parts: Sequence[RegionGraph], *more_edges: Edges) -> RegionGraph:
        """Each part's labels follow those of the part before. `more_edges` use the new labels."""
        edges = np.concatenate([part.edges for part in parts])
        offsets = np.repeat(np.cumsum([0] + [part.count for part in parts[:-1]]), [len(part.edges) for part in parts])
        edges["one"] += offsets
        edges["other"] += offsets
        statistics = np.concatenate([part.statistics for part in parts])
        return RegionGraph(statistics, np.concatenate([edges, *more_edges]), sum(part.base_cost for part in parts))

    def shifted(self, model: NoiseModel, rows: int, columns: int) -> RegionGraph:
        """The graph of a tile whose first pixel lies at (rows, columns) of the scene."""
        coding = coding_of(model)
        if not coding.has_surfaces:
            return self
        # cpp/segmentation/models/surface.hpp lays out the sums.
        sums = self.statistics.copy()
        bands = sums[:, 6:].reshape(self.count, len(coding.bands), (sums.shape[1] - 6) // len(coding.bands))
        bands[..., 2:4] += bands[..., :1] * (rows, columns)
        for shape in (sums[:, :6], bands[..., 4:]) if coding.has_gaps else (sums[:, :6],):
            n, r, c = np.moveaxis(shape[..., :3].copy(), -1, 0)
            down, across = rows * n, columns * n
            squares = rows * (2 * r + down), rows * c + columns * (r + down), columns * (2 * c + across)
            shape[..., 1:] += np.stack([down, across, *squares], axis=-1)
        return replace(self, statistics=np.hstack([sums[:, :6], bands.reshape(self.count, sums.shape[1] - 6)]))

    def regrouped(self, mapping: Labels) -> RegionGraph:
        """The graph after label k has become mapping[k]. The new labels must have no gaps."""
        statistics = np.zeros((mapping.max(), self.statistics.shape[1]))
        np.add.at(statistics, mapping[1:] - 1, self.statistics)
        return replace(self, statistics=statistics, edges=renamed_edges(self.edges, mapping))

    def merge(
        self, model: NoiseModel, limit: float = 1.0, min_size: int = 1, threads: int = 1
    ) -> tuple[Labels, RegionGraph]:
        """Merge while (growth in data cost) / (cost saved) is at most `limit`, then absorb regions under `min_size`.

        Returns each old label's new one, with 0 for 0, and the merged graph. A limit of 0 skips the first step.
        """
        code = coding_of(model).kernel_arguments(coarsening=limit > 1)
        mapping, statistics, edges = kernels.merge(self.statistics, self.edges, *code, limit, min_size, threads)
        return mapping, RegionGraph(statistics, edges, self.base_cost)

    def retraced(self, labels: Labels, model: NoiseModel, coarseness: float = 1.0, threads: int = 1) -> RegionGraph:
        """The graph with the edges of `labels`. Merging adds up costs, but joined boundaries may have fewer corners."""
        return replace(self, edges=trace_edges(labels, model, coarseness, threads))

    def description_length(self, model: NoiseModel, coarseness: float = 1.0) -> float:
        """In nats. `coarseness` is that with which the edges were costed."""
        regions = float(kernels.region_costs(self.statistics, *coding_of(model).kernel_arguments()).sum())
        return self.base_cost + regions + float(self.edges["cost"].sum()) / min(coarseness, 1)


def renamed_edges(edges: Edges, mapping: Labels) -> Edges:
    """The edges that are left after label k has become mapping[k]."""
    edges = edges.copy()
    ends = mapping[edges["one"]], mapping[edges["other"]]
    edges["one"], edges["other"] = np.minimum(*ends), np.maximum(*ends)
    return edges.compress(edges["one"] != edges["other"])


def trace_edges(labels: Labels, model: NoiseModel, coarseness: float = 1.0, threads: int = 1) -> Edges:
    """The edges of a label image. For a seam, pass the two rows or columns of labels that meet at it."""
    return kernels.boundaries(labels, int(labels.max()), coding_of(model).boundary_costs(coarseness), threads)
