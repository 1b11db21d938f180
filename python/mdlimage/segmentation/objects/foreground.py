"""Tells the pixels of objects from the background.

Outlines and their slopes are defined in outlines.py. The *slope of the noise* is the slope that an outline would have
if there were no object. bench/objects_accuracy.py scores a change to the constants.
"""

import numpy as np
from scipy import ndimage

from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up
from mdlimage.segmentation.objects.outlines import Outlines, Survey, best_outlines
from mdlimage.segmentation.objects.space import (
    FINEST_SMOOTHING,
    Field,
    Mask,
    Space,
    maxima_by,
    means_by,
    weighted_median,
)

# These lengths are in radii of a typical object.
_FIRST_SMOOTHING, _MOST_SMOOTHING = 0.1, 0.3
_BACKGROUND_BOX = 8  # a part that can hold a box of this side is background
_SPECK_RADIUS = 0.5  # a thinner part is a speck
# These are multiples of the slope of the noise.
_WANTED_SLOPE = 3  # the image is smoothed until typical objects are this steep
_CERTAIN_SLOPE = 3  # a fainter object counts only if the regions show it too
# An object, and a speck, must have this share of the slope of a typical object.
_FAINTEST, _FAINTEST_SPECK = 0.02, 0.4

_SLOPE_POWER = 0.85  # the power of the slope in an outline's score
_SMOOTHING_GROWTH = 1.4  # the factor by which the smoothing grows in each round
_SLOPE_PER_QUARTILE = 3.7  # for Gaussian noise, the mean slope over the lower quartile of those along one axis
_SAMPLED_SLOPES = 2**16
_MOSTLY = 0.75  # a region is background if this share of it lies outside the outlines
_AGREEMENT = 0.4  # the regions agree with an outline if those that lie inside it fill this share of it
_REACH = 1.5  # in widths of the smoothing: how far an outline may shrink to meet the regions' boundary
_BOX_PER_WIDEST = 3  # the background's box spans at least this many radii of the widest object


def find_foreground(image: Field, regions: Labels, usual: Survey, space: Space) -> tuple[Mask, Field]:
    """The pixels of the bright objects, with holes filled, and the smoothed image above its background."""
    width = max(_FIRST_SMOOTHING * usual.radius, FINEST_SMOOTHING)
    while True:
        light = space.smooth(image, width)
        light -= space.floor(light, max(_BACKGROUND_BOX * usual.radius, _BOX_PER_WIDEST * usual.widest))
        noise = _slope_of_noise(light, space)
        found = best_outlines(light, space, noise, _SLOPE_POWER)
        typical = weighted_median(found.slopes, found.sizes * (found.slopes - noise)) if len(found.sizes) else 0
        if typical >= _WANTED_SLOPE * noise or width * _SMOOTHING_GROWTH > _MOST_SMOOTHING * usual.radius:
            break
        width *= _SMOOTHING_GROWTH
    # Noise that is stronger in some places makes ragged outlines there, which are thin though they may be large.
    radii = maxima_by(found.labels, len(found.sizes), space.depth(space.filled(found.labels > 0)))[1:]
    is_speck = radii < _SPECK_RADIUS * usual.radius
    is_kept = found.slopes > np.where(is_speck, _FAINTEST_SPECK, _FAINTEST) * typical
    is_kept &= (found.slopes > _CERTAIN_SLOPE * noise) | _are_regions(found, is_kept, regions)
    return _snapped(space.filled(found.inside(is_kept)), regions, _REACH * width + 0.5, space), light


def _slope_of_noise(light: Field, space: Space) -> float:
    """About the slope that noise and shading give to any outline."""
    slopes = []
    for before, after, size in space.faces():
        rows = slice(None, None, 1 + light.size // _SAMPLED_SLOPES // 4)
        falls = np.abs(light[before][rows] - light[after][rows]) * size / space.pixel_size
        slopes.append(falls[space.valid[before][rows] & space.valid[after][rows]])
    every = np.concatenate(slopes)
    return _SLOPE_PER_QUARTILE * float(np.quantile(every, 0.25)) if every.size else 0.0


def _cover(regions: Labels, inside: Mask) -> Floats:
    """The share of each region that lies inside."""
    cover = means_by(regions, int(regions.max()), inside)
    cover[0] = 0.5  # invalid pixels have no say
    return cover


def _are_regions(found: Outlines, is_kept: Mask, regions: Labels) -> Mask:
    """Whether each outline mostly holds regions that lie mostly inside outlines."""
    is_covered = look_up(_cover(regions, found.inside(is_kept)) > 0.5, regions)
    return means_by(found.labels, len(is_kept), is_covered)[1:] > 0.5


def _snapped(inside: Mask, regions: Labels, reach: float, space: Space) -> Mask:
    """Move the outlines onto the regions' boundaries, where the two roughly agree.

    Smoothing rounds an outline and puts it a little outside the edge, whereas the regions' boundaries are exact.
    """
    cover = _cover(regions, inside)
    parts, count = ndimage.label(inside)
    agrees = means_by(parts, count, look_up(cover > 0.5, regions)) > _AGREEMENT
    too_wide = look_up(agrees, parts) & look_up(cover < 1 - _MOSTLY, regions) & (space.depth(inside) <= reach)
    return space.filled(inside & ~too_wide | look_up(cover > (1 + _MOSTLY) / 2, regions))
