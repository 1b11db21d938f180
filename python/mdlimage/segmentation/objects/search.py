"""Finds the objects in an image whose regions are known.

The bands are mixed into one brightness. A survey then estimates the objects' size, and whether they are bright or dark.
The foreground is found, touching objects are split, and debris is dropped. A *speck* is a part that is far smaller than
a typical object.
"""

from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats, Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.strips import look_up, runs
from mdlimage.segmentation.objects.foreground import find_foreground
from mdlimage.segmentation.objects.outlines import survey
from mdlimage.segmentation.objects.space import Field, Mask, Space, means_by, sums_by
from mdlimage.segmentation.objects.splitting import split_objects
from mdlimage.segmentation.regions.table import RegionSums

_DENOISING_WIDTHS = (1, 3)  # in pixels: the smoothing of the regions' means, and that of the image less those means
_GAP_WIDTH = 1.5  # in pixels: the smoothing that fills small gaps of invalid pixels
# The range of brightness reaches this many standard deviations beyond the regions' means. A region of very few pixels
# may be an outlier, and is left out of it.
_RANGE_IN_DEVIATIONS, _LEAST_REGION_SIZE = 4, 5
_SPECK_SHARE = 0.15  # a speck is smaller than this share of the largest ball inside a typical object
_FEWEST_FOR_DEBRIS = 6  # with fewer objects than this, nothing shows that specks are rare
_RARE_QUANTILE = 0.1  # sizes below this quantile are rare, when each object is weighted by its width


class ObjectOptions(NamedTuple):
    """What the user has said about the objects."""

    band: int | None
    bright: bool | None
    min_size: int


def find_objects(
    pixels: Pixels,
    regions: Labels,
    sums: RegionSums,
    fills: tuple[float, ...],
    spacing: tuple[float, ...] | None,
    options: ObjectOptions,
    threads: int,
) -> Labels:
    """Label the objects from 1, and the background 0. `fills` are the values that only mark missing data."""
    band, bright, min_size = options
    is_fill = ((sums.deviation == 0) & np.isin(sums.mean, fills)).all(axis=1)
    # Fill that covers most of the image is the background itself.
    is_data = ~is_fill | (2 * sums.size[is_fill].sum() > sums.size.sum())
    valid = look_up(np.r_[False, is_data], regions)
    sides = np.array(spacing or (1.0,) * regions.ndim)
    space = Space(valid, sides / sides.min(), threads)
    image = _brightness(pixels, sums, is_data, band, valid)
    if np.count_nonzero(is_data) < 2 or image is None:
        return np.zeros_like(regions)
    if not valid.all():  # objects go on across small gaps
        image = np.where(valid, image, space.smooth(image, _GAP_WIDTH))
        everywhere = Space(np.ones_like(valid), space.spacing, threads)
        space = Space(valid | (everywhere.smooth(valid, _GAP_WIDTH) > 0.5), space.spacing, threads)

    means = np.where(valid, look_up(means_by(regions, len(is_data), image).astype(np.float32), regions), image)
    denoised = space.smooth(means, _DENOISING_WIDTHS[0]) + space.smooth(image - means, _DENOISING_WIDTHS[1])
    del means
    surveys = {sign: survey(sign * denoised, space) for sign in ((1, -1) if bright is None else (1 if bright else -1,))}
    del denoised
    sign, usual = max(surveys.items(), key=lambda item: item[1].evidence)
    image *= sign
    inside, light = find_foreground(image, regions, usual, space)
    del image
    labels, count = split_objects(inside, light, usual.radius, space)
    labels *= valid
    if pixels.zones is not None:
        pairs, index = np.unique((labels.astype(np.int64) << 32 | pixels.zones)[labels > 0], return_inverse=True)
        labels[labels > 0], count = index + 1, len(pairs)
    sizes = sums_by(labels, count)[1:]
    is_kept = (sizes >= min_size) & ~_are_debris(sizes * space.pixel_size, usual.radius, space)
    return _in_reading_order(labels, np.r_[False, is_kept])


def _brightness(pixels: Pixels, sums: RegionSums, is_data: Mask, band: int | None, valid: Mask) -> Field | None:
    """One band, or the mixture of them in which the regions differ most, from 0 to 1. None if they do not differ."""
    bands = np.arange(sums.mean.shape[1]) if band is None else np.array([band])
    is_large = is_data & (sums.size >= min(_LEAST_REGION_SIZE, sums.size[is_data].max()))
    means, deviations = (np.ma.masked_invalid(x[is_large][:, bands]) for x in (sums.mean, sums.deviation))
    weights = sums.size[is_large]
    low, high = ((means + sign * _RANGE_IN_DEVIATIONS * deviations).filled(np.nan) for sign in (-1, 1))
    low, span = np.fmin.reduce(low), np.fmax.reduce(high) - np.fmin.reduce(low)
    if not (is_varied := span > 0).any():
        return None
    bands, low, span = bands[is_varied], low[is_varied], span[is_varied]
    levels = (means[:, is_varied] - low) / span
    centre = np.ma.filled(np.ma.average(levels, 0, weights), 0)
    mixture = _main_direction((levels - centre).filled(0) * np.sqrt(weights)[:, None])
    image = np.zeros(valid.shape, np.float32)
    for index, share, start, width, usual in zip(bands, mixture, low.tolist(), span.tolist(), centre.tolist()):
        with np.errstate(over="ignore"):
            values = np.clip((pixels.values[..., index] - start) / width, 0, 1)
        image += float(share) * np.nan_to_num(values, copy=False, nan=usual)
    return image


def _main_direction(rows: Floats) -> Floats:
    """The first principal component, with the sign under which brighter stays brighter."""
    direction = np.linalg.eigh(rows.T @ rows)[1][:, -1]
    return np.asarray(direction if direction.sum() >= 0 else -direction)


def _are_debris(sizes: Floats, radius: float, space: Space) -> Mask:
    """Specks are debris where they are rare, and objects where they are common."""
    speck = _SPECK_SHARE * space.ball(radius)
    if np.count_nonzero(sizes >= speck) < _FEWEST_FOR_DEBRIS:
        return np.zeros(len(sizes), bool)
    smallest_common = np.quantile(sizes, _RARE_QUANTILE, weights=sizes ** (1 / space.rank), method="inverted_cdf")
    return np.asarray(sizes < min(speck, smallest_common / 2))


def _in_reading_order(labels: Labels, is_kept: Mask) -> Labels:
    found, first = np.unique(runs(labels).labels, return_index=True)
    order = found[np.argsort(first)]
    order = order[is_kept[order]]
    numbers = np.zeros(len(is_kept), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return np.asarray(look_up(numbers, labels))
