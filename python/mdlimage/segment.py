"""`segment`, and the description length that it shortens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import as_array, check_choice, check_integer, check_positive, check_threads
from mdlimage._progress import progress_bar
from mdlimage.io.inputs import open_input
from mdlimage.segmentation.classes.clustering import MOST_CLASSES
from mdlimage.segmentation.classes.table import darkest_first
from mdlimage.segmentation.models.noise_model import NoiseModel, check_model
from mdlimage.segmentation.regions.search import CodedImage
from mdlimage.segmentation.regions.table import measure_regions
from mdlimage.segmentation.results import Finest, Segmentation
from mdlimage.segmentation.search import ClassCount, Search, estimate_whole
from mdlimage.segmentation.tiling import check_tile, segment_in_tiles

METHODS = ("wddp", "arp")


def segment(
    image: Any,
    *,
    method: str = "wddp",
    model: str | NoiseModel = "auto",
    mask: Any = None,
    channel_axis: int | str | None = None,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
    classes: ClassCount = None,
    within: Any = None,
    coarseness: float = 1.0,
    min_size: int = 1,
    tile: int | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Segmentation:
    """Find the regions of a noisy image, by minimum description length.

    Args:
        image: (rows, columns), or 3-D with `channel_axis`, in any unit. Complex values are taken as their amplitude.
            A Dask array gives Dask labels, and an xarray.DataArray labels with its coordinates. A Dataset's
            variables are bands. A path, or a list of them, is opened by `mdlimage.io.open_image`.
        method: The tree whose leaves are merged: "wddp" or "arp".
        model: "auto", "gaussian", "speckle", "poisson", or a `NoiseModel` that fixes some of its properties.
        mask: True where pixels are valid. NaN, infinite and masked values are invalid too. It may also be polygons,
            or the path of a raster or of polygons.
        channel_axis: The axis of the bands; for a DataArray, also its name.
        volume: Take the image as (slices, rows, columns). A file or DataArray that declares a z axis is one anyway.
        spacing: The size of a pixel, or its size along each axis. The table has lengths, areas and volumes in its unit.
        classes: A count, or "auto" to choose one. Regions then share that many levels, and the result has `classes`
            and `class_table`.
        within: Zones whose borders no region crosses: a label image in which 0 is outside, polygons in any coordinate
            system, or a file of either. The table's `zone` names each region's.
        coarseness: Above 1, regions go on merging, as in `Segmentation.coarsen`. Below 1, boundaries are cheaper.
        min_size: Regions with fewer pixels join their best neighbour, if they have one.
        tile: Work in tiles of this side, on Dask. By default only Dask arrays and large files are tiled.
        progress: Show a progress bar.
        threads: By default, every core that the process may run on. The result does not depend on it.

    Returns:
        Labels of connected regions, their table and graph, and the noise model.

    Raises:
        ValueError: If the image has no valid pixel, or values that the model cannot have.

    Example:
        >>> import mdlimage as mi
        >>> image, _ = mi.datasets.two_patches(128, rng=0)
        >>> mi.segment(image).n_regions
        3
    """
    check_choice("method", method, METHODS)
    noise = check_model(model)
    coarseness = check_positive("coarseness", coarseness)
    min_size = check_integer("min_size", min_size, 1, np.iinfo(np.int64).max)
    threads, classes = check_threads(threads), _check_classes(classes)
    source = open_input(image, mask, channel_axis, volume=volume, spacing=spacing, within=within)
    search = Search(noise, method, coarseness)
    if (tile := check_tile(tile, source)) is not None:
        labels, graph, sums, noise = segment_in_tiles(source, tile, search, classes, threads, progress)
    else:
        pixels = source.pixels()
        with progress_bar(progress, "segment", 3) as advance:
            noise = estimate_whole(pixels, source, noise)
            advance()
            labels, graph = replace(search, noise=noise).whole(pixels, classes, threads)
            advance()
            sums = measure_regions(pixels.values, labels, graph.count, noise.scale, threads)
            advance()
    count = 0
    if graph.classes is not None:
        count = classes if isinstance(classes, int) else len(np.setdiff1d(graph.classes, 0))
        graph = replace(graph, classes=darkest_first(graph.classes, sums))
    finest = Finest(labels, graph, sums, noise, min(coarseness, 1), source, source.zone_columns, count)
    return finest.cut(coarseness, min_size, threads)


def description_length(
    image: Any,
    labels: ArrayLike,
    *,
    model: str | NoiseModel = "auto",
    mask: Any = None,
    channel_axis: int | str | None = None,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
    threads: int | None = None,
) -> float:
    """The nats that `segment`'s code needs for an image and any labelling of it. Shorter is better.

    `labels` holds any integers, and each connected part of a label, 0 included, is a region. The other arguments
    are those of `segment`. The model does not depend on the labels, so lengths for one image can be compared.
    """
    noise, threads = check_model(model), check_threads(threads)
    source = open_input(image, mask, channel_axis, volume=volume, spacing=spacing)
    pixels = source.pixels()
    given = as_array("labels", labels, "biu", "integers")
    if given.shape != source.shape:
        raise ValueError(f"labels must have the image's rows and columns {source.shape}, got {given.shape}")
    if given.min() < 0 or given.max() >= np.iinfo(np.int32).max:
        given = np.unique(given, return_inverse=True)[1].reshape(given.shape)
    noise = estimate_whole(pixels, source, noise)
    _, graph = CodedImage.of(pixels, noise, 1, threads).describe_regions(given.astype(np.int32) + 1)
    return graph.description_length(noise)


def _check_classes(classes: object) -> ClassCount:
    if isinstance(classes, str):
        check_choice("classes", classes, ("auto",))
        return "auto"
    return None if classes is None else check_integer("classes", classes, 1, MOST_CLASSES)
