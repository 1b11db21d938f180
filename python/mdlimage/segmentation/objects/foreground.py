"""Tells the pixels of objects from the background. bench/objects_accuracy.py scores a change to the constants."""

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

# In radii of a typical object:
_SMOOTHING, _MOST_SMOOTHING = 0.1, 0.3
_BACKGROUND_BOX = 8
_THIN = 0.5
# In slopes of the noise:
_WANTED_SLOPE = 3  # the image is smoothed until typical objects have it
_CERTAIN_SLOPE = 3  # a fainter object counts only if the regions show it too
# In slopes of a typical object:
_FAINTEST, _FAINTEST_SPECK = 0.02, 0.4

_POWER = 0.85
_WIDER = 1.4
_SLOPE_PER_QUARTILE = 3.7  # for Gaussian noise, the mean slope over the lower quartile of those along one axis
_SAMPLED_SLOPES = 2**16
_MOSTLY = 0.75  # of a region, on one side of the outlines
_AGREEMENT = 0.4  # of what an outline holds, in regions that lie inside it
_REACH = 1.5  # widths of the smoothing, within which an outline moves to the regions' boundary


def find_foreground(image: Field, regions: Labels, usual: Survey, space: Space) -> tuple[Mask, Field]:
    """The pixels of the bright objects, with holes filled, and the smoothed image above its background."""
    width = max(_SMOOTHING * usual.radius, FINEST_SMOOTHING)
    while True:
        light = space.smooth(image, width)
        light -= space.floor(light, max(_BACKGROUND_BOX * usual.radius, 3 * usual.widest))
        noise = _slope_of_noise(light, space)
        found = best_outlines(light, space, noise, _POWER)
        typical = weighted_median(found.slopes, found.sizes * (found.slopes - noise)) if len(found.sizes) else 0
        if typical >= _WANTED_SLOPE * noise or width * _WIDER > _MOST_SMOOTHING * usual.radius:
            break
        width *= _WIDER
    # Noise that is stronger in some places makes ragged outlines there, which are thin though they may be large.
    radii = maxima_by(found.labels, len(found.sizes), space.depth(space.filled(found.labels > 0)))[1:]
    is_speck = radii < _THIN * usual.radius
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
    cover = means_by(regions, int(regions.max()), inside)
    cover[0] = 0.5  # invalid pixels have no say
    return cover


def _are_regions(found: Outlines, is_kept: Mask, regions: Labels) -> Mask:
    """Whether each outline mostly holds regions that lie mostly inside outlines."""
    is_covered = look_up(_cover(regions, found.inside(is_kept)) > 0.5, regions)
    return means_by(found.labels, len(is_kept), is_covered)[1:] > 0.5


def _snapped(inside: Mask, regions: Labels, reach: float, space: Space) -> Mask:
    """Outlines are rounded and lie a little outside the edge. Where the regions agree with them, those are exact."""
    cover = _cover(regions, inside)
    parts, count = ndimage.label(inside)
    agrees = means_by(parts, count, look_up(cover > 0.5, regions)) > _AGREEMENT
    too_wide = look_up(agrees, parts) & look_up(cover < 1 - _MOSTLY, regions) & (space.depth(inside) <= reach)
    return space.filled(inside & ~too_wide | look_up(cover > (1 + _MOSTLY) / 2, regions))
