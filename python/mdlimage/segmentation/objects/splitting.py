"""Parts touching objects: first at plain necks, whatever their size, then where objects of the usual size meet.

Pieces, cuts, relief and depth are defined in pieces.py. These terms are used too:

- A *neck* is a cut at which the foreground is narrower than in the pieces on both sides.
- The *shade* of a pixel is its brightness over the mean of its part of the foreground.
- The *mottle* is how much the shade varies inside objects. Objects without mottle are *even*.
- The *trust* in the shade runs from 0 in mottled objects to 1 in even ones.
- A *bay* is a dent in an outline. In a mottled object it may be only a dark spot at the rim.

bench/objects_accuracy.py scores a change to the constants.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up
from mdlimage.segmentation.objects.pieces import Cuts, join_hills
from mdlimage.segmentation.objects.space import FINEST_SMOOTHING, Field, Mask, Space, means_by, sums_by

# These lengths are in radii of a typical object.
_CORE_DEPTH = 0.5  # mottle is measured deeper than this, where the edge does not reach
_BAY_RADIUS = 0.9  # in mottled objects, a bay is filled if a ball of this radius cannot enter it
_MOTTLE_WIDTH = 0.2  # mottle is what a smoothing of this width removes
_BLOB_WIDTHS = (0.28, 0.42)  # the difference of these two smoothings has a hill for each object of the usual size

_LEAST_BAY_RADIUS = 2  # in pixels: with a smaller ball, no bays are filled
_HALF_TRUSTED_MOTTLE = 0.1  # the standard deviation of the shade at which the trust is a half
# A neck is plain if it is narrower than both sides by this share, in mottled objects and in even ones.
_PLAIN_NECKS = (0.7, 0.08)
# The log odds that a cut is real start from these values.
_PRIOR_ODDS = (-3.95, -2.45)
# Each sign adds to the log odds with its weight: a neck, pieces that are more like ellipses apart than together, a
# valley in the relief, and a union that is too large for one object. A piece that is too small lowers the odds.
_NECK, _ELLIPSES, _VALLEY, _TOO_LARGE, _TOO_SMALL = 1.5, 3.5, 3.0, 2.3, 0.5
_FULL_VALLEY = 0.1  # a deeper valley counts no more
_SIZES = (0.7, 2)  # in balls of the typical radius: beyond this range, a size says no more


def split_objects(inside: Mask, light: Field, radius: float, space: Space) -> tuple[Labels, int]:
    """Number the objects of a foreground from 1. `light` is the smoothed image above its background."""
    parts, count = ndimage.label(inside)
    depth = space.depth(inside)
    shade = _shade(light, parts, count)
    # Dark lines and dents mark contacts only as far as the objects have no such marks of their own.
    mottle = np.square((shade - space.smooth(shade, _MOTTLE_WIDTH * radius))[depth > _CORE_DEPTH * radius])
    trust = float(1 / (1 + mottle.sum() / max(mottle.size, 1) / _HALF_TRUSTED_MOTTLE**2))

    if (reach := _BAY_RADIUS * (1 - trust) * radius) >= _LEAST_BAY_RADIUS:
        parts = _with_bays(parts, count, reach, space)
        inside = parts > 0
        depth, shade = space.depth(inside), _shade(light, parts, count)

    neck, odds = (float(np.interp(trust, (0, 1), values)) for values in (_PLAIN_NECKS, _PRIOR_ODDS))
    parts, _ = join_hills(space.smooth(depth, FINEST_SMOOTHING), parts, depth, space, partial(_narrower, than=neck))
    blobs = depth / radius + (1 - trust) * inside.astype(np.float32) + trust * shade
    del shade
    blobs = np.subtract(*(space.smooth(blobs, width * radius) for width in _BLOB_WIDTHS))
    ball = space.ball(radius) / space.pixel_size
    return join_hills(blobs, parts, depth, space, partial(_log_odds, prior=odds, ball=ball))


def _shade(light: Field, parts: Labels, count: int) -> Field:
    """The brightness over that of the whole part, and 0 outside."""
    level = means_by(parts, count, light).astype(np.float32)
    return np.asarray(light * look_up(np.divide(1, level, np.zeros_like(level), where=level > 0), parts))


def _with_bays(parts: Labels, count: int, reach: float, space: Space) -> Labels:
    """Fill the bays that a ball of radius `reach` cannot enter, unless they lie between two different parts."""
    outside = parts == 0
    bays, bay_count = ndimage.label(outside & (space.depth(space.depth(outside) <= reach) > reach))
    lowest, highest = np.full(bay_count + 1, count + 1, np.int32), np.zeros(bay_count + 1, np.int32)
    for before, after, _ in space.faces():
        for one, other in ((before, after), (after, before)):
            is_shore = (bays[one] > 0) & ~outside[other]
            np.minimum.at(lowest, bays[one][is_shore], parts[other][is_shore])
            np.maximum.at(highest, bays[one][is_shore], parts[other][is_shore])
    is_bay = (lowest == highest) & (space.edge_sizes(bays, bay_count) == 0)
    is_bay &= sums_by(bays, bay_count) > reach  # the steps of the pixel grid make smaller ones
    return np.asarray(parts + look_up(highest * is_bay, bays))


def _narrower(cuts: Cuts, than: float) -> Floats:
    """Positive where a neck is narrower than both sides by more than the share `than`.

    The pixel grid alone makes necks of up to a pixel, so one is added to the neck's depth.
    """
    return np.asarray(1 - (cuts.along.depth + 1) / cuts.sides.depth.min(axis=0) - than)


def _log_odds(cuts: Cuts, prior: float, ball: float) -> Floats:
    """The log odds that each cut is real. `ball` is the number of pixels in a ball of the typical radius."""
    neck = np.maximum(1 - cuts.along.depth / cuts.sides.depth.min(axis=0), 0)
    sizes = cuts.sides.size / ball
    misfit_apart = (_misfit(cuts.moments) * sizes).sum(axis=0) / sizes.sum(axis=0)
    valley = cuts.sides.mean_relief.min(axis=0) - cuts.along.mean_relief
    return np.asarray(
        prior
        + _NECK * np.sqrt(neck)
        + _ELLIPSES * (np.sqrt(_misfit(cuts.moments.sum(axis=0))) - np.sqrt(misfit_apart))
        + _VALLEY * np.clip(valley / _FULL_VALLEY, -1, 1)
        + _TOO_LARGE * np.log(sizes.sum(axis=0).clip(*_SIZES))
        + _TOO_SMALL * np.log(sizes.min(axis=0).clip(None, 1))
    )


def _misfit(moments: Floats) -> Floats:
    """By what share a piece is smaller than the ellipse or ellipsoid that has its moments. A true ellipse gives 0."""
    rank, size = moments.shape[-1] - 1, moments[..., 0, 0]
    means = moments / size[..., None, None]
    spread = means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:] + np.eye(rank) / 12
    ellipse = np.pi * (rank + 1) / 3 * np.sqrt(np.linalg.det((rank + 2) * spread))
    return np.asarray(np.maximum(1 - size / ellipse, 0))
