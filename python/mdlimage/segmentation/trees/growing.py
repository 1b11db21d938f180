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

_PUBLISHED_FLOOR = 1e-12  # of a variance; eq. (4) has no floor, and is infinite for equal pixels


class Tree(NamedTuple):
    labels: Labels
    leaf_count: int
    nodes: NDArray[np.void]
    description_length: float


def grow_tree(pixels: Pixels, coding: Coding, method: str, published: bool, threads: int) -> Tree:
    """Find the tree of `method`, which is "wddp", "arp" or "cart".

    If `published` is set, leaves are coded by the paper's eq. (4) as printed.
    """
    coding = replace(coding, blur=0.0, slope=0.0, has_gaps=False)  # leaves are level and sharp
    if isinstance(coding, GaussianCoding) and method == "cart":
        coding = _with_shared_variance(coding)
    elif isinstance(coding, GaussianCoding) and published:
        coding = _as_published(coding)
    planes, base_cost = coding.standardize(pixels, threads)
    search = "arp" if method == "arp" else "wddp"
    labels, nodes, length = kernels.partition(planes, coding.kernel_model(for_regions=False), search, threads)
    # A wedge takes two labels. The second end of its line is never at the origin, as that of any other node is.
    count = int((nodes["label"] + (nodes["wedge"]["row1"] + nodes["wedge"]["column1"] > 0)).max())
    return Tree(labels, count, nodes, base_cost + length)


def _with_shared_variance(coding: GaussianCoding) -> GaussianCoding:
    # The kernel takes the variance to be 1, so the values are scaled. It also counts the half nat of squared error
    # that a pixel costs on average, so that is taken off the fixed cost.
    deviation = np.sqrt(coding.grain.variance)
    return replace(
        coding,
        kernel="shared_variance",
        unit=coding.unit * deviation[0],
        whitening=coding.whitening * (deviation[0] / deviation[:, None]),
        log_steps=coding.log_steps + np.log(deviation) - 0.5,
    )


def _as_published(coding: GaussianCoding) -> GaussianCoding:
    # Eq. (4) has the power n - 2 of a leaf's radius in the image's unit, but the kernel works in units of the noise.
    # Each pixel therefore costs the log of the ratio of the two units, and each leaf gets that back twice.
    log_unit = np.log(coding.unit / coding.whitening.diagonal())
    return replace(
        coding,
        kernel="published",
        least_variance=np.full_like(log_unit, _PUBLISHED_FLOOR),
        log_steps=log_unit,
        region_cost=-2 * log_unit,
    )
