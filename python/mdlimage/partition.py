"""`partition`: the three trees of Ndili, Nowak and Figueiredo."""

from dataclasses import replace
from typing import Any

from mdlimage._checks import check_choice, check_threads
from mdlimage.io.inputs import open_input
from mdlimage.segmentation.models.estimation import estimate_noise
from mdlimage.segmentation.models.noise_model import KINDS, NoiseModel, check_model, coding_of
from mdlimage.segmentation.regions.table import measure_regions
from mdlimage.segmentation.results import Partition
from mdlimage.segmentation.trees.growing import grow_tree
from mdlimage.segmentation.trees.pooling import with_pooled_variance

METHODS = ("wddp", "arp", "cart")


def partition(
    image: Any,
    *,
    method: str = "wddp",
    model: str | NoiseModel = "gaussian",
    mask: Any = None,
    channel_axis: int | str | None = None,
    threads: int | None = None,
) -> Partition:
    """Cut an image into the leaves of a tree, by minimum description length.

    Leaves are rectangles and wedges, so one field takes many. Use `segment` for whole regions.

    Args:
        image: As in `segment`: (rows, columns), or 3-D with `channel_axis`, or a path.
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
    source = open_input(image, mask, channel_axis)
    if source.is_volume:
        raise ValueError(f"image must be flat for the trees, got a volume of shape {source.shape}")
    pixels = source.pixels()

    is_given = noise.coding is not None
    noise = estimate_noise([pixels], noise, is_quick=True)
    if method == "cart" and not is_given:
        noise = with_pooled_variance(noise, pixels)
    tree = grow_tree(pixels, coding_of(noise), method, published, threads)
    return Partition(
        _labels=tree.labels,
        description_length=tree.description_length,
        model=noise,
        _sums=measure_regions(pixels.values, tree.labels, tree.leaf_count, noise.scale, threads),
        _origin=source.origin,
        _nodes=tree.nodes,
    )
