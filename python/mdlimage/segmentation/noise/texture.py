"""Texture: the variation inside a region that is not noise, such as the soil of a field or the grain of a metal.

A pixel's *contrast* is the root mean square of its differences from four neighbours, in standard deviations of the
noise. The texture's *strength* is the least of three measures. Each has a pair of constants below: there is no texture
up to the first, and full texture from the second.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats, Labels
from mdlimage.segmentation.noise.grain import Grain, Planes

# A sensor's noise is the same everywhere on the even scale, so contrast that differs between regions is texture.
# The spread of the regions' log contrast runs between these percentiles of the area, so that one town does not count.
_SPREAD_PERCENTILES = (10, 90)
_SPREADS = (0.12, 0.2)
_DOUBTFUL_PIXELS = 10  # a region's contrast is pulled towards the typical one with the weight of this many pixels
# Texture is fainter than the steps between regions, so noise drowns it unless those are several standard deviations
# high. The deviations are those of an independent pixel, since a filter makes noise smaller but reveals nothing more.
_STEPS = (2.25, 3.25)
# Boundaries are judged by their contrast, so the clearest tenth of them must have several times a typical pixel's.
_CLEAR_PERCENTILE, _CLEAR_CONTRASTS = 90, (2.2, 4.2)
_MARGIN = 2  # pixels within this many edge widths of a boundary do not count as inside a region
# How far a boundary must stand out at full strength, as cpp/segmentation/texture/texture_code.hpp defines that.
# bench/segmentation_accuracy.py scores a change to this and the next line.
_LEAST_STANDING = 10
_CHEAPEST_SEARCH, _CHEAPENING_POWER = 0.1, 8  # boundaries get cheap only as the strength nears 1


@dataclass(frozen=True)
class Texture:
    """How far a boundary must stand out from the texture beside it."""

    strength: float = 0.0  # from 0 for none to 1
    log_contrast: float = 0.0  # of a typical pixel inside a region
    width: float = 1.0  # of an edge, in pixels

    @property
    def margin(self) -> int:
        """How many pixels beside a boundary do not count as inside a region."""
        return _MARGIN * round(self.width)

    @property
    def cheapening(self) -> float:
        """What boundaries cost in the search for planes, over their usual cost.

        A cheap boundary survives where only a thin line parts two regions, but many false ones survive too. Only the
        merge for strong texture removes those again.
        """
        return 1 / (1 + (1 / _CHEAPEST_SEARCH - 1) * self.strength**_CHEAPENING_POWER)

    def merge(
        self, evened: Planes, grain: Grain, labels: Labels, edges: NDArray[np.void], coarseness: float, threads: int
    ) -> Labels:
        """Remove those of the `edges` that texture explains, and return each label's new one."""
        contrast = _log_contrast(evened, grain, self.width, threads)
        contrast -= self.log_contrast
        levels = _levels(evened, labels, grain)[1:]
        settings = float(grain.independence.max()), self.width, _LEAST_STANDING * self.strength**2 * coarseness
        return kernels.merge_texture(contrast, labels, levels, edges, self.margin, settings, threads)


NO_TEXTURE = Texture()


def measure_texture(evened: Planes, labels: Labels, grain: Grain, blur: float, strength: float | None) -> Texture:
    """Measure texture from the contrast inside regions and the steps between them. A given `strength` is kept."""
    from scipy import ndimage

    width = max(1.0, blur, float(grain.repeats.min(axis=0).max()))
    # An adaptive filter leaves the noise near an edge rougher, about as far as the noise is correlated.
    margin = max(Texture(width=width).margin, round(float(grain.length.min(axis=0).max())))
    contrast, side = _log_contrast(evened, grain, width), 1 + 2 * margin
    inside = (ndimage.maximum_filter(labels, side) == ndimage.minimum_filter(labels, side)) & (labels > 0)
    if not inside.any():
        return Texture(strength or 0.0, width=width)
    regions, values = labels[inside], contrast[inside]
    typical = float(np.median(values))
    if strength is None:
        sizes, sums = np.bincount(regions), np.bincount(regions, values - typical)
        levels = sums / (sizes + _DOUBTFUL_PIXELS / grain.independence.max())
        low, high = np.percentile(levels, _SPREAD_PERCENTILES, weights=sizes, method="inverted_cdf")
        if high - low <= _SPREADS[0]:
            return NO_TEXTURE  # the usual case, which spares the measures below
        independence = float((grain.independence * grain.repeats.prod(axis=1)).max())
        step = _typical_step(evened, labels, grain) * np.sqrt(independence)
        clear = np.exp(_clear_contrast(contrast - typical, labels))
        measures = (high - low, _SPREADS), (step, _STEPS), (clear, _CLEAR_CONTRASTS)
        strength = round(min(float(np.interp(value, ends, (0, 1))) for value, ends in measures), 2)
    return Texture(strength, typical, width) if strength else NO_TEXTURE


def _clear_contrast(log_contrast: Planes, labels: Labels) -> float:
    """A high percentile of the log contrast along the boundaries, or 0 if there is none."""
    along = [
        (values[1:] + values[:-1])[(regions[1:] != regions[:-1]) & (regions[1:] > 0) & (regions[:-1] > 0)] / 2
        for values, regions in ((log_contrast, labels), (log_contrast.T, labels.T))
    ]
    return float(np.percentile(np.concatenate([*along, [0]]), _CLEAR_PERCENTILE))


def _typical_step(evened: Planes, labels: Labels, grain: Grain) -> float:
    """The root mean square, along all boundaries, of the distance between two regions' means in deviations."""
    edges = kernels.boundaries(labels, int(labels.max()), (0, 0, 0), 1)
    levels = _levels(evened, labels, grain)
    squares = np.square(levels[edges["one"]] - levels[edges["other"]]).sum(axis=1)
    return float(np.sqrt(squares @ edges["length"] / max(edges["length"].sum(), 1)))


def _log_contrast(evened: Planes, grain: Grain, width: float, threads: int = 1) -> Planes:
    """The logarithm of each pixel's contrast with the pixels one edge width away."""
    return kernels.log_contrast(evened, grain.variance.tolist(), round(width), threads)


def _levels(evened: Planes, labels: Labels, grain: Grain) -> Floats:
    """(labels from 0, bands): how many deviations each region's mean lies above the image's, or 0 if it has none."""
    levels = np.empty((labels.max() + 1, len(evened)))
    for level, values in zip(levels.T, evened):
        is_known = values == values
        sizes, sums = (np.bincount(labels[is_known], weights, len(level)) for weights in (None, values[is_known]))
        level[:] = (sums - sizes * (sums.sum() / max(int(sizes.sum()), 1))) / np.maximum(sizes, 1)
    return levels / np.sqrt(grain.variance)
