"""Grows a tree over an image, under the code that its method calls for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.models.coding import Coding
from mdlimage.segmentation.models.gaussian import GaussianCoding

_PUBLISHED_FLOOR = 1e-12  # eq. (4) has none, and is infinite for equal pixels


class Tree(NamedTuple):
    labels: Labels
    leaf_count: int
    nodes: NDArray[np.void]
    description_length: float


def grow_tree(pixels: Pixels, coding: Coding, method: str, published: bool, threads: int) -> Tree:
    """`method` is "wddp", "arp" or "cart". `published` codes leaves by the paper's eq. (4) as printed."""
    if isinstance(coding, GaussianCoding) and method == "cart":
        coding = _with_shared_variance(coding)
    elif isinstance(coding, GaussianCoding) and published:
        coding = _as_published(coding)
    planes, base_cost = coding.standardize(pixels, threads)
    search = "arp" if method == "arp" else "wddp"
    labels, nodes, length = kernels.partition(planes, coding.kernel_model(for_regions=False), search, threads)
    count = int((nodes["label"] + (nodes["wedge"]["row1"] + nodes["wedge"]["column1"] > 0)).max())
    return Tree(labels, count, nodes, base_cost + length)


def _with_shared_variance(coding: GaussianCoding) -> GaussianCoding:
    # The squared errors are now counted by the kernel.
    return replace(coding, kernel="shared_variance", pixel_cost=coding.pixel_cost - 0.5 * float(coding.weight.sum()))


def _as_published(coding: GaussianCoding) -> GaussianCoding:
    # The kernel works in units of the noise. In the image's unit, r^(n - 2) has n - 2 more factors of it.
    log_unit = np.log(coding.unit / coding.whitening.diagonal())
    return replace(
        coding,
        kernel="published",
        floor=np.full_like(coding.floor, _PUBLISHED_FLOOR),
        pixel_cost=float(np.sum(log_unit + 0.5 * (np.log(2 * np.pi) + 1))),
        region_cost=-2 * log_unit,
    )
