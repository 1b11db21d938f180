"""`partition`: the three trees of Ndili, Nowak and Figueiredo."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_choice, check_threads
from mdlimage._native import segmentation as kernels
from mdlimage.segmentation.coding import GaussianCoding
from mdlimage.segmentation.estimation import estimate_noise
from mdlimage.segmentation.noise_model import KINDS, NoiseModel, check_model, coding_of
from mdlimage.segmentation.results import Partition
from mdlimage.segmentation.source import open_source
from mdlimage.segmentation.table import measure_regions

METHODS = ("wddp", "arp", "cart")
_PUBLISHED_FLOOR = 1e-12  # eq. (4) has none, and is infinite for equal pixels


def partition(
    image: ArrayLike,
    *,
    method: str = "wddp",
    model: str | NoiseModel = "gaussian",
    mask: ArrayLike | None = None,
    channel_axis: int | str | None = None,
    threads: int | None = None,
) -> Partition:
    """Cut an image into the leaves of a tree, by minimum description length.

    Leaves are rectangles and wedges, so one field takes many. Use `segment` for whole regions.

    Args:
        image: (rows, columns), or 3-D with `channel_axis`. Complex values are taken as their amplitude.
        method: "wddp", the best quadtree whose leaves may be split by a line; "arp", greedy splits into two or four
            rectangles; or "cart", which is WDDP with one variance for the whole image.
        model: "gaussian", "speckle", "poisson", "auto", a `NoiseModel`, or "published" for the paper's eq. (4) as
            printed, whose result depends on the image's unit. "cart" is Gaussian only.
        mask: True where pixels are valid. NaN, infinite and masked values are invalid too.
        channel_axis: The axis of the bands.
        threads: By default, every core that the process may run on. The result does not depend on it.

    Returns:
        The leaves' labels and table, and the tree.

    Example:
        >>> import mdlimage as mi
        >>> image, _ = mi.datasets.two_patches(128, rng=0)
        >>> str(mi.partition(image).tree["split"][0])
        'four-way'
    """
    check_choice("method", method, METHODS)
    threads = check_threads(threads)
    published = isinstance(model, str) and model == "published"
    noise = NoiseModel("gaussian", correlation=0) if published else check_model(model, (*KINDS, "published"))
    if method == "cart":
        if noise.kind not in ("gaussian", "auto"):
            raise ValueError(f"model must be Gaussian for method 'cart', got {noise.kind!r}")
        noise = noise if noise.kind == "gaussian" else replace(noise, kind="gaussian")
    source = open_source(image, mask, channel_axis)
    pixels = source.pixels()

    noise = estimate_noise([pixels], noise)
    coding = coding_of(noise)
    if isinstance(coding, GaussianCoding) and method == "cart":
        coding = _with_shared_variance(coding)
    elif isinstance(coding, GaussianCoding) and published:
        coding = _as_published(coding)
    planes, base_cost = coding.standardize(pixels, threads)
    search = "arp" if method == "arp" else "wddp"
    labels, nodes, length = kernels.partition(planes, coding.kernel_model(for_regions=False), search, threads)
    count = int((nodes["label"] + (nodes["wedge"]["row1"] + nodes["wedge"]["column1"] > 0)).max())
    return Partition(
        _labels=labels,
        description_length=base_cost + length,
        model=noise,
        _sums=measure_regions(pixels.values, labels, count, noise.scale, threads),
        _origin=source.origin,
        _nodes=nodes,
    )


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
