"""Finds the classes' levels, and gives each pixel a class.

Regions say which levels there are. Where edges are blurred, the boundaries are then searched for again under the shared
levels. That finds parts too small or too thin to pay for a level of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up, per_region
from mdlimage.segmentation.classes.clustering import cluster_levels
from mdlimage.segmentation.models.coding import Coding
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.levels import LevelImage, Totals
from mdlimage.segmentation.regions.search import CodedImage


@dataclass(frozen=True)
class Draft:
    """An image with its first regions."""

    image: LevelImage
    labels: Labels  # 0 at strays too
    totals: Totals

    @staticmethod
    def of(image: CodedImage, method: str) -> Draft:
        levels, (labels, graph) = image.as_levels(), image.find_regions(method)
        statistics, edges = graph.statistics, graph.edges
        if not image.is_volume or image.strays is not None:
            labels, statistics, edges = levels.describe(labels * levels.valid())
        return Draft(levels, labels, levels.pooled_totals(statistics, edges if image.is_volume else edges[:0]))


@dataclass(frozen=True)
class Classes:
    """What all parts of a scene must share to get the same classes."""

    levels: Floats  # (classes, bands), on the even scale
    coding: Coding  # its noise includes what varies within a class

    @staticmethod
    def fit(parts: Sequence[Totals], coding: Coding, count: int | str) -> Classes:
        """From the regions of an image, or of some windows of a scene. `count` may be "auto"."""
        regions = Totals(*map(np.vstack, zip(*parts)))
        scale, (counts, sums), means = coding.per_deviation, regions, regions.levels()
        centres = cluster_levels(means * scale, counts.mean(axis=1), None if isinstance(count, str) else count)
        # A band that a region lacks must not pull the class's level towards the overall mean.
        owner = Classes(centres / scale, coding).nearest(regions)
        members = owner == np.unique(owner)[:, None]
        levels = Totals(members @ counts, members @ sums).levels()
        # What varies within a class is not evidence for another.
        within = np.sum(counts * np.square(means - levels[members.argmax(axis=0)]), axis=0) / counts.sum(axis=0).clip(1)
        grain = replace(coding.grain, variance=coding.grain.variance + within)
        return Classes(levels, replace(coding, grain=grain, slope=0.0))

    def nearest(self, regions: Totals) -> Labels:
        """For each region, the index of the class that fits it best in the bands that it has."""
        scale, means = self.coding.per_deviation * (regions.counts > 0), regions.levels()
        return np.argmin([np.square((means - level) * scale).sum(axis=1) for level in self.levels], axis=0).astype(
            np.int32
        )

    def classify(self, draft: Draft) -> Labels:
        """An image of classes from 1, with 0 where there is no data."""
        image = replace(draft.image, coding=self.coding)
        classes: Labels = look_up(np.r_[0, self.nearest(draft.totals) + 1].astype(np.int32), draft.labels)
        if len(self.levels) == 1 or not (any(self.coding.blurs) or self.coding.depth):
            return classes
        contrasts = image.contrasts(self.levels[:, None], self.levels)
        return image.move(classes, self.levels, contrasts[contrasts > 0].min() if self.coding.depth else np.inf)


def describe_classes(image: CodedImage, classes: Labels, zones: Labels | None) -> tuple[Labels, RegionGraph]:
    """The connected parts of an image of classes, and their graph."""
    labels, graph = image.describe_regions(classes + 1 if zones is None else classes + (classes.max() + 1) * zones)
    return labels, replace(graph.grouped(labels, zones), classes=per_region(labels, graph.count, classes))
