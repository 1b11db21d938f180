"""Finds the classes' levels, and gives each pixel a class.

A first segmentation, the *draft*, shows which levels there are. In a volume, or where edges are blurred, the boundaries
are then searched for again with only those levels allowed. That finds parts which are too small or too thin to pay for
a level of their own.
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
from mdlimage.segmentation.regions.solids import find_solids

# A part keeps its class if it saves this share of what a region and its boundary would cost.
_SPECK_EVIDENCE = 0.4
_CUBE_SIDE = 6  # in voxels: the side of the cubes into which a draft's regions are cut
_DRAFT_TOLERANCE = 0.2  # the draft may be rough, because its boundaries are searched for again


@dataclass(frozen=True)
class Draft:
    """An image with its first regions."""

    image: LevelImage
    labels: Labels  # 0 at invalid pixels, at fill and at far outliers
    totals: Totals

    @staticmethod
    def of(image: CodedImage, method: str) -> Draft:
        levels = image.as_levels()
        if image.is_volume:
            labels, graph = find_solids(levels, tolerance=_DRAFT_TOLERANCE)
            if any(levels.coding.blurs):
                # A region of a volume has one level, and its mean may hide a range of them. A blur only shows in low
                # noise, so the regions can be cut into small cubes that each give a level.
                labels, statistics, _ = levels.describe(labels, _chequers(labels.shape))
                return Draft(levels, labels, levels.totals(statistics))
            return Draft(levels, labels, levels.pooled_totals(graph.statistics, graph.edges))
        labels, statistics, _ = levels.describe(image.find_regions(method)[0] * levels.valid())
        return Draft(levels, labels, levels.totals(statistics))


@dataclass(frozen=True)
class Classes:
    """What all parts of a scene must share to get the same classes."""

    levels: Floats  # (classes, bands), on the even scale
    coding: Coding  # its noise includes the variation within a class

    @staticmethod
    def fit(parts: Sequence[Totals], coding: Coding, count: int | str) -> Classes:
        """Find the classes from the regions of an image, or of some windows of a scene. `count` may be "auto"."""
        regions = Totals(*map(np.vstack, zip(*parts)))
        scale, (counts, sums), means = coding.per_deviation, regions, regions.levels()
        centres = cluster_levels(means * scale, counts.mean(axis=1), None if isinstance(count, str) else count)
        # A band that a region lacks must not pull the class's level towards the overall mean.
        owner = Classes(centres / scale, coding).nearest(regions)
        members = owner == np.unique(owner)[:, None]
        levels = Totals(members @ counts, members @ sums).levels()
        # Variation within a class counts as noise, so that it is not taken as evidence for another class.
        within = np.sum(counts * np.square(means - levels[members.argmax(axis=0)]), axis=0) / counts.sum(axis=0).clip(1)
        grain = replace(coding.grain, variance=coding.grain.variance + within)
        return Classes(levels, replace(coding.as_levels(), grain=grain))

    def nearest(self, regions: Totals) -> Labels:
        """For each region, the index of the class that fits it best in the bands that it has."""
        scale, means = self.coding.per_deviation * (regions.counts > 0), regions.levels()
        misfits = [np.square((means - level) * scale).sum(axis=1) for level in self.levels]
        return np.asarray(np.argmin(misfits, axis=0), np.int32)

    def classify(self, draft: Draft) -> Labels:
        """An image of classes from 1, with 0 where there is no data."""
        image = replace(draft.image, coding=self.coding)
        classes: Labels = look_up(np.r_[0, self.nearest(draft.totals) + 1].astype(np.int32), draft.labels)
        if len(self.levels) == 1 or not (any(self.coding.blurs) or self.coding.depth):
            return classes
        contrasts = image.contrasts(self.levels[:, None], self.levels)
        classes = image.move(classes, self.levels, contrasts[contrasts > 0].min() if self.coding.depth else np.inf)
        return _without_specks(image, classes)


def describe_classes(image: CodedImage, classes: Labels, zones: Labels | None) -> tuple[Labels, RegionGraph]:
    """The connected parts of an image of classes, and their graph."""
    labels, graph = image.describe_regions(classes + 1 if zones is None else classes + (classes.max() + 1) * zones)
    return labels, replace(graph.grouped(labels, zones), classes=per_region(labels, graph.count, classes))


def _without_specks(image: LevelImage, classes: Labels) -> Labels:
    """Parts whose pixels fit their neighbour's class almost as well take that class."""
    sharp = replace(image, coding=image.coding.without_blur())
    labels, statistics, edges = sharp.describe(classes.copy())
    graph = RegionGraph(statistics, edges, 0)
    mapping, _ = graph.merge(sharp.coding, _SPECK_EVIDENCE, threads=image.threads)
    merged_classes = per_region(labels, graph.count, classes)[graph.largest_parts(mapping)]
    return np.asarray(look_up(np.pad(merged_classes, (1, 0))[mapping], labels))


def _chequers(shape: tuple[int, ...]) -> Labels:
    """Cubes of 0 and of 1 in turn."""
    slices, rows, columns = np.ix_(*(np.arange(size, dtype=np.int32) // _CUBE_SIDE % 2 for size in shape))
    return np.asarray(slices ^ rows ^ columns)
