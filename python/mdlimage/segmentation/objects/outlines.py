"""Outlines with steep edges, and what they say about the objects' size and whether those are bright or dark.

An *outline* is the border of a connected part of the pixels above some level. Its *slope* is how steeply the image
falls across it. Its score grows with its slope and with the size that it holds. So a nucleus beats both the bright
spots in it and the glow round it, and no one threshold has to suit the whole image.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.images.strips import look_up, per_region
from mdlimage.segmentation.objects.space import (
    Field,
    Mask,
    Space,
    maxima_by,
    padded_heights,
    sums_by,
    unpadded,
    weighted_median,
)

_SURVEY_POWER = 2  # the power of the slope in the score; it is high, so that gentle shading counts for nothing
# These are shares of the typical slope. Faint outlines are ignored, and only a clear one can be the widest object.
_FAINT, _CLEAR = 0.2, 0.5
_BEND_WIDTHS = (1.5, 8)  # in pixels: the least and the most smoothing under which a boundary's bend is measured
_FULL_BEND = 0.1  # a sharper bend counts no more, so that a few corners do not decide
_WIDE = 2  # in typical radii: a wider part is probably shading, and counts for less
# A part that lines most of the image's edge is probably the background, so it counts as slightly concave.
_CONVEXITY_OF_SURROUNDINGS = -0.1


@dataclass(frozen=True)
class Outlines:
    """Entry i describes label i + 1."""

    labels: Labels
    sizes: Floats
    slopes: Floats

    def inside(self, is_chosen: Mask) -> Mask:
        return np.asarray(look_up(np.r_[False, is_chosen], self.labels))


def best_outlines(image: Field, space: Space, least_slope: float, power: float) -> Outlines:
    """The outlines in `image` that do not overlap and have the highest total of size * (slope - least_slope)^power."""
    heights, sides = padded_heights(image, space.valid), space.spacing.tolist()
    labels, sizes, slopes = kernels.best_outlines(heights, np.pad(image, 1), sides, least_slope, power)
    return Outlines(unpadded(labels), sizes, slopes)


@dataclass(frozen=True)
class Survey:
    """A first estimate of the objects' size, on the assumption that they are the bright parts."""

    radius: float = 1  # of the largest ball inside a typical object
    widest: float = 1  # the same for the widest object
    evidence: float = 0  # negative if the bright parts look more like the gaps between objects


def survey(denoised: Field, space: Space) -> Survey:
    """Estimate the size of the bright parts, and how much they look like objects. Unlike gaps, objects are convex."""
    found = best_outlines(denoised, space, 0, _SURVEY_POWER)
    sizes, slopes = found.sizes, found.slopes
    if not len(sizes):
        return Survey()
    is_seen = slopes > _FAINT * weighted_median(slopes, sizes ** (1 - 1 / space.rank) * slopes)
    inside = space.filled(found.inside(is_seen))
    parts, count = ndimage.label(inside)
    depths = np.maximum(maxima_by(parts, count, space.depth(inside)), 1)
    radii = depths[per_region(found.labels, len(sizes), parts)]
    weights = sizes / radii * slopes * is_seen
    radius, slope = (weighted_median(values, weights) for values in (radii, slopes))
    widest = float(radii[slopes > _CLEAR * slope].max())

    edge = space.edge_sizes(parts, count)
    is_enclosed = edge <= edge.sum() / 2
    enclosed = look_up(is_enclosed, parts) & inside
    convexity = _convexity(enclosed, space, radius) if enclosed.any() else 0
    # Shading makes wide parts, whose slope is not the typical one.
    bulk = sums_by(parts, count) * np.minimum(_WIDE * radius / depths, 1)
    evidence = bulk[1:] @ np.where(is_enclosed, convexity, _CONVEXITY_OF_SURROUNDINGS)[1:]
    return Survey(radius, widest, slope * float(evidence))


def _convexity(inside: Mask, space: Space, radius: float) -> float:
    """From -1 to 1: the share of the boundary that bends towards the inside, less that which bends away."""
    blurred = space.smooth(inside, float(np.clip(radius / 3, *_BEND_WIDTHS)), "nearest")
    bends = []
    for before, after, _ in space.faces():
        is_boundary = (inside[before] != inside[after]) & space.valid[before] & space.valid[after]
        bends.append(1 - blurred[before][is_boundary] - blurred[after][is_boundary])
    every = np.concatenate(bends)
    return float(np.clip(every / _FULL_BEND, -1, 1).mean()) if every.size else 0.0
