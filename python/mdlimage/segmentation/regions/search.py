"""Codes an image's pixels, and finds its regions and their graph.

A *stray* is a valid pixel that is not data: it holds fill, or it is an outlier too far out to be noise. Strays are left
out of the search, and get regions of their own afterwards. Planes and the even scale are defined in models/coding.py.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.windows import Window
from mdlimage.segmentation.models.coding import POWER_RANGE, Planes
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.noise.artefacts import is_fill
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.levels import LevelImage
from mdlimage.segmentation.regions.solids import find_solids

# Strays are coded as this value. Under every kind of noise it is so far from the data that no merge joins the two.
_FILL_LEVEL = 1e-3 * POWER_RANGE[1]
# Outliers in a cluster, or beside a boundary, are not recognised as lone, and become tiny regions. So in an image with
# outliers, regions of fewer pixels than this are joined to a neighbour.
_LEAST_AMONG_OUTLIERS = 9
_SLIVER_DEPTH = 2.0  # a region is a sliver if its area over its perimeter is under this many edge widths


@dataclass(frozen=True)
class CodedImage:
    """An image as the kernels take it."""

    planes: Planes  # NaN at invalid pixels and at strays; those of a volume are on the even scale
    strays: NDArray[np.bool_] | None  # None if there can be none
    base_cost: float  # nats that no labelling changes
    model: NoiseModel
    coarseness: float  # only a value under 1 acts here: `RegionGraph.merge` does the rest
    threads: int

    @staticmethod
    def of(
        pixels: Pixels, model: NoiseModel, coarseness: float, threads: int, core: Window | None = None
    ) -> CodedImage:
        """Code the pixels under a model. With a `core`, the base cost is that of the pixels in that window alone."""
        coding, strays, shape = coding_of(model), None, pixels.values.shape[:-1]
        if coding.fills:
            valid = True if pixels.valid is None else pixels.valid
            strays = is_fill(np.moveaxis(pixels.values, -1, 0), coding.fills) & valid
            pixels = replace(pixels, valid=~strays & valid)
        counted = None
        if core is not None:
            counted = np.zeros(shape, np.bool_)
            counted[core] = True
        planes, base_cost = coding.standardize(pixels.stacked(), threads, counted)
        if (coding.has_outliers or coding.blur > 0) and (outliers := coding.tame_outliers(planes, threads)).any():
            planes[:, outliers] = np.nan
            strays = outliers.reshape(shape) | (False if strays is None else strays)
        if coding.depth is not None:
            kernels.even(planes, coding.kernel_model())
        return CodedImage(planes.reshape(-1, *shape), strays, base_cost, model, coarseness, threads)

    @property
    def is_volume(self) -> bool:
        return self.planes.ndim == 4

    def as_levels(self) -> LevelImage:
        coding, values = coding_of(self.model), self.planes
        if not self.is_volume:
            values = values[:, None].copy()
            kernels.even(values, coding.kernel_model())
        return LevelImage(values, coding.as_levels(), self.coarseness, self.threads)

    def crop(self, window: Window) -> CodedImage:
        return replace(
            self, planes=self.planes[:, *window].copy(), strays=None if self.strays is None else self.strays[window]
        )

    def find_regions(self, method: str, zones: Labels | None = None) -> tuple[Labels, RegionGraph]:
        """Segment the image. No region crosses the border of a zone."""
        coding = coding_of(self.model)
        if self.is_volume:
            labels, graph = find_solids(self.as_levels(), zones)
            graph = replace(graph, base_cost=self.base_cost)
        else:
            costs = coding.boundary_costs(min(self.coarseness, 1) * coding.texture.cheapening)
            labels, statistics, edges = kernels.segment(
                self.planes, *coding.kernel_arguments(), method, coding.is_intricate, costs, zones, self.threads
            )
            graph = RegionGraph(statistics, edges, self.base_cost)
            if coding.texture.strength:
                labels, graph = self._merge_texture(labels, graph.grouped(labels, zones))
        if coding.has_outliers and graph.statistics[:, 0].min(initial=np.inf) < _LEAST_AMONG_OUTLIERS:
            mapping, _ = graph.grouped(labels, zones).merge(self.model, 0, _LEAST_AMONG_OUTLIERS, self.threads)
            labels, graph = self._describe(self.planes, mapping.take(labels))
        labels, graph = self._with_strays(labels, graph, 1 if zones is None else zones)
        return labels, graph.grouped(labels, zones)

    def describe_regions(self, labels: Labels) -> tuple[Labels, RegionGraph]:
        """Number the connected parts of a labelling from 1, and return their graph. Invalid pixels get 0."""
        return self._with_strays(*self._describe(self.planes, labels), labels)

    def _merge_texture(self, labels: Labels, graph: RegionGraph) -> tuple[Labels, RegionGraph]:
        """Remove the boundaries that do not stand out from the texture beside them."""
        coding = coding_of(self.model)
        evened, edges = self.as_levels().values[:, 0], graph.split_edges()[0]
        mapping = coding.texture.merge(evened, coding.grain, labels, edges, min(self.coarseness, 1), self.threads)
        labels = mapping.take(labels)
        graph = graph.regrouped(mapping).retraced(labels, self.model, self.coarseness, self.threads)
        # Cheap boundaries leave slivers along strong edges, and those pass the test of texture. So slivers are merged
        # again with boundaries at their full cost.
        is_sliver = graph.statistics[:, 0] < _SLIVER_DEPTH * coding.texture.width * graph.perimeters()
        edges = graph.edges[is_sliver[graph.edges["one"] - 1] | is_sliver[graph.edges["other"] - 1]]
        mapping, graph = replace(graph, edges=edges).merge(self.model, threads=self.threads)
        labels = mapping.take(labels)
        return labels, replace(graph, groups=None).retraced(labels, self.model, self.coarseness, self.threads)

    def _describe(self, planes: Planes, labels: Labels) -> tuple[Labels, RegionGraph]:
        coding = coding_of(self.model)
        if self.is_volume:
            image = replace(self.as_levels(), values=planes)
            parts, statistics, edges = image.describe(labels * image.valid())
        else:
            costs = coding.boundary_costs(self.coarseness)
            parts, statistics, edges = kernels.describe(planes, *coding.kernel_arguments(), labels, costs, self.threads)
        return parts, RegionGraph(statistics, edges, self.base_cost)

    def _with_strays(self, labels: Labels, graph: RegionGraph, parts: Labels | int) -> tuple[Labels, RegionGraph]:
        """Give the strays regions of their own, after all others. Strays of different `parts` stay apart."""
        if self.strays is None or not self.strays.any():
            return labels, graph
        plane = np.where(self.strays, np.float32(_FILL_LEVEL), np.float32(np.nan))
        extra, strays = self._describe(np.broadcast_to(plane, self.planes.shape), np.int32(parts) * self.strays)
        labels = np.where(self.strays, extra + graph.count, labels)
        graph = replace(graph, statistics=np.vstack([graph.statistics, strays.statistics]))
        return labels, graph.retraced(labels, self.model, self.coarseness, self.threads)
