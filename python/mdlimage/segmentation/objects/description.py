"""Reads the image behind a result again, and describes the objects in it by a graph and by sums."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.strips import per_region, strips
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.search import CodedImage
from mdlimage.segmentation.regions.table import RegionSums, measure_regions

MOST_PIXELS = 2**27
_SAME_MEAN = 1e-6  # a region is unchanged if its mean has moved by less than this share of its values


def check_fits(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise ValueError(f"image must have at most {MOST_PIXELS:,} pixels to separate objects, got shape {shape}")


def read_again(source: Source, labels: Any, sums: RegionSums, threads: int) -> tuple[Pixels, Labels]:
    """Load the pixels and the labels into memory.

    A result holds no copy of its image, so the regions' means are measured again to check that it has not changed.
    """
    check_fits(source.shape)
    pixels = source.pixels()
    labels = labels if isinstance(labels, np.ndarray) else np.concatenate([strip for _, strip in strips(labels)])
    now = measure_regions(pixels.values, labels, len(sums.size), None, threads).mean
    if not np.isclose(now, sums.mean, _SAME_MEAN, _SAME_MEAN * np.nan_to_num(sums.deviation), equal_nan=True).all():
        raise ValueError("image must not change between segment and separate_objects: pass segment a copy of it")
    return pixels, labels


def describe_objects(
    pixels: Pixels, labels: Labels, model: NoiseModel, coarseness: float, threads: int
) -> tuple[RegionGraph, RegionSums]:
    """The objects' graph and sums. The background is no node of the graph, so its cost goes into the base cost."""
    count = int(labels.max())
    parts, whole = CodedImage.of(pixels, model, coarseness, threads).describe_regions(labels + 1)
    owners = per_region(parts, whole.count, labels)
    statistics = np.zeros((count + 1, whole.statistics.shape[1]))
    np.add.at(statistics, owners, whole.statistics)
    graph = RegionGraph(statistics[1:], whole.edges, 0).retraced(labels, model, coarseness, threads)
    background_cost = whole.description_length(model, coarseness) - graph.description_length(model, coarseness)
    graph = replace(graph, base_cost=background_cost).grouped(labels, pixels.zones)
    return graph, measure_regions(pixels.values, labels, count, model.scale, threads)
